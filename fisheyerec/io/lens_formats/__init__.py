"""One module for each kind of lens file, with its `read`, its `write`, or both. A new one needs a line here.

read(section: Section) -> Cameras              the cameras that it finds there; none if the file is another kind
write(lens: Lens, target: Target) -> Files     the content of each file that it makes
"""

from types import ModuleType
from typing import NamedTuple


class Format(NamedTuple):
    module: str
    title: str
    reads: bool = True
    writes: bool = True
    holds_a_view: bool = False  # it is a warp, not a lens

    def load(self) -> ModuleType:
        from importlib import import_module

        return import_module(f"{__name__}.{self.module}")


# By the name that `--format` takes. Readers are tried in this order.
FORMATS = {
    "json": Format("native", "our JSON"),
    "colmap": Format("colmap", "COLMAP"),
    "gyroflow": Format("gyroflow", "Gyroflow"),
    "ros": Format("ros", "ROS"),
    "opencv": Format("opencv", "OpenCV (K and D)"),
    "basalt": Format("basalt", "Basalt", writes=False),
    "kalibr": Format("kalibr", "Kalibr, EuRoC"),
    "vins": Format("vins", "VINS", writes=False),
    "nerfstudio": Format("nerfstudio", "nerfstudio"),
    "orbslam": Format("orbslam", "ORB-SLAM", writes=False),
    "ocamcalib": Format("ocamcalib", "OCamCalib", writes=False),
    "woodscape": Format("woodscape", "WoodScape", writes=False),
    "ffmpeg": Format("ffmpeg", "an ffmpeg filter", reads=False, holds_a_view=True),
    "stmap": Format("stmap", "STMap", reads=False, holds_a_view=True),
}
WRITTEN = tuple(name for name, format in FORMATS.items() if format.writes)
STATED_MODELS = {"fisheye": "opencv_fisheye", "brown-conrady": "brown_conrady"}  # what four coefficients may be
