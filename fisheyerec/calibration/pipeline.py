"""Calibration from start to finish: observe each picture, pool them, fit, judge, and state the lens."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import cv2
import numpy as np

from fisheyerec.calibration import beliefs
from fisheyerec.calibration.agreement import expected_bend
from fisheyerec.calibration.arcs import BLURS, Arcs
from fisheyerec.calibration.contest import hold_contest, searched_start, start_from
from fisheyerec.calibration.curves import Curves
from fisheyerec.calibration.dual import calibrate_dual
from fisheyerec.calibration.evidence import NO_DOUBT, NO_STEP, Evidence
from fisheyerec.calibration.family import CODE, LOG_FOCAL
from fisheyerec.calibration.guess import ORDINARY_BULGE, WIDE_BULGE, Guesser
from fisheyerec.calibration.hinted_arcs import can_settle_a_lens, split_rejected, stay_bent, traced_arcs
from fisheyerec.calibration.hints import Hints
from fisheyerec.calibration.observation import Observation, observe
from fisheyerec.calibration.pooling import QUORUM, Pooled, pool
from fisheyerec.calibration.probes import Probes
from fisheyerec.calibration.refinement import Start, best_zoom, solve_prior
from fisheyerec.calibration.result import Estimate, final_lens
from fisheyerec.calibration.search import ORDINARY_FOCAL
from fisheyerec.calibration.sources import Shot
from fisheyerec.calibration.undistorted import Undistorted
from fisheyerec.calibration.verdict import LOW_BEND, Findings, judge
from fisheyerec.calibration.zoom import Zoom
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.coding import LensCode
from fisheyerec.geometry.lenses import Lens
from fisheyerec.io.resize import shrink

SMALLEST_SIDE = 96  # a picture under this is never believed
LONG_ARC = 0.04  # in diagonals
UNSURE_BULGE = 0.1
NETWORK_BEND = 1.7  # what a network alone leaves on real cameras, even when it is sure
OVERRULING_TRACES = 3  # fewer are likelier to be a slip of the hand than a sure fit is to be wrong
STILL_BENT = "traced line {} stays bent under the best lens; check that it is straight in the world, or retrace it"
TOO_FEW_TRACES = "the traced lines cannot settle the lens; trace more long ones, on every side and far from the centre"


@dataclass(frozen=True)
class Calibration:
    lens: Lens
    arcs: Curves  # of the first picture, in its pixels
    used: np.ndarray  # (C,): which of them the lens makes straight
    observations: Sequence[Observation] = ()
    rejected: Curves = field(default_factory=lambda: Curves.joined([]))  # the arcs that hints took out of `arcs`


class _Candidate(NamedTuple):
    """The best distorted lens, before it is known whether it beats a pinhole."""

    estimate: Estimate
    expected_bend: float
    evidence: list[Evidence]
    step: np.ndarray  # from where the evidence was linearised


def calibrate_shots(
    shots: Iterable[Shot], guesser: Guesser | None, fit_edges: bool = True, hints: Hints | None = None
) -> Calibration:
    """Find one lens for pictures that are read one at a time. Without `fit_edges`, edges only confirm the guess."""
    observations, first = [], None
    for shot in shots:
        first = first or shot
        if shot.size != first.size:
            sizes = "{} is {}x{} but {} is {}x{}".format(shot.name, *shot.size, first.name, *first.size)
            raise FisheyeError(f"{sizes}: pictures that share a lens must have one size")
        observations.append(observe(shot, guesser))
    if first is None:
        raise FisheyeError("there is no picture to calibrate from")
    pairs = [one for one in observations if one.circle_pair]
    if pairs and len(pairs) >= QUORUM * sum(bool(one.circle_pair or one.arcs) for one in observations):
        if hints and (hints.reject or hints.straight):
            raise FisheyeError("a frame with two image circles takes no hints: its lens comes from their overlap")
        dual = calibrate_dual(
            pairs, guesser, lambda halves: calibrate_observations(halves, halves[0].size, fit_edges).lens
        )
        found = Calibration(dual.stretched(*first.size), Curves.joined([]), np.zeros(0, bool))
    elif hints:
        found = _calibrate_hinted(observations, first, hints.scaled(first.size, observations[0].size))
    else:
        found = calibrate_observations(observations, first.size, fit_edges)
    return replace(found, lens=replace(found.lens, orientation=first.orientation), observations=observations)


def calibrate_observations(observations: list[Observation], size: tuple[int, int], fit_edges: bool) -> Calibration:
    pooled = pool(observations)
    undistorted = Undistorted(pooled.pictures, pooled.family, _ordinary_focal(pooled))
    guessed = None if fit_edges and _rim_overrules_network(pooled) else _guessed_start(pooled)
    candidate = _fit(pooled, guessed) if fit_edges or guessed is None else _guess_alone(pooled, guessed, undistorted)
    verdict = judge(_findings(pooled, candidate, undistorted, guessed))
    estimate = candidate.estimate
    if not verdict.distorted:
        estimate = Estimate(undistorted.parameters, NO_DOUBT, undistorted.zoom(pooled.exif_focal))
    lens = final_lens(estimate, verdict, pooled.family, pooled.rim, size)

    first = observations[0]
    if not first.arcs:
        return Calibration(lens, Curves.joined([]), np.zeros(0, bool))
    arcs, evidence = first.arcs[0].curves, candidate.evidence[0]
    straight = evidence.straight_chance(candidate.step)[evidence.groups[0]] > 0.5
    return Calibration(lens, _rescaled(arcs, first.size, size), straight & fit_edges)


def _rescaled(curves: Curves, old_size: tuple[int, int], size: tuple[int, int]) -> Curves:
    return Curves((curves.points + 0.5) * size / old_size - 0.5, curves.counts)


def _calibrate_hinted(observations: list[Observation], shot: Shot, hints: Hints) -> Calibration:
    """`hints` are at the working size, and were made on `shot`, which is the first."""
    working_size = observations[0].size
    splits = [split_rejected(one.arcs, np.array(hints.reject)) for one in observations]
    observations = [replace(one, arcs=kept) for one, (kept, _) in zip(observations, splits, strict=True)]
    if hints.straight:
        grey = cv2.cvtColor(shrink(shot.pixels, *working_size), cv2.COLOR_RGB2GRAY)
        found = _calibrate_traced(observations, traced_arcs(grey, list(map(np.array, hints.straight))), shot.size)
    else:
        found = calibrate_observations(observations, shot.size, fit_edges=True)
    return replace(found, rejected=_rescaled(splits[0][1], working_size, shot.size))


def _calibrate_traced(observations: list[Observation], traces: Arcs, size: tuple[int, int]) -> Calibration:
    """Return a lens that makes the traces straight, or else a refusal. Whatever contradicts them is set aside."""
    first, *others = observations
    with_edges = replace(first, arcs=[Arcs.joined([arcs, traces]) for arcs in first.arcs] or [traces] * len(BLURS))
    without_edges = replace(first, arcs=[traces] * len(BLURS))
    without_network = replace(without_edges, guess=None)

    found = calibrate_observations([with_edges, *others], size, fit_edges=True)
    lens, own_used = found.lens, found.used[: -len(traces)]  # the traces come last

    def bent() -> np.ndarray:
        return stay_bent(traces, lens.stretched(*first.size))

    if not can_settle_a_lens(traces, first.box, first.rim):  # lines that every lens leaves straight vouch for none
        if _is_refused(calibrate_observations(observations, size, fit_edges=True).lens):
            lens = _refused(lens, TOO_FEW_TRACES)
    elif len(traces) >= OVERRULING_TRACES or not (lens.confidence and lens.confidence.level == "high"):
        for evidence in (without_edges, without_network):
            if bent().any() or _is_refused(lens):
                lens, own_used = calibrate_observations([evidence], size, fit_edges=True).lens, np.zeros_like(own_used)
    if bent().any() and not (lens.confidence and lens.confidence.reason == TOO_FEW_TRACES):
        lens = _refused(lens, STILL_BENT.format(bent().argmax() + 1))
    elif _is_refused(lens):
        lens = _refused(lens, TOO_FEW_TRACES)
    return Calibration(lens, found.arcs, np.concatenate([own_used, ~bent()]))


def _is_refused(lens: Lens) -> bool:
    return bool(lens.confidence and lens.confidence.reason)


def _refused(lens: Lens, reason: str) -> Lens:
    assert lens.confidence is not None
    bend = max(lens.confidence.bend_px, LOW_BEND)
    return replace(lens, confidence=replace(lens.confidence, level="low", bend_px=bend, reason=reason))


def _network_says(pooled: Pooled) -> Literal["ordinary", "mild", "wide"] | None:
    if pooled.guess is None:
        return None
    bulge = pooled.guess.code.bulge
    return "wide" if bulge > WIDE_BULGE else "ordinary" if abs(bulge) < ORDINARY_BULGE else "mild"


def _ordinary_focal(pooled: Pooled) -> float:
    """Return a first guess at the focal length, in picture sides, should the lens be a pinhole."""
    if pooled.exif_focal:
        return pooled.exif_focal
    return math.exp(pooled.guess.code.log_focal) if pooled.guess and _network_says(pooled) != "wide" else ORDINARY_FOCAL


def _rim_overrules_network(pooled: Pooled) -> bool:
    """In a circle of sky or grass a network finds nothing bent, and is unsure. The rim is then the better start."""
    if pooled.rim is None or pooled.guess is None:
        return False
    unsure = LensCode(*np.sqrt(pooled.guess.covariance.diagonal())).bulge > UNSURE_BULGE
    return unsure and _network_says(pooled) != "wide"


def _guessed_start(pooled: Pooled) -> Start | None:
    if pooled.guess is None:
        return None
    start = start_from(pooled.guess.code, pooled.guess.covariance, pooled.family, pooled.rim)
    if pooled.exif_focal and _network_says(pooled) != "wide":  # what a fisheye's EXIF states is seldom a focal length
        return Start(start.parameters, start.doubt, start.prior.replacing(beliefs.exif_focal(pooled.exif_focal)))
    return start


def _fit(pooled: Pooled, guessed: Start | None) -> _Candidate:
    family = pooled.family
    if not pooled.pictures:
        start = guessed or searched_start([], family, pooled.rim)
        parameters, covariance = solve_prior(start)
        estimate = Estimate(parameters, covariance, best_zoom([], family, parameters, start.prior))
        return _Candidate(estimate, Probes(family, parameters).expected_bend(covariance), [], NO_STEP)
    contest = hold_contest(pooled.pictures, family, guessed, pooled.rim)
    fit = contest.winner
    zoom = best_zoom(fit.evidence, family, fit.parameters, contest.prior)
    estimate = Estimate(fit.parameters, fit.covariance, zoom, contest.square_pixels)
    return _Candidate(estimate, expected_bend(contest, Probes(family, fit.parameters)), fit.evidence, fit.step)


def _guess_alone(pooled: Pooled, guessed: Start, undistorted: Undistorted) -> _Candidate:
    assert pooled.guess is not None
    covariance = NO_DOUBT.copy()
    covariance[np.ix_(CODE, CODE)] = pooled.guess.covariance
    estimate = Estimate(guessed.parameters, covariance, Zoom.about_one(math.sqrt(covariance[LOG_FOCAL, LOG_FOCAL])))
    bend = math.hypot(Probes(pooled.family, guessed.parameters).expected_bend(covariance), NETWORK_BEND)
    return _Candidate(estimate, bend, undistorted.evidence_at(guessed.parameters), NO_STEP)


def _findings(pooled: Pooled, candidate: _Candidate, undistorted: Undistorted, guessed: Start | None) -> Findings:
    family, parameters, says = pooled.family, candidate.estimate.parameters, _network_says(pooled)
    lengths = np.concatenate([[], *(one.lines.lengths for one in candidate.evidence)]) / family.diagonal
    straight = np.concatenate([[], *(one.straight_chance(candidate.step) for one in candidate.evidence)])
    lengths, straight = lengths[lengths > LONG_ARC], straight[lengths > LONG_ARC]

    def network_gain() -> float:
        return undistorted.gain(guessed.parameters, undistorted.evidence_at(guessed.parameters)) if guessed else 0

    return Findings(
        distortion=Probes(family, parameters).bend_under(undistorted.parameters),
        expected_bend=candidate.expected_bend,
        gain=undistorted.gain(parameters, candidate.evidence),
        straight_length=float(lengths @ straight) / len(BLURS),
        curved_share=float(lengths**2 @ (1 - straight) / (lengths @ lengths + 1e-9)),
        has_rim=pooled.rim is not None,
        readable=min(family.box.size) >= SMALLEST_SIDE and (pooled.rim is not None or len(lengths) > 0),
        network_says=says,
        network_gain=network_gain,
    )
