"""Re-encoding a clip's picture, frame for frame, and copying its other tracks."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from fisheyerec.errors import FisheyeError
from fisheyerec.io.atomic import atomic_path
from fisheyerec.io.video_reading import Video

ENCODERS = {"h264": "libx264", "hevc": "libx265", "h265": "libx265", "av1": "libsvtav1", "vp9": "libvpx-vp9"}
ENCODERS |= {"vp8": "libvpx", "prores": "prores_ks"}
CLEAN_CRF = {"libx264": 17, "libx264rgb": 17, "libx265": 18, "libsvtav1": 20, "libvpx-vp9": 18, "libvpx": 6}
FRAMES_AT_ONCE = 4
COLOUR_TAGS = ("color_range", "colorspace", "color_primaries", "color_trc")


@dataclass(frozen=True)
class Encoding:
    """How to encode, and which part. Times are seconds from the first frame."""

    codec: str | None = None
    crf: float | None = None
    preset: str | None = None
    start: float = 0
    end: float | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.start < (float("inf") if self.end is None else self.end):
            raise FisheyeError("the start must be zero or later, and before the end")


def transcode(
    video: Video,
    path: Path,
    size: tuple[int, int],
    change: Callable[[list[Any]], list[Any]],
    encoding: Encoding,
    report: Callable[[str], None],
) -> None:
    """Write `change(frames)`, of stored `size`, for each few frames. `report` hears of tracks that are left out."""
    with atomic_path(path) as scratch, av.open(str(scratch.absolute()), "w") as output:
        stream = _add_encoder(output, video, size, encoding, path)
        copies = _add_copies(output, video, path, report)
        output.metadata.update(video.container.metadata)
        ranged = encoding.start > 0 or encoding.end is not None
        if not ranged:
            output.set_chapters(video.container.chapters())
        try:
            output.start_encoding()
        except av.FFmpegError as error:
            raise FisheyeError(
                f"{path}: {stream.codec_context.name} refuses these settings or this file type ({error.strerror})"
            ) from error
        durations: dict[int, int] = {}
        waiting: list[Any] = []
        count = 0

        def mux(packets: list[Any]) -> None:
            for packet in packets:
                packet.duration = (
                    durations.pop(packet.pts, 0) or packet.duration
                )  # else the last frame loses its length
                output.mux(packet)

        def encode_waiting() -> None:
            for source, frame in zip(waiting, change(waiting) if waiting else [], strict=True):
                frame.pts, frame.time_base, frame.pict_type = source.pts, video.stream.time_base, 0
                durations[source.pts] = source.duration
                mux(stream.encode(frame))
            waiting.clear()

        for item in _in_range(video, copies, encoding) if ranged else _everything(video, copies):
            if isinstance(item, av.Packet):
                item.stream = copies[item.stream.index]
                output.mux(item)
                continue
            count += 1
            waiting.append(item)
            if len(waiting) == FRAMES_AT_ONCE:
                encode_waiting()
        encode_waiting()
        if not count:
            raise FisheyeError(f"{video.path}: has no frame in that time range; it is {video.seconds:.2f} s long")
        mux(stream.encode(None))


def _everything(video: Video, copies: dict[int, Any]) -> Iterator[Any]:
    """Yield decoded frames and the packets to copy, and refuse a clip that is cut short."""
    packets, latest = 0, 0.0
    for packet in video.container.demux():
        if packet.is_corrupt:
            raise FisheyeError(f"{video.path}: the video is truncated or damaged")
        if packet.pts is not None:
            latest = max(latest, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.stream.index == video.stream.index:
            packets += packet.size > 0
            yield from packet.decode()
        elif packet.stream.index in copies and packet.size:
            yield packet
    stated = (video.container.duration or 0) / av.time_base
    if packets < len(video.stream.index_entries) * bool(video.stream.frames) or latest < 0.98 * stated - 0.5:
        raise FisheyeError(f"{video.path}: the video is truncated: it ends at {latest:.1f} s of {stated:.1f} s")


def _in_range(video: Video, copies: dict[int, Any], encoding: Encoding) -> Iterator[Any]:
    """Like `_everything`, for a time range, which is moved to start at zero."""
    start = video.origin + encoding.start
    end = float("inf") if encoding.end is None else video.origin + encoding.end
    if encoding.start:
        video.seek(max(encoding.start - 1, 0))  # audio may be stored ahead of its picture
    waiting = {video.stream.index} | {index for index, stream in copies.items() if stream.type == "audio"}
    for packet in video.container.demux():
        index = packet.stream.index
        for item in packet.decode() if index == video.stream.index else [packet] * (index in copies):
            if item.pts is None:
                continue
            time, shift = float(item.pts * packet.stream.time_base), round(start / packet.stream.time_base)
            if time >= end - 1e-6:
                waiting.discard(index)
            elif time >= start - 1e-6:
                item.pts -= shift
                if item is packet and packet.dts is not None:
                    packet.dts -= shift
                yield item
        if not waiting:
            return


def _add_encoder(output: Any, video: Video, size: tuple[int, int], encoding: Encoding, path: Path) -> Any:
    source, first = video.stream, video.first
    name = encoding.codec or source.codec_context.codec.canonical_name
    name = "libx264rgb" if name == "h264" and first.format.is_rgb else ENCODERS.get(name, name)
    try:
        codec = av.Codec(name, "w")
        if codec.type != "video":
            raise ValueError("not a video codec")
        stream = output.add_stream(name, source.guessed_rate or source.average_rate or 30)
    except ValueError as error:
        raise FisheyeError(f"{path}: cannot be encoded with {name}; choose another --codec or file type") from error
    context = stream.codec_context
    context.width, context.height = size
    context.pix_fmt = _pixel_format(first.format, codec, path)
    context.time_base = stream.time_base = source.time_base
    if name == "mpeg4" and source.time_base.denominator > 65535:  # all that its headers can hold
        context.time_base = Fraction(1, 60000)
    context.sample_aspect_ratio, context.thread_type = video.display.pixel_aspect, "AUTO"
    for tag in COLOUR_TAGS:
        setattr(context, tag, getattr(first, tag))
    if video.display.matrix:
        stream.set_display_matrix(video.display.matrix)
    if codec.canonical_name == "hevc" and "mp4" in output.format.name.replace("mov", "mp4").replace("ipod", "mp4"):
        context.codec_tag = "hvc1"  # what cameras write, and all that QuickTime plays
    stream.metadata.update(
        {key: value for key, value in source.metadata.items() if key.lower() not in ("encoder", "duration")}
    )
    context.options = _encoder_options(context, source, encoding, path)
    return stream


def _encoder_options(context: Any, source: Any, encoding: Encoding, path: Path) -> dict[str, str]:
    name, known = context.name, {option.name for option in context.supported_options.private}
    options = {"crf": CLEAN_CRF.get(name) if encoding.crf is None else encoding.crf, "preset": encoding.preset}
    chosen = {
        key: f"{value:g}" if isinstance(value, float) else str(value)
        for key, value in options.items()
        if value is not None
    }
    if unknown := chosen.keys() - known:
        raise FisheyeError(f"{path}: the {name} encoder has no {' or '.join(sorted(unknown))} setting")
    if name == "libx265":
        chosen["x265-params"] = "log-level=none"
    elif name == "prores_ks" and source.codec_context.name == "prores":
        tags = ["apco", "apcs", "apcn", "apch", "ap4h", "ap4x"]
        chosen["profile"] = str(tags.index(tag) if (tag := source.codec_context.codec_tag) in tags else 3)
    elif name in ("mjpeg", "mpeg4", "mpeg2video", "mpeg1video"):
        context.qmin = context.qmax = 2
    if name not in CLEAN_CRF or name == "libvpx":
        context.bit_rate = int(0.5 * context.width * context.height * (source.guessed_rate or 30))
    else:
        context.bit_rate = 0
    return chosen


def _pixel_format(source: Any, codec: Any, path: Path) -> str:
    """Keep the source's format, or take the encoder's nearest that loses no bit depth."""

    def traits(format: Any) -> tuple[int, bool, int, int, int]:
        return (
            format.components[0].bits,
            format.is_rgb,
            len(format.components),
            format.chroma_width(4),
            format.chroma_height(4),
        )

    offered = [format for format in codec.video_formats or [source] if format.components]
    deep = [format for format in offered if traits(format)[0] >= traits(source)[0]]
    if not deep:
        raise FisheyeError(
            f"{path}: {codec.name} cannot hold the source's {traits(source)[0]} bits; choose another --codec"
        )
    return min(
        deep, key=lambda f: (f.name != source.name, [a != b for a, b in zip(traits(f), traits(source), strict=True)])
    ).name


def _add_copies(output: Any, video: Video, path: Path, report: Callable[[str], None]) -> dict[int, Any]:
    copies = {}
    for stream in video.container.streams:
        if stream.index == video.stream.index:
            continue
        if stream.type != "video" and _can_hold(output.format.name, stream):
            copies[stream.index] = copy = output.add_stream_from_template(stream)
            copy.metadata.update(stream.metadata)
            copy.disposition, copy.time_base = stream.disposition, stream.time_base
        elif stream.type == "audio":
            raise FisheyeError(
                f"{path}: cannot hold the {stream.codec_context.name} audio; use .mkv or {video.path.suffix}"
            )
        elif not ("timecode" in stream.metadata and "timecode" in video.stream.metadata):  # the muxer writes that anew
            name = stream.metadata.get("handler_name", "").strip()
            report(f"{video.path}: left out {stream.type} track {stream.index} {name}, which {path.name} cannot hold")
    return copies


def _can_hold(format: str, stream: Any) -> bool:
    """Ask the muxer: its list of codecs does not cover data tracks."""
    if stream.type == "data" and "timecode" in stream.metadata:
        return False
    try:
        with av.open(io.BytesIO(), "w", format) as trial:
            trial.add_stream_from_template(stream)
            trial.start_encoding()
    except (av.FFmpegError, ValueError):
        return False
    return True
