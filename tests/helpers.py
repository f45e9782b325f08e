"""Scenes and files that the tests make for themselves."""

from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from fisheyerec import Fisheye
from fisheyerec.cli.hydra_config import compose_config
from fisheyerec.data.procedural import draw_scene
from fisheyerec.geometry.arrays import pixel_grid
from fisheyerec.geometry.lenses import MODELS
from fisheyerec.geometry.rotations import rotation_matrix
from fisheyerec.geometry.tabulated import Tabulated

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the measuring data beside the checkout")
WIDE = Fisheye(640, 480, 275.0, 275.0, 323.0, 236.0, (0.02, -0.003, 0.0, 0.0))
CIRCULAR = Fisheye(600, 600, 160.0, 160.0, 310.0, 288.0, (-0.02, 0.0, 0.0, 0.0), 95.0)
FRAME = (640, 480, 250.0, 252.0, 318.0, 243.0)
COEFFICIENTS = {
    "opencv_fisheye": (0.05, -0.01, 0.003, -0.0004),
    "radial": (0.2, -0.03, 0.01),
    "brown_conrady": (-0.1, 0.03, 0.001, -0.002, 0.001, 0.05, 0.01, 0.001, 0.002, -0.0002, 0.001, 0.0003, 0.01, -0.005),
    "division": (-0.25,),
    "double_sphere": (-0.2, 0.57),
    "ucm": (0.6,),
    "eucm": (0.6, 1.05),
    "mei": (0.8, -0.05, 0.01, 0.001, -0.002),
    "fov": (0.9,),
    "scaramuzza": (0.0, -0.35, 0.05, -0.04),
    "woodscape": (-0.09, 0.14, -0.02),
    "thin_prism_fisheye": (0.03, -0.01, 0.001, -0.002, 0.002, -0.0003, 0.001, 0.002),
    "fisheye624": (0.03, -0.01, 0.002, -0.0003, 1e-5, 1e-6, 0.001, -0.002, 0.001, -0.0002, 0.002, 0.0001),
}
EXAMPLES = {name: kind(*FRAME, COEFFICIENTS.get(name, ())) for name, kind in MODELS.items() if kind.fittable}
TINY = ["data.size=64", "data.view_size=64", "base_weights=null", "batch_size=2", "device=cpu", "validation_samples=0"]
TINY += ["mixed_precision=false"]


@cache
def photograph(lens, seed=1, yaw=25.0, surround=0):
    """A drawn room as `lens` sees it, in uint8 RGB."""
    large = lens.resized(2 * lens.width, 2 * lens.height)
    rays, valid = (Tabulated.of(large) if isinstance(large, Fisheye) else large).unproject(pixel_grid(*large.size))
    image = draw_scene(rays @ rotation_matrix(yaw, -8, 3).T, seed)[0]
    image[~valid] = surround
    image = cv2.resize(cv2.GaussianBlur(image, (0, 0), 0.8), (lens.width, lens.height), interpolation=cv2.INTER_AREA)
    image.flags.writeable = False
    return image


def smooth_noise(width=96, height=64, channels=3, dtype=np.uint8):
    small = np.random.default_rng(0).random((6, 8, channels), np.float32)
    return (cv2.resize(small, (width, height)) * np.iinfo(dtype).max).astype(dtype)


def save_picture(name, pixels=None, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(smooth_noise() if pixels is None else pixels).save(name, **options)
    return Path(name)


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif.update({Base.Make: "Maker", Base.Orientation: orientation, IFD.GPSInfo: {1: "N", 2: (48.0, 8.0, 3.0)}})
    exif[IFD.Exif] = {
        Base.DateTimeOriginal: "2020:01:02 03:04:05",
        Base.FocalLength: 3.0,
        Base.FocalLengthIn35mmFilm: 16,
    }
    return exif


def psnr(a, b):
    return 10 * np.log10(255**2 / (np.mean((a.astype(float) - b) ** 2) + 1e-12))


def train_config(*overrides):
    from fisheyerec.training.config import TrainConfig

    return TrainConfig.from_dict(compose_config("train", [*TINY, *overrides]))


def write_clip(path, images, times=None, codec="libx264", pix_fmt="yuv420p", audio=0, prepare=None):
    """Encode RGB `images` at `times` in milliseconds, with `audio` tracks of tone."""
    times = times or [40 * i for i in range(len(images))]
    with av.open(str(path), "w") as output:
        options = {"libx264": {"crf": "10"}, "libx265": {"x265-params": "log-level=none"}}.get(codec, {})
        stream = output.add_stream(codec, 25, options)
        context = stream.codec_context
        context.height, context.width = images[0].shape[:2]
        context.pix_fmt = pix_fmt
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        tracks = [output.add_stream("aac", 8000, layout="mono") for _ in range(audio)]
        if prepare:
            prepare(output, stream)
        for image, time in zip(images, times, strict=True):
            frame = av.VideoFrame.from_ndarray(np.array(image), "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
        for number, track in enumerate(tracks):
            tone = np.sin(np.arange(8 * times[-1], dtype=np.float32) * 0.2 * (number + 1))
            sound = av.AudioFrame.from_ndarray(tone[None], "fltp", "mono")
            sound.sample_rate, sound.pts = 8000, 0
            output.mux(track.encode(sound) + track.encode(None))
    return path


def read_frames(path):
    with av.open(str(path)) as container:
        return list(container.decode(video=0))
