"""Writing a file so that it appears whole or not at all, and replaces nothing unasked."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fisheyerec.errors import FisheyeError


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same name, which replaces `path` once the block succeeds."""
    folder = None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=".partial-", dir=path.parent))
        yield folder / path.name
        os.replace(folder / path.name, path)
    except OSError as error:
        raise FisheyeError(f"{path}: cannot write it ({error.strerror or error})") from error
    finally:
        if folder:
            shutil.rmtree(folder, ignore_errors=True)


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
