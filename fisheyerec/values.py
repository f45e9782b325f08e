"""Sizes, lists of numbers and times, as the command line spells them or as Python does."""

from collections.abc import Iterable

from fisheyerec.errors import FisheyeError

Size = tuple[int, int] | str
Numbers = Iterable[float] | float | str
Time = float | str


def parse_size(value: Size) -> tuple[int, int]:
    parts = value.lower().split("x") if isinstance(value, str) else value if isinstance(value, Iterable) else ()
    sides = [str(part).removesuffix(".0") for part in parts]
    if len(sides) != 2 or not all(side.isdecimal() and int(side) for side in sides):
        raise FisheyeError(f"{value!r} is not a size such as 1920x1080")
    return int(sides[0]), int(sides[1])


def parse_numbers(value: Numbers) -> tuple[float, ...]:
    parts = value.split(",") if isinstance(value, str) else value if isinstance(value, Iterable) else [value]
    try:
        return tuple(float(part) for part in parts)
    except (TypeError, ValueError):
        raise FisheyeError(f"{value!r} is not a list of numbers such as 0.2,0.05") from None


def parse_time(value: Time) -> float:
    """Return seconds."""
    if not isinstance(value, str):
        return float(value)
    parts = value.split(":")
    if len(parts) > 3 or not all(part.replace(".", "", 1).isdecimal() for part in parts):
        raise FisheyeError(f"{value!r} is not a time such as 90 or 1:30")
    return float(sum(float(part) * 60**index for index, part in enumerate(reversed(parts))))
