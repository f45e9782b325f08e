import tempfile
from pathlib import Path

import click

from scripts.benchmark import everyday, page

EVERYDAY = {
    job.__name__: job
    for job in (
        everyday.start,
        everyday.calibration,
        everyday.pictures,
        everyday.lens_models,
        everyday.folders,
        everyday.video,
        everyday.stitching,
        page.page,
    )
}
JOBS = [*EVERYDAY, "training", "inference"]


@click.command()
@click.argument("jobs", nargs=-1, type=click.Choice(JOBS))
@click.option("--device", default="cpu", help="For training and inference.")
def main(jobs: tuple[str, ...], device: str) -> None:
    """Time each job (default: all) beside its peer, and print a Markdown table."""
    print("| Job; its peer | Ours, ms | Peer, ms | Times as fast | Peak MB, ours / peer |\n|---|---|---|---|---|")
    for job in jobs or JOBS:
        if job in EVERYDAY:
            with tempfile.TemporaryDirectory() as folder:
                EVERYDAY[job](Path(folder))
        else:
            from fisheyerec.models.devices import choose_device
            from scripts.benchmark import networks

            getattr(networks, job)(choose_device(device))


main()
