"""Moved to `poseda.runs.timelines`."""

from typing import Any

from poseda.runs import timelines
from poseda.runs.timelines import apply_model, run_timelines

__all__ = ["apply_model", "run_timelines", "to_review"]


def to_review(model: Any, lab: Any, target: str = "") -> Any:
    return timelines.to_review(model, lab)
