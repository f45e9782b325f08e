"""Opening a video container, and asking it how long it is and whether it is whole."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer, OutputContainer
from av.rational import AVRational
from av.video.stream import VideoStream

from fisheyerec.errors import FisheyeError

NOT_VIDEO = {"tty", "image2", "hls", "dash", "concat", "bin", "xbin", "adf", "idf", "ico"}  # text, playlists, stills
TAIL_SECONDS = 2
MISSING_SHARE, MISSING_SECONDS = 0.02, 0.5  # a whole clip may end this much before it says it does


def fraction(value: AVRational | Fraction | None) -> Fraction:
    """Return zero for a rate or a ratio that is not stated."""
    return Fraction(value.numerator, value.denominator) if value else Fraction(0)


@contextmanager
def open_container(path: Path | str) -> Iterator[InputContainer]:
    """FFmpeg's errors inside the block become errors that name the file."""
    try:
        with av.open(path, container_options={"protocol_whitelist": "file"}) as container:
            yield container
    except av.FFmpegError as error:
        raise FisheyeError(f"{path}: cannot be read as video ({error.strerror})") from error


def trial_file(muxer: str) -> OutputContainer:
    """Start a file in memory, to ask a muxer what it holds. RTSP has no file, so one that holds more stands in."""
    return av.open(io.BytesIO(), "w", "matroska" if muxer == "rtsp" else muxer)


def video_stream(container: InputContainer) -> VideoStream | None:
    name = container.format.name
    if name in NOT_VIDEO or name.endswith("_pipe") or not container.streams.video:
        return None
    stream = container.streams.best("video")
    return None if stream.disposition & av.stream.Disposition.attached_pic else stream  # an audio file's cover


def holds_video(path: Path) -> bool:
    with suppress(FisheyeError), open_container(path) as container:
        stream = video_stream(container)
        return bool(stream and stream.codec_context and stream.codec_context.width)
    return False


def has_timestamps(container: InputContainer) -> bool:
    """A raw stream has none, whatever FFmpeg makes up for it, and so it cannot seek either."""
    return not container.format.flags & av.format.Flags.no_timestamps.value


def has_loose_timestamps(stream: VideoStream) -> bool:
    """MPEG program streams stamp only some frames, and AVI the order of decoding. FFmpeg guesses the rest."""
    name = stream.container.format.name
    return name == "mpeg" or (name == "avi" and bool(stream.codec_context.has_b_frames))


def frame_rate(stream: VideoStream) -> Fraction:
    stated = stream.guessed_rate if has_timestamps(stream.container) else stream.codec_context.framerate
    return fraction(stated) or fraction(stream.average_rate) or Fraction(25)


def stated_seconds(stream: VideoStream) -> float | None:
    """Return the length that the file gives, unless that is only a guess from its bit rate."""
    container = stream.container
    if container.duration_estimation_method == "bitrate" or not has_timestamps(container):
        return None
    if container.format.name == "avi" and stream.frames:  # FFmpeg scales the duration to what is left of the file
        return float(stream.frames * stream.time_base)
    if stream.duration:
        return float(stream.duration * stream.time_base)
    return container.duration / av.time_base if container.duration else None


def measured_seconds(path: Path | str) -> float:
    """Return a clip's length, from reading all of it without decoding."""
    with open_container(path) as container:
        stream = container.streams.best("video")
        stamps = [packet.pts or 0 for packet in container.demux(stream) if packet.size]
        if not has_timestamps(container):
            return float(len(stamps) / frame_rate(stream))
        return float((max(stamps) - min(stamps)) * fraction(stream.time_base) + 1 / frame_rate(stream))


def check_whole(container: InputContainer, path: Path) -> None:
    """Refuse a clip that ends before its index or its header says it does. Only its end is read."""
    stream = container.streams.best("video")
    seconds, entries = stated_seconds(stream), stream.index_entries
    if len(entries) and entries[-1].pos + entries[-1].size > container.size:
        raise FisheyeError(f"{path}: the video is truncated: its last frames are missing")
    if seconds is None:
        return
    start = (container.start_time or 0) / av.time_base
    with suppress(av.FFmpegError):  # then it is read from where it stands
        container.seek(int((start + max(seconds - TAIL_SECONDS, 0)) / fraction(stream.time_base)), stream=stream)
    ends = [
        float((packet.pts + (packet.duration or 0)) * packet.time_base)
        for packet in container.demux()
        if packet.pts is not None
    ]
    reached = max(ends, default=start + seconds) - min(start, 0)
    if reached < (1 - MISSING_SHARE) * seconds - MISSING_SECONDS:
        raise FisheyeError(f"{path}: the video is truncated: it ends at {reached:.1f} s of {seconds:.1f} s")
