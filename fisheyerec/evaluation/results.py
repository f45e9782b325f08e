"""Finished evaluations, read back and grouped by the samples that they share."""

import csv
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.evaluation.run import ROWS, SHEET, SUMMARY
from fisheyerec.io.image_reading import read_picture

ORDER = ("none", "mean", "bukhari", "zhang", "rong", "network", "lines", "auto", "outline", "oracle")
RESAMPLES = 2000


@dataclass(frozen=True)
class Result:
    folder: Path
    summary: dict[str, Any]
    rows: list[dict[str, str]]

    @property
    def label(self) -> str:
        return str(self.summary["label"])

    def column(self, name: str) -> np.ndarray:
        return np.array([float(row[name]) for row in self.rows])

    def tiles(self, name: str) -> list[np.ndarray]:
        """Return one column of the picture sheet."""
        names = self.summary["tiles"]
        column = np.hsplit(read_picture(self.folder / SHEET).pixels, len(names))[names.index(name)]
        return np.vsplit(column, self.summary["examples"])


def load_groups(root: Path) -> dict[str, list[Result]]:
    """Return the results under `root` by test set, keyed by a description of it."""
    groups = defaultdict(list)
    for path in sorted(root.rglob(SUMMARY)):
        summary = json.loads(path.read_bytes())
        with (path.parent / ROWS).open(newline="", encoding="utf-8") as file:
            result = Result(path.parent, summary, list(csv.DictReader(file)))
        if summary["protocol"] == "cameras":
            key = f"real cameras, case {summary['case']}"
        else:
            key = f"{summary['protocol']} protocol, {summary['size']} px, seed {summary['seed']}"
        groups[f"{key}, {summary['images']} images from {summary['data']}"].append(result)
    if not groups:
        raise FisheyeError(f"{root}: holds no evaluation; run `fisheyerec evaluate` or `fisheyerec reproduce` first")
    return {key: sorted(group, key=lambda one: ORDER.index(one.summary["method"])) for key, group in groups.items()}


def interval(values: np.ndarray, digits: int, statistic: Any = np.mean) -> str:
    """Format a statistic of per-image values (N,) with its 95% bootstrap interval."""
    low, high = np.quantile(
        statistic(np.random.default_rng(0).choice(values, (RESAMPLES, len(values))), axis=1), [0.025, 0.975]
    )
    return f"{statistic(values):.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"
