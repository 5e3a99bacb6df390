"""Run folders. One is built under another name and renamed when whole, so it is never seen half done.

| File | Holds |
|---|---|
| `run.json` | The summary; for each person, their models and where their summary differs; the files' checksums |
| `model.safetensors` | The last model of the run's one person, or the last that its people share |
| `baseline.safetensors`, `adapted.safetensors` | The models before it |
| `models/` | Personal models, and the earlier shared models of people who have not been updated |
| `windows.safetensors`, `history.json` | Each person's windows; their recordings, bouts and curves |
"""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from poseda.core.timeline import Interval
from poseda.errors import ConfigError, RunError
from poseda.io.files import checksum, is_empty_folder, locked, remove_empty_folder, rename, write_bytes, write_text
from poseda.learn.curves import Point
from poseda.runs import migrations
from poseda.runs.run import (
    BASELINE_FILE,
    RESULTS,
    SOURCE_ONLY,
    LearnedLabels,
    RecordingRef,
    Run,
    SharedModels,
    Summary,
    WindowTable,
    combined_run,
    model_name,
    person_named,
)

if TYPE_CHECKING:
    from poseda.learn.recogniser import Recogniser

FORMAT = 3
SUMMARY_FILE = "run.json"
REQUEST_FILE = "request.json"
UNFINISHED = ".unfinished"
# Of a personal model that is stored without what it shares with the model before it.
PERSONAL_SUFFIX = ".personal"
_WINDOWS_FILE = "windows.safetensors"
_HISTORY_FILE = "history.json"
_LOCK_FILE = ".lock"
_MODELS_FOLDER = "models"
_BY_ROW = ("recording", "start", "end", "label", "role")
_BY_RESULT = ("probabilities", "embeddings")
_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, SafetensorError, msgspec.MsgspecError)


@dataclass(frozen=True)
class Request:
    """All that is needed to start a run, or to resume it."""

    settings: dict[str, Any]
    data_location: str
    # Names all that the result depends on: settings, plug-ins, data, labels and the models started from.
    key: str
    adapted_from: str | None = None
    labels_file: str | None = None
    # The run that `update` or `retrain` goes on from.
    earlier_run: str | None = None
    command: str = "train"


@dataclass(frozen=True)
class _Person:
    """A person's entry in run.json."""

    models: dict[str, str]
    # The fields in which their summary differs from the run's.
    summary: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _Index:
    """What run.json holds beside the summary."""

    format: int
    shared_models: dict[str, str]
    by_person: dict[str, _Person]
    sha256: dict[str, str]


@dataclass(frozen=True)
class _PersonHistory:
    recordings: tuple[RecordingRef, ...]
    points: tuple[Point, ...]
    bouts: dict[str, dict[int, tuple[Interval, ...]]]


@dataclass(frozen=True)
class _History:
    # In the order of `_Index.by_person`.
    people: tuple[_PersonHistory, ...]
    shared_points: tuple[Point, ...]
    held_out: dict[str, list[tuple[int, int]]]
    learned: tuple[LearnedLabels, ...] | None


def is_run(path: Path) -> bool:
    return (path / SUMMARY_FILE).is_file()


def read_summary(folder: Path) -> Summary:
    """Quickly, for lists of runs."""
    summary, _ = _read_index(folder)
    return summary


def read_run(folder: Path) -> Run:
    """A run of any format. It needs neither torch, nor the run's data or plug-ins."""
    summary, index = _read_index(folder)
    with _naming_damage(f"The run {folder}"):
        for name in dict.fromkeys([*index.sha256, _WINDOWS_FILE, _HISTORY_FILE]):
            _verify(folder, name, index)
        stored = json.loads((folder / _HISTORY_FILE).read_bytes())
        columns = load_file(folder / _WINDOWS_FILE)
        if index.format < FORMAT:
            stored, columns = migrations.run_contents(index.format, stored, columns, summary)
        history = msgspec.convert(stored, _History, str_keys=True)
        shared = SharedModels(_paths(index.shared_models), history.shared_points, history.held_out, history.learned)
        people = []
        for place, (entry, told) in enumerate(zip(index.by_person.values(), history.people, strict=True)):
            personal = _summary_of(summary, entry)
            table = _table_in(columns, place, list(personal.results))
            files = _paths(entry.models)
            people.append(Run(folder, personal, told.recordings, table, told.bouts, told.points, files, shared))
        return combined_run(folder, summary, people, shared)


