"""Thin entry points, the demo and the benchmark."""
