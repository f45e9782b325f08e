"""Re-encoding a clip's picture, frame for frame, with its other tracks."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path

import av
from av import Packet, VideoFrame
from av.container import OutputContainer

from fisheyerec.errors import FisheyeError
from fisheyerec.io.atomic import atomic_path
from fisheyerec.io.containers import fraction
from fisheyerec.io.deinterlacing import deinterlaced
from fisheyerec.io.formats import VIDEO_MUXERS
from fisheyerec.io.video_encoders import Encoder, Encoding, changes, choose_encoder
from fisheyerec.io.video_reading import SAME_MOMENT, Item, Video
from fisheyerec.io.video_tracks import Track, add_tracks

FRAMES_AT_ONCE = 4
COARSEST_TICK = Fraction(1, 1000)  # seconds
Change = Callable[[list[VideoFrame]], list[VideoFrame]]
CLOCKED = ("mpegts", "mpeg")  # their timestamps are a broadcast clock's, which starts anywhere and wraps around


def transcode(
    video: Video,
    path: Path,
    size: tuple[int, int],
    change: Change,
    encoding: Encoding,
    report: Callable[[str], None],
    overwrite: bool = True,
) -> None:
    """Write `change(frames)`, of stored `size`, for each few frames. `report` hears of whatever else changes."""
    muxer = VIDEO_MUXERS[path.suffix.lower()]
    encoder = choose_encoder(video, size, encoding, muxer, path)
    for message in [*changes(encoder), *["it is deinterlaced"] * video.first.interlaced_frame]:
        report(message)
    # QuickTime's own tags, such as an iPhone's location, are written only on request.
    apple = muxer in ("mov", "mp4", "ipod") and any("." in key for key in video.container.metadata)
    options = {"movflags": "use_metadata_tags"} if apple else {}
    with atomic_path(path, overwrite) as scratch, av.open(scratch, "w", muxer, container_options=options) as output:
        picture = _PictureTrack(output, encoder, change)
        tracks = add_tracks(output, video, report)
        output.metadata.update(video.container.metadata)
        if not encoding.start and encoding.end is None:
            output.set_chapters(video.container.chapters())
        try:
            for item in deinterlaced(_in_range(video, tracks, encoding, muxer)):
                if isinstance(item, Packet):
                    output.mux(tracks[item.stream.index].packets(item))
                else:
                    picture.add(item)
            picture.finish()
            for track in tracks.values():
                output.mux(track.packets(None))
        except av.FFmpegError as error:  # reading reports its own
            raise FisheyeError(f"{path}: cannot write it ({error.strerror})") from error


class _PictureTrack:
    def __init__(self, output: OutputContainer, encoder: Encoder, change: Change) -> None:
        self.output, self.encoder, self.change = output, encoder, change
        self.stream, self.format = encoder.add_to(output), encoder.format
        self.time_base = fraction(self.stream.codec_context.time_base)
        # Frames stay this far apart, so that a container with a coarser clock loses none.
        self.least_step = math.ceil(min(COARSEST_TICK, 1 / encoder.video.rate / 2) / self.time_base)
        self.waiting: list[VideoFrame] = []
        self.durations: dict[int, int] = {}
        self.latest: int | None = None

    def add(self, frame: VideoFrame) -> None:
        self.waiting.append(frame)
        if len(self.waiting) == FRAMES_AT_ONCE:
            self._encode_waiting()

    def finish(self) -> None:
        if self.waiting:
            self._encode_waiting()
        if self.latest is None:
            video = self.encoder.video
            raise FisheyeError(f"{video.path}: has no frame in that time range; it is {video.seconds:.2f} s long")
        self._mux(self.stream.encode(None))

    def _encode_waiting(self) -> None:
        for source, changed in zip(self.waiting, self.change(self.waiting), strict=True):
            ticks = fraction(source.time_base) / self.time_base
            pts = round(source.pts * ticks)
            self.latest = pts if self.latest is None else max(pts, self.latest + self.least_step)
            self.durations[self.latest] = round(source.duration * ticks)
            frame = self.encoder.convert(changed, self.format)
            frame.pts, frame.time_base, frame.pict_type = self.latest, self.time_base, 0
            self._mux(self.stream.encode(frame))
        self.waiting = []

    def _mux(self, packets: list[Packet]) -> None:
        for packet in packets:
            packet.duration = self.durations.pop(packet.pts, 0) or packet.duration  # else the last frame has no length
            self.output.mux(packet)


def _in_range(video: Video, tracks: dict[int, Track], encoding: Encoding, muxer: str) -> Iterator[Item]:
    """Yield the frames and packets to write. An excerpt is moved to start at zero."""
    whole = not encoding.start and encoding.end is None
    start = video.origin + encoding.start
    end = math.inf if encoding.end is None else video.origin + encoding.end
    shift = start
    if whole:
        clocked = video.container.format.name in CLOCKED and (muxer not in CLOCKED or video.origin < 0)
        start, shift = -math.inf, video.container.start_time / av.time_base if clocked else 0
    unfinished = {video.stream.index} | {index for index, track in tracks.items() if track.stream.type == "audio"}
    for item in video.read_from(encoding.start, tracks):
        time_base = fraction(item.time_base)
        time = float(item.pts * time_base)
        if time >= end - SAME_MOMENT:
            unfinished.discard(item.stream.index if isinstance(item, Packet) else video.stream.index)
            if not unfinished:
                return
        elif time >= start - SAME_MOMENT:
            video.check_undamaged(item)
            item.pts -= round(shift / time_base)
            if isinstance(item, Packet):
                item.dts -= round(shift / time_base)
            yield item
