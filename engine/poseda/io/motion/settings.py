"""The answers that files cannot give, kept beside them for the window and the command line alike."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from poseda.core.presets import KNOWN_SKELETONS
from poseda.core.roles import ROLES
from poseda.errors import DataError
from poseda.io.files import write_text

FILE_NAME = "poseda-import.json"
FORMAT = 2
METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
UP_AXES = ("+x", "+y", "+z", "-x", "-y", "-z")
MIN_RATE, MAX_RATE = 1, 2000
_FORMAT_1_PRESETS = ("h36m", "h36m-17", "kinect-v2", "mediapipe", "msr-action3d", "utd-mhad")
_UPGRADE = "if a newer poseda wrote it, upgrade"


class TypeSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Corrections for one file type. None leaves the answer to the file, or to a guess."""

    units: str | None = None
    up: str | None = None
    rate: float | None = None
    mirrored: bool | None = None
    # A known skeleton's name, or a name for every joint.
    joints: str | tuple[str, ...] | None = None
    # A joint's name for each role that the names alone get wrong.
    roles: dict[str, str] = {}
    # Whether a tilted floor is levelled.
    level: bool = True

    def __post_init__(self) -> None:
        checks = [("units", self.units, tuple(METRES_PER_UNIT)), ("up", self.up, UP_AXES)]
        checks += [("a role", role, ROLES) for role in self.roles]
        if isinstance(self.joints, str):
            checks.append(("joints", self.joints, tuple(KNOWN_SKELETONS)))
        for name, value, allowed in checks:
            if value is not None and value not in allowed:
                raise DataError(f"{name} is {value!r}; use one of {', '.join(allowed)}")
        if self.rate is not None and not MIN_RATE <= self.rate <= MAX_RATE:
            raise DataError(f"rate must be a number between {MIN_RATE} and {MAX_RATE} frames a second")
        if len(set(self.roles.values())) < len(self.roles):
            raise DataError("one joint is given two roles")

    @property
    def fits_format_1(self) -> bool:
        has_new_preset = isinstance(self.joints, str) and self.joints not in _FORMAT_1_PRESETS
        return self.level and not self.roles and not has_new_preset


@dataclass(frozen=True)
class ImportSettings:
    # Such as "{subject}/{action}_*"; empty lets poseda work the names out.
    pattern: str = ""
    types: dict[str, TypeSettings] = field(default_factory=dict)

    def for_file(self, path: Path) -> TypeSettings:
        return self.types.get(path.suffix.lower(), TypeSettings())


class _Format1(msgspec.Struct, forbid_unknown_fields=True):
    format: int = 1
    pattern: str = ""
    types: dict[str, TypeSettings] = {}


class _Format2(msgspec.Struct, forbid_unknown_fields=True):
    """Written only where `types` holds answers that format 1 has no place for."""

    format: int
    types: dict[str, TypeSettings]
    pattern: str = ""


def settings_file_for(path: Path) -> Path | None:
    """The nearest settings file at or above a path, so one file of a folder reads as it does in the folder."""
    return next((folder / FILE_NAME for folder in (path, *path.parents) if (folder / FILE_NAME).is_file()), None)


def load_settings(path: Path) -> ImportSettings:
    file = settings_file_for(path)
    if file is None:
        return ImportSettings()
    try:
        stored = _validated(json.loads(file.read_bytes()))
    except msgspec.ValidationError as error:
        raise DataError(f"{file}: {error}. Correct it or, {_UPGRADE}") from error
    except (DataError, OSError, ValueError) as error:
        raise DataError(f"{file}: {error}") from error
    types = {"." + suffix.lower().lstrip("."): answers for suffix, answers in stored.types.items()}
    return ImportSettings(stored.pattern, types)


def _validated(content: Any) -> _Format1 | _Format2:
    found = msgspec.convert(content, dict).get("format", 1)
    if found == 1:
        return msgspec.convert(content, _Format1, strict=False)
    if found == FORMAT:
        return msgspec.convert(content, _Format2, strict=False)
    raise DataError(f"its format is {found!r}, not 1 or {FORMAT}; {_UPGRADE}")


def save_settings(folder: Path, settings: ImportSettings) -> None:
    """In format 1 where that will do, so that colleagues with an older poseda can open the folder."""
    needed = 1 if all(answers.fits_format_1 for answers in settings.types.values()) else FORMAT
    content = {"format": needed, "pattern": settings.pattern, "types": msgspec.to_builtins(settings.types)}
    write_text(folder / FILE_NAME, json.dumps(content, indent=2))
