"""What is known about motion files beyond their content, kept beside them for the window and the command line alike.

`poseda-import.json` holds the user's corrections for each file type. `poseda-orientation.json` holds poseda's
proposals for single files, once they have been kept.
"""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from poseda.core.lab import Lab
from poseda.core.reading import TypeSettings
from poseda.errors import DataError, PosedaError
from poseda.io.files import write_text
from poseda.prepare.capture import Proposal

FILE_NAME = "poseda-import.json"
KEPT_FILE_NAME = "poseda-orientation.json"
FORMAT = 3
_UPGRADE = "if a newer poseda wrote it, upgrade"


@dataclass(frozen=True)
class ImportSettings:
    # Such as "{subject}/{action}_*"; empty lets poseda work the names out.
    pattern: str = ""
    types: dict[str, TypeSettings] = field(default_factory=dict)

    def for_file(self, path: Path) -> TypeSettings:
        return self.types.get(path.suffix.lower(), TypeSettings())


class _StoredSettings(msgspec.Struct, forbid_unknown_fields=True):
    """Each format has only added keys to `TypeSettings`."""

    format: int = 1
    pattern: str = ""
    types: dict[str, TypeSettings] = {}


class _StoredProposals(msgspec.Struct, forbid_unknown_fields=True):
    format: int
    files: dict[str, Proposal]


Stored = TypeVar("Stored", _StoredSettings, _StoredProposals)


def settings_file_for(path: Path) -> Path | None:
    """The nearest settings file at or above a path, so one file of a folder reads as it does in the folder."""
    return next((folder / FILE_NAME for folder in (path, *path.parents) if (folder / FILE_NAME).is_file()), None)


def load_settings(path: Path) -> ImportSettings:
    file = settings_file_for(path)
    if file is None:
        return ImportSettings()
    stored = _read(file, _StoredSettings)
    types = {"." + suffix.lower().lstrip("."): answers for suffix, answers in stored.types.items()}
    return ImportSettings(stored.pattern, types)


def save_settings(folder: Path, settings: ImportSettings) -> None:
    _write(folder / FILE_NAME, _StoredSettings(FORMAT, settings.pattern, settings.types))


def load_kept(files: Iterable[Path]) -> dict[str, Proposal]:
    """The proposals that were kept beside or above these files, by `FileCapture.key`. The nearer stand."""
    folders = {folder for parent in {file.absolute().parent for file in files} for folder in (parent, *parent.parents)}
    kept: dict[str, Proposal] = {}
    for folder in sorted(folders):
        if (folder / KEPT_FILE_NAME).is_file():
            kept |= _read(folder / KEPT_FILE_NAME, _StoredProposals).files
    return kept


def keep_orientations(lab: Lab) -> None:
    """Once work rests on how a lab's files are read, no file that arrives later may turn them.

    A folder that cannot be written keeps nothing. Nor does one recording, which was read without those beside it.
    """
    if lab.root and lab.orientations and len(lab.recordings) > 1:
        with suppress(PosedaError):
            add_kept(lab.root, lab.orientations)


def add_kept(folder: Path, proposals: Mapping[str, Proposal]) -> None:
    file = folder / KEPT_FILE_NAME
    earlier = _read(file, _StoredProposals).files if file.is_file() else {}
    _write(file, _StoredProposals(FORMAT, {**earlier, **proposals}))


def _read(file: Path, kind: type[Stored]) -> Stored:
    try:
        content: Any = json.loads(file.read_bytes())
        found = msgspec.convert(content, dict).get("format", 1)
        if found not in range(1, FORMAT + 1):
            raise DataError(f"its format is {found!r}, not 1 to {FORMAT}; {_UPGRADE}")
        return msgspec.convert(content, kind, strict=False)
    except msgspec.ValidationError as error:
        raise DataError(f"{file}: {error}. Correct it or, {_UPGRADE}") from error
    except (DataError, OSError, ValueError) as error:
        raise DataError(f"{file}: {error}") from error


def _write(file: Path, content: _StoredSettings | _StoredProposals) -> None:
    write_text(file, json.dumps(msgspec.to_builtins(content), indent=2))
