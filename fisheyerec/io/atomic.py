"""Writing a file so that it appears whole or not at all, and replaces nothing unasked."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fisheyerec.errors import FisheyeError


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden path with the same suffix, for a file or a folder, which replaces `path` if the block succeeds."""
    scratch = path.absolute().with_name(f".partial-{os.urandom(6).hex()}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        os.replace(scratch, path)
    except OSError as error:
        raise FisheyeError(f"{path}: cannot write it ({error.strerror or error})") from error
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        elif scratch.exists():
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
