"""Training curves. The window and the figure draw the same lines, in the styles that `Chart.legend` names."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from poseda.core.palette import NO_CLASS, OTHER_COLOUR, SOURCE_COLOUR, TARGET_COLOUR, class_colour
from poseda.figures.labels import add_legend, wrapped
from poseda.figures.page import Plot
from poseda.learn.curves import RETRAINING_STAGE, SOURCE_VALIDATION, TARGET_WATCHED, Point
from poseda.runs.run import REFIT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ACCURACY = "per-class accuracy"
SOLID, DASHED, RING, BAND = "solid", "dashed", "ring", "band"
BAND_OPACITY = 0.13
NEW_MODEL = "another model starts"
_STROKES = {SOURCE_VALIDATION: SOLID, TARGET_WATCHED: DASHED}
_COLOURS = {SOURCE_VALIDATION: SOURCE_COLOUR, TARGET_WATCHED: TARGET_COLOUR}
_STAGE_COLOURS = (NO_CLASS, "#23a347", "#9b59e0", "#e6cf1d", "#1cc8e0", "#e0303c")
_MOST_POINTS = 400
_LOSS_COLUMNS = 3


class Style(NamedTuple):
    colour: str
    mark: str


class Line(NamedTuple):
    panel: str
    steps: list[int]
    values: list[float]
    style: Style
    # It belongs to a new model, so it is ringed and joined to nothing.
    starts_anew: bool


class Chart(NamedTuple):
    panels: list[str]
    lines: dict[tuple[str, str, str], Line]  # by run, stage and curve
    stages: dict[str, tuple[int, int]]  # first and last step; of a single run only
    legend: dict[str, Style]


def chart_of(histories: Mapping[str, Sequence[Point]]) -> Chart:
    """Of one run, coloured by curve; or of several, coloured by run."""
    several = len(histories) > 1
    lines = {}
    legend = {}
    for place, (run, history) in enumerate(histories.items()):
        if several:
            legend[run] = Style(class_colour(place), SOLID)
        for (stage, name), (points, anew) in _series(history).items():
            # Alone, a loss is named by its panel, and must not look like either accuracy.
            colour = _COLOURS.get(name, class_colour(0))
            style = Style(class_colour(place) if several else colour, _STROKES.get(name, SOLID))
            panel = ACCURACY if name in _STROKES else f"{name} loss"
            steps, values = [point.step for point in points], [point.value for point in points]
            lines[run, stage, name] = Line(panel, steps, values, style, anew)
    for (_, _, name), line in lines.items():
        if name in _STROKES:
            legend[name] = Style(OTHER_COLOUR, line.style.mark) if several else line.style
    if any(line.starts_anew for line in lines.values()):
        legend[NEW_MODEL] = Style(OTHER_COLOUR, RING)
    stages = {} if several else _stages([point for history in histories.values() for point in history])
    for place, stage in enumerate(stages):
        legend[stage] = Style(_STAGE_COLOURS[place % len(_STAGE_COLOURS)], BAND)
    return Chart(list(dict.fromkeys([ACCURACY, *(line.panel for line in lines.values())])), lines, stages, legend)


def _series(history: Sequence[Point]) -> dict[tuple[str, str], tuple[list[Point], bool]]:
    grouped: dict[tuple[str, str], list[Point]] = defaultdict(list)
    for point in history:
        grouped[point.stage, point.name].append(point)
    stages = list(dict.fromkeys(stage for stage, _ in grouped))
    series = {}
    for (stage, name), points in grouped.items():
        before = stages[stages.index(stage) - 1] if stage != stages[0] else ""
        # A refit goes back to the source-only model.
        anew = stage.endswith(RETRAINING_STAGE) or (stage.startswith(REFIT) and not before.startswith(REFIT))
        joint = grouped.get((before, name), [])[-1:] if name in _STROKES and not anew else []
        series[stage, name] = [*joint, *points[: -1 : len(points) // _MOST_POINTS + 1], points[-1]], anew
    return series


def _stages(history: Sequence[Point]) -> dict[str, tuple[int, int]]:
    ends = {point.stage: point.step for point in history}
    return dict(zip(ends, zip([0, *ends.values()], ends.values(), strict=False), strict=True))


def curves_plot(histories: Mapping[str, Sequence[Point]]) -> Plot:
    chart = chart_of(histories)
    losses = chart.panels[1:]
    columns = max(1, min(len(losses), _LOSS_COLUMNS))
    rows = -(-len(losses) // columns)

    def draw(figure: "Figure") -> None:
        grid = figure.add_gridspec(1 + rows, columns, height_ratios=[1.6, *[1] * rows])
        panels = {ACCURACY: figure.add_subplot(grid[0, :], ylim=(0, 1.02))}
        for place, title in enumerate(losses):
            panels[title] = figure.add_subplot(grid[1 + place // columns, place % columns])
        for line in chart.lines.values():
            alone = "." if len(line.steps) == 1 else ""
            panels[line.panel].plot(line.steps, line.values, marker=alone, **_keywords(line.style))
            if line.starts_anew:
                panels[line.panel].plot(line.steps[0], line.values[0], **_keywords(line.style._replace(mark=RING)))
        last = max((line.steps[-1] for line in chart.lines.values()), default=1)
        for title, axes in panels.items():
            axes.set(xlabel="training step", ylabel=wrapped(title, 18), xlim=(0, 1.02 * last))
            axes.locator_params(axis="x", integer=True, nbins="auto" if title == ACCURACY else 3)
            for stage, (first, end) in chart.stages.items():
                axes.axvspan(first, end, color=chart.legend[stage].colour, alpha=BAND_OPACITY, linewidth=0)
        panels[ACCURACY].grid(axis="y")
        add_legend(figure, {name: _keywords(style) for name, style in chart.legend.items()})

    return Plot("Training curves", draw, 7 + 3.5 * rows)


def _keywords(style: Style) -> dict:
    if style.mark == RING:
        return {"color": style.colour, "linestyle": "none", "marker": "o", "markersize": 5, "markerfacecolor": "white"}
    if style.mark == BAND:
        return {"color": style.colour, "linewidth": 7, "alpha": 2 * BAND_OPACITY, "solid_capstyle": "butt"}
    return {"color": style.colour, "linestyle": style.mark}
