"""Opening video, and taking still pictures from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.views import check_size


@dataclass(frozen=True)
class Display:
    """How stored frames are shown: stretched to square pixels, then turned or mirrored."""

    stored: tuple[int, int]
    pixel_aspect: Fraction
    matrix: tuple[int, ...] | None  # FFmpeg's display matrix

    @property
    def turn(self) -> np.ndarray:
        """The (2, 2) matrix of 0 and +-1 that takes stored offsets from the middle to displayed ones."""
        return np.eye(2) if self.matrix is None else np.round(np.reshape(self.matrix, (3, 3))[:2, :2].T / 65536)

    @property
    def size(self) -> tuple[int, int]:
        width, height = np.abs(self.turn) @ (round(self.stored[0] * self.pixel_aspect), self.stored[1])
        return int(width), int(height)

    def from_stored(self) -> np.ndarray:
        """Return the (3, 3) affine map from stored pixels to displayed ones."""
        linear = self.turn * (np.abs(self.turn.T) @ self.size / self.stored)
        offset = (np.array(self.size) - 1) / 2 - linear @ (np.array(self.stored) - 1) / 2
        return np.vstack([np.column_stack([linear, offset]), [0, 0, 1]])


@dataclass(frozen=True)
class Video:
    path: Path
    container: Any
    stream: Any
    first: Any  # its first frame, which alone states the rotation and the true pixel format
    display: Display

    @property
    def origin(self) -> float:
        """The time of the first frame, which users call zero."""
        return float(self.first.time or 0)

    @property
    def seconds(self) -> float:
        if self.stream.duration:
            return float(self.stream.duration * self.stream.time_base)
        return (self.container.duration or 0) / av.time_base

    def seek(self, seconds: float) -> None:
        """Go to the keyframe at or before `seconds`."""
        self.container.seek(int((self.origin + seconds) / self.stream.time_base), stream=self.stream)

    def still(self, seconds: float) -> np.ndarray:
        """Return the first frame from `seconds` on, or the last one, as displayed uint8 RGB."""
        self.seek(seconds)
        frame = self.first
        for frame in self.container.decode(self.stream):
            if frame.time is None or frame.time >= self.origin + seconds - 1e-6:
                break
        return self._displayed(frame)

    def stills(self, count: int, start: float = 0, end: float | None = None) -> Iterator[np.ndarray]:
        """Yield frames spread evenly over the range. Keyframes, the cheapest, serve where they are dense enough."""
        end, previous = min(self.seconds, self.seconds if end is None else end), None
        span = max(end - start, 0) / count
        for index in range(count):
            self.seek(start + (index + 0.5) * span)
            for frame in self.container.decode(self.stream):
                if frame.time is None or frame.time - self.origin >= start + (index - 0.5 * bool(index)) * span - 1e-6:
                    if frame.pts is None or frame.pts != previous:
                        yield self._displayed(frame)
                    previous = frame.pts
                    break

    def _displayed(self, frame: Any) -> np.ndarray:
        image = frame.to_ndarray(format="rgb24")
        if self.display.matrix is None and self.display.pixel_aspect == 1:
            return image
        return cv2.warpAffine(image, self.display.from_stored()[:2], self.display.size, borderMode=cv2.BORDER_REPLICATE)


@contextmanager
def open_video(path: Path) -> Iterator[Video]:
    """Open a clip. FFmpeg's errors inside the block become errors that name the file."""
    try:
        with av.open(str(path.absolute())) as container:
            if not container.streams.video:
                raise FisheyeError(f"{path}: holds no video")
            index = container.streams.best("video").index
            check_size(container.streams[index].width or 1, container.streams[index].height or 1, path)
            first = next(container.decode(container.streams[index]), None)
        if first is None:
            raise FisheyeError(f"{path}: holds no frame that can be decoded")
        with av.open(str(path.absolute())) as container:  # not every format seeks to its start
            stream, side = container.streams[index], first.side_data.get("DISPLAYMATRIX")
            stream.thread_type = "AUTO"
            matrix = tuple(np.frombuffer(bytes(side), np.int32).tolist()) if side else None
            display = Display((first.width, first.height), Fraction(stream.sample_aspect_ratio or 1), matrix)
            yield Video(path, container, stream, first, display)
    except av.FFmpegError as error:
        raise FisheyeError(f"{path}: cannot be read as video ({error.strerror})") from error
