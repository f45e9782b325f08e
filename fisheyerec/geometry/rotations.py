"""Rotations between cameras."""

import numpy as np


def rotation_matrix(yaw: float, pitch: float, roll: float) -> np.ndarray:
    """Return the (3, 3) matrix that takes a turned camera's rays to the original's. Angles are in degrees.

    Positive yaw looks right, positive pitch looks up, and positive roll turns the camera clockwise.
    """
    (cy, cp, cr), (sy, sp, sr) = np.cos(np.radians([yaw, pitch, roll])), np.sin(np.radians([yaw, pitch, roll]))
    about_y = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    about_x = np.array([[1, 0, 0], [0, cp, -sp], [0, sp, cp]])
    return about_y @ about_x @ np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]])


def is_turned(rotation: np.ndarray) -> bool:
    """Say whether a (3, 3) matrix differs from the identity by more than rounding."""
    return bool(np.abs(rotation - np.eye(3)).max() > 1e-8)


def best_rotation(rays: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the (3, 3) matrix that turns unit `rays` (N, 3) most nearly into `wanted` (N, 3), by Kabsch's method."""
    left, _, right = np.linalg.svd(wanted.T @ rays)
    return left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
