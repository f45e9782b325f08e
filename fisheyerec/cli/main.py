"""The `fisheyerec` command."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from fisheyerec.cli import lenses, pictures, research, serve
from fisheyerec.errors import FisheyeError, one_line
from fisheyerec.io.addresses import without_secrets
from fisheyerec.terminal import say


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="fisheyerec")
def cli() -> None:
    """Straighten fisheye photos and video, with or without a calibration."""


for command in (*pictures.COMMANDS, *lenses.COMMANDS, *serve.COMMANDS, *research.COMMANDS):
    cli.add_command(command)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"{'error: ' * (record.levelno >= logging.ERROR)}{without_secrets(record.getMessage())}")


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Whatever the user can fix is one line on standard error."""
    logger, handler = logging.getLogger("fisheyerec"), _Messages()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        return cli.main(arguments, "fisheyerec", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        message, status = error.format_message(), 2
    except click.ClickException as error:
        message, status = f"error: {' '.join(error.format_message().split())}", 2
    except (FisheyeError, OSError) as error:
        message, status = f"error: {error}", 1
    except MemoryError as error:
        message, status = f"error: {one_line(error)}", 1
    except click.Abort:
        message, status = "interrupted", 130
    finally:
        logger.removeHandler(handler)
    click.echo(without_secrets(message), err=True)
    return status


@contextmanager
def lean_process() -> Iterator[None]:
    """Spare a short process two costs. Enter it before NumPy is imported, and exit after it."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # or its idle threads spin, on cores that the codecs need
    yield
    gc.freeze()  # or the last collection walks every imported module


def main(arguments: Sequence[str] | None = None) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that partial files are cleaned up
    with lean_process():
        status = run(arguments)
    sys.exit(status)
