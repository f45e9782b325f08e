"""Files for the browser to download: a lens in any format, and several files as one archive."""

import re
import zipfile
from pathlib import Path

from fisheyerec.io.lens_formats import FORMATS, WRITTEN
from fisheyerec.io.lens_writing import write_lens
from fisheyerec.web.opened import open_source
from fisheyerec.web.settings import Settings

SUFFIXES = {"opencv": ".yaml", "ros": ".yaml", "kalibr": ".yaml", "colmap": ".txt", "ffmpeg": ".txt", "stmap": ".exr"}
LENS_FORMATS = {name: FORMATS[name].title for name in WRITTEN}


def export_lens(settings: Settings, format: str, folder: Path) -> Path:
    """Write the lens into an empty `folder`, and return the one file to download."""
    solution = open_source(settings).solve(settings.lens)
    lens = solution.accepted_lens()
    view = solution.view(settings) if format in FORMATS and FORMATS[format].holds_a_view else None
    path = folder / f"lens{SUFFIXES.get(format, '.json')}"
    write_lens(lens, path, format, view)
    if format == "ffmpeg":  # it names its maps by their place here, and they will lie beside it instead
        path.write_bytes(re.sub(rb"(?<=movie=filename=).*?(?=lens_[xy]\.pgm)", b"", path.read_bytes()))
    return as_one_file(sorted(folder.iterdir()), folder / f"lens_{format}.zip")


def as_one_file(files: list[Path], archive: Path) -> Path:
    """Return the only file, or else `archive` with all of them in it."""
    if len(files) == 1:
        return files[0]
    with zipfile.ZipFile(archive, "x") as packed:
        for file in files:
            packed.write(file, file.name)
    return archive
