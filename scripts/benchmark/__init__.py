"""Runs each job beside its peer. `python -m scripts.benchmark --help` lists the jobs."""
