"""`fisheyerec.rectify_files` and `fisheyerec.distort_files`: files, folders and video."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import cv2
from tqdm import tqdm

from fisheyerec.calibration.sources import Shot, shots, spread_over
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.views import View
from fisheyerec.io.formats import is_video
from fisheyerec.rectification.job import Job
from fisheyerec.rectification.lens_choice import GivenLens, LensChoice, load_lens
from fisheyerec.rectification.planning import EXTRAS, Task, plan

log = logging.getLogger(__name__)
MOST_WORKERS = 8  # each holds a few copies of its picture
ENCODING = ("codec", "crf", "preset", "start", "end")
Paths = str | os.PathLike | Sequence[str | os.PathLike]


@dataclass
class Outcome:
    written: list[Path] = field(default_factory=list)
    failed: dict[Path, str] = field(default_factory=dict)  # each input that failed, and why


def rectify_files(
    inputs: Paths,
    output: Path | str | None = None,
    lens: GivenLens | None = None,
    *,
    same_lens: bool = False,
    **options: Any,
) -> Outcome:
    """Do what `fisheyerec rectify` does; `options` are its flags, with underscores. One bad file stops no other."""
    choice = LensChoice(lens, **_take(options, [f.name for f in fields(LensChoice)]))
    tasks, job = _prepare(inputs, output, "rectified", choice, options)
    if job.labels and choice.blind:
        choice.resolve((1, 1), None)
    if same_lens and choice.blind:
        job.choice = replace(choice, lens=choice.estimate(_sample(tasks, choice.frames)))
    return _run(tasks, job)


def distort_files(inputs: Paths, output: Path | str | None, lens: GivenLens, **options: Any) -> Outcome:
    """Do what `fisheyerec distort` does."""
    return _run(*_prepare(inputs, output, "distorted", LensChoice(lens), options | {"distort": True}))


def _take(options: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := options.pop(name, None)) is not None}


def _prepare(
    inputs: Paths, output: Path | str | None, tag: str, choice: LensChoice, options: dict[str, Any]
) -> tuple[list[Task], Job]:
    paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else [Path(path) for path in inputs]
    view = View(**_take(options, [f.name for f in fields(View)]))
    extras = [name for name, wanted in _take(options, list(EXTRAS)).items() if wanted]
    encoding = _take(options, ENCODING)
    job = Job(choice, view, encoding=encoding, **options)
    if choice.lens is not None:
        load_lens(choice.lens, fallback_size=(2, 2))  # a bad lens is reported once, not once per file
    tasks = plan(paths, output, tag, extras, job.preview is not None)
    if isinstance(choice.lens, str | os.PathLike) and (lens_file := Path(choice.lens)).is_file():
        for path in (path for task in tasks for path in task.extras.values()):
            if path.exists() and path.samefile(lens_file):
                raise FisheyeError(f"{path}: is an input, and inputs are never overwritten")
    return tasks, job


def _sample(tasks: list[Task], count: int) -> Iterator[Shot]:
    """Yield pictures from across the inputs. Unreadable or odd-sized ones are reported when their turn comes."""
    pictures: list[Shot] = []
    first_error = None
    for task in spread_over(tasks, count):
        try:
            pictures += shots(task.source, max(count // len(tasks), 1))
        except FisheyeError as error:
            first_error = first_error or error
    if not pictures and first_error:
        raise first_error
    usual = Counter(image.size for image in pictures).most_common(1)[0][0]
    yield from (image for image in pictures if image.size == usual)


def _run(tasks: list[Task], job: Job) -> Outcome:
    def attempt(task: Task) -> str | None:
        try:
            job.run(task)
        except FisheyeError as error:
            named = any(path.name in str(error) for path in (task.source, *task.outputs))
            return str(error) if named else f"{task.source}: {error}"
        except MemoryError:
            return f"{task.source}: there is not enough memory for it"
        return None

    pictures, clips = ([task for task in tasks if is_video(task.source) == video] for video in (False, True))
    outcome, pool = Outcome(), ThreadPoolExecutor(min(cv2.getNumThreads(), MOST_WORKERS))

    def attempt_all() -> Iterator[str | None]:
        yield from map(attempt, pictures[:1])  # alone, so that it is always this one that sets up a shared lens
        yield from pool.map(attempt, pictures[1:])
        yield from map(attempt, clips)  # their codecs use every core, and Ctrl-C must reach them

    try:
        progress = tqdm(
            attempt_all(), total=len(tasks), unit="file", disable=None if len(tasks) > 1 else True, leave=False
        )
        for error, task in zip(progress, pictures + clips, strict=True):
            if error:
                outcome.failed[task.source] = error
                log.error(error)
            else:
                outcome.written += task.outputs
    finally:
        pool.shutdown(cancel_futures=True)
    return outcome
