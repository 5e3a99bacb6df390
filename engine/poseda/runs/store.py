"""Run folders. One is built under another name and renamed when whole, so it is never seen half done."""

import hashlib
import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from poseda.config import RunConfig
from poseda.errors import ConfigError, RunError
from poseda.files import write_bytes, write_text
from poseda.runs.run import Point, RecordingRef, Run, Scores, Summary, WindowTable
from poseda.windows import WindowShape

FORMAT = 1
SUMMARY_FILE, REQUEST_FILE, UNFINISHED = "run.json", "request.json", ".unfinished"
_CHECKED_FILES = ("model.safetensors", "baseline.safetensors", "windows.safetensors", "history.json")
_DAMAGE = (OSError, ValueError, KeyError, TypeError, AttributeError, SafetensorError, ConfigError)


@dataclass(frozen=True)
class Request:
    """All that is needed to start a run, or to resume it."""

    config: RunConfig
    data_location: str
    data_fingerprint: str
    adapted_from: str | None = None


def is_run(path: Path) -> bool:
    return (path / SUMMARY_FILE).is_file()


def workspace_of(folder: Path) -> Path:
    return folder.with_name(folder.name + UNFINISHED)


def open_workspace(folder: Path, request: Request) -> Path:
    """The folder in which a run is built. If the same request left one, training resumes in it."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RunError(f"{folder} already exists. Choose another name, or remove it first.")
    workspace = workspace_of(folder)
    if (workspace / REQUEST_FILE).exists() and read_request(workspace) != request:
        raise RunError(
            f"{workspace} holds an interrupted run with other settings or data. Remove it, or choose another name."
        )
    write_text(workspace / REQUEST_FILE, json.dumps({"format": FORMAT, **asdict(request)}, indent=2))
    return workspace


def read_request(workspace: Path) -> Request:
    try:
        stored = _read_json(workspace / REQUEST_FILE)
        return Request(**{**stored, "config": RunConfig(**stored["config"])})
    except _DAMAGE as error:
        raise RunError(f"{workspace / REQUEST_FILE} is damaged: {error}") from error


def publish(workspace: Path, run: Run) -> None:
    """Complete a workspace that already holds the two models, and give it the run's name."""
    columns = {name: np.ascontiguousarray(column) for name, column in vars(run.windows).items()}
    write_bytes(workspace / "windows.safetensors", save(columns))
    write_text(workspace / "history.json", json.dumps({"recordings": run.recordings, "points": run.history}))
    checksums = {name: _checksum(workspace / name) for name in _CHECKED_FILES}
    write_text(
        workspace / SUMMARY_FILE, json.dumps({"format": FORMAT, **asdict(run.summary), "sha256": checksums}, indent=2)
    )
    try:
        if run.folder.is_dir():
            run.folder.rmdir()
        workspace.rename(run.folder)
    except OSError as error:
        raise RunError(f"The run is whole in {workspace}, but could not be renamed: {error.strerror}.") from error
    for leftover in run.folder.iterdir():
        if leftover.name not in (SUMMARY_FILE, *_CHECKED_FILES):
            leftover.unlink()


def discard(workspace: Path) -> None:
    shutil.rmtree(workspace, ignore_errors=True)


def read_summary(folder: Path) -> Summary:
    if not is_run(folder):
        raise RunError(f"{folder} is not a run: it has no {SUMMARY_FILE}.")
    try:
        stored = _read_json(folder / SUMMARY_FILE)
        del stored["sha256"]
        stored |= {"config": RunConfig(**stored["config"]), "window": WindowShape(**stored["window"])}
        stored |= {name: Scores(**stored[name]) for name in ("adapted", "baseline")}
        stored |= {name: tuple(stored[name]) for name in ("classes", "sources", "notes")}
        return Summary(**stored)
    except _DAMAGE as error:
        raise RunError(f"{folder / SUMMARY_FILE} is damaged: {error}") from error


def read_run(folder: Path) -> Run:
    summary = read_summary(folder)
    try:
        checksums = _read_json(folder / SUMMARY_FILE)["sha256"]
        for name in _CHECKED_FILES:
            if _checksum(folder / name) != checksums[name]:
                raise ValueError(f"{name} is not as it was written")
        history = json.loads((folder / "history.json").read_bytes())
        recordings = tuple(RecordingRef(*stored) for stored in history["recordings"])
        windows = WindowTable(**load_file(folder / "windows.safetensors"))
        return Run(folder, summary, recordings, windows, tuple(Point(*stored) for stored in history["points"]))
    except _DAMAGE as error:
        raise RunError(f"The run {folder} is damaged: {error}") from error


def model_file(path: Path, baseline: bool = False) -> Path:
    """The checkpoint that a path means: itself, or a run's."""
    if not path.exists():
        raise RunError(f"{path} does not exist.")
    return read_run(path).model_file(baseline) if path.is_dir() else path


def _read_json(path: Path) -> dict[str, Any]:
    stored = json.loads(path.read_bytes())
    if (found := stored.pop("format")) > FORMAT:
        raise RunError(
            f"{path.parent} was saved by a newer poseda (format {found}; this one reads {FORMAT}). Upgrade to open it."
        )
    return stored


def _checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
