"""The tables and figures that a study keeps current in its folder."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from poseda.errors import PosedaError
from poseda.figures import Plot, save_figure
from poseda.io.files import write_csv
from poseda.io.outputs import check_output
from poseda.runs.study.label_curve import label_curve
from poseda.runs.study.markup import SUFFIXES, csv_rows, save_table
from poseda.runs.study.plots import gains_plot, label_curve_plot
from poseda.runs.study.results import MEASURES_BY_NAME, WINDOW_MEASURE, Results
from poseda.runs.study.tables import class_table, main_table, measure_table

_FIGURE_SUFFIXES = (".png", ".pdf")


def write_report(results: Results, figures: bool = True) -> list[str]:
    """Returns why each file that could not be written was left as it is. The runs hold all that is in them."""
    folder, problems = results.folder, []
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
