"""What a study consists of, and its folder: rows of settings, run on every target with every seed."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

import msgspec

from poseda.config import COMMON_SETTINGS, RunConfig, parse_settings
from poseda.core.lab import Lab
from poseda.errors import ConfigError, RunError
from poseda.io.files import write_bytes, write_text
from poseda.runs import migrations, store
from poseda.runs.store import FORMAT
from poseda.settings import format_setting

STUDY_FILE = "study.json"
# The source-only models that a study's runs share.
SHARED_FOLDER = "shared"
# The ending of the run that gives a source-free cell its model.
SOURCE_RUN_ENDING = "-source"
# An older study's description and tables are kept in "format-1" or "format-2" when another is run in its folder.
_OLDER_FOLDERS = {number: f"format-{number}" for number in range(1, FORMAT)}
_REPORT_NAMES = ("table", "classes", "measures", "gains", "label-curve")


@dataclass(frozen=True)
class Row:
    label: str
    settings: dict[str, Any]
    source_free: bool = False
    # Billast et al.'s mean accuracy over six targets, where they give one.
    published: float | None = None
    section: str = ""


@dataclass(frozen=True)
class Cell:
    row: int
    target: str
    seed: int
    # Of its run, from all that the result depends on, so that equal cells of any study in one folder are run once.
    name: str = ""


@dataclass(frozen=True)
class Study:
    """Plain values only, so that a stored study opens without its data and its plug-ins."""

    rows: tuple[Row, ...]
    targets: tuple[str, ...]
    seeds: tuple[int, ...]
    data_location: str
    data_fingerprint: str
    # Shared by all rows; a row's settings win.
    settings: dict[str, Any] = field(default_factory=dict)
    # Seed by seed, so that an unfinished study has whole rows.
    cells: tuple[Cell, ...] = ()
    format: int = FORMAT

    def places(self) -> list[Cell]:
        """Every cell, without a name."""
        rows = range(len(self.rows))
        return [Cell(row, target, seed) for seed in self.seeds for row in rows for target in self.targets]

    def cells_at(self, row: int, target: str) -> list[Cell]:
        return [cell for cell in self.cells if (cell.row, cell.target) == (row, target)]

    def distinct_cells(self) -> list[Cell]:
        """One for each run."""
        first: dict[str, Cell] = {}
        for cell in self.cells:
            first.setdefault(cell.name, cell)
        return list(first.values())

    def settings_of(self, cell: Cell) -> dict[str, Any]:
        settings = {**self.settings, **self.rows[cell.row].settings, "target": cell.target, "seed": cell.seed}
        if sources := settings.get("sources"):
            settings["sources"] = [name for name in sources if name.casefold() != cell.target.casefold()]
        return settings

    def config(self, cell: Cell) -> RunConfig:
        return RunConfig(**self.settings_of(cell))

    def name_today(self, cell: Cell) -> str:
        """With this poseda's way of training, and the plug-ins that are loaded."""
        config = self.config(cell)
        key = repr((FORMAT, config.key(), self.rows[cell.row].source_free, self.data_fingerprint))
        readable = "".join(filter(str.isalnum, cell.target))
        return f"{config.fit.model.method}-{readable}-{cell.seed}-{hashlib.sha256(key.encode()).hexdigest()[:10]}"


def grid_label(settings: Mapping[str, Any], source_free: bool) -> str:
    words = [
        value if name in ("method", "backbone") else f"{name}={format_setting(value)}"
        for name, value in settings.items()
    ]
    if source_free:
        words.append("source-free")
    return ", ".join(words) or "default"


def grid(options: Mapping[str, Sequence[Any]], source_free: bool = False) -> tuple[Row, ...]:
    """A row for every combination of these settings' values."""
    if fixed := {"target", "sources", "seed"} & set(options):
        raise ConfigError(f"{min(fixed)} cannot vary between rows; use the study's targets, sources and seeds.")
    combinations = [dict(zip(options, values, strict=True)) for values in product(*options.values())]
    return tuple(Row(grid_label(settings, source_free), settings, source_free) for settings in combinations)


def typed_grid(pairs: Iterable[str], shared: Mapping[str, Any], source_free: bool = False) -> tuple[Row, ...]:
    """From words such as "graph_layers=1,2,4". Each row's backbone and method say what its values mean."""
    options = {}
    for name, _, text in (pair.partition("=") for pair in pairs):
        options[name.strip()] = _parts(text)
        if not _parts(text):
            raise ConfigError(f"{name} has no values to vary. Write it as {name}=A,B.")
    rows = {}
    for typed in grid(options):
        settings = parse_settings(typed.settings, shared)
        label = grid_label(settings, source_free)
        rows[label] = Row(label, settings, source_free)
    return tuple(rows.values())


