"""A study's figures, and the files that it keeps current in its folder."""

from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from poseda.core.palette import NO_CLASS, class_colour
from poseda.errors import PosedaError
from poseda.figures import Plot, add_legend, save_figure
from poseda.figures.labels import legend_height, name_rows, rows_height
from poseda.io.files import write_csv
from poseda.io.outputs import check_output
from poseda.report.study_tables import SUFFIXES, class_table, csv_rows, full_name, main_table, measure_table, save_table
from poseda.runs.study.results import MEASURES_BY_NAME, WINDOW_MEASURE, LabelCurve, Results, label_curve

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FIGURE_SUFFIXES = (".png", ".pdf")
SHARE_AXIS = "labelled share of the target's adaptation data (%)"
_MARKERS = "os^vP<>X"
# Of a row's height: how far its people are spread, so that equal gains do not hide each other.
_SPREAD = 0.5
# The interval of two people is so wide that it would squeeze every mark onto the zero line.
_FEWEST_PEOPLE_FOR_INTERVAL = 3


class Gains(NamedTuple):
    """In points, with a value for each row that has any."""

    names: list[str]
    by_person: dict[str, np.ndarray]  # NaN where a person has no score
    means: np.ndarray
    margins: np.ndarray  # 0 where no interval is drawn
    axis: str

    @property
    def offsets(self) -> np.ndarray:
        """Where each person lies within a row."""
        count = len(self.by_person)
        return np.linspace(-_SPREAD / 2, _SPREAD / 2, count) if count > 1 else np.zeros(count)

    @property
    def extent(self) -> tuple[float, float]:
        values = np.concatenate(
            [[-1, 1], *self.by_person.values(), self.means - self.margins, self.means + self.margins]
        )
        return float(np.nanmin(values)), float(np.nanmax(values))

    @property
    def mean_title(self) -> str:
        return "mean, 95% interval" if self.margins.any() else "mean"


def gains_of(results: Results, measure: str) -> Gains:
    rows = [row for row in results.rows if row.gains(measure)]
    gains = [row.gains(measure) for row in rows]
    people = [target for target in results.study.targets if any(target in by_target for by_target in gains)]
    means, margins = 100 * np.array([row.gain(measure) for row in rows]).reshape(-1, 2).T
    title = "per-class window accuracy" if measure == WINDOW_MEASURE else MEASURES_BY_NAME[measure].title
    return Gains(
        [full_name(results.study, row.row) for row in rows],
        {person: 100 * np.array([by_target.get(person, np.nan) for by_target in gains]) for person in people},
        means,
        np.where([len(by_target) >= _FEWEST_PEOPLE_FOR_INTERVAL for by_target in gains], margins, 0),
        f"{title}, minus source only (points)",
    )


def gains_plot(results: Results, measure: str = WINDOW_MEASURE) -> Plot:
    """A line for each row, with a mark for each person."""
    gains = gains_of(results, measure)

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        places = np.arange(len(gains.names))
        marks: list[dict[str, Any]] = []
        axes.axvline(0, color=NO_CLASS, zorder=1.5)
        for points, offset, marker in zip(gains.by_person.values(), gains.offsets, cycle(_MARKERS)):
            marks.append({"color": class_colour(len(marks)), "marker": marker, "markersize": 4, "linestyle": ""})
            axes.plot(points, places + offset, **marks[-1])
        mean: dict[str, Any] = {"color": "black", "marker": "|", "markersize": 9, "linewidth": 0.8}
        axes.errorbar(gains.means, places, xerr=gains.margins, linestyle="", zorder=1.9, **mean)
        name_rows(axes, gains.names, "")
        axes.set_xlabel(gains.axis)
        axes.grid(axis="x")
        add_legend(figure, {**dict(zip(gains.by_person, marks, strict=True)), gains.mean_title: mean})

    height = 2.5 + legend_height([*gains.by_person, gains.mean_title]) + 1.4 * rows_height(gains.names)
    return Plot("Gains by person", draw, height)


def curve_names(curve: LabelCurve) -> tuple[str, str]:
    return "with the target's labels", f"{curve.method}, without labels"


def label_curve_plot(curve: LabelCurve) -> Plot:
    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        labelled: dict[str, Any] = {"color": class_colour(0), "marker": "o", "markersize": 4}
        adapted: dict[str, Any] = {"color": class_colour(1), "linestyle": "--"}
        axes.plot(100 * curve.shares, 100 * curve.scores, **labelled)
        axes.axhline(100 * curve.adapted.mean(), **adapted)
        axes.set(xlabel=SHARE_AXIS, ylabel="per-class window accuracy (%)")
        axes.grid()
        add_legend(figure, dict(zip(curve_names(curve), (labelled, adapted), strict=True)))

    return Plot("Accuracy against the share of labels", draw, 8.0)


def write_report(results: Results, figures: bool = True) -> list[str]:
    """Returns why each file that could not be written was left as it is. The runs hold all that is in them."""
    folder = results.folder
    problems = []
    tables = {"table": main_table(results), "classes": class_table(results)}
    writers: list[Callable[[], None]] = [
        partial(save_table, folder / (name + suffix), table) for name, table in tables.items() for suffix in SUFFIXES
    ]
    writers.append(partial(_save_measures, folder / "measures.csv", results))
    if figures:
        for name, (plot, caption) in _plots(results).items():
            writers += [partial(save_figure, folder / (name + end), plot, caption=caption) for end in _FIGURE_SUFFIXES]
    for write in writers:
        try:
            write()
        except PosedaError as error:
            problems.append(str(error))
    return problems


def gains_caption(results: Results) -> str:
    return results.captioned("Each mark is a person's mean over seeds; source-only models are decoded alike.")


def _plots(results: Results) -> dict[str, tuple[Plot, str]]:
    """The gains are drawn even if there are none, so that an earlier study's never stand beside these tables."""
    plots = {"gains": (gains_plot(results, WINDOW_MEASURE), gains_caption(results))}
    if curve := label_curve(results):
        plots["label-curve"] = label_curve_plot(curve), results.captioned(curve.sentence())
    return plots


def _save_measures(path: Path, results: Results) -> None:
    rows: list[list[object]] = []
    for measure in MEASURES_BY_NAME:
        header, *lines = csv_rows(measure_table(results, measure))
        rows = rows or [[header[0], "measure", *header[1:]]]
        if results.has(measure):
            rows += [[line[0], measure, *line[1:]] for line in lines]
    check_output(path, table=True)
    write_csv(path, rows)
