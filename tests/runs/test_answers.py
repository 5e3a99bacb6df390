"""Labels given to learn from: learned, standing in timelines, and never scored."""

from importlib.metadata import version

import numpy as np
import pytest

import poseda
from poseda.core.timeline import Interval, Origin
from poseda.errors import ConfigError
from poseda.io.demo import demo_lab
from poseda.learn import inference
from poseda.learn.curves import ADAPTATION_STAGE, CORRECTION_STAGE, SOURCE_STAGE
from poseda.runs import experiment
from poseda.runs.experiment import train
from poseda.runs.plan import make_plan
from poseda.runs.run import ADAPTED, CORRECTED, SOURCE_ONLY, Role
from tests.runs.helpers import answering, index_of, update
from tests.support import named, only, relabelled, same_weights, tiny, unlabelled, with_target, write, write_lab


@pytest.fixture(scope="module")
def quick(small, tmp_path_factory):
    """Its updates take two steps."""
    config = tiny(steps=40, batch_size=32, correct_steps=2)
    return train(small, config, tmp_path_factory.mktemp("quick") / "run")


def test_a_label_file_is_learned_stands_in_timelines_and_is_not_scored(tmp_path):
    lab = write_lab(tmp_path / "lab", ("S1", "S9"), frames=400)
    rows = "file,action,start,end\nS9/waving_2.csv,walking,2,6\nS1/waving_1.csv,waving,0,1\n"
    run = train(poseda.load(lab), tiny(correct_steps=2), tmp_path / "run", labels=write(tmp_path / "labels.csv", rows))
    index, table = index_of(run, "S9/waving_2.csv"), run.windows
    scored = (table.recording == index) & (table.role == Role.SCORED)
    assert scored.any() and ((table.end[scored] <= 2) | (table.start[scored] >= 6)).all()
    assert list(run.summary.results) == [SOURCE_ONLY, ADAPTED, CORRECTED] and run.summary.answered_seconds == 4
    assert "supervised" in run.summary.conditions and any("not S9's" in note for note in run.summary.notes)
    for timeline in (run.timeline(index), poseda.load_model(run.folder).predict(lab / "S9" / "waving_2.csv")):
        assert {timeline.bout_at(second).action for second in np.arange(2.01, 6, 0.1)} == {"walking"}
    with pytest.raises(ConfigError, match="no label for any recording of S1"):
        only_s9 = write(tmp_path / "other.csv", rows.rpartition("S1")[0])
        train(poseda.load(lab), tiny(target="S1"), tmp_path / "refused", labels=only_s9)


def test_scored_labels_beside_answers_never_reach_the_weights(few, tmp_path):
    data = answering(few, {"S9/waving_1": [Interval(0, 4, "waving")]})
    datasets = data, with_target(data, relabelled)
    config = tiny(correct_steps=3)
    assert same_weights(*(train(own, config, tmp_path / str(index)) for index, own in enumerate(datasets)))


@pytest.mark.parametrize("with_sources", [True, False])
def test_thirteen_seconds_teach_a_new_action_and_the_others_are_kept(trained, small, with_sources):
    jogs = [named(demo_lab().recordings, f"S9/jogging_{take}") for take in (1, 2)]
    answered = jogs[0].without_labels().with_answers([Interval(0, 13, "jogging")])
    sources, targets = small.of("S1", "S5") if with_sources else [], [answered, *small.of("S9")[::2]]
    model = poseda.fit(sources, targets, trained.folder, method="none", batch_size=16)
    assert poseda.evaluate(model, jogs[1]).accuracy > 0.7
    assert poseda.evaluate(model, small.of("S9")[1::2]).accuracy > 0.85
    # Without its answers, the model still knows which frames of that recording it learned.
    assert "learned from" in poseda.evaluate(model, jogs[0]).notes[0]


def test_labels_that_are_all_learned_from_leave_nothing_held_out(small):
    def marked(item):
        return item.with_segments(((0, 50, item.actions[0]),)).with_answers([Interval(0, 2, item.actions[0])])

    plan = make_plan(with_target(small, marked), tiny())
    assert not plan.labelled and sum(item.tracked.sum() for item in plan.adaptation) == 6 * 400


def test_checks_are_scored_and_never_learned_from(quick, small, tmp_path):
    data, answers = with_target(small, unlabelled), {"S9/waving_1": [Interval(0, 4, "waving")]}
    checks = [Interval(second, second + 0.04, "walking", Origin.CHECK) for second in (4, 8, 12)]
    checked = answers | {"S9/walking_1": checks, "S9/squatting_1": checks[:1]}
    plain, _ = update(quick, answering(data, answers), tmp_path / "plain")
    run, _ = update(quick, answering(data, checked), tmp_path / "checked")
    assert same_weights(plain, run) and (run.summary.final.checks, run.summary.final.checks_right) == (4, 3)
    assert run.summary.final.checked().startswith("Right at 3 of 4") and not run.summary.labelled
    assert "S9, not scored," in plain.summary.conditions and "S9, scored by random checks," in run.summary.conditions


