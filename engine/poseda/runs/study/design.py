"""What a study consists of: rows of settings, run on every target with every seed."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from poseda.config import COMMON_SETTINGS, RunConfig, parse_settings
from poseda.core.lab import Lab
from poseda.errors import ConfigError
from poseda.settings import format_setting

FORMAT = 2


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
    # Shared by all rows; a row's own settings win.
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
        key = repr((config.key(), self.rows[cell.row].source_free, self.data_fingerprint))
        return cell_name(config.fit.model.method, cell, key)


def cell_name(method: str, cell: Cell, key: str) -> str:
    readable = "".join(filter(str.isalnum, cell.target))
    return f"{method}-{readable}-{cell.seed}-{hashlib.sha256(key.encode()).hexdigest()[:10]}"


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
    """From words such as "graph_layers=1,2,4". Each row's own backbone and method say what its values mean."""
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
