"""What a study consists of: rows of settings, run on every target with every seed."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from poseda.config import RunConfig, format_setting, parse_setting
from poseda.data.recording import Dataset, actions_of
from poseda.errors import ConfigError, RunError
from poseda.files import write_text

FORMAT = 1
STUDY_FILE = "study.json"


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
    config: RunConfig
    source_free: bool
    # Named by content, so that equal cells of any study in one folder are run once.
    name: str


@dataclass(frozen=True)
class Study:
    rows: tuple[Row, ...]
    targets: tuple[str, ...]
    seeds: tuple[int, ...]
    data_location: str
    data_fingerprint: str
    # Shared by all rows; a row's own settings win.
    settings: dict[str, Any] = field(default_factory=dict)

    def cell(self, row: Row, target: str, seed: int) -> Cell:
        settings = {**self.settings, **row.settings, "target": target, "seed": seed}
        if sources := settings.get("sources"):
            settings["sources"] = [name for name in sources if name.casefold() != target.casefold()]
        config = RunConfig.create(**settings)
        key = hashlib.sha256(repr((sorted(config.changes().items()), row.source_free, self.data_fingerprint)).encode())
        readable = "".join(filter(str.isalnum, target))
        return Cell(config, row.source_free, f"{config.method}-{readable}-{seed}-{key.hexdigest()[:10]}")

    def cells(self) -> list[Cell]:
        """Each once, seed by seed, so that an unfinished study has whole rows."""
        return list(
            dict.fromkeys(
                self.cell(row, target, seed) for seed in self.seeds for row in self.rows for target in self.targets
            )
        )


def grid(options: Mapping[str, Sequence[Any]], source_free: bool = False) -> tuple[Row, ...]:
    """A row for every combination of these settings' values."""
    if fixed := {"target", "sources", "seed"} & set(options):
        raise ConfigError(f"{min(fixed)} cannot vary between rows; use the study's targets, sources and seeds.")
    rows = []
    for values in product(*options.values()):
        settings = dict(zip(options, values, strict=True))
        words = [
            value if name in ("method", "backbone") else f"{name}={format_setting(value)}"
            for name, value in settings.items()
        ]
        rows.append(Row(", ".join(words + ["source-free"] * source_free) or "default", settings, source_free))
    return tuple(rows)


def parse_options(pairs: Iterable[str]) -> dict[str, list[Any]]:
    """From words such as "graph_layers=1,2,4"."""
    return {name: _values(name, text) for name, _, text in (pair.partition("=") for pair in pairs)}


def _values(name: str, text: str) -> list[Any]:
    return list(dict.fromkeys(parse_setting(name, part.strip()) for part in text.split(",")))


def design_study(dataset: Dataset, rows: tuple[Row, ...], targets: str, seeds: str, settings: dict[str, Any]) -> Study:
    """`targets` and `seeds` are comma-separated; no targets means every labelled subject."""
    labelled = [name for name in dataset.subjects if actions_of(dataset.of(name))]
    chosen = [dataset.subject_named(name) for name in _values("target", targets)] if targets.strip() else labelled
    if not chosen:
        raise ConfigError(f"A study scores its targets, and {dataset.title} has no labels.")
    return Study(rows, tuple(chosen), tuple(_values("seed", seeds)), dataset.location, dataset.fingerprint, settings)


def run_folder(folder: Path, cell: Cell) -> Path:
    return folder / "runs" / cell.name


def save_study(folder: Path, study: Study) -> None:
    write_text(folder / STUDY_FILE, json.dumps({"format": FORMAT, **asdict(study)}, indent=1))


def read_study(folder: Path) -> Study:
    try:
        stored = json.loads((folder / STUDY_FILE).read_bytes())
        if stored.pop("format") > FORMAT:
            raise RunError(f"{folder} was saved by a newer poseda. Upgrade to open it.")
        stored["rows"] = [Row(**row) for row in stored["rows"]]
        return Study(**stored | {name: tuple(stored[name]) for name in ("rows", "targets", "seeds")})
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise RunError(f"{folder / STUDY_FILE} cannot be read: {error}") from error
