"""A source's lens as the page shows it: in plain words, and with the edges that gave it."""

from fisheyerec.calibration.api import summarize
from fisheyerec.calibration.curves import Curves
from fisheyerec.web.opened import Solution, open_source
from fisheyerec.web.settings import Settings

ADVICE = {
    "high": "High confidence: lines should come out straight.",
    "medium": "Medium confidence: lines may stay a little bent, so look at the long ones.",
    "low": "Low confidence: this lens is only a guess, so it is not used.",
    "given": "You chose this lens. It is not checked against the picture.",
}


def report_lens(settings: Settings) -> dict[str, object]:
    """Find the lens, and describe it. A refused picture gives a report too, with its `refusal`."""
    solution = open_source(settings).solve(settings.lens)
    level = solution.lens.confidence.level if solution.calibration and solution.lens.confidence else "given"
    return {
        "summary": summarize(solution.lens),
        "level": level,
        "advice": ADVICE[level],
        "refusal": solution.refusal,
        "edges": _edges(solution),
    }


def _edges(solution: Solution) -> dict[str, object] | None:
    if (found := solution.calibration) is None:
        return None
    return {
        "used": _polylines(found.arcs.select(found.used)),
        "ignored": _polylines(found.arcs.select(~found.used)),
        "rejected": _polylines(found.rejected),
    }


def _polylines(curves: Curves) -> list[list[list[float]]]:
    return [points.round(1).tolist() for points in curves.split()]
