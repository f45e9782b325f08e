"""From a clip's packets to its frames, with timestamps that always rise."""

from collections.abc import Collection
from fractions import Fraction
from typing import TypeAlias

import av
from av import Packet, VideoFrame
from av.video.stream import VideoStream

from fisheyerec.errors import FisheyeError
from fisheyerec.io import containers
from fisheyerec.io.containers import fraction

Item: TypeAlias = VideoFrame | Packet
CLOCK_RESET = 1.0  # seconds by which timestamps must jump back to be a new recording joined on
LOOSE_FRAMES = 4  # by so many, a guessed timestamp may be off
ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own decoders drop their alpha


class Decoder:
    """Gives the frames of a video stream, and the packets of other `tracks`.

    If `lenient`, what cannot be decoded is passed over. A `private` one leaves the stream's own decoder untouched.
    """

    def __init__(
        self,
        stream: VideoStream,
        tracks: Collection[int],
        lenient: bool = False,
        threaded: bool = True,
        private: bool = False,
    ) -> None:
        container, self.stream, self.tracks, self.lenient = stream.container, stream, tracks, lenient
        self.context, self.time_base, self.rate = (
            _context(stream, private),
            fraction(stream.time_base),
            containers.frame_rate(stream),
        )
        if threaded:
            self.context.thread_type = "AUTO"
        self.timed, self.even = containers.has_timestamps(container), container.format.name == "avi"
        self.frame_ticks = max(round(1 / self.rate / self.time_base), 1)
        self.clocks = {number: _Clock(fraction(container.streams[number].time_base)) for number in tracks}
        slack = LOOSE_FRAMES * self.frame_ticks * containers.has_loose_timestamps(stream)
        self.clocks[stream.index] = _Clock(self.time_base, slack)
        self.resume_at: Fraction | None = None

    def decode(self, packet: Packet) -> list[Item]:
        number = packet.stream.index
        if not packet.size or number not in self.clocks:
            return []
        if self.resume_at is not None and (stamp := packet.pts if packet.dts is None else packet.dts) is not None:
            shift, self.resume_at = self.resume_at - stamp * fraction(packet.time_base), None
            for clock in self.clocks.values():
                clock.offset = round(shift / clock.time_base)
        if number == self.stream.index:
            return self._frames(packet)
        delay = packet.pts - packet.dts if None not in (packet.pts, packet.dts) else 0
        packet.dts = self.clocks[number].next(packet.pts if packet.dts is None else packet.dts, packet.duration or 0)
        packet.pts = packet.dts + delay
        return [packet]

    def flush(self) -> list[Item]:
        return self._frames(None)

    def continued(self, stream: VideoStream) -> "Decoder":
        """Return the decoder for a new connection, whose time goes on where this one's ends."""
        decoder = Decoder(stream, self.tracks, self.lenient)
        decoder.clocks = self.clocks
        decoder.resume_at = max(clock.expected * clock.time_base for clock in self.clocks.values())
        return decoder

    def _frames(self, packet: Packet | None) -> list[Item]:
        clock = self.clocks[self.stream.index]
        try:
            frames = self.context.decode(packet)
        except av.InvalidDataError:
            if self.lenient or clock.latest is None:  # a recording, or a seek, may begin between keyframes
                return []
            container = self.stream.container
            at = float(clock.latest * self.time_base) - (container.start_time or 0) / av.time_base
            raise FisheyeError(f"{container.name}: the video is damaged at {at:.1f} s") from None
        for frame in frames:
            frame.duration = (frame.duration if self.timed and not self.even else 0) or self.frame_ticks
            frame.pts = clock.next(frame.best_effort_timestamp if self.timed else None, frame.duration)
            frame.time_base = self.time_base
        return list(frames)


def _context(stream: VideoStream, private: bool) -> av.CodecContext:
    own, tags = stream.codec_context, {key.lower(): value for key, value in stream.metadata.items()}
    if tags.get("alpha_mode") == "1" and own.codec.canonical_name in ALPHA_DECODERS:
        return av.CodecContext.create(ALPHA_DECODERS[own.codec.canonical_name], "r")
    if not private:
        return own
    context = av.CodecContext.create(own.codec.name, "r")
    context.extradata, context.width, context.height = own.extradata, own.width, own.height
    if own.pix_fmt:
        context.pix_fmt = own.pix_fmt
    return context


class _Clock:
    """Makes one track's timestamps rise, where they are missing, repeat, or start again.

    One within `slack` ticks of where the last frame ended is taken to follow it directly.
    """

    def __init__(self, time_base: Fraction, slack: int = 0) -> None:
        self.time_base, self.slack, self.offset = time_base, slack, 0
        self.latest: int | None = None
        self.expected = 0

    def next(self, stated: int | None, duration: int) -> int:
        if stated is not None and self.latest is not None:
            if (self.latest - stated - self.offset) * self.time_base > CLOCK_RESET:
                self.offset = self.expected - stated
            follows = abs(stated + self.offset - self.expected) <= self.slack
            self.latest = self.expected if follows else max(stated + self.offset, self.latest + 1)
        else:
            self.latest = self.expected if stated is None else stated
        self.expected = self.latest + max(duration, 1)
        return self.latest
