import re
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.metrics import precision_score, recall_score

from poseda.analysis.gap import Manner, MannerGap, PeopleGap
from poseda.analysis.projection import pca
from poseda.core.palette import NO_CLASS, class_colour
from poseda.core.timeline import Interval, budget_of
from poseda.errors import PosedaError
from poseda.figures import Page, Plot, by_class, caption_of, save_figure
from poseda.figures.bouts import budget_plot, ethogram_plot
from poseda.figures.by_class import Pair, Side
from poseda.figures.classes import bars_plot, comparison_plot, confusion_plot
from poseda.figures.curves import NEW_MODEL, chart_of, curves_plot
from poseda.figures.embedding import embedding_plot
from poseda.figures.gap import manner_plot, people_gap_plot
from poseda.learn.curves import (
    ADAPTATION_STAGE,
    RETRAINING_STAGE,
    SOURCE_STAGE,
    SOURCE_VALIDATION,
    TARGET_WATCHED,
    Point,
)
from poseda.runs import store
from poseda.runs.run import ADAPTED, REFIT, SOURCE_ONLY

ODD = ["costs $5 or $\\bad{6}", "_under <b>&", "größe 50%"]
COLOURS = dict(zip(ODD, ["#110000", "#002200", "#000033"], strict=True))
SHARES = dict(zip(ODD, [0.6, 0.3, 0.1], strict=True))
needs_poppler = pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs poppler's tools")


@pytest.fixture(scope="module")
def stored(stored_run):
    return store.read_run(stored_run)


class Drawing:
    """A plot, as a reader of its SVG file sees it."""

    def __init__(self, plot, folder, *arguments):
        save_figure(folder / "figure.svg", plot, *arguments)
        self.root = ElementTree.parse(folder / "figure.svg").getroot()
        self.texts = [text.text for text in self.root.findall(".//{*}text")]

    def spans(self, colour, first_tick, last_tick):
        """Of the shapes in the plot that have this colour, in the units of the two ticks' labels."""
        places = {
            tick.find(".//{*}text").text: float(tick.find(".//{*}use").get("x"))
            for tick in self.root.findall(".//{*}g[@id]")
            if tick.get("id").startswith("xtick")
        }
        (first, low), (last, high) = ((places[text], value) for text, value in (first_tick, last_tick))
        shapes = [
            part for part in self.root.findall(".//{*}path[@clip-path]") if f"fill: {colour}" in part.get("style")
        ]
        across = [np.array(re.findall(r"-?[\d.]+", shape.get("d")), float)[::2] for shape in shapes]
        return low + (np.array([(part.min(), part.max()) for part in across]) - first) * (high - low) / (last - first)


