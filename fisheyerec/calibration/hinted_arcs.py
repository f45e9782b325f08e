"""What hints do to a picture's arcs: a rejected edge is taken out, and a traced line is put in.

Positions are pixels at calibration's working size.
"""

import math

import cv2
import numpy as np

from fisheyerec.calibration.arcs import Arcs, sample
from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.edges import STRIDE
from fisheyerec.calibration.rim import Rim
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.annotations import Box
from fisheyerec.geometry.lenses import Lens

REJECT_REACH = 3.0  # pixels from a rejected point to the edges that it means
SHORTEST_TRACE = 0.03  # in diagonals
CERTAIN = 200.0  # the log odds that a traced line is straight
SNAP_REACH, SNAP_SLACK, SNAP_STEP = 4.0, 1.5, 0.5  # pixels: to the edge that was meant, and then for each point
LEAST_CONTRAST = 1.5  # grey levels per pixel
LEAST_ON_EDGE = 0.75  # a trace that follows an edge for less of its length is taken as it was clicked
HAND_ROUGHNESS = 1.0  # pixels
STRAIGHT_ENOUGH = 0.001  # RMS, in diagonals
LEAST_LEVERAGE = 0.03  # as of one line that is 0.4 diagonals long, and passes the centre at 0.2


def split_rejected(layers: list[Arcs], points: np.ndarray) -> tuple[list[Arcs], Curves]:
    """Return the arcs at each blur without the edges at `points` (N, 2), and the finest blur's rejected ones."""
    from scipy.spatial import KDTree

    def share_near(curves: Curves, targets: np.ndarray) -> np.ndarray:
        return curves.mean(1.0 * (KDTree(targets).query(curves.points)[0] <= REJECT_REACH))

    if not layers or not len(points):
        return layers, Curves.joined([])
    gone = [share_near(arcs.curves, points) > 0 for arcs in layers]
    rejected = layers[0].curves.select(gone[0])
    if len(rejected):  # another blur may have cut the same edge into other pieces
        gone[1:] = [
            hit | (share_near(arcs.curves, rejected.points) > 0.5)
            for hit, arcs in zip(gone[1:], layers[1:], strict=True)
        ]
    return [arcs.select(~hit) for arcs, hit in zip(layers, gone, strict=True) if not hit.all()], rejected


def traced_arcs(grey: np.ndarray, lines: list[np.ndarray]) -> Arcs:
    """Turn the clicks (N, 2) along each line into an arc, which lies on the edge of `grey` (H, W) if there is one."""
    smooth, traces = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1.0), []
    for clicks in lines:
        if math.dist(clicks[0], clicks[-1]) < SHORTEST_TRACE * math.hypot(*grey.shape):
            raise FisheyeError("a traced line is too short to show a bend; trace a longer one")
        guide = _through(clicks)
        across = np.gradient(guide, axis=0)[:, ::-1] * [1, -1]
        across /= np.linalg.norm(across, axis=1, keepdims=True)
        snapped = _snapped(smooth, guide, across)
        # The fit believes a smooth arc most, so one that rests on clicks alone is made as rough as a hand is unsure.
        zigzag = HAND_ROUGHNESS * np.resize([1, -1], len(guide))[:, None] * across
        traces.append(guide + zigzag if snapped is None else snapped)
    curves = Curves(np.concatenate(traces), np.array([len(trace) for trace in traces]))
    return Arcs(curves, np.full(len(traces), CERTAIN))


def can_settle_a_lens(traces: Arcs, picture: Box, rim: Rim | None) -> bool:
    """A lens bends a line by its distance from the centre times its length squared. Say whether that is enough."""
    centre, span = (
        (rim.centre if rim else picture.middle),
        min(math.hypot(*picture.size), 2 * rim.radius if rim else math.inf),
    )
    (x, y), (dx, dy) = (traces.curves.middles - centre).T, np.diff(traces.curves.ends, axis=1)[:, 0].T
    leverages = (x * dy - y * dx) * np.hypot(dx, dy) / span**3
    return bool(np.linalg.norm(leverages) > LEAST_LEVERAGE)


def stay_bent(traces: Arcs, lens: Lens) -> np.ndarray:
    """Say which traces (C,) a lens for the working size leaves visibly bent."""
    bends = []
    for trace in traces.curves.split():
        points = (trace[1:] + trace[:-1]) / 2  # without the zigzag
        rays, seen = lens.unproject(points)
        if seen.mean() < 0.5:
            bends.append(math.inf)
            continue
        normal = np.linalg.svd(rays[seen], full_matrices=False)[2][-1]
        on_line = lens.project(rays[seen] - np.outer(rays[seen] @ normal, normal))[0]
        bends.append(math.sqrt(np.square(on_line - points[seen]).sum(1).mean()))
    return np.array(bends) > STRAIGHT_ENOUGH * lens.diagonal


def _through(clicks: np.ndarray) -> np.ndarray:
    """Return points (M, 2) along a curve through the clicks. For three it is a circle, as a bent line nearly is.

    Every point of a circular arc sees the arc's two ends under one angle, so that angle is what is interpolated.
    """
    start, *between, end = clicks @ [1, 1j]
    ratios = (np.array(between) - start) / (end - np.array(between))
    length = np.linalg.norm(np.diff(clicks, axis=0), axis=1).sum()
    along = np.linspace(0, 1, max(round(length / STRIDE), 8))
    turn = np.exp(1j * np.interp(along, np.abs(ratios) / (1 + np.abs(ratios)), np.angle(ratios)))
    points = (start * (1 - along) + end * along * turn) / (1 - along + along * turn)
    return np.column_stack([points.real, points.imag])


def _snapped(smooth: np.ndarray, guide: np.ndarray, across: np.ndarray) -> np.ndarray | None:
    """Return the sub-pixel points of the one edge that runs beside `guide` (M, 2), or None if there is none."""
    margin, rows = 2 * (SNAP_REACH + SNAP_SLACK), np.arange(len(guide))
    offsets = np.arange(-margin, margin + SNAP_STEP, SNAP_STEP)
    slopes = np.gradient(sample(smooth, guide[:, None] + offsets[:, None] * across[:, None]), SNAP_STEP, axis=1)

    # The clicks are each a little off, so try every small move of the two ends and the middle.
    moves = np.arange(-SNAP_REACH, SNAP_REACH + 1)
    tried = np.stack(np.meshgrid(moves, moves, moves), -1).reshape(-1, 3)
    paths = tried @ np.linalg.inv(np.vander([-1, 0, 1], 3)).T @ np.vander(np.linspace(-1, 1, len(guide)), 3).T
    columns = ((paths + margin) / SNAP_STEP).round().astype(int)
    contrast = slopes[rows, columns].mean(1)
    best = (np.abs(contrast) / (1 + np.square(paths / SNAP_REACH).mean(1))).argmax()  # of two edges, the nearer

    slack = round(SNAP_SLACK / SNAP_STEP)
    window = slopes[rows[:, None], columns[best, :, None] + np.arange(-slack, slack + 1)] * np.sign(contrast[best])
    peak = window.argmax(1).clip(1, 2 * slack - 1)
    before, here, after = (window[rows, peak + step] for step in (-1, 0, 1))
    on_edge = (here > LEAST_CONTRAST) & (here >= before) & (here >= after)
    if on_edge.mean() < LEAST_ON_EDGE:
        return None
    shift = 0.5 * (before - after) / np.minimum(before - 2 * here + after, -1e-3)
    found = offsets[columns[best] + peak - slack] + SNAP_STEP * shift
    return np.asarray((guide + found[:, None] * across)[on_edge])
