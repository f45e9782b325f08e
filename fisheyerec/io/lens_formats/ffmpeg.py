"""An ffmpeg filter that rectifies: `v360` for an ideal, centred lens, and `remap` with two map files otherwise."""

import re
from pathlib import Path

import numpy as np

from fisheyerec.geometry.arrays import outline, rays_at
from fisheyerec.geometry.lens_models import Pinhole
from fisheyerec.geometry.lenses import Lens
from fisheyerec.geometry.maps import Map
from fisheyerec.geometry.rotations import is_turned
from fisheyerec.geometry.views import view_warp
from fisheyerec.geometry.warp import Warp, in_frame
from fisheyerec.io.lens_formats.common import Files, Target

# v360's name for each ideal lens, and its angle at a radius in focal lengths.
V360_INPUTS = {
    "fisheye": lambda radius: radius,
    "equisolid": lambda radius: 2 * np.arcsin(np.minimum(radius / 2, 1)),
    "sg": lambda radius: 2 * np.arctan(radius / 2),
}
V360_WIDEST, V360_TOLERANCE = 359.9, 0.1  # degrees, and pixels
BLANK = 65535
# remap takes no subsampled colour. Selecting its result from beside the untouched input restores the input's format.
REMAP = "[in]split[moved][kept];[moved]scale[full];[full][x][y]remap,scale[done];[done][kept]streamselect=map=0"


def write(lens: Lens, target: Target) -> Files:
    warp = view_warp(lens, target.view)
    if text := _v360(lens, warp):
        return {target.path: f"{text}\n".encode()}
    positions = Map(warp.locate, *warp.target.size, lens.size).dense().round()
    positions[~in_frame(positions, *lens.size)] = BLANK
    header, text = "P5\n{} {}\n65535\n".format(*warp.target.size).encode(), ""
    files: dict[Path | None, bytes] = {}
    for index, axis in enumerate("xy"):
        file = target.beside(f"_{axis}.pgm", "ffmpeg").resolve()
        files[file] = header + positions[..., index].astype(">u2").tobytes()
        text += f"movie=filename={_escaped(str(file))}:format_name=pgm_pipe[{axis}];"
    return files | {target.path: f"{text}{REMAP}\n".encode(errors="surrogateescape")}


def _v360(lens: Lens, warp: Warp) -> str | None:
    view = warp.target
    centred = (view.cx, view.cy) == ((view.width - 1) / 2, (view.height - 1) / 2)
    if not (isinstance(view, Pinhole) and centred and not is_turned(warp.rotation)) or warp.insets or lens.sees_all:
        return None
    if not warp.locate(outline(*view.size, 33))[1].all() and lens.max_theta_deg is None:
        return None  # v360 would not stop at the fold
    # v360 wants the angle across the frame, which a frame far wider than its image circle does not have.
    circle = 2 * lens.mean_radius(np.array([lens.frame_theta])).item() * np.array([lens.fx, lens.fy])
    width, height = (lens.size - 4 * ((lens.size - circle).clip(0) // 4)).astype(int).tolist()
    crop = "" if (width, height) == lens.size else f"crop={width}:{height},"
    for name, angle_at in V360_INPUTS.items():
        across, down = np.degrees(2 * angle_at(np.array([width / lens.fx, height / lens.fy]) / 2))
        if max(across, down) < V360_WIDEST and _is_ideal(lens, name):
            wide, high = np.degrees(2 * np.arctan(np.array(view.size) / 2 / view.fx))
            angles = f"ih_fov={across:.4f}:iv_fov={down:.4f}:h_fov={wide:.4f}:v_fov={high:.4f}"
            return f"{crop}v360=input={name}:output=flat:{angles}:w={view.width}:h={view.height},setsar=1"
    return None


def _is_ideal(lens: Lens, name: str) -> bool:
    rays = lens.sample_rays()
    x, y = ((lens.project(rays)[0] - (np.array(lens.size) - 1) / 2) / (lens.fx, lens.fy)).T
    theta, turn = V360_INPUTS[name](np.hypot(x, y)), np.arctan2(y, x)
    return bool(np.abs(rays_at(theta, turn) - rays).max() * lens.fx < V360_TOLERANCE)


def _escaped(text: str) -> str:
    """Escape once for the filter's option and once for the graph, so that a file name stays a file name."""
    return re.sub(r"([\\'\[\],;\s])", r"\\\1", re.sub(r"([\\':\s])", r"\\\1", text))
