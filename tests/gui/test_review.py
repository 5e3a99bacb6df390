import shutil

import pytest
from PySide6.QtCore import QPoint

from poseda import load, load_model
from poseda.core.timeline import Interval, Origin
from poseda.runs.experiment import train
from poseda_gui.pages.label.review import BOUTS, STATE, THIS_PERSON
from poseda_gui.state.labelling import Question
from tests.gui.test_labelling import at, start_labelling
from tests.support import tiny, write_lab

UNLABELLED = ("S8", "S9")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """S1 and S5 are labelled by their files' names."""
    folder = write_lab(tmp_path_factory.mktemp("review") / "lab", subjects=["S1", "S5", *UNLABELLED], frames=300)
    for person in UNLABELLED:
        for number, file in enumerate(sorted((folder / person).iterdir()), 1):
            file.rename(file.with_name(f"recording_{number}.csv"))
    return folder


@pytest.fixture(scope="module")
def original(lab):
    """A run for everyone."""
    return train(load(lab), tiny(target="", steps=20, correct_steps=20), lab.with_name("run"))


@pytest.fixture(autouse=True)
def forget_labels(user, lab):
    user.window.label.timeline.traces.names.clear()
    yield
    for table in lab.glob("poseda-*.csv"):
        table.unlink()


@pytest.fixture
def page(user, original):
    return start_labelling(user, original.folder)


def review(user):
    user.press("F5")
    user.wait()
    assert user.window.labelling.question, user.window.label.review.advice.text()
    return list(user.window.label.review.questions)


def stored(lab):
    return {(item.name, *answer[:4]) for item in load(lab).recordings for answer in (*item.answers.bouts, *item.checks)}


def confidences(session, person):
    """They change with the least change of the model."""
    return [session.predictions.shown(recording).probabilities.tolist() for recording in session.lab.of(person)]


def test_the_list_of_stretches_gives_a_recordings_whole_name(user, stored_run):
    user.open(stored_run)
    user.window.show_page(user.window.label)
    name = next(recording.name for recording in user.session.lab.of("S9") if "jumping jacks_2" in recording.name)
    user.window.label.review._list([Question(name, 1, 3, (Interval(1, 3, "walking"),))])
    assert user.window.label.review.list.topLevelItem(0).text(0) == "S9 jumping jacks_2  00:01"


def test_the_review_goes_across_the_lab_and_accepts_skips_and_undoes(user, page, lab):
    labelling, clock = user.window.labelling, user.session.clock
    first, second, third, *_ = questions = review(user)
    assert {question.file[:2] for question in questions} == set(UNLABELLED)
    assert clock.playing and clock.loop[0] <= first.start < first.end <= clock.loop[1]
    assert user.session.recording.name == first.file
    user.press("Return", "PgDown")
    user.wait()
    assert labelling.question == third and page.review.questions == questions
    assert [page.review.list.topLevelItem(row).text(STATE) for row in range(3)] == ["✓", "skipped", ""]
    assert stored(lab) == {(first.file, *bout[:3], Origin.ACCEPTED) for bout in first.proposal}
    assert [span[:2] for span in labelling.book.recording(first.file).answers.reviewed] == [(first.start, first.end)]
    user.press("PgUp")
    assert labelling.question == second
    user.press("Ctrl+Z")
    assert labelling.question == first and not any(recording.answers for recording in load(lab).recordings)
    user.press("Esc")
    user.wait()
    assert labelling.question is None and not clock.playing and second not in page.review.questions


def test_a_stretch_is_mended_as_a_draft_and_saved_when_it_is_accepted(user, page, lab):
    name, labelling = "S9/recording_1.csv", user.window.labelling
    edges = ((1, 3, "walking"), (3, 5, "waving"), (5, 6, "walking"), (6, 9, "waving"), (9, 10, "walking"))
    labelling.ask(Question(name, 1, 10, tuple(Interval(*bout, Origin.PREDICTED) for bout in edges)))
    user.wait()
    user.press("0")
    user.drag(page.timeline, at(page, 3), at(page, 4))
    user.click(page.timeline, at(page, 5.5))
    user.name_it("waving")
    user.press("0", "Ctrl+Z")
    user.drag(page.timeline, at(page, 10), at(page, 11))
    user.name_it("fidgeting")
    user.wait()
    lane = [bout.action for bout in page.timeline.lanes["labels"].bouts]
    assert lane == ["other", "waving", "waving", "waving", "walking", "fidgeting"] and stored(lab) == set()
    item = page.review.list.currentItem()
    assert item.text(BOUTS) == "6 bouts" and " → ".join(lane) in item.toolTip(BOUTS)
    user.click(page.review.accept_button)
    assert stored(lab) == {
        (name, 1, 4, "other", Origin.TYPED),
        (name, 4, 9, "waving", Origin.ACCEPTED),
        (name, 9, 10, "walking", Origin.ACCEPTED),
        (name, 10, 11, "fidgeting", Origin.TYPED),
    }


