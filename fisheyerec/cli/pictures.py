"""`rectify` and `distort`."""

from typing import TYPE_CHECKING, Any

import click

from fisheyerec.cli import options

if TYPE_CHECKING:
    from fisheyerec.rectification.running import Outcome

output = click.option("-o", "--output", help="A file, a folder, an address or -. [default: beside the input]")
LENS_HELP = "A lens file, or a name such as equidistant:180."


@click.command()
@options.inputs
@output
@click.option("--lens", metavar="FILE|NAME", help=f"{LENS_HELP} [default: estimate it]")
@options.lens_model
@click.option(
    "--radial", metavar="K1,K2,...", callback=options.parse_numbers, help="Remove barrel (K1 > 0) or pincushion."
)
@click.option("--same-lens", is_flag=True, help="The inputs come from one camera: estimate one lens for all.")
@options.estimation
@options.hints
@options.view
@click.option("--parsing", is_flag=True, help="Also write NAME_parsing.png: the rectified scene parsing.")
@click.option("--reconnect", metavar="TIME", default="60", help="How long to wait for a broken stream. [default: 60]")
@options.writing
def rectify(inputs: tuple[str, ...], output: str | None, **flags: Any) -> int:
    """Straighten pictures, folders, video and streams."""
    from fisheyerec.rectification.files import rectify_files

    return _finish(rectify_files(inputs, output, **flags))


@click.command()
@options.inputs
@output
@click.option("--lens", metavar="FILE|NAME", required=True, help=LENS_HELP)
@options.lens_model
@click.option(
    "--fov", type=float, metavar="DEGREES_ACROSS", help="The input's horizontal field of view. [default: undo rectify]"
)
@options.size
@options.writing
def distort(inputs: tuple[str, ...], output: str | None, **flags: Any) -> int:
    """Turn perspective pictures into fisheye ones."""
    from fisheyerec.rectification.files import distort_files

    return _finish(distort_files(inputs, output, **flags))


def _finish(outcome: "Outcome") -> int:
    written, failed = outcome.written, len(outcome.failed)
    if outcome.skipped:
        click.echo(f"Skipped {len(outcome.skipped)} files that an earlier run of this job made", err=True)
    if written or failed > 1:
        listed = ", ".join(map(str, written)) if 0 < len(written) <= 5 else f"{len(written)} files"
        click.echo(f"Wrote {listed}" + (f"; {failed} failed" if failed else ""), err=True)
    return int(failed > 0)


COMMANDS = [rectify, distort]
