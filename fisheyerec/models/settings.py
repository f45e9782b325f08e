"""From a config's plain values to dataclasses, and to the user's own code that it names."""

import inspect
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields
from difflib import get_close_matches
from typing import TYPE_CHECKING, TypeVar

from fisheyerec.errors import FisheyeError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Settings = TypeVar("Settings", bound="DataclassInstance")
Built = TypeVar("Built")
TARGET = "_target_"  # Hydra's key for the name of a class


def from_settings(kind: type[Settings], values: Mapping[str, object], prefix: str = "") -> Settings:
    """Build the dataclass `kind`, refusing a setting that it would not read, or that is missing."""
    known = [field.name for field in fields(kind)]
    for name in values:
        if name not in known:
            raise no_such_setting(prefix + name, [prefix + one for one in known])
    for field in fields(kind):
        if field.name not in values and field.default is MISSING and field.default_factory is MISSING:
            raise FisheyeError(f"the setting {prefix}{field.name} is missing")
    return kind(**values)


def no_such_setting(name: str, known: list[str]) -> FisheyeError:
    similar = [one for one in known if one.endswith(f".{name}")] or get_close_matches(name, known, 1, 0.8)
    return FisheyeError(f"there is no setting {name}" + (f"; did you mean {similar[0]}?" if similar else ""))


def import_named(name: str) -> object:
    """Return the class or function that `module.name` stands for."""
    try:
        return pkgutil.resolve_name(str(name))
    except (ImportError, AttributeError, ValueError) as error:
        raise FisheyeError(f"cannot import {name} ({error}); is its folder on PYTHONPATH?") from error


def build_named(name: str, parent: type[Built], arguments: Mapping[str, object]) -> Built:
    """Build the class called `name`. It must derive from `parent`, so a checkpoint cannot have just anything called."""
    kind = import_named(name)
    if not (isinstance(kind, type) and issubclass(kind, parent)):
        raise FisheyeError(f"{name} must be a class derived from {parent.__module__}.{parent.__name__}")
    check_arguments(name, kind, arguments)
    return kind(**arguments)


def check_arguments(name: str, call: Callable[..., object], keywords: Mapping[str, object], *first: object) -> None:
    try:
        inspect.signature(call).bind(*first, **keywords)
    except TypeError as error:
        raise FisheyeError(f"{name} does not fit its settings: {error}") from error
    except ValueError:  # compiled code may have no signature to check
        pass
