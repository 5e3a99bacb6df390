"""`poseda angles` and `poseda measure`, their Python functions and the report."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import poseda
from poseda import labels
from poseda.analysis.measures import measure_timelines
from poseda.core.timeline import Interval, Origin, Timeline
from poseda.io.lab.book import LabelBook
from poseda.report import measure_report
from poseda.report.measure_tables import measure_rows
from tests.analysis.puppet import DEPTHS, RATE, puppet, recorded, squats, waves, write_clinic, write_puppet
from tests.report.test_report import MARKUP, Page


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    return write_clinic(tmp_path_factory.mktemp("measures") / "clinic")


def table_of(printed):
    return pd.read_csv(io.StringIO(printed.out))


def values(table, measure, index, column="value"):
    return table[(table["action"] == "squat") & (table["measure"] == measure)].set_index(index)[column]


def test_angles_has_a_row_for_each_frame_and_is_empty_where_a_joint_was_lost(cli, tmp_path):
    knee = waves([90, 90])
    points = squats(knee)
    points["left_ankle"][60:63] = np.nan
    file = write_puppet(tmp_path / "take.csv", points)
    cli("angles", file, "--out", tmp_path / "angles.csv")
    header, *lines = (tmp_path / "angles.csv").read_text().splitlines()
    limbs = ["knee_flexion", "hip_flexion", "elbow_flexion", "arm_elevation"]
    assert header.split(",") == ["time", "trunk_inclination", *(f"{s}_{a}" for s in ("left", "right") for a in limbs)]
    assert [place for place, line in enumerate(lines) if line.split(",")[2] == ""] == [60, 61, 62]
    table = pd.read_csv(tmp_path / "angles.csv")
    assert table["right_knee_flexion"].to_numpy() == pytest.approx(knee, abs=0.02)
    assert table["trunk_inclination"].to_numpy() == pytest.approx(knee / 3, abs=0.5)
    assert table["time"].to_numpy() == pytest.approx(np.arange(200) / RATE)
    assert np.allclose(poseda.angles(file), table, atol=0.006, equal_nan=True)
    cli("angles", file, "--out", file, status=1)
    assert poseda.load(tmp_path).only_recording().name == "take.csv"


def test_labels_alone_give_the_tidy_table(cli, clinic):
    table = table_of(cli("measure", clinic))
    assert list(table) == ["file", "subject", "action", "measure", "value", "unit"]
    assert values(table, "repetitions", "file").tolist() == [3] * 8
    assert values(table, "left_knee_flexion_range", "file")["P2/after.csv"] == pytest.approx(DEPTHS["P2"][1], abs=0.5)
    pd.testing.assert_frame_equal(poseda.measure(clinic), table)
    assert values(table_of(cli("measure", clinic, "--by", "person")), "repetitions", "subject").tolist() == [6] * 4
    by_session = table_of(cli("measure", clinic, "--by", "session", "--person", "p3", "--bands", "10"))
    assert set(zip(by_session["subject"], by_session["group"], strict=True)) == {("P3", "control")}
    assert len(values(by_session, "trunk_inclination_share_above_10", "session")) == 2


def test_groups_and_sessions_are_compared_over_people(cli, clinic):
    before, after = np.array(list(DEPTHS.values()), float).T
    measure = "right_knee_flexion_maximum"
    sessions = table_of(cli("measure", clinic, "--compare", "before", "After")).set_index(["action", "measure"])
    found = sessions.loc["squat", measure]
    assert found[["low", "high"]].tolist() == pytest.approx(
        stats.ttest_rel(after, before).confidence_interval(), abs=0.2
    )
    assert (found["people"], found["paired"]) == (4, "yes")
    groups = poseda.measure(clinic, compare=("control", "treated")).set_index(["action", "measure"])
    assert groups.loc["squat", measure]["difference"] == pytest.approx(after[:2].mean() - after[2:].mean(), abs=0.2)
    means = values(poseda.measure(clinic, by="group"), measure, "group")
    assert means.tolist() == pytest.approx([after[2:].mean(), after[:2].mean()], abs=0.5)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--compare", "before", "treated"], "sessions: after, before; groups: control, treated"),
        (["--bands", "20;60"], "as in 20,60"),
        (["--out", "table.xlsx"], "must end in .csv or .html"),
        (["--person", "P9"], "no subject 'P9'"),
    ],
)
def test_bad_requests_are_named(cli, clinic, words, message):
    assert message in cli("measure", clinic, *words, status=1).err


def test_data_without_labels_can_only_be_measured_overall(cli, tmp_path):
    file = write_puppet(tmp_path / "recording_1.csv", squats(waves([90, 90])))
    assert "Nothing is labelled" in cli("measure", file, status=1).err
    table = table_of(cli("measure", file, "--overall")).set_index("measure")
    assert table.loc["left_knee_flexion_range", "value"] == pytest.approx(90, abs=0.5)


def test_a_runs_measures_follow_its_timeline_and_checks_correct_them(cli, desk):
    printed = cli("measure run lab --person P7")
    assert "Unchecked" in printed.err and "Give the data" in cli("measure run", status=1).err
    times = table_of(printed).query("measure == 'time'").set_index(["file", "action"])["value"]
    budget = table_of(cli("predict run lab --budget")).query("subject == 'P7'")
    assert times.to_dict() == pytest.approx(budget.set_index(["file", "action"])["seconds"].to_dict(), abs=0.01)
    checks = [Interval(second, second + 0.04, "walking", Origin.CHECK) for second in range(16)]
    labels.label({"P7/recording_1.csv": checks}).do(LabelBook(poseda.load("lab")))
    walking = poseda.measure("run", "lab", by="person").query("subject == 'P7' and action == 'walking'")
    found = walking.set_index("measure")["value"]
    assert found["checks"] == 16 and found["share"] < 70 < found["share_low"] < found["share_corrected"]


def test_the_labs_report_has_its_methods_means_and_comparison(cli, clinic, tmp_path):
    cli("measure", clinic, "--compare", "before", "after", "--out", tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    for fact in ("8 recordings of 4 people", "12 points in 3D at 50 Hz", "without a model", "against the trunk"):
        assert fact in page.text
    assert page.table("Time budget")["squat"] == {"time": "48 s", "share": "100.0%"}
    row = next(row for row in page.tables["after compared with before"] if row[0].startswith("left knee"))
    assert row[1:] == ["65", "81", "16 (−4 to 36)", "4, paired"]
    assert "svg" in page.tags and all(link.startswith("#") for link in page.links)


def test_a_persons_report_states_the_checked_accuracy_and_users_text_stays_text():
    checks = tuple(
        Interval(second, second + 0.02, MARKUP if second < 6 else "=rest", Origin.CHECK) for second in range(8)
    )
    corrected = (Interval(0, 4, MARKUP), Interval(4, 8, MARKUP))
    recording = recorded(squats(waves([90] * 4)), name=MARKUP, subject=MARKUP, checks=checks, repetitions=corrected)
    timeline = Timeline((Interval(0, 8, MARKUP, Origin.PREDICTED),))
    page = Page(measure_report.render(measure_timelines([(recording, timeline)], model="model M"), MARKUP))
    assert "script" not in page.tags and f"2 repetitions of {MARKUP}" in page.text
    for fact in ("1 synthetic recording", "by model M", "right at 6 of 8 random checks", "by the user in 1 bout"):
        assert fact in page.text
    assert page.table("Time budget")["=rest"]["corrected"] == "22%"
    unchecked = measure_timelines([(replace(recording, checks=()), timeline)], model="model M")
    page = Page(measure_report.render(unchecked, "lab"))
    assert "was not checked" in page.text and page.table("Time budget")[MARKUP] == {"time": "8 s", "share": "100%"}


def test_an_action_that_only_checks_have_met_is_in_the_table():
    checks = tuple(Interval(second, second + 0.02, "kneel", Origin.CHECK) for second in range(2))
    recording = recorded(puppet(frames=200), checks=checks)
    measurements = measure_timelines([(recording, Timeline((Interval(0, 4, "stand"),)))], model="a model")
    for by, measure in (("person", "share_corrected"), ("lab", "pooled_share_corrected")):
        header, *rows = measure_rows(measurements, by)
        table = pd.DataFrame(rows, columns=header).set_index(["action", "measure"])["value"]
        assert table["kneel", "share"] == 0 and table["kneel", measure] == pytest.approx(200 / 3, abs=0.01)
