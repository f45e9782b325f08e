"""Deciding whether the pictures show distortion, and how far to trust the lens. Bends are at a 1000 px diagonal."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

HIGH_BEND, LOW_BEND = 1.2, 6.0
INVISIBLE_BEND, MILD_BEND = 0.6, 3.0
RIM_ONLY_BEND = 2.5  # at least this is expected of a lens that rests on its rim
# Log-likelihoods. A correction must gain so much over a pinhole; a slight one, which risks little, in proportion.
EARNING_GAIN, GAIN_PER_BEND = 10.0, 2.0
OVERRULING_GAIN, OVERRULING_BEND = 15.0, 1.0  # to correct what a network takes for an ordinary photo
REFUTING_LOSS = 6.5  # by which a network's wide lens must lose to a pinhole, to be dismissed
LEAST_STRAIGHT_LENGTH = 0.25  # in diagonals
MOST_CURVED = 0.5

HELP = "give more frames from this camera or a known lens with --lens, or trace lines in `fisheyerec serve`"
UNSETTLED = f"the picture cannot settle the lens; {HELP}"
CURVES = f"the picture shows more curves than lines, so it cannot settle the lens; {HELP}"


@dataclass(frozen=True)
class Findings:
    """What is known about the best lens."""

    distortion: float  # the bend that it would remove
    expected_bend: float  # the bend that it would probably leave
    gain: float  # its log-likelihood over a pinhole
    straight_length: float  # of the long edges that it makes straight, in diagonals
    curved_share: float  # of the long edges, counting the longest most
    has_rim: bool
    readable: bool  # the picture is large enough, and has a rim or some long edge
    network_says: Literal["ordinary", "mild", "wide"] | None
    network_gain: Callable[[], float]  # of the network's own lens over a pinhole; seldom needed


class Verdict(NamedTuple):
    distorted: bool
    level: str
    bend: float
    reason: str | None = None  # of a low level
    rests_on_rim: bool = False


def judge(found: Findings) -> Verdict:
    if not found.readable:
        return Verdict(found.distortion > INVISIBLE_BEND, "low", max(found.expected_bend, LOW_BEND), UNSETTLED)
    earned = _is_earned(found)
    if found.has_rim and found.distortion > MILD_BEND:  # an image circle is evidence enough
        bend = found.expected_bend if earned else max(found.expected_bend, RIM_ONLY_BEND)
        return Verdict(True, _level(bend), bend, rests_on_rim=not earned)
    if earned and found.curved_share > MOST_CURVED:
        return Verdict(True, "low", max(found.expected_bend, LOW_BEND), CURVES)
    if earned and found.expected_bend <= LOW_BEND:
        return Verdict(True, _level(found.expected_bend), found.expected_bend)
    if not earned and _may_be_copied(found):
        bend = min(math.hypot(found.distortion, found.expected_bend), LOW_BEND)
        return Verdict(False, _level(bend), bend)
    return Verdict(True, "low", max(found.expected_bend, LOW_BEND), UNSETTLED)


def _is_earned(found: Findings) -> bool:
    if found.network_says == "ordinary" and not found.has_rim:
        # Round things pass for the lines of a fisheye, but their fits do not agree with each other.
        sound = found.expected_bend <= HIGH_BEND and found.curved_share <= MOST_CURVED
        return sound and found.gain > OVERRULING_GAIN and found.distortion > OVERRULING_BEND
    needed = min(GAIN_PER_BEND * found.distortion, EARNING_GAIN) if found.network_says else EARNING_GAIN
    return found.gain > needed and found.distortion > INVISIBLE_BEND


def _may_be_copied(found: Findings) -> bool:
    """Say whether a picture that earns no lens is an ordinary one, rather than a wide one with too few lines."""
    if found.network_says is None:
        return found.straight_length > LEAST_STRAIGHT_LENGTH and found.distortion < MILD_BEND
    return found.network_says != "wide" or found.network_gain() < -REFUTING_LOSS


def _level(bend: float) -> str:
    return "high" if bend <= HIGH_BEND else "medium"
