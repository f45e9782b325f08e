"""Deciding every output's name before anything is written."""

import os
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fisheyerec.calibration.sources import FilePath
from fisheyerec.errors import FisheyeError
from fisheyerec.io.formats import PICTURE_FORMATS, VIDEO_MUXERS, find_media, format_of_file, is_video, kind_of_name

EXTRAS = {"compare": "_compare.jpg", "parsing": "_parsing.png", "mask": "_mask.png", "camera": "_camera.json"}


@dataclass(frozen=True)
class Task:
    source: Path
    output: Path
    extras: dict[str, Path]
    is_video: bool
    folder: Path | None  # the output folder, if the source was found in an input folder

    @property
    def outputs(self) -> list[Path]:
        return [self.output, *self.extras.values()]


@dataclass
class Plan:
    tasks: list[Task] = field(default_factory=list)
    unreadable: dict[Path, str] = field(default_factory=dict)  # subfolders, and why


def plan(inputs: Sequence[Path], output: FilePath | None, tag: str, extras: Sequence[str], preview: bool) -> Plan:
    """Pair each input file with its outputs. Without `output` they go beside the inputs, with `tag` in their names."""
    to_file = output is not None and _names_a_file(output, inputs)
    planned, seen = Plan(), set[tuple[Path, Path]]()

    def add(source: Path, target: Path, folder: Path | None = None) -> None:
        if (source, target) in seen:
            return
        seen.add((source, target))
        video = is_video(source)
        target = target if to_file else _writable(target, source, video)
        if preview and video and kind_of_name(target) == "video":
            target = target.with_name(f"{target.stem}_preview.jpg")
        beside = {name: target.with_name(target.stem + EXTRAS[name]) for name in extras}
        planned.tasks.append(Task(source, target, beside, video, folder))

    for source in inputs:
        if source.is_dir():
            folder = _output_folder(source, output, tag, alone=len(inputs) == 1)
            for file in _folder_files(source, folder, planned.unreadable):
                add(file, folder / file.relative_to(source), folder)
        elif output is None:
            add(source, source.with_name(f"{source.stem}_{tag}{source.suffix}"))
        else:
            add(source, Path(output) if to_file else Path(output, source.name))
    _check_names(planned.tasks)
    return planned


def _names_a_file(output: FilePath, inputs: Sequence[Path]) -> bool:
    path, single = Path(output), len(inputs) == 1 and not inputs[0].is_dir()
    if str(output).endswith(("/", os.sep)) or path.is_dir():
        return False
    if kind_of_name(path) and not single:
        raise FisheyeError(f"{path}: names one file, but a folder or several inputs need a folder")
    if single and path.suffix and not kind_of_name(path):
        known = ", ".join(sorted({*PICTURE_FORMATS, *VIDEO_MUXERS}))
        raise FisheyeError(f"{path}: cannot write {path.suffix} files; use {known}, or end a folder with /")
    return kind_of_name(path) is not None


def _writable(target: Path, source: Path, video: bool) -> Path:
    """Return `target`, with a suffix added where the source's own is not one that its content can be written under."""
    if kind_of_name(target) == ("video" if video else "picture"):
        return target
    format = format_of_file(source)
    suffix = ".mp4" if video else next((suffix for suffix, name in PICTURE_FORMATS.items() if name == format), "")
    return target.with_name(target.name + suffix)


def _output_folder(source: Path, output: FilePath | None, tag: str, alone: bool) -> Path:
    whole = Path(os.path.abspath(source))
    if output is None:
        return whole.with_name(f"{whole.name}_{tag}")
    return Path(output) if alone else Path(output, whole.name)


def _folder_files(source: Path, output: Path, unreadable: dict[Path, str]) -> list[Path]:
    files = find_media(source, lambda folder, why: unreadable.update({folder: f"{folder}: {why}"}))
    if source.resolve() in output.resolve().parents:  # an earlier run's results are not inputs
        inner = source / output.resolve().relative_to(source.resolve())
        files = [file for file in files if not file.is_relative_to(inner)]
    if not files:
        raise FisheyeError(unreadable.get(source, f"{source}: no pictures or video in this folder"))
    return files


def _check_names(tasks: list[Task]) -> None:
    def identity(path: Path) -> tuple[int, int] | None:
        with suppress(OSError):
            return (status := path.stat()).st_dev, status.st_ino
        return None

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
