"""Runs stored in format 1, brought to today's form as they are read."""

import hashlib
from collections import namedtuple
from collections.abc import Iterable
from typing import Any

import numpy as np

from poseda.core.recording import Recording
from poseda.core.timeline import Interval
from poseda.learn.curves import ADAPTATION_STAGE, CORRECTION_STAGE, RETRAINING_STAGE, Point
from poseda.learn.decode import USUAL_BOUT_SECONDS, bouts_along, decode
from poseda.prepare.windows import TABLE_STRIDE_SECONDS
from poseda.runs.run import Role, WindowTable
from poseda.runs.summary import ADAPTED, SOURCE_ONLY, Summary

_FINE_TUNING = ("selftrain", "adabn", "adda")
# A format-1 run always holds two models, even if they are one and the same.
_RESULTS = {SOURCE_ONLY: "baseline", ADAPTED: "adapted"}
# A request's key, which format 1 lacks, is this and the fingerprint of its data.
KEY_PREFIX = "format 1: "


def fingerprint_of(recordings: Iterable[Recording]) -> str:
    # It hashed the text of its labels, class name and all.
    segment = namedtuple("Segment", "start end action")  # type: ignore[name-match]
    content = [(item.subject, item.digest, item.rate, tuple(map(segment._make, item.segments))) for item in recordings]
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


def summary_from(stored: dict[str, Any]) -> dict[str, Any]:
    window = stored["window"]
    return {
        **stored,
        "settings": stored["config"],
        "results": {result: stored[key] for result, key in _RESULTS.items()},
        "used": {"window_seconds": window["seconds"], "window_frames": window["frames"]},
    }


def points_from(points: tuple[Point, ...], summary: Summary) -> tuple[Point, ...]:
    """Its stages' names did not say when a new model was trained, as one was for the target's labels too."""
    anew = [CORRECTION_STAGE] if summary.settings["method"] in _FINE_TUNING else [CORRECTION_STAGE, ADAPTATION_STAGE]
    return tuple(point._replace(stage=RETRAINING_STAGE) if point.stage in anew else point for point in points)


def columns_from(stored: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    for column in ("probabilities", "embeddings"):
        stored[f"{column}/{SOURCE_ONLY}"] = stored.pop(f"baseline_{column}")
        stored[f"{column}/{ADAPTED}"] = stored.pop(column)
    return stored


def bouts_from(table: WindowTable, summary: Summary) -> dict[str, dict[int, tuple[Interval, ...]]]:
    """It stored no bouts, so they are decoded from its windows."""
    seconds = summary.window.seconds if summary.window.whole_clips else USUAL_BOUT_SECONDS
    lengths = np.full(len(summary.classes), seconds)
    found: dict[str, dict[int, tuple[Interval, ...]]] = {result: {} for result in _RESULTS}
    for index in np.unique(table.recording[table.role != Role.SOURCE]).tolist():
        rows = np.flatnonzero((table.recording == index) & (table.role != Role.SOURCE))
        rows = rows[np.argsort(table.start[rows], kind="stable")]
        reach = np.maximum(table.end[rows], table.start[rows] + 2 * TABLE_STRIDE_SECONDS)
        stretches = np.split(rows, np.flatnonzero(table.start[rows[1:]] > reach[:-1]) + 1)
        for result in _RESULTS:
            evidence = [np.log(table.probabilities[result][own] + 1e-12) for own in stretches]
            bouts = []
            for own, logs, path in zip(
                stretches, evidence, decode(evidence, TABLE_STRIDE_SECONDS, lengths), strict=True
            ):
                extent = float(table.start[own[0]]), float(table.end[own[-1]])
                bouts += bouts_along(path, logs, (table.start[own] + table.end[own]) / 2, extent, summary.classes)
            found[result][index] = tuple(bouts)
    return found
