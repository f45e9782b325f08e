"""What the formats' readers and writers share."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lens_models import BrownConrady, Pinhole
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.views import View
from fisheyerec.io.lens_formats.sections import Section

Cameras: TypeAlias = Mapping[str, Callable[[], Lens]]  # by name; built on request, so one odd camera stops no other
Files: TypeAlias = Mapping[Path | None, bytes]  # None is standard output
NO_SIZE = (0, 0)  # the size of a lens whose file states none
WIDTH_FIRST = ("resolution", "DIM", "dim1", "DIMS", "image_size", "img_size", "frame_size", "cameraResolution", "size")
HEIGHT_FIRST = ("image_shape", "img_shape", "frame_shape", "shape")
SIDES = (
    ("image_width", "image_height"),
    ("width", "height"),
    ("img_width", "img_height"),
    ("w", "h"),
    ("frame_width", "frame_height"),
)
FARTHEST_CENTRE = 0.08  # from the middle, as a share of each side; calibrations seldom find one further off


@dataclass(frozen=True)
class Target:
    path: Path | None
    view: View  # for the formats that hold a warp, not a lens

    def beside(self, ending: str, format: str) -> Path:
        """Return the path of a further file."""
        if self.path is None:
            raise FisheyeError(f"{format} needs files for this lens; name one with -o")
        return self.path.with_name(self.path.stem + ending)


def build(
    kind: type[Lens],
    size: Sequence[float],
    intrinsics: Sequence[float],
    k: Sequence[float] = (),
    skew: float = 0,
    skew_y: float = 0,
) -> Lens:
    """Return a checked lens. `intrinsics` are fx, fy, cx, cy."""
    if len(intrinsics) != 4:
        raise FisheyeError(f"the lens's intrinsics have too {'few' if len(intrinsics) < 4 else 'many'} numbers")
    kind = Pinhole if kind is BrownConrady and not any(k) else kind
    content = dict(zip(("fx", "fy", "cx", "cy"), intrinsics, strict=True)) | {"skew": skew, "skew_y": skew_y}
    width, height = size if any(size) else (1, 1)
    lens = kind.from_dict({**content, "width": width, "height": height, "k": k})
    return lens if any(size) else replace(lens, width=0, height=0)


def stated_size(section: Section, centre: Sequence[float]) -> Sequence[float]:
    """Return the width and height under any of their usual keys, or NO_SIZE."""
    for width, height in SIDES:
        if section.has(width) and section.has(height):
            return section.number(width), section.number(height)
    for key in filter(section.has, WIDTH_FIRST):
        if section.section(key).has("width", "w"):
            return stated_size(section.section(key), centre)
        if isinstance(pair := section.get(key), str) and "x" in pair:
            return Section({key: pair.split("x")}).numbers(key, count=2)
        if len(numbers := section.numbers(key)) == 2:
            return numbers
    for key in filter(section.has, HEIGHT_FIRST):
        height_first = section.numbers(key)[1::-1]
        # Some scripts reverse the shape for OpenCV before they save it. The centre then shows that.
        swapped = is_central(centre, height_first[::-1]) and not is_central(centre, height_first)
        return height_first[::-1] if swapped else height_first
    return NO_SIZE


def is_central(centre: Sequence[float], size: Sequence[float]) -> bool:
    return bool((np.abs(np.add(centre, 0.5) / np.maximum(size, 1) - 0.5) <= FARTHEST_CENTRE).all())


def unsupported(tool: str, model: str) -> FisheyeError:
    return FisheyeError(f"{tool}'s {model:.40} model is not supported")


def camera_matrix(lens: Lens) -> list[list[float]]:
    return np.array([[lens.fx, lens.skew, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]], float).tolist()


def as_json(content: Mapping[str, object]) -> bytes:
    return (json.dumps(content, indent=2) + "\n").encode()


def as_yaml(content: Mapping[str, object]) -> bytes:
    import yaml

    return yaml.safe_dump(content, sort_keys=False, default_flow_style=None, width=1000).encode()
