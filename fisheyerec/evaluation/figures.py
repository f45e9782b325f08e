"""The report's figures."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fisheyerec.evaluation.results import Result
from fisheyerec.io.atomic import atomic_path

ROWS = 5


def comparison_figure(results: list[Result], path: Path) -> None:
    """Input, ground truth and each method."""
    shared = [("input", results[0].tiles("input")), ("ground truth", results[0].tiles("target"))]
    _save(shared + [(one.label, one.tiles("result")) for one in results], path)


def parsing_figure(with_parsing: Result, without: Result, path: Path) -> None:
    """The parsing, and the result with and without it."""
    names = {
        "input": "input",
        "labels": "labels",
        "parsing": "parsing",
        "target": "ground truth",
        "result": "with parsing",
    }
    _save(
        [(title, with_parsing.tiles(name)) for name, title in names.items()] + [("without", without.tiles("result"))],
        path,
    )


def _save(columns: list[tuple[str, list[np.ndarray]]], path: Path) -> None:
    rows, (height, width) = min(ROWS, len(columns[0][1])), columns[0][1][0].shape[:2]
    figure = Figure((1.6 * len(columns), 1.6 * rows * height / width + 0.3), layout="constrained")
    for axes, (title, tiles) in zip(figure.subplots(rows, len(columns), squeeze=False).T, columns, strict=True):
        axes[0].set_title(title, fontsize=8, parse_math=False)
        for axis, tile in zip(axes, tiles, strict=False):
            axis.imshow(tile)
            axis.set_axis_off()
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=120)
