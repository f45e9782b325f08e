"""From finished evaluations to the paper's tables and figures, as one Markdown page."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from fisheyerec.data.random_lenses import CLASSIC_SHAPES
from fisheyerec.errors import FisheyeError
from fisheyerec.evaluation.cameras import summarize_cameras
from fisheyerec.evaluation.figures import comparison_figure, lens_type_figure, parsing_figure
from fisheyerec.evaluation.markdown import table, text
from fisheyerec.evaluation.paired import PICTURE_METRICS, paired_tests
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


def write_report(evaluations: list[Path], folder: Path, against: str | None = None) -> Path:
    """Write `folder/report.md` and its figures. The paired tests are `against` a label; by default, our network's."""
    groups = load_groups(evaluations)
    labels = sorted({one.label for results in groups.values() for one in results})
    if against and against not in labels:
        raise FisheyeError(f"no evaluation is labelled {against}; there are {', '.join(labels)}")
    parts = [
        "# Results",
        "Intervals are 95% bootstrap intervals over images. bend and ray are medians, and the other scores means. "
        "A method that cannot know the zoom (bukhari, zhang, rong, and on pairs any lens not learnt from pairs) "
        "is given the one that scores best for each image.",
    ]
    for number, (description, results) in enumerate(groups.items(), 1):
        cameras, figure = results[0].summary["protocol"] == "cameras", folder / f"methods{number}.jpg"
        parts.append(f"## {text(description)}")
        parts += (
            _camera_errors(results) if cameras else ["### Table 1: quality", _quality(results), *_by_lens_type(results)]
        )
        parts += [*paired_tests(results, against), *_times(results)]
        if typed := [one for one in results if "example_types" in one.summary]:
            lens_type_figure(typed, figure)
        else:
            comparison_figure(results, figure)
        parts.append(f"![Input, ground truth and each method]({figure.name})")
        parts += [] if cameras else _parsing(results, folder / f"parsing{number}.jpg")
    parts += ["## Published figures", "On another test set, whose lenses are not published: context, not a comparison."]
    parts.append(table(["Method", "PSNR", "SSIM", "Seconds per image"], PUBLISHED))
    with atomic_path(folder / "report.md") as scratch:
        scratch.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    return folder / "report.md"


def _quality(results: list[Result]) -> str:
    rows = (
        [
            one.label,
            *(
                interval(one.column(name), metric.digits) if one.has(name) else None
                for name, metric in PICTURE_METRICS.items()
            ),
            *(None if one.summary.get(key) is None else f"{one.summary[key]:.2f}" for key in ("fid", "bend", "ray")),
            "best" if one.summary.get("best_zoom") else None,
            *(one.summary[key] for key in ("miou", "samples_seen", "trained_on")),
        ]
        for one in results
    )
    titles = [metric.title for metric in PICTURE_METRICS.values()]
    return table(["Method", *titles, "FID", "bend", "ray", "Zoom", "mIoU", "Samples seen", "Trained on"], rows)


def _times(results: list[Result]) -> list[str]:
    timed = [one for one in results if one.summary["seconds"] is not None]
    rows = [[one.label, f"{1000 * one.summary['seconds']:.1f}", one.summary["hardware"]] for one in timed]
    return ["### Table 2: time to answer", table(["Method", "ms per image", "Hardware"], rows)] if rows else []


def _camera_errors(results: list[Result]) -> list[str]:
    """The errors over all cameras, and by the ideal type that each true lens is nearest to."""
    keys = ("bend_median", "bend_p90", "ray_median", "ray_p90")
    parts = [table(["Method", *keys], ([one.label, *(one.summary[key] for key in keys)] for one in results))]
    if not (typed := [one for one in results if one.has("lens_type") and one.has("bend")]):
        return parts
    kinds, rigs = typed[0].names("lens_type"), typed[0].names("rig")
    titles = {kind: f"{kind} ({len(set(rigs[kinds == kind]))})" for kind in sorted(set(kinds))}

    def medians(result: Result, kind: str) -> str:
        errors = summarize_cameras([row for row in result.rows if row["lens_type"] == kind])
        return f"{errors['bend_median']:.2f} / {errors['ray_median']:.2f}"

    rows = ([one.label, *(medians(one, kind) for kind in titles)] for one in typed)
    explanation = "Median bend / ray. In brackets is the number of rigs."
    return [*parts, "### Errors by nearest lens type", explanation, table(["Method", *titles.values()], rows)]


def _by_lens_type(results: list[Result]) -> list[str]:
    if not results[0].has("true_k2_over_k1"):
        return []
    shapes = CLASSIC_SHAPES | {"nearly undistorted": 1 / 3}
    nearest = np.abs(results[0].column("true_k2_over_k1")[:, None] - list(shapes.values())).argmin(1)
    groups = {name: nearest == index for index, name in enumerate(shapes) if index in nearest}
    rows = ([one.label, *(f"{one.column('psnr')[chosen].mean():.2f}" for chosen in groups.values())] for one in results)
    titles = [f"{name} ({chosen.sum()})" for name, chosen in groups.items()]
    return ["### PSNR by nearest lens type", table(["Method", *titles], rows)]


def _parsing(results: list[Result], figure: Path) -> list[str]:
    """Compare runs labelled NAME_full[_SEED] with their ablations, image by image."""
    runs: dict[str, dict[str, Result]] = defaultdict(dict)
    for one in results:
        if match := ABLATION.fullmatch(one.label):
            runs[match[1] + (match[3] or "")][match[2]] = one
    pairs = [
        (run["full"], other)
        for run in runs.values()
        if "full" in run and "parsing" in run["full"].summary["tiles"]
        for other in run.values()
        if other is not run["full"]
    ]
    if not pairs:
        return []
    rows = []
    for full, other in pairs:
        bend = other.column("bend") - full.column("bend") if full.has("bend") and other.has("bend") else None
        rows.append([full.label, other.label, *_gain(full.column("psnr") - other.column("psnr")), *_gain(bend)])
    parsing_figure(*pairs[0], figure)
    return [
        "### Does parsing help?",
        "Positive favours the full model. The intervals do not cover the luck of a training run: compare the seeds.",
        table(["Full model", "Against", "PSNR gained", "Images improved", "bend removed", "Images improved"], rows),
        f"![Parsing, and the result with and without it]({figure.name})",
    ]


def _gain(values: np.ndarray | None) -> list[str | None]:
    return [None, None] if values is None else [interval(values, 2), f"{np.mean(values > 0):.0%}"]
