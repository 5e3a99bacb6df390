"""docs/guide.md, by clicks and keys."""

import json

import pytest
from PySide6.QtCore import QPoint

from poseda.cli import main
from tests.gui.conftest import read_rows, write_shifts


def at(timeline, seconds):
    return QPoint(round(timeline.x_of(seconds)), round(timeline.lane_box("labels").center().y()))


def test_from_unlabelled_files_to_a_time_budget(user, tmp_path, capsys):
    truth = write_shifts(lab := tmp_path / "lab")
    window, session, page, labelling = user.window, user.session, user.window.label, user.window.labelling
    user.open(lab)
    user.set(steps=80, batch_size=16, correct_steps=30)
    user.press("Ctrl+2")
    user.wait()
    assert not window.sidebar.train.isEnabled() and "labels of at least two actions" in window.sidebar.problem.text()

    # A little of the first recording is labelled, and gives the first model.
    for start, end, action in truth["U1/shift_1.csv"].segments[:8]:
        user.drag(page.timeline, at(page.timeline, start / 25 + 0.7), at(page.timeline, end / 25 - 0.7))
        user.name_it(action)
    user.wait()
    assert page.update_button.text() == "First model" and window.sidebar.train.isEnabled()
    user.click(page.update_button)
    user.wait()
    first = session.run
    assert page.isVisible() and first.summary.target == "U1" and not first.summary.labelled

    # The review asks what the command line would.
    user.press("F5")
    user.wait(lambda: labelling.question)
    assert main(["suggest", str(first.folder), str(lab), "--count", "10", "--json"]) == 0
    listed = [tuple(own.values()) for own in json.loads(capsys.readouterr().out)["suggestions"]]
    shown = [(file, start, end, action) for file, (start, end, action) in page.review.questions]
    assert shown == [
        (file, round(25 * start) / 25, round(25 * end) / 25, action) for file, start, end, action in listed
    ]
    while question := labelling.question:
        true = truth[question.file].labels.bout_at((question.span.start + question.span.end) / 2).action
        user.press("Return") if true == question.span.predicted else user.name_it(true)
    # An action that the model lacks is labelled where it is seen.
    user.press("Ctrl+0")
    start, end, action = next(own for own in truth[session.recording.name].segments if own[2] == "walking")
    user.drag(page.timeline, at(page.timeline, start / 25 + 0.7), at(page.timeline, end / 25 - 0.7))
    user.name_it(action)
    user.press("Ctrl+U")
    user.wait()
    assert page.isVisible() and set(session.run.summary.classes) > set(first.summary.classes)
    assert "walking" in set(session.run.summary.classes) - set(first.summary.classes)
    assert page.review.questions and not set(page.review.questions) & {(file, tuple(span)) for file, *span in shown}

    # Random checks give an accuracy.
    user.press("F6")
    right = 0
    for _ in range(12):
        file, (moment, *_) = labelling.question
        true = truth[file].labels.bout_at(moment + 0.02).action
        wanted = true if true in session.timeline.classes else "other"
        right += session.timeline.bout_at(moment + 0.02).action == wanted
        user.name_it(true)
    user.press("Esc")
    user.wait()
    assert f"Right at {right} of 12 random checks" in window.scoreboard.advice.text()

    # The time budget of everyone, as the command line gives it.
    user.press("Ctrl+6")
    user.click(window.budget.apply)
    user.wait()
    rows = read_rows(user.save_as(tmp_path / "budget.csv", window.budget.export.click))
    assert main(["predict", str(session.run.folder), str(lab), "--budget", "--out", str(tmp_path / "cli.csv")]) == 0
    assert rows == read_rows(tmp_path / "cli.csv")
    for file, recording in truth.items():
        assert sum(float(row["seconds"]) for row in rows if row["file"] == file) == pytest.approx(
            recording.seconds, 0.01
        )
    for recording, timeline in session.timelines():
        for answer in recording.answers.bouts:
            assert timeline.bout_at(answer.middle).action == answer.action
