"""Figures of the gap between people: who differs, in which actions, and how."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from poseda.analysis.gap import MannerGap, PeopleGap
from poseda.core.palette import NO_CLASS, OTHER_COLOUR, TARGET_COLOUR, class_colour
from poseda.figures.by_class import Pair
from poseda.figures.classes import number_cells
from poseda.figures.labels import add_legend, name_rows, rows_height, wrapped
from poseda.figures.page import Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BEFORE: dict[str, Any] = {
    "color": OTHER_COLOUR,
    "marker": "o",
    "markersize": 4,
    "markerfacecolor": "white",
    "linewidth": 0,
}
_AFTER: dict[str, Any] = {"color": class_colour(0), "marker": "o", "markersize": 4, "linewidth": 0}
_SOURCES: dict[str, Any] = {"color": NO_CLASS, "linewidth": 5, "solid_capstyle": "round"}
_TARGET: dict[str, Any] = {"color": TARGET_COLOUR, "linewidth": 2, "solid_capstyle": "round"}


def people_gap_plot(gap: PeopleGap) -> Plot:
    """Rows are targets, and columns are sources."""
    distances = np.ma.masked_array(gap.distances, np.eye(len(gap.people), dtype=bool))
    names = [wrapped(person, 20) for person in gap.people]
    texts = {cell: f"{distance:.2f}".removeprefix("0") for cell, distance in np.ma.ndenumerate(distances)}

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        edges = np.arange(len(names) + 1) - 0.5
        cells = axes.pcolormesh(edges, edges, distances, cmap="Blues")
        axes.set_xticks(range(len(names)), names, rotation=90, multialignment="right")
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="source", ylabel="target", ylim=(edges[-1], edges[0]))
        axes.spines[:].set_visible(True)
        figure.colorbar(cells, label="distance", aspect=30, pad=0.02)
        number_cells(figure, axes, texts, np.asarray(cells.norm(distances)))

    return Plot("Distance between people", draw, 3 + max(5.0, 0.5 * len(names)))


def action_gap_plot(distances: Sequence[Pair], scores: Sequence[Pair], measure: str, first: str, second: str) -> Plot:
    """Each action's distance from the sources beside a score, both from the result `first` to the result `second`."""
    names = [pair.action for pair in distances]

    def draw(figure: "Figure") -> None:
        left, right = figure.subplots(1, 2, sharey=True)
        _draw_changes(left, distances, 1)
        _draw_changes(right, scores, 100)
        name_rows(left, names, "action")
        left.set(xlabel="distance from the sources")
        right.set(xlabel=f"{measure} (%)")
        right.tick_params(axis="y", length=0)
        add_legend(figure, {f"before: {first}": _BEFORE, f"after: {second}": _AFTER})

    return Plot(f"Distance from the sources and {measure}, by action", draw, 3 + rows_height(names))


def _draw_changes(axes: "Axes", pairs: Sequence[Pair], scale: float) -> None:
    before, after = scale * np.array([(pair.first, pair.second) for pair in pairs], float).T
    rows = np.arange(len(pairs))
    axes.plot([before, after], [rows, rows], color=_AFTER["color"])
    axes.plot(before, rows, clip_on=False, **_BEFORE)
    axes.plot(after, rows, clip_on=False, **_AFTER)
    axes.set_xlim(left=0)
    axes.grid()


def manner_plot(gap: MannerGap, person: str, action: str) -> Plot:
    """The person's typical pose over the sources', with the joints that differ most."""
    bones = np.array(gap.bones).T
    reach = 1.2 * max(np.nanmax(np.abs(flat[..., 0])) for flat in gap.views.values())

    def draw(figure: "Figure") -> None:
        *plots, words = figure.subplots(1, len(gap.views) + 1, sharey=True)
        for axes, (side, (sources, target)) in zip(plots, gap.views.items(), strict=True):
            for pose, mark in ((sources, _SOURCES), (target, _TARGET)):
                axes.plot(pose[bones, 0], pose[bones, 1], **mark)
                if "head" in gap.joints:
                    head = pose[gap.joints.index("head")]
                    axes.plot(*head, "o", color=mark["color"], markersize=12, fillstyle="none", markeredgewidth=2)
            for joint, _ in gap.most_different():
                axes.plot(*np.transpose([sources[joint], target[joint]]), "k:", marker=".", markevery=[1])
            axes.set(xlabel=f"from the {side} ({gap.unit})")
            axes.set(xlim=(-reach, reach), aspect="equal")
        plots[0].set(ylabel=f"height above the hips ({gap.unit})")
        words.set_axis_off()
        paragraphs = ["\n".join([heading, *map(wrapped, lines)]) for heading, lines in gap.findings.items()]
        words.text(0, 0.5, "\n\n".join(paragraphs), verticalalignment="center", transform=words.transAxes)
        add_legend(figure, {"the sources": _SOURCES, f"{person}, the target": _TARGET})

    return Plot(f"Typical pose: {action}", draw, 9)
