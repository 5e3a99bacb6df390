"""A study's results, laid out as tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from poseda.core.spelling import natural_key
from poseda.core.timeline import OTHER
from poseda.runs.study.label_curve import label_worth
from poseda.runs.study.names import has_sections, readable_name, section_title, typed_name
from poseda.runs.study.results import MEASURES_BY_NAME, TIMELINE_MEASURES, WINDOW_MEASURE, Results, RowResult, mean_of
from poseda.runs.summary import SOURCE_ONLY

DECIMALS = 3
_ACTIONS_ABREAST = 6
_SHORT_TITLES = {"budget_error": "budget error", "edit": "edit"}


class Column(NamedTuple):
    heading: str
    # 1 if the highest value is the best, -1 if the lowest is, and 0 if they are not ranked.
    order: int = 0
    # Stands for a heading that is used twice, where columns are found by name.
    unique: str = ""
    # The person whose scores it holds, if any.
    target: str = ""


class Line(NamedTuple):
    row: int  # of the study
    typed: str
    readable: str
    section: str
    values: list[float]  # NaN for none
    # A line that is over other people or seeds than the rest is not ranked against them.
    ranked: bool = True


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    lines: list[Line]
    caption: str
    # On a page, the columns from each of these on go beneath the earlier ones.
    folds: tuple[int, ...] = ()
    # That its gains are in.
    measure: str = WINDOW_MEASURE

    def texts(self, line: Line) -> list[str]:
        # Adding zero turns -0.0 into 0.0.
        return ["" if np.isnan(value) else f"{round(value, DECIMALS) + 0.0:.{DECIMALS}f}" for value in line.values]

    def is_best(self, line: Line, column: int) -> bool:
        """As printed, among the lines of its section, unless they are all alike."""
        order = self.columns[column].order
        rivals = [own.values[column] for own in self.lines if own.section == line.section and own.ranked]
        scores = {order * round(value, DECIMALS) for value in rivals if not np.isnan(value)}
        return line.ranked and len(scores) > 1 and order * round(line.values[column], DECIMALS) == max(scores)


def main_table(results: Results) -> Table:
    """Window scores by person, and then the means of the timeline scores."""
    study, columns = results.study, _by_person_columns(results, 1)
    published = any(row.published for row in study.rows)
    if published:
        columns.append(Column("published"))
    fold, measures = len(columns), [name for name in TIMELINE_MEASURES if results.has(name)]
    for name in measures:
        title = _SHORT_TITLES.get(name, MEASURES_BY_NAME[name].title)
        columns += [Column(title, _order(name)), Column(SOURCE_ONLY, unique=f"source-only {title}")]
    lines = []
    for row in results.rows:
        values = _by_person(results, row, WINDOW_MEASURE)
        if published:
            values.append(row.row.published or np.nan)
        values += [row.mean(baseline, name) for name in measures for baseline in (False, True)]
        lines.append(_line(results, row, values))
    return Table(columns, lines, f"{results.caption} {label_worth(results)}".strip(), (fold,) if measures else ())


def measure_table(results: Results, measure: str) -> Table:
    """One measure, by person."""
    opening = [
        f"{_title(measure)}." if _order(measure) > 0 else f"{_title(measure)}, of which less is better.",
        "Gain is the change from each run's own source-only model, decoded alike, with a 95% interval over targets.",
    ]
    lines = [_line(results, row, _by_person(results, row, measure)) for row in results.rows]
    return Table(_by_person_columns(results, _order(measure)), lines, results.captioned(*opening), measure=measure)


def class_table(results: Results) -> Table:
    """A column for each action. A source-only model has a line before the first row that starts from it."""
    rows = results.rows
    recalls = [(results.recalls(row.index), results.recalls(row.index, baseline=True)) for row in rows]
    actions = sorted({name for own, _ in recalls for name in own}, key=lambda name: (name == OTHER, natural_key(name)))
    lines: list[Line] = []
    shown = None
    for row, (after, before) in zip(rows, recalls, strict=True):
        if before and (before, row.row.section) != shown and before != after:
            line = _line(results, row, [*_of(before, actions), row.mean(baseline=True), np.nan, np.nan])
            lines.append(line._replace(typed=f"{SOURCE_ONLY}, for {line.typed}", readable=SOURCE_ONLY.capitalize()))
        shown = before, row.row.section
        lines.append(_line(results, row, [*_of(after, actions), row.mean(), row.mean(True), row.gain()[0]]))
    columns = [*(Column(name, 1) for name in actions), Column("mean", 1), Column(SOURCE_ONLY), Column("gain", 1)]
    opening = (
        "Share of each action's windows that are right, averaged over the people who do it. "
        "The mean is over people, of each one's per-class accuracy."
    )
    folds = tuple(range(_ACTIONS_ABREAST, len(actions) - 1, _ACTIONS_ABREAST))
    return Table(columns, lines, results.captioned(opening), folds)


def all_tables(results: Results) -> dict[str, Table]:
    """By title."""
    measures = {_title(name): measure_table(results, name) for name in MEASURES_BY_NAME if results.has(name)}
    return {"Overview": main_table(results), **measures, "By action": class_table(results)}


def _title(measure: str) -> str:
    title = MEASURES_BY_NAME[measure].title
    return title[:1].upper() + title[1:]


def _of(values: dict[str, float], names: Sequence[str]) -> list[float]:
    return [values.get(name, np.nan) for name in names]


def _order(measure: str) -> int:
    return 1 if MEASURES_BY_NAME[measure].higher_is_better else -1


def _by_person_columns(results: Results, order: int) -> list[Column]:
    people = [Column(target, order, target=target) for target in results.study.targets]
    # outputs.py knows a study's table by "source only" and "gain" side by side.
    return [*people, Column("mean", order), Column("sd"), Column(SOURCE_ONLY), Column("gain", order), Column("±")]


def _by_person(results: Results, row: RowResult, measure: str) -> list[float]:
    scores = row.by_target(measure=measure)
    summary = [mean_of(scores.values()), row.spread(measure), row.mean(True, measure), *row.gain(measure)]
    return [*_of(scores, results.study.targets), *summary]


def _line(results: Results, row: RowResult, values: list[float]) -> Line:
    section = section_title(row.row) if has_sections(results.study) else ""
    names = typed_name(results.study, row.row), readable_name(row.row)
    return Line(row.index, *names, section, values, results.is_whole(row))
