"""Cameras, output views, maps and conversion between lens models. No files, no networks."""
