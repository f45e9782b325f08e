"""Rectifying from a stream or to one."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

from fisheyerec.calibration.sources import FilePath, Shot
from fisheyerec.errors import FisheyeError
from fisheyerec.io.addresses import Address
from fisheyerec.io.atomic import check_free
from fisheyerec.io.formats import VIDEO_MUXERS, is_video, kind_of_name
from fisheyerec.io.live_reading import LiveVideo, open_stream
from fisheyerec.io.video_encoders import Encoding
from fisheyerec.io.video_reading import Video, open_video
from fisheyerec.rectification.job import Job
from fisheyerec.rectification.lens_choice import Subject
from fisheyerec.rectification.running import Outcome
from fisheyerec.rectification.video_job import warp_video

log = logging.getLogger(__name__)


def run_stream(
    source: Address | Path, output: Address | FilePath | None, job: Job, frames: int, patience: float
) -> Outcome:
    """`frames` of the opening give the lens, if they are needed. A break is waited out for `patience` seconds."""
    writing, target = job.writing, output if isinstance(output, Address | None) else Path(output)
    if target is None or (isinstance(target, Path) and kind_of_name(target) != "video"):
        raise FisheyeError(
            f"a stream needs -o with an address, a -, or a file such as {', '.join(list(VIDEO_MUXERS)[:2])}"
        )
    if isinstance(source, Path) and source.exists() and not is_video(source):
        raise FisheyeError(f"{source}: only a clip can be written to a stream")
    if isinstance(target, Path):
        check_free(target, job.overwrite)
    encoding = Encoding(writing.codec, writing.crf, writing.preset, writing.start, writing.end, live=True)
    stop = threading.Event()
    opened: AbstractContextManager[Video]
    opened = open_video(source) if isinstance(source, Path) else open_stream(source, stop, patience, frames > 0)
    with opened as video:
        name, display = str(video.path), video.display
        subject = Subject(name, display.size, lambda: (Shot(name, one) for one in video.stills(max(frames, 1))))
        warper = job.warpers(replace(subject, unstretched_size=display.unstretched_size))
        with _stopping_in_order(stop, isinstance(video, LiveVideo)):
            warp_video(video, target, warper, encoding, job.overwrite)
        failure = video.receiver.failure if isinstance(video, LiveVideo) else None
    if failure:
        log.error(str(failure))
    return Outcome([target] if isinstance(target, Path) else [], {Path(name): str(failure)} if failure else {})


@contextmanager
def _stopping_in_order(stop: threading.Event, wanted: bool) -> Iterator[None]:
    """Make the first Ctrl-C end the recording properly. A second one interrupts as usual."""
    numbers = (
        (signal.SIGINT, signal.SIGTERM) if wanted and threading.current_thread() is threading.main_thread() else ()
    )
    before = {number: signal.getsignal(number) for number in numbers}

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def on_signal(*_: object) -> None:
        restore()
        stop.set()

    for number in numbers:
        signal.signal(number, on_signal)
    try:
        yield
    finally:
        restore()
