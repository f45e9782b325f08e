"""Zhang et al. (CVPR 2015): graph cuts merge arcs of one circle; Levenberg-Marquardt straightens the long ones."""

import numpy as np
from scipy.optimize import least_squares
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.edges import fit_circles
from fisheyerec.evaluation.baselines import arcs as shared
from fisheyerec.geometry.lenses import Lens

ARCS, NEIGHBOURS, SELECTED = 200, 4, 60
NOISE = 0.3  # working pixels
SPLIT_COST, LARGEST_COST = 2.0, 1e3
FLOW_UNITS = 1e4  # per unit of cost; SciPy's flows are whole numbers


def estimate(image: np.ndarray, outline: bool = False) -> Lens:
    arcs = shared.scene_arcs(image, outline).longest(ARCS)
    if len(arcs) < 3:
        return shared.to_lens(image, shared.FALLBACK)
    curves = arcs.grouped(merge_arcs(arcs)).longest(SELECTED)
    starts = [np.array([0, 0, coefficient]) for coefficient in -np.geomspace(0.05, 8, 30)]
    model = max(starts, key=lambda start: shared.straightness(curves, start))
    for _ in range(3):
        weight = curves.spread(1 / (1 + curves.mean(shared.distances(curves, model) ** 2) / NOISE**2))

        def misfit(trial: np.ndarray, weight: np.ndarray = weight) -> np.ndarray:
            # A few arcs hardly fix the centre, so it is tied loosely to the picture's.
            return np.append(weight * shared.distances(curves, trial), 150 * trial[:2])

        model = least_squares(misfit, model, method="lm", x_scale=[0.01, 0.01, 0.3], max_nfev=40).x
        model = model.clip(shared.LOWEST, shared.HIGHEST)
    return shared.to_lens(image, model)


def merge_arcs(arcs: Curves) -> np.ndarray:
    """Label each arc with a circle, by alpha expansion. Neighbours that fit one circle pay to differ."""
    ends = arcs.ends.reshape(-1, 2)
    gaps = np.linalg.norm(ends[:, None] - ends, axis=2).reshape(len(arcs), 2, len(arcs), 2).min((1, 3))
    nearest = np.argsort(gaps + 9 * np.eye(len(arcs)), 1)[:, : min(NEIGHBOURS, len(arcs) - 1)]
    pairs = np.unique(
        np.sort(np.column_stack([np.arange(len(arcs)).repeat(nearest.shape[1]), nearest.ravel()]), 1), axis=0
    )
    pieces = arcs.split()
    joined = Curves(np.concatenate([pieces[i] for i in pairs.ravel()]), arcs.counts[pairs].sum(1))
    joint_circles, distance = fit_circles(joined)
    alike = joined.mean(distance**2) * shared.WORKING_SIDE**2 < NOISE**2
    pairs, circles = pairs[alike], np.vstack([fit_circles(arcs)[0], joint_circles[alike]])
    x, y = arcs.points.T
    misfit = arcs.mean((circles @ np.stack([x * x + y * y, x, y, np.ones_like(x)]) * shared.WORKING_SIDE / NOISE) ** 2)
    costs, labels = np.minimum(misfit, LARGEST_COST), np.arange(len(arcs))
    for label in range(len(arcs), len(circles)):
        labels = _expand(labels, label, costs, pairs)
    return labels


def _expand(labels: np.ndarray, label: int, costs: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return the best labelling in which each arc keeps its label or takes `label`. `costs` is (labels, arcs)."""
    nodes, (left, right) = np.arange(len(labels)), pairs.T
    neither, only_right, only_left = (
        SPLIT_COST * (a != b) for a, b in ((labels[left], labels[right]), (labels[left], label), (label, labels[right]))
    )
    switch = costs[label] - costs[labels, nodes]
    np.add.at(switch, left, only_left - neither)
    np.add.at(switch, right, -only_left)
    switched = _minimum_cut(switch, pairs, np.asarray(only_right + only_left - neither))
    return np.where(switched, label, labels)


def _minimum_cut(switch: np.ndarray, pairs: np.ndarray, apart: np.ndarray) -> np.ndarray:
    """Choose the nodes that switch, at a cost of `switch` (N,) each and `apart` (P,) for a pair's second alone."""
    count = len(switch)
    nodes, source, sink = np.arange(count), count, count + 1
    tails = np.concatenate([pairs[:, 0], np.full(count, source), nodes])
    heads = np.concatenate([pairs[:, 1], nodes, np.full(count, sink)])
    capacities = (FLOW_UNITS * np.concatenate([apart, switch.clip(0), (-switch).clip(0)])).round().astype(np.int32)
    graph = csr_array((capacities, (tails, heads)), (count + 2, count + 2))
    residual = (graph - maximum_flow(graph, source, sink).flow) > 0
    return np.isin(nodes, breadth_first_order(residual.T, sink, return_predecessors=False))  # they still reach the sink
