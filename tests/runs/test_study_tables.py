import csv
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

from poseda.errors import PosedaError
from poseda.report.study_report import gains_plot
from poseda.report.study_tables import (
    Column,
    Line,
    Table,
    class_table,
    full_name,
    latex,
    main_table,
    markdown,
    measure_table,
    readable_name,
    save_table,
)
from poseda.runs.run import Scores
from poseda.runs.study.design import Row, grid
from poseda.runs.study.ready import READY_STUDIES
from poseda.runs.study.results import Results, label_worth
from tests.studies import made_up
from tests.support import write

HOSTILE = r"=1+1 <b>|a_b* [x] 5% & $y$ {z} #~^\ --"


@pytest.fixture
def results(trained, small):
    return lambda *given, **more: made_up(trained, small, *given, **more)


def cells_of(text, name):
    lines = [line for line in text.splitlines() if line.startswith(f" {name} ")]
    return [[cell.strip() for cell in line.removesuffix("\\\\").split("&")[1:]] for line in lines]


def test_seeds_are_averaged_within_people_and_the_interval_is_over_people(results):
    scores = {"S1": [(0.5, 0.6), (0.3, 0.8)], "S5": [(0.5, 0.9)], "S9": [(0.6, 0.5), (0.6, 0.5)]}
    own = results(grid({}), [scores], "0,1")
    high = stats.ttest_rel([0.7, 0.9, 0.5], [0.4, 0.5, 0.6]).confidence_interval().high
    assert main_table(own).lines[0].values == pytest.approx([0.7, 0.9, 0.5, 0.7, 0.2, 0.5, 0.2, high - 0.2])
    assert "Runs that have not finished: 1, of S5." in own.caption and "fewer people or seeds" in own.caption


def test_the_best_is_bold_where_less_is_better_too_and_a_partial_row_is_not_ranked(results):
    def pair(window, error):
        return [
            (
                Scores(0.5, 0.5, frame_accuracy=0.4, budget_error=0.3),
                Scores(window, window, None, window, budget_error=error),
            )
        ]

    rows = grid({"method": ["selftrain", "grl", "mmd"]})
    own = results(
        rows,
        [
            {"S1": pair(0.7, 0.2), "S9": pair(0.7, 0.2)},
            {"S1": pair(0.4, 0.1), "S9": pair(0.4, 0.1)},
            {"S1": pair(0.99, 0.01)},
        ],
    )
    text = latex(main_table(own))
    assert cells_of(text, "Self-training")[0][:3] == [r"\textbf{0.700}"] * 3
    assert cells_of(text, "Self-training")[1] == [r"\textbf{0.700}", "0.400", "0.200", "0.300"]
    assert cells_of(text, "GRL") == [
        ["0.400", "0.400", "0.400", "0.000", "0.500", "$-$0.100", "0.000"],
        ["0.400", "0.400", r"\textbf{0.100}", "0.300"],
    ]
    assert "textbf" not in str(cells_of(text, "MMD"))
    assert cells_of(latex(measure_table(own, "budget_error")), "GRL")[0][5] == r"\textbf{$-$0.200}"


