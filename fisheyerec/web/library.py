"""The files that the page may read: those under PATH, and its uploads. It knows them by number, never by path."""

import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fisheyerec.errors import FisheyeError
from fisheyerec.io.formats import kind_of_name

LARGEST_UPLOAD = 4 * 10**9  # bytes
Role = Literal["listed", "uploaded", "lens"]


@dataclass(frozen=True)
class Entry:
    number: int
    path: Path
    name: str  # what the page calls it
    role: Role

    @property
    def argument(self) -> str:
        """Its path in a command. A browser does not tell an upload's folder, so that command is to be run there."""
        return str(self.path) if self.role == "listed" else f"./{self.name}"


class Library:
    """`root` is a folder, one file or None. `scratch` is a private folder, for uploads and results."""

    def __init__(self, root: Path | None, scratch: Path) -> None:
        self.root, self.scratch = root and root.resolve(), scratch
        self._entries: list[Entry] = []
        self._listed: dict[Path, Entry] = {}

    def listed(self) -> list[Entry]:
        """Look through PATH again, for pictures and clips."""
        if self.root is None:
            return []
        if self.root.is_dir():
            paths = [path for path in _walk(self.root) if kind_of_name(path) and self._is_inside(path)]
            names = {path: path.relative_to(self.root).as_posix() for path in sorted(paths) if path.is_file()}
        else:
            names = {self.root: self.root.name}
        for path, name in names.items():
            if path not in self._listed:
                self._listed[path] = self._add(path, name, "listed")
        return [self._listed[path] for path in names]

    def uploaded(self) -> list[Entry]:
        return [entry for entry in self._entries if entry.role == "uploaded"]

    def entry(self, number: object) -> Entry:
        if not isinstance(number, int) or not 0 <= number < len(self._entries):
            raise FisheyeError("there is no such file; load the page again")
        entry = self._entries[number]
        if entry.role == "listed":
            self._check_inside(entry.path)  # it may have become a link since it was listed
        return entry

    def whole_folder(self) -> Path:
        """Return PATH for a job on all of it. Such a job follows links, so none may lead outside."""
        if self.root is None or not self.root.is_dir():
            raise FisheyeError("no folder was given to fisheyerec serve")
        for path in _walk(self.root):
            self._check_inside(path)
        return self.root

    async def receive(self, name: str, role: Role, chunks: AsyncIterable[bytes], stated_bytes: int | None) -> Entry:
        """Store an upload under its own name, whole or not at all."""
        name = re.split(r"[/\\]", name)[-1]
        if name in ("", ".", "..") or "\0" in name or Path(name).name != name:
            raise FisheyeError("an upload needs a file name")
        _check_bytes(name, stated_bytes or 0)
        path = self.new_folder() / name
        try:
            with path.open("xb") as file:
                async for chunk in chunks:
                    _check_bytes(name, file.tell() + len(chunk))
                    file.write(chunk)
        except BaseException:
            shutil.rmtree(path.parent)
            raise
        return self._add(path, name, role)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def without_scratch(self, message: str) -> str:
        """Name an upload in a message as its user knows it."""
        return re.sub(re.escape(f"{self.scratch}{os.sep}") + r"\w+[/\\]", "", message)

    def _add(self, path: Path, name: str, role: Role) -> Entry:
        self._entries.append(Entry(len(self._entries), path, name, role))
        return self._entries[-1]

    def _is_inside(self, path: Path) -> bool:
        return self.root is not None and Path(os.path.realpath(path)).is_relative_to(self.root)

    def _check_inside(self, path: Path) -> None:
        if not self._is_inside(path):
            raise FisheyeError(f"{path}: links outside {self.root}, where the page does not read; use the command line")


def _walk(folder: Path) -> list[Path]:
    """List files and folders at any depth, but neither hidden ones nor what lies behind a link."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in folders + files if not name.startswith(".")]
    return found


def _check_bytes(name: str, count: int) -> None:
    if count > LARGEST_UPLOAD:
        limit = f"{LARGEST_UPLOAD / 10**9:g} GB"
        raise FisheyeError(f"{name}: is over the upload limit of {limit}; give its folder to fisheyerec serve")
