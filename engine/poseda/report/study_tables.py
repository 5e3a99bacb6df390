"""A study's results as tables, and those as CSV, Markdown and LaTeX, in which users' text stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from string import Template
from typing import NamedTuple

import numpy as np
from tabulate import tabulate

from poseda.catalog import BACKBONES, METHODS
from poseda.config import AUTO, COMMON_SETTINGS
from poseda.core.spelling import natural_key
from poseda.core.timeline import OTHER
from poseda.errors import PosedaError
from poseda.io.files import write_csv, write_text
from poseda.io.outputs import check_output
from poseda.runs.run import SOURCE_ONLY
from poseda.runs.study.design import Row, Study, grid_label
from poseda.runs.study.ready import SECTION_TITLES
from poseda.runs.study.results import (
    MEASURES_BY_NAME,
    TIMELINE_MEASURES,
    WINDOW_MEASURE,
    Results,
    RowResult,
    label_worth,
    mean_of,
)
from poseda.settings import format_setting

DECIMALS = 3
_ACTIONS_ABREAST = 6
_SHORT_TITLES = {"budget_error": "budget error", "edit": "edit"}
SUFFIXES = (".csv", ".md", ".tex")
_LATEX = {
    **{letter: "\\" + letter for letter in "&%$#_{}"},
    # After a line's end, these would be read as its options.
    **{letter: f"{{{letter}}}" for letter in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
}
_LATEX_TABLE = Template(r"""\begin{table}
\caption{$caption}\smallskip
\centering\small\setlength{\tabcolsep}{3pt}
% With graphicx loaded, a table that is too wide or too tall shrinks to the page.
\providecommand{\resizebox}[3]{#3}
\resizebox{!}{\ifdim\totalheight>.75\textheight .375\textheight\else\height\fi}{%
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%
\begin{tabular}{@{}l@{}}
$parts
\end{tabular}}}
\end{table}
""")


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
        rivals = [rival.values[column] for rival in self.lines if rival.section == line.section and rival.ranked]
        scores = {order * round(value, DECIMALS) for value in rivals if not np.isnan(value)}
        return line.ranked and len(scores) > 1 and order * round(line.values[column], DECIMALS) == max(scores)


def main_table(results: Results) -> Table:
    """Window scores by person, and then the means of the timeline scores."""
    columns = _by_person_columns(results, 1)
    published = any(row.published for row in results.study.rows)
    if published:
        columns.append(Column("published"))
    fold = len(columns)
    measures = [name for name in TIMELINE_MEASURES if results.has(name)]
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
        "Gain is the change from each run's source-only model, decoded alike, with a 95% interval over targets.",
    ]
    lines = [_line(results, row, _by_person(results, row, measure)) for row in results.rows]
    return Table(_by_person_columns(results, _order(measure)), lines, results.captioned(*opening), measure=measure)


def class_table(results: Results) -> Table:
    """A column for each action. A source-only model has a line before the first row that starts from it."""
    rows = results.rows
    recalls = [(results.recalls(row.index), results.recalls(row.index, baseline=True)) for row in rows]
    actions = sorted(
        {name for after, _ in recalls for name in after}, key=lambda name: (name == OTHER, natural_key(name))
    )
    lines: list[Line] = []
    shown = None
    for row, (after, before) in zip(rows, recalls, strict=True):
        if before and (before, row.row.section) != shown and before != after:
            line = _line(results, row, [*_of(before, actions), row.mean(baseline=True), np.nan, np.nan])
            lines.append(line._replace(typed=f"{SOURCE_ONLY}, for {line.typed}", readable=SOURCE_ONLY.capitalize()))
        shown = before, row.row.section
        gain, _ = row.gain()
        lines.append(_line(results, row, [*_of(after, actions), row.mean(), row.mean(True), gain]))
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
    return [*people, Column("mean", order), Column("sd"), Column(SOURCE_ONLY), Column("gain", order), Column("±")]


def _by_person(results: Results, row: RowResult, measure: str) -> list[float]:
    scores = row.by_target(measure=measure)
    summary = [mean_of(scores.values()), row.spread(measure), row.mean(True, measure), *row.gain(measure)]
    return [*_of(scores, results.study.targets), *summary]


def _line(results: Results, row: RowResult, values: list[float]) -> Line:
    section = section_title(row.row) if has_sections(results.study) else ""
    names = typed_name(results.study, row.row), readable_name(row.row)
    return Line(row.index, *names, section, values, results.is_whole(row))


def has_sections(study: Study) -> bool:
    return len({row.section for row in study.rows}) > 1


def typed_name(study: Study, row: Row) -> str:
    """In the words of the command line."""
    return f"{row.section}: {row.label}" if has_sections(study) else row.label


def section_title(row: Row) -> str:
    return SECTION_TITLES.get(row.section, row.section)


def readable_name(row: Row) -> str:
    """Such as "Self-training, STS-GCN, graph layers: 2". It needs no plug-in to be loaded."""
    name = row.label
    if row.label == grid_label(row.settings, row.source_free):
        words = [_in_words(setting, value) for setting, value in row.settings.items()]
        if row.source_free:
            words.append("source-free")
        name = ", ".join(filter(None, words)) or "default"
        # A plug-in's name stays as its author spelled it.
        if name.partition(",")[0] in map(str, row.settings.values()):
            return name
    elif name.startswith("none, "):
        name = METHODS.title("none") + name.removeprefix("none")
    return name[:1].upper() + name[1:]


def full_name(study: Study, row: Row) -> str:
    return f"{section_title(row)}: {readable_name(row)}" if has_sections(study) else readable_name(row)


def _in_words(setting: str, value: object) -> str:
    if setting == "method":
        return METHODS.title(str(value))
    if setting == "backbone":
        return "" if value == AUTO else BACKBONES.title(str(value))
    if setting == "target_labels":
        return f"{value:.0%} labels"
    label = COMMON_SETTINGS[setting].label.lower() if setting in COMMON_SETTINGS else setting.replace("_", " ")
    if isinstance(value, bool):
        return f"{label}: {'on' if value else 'off'}"
    return f"{label}: {format_setting(value)}"


def csv_rows(table: Table) -> list[list[object]]:
    rows: list[list[object]] = [["row", *(column.unique or column.heading for column in table.columns), "conditions"]]
    for line in table.lines:
        rows.append([line.typed, *(float(text) if text else "" for text in table.texts(line)), table.caption])
    return rows


def markdown(table: Table) -> str:
    headings = ["", *(_markdown_text(column.heading) for column in table.columns)]
    rows = [[_markdown_text(line.typed), *table.texts(line)] for line in table.lines]
    return f"{_tabulated(rows, headings, 'pipe')}\n\n{_markdown_text(table.caption)}\n"


def latex(table: Table) -> str:
    """The best of each column is bold."""
    parts = [_tabular(table, range(*ends)) for ends in pairwise((0, *table.folds, len(table.columns)))]
    return _LATEX_TABLE.substitute(caption=_latex_text(table.caption), parts="\\\\ \\\\\n".join(parts))


def save_table(path: Path, table: Table, confirmed: bool = False) -> None:
    """As .csv, .md or .tex, by the suffix."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise PosedaError(f"{path.name} must end in .csv, .md or .tex.")
    check_output(path, table=suffix == ".csv", confirmed=confirmed)
    if suffix == ".csv":
        write_csv(path, csv_rows(table))
    else:
        write_text(path, latex(table) if suffix == ".tex" else markdown(table))


def _tabular(table: Table, columns: range) -> str:
    rows = []
    section = ""
    for line in table.lines:
        if line.section != section:
            section = line.section
            rows.append([rf"\emph{{{_latex_text(section)}}}", *[""] * len(columns)])
        rows.append([_latex_text(line.readable), *(_latex_number(table, line, column) for column in columns)])
    return _tabulated(rows, ["", *(_latex_text(table.columns[column].heading) for column in columns)], "latex_raw")


def _latex_number(table: Table, line: Line, column: int) -> str:
    text = table.texts(line)[column].replace("-", "$-$")
    return rf"\textbf{{{text}}}" if table.is_best(line, column) else text


def _tabulated(rows: list[list[str]], headings: list[str], style: str) -> str:
    aligned = ["left", *["right"] * (len(headings) - 1)]
    return tabulate(rows, headings, style, disable_numparse=True, colalign=aligned)


def _on_one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|~&$#])", r"\\\1", _on_one_line(text))


def _latex_text(text: str) -> str:
    escaped = "".join(_LATEX.get(letter, letter) for letter in _on_one_line(text))
    # Two hyphens would become a dash.
    return re.sub(r"-(?=-)", "-{}", escaped)