def test_a_lab_with_a_few_answers_and_no_source_gets_a_first_model(small, tmp_path):
    takes = small.of("S9")
    answers = {item.name: [Interval(2, 7, item.actions[0])] for item in takes[::2]}
    lab = answering(only(small, *map(unlabelled, takes)), answers)
    run = train(lab, tiny(steps=30, batch_size=16, correct_steps=5), tmp_path / "run")
    assert poseda.evaluate(poseda.load_model(run.folder), takes[1::2]).accuracy > 0.8
    with pytest.raises(ConfigError, match="at least two actions"):
        make_plan(answering(lab, dict([answers.popitem()])), tiny())


def test_an_update_takes_over_the_earlier_models_and_only_corrects(quick, small, tmp_path):
    data = answering(small, {"S9/waving_2": [Interval(0, 4, "waving")]})
    run, stages = update(quick, data, tmp_path / "first")
    assert stages == {CORRECTION_STAGE} and same_weights(quick, run.model(ADAPTED))
    assert [*dict.fromkeys(point.stage for point in run.history)] == [SOURCE_STAGE, ADAPTATION_STAGE, CORRECTION_STAGE]
    again, stages = update(run, data, tmp_path / "second")
    assert not stages and same_weights(run, again) and again.history == run.history
    without_sources, stages = update(quick, only(data, *data.of("S9")), tmp_path / "third")
    assert stages == {CORRECTION_STAGE} and without_sources.summary.final.accuracy > 0.8


def test_an_update_asks_only_the_new_model_unless_the_motion_has_changed(quick, small, tmp_path, monkeypatch):
    asked, look = [], inference.look
    monkeypatch.setattr(
        inference, "look", lambda model, *given, **named: asked.append(model) or look(model, *given, **named)
    )
    data = answering(small, {"S9/waving_2": [Interval(0, 4, "a new action")]})
    brief, _ = update(quick, data, tmp_path / "quick")
    assert len(set(asked)) == 1
    monkeypatch.setattr(experiment, "version", lambda name: "another")
    full, _ = update(quick, data, tmp_path / "full")
    assert len(set(asked)) == 4 and brief.bouts == full.bouts and brief.summary.results == full.summary.results
    np.testing.assert_equal(vars(brief.windows), vars(full.windows))
    monkeypatch.setattr(experiment, "version", version)
    update(quick, with_target(data, lambda item: item.with_poses(rate=25.01)), tmp_path / "another rate")
    assert len(set(asked)) == 7


def test_an_update_never_scores_what_the_earlier_run_learned_from(few, tmp_path):
    earlier = train(with_target(few, unlabelled), tiny(correct_steps=2), tmp_path / "unlabelled")
    labelled = answering(few, {"S9/waving_1": [Interval(0, 4, "waving")]})
    run, stages = update(earlier, labelled, tmp_path / "labelled since")
    assert stages == {CORRECTION_STAGE} and not run.summary.labelled
    assert any(note.startswith("Not scored") for note in run.summary.notes)
    assert update(run, labelled, tmp_path / "afresh", experiment.retrain)[0].summary.labelled


def test_a_share_of_labels_gets_as_many_steps_as_self_training_and_is_marked(small, tmp_path):
    for settings in ({"steps": 301}, {"adapt_steps": 77}):
        steps = make_plan(small, tiny(method="none", target_labels=0.4, **settings)).steps()
        assert steps[CORRECTED] == make_plan(small, tiny(**settings)).steps()[ADAPTED]
    config = tiny(method="none", target_labels=0.5)
    run = train(small, config, tmp_path / "a")
    assert not same_weights(run, train(with_target(small, relabelled), config, tmp_path / "b"))
    assert "supervised by 50%" in run.summary.conditions and run.summary.scored_windows == 3 * 29


@pytest.mark.parametrize("command", [experiment.update, experiment.retrain])
def test_a_run_from_a_gpu_goes_on_where_there_is_none(few, tmp_path, monkeypatch, command):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: False)
    run = train(few, tiny(correct_steps=2), tmp_path / "run")
    stored = run.folder / "run.json"
    stored.write_text(stored.read_text().replace('"cpu"', '"cuda"'))
    lab = answering(few, {"S9/waving_1": [Interval(0, 4, "waving")]})
    later, _ = update(run, lab, tmp_path / "later", command)
    assert later.summary.used["device"] == "cpu" and CORRECTED in later.summary.results
    assert "The earlier run asked for cuda, which this computer lacks." in later.summary.notes
