"""Pictures, folders and video, beside OpenCV and ffmpeg."""

import compileall
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from skimage import data

import fisheyerec
from fisheyerec.data.procedural import draw_scene
from fisheyerec.geometry.arrays import pixel_grid
from fisheyerec.geometry.lens_models.dual_fisheye import DualFisheye, Half
from fisheyerec.geometry.lenses import MODELS
from fisheyerec.geometry.rotations import rotation_matrix
from fisheyerec.io.lens_writing import lens_text
from scripts.benchmark.timing import compare, race, show

COMMAND = [sys.executable, "-m", "fisheyerec"]
LENS = "equidistant:150:diagonal"
FOLDER_LOOP = """
import sys, pathlib, cv2, numpy as np
width, height, focal, view = map(float, sys.argv[3:])
K, P = (np.array([[f, 0, (width - 1) / 2], [0, f, (height - 1) / 2], [0, 0, 1]]) for f in (focal, view))
maps = cv2.fisheye.initUndistortRectifyMap(K, np.zeros(4), np.eye(3), P, (int(width), int(height)), cv2.CV_32FC1)
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    cv2.imwrite(f"{sys.argv[2]}/{path.name}", cv2.remap(cv2.imread(str(path)), *maps, cv2.INTER_LINEAR))
"""


