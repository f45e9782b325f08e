"""Collecting the warnings that the command line would print, so that the page can show them."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Collector(logging.Handler):
    def __init__(self, from_pools: bool) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []
        self.thread, self.from_pools = threading.get_ident(), from_pools

    def emit(self, record: logging.LogRecord) -> None:
        pooled = self.from_pools and str(record.threadName).startswith("ThreadPoolExecutor")
        if record.levelno == logging.WARNING and (record.thread == self.thread or pooled):
            self.messages.append(record.getMessage().removeprefix("warning: "))


@contextmanager
def collected_warnings(from_pools: bool = False) -> Iterator[list[str]]:
    """Yield a list that fills with this thread's warnings; with `from_pools`, also with a folder job's workers'.

    >>> with collected_warnings() as warnings:
    ...     write_lens(lens, "lens.json")
    """
    logger, collector = logging.getLogger("fisheyerec"), _Collector(from_pools)
    logger.addHandler(collector)
    try:
        yield collector.messages
    finally:
        logger.removeHandler(collector)
