"""Bukhari and Dailey (2013): three circular arcs fix the division model; RANSAC chooses the three."""

import numpy as np

from fisheyerec.calibration.edges import fit_circles
from fisheyerec.evaluation.baselines.arcs import FALLBACK, HIGHEST, LOWEST, scene_arcs, straightness, to_lens
from fisheyerec.geometry.lenses import Lens

ARCS, TRIPLES, SCORED = 120, 4000, 200


def estimate(image: np.ndarray, outline: bool = False) -> Lens:
    arcs = scene_arcs(image, outline).longest(ARCS)
    if len(arcs) < 3:
        return to_lens(image, FALLBACK)
    circles, chance = fit_circles(arcs)[0], arcs.counts**2 / np.square(arcs.counts).sum()
    triples = circles[np.random.default_rng(0).choice(len(arcs), (TRIPLES, 3), p=chance)]
    # The centre c has the same power 1 / lambda to every line's circle: a (|c|^2 - 1 / lambda) + b cx + c cy + d = 0.
    triples = triples[np.abs(np.linalg.det(triples[..., :3])) > 1e-9]
    power, cx, cy = np.linalg.solve(triples[..., :3], -triples[..., 3:])[..., 0].T
    models = np.stack([cx, cy, 1 / (cx * cx + cy * cy - power + 1e-12)], 1)
    models = models[((models >= LOWEST) & (models <= HIGHEST)).all(1)][:SCORED]
    return to_lens(image, max(models, key=lambda model: straightness(arcs, model), default=FALLBACK))
