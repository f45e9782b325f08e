"""Writing a file so that it appears whole or not at all, and replaces nothing unasked."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fisheyerec.errors import FisheyeError

PARTIAL = ".partial-"


@contextmanager
def atomic_path(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yield a hidden path with the same suffix, for a file or a folder, which becomes `path` if the block succeeds."""
    scratch = path.absolute().with_name(f"{PARTIAL}{os.urandom(6).hex()}{path.suffix}")
    if not path.parent.is_dir():
        _check_folder(path, scratch)
    try:
        yield scratch
        if overwrite:
            os.replace(scratch, path)
        else:
            _claim(scratch, path)
    except BaseException as error:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        elif scratch.exists():
            scratch.unlink()
        else:
            _check_folder(path, scratch)
        if isinstance(error, OSError):
            raise FisheyeError(f"{path}: cannot write it ({error.strerror or error})") from error
        raise


def _check_folder(path: Path, scratch: Path) -> None:
    """Make the folder and try it, so that a read-only one is blamed, and not whatever was to write there."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()
        scratch.unlink()
    except OSError as error:
        raise FisheyeError(f"{path}: cannot write in the folder {path.parent} ({error.strerror})") from error


def _claim(scratch: Path, path: Path) -> None:
    """Refuse a path that another run has written meanwhile. Linking tests and takes a name in one step."""
    try:
        os.link(scratch, path)
    except OSError:  # memory cards have no links
        check_free(path, overwrite=False)
        os.replace(scratch, path)
    else:
        scratch.unlink()


def check_free(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that is an input, under whatever name, or that exists unless `overwrite`."""
    if not path.exists():
        return
    if any(source.exists() and path.samefile(source) for source in inputs):
        raise FisheyeError(f"{path}: is an input, and inputs are never overwritten")
    if not path.is_file():
        raise FisheyeError(f"{path}: is a folder or a device, not a file")
    if not overwrite:
        raise FisheyeError(f"{path}: already exists; add --overwrite to replace it")
