"""Drawing a lens at random, for each protocol."""

import math
from typing import TypeVar

import numpy as np

from fisheyerec.geometry.coding import shape_curve
from fisheyerec.geometry.lens_models import Fisheye
from fisheyerec.geometry.lens_models.fisheye import fit_coefficients

Choice = TypeVar("Choice")
PAPER_FOCAL = 96 / 256  # of the ground truth, in image sides
PAPER_SCALE, PAPER_SHAPE, PAPER_SHIFT = (0.9, 1.25), (-0.16, 0.11), 6 / 256
CLASSIC_SHAPES = {"equidistant": 0.0, "equisolid": -1 / 24, "stereographic": 1 / 12, "orthographic": -1 / 6}
FRAMINGS = {"ordinary": 0.2, "full": 0.36, "cropped": 0.27, "circular": 0.17}
SPREADS, CIRCLE_SPREADS = {0.004: 0.5, 0.01: 0.27, 0.022: 0.23}, {0.006: 0.25, 0.018: 0.3, 0.035: 0.45}  # in diagonals
ASPECTS = {1: 0.13, 5 / 4: 0.09, 4 / 3: 0.33, 3 / 2: 0.15, 1.6: 0.08, 16 / 9: 0.22}


def paper_lens(size: int, scale: float, shape: float, du: float = 0, dv: float = 0) -> Fisheye:
    focal, centre = scale * PAPER_FOCAL * size, (size - 1) / 2
    return Fisheye(size, size, focal, focal, centre + du * size, centre + dv * size, (shape, 0, 0, 0))


def draw_paper_lens(rng: np.random.Generator, size: int) -> Fisheye:
    shift = rng.uniform(-PAPER_SHIFT, PAPER_SHIFT, 2)
    return paper_lens(size, rng.uniform(*PAPER_SCALE), rng.uniform(*PAPER_SHAPE), *shift)


def pick(rng: np.random.Generator, chances: dict[Choice, float]) -> Choice:
    return list(chances)[rng.choice(len(chances), p=np.divide(list(chances.values()), sum(chances.values())))]


def draw_camera_lens(rng: np.random.Generator, size: int, framing: str, widest_deg: float = 220) -> Fisheye:
    """Draw a lens such as real cameras have, in a frame with even sides of which the longer is `size`."""
    short = 2 * round(size / pick(rng, ASPECTS) / 2)
    width, height = (short, size) if rng.random() < 0.12 else (size, short)
    diagonal = math.hypot(width, height)
    while True:
        fov, shape, ripple = _draw_optics(rng, framing)
        theta = np.linspace(0, math.radians(fov) / 2 * 1.08, 55)[1:]
        radius = shape_curve(shape, theta) * (1 + ripple * (theta / theta[-1]) ** 4)
        slope = np.diff(radius) / theta[0]
        if fov <= widest_deg and slope.min() > 0.15 and slope.max() < 5:
            break
    if framing == "circular":
        reach = short / 2 * rng.uniform(0.8, 1.04)
    else:
        reach = rng.uniform(short * 0.52, diagonal * 0.49) if framing == "cropped" else diagonal / 2
    focal = reach / np.interp(math.radians(fov) / 2, theta, radius)
    # Circles wander further than real ones do: the network learns to read a centre only from large offsets.
    spread = pick(rng, SPREADS if framing in ("ordinary", "full") else CIRCLE_SPREADS)
    du, dv = np.clip(rng.normal(0, spread, 2), -0.07, 0.07) * diagonal
    stretch = math.exp(rng.normal(0, 0.025)) if rng.random() < 0.06 else 1.0  # pixels that are not square
    circle = fov / 2 if framing in ("cropped", "circular") else None
    centre = (width - 1) / 2 + du, (height - 1) / 2 + dv
    return Fisheye(width, height, focal / stretch, focal * stretch, *centre, fit_coefficients(theta, radius), circle)


def _draw_optics(rng: np.random.Generator, framing: str) -> tuple[float, float, float]:
    """Return the field of view in degrees, the shape, and the relative departure from that shape at the rim."""
    if framing == "ordinary":
        fov = rng.triangular(40, 70, 118)
        if rng.random() < 0.5:
            return fov, 1 / 3, 0
        return fov, 1 / 3 - rng.triangular(-0.16, 0.04, 0.36) * min(1, 85 / fov), rng.normal(0, 0.008)
    fov = rng.triangular(85, 140, 200) if framing == "full" else rng.triangular(150, 190, 220)
    kind = rng.random()
    if kind < 0.2:
        return fov, float(rng.choice(list(CLASSIC_SHAPES.values()), p=[0.4, 0.35, 0.17, 0.08])), 0
    if kind < 0.88:  # the spread of the wide profiles in Gyroflow's lens database
        return fov, rng.normal(0.01 if framing == "full" else 0, 0.048), rng.normal(-0.01, 0.025)
    return fov, rng.uniform(0.05, 0.2), -rng.uniform(0, 0.3) * (fov / 190) ** 4  # lenses that favour the periphery


def paper_parameters(lens: Fisheye, theta_limit: float) -> list[float]:
    """Return the [k1, k2, u0, v0] nearest to `lens` out to `theta_limit` radians."""
    theta = np.linspace(0, theta_limit, 25)[1:]
    radius = lens.radius_at(theta) * math.sqrt(lens.fx * lens.fy)
    k1, k2 = np.linalg.lstsq(np.stack([theta, theta**3], 1), radius, rcond=None)[0]
    return [k1, k2, lens.cx, lens.cy]
