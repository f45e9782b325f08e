"""What carrying out a picture's task and a clip's have in common."""

import json
import logging
import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fisheyerec.calibration.guess import Guesser, load_guesser
from fisheyerec.errors import FisheyeError
from fisheyerec.io.atomic import atomic_path
from fisheyerec.io.image_writing import write_picture
from fisheyerec.io.picture import Picture
from fisheyerec.rectification.lens_choice import Subject
from fisheyerec.rectification.options import Writing
from fisheyerec.rectification.pictures import rectified_parsing, side_by_side
from fisheyerec.rectification.planning import Task
from fisheyerec.rectification.warper import Warper

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    warpers: Callable[[Subject], Warper]
    writing: Writing
    overwrite: bool
    guesser: Callable[[], Guesser] = load_guesser  # for the parsing
    progress: Callable[[float], None] | None = None  # hears the share that is done
    cancel: threading.Event | None = None

    @property
    def cancelled(self) -> bool:
        return self.cancel is not None and self.cancel.is_set()

    def stop_if_cancelled(self) -> None:
        if self.cancelled:
            raise FisheyeError("cancelled")

    def write_picture(self, path: Path, picture: Picture) -> None:
        self.stop_if_cancelled()
        if left_out := write_picture(path, picture, self.writing.quality, self.overwrite):
            log.warning(f"{path}: written without the source's {', '.join(left_out)}")

    def copy(self, task: Task) -> None:
        with atomic_path(task.output, self.overwrite) as scratch:
            shutil.copyfile(task.source, scratch)

    def write_extras(
        self, task: Task, warper: Warper, before: Callable[[], np.ndarray], after: Callable[[], np.ndarray]
    ) -> None:
        """`before` and `after` give uint8 RGB."""
        pictures = {
            "compare": lambda: side_by_side(before(), after()),
            "parsing": lambda: rectified_parsing(before(), self.guesser(), warper),
            "mask": lambda: Picture(warper.mask().astype(np.uint8) * 255, "L"),
        }
        for name, path in task.extras.items():
            if name in pictures:
                write_picture(path, pictures[name](), overwrite=self.overwrite)
            else:
                with atomic_path(path, self.overwrite) as scratch:
                    scratch.write_text(json.dumps(warper.camera_dict(), indent=2) + "\n", encoding="utf-8")
