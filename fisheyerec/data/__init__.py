"""Datasets and fisheye synthesis."""
