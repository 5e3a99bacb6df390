"""Tables as CSV, Markdown and LaTeX, in which users' text stays text."""

import re
from itertools import pairwise
from pathlib import Path
from string import Template

from tabulate import tabulate

from poseda.errors import PosedaError
from poseda.io.files import write_csv, write_text
from poseda.io.outputs import check_output
from poseda.runs.study.tables import Line, Table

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
    rows, section = [], ""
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