def _parts(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def labelled_subjects(lab: Lab) -> list[str]:
    return [name for name in lab.subjects if any(recording.standing_labels for recording in lab.of(name))]


def design_study(lab: Lab, rows: tuple[Row, ...], targets: str, seeds: str, settings: dict[str, Any]) -> Study:
    """`targets` and `seeds` are comma-separated; no targets means every labelled subject. This imports torch."""
    lab.check_people()
    settings = dict(settings)
    named = COMMON_SETTINGS["sources"].checked(settings.pop("sources", ()))
    sources = set(map(lab.subject_named, named))
    if sources:
        settings["sources"] = [name for name in lab.subjects if name in sources]
    chosen = [lab.subject_named(name) for name in _parts(targets)]
    chosen = chosen or [name for name in labelled_subjects(lab) if sources != {name}]
    if not chosen:
        raise ConfigError(f"A study scores its targets, and {lab.title} has no labels of anyone to adapt to.")
    if len(sources) == 1 and sources <= set(chosen):
        raise ConfigError(f"{min(sources)} is the only source, and so cannot be a target.")
    numbers = [COMMON_SETTINGS["seed"].parsed(text) for text in _parts(seeds)] or [0]
    study = Study(rows, tuple(dict.fromkeys(chosen)), tuple(dict.fromkeys(numbers)), "", "", settings)
    return up_to_date(study, lab)


def up_to_date(study: Study, lab: Lab) -> Study:
    """The same rows, targets and seeds, with the runs that they call for today."""
    study = replace(study, data_location=lab.location, data_fingerprint=lab.fingerprint, format=FORMAT)
    return replace(study, cells=tuple(replace(cell, name=study.name_today(cell)) for cell in study.places()))


def as_scored(lab: Lab, target: str) -> Lab:
    """A study scores all of a target's labels, those made in poseda too, and so learns from none of them."""
    if not any(item.answers or item.checks for item in lab.of(target)):
        return lab
    recordings = [item.with_answers_as_labels() if item.subject == target else item for item in lab.recordings]
    return replace(lab, recordings=tuple(recordings))


def is_study(folder: Path) -> bool:
    return (folder / STUDY_FILE).is_file()


def runs_folder(folder: Path) -> Path:
    if folder.name in _OLDER_FOLDERS.values() and is_study(folder.parent) and not (folder / "runs").exists():
        return folder.parent / "runs"
    return folder / "runs"


def run_folder(folder: Path, cell: Cell) -> Path:
    return runs_folder(folder) / cell.name


def unfinished_cells(study: Study, folder: Path) -> list[Cell]:
    return [cell for cell in study.distinct_cells() if not store.is_run(run_folder(folder, cell))]


def study_runs(folder: Path) -> list[Path]:
    """The finished runs of every study that has been run in this folder."""
    runs = [file.parent for file in runs_folder(folder).glob(f"*/{store.SUMMARY_FILE}")]
    return sorted(run for run in runs if not run.name.endswith((store.UNFINISHED, SOURCE_RUN_ENDING)))


def read_study(folder: Path) -> Study:
    try:
        study = msgspec.convert(migrations.study(store.read_versioned(folder / STUDY_FILE)), Study)
        if [Cell(cell.row, cell.target, cell.seed) for cell in study.cells] != study.places() or not study.cells:
            raise ValueError("its cells are not those of its rows, targets and seeds")
        # Names lead to folders, and must not lead out of this one.
        if not all(cell.name.replace("-", "").replace("_", "").isalnum() for cell in study.cells):
            raise ValueError("a cell's name is not that of a run")
    except (OSError, ValueError, KeyError, TypeError, AttributeError, msgspec.MsgspecError) as error:
        raise RunError(f"{folder / STUDY_FILE} cannot be read as a study: {error}") from error
    return study


def place_for_older_study(folder: Path) -> Path | None:
    """Where the folder's study is kept once another is run there, if an older poseda saved it.

    Raises RunError if the folder's study.json is anything but a study that this poseda reads.
    """
    try:
        if is_study(folder) and (name := _OLDER_FOLDERS.get(read_study(folder).format)):
            return folder / name
        return None
    except RunError as error:
        raise RunError(f"{str(error).rstrip('.')}. Nothing was written: choose another folder.") from error


def check_folder(folder: Path) -> None:
    """Raises RunError unless a study can be kept here without replacing or hiding anything of the user's."""
    for place in (folder, folder / "runs", folder / SHARED_FOLDER):
        if place.exists() and not place.is_dir():
            raise RunError(f"{place} is a file, and a study needs a folder there. Choose another folder.")
    if store.is_run(folder) or folder.suffix == store.UNFINISHED:
        raise RunError(f"{folder} is a run. Choose another folder for the study.")
    # Recordings in it would no longer be read, as it is passed over once it holds models.
    for entry in (folder / SHARED_FOLDER).glob("[!.]*"):
        if not entry.name.startswith("source-") and not is_study(folder):
            raise RunError(
                f"A study needs {entry.parent} for itself, and it holds {entry.name}. Choose another folder."
            )
    if kept := place_for_older_study(folder):
        for file in _described_in(folder):
            if (kept / file.name).exists() and (kept / file.name).read_bytes() != file.read_bytes():
                raise RunError(f"{folder} holds an older study, and {kept} is taken. Choose another folder.")


def _described_in(folder: Path) -> list[Path]:
    """A study's tables and figures, and last its description."""
    return [*(file for file in folder.iterdir() if file.stem in _REPORT_NAMES and file.is_file()), folder / STUDY_FILE]


def save_study(folder: Path, study: Study) -> None:
    check_folder(folder)
    if kept := place_for_older_study(folder):
        for file in _described_in(folder):
            write_bytes(kept / file.name, file.read_bytes())
    write_text(folder / STUDY_FILE, json.dumps({"format": FORMAT, **msgspec.to_builtins(study)}, indent=1))
