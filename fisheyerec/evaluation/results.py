"""Finished evaluations, read back and grouped by the samples that they share."""

import csv
import json
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.evaluation.run import ROWS, SHEET, SUMMARY
from fisheyerec.io.image_reading import read_picture

ORDER = ("none", "mean", "bukhari", "zhang", "rong", "pictures", "network", "lines", "auto", "outline", "oracle")
RESAMPLES = 2000


@dataclass(frozen=True)
class Result:
    folder: Path
    summary: dict[str, Any]
    rows: list[dict[str, str]]

    @property
    def label(self) -> str:
        return str(self.summary["label"])

    def has(self, name: str) -> bool:
        """Say whether every picture has a value in this column."""
        return all(row.get(name) for row in self.rows)

    def names(self, column: str) -> np.ndarray:
        return np.array([row[column] for row in self.rows])

    def column(self, name: str) -> np.ndarray:
        return np.array([float(row[name]) for row in self.rows])

    def tiles(self, name: str) -> list[np.ndarray]:
        """Return one column of the picture sheet."""
        names = self.summary["tiles"]
        column = np.hsplit(read_picture(self.folder / SHEET).pixels, len(names))[names.index(name)]
        return np.vsplit(column, self.summary["examples"])


def find_evaluations(root: Path) -> list[Path]:
    """Return the folder of every evaluation under `root`."""
    if not (folders := sorted(path.parent for path in root.rglob(SUMMARY))):
        raise FisheyeError(f"{root}: holds no evaluation; run `fisheyerec evaluate` or `fisheyerec reproduce` first")
    return folders


def load_groups(folders: list[Path]) -> dict[str, list[Result]]:
    """Return the results in `folders` by test set, keyed by a description of it."""
    by_test_set = defaultdict(list)
    for folder in folders:
        summary = json.loads((folder / SUMMARY).read_bytes())
        with (folder / ROWS).open(newline="", encoding="utf-8") as file:
            # With no fingerprint, nothing shows that it shares a test set with another.
            test_set = summary.get("test_set", f"of {folder}")
            by_test_set[test_set].append(Result(folder, summary, list(csv.DictReader(file))))
    return {
        f"{_describe(group[0].summary)} (test set {test_set})": sorted(_told_apart(group), key=_place)
        for test_set, group in by_test_set.items()
    }


def _place(result: Result) -> int:
    """Other people's methods come after the baselines and before ours."""
    return ORDER.index(result.summary["method"] if result.summary["method"] in ORDER else "pictures")


def _told_apart(group: list[Result]) -> list[Result]:
    """Add the folder to labels that several results share, as those of a sweep do."""
    counts, shared = Counter(one.label for one in group), os.path.commonpath([one.folder for one in group])
    return [
        replace(one, summary=one.summary | {"label": f"{one.label} ({one.folder.relative_to(shared).as_posix()})"})
        if counts[one.label] > 1
        else one
        for one in group
    ]


def _describe(summary: dict[str, Any]) -> str:
    if summary["protocol"] == "cameras":
        kind = f"real cameras, case {summary['case']}"
    elif summary["protocol"] == "pairs":
        kind = f"pairs, {summary['size']} px"
    else:
        kind = f"{summary['protocol']} protocol, {summary['size']} px, seed {summary['seed']}"
    return f"{kind}, {summary['images']} images from {summary['data']}"


def interval(values: np.ndarray, digits: int, statistic: Any = np.mean) -> str:
    """Format a statistic of per-image values (N,) with its 95% bootstrap interval."""
    low, high = np.quantile(
        statistic(np.random.default_rng(0).choice(values, (RESAMPLES, len(values))), axis=1), [0.025, 0.975]
    )
    return f"{statistic(values):.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"
