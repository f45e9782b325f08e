"""Refining a network's guess at gravity with one picture's lines.

Upright lines meet at gravity's own vanishing point, and level ones at directions square to it.
"""

import math
from typing import NamedTuple

import numpy as np

from fisheyerec.calibration import noise
from fisheyerec.calibration.arcs import Arcs
from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.directions import CLAIMED_SUPPORT, Direction, Voters
from fisheyerec.calibration.evidence import Evidence
from fisheyerec.calibration.family import Family, from_code
from fisheyerec.calibration.observation import Observation
from fisheyerec.geometry.annotations import Box
from fisheyerec.geometry.arrays import polar
from fisheyerec.geometry.coding import LensCode, bulge_of
from fisheyerec.geometry.lenses import Lens

MERGE_TOLERANCE, SLACK = 0.75, math.radians(0.15)  # pixels; and the angle by which the lens may be wrong
GUESS_WIDENING = 0.5  # from the network's expected error to its deviation along each axis
NO_GUESS = math.radians(20)  # the error of the picture's own down, which stands in where no network gives gravity
BUILT_DEVIATION = math.radians(0.3)  # of a direction from being truly upright or level
CHANCE_DEVIATION = math.radians(80)  # over its support: few lines can meet by chance, anywhere near the horizon
UPRIGHT_CHANCE, LEVEL_CHANCE = 0.25, 0.8  # for a well supported direction, before looking at where it points
HALF_SUPPORT = 25.0  # a direction with this much is as likely an accident as not
LEAST_UPRIGHT_SUPPORT, FARTHEST_UPRIGHT = 4.0, math.radians(15)
FOCAL_DOUBT, CENTRE_DOUBT = 0.15, math.radians(0.4)  # of an estimated lens; the first as a share of its fov's interval
UPSIDE_DOWN = -0.6  # of gravity's y
# Lines cannot tell a wall from a floor. A network that expects this error confuses them one time in ten.
CONFUSED, SAME_AXIS = math.radians(9), math.radians(35)
GRID_STEP, GRID_REACH, GRID_SIDE = math.radians(0.1), math.radians(40), 81
ERROR_WIDENING = 1.2  # so that it holds on rendered views


class Sighting(NamedTuple):
    observation: Observation
    lens: Lens  # at the observation's size
    rotation: np.ndarray  # (3, 3): from its rays to the camera's


class Vertical(NamedTuple):
    down: np.ndarray  # (3,)
    error_deg: float


class _Guess(NamedTuple):
    down: np.ndarray  # (3,)
    variance: float  # along each axis


def find_vertical(sightings: list[Sighting], lens: Lens) -> Vertical:
    """Return the posterior's mean about its main peak. `sightings` are parts of one picture through `lens`."""
    guesses = [_guess(sighting) for sighting in sightings]
    surest, least_variance = min(guesses, key=lambda guess: guess.variance)
    # A wrong focal length pitches every direction, most at 45 degrees, and a wrong centre turns them.
    by_lens = (_focal_deviation(lens) * surest[2]) ** 2 * (1 - surest[2] ** 2) + CENTRE_DOUBT**2 * bool(lens.confidence)
    directions = [one for part, guess in zip(sightings, guesses, strict=True) for one in _directions(part, guess)]

    def posterior(downs: np.ndarray) -> np.ndarray:
        terms = [_on_sphere(2 * (1 - downs @ one.down) / one.variance, one.variance**2) for one in guesses]
        return np.prod(terms + [_likelihood(downs, one, by_lens) for one in directions], 0)

    peaks = np.array(
        [guess.down for guess in guesses] + [one.vector * np.sign(one.vector @ surest) for one in directions]
    )
    down = peaks[(posterior(peaks) * (peaks @ surest > math.cos(SAME_AXIS))).argmax()]
    for _ in range(2):
        downs, areas = _grid_about(down)
        masses = areas * posterior(downs)
        near = np.linalg.norm(downs - down, axis=1) < max(np.sqrt(by_lens), 4 * GRID_STEP) + _reach(
            downs, down, masses, 0.6
        )
        down = (masses * near) @ downs
        down /= np.linalg.norm(down)
    error = ERROR_WIDENING * math.hypot(_reach(downs, down, masses, 0.9), math.sqrt(by_lens))
    by_network = any(part.observation.guess and part.observation.guess.down is not None for part in sightings)
    if by_network and (expected := math.sqrt(least_variance) / GUESS_WIDENING) > CONFUSED:
        error = max(error, expected)
    if down[1] < UPSIDE_DOWN and not lens.sees_all:  # as often a ceiling taken for a floor as a camera on its head
        return Vertical(-down, 180.0)
    return Vertical(down, math.degrees(error))


