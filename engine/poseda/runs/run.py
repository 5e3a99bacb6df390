"""What a finished run knows."""

from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from poseda.analysis import metrics, projection
from poseda.core.timeline import Interval, Prediction
from poseda.learn.curves import Point
from poseda.runs.summary import SOURCE_ONLY, Summary

MODEL_FILE, BASELINE_FILE = "model.safetensors", "baseline.safetensors"


class Role(IntEnum):
    SOURCE = 0
    TARGET = 1  # predicted, but not scored
    SCORED = 2  # for an unlabelled target: the windows that would be


class RecordingRef(NamedTuple):
    name: str
    subject: str
    digest: str


@dataclass(frozen=True, eq=False)
class WindowTable:
    """A row per window: a sample of the source's, and all of the target's."""

    recording: np.ndarray  # index into Run.recordings
    start: np.ndarray  # seconds
    end: np.ndarray
    label: np.ndarray  # -1 for none
    role: np.ndarray
    # By result. An action that a result's model lacks has a probability of zero.
    probabilities: dict[str, np.ndarray]
    embeddings: dict[str, np.ndarray]

    def __post_init__(self) -> None:
        columns = (self.recording, self.start, self.end, self.label, self.role)
        if len({len(column) for column in (*columns, *self.probabilities.values(), *self.embeddings.values())}) != 1:
            raise ValueError("its columns differ in length")

    def predicted(self, result: str) -> np.ndarray:
        return self.probabilities[result].argmax(axis=1)

    @property
    def scored(self) -> np.ndarray:
        """The rows that accuracy is measured on."""
        return np.flatnonzero((self.role == Role.SCORED) & (self.label >= 0))

    def confusion(self, result: str) -> np.ndarray:
        rows, classes = self.scored, self.probabilities[result].shape[1]
        return metrics.confusion_matrix(self.label[rows], self.predicted(result)[rows], classes)

    def nearest_sources(self, row: int, result: str, count: int) -> np.ndarray:
        """The source rows most like this one, each from another recording: neighbours in time would look the same."""
        candidates = np.flatnonzero((self.role == Role.SOURCE) & (self.recording != self.recording[row]))
        ranked = projection.nearest(self.embeddings[result], row, candidates)
        return ranked[np.sort(np.unique(self.recording[ranked], return_index=True)[1])][:count]


def model_name(summary: Summary, result: str) -> str:
    if result == summary.kept:
        return MODEL_FILE
    return BASELINE_FILE if result == SOURCE_ONLY else f"{result}.safetensors"


@dataclass(frozen=True, eq=False)
class Run:
    folder: Path
    summary: Summary
    recordings: tuple[RecordingRef, ...]
    windows: WindowTable
    # By result, then by the index of a target recording.
    bouts: dict[str, dict[int, tuple[Interval, ...]]]
    history: tuple[Point, ...]
    # The frames that were scored and that the adapted model never saw, by their recording's digest.
    held_out: dict[str, list[tuple[int, int]]] = field(default_factory=dict)

    def model_file(self, result: str = "") -> Path:
        """By default the model that the user takes away."""
        return self.folder / model_name(self.summary, result or self.summary.kept)

    @property
    def targets(self) -> list[int]:
        """The indices of the target's recordings, by name."""
        return sorted(self.bouts[self.summary.kept], key=lambda index: self.recordings[index].name)

    def target_rows(self, recording: int) -> np.ndarray:
        """A target recording's rows, in time order."""
        rows = np.flatnonzero((self.windows.recording == recording) & (self.windows.role != Role.SOURCE))
        return rows[np.argsort(self.windows.start[rows], kind="stable")]

    def timeline(self, recording: int, result: str = "") -> Prediction:
        rows, table, result = self.target_rows(recording), self.windows, result or self.summary.kept
        chances, bouts = table.probabilities[result][rows], self.bouts[result][recording]
        return Prediction(
            bouts, classes=self.summary.classes, start=table.start[rows], end=table.end[rows], probabilities=chances
        )
