"""Figures of measures: a checked budget, repetitions on normalised time, and people compared."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from poseda.analysis.budgets import Budget
from poseda.analysis.comparisons import Points, mean_over_people
from poseda.analysis.repetitions import odd_one_out
from poseda.core.palette import NO_CLASS, OTHER_COLOUR, class_colour
from poseda.figures.labels import add_legend, name_rows, rows_height, wrapped
from poseda.figures.page import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

USUAL_COLOUR = class_colour(0)
ODD_COLOUR = class_colour(3)
# Where a mean stands beside its people's points, which spread this far to either side.
MEAN_OFFSET = 0.22
_SPREAD = 0.09
_INTERVAL_MARK: dict[str, Any] = {"color": "black", "marker": "o", "markersize": 3.5}


def in_words(name: str) -> str:
    """The name of an angle or a measure, for a reader."""
    return name.replace("_projected", " (projected)").replace("_", " ")


def unit_sign(unit: str) -> str:
    return unit.replace("deg", "°")


def budget_intervals_plot(budget: Budget, colours: Mapping[str, str]) -> Plot:
    names = [line.action for line in budget.lines]
    title = "Time budget, corrected by random checks" if budget.checks else "Time budget"

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        fills = [colours.get(name, OTHER_COLOUR) for name in names]
        axes.barh(range(len(names)), [100 * line.share for line in budget.lines], 0.7, color=fills, alpha=0.75)
        if budget.checks:
            for row, line in enumerate(budget.lines):
                axes.plot([100 * line.low, 100 * line.high], [row, row], color="black")
                axes.plot(100 * line.corrected, row, **_INTERVAL_MARK)
            add_legend(figure, {"timeline": NO_CLASS, "corrected, with its 95% interval": _INTERVAL_MARK})
        name_rows(axes, names, "action")
        axes.set(xlabel="share of the time (%)", xlim=(0, None))
        axes.grid(axis="x")

    return Plot(title, draw, 2.6 + rows_height(names))


def repetitions_plot(curves: np.ndarray, angle: str, title: str) -> Plot:
    """`curves` is (repetitions, points) degrees. One that differs from the rest is drawn in red."""
    odd = odd_one_out(curves)
    percent = np.linspace(0, 100, curves.shape[1])

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.plot(percent, curves.T, color=USUAL_COLOUR, alpha=0.6, linewidth=0.9)
        marks = {"each repetition": {"color": USUAL_COLOUR}}
        if odd is not None:
            axes.plot(percent, curves[odd], color=ODD_COLOUR, linewidth=1.8)
            marks[f"repetition {odd + 1}, the least like the others"] = {"color": ODD_COLOUR}
        axes.set(xlabel="time within the repetition (%)", ylabel=wrapped(f"{in_words(angle)} (°)", 24), xlim=(0, 100))
        axes.grid(axis="y")
        add_legend(figure, marks)

    return Plot(title, draw, 6)


def person_offsets(levels: Mapping[str, Points]) -> dict[str, float]:
    """How far to the side each person's point is drawn, so that equal values stay apart."""
    people = list(dict.fromkeys(person for points in levels.values() for person in points))
    return {person: _SPREAD * ((place * 0.618 + 0.5) % 1 * 2 - 1) for place, person in enumerate(people)}


def people_plot(levels: Mapping[str, Points], measure: str, title: str) -> Plot:
    """Each person's point in each session or group, joined if they are in several, beside the mean over people."""
    unit = next((value.unit for points in levels.values() for value in points.values()), "")
    person_mark: dict[str, Any] = {"color": USUAL_COLOUR, "marker": "o", "markersize": 3, "linewidth": 0.5}

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        for person, offset in person_offsets(levels).items():
            numbers = [points[person].number if person in points else np.nan for points in levels.values()]
            axes.plot(np.arange(len(levels)) + offset, numbers, alpha=0.7, **person_mark)
        for place, points in enumerate(levels.values()):
            mean = mean_over_people(value.number for value in points.values())
            axes.plot([place + MEAN_OFFSET] * 2, [mean.low, mean.high], color="black")
            axes.plot(place + MEAN_OFFSET, mean.value, **_INTERVAL_MARK)
        axes.set_xticks(range(len(levels)), [wrapped(level, 16) for level in levels])
        axes.set(xlim=(-0.5, len(levels) - 0.5), ylabel=wrapped(f"{in_words(measure)} ({unit_sign(unit)})", 30))
        axes.grid(axis="y")
        add_legend(figure, {"a person": person_mark, "mean, with its 95% interval over people": _INTERVAL_MARK})

    return Plot(title, draw, 8)
