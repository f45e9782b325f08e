"""What a user can tell calibration about a picture's edges, and the file that holds it."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TypeAlias

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.warp import in_frame
from fisheyerec.values import parse_size

FEWEST_CLICKS = 3  # two points say nothing about a bend
LARGEST_FILE = 1 << 20
KEYS = ("reject", "straight", "size", "time")


@dataclass(frozen=True)
class Hints:
    """Edges to leave out, and lines that are straight in the world. Points are x and y in the picture as displayed.

    Args:
        reject: a point on each edge to leave out. It holds for every picture or frame that gives the lens.
        straight: for each line, three or more points along it, in order. They are on the first picture.
        size: the width and height that the points refer to. By default it is the picture's own.
        time: for a clip, the second whose frame is the first picture. By default that is the first one sampled.

    >>> hints = Hints(reject=[(410, 220)], straight=[[(30, 300), (320, 380), (600, 310)]])
    >>> lens = calibrate("photo.jpg", hints=hints)
    """

    reject: Sequence[Sequence[float]] = ()
    straight: Sequence[Sequence[Sequence[float]]] = ()
    size: tuple[int, int] | None = None
    time: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.straight, list | tuple | np.ndarray):
            raise FisheyeError("the hints' straight must be a list of lines, each a list of points")
        object.__setattr__(self, "reject", _points(self.reject, "reject"))
        object.__setattr__(self, "straight", tuple(map(_line, self.straight)))
        object.__setattr__(self, "size", None if self.size is None else parse_size(self.size))
        if self.time is not None and not (isinstance(self.time, int | float) and 0 <= self.time < math.inf):
            raise FisheyeError(f"the hints' time must be seconds from the clip's start, not {self.time!r:.40}")

    @classmethod
    def from_dict(cls, content: object) -> "Hints":
        if not isinstance(content, Mapping) or not content.keys() <= set(KEYS):
            raise FisheyeError(f"hints are a JSON object with no other keys than {', '.join(KEYS)}")
        return cls(**content)

    def to_dict(self) -> dict[str, object]:
        """Return the hints file's content."""
        return {name: value for name, value in vars(self).items() if value not in (None, ())}

    def scaled(self, picture: tuple[int, int], size: tuple[int, int]) -> "Hints":
        """Check the points against a `picture` of that size, and return them for a copy of it at `size`."""
        own = self.size or picture
        if abs(math.log(own[0] * picture[1] / (own[1] * picture[0]))) > 1 / min(own) + 1 / min(picture):
            raise FisheyeError("the hints are for a {}x{} picture, and this one is {}x{}".format(*own, *picture))

        def moved(points: Sequence[Sequence[float]]) -> list[list[float]]:
            array = np.reshape(points, (-1, 2))
            for x, y in array[~in_frame(array, *own, margin=1)]:
                raise FisheyeError(f"the hint at ({x:g}, {y:g}) is outside the {own[0]}x{own[1]} picture")
            return list(((array + 0.5) * size / own - 0.5).tolist())

        return Hints(moved(self.reject), [moved(line) for line in self.straight], size, self.time)


GivenHints: TypeAlias = Hints | Mapping[str, object] | str | os.PathLike[str]


def load_hints(hints: GivenHints | None) -> Hints | None:
    """Take hints, their file, or its content as a dict or as JSON text. None stays None.

    >>> load_hints("hints.json"), load_hints('{"reject": [[410, 220]]}')
    """
    if hints is None or isinstance(hints, Hints):
        return hints
    if not isinstance(hints, str | os.PathLike):
        return Hints.from_dict(hints)
    inline = isinstance(hints, str) and hints.lstrip().startswith("{") and not os.path.exists(hints)
    name = "the hints" if inline else hints
    try:
        if inline:
            return Hints.from_dict(json.loads(str(hints)))
        with Path(hints).open("rb") as file:
            return Hints.from_dict(json.loads(file.read(LARGEST_FILE)))
    except OSError as error:
        raise FisheyeError(f"{name}: {error.strerror}") from error
    except FisheyeError as error:
        raise FisheyeError(f"{name}: {error}") from error
    except (ValueError, RecursionError) as error:
        raise FisheyeError(f"{name}: not JSON ({error})") from error


def _points(given: object, name: str) -> tuple[tuple[float, ...], ...]:
    try:
        points = np.array(given, float)
    except (TypeError, ValueError):
        points = np.array(math.nan)
    if points.shape != (0,) and (points.shape[1:] != (2,) or not np.isfinite(points).all()):
        raise FisheyeError(f"the hints' {name} must hold points such as [410, 220], not {given!r:.40}")
    return tuple(map(tuple, points.tolist()))


def _line(given: object) -> tuple[tuple[float, ...], ...]:
    points = _points(given, "straight")
    if len(points) < FEWEST_CLICKS:
        raise FisheyeError(f"a traced line needs {FEWEST_CLICKS} points or more, to show how it bends")
    from_start = [math.dist(points[0], point) for point in points]
    if not all(nearer < further for nearer, further in pairwise(from_start)):
        raise FisheyeError("a traced line's points must be in order, each further from the first")
    return points
