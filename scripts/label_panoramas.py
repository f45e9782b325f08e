"""Give panoramas a model-labelled parsing, for `experiment=wide`."""

from pathlib import Path

import click

from fisheyerec.cli.options import PATH
from fisheyerec.errors import FisheyeError


@click.command()
@click.argument("panoramas", type=PATH)
@click.argument("photos", type=PATH)
@click.option("--most-photos", type=click.IntRange(1), default=1500, show_default=True, help="Each takes 3 MB.")
@click.option("--complete", multiple=True, metavar="PREFIX", help='In photos named so, unlabelled means "other".')
@click.option("--weights", type=PATH, help="A local copy of DINOv2. [default: download it]")
@click.option("--device", default="auto", help="cpu, cuda or cuda:N. [default: cuda when it is present]")
def main(
    panoramas: Path, photos: Path, most_photos: int, complete: tuple[str, ...], weights: Path | None, device: str
) -> None:
    """Learn from PHOTOS, in ADE20K's layout, and write PANORAMAS/annotations. Labels that are there are kept."""
    from fisheyerec.models.devices import choose_device
    from fisheyerec.training.teacher import label_panoramas

    try:
        count = label_panoramas(panoramas, photos, most_photos, complete, weights, choose_device(device))
    except FisheyeError as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"Labelled {count} panoramas", err=True)


if __name__ == "__main__":
    main()
