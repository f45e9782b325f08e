"""Composing a Hydra config into plain values."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from fisheyerec.errors import FisheyeError

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the configs inside the package; a checkout keeps them beside it.
CONFIGS = PACKAGE / "configs" if (PACKAGE / "configs").is_dir() else PACKAGE.parent / "configs"
PATH_KEYS = {"output_dir", "checkpoint", "init_from", "base_weights", "cameras", "data.root", "data.panoramas"}


def compose_config(name: str, overrides: Sequence[str]) -> dict[str, Any]:
    # Paths bypass Hydra's grammar, which rejects brackets, commas and non-ASCII letters.
    pairs = [override.partition("=") for override in overrides]
    paths = {key: value for key, _, value in pairs if key in PATH_KEYS and value not in ("", "null")}
    try:
        with initialize_config_dir(str(CONFIGS), version_base="1.3"):
            config = compose(name, ["".join(pair) for pair in pairs if pair[0] not in paths])
            defaults = compose(name, [])
        values = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True))
        _check_numbers(values, cast(dict[str, Any], OmegaConf.to_container(defaults, resolve=True)))
    except (HydraException, OmegaConfBaseException) as error:
        raise FisheyeError(" ".join(str(error).split("Config search path")[0].split())) from error
    for key, path in paths.items():
        group, _, leaf = key.rpartition(".")
        section = values[group] if group else values
        if leaf not in section:
            raise FisheyeError(f"{name} has no setting {key}")
        section[leaf] = str(Path(path).expanduser())
    return values


def _check_numbers(values: dict[str, Any], defaults: dict[str, Any], prefix: str = "") -> None:
    """Refuse text where the default is a number, before it fails deep inside a run."""
    for key in values.keys() & defaults.keys():
        value, default = values[key], defaults[key]
        if isinstance(value, dict) and isinstance(default, dict):
            _check_numbers(value, default, f"{prefix}{key}.")
        elif isinstance(default, int | float) and (
            isinstance(value, str) or (isinstance(value, int | float) and value < 0)
        ):
            raise FisheyeError(f"{prefix}{key} must be a number that is not negative, such as {default}, not {value!r}")
