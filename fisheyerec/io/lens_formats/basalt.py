"""Basalt's calibration, and the files of camera-intrinsic-model, which name the same parameters."""

from collections.abc import Sequence
from functools import partial

from fisheyerec.geometry import lens_models as models
from fisheyerec.geometry.lenses import Lens
from fisheyerec.io.lens_formats.common import NO_SIZE, Cameras, build, stated_size, unsupported
from fisheyerec.io.lens_formats.sections import Section

MODELS: dict[str, tuple[type[Lens], str]] = {
    "pinhole": (models.Pinhole, ""),
    "pinholeradtan8": (models.BrownConrady, "k1 k2 p1 p2 k3 k4 k5 k6"),
    "opencvmodel5": (models.BrownConrady, "k1 k2 p1 p2 k3"),
    "kb4": (models.Fisheye, "k1 k2 k3 k4"),
    "kannalabrandt4": (models.Fisheye, "k1 k2 k3 k4"),
    "ds": (models.DoubleSphere, "xi alpha"),
    "eucm": (models.ExtendedUnified, "alpha beta"),
    "ucm": (models.Unified, "alpha"),
    "fov": (models.FieldOfView, "w"),
}


def read(section: Section) -> Cameras:
    if len(section.content) == 1 and section.section(*MODELS).has("fx"):
        name = next(filter(section.has, MODELS))
        return {"": lambda: _camera(name, section.section(name), stated_size(section.section(name), (0, 0)))}
    listed = [child for child in section.children() if child.has("intrinsics")]
    listed = (
        listed if any(child.has("camera_type") and child.section("intrinsics").has("fx") for child in listed) else []
    )
    return {f"cam{index}": partial(_listed, section, camera, index) for index, camera in enumerate(listed)}


def _listed(rig: Section, camera: Section, index: int) -> Lens:
    sizes = rig.numbers("resolution") if rig.has("resolution") else []
    return _camera(
        camera.word("camera_type") or "unnamed", camera.section("intrinsics"), sizes[2 * index :][:2] or NO_SIZE
    )


def _camera(name: str, parameters: Section, size: Sequence[float]) -> Lens:
    if name not in MODELS:
        raise unsupported("Basalt", name)
    kind, coefficients = MODELS[name]
    return build(kind, size, parameters.each("fx fy cx cy"), parameters.each(coefficients))
