"""The answers that files cannot give, kept beside them for the window and the command line alike."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from poseda.data.known_skeletons import KNOWN_SKELETONS
from poseda.errors import DataError
from poseda.files import write_text

FILE_NAME = "poseda-import.json"
FORMAT = 1
METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
UP_AXES = ("+x", "+y", "+z", "-x", "-y", "-z")
MIN_RATE, MAX_RATE = 1, 2000


@dataclass(frozen=True)
class TypeSettings:
    """Corrections for one file type. None leaves the answer to the file, or to a guess."""

    units: str | None = None
    up: str | None = None
    rate: float | None = None
    mirrored: bool | None = None
    # A known skeleton's name, or a name for every joint.
    joints: str | tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        known = KNOWN_SKELETONS if isinstance(self.joints, str) else [self.joints]
        for name, allowed in (
            ("units", METRES_PER_UNIT),
            ("up", UP_AXES),
            ("mirrored", (True, False)),
            ("joints", known),
        ):
            if getattr(self, name) not in (None, *allowed):
                raise DataError(f"{name} is {getattr(self, name)!r}; use one of {', '.join(map(str, allowed))}")
        if self.rate is not None and not (isinstance(self.rate, int | float) and MIN_RATE <= self.rate <= MAX_RATE):
            raise DataError(f"rate must be a number between {MIN_RATE} and {MAX_RATE} frames a second")


@dataclass(frozen=True)
class ImportSettings:
    # Such as "{subject}/{action}_*"; empty lets poseda work the names out.
    pattern: str = ""
    types: dict[str, TypeSettings] = field(default_factory=dict)

    def for_file(self, path: Path) -> TypeSettings:
        return self.types.get(path.suffix.lower(), TypeSettings())


def settings_file_for(path: Path) -> Path | None:
    """The nearest settings file at or above a path, so one file of a folder reads as it does in the folder."""
    return next((folder / FILE_NAME for folder in (path, *path.parents) if (folder / FILE_NAME).is_file()), None)


def load_settings(path: Path) -> ImportSettings:
    file = settings_file_for(path)
    if file is None:
        return ImportSettings()
    try:
        stored = json.loads(file.read_bytes())
        if (found := stored.pop("format", FORMAT)) != FORMAT:
            raise DataError(f"its format is {found!r}, not {FORMAT}; if a newer poseda wrote it, upgrade")
        types = {}
        for suffix, answers in stored.pop("types", {}).items():
            if isinstance(answers.get("joints"), list):
                answers["joints"] = tuple(map(str, answers["joints"]))
            types["." + suffix.lower().lstrip(".")] = TypeSettings(**answers)
        return ImportSettings(str(stored.pop("pattern", "")), types, **stored)
    except (DataError, OSError, ValueError, TypeError, AttributeError) as error:
        raise DataError(f"{file}: {error}") from error


def save_settings(folder: Path, settings: ImportSettings) -> None:
    write_text(folder / FILE_NAME, json.dumps({"format": FORMAT, **asdict(settings)}, indent=2))
