"""Warping video frames plane by plane, in their own pixel format and stored orientation."""

from dataclasses import replace
from typing import Any

import av
import cv2
import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.io.video_reading import Video
from fisheyerec.io.video_writing import COLOUR_TAGS
from fisheyerec.rectification.resampler import Resampler
from fisheyerec.rectification.warper import Warper

FULL_RANGE = 2


class FrameWarper:
    def __init__(self, warper: Warper, video: Video) -> None:
        source, first = video.display, video.first
        if first.interlaced_frame:
            raise FisheyeError(f"{video.path}: is interlaced, and warping would mix its fields; deinterlace it first")
        width, height = np.abs(source.turn.T) @ warper.size
        self.size = round(int(width) / source.pixel_aspect), int(height)
        self.path, self.source_size = video.path, source.stored
        planar = first.format.name.startswith(("yuv", "gbr", "gray")) and not first.format.name.endswith("be")
        deep = "16le" if first.format.components[0].bits > 8 else ""
        self.format = first.format if planar else av.VideoFormat(("gbrp" if first.format.is_rgb else "yuv444p") + deep)
        self.bits = self.format.components[0].bits
        step = np.array([4 // self.format.chroma_width(4), 4 // self.format.chroma_height(4)])
        if (self.size % step).any() and self.size != source.stored:
            raise FisheyeError(f"{video.path}: {self.format.name} video needs an even --size")
        full = first.color_range == FULL_RANGE or self.format.is_rgb or self.format.name.startswith(("yuvj", "gray"))
        to_output, from_source = replace(source, stored=self.size).from_stored(), np.linalg.inv(source.from_stored())

        def resampler(step: np.ndarray) -> Resampler:
            # Video puts a chroma sample at the left of its block, and JPEG in the middle.
            left = (step[0] - 1) / 2 if video.stream.codec_context.name == "mjpeg" else 0
            siting = np.array([[step[0], 0, left], [0, step[1], (step[1] - 1) / 2], [0, 0, 1]])
            before, after = to_output @ siting, np.linalg.inv(siting) @ from_source

            def locate(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
                located, valid = warper.locate(pixels @ before[:2, :2].T + before[:2, 2])
                return located @ after[:2, :2].T + after[:2, 2], valid

            size, source_size = (tuple((-(-np.array(sides) // step)).tolist()) for sides in (self.size, source.stored))
            return Resampler(locate, size, source_size, warper.interpolation, warper.literal)

        luma = resampler(np.ones(2, int))
        chroma = resampler(step) if step.max() > 1 else luma
        black, grey = 0 if full else 16 << (self.bits - 8), 0 if self.format.is_rgb else 1 << (self.bits - 1)
        self.planes = [(luma, black), (chroma, grey), (chroma, grey), (luma, 0)]
        self.results: list[Any] = []
        self.buffers: dict[tuple[Resampler, int], tuple[Any, Any]] = {}
        self.overshoots = warper.interpolation in ("bicubic", "lanczos") and 8 < self.bits < 16

    def __call__(self, frames: list[Any]) -> list[Any]:
        """Warp several frames at once: OpenCV samples four channels in little more time than one."""
        for frame in frames:
            if (frame.width, frame.height) != self.source_size:
                raise FisheyeError(
                    f"{self.path}: its resolution changes at {frame.time:.2f} s, so one lens cannot serve"
                )
        sources = [one if one.format.name == self.format.name else one.reformat(format=self.format) for one in frames]
        self.results += [av.VideoFrame(*self.size, self.format.name) for _ in frames[len(self.results) :]]
        results = self.results[: len(frames)]
        for frame, result in zip(frames, results, strict=True):
            result.make_writable()  # reuses its memory, unless the encoder still holds it
            for tag in COLOUR_TAGS:
                setattr(result, tag, getattr(frame, tag))
        for index, (resampler, fill) in enumerate(self.planes[: len(sources[0].planes)]):
            before, after = ([self._view(one.planes[index]) for one in group] for group in (sources, results))
            packed, warped = self.buffers.get((resampler, len(frames)), (None, None))
            packed = cv2.merge(before, packed)
            warped = resampler(packed, fill, warped)
            if self.overshoots:
                np.minimum(warped, (1 << self.bits) - 1, out=warped)
            cv2.split(warped, after)
            self.buffers[resampler, len(frames)] = packed, warped
        return results

    def _view(self, plane: Any) -> np.ndarray:
        dtype = np.dtype(np.uint8 if self.bits <= 8 else np.uint16)
        return np.ndarray((plane.height, plane.width), dtype, plane, strides=(plane.line_size, dtype.itemsize))