def load_model(path: Path, result: str = "", person: str = "") -> "Recogniser":
    """The model that a path means.

    Args:
        path: A checkpoint, or a run folder.
        result: By default the one that the user takes away.
        person: One of the run's people. Without one, a run of several gives the model that they share.
    """
    from poseda.learn.checkpoint import read_model

    if not path.is_dir() and not person:
        return read_model(model_file(path))
    files = _model_files(path, person)
    return read_result(files, _result_named(result, files, path))


def model_file(path: Path, result: str = "") -> Path:
    """The checkpoint that a path means: itself, or a run's. By default, that is the model to take away."""
    if not path.exists():
        raise RunError(f"{path} does not exist.")
    if not path.is_dir():
        return path
    files = _model_files(path, "")
    return files[_result_named(result, files, path)]


def _model_files(folder: Path, person: str) -> dict[str, Path]:
    summary, index = _read_index(folder)
    person = person_named(person, summary.people, folder) if person else summary.target
    names = index.by_person[person].models if person else index.shared_models
    with _naming_damage(f"The run {folder}"):
        for name in names.values():
            _verify(folder, name, index)
    return {result: folder / name for result, name in names.items()}


def _result_named(result: str, files: Mapping[str, Path], folder: Path) -> str:
    if result and result not in files:
        raise ConfigError(f"{folder} has no model {result!r} there. It has: {', '.join(files)}.")
    return result or list(files)[-1]


def save_personal_model(model: "Recogniser", start: "Recogniser", path: Path) -> None:
    """Without the record of the lab's labelled motion that it has from `start`.

    That record grows with the lab, so a copy for each person would grow with its square.
    """
    from poseda.learn.checkpoint import save_model

    whole, shared = model.spec, start.spec
    model.spec = replace(
        whole,
        trained_on=whole.trained_on[len(shared.trained_on) :],
        sketch=whole.sketch[len(shared.sketch) :],
        answered=tuple(answered for answered in whole.answered if answered not in shared.answered),
    )
    try:
        save_model(model, path)
    finally:
        model.spec = whole


def read_result(files: Mapping[str, Path], result: str) -> "Recogniser":
    """The model of one result. `files` has those of all of a person's results, in order."""
    from poseda.learn.checkpoint import read_model

    model = read_model(files[result])
    if files[result].suffix == PERSONAL_SUFFIX:
        results = list(files)
        shared = read_model(files[results[results.index(result) - 1]]).spec
        model.spec = replace(
            model.spec,
            trained_on=(*shared.trained_on, *model.spec.trained_on),
            sketch=np.concatenate([shared.sketch, model.spec.sketch]),
            answered=(*shared.answered, *model.spec.answered),
        )
    return model


def _read_index(folder: Path) -> tuple[Summary, _Index]:
    if not is_run(folder):
        raise RunError(f"{folder} is not a run: it has no {SUMMARY_FILE}.")
    with _naming_damage(folder / SUMMARY_FILE):
        stored = migrations.run_index(read_versioned(folder / SUMMARY_FILE))
        summary = msgspec.convert(stored, Summary)
        index = msgspec.convert(stored, _Index)
        if SOURCE_ONLY not in summary.results or not set(summary.results) <= set(RESULTS):
            raise ValueError(f"its results are {', '.join(summary.results)}")
        if any(len(scores.predicted_shares) not in (0, len(summary.classes)) for scores in summary.results.values()):
            raise ValueError("its scores are not of its classes")
        if missing := {"target", "protocol", "method", "backbone", "target_labels"} - set(summary.settings):
            raise ValueError(f"it has no setting {min(missing)}")
        if not summary.people or summary.people != tuple(index.by_person):
            raise ValueError("its results are not those of its people")
        for models in (index.shared_models, *(entry.models for entry in index.by_person.values())):
            if SOURCE_ONLY not in models or not index.sha256.keys() >= set(models.values()):
                raise ValueError("it does not list its models")
        if any(Path(name).anchor or ".." in Path(name).parts for name in index.sha256):
            raise ValueError("it names a file outside its folder")
    return summary, index