def test_importing_figures_and_the_report_loads_no_slow_library():
    code = (
        "import sys, poseda.report.run_report; print({'matplotlib', 'torch', 'sklearn', 'PySide6'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_every_format_has_the_size_asked_for_and_replaces_only_its_like(tmp_path):
    plot = bars_plot(SHARES, "share", COLOURS)
    for _ in range(2):
        save_figure(tmp_path / "a.pdf", plot, Page(12.7, 5.08))
        save_figure(tmp_path / "a.png", plot, Page(4, 2, "in", dpi=150))
        drawing = Drawing(plot, tmp_path, Page(4, 2, "in"))
    assert re.search(rb"/MediaBox \[ 0 0 360 144 \]", (tmp_path / "a.pdf").read_bytes())
    with Image.open(tmp_path / "a.png") as image:
        assert image.size == (600, 300) and round(image.info["dpi"][0]) == 150
    assert (drawing.root.get("width"), drawing.root.get("height")) == ("288pt", "144pt")
    annotated = (tmp_path / "a.pdf").read_bytes() + b"1 0 obj << /Type /Annot >> endobj\n%%EOF\n"
    for name, content in (("thesis.pdf", b"%PDF-1.4\n%%EOF\n"), ("a.pdf", annotated), ("logo.svg", b"<svg/>")):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(PosedaError, match="did not write"):
            save_figure(tmp_path / name, plot)
        assert (tmp_path / name).read_bytes() == content
    with pytest.raises(PosedaError, match=r"a\.jpg must end in"):
        save_figure(tmp_path / "a.jpg", plot)


@pytest.mark.parametrize("size", [(0, 5), (5, float("nan")), (9000, 5), (5, 5, "pt")])
def test_an_impossible_page_is_refused(size):
    with pytest.raises(PosedaError, match="figure"):
        Page(*size)


def test_names_stay_text_and_the_caption_is_optional(tmp_path, stored):
    plot = ethogram_plot([(ODD[0], [(0, 1, ODD[1]), (1, 2, ODD[2])])], COLOURS)
    drawing = Drawing(plot, tmp_path, None, caption_of(stored.summary, ADAPTED))
    assert set(ODD) <= set(drawing.texts) and "data:font/ttf" in drawing.root.find("{*}style").text
    for fact in ("Synthetic demo", "target S9", "held-out", "2 s windows", "Self-training", "Model: adapted"):
        assert fact in " ".join(drawing.texts)
    assert "Synthetic" not in " ".join(Drawing(plot, tmp_path).texts)
    assert "Synthetic data" in caption_of(replace(stored.summary, data_title="lab"))


@needs_poppler
def test_long_names_are_whole_apart_and_inside_a_pdf_with_embedded_fonts(tmp_path):
    names = [f"box_bend_pick_up_low_two_handed_{number}$x$" for number in range(27)]
    save_figure(tmp_path / "a.pdf", confusion_plot(np.eye(27, dtype=int) * 9 + 1, names), Page(16, 18), "word " * 70)
    page = subprocess.check_output(["pdftotext", "-bbox", tmp_path / "a.pdf", "-"])
    words = ElementTree.fromstring(page).findall(".//{*}word")
    texts = [word.text for word in words]
    assert all(texts.count(name) == 2 for name in names) and texts.count("word") == 70 and texts.count("28") == 27
    boxes = np.array([[float(word.get(edge)) for edge in ("xMin", "yMin", "xMax", "yMax")] for word in words])
    assert boxes.min() >= 0 and (boxes[:, 2:] <= np.array([16, 18]) / 2.54 * 72).all()
    # A word's box has the font's line spacing in it, which is taller than its letters.
    inked = boxes + np.array([1, 1, -1, -1])
    assert not any((one[:2] < other[2:]).all() and (other[:2] < one[2:]).all() for one, other in combinations(inked, 2))
    fonts = subprocess.check_output(["pdffonts", tmp_path / "a.pdf"], text=True).splitlines()[2:]
    assert fonts and all(re.search(r"TrueType .* yes yes yes", font) for font in fonts)


def test_a_page_too_small_is_refused_with_one_that_fits(tmp_path):
    plot = bars_plot({f"action {number}": 0.5 for number in range(20)}, "recall")
    with pytest.raises(PosedaError, match="do not fit on 8 × 3 cm") as refusal:
        save_figure(tmp_path / "a.svg", plot, Page(8, 3))
    assert not list(tmp_path.iterdir())
    offered = Page(*map(float, re.findall(r"They fit on (\d+) × (\d+) cm", str(refusal.value))[0]))
    assert "action 19" in Drawing(plot, tmp_path, offered).texts


def test_text_that_leaves_the_page_is_refused(tmp_path):
    plot = Plot("", lambda figure: figure.text(0.1, 0.5, "wide " * 12))
    with pytest.raises(PosedaError, match="do not fit on 4 × 20 cm"):
        save_figure(tmp_path / "a.svg", plot, Page(4, 20))


def test_bars_are_as_long_as_their_numbers(tmp_path):
    percent = ("0", 0), ("100", 1)
    drawing = Drawing(bars_plot(SHARES, "share of the time", COLOURS), tmp_path)
    for name, share in SHARES.items():
        assert np.allclose(drawing.spans(COLOURS[name], *percent), [(0, share)], atol=1e-4)
    assert {"share of the time (%)", "action", "60.0"} <= set(drawing.texts)
    drawing = Drawing(comparison_plot([Pair("sit", 0.25, 0.75), Pair("new", None, 0.5)], "recall", "A", "B"), tmp_path)
    assert np.allclose(drawing.spans(NO_CLASS, *percent)[:, 1], [0.25, 0], atol=1e-4)
    assert np.allclose(drawing.spans(class_colour(0), *percent)[:, 1], [0.75, 0.5], atol=1e-4)
    assert {"25 → 75 (+50)", "– → 50", "A", "B"} <= set(drawing.texts)


def test_bouts_and_budgets_lie_where_their_times_say(tmp_path):
    first, second, _ = ODD
    bouts = [Interval(0, 30, first), Interval(30, 45, second), Interval(60, 120, first)]
    minutes = ("00:00", 0), ("01:00", 60)
    drawing = Drawing(ethogram_plot([("a", bouts)], COLOURS), tmp_path)
    assert np.allclose(drawing.spans(COLOURS[first], *minutes), [(0, 30), (60, 120)], atol=0.01)
    assert {"time (mm:ss)", "recording"} <= set(drawing.texts) and ODD[2] not in drawing.texts
    budgets = [("a", budget_of([bouts])), ("b", budget_of([bouts[:2]]))]
    drawing = Drawing(budget_plot(budgets, COLOURS, False, "file"), tmp_path)
    assert np.allclose(drawing.spans(COLOURS[second], *minutes), [(90, 105), (30, 45)], atol=0.01)
    drawing = Drawing(budget_plot(budgets, COLOURS, True, "file"), tmp_path)
    assert np.allclose(drawing.spans(COLOURS[first], ("0", 0), ("100", 1)), [(0, 6 / 7), (0, 2 / 3)], atol=1e-4)
    shift = Drawing(ethogram_plot([("a", [(0, 8 * 3600, first)])], COLOURS), tmp_path)
    assert {"time (h:mm:ss)", "2:00:00", "8:00:00"} <= set(shift.texts)


def test_confusion_is_in_percent_of_each_true_action(tmp_path):
    counts, before = np.array([[7, 1], [1, 2]]), np.array([[5, 3], [1, 2]])
    texts = Drawing(confusion_plot(counts, ["sit", "walk"]), tmp_path).texts
    assert [text for text in texts if text in ("88", "12", "33", "67")] == ["88", "12", "33", "67"]
    texts = Drawing(confusion_plot(counts, ["sit", "walk"], before), tmp_path).texts
    assert [text for text in texts if re.fullmatch(r"[-+]\d+", text)] == ["+25", "-25"]


def test_an_embedding_draws_each_window_in_its_colour(tmp_path):
    points, groups = np.random.default_rng(0).normal(size=(30, 2)), np.repeat([0, -1], [12, 18])
    drawing = Drawing(embedding_plot(points, groups, list(COLOURS.items()), groups > 0, "PCA", ""), tmp_path)
    marks = [mark.get("style", "") for mark in drawing.root.findall(".//{*}use")]
    assert [sum(colour in mark for mark in marks) for colour in COLOURS.values()] == [12, 0, 18]
    assert ODD[1] not in drawing.texts and "principal component 2 (no unit)" in drawing.texts


def history(*stages):
    steps = [(stage, 10 * place + step) for place, stage in enumerate(stages) for step in (5, 10)]
    return [
        Point(stage, step, name, step / 100) for stage, step in steps for name in (SOURCE_VALIDATION, TARGET_WATCHED)
    ]


@pytest.mark.parametrize(
    ("stage", "steps"),
    [(ADAPTATION_STAGE, [10, 15, 20]), (RETRAINING_STAGE, [15, 20]), (f"{REFIT}: {ADAPTATION_STAGE}", [15, 20])],
)
def test_only_a_stage_that_goes_on_with_the_same_model_is_joined_to_the_last(stage, steps):
    chart = chart_of({"run": history(SOURCE_STAGE, stage)})
    line = chart.lines["run", stage, SOURCE_VALIDATION]
    assert line.steps == steps and line.starts_anew == (NEW_MODEL in chart.legend) == (len(steps) == 2)
    assert chart.stages == {SOURCE_STAGE: (0, 10), stage: (10, 20)}


@pytest.mark.parametrize(("method", "stage"), [("adda", ADAPTATION_STAGE), ("grl", RETRAINING_STAGE)])
def test_a_run_of_format_1_shows_whether_its_method_started_anew(stored_run, tmp_path, method, stage):
    file = shutil.copytree(stored_run, tmp_path / "run") / "run.json"
    file.write_text(file.read_text().replace('"selftrain"', f'"{method}"'))
    assert list(chart_of({"": store.read_run(file.parent).history}).stages) == [SOURCE_STAGE, stage]


@pytest.mark.parametrize("runs", [["one"], ["one", "two"]])
def test_curves_are_drawn_in_the_styles_of_their_legend(tmp_path, runs):
    drawing = Drawing(curves_plot(dict.fromkeys(runs, history(SOURCE_STAGE))), tmp_path)

    def style(path):
        return re.search(r"stroke: (#\w+)", path.get("style"))[1], "dasharray" in path.get("style")

    legend = drawing.root.find(".//{*}g[@id='legend_1']")
    named = dict(zip([part.text for part in legend.findall(".//{*}text")], map(style, legend.findall(".//{*}path"))))  # noqa: B905
    lines = [
        style(part) for part in drawing.root.findall(".//{*}path[@clip-path]") if "width: 1.2" in part.get("style")
    ]
    curves = (SOURCE_VALIDATION, TARGET_WATCHED)
    assert lines == [(named.get(run, named[curve])[0], named[curve][1]) for run in runs for curve in curves]
    assert len(set(lines)) == len(lines)


def test_values_by_action_agree_with_scikit_learn_and_with_the_runs_own_scores(stored, trained):
    table, classes = stored.windows, stored.summary.classes
    true, predicted = table.label[table.scored], table.predicted(SOURCE_ONLY)[table.scored]
    for measure, score in ((by_class.WINDOW_RECALL, recall_score), (by_class.WINDOW_PRECISION, precision_score)):
        scores = zip(classes, score(true, predicted, average=None, zero_division=np.nan), strict=True)
        wanted = {name: value for name, value in scores if not np.isnan(value)}
        assert by_class.class_values(Side(stored, SOURCE_ONLY), measure) == pytest.approx(wanted)
    merged = by_class.class_values(Side(stored, SOURCE_ONLY), by_class.WINDOW_RECALL, lambda name: "moving")
    assert merged == {"moving": 1.0}
    for result, scores in trained.summary.results.items():
        decoded = by_class.class_values(Side(trained, result), by_class.TIMELINE_RECALL)
        assert np.mean(list(decoded.values())) == pytest.approx(scores.smoothed_balanced_accuracy)


def test_the_timelines_recall_follows_the_bouts_and_not_the_windows(stored):
    walking = {index: (Interval(0, 99, "walking"),) for index in stored.targets}
    side = Side(replace(stored, bouts={ADAPTED: walking}), ADAPTED)
    wanted = {name: float(name == "walking") for name in stored.summary.classes}
    assert by_class.class_values(side, by_class.TIMELINE_RECALL) == wanted
    assert by_class.class_values(side, by_class.TIME_SHARE) == wanted


def test_runs_with_different_actions_are_matched_by_name(stored, trained):
    pairs = by_class.compare(Side(trained, ADAPTED), Side(stored, ADAPTED), by_class.WINDOW_RECALL)
    assert {pair.action for pair in pairs[:3]} == set(trained.summary.classes)
    assert len(pairs) == 8 and all(pair.first is None and pair.second is not None for pair in pairs[3:])
    recall = np.diag(stored.windows.confusion(ADAPTED)) / 30
    assert {pair.action: pair.second for pair in pairs} == dict(zip(stored.summary.classes, recall, strict=True))
    assert "actions" in by_class.unlike(trained, stored) and not by_class.unlike(stored, stored)
    assert by_class.measures_for(Side(stored, ADAPTED), Side(stored, REFIT)) == [by_class.TIME_SHARE]


def test_pca_is_scikit_learns_and_takes_stored_embeddings():
    embeddings = (np.random.default_rng(0).normal(size=(300, 6)) * [1, 9, 2, 5, 1, 1] + 20).astype(np.float16)
    assert np.allclose(pca(embeddings), PCA(2).fit_transform(embeddings.astype(float)), atol=1e-2)
    assert pca(embeddings[:0]).shape == (0, 2) and pca(embeddings[:1]).shape == (1, 2)


def test_the_distances_between_people_are_written_row_by_row_without_the_diagonal(tmp_path):
    nearest = np.array([[[0, 0.11, 0.12]], [[0.21, 0, 0.23]], [[0.31, 1.32, 0]]])
    texts = Drawing(people_gap_plot(PeopleGap(tuple(ODD), tuple(nearest))), tmp_path).texts
    assert [text for text in texts if re.fullmatch(r"1?\.\d\d", text)] == [".11", ".12", ".21", ".23", ".31", "1.32"]
    assert all(texts.count(name) == 2 for name in ODD)


@pytest.mark.parametrize(("depth", "views"), [(0, ["front"]), (10, ["front", "side"])])
def test_a_typical_pose_names_what_differs_and_has_a_side_only_with_depth(tmp_path, depth, views):
    pose = np.array([[0, 0, 0], [20, depth, 40], [np.nan] * 3])
    moved = pose + np.array([[0, 0, 0], [3, 0, 4], [0, 0, 0]])
    gap = MannerGap(("hip", "wrist", "head"), ((0, 1), (1, 2)), Manner(pose, 1, 8), Manner(moved, 1.5, 4), "cm")
    texts = Drawing(manner_plot(gap, ODD[0], "lift"), tmp_path).texts
    assert {"wrist, 5 cm", "1.50× the tempo", "0.50× the range", f"{ODD[0]}, the target"} <= set(texts)
    assert [text.split()[2] for text in texts if text and text.startswith("from the")] == views
