"""`calibrate`, `convert` and `compare`."""

import os
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fisheyerec.cli import options
from fisheyerec.errors import FisheyeError

if TYPE_CHECKING:
    from fisheyerec.geometry.lenses import Lens
    from fisheyerec.geometry.views import View

DOES_NOT_FIT = 3  # an exit status; 1 and 2 are errors


@click.command()
@options.inputs
@options.lens_output
@options.estimation
@options.hints
@click.option("--edges", type=options.PATH, help="Draw the first picture's used and rejected edges into this file.")
@options.overwrite
def calibrate(
    inputs: tuple[str, ...],
    edges: Path | None,
    method: str,
    checkpoint: Path | None,
    device: str,
    frames: int,
    hints: str | None,
    **target: Any,
) -> None:
    """Estimate one lens from pictures, folders or video of one camera."""
    from fisheyerec.calibration.api import calibrate_in_detail, summarize
    from fisheyerec.calibration.drawing import draw_edges
    from fisheyerec.calibration.hints import load_hints
    from fisheyerec.calibration.sources import shots
    from fisheyerec.io.atomic import check_free
    from fisheyerec.io.formats import find_pictures
    from fisheyerec.io.image_writing import write_picture
    from fisheyerec.io.picture import Picture

    paths = [Path(name) for name in inputs]
    loaded_hints = load_hints(hints)
    if hints and os.path.isfile(hints):
        paths.append(Path(hints))  # an input too, so never overwritten
    if edges and edges == target["output"]:
        raise FisheyeError(f"{edges}: cannot hold both the edges and the lens")
    if target["output"] and not target["output"].is_dir():  # before the slow part
        check_free(target["output"], target["overwrite"], paths)
    if edges:
        check_free(edges, target["overwrite"], (file for path in paths for file in [path, *find_pictures(path)]))
    pictures = shots(inputs, frames, loaded_hints)
    first = next(pictures)  # a stream cannot be read again to draw on
    calibration = calibrate_in_detail(chain([first], pictures), method, checkpoint, device, frames, loaded_hints)
    lens = calibration.lens
    click.echo(summarize(lens), err=True)
    if lens.confidence and lens.confidence.reason:
        click.echo(f"warning: {lens.confidence.reason}", err=True)
    if edges:
        write_picture(edges, Picture(draw_edges(first.pixels, calibration), "RGB"))
    _write(lens, None, paths, **target)


@click.command()
@click.argument("lens")
@options.lens_model
@options.lens_output
@options.resolution
@options.view
@options.overwrite
def convert(lens: str, lens_model: str | None, resolution: tuple[int, int] | None, **flags: Any) -> None:
    """Write a lens file, or a named lens, in another format. The view options shape an ffmpeg filter or an STMap."""
    from fisheyerec.geometry.views import View
    from fisheyerec.io.lens_reading import split_choice
    from fisheyerec.rectification.lens_choice import load_lens

    target = {name: flags.pop(name) for name in ("output", "format", "model", "overwrite")}
    view = View(**{name: value for name, value in flags.items() if value is not None})
    _write(load_lens(lens, resolution, model=lens_model), view, [split_choice(Path(lens))[0]], **target)


@click.command()
@click.argument("first")
@click.argument("second")
@options.lens_model
@options.resolution
@options.estimation
@click.option("--plot", type=options.PATH, help="Draw where they differ into this .png, .jpg, .svg or .pdf file.")
@options.overwrite
def compare(
    first: str, second: str, resolution: tuple[int, int] | None, plot: Path | None, overwrite: bool, **flags: Any
) -> int:
    """Say how two lenses differ. With pictures or a clip as one side, say whether the lens fits that camera."""
    from fisheyerec.calibration.api import summarize
    from fisheyerec.evaluation.comparison import compare
    from fisheyerec.io.atomic import check_free

    if plot:
        from fisheyerec.evaluation.comparison_plot import SUFFIXES, plot_comparison

        if plot.suffix.lower() not in SUFFIXES:
            raise FisheyeError(f"{plot}: a plot's name must end in one of {', '.join(SUFFIXES)}")
        check_free(plot, overwrite, [Path(first), Path(second)])
    found = compare(first, second, size=resolution, **flags)
    click.echo(f"{first}: {summarize(found.first)}\n{second}: {summarize(found.second)}")
    click.echo(f"Bend: {found.bend_px:.2f} px at a 1000 px diagonal")
    for title, difference in (
        ("As given", found.as_given),
        (f"Turned by {found.rotation_deg:.2f} degrees", found.rotated),
    ):
        click.echo(
            f"{title}: ray error {difference.ray_deg:.3f} degrees, largest shift {difference.largest_shift_px:.2f} px"
        )
    if found.fits is not None:
        verdict = "fits" if found.fits else "does not fit"
        click.echo(f"The lens {verdict} this camera; a bend under {found.tolerance_px:.1f} px cannot be told")
    if plot:
        plot_comparison(found, plot, overwrite)
    return DOES_NOT_FIT if found.fits is False else 0


def _write(
    lens: "Lens",
    view: "View | None",
    inputs: Sequence[Path],
    output: Path | None,
    format: str,
    model: str | None,
    overwrite: bool,
) -> None:
    from fisheyerec.io.lens_writing import lens_text, write_lens

    lens = lens.converted(model.lower().replace("-", "_")) if model else lens
    if output is None:
        click.echo(lens_text(lens, format, view), nl=False)
    else:
        write_lens(lens, output, format, view, overwrite, inputs=inputs)


COMMANDS = [calibrate, convert, compare]
