"""Losses, the loop and resuming."""
