import csv
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from poseda.core.timeline import Interval
from poseda.report import export_run, run_report
from poseda.runs.experiment import train
from poseda.runs.run import ADAPTED, REFIT, SOURCE_ONLY, Change, Scores
from tests.support import tiny, unlabelled, with_target

MARKUP = "<script>$x$</script>"


class Page(HTMLParser):
    """A report's words, and the rows of the table under each heading."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.words, self.tables = [], [], [], {}
        self.feed(html)
        self.text = " ".join(self.words)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href", "xlink:href")]
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self.tags.append(f"/{tag}")

    def handle_data(self, data):
        self.words.append(data)
        if self.tags[-1] == "h2":
            self.rows = self.tables[data] = []
        elif self.tags[-1] in ("td", "th"):
            self.rows[-1][-1] += data.replace("\N{NO-BREAK SPACE}", " ")

    def table(self, heading):
        header, *rows = next(rows for title, rows in self.tables.items() if title.startswith(heading))
        return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows}


@pytest.fixture(scope="module")
def page(trained, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    export_run(trained.folder, path)
    return Page(path.read_text(encoding="utf-8"))


def test_timeline_and_window_scores_stand_beside_source_only(page, trained):
    scores = page.table("Scores")
    for title, name in (("frame accuracy", "frame_accuracy"), ("F1@50", "f1_50"), ("window accuracy", "accuracy")):
        before, after = (getattr(trained.summary.results[result], name) for result in (SOURCE_ONLY, ADAPTED))
        assert list(map(float, scores[title].values())) == pytest.approx([before, after, after - before], abs=5e-4)
        assert list(scores[title]) == [SOURCE_ONLY, ADAPTED, "change"]
    assert all(fact in page.text for fact in ("Synthetic demo", "held-out", "Self-training"))
    assert "svg" in page.tags and all(link.startswith("#") for link in page.links)


def test_bouts_and_budget_are_those_of_the_exported_segments(page, trained, tmp_path):
    export_run(trained.folder, tmp_path / "segments.csv", "segments")
    segments = list(csv.DictReader((tmp_path / "segments.csv").read_text().splitlines()))
    assert [row[2:5] for row in page.tables["Timelines"][1:]] == [
        [entry[key] for key in ("start", "end", "action")] for entry in segments
    ]
    for action, row in page.table("Time budget").items():
        lengths = [float(entry["end"]) - float(entry["start"]) for entry in segments if entry["action"] == action]
        assert float(row["seconds, adapted"]) == pytest.approx(sum(lengths), abs=0.06)
        assert int(row["bouts, adapted"]) == len(lengths)


def test_settings_show_the_values_that_were_used(page, trained):
    settings = page.table("Settings")
    assert trained.summary.settings["window_seconds"] == 0
    assert float(settings["window_seconds"]["value"]) == pytest.approx(trained.summary.window.seconds, abs=0.01)
    assert settings["sources"]["value"] == "S1,S5" and settings["backbone"]["value"] != "auto"
    assert [settings[name]["worked out by"] for name in ("window_seconds", "steps")] == ["poseda", ""]


def test_a_run_of_format_1_is_reported(stored_run, tmp_path):
    (tmp_path / "report.html").write_text("An earlier report.")
    export_run(stored_run, tmp_path / "report.html", confirmed=True)
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    page = Page(html)
    assert html.startswith("<!doctype html><html lang=en><meta charset=utf-8>")
    assert page.table("Scores")["windows, per class"] == {SOURCE_ONLY: "0.729", ADAPTED: "0.896", "change": "+0.167"}
    assert "frame accuracy" not in page.table("Scores") and len(page.tables["Timelines"]) > 8
    assert [page.table("Settings")[name]["value"] for name in ("window_seconds", "adapt_steps")] == ["2", "30"]


def test_an_unlabelled_target_gets_what_changed_and_users_text_stays_text(trained):
    classes = (MARKUP, *trained.summary.classes[1:])
    summary = replace(
        trained.summary,
        results={SOURCE_ONLY: Scores(confidence=0.76), ADAPTED: Scores(confidence=0.67, checks=4, checks_right=3)},
        classes=classes,
        data_title=MARKUP,
        notes=(MARKUP,),
        target_seconds=100,
        changes=(Change(MARKUP, classes[1], 25),),
    )
    bouts = {result: dict.fromkeys(entry, (Interval(0, 9, MARKUP),)) for result, entry in trained.bouts.items()}
    run = replace(
        trained,
        folder=trained.folder / "<i>",
        summary=summary,
        bouts=bouts,
        windows=replace(trained.windows, label=np.full_like(trained.windows.label, -1)),
        recordings=tuple(entry._replace(name=MARKUP) for entry in trained.recordings),
    )
    page = Page(run_report.render(run))
    assert not {"script", "i"} & set(page.tags) and MARKUP in page.table("Time budget")
    assert "25% of the timeline changed" in page.text and "Right at 3 of 4 random checks" in page.text
    assert page.table("What changed") == {MARKUP: {ADAPTED: classes[1], "time (mm:ss)": "00:25.0"}}
    assert not {"Scores", "Confusion"} & set(page.tables) and "76%" not in page.text and "Confidence" not in page.text


def test_a_refit_gives_the_timeline_but_no_score(trained):
    summary = replace(trained.summary, results=trained.summary.results | {REFIT: Scores()})
    table = trained.windows
    windows = replace(table, probabilities=table.probabilities | {REFIT: table.probabilities[ADAPTED]})
    bouts = trained.bouts | {REFIT: dict.fromkeys(trained.targets, (Interval(0, 10, "waving"),))}
    page = Page(run_report.render(replace(trained, summary=summary, windows=windows, bouts=bouts, history=())))
    assert REFIT not in str(page.tables["Scores"] + page.tables["By action"]) and "is not scored" in page.text
    assert page.table("Time budget")["waving"]["seconds, refit"] == "60.0"


def test_a_run_of_everyone_is_reported_and_exported_whole_or_for_one_person(small, tmp_path):
    lab = with_target(with_target(small, unlabelled, "S5"), unlabelled)
    run = train(lab, tiny(target="", method="none"), tmp_path / "run")
    assert {"S5", "S9"} <= set(run.people)
    assert list(Page(run_report.render(replace(run, history=()))).table("By person")) == list(run.people)
    for person, wanted in (("", set(run.people)), ("s9", {"S9"})):
        export_run(run.folder, tmp_path / "budget.csv", "budget", person=person)
        assert {row["subject"] for row in csv.DictReader((tmp_path / "budget.csv").read_text().splitlines())} == wanted
