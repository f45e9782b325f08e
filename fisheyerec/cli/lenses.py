"""`calibrate` and `convert`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fisheyerec.cli import options
from fisheyerec.errors import FisheyeError

if TYPE_CHECKING:
    from fisheyerec.geometry.lenses import Lens


@click.command()
@options.inputs
@options.lens_output
@options.estimation
@click.option("--edges", type=options.PATH, help="Draw the first picture's used and rejected edges into this file.")
@options.overwrite
def calibrate(
    inputs: tuple[Path, ...],
    edges: Path | None,
    method: str,
    checkpoint: Path | None,
    device: str,
    frames: int,
    **target: Any,
) -> None:
    """Estimate one lens from pictures, folders or video of one camera."""
    from fisheyerec.calibration.api import calibrate_in_detail, summarize
    from fisheyerec.calibration.drawing import draw_edges
    from fisheyerec.calibration.sources import shots
    from fisheyerec.io.atomic import check_free
    from fisheyerec.io.formats import find_pictures
    from fisheyerec.io.image_writing import write_picture
    from fisheyerec.io.picture import Picture

    if edges and edges == target["output"]:
        raise FisheyeError(f"{edges}: cannot hold both the edges and the lens")
    _check_output(target, inputs)
    if edges:
        check_free(edges, target["overwrite"], (file for path in inputs for file in [path, *find_pictures(path)]))
    calibration = calibrate_in_detail(inputs, method, checkpoint, device, frames)
    lens = calibration.lens
    click.echo(summarize(lens), err=True)
    if lens.confidence and lens.confidence.reason:
        click.echo(f"warning: {lens.confidence.reason}", err=True)
    if edges:
        write_picture(edges, Picture(draw_edges(next(shots(inputs, frames)).pixels, calibration), "RGB"))
    _write(lens, {}, **target)


@click.command()
@click.argument("lens")
@options.lens_output
@click.option(
    "--resolution", metavar="WxH", callback=options.parse_size, help="The size of the lens's pictures; rescales it."
)
@options.view
@options.overwrite
def convert(lens: str, resolution: tuple[int, int] | None, **flags: Any) -> None:
    """Write a lens file, or a named lens, in another format. The view options shape an ffmpeg filter."""
    from fisheyerec.rectification.lens_choice import load_lens

    target = {name: flags.pop(name) for name in ("output", "format", "model", "overwrite")}
    view = {name: value for name, value in flags.items() if value is not None}
    if view and target["format"] != "ffmpeg":
        raise FisheyeError(f"--{next(iter(view))} applies only to --format ffmpeg; --resolution rescales a lens")
    _check_output(target, [Path(lens), Path(lens) / "cameras.txt", Path(lens.rpartition("#")[0] or lens)])
    _write(load_lens(lens, resolution), view, **target)


def _check_output(target: dict[str, Any], inputs: Any) -> None:
    from fisheyerec.io.atomic import check_free
    from fisheyerec.io.formats import kind_of_name

    if (path := target["output"]) is not None:
        check_free(path / "cameras.txt" if target["format"] == "colmap" else path, target["overwrite"], inputs)
        if kind_of_name(path):
            raise FisheyeError(f"{path}: is a picture's or a video's name, not a lens file's")


def _write(
    lens: "Lens", view: dict[str, Any], output: Path | None, format: str, model: str | None, overwrite: bool
) -> None:
    from fisheyerec.geometry import conversion
    from fisheyerec.geometry.orientation import AS_STORED, turn_between
    from fisheyerec.geometry.views import View
    from fisheyerec.io.lens_writing import lens_text, write_lens

    lens = conversion.convert(lens, model or lens.model)
    if format == "colmap" and lens.orientation not in (None, AS_STORED):
        lens = lens.turned(turn_between(lens.orientation or AS_STORED, AS_STORED))
        click.echo("COLMAP ignores EXIF rotation, so this camera describes the pictures as stored", err=True)
    if format == "colmap" and lens.fov_deg > 180:
        click.echo(
            "warning: COLMAP mishandles rays past 90 degrees off the axis; mask them, or rectify first", err=True
        )
    if output is None:
        click.echo(lens_text(lens, format, View(**view)), nl=False)
    else:
        write_lens(lens, output, format, View(**view), overwrite)


COMMANDS = [calibrate, convert]
