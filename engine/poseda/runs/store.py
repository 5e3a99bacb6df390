"""Run folders. One is built under another name and renamed when whole, so it is never seen half done."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from poseda.core.timeline import Interval, Origin, SegmentRow, Timeline
from poseda.errors import RunError
from poseda.io.files import is_empty_folder, remove_empty_folder, write_bytes, write_text
from poseda.learn.curves import Point
from poseda.runs import format_1
from poseda.runs.run import BASELINE_FILE, MODEL_FILE, RecordingRef, Run, WindowTable, model_name
from poseda.runs.summary import SOURCE_ONLY, Summary

FORMAT = 2
SUMMARY_FILE, REQUEST_FILE, UNFINISHED = "run.json", "request.json", ".unfinished"
_WINDOWS_FILE, _HISTORY_FILE = "windows.safetensors", "history.json"
_LOCK_FILE = ".lock"
_BY_RESULT = ("probabilities", "embeddings")
_DAMAGE = (OSError, ValueError, KeyError, TypeError, AttributeError, SafetensorError, msgspec.MsgspecError)


@dataclass(frozen=True)
class Request:
    """All that is needed to start a run, or to resume it."""

    settings: dict[str, Any]
    data_location: str
    # Names all that the result depends on: settings, plug-ins, data, labels and the model started from.
    key: str
    adapted_from: str | None = None
    labels_file: str | None = None
    # The run whose source-only and adapted models this one takes over.
    earlier_run: str | None = None


@dataclass(frozen=True)
class _History:
    recordings: tuple[RecordingRef, ...]
    points: tuple[Point, ...]
    bouts: dict[str, dict[int, tuple[SegmentRow, ...]]] = field(default_factory=dict)
    held_out: dict[str, list[tuple[int, int]]] = field(default_factory=dict)


def is_run(path: Path) -> bool:
    return (path / SUMMARY_FILE).is_file()


def workspace_of(folder: Path) -> Path:
    return folder.with_name(folder.name + UNFINISHED)


def open_workspace(folder: Path, request: Request, notes: list[str]) -> Path:
    """The folder in which a run is built. If the same request left one, training resumes in it.

    Training that another request left there is kept under another name.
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
    """Keeps other processes from training in a workspace, or moving it. The lock ends with the process."""
    from filelock import FileLock, Timeout

    lock = FileLock(workspace / _LOCK_FILE, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise RunError(f"{workspace} is in training now. Wait for it, or choose another name.") from None
    try:
        yield
    finally:
        lock.release()


def _set_aside(folder: Path) -> list[str]:
    """A note on where the workspace went; none if it held no training."""
    workspace = workspace_of(folder)
    if {file.name for file in workspace.rglob("*") if file.is_file()} <= {REQUEST_FILE, _LOCK_FILE}:
        return []
    others = (folder.with_name(f"{folder.name}-earlier-{number}") for number in count(1))
    other = next(own for own in others if not (own.exists() or workspace_of(own).exists()))
    try:
        workspace.rename(workspace_of(other))
    except OSError as error:
        raise RunError(
            f"{workspace} holds an interrupted run with other settings or data, and could not be moved: "
            f"{error.strerror}. Remove it, or choose another name."
        ) from error
    return [
        "Training began again, as the interrupted run of this name had other settings, data or plug-ins. That is kept "
        f"in {workspace_of(other).name}: remove it, or resume it as {other.name}."
    ]


def read_request(workspace: Path) -> Request:
    try:
        stored = _read_json(workspace / REQUEST_FILE)
        if stored["format"] == 1:
            stored |= {"settings": stored["config"], "key": format_1.KEY_PREFIX + stored["data_fingerprint"]}
        return msgspec.convert(stored, Request)
    except _DAMAGE as error:
        raise RunError(f"{workspace / REQUEST_FILE} is damaged: {error}") from error


def publish(workspace: Path, run: Run) -> None:
    """Complete a workspace that already holds the models, and give it the run's name."""
    columns = {name: column for name, column in vars(run.windows).items() if name not in _BY_RESULT}
    for name in _BY_RESULT:
        columns |= {f"{name}/{result}": column for result, column in getattr(run.windows, name).items()}
    write_bytes(workspace / _WINDOWS_FILE, save({name: np.ascontiguousarray(own) for name, own in columns.items()}))
    rows = {
        result: {index: tuple(Timeline(bouts).segments()) for index, bouts in by_recording.items()}
        for result, by_recording in run.bouts.items()
    }
    history = _History(run.recordings, run.history, rows, run.held_out)
    write_bytes(workspace / _HISTORY_FILE, msgspec.json.encode(history))
    checksums = {name: checksum(workspace / name) for name in _files_of(run.summary)}
    stored = {"format": FORMAT, **msgspec.to_builtins(run.summary), "sha256": checksums}
    write_text(workspace / SUMMARY_FILE, json.dumps(stored, indent=2))
    try:
        if run.folder.is_dir():
            remove_empty_folder(run.folder)
        workspace.rename(run.folder)
    except OSError as error:
        raise RunError(f"The run is whole in {workspace}, but could not be renamed: {error.strerror}.") from error
    for leftover in run.folder.iterdir():
        if leftover.is_dir():
            discard(leftover)
        elif leftover.name not in (SUMMARY_FILE, *checksums):
            leftover.unlink()


def _files_of(summary: Summary) -> list[str]:
    models = {BASELINE_FILE, MODEL_FILE, *(model_name(summary, result) for result in summary.results)}
    return [*sorted(models), _WINDOWS_FILE, _HISTORY_FILE]


def discard(workspace: Path) -> None:
    shutil.rmtree(workspace, ignore_errors=True)


def read_summary(folder: Path) -> Summary:
    if not is_run(folder):
        raise RunError(f"{folder} is not a run: it has no {SUMMARY_FILE}.")
    try:
        stored = _read_json(folder / SUMMARY_FILE)
        summary = msgspec.convert(format_1.summary_from(stored) if stored["format"] == 1 else stored, Summary)
        # Results name files, and must not lead out of the folder.
        if SOURCE_ONLY not in summary.results or not all(name.replace(" ", "").isalnum() for name in summary.results):
            raise ValueError(f"its results are {', '.join(summary.results)}")
        if any(len(own.predicted_shares) not in (0, len(summary.classes)) for own in summary.results.values()):
            raise ValueError("its scores are not of its classes")
        if missing := {"target", "protocol", "method", "backbone", "target_labels"} - set(summary.settings):
            raise ValueError(f"it has no setting {min(missing)}")
    except _DAMAGE as error:
        raise RunError(f"{folder / SUMMARY_FILE} is damaged: {error}") from error
    return summary


def read_run(folder: Path) -> Run:
    summary = read_summary(folder)
    try:
        stored = _read_json(folder / SUMMARY_FILE)
        for name in _files_of(summary):
            _verify(folder, name, stored)
        history = msgspec.json.decode((folder / _HISTORY_FILE).read_bytes(), type=_History)
        columns = load_file(folder / _WINDOWS_FILE)
        if stored["format"] == 1:
            columns = format_1.columns_from(columns)
            history = replace(history, points=format_1.points_from(history.points, summary))
        by_result = {name: {own: columns[f"{name}/{own}"] for own in summary.results} for name in _BY_RESULT}
        plain = {own.name: columns[own.name] for own in fields(WindowTable) if own.name not in _BY_RESULT}
        table = WindowTable(**plain, **by_result)  # type: ignore[arg-type]
        bouts = format_1.bouts_from(table, summary) if stored["format"] == 1 else _bouts_in(history)
        return Run(folder, summary, history.recordings, table, bouts, history.points, history.held_out)
    except _DAMAGE as error:
        raise RunError(f"The run {folder} is damaged: {error}") from error


def _bouts_in(history: _History) -> dict[str, dict[int, tuple[Interval, ...]]]:
    def as_bout(row: SegmentRow) -> Interval:
        return Interval(row.start, row.end, row.action, Origin.PREDICTED, row.confidence)

    return {
        result: {index: tuple(map(as_bout, rows)) for index, rows in by_recording.items()}
        for result, by_recording in history.bouts.items()
    }


def model_file(path: Path, result: str = "") -> Path:
    """The checkpoint that a path means: itself, or a run's. By default, that is the model to take away."""
    if not path.exists():
        raise RunError(f"{path} does not exist.")
    if not path.is_dir():
        return path
    summary = read_summary(path)
    name = model_name(summary, result or summary.kept)
    try:
        _verify(path, name, _read_json(path / SUMMARY_FILE))
    except _DAMAGE as error:
        raise RunError(f"The run {path} is damaged: {error}") from error
    return path / name


def _verify(folder: Path, name: str, stored: dict[str, Any]) -> None:
    if checksum(folder / name) != stored["sha256"][name]:
        raise ValueError(f"{name} is not as it was written")


def _read_json(path: Path) -> dict[str, Any]:
    stored = json.loads(path.read_bytes())
    if (found := stored["format"]) > FORMAT:
        raise RunError(
            f"{path.parent} was saved by a newer poseda (format {found}; this one reads {FORMAT}). Upgrade to open it."
        )
    if found < 1:
        raise ValueError(f"there is no format {found}")
    return stored


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
