"""Figures of time: bouts along recordings, and the time budget."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from poseda.core.palette import OTHER_COLOUR, class_colour
from poseda.core.text import timestamp
from poseda.core.timeline import OTHER, Interval, Share
from poseda.figures.labels import add_legend, legend_height, name_rows, rows_height
from poseda.figures.page import Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# A row's name, and its stretches: each starts with its start, its end and its action.
Row = tuple[str, Sequence[Sequence]]

_TICK_SECONDS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200)
_HALF_BAR = 0.38
# The page's width that a tick is given, in text heights.
_TICK_ROOM = 8


def action_colours(actions: Iterable[str]) -> dict[str, str]:
    """A colour for each action, in their order, and grey for `other`."""
    named = dict.fromkeys(action for action in actions if action != OTHER)
    return {action: class_colour(index) for index, action in enumerate(named)} | {OTHER: OTHER_COLOUR}


def time_ticks(start: float, end: float, most: float) -> dict[float, str]:
    """At most so many round times, with their labels."""
    least = (end - start) / max(most, 1)
    step = next((step for step in _TICK_SECONDS if step >= least), least)
    ticks = range(int(-(-start // step)), int(end / step + 1e-9) + 1)
    return {tick * step: timestamp(tick * step, int(step < 1), end >= 3600) for tick in ticks}


def stacked(shares: Sequence[Share], order: Sequence[str], as_shares: bool) -> list[Interval]:
    """A budget's actions end to end, in seconds or from 0 to 1."""
    lengths = {line.action: line.share if as_shares else line.seconds for line in shares}
    stretches = []
    start = 0.0
    for action in order:
        if action in lengths:
            stretches.append(Interval(start, start + lengths[action], action))
            start += lengths[action]
    return stretches


def ethogram_plot(
    rows: Sequence[Row], colours: Mapping[str, str], span: tuple[float, float] | None = None, kind: str = "recording"
) -> Plot:
    """The seconds in `span`, or all. `kind` says what the rows are. Time without a bout stays blank."""
    span = span or (0.0, _end(rows))
    first, last = span
    shown = [
        (name, [(start, end, action) for start, end, action, *_ in stretches if end > first and start < last])
        for name, stretches in rows
    ]
    return _rows_plot("Bouts over time", shown, colours, kind, span)


def budget_plot(
    budgets: Sequence[tuple[str, Sequence[Share]]], colours: Mapping[str, str], as_shares: bool, kind: str
) -> Plot:
    """A stacked bar for each file or person, with the actions in the order of `colours`."""
    rows = [(name, stacked(shares, list(colours), as_shares)) for name, shares in budgets]
    return _rows_plot("Time budget", rows, colours, kind, None if as_shares else (0.0, _end(rows)))


def _end(rows: Sequence[Row]) -> float:
    return max((stretches[-1][1] for _, stretches in rows if stretches), default=1.0)


def _rows_plot(
    title: str, rows: Sequence[Row], colours: Mapping[str, str], kind: str, span: tuple[float, float] | None
) -> Plot:
    """Without a `span` of seconds, the stretches are shares."""
    outlines = defaultdict(list)
    for row, (_, stretches) in enumerate(rows):
        low, high = row - _HALF_BAR, row + _HALF_BAR
        for start, end, action, *_ in stretches:
            outlines[action].append([(start, low), (end, low), (end, high), (start, high)])
    names = [name for name, _ in rows]
    marks = {name: colour for name, colour in colours.items() if name in outlines}

    def draw(figure: "Figure") -> None:
        from matplotlib.collections import PolyCollection

        axes = figure.subplots()
        for action, boxes in outlines.items():
            axes.add_collection(PolyCollection(boxes, facecolors=colours[action], linewidths=0, snap=False))
        name_rows(axes, names, kind)
        axes.grid(axis="x")
        add_legend(figure, marks)
        if span:
            _time_axis(figure, axes, *span)
        else:
            axes.set_xticks([0, 0.25, 0.5, 0.75, 1], ["0", "25", "50", "75", "100"])
            axes.set(xlim=(0, 1), xlabel="share of the tracked time (%)")

    return Plot(title, draw, 2.2 + rows_height(names) + legend_height(list(marks)))


def _time_axis(figure: "Figure", axes: "Axes", start: float, end: float) -> None:
    width_in_points = 72 * figure.get_figwidth()
    ticks = time_ticks(start, end, width_in_points / float(axes.xaxis.label.get_fontsize()) / _TICK_ROOM)
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set(xlim=(start, end), xlabel="time (h:mm:ss)" if end >= 3600 else "time (mm:ss)")
