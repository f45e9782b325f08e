"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from fisheyerec import values
from fisheyerec.errors import FisheyeError
from fisheyerec.io.lens_formats import STATED_MODELS, WRITTEN

PATH = click.Path(path_type=Path)


def together(*options: Callable[..., Any]) -> Callable[..., Any]:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _parsed(parse: Callable[[str], object]) -> Callable[[click.Context, click.Parameter, str | None], object]:
    def callback(_context: click.Context, _option: click.Parameter, text: str | None) -> object:
        try:
            return None if text is None else parse(text)
        except FisheyeError as error:
            raise click.BadParameter(str(error)) from None

    return callback


parse_size, parse_numbers, parse_time = map(_parsed, (values.parse_size, values.parse_numbers, values.parse_time))


def choice(*names: str) -> click.Choice:
    return click.Choice(names, case_sensitive=False)


inputs = click.argument("inputs", nargs=-1, required=True)  # text, since a path would spoil an address
overwrite = click.option("--overwrite", is_flag=True, help="Replace outputs that exist. Inputs are never replaced.")
size = click.option("--size", metavar="WxH", callback=parse_size, help="The output's size. [default: the input's]")
resolution = click.option(
    "--resolution", metavar="WxH", callback=parse_size, help="The size of the lens's pictures; rescales it."
)
lens_model = click.option(
    "--lens-model", type=choice(*STATED_MODELS), help="What a lens file's four coefficients are, if it does not say."
)
lens_output = together(
    click.option(
        "-o", "--output", type=PATH, help="The file to write; for colmap also a folder. [default: standard output]"
    ),
    click.option("--format", type=choice(*WRITTEN), default="json", show_default=True),
    click.option(
        "--model", metavar="NAME", help="Convert to this lens model, such as opencv_fisheye or brown_conrady."
    ),
)
estimation = together(
    click.option("--method", type=choice("auto", "network", "lines"), default="auto", show_default=True),
    click.option("--checkpoint", type=PATH, help="wide, compact, or a .safetensors or .onnx file. [default: wide]"),
    click.option("--device", default="cpu", show_default=True, help="Where the network runs: cpu, cuda or cuda:N."),
    click.option(
        "--frames",
        type=click.IntRange(1),
        default=12,
        show_default=True,
        help="How many frames or files give one lens.",
    ),
)
hints = click.option(
    "--hints", metavar="FILE|JSON", help="Edges to reject and lines that are straight, to help the estimate."
)
view = together(
    click.option(
        "--projection",
        type=choice("perspective", "cylindrical", "stereographic", "equirectangular", "panini", "panorama"),
    ),
    click.option("--fov", type=float, metavar="DEGREES_ACROSS", help="The horizontal field of view."),
    click.option("--framing", type=choice("fill", "all"), help="No blank pixels (the default), or keep everything."),
    size,
    click.option("--yaw", type=float, help="Degrees to look right. Moves a panorama's seam."),
    click.option("--pitch", type=float, help="Degrees to look up."),
    click.option("--roll", type=float, help="Degrees to turn the camera clockwise."),
    click.option("--level", is_flag=True, help="Make the horizon level, and keep the aim."),
    click.option("--upright", is_flag=True, help="Also make verticals parallel, as a shift lens does."),
    click.option("--pan", type=float, help="Degrees to aim a level view right."),
    click.option("--tilt", type=float, help="Degrees to aim a level view above the horizon."),
    click.option("--layout", type=choice("quad", "double"), help="Four views, or two strips, in one picture."),
    click.option("--mount", metavar="ceiling|wall|sky|PITCH,ROLL", help="How the camera sits. [default: find it]"),
    click.option("--keep", metavar="X,Y,W,H", multiple=True, help="Copy this part unwarped, such as a time stamp."),
)
writing = together(
    click.option(
        "--interpolation", type=choice("nearest", "bilinear", "bicubic", "lanczos"), help="[default: bilinear]"
    ),
    click.option("--labels", is_flag=True, help="The inputs are label masks: keep their ids."),
    click.option("--fill", type=int, default=0, show_default=True, help="The label of blank pixels."),
    click.option("--quality", type=click.IntRange(1, 100), help="For lossy formats. [default: 95; HEIC and AVIF 90]"),
    click.option("--compare", is_flag=True, help="Also write NAME_compare.jpg: before and after."),
    click.option("--mask", is_flag=True, help="Also write NAME_mask.png: white where there is picture."),
    click.option("--camera", is_flag=True, help="Also write NAME_camera.json: the output's intrinsics."),
    click.option("--codec", help="The video encoder, such as h264 or libx265. [default: the source's codec]"),
    click.option("--crf", type=click.FloatRange(0, 63), help="The encoder's quality; lower is better."),
    click.option("--preset", help="The encoder's speed preset."),
    click.option("--start", metavar="TIME", callback=parse_time, help="Where to start in a video."),
    click.option("--end", metavar="TIME", callback=parse_time, help="Where to stop."),
    click.option("--preview", metavar="TIME", callback=parse_time, help="Write only this frame, as a picture."),
    overwrite,
)
