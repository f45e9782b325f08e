"""The largest pictures that are read or made."""

from fisheyerec.errors import FisheyeError

LARGEST_SIDE, MOST_PIXELS = 32766, 300_000_000


def check_size(width: int, height: int, what: object) -> None:
    if not 1 <= min(width, height) <= max(width, height) <= LARGEST_SIDE or width * height > MOST_PIXELS:
        raise FisheyeError(
            f"{what}: {width}x{height} is outside the limits (sides of 1 to {LARGEST_SIDE}, {MOST_PIXELS // 10**6} MP)"
        )
