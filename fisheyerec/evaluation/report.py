"""From finished evaluations to the paper's tables and figures, as one Markdown page."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from fisheyerec.data.random_lenses import CLASSIC_SHAPES
from fisheyerec.evaluation.figures import comparison_figure, parsing_figure
from fisheyerec.evaluation.results import Result, interval, load_groups
from fisheyerec.io.atomic import atomic_path

PUBLISHED = [
    ("Bukhari and Dailey", 11.60, 0.2492, "62.53 (i5-4200U)"),
    ("Zhang et al.", 12.55, 0.2984, "80.07 (i5-4200U)"),
    ("Rong et al.", 13.12, 0.3378, "0.87 (K80)"),
    ("Without parsing network and loss", 14.43, 0.3912, ""),
    ("Without parsing loss", 14.56, 0.3965, ""),
    ("FishEyeRecNet", 15.02, 0.4151, "1.26 (K80)"),
]
ABLATION = re.compile(r"(.+)_(full|no_parsing_loss|no_parsing)(_\d+)?")


def write_report(evaluations: list[Path], folder: Path) -> Path:
    parts = [
        "# Results",
        "Intervals are 95% bootstrap intervals over images. PSNR and SSIM are means, bend and ray medians. "
        "bukhari, zhang and rong estimate no zoom, so each image gets the one that scores best.",
    ]
    for number, (description, results) in enumerate(load_groups(evaluations).items(), 1):
        parts.append(f"## {_text(description)}")
        if results[0].summary["protocol"] == "cameras":
            keys = ("bend_median", "bend_p90", "ray_median", "ray_p90")
            parts.append(
                _table(["Method", *keys], ([one.label, *(one.summary[key] for key in keys)] for one in results))
            )
        else:
            parts += [
                "### Table 1: quality",
                _quality(results),
                "### PSNR by nearest lens type",
                _by_lens_type(results),
            ]
        times = ([one.label, f"{1000 * one.summary['seconds']:.1f}", one.summary["hardware"]] for one in results)
        parts += ["### Table 2: time to estimate the lens", _table(["Method", "ms per image", "Hardware"], times)]
        comparison_figure(results, folder / f"methods{number}.jpg")
        parts.append(f"![Input, ground truth and each method](methods{number}.jpg)")
        parts += _parsing(results, folder / f"parsing{number}.jpg")
    parts += ["## Published figures", "On another test set, whose lenses are not published: context, not a comparison."]
    parts.append(_table(["Method", "PSNR", "SSIM", "Seconds per image"], PUBLISHED))
    with atomic_path(folder / "report.md") as scratch:
        scratch.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    return folder / "report.md"


def _quality(results: list[Result]) -> str:
    rows = (
        [
            one.label,
            interval(one.column("psnr"), 2),
            interval(one.column("ssim"), 3),
            *(f"{one.summary[key]:.2f}" for key in ("bend", "ray")),
            *(one.summary[key] or "" for key in ("miou", "samples_seen", "trained_on")),
        ]
        for one in results
    )
    return _table(["Method", "PSNR", "SSIM", "bend", "ray", "mIoU", "Samples seen", "Trained on"], rows)


def _by_lens_type(results: list[Result]) -> str:
    shapes = CLASSIC_SHAPES | {"nearly undistorted": 1 / 3}
    nearest = np.abs(results[0].column("true_k2_over_k1")[:, None] - list(shapes.values())).argmin(1)
    groups = {name: nearest == index for index, name in enumerate(shapes) if index in nearest}
    rows = ([one.label, *(f"{one.column('psnr')[chosen].mean():.2f}" for chosen in groups.values())] for one in results)
    return _table(["Method", *(f"{name} ({chosen.sum()})" for name, chosen in groups.items())], rows)


def _parsing(results: list[Result], figure: Path) -> list[str]:
    """Compare runs labelled NAME_full[_SEED] with their ablations, image by image."""
    runs: dict[str, dict[str, Result]] = defaultdict(dict)
    for one in results:
        if match := ABLATION.fullmatch(one.label):
            runs[match[1] + (match[3] or "")][match[2]] = one
    pairs = [
        (run["full"], other)
        for run in runs.values()
        if "full" in run
        for other in run.values()
        if other is not run["full"]
    ]
    if not pairs:
        return []
    rows = []
    for full, other in pairs:
        psnr, bend = full.column("psnr") - other.column("psnr"), other.column("bend") - full.column("bend")
        rows.append(
            [
                full.label,
                other.label,
                interval(psnr, 2),
                f"{np.mean(psnr > 0):.0%}",
                interval(bend, 2),
                f"{np.mean(bend > 0):.0%}",
            ]
        )
    parsing_figure(*pairs[0], figure)
    return [
        "### Does parsing help?",
        "Positive favours the full model. The intervals do not cover the luck of a training run: compare the seeds.",
        _table(["Full model", "Against", "PSNR gained", "Images improved", "bend removed", "Images improved"], rows),
        f"![Parsing, and the result with and without it]({figure.name})",
    ]


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [" | ".join(_text(cell) for cell in row) for row in (header, ["---"] * len(header), *rows)]
    return "\n".join(f"| {line} |" for line in lines)


def _text(value: object) -> str:
    """Keep labels and paths from being read as Markdown or HTML."""
    return re.sub(r"([\\`*\[\]<>|&]|\b_|_\b)", r"\\\1", " ".join(str(value).split()))
