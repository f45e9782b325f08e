"""A 360 camera: two fisheyes back to back, in one frame."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from fisheyerec.errors import FisheyeError
from fisheyerec.geometry.annotations import finite
from fisheyerec.geometry.arrays import Array, Number, is_tensor, length, namespace, off_axis
from fisheyerec.geometry.lenses import MODELS, Lens

BLEND = math.radians(2.5)  # on each side of the seam, where the circles overlap so far
Matrix = tuple[tuple[float, ...], ...]


class Half(NamedTuple):
    lens: Lens  # in the whole frame's pixels
    rotation: Matrix  # from its rays to the rig's

    @classmethod
    def of(cls, lens: Lens, rotation: np.ndarray) -> "Half":
        return cls(lens, tuple(map(tuple, rotation.tolist())))

    def matrix(self, like: Array) -> Array:
        return like.new_tensor(self.rotation) if is_tensor(like) else np.array(self.rotation, like.dtype)

    def sight(self, rays: Array) -> tuple[Array, Array]:
        """Return where the rig's rays (..., 3) land (..., 2), and by how many radians they are inside the picture."""
        xp, own, lens = namespace(rays), rays @ self.matrix(rays * 1.0), self.lens
        pixels = lens.project(own)[0]
        x, y = pixels[..., 0], pixels[..., 1]
        to_frame = xp.minimum(xp.minimum(x, lens.width - 1 - x), xp.minimum(y, lens.height - 1 - y)) / lens.fx
        *_, theta = off_axis(own)
        return pixels, xp.minimum(lens.max_theta() - theta, to_frame)


@dataclass(frozen=True)
class DualFisheye(Lens):
    """A ray lands in the circle that it lies further inside of. The camera matrix only repeats the first lens's."""

    model, fittable = "dual_fisheye", False
    halves: tuple[Half, Half] = field(kw_only=True)

    @classmethod
    def of(cls, first: Half, second: Half) -> Self:
        lens = first.lens
        return cls(lens.width, lens.height, lens.fx, lens.fy, lens.cx, lens.cy, halves=(first, second))

    def fold_theta(self) -> Number:
        return math.pi

    @property
    def sees_all(self) -> bool:
        return True

    @property
    def fov_deg(self) -> float:
        """The angle across each image circle."""
        return math.degrees(sum(half.lens.max_theta() for half in self.halves))

    @property
    def focal(self) -> float:
        return self.halves[0].lens.focal

    def project(self, rays: Array) -> tuple[Array, Array]:
        xp, ((first, first_inside), (second, second_inside)) = namespace(rays), (h.sight(rays) for h in self.halves)
        pixels = xp.where((first_inside >= second_inside)[..., None], first, second)
        return pixels, xp.maximum(first_inside, second_inside) >= 0

    def across_seam(self, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return where rays land in the circle that `project` passes over (..., 2), its weight there in a blend (...),
        and their distance from the seam in radians (...)."""
        (first, first_inside), (second, second_inside) = (half.sight(rays) for half in self.halves)
        distance, overlap = np.abs(first_inside - second_inside) / 2, (first_inside + second_inside) / 2
        nearness = (1 - distance / np.clip(overlap, 1e-9, BLEND)).clip(0)
        in_first = np.expand_dims(first_inside >= second_inside, -1)
        return second * in_first + first * ~in_first, nearness / 2, distance

    def unproject(self, pixels: Array) -> tuple[Array, Array]:
        xp, found = namespace(pixels), []
        for half in self.halves:
            rays, valid = half.lens.unproject(pixels)
            found.append((rays @ half.matrix(rays).T, valid, length(*half.lens.to_plane(pixels))))
        (first, first_valid, first_radius), (second, second_valid, second_radius) = found
        in_first = first_radius <= second_radius
        return xp.where(in_first[..., None], first, second), xp.where(in_first, first_valid, second_valid)

    def stretched(self, width: int, height: int) -> Self:
        return self._changed(lambda half: half._replace(lens=half.lens.stretched(width, height)))

    def turned(self, turn: np.ndarray) -> Self:
        in_space = np.block([[turn, np.zeros((2, 1))], [np.zeros(2), 1]])
        return self._changed(lambda half: Half.of(half.lens.turned(turn), in_space @ half.rotation @ in_space.T))

    def _changed(self, change: Callable[[Half], Half]) -> Self:
        changed = self.of(*map(change, self.halves))
        return replace(changed, confidence=self.confidence, orientation=self.orientation)

    def to_dict(self, model: str | None = None) -> dict[str, object]:
        content = super().to_dict(model)
        halves = [half.lens.to_dict() | {"rotation": list(map(list, half.rotation))} for half in self.halves]
        return content | {"lenses": halves}

    @classmethod
    def from_dict(cls, content: Mapping[str, object]) -> Self:
        whole, listed = Lens.from_dict(content), content.get("lenses")
        if not isinstance(listed, list) or len(listed) != 2:
            raise FisheyeError("a dual_fisheye lens needs two lenses")
        lens = cls.of(*(_half(stated, whole.size) for stated in listed))
        return replace(lens, confidence=whole.confidence, orientation=whole.orientation)


def _half(stated: object, size: tuple[int, int]) -> Half:
    match stated:
        case {"model": str(model), "rotation": [[_, _, _], [_, _, _], [_, _, _]] as rows} if model in MODELS:
            assert isinstance(stated, Mapping)
            rotation, lens = (
                np.array([[finite(x, "rotation") for x in row] for row in rows]),
                MODELS[model].from_dict(stated),
            )
            if np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-4) and lens.size == size and lens.fittable:
                return Half.of(lens, rotation)
    raise FisheyeError("each of a dual_fisheye's lenses needs a model, the whole frame's size, and a 3x3 rotation")
