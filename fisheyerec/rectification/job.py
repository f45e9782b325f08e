"""Carrying out one file's task."""

import json
import logging
import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tqdm import tqdm

from fisheyerec.calibration.api import summarize
from fisheyerec.calibration.guess import load_guesser
from fisheyerec.calibration.sources import Shot
from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.views import View, kept_share
from fisheyerec.io.atomic import atomic_path, check_free
from fisheyerec.io.formats import PICTURE_FORMATS, is_video
from fisheyerec.io.image_reading import read_picture
from fisheyerec.io.image_writing import picture_format, write_picture
from fisheyerec.io.picture import Picture
from fisheyerec.rectification.api import distorting_warper, rectifying_warper
from fisheyerec.rectification.lens_choice import LensChoice
from fisheyerec.rectification.pictures import rectified_parsing, side_by_side, warp_picture
from fisheyerec.rectification.planning import Task
from fisheyerec.rectification.warper import Warper

log = logging.getLogger(__name__)
KEPT_WARPERS = 4


@dataclass
class Job:
    choice: LensChoice
    view: View
    distort: bool = False
    interpolation: str | None = None
    labels: bool = False
    fill: int = 0
    quality: int | None = None
    overwrite: bool = False
    preview: float | None = None
    encoding: dict[str, Any] = field(default_factory=dict)  # the keywords of `Encoding`

    def __post_init__(self) -> None:
        self._warpers: dict[tuple[int, int], Warper] = {}
        self._lock = threading.Lock()

    def run(self, task: Task) -> None:
        for path in task.outputs:
            check_free(path, self.overwrite)
        if is_video(task.source):
            self._run_video(task)
            return
        picture = read_picture(task.source)
        if picture.mode == "P" and self.interpolation and not self.labels:
            picture = picture.in_colour() if self.interpolation != "nearest" else picture
        labels = self.labels or picture.mode == "P"  # blending palette ids would invent others
        if self.labels and picture_format(task.output) not in ("PNG", "TIFF"):
            raise FisheyeError(f"{task.output}: only PNG and TIFF keep label ids")
        warper = self._warper(task, picture.size, None if self.labels else lambda: Shot.of(str(task.source), picture))
        same_format = picture_format(task.output) == PICTURE_FORMATS.get(task.source.suffix.lower())
        if warper.is_identity and same_format:
            with atomic_path(task.output) as scratch:
                shutil.copyfile(task.source, scratch)
            result = picture
        else:
            result = warp_picture(picture, warper, labels, self.fill)
            write_picture(task.output, result, self.quality)
        self._write_extras(task, warper, picture.rgb, result.rgb)

    def _run_video(self, task: Task) -> None:
        from fisheyerec.io.video_reading import open_video
        from fisheyerec.io.video_writing import Encoding, transcode
        from fisheyerec.rectification.frames import FrameWarper

        encoding = Encoding(**self.encoding)
        if self.labels:
            raise FisheyeError("labels must be pictures: video codecs do not keep ids")
        with open_video(task.source) as video:
            if max(encoding.start, self.preview or 0) > video.seconds > 0:
                raise FisheyeError(f"has no frame at that time; it is {video.seconds:.2f} s long")
            # The whole clip gives the lens, so that a preview or an excerpt looks like the full result.
            warper = self._warper(task, video.display.size, lambda: task.source)
            if task.extras or not is_video(task.output):
                still = video.still(video.seconds / 2 if self.preview is None else self.preview)
                self._write_extras(task, warper, lambda: still, lambda: warper(still))
        if not is_video(task.output):
            write_picture(
                task.output, warp_picture(Picture(still, "RGB", lossless=False), warper, False, 0), self.quality
            )
        elif warper.is_identity and encoding == Encoding() and task.source.suffix.lower() == task.output.suffix.lower():
            with atomic_path(task.output) as scratch:
                shutil.copyfile(task.source, scratch)
        else:
            with open_video(task.source) as video:
                frames = FrameWarper(warper, video)
                total = None if encoding.start or encoding.end else video.stream.frames or None
                with tqdm(desc=task.source.name, total=total, unit="frame", disable=None, leave=False) as progress:

                    def change(group: list[Any]) -> list[Any]:
                        progress.update(len(group))
                        return frames(group)

                    transcode(video, task.output, frames.size, change, encoding, log.warning)

    def _warper(self, task: Task, size: tuple[int, int], pictures: Callable[[], Any] | None) -> Warper:
        if self.choice.blind:
            return self._new_warper(task, size, pictures)
        with self._lock:  # a given lens means one map per picture size
            if size not in self._warpers:
                if len(self._warpers) == KEPT_WARPERS:
                    del self._warpers[next(iter(self._warpers))]
                self._warpers[size] = self._new_warper(task, size, pictures)
            return self._warpers[size]

    def _new_warper(self, task: Task, size: tuple[int, int], pictures: Callable[[], Any] | None) -> Warper:
        interpolation = self.interpolation or "bilinear"
        if self.distort and self.choice.lens is not None:
            return distorting_warper(self.choice.lens, size, self.view, interpolation)
        lens: Lens = self.choice.resolve(size, pictures)
        warper = rectifying_warper(lens, self.choice, self.view, interpolation)
        if warper.is_identity:
            log.info(f"{task.source}: no distortion to correct, so it is left as it is")
        elif self.choice.radial is None:
            log.info(f"{task.source}: {summarize(lens)}")
            if (
                self.view.projection == "perspective"
                and self.view.fov is None
                and (share := kept_share(warper.warp)) < 0.5
            ):
                log.info(
                    f"This view keeps {share:.0%} of the picture; --projection cylindrical or stereographic keeps more"
                )
        return warper

    def _write_extras(
        self, task: Task, warper: Warper, before: Callable[[], np.ndarray], after: Callable[[], np.ndarray]
    ) -> None:
        if path := task.extras.get("compare"):
            write_picture(path, side_by_side(before(), after()))
        if path := task.extras.get("parsing"):
            write_picture(
                path, rectified_parsing(before(), load_guesser(self.choice.checkpoint, self.choice.device), warper)
            )
        if path := task.extras.get("mask"):
            write_picture(path, Picture(warper.mask().astype(np.uint8) * 255, "L"))
        if path := task.extras.get("camera"):
            with atomic_path(path) as scratch:
                scratch.write_text(json.dumps(warper.camera_dict(), indent=2) + "\n", encoding="utf-8")
