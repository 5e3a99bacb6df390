"""docs/guide.md, by clicks and keys."""

import json

import pytest

from benchmarks.labelling import TOLERANCE_SECONDS, Labeller, accuracies
from poseda.cli import main
from poseda_gui.next_step import Task
from poseda_gui.sidebar.people import CHECKED
from tests.gui.conftest import read_rows, write_shifts


def test_from_unlabelled_files_to_measures_and_a_report(user, tmp_path, capsys):
    truth = write_shifts(lab := tmp_path / "lab", takes=1)
    window, session, page = user.window, user.session, user.window.label
    labeller = Labeller(window, truth)
    user.open(lab)
    user.set(steps=60, adapt_steps=20, correct_steps=20, batch_size=16)
    window.show_page(page)
    user.wait()
    user.click(page.learning.update_button)
    user.wait()
    assert session.run is None and "two actions" in window.banner.message.text()

    # The first bout of each action takes one drag or click, and gives everyone a timeline.
    labeller.label_first_bouts()
    assert set(session.styles.actions) == {*truth["U1/shift_1.csv"].actions, "other"}
    assert page.learning.update_button.text() == "First model" and "first model" in window.next_button.text()
    user.click(window.next_button)
    user.wait()
    first = session.whole_run
    assert page.isVisible() and first.people == ("U1", "U2") and window.step.task == Task.REVIEW

    # The review asks what the command line would, and the mended stretches are true.
    user.wait(lambda: page.review.questions)
    assert main(["suggest", str(first.folder), str(lab), "--count", "40", "--json"]) == 0
    listed = json.loads(capsys.readouterr().out)["suggestions"]
    shown = [(question.file, *bout[:3]) for question in page.review.questions for bout in question.proposal]
    assert shown[:8] == [pytest.approx((row["file"], row["start"], row["end"], row["action"])) for row in listed[:8]]
    labeller.review()
    assert {recording.subject for recording in session.lab.recordings if recording.answers.reviewed} == {"U1", "U2"}
    assert window.step.task == Task.PASS_ON
    user.click(page.learning.pass_on_button)
    user.wait()
    assert session.whole_run.folder != first.folder and page.learning.update_button.text() == "Update"
    labelled, _ = accuracies(window, truth)
    # The script leaves alone an edge that is nearly right.
    seconds = sum(bout.seconds for recording in session.lab.recordings for bout in recording.answers.bouts)
    assert labelled > 1 - TOLERANCE_SECONDS * labeller.counts["bouts"] / seconds > 0.9

    # Random checks give an accuracy.
    labeller.check(12)
    user.wait()
    right = sum(
        timeline.bout_at(check.middle).action == check.action
        for recording, timeline in session.timelines()
        for check in recording.checks
    )
    assert f"Whole lab: Right at {right} of 12 random checks" in page.checks.accuracy.text()
    assert window.step.task == Task.CHECK and "18 random moments" in window.step.reason

    window.show_page(window.playback)
    fewest = min(session.lab.recordings, key=lambda recording: len(recording.checks))
    shown = window.sidebar.people.rows[fewest.subject].text(CHECKED)
    assert shown.endswith(f" of {len(fewest.checks)}") if fewest.checks else not shown

    # Without labels to score, the strip says how the two results differ.
    board = window.scoreboard
    user.choose(board.person, "everyone")
    summary = session.run.summary
    changed = sum(change.seconds for change in summary.changes) / summary.target_seconds
    assert float(board.change.figure.text().rstrip("%")) == pytest.approx(100 * changed, abs=1) and changed > 0.02
    assert board.checked.figure.text().endswith(f"% → {right / 12:.0%}")
    user.choose(board.before, session.result)
    assert board.change.figure.text() == "0%"

    # The measures are those of the command line, and the labels stand in them.
    window.show_page(window.measures)
    user.wait()
    rows = read_rows(user.save_as(tmp_path / "measures.csv", window.measures.table_actions["file"].trigger))
    assert main(["measure", str(session.run.folder), str(lab), "--out", str(tmp_path / "cli.csv")]) == 0
    assert rows == read_rows(tmp_path / "cli.csv")
    report = user.save_as(tmp_path / "report.html", window.measures.report_button.click).read_text("utf-8")
    assert "12 random checks" in report
    for recording, timeline in session.timelines():
        assert sum(share.seconds for share in timeline.budget()) == pytest.approx(recording.seconds, 0.01)
        assert all(timeline.bout_at(answer.middle).action == answer.action for answer in recording.answers.bouts)
