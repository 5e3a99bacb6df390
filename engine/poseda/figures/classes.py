"""Figures with a row for each action: bars, two results side by side, and the confusion matrix."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from poseda.core.palette import NO_CLASS, class_colour
from poseda.figures.by_class import Pair
from poseda.figures.labels import add_legend, name_rows, rows_height, wrapped
from poseda.figures.page import Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LEAST_NUMBER_POINTS = 4.0
_DIGIT_WIDTH = 0.68


def bars_plot(values: Mapping[str, float], measure: str, colours: Mapping[str, str] | None = None) -> Plot:
    """Shares or scores, from 0 to 1."""

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        fills = [colours[name] for name in values] if colours else class_colour(0)
        axes.barh(range(len(values)), [100 * value for value in values.values()], 0.7, color=fills)
        _finish_bars(axes, list(values), [f"{100 * value:.1f}" for value in values.values()], measure)

    return Plot(f"{measure.capitalize()}, by action", draw, 2 + rows_height(list(values)))


def comparison_plot(pairs: Sequence[Pair], measure: str, first: str, second: str) -> Plot:
    names = [pair.action for pair in pairs]

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        rows = np.arange(len(pairs))
        axes.barh(rows - 0.19, [100 * (pair.first or 0) for pair in pairs], 0.38, color=NO_CLASS)
        axes.barh(rows + 0.19, [100 * (pair.second or 0) for pair in pairs], 0.38, color=class_colour(0))
        _finish_bars(axes, names, [str(pair) for pair in pairs], measure)
        add_legend(figure, {first: NO_CLASS, second: class_colour(0)})

    return Plot(f"{measure.capitalize()}, by action", draw, 3 + rows_height(names))


def _finish_bars(axes: "Axes", names: Sequence[str], numbers: Sequence[str], measure: str) -> None:
    name_rows(axes, names, "action")
    axes.set(xlim=(0, 100), xlabel=f"{measure} (%)")
    axes.grid(axis="x")
    for row, number in enumerate(numbers):
        axes.annotate(number, (100, row), (5, 0), textcoords="offset points", va="center", annotation_clip=False)


def confusion_plot(
    counts: np.ndarray, classes: Sequence[str], before: np.ndarray | None = None, in_counts: bool = False
) -> Plot:
    """Rows are true actions. With `before`, the counts of another model, it shows the change from those."""
    values = counts if before is None else counts - before
    if not in_counts:
        values = 100 * values / counts.sum(axis=1, keepdims=True).clip(1)
    unit = "windows" if in_counts else "% of the true action's windows"
    top = float(max(np.abs(values).max(), 1)) if in_counts or before is not None else 100.0
    # A name has one row's height, and the matrix one page's width.
    characters = 20 if len(classes) <= 12 else 60

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        edges = np.arange(len(classes) + 1) - 0.5
        colours, least = ("Blues", 0.0) if before is None else ("PuOr", -top)
        cells = axes.pcolormesh(edges, edges, values, cmap=colours, vmin=least, vmax=top)
        names = [wrapped(name, characters) for name in classes]
        axes.set_xticks(range(len(names)), names, rotation=90, multialignment="right")
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="predicted action", ylabel="true action", ylim=(edges[-1], edges[0]))
        axes.spines[:].set_visible(True)
        figure.colorbar(cells, label=wrapped(unit if before is None else f"change, in {unit}"), aspect=30, pad=0.02)
        style = "d" if before is None else "+d"
        numbers = {
            (row, column): f"{round(values[row, column]):{style}}" for row, column in np.argwhere(values.round())
        }
        number_cells(figure, axes, numbers, np.abs(values) / top)

    longest = max(len(line) for name in classes for line in wrapped(name, characters).split("\n"))
    height = 2 + max(5.0, 0.42 * len(classes)) + 0.14 * longest
    return Plot("Confusion of windows" if before is None else "Change in confusion from source only", draw, height)


def number_cells(figure: "Figure", axes: "Axes", numbers: Mapping[Any, str], darkness: np.ndarray) -> None:
    """As large as the cells allow. Cells too small for a number keep only their colour, whose `darkness` is 0 to 1."""
    figure.draw_without_rendering()
    width, height = (side / len(darkness) * 72 / figure.dpi for side in axes.bbox.size)
    digits = max(map(len, numbers.values()), default=1)
    points = min(float(axes.xaxis.label.get_fontsize()), 0.85 * height, width / (digits * _DIGIT_WIDTH))
    if points < _LEAST_NUMBER_POINTS:
        return
    for (row, column), number in numbers.items():
        ink = "white" if darkness[row, column] > 0.6 else "black"
        axes.text(column, row, number, size=points, color=ink, ha="center", va="center_baseline", in_layout=False)
