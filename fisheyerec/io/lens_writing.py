"""Writing a lens for this and other tools."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.views import View
from fisheyerec.io.atomic import atomic_path, check_free
from fisheyerec.io.formats import kind_of_name
from fisheyerec.io.lens_formats import FORMATS, WRITTEN
from fisheyerec.io.lens_formats.common import Files, Target

log = logging.getLogger(__name__)


def write_lens(
    lens: Lens,
    path: str | os.PathLike[str],
    format: str = "json",
    view: View | None = None,
    overwrite: bool = False,
    *,
    inputs: Iterable[Path] = (),
) -> None:
    """Write a lens file, in the nearest model that the format has. One that would move pixels is refused.

    Args:
        lens: what to write.
        path: the file; for `colmap` a model's folder, or a `.txt` file.
        format: as `fisheyerec convert --format` takes it, such as "json", "opencv", "ros", "colmap" or "stmap".
        view: what an ffmpeg filter or an STMap shows.
        overwrite: replace files that exist.
        inputs: files that are never replaced.

    >>> write_lens(lens, "lens.yaml", "ros")
    """
    files = {file: content for file, content in _files(lens, format, Path(path), view).items() if file}
    protected = list(inputs)
    for file in files:
        check_free(file, overwrite, protected)
    for file, content in files.items():
        with atomic_path(file, overwrite) as scratch:
            scratch.write_bytes(content)


def lens_text(lens: Lens, format: str, view: View | None = None) -> str:
    return _files(lens, format, None, view)[None].decode()


def _files(lens: Lens, format: str, path: Path | None, view: View | None) -> Files:
    if format not in WRITTEN:
        raise FisheyeError(f"unknown lens format {format!r}; choose from {', '.join(WRITTEN)}")
    module = FORMATS[format].load()
    if path and kind_of_name(path) and path.suffix.lower() not in getattr(module, "SUFFIXES", ()):
        raise FisheyeError(f"{path}: is a picture's or a video's name, not a lens file's")
    if view not in (None, View()) and not FORMATS[format].holds_a_view:
        raise FisheyeError("the view's options apply only to ffmpeg and stmap; --resolution rescales a lens")
    files: Files = module.write(lens, Target(path, view or View()))
    if lens.focal_assumed:
        log.warning("warning: the focal length in this file is a guess: lines come out straight, but angles may be off")
    return files
