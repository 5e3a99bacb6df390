import numpy as np
import pytest

from poseda.config import RunConfig
from poseda.core.frames import mask_of
from poseda.core.timeline import Interval, Prediction
from poseda.errors import ConfigError
from poseda.io.demo import demo_lab
from poseda.io.lab.load import load_lab
from poseda.learn.sources import prepare_sources
from poseda.prepare.windows import WindowShape, sample_positions, tile
from poseda.runs.experiment import train
from poseda.runs.plan import make_plan
from poseda.runs.protocols import Split
from poseda.runs.scoring import Outputs, Sample, score
from tests.support import end_to_end, named, only, tiny, unlabelled, with_target

ACTIONS = ["squatting", "walking", "waving"]


def frames(windows):
    """Every (recording, frame) that the windows touch, or that augmentation may move them onto."""
    spans = set(zip(windows.recording, windows.low.astype(int), np.ceil(windows.high).astype(int), strict=True))
    return {(recording, frame) for recording, first, last in spans for frame in range(first, last + 1)}


def scored(plan):
    return {
        item.name: split.scored for item, split in zip(plan.targets, plan.splits, strict=True) if split.scored.any()
    }


def adapted(plan):
    return {recording.name: recording.tracked for recording in plan.adaptation}


def test_source_validation_shares_no_frame_with_training(small):
    plan = make_plan(small, tiny())
    sources = prepare_sources(plan.sources, plan.spec)
    assert len(sources.validation) and not frames(sources.training) & frames(sources.validation)
    assert {recording.subject for recording in plan.sources} == {"S1", "S5"}


def test_held_out_adapts_on_one_take_and_scores_the_other(small):
    plan = make_plan(small, tiny(target_labels=0.5))
    assert sorted(adapted(plan)) == [f"S9/{action}_1" for action in ACTIONS]
    assert sorted(scored(plan)) == [f"S9/{action}_2" for action in ACTIONS]
    assert sorted(answer[:3] for item in plan.adaptation for answer in item.answers.bouts) == [
        (0, 8, own) for own in ACTIONS
    ]
    assert not any(recording.segments for recording in plan.adaptation)


def test_a_single_take_is_split_with_a_gap_and_its_scored_motion_is_gone(small):
    plan = make_plan(only(small, *small.recordings[::2]), tiny())
    assert len(plan.adaptation) == 3
    for recording in plan.adaptation:
        own, whole = scored(plan)[recording.name], named(small.recordings, recording.name)
        assert np.flatnonzero(own)[0] - np.flatnonzero(recording.tracked)[-1] > 50
        assert not (recording.positions[own] == whole.positions[own]).all(axis=(1, 2)).any()


@pytest.mark.parametrize("frames", [105, 150, 195])
def test_a_single_take_of_a_few_seconds_is_halved(small, frames):
    short = [recording.excerpt(0, frames) for recording in small.of("S9")[::2]]
    plan = make_plan(only(small, *small.of("S1"), *short), tiny())
    for name, own in scored(plan).items():
        assert own.sum() >= 50 and adapted(plan)[name].sum() >= 49 and not (own & adapted(plan)[name]).any()
    assert len(scored(plan)) == 3


def test_one_recording_of_consecutive_actions_has_each_adapted_on_and_scored(tmp_path):
    demo, actions = demo_lab(), [*ACTIONS, "jogging"]
    sources = [item for item in demo.of("S1") if item.actions[0] in actions]
    uncut = end_to_end([named(demo.recordings, f"S9/{action}_1") for action in actions])
    plan = make_plan(data := only(demo, *sources, uncut), tiny())
    assert not (scored(plan)["uncut"] & adapted(plan)["uncut"]).any()
    for start, end, _ in uncut.segments:
        assert scored(plan)["uncut"][start:end].mean() > 0.15 and adapted(plan)["uncut"][start:end].mean() > 0.15
    table = train(data, tiny(), tmp_path / "run").windows
    assert set(table.label[table.scored]) == {0, 1, 2, 3}


def test_an_action_that_cannot_be_scored_is_named(small):
    def answered(recording):
        return recording.with_answers([Interval(0, 16, "waving")]) if "waving" in recording.name else recording

    notes = make_plan(with_target(small, answered), tiny()).personal_notes["S9"]
    assert any(note.startswith("Not scored") and note.endswith(": waving.") for note in notes)


def test_answers_on_the_held_out_take_move_the_scoring_to_the_other(small):
    def answered(recording):
        return recording.with_answers([Interval(0, 16, "waving")]) if "waving_2" in recording.name else recording

    plan = make_plan(with_target(small, answered), tiny())
    assert sorted(scored(plan)) == ["S9/squatting_2", "S9/walking_2", "S9/waving_1"]


def test_an_action_that_the_sources_lack_is_named_and_counts_as_wrong(small, tmp_path):
    jogging = [item for item in demo_lab().of("S9") if item.actions == ("jogging",)]
    summary = train(only(small, *small.recordings, *jogging), tiny(method="none"), tmp_path / "run").summary
    assert any("no class for jogging" in note for note in summary.notes) and summary.scored_windows == 3 * 29


