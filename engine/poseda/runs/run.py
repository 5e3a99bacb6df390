"""What a finished run knows."""

from dataclasses import dataclass, fields
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from poseda import metrics
from poseda.config import RunConfig
from poseda.timeline import Timeline
from poseda.windows import WindowShape


class Role(IntEnum):
    SOURCE = 0
    TARGET = 1  # predicted, but not scored
    SCORED = 2  # for an unlabelled target: the windows that would be


class RecordingRef(NamedTuple):
    name: str
    subject: str
    digest: str


@dataclass(frozen=True)
class Scores:
    """Of one model on the scored windows. Accuracies are None if the target has no labels."""

    accuracy: float | None
    balanced_accuracy: float | None
    # After averaging probabilities over 5 s either side: not a single-window score.
    smoothed_balanced_accuracy: float | None
    confidence: float
    # MMD² between the source's and the target's embeddings; None without source windows.
    domain_distance: float | None
    predicted_shares: list[float]


@dataclass(frozen=True, eq=False)
class Summary:
    """The part of a run that is small enough to list."""

    config: RunConfig
    created: str
    seconds: float
    data_title: str
    data_location: str
    data_fingerprint: str
    synthetic: bool
    classes: tuple[str, ...]
    sources: tuple[str, ...]
    window: WindowShape
    # The model that a source-free run started from.
    adapted_from: str | None
    stopped_early: bool
    scored_windows: int
    adapted: Scores
    baseline: Scores
    agreement: float
    notes: tuple[str, ...]

    @property
    def labelled(self) -> bool:
        return self.adapted.accuracy is not None

    @property
    def conditions(self) -> str:
        """What any figure from this run must be quoted with."""
        config = self.config
        parts = [
            self.data_title,
            f"target {config.target}",
            config.protocol if self.labelled else "unlabelled",
            str(self.window),
        ]
        parts += [f"supervised by {config.target_labels:.0%} of the target's labels"] * bool(config.target_labels)
        parts += ["source-free"] * bool(self.adapted_from) + ["stopped early"] * self.stopped_early
        return ", ".join(parts)

    def comparison(self) -> list[tuple[str, float, float]]:
        """The measures that this run has, each before and after adaptation."""
        measures = {
            "per-class accuracy": "balanced_accuracy",
            "window accuracy": "accuracy",
            "smoothed over ±5 s": "smoothed_balanced_accuracy",
            "confidence": "confidence",
            "domain distance": "domain_distance",
        }
        if self.window.whole_clips:
            del measures["smoothed over ±5 s"]
        pairs = [(title, getattr(self.baseline, name), getattr(self.adapted, name)) for title, name in measures.items()]
        return [pair for pair in pairs if pair[2] is not None]

    def report(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        config = self.config
        return {
            **vars(self.adapted),
            "predicted_shares": dict(zip(self.classes, self.adapted.predicted_shares, strict=True)),
            "baseline_accuracy": self.baseline.accuracy,
            "baseline_balanced_accuracy": self.baseline.balanced_accuracy,
            "agreement": self.agreement,
            "window_seconds": self.window.seconds,
            "whole_clips": self.window.whole_clips,
            **{name: getattr(config, name) for name in ("protocol", "target", "preset", "backbone", "method", "seed")},
            "sources": self.sources,
            "supervised": bool(config.target_labels),
            "source_free": bool(self.adapted_from),
            "data": self.data_title,
            **{name: getattr(self, name) for name in ("synthetic", "scored_windows", "seconds", "notes")},
        }


@dataclass(frozen=True, eq=False)
class WindowTable:
    """A row per window: a sample of the source's, and all of the target's."""

    recording: np.ndarray  # index into Run.recordings
    start: np.ndarray  # seconds
    end: np.ndarray
    label: np.ndarray  # -1 for none
    role: np.ndarray
    probabilities: np.ndarray
    embeddings: np.ndarray
    baseline_probabilities: np.ndarray
    baseline_embeddings: np.ndarray

    def __post_init__(self) -> None:
        if len({len(getattr(self, field.name)) for field in fields(self)}) != 1:
            raise ValueError("its columns differ in length")

    def probabilities_of(self, baseline: bool) -> np.ndarray:
        return self.baseline_probabilities if baseline else self.probabilities

    def embeddings_of(self, baseline: bool) -> np.ndarray:
        return (self.baseline_embeddings if baseline else self.embeddings).astype(np.float32)

    def predicted(self, baseline: bool = False) -> np.ndarray:
        return self.probabilities_of(baseline).argmax(axis=1)

    @property
    def scored(self) -> np.ndarray:
        """The rows that accuracy is measured on."""
        return np.flatnonzero((self.role == Role.SCORED) & (self.label >= 0))

    def confusion(self, baseline: bool = False) -> np.ndarray:
        rows = self.scored
        return metrics.confusion_matrix(self.label[rows], self.predicted(baseline)[rows], self.probabilities.shape[1])


class Point(NamedTuple):
    """One value of one training curve; steps count on through the stages."""

    stage: str
    step: int
    name: str
    value: float


SOURCE_VALIDATION = "source validation"
TARGET_WATCHED = "target (watched only)"


@dataclass(frozen=True, eq=False)
class Run:
    folder: Path
    summary: Summary
    recordings: tuple[RecordingRef, ...]
    windows: WindowTable
    history: tuple[Point, ...]

    def model_file(self, baseline: bool = False) -> Path:
        return self.folder / ("baseline.safetensors" if baseline else "model.safetensors")

    def target_rows(self, recording: int) -> np.ndarray:
        """A target recording's rows, in time order."""
        rows = np.flatnonzero((self.windows.recording == recording) & (self.windows.role != Role.SOURCE))
        return rows[np.argsort(self.windows.start[rows], kind="stable")]

    def timeline(self, recording: int, baseline: bool = False) -> Timeline:
        rows, table = self.target_rows(recording), self.windows
        return Timeline(
            self.summary.classes, table.start[rows], table.end[rows], table.probabilities_of(baseline)[rows]
        )
