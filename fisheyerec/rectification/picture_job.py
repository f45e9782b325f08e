"""Carrying out one picture's task."""

from fisheyerec.calibration.sources import Shot
from fisheyerec.errors import FisheyeError
from fisheyerec.io.formats import format_of_file
from fisheyerec.io.image_reading import read_picture
from fisheyerec.io.image_writing import picture_format
from fisheyerec.rectification.job import Job
from fisheyerec.rectification.lens_choice import Subject
from fisheyerec.rectification.pictures import warp_labels, warp_photo
from fisheyerec.rectification.planning import Task


def run_picture(task: Task, job: Job) -> None:
    writing, name = job.writing, str(task.source)
    picture = read_picture(task.source)
    if writing.labels and picture_format(task.output) not in ("PNG", "TIFF"):
        raise FisheyeError(f"{task.output}: only PNG and TIFF keep label ids")
    if writing.labels:  # a mask is drawn on its photo as displayed, and seldom says how that was held
        subject = Subject(name, picture.size, None, picture.orientation if picture.is_turned else None)
    else:
        subject = Subject(name, picture.size, lambda: Shot.of(name, picture), picture.orientation)
    warper = job.warpers(subject)

    if warper.is_identity and picture_format(task.output) == format_of_file(task.source):
        result = picture
        job.copy(task)
    else:
        # Blending palette ids would invent others, unless an interpolation says that this is a photo.
        as_labels = writing.labels or (picture.mode == "P" and writing.interpolation in (None, "nearest"))
        result = warp_labels(picture, warper, writing.fill) if as_labels else warp_photo(picture, warper)
        job.write_picture(task.output, result)
    job.write_extras(task, warper, picture.rgb, result.rgb)
