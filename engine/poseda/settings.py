"""Settings that describe themselves, so that the form, TOML files and the command line need no list of their own."""

from collections.abc import Iterable, Mapping
from dataclasses import MISSING, Field, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Self, dataclass_transform

from poseda.errors import ConfigError

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", tuple: "a list"}
_NUMBERS: dict[type, type] = {int: Integral, float: Real}


@dataclass(frozen=True)
class Setting:
    """What one field of a `Settings` class is called, means and allows. Its type is its default's."""

    name: str
    default: Any
    label: str
    help: str = ""
    choices: tuple[str, ...] = ()
    limits: tuple[float, float] | None = None

    def checked(self, value: Any) -> Any:
        kind = type(self.default)
        if kind is tuple and isinstance(value, list | tuple):
            return tuple(map(str, value))
        # NumPy's numbers are numbers too, but true and false are not.
        if isinstance(value, _NUMBERS.get(kind, ())) and not isinstance(value, bool):
            value = kind(value)
        if type(value) is not kind:
            raise ConfigError(f"{self.name} must be {_KINDS[kind]}, not {value!r}.")
        if self.choices and value not in self.choices:
            raise ConfigError(f"{self.name} must be one of {', '.join(self.choices)}, not {value!r}.")
        if self.limits and not self.limits[0] <= value <= self.limits[1]:
            raise ConfigError(f"{self.name} must be between {self.limits[0]:g} and {self.limits[1]:g}, not {value!r}.")
        return value

    def parsed(self, text: str) -> Any:
        """The value from how it is typed in a field or on a command line."""
        kind = type(self.default)
        if kind is tuple:
            return tuple(part.strip() for part in text.split(",") if part.strip())
        try:
            value = {"true": True, "false": False}[text.lower()] if kind is bool else kind(text)
        except (KeyError, ValueError):
            value = text
        return self.checked(value)


def setting(
    default: Any, label: str, help: str = "", *, choices: Iterable[str] = (), limits: tuple[float, float] | None = None
) -> Any:
    """A field with a label and help for the form, and the values that it allows."""
    return field(default=default, metadata={"label": label, "help": help, "choices": tuple(choices), "limits": limits})


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True)
class Settings:
    """Each subclass is a frozen dataclass whose values are checked."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)

    def __post_init__(self) -> None:
        for name, about in self.described().items():
            object.__setattr__(self, name, about.checked(getattr(self, name)))

    @classmethod
    def described(cls) -> dict[str, Setting]:
        return {declared.name: _described(declared) for declared in fields(cls)}

    @classmethod
    def taken_from(cls, values: Mapping[str, Any]) -> Self:
        """From those of `values` that are fields of this class."""
        return cls(**{declared.name: values[declared.name] for declared in fields(cls) if declared.name in values})


def _described(declared: Field) -> Setting:
    if declared.default is MISSING or type(declared.default) not in _KINDS:
        raise ConfigError(f"The setting {declared.name} needs a default that is a number, text, or true or false.")
    about = {"label": declared.name.replace("_", " ").capitalize(), **declared.metadata}
    return Setting(declared.name, declared.default, **about)


def format_setting(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ",".join(value)
    return str(value).lower() if isinstance(value, bool) else str(value)
