"""`fisheyerec.compare`: how two lenses differ, and whether a stored one still fits its camera."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np

from fisheyerec.calibration.sources import shots
from fisheyerec.errors import FisheyeError
from fisheyerec.evaluation.lens_metrics import lens_errors
from fisheyerec.geometry.arrays import pixel_grid
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.rotations import best_rotation
from fisheyerec.io.formats import kind_of_file
from fisheyerec.io.lens_formats.common import NO_SIZE
from fisheyerec.io.lens_reading import split_choice
from fisheyerec.rectification.lens_choice import Company, GivenLens, LensChoice, Subject, load_lens, opened
from fisheyerec.rectification.options import CompareOptions, check_keywords

GRID = 96
# A stored lens fits if it is within this many of the estimate's expected bends, or this many pixels, of the estimate.
BEND_MARGIN, LEAST_MARGIN = 3.0, 2.0
RAY_MARGIN_DEG = 7.0  # straight lines hardly tell the zoom, so only a gross difference counts


class Difference(NamedTuple):
    ray_deg: float  # the mean angle between the two lenses' rays of one pixel
    largest_shift_px: float
    shifts: np.ndarray  # (G, G, 2): from each of `Comparison.pixels` to where the second lens puts its ray; or NaN


@dataclass(frozen=True)
class Comparison:
    first: Lens
    second: Lens
    pixels: np.ndarray  # (G, G, 2), over the frame
    bend_px: float  # by which the second lens leaves the first one's straight lines bent, at a 1000 px diagonal
    as_given: Difference
    rotated: Difference  # once the second camera is turned to agree best
    rotation_deg: float
    fits: bool | None = None  # if one side was pictures: whether the other side's lens is their camera's
    tolerance_px: float | None = None  # the largest bend that those pictures cannot tell from none


def compare(first: GivenLens, second: GivenLens, **options: Unpack[CompareOptions]) -> Comparison:
    """Say how two lenses differ. Either may be a picture, a clip or a folder, whose lens is then estimated.

    Args:
        first: a lens, its file or its name; or pictures. The second is rescaled to its size, or it to the pictures'.
        second: likewise.
        options: `size`, to compare at; `lens_model`, as `load_lens` takes it; and the options of `calibrate`.

    >>> compare("old.yaml", "new.json").rotated.largest_shift_px
    >>> compare("lens.json", "today.mp4").fits
    """
    check_keywords("compare", options, CompareOptions)
    sides, choice = (first, second), LensChoice.of(None, options)
    pictures = {index: Path(side) for index, side in enumerate(sides) if _is_media(side)}  # type: ignore[arg-type]
    lenses = {index: choice.estimate(lambda path=path: path) for index, path in pictures.items()}  # type: ignore[misc]
    stored = {index: opened(side, options.get("lens_model")) for index, side in enumerate(sides) if index not in lenses}
    for index, given in stored.items():
        if pictures:
            path, seen = pictures[1 - index], lenses[1 - index]
            subject = Subject(str(path), seen.size, lambda path=path: shots(path), seen.orientation)  # type: ignore[misc]
            lenses[index] = replace(choice, lens=given).resolve(subject, Company())
        else:
            sizes = (one.size for one in stored.values() if isinstance(one, Lens) and one.size != NO_SIZE)
            lenses[index] = load_lens(given, options.get("size") or next(sizes, None))
    comparison = compare_lenses(lenses[0], lenses[1].resized(*lenses[0].size))
    return _judged(comparison, [lenses[index] for index in pictures]) if pictures else comparison


def compare_lenses(first: Lens, second: Lens) -> Comparison:
    """Compare two lenses of one size, wherever both have picture."""
    pixels = pixel_grid(GRID, GRID) / (GRID - 1) * (np.array(first.size) - 1)
    (rays, valid), (other_rays, other_valid) = first.unproject(pixels), second.unproject(pixels)
    seen = valid & other_valid
    if seen.sum() < GRID:
        raise FisheyeError("the two lenses have hardly any pixel in common")
    rotation = best_rotation(rays[seen], other_rays[seen])

    def difference(turned: np.ndarray) -> Difference:
        located, landed = replace(second, max_theta_deg=None).project(turned)
        shifts = np.where((seen & landed)[..., None], located - pixels, np.nan)
        angles = 2 * np.arcsin(np.linalg.norm(turned - other_rays, axis=-1)[seen] / 2)
        return Difference(float(np.degrees(angles.mean())), float(np.nanmax(np.linalg.norm(shifts, axis=-1))), shifts)

    shared = replace(first, max_theta_deg=float(np.degrees(np.arccos(rays[seen][:, 2].min()))))
    angle = float(np.degrees(np.arccos(((np.trace(rotation) - 1) / 2).clip(-1, 1))))
    bend = lens_errors(shared, second)["bend"]
    return Comparison(first, second, pixels, bend, difference(rays), difference(rays @ rotation.T), angle)


def _is_media(side: GivenLens) -> bool:
    if not isinstance(side, str | os.PathLike):
        return False
    return not split_choice(Path(side))[0].exists() if Path(side).is_dir() else kind_of_file(Path(side)) is not None


def _judged(comparison: Comparison, estimates: list[Lens]) -> Comparison:
    expected = np.linalg.norm([lens.confidence.bend_px for lens in estimates if lens.confidence])
    zoom_is_known = not any(lens.focal_assumed for lens in (comparison.first, comparison.second))
    zoomed = zoom_is_known and comparison.rotated.ray_deg > RAY_MARGIN_DEG
    tolerance = max(BEND_MARGIN * float(expected), LEAST_MARGIN)
    return replace(comparison, fits=comparison.bend_px <= tolerance and not zoomed, tolerance_px=tolerance)
