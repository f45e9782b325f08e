"""`fisheyerec.rectify_files` and `fisheyerec.distort_files`: files, folders and video."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Unpack

from fisheyerec.calibration.guess import load_guesser
from fisheyerec.calibration.hints import Hints
from fisheyerec.calibration.sources import FRAMES, FilePath, Shot, shots, spread_over
from fisheyerec.errors import FisheyeError
from fisheyerec.io.addresses import Address
from fisheyerec.io.atomic import check_free
from fisheyerec.io.image_reading import read_orientation
from fisheyerec.rectification.job import Job
from fisheyerec.rectification.journal import stamp
from fisheyerec.rectification.lens_choice import Company, GivenLens, LensChoice, opened
from fisheyerec.rectification.options import (
    DistortFilesOptions,
    RectifyFilesOptions,
    Writing,
    check_keywords,
    view_of,
)
from fisheyerec.rectification.planning import EXTRAS, Plan, Task, plan
from fisheyerec.rectification.running import Outcome, run_plan
from fisheyerec.rectification.warpers import DistortingWarpers, RectifyingWarpers
from fisheyerec.values import parse_time

RECONNECT_SECONDS = 60
Paths = FilePath | Sequence[FilePath]


def rectify_files(
    inputs: Paths,
    output: FilePath | None = None,
    lens: GivenLens | None = None,
    **options: Unpack[RectifyFilesOptions],
) -> Outcome:
    """Straighten pictures, folders and video, as `fisheyerec rectify` does. One bad file stops no other.

    Args:
        inputs: a path, or several; or one stream's address, or "-".
        output: a file for one input, or else a folder; or an address, or "-".
            By default results go beside the inputs.
        lens: a lens, its file or its name. By default each file's is estimated, or with `same_lens` one for all.
        options: the command's flags, with underscores; or `view=View(...)` for the view's. For files,
            `progress` is called with the share that is done, from 0 to 1, and setting the `threading.Event` given
            as `cancel` makes every unfinished file fail, leaving no part of it.

    >>> outcome = rectify_files(["a.jpg", "clips"], "out", projection="cylindrical", compare=True)
    >>> outcome.written, outcome.skipped, outcome.failed
    """
    check_keywords("rectify_files", options, RectifyFilesOptions)
    choice, view, writing = LensChoice.of(lens, options), view_of(options), Writing.of(options)
    if stream := _as_stream(inputs, output, options):
        from fisheyerec.rectification.stream_job import run_stream

        job = Job(
            RectifyingWarpers(choice, Company(), view, writing.interpolation), writing, options.get("overwrite", False)
        )
        frames = choice.frames if choice.blind or view.needs_gravity else 0
        return run_stream(*stream, job, frames, parse_time(options.get("reconnect", RECONNECT_SECONDS)))
    planned = _plan(inputs, output, "rectified", lens, options)
    sources = [task.source for task in planned.tasks]
    pooled = options.get("same_lens", False) and choice.blind
    if choice.hints and len(sources) > 1 and not pooled:
        raise FisheyeError("hints are made on one picture; give it first, and add --same-lens")
    pooled_from = pooled and [(path.name, stamp(path)) for path in sources]
    digest = _digest(choice, view, writing, pooled_from, *filter(None, [choice.hints]))
    if choice.blind and writing.labels:
        choice.estimate(None)
    if pooled:
        choice = replace(choice, lens=choice.estimate(partial(_usual_shots, sources, choice.frames, choice.hints)))
    company = Company(cache(partial(_orientations, planned.tasks)), partial(_some_pictures, sources))
    warpers = RectifyingWarpers(choice, company, view, writing.interpolation)
    guesser = partial(load_guesser, choice.checkpoint, choice.device)
    job = Job(
        warpers, writing, options.get("overwrite", False), guesser, options.get("progress"), options.get("cancel")
    )
    return run_plan(planned, job, digest)


def distort_files(
    inputs: Paths, output: FilePath | None, lens: GivenLens, **options: Unpack[DistortFilesOptions]
) -> Outcome:
    """Turn perspective pictures, folders and video into fisheye ones, as `fisheyerec distort` does.

    Args:
        inputs: a path, or several.
        output: a file for one input, or else a folder. With None, results go beside the inputs.
        lens: a lens, its file or its name.
        options: the command's flags, with underscores. `fov` is the inputs' own, across their width.

    >>> distort_files("photos", "fisheye", "equidistant:160", fov=120)
    """
    check_keywords("distort_files", options, DistortFilesOptions)
    if _as_stream(inputs, output, options):
        raise FisheyeError("distort takes files, not streams")
    loaded, view, writing = opened(lens, options.get("lens_model")), view_of(options), Writing.of(options)
    planned = _plan(inputs, output, "distorted", lens, options)
    job = Job(DistortingWarpers(loaded, view, writing.interpolation), writing, options.get("overwrite", False))
    return run_plan(planned, job, _digest(LensChoice(loaded), view, writing, "distorted"))


def _as_stream(
    inputs: Paths, output: FilePath | None, options: Mapping[str, object]
) -> tuple[Address | Path, Address | FilePath | None] | None:
    """Return the one input and the output, if either is an address or a -."""
    listed = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    if not any(map(Address.of, [*listed, output])):
        return None
    if len(listed) != 1:
        raise FisheyeError("a stream goes with one input and one output")
    for name in (*EXTRAS, "labels", "preview", "hints"):
        if options.get(name) is not None and options.get(name) is not False:
            raise FisheyeError(f"a stream takes no --{name}")
    return Address.of(listed[0]) or Path(listed[0]), Address.of(output) or output


def _plan(
    inputs: Paths, output: FilePath | None, tag: str, lens: GivenLens | None, options: Mapping[str, object]
) -> Plan:
    paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else [Path(path) for path in inputs]
    if not paths:
        raise FisheyeError("there is no input")
    extras = [name for name in EXTRAS if options.get(name)]
    planned = plan(paths, output, tag, extras, options.get("preview") is not None)
    if isinstance(lens, str | os.PathLike):
        for path in (path for task in planned.tasks for path in task.extras.values()):
            check_free(path, overwrite=True, inputs=[Path(lens)])
    return planned


def _digest(choice: LensChoice, *settings: object) -> str:
    """Return a short name for all that decides a job's outputs. A lens counts by what it is, not where."""
    weights = choice.checkpoint and stamp(Path(choice.checkpoint))
    facts = repr((replace(choice, device="cpu"), weights, settings))
    return hashlib.sha256(facts.encode(errors="replace")).hexdigest()[:16]


def _usual_shots(sources: list[Path], frames: int, hints: Hints | None) -> list[Shot]:
    """Return pictures from across the inputs. One of an odd size is reported when its own turn comes."""
    sampled = list(shots(sources, frames, hints))
    usual = sampled[0].size if hints else Counter(shot.size for shot in sampled).most_common(1)[0][0]
    return [shot for shot in sampled if shot.size == usual]


def _orientations(tasks: list[Task]) -> list[int]:
    return [read_orientation(task.source) for task in tasks if not task.is_video]


def _some_pictures(sources: list[Path]) -> Iterator[Shot]:
    for path in spread_over(sources, FRAMES) if len(sources) > 1 else ():
        with suppress(FisheyeError):  # it is reported when its own turn comes
            yield from shots(path, 1)
