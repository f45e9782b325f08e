"""Which files are pictures and which are video."""

from collections.abc import Collection
from pathlib import Path

PICTURE_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF", ".webp": "WEBP"}
VIDEO_SUFFIXES = {".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".ts"}
LENS_FORMATS = ("json", "opencv", "colmap", "ros", "kalibr", "gyroflow", "ffmpeg")


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def find_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """List matching files at any depth, in order. Hidden ones, such as macOS's `._` files, are not pictures."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def find_pictures(folder: Path) -> list[Path]:
    return find_files(folder, PICTURE_FORMATS)
