"""The report's figures."""

import textwrap
from collections.abc import Sequence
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


def lens_type_figure(results: list[Result], path: Path) -> None:
    """A real camera of each lens type: its picture, that rectified with the true lens, and by each method."""
    kinds = results[0].summary["example_types"]
    rows = {kind: kinds.index(kind) for kind in kinds}
    columns = [("input", results[0].tiles("input")), ("true lens", results[0].tiles("target"))]
    columns += [(one.label, one.tiles("result")) for one in results]
    _save([(title, [tiles[row] for row in rows.values()]) for title, tiles in columns], path, list(rows))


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


def _save(columns: list[tuple[str, list[np.ndarray]]], path: Path, row_titles: Sequence[str] = ()) -> None:
    rows, (height, width) = len(row_titles) or min(ROWS, len(columns[0][1])), columns[0][1][0].shape[:2]
    figure = Figure((1.6 * len(columns), 1.6 * rows * height / width + 0.3), layout="constrained")
    grid = figure.subplots(
        rows, len(columns), squeeze=False, subplot_kw={"xticks": [], "yticks": [], "frame_on": False}
    )
    for axes, (title, tiles) in zip(grid.T, columns, strict=True):
        axes[0].set_title(textwrap.fill(title, 24), fontsize=8, parse_math=False)
        for axis, tile in zip(axes, tiles, strict=False):
            axis.imshow(tile)
    for axis, title in zip(grid[:, 0], row_titles, strict=False):
        axis.set_ylabel(title, fontsize=8)
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=120)