def _grid_about(centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return unit vectors (N, 3), ever sparser away from `centre`, and the areas (N,) that they stand for."""
    steps = np.linspace(-1, 1, GRID_SIDE) * math.asinh(GRID_REACH / GRID_STEP / 10)
    offsets, widths = 10 * GRID_STEP * np.sinh(steps), np.cosh(steps)
    first, second = np.linalg.svd(centre[None])[2][1:]
    vectors = (centre + offsets[:, None, None] * first + offsets[:, None] * second).reshape(-1, 3)
    lengths = np.linalg.norm(vectors, axis=1)
    return vectors / lengths[:, None], np.outer(widths, widths).ravel() / lengths**3


def _reach(downs: np.ndarray, centre: np.ndarray, masses: np.ndarray, share: float) -> float:
    """Return the angle from `centre` that holds this share of the masses."""
    return float(np.quantile(np.linalg.norm(downs - centre, axis=1), share, weights=masses, method="inverted_cdf"))


def _guess(sighting: Sighting) -> _Guess:
    guess = sighting.observation.guess
    if guess is None or guess.down is None:
        return _Guess(sighting.rotation[:, 1], (GUESS_WIDENING * NO_GUESS) ** 2)
    return _Guess(sighting.rotation @ guess.down, (GUESS_WIDENING * guess.down_error) ** 2)


def _directions(sighting: Sighting, guess: _Guess) -> list[Direction]:
    """Return the vanishing directions, and near the guess also one that has too few lines to count by itself."""
    evidence = _evidence(sighting)
    if evidence is None:
        return []
    voters = Voters(evidence.lines, evidence.trust, evidence.straight_chance(), SLACK)
    if len(voters.line) < 4:
        return []
    directions, down = voters.elect(), guess.down @ sighting.rotation
    if all(abs(direction.vector @ down) < math.cos(FARTHEST_UPRIGHT) for direction in directions):
        claimed = voters.support(np.array([direction.vector for direction in directions]).reshape(-1, 3))
        free = np.asarray((claimed < CLAIMED_SUPPORT).all(1))
        tried = down + np.random.default_rng(0).normal(size=(200, 3)) * math.sqrt(guess.variance)
        tried /= np.linalg.norm(tried, axis=1, keepdims=True)
        votes = free @ voters.support(tried)
        if votes.max() > LEAST_UPRIGHT_SUPPORT:
            directions.append(Direction(*voters.refine(tried[votes.argmax()], free), float(votes.max())))
    turn = sighting.rotation
    return [Direction(turn @ vector, turn @ covariance @ turn.T, support) for vector, covariance, support in directions]


def _evidence(sighting: Sighting) -> Evidence | None:
    """Move the arcs into an equidistant picture of the same scale, so that calibration's code serves any lens."""
    lens, layers = sighting.lens, []
    side = round(math.tau * lens.focal)
    for arcs in sighting.observation.arcs:
        rays, valid = lens.unproject(arcs.curves.points)
        theta, turn = polar(rays)
        points = (side - 1) / 2 + lens.focal * theta[:, None] * np.column_stack([np.cos(turn), np.sin(turn)])
        moved = Arcs(Curves(points, arcs.curves.counts), arcs.hints).select(arcs.curves.mean(valid * 1.0) == 1)
        layers += [moved] if len(moved) else []
    family, focal = Family(side, side, Box(0, 0, side, side), reach=side / 2), lens.focal / side
    parameters = from_code(LensCode(math.log(focal), bulge_of(focal, 0), 0, 0))
    return Evidence(layers, family, parameters, MERGE_TOLERANCE) if layers else None


def _likelihood(downs: np.ndarray, direction: Direction, lens_variance: float) -> np.ndarray:
    """Return how much likelier (N,) than a random one a direction is: it is upright, or level, or neither."""
    vector, real = direction.vector, direction.support**2 / (direction.support**2 + HALF_SUPPORT**2)
    floor = BUILT_DEVIATION**2 + (CHANCE_DEVIATION / direction.support) ** 2 + lens_variance
    covariance, across = direction.covariance + floor * np.eye(3), np.eye(3) - np.outer(vector, vector)
    precision = across @ np.linalg.inv(covariance) @ across
    as_upright = math.tau * _on_sphere((downs @ precision * downs).sum(1), np.linalg.det(covariance) / floor)
    as_level = noise.density(downs @ vector, (downs @ covariance * downs).sum(1))
    upright, level = real * UPRIGHT_CHANCE, real * (1 - UPRIGHT_CHANCE) * LEVEL_CHANCE
    return upright * as_upright + level * as_level + 1 - upright - level


def _on_sphere(squares: np.ndarray, determinant: float) -> np.ndarray:
    """Return a two-dimensional Student density at squared Mahalanobis distances."""
    return (1 + squares / noise.FREEDOM) ** -(noise.FREEDOM / 2 + 1) / (math.tau * math.sqrt(determinant))


def _focal_deviation(lens: Lens) -> float:
    """Return a share of the focal length."""
    if lens.confidence is None:
        return 0.2 if lens.focal_assumed else 0
    low, high = lens.confidence.fov_interval_deg
    return FOCAL_DOUBT * (high - low) / max(lens.fov_deg, 1)
