"""Remembering, in an output folder, which outputs a job has made, so that running it again finishes the rest."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal, TypedDict

from fisheyerec.errors import FisheyeError
from fisheyerec.io.atomic import PARTIAL, atomic_path
from fisheyerec.rectification.planning import Task

JOURNAL, LOCK = ".fisheyerec-journal", ".fisheyerec-lock"
MOST_LINES_EACH = 3  # for each output; a first run writes two
State = Literal["begun", "done", "failed"]


class Record(TypedDict):
    output: str
    job: str
    state: State
    source: list[int]
    outputs: list[list[int]]


class Journal:
    """One line of JSON for each change of a task's state. `job` is a digest of all that decides the outputs."""

    def __init__(self, folder: Path, job: str, records: dict[str, Record], file: BinaryIO) -> None:
        self.folder, self.job, self._records, self._file = folder, job, records, file

    def progress(self, task: Task) -> Literal["done", "ours", "new"]:
        """Say whether this job has finished a task, has made only part of its outputs, or has made none."""
        if (earlier := self._records.get(self._name(task))) is None:
            return "new"
        if earlier == (now := self._record(task, "done")):
            return "done"
        if (earlier["job"], earlier["source"]) != (now["job"], now["source"]):
            return "new"
        untouched = all(made in (before, []) for before, made in zip(earlier["outputs"], now["outputs"], strict=False))
        return "ours" if earlier["state"] == "begun" or untouched else "new"

    def note(self, task: Task, state: State) -> None:
        self._file.write(f"\n{json.dumps(self._record(task, state))}".encode())  # one append, so threads cannot mix

    def _name(self, task: Task) -> str:
        return "/".join(task.output.parts[len(self.folder.parts) :])

    def _record(self, task: Task, state: State) -> Record:
        outputs = [stamp(path) for path in task.outputs]
        return Record(output=self._name(task), job=self.job, state=state, source=stamp(task.source), outputs=outputs)


def _latest_records(path: Path) -> dict[str, Record]:
    """Return each output's last record, and drop the others from the file, which would grow with every run."""
    if not path.exists():
        return {}
    records, kept, lines = dict[str, Record](), dict[str, bytes](), path.read_bytes().split(b"\n")
    for line in lines:
        with suppress(ValueError, KeyError, TypeError):  # a run may have been killed while it wrote this line
            record = json.loads(line)
            records[record["output"]], kept[record["output"]] = record, line
    if len(lines) > MOST_LINES_EACH * len(kept):
        with atomic_path(path) as scratch:
            scratch.write_bytes(b"\n".join(kept.values()))
    return records


def stamp(path: Path) -> list[int]:
    """Return what changes when a file does, or nothing if there is no such file."""
    with suppress(OSError):
        return [(status := path.stat()).st_size, status.st_mtime_ns]
    return []


@contextmanager
def open_journal(folder: Path, job: str, tasks: list[Task]) -> Iterator[Journal]:
    """Take an output folder for this run alone, and clear away the partial files of one that was killed."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / LOCK, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / LOCK).touch()  # the lock would take a read-only folder for a busy one
        lock.acquire()
    except Timeout:
        raise FisheyeError(f"{folder}: another run is writing to this folder") from None
    except OSError as error:
        raise FisheyeError(f"{folder}: cannot write in this folder ({error.strerror})") from error
    try:
        for parent in {task.output.parent for task in tasks}:
            for partial in parent.glob(f"{PARTIAL}*"):
                with suppress(OSError):
                    os.remove(partial)
        records = _latest_records(folder / JOURNAL)
        with (folder / JOURNAL).open("ab", buffering=0) as file:
            yield Journal(folder, job, records, file)
    finally:
        with suppress(OSError):
            os.remove(folder / LOCK)
        lock.release()
