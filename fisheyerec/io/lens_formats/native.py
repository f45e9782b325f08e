"""Our own lens file."""

from fisheyerec.geometry.lens_models import lens_from_dict
from fisheyerec.geometry.lenses import MODELS, Lens
from fisheyerec.io.lens_formats.common import Cameras, Files, Target, as_json
from fisheyerec.io.lens_formats.sections import Section

OUR_KEYS = {"version", "model", "width", "height", "fx", "fy", "cx", "cy"}


def read(section: Section) -> Cameras:
    content = section.content
    whole = {"model", "fx"} <= content.keys() and ("k" in content or content.get("version") == 1)
    # Other tools have a "model" too, and their coefficients must not pass for unknown keys.
    foreign = any(key.lower().startswith(("k", "d", "camera", "intrinsic")) for key in content.keys() - OUR_KEYS)
    ours = whole or (str(content.get("model")) in MODELS and not foreign)
    return {"": lambda: lens_from_dict(content)} if ours and section.text.lstrip().startswith("{") else {}


def write(lens: Lens, target: Target) -> Files:
    return {target.path: as_json(lens.to_dict())}
