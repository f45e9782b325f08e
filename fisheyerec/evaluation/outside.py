"""Other people's methods: a Python callable, or a folder of the pictures that one made."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from fisheyerec.data.protocols.pairs import PairsProtocol
from fisheyerec.data.sources import resized_square
from fisheyerec.data.stream import Stream
from fisheyerec.errors import FisheyeError
from fisheyerec.evaluation.scoring import Answer, Method
from fisheyerec.geometry.lenses import Lens
from fisheyerec.io.formats import find_pictures
from fisheyerec.io.image_reading import read_picture
from fisheyerec.models.settings import check_arguments, import_named


def is_named(method: str) -> bool:
    """Say whether `method` names Python code, as `module.function` does."""
    return "." in method or ":" in method


def named_method(name: str, arguments: Mapping[str, object]) -> Callable[[list[np.ndarray]], Lens | np.ndarray]:
    """Wrap a function of one uint8 RGB picture (H, W, 3), or a class whose objects are such functions.

    `arguments` go to the class once, or to the function with every picture.
    """
    found = import_named(name)
    if isinstance(found, type):
        check_arguments(name, found, arguments)
        found, arguments = found(**arguments), {}
    if not callable(found):
        raise FisheyeError(f"{name} is not a function, nor a class with __call__")
    check_arguments(name, found, arguments, "picture")
    call = partial(found, **arguments)

    def method(images: list[np.ndarray]) -> Lens | np.ndarray:
        answer = call(images[0].copy())
        if isinstance(answer, Lens):
            return answer.resized(*images[0].shape[1::-1])
        if not (isinstance(answer, np.ndarray) and answer.dtype == np.uint8 and answer.shape[2:] == (3,)):
            kind = f"{answer.dtype} {tuple(answer.shape)}" if hasattr(answer, "dtype") else type(answer).__name__
            raise FisheyeError(f"{name} must return a Lens or a uint8 RGB array (H, W, 3), not {kind}")
        return np.ascontiguousarray(answer)

    return method


class ResultFolder:
    """A method's output pictures. Each has its input's name, in any format, perhaps with an ending such as `_out`."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise FisheyeError(f"{root}: no such folder")
        self.root = root
        self.exact: dict[str, list[Path]] = defaultdict(list)
        self.with_ending: dict[str, list[Path]] = defaultdict(list)
        for path in find_pictures(root):
            name = path.relative_to(root).with_suffix("").as_posix()
            self.exact[name].append(path)
            if not name.endswith("_parsing"):
                self.with_ending[re.sub(r"([-_.][^\W\d_]+)+$", "", name)].append(path)
                self.with_ending[re.sub(r"[-_.][^\W\d_]+$", "", name)].append(path)

    def path(self, name: str) -> Path:
        found = sorted(set(self.exact.get(name) or self.with_ending.get(name, [])))
        if not found:
            raise FisheyeError(f"{self.root}: has no picture named {name}, and every test picture needs its result")
        if len(found) > 1:
            raise FisheyeError(f"{found[0]} and {found[1]}: cannot tell which of them is the result for {name}")
        return found[0]


def folder_method(folder: ResultFolder, stream: Stream, count: int) -> Method:
    """Answer the first `count` samples, in order. A missing picture is refused before anything is scored."""
    paths = enumerate([folder.path(name) for name in stream.file_names(count)])

    def answer_next(side: int) -> Answer:
        index, path = next(paths)
        picture, sizes = read_picture(path).rgb(), [(side, side)]
        if picture.shape[:2] not in sizes and isinstance(stream.samples, PairsProtocol):
            sizes.append(stream.samples.pairs[index].load()[1].shape[:2])
        if picture.shape[:2] not in sizes:
            (height, width), (wanted_height, wanted_width) = picture.shape[:2], sizes[-1]
            raise FisheyeError(f"{path}: is {width}x{height}, and its ground truth is {wanted_width}x{wanted_height}")
        return Answer(None, picture=resized_square(picture, side))

    return lambda batch: [answer_next(batch.target.shape[-1]) for _ in batch.target]