def test_an_update_is_personal_and_passing_it_on_spares_those_who_are_finished(user, page, original):
    session, runs = user.session, user.session.preferences.runs_folder
    user.press("Ctrl+U")
    assert "no new answer" in user.window.banner.message.text() and not user.window.trainer.queue
    before = {person: confidences(session, person) for person in UNLABELLED}
    session.show_recording(session.lab.of("S9")[0])
    user.drag(page.timeline, at(page, 2), at(page, 6))
    user.name_it("fidgeting")
    assert page.learning.update_button.text() == "Update S9"
    user.click(page.learning.update_button)
    user.wait()
    assert page.isVisible() and "fidgeting" in session.whole_run.of("S9").model().classes
    assert "fidgeting" not in session.whole_run.of("S8").model().classes

    user.press("Ctrl+Z", "0", "Ctrl+U")
    user.wait()
    assert list(runs.iterdir()) == [session.run.folder] and original.folder.exists()
    assert "fidgeting" not in session.whole_run.of("S9").model().classes
    updated = confidences(session, "S9")
    assert updated != before["S9"]
    unchanged = confidences(session, "S8")

    user.click(page.learning.finished, QPoint(8, page.learning.finished.height() // 2))
    user.click(page.learning.pass_on_button)
    user.wait()
    assert confidences(session, "S9") == updated and confidences(session, "S8") != unchanged
    assert {question.file[:2] for question in page.review.questions} == {"S8"}

    # An answer that is taken back leaves the timeline, though the run has stored it.
    user.press("Ctrl+Z", "Ctrl+Z")
    user.wait()
    assert all(bout.origin == Origin.PREDICTED for bout in session.timeline.bouts)


@pytest.fixture(scope="module")
def targeted(lab):
    return train(load(lab), tiny(steps=20, correct_steps=20), lab.with_name("run for S9"))


def test_a_run_with_a_target_is_updated_without_its_sources_and_adapted_to_a_newcomer(user, lab, targeted, tmp_path):
    session = user.session
    clinic = write_lab(tmp_path / "clinic", subjects=["S7"])
    shutil.copytree(lab / "S9", clinic / "S9")
    user.open(targeted.folder)
    user.open(clinic)
    user.window.show_page(user.window.label)
    session.show_recording(session.lab.of("S9")[0])
    assert {question.file[:2] for question in review(user)} == {"S9"}
    user.name_it("fidgeting")
    user.press("Return", "Esc", "Ctrl+U")
    user.wait()
    assert (session.run.summary.target, session.run.summary.kept) == ("S9", "corrected")
    session.show_recording(session.lab.of("S7")[0])
    user.press("Ctrl+U")
    user.wait()
    assert session.run.summary.target == "S7" and "fidgeting" in load_model(session.run.folder).classes


def test_a_source_is_not_updated(user, targeted):
    start_labelling(user, targeted.folder)
    user.session.show_recording(user.session.lab.of("S1")[0])
    user.press("Ctrl+U")
    assert "S1 is a source" in user.window.banner.message.text() and not user.window.trainer.queue


def test_checks_hide_the_prediction_and_are_scored_for_one_person_or_pooled(user, page):
    labelling, session = user.window.labelling, user.session

    def answer(agrees):
        user.wait()
        predicted = session.timeline.bout_at(labelling.question.start + 0.02).action
        user.name_it(predicted if agrees else {"walking": "waving"}.get(predicted, "walking"))

    session.show_recording(session.lab.of("S9")[0])
    user.choose(page.checks.scope, THIS_PERSON)
    user.press("F6", "Return")
    user.wait()
    assert labelling.question.is_check and not page.timeline.lanes["predicted"].bouts and not page.stage.scene.action
    assert not page.review.isVisible() and not any(action in page.status.text() for action in ("walking", "waving"))
    for agrees in (True, True, True, False):
        answer(agrees)
    # Wilson's interval for 3 of 4.
    assert "S9: Right at 3 of 4 random checks: 75% (95% interval 30% to 95%)." in page.checks.accuracy.text()
    user.press("Ctrl+Z")
    assert "3 of 3" in page.checks.accuracy.text()

    session.show_recording(session.lab.of("S8")[0])
    user.press("F6")
    user.name_it("juggling")
    user.wait()
    assert "S8: Right at 0 of 1" in page.checks.accuracy.text()
    page.checks.scope.setCurrentIndex(0)
    assert "Whole lab: Right at 3 of 4" in page.checks.accuracy.text()
    # S1 and S5 were learned from, so they are never checked.
    for _ in range(12):
        user.press("Down")
        assert session.recording.subject in UNLABELLED
    session.show_recording(session.lab.of("S8")[0])
    user.drag(page.timeline, at(page, 0), at(page, 0.4))
    user.press("0", "Ctrl+U")
    user.wait()
    assert "juggling" not in session.whole_run.of("S8").model().classes and page.timeline.lanes["predicted"].bouts
