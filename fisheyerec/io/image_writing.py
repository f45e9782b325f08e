"""Writing a picture, keeping whatever its format can hold."""

from importlib import import_module
from pathlib import Path

from fisheyerec.errors import FisheyeError
from fisheyerec.io.atomic import atomic_path
from fisheyerec.io.formats import PICTURE_FORMATS
from fisheyerec.io.picture import Picture


def picture_format(path: Path) -> str:
    if path.suffix.lower() not in PICTURE_FORMATS:
        raise FisheyeError(f"{path}: a picture's name must end in one of {', '.join(PICTURE_FORMATS)}")
    return PICTURE_FORMATS[path.suffix.lower()]


def write_picture(path: Path, picture: Picture, quality: int | None = None, overwrite: bool = True) -> list[str]:
    """Write atomically, and name what the source had that the file lacks. `quality` is for the lossy formats."""
    writer = import_module(f"fisheyerec.io.pictures.{picture_format(path).lower()}")
    with atomic_path(path, overwrite) as scratch:
        return list(dict.fromkeys(writer.write(scratch, picture, quality).left_out))
