"""A camera's attitude: its pitch and roll against gravity. Angles are in degrees."""

import math
from typing import NamedTuple

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.rotations import rotation_matrix
from fisheyerec.values import Numbers, parse_numbers

MOUNTS = {"ceiling": -90.0, "wall": 0.0, "sky": 90.0}  # by their pitch
STEEP = 70.0  # a camera that is pitched further has no horizon to level, and no heading
STEEPEST_UPRIGHT = 55.0  # beyond, parallel verticals would stretch the subject past recognition


class Attitude(NamedTuple):
    pitch: float  # up from the horizon
    roll: float  # clockwise

    @classmethod
    def of_down(cls, down: np.ndarray) -> "Attitude":
        """`down` (3,) is gravity in the camera's frame."""
        x, y, z = down.tolist()
        return cls(math.degrees(math.atan2(-z, math.hypot(x, y))), math.degrees(math.atan2(x, y)))

    @classmethod
    def of_mount(cls, mount: Numbers) -> "Attitude":
        """Take a mount's name, or a pitch and a roll."""
        if isinstance(mount, str) and mount.lower() in MOUNTS:
            return cls(MOUNTS[mount.lower()], 0.0)
        angles = () if isinstance(mount, str) and mount.isalpha() else parse_numbers(mount)
        if len(angles) != 2 or not (abs(angles[0]) <= 90 and math.isfinite(angles[1])):
            raise FisheyeError(f"a mount is {', '.join(MOUNTS)}, or PITCH,ROLL in degrees; not {mount!r}")
        return cls(*angles)

    @property
    def is_steep(self) -> bool:
        return abs(self.pitch) > STEEP

    @property
    def down(self) -> np.ndarray:
        return rotation_matrix(0, self.pitch, self.roll)[1]

    def from_world(self) -> np.ndarray:
        """Return the (3, 3) matrix from the world's rays, whose y is down, to the camera's.

        The world's z is the camera's heading. For a ceiling camera it is the picture's top, and for a sky camera its
        bottom.
        """
        heading = self.roll * math.copysign(1, self.pitch) if self.is_steep else 0
        return rotation_matrix(heading, self.pitch, self.roll).T
