"""Reading a stream, which can be read only once and does not wait."""

import logging
import queue
import threading
import time
from collections import deque
from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import av
import numpy as np
from av import Packet
from av.container import InputContainer
from av.video.stream import VideoStream

from fisheyerec.errors import FisheyeError
from fisheyerec.io.addresses import Address
from fisheyerec.io.containers import fraction
from fisheyerec.io.decoding import Decoder, Item
from fisheyerec.io.video_reading import SAME_MOMENT, Video, display_of

log = logging.getLogger(__name__)
OPENING_SECONDS, LONGEST_OPENING = 2.0, 30.0  # that give the lens; and that are searched for a first frame
MOST_WAITING_BYTES = 64 << 20  # of packets that are read but not yet warped
OPEN_TIMEOUT, READ_TIMEOUT = 10.0, 5.0
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 5.0  # between tries to reconnect
NETWORK_PROTOCOLS = "http,https,httpproxy,tls,tcp,udp,rtp,rtsp,rtsps,rtmp,rtmps,srt,crypto"  # a playlist gets no file
POLL = 0.1


class Receiver:
    """Takes packets off the network in a thread of its own, so that none is missed while the lens is found."""

    def __init__(self, address: Address, stop: threading.Event, patience: float) -> None:
        self.address, self.stop, self.patience = address, stop, patience
        self.failure: FisheyeError | None = None
        self._queue: queue.SimpleQueue[Packet | InputContainer | None] = queue.SimpleQueue()
        self._bytes_in = self._bytes_out = 0
        try:
            self.first = self._connect()
        except av.FFmpegError as error:
            raise FisheyeError(f"{self.name}: cannot be read as video ({error.strerror})") from None
        self.is_finite = address.is_pipe or bool(self.first.duration and address.scheme.startswith("http"))
        self._thread = threading.Thread(target=self._run, daemon=True)

    @property
    def name(self) -> str:
        return "standard input" if self.address.is_pipe else str(self.address)

    def __iter__(self) -> Iterator[Packet | InputContainer]:
        """Yield packets, and before those of each new connection its container. After a stop, what had come is left."""
        self._thread.start()
        left = None
        while left != 0:
            left = self._queue.qsize() if left is None and self.stop.is_set() else left
            try:
                item = self._queue.get(timeout=POLL)
            except queue.Empty:
                continue
            if item is None:
                return
            left = left and left - 1
            self._bytes_out += item.size if isinstance(item, Packet) else 0
            yield item

    def _connect(self) -> InputContainer:
        if self.address.is_pipe:
            return av.open("pipe:0", container_options={"protocol_whitelist": "pipe"})
        options = {"protocol_whitelist": NETWORK_PROTOCOLS}
        if self.address.muxer == "rtsp":
            options["rtsp_transport"] = "tcp"  # UDP loses packets
        if self.address.scheme.startswith("http"):  # a file goes on from the byte at which it broke
            options |= {"reconnect": "1", "reconnect_delay_max": f"{min(self.patience, 60):.0f}"}
        return av.open(self.address.url, container_options=options, timeout=(OPEN_TIMEOUT, READ_TIMEOUT))

    def _run(self) -> None:
        container: InputContainer | None = self.first
        try:
            while container:
                reason = self._receive(container)
                if self.is_finite and reason:
                    self.failure = FisheyeError(f"{self.name}: it broke off ({reason})")
                container = None if self.is_finite or self.stop.is_set() else self._reconnect(reason or "it ended")
        finally:
            self._queue.put(None)

    def _receive(self, container: InputContainer) -> str | None:
        """Return why it broke, if it did."""
        self._queue.put(container)
        try:
            for packet in container.demux():
                if self._bytes_in - self._bytes_out > MOST_WAITING_BYTES:
                    self._wait_for_room()
                if self.stop.is_set():
                    break
                if packet.size:
                    self._bytes_in += packet.size
                    self._queue.put(packet)
        except av.FFmpegError as error:
            return str(error.strerror)
        return None

    def _wait_for_room(self) -> None:
        if not self.is_finite:
            log.warning(
                f"{self.name}: frames come faster than they are written; try a smaller --size or a faster --preset"
            )
        while self._bytes_in - self._bytes_out > MOST_WAITING_BYTES / 2 and not self.stop.wait(POLL):
            pass

    def _reconnect(self, reason: str) -> InputContainer | None:
        deadline, pause = time.monotonic() + self.patience, FIRST_PAUSE
        if self.patience:
            log.warning(f"{self.name}: the stream broke ({reason}); reconnecting")
        while time.monotonic() < deadline and not self.stop.wait(pause):
            with suppress(av.FFmpegError):
                return self._connect()
            pause = min(2 * pause, LONGEST_PAUSE)
        if self.patience and not self.stop.is_set():
            self.failure = FisheyeError(f"{self.name}: the stream did not come back within {self.patience:g} s")
        return None