@pytest.mark.parametrize("classes", [("walking", "waving"), ("walking", "waving", "other"), ("walking", "jogging")])
def test_the_truth_does_not_depend_on_the_models_classes(small, classes):
    """4 s each of walking, idle time and jogging, of which the timeline calls the last two `other`."""
    truth = small.recordings[0].excerpt(0, 300).with_segments([(0, 100, "walking"), (200, 300, "jogging")])
    bouts, edges = (Interval(0, 4, "walking"), Interval(4, 12, "other")), np.arange(12.0)
    chances = np.eye(len(classes))[[0] * 12]
    prediction = Prediction(bouts, classes=classes, start=edges, end=edges + 1, probabilities=chances)
    outputs = Outputs(truth.with_idle_time("other"), Split.uniform(truth, True, False), prediction, chances)
    scores = score([outputs], classes)
    assert (scores.frame_accuracy, scores.f1_50) == pytest.approx((2 / 3, 2 / 3))


def test_a_partly_labelled_target_is_scored_where_it_has_labels(small, tmp_path):
    partly = with_target(small, lambda item: item if "walking" in item.name else unlabelled(item))
    plan = make_plan(partly, tiny())
    assert list(scored(plan)) == ["S9/walking_2"] and len(adapted(plan)) == 5
    summary = train(partly, tiny(), tmp_path / "run").summary
    assert summary.scored_windows == 29 and summary.final.accuracy is not None and "held-out" in summary.conditions
    assert any(note.startswith("4 recordings without labels") for note in summary.notes)


def test_file_names_that_are_no_class_count_as_unlabelled(small):
    data = with_target(small, lambda item: item.with_segments([(0, len(item), item.name)]))
    plan = make_plan(data, tiny())
    assert len(plan.adaptation) == 6 and not plan.labelled and "Not scored" in plan.personal_notes["S9"][0]


def test_the_paper_protocol_uses_srnn_frames_and_keeps_clear_of_them(h36m):
    plan = make_plan(h36m, RunConfig("S1", preset="paper", sources=["S6"], epochs=0))
    splits = {item.name: split for item, split in zip(plan.targets, plan.splits, strict=True)}
    takes = [named(plan.targets, f"S1/walking_{take}.txt") for take in (1, 2)]
    random = np.random.RandomState(1234567890)
    draws = [[random.randint(16, len(take.positions[::2]) - 150) for take in takes] for _ in range(50)]
    for take, own in zip(takes, np.transpose(draws), strict=True):
        windows = splits[take.name].test_windows(take, plan.spec.window)
        assert windows.start.tolist() == sorted(2 * (own + 50 - 10)) and set(windows.step) == {2}
        near = mask_of([(int(start) - 4, int(start) + 19 + 4) for start in windows.start], len(take))
        assert adapted(plan)[take.name].any() and not (adapted(plan)[take.name] & near).any()
    assert sum(len(split.test_starts) for split in plan.splits) == 1500


def test_windows_avoid_long_gaps(small):
    windows = tile([small.recordings[0].with_poses(gaps=((0, 10), (150, 200)))], WindowShape(25, 2.0))
    assert {frame for _, frame in frames(windows)} == {*range(10, 150), *range(200, 400)}


def test_other_rates_are_resampled_and_short_clips_stretched(small):
    shape, ramp = WindowShape(25, 2.0), np.arange(300, dtype=np.float32)[:, None, None] * np.ones((32, 3), np.float32)
    for count, expected in ((300, 2.4 * np.arange(25)), (13, np.linspace(0, 12, 25))):
        recording = small.recordings[0].with_poses(positions=ramp[:count], rate=30.0)
        assert np.allclose(sample_positions(recording.positions, tile([recording], shape).times)[0, :, 0, 0], expected)


def test_short_clips_are_one_window_each_for_a_window_network(real):
    dataset = load_lab(real / "utd-mhad")
    plan = make_plan(dataset, RunConfig("S1", sources=["S2"], backbone="temporal"))
    assert plan.spec.window.whole_clips
    assert (len(tile(plan.adaptation, plan.spec.window)), len(scored(plan))) == (54, 53)
    with pytest.raises(ConfigError, match="7 s or more"):
        make_plan(dataset, RunConfig("S1", protocol="paper", sources=["S2"]))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"target": "S2"}, "It has: S1, S5, S9"),
        ({"target": "S1", "sources": ["S9"]}, "S9 has no labels"),
        ({"target_labels": 0.5}, "covers no frame"),
    ],
)
def test_choices_that_do_not_suit_the_data_explain_themselves(small, settings, cause):
    with pytest.raises(ConfigError, match=cause):
        make_plan(with_target(small, unlabelled), tiny(**settings))


def test_a_sample_in_groups_has_windows_a_second_apart_from_all_over():
    recordings = demo_lab().of("U2")[:1]
    sample = Sample(recordings, WindowShape(129, 12.9, per_frame=True, ticks=5), 40, together=4)
    seconds = sample.windows.centre / recordings[0].rate
    assert len(seconds) == 40 and np.isclose(np.diff(seconds), 1).sum() == 10 * 3
    assert np.diff([0, *seconds, recordings[0].seconds]).max() < recordings[0].seconds / 8
