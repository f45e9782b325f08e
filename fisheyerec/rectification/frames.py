"""Warping video frames plane by plane, in their own pixel format and stored orientation."""

from dataclasses import replace

import cv2
import numpy as np
from av import VideoFormat, VideoFrame
from av.video.plane import VideoPlane

from fisheyerec.errors import FisheyeError
from fisheyerec.io.video_encoders import COLOUR_TAGS, bits, has_alpha, is_full_range
from fisheyerec.io.video_reading import Video
from fisheyerec.rectification.resampler import Plane, Resampler
from fisheyerec.rectification.warper import Warper

# Where a chroma sample lies in its block, across and down from 0 to 1, by FFmpeg's number for that place.
CHROMA_PLACES = {1: (0, 0.5), 2: (0.5, 0.5), 3: (0, 0), 4: (0.5, 0), 5: (0, 1), 6: (0.5, 1)}
USUAL_PLACE = CHROMA_PLACES[1]


class FrameWarper:
    def __init__(self, warper: Warper, video: Video) -> None:
        source, first = video.display, video.first
        width, height = np.abs(source.turn.T) @ warper.size
        self.size = round(int(width) / source.pixel_aspect), int(height)
        self.path, self.source_size = video.path, source.stored
        self.format = _planar(first.format)
        self.bits = bits(self.format)
        step = np.array([4 // self.format.chroma_width(4), 4 // self.format.chroma_height(4)])
        if source.pixel_aspect != 1 and warper.size != source.size:
            self.size = self.size[0] + self.size[0] % step[0].item(), self.size[1]  # the user gave no stored width
        if (self.size % step).any() and self.size != source.stored:
            raise FisheyeError(f"{video.path}: {self.format.name} video needs an even --size")
        to_output, from_source = replace(source, stored=self.size).from_stored(), np.linalg.inv(source.from_stored())

        def resampler(step: np.ndarray) -> Resampler:
            left, top = (step - 1) * CHROMA_PLACES.get(first.chroma_location, USUAL_PLACE)
            siting = np.array([[step[0], 0, left], [0, step[1], top], [0, 0, 1]])
            before, after = to_output @ siting, np.linalg.inv(siting) @ from_source
            size, source_size = (tuple((-(-np.array(sides) // step)).tolist()) for sides in (self.size, source.stored))
            return Resampler(warper.warp, warper.interpolation, warper.literal, Plane(size, source_size, before, after))

        luma = resampler(np.ones(2, int))
        chroma = resampler(step) if step.max() > 1 else luma
        black, grey = (
            0 if is_full_range(first) else 16 << (self.bits - 8),
            0 if self.format.is_rgb else 1 << (self.bits - 1),
        )
        self.planes = [(luma, black), (chroma, grey), (chroma, grey), (luma, 0)]
        self.results: list[VideoFrame] = []
        self.last_results: list[VideoFrame] = []  # they are being encoded while the next are made
        self.buffers: dict[tuple[Resampler, int], tuple[np.ndarray, np.ndarray]] = {}
        self.overshoots = warper.interpolation in ("bicubic", "lanczos") and 8 < self.bits < 16

    def __call__(self, frames: list[VideoFrame]) -> list[VideoFrame]:
        """Warp several frames at once: OpenCV samples four channels in little more time than one."""
        for frame in frames:
            if (frame.width, frame.height) != self.source_size:
                raise FisheyeError(
                    f"{self.path}: its resolution changes at {frame.time:.2f} s, so one lens cannot serve"
                )
        sources = [one if one.format.name == self.format.name else one.reformat(format=self.format) for one in frames]
        self.results, self.last_results = self.last_results, self.results
        self.results += [VideoFrame(*self.size, self.format.name) for _ in frames[len(self.results) :]]
        results = self.results[: len(frames)]
        for frame, result in zip(frames, results, strict=True):
            result.make_writable()  # reuses its memory, unless the encoder still holds it
            for tag in (*COLOUR_TAGS, "chroma_location"):
                setattr(result, tag, getattr(frame, tag))
        for index, (resampler, fill) in enumerate(self.planes[: len(sources[0].planes)]):
            before, after = ([self._view(one.planes[index]) for one in group] for group in (sources, results))
            packed, warped = self.buffers.get((resampler, len(frames)), (None, None))
            packed = cv2.merge(before, packed)
            warped = resampler(packed, fill, warped, scratch=True)
            if self.overshoots:
                np.minimum(warped, (1 << self.bits) - 1, out=warped)
            cv2.split(warped, after)
            self.buffers[resampler, len(frames)] = packed, warped
        return results

    def _view(self, plane: VideoPlane) -> np.ndarray:
        dtype = np.dtype(np.uint8 if self.bits <= 8 else np.uint16)
        return np.ndarray((plane.height, plane.width), dtype, plane, strides=(plane.line_size, dtype.itemsize))


def _planar(format: VideoFormat) -> VideoFormat:
    """Return `format`, or one that holds as much with a plane for each component."""
    if format.name.startswith(("yuv", "gbr", "gray")) and not format.name.endswith("be"):
        return format
    alpha, depth = "a" * has_alpha(format), "16le" * (bits(format) > 8)
    return VideoFormat(f"gbr{alpha}p{depth}" if format.is_rgb or format.has_palette else f"yuv{alpha}444p{depth}")
