"""Showing where two lenses differ."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fisheyerec.evaluation.comparison import Comparison
from fisheyerec.io.atomic import atomic_path

ARROWS = np.s_[4::8, 4::8]
SUFFIXES = (".png", ".jpg", ".svg", ".pdf")


def plot_comparison(comparison: Comparison, path: Path, overwrite: bool) -> None:
    """Colour the frame by how far each pixel shifts, with arrows for the direction."""
    (width, height), (x, y) = comparison.first.size, np.moveaxis(comparison.pixels, -1, 0)
    figure = Figure((12, min(max(5 * height / width, 2), 8) + 0.7), layout="constrained")
    panels = {"As given": comparison.as_given, f"Turned by {comparison.rotation_deg:.2f} degrees": comparison.rotated}
    for axes, (title, difference) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        lengths = np.linalg.norm(difference.shifts, axis=-1)
        figure.colorbar(axes.pcolormesh(x, y, lengths, vmin=0, rasterized=True), label="shift, px", shrink=0.8)
        right, down = np.moveaxis(difference.shifts / (lengths[..., None] + 1e-9), -1, 0)
        axes.quiver(
            x[ARROWS], y[ARROWS], right[ARROWS], down[ARROWS], angles="xy", pivot="mid", color="white", scale=25
        )
        axes.set(title=f"{title}: up to {difference.largest_shift_px:.2f} px", aspect="equal", ylim=(height, 0))
    with atomic_path(path, overwrite) as scratch:
        figure.savefig(scratch, dpi=110)
