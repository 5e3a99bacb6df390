import shutil

import pytest

from poseda import load, load_model
from poseda.runs.experiment import train
from tests.support import same_weights, tiny, write_lab


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A run for S9, who has no labels, beside its data."""
    lab = write_lab(tmp_path_factory.mktemp("review") / "lab", frames=300)
    for number, file in enumerate(sorted((lab / "S9").iterdir()), 1):
        file.rename(file.with_name(f"recording_{number}.csv"))
    return train(load(lab), tiny(steps=20, correct_steps=20), lab.with_name("run"))


@pytest.fixture
def page(user, original):
    user.open(original.folder)
    user.press("Ctrl+2")
    user.wait()
    yield user.window.label
    for table in original.folder.with_name("lab").glob("poseda-*.csv"):
        table.unlink()


def review(user):
    user.press("F5")
    user.wait(lambda: user.window.labelling.question)
    return list(user.window.label.review.questions)


def stored(user):
    return {
        (item.name, *answer[:4])
        for item in load(user.session.lab.location).recordings
        for answer in (*item.answers.bouts, *item.checks)
    }


def test_updates_learn_a_new_action_and_take_each_others_place(user, page, original):
    session, runs = user.session, user.session.preferences.runs_folder
    user.press("Ctrl+U")
    assert "no new answer" in user.window.banner.message.text() and not user.window.trainer.queue
    first, second, *_ = review(user)
    user.name_it("fidgeting")
    user.press("Return")
    user.press("Ctrl+U")
    user.wait()
    assert page.isVisible() and user.window.labelling.question == second == page.review.questions[0]
    assert session.result == "corrected" and "fidgeting" in load_model(session.run.folder).classes
    user.press("Ctrl+Z", "0", "Return", "Ctrl+U")
    user.wait()
    assert list(runs.iterdir()) == [session.run.folder] and original.folder.exists()
    assert set(load_model(session.run.folder).classes) == {"walking", "waving", "other"}
    assert session.run.summary.sources == ("S1", "S5") and not session.run.summary.adapted_from

    # An answer that is taken back leaves the timeline, though the run had stored it.
    user.press("Ctrl+Z")
    user.wait()
    assert session.recording.name == first.file and all(bout.confidence < 1 for bout in session.timeline.bouts)


@pytest.mark.parametrize("person", ["S9", "P7"])
def test_an_update_needs_no_sources(user, page, original, tmp_path, person):
    shutil.copytree(original.folder.with_name("lab") / "S9", tmp_path / "clinic" / person)
    user.open(tmp_path / "clinic")
    review(user)
    user.press("0", "Return", "Ctrl+U")
    user.wait()
    summary = user.session.run.summary
    assert (summary.target, summary.kept, summary.adapted_from) == (person, "corrected", str(original.folder))


def test_an_update_without_sources_keeps_a_model_that_needed_them(user, original, tmp_path):
    lab = original.folder.with_name("lab")
    earlier = train(load(lab), tiny(method="grl", correct_steps=2), tmp_path / "grl")
    user.open(earlier.folder)
    user.open(shutil.copytree(lab / "S9", tmp_path / "clinic" / "S9").parent)
    user.press("Ctrl+2")
    review(user)
    user.press("Return", "Ctrl+U")
    user.wait()
    run = user.session.run
    assert (run.summary.value("method"), run.summary.kept) == ("grl", "corrected")
    assert same_weights(earlier, load_model(run.model_file("adapted")))


def test_the_next_person_keeps_what_the_last_ones_answers_taught(user, page, original, tmp_path):
    review(user)
    user.name_it("fidgeting")
    user.press("Return")
    user.press("Ctrl+U")
    user.wait()
    user.open(write_lab(tmp_path / "clinic", subjects=["S7"]))
    user.press("Ctrl+U")
    user.wait()
    assert user.session.run.summary.target == "S7" and "fidgeting" in load_model(user.session.run.folder).classes


def test_a_source_is_not_updated(user, page):
    user.session.show_recording(user.session.lab.of("S1")[0])
    user.press("Ctrl+U")
    assert "S1 is a source" in user.window.banner.message.text() and not user.window.trainer.queue


def test_checks_hide_the_prediction_and_are_scored_but_never_learned(user, page):
    labelling, session = user.window.labelling, user.session
    review(user)
    user.press("Return", "F6", "Return")
    user.wait()
    assert labelling.question.is_check and not page.timeline.lanes["predicted"].bouts and len(stored(user)) == 1
    assert not page.review.isVisible() and not any(action in page.status.text() for action in ("walking", "waving"))
    for agrees in (True, True, True, False):
        predicted = session.timeline.bout_at(labelling.question.start + 0.02).action
        user.name_it(predicted if agrees else {"walking": "waving"}.get(predicted, "walking"))
    # Wilson's interval for 3 of 4.
    assert "Right at 3 of 4 random checks: 75% (95% interval 30% to 95%)." in page.checks.accuracy.text()
    user.press("Ctrl+Z")
    assert "3 of 3" in page.checks.accuracy.text()
    user.name_it("juggling")
    user.press("Esc", "Ctrl+U")
    user.wait()
    model = load_model(session.run.folder)
    assert "juggling" not in model.classes and [len(own.answers) for own in model.recogniser.spec.answered] == [1]
    assert session.run.summary.final.checks == 4 and session.run.summary.final.checked() in page.checks.accuracy.text()
    assert page.timeline.lanes["predicted"].bouts
