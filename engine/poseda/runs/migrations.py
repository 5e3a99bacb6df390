"""Runs, interrupted runs and studies of formats 1 and 2, brought to today's form as they are read.

Each function takes what a file holds, and gives what format 3 would hold. The files themselves never change.
"""

import hashlib
import sys
from typing import Any

import numpy as np

from poseda.core.timeline import Interval, Origin
from poseda.learn.curves import ADAPTATION_STAGE, CORRECTION_STAGE, RETRAINING_STAGE, SOURCE_STAGE
from poseda.prepare.windows import TABLE_STRIDE_SECONDS
from poseda.runs.run import ADAPTED, SOURCE_ONLY, RecordingRef, Role, Summary, model_name

Stored = dict[str, Any]
Columns = dict[str, np.ndarray]

# A format-1 run always holds two models, even if they are one and the same.
_FORMAT_1_RESULTS = {SOURCE_ONLY: "baseline", ADAPTED: "adapted"}
_FORMAT_1_FINE_TUNING = ("selftrain", "adabn", "adda")
# The defaults and the preset of format 1, which never change.
_FORMAT_1_DEFAULTS: dict[str, Any] = {
    "target": "",
    "sources": (),
    "preset": "fast",
    "backbone": "temporal",
    "method": "selftrain",
    "protocol": "held-out",
    "input": "motion",
    "window_seconds": 0.0,
    "window_frames": 0,
    "augment": True,
    "mirror": "auto",
    "shuffle_joints": False,
    "steps": 0,
    "epochs": 0,
    "batch_size": 96,
    "optimiser": "adamw",
    "learning_rate": 6e-3,
    "weight_decay": 0.05,
    "schedule": "one-cycle",
    "label_smoothing": 0.1,
    "balanced": True,
    "graph_layers": 4,
    "contrastive": False,
    "seed": 0,
    "device": "auto",
    "precision": "full",
    "adapt_steps": 0,
    "adapt_weight": 1.0,
    "adda_rate": 2e-5,
    "pooling": "auto",
    "prior": "estimated",
    "mixup": True,
    "target_labels": 0.0,
}
_FORMAT_1_PAPER: dict[str, Any] = {
    "backbone": "stsgcn",
    "method": "grl",
    "protocol": "paper",
    "input": "paper",
    "window_seconds": 0.4,
    "window_frames": 10,
    "epochs": 250,
    "batch_size": 256,
    "optimiser": "adam",
    "learning_rate": 5e-4,
    "weight_decay": 1e-4,
    "schedule": "plateau",
    "label_smoothing": 0.0,
    "augment": False,
    "mirror": "off",
    "adda_rate": 1e-6,
}


def run_index(stored: Stored) -> Stored:
    """From run.json. Older runs are of one person."""
    if stored["format"] == 1:
        window = stored["window"]
        stored = stored | {
            "settings": stored["config"],
            "results": {result: stored[key] for result, key in _FORMAT_1_RESULTS.items()},
            "used": {"window_seconds": window["seconds"], "window_frames": window["frames"]},
        }
    if stored["format"] <= 2:
        target = stored["settings"]["target"]
        models = {result: model_name(result, list(stored["results"])) for result in stored["results"]}
        stored = stored | {
            "people": [target],
            "by_person": {target: {"models": models}},
            "shared_models": {result: models[result] for result in (SOURCE_ONLY, ADAPTED) if result in models},
        }
    return stored


def run_contents(version: int, history: Stored, columns: Columns, summary: Summary) -> tuple[Stored, Columns]:
    """From history.json and windows.safetensors."""
    if version == 1:
        for name in ("probabilities", "embeddings"):
            columns[f"{name}/{SOURCE_ONLY}"] = columns.pop(f"baseline_{name}")
            columns[f"{name}/{ADAPTED}"] = columns.pop(name)
        points = _format_1_points(history["points"], summary)
        bouts = {result: _format_1_bouts(columns, result, summary) for result in _FORMAT_1_RESULTS}
        held_out = _format_1_held_out(history["recordings"], columns, summary)
    else:
        points, held_out = history["points"], history["held_out"]
        bouts = {
            result: {index: [_predicted(*row) for row in rows] for index, rows in by_recording.items()}
            for result, by_recording in history["bouts"].items()
        }
    shared_stages = (SOURCE_STAGE, ADAPTATION_STAGE, RETRAINING_STAGE)
    migrated = {
        "people": [{"recordings": history["recordings"], "points": points, "bouts": bouts}],
        "shared_points": [[stage, *rest] for stage, *rest in points if stage in shared_stages],
        "held_out": held_out,
        "learned": None,
    }
    return migrated, {f"0/{name}": column for name, column in columns.items()}


