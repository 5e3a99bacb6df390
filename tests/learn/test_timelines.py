from functools import cache

import numpy as np
import pytest
import torch

from poseda import load_model
from poseda.analysis.scores import Tracks, edit_distance, score_tracks
from poseda.core.frames import mask_of
from poseda.core.timeline import OTHER, Interval, budget_of, overlaid
from poseda.learn import inference
from poseda.prepare.windows import tile
from tests.support import end_to_end, named, with_motion


def track(true, predicted, rate=1.0):
    """A letter for each frame; o is `other`, and - a blank."""
    return Tracks(*(np.array(["-oabc".index(letter) - 1 for letter in text]) for text in (true, predicted)), rate)


@pytest.mark.parametrize(
    ("true", "predicted", "accuracy", "f1", "edit", "budget"),
    [
        ("aaaabbbb", "aaaabbbb", 1, 1, 1, 0),
        # a overlaps by 2/4, which is enough; b by 4/6.
        ("aaaabbbb", "aabbbbbb", 6 / 8, 1, 1, 2 / 8),
        # a overlaps by 1/4: precision and recall are 1/2.
        ("aaaabbbb", "abbbbbbb", 5 / 8, 1 / 2, 1, 3 / 8),
        # One of three found bouts is right, and the only true one is found: 2 (1/3) / (4/3). Two insertions.
        ("aaaaaaaa", "aaaabaaa", 7 / 8, 1 / 2, 1 / 3, 1 / 8),
        # Every frame is wrong, but the budget is right.
        ("aaaabbbb", "bbbbaaaa", 0, 0, 0, 0),
        # Bouts of other are not counted, though its frames are; c is a false alarm.
        ("ooaaaaoo", "ccaaaaoo", 6 / 8, 2 / 3, 1 / 2, 2 / 8),
        ("oooooooo", "oooooooo", 1, None, 1, 0),
        ("aaaabbbb", "aaaa----", 4 / 8, 2 / 3, 1 / 2, 4 / 8),
    ],
)
def test_scores_of_worked_examples(true, predicted, accuracy, f1, edit, budget):
    scores = score_tracks([track(true, predicted)], other=0)
    found = scores.frame_accuracy, scores.f1_50, scores.edit, scores.budget_error
    assert found == pytest.approx((accuracy, f1, edit, budget))


def test_frames_count_by_their_duration_and_bouts_stay_within_recordings():
    scores = score_tracks([track("aaaaaa", "aaaaaa", rate=6), track("aab", "aaa", rate=1)], other=0)
    assert (scores.frame_accuracy, scores.frame_balanced_accuracy, scores.f1_50) == pytest.approx((3 / 4, 1 / 2, 4 / 5))


@cache
def levenshtein(first, second):
    if not first or not second:
        return len(first) + len(second)
    replacing = levenshtein(first[1:], second[1:]) + (first[0] != second[0])
    return min(replacing, levenshtein(first[1:], second) + 1, levenshtein(first, second[1:]) + 1)


def test_edit_distance_follows_its_definition():
    random = np.random.default_rng(0)
    for _ in range(100):
        first, second = (random.integers(3, size=random.integers(9)) for _ in range(2))
        assert edit_distance(first, second) == levenshtein(tuple(first), tuple(second))


def test_a_budget_sums_time_and_counts_an_interrupted_bout_once():
    first = [Interval(0, 2, "a", 1), Interval(3, 4, "a", 1), Interval(4, 5, "b", 1), Interval(5, 7, "a", 1)]
    assert budget_of([first, [Interval(0, 2, "a", 1)]]) == [("a", 7, 7 / 8, 3), ("b", 1, 1 / 8, 1)]


def test_answers_cover_bouts_and_blanks_cut_them():
    bouts, over = (
        [Interval(0, 5, "a", 1), Interval(5, 9, "b", 1)],
        [Interval(1, 2, "", 0), Interval(4, 6, "c", 1), Interval(7, 8, "b", 1)],
    )
    assert [bout[:3] for bout in overlaid(bouts, over)] == [(0, 1, "a"), (2, 4, "a"), (4, 6, "c"), (6, 9, "b")]


@pytest.fixture(scope="module")
def model(trained):
    return load_model(trained.folder).recogniser


@pytest.fixture(scope="module")
def uncut(small):
    return end_to_end([named(small.recordings, f"S9/{action}_2") for action in ("waving", "squatting", "walking")])


def actions_by_frame(timeline, recording):
    bouts = [timeline.bout_at((frame + 0.5) / recording.rate) for frame in range(len(recording))]
    return np.array([bout.action if bout else "" for bout in bouts])


def test_an_uncut_recording_gives_its_bouts(model, uncut):
    bouts = [bout for bout in inference.predict(model, uncut).segments() if bout.action != OTHER]
    assert [bout.action for bout in bouts] == ["waving", "squatting", "walking"]
    assert np.allclose([bout[:2] for bout in bouts], [(0, 16), (16, 32), (32, 48)], atol=2)


@pytest.mark.parametrize(
    "gaps",
    [((0, 30), (500, 700), (1190, 1200)), tuple((start, start + 15) for start in range(45, 1200, 60))],
    ids=["long", "0.6 s in every 2.4 s"],
)
def test_gaps_are_left_blank_and_the_rest_is_still_recognised(model, uncut, gaps):
    lost = mask_of(gaps, len(uncut))
    timeline = inference.predict(model, uncut.hiding(lost))
    found, true = actions_by_frame(timeline, uncut), np.repeat(["waving", "squatting", "walking"], 400)
    # Twice chance: so briefly trained a model takes a wave with holes in it for walking.
    assert np.array_equal(found == "", lost) and np.mean(found[~lost] == true[~lost]) > 2 / 3
    assert len(timeline.start) > 50 and (timeline.end - timeline.start).max() < 2.1
    assert sum(share.seconds for share in timeline.budget()) == pytest.approx((~lost).sum() / 25)


@pytest.mark.parametrize("every_pose_is_familiar", [False, True])
def test_noise_and_standing_still_are_other(model, small, monkeypatch, every_pose_is_familiar):
    if every_pose_is_familiar:
        # Varied sources give a radius of half of this.
        monkeypatch.setattr(model.familiarity, "radius", torch.tensor(0.6))
    walk = named(small.recordings, "S9/walking_1")
    noise = np.random.default_rng(0).normal(size=walk.positions.shape)
    for positions in (0.5 * noise, walk.positions[:1] + 0.001 * noise, walk.positions[:1] + 0.03 * noise):
        first = inference.predict(model, with_motion(walk, positions).without_labels()).budget()[0]
        assert first.action == OTHER and first.share > 0.9


@pytest.mark.parametrize("period", [0.4, 0.55, 0.8, 1.09, 2.0])
def test_motion_that_repeats_is_never_taken_for_stillness(model, small, period):
    """A sway of 10 cm strays 7 cm from its middle. Even samples would miss it whenever they kept time with it."""
    walk = named(small.recordings, "S9/walking_1")
    sway = 0.1 * torch.sin(2 * torch.pi * torch.arange(len(walk)) / walk.rate / period)

    def rows(_, times):
        moves = torch.eye(3)[0].repeat(len(model.preprocess.twins), 1)
        moves[[model.preprocess.joints.index(hip) for hip in walk.skeleton.joints_of("left_hip", "right_hip")]] = 0
        return sway[times.astype(int)][..., None, None] * moves

    movement = inference.moments_around(model, tile([walk], model.spec.window), rows, np.array([walk.rate])).movement
    assert movement.min() > 0.02 and movement.max() < 0.1
