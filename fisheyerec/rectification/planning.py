"""Deciding every output's name before anything is written."""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fisheyerec.errors import FisheyeError
from fisheyerec.io.formats import PICTURE_FORMATS, VIDEO_SUFFIXES, find_files, is_video

SUFFIXES = {*PICTURE_FORMATS, *VIDEO_SUFFIXES}
EXTRAS = {"compare": "_compare.jpg", "parsing": "_parsing.png", "mask": "_mask.png", "camera": "_camera.json"}


@dataclass(frozen=True)
class Task:
    source: Path
    output: Path
    extras: dict[str, Path]

    @property
    def outputs(self) -> list[Path]:
        return [self.output, *self.extras.values()]


def plan(
    inputs: Sequence[Path], output: Path | str | None, tag: str, extras: Sequence[str], preview: bool
) -> list[Task]:
    """Pair each input file with its outputs. Without `output` they go beside the inputs, with `tag` in their names."""
    to_folder = str(output).endswith(("/", os.sep))
    output = None if output is None else Path(output)
    to_file = output is not None and output.suffix.lower() in SUFFIXES and not (to_folder or output.is_dir())
    single = len(inputs) == 1 and not inputs[0].is_dir()
    if to_file and not single:
        raise FisheyeError(f"{output}: names one file, but a folder or several inputs need a folder")
    if output is not None and single and output.suffix and not (to_file or to_folder or output.is_dir()):
        raise FisheyeError(
            f"{output}: cannot write {output.suffix} files; use {', '.join(sorted(SUFFIXES))}, or end a folder with /"
        )
    pairs: list[tuple[Path, Path]] = []
    for source in inputs:
        if source.is_dir():
            whole = Path(os.path.abspath(source))
            folder = (
                whole.with_name(f"{whole.name}_{tag}")
                if output is None
                else output / whole.name
                if len(inputs) > 1
                else output
            )
            pairs += [(file, folder / file.relative_to(source)) for file in _folder_files(source, folder)]
        elif output is None:
            pairs.append((source, source.with_name(f"{source.stem}_{tag}{source.suffix}")))
        else:
            pairs.append((source, output if to_file else output / source.name))
    tasks = []
    for source, target in dict.fromkeys(pairs):
        if preview and is_video(source) and is_video(target):
            target = target.with_name(f"{target.stem}_preview.jpg")
        tasks.append(Task(source, target, {name: target.with_name(target.stem + EXTRAS[name]) for name in extras}))
    _check_names(tasks)
    return tasks


def _folder_files(source: Path, output: Path) -> list[Path]:
    files = find_files(source, SUFFIXES)
    if source.resolve() in output.resolve().parents:  # an earlier run's results are not inputs
        inner = source / output.resolve().relative_to(source.resolve())
        files = [file for file in files if not file.is_relative_to(inner)]
    if not files:
        raise FisheyeError(f"{source}: no pictures or video in this folder")
    return files


def _check_names(tasks: list[Task]) -> None:
    def identity(path: Path) -> tuple[int, int] | None:
        return ((status := path.stat()).st_dev, status.st_ino) if path.exists() else None

    inputs = {identity(task.source) for task in tasks} - {None}
    owners: dict[str, Path] = {}
    for task in tasks:
        for path in task.outputs:
            if identity(path) in inputs:
                raise FisheyeError(f"{path}: is an input, and inputs are never overwritten; choose another output")
            # Cards, Windows and macOS treat names that differ only in case or accent encoding as one.
            name = unicodedata.normalize("NFC", os.path.abspath(path)).casefold()
            if name in owners:
                raise FisheyeError(f"{owners[name]} and {task.source} would both be written to {path}")
            owners[name] = task.source
