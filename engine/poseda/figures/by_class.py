"""A result's numbers for each action, and two results side by side."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from poseda.core.timeline import Timeline, budget_of
from poseda.runs.run import REFIT, Run

TIMELINE_RECALL, WINDOW_RECALL, WINDOW_PRECISION = "recall of the timeline", "recall of windows", "precision of windows"
TIME_SHARE = "share of the time"
Naming = Callable[[str], str]


class Side(NamedTuple):
    """One result of one run."""

    run: Run
    result: str

    @property
    def is_scored(self) -> bool:
        return self.result != REFIT and len(self.run.windows.scored) > 0


class Pair(NamedTuple):
    """An action's two values. None where that side lacks the action, or has nothing to score it on."""

    action: str
    first: float | None
    second: float | None

    @property
    def change(self) -> float | None:
        return None if self.first is None or self.second is None else self.second - self.first

    def __str__(self) -> str:
        first, second = ("–" if value is None else f"{100 * value:.0f}" for value in (self.first, self.second))
        return f"{first} → {second}" if self.change is None else f"{first} → {second} ({int(second) - int(first):+d})"


def measures_for(*sides: Side) -> list[str]:
    if all(side.is_scored for side in sides):
        return [TIMELINE_RECALL, WINDOW_RECALL, WINDOW_PRECISION, TIME_SHARE]
    return [TIME_SHARE]


def class_values(side: Side, measure: str, name_of: Naming = str) -> dict[str, float]:
    """By the name that `name_of` gives each action; those that it merges count as one."""
    run = side.run
    table = run.windows
    names = {action: name_of(action) for action in run.summary.classes}
    if measure == TIME_SHARE:
        budget = budget_of(Timeline(bouts).renamed(names).bouts for bouts in run.bouts[side.result].values())
        return dict.fromkeys(names.values(), 0.0) | {line.action: line.share for line in budget}
    classes = np.array(list(names.values()), object)
    true, predicted = classes[table.label[table.scored]], classes[table.predicted(side.result)[table.scored]]
    if measure == TIMELINE_RECALL:
        predicted = np.array([names.get(action, action) for action in _decoded(side)], object)
    among = predicted if measure == WINDOW_PRECISION else true
    right = true == predicted
    return {name: float(right[among == name].mean()) for name in names.values() if (among == name).any()}


def _decoded(side: Side) -> list[str]:
    """The timeline's action at the middle of each scored window."""
    table = side.run.windows
    rows = table.scored
    timelines = {index: side.run.timeline(index, side.result) for index in np.unique(table.recording[rows]).tolist()}
    middles = zip(table.recording[rows].tolist(), ((table.start + table.end)[rows] / 2).tolist(), strict=True)
    return [bout.action if (bout := timelines[index].bout_at(middle)) else "" for index, middle in middles]


def compare(first: Side, second: Side, measure: str, name_of: Naming = str) -> list[Pair]:
    """Actions are matched by name. The largest gain comes first, and those of only one side last."""
    values = [class_values(side, measure, name_of) for side in (first, second)]
    names = {name.casefold(): name for side in values for name in side}
    before, after = ({name.casefold(): value for name, value in side.items()} for side in values)
    pairs = [Pair(name, before.get(key), after.get(key)) for key, name in names.items()]
    return sorted(pairs, key=lambda pair: np.inf if pair.change is None else -pair.change)


def unlike(first: Run, second: Run) -> str:
    """A warning if the two were not measured alike; else empty."""
    one, other = first.summary, second.summary
    facts = {
        "data": one.data_fingerprint != other.data_fingerprint,
        "target": one.target != other.target,
        "protocol": one.settings["protocol"] != other.settings["protocol"],
        "window": str(one.window) != str(other.window),
        "actions": set(map(str.casefold, one.classes)) != set(map(str.casefold, other.classes)),
        "use of the target's labels": one.supervised != other.supervised,
    }
    differing = [name for name, differs in facts.items() if differs]
    return f"These runs differ in {', '.join(differing)}." if differing else ""
