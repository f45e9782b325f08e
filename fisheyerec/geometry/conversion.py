"""Expressing a lens in whichever model a file format has for it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lenses import LARGEST_SHIFT, UNNOTICEABLE, Lens

log = logging.getLogger(__name__)


class Form(NamedTuple):
    """A model, with as many coefficients as a format has room for."""

    kind: type[Lens]
    coefficients: int


def express(lens: Lens, forms: Sequence[Form], format: str, skew: bool = False) -> Lens:
    """Return `lens` in one of `forms`, with that many coefficients. `skew` says whether the format holds that.

    A form that holds it as it is comes first. Otherwise an ordinary lens stays ordinary and a wide one wide, if it can.
    """
    if not lens.fittable:
        raise FisheyeError(f"the {format} format has no {lens.model} lens; use json, ffmpeg or stmap")
    plain = replace(lens, skew=lens.skew if skew else 0.0, skew_y=0.0)
    exact = [held for form in forms if (held := _as_it_is(plain, form))]
    nearest = exact[0] if exact else _nearest(plain, [form for form in forms if form.kind.ordinary == lens.ordinary])
    if not exact and (nearest is None or lens.shift_to(nearest) > LARGEST_SHIFT * lens.diagonal):
        nearest = _nearest(plain, forms)
    assert nearest is not None
    if (shift := lens.shift_to(nearest)) > LARGEST_SHIFT * lens.diagonal:
        raise FisheyeError(f"the {format} format cannot express {lens.describe_misfit(shift)}")
    if shift > UNNOTICEABLE * lens.diagonal:
        log.info(f"The lens is written as {nearest.model}, which moves a pixel by up to {shift:.2f} px")
    return nearest


def _as_it_is(lens: Lens, form: Form) -> Lens | None:
    undistorted = lens.ordinary and form.kind.ordinary and not any(lens.k)
    if undistorted or (type(lens) is form.kind and not any(lens.k[form.coefficients :])):
        return form.kind.like(lens, (*lens.k, *[0.0] * form.coefficients)[: form.coefficients])
    return None


def _nearest(lens: Lens, forms: Sequence[Form]) -> Lens | None:
    """Return the first fit that is as good as exact, or else the best."""
    fits = []
    for form in forms:
        fits.append(form.kind.fit(lens, form.coefficients))
        if lens.shift_to(fits[-1]) <= UNNOTICEABLE * lens.diagonal:
            break
    return min(fits, key=lens.shift_to, default=None)
