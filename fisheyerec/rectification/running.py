"""Running a job's tasks: pictures side by side, clips in turn, and each failure on its own."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import repeat
from pathlib import Path

import cv2

from fisheyerec.errors import FisheyeError, one_line
from fisheyerec.io.atomic import check_free
from fisheyerec.rectification.job import Job
from fisheyerec.rectification.journal import Journal, open_journal
from fisheyerec.rectification.lens_choice import Subject
from fisheyerec.rectification.picture_job import run_picture
from fisheyerec.rectification.planning import Plan, Task
from fisheyerec.rectification.warper import Warper
from fisheyerec.terminal import progress_bar

log = logging.getLogger(__name__)
MOST_WORKERS = 8  # each holds a few copies of its picture
SMALL_FILE, FILES_WEIGHED = 500_000, 8  # bytes, and how many of the first files speak for all
REUSED_BYTES = 31_000_000  # just under the most that glibc will keep for reuse


@dataclass
class Outcome:
    written: list[Path] = field(default_factory=list)
    failed: dict[Path, str] = field(default_factory=dict)  # each input that failed, and why
    skipped: list[Path] = field(default_factory=list)  # outputs that an earlier run of this job made


def run_plan(plan: Plan, job: Job, digest: str) -> Outcome:
    """`digest` names the job in the journals of its output folders."""
    # Once it has freed a block so large, glibc reuses smaller ones. Fresh memory costs a quarter of a picture's time.
    bytes(REUSED_BYTES)
    outcome = Outcome(failed=dict(plan.unreadable))
    for message in outcome.failed.values():
        log.error(message)
    with ExitStack() as stack:
        journals: dict[Path | None, Journal] = {
            folder: stack.enter_context(open_journal(folder, digest, [t for t in plan.tasks if t.folder == folder]))
            for folder in {task.folder for task in plan.tasks if task.folder}
        }
        pictures, clips = list[Task](), list[Task]()
        for task in plan.tasks:
            if task.folder and not job.overwrite and journals[task.folder].progress(task) == "done":
                outcome.skipped += task.outputs
            else:
                (clips if task.is_video else pictures).append(task)

        finished = 0

        def report(share_of_task: float) -> None:
            if job.progress:
                job.progress((finished + share_of_task) / len(tasks))

        def attempt(task: Task, job: Job) -> str | None:
            return _attempt(task, job, journals.get(task.folder))

        pool = ThreadPoolExecutor(_worker_count(pictures))
        stack.callback(pool.shutdown, cancel_futures=True)
        errors = _attempt_all(pictures, clips, attempt, replace(job, progress=job.progress and report), pool)
        tasks = pictures + clips
        advance = stack.enter_context(progress_bar(len(tasks), "file"))
        for error, task in zip(errors, tasks, strict=True):
            if error:
                outcome.failed[task.source] = error
                log.log(logging.DEBUG if job.cancelled else logging.ERROR, error)
            else:
                outcome.written += task.outputs
            finished += 1
            advance(1)
            report(0)
    return outcome


def _worker_count(pictures: list[Task]) -> int:
    """Small files spend much of their time waiting, for the disk or for Python's lock, so they get a spare worker."""
    cores, sources = cv2.getNumThreads(), [task.source for task in pictures[:FILES_WEIGHED]]
    small = all(os.path.isfile(source) and os.path.getsize(source) < SMALL_FILE for source in sources)
    return min(cores + 1 if small and cores > 1 else cores, MOST_WORKERS)


def _attempt_all(
    pictures: list[Task], clips: list[Task], attempt: Callable[[Task, Job], str | None], job: Job, pool: Executor
) -> Iterator[str | None]:
    """Yield each task's error, in order."""
    first_is_done = threading.Event()

    def after_the_first(subject: Subject) -> Warper:
        first_is_done.wait()  # so that it is always the first that sets up a shared lens; the others decode meanwhile
        return job.warpers(subject)

    try:
        others = pool.map(attempt, pictures[1:], repeat(replace(job, warpers=after_the_first)))
        first = [attempt(task, job) for task in pictures[:1]]
    finally:
        first_is_done.set()
    yield from first
    yield from others
    yield from (attempt(task, job) for task in clips)  # their codecs use every core, and Ctrl-C must reach them


def _attempt(task: Task, job: Job, journal: Journal | None) -> str | None:
    """Return why the task failed, if it did."""
    try:
        job.stop_if_cancelled()
        if journal and not job.overwrite and journal.progress(task) == "ours":
            job = replace(job, overwrite=True)
        for path in task.outputs:
            check_free(path, job.overwrite)
        _run(task, job, journal)
    except Exception as error:  # whatever one file raises, the others go on
        message = one_line(error)
        named = isinstance(error, FisheyeError) and any(path.name in message for path in (task.source, *task.outputs))
        log.debug("its traceback", exc_info=True)
        return message if named else f"{task.source}: {message}"
    return None


def _run(task: Task, job: Job, journal: Journal | None) -> None:
    run = run_picture
    if task.is_video:
        from fisheyerec.rectification.video_job import run_video as run  # FFmpeg takes long to load
    if journal is None:
        return run(task, job)
    if not any(path.exists() for path in task.outputs):
        journal.note(task, "begun")  # should the run be killed now, whatever appears is its own
    try:
        run(task, job)
    except Exception:
        if not any(path.exists() for path in task.outputs):
            journal.note(task, "failed")
        raise
    journal.note(task, "done")