def read_versioned(path: Path) -> dict[str, Any]:
    """A JSON object whose `format` this poseda reads."""
    stored = json.loads(path.read_bytes())
    if (found := stored["format"]) > FORMAT:
        raise RunError(
            f"{path.parent} was saved by a newer poseda (format {found}; this one reads {FORMAT}). Upgrade to open it."
        )
    if found < 1:
        raise ValueError(f"there is no format {found}")
    return stored


@contextmanager
def _naming_damage(what: str | Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise RunError(f"{what} is damaged: {error}") from error


def _verify(folder: Path, name: str, index: _Index) -> None:
    if checksum(folder / name) != index.sha256[name]:
        raise ValueError(f"{name} is not as it was written")


def _paths(names: Mapping[str, str]) -> dict[str, Path]:
    return {result: Path(name) for result, name in names.items()}


def _summary_of(summary: Summary, person: _Person) -> Summary:
    return msgspec.convert(msgspec.to_builtins(summary) | person.summary, Summary) if person.summary else summary


def _table_in(columns: Mapping[str, np.ndarray], place: int, results: Sequence[str]) -> WindowTable:
    by_row = (columns[f"{place}/{name}"] for name in _BY_ROW)
    by_result = ({result: columns[f"{place}/{name}/{result}"] for result in results} for name in _BY_RESULT)
    return WindowTable(*by_row, *by_result)  # type: ignore[arg-type]


def workspace_of(folder: Path) -> Path:
    """Where the run of this name is built."""
    return folder.with_name(folder.name + UNFINISHED)


def read_request(workspace: Path) -> Request:
    with _naming_damage(workspace / REQUEST_FILE):
        return msgspec.convert(migrations.request(read_versioned(workspace / REQUEST_FILE)), Request)


def open_workspace(folder: Path, request: Request, notes: list[str]) -> Path:
    """The folder in which a run is built. If the same request left one, training resumes in it.

    Training that another request left there is kept under another name, and `notes` is told where.
    """
    workspace = workspace_of(folder)
    begun = (workspace / REQUEST_FILE).exists()
    for place in (folder,) if begun else (folder, workspace):
        if place.exists() and not is_empty_folder(place):
            raise RunError(f"{place} already exists. Choose another name, or remove it first.")
    if (workspace / _LOCK_FILE).exists():
        with occupying(workspace):
            pass
    if begun and read_request(workspace).key != request.key:
        notes += _set_aside(folder)
    write_text(workspace / REQUEST_FILE, json.dumps({"format": FORMAT, **msgspec.to_builtins(request)}, indent=2))
    return workspace


@contextmanager
def occupying(workspace: Path) -> Iterator[None]:
    """Keeps other processes from training in a workspace, or moving it."""
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(workspace / _LOCK_FILE, timeout=0))
        except TimeoutError:
            raise RunError(f"{workspace} is in training now. Wait for it, or choose another name.") from None
        yield


def _set_aside(folder: Path) -> list[str]:
    """A note on where the workspace went; none if it held no training."""
    workspace = workspace_of(folder)
    if {file.name for file in workspace.rglob("*") if file.is_file()} <= {REQUEST_FILE, _LOCK_FILE}:
        return []
    is_older = read_versioned(workspace / REQUEST_FILE)["format"] < FORMAT
    names = (folder.with_name(f"{folder.name}-earlier-{number}") for number in count(1))
    aside = next(name for name in names if not (name.exists() or workspace_of(name).exists()))
    try:
        rename(workspace, workspace_of(aside))
    except OSError as error:
        raise RunError(
            f"{workspace} holds an interrupted run with other settings or data, and could not be moved: "
            f"{error.strerror}. Remove it, or choose another name."
        ) from error
    kept = f"That is kept in {workspace_of(aside).name}"
    if is_older:
        return [f"Training began again, as an older poseda began the interrupted run of this name. {kept}."]
    return [
        "Training began again, as the interrupted run of this name had other settings, data or plug-ins. "
        f"{kept}: remove it, or resume it as {aside.name}."
    ]


