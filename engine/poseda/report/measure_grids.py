"""Measures as small tables for a reader. The window and the report show the same ones."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from poseda.analysis.budgets import Budget
from poseda.analysis.comparisons import Difference, Points, mean_over_people
from poseda.analysis.measures import Moment, band_names, difference_name, measure_name
from poseda.core.text import duration
from poseda.figures.measures import in_words, unit_sign

# An action's measures, each with every person's value.
PointsByMeasure = Mapping[str, Points]

COUNTS = ("time", "share", "bouts", "repetitions", "repetition_time")
_MOTION_HEADINGS = {
    "minimum": "minimum (°)",
    "maximum": "maximum (°)",
    "range": "range (°)",
    "repetition_range": "range per repetition (°)",
    "peak_speed": "peak speed (°/s)",
    "measured": "measured (%)",
}


class Cell(NamedTuple):
    """A number in words, with its interval if it has one, and where it can be seen."""

    text: str = ""
    interval: str = ""
    moment: Moment | None = None

    def __str__(self) -> str:
        # In a narrow column, the interval goes on a line of its own as a whole.
        unbroken = self.interval.replace(" ", "\N{NO-BREAK SPACE}")
        return f"{self.text} ({unbroken})" if self.interval else self.text


class Grid(NamedTuple):
    header: list[str]
    rows: list[list[Cell]]


def number_text(number: float, unit: str) -> str:
    """No finer than such a measure can be trusted."""
    if math.isnan(number):
        return ""
    is_whole = unit in ("deg", "deg/s", "%") or (unit == "count" and float(number).is_integer()) or abs(number) >= 100
    return f"{number:z,.{0 if is_whole else 1}f}".replace("-", "−")


def estimate_cell(value: float, low: float, high: float, unit: str, moment: Moment | None = None) -> Cell:
    """An interval that is missing, or too narrow to show, is left out."""
    low_text, high_text = (number_text(limit, unit) for limit in (low, high))
    return Cell(number_text(value, unit), "" if low_text == high_text else f"{low_text} to {high_text}", moment)


def unit_of(points: Points) -> str:
    return next(iter(points.values())).unit


def heading(measure: str, points: Points) -> str:
    unit = unit_of(points)
    return in_words(measure) if unit == "count" else f"{in_words(measure)} ({unit_sign(unit)})"


def mean_cell(points: Points | None) -> Cell:
    """One person's value, or the mean over people. Its moment is of the person who is nearest to the mean."""
    if not points:
        return Cell()
    mean = mean_over_people(value.number for value in points.values())
    playable = [value for value in points.values() if value.moment]
    typical = min(playable, key=lambda value: abs(value.number - mean.value), default=None)
    unit = unit_of(points)
    low, high = np.clip([mean.low, mean.high], -np.inf if unit == "deg" else 0, 100 if unit == "%" else np.inf)
    return estimate_cell(mean.value, low, high, unit, typical.moment if typical else None)


def difference_cells(found: Difference, unit: str) -> list[Cell]:
    """The two means, their difference, and the people behind it."""
    means = [Cell(number_text(mean, unit)) for mean in (found.first_mean, found.second_mean)]
    people = Cell(f"{found.people}, paired" if found.paired else str(found.people))
    return [*means, estimate_cell(found.value, found.low, found.high, unit), people]


def budget_grid(budget: Budget, moments: Mapping[str, Moment | None] | None = None) -> Grid:
    """Only a share that rests on labels is given to a tenth of a percent. `moments` are by action."""
    rows = []
    for line in budget.lines:
        moment = (moments or {}).get(line.action)
        share = _percent(line.share, 1 if budget.is_exact else 0)
        row = [Cell(line.action), Cell(duration(line.seconds), "", moment), Cell(share, "", moment)]
        if budget.checks:
            interval = f"{math.floor(100 * line.low)} to {math.ceil(100 * line.high)}%"
            row += [Cell(_percent(line.corrected, 0), "", moment), Cell(interval, "", moment)]
        rows.append(row)
    return Grid(["action", "time", "share", *(["corrected", "95% interval"] if budget.checks else [])], rows)


def _percent(share: float, digits: int) -> str:
    least = 10.0**-digits
    return f"<{least:g}%" if 0 < 100 * share < least / 2 else f"{share:.{digits}%}"


def counts_grid(points: PointsByMeasure) -> Grid:
    measures = [measure for measure in COUNTS if measure in points]
    header = [heading(measure, points[measure]) for measure in measures]
    return Grid(header, [[mean_cell(points[measure]) for measure in measures]])


def motion_grid(points: PointsByMeasure, angles: Sequence[str]) -> Grid:
    columns = {
        title: [measure_name(angle, quantity) for angle in angles] for quantity, title in _MOTION_HEADINGS.items()
    }
    columns["left − right range (°)"] = [difference_name(angle) for angle in angles]
    return _angle_grid(points, angles, columns)


def posture_quantities(bands: Sequence[float]) -> dict[str, str]:
    """What is shown of the trunk and the upper arms, with a heading for each."""
    shares = {f"share_{band}": f"{band.replace('_', ' ')}° (%)" for band in band_names(bands)}
    return shares | {f"longest_hold_above_{limit:g}": f"longest hold above {limit:g}° (s)" for limit in bands}


def posture_grid(points: PointsByMeasure, angles: Sequence[str], bands: Sequence[float]) -> Grid:
    columns = {
        title: [measure_name(angle, quantity) for angle in angles]
        for quantity, title in posture_quantities(bands).items()
    }
    return _angle_grid(points, angles, columns)


def _angle_grid(points: PointsByMeasure, angles: Sequence[str], columns: Mapping[str, Sequence[str]]) -> Grid:
    """`columns` has each heading's measure for every angle. Empty rows and columns are left out."""
    filled = {title: measures for title, measures in columns.items() if not points.keys().isdisjoint(measures)}
    rows = [
        [Cell(in_words(angle)), *(mean_cell(points.get(measure)) for measure in measures)]
        for angle, *measures in zip(angles, *filled.values(), strict=True)
        if not points.keys().isdisjoint(measures)
    ]
    return Grid(["angle", *filled], rows)
