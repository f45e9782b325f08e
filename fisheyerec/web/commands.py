"""The command line that gives what the page would save."""

import json
import shlex
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from fisheyerec.calibration.hints import Hints
from fisheyerec.web.library import Library
from fisheyerec.web.settings import Settings


def command_line(settings: Settings, source_size: tuple[int, int], library: Library) -> str:
    """Return the command, quoted for a POSIX shell. Hints are written into it, so it needs no other file.

    >>> command_line(settings, (1200, 1200), library)
    "fisheyerec rectify './my photo.jpg' --upright --fov 110"
    """
    source, view = settings.source, _flags(settings.view_options(source_size))
    lens = _flags({"lens": settings.lens.argument, **settings.lens.options})
    if not settings.everything:
        inputs = [source.argument]
    elif source.role == "listed" and library.root:
        inputs = [str(library.root), "-o", str(free_output_folder(library.root))]
    else:
        inputs = [entry.argument for entry in library.uploaded()]
    if not settings.same_lens:
        return shlex.join(["fisheyerec", "rectify", *inputs, *lens, *view])
    lens_file = f"./{source.path.stem}_lens.json"
    calibrate = ["fisheyerec", "calibrate", source.argument, *lens, "-o", lens_file]
    return f"{shlex.join(calibrate)} && {shlex.join(['fisheyerec', 'rectify', *inputs, '--lens', lens_file, *view])}"


def free_output_folder(folder: Path) -> Path:
    """Return a name beside `folder` that nothing has yet, so that no earlier result is touched."""
    names = (f"{folder.name}_rectified{f'_{number}' * (number > 1)}" for number in count(1))
    return next(path for name in names if not ((path := folder.parent / name).exists() or path.is_symlink()))


def _flags(options: Mapping[str, object]) -> list[str]:
    flags = []
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if value is True:
            flags.append(flag)
        elif isinstance(value, Hints):
            flags += [flag, json.dumps(value.to_dict(), separators=(",", ":"))]
        elif isinstance(value, float):
            flags += [flag, repr(value).removesuffix(".0")]
        elif value:
            flags += [flag, str(value)]
    return flags
