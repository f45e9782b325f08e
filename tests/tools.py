"""FFmpeg's and ExifTool's commands, which make test inputs and check outputs without any of our code."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import av
import numpy as np
import pytest

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")
RATE, DIGITS = 25, (56, 72)  # the columns at which a numbered frame shows its two hexadecimal digits


def ffmpeg(arguments, stdin=None):
    command = ["ffmpeg", "-v", "error", "-y", *shlex.split(arguments)]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout


def numbered_clip(name, options="", frames=100, audio=None, size=(128, 96)):
    """Encode frames that each show their own number, in a way that survives a warp and lossy codecs."""
    numbers, images = np.arange(frames)[:, None, None], np.empty((frames, size[1], size[0]), np.uint8)
    images[..., : size[0] // 2], images[..., size[0] // 2 :] = 16 + 14 * (numbers // 16), 16 + 14 * (numbers % 16)
    sound = f"-f lavfi -i sine=440:r=48000:d={frames / RATE} -c:a {audio}" if audio else ""
    pixel_format = "" if "pix_fmt" in options else "-pix_fmt yuv420p"
    source = f"-f rawvideo -pix_fmt gray -s {size[0]}x{size[1]} -r {RATE} -i -"
    ffmpeg(f"{source} {sound} {pixel_format} {options} {name}", images.tobytes())
    return Path(name)


def frame_number(image):
    row = np.asarray(image)[len(np.asarray(image)) // 2, :, 1]
    high, low = (round((int(row[len(row) * column // 128]) - 16) / 14) for column in DIGITS)
    return 16 * high + low


def frame_numbers(path):
    with av.open(str(path)) as container:
        return [frame_number(frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def audio_seconds(path):
    with av.open(str(path)) as container:
        return sum(frame.samples / frame.sample_rate for frame in container.decode(audio=0))


def ffprobe(path, entries="-show_streams -show_format"):
    command = ["ffprobe", "-v", "error", "-of", "json", *entries.split(), str(path)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def set_tags(path, *assignments):
    subprocess.run(["exiftool", "-q", "-overwrite_original", *assignments, str(path)], check=True)


def tags(path):
    """Return every tag by `Group:Name`, with ExifTool's warnings about the file's structure."""
    command = ["exiftool", "-json", "-a", "-G1", "-n", "-all", "-warning", "-validate", str(path)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)[0]
