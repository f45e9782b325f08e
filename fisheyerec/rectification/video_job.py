"""Carrying out one clip's task."""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lens_models.panoramic import is_sphere
from fisheyerec.io.addresses import Address
from fisheyerec.io.formats import kind_of_name
from fisheyerec.io.picture import Picture
from fisheyerec.io.video_encoders import Encoding
from fisheyerec.io.video_reading import Video, open_video
from fisheyerec.io.video_writing import transcode
from fisheyerec.rectification.frames import FrameWarper
from fisheyerec.rectification.job import Job
from fisheyerec.rectification.lens_choice import Subject
from fisheyerec.rectification.pictures import warp_photo
from fisheyerec.rectification.planning import Task
from fisheyerec.rectification.warper import Warper
from fisheyerec.terminal import progress_bar

log = logging.getLogger(__name__)


def run_video(task: Task, job: Job) -> None:
    writing = job.writing
    encoding = Encoding(writing.codec, writing.crf, writing.preset, writing.start, writing.end)
    if writing.labels:
        raise FisheyeError("labels must be pictures: video codecs do not keep ids")
    with open_video(task.source) as video:
        if (latest := max(writing.start, writing.preview or 0)) and latest > video.seconds:
            raise FisheyeError(f"has no frame at that time; it is {video.seconds:.2f} s long")
        # The whole clip gives the lens, so that a preview or an excerpt looks like the full result.
        display = video.display
        warper = job.warpers(
            Subject(str(task.source), display.size, lambda: task.source, None, display.unstretched_size)
        )
        still = cache(lambda: video.still(video.seconds / 2 if writing.preview is None else writing.preview))

        def watch(frames: int) -> None:
            job.stop_if_cancelled()
            if job.progress:
                seconds = min(writing.end or video.seconds, video.seconds) - writing.start
                job.progress(min(frames / max(seconds * video.rate, 1), 1))

        if kind_of_name(task.output) == "picture":
            job.write_picture(task.output, warp_photo(Picture(still(), "RGB", lossless=False), warper))
        elif warper.is_identity and encoding == Encoding() and task.source.suffix.lower() == task.output.suffix.lower():
            job.copy(task)
        else:
            warp_video(video, task.output, warper, encoding, job.overwrite, watch)
        job.write_extras(task, warper, still, lambda: warper(still()))


def warp_video(
    video: Video,
    target: Path | Address,
    warper: Warper,
    encoding: Encoding,
    overwrite: bool,
    watch: Callable[[int], None] | None = None,
) -> None:
    """`watch` hears how many frames are done, and may raise to stop."""
    frames, done = FrameWarper(warper, video), 0
    total = None if encoding.start or encoding.end else video.stream.frames or None
    with progress_bar(total, "frame", Path(video.path).name) as advance:

        def written(count: int) -> None:
            nonlocal done
            done += count
            advance(count)
            if watch:
                watch(done)

        def report(message: str) -> None:
            log.warning(f"{video.path}: {message}")

        transcode(video, target, frames.size, frames, encoding, report, overwrite, is_sphere(warper.camera), written)
