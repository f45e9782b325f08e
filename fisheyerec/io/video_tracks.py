"""Carrying a clip's other tracks over: copied where the output can hold them; sound is re-encoded where it cannot."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import av
from av import Packet
from av.container import OutputContainer
from av.stream import Stream

from fisheyerec.io.containers import trial_file
from fisheyerec.io.video_reading import Video

AUDIO_STAND_INS = ("aac", "libopus", "mp2", "pcm_s16le")
STAND_IN_RATE, BITS_PER_CHANNEL = 48000, 96000  # each of them takes this sample rate
# These muxers take any codec without complaint, and write what no player can read.
HELD_AUDIO = {
    "rtsp": {"aac", "opus", "mp3", "pcm_alaw", "pcm_mulaw"},
    "mpegts": {"aac", "aac_latm", "mp2", "mp3", "ac3", "eac3", "opus", "dts", "truehd"},
    "mpeg": {"mp2", "mp3", "ac3", "dts", "pcm_dvd"},
}
UNSAFE_AUDIO = {"mpeg": ("aac", "libopus"), "avi": ("aac", "libopus")}  # encoders whose priming AVI and MPEG lose


@dataclass
class Track:
    stream: Stream  # of the output
    copied: bool
    lenient: bool = False  # a stream's damaged sound is passed over
    end: float = -math.inf  # of the sound that has been encoded, in ticks

    def packets(self, packet: Packet | None) -> list[Packet]:
        """Return what to write for one of the source's packets, or for None at the end."""
        if not self.copied:
            try:
                frames = [None] if packet is None else packet.decode()
            except av.InvalidDataError:
                if not self.lenient:
                    raise
                frames = []
            packets = [encoded for frame in frames for encoded in self.stream.encode(frame)]
            for encoded in packets:  # a source's coarse timestamps can make them overlap
                encoded.pts = encoded.dts = max(encoded.pts, self.end)
                self.end = encoded.pts + encoded.duration
            return packets
        if packet is None:
            return []
        packet.stream = self.stream
        return [packet]


def add_tracks(output: OutputContainer, video: Video, report: Callable[[str], None]) -> dict[int, Track]:
    """Return the output's track for each of the source's other streams that it gets."""
    tracks, muxer = {}, output.format.name
    for source in video.container.streams:
        if source.index == video.stream.index:
            continue
        if _can_copy(muxer, source):
            track = Track(output.add_stream_from_template(source), copied=True)
            track.stream.time_base = source.time_base
        elif source.type == "audio" and (name := _audio_stand_in(muxer, source)):
            track = Track(_add_audio(output, name, source), copied=False, lenient=video.is_live)
            report(f"its {source.codec_context.name} audio is written as {name}")
        else:
            if not ("timecode" in source.metadata and "timecode" in video.stream.metadata):  # the muxer writes it anew
                name = source.metadata.get("handler_name", "").strip()
                report(f"left out {source.type} track {source.index} {name}, which this file type cannot hold")
            continue
        track.stream.metadata.update(source.metadata)
        track.stream.disposition, tracks[source.index] = source.disposition, track
    return tracks


def _can_copy(muxer: str, source: Stream) -> bool:
    if source.type == "video" or (source.type == "data" and "timecode" in source.metadata):
        return False
    if muxer == "rtsp" and source.type != "audio":
        return False
    if source.type == "audio" and muxer in HELD_AUDIO and source.codec_context:
        return source.codec_context.codec.canonical_name in HELD_AUDIO[muxer]
    return _starts(muxer, lambda trial: trial.add_stream_from_template(source))


def _audio_stand_in(muxer: str, source: Stream) -> str | None:
    names = [name for name in AUDIO_STAND_INS if source.codec_context and name not in UNSAFE_AUDIO.get(muxer, ())]
    return next((name for name in names if _starts(muxer, partial(_add_audio, name=name, source=source))), None)


def _add_audio(output: OutputContainer, name: str, source: Stream) -> Stream:
    channels = source.codec_context.layout.nb_channels
    stream = output.add_stream(name, STAND_IN_RATE, layout=f"{channels}c")
    stream.codec_context.time_base = Fraction(1, STAND_IN_RATE)
    stream.codec_context.bit_rate = BITS_PER_CHANNEL * channels
    return stream


def _starts(muxer: str, add_stream: Callable[[OutputContainer], Stream]) -> bool:
    """Ask the muxer, by starting a file in memory: its list of codecs is not complete."""
    try:
        with trial_file(muxer) as trial:
            add_stream(trial)
            trial.start_encoding()
    except (av.FFmpegError, ValueError):
        return False
    return True
