"""Progress bars, and lines that must not run into them. Without a terminal tqdm, which is slow to load, is not used."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(total: int | None, unit: str, title: str | None = None) -> Iterator[Callable[[int], object]]:
    """Yield a function that moves the bar on by so many units. One unit alone gets no bar."""
    if total == 1 or not _is_watched():
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(desc=title, total=total, unit=unit, leave=False) as bar:
        yield bar.update


def say(line: str) -> None:
    """Write a line to standard error, above any bar."""
    if _is_watched() and "tqdm" in sys.modules:
        from tqdm import tqdm

        tqdm.write(line, sys.stderr)
    else:
        sys.stderr.write(f"{line}\n")


def _is_watched() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()
