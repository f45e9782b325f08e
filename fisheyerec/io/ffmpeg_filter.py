"""An ffmpeg filter that rectifies: `v360` for an ideal, centred lens, and `remap` with two map files otherwise."""

import math
import re
from pathlib import Path

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.conversion import frame_theta
from fisheyerec.geometry.lenses import Lens, Pinhole
from fisheyerec.geometry.views import View, view_warp
from fisheyerec.geometry.warp import Map, Warp, in_frame

# v360's name for each ideal lens, and its angle at a radius in focal lengths.
V360_INPUTS = {
    "fisheye": lambda radius: radius,
    "equisolid": lambda radius: 2 * np.arcsin(np.minimum(radius / 2, 1)),
    "sg": lambda radius: 2 * np.arctan(radius / 2),
}
BLANK = 65535


def ffmpeg_filter(lens: Lens, view: View, path: Path | None) -> tuple[str, dict[Path, bytes]]:
    """Return the filter's text, and the map files that it reads, which lie beside `path`."""
    warp = view_warp(lens, view)
    if text := _v360(lens, warp):
        return text, {}
    if path is None:
        raise FisheyeError("ffmpeg needs map files for this lens; name the filter's file with -o")
    width, height = warp.target.width, warp.target.height
    positions = Map(warp.locate, width, height, (lens.width, lens.height)).dense().round()
    positions[~in_frame(positions, lens.width, lens.height)] = BLANK
    header, files, text = f"P5\n{width} {height}\n65535\n".encode(), {}, ""
    for index, axis in enumerate("xy"):
        file = path.with_name(f"{path.stem}_{axis}.pgm").resolve()
        files[file] = header + positions[..., index].astype(">u2").tobytes()
        text += f"movie=filename={_escaped(str(file))}:format_name=pgm_pipe[{axis}];"
    return text + "[in][x][y]remap\n", files


def _v360(lens: Lens, warp: Warp) -> str | None:
    view = warp.target
    centred = math.hypot(lens.cx - (lens.width - 1) / 2, lens.cy - (lens.height - 1) / 2) < 0.1
    if not (centred and isinstance(view, Pinhole) and np.allclose(warp.rotation, np.eye(3))):
        return None
    theta = np.linspace(0, frame_theta(lens), 50)
    for name, angle_at in V360_INPUTS.items():
        if np.abs(angle_at(lens.radius_at(theta)) - theta).max() * lens.fx < 0.1:
            across, down = np.degrees(2 * angle_at(np.array([lens.width / lens.fx, lens.height / lens.fy]) / 2))
            wide, high = np.degrees(2 * np.arctan(np.array([view.width, view.height]) / 2 / view.fx))
            return (
                f"v360=input={name}:output=flat:ih_fov={across:.4f}:iv_fov={down:.4f}:h_fov={wide:.4f}:v_fov={high:.4f}"
                f":w={view.width}:h={view.height},setsar=1\n"
            )
    return None


def _escaped(text: str) -> str:
    """Escape once for the filter's option and once for the graph, so that a file name stays a file name."""
    return re.sub(r"([\\'\[\],;\s])", r"\\\1", re.sub(r"([\\':\s])", r"\\\1", text))