@cache
def picture(width: int, height: int) -> np.ndarray:
    """A drawn room through the lens, with a photo's texture over it so that codecs and edge finders have work."""
    lens = fisheyerec.load_lens(LENS, (1280, round(1280 * height / width)))
    room = draw_scene(lens.unproject(pixel_grid(lens.width, lens.height))[0] @ rotation_matrix(30, -5, 0).T, 4)[0]
    texture = np.tile(data.gravel(), (height // 512 + 1, width // 512 + 1))[:height, :width, None].repeat(3, 2)
    return cv2.addWeighted(cv2.resize(room, (width, height)), 0.88, texture, 0.12, 0)


def _undistort_image(width: int, height: int) -> partial:
    lens = fisheyerec.load_lens(LENS, (width, height))
    source, view = (
        np.array([[c.fx, 0, c.cx], [0, c.fy, c.cy], [0, 0, 1]]) for c in (lens, fisheyerec.Rectifier(lens).camera)
    )
    return partial(cv2.fisheye.undistortImage, picture(width, height), source, np.array(lens.k), Knew=view)


def start(folder: Path) -> None:
    compileall.compile_dir(Path(fisheyerec.__file__).parent, quiet=1)  # as pip does, and has done for the peer
    cv2.imwrite(str(folder / "photo.jpg"), picture(1920, 1080))
    jobs = {
        "Blind `rectify` of a 2 MP JPEG": ["rectify", str(folder / "photo.jpg"), "--overwrite"],
        "The same with `--upright`": ["rectify", str(folder / "photo.jpg"), "--overwrite", "--upright"],
        "`--help`": ["--help"],
        "A usage error": ["rectify", "--nope"],
    }
    *ours, peer = race(
        [*(COMMAND + job for job in jobs.values()), [sys.executable, "-c", "import torch, torchvision"]], 5
    )
    for name, own in zip(jobs, ours, strict=True):
        show(f"{name}, whole process; importing torch and torchvision", own, peer)


def calibration(_folder: Path) -> None:
    ours, peer = race([partial(fisheyerec.calibrate, picture(1920, 1080)), _undistort_image(1920, 1080)], 9)
    show("`calibrate`, 2 MP; fifteen `undistortImage` at 1080p", ours, (15 * peer[0], 0))


def pictures(_folder: Path) -> None:
    for size, rounds in (((640, 480), 41), ((1920, 1080), 21), ((6000, 4000), 5)):
        ours = partial(fisheyerec.rectify, picture(*size), fisheyerec.load_lens(LENS, size))
        compare(
            "One {}x{} picture, map included; `undistortImage`".format(*size), ours, _undistort_image(*size), rounds
        )


def lens_models(_folder: Path) -> None:
    """The same lens in each model, so that only the model differs."""
    wide, ordinary = (fisheyerec.load_lens(f"equidistant:{fov}", (1920, 1080)) for fov in (150, 90))
    lenses = [kind.fit(wide, kind.counts[0]) for kind in MODELS.values() if kind.names and not kind.ordinary]
    lenses += [ordinary.converted(name) for name in ("radial", "brown_conrady")]
    for warp in (fisheyerec.rectify, fisheyerec.distort):
        for lens in lenses:
            ours, peer = (
                partial(warp, picture(1920, 1080), one) for one in (lens, ordinary if lens.ordinary else wide)
            )
            compare(f"`{warp.__name__}` at 1080p through `{lens.model}`; through `opencv_fisheye`", ours, peer, 9)


def folders(folder: Path) -> None:
    for size, count in (((1920, 1080), 500), ((640, 480), 500), ((6000, 4000), 8)):
        source, output = (folder / f"{name}{size[0]}" for name in ("in", "out"))
        source.mkdir()
        output.mkdir()
        encoded, lens = cv2.imencode(".jpg", picture(*size))[1], fisheyerec.load_lens(LENS, size)
        for index in range(count):
            (source / f"{index}.jpg").write_bytes(encoded)
        ours = [*COMMAND, "rectify", str(source), "-o", str(output), "--lens", LENS, "--overwrite"]
        loop = [
            sys.executable,
            "-c",
            FOLDER_LOOP,
            *map(str, (source, output, *size, lens.fx, fisheyerec.Rectifier(lens).camera.fx)),
        ]
        compare("{} JPEGs of {}x{}; an OpenCV loop".format(count, *size), ours, loop, 3, 0)


def video(folder: Path) -> None:
    cv2.imwrite(str(folder / "still.png"), picture(2048, 1152))
    v360 = lens_text(fisheyerec.load_lens(LENS, (1920, 1080)), "ffmpeg").strip()
    for frames in (60, 400):
        pan = "crop=1920:1080:64+60*sin(n/20):36+30*cos(n/15)"
        _race_video(f"{frames} frames of 1080p", folder, pan, frames, LENS, v360)


def stitching(folder: Path) -> None:
    """The second circle is darker, so that matching the exposure has work too."""
    lens = fisheyerec.load_lens("equidistant:195:circle", (1920, 1920))
    first, second = (replace(lens, width=3840, cx=lens.cx + shift) for shift in (0, 1920))
    dual = DualFisheye.of(Half.of(first, np.eye(3)), Half.of(second, rotation_matrix(180, 0, 0)))
    fisheyerec.write_lens(dual, folder / "lens.json")
    circle = picture(1920, 1920)
    cv2.imwrite(str(folder / "still.png"), np.hstack([circle, cv2.convertScaleAbs(circle[:, ::-1], alpha=0.9)]))
    v360 = "v360=dfisheye:equirect:ih_fov=195:iv_fov=195:w=3840:h=1920"
    _race_video("Stitching 200 frames of 3840x1920", folder, "null", 200, str(folder / "lens.json"), v360)


def _race_video(title: str, folder: Path, motion: str, frames: int, lens: str, v360: str) -> None:
    """Make a clip of the folder's still.png, and rectify it."""
    if not shutil.which("ffmpeg"):
        print(f"| {title}: skipped, since ffmpeg is not installed | | | | |")
        return
    ffmpeg, clip, output = ["ffmpeg", "-v", "error", "-y"], str(folder / "in.mp4"), str(folder / "out.mp4")
    making = f"-vf format=yuv420p,loop=-1:1,{motion} -frames:v {frames} -preset veryfast -crf 18".split()
    subprocess.run([*ffmpeg, "-i", str(folder / "still.png"), *making, clip], check=True)
    ours = [*COMMAND, "rectify", clip, "-o", output, "--lens", lens, "--overwrite", "--preset=ultrafast", "--crf=17"]
    peer = [*ffmpeg, "-i", clip, "-preset", "ultrafast", "-crf", "17"]
    copy = [sys.executable, "-m", "scripts.benchmark.plain_transcode", clip, output]
    whole, filtered, own_plain, plain = race([ours, [*peer, "-vf", v360, output], copy, [*peer, output]], 3, 0)
    show(f"{title}, whole process; ffmpeg `v360`", whole, filtered)
    added = ((whole[0] - own_plain[0]) / frames, 0), ((filtered[0] - plain[0]) / frames, 0)
    show("The same, time per frame over each one's plain transcode", *added)