def test_many_actions_go_beneath_each_other_in_latex(results, monkeypatch):
    monkeypatch.setattr(Results, "recalls", lambda *_, **__: {f"a{number}": number / 100 for number in range(15)})
    parts = cells_of(latex(class_table(results(grid({"method": ["grl"]}), [{"S9": [(0.5, 0.7)]}]))), "GRL")
    assert [len(part) for part in parts] == [6, 6, 6]
    assert [cell.removeprefix(r"\textbf{").removesuffix("}") for cell in parts[2]] == [
        *("0.120", "0.130", "0.140"),
        *("0.700", "0.500", "0.200"),
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.parametrize("preamble", ["", r"\usepackage{graphicx}"])
def test_latex_compiles_and_with_graphicx_fits_the_page(hostile, tmp_path, preamble):
    large = replace(hostile, lines=hostile.lines * 40, folds=(1,))
    write(tmp_path / "a.tex", rf"\documentclass{{article}}{preamble}\begin{{document}}{latex(large)}\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "a.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert ("Overfull" in log, "too large" in log) == (not preamble, not preamble)


def test_the_best_is_found_within_each_section():
    lines = [
        Line(0, "", name, section, [score])
        for name, section, score in zip("abcd", "xxyy", (0.1, 0.2, 0.8, 0.9), strict=True)
    ]
    table = Table([Column("mean", 1)], lines, "")
    assert [table.is_best(line, 0) for line in lines] == [False, True, False, True]


def test_rows_have_readable_names(results):
    (row,) = grid({"method": ["grl"], "backbone": ["stsgcn"], "graph_layers": [2], "contrastive": [True]}, True)
    assert row.label == "grl, stsgcn, graph_layers=2, contrastive=true, source-free"
    assert readable_name(row) == "GRL, STS-GCN, graph layers: 2, contrastive loss: on, source-free"
    study = results(READY_STUDIES["paper"], [{"S9": []}] * 31).study
    assert full_name(study, study.rows[0]) == "Methods: None (source only), STS-GCN"


@pytest.fixture
def hostile():
    columns = [Column(HOSTILE, 1), Column("source only"), Column("gain")]
    return Table(columns, [Line(0, HOSTILE, HOSTILE, "", [0.5, 0.75, -0.25])], f"Of {HOSTILE}\nand more.")


def test_text_stays_text(hostile, tmp_path):
    escaped = r"=1+1 \textless{}b\textgreater{}\textbar{}a\_b{*} {[}x{]} 5\% \& \$y\$ \{z\} "
    assert latex(hostile).count(escaped + r"\#\textasciitilde{}\textasciicircum{}\textbackslash{} -{}-") == 3
    header, _, row, _, caption = markdown(hostile).splitlines()
    for line in (header, row, caption):
        assert HOSTILE in re.sub(r"\\(.)", r"\1", line)
        assert not set(re.sub(r"\\.", "", line)) & set("<>*_[]&$~#\\")
    assert [len(re.findall(r"(?<!\\)\|", line)) for line in (header, row, caption)] == [5, 5, 0]
    save_table(tmp_path / "table.csv", hostile)
    header, row = csv.reader((tmp_path / "table.csv").read_text().splitlines(keepends=True))
    assert header[1] == row[0] == "'" + HOSTILE and row[1:4] == ["0.5", "0.75", "-0.25"]


@pytest.mark.parametrize("name", ["table.csv", "table.md", "table.tex"])
def test_a_table_replaces_only_an_earlier_table(hostile, tmp_path, name):
    save_table(tmp_path / name, hostile)
    save_table(tmp_path / name, replace(hostile, caption="Again."))
    assert "Again." in (tmp_path / name).read_text()
    own = write(tmp_path / name, "Notes of my own")
    with pytest.raises(PosedaError, match="Nothing was written"):
        save_table(own, hostile)


def test_the_plot_has_each_persons_gain_in_points(results):
    scores = [{"S1": [(0.5, 0.6)], "S9": [(0.5, 0.3)]}, {"S9": [(0.5, 0.75)]}]
    gains_plot(results(grid({"method": ["selftrain", "grl"]}), scores)).draw(figure := Figure())
    axes = figure.axes[0]
    assert np.allclose([line.get_xdata() for line in axes.lines[1:3]], [[10, np.nan], [-20, 25]], equal_nan=True)
    assert [text.get_text() for text in axes.get_yticklabels()] == ["Self-training", "GRL"]
    assert [text.get_text() for text in figure.legends[0].texts] == ["S1", "S9", "mean"]


def curve(results, adapted, extra=None, **settings):
    rows = [Row(str(share), {"method": "none", "target_labels": share}) for share in (0.0, 0.2, 1.0)]
    scores = [{target: [(0.5, score)] for target in ("S1", "S5")} for score in (0.5, 0.7, 0.9)]
    own = {target: [(0.5, score)] for target, score in zip(("S1", "S5"), adapted, strict=True)}
    return results([*rows, Row("adapted", settings)], [*scores, own | (extra or {})])


@pytest.mark.parametrize(
    ("adapted", "verdict"),
    [
        ((0.8, 0.8), "(0.800) is worth labelling about 60%: it lies between 20% (0.700) and 100% (0.900)."),
        ((0.4, 0.5), "(0.450) is no better than the source-only model (0.500)."),
        ((0.95, 0.951), "beats the best share of labels, 100% (0.900)"),
        ((0.85, 0.99), "(0.920) cannot be told from the best share of labels"),
    ],
)
def test_the_worth_of_adaptation_is_read_off_the_label_curve(results, adapted, verdict):
    assert verdict in label_worth(curve(results, adapted))


def test_adaptation_is_compared_only_with_its_like(results):
    sentence = label_worth(curve(results, (0.8, 0.8), {"S9": [(0.5, 0.1)]}))
    assert "about 60%" in sentence and "Compared on 2 people" in sentence and "tuned for 50 steps" in sentence
    assert label_worth(curve(results, (0.8, 0.8), backbone="stsgcn")) == ""
    own = curve(results, (0.99, 0.99))
    of_format_1 = replace(own, finished={name: replace(run, used={}) for name, run in own.finished.items()})
    assert "the two are not compared" in label_worth(of_format_1)