def _predicted(start: float, end: float, action: str, confidence: float) -> Interval:
    return Interval(start, end, action, Origin.PREDICTED, confidence)


def _format_1_points(points: list[list[Any]], summary: Summary) -> list[list[Any]]:
    """Its stages' names did not say when a new model was trained, as one was for the target's labels too."""
    anew = [CORRECTION_STAGE]
    if summary.settings["method"] not in _FORMAT_1_FINE_TUNING:
        anew.append(ADAPTATION_STAGE)
    return [[RETRAINING_STAGE if stage in anew else stage, *rest] for stage, *rest in points]


def _format_1_held_out(recordings: list[Any], columns: Columns, summary: Summary) -> Stored:
    """It did not store what it held out, but that included the takes that it scored as a whole."""
    if summary.settings["protocol"] != "held-out" or not summary.labelled:
        return {}
    whole = np.setdiff1d(columns["recording"], columns["recording"][columns["role"] != Role.SCORED])
    return {RecordingRef(*recordings[index]).digest: [(0, sys.maxsize)] for index in whole}


def _format_1_bouts(columns: Columns, result: str, summary: Summary) -> dict[str, list[Interval]]:
    """It stored no bouts, so they are decoded from its windows."""
    from poseda.learn.decode import USUAL_BOUT_SECONDS, bouts_along, decode

    seconds = summary.window.seconds if summary.window.whole_clips else USUAL_BOUT_SECONDS
    lengths = np.full(len(summary.classes), seconds)
    start, end = columns["start"], columns["end"]
    is_target = columns["role"] != Role.SOURCE
    bouts: dict[str, list[Interval]] = {}
    for index in np.unique(columns["recording"][is_target]):
        rows = np.flatnonzero((columns["recording"] == index) & is_target)
        rows = rows[np.argsort(start[rows], kind="stable")]
        reach = np.maximum(end[rows], start[rows] + 2 * TABLE_STRIDE_SECONDS)
        stretches = np.split(rows, np.flatnonzero(start[rows[1:]] > reach[:-1]) + 1)
        evidence = [np.log(columns[f"probabilities/{result}"][stretch] + 1e-12) for stretch in stretches]
        bouts[str(index)] = []
        for stretch, logs, path in zip(
            stretches, evidence, decode(evidence, TABLE_STRIDE_SECONDS, lengths), strict=True
        ):
            extent = float(start[stretch[0]]), float(end[stretch[-1]])
            centres = (start[stretch] + end[stretch]) / 2
            bouts[str(index)] += bouts_along(path, logs, centres, extent, summary.classes)
    return bouts


def request(stored: Stored) -> Stored:
    """From request.json. What an older poseda trained has another key than today's, and so is never resumed."""
    if stored["format"] == 1:
        stored = stored | {"settings": stored["config"], "key": ""}
    if stored["format"] <= 2:
        stored = stored | {"command": "update" if stored.get("earlier_run") else "train"}
    return stored


def study(stored: Stored) -> Stored:
    """From study.json. Format 1 did not list its runs: each was named from its settings."""
    if stored["format"] > 1:
        return stored
    cells = [
        {"row": place, "target": target, "seed": seed, "name": _format_1_run_name(stored, row, target, seed)}
        for seed in stored["seeds"]
        for place, row in enumerate(stored["rows"])
        for target in stored["targets"]
    ]
    return stored | {"cells": cells}


def _format_1_run_name(study: Stored, row: Stored, target: str, seed: int) -> str:
    settings = {**study["settings"], **row["settings"], "target": target, "seed": seed}
    settings["sources"] = [name for name in settings.get("sources", ()) if name.casefold() != target.casefold()]
    given = {name: type(_FORMAT_1_DEFAULTS[name])(value) for name, value in settings.items()}
    usual = _FORMAT_1_DEFAULTS | _FORMAT_1_PAPER if given.get("preset") == "paper" else _FORMAT_1_DEFAULTS
    changes = sorted((name, value) for name, value in given.items() if value != usual[name])
    key = repr((changes, row["source_free"], study["data_fingerprint"]))
    readable = "".join(filter(str.isalnum, target))
    return f"{(usual | given)['method']}-{readable}-{seed}-{hashlib.sha256(key.encode()).hexdigest()[:10]}"
