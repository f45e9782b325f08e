"""What a panorama's own edges say: which of them are straight in the world, and which way is down."""

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from fisheyerec.calibration.edges import STRIDE, find_arcs
from fisheyerec.geometry.arrays import pixel_grid
from fisheyerec.geometry.lens_models import Equirectangular, Pinhole
from fisheyerec.geometry.rotations import rotation_matrix

STRAIGHT, CURVED = 1, 2  # in an edge map; 0 is neither
FACE_TURNS = [rotation_matrix(*turn, 0) for turn in ((0, 0), (90, 0), (180, 0), (270, 0), (0, 90), (0, -90))]
FACE_HALF_TANGENT = 1.21  # the faces of the cube overlap
SHORTEST_EDGE = 24  # pixels
GATES = (0.08, 0.05, 0.03, 0.015, 0.01)  # radians by which a line may miss the vertical, from step to step


class Lines(NamedTuple):
    edges: np.ndarray  # uint8 (H / 2, W / 2)
    normals: np.ndarray  # (N, 3): of the plane through the camera and each straight edge
    lengths: np.ndarray  # (N,), in pixels


def sphere(width: int, height: int) -> Equirectangular:
    return Equirectangular(width, height, width / (2 * math.pi), height / math.pi, (width - 1) / 2, (height - 1) / 2)


def find_lines(grey: np.ndarray) -> Lines:
    """Judge the edges of a uint8 panorama (H, W) in perspective views, where a straight one is straight."""
    height, width = grey.shape
    (face, maps), small = _faces(width, height), sphere(width // 2, height // 2)
    edges, normals, lengths = np.zeros((small.height, small.width), np.uint8), [np.zeros((0, 3))], [np.zeros(0)]
    for turn, where in zip(FACE_TURNS, maps, strict=True):
        arcs = find_arcs(cv2.remap(grey, where, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP))
        arcs = arcs.select(arcs.counts * STRIDE >= SHORTEST_EDGE) if len(arcs) else arcs
        if not len(arcs):
            continue
        length, centred = arcs.counts * STRIDE, arcs.points.T - arcs.spread(arcs.mean(arcs.points.T))
        bow = np.sqrt(np.linalg.eigvalsh(arcs.gram(centred))[:, 0].clip(0) / (arcs.counts - 1))
        straight, curved = bow < 0.1 + 0.0012 * length, bow > 0.16 + 0.0025 * length
        rays = face.unproject(arcs.points)[0] @ turn.T
        paths = np.split(small.project(rays)[0].round().astype(np.int32), arcs.starts[1:])
        off_the_seam = np.array([np.ptp(path[:, 0]) < small.width / 2 or _is_unbroken(path, small) for path in paths])
        for kind, chosen in ((STRAIGHT, straight), (CURVED, curved)):
            cv2.polylines(edges, [paths[index] for index in np.flatnonzero(chosen & off_the_seam)], False, kind, 2)
        normal = np.cross(rays[arcs.starts], rays[arcs.starts + arcs.counts - 1])[straight]
        normals.append(normal / np.linalg.norm(normal, axis=1, keepdims=True))
        lengths.append(length[straight])
    return Lines(edges, np.concatenate(normals), np.concatenate(lengths))


def _is_unbroken(path: np.ndarray, panorama: Equirectangular) -> bool:
    return bool(np.abs(np.diff(path[:, 0])).max() < panorama.width / 2)


@lru_cache(maxsize=4)
def _faces(width: int, height: int) -> tuple[Pinhole, list[np.ndarray]]:
    """Return the camera of a cube's face, as fine as the panorama, and each face's map into the panorama."""
    focal = height / math.pi
    side = max(round(2 * FACE_HALF_TANGENT * focal), 16)
    face = Pinhole.centred(side, side, focal)
    rays = face.unproject(pixel_grid(side, side))[0]
    return face, [sphere(width, height).project(rays @ turn.T)[0].astype(np.float32) for turn in FACE_TURNS]


def find_axes(lines: Lines) -> tuple[np.ndarray, bool]:
    """Return the rotation (3, 3) from a level world, square to the walls, to the panorama; and if it has such walls."""
    down = _find_down(lines)
    east = np.cross(down, [0, 0, 1.0])
    east /= np.linalg.norm(east)
    level = np.stack([east, down, np.cross(east, down)], 1)
    x, y, z = (lines.normals @ level).T
    # Upright lines and the horizon have no heading.
    slanted = (np.abs(y) > 0.1) & (np.abs(y) < 0.98)
    headings, yaws = np.degrees(np.arctan2(-z, x))[slanted], np.arange(0, 90, 0.5)
    votes = (np.abs((headings - yaws[:, None] + 45) % 90 - 45) < 1.5) @ lines.lengths[slanted]
    square = votes.max() > max(400, 0.25 * lines.lengths[slanted].sum())
    return level @ rotation_matrix(yaws[votes.argmax()], 0, 0), bool(square)


def _find_down(lines: Lines) -> np.ndarray:
    """Return the direction (3,) that the nearly upright lines share. With few of them it stays the panorama's own."""
    down, prior = np.array([0.0, 1, 0]), np.diag([2.0, 0, 2])
    trust = np.square(lines.lengths / 30) * (np.abs(lines.normals[:, 1]) < 0.2)
    for gate in GATES:
        weights = trust / np.square(1 + np.square(lines.normals @ down / gate))
        down = np.linalg.eigh((lines.normals.T * weights) @ lines.normals + prior)[1][:, 0]
        down = down if down[1] > 0 else -down
    return down
