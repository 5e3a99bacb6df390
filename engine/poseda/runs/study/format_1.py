"""Studies stored in format 1, which did not list their runs: each was named from its settings."""

from dataclasses import replace
from typing import Any

from poseda.runs.study.design import Cell, Study, cell_name

# The defaults and the preset of that format, which never change.
_DEFAULTS: dict[str, Any] = {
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
_PAPER: dict[str, Any] = {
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


def with_cells(study: Study) -> Study:
    return replace(study, cells=tuple(replace(cell, name=_name(study, cell)) for cell in study.places()))


def _name(study: Study, cell: Cell) -> str:
    given = {name: type(_DEFAULTS[name])(value) for name, value in study.settings_of(cell).items()}
    usual = _DEFAULTS | _PAPER if given.get("preset") == "paper" else _DEFAULTS
    changes = sorted((name, value) for name, value in given.items() if value != usual[name])
    key = repr((changes, study.rows[cell.row].source_free, study.data_fingerprint))
    return cell_name((usual | given)["method"], cell, key)
