"""EXIF as its raw entries, so that whatever is not changed is written back byte for byte.

EXIF is a TIFF file: directories of entries, which point to their values and to further directories.
"""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED = 1, 2, 3, 4, 5, 7
FORMATS = dict(enumerate(["B", "B", "H", "I", "II", "b", "B", "h", "i", "ii", "f", "d", "I"], 1)) | {129: "B"}
MAIN, DETAILS, GPS, INTEROP = 0, 0x8769, 0x8825, 0xA005  # a directory goes by the tag that points to it
CHILDREN = {MAIN: (DETAILS, GPS), DETAILS: (INTEROP,), GPS: (), INTEROP: ()}
MAKER_NOTE, THUMBNAIL_START, THUMBNAIL_LENGTH = 0x927C, 0x201, 0x202
ENTRY_BYTES, INLINE_BYTES = 12, 4


class Entry(NamedTuple):
    type: int
    count: int  # type: ignore[assignment]
    data: bytes
    offset: int = 0  # where the value lay in the original


@dataclass(frozen=True)
class Exif:
    order: str = "<"
    directories: dict[int, dict[int, Entry]] = field(default_factory=dict)
    # A maker note points into its surroundings in its maker's own ways, so those stay, and all else goes after them.
    surroundings: bytes = b""

    @classmethod
    def parse(cls, data: bytes, skip: Iterable[int] = ()) -> "Exif":
        """Read what can be read of a TIFF structure, without the main directory's tags in `skip`."""
        data = data.removeprefix(b"Exif\0\0")
        if data[:4] not in (b"II*\0", b"MM\0*") or len(data) < 8:
            return cls()
        order = "<" if data[:2] == b"II" else ">"
        main, following = _read_directory(data, order, struct.unpack_from(f"{order}I", data, 4)[0], set(skip))
        directories = {MAIN: main}
        for parent, children in CHILDREN.items():
            for child in children:
                pointer = directories.get(parent, {}).pop(child, None)
                if pointer and len(pointer.data) == 4:
                    directories[child] = _read_directory(data, order, struct.unpack(f"{order}I", pointer.data)[0])[0]
        note = directories.get(DETAILS, {}).get(MAKER_NOTE)
        if note is None or not note.offset:
            return cls(order, directories)
        thumbnail = cls(order, {MAIN: _read_directory(data, order, following)[0]})
        start, length = (int(thumbnail.number(MAIN, tag) or 0) for tag in (THUMBNAIL_START, THUMBNAIL_LENGTH))
        note_end = note.offset + len(note.data)
        if start >= note_end or start + length <= note.offset:
            data = data[:start] + bytes(len(data[start : start + length])) + data[start + length :]
        return cls(order, directories, data[:note_end] + data[note_end:].rstrip(b"\0"))

    def __bool__(self) -> bool:
        return any(self.directories.values())

    def entry(self, directory: int, tag: int) -> Entry | None:
        return self.directories.get(directory, {}).get(tag)

    def number(self, directory: int, tag: int) -> float | None:
        """Return an entry's first value, if it is a number above zero."""
        entry = self.entry(directory, tag)
        if entry is None or not entry.count or entry.type in (ASCII, UNDEFINED):
            return None
        value, *divisor = struct.unpack_from(self.order + FORMATS[entry.type], entry.data)
        return value / (divisor or [1])[0] if value > 0 and divisor != [0] else None

    def with_values(self, directory: int, values: dict[int, tuple[int, Sequence[int] | bytes]]) -> "Exif":
        """Set tags, each to a type and its numbers. A fraction is two numbers."""
        entries = dict(self.directories.get(directory, {}))
        for tag, (kind, numbers) in values.items():
            data = struct.pack(f"{self.order}{len(numbers)}{FORMATS[kind][0]}", *numbers)
            entries[tag] = Entry(kind, len(numbers) // len(FORMATS[kind]), data)
        return Exif(self.order, self.directories | {directory: entries}, self.surroundings)

    def without(self, directory: int, tags: Iterable[int]) -> "Exif":
        if directory not in self.directories:
            return self
        dropped = set(tags)
        entries = {tag: entry for tag, entry in self.directories[directory].items() if tag not in dropped}
        keeps_note = directory != DETAILS or MAKER_NOTE not in dropped
        return Exif(self.order, self.directories | {directory: entries}, self.surroundings if keeps_note else b"")

    @cached_property
    def encoded(self) -> bytes:
        data = bytearray(self.surroundings or (b"II*\0" if self.order == "<" else b"MM\0*") + bytes(4))
        data[4:8] = struct.pack(f"{self.order}I", self._append(data, MAIN))
        return bytes(data)

    def _append(self, data: bytearray, directory: int) -> int:
        """Append a directory, after its children and its values. Returns its offset."""
        entries = dict(self.directories.get(directory, {}))
        for child in CHILDREN[directory]:
            if self.directories.get(child):
                entries[child] = Entry(LONG, 1, struct.pack(f"{self.order}I", self._append(data, child)))
        table = struct.pack(f"{self.order}H", len(entries))
        for tag, entry in sorted(entries.items()):
            value = entry.data.ljust(INLINE_BYTES, b"\0")
            if len(value) > INLINE_BYTES:
                in_place = entry.offset and self.surroundings[entry.offset : entry.offset + len(value)] == value
                value = struct.pack(f"{self.order}I", entry.offset if in_place else _append_aligned(data, value))
            table += struct.pack(f"{self.order}HHI", tag, entry.type, entry.count) + value
        return _append_aligned(data, table + bytes(4))


def _append_aligned(data: bytearray, more: bytes) -> int:
    data += bytes(len(data) % 2) + more
    return len(data) - len(more)


def _read_directory(data: bytes, order: str, start: int, skip: Iterable[int] = ()) -> tuple[dict[int, Entry], int]:
    """Return the entries that lie within `data`, and the offset of the next directory."""
    if not 8 <= start <= len(data) - 2:
        return {}, 0
    end = start + 2 + ENTRY_BYTES * struct.unpack_from(f"{order}H", data, start)[0]
    entries = {}
    for at in range(start + 2, min(end, len(data) - ENTRY_BYTES + 1), ENTRY_BYTES):
        tag, kind, count, offset = struct.unpack_from(f"{order}HHII", data, at)
        if kind not in FORMATS or tag in skip:
            continue
        length = count * struct.calcsize(order + FORMATS[kind])
        if length <= INLINE_BYTES:
            entries[tag] = Entry(kind, count, data[at + 8 : at + 8 + length])
        elif offset + length <= len(data):
            entries[tag] = Entry(kind, count, data[offset : offset + length], offset)
    return entries, struct.unpack_from(f"{order}I", data, end)[0] if end + 4 <= len(data) else 0
