"""Applying a lens to pictures, folders, video and points."""
