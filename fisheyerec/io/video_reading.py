"""Reading a clip from any moment. Times are seconds from its first frame."""

import math
from collections.abc import Collection, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import av
import cv2
import numpy as np
from av import Packet, VideoFrame
from av.container import InputContainer
from av.video.stream import VideoStream

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.limits import check_size
from fisheyerec.io import containers
from fisheyerec.io.containers import fraction, open_container
from fisheyerec.io.decoding import Decoder, Item
from fisheyerec.io.display import Display

SAME_MOMENT = 1e-6  # seconds
FIRST_RUN_UP = 1.0  # seconds before the wanted moment at which a seek that overshot tries again
DECODE_THROUGH = 2.0  # seconds; up to this, decoding on is cheaper than seeking


@dataclass(frozen=True)
class Video:
    is_live: ClassVar[bool] = False

    path: Path | str  # a stream has only a name
    container: InputContainer  # only described here: every reading opens its own
    stream: VideoStream
    first: VideoFrame  # it alone states the rotation and the true pixel format
    display: Display

    @property
    def origin(self) -> float:
        """The timestamp of the first frame, which users call zero."""
        return float(self.first.time)

    @property
    def rate(self) -> Fraction:
        return containers.frame_rate(self.stream)

    @cached_property
    def seconds(self) -> float:
        return containers.stated_seconds(self.stream) or containers.measured_seconds(self.path)

    def read_from(
        self, seconds: float, tracks: Collection[int] = (), exact: bool = True
    ) -> Generator[Item, None, None]:
        """Yield frames, and the packets of other `tracks`, from `seconds` or earlier to the end.

        Without an index a seek can land past its moment, or nowhere. Then it is tried again from ever further back.
        Where timestamps are loose, only counting from the start gives `exact` times.
        """
        run_up = FIRST_RUN_UP if tracks else 0  # sound may be stored ahead of its picture
        seekable = containers.has_timestamps(self.container) and not (
            exact and containers.has_loose_timestamps(self.stream)
        )
        while seekable and seconds - run_up > 0:
            with open_container(self.path) as container:
                items = _decode(container, self.stream.index, tracks)
                opening = _seek(container, self.stream.index, self.origin + seconds - run_up, items)
                if opening and opening[-1].time <= self.origin + seconds - run_up / 2 + SAME_MOMENT:
                    yield from opening
                    yield from items
                    return
            run_up = max(2 * run_up, FIRST_RUN_UP)
        with open_container(self.path) as container:
            yield from _decode(container, self.stream.index, tracks)

    def still(self, seconds: float) -> np.ndarray:
        """Return the first frame from `seconds` on, or the last one, as displayed uint8 RGB."""
        frame = self.first
        with closing(self.read_from(seconds)) as frames:
            for frame in frames:
                if frame.time >= self.origin + seconds - SAME_MOMENT:
                    break
        return self._displayed(frame)

    def stills(self, count: int) -> Iterator[np.ndarray]:
        """Yield up to `count` different frames from across the clip. Keyframes, the cheapest, serve where they can."""
        span = self.seconds / count
        frames, latest = self.read_from(0), -math.inf
        for index in range(count):
            share_starts = index * span - SAME_MOMENT
            if latest >= share_starts + span:
                continue
            if span > DECODE_THROUGH:
                frames = self.read_from((index + 0.5) * span, exact=False)
            elif span * self.rate >= 2:
                share_starts += span / 2  # a clip often opens on black
            frame = next((one for one in frames if one.time - self.origin >= share_starts), None)
            if frame is None:
                break
            latest = frame.time - self.origin
            yield self._displayed(frame)
        if latest == -math.inf:
            yield self._displayed(self.first)

    def check_undamaged(self, item: Item) -> None:
        if item.is_corrupt or (isinstance(item, VideoFrame) and item.decode_error_flags):
            at = float((item.pts or 0) * item.time_base) - self.origin
            raise FisheyeError(f"{self.path}: the video is damaged at {max(at, 0):.1f} s")

    def _displayed(self, frame: VideoFrame) -> np.ndarray:
        self.check_undamaged(frame)
        image = frame.to_ndarray(format="rgb24")
        if frame.interlaced_frame:  # the first field alone shows one moment
            image = cv2.resize(image[::2], image.shape[1::-1])
        return self.display.show(image)


@contextmanager
def open_video(path: Path) -> Iterator[Video]:
    """Open a clip, and refuse one that is cut short."""
    with open_container(path) as container:
        stream = containers.video_stream(container)
        if stream is None:
            raise FisheyeError(f"{path}: holds no video")
        if stream.codec_context is None:
            raise FisheyeError(f"{path}: FFmpeg has no decoder for its video")
        check_size(stream.codec_context.width or 1, stream.codec_context.height or 1, path)
        first = next(_decode(container, stream.index, (), threaded=False), None)
        if first is None:
            raise FisheyeError(f"{path}: holds no frame that can be decoded")
        containers.check_whole(container, path)
        yield Video(path, container, stream, first, display_of(stream, first, path))


def display_of(stream: VideoStream, first: VideoFrame, name: Path | str) -> Display:
    check_size(first.width, first.height, name)
    side = first.side_data.get("DISPLAYMATRIX")
    matrix = tuple(np.frombuffer(bytes(side), np.int32).tolist()) if side else None
    return Display((first.width, first.height), fraction(stream.sample_aspect_ratio) or Fraction(1), matrix)


def _seek(container: InputContainer, index: int, timestamp: float, items: Iterator[Item]) -> list[Item]:
    """Seek, and return the `items` up to the first whole frame, or nothing if there is none."""
    packets = []
    with suppress(av.FFmpegError):
        stream = container.streams[index]
        container.seek(math.floor(timestamp / fraction(stream.time_base)), stream=stream)
        for item in items:
            if isinstance(item, Packet):
                packets.append(item)
            elif item.key_frame:
                return [*packets, item]
    return []


def _decode(container: InputContainer, index: int, tracks: Collection[int], threaded: bool = True) -> Iterator[Item]:
    decoder = Decoder(container.streams[index], tracks, threaded=threaded)
    for packet in container.demux():
        yield from decoder.decode(packet)
    yield from decoder.flush()
