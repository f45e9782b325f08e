"""A lens file as nested sections, whether it is JSON, YAML, XML or NumPy's `.npz`."""

import io
import json
import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from fisheyerec.errors import FisheyeError

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

LONGEST_LIST = 64  # of sections; a longer one holds frames or corners, not cameras


@dataclass(frozen=True)
class Section:
    """Keys match in any letter case, with or without underscores, dots and spaces."""

    content: Mapping[str, object]
    stated_model: str | None = None  # what the user says that the lens is
    name: str = ""
    data: bytes = b""  # the whole file, at the top level

    @property
    def text(self) -> str:
        return _text(self.data)

    def get(self, *keys: str) -> object:
        """Return the value of the first of `keys` that is there, or None."""
        values = {_plain(key): value for key, value in self.content.items() if value is not None}
        return next((values[_plain(key)] for key in keys if _plain(key) in values), None)

    def has(self, *keys: str) -> bool:
        return self.get(*keys) is not None

    def word(self, *keys: str) -> str:
        """Return a name, spelled as keys are compared; or nothing."""
        value = self.get(*keys)
        return _plain(value) if isinstance(value, str | int) and value not in ("null", "~") else ""

    def array(self, *keys: str) -> np.ndarray:
        """Return numbers: a list, a nested list, or OpenCV's and ROS's rows, cols and data."""
        value = self.get(*keys)
        if value is None:
            raise FisheyeError(f"the lens has no {keys[0]}")
        matrix = Section(value if isinstance(value, Mapping) else {"data": value})
        listed = matrix.get("data")
        try:
            array = np.array(re.findall(r"[^\s,;\[\]()]+", listed) if isinstance(listed, str) else listed, float)
        except (TypeError, ValueError):
            array = np.array(np.nan)
        if not np.isfinite(array).all():
            raise FisheyeError(f"the lens's {keys[0]} must be finite numbers, not {listed!r:.60}")
        return array.reshape(-1, 1) if matrix.word("cols") == "1" else array

    def numbers(self, *keys: str, count: int | None = None) -> list[float]:
        numbers: list[float] = self.array(*keys).ravel().tolist()
        if count not in (None, len(numbers)):
            raise FisheyeError(f"the lens's {keys[0]} has {len(numbers)} numbers, and should have {count}")
        return numbers

    def number(self, *keys: str, default: float | None = None) -> float:
        return self.numbers(*keys, count=1)[0] if default is None or self.has(*keys) else default

    def each(self, names: str, default: float | None = None) -> list[float]:
        """Return the number under each of the space-separated `names`."""
        return [self.number(name, default=default) for name in names.split()]

    def section(self, *keys: str) -> "Section":
        value = self.get(*keys)
        return replace(self, content=value if isinstance(value, Mapping) else {}, data=b"")

    def children(self) -> Iterator["Section"]:
        for key, value in self.content.items():
            listed = isinstance(value, list) and len(value) <= LONGEST_LIST
            for index, item in enumerate(value if listed and isinstance(value, list) else [value]):
                if isinstance(item, Mapping):
                    name = f"{self.name}.{key}{index if listed else ''}".removeprefix(".")
                    yield Section(item, self.stated_model, name)


def parse(data: bytes, stated_model: str | None) -> tuple[Section, str | None]:
    """Return the top section. If the syntax is broken it is empty, and the second value says where."""
    try:
        content, fault = _content(data), None
    except _SyntaxFault as error:
        content, fault = None, str(error)
    if isinstance(content, list):
        content = {"camera": content}
    return Section(content if isinstance(content, Mapping) else {}, stated_model, data=data), fault


class _SyntaxFault(Exception):
    pass


def _content(data: bytes) -> object:
    if data.startswith(b"PK\3\4"):
        return _npz(data)
    text = _text(data).strip()
    if text.startswith("<"):
        from xml.etree import ElementTree

        try:
            return _xml(ElementTree.fromstring(text))
        except ElementTree.ParseError as error:
            raise _SyntaxFault(f"its XML is broken at line {error.position[0]}") from error
    if re.match(r'(//.*\s*)*(\[\s*)?\{\s*("|//|$)', text):
        try:
            return json.loads(re.sub(r"(?m)^\s*//.*", "", text))  # OpenCV writes comments
        except json.JSONDecodeError as error:
            raise _SyntaxFault(f"its JSON is broken at line {error.lineno}") from error
    return _yaml(text) if re.search(r"(?m)^\W*[\w.]+\W? *:", text) and "\0" not in text else None


def _text(data: bytes) -> str:
    """Only comments and names hold more than ASCII, so their encoding does not matter."""
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")


def _npz(data: bytes) -> dict[str, object]:
    content: dict[str, object] = {}
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            for name in arrays:
                try:
                    content[name] = np.asarray(arrays[name]).tolist()
                except ValueError:  # a ragged list, such as the corners, is pickled and never read
                    continue
    except zipfile.BadZipFile as error:
        raise _SyntaxFault("it is a damaged archive") from error
    return content


def _yaml(text: str) -> object:
    """Every value is read as text, and every tag is ignored."""
    import yaml

    # OpenCV's YAML has a directive of its own, and may have tabs, or no space after a colon.
    text = re.sub(r"(?m)^%YAML.*", "", text).expandtabs(4)
    text = re.sub(r"(?m)^( *[\w.]+:)(?=\S)", r"\1 ", text)
    try:
        return next((one for one in yaml.load_all(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)) if one), None)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise _SyntaxFault(f"its YAML is broken at line {mark.line + 1 if mark else 1}") from error


def _xml(element: "Element") -> object:
    return {child.tag: _xml(child) for child in element} if len(element) else (element.text or "").strip().strip('"')


def _plain(key: object) -> str:
    return re.sub(r"[\s_.-]", "", str(key)).lower()
