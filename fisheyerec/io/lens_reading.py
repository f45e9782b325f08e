"""Reading a lens file. Its content tells which format it is."""

from collections.abc import Callable
from pathlib import Path

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lenses import Lens
from fisheyerec.io.lens_formats import FORMATS, STATED_MODELS
from fisheyerec.io.lens_formats.common import Cameras
from fisheyerec.io.lens_formats.sections import Section, parse

DEEPEST_SECTION, LARGEST_FILE = 4, 1 << 27


def read_lens(path: Path | str, model: str | None = None) -> Lens:
    """Read a lens file or a COLMAP model's folder. `FILE#NAME` picks one of several cameras.

    `model` says what four coefficients are. If the file states no size, the lens's is NO_SIZE.
    """
    path, chosen = split_choice(Path(path))
    if model is not None and model not in STATED_MODELS:
        raise FisheyeError(f"a lens file's model can be stated as {' or '.join(STATED_MODELS)}, not {model!r}")
    stated = STATED_MODELS.get(model or "")
    try:
        lens = _choose(_cameras(path, stated), chosen)
    except OSError as error:
        raise FisheyeError(f"{path}: {error.strerror}") from error
    except FisheyeError as error:
        raise FisheyeError(f"{path}: {error}") from error
    if stated and lens.model != stated and any(lens.k):
        raise FisheyeError(f"{path}: holds a {lens.model} lens, not a {model} one")
    return lens


def split_choice(path: Path) -> tuple[Path, str | None]:
    """Return the file that is read for `path`, and the name of the camera that it picks."""
    chosen = None
    if not path.exists() and "#" in str(path):
        name, _, chosen = str(path).rpartition("#")
        path = Path(name)
    if path.is_dir():
        path = path / ("cameras.bin" if (path / "cameras.bin").exists() else "cameras.txt")
    return path, chosen


def _cameras(path: Path, stated_model: str | None) -> Cameras:
    """Look at the top of the file, and then at ever deeper sections."""
    data = path.read_bytes() if path.stat().st_size < LARGEST_FILE else b"\0"
    if not data.strip():
        raise FisheyeError("the file is empty")
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise FisheyeError("is UTF-16 text; save it as UTF-8")
    top, fault = parse(data, stated_model)
    sections = [top]
    for _ in range(DEEPEST_SECTION):
        if cameras := {name: camera for section in sections for name, camera in _in_section(section).items()}:
            return cameras
        sections = [child for section in sections for child in section.children()]
    titles = ", ".join(format.title for format in FORMATS.values() if format.reads)
    raise FisheyeError(f"{fault + ', or it is ' if fault else ''}not a lens file in any of these formats: {titles}")


def _in_section(section: Section) -> Cameras:
    for format in FORMATS.values():
        if format.reads and (cameras := format.load().read(section)):
            return {f"{section.name}.{name}".strip("."): camera for name, camera in cameras.items()}
    return {}


def _choose(cameras: Cameras, chosen: str | None) -> Lens:
    """A camera goes by the last part of its name, where that tells it from the others."""
    short = {name.rpartition(".")[2]: camera for name, camera in cameras.items()}
    cameras = short if len(short) == len(cameras) else cameras
    if chosen is None and (only := _only_lens(list(cameras.values()))):
        return only
    for name, camera in cameras.items():
        if chosen is not None and name.lower() == chosen.lower():
            return camera()
    if list(cameras) == [""]:
        raise FisheyeError(f"holds one camera, with no name; leave out #{chosen}")
    raise FisheyeError(f"holds the cameras {', '.join(list(cameras)[:8])}; pick one by adding #NAME to the path")


def _only_lens(cameras: list[Callable[[], Lens]]) -> Lens | None:
    """Return the lens if all cameras have the same one."""
    if len(cameras) == 1:
        return cameras[0]()
    try:
        first = cameras[0]()
        return first if all(camera() == first for camera in cameras[1:]) else None
    except FisheyeError:
        return None