def discard(workspace: Path) -> None:
    shutil.rmtree(workspace, ignore_errors=True)


def publish(workspace: Path, folder: Path, summary: Summary, people: Sequence[Run], shared: SharedModels) -> Run:
    """Write a run in its workspace, and give that the run's name. The models are copied from wherever they are."""
    main = people[0].files if len(people) == 1 else shared.files
    names, checksums = _copy_models(workspace, main, [shared.files, *(run.files for run in people)])
    columns: dict[str, np.ndarray] = {}
    for place, run in enumerate(people):
        columns |= {f"{place}/{name}": getattr(run.windows, name) for name in _BY_ROW}
        for name in _BY_RESULT:
            columns |= {f"{place}/{name}/{result}": column for result, column in getattr(run.windows, name).items()}
    write_bytes(workspace / _WINDOWS_FILE, save({name: np.ascontiguousarray(rows) for name, rows in columns.items()}))
    told = tuple(_PersonHistory(run.recordings, run.history, run.bouts) for run in people)
    history = _History(told, shared.history, shared.held_out, shared.learned)
    write_bytes(workspace / _HISTORY_FILE, msgspec.json.encode(history, enc_hook=_plain_number))
    checksums |= {name: checksum(workspace / name) for name in (_WINDOWS_FILE, _HISTORY_FILE)}

    def named(files: Mapping[str, Path]) -> dict[str, str]:
        return {result: names[file] for result, file in files.items()}

    stored = msgspec.to_builtins(summary)
    by_person = {}
    for run in people:
        differences = {name: value for name, value in msgspec.to_builtins(run.summary).items() if value != stored[name]}
        by_person[run.summary.target] = _Person(named(run.files), differences)
    index = msgspec.to_builtins(_Index(FORMAT, named(shared.files), by_person, checksums))
    write_text(workspace / SUMMARY_FILE, json.dumps({"format": FORMAT, **stored, **index}, indent=2))
    try:
        if folder.is_dir():
            remove_empty_folder(folder)
        rename(workspace, folder)
    except OSError as error:
        raise RunError(f"The run is whole in {workspace}, but could not be renamed: {error.strerror}.") from error
    for leftover in folder.iterdir():
        if leftover.is_dir() and leftover.name != _MODELS_FOLDER:
            discard(leftover)
        elif leftover.is_file() and leftover.name not in (SUMMARY_FILE, *checksums):
            leftover.unlink()
    return read_run(folder)


def _plain_number(number: np.generic) -> object:
    return number.item()


def _copy_models(
    workspace: Path, main: Mapping[str, Path], chains: Sequence[Mapping[str, Path]]
) -> tuple[dict[Path, str], dict[str, str]]:
    """Each file's name in the run, and the checksum of each name. Files with the same content are copied once."""
    contents = {file: checksum(file) for file in {file for files in chains for file in files.values()}}
    copies = {model_name(result, list(main)): file for result, file in main.items()}
    copies.setdefault(BASELINE_FILE, main[SOURCE_ONLY])
    by_content = {contents[file]: name for name, file in reversed(copies.items())}
    for file, content in contents.items():
        if content not in by_content:
            by_content[content] = f"{_MODELS_FOLDER}/{content[:16]}{file.suffix}"
            copies[by_content[content]] = file
    for name, file in copies.items():
        write_bytes(workspace / name, file.read_bytes())
    names = {file: by_content[content] for file, content in contents.items()}
    names |= {file: model_name(result, list(main)) for result, file in main.items()}
    return names, {name: contents[file] for name, file in sorted(copies.items())}
