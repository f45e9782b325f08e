"""Re-encoding a clip's picture, frame for frame, with its other tracks."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
from av import Packet, VideoFrame
from av.container import OutputContainer

from fisheyerec.errors import FisheyeError
from fisheyerec.io.addresses import Address
from fisheyerec.io.atomic import atomic_path
from fisheyerec.io.containers import fraction
from fisheyerec.io.decoding import Item
from fisheyerec.io.deinterlacing import deinterlaced
from fisheyerec.io.formats import VIDEO_MUXERS
from fisheyerec.io.spherical import VIDEO_TAG, VIDEO_XML, mark_mp4
from fisheyerec.io.video_encoders import Encoder, Encoding, changes, choose_encoder
from fisheyerec.io.video_reading import SAME_MOMENT, Video
from fisheyerec.io.video_tracks import Track, add_tracks

FRAMES_AT_ONCE = 4
COARSEST_TICK = Fraction(1, 1000)  # seconds
Change = Callable[[list[VideoFrame]], list[VideoFrame]]
MP4_FAMILY, MATROSKA_FAMILY = ("mp4", "mov"), ("matroska", "webm")
HEAD_START = 10.0  # seconds that are sent at once, so that a stream catches up with what waited for its lens
CLOCKED = ("mpegts", "mpeg")  # their timestamps are a broadcast clock's, which starts anywhere and wraps around


def transcode(
    video: Video,
    target: Path | Address,
    size: tuple[int, int],
    change: Change,
    encoding: Encoding,
    report: Callable[[str], None],
    overwrite: bool = True,
    spherical: bool = False,
    written: Callable[[int], None] = lambda _: None,
) -> None:
    """Write `change(frames)`, of stored `size`, for each few frames.

    `change` runs in another thread, and must leave its last result alone while it makes the next. `report` hears of
    whatever else changes. `written` hears how many more frames are done, and may raise to stop.
    """
    muxer = target.muxer if isinstance(target, Address) else VIDEO_MUXERS[target.suffix.lower()]
    encoder = choose_encoder(video, size, encoding, muxer, target)
    for message in [*changes(encoder), *["it is deinterlaced"] * video.first.interlaced_frame]:
        report(message)
    if spherical and muxer not in (*MP4_FAMILY, *MATROSKA_FAMILY):
        report("only MP4, MOV, MKV and WebM can tell a player that they hold a sphere")
    with _opened(target, muxer, video, overwrite, spherical) as output, ThreadPoolExecutor(1) as changer:
        # Working ahead keeps the codecs busy, but would delay a stream.
        ahead = 0 if video.is_live or isinstance(target, Address) else 1
        picture = _PictureTrack(output, encoder, lambda group: changer.submit(change, group), ahead, written)
        if spherical and muxer in MATROSKA_FAMILY:
            picture.stream.metadata[VIDEO_TAG] = VIDEO_XML
        tracks = add_tracks(output, video, report)
        output.metadata.update(video.container.metadata)
        if not encoding.start and encoding.end is None:
            output.set_chapters(video.container.chapters())
        items = deinterlaced(_in_range(video, tracks, encoding, muxer))
        try:
            for item in _paced(items, video) if isinstance(target, Address) and not target.is_pipe else items:
                if isinstance(item, Packet):
                    output.mux(tracks[item.stream.index].packets(item))
                else:
                    picture.add(item)
            picture.finish()
            for track in tracks.values():
                output.mux(track.packets(None))
        except av.FFmpegError as error:  # reading reports its own
            raise FisheyeError(f"{target}: cannot write it ({error.strerror})") from None


@contextmanager
def _opened(
    target: Path | Address, muxer: str, video: Video, overwrite: bool, spherical: bool
) -> Iterator[OutputContainer]:
    if isinstance(target, Address):
        url, options = "pipe:1" if target.is_pipe else target.url, {"flush_packets": "1"}
        options |= {"rtsp_transport": "tcp"} if muxer == "rtsp" else {}
        try:
            with av.open(url, "w", muxer, container_options=options) as output:
                yield output
        except av.FFmpegError as error:  # its own text would show the address
            raise FisheyeError(f"{target}: cannot write it ({error.strerror})") from None
        return
    # QuickTime's own tags, such as an iPhone's location, are written only on request.
    apple = muxer in MP4_FAMILY and any("." in key for key in video.container.metadata)
    with atomic_path(target, overwrite) as scratch:
        with av.open(
            scratch, "w", muxer, container_options={"movflags": "use_metadata_tags"} if apple else {}
        ) as output:
            yield output
        if spherical and muxer in MP4_FAMILY:
            mark_mp4(scratch)


def _paced(items: Iterator[Item], video: Video) -> Iterator[Item]:
    """Never run ahead of the clock, since a server passes on what it gets at once."""
    zero = None
    for item in items:
        if isinstance(item, VideoFrame):
            zero = time.monotonic() - item.time - HEAD_START * video.is_live if zero is None else zero
            time.sleep(min(max(zero + item.time - time.monotonic(), 0), 1))
        yield item


class _PictureTrack:
    """Gathers frames into groups, and encodes each while up to `ahead` later ones are being changed."""

    def __init__(
        self,
        output: OutputContainer,
        encoder: Encoder,
        start_change: Callable[[list[VideoFrame]], Future[list[VideoFrame]]],
        ahead: int,
        written: Callable[[int], None],
    ) -> None:
        self.output, self.encoder = output, encoder
        self.start_change, self.ahead, self.written = start_change, ahead, written
        self.stream, self.format = encoder.add_to(output), encoder.format
        self.time_base = fraction(self.stream.codec_context.time_base)
        # Frames stay this far apart, so that a container with a coarser clock loses none.
        self.least_step = math.ceil(min(COARSEST_TICK, 1 / encoder.video.rate / 2) / self.time_base)
        self.waiting: list[VideoFrame] = []
        self.changing: deque[tuple[list[VideoFrame], Future[list[VideoFrame]]]] = deque()
        self.durations: dict[int, int] = {}
        self.latest: int | None = None

    def add(self, frame: VideoFrame) -> None:
        self.waiting.append(frame)
        if len(self.waiting) == FRAMES_AT_ONCE:
            self._pass_on(self.ahead)

    def finish(self) -> None:
        self._pass_on(0)
        if self.latest is None:
            raise FisheyeError(f"{self.encoder.video.path}: has no frame in that time range; it ends before that")
        self._mux(self.stream.encode(None))

    def _pass_on(self, ahead: int) -> None:
        """Start to change the waiting frames, and encode all but the last `ahead` groups."""
        if self.waiting:
            self.changing.append((self.waiting, self.start_change(self.waiting)))
            self.waiting = []
        while len(self.changing) > ahead:
            sources, changed = self.changing.popleft()
            self._encode(sources, changed.result())
            self.written(len(sources))

    def _encode(self, sources: list[VideoFrame], results: list[VideoFrame]) -> None:
        for source, changed in zip(sources, results, strict=True):
            ticks = fraction(source.time_base) / self.time_base
            pts = round(source.pts * ticks)
            self.latest = pts if self.latest is None else max(pts, self.latest + self.least_step)
            self.durations[self.latest] = round(source.duration * ticks)
            frame = self.encoder.convert(changed, self.format)
            frame.pts, frame.time_base, frame.pict_type = self.latest, self.time_base, 0
            self._mux(self.stream.encode(frame))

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
    if whole and not video.is_live:
        clocked = video.container.format.name in CLOCKED and (muxer not in CLOCKED or video.origin < 0)
        start, shift = -math.inf, video.container.start_time / av.time_base if clocked else 0
    unfinished = {video.stream.index} | {index for index, track in tracks.items() if track.stream.type == "audio"}
    for item in video.read_from(encoding.start, tracks):
        time_base = fraction(item.time_base)
        moment = float(item.pts * time_base)
        if moment >= end - SAME_MOMENT:
            unfinished.discard(item.stream.index if isinstance(item, Packet) else video.stream.index)
            if not unfinished:
                return
        elif moment >= start - SAME_MOMENT:
            video.check_undamaged(item)
            item.pts -= round(shift / time_base)
            if isinstance(item, Packet):
                item.dts -= round(shift / time_base)
            yield item
