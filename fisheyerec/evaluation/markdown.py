"""The report's Markdown."""

import re
from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A cell that is None stays empty, and a column of such cells is left out."""
    rows = list(rows)
    kept = [index for index in range(len(header)) if any(row[index] is not None for row in rows)]
    cells = (
        ["" if row[index] is None else row[index] for index in kept] for row in (header, ["---"] * len(header), *rows)
    )
    return "\n".join(f"| {' | '.join(map(text, row))} |" for row in cells)


def text(value: object) -> str:
    """Keep labels and paths from being read as Markdown or HTML."""
    return re.sub(r"([\\`*\[\]<>|&]|\b_|_\b)", r"\\\1", " ".join(str(value).split()))
