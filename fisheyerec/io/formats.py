"""Which files are pictures and which are video. A file's content says what it is; a name says what to write."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from fisheyerec.errors import FisheyeError

PICTURE_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF", ".webp": "WEBP"}
PICTURE_FORMATS |= {".heic": "HEIF", ".heif": "HEIF", ".avif": "AVIF", ".bmp": "BMP"}
PICTURE_FORMATS |= {".pgm": "PNM", ".ppm": "PNM", ".pnm": "PNM"}
SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "WEBP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(avif|mif1.{4,24}avif)",
    "HEIF": rb"....ftyp(hei[cxms]|mif1)",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "PNM": rb"P[2356]\s",
}
VIDEO_MUXERS = {".mp4": "mp4", ".mov": "mov", ".m4v": "mp4", ".lrv": "mp4", ".insv": "mp4", ".3gp": "3gp"}
VIDEO_MUXERS |= {".mkv": "matroska", ".webm": "webm", ".avi": "avi", ".flv": "flv", ".wmv": "asf"}
VIDEO_MUXERS |= {".ts": "mpegts", ".mts": "mpegts", ".m2ts": "mpegts", ".mpg": "mpeg", ".mpeg": "mpeg"}
VIDEO_MUXERS |= {".h264": "h264", ".264": "h264", ".h265": "hevc", ".265": "hevc", ".hevc": "hevc"}
RAW_SUFFIXES = {".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2", ".pef", ".srw", ".gpr"}
CAMERA_RAW = "is a camera raw file; develop it to TIFF or JPEG first, with the lens correction off"
COMPANIONS = {".thm", ".xmp", ".txt", ".json", ".xml", ".yaml", ".csv", ".srt"}  # never inputs in a folder
HEADER_BYTES = 48
Kind = Literal["picture", "video"]


def format_of_content(header: bytes) -> str | None:
    """Name the picture format that starts with these bytes."""
    return next((name for name, pattern in SIGNATURES.items() if re.match(pattern, header, re.DOTALL)), None)


def format_of_file(path: Path) -> str | None:
    try:
        with path.open("rb", buffering=0) as file:
            return format_of_content(file.read(HEADER_BYTES))
    except OSError:
        return None


def kind_of_name(path: Path) -> Kind | None:
    suffix = path.suffix.lower()
    return "picture" if suffix in PICTURE_FORMATS else "video" if suffix in VIDEO_MUXERS else None


def kind_of_file(path: Path) -> Kind | None:
    """Look inside. A file that opens as neither goes by its name, so that the right reader reports it."""
    if path.suffix.lower() in RAW_SUFFIXES:
        return "picture"
    if path.is_file() and path.suffix.lower() not in (".mjpg", ".mjpeg") and format_of_file(path):
        return "picture"
    if kind_of_name(path) == "video" or not path.is_file():
        return kind_of_name(path)
    from fisheyerec.io.containers import holds_video  # FFmpeg takes long to load

    return "video" if holds_video(path) else kind_of_name(path)


def is_video(path: Path) -> bool:
    return kind_of_file(path) == "video"


def find_media(folder: Path, unreadable: Callable[[Path, str], None]) -> list[Path]:
    """List a folder's pictures and video. `unreadable` hears of each subfolder that cannot be listed."""
    files = _walk(folder, unreadable)
    return sorted(
        path for path in files if kind_of_name(path) or (path.suffix.lower() not in COMPANIONS and kind_of_file(path))
    )


def find_pictures(folder: Path) -> list[Path]:
    """List a data set's pictures, by their names."""

    def refuse(path: Path, reason: str) -> None:
        raise FisheyeError(f"{path}: {reason}")

    return sorted(path for path in _walk(folder, refuse) if kind_of_name(path) == "picture") if folder.is_dir() else []


def _walk(folder: Path, unreadable: Callable[[Path, str], None], above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield files at any depth, through links. Hidden ones, such as macOS's `._` files, are not pictures."""
    if (real := folder.resolve()) in above:
        return
    try:
        entries = [entry for entry in os.scandir(folder) if not entry.name.startswith(".")]
    except OSError as error:
        unreadable(folder, f"cannot list this folder ({error.strerror})")
        return
    for entry in entries:
        yield from _walk(Path(entry), unreadable, (*above, real)) if entry.is_dir() else [Path(entry)]
