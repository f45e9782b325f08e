"""Composing a Hydra config into plain values."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from fisheyerec.errors import FisheyeError
from fisheyerec.io.atomic import atomic_path
from fisheyerec.models.settings import TARGET, no_such_setting

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the configs inside the package; a checkout keeps them beside it.
CONFIGS = PACKAGE / "configs" if (PACKAGE / "configs").is_dir() else PACKAGE.parent / "configs"
PATH_KEYS = {
    "output_dir",
    "checkpoint",
    "init_from",
    "base_weights",
    "cameras",
    "results",
    "data.root",
    "data.panoramas",
    "data.snapshots",
}
# What Hydra's users type by habit, and what it is called here.
ALIASES = {"hydra.run.dir": "output_dir", "hydra.sweep.dir": "output_dir", "+experiment": "experiment"}
OPEN_SECTIONS = ("arguments.", "loss.extra.", "budgets.")  # whose keys are the user's to choose


@dataclass(frozen=True)
class Job:
    """One run of a command."""

    command: str
    values: dict[str, Any]
    overrides: Sequence[str]
    config_dir: Path | None

    @property
    def folder(self) -> Path:
        return Path(self.values["output_dir"])

    def save(self) -> None:
        """Record the settings in the run's folder, where Hydra would, but never over another command's."""
        folder = self.folder / ".hydra"
        if (folder / "config.yaml").exists() and set(OmegaConf.load(folder / "config.yaml")) != set(self.values):
            folder /= self.command
        for name, content in (("config", self.values), ("overrides", list(self.overrides))):
            with atomic_path(folder / f"{name}.yaml") as scratch:
                scratch.write_text(OmegaConf.to_yaml(content), encoding="utf-8")


@dataclass(frozen=True)
class Composer:
    """The configs of `command`, with the user's own in `config_dir`, where `config_name` may replace the main one."""

    command: str
    config_dir: Path | None = None
    config_name: str | None = None

    def job(self, overrides: Sequence[str]) -> Job:
        with self.hydra():
            config = self._compose(overrides)
            written = OmegaConf.to_yaml(config)
            values = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True))
        defaults = _defaults(self.command)
        for key in sorted(values.keys() - defaults.keys()):
            # A key of the user's own serves only to be interpolated. Any other would be ignored in silence.
            if not re.search(rf"\$\{{{re.escape(key)}\b", written):
                raise no_such_setting(key, _keys(defaults))
            del values[key]
        if missing := sorted(defaults.keys() - values.keys()):
            raise FisheyeError(f"the setting {missing[0]} is missing")
        _check_types(values, defaults)
        return Job(self.command, values, overrides, self.config_dir)

    def show(self, overrides: Sequence[str], package: str | None, resolve: bool) -> str:
        with self.hydra():
            config = self._compose(overrides)
            if package and package not in (keys := _keys(config)):
                raise no_such_setting(package, keys)
            part = OmegaConf.select(config, package) if package else config
            return OmegaConf.to_yaml(part, resolve=resolve) if OmegaConf.is_config(part) else f"{part}\n"

    @contextmanager
    def hydra(self) -> Iterator[None]:
        """Start Hydra, and turn its errors into one line."""
        if self.config_dir and not self.config_dir.is_dir():
            raise FisheyeError(f"{self.config_dir}: no such folder")
        try:
            with initialize_config_dir(str(self._folders()[0]), version_base="1.3"):
                yield
        except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
            text = " ".join(re.split("Config search path|full_key:", str(error))[0].split())
            if isinstance(error, MissingMandatoryValue):
                text = f"the setting {error.full_key} needs a value"
            raise self._explained(text) from error

    def _folders(self) -> list[Path]:
        """Hydra takes the main config only from the first folder."""
        folders = [CONFIGS, *([self.config_dir.absolute()] if self.config_dir else [])]
        return folders[::-1] if self.config_name else folders

    def _compose(self, overrides: Sequence[str]) -> DictConfig:
        # Paths bypass Hydra's grammar, which rejects brackets, commas and non-ASCII letters.
        paths, others = {}, []
        for override in map(canonical, overrides):
            key, _, value = override.partition("=")
            if key.lstrip("+") in PATH_KEYS and value not in ("", "null"):
                paths[key.lstrip("+")] = str(Path(value).expanduser())
            else:
                others.append(override)
        for folder in self._folders()[1:]:
            others.append(f"hydra.searchpath=[{QuotedString(f'file://{folder}', Quote.single).with_quotes()}]")
        config = compose(self.config_name or self.command, others)
        for key, path in paths.items():
            if key not in _keys(config):
                raise FisheyeError(f"{self.command} has no setting {key}")
            OmegaConf.update(config, key, path)
        return config

    def _explained(self, text: str) -> FisheyeError:
        """Hydra advises `+key` for every unknown key. Keep that advice only where something would read the key."""
        match = re.match(r"Could not override '([^'@]+)'\.? To append to your config", text)
        if not match or match[1].startswith(OPEN_SECTIONS):
            return FisheyeError(text)
        if match[1].startswith("model."):
            return FisheyeError(f"this model has no setting {match[1]}; model=custom takes its own as +{match[1]}=")
        return no_such_setting(match[1], _keys(_defaults(self.command)))


def compose_config(name: str, overrides: Sequence[str]) -> dict[str, Any]:
    """Return the settings of the command `name`, such as "train", after `overrides` such as "steps=100"."""
    return Composer(name).job(overrides).values


def canonical(override: str) -> str:
    key, equals, value = override.partition("=")
    key = ALIASES.get(key, key)
    if re.match(r"[+~]*hydra[./]", key) and key != "hydra.searchpath":
        raise FisheyeError(f"{key} would have no effect: Hydra composes the config here, and jobs run one by one")
    return key + equals + value


@cache
def _defaults(command: str) -> dict[str, Any]:
    with Composer(command).hydra():
        return cast(dict[str, Any], OmegaConf.to_container(compose(command), resolve=True))


def _keys(values: DictConfig | dict[str, Any], prefix: str = "") -> list[str]:
    """List every section and setting by its dotted name."""
    plain = cast(dict[str, Any], OmegaConf.to_container(values)) if isinstance(values, DictConfig) else values
    nested = (_keys(value, f"{prefix}{key}.") for key, value in plain.items() if isinstance(value, dict))
    return [*(f"{prefix}{key}" for key in plain), *(key for keys in nested for key in keys)]


def _check_types(values: dict[str, Any], defaults: dict[str, Any], prefix: str = "") -> None:
    """Refuse text where the default is a switch or a number, before it fails deep inside a run."""
    for key in sorted(values.keys() & defaults.keys()):
        value, default = values[key], defaults[key]
        if isinstance(default, dict):
            if not isinstance(value, dict):
                raise FisheyeError(f"{prefix}{key} is a section of settings, so it cannot be {value!r}")
            if TARGET not in value:  # the arguments of the user's class are its own matter
                _check_types(value, default, f"{prefix}{key}.")
        elif isinstance(default, bool):
            if value not in (True, False):
                raise FisheyeError(f"{prefix}{key} must be true or false, not {value!r}")
        elif isinstance(default, int | float) and value is not None and (type(value) not in (int, float) or value < 0):
            raise FisheyeError(f"{prefix}{key} must be a number that is not negative, such as {default}, not {value!r}")
