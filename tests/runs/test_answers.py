"""Labels given to learn from: learned, standing in timelines, and never scored."""

from dataclasses import replace

import numpy as np
import pytest
from poseda.learn.coverage import with_other

import poseda
from poseda.core.timeline import OTHER, Interval, Origin
from poseda.errors import ConfigError
from poseda.io.demo import demo_lab
from poseda.learn import inference
from poseda.learn.curves import ADAPTATION_STAGE, CORRECTION_STAGE, SOURCE_STAGE
from poseda.learn.events import Monitor
from poseda.learn.targets import answers_at
from poseda.prepare.windows import WindowShape, tile
from poseda.runs import tabulate
from poseda.runs.experiment import train
from poseda.runs.plan import make_plan
from poseda.runs.run import Role
from poseda.runs.summary import ADAPTED, CORRECTED, SOURCE_ONLY
from tests.support import named, only, relabelled, same_weights, tiny, unlabelled, with_target, write, write_lab


def answering(dataset, answers):
    return with_target(dataset, lambda item: replace(item, answers=tuple(answers.get(item.name, ()))))


def index_of(run, name):
    return [item.name for item in run.recordings].index(name)


def update(earlier, dataset, out, **settings):
    """The run, and the stages that it trained."""
    monitor, stages = Monitor(), set()
    monitor.progress = lambda progress: stages.add(progress.stage)
    config = tiny(**{"correct_steps": 2, **settings})
    return train(dataset, config, out, monitor, earlier_run=earlier.folder), stages - {"preparing", "scoring"}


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


@pytest.mark.parametrize(
    ("origin", "taught"), [(Origin.TYPED, (100, 179)), (Origin.IMPORTED, (100, 179)), (Origin.ACCEPTED, (120, 159))]
)
def test_only_the_middle_of_an_accepted_bout_is_taught(small, origin, taught):
    recording = replace(small.recordings[0], answers=(Interval(100, 180, "waving", origin),))
    windows = tile([recording], WindowShape(frames=5, seconds=5 / recording.rate), 1 / recording.rate)
    centres = windows.centre[answers_at(windows, [recording], ["waving"]) == 0]
    assert (centres.min(), centres.max()) == pytest.approx(taught, abs=0.01)


def test_scored_labels_beside_answers_never_reach_the_weights(few, tmp_path):
    data = answering(few, {"S9/waving_1": [Interval(0, 100, "waving")]})
    datasets = data, with_target(data, relabelled)
    config = tiny(correct_steps=3)
    assert same_weights(*(train(own, config, tmp_path / str(index)) for index, own in enumerate(datasets)))


@pytest.mark.parametrize("with_sources", [True, False])
def test_thirteen_seconds_teach_a_new_action_and_the_others_are_kept(trained, small, with_sources):
    jogs = [named(demo_lab().recordings, f"S9/jogging_{take}") for take in (1, 2)]
    answered = replace(jogs[0].without_labels(), answers=(Interval(0, 325, "jogging"),))
    sources, targets = small.of("S1", "S5") if with_sources else [], [answered, *small.of("S9")[::2]]
    model = poseda.fit(sources, targets, trained.folder, method="none", batch_size=16, correct_steps=50)
    assert poseda.evaluate(model, jogs[1]).accuracy > 0.7
    assert poseda.evaluate(model, small.of("S9")[1::2]).accuracy > 0.85
    # Without its answers, the model still knows which frames of that recording it learned.
    assert "learned from" in poseda.evaluate(model, jogs[0]).notes[0]


def test_labels_that_are_all_learned_from_leave_nothing_held_out(small):
    def marked(item):
        return replace(item.with_segments(((0, 50, item.actions[0]),)), answers=(Interval(0, 50, item.actions[0]),))

    plan = make_plan(with_target(small, marked), tiny())
    assert not plan.labelled and sum(item.tracked.sum() for item in plan.adaptation) == 6 * 400


def test_checks_are_scored_and_never_learned_from(trained, small, tmp_path):
    data, answers = with_target(small, unlabelled), {"S9/waving_1": [Interval(0, 100, "waving")]}
    checks = [Interval(frame, frame + 1, "walking", Origin.CHECK) for frame in (100, 200, 300)]
    checked = answers | {"S9/walking_1": checks, "S9/squatting_1": checks[:1]}
    plain, _ = update(trained, answering(data, answers), tmp_path / "plain")
    run, _ = update(trained, answering(data, checked), tmp_path / "checked")
    assert same_weights(plain, run) and (run.summary.final.checks, run.summary.final.checks_right) == (4, 3)
    assert run.summary.final.checked().startswith("Right at 3 of 4") and not run.summary.labelled
    assert "S9, not scored," in plain.summary.conditions and "S9, scored by random checks," in run.summary.conditions


