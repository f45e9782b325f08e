"""Writing a file so that it appears whole or not at all, and replaces nothing unasked."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fisheyerec.errors import FisheyeError

PARTIAL = ".partial-"


@contextmanager
def atomic_path(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yield a hidden path with the same suffix, for a file or a folder, which becomes `path` if the block succeeds."""
    scratch = path.absolute().with_name(f"{PARTIAL}{os.urandom(6).hex()}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()  # so that a read-only folder is blamed, and not whatever was to write there
        scratch.unlink()
    except OSError as error:
        raise FisheyeError(f"{path}: cannot write in the folder {path.parent} ({error.strerror})") from error
    try:
        yield scratch
        if not overwrite:
            _claim(scratch, path)
        os.replace(scratch, path)
    except OSError as error:
        raise FisheyeError(f"{path}: cannot write it ({error.strerror or error})") from error
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        else:
            scratch.unlink(missing_ok=True)


def _claim(scratch: Path, path: Path) -> None:
    """Refuse a path that another run has written meanwhile. Linking tests and takes a name in one step."""
    with suppress(OSError):  # memory cards have no links
        os.link(scratch, path)
        return
    check_free(path, overwrite=False)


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
