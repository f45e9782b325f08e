"""Timing rivals in turn, so that a busy machine slows them alike."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable

Rival = Callable[[], object] | list[str]  # a call, or a whole process
# A child's peak memory starts from its parent's, so a small launcher starts and measures each process.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], capture_output=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(time.perf_counter() - start, peak)
sys.exit(done.stderr.decode() if done.returncode not in (0, 2) else 0)
"""


def once(rival: Rival) -> tuple[float, float]:
    """Return seconds, and peak megabytes for a process."""
    if isinstance(rival, list):
        seconds, peak = subprocess.check_output([sys.executable, "-S", "-c", LAUNCHER, *rival]).split()
        return float(seconds), float(peak)
    start = time.perf_counter()
    rival()
    return time.perf_counter() - start, 0


def race(rivals: list[Rival], rounds: int, warm_up: int = 1) -> list[tuple[float, float]]:
    """Return each rival's median seconds and peak megabytes."""
    runs = [[once(rival) for rival in rivals] for _ in range(warm_up + rounds)][warm_up:]
    return [(statistics.median(s for s, _ in own), max(m for _, m in own)) for own in zip(*runs, strict=True)]


def show(job: str, ours: tuple[float, float], peer: tuple[float, float]) -> None:
    memory = f"{ours[1]:.0f} / {peer[1]:.0f}" if ours[1] else ""
    print(f"| {job} | {1000 * ours[0]:.1f} | {1000 * peer[0]:.1f} | {peer[0] / ours[0]:.2f} | {memory} |", flush=True)


def compare(job: str, ours: Rival, peer: Rival, rounds: int, warm_up: int = 1) -> None:
    show(job, *race([ours, peer], rounds, warm_up))