def test_a_lab_with_a_few_answers_and_no_source_gets_a_first_model(small, tmp_path):
    takes = small.of("S9")
    answers = {item.name: [Interval(50, 175, item.actions[0])] for item in takes[::2]}
    lab = answering(only(small, *map(unlabelled, takes)), answers)
    run = train(lab, tiny(steps=30, batch_size=16, correct_steps=5), tmp_path / "run")
    assert poseda.evaluate(poseda.load_model(run.folder), takes[1::2]).accuracy > 0.8
    for data, config, cause in (
        (lab, tiny(method="grl"), "needs the source data"),
        (answering(lab, dict([answers.popitem()])), tiny(), "at least two actions"),
    ):
        with pytest.raises(ConfigError, match=cause):
            make_plan(data, config)


def test_an_update_takes_over_the_earlier_models_and_only_corrects(trained, small, tmp_path):
    data = answering(small, {"S9/waving_2": [Interval(0, 100, "waving")]})
    run, stages = update(trained, data, tmp_path / "first")
    assert stages == {CORRECTION_STAGE} and same_weights(trained, poseda.load_model(run.model_file(ADAPTED)))
    assert [*dict.fromkeys(point.stage for point in run.history)] == [SOURCE_STAGE, ADAPTATION_STAGE, CORRECTION_STAGE]
    again, stages = update(run, data, tmp_path / "second")
    assert stages == {CORRECTION_STAGE} and same_weights(run, again) and again.history == run.history
    without_sources, stages = update(run, only(data, *data.of("S9")), tmp_path / "third")
    assert stages == {CORRECTION_STAGE} and without_sources.summary.final.accuracy > 0.8


def test_an_update_asks_only_the_new_model_unless_the_motion_has_changed(trained, small, tmp_path, monkeypatch):
    asked, look = [], inference.look
    monkeypatch.setattr(
        inference, "look", lambda model, *given, **named: asked.append(model) or look(model, *given, **named)
    )
    data = answering(small, {"S9/waving_2": [Interval(0, 100, "a new action")]})
    quick, _ = update(trained, data, tmp_path / "quick")
    assert len(set(asked)) == 1
    monkeypatch.setattr(tabulate, "version", lambda name: "another")
    full, _ = update(trained, data, tmp_path / "full")
    assert len(set(asked)) == 4 and quick.bouts == full.bouts and quick.summary.results == full.summary.results
    np.testing.assert_equal(vars(quick.windows), vars(full.windows))
    update(full, with_target(data, lambda item: item.with_poses(rate=25.01)), tmp_path / "another rate")
    assert len(set(asked)) == 7


def test_an_update_never_scores_what_the_earlier_run_learned_from(few, tmp_path):
    earlier = train(with_target(few, unlabelled), tiny(), tmp_path / "unlabelled")
    run, stages = update(earlier, few, tmp_path / "labelled since")
    assert stages == {ADAPTATION_STAGE} and same_weights(run, train(few, tiny(), tmp_path / "afresh"))
    source, _ = update(earlier, few, tmp_path / "a source", target="S1")
    assert not source.summary.labelled


def test_an_update_that_cannot_adapt_again_without_the_sources_says_so(trained, small, tmp_path):
    data = answering(only(small, *small.of("S9")[:2]), {"S9/walking_1": [Interval(0, 100, "walking")]})
    run, stages = update(trained, data, tmp_path / "run", method="grl")
    assert stages == {CORRECTION_STAGE} and run.summary.value("method") == "none"
    assert any(note.startswith("Not adapted") and "grl" in note for note in run.summary.notes)


def test_a_share_of_labels_gets_as_many_steps_as_self_training_and_is_marked(small, tmp_path):
    for settings in ({"steps": 301}, {"adapt_steps": 77}):
        steps = make_plan(small, tiny(method="none", target_labels=0.4, **settings)).steps()
        assert steps[CORRECTED] == make_plan(small, tiny(**settings)).steps()[ADAPTED]
    config = tiny(method="none", target_labels=0.5)
    run = train(small, config, tmp_path / "a")
    assert not same_weights(run, train(with_target(small, relabelled), config, tmp_path / "b"))
    assert "supervised by 50%" in run.summary.conditions and run.summary.scored_windows == 90


def uncut_sources(keep):
    """The demo's uncut actors without their labels of `other`, and with only the bouts that `keep` picks."""
    shifts = demo_lab().of("U1", "U2")
    return [item.with_segments(keep([bout for bout in item.segments if bout.action != OTHER])) for item in shifts]


@pytest.mark.parametrize(
    ("every", "setting", "is_other"),
    [(1, "auto", True), (2, "auto", False), (3, "auto", False), (1, "unknown", False), (2, "other", True)],
)
def test_time_between_labels_is_other_only_in_fully_labelled_sources(every, setting, is_other):
    sources = uncut_sources(lambda bouts: tuple(bouts[::every]))
    model = poseda.fit(sources, steps=1, batch_size=8, unlabelled_time=setting)
    (note,) = [note for note in model.notes if "time between labels" in note]
    assert (OTHER in model.classes) == is_other == ("counts as other" in note) and "unlabelled_time" in note


def test_the_pauses_of_a_fully_labelled_recording_are_its_idle_time():
    filled, _ = with_other(uncut_sources(tuple), "auto", "source")
    assert [item.segments for item in filled] == [item.segments for item in demo_lab().of("U1", "U2")]
