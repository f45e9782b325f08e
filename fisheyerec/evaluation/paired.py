"""The report's paired tests: every method against one of ours, on the same pictures."""

from typing import NamedTuple

import numpy as np
from scipy.stats import wilcoxon

from fisheyerec.evaluation.markdown import table, text
from fisheyerec.evaluation.results import Result, interval


class Metric(NamedTuple):
    title: str
    digits: int
    sign: int  # 1 if higher is better


PICTURE_METRICS = {
    "psnr": Metric("PSNR", 2, 1),
    "ssim": Metric("SSIM", 3, 1),
    "ms_ssim": Metric("MS-SSIM", 3, 1),
    "mae": Metric("MAE", 4, -1),
    "lpips": Metric("LPIPS", 3, -1),
    "lpips_vgg": Metric("LPIPS (VGG)", 3, -1),
}
LENS_METRICS = {"bend": Metric("bend", 2, -1), "ray": Metric("ray", 2, -1)}


def paired_tests(results: list[Result], against: str | None) -> list[str]:
    """Return the section, or nothing if there is no one to compare. On real cameras a pair is a rig, not a picture."""
    if (ours := _reference(results, against)) is None:
        return []
    cameras = ours.summary["protocol"] == "cameras"
    rows = []
    for other in results:
        for name, metric in (LENS_METRICS if cameras else PICTURE_METRICS).items():
            if other is not ours and ours.has(name) and other.has(name):
                gain = metric.sign * (other.column(name) - ours.column(name))
                gain = _by_rig(gain, ours) if cameras else gain
                better = f"{np.mean(gain > 0):.0%}"
                rows.append([other.label, metric.title, interval(gain, metric.digits), better, _p_value(gain)])
    if not rows:
        return []
    unit = "rig" if cameras else "image"
    return [
        f"### Paired tests against {text(ours.label)}",
        f"The mean gain per {unit}; a positive one favours the method in the row. p is from Wilcoxon's two-sided "
        "signed-rank test, with no correction for the number of rows.",
        table(["Method", "Metric", "Gain", f"Better, of the {unit}s", "p"], rows),
    ]


def _reference(results: list[Result], against: str | None) -> Result | None:
    """Return the result labelled `against`, or else our full network, any network, or `calibrate`."""
    if against:
        return next((one for one in results if one.label == against), None)
    networks = [one for one in results if one.summary["method"] == "network"]
    full = [one for one in networks if "_full" in one.label]
    return next(iter(full + networks + [one for one in results if one.summary["method"] == "auto"]), None)


def _by_rig(values: np.ndarray, result: Result) -> np.ndarray:
    rigs = result.names("rig")
    return np.array([values[rigs == rig].mean() for rig in np.unique(rigs)])


def _p_value(gain: np.ndarray) -> str:
    return f"{wilcoxon(gain[gain != 0]).pvalue:.2g}" if gain.any() else "1"