@dataclass(frozen=True)
class LiveVideo(Video):
    """Its opening is kept as packets, so that it can give the lens and still be written."""

    receiver: Receiver = field(kw_only=True)
    opening: deque[Packet | InputContainer] = field(kw_only=True)
    rest: Iterator[Packet | InputContainer] = field(kw_only=True)

    is_live = True

    @property
    def seconds(self) -> float:
        return OPENING_SECONDS

    def read_from(
        self, seconds: float, tracks: Collection[int] = (), exact: bool = True
    ) -> Generator[Item, None, None]:
        """Yield everything, once. A break, or a fault, ends it in good order and is left in the receiver."""
        decoder, connection = Decoder(self.stream, tracks, lenient=True), self.container
        layout = _layout(connection)
        while (item := self.opening.popleft() if self.opening else next(self.rest, None)) is not None:
            if isinstance(item, Packet):
                for decoded in decoder.decode(item):
                    if isinstance(decoded, Packet) or (decoded.width, decoded.height) == self.display.stored:
                        yield decoded
                    else:
                        self.receiver.failure = FisheyeError(f"{self.path}: its resolution changed, so it ends here")
                        return
            elif item is not connection:
                yield from decoder.flush()
                if _layout(item) != layout:
                    self.receiver.failure = FisheyeError(
                        f"{self.path}: it came back with other tracks, so it ends here"
                    )
                    return
                decoder, connection = decoder.continued(item.streams[self.stream.index]), item
        yield from decoder.flush()

    def stills(self, count: int) -> Iterator[np.ndarray]:
        due = 0.0
        for frame in _opening_frames(self.stream, self.opening):
            if frame.time - self.origin >= due - SAME_MOMENT and not frame.is_corrupt:
                yield self._displayed(frame)
                due += OPENING_SECONDS / count
                if due >= OPENING_SECONDS - SAME_MOMENT:
                    return

    def check_undamaged(self, item: Item) -> None:
        """A lost packet spoils a few frames, and must not end a recording."""


@contextmanager
def open_stream(address: Address, stop: threading.Event, patience: float, opening: bool) -> Iterator[LiveVideo]:
    """Connect and wait for the first frame; with `opening`, for the first seconds. `stop` ends the reading."""
    receiver = Receiver(address, stop, patience)
    stream = receiver.first.streams.best("video")
    if stream is None or stream.codec_context is None:
        raise FisheyeError(f"{receiver.name}: holds no video")
    items, kept, first, count = iter(receiver), deque[Packet | InputContainer](), None, 0
    decoder = Decoder(stream, (), lenient=True, threaded=False, private=True)
    try:
        for item in items:
            kept.append(item)
            if not isinstance(item, Packet) or item.stream.index != stream.index:
                continue
            count += 1
            first = first or next(iter(decoder.decode(item)), None)
            by_clock = first and item.pts is not None and item.pts * fraction(item.time_base) - first.time
            waited = max(by_clock or 0, count / decoder.rate)
            if waited >= (LONGEST_OPENING if first is None else OPENING_SECONDS * opening):
                break
        if (first := first or next(iter(decoder.flush()), None)) is None:
            raise receiver.failure or FisheyeError(f"{receiver.name}: no frame came")
        display = display_of(stream, first, receiver.name)
        yield LiveVideo(
            receiver.name, receiver.first, stream, first, display, receiver=receiver, opening=kept, rest=items
        )
    finally:
        stop.set()


def _opening_frames(stream: VideoStream, opening: deque[Packet | InputContainer]) -> Iterator[av.VideoFrame]:
    decoder = Decoder(stream, (), lenient=True, private=True)
    for item in opening:
        if isinstance(item, Packet):
            yield from decoder.decode(item)
    yield from decoder.flush()


def _layout(container: InputContainer) -> list[tuple[str, str | None]]:
    return [(stream.type, stream.codec_context and stream.codec_context.name) for stream in container.streams]
