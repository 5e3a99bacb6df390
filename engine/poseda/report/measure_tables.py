"""Angles and measures as tidy rows, header first. What was not measured is None, which a file leaves empty."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from poseda.analysis.comparisons import difference_between, mean_over_people, points_by_measure
from poseda.analysis.measures import OVERALL, Measurements, Value
from poseda.core.frames import chunks
from poseda.core.spelling import natural_key
from poseda.errors import ConfigError, DataError
from poseda.report.tables import Rows

GROUPINGS = ("file", "person", "session", "group", "lab")


def angle_rows(angles: Mapping[str, np.ndarray], rate: float) -> Rows:
    """A row for each frame of what `joint_angles` gives."""
    yield ["time", *angles]
    for frames in chunks(len(next(iter(angles.values())))):
        times = np.arange(frames.start, frames.stop) / rate
        degrees = np.column_stack([column[frames] for column in angles.values()]).astype(float)
        # Adding zero turns -0.0 into 0.0.
        block = np.column_stack([times.round(5), degrees.round(2) + 0.0])
        yield from np.where(np.isnan(block), np.array(None), block).tolist()


def measure_rows(
    measurements: Measurements, by: str = "file", compared: tuple[str, str] | None = None, overall: bool = False
) -> Rows:
    """A row for each measure of each action.

    Args:
        by: "file", "person" or "session" pool a person's recordings. "group" and "lab" give means over people.
        compared: Two sessions or two groups, whose means and differences are then given in place of those.
        overall: Measure all of the tracked time, in place of each action.
    """
    if by not in GROUPINGS:
        raise ConfigError(f"Measures can be given by {', '.join(GROUPINGS)}, but not by {by!r}.")
    # With the actions that only a random check has named.
    actions = [OVERALL] if overall else sorted((line.action for line in measurements.budget().lines), key=natural_key)
    if not actions:
        raise DataError("Nothing is labelled, so there are no actions to measure. Give a run, or measure overall.")
    if compared:
        return _comparison_rows(measurements.pair(*compared), compared, actions)
    if by == "file":
        return _file_rows(measurements, overall)
    if by in ("person", "session"):
        return _person_rows(measurements, actions, by == "session")
    return _mean_rows(measurements, actions, by == "group")


def _file_rows(measurements: Measurements, overall: bool) -> Rows:
    yield ["file", "subject", "action", "measure", "value", "unit"]
    for item in measurements.measured:
        alone = Measurements((item,), measurements.bands, measurements.model)
        for action in [OVERALL] if overall else alone.actions:
            for measure, value in alone.values(action).items():
                yield [item.recording.name, item.recording.subject, action, measure, _cell(value.number), value.unit]


def _person_rows(measurements: Measurements, actions: list[str], by_session: bool) -> Rows:
    yield ["subject", "group", *(["session"] if by_session else []), "action", "measure", "value", "unit"]
    for whose, part in _people(measurements, by_session):
        budget = part.budget(set(actions) - {OVERALL})
        lines = {line.action: line for line in budget.lines}
        for action in actions:
            values = part.values(action)
            if action in lines and (values or budget.checks):
                values["checks"] = Value(budget.checks, "count")
            if action in lines and budget.checks:
                line = lines[action]
                limits = {"share_corrected": line.corrected, "share_low": line.low, "share_high": line.high}
                values |= {measure: Value(100 * share, "%") for measure, share in limits.items()}
            for measure, value in values.items():
                yield [*whose, action, measure, _cell(value.number), value.unit]


def _people(measurements: Measurements, by_session: bool) -> Iterator[tuple[list[str], Measurements]]:
    for subject, of_person in measurements.split("subject").items():
        for group, in_group in of_person.split("group").items():
            if by_session:
                yield from (([subject, group, session], part) for session, part in in_group.split("session").items())
            else:
                yield [subject, group], in_group


def _mean_rows(measurements: Measurements, actions: list[str], by_group: bool) -> Rows:
    yield [*(["group"] if by_group else []), "action", "measure", "value", "low", "high", "people", "unit"]
    for group, part in (measurements.split("group") if by_group else {"": measurements}).items():
        whose = [group] if by_group else []
        budget = part.budget(set(actions) - {OVERALL})
        lines = {line.action: line for line in budget.lines} if budget.checks else {}
        for action in actions:
            for measure, points in points_by_measure(part, action).items():
                mean = mean_over_people(value.number for value in points.values())
                yield [*whose, action, measure, *map(_cell, mean), next(iter(points.values())).unit]
            if line := lines.get(action):
                shares = [_cell(100 * share) for share in (line.corrected, line.low, line.high)]
                yield [*whose, action, "pooled_share_corrected", *shares, budget.people, "%"]


def _comparison_rows(sides: tuple[Measurements, Measurements], compared: tuple[str, str], actions: list[str]) -> Rows:
    names = ["first", "second", "first_mean", "second_mean", "difference", "low", "high", "people", "paired"]
    yield ["action", "measure", *names, "unit"]
    for action in actions:
        before, after = (points_by_measure(side, action) for side in sides)
        for measure in (measure for measure in before if measure in after):
            found = difference_between(before[measure], after[measure])
            numbers = found.first_mean, found.second_mean, found.value, found.low, found.high, found.people
            unit = next(iter(before[measure].values())).unit
            yield [action, measure, *compared, *map(_cell, numbers), "yes" if found.paired else "no", unit]


def _cell(number: float) -> float | None:
    return None if math.isnan(number) else round(number, 3)
