from functools import cache
from itertools import pairwise, product

import numpy as np
import pytest
import torch
from scipy.special import log_softmax

from poseda import load_model
from poseda.analysis.scores import Tracks, edit_distance, score_tracks
from poseda.core.frames import equal_runs, mask_of
from poseda.core.timeline import OTHER, Interval, budget_of, overlaid
from poseda.learn import inference
from poseda.learn.decode import bouts_along, decode, viterbi
from poseda.prepare.windows import tile
from tests.support import end_to_end, named, with_motion


@pytest.mark.parametrize("seed", range(8))
def test_viterbi_finds_the_best_of_all_paths(seed):
    random = np.random.default_rng(seed)
    evidence, costs = random.normal(size=(6, 3)), random.uniform(0, 2, (3, 3)) * (1 - np.eye(3))

    def worth(path):
        return evidence[range(6), path].sum() - sum(costs[change] for change in pairwise(path))

    assert tuple(viterbi(evidence, costs)) == max(product(range(3), repeat=6), key=worth)


@pytest.mark.parametrize(("seconds", "tick"), [(1.0, 0.1), (8.0, 0.5), (60.0, 0.5)])
def test_one_rule_decodes_brief_and_long_actions(seconds, tick):
    random = np.random.default_rng(0)
    true = np.repeat(np.cumsum(random.integers(1, 5, 20)) % 5, round(seconds / tick))
    evidence = log_softmax(3 * np.eye(5)[true] + 1.5 * random.normal(size=(len(true), 5)), axis=1)
    (path,) = decode([evidence], tick, np.full(5, seconds))
    assert (
        len(equal_runs(evidence.argmax(axis=1))) > 60
        and 18 <= len(equal_runs(path)) <= 23
        and np.mean(path == true) > 0.9
    )


def test_a_brief_action_is_no_bridge_between_long_ones():
    chances = np.tile([0.7, 0.29, 0.01], (600, 1))
    chances[200:260] = [0.2, 0.79, 0.01]
    chances[400:410] = [0.005, 0.005, 0.99]
    (path,) = decode([np.log(chances)], 0.1, np.array([60, 60, 1.0]))
    assert equal_runs(path) == [(0, 400), (400, 410), (410, 600)] and path[[0, 400, 410]].tolist() == [0, 2, 0]


def test_a_pause_does_not_slip_in_at_every_change_but_a_real_one_is_found():
    first, second, doubt, pause = [0.9, 0.05, 0.05], [0.05, 0.9, 0.05], [0.3, 0.3, 0.4], [0.05, 0.05, 0.9]
    chances = np.repeat([first, doubt, second, pause, first], [20, 4, 20, 6, 20], axis=0)
    (path,) = decode([np.log(chances)], 0.1, np.array([2, 2, 0.6]))
    assert [path[start] for start, _ in equal_runs(path)] == [0, 1, 2, 0]


@pytest.mark.parametrize(("idle", "actions"), [(2, [0, 2, 1]), (None, [0, 1])])
def test_idle_time_between_two_actions_is_kept_on_less_evidence_than_another_action(idle, actions):
    """Its 0.5 s gain 1.04, and the second change costs 0.66 x 2 s: 1.32 in full, but 0.40 for idle time."""
    chances = np.repeat([[0.9, 0.05, 0.05], [0.1, 0.1, 0.8], [0.05, 0.9, 0.05]], [20, 5, 20], axis=0)
    (path,) = decode([np.log(chances)], 0.1, np.full(3, 2.0), idle=idle)
    assert [path[start] for start, _ in equal_runs(path)] == actions


def test_known_ticks_keep_their_action_against_any_evidence():
    known = np.repeat([-1, 1, -1], [20, 2, 20])
    (path,) = decode([np.tile([0.0, -50.0], (42, 1))], 0.5, np.full(2, 30.0), [known])
    assert path.tolist() == np.maximum(known, 0).tolist()


def test_a_boundary_lies_where_the_evidence_crosses():
    seconds = np.arange(6) / 2
    evidence = log_softmax(np.column_stack([1.1 - seconds, seconds - 1.1]), axis=1)
    bouts = bouts_along(evidence.argmax(axis=1), evidence, seconds, (0, 3), "ab")
    assert [bout[:3] for bout in bouts] == [(0, pytest.approx(1.1), "a"), (pytest.approx(1.1), 3, "b")]


def track(true, predicted, rate=1.0):
    """A letter for each frame; o is `other`, and - a blank."""
    return Tracks(*(np.array(["-oabc".index(letter) - 1 for letter in own]) for own in (true, predicted)), rate)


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
    return load_model(trained.folder)


@pytest.fixture(scope="module")
def uncut(small):
    return end_to_end([named(small.recordings, f"S9/{action}_2") for action in ("waving", "squatting", "walking")])


def actions_by_frame(timeline, recording):
    bouts = [timeline.bout_at((frame + 0.5) / recording.rate) for frame in range(len(recording))]
    return np.array([bout.action if bout else "" for bout in bouts])


def test_an_uncut_recording_gives_its_bouts(model, uncut):
    bouts = [bout for bout in model.predict(uncut).segments() if bout.action != OTHER]
    assert [bout.action for bout in bouts] == ["waving", "squatting", "walking"]
    assert np.allclose([bout[:2] for bout in bouts], [(0, 16), (16, 32), (32, 48)], atol=2)


@pytest.mark.parametrize(
    "gaps",
    [((0, 30), (500, 700), (1190, 1200)), tuple((start, start + 15) for start in range(45, 1200, 60))],
    ids=["long", "0.6 s in every 2.4 s"],
)
def test_gaps_are_left_blank_and_the_rest_is_still_recognised(model, uncut, gaps):
    lost = mask_of(gaps, len(uncut))
    timeline = model.predict(uncut.hiding(lost))
    found, true = actions_by_frame(timeline, uncut), np.repeat(["waving", "squatting", "walking"], 400)
    # Twice chance: so briefly trained a model takes a wave with holes in it for walking.
    assert np.array_equal(found == "", lost) and np.mean(found[~lost] == true[~lost]) > 2 / 3
    assert len(timeline.start) > 50 and (timeline.end - timeline.start).max() < 2.1
    assert sum(share.seconds for share in timeline.budget()) == pytest.approx((~lost).sum() / 25)


@pytest.mark.parametrize("every_pose_is_familiar", [False, True])
def test_noise_and_standing_still_are_other(model, small, monkeypatch, every_pose_is_familiar):
    if every_pose_is_familiar:
        # Nearly so after varied sources.
        monkeypatch.setattr(model.familiarity, "radius", torch.tensor(10.0))
    walk = named(small.recordings, "S9/walking_1")
    noise = np.random.default_rng(0).normal(size=walk.positions.shape)
    for positions in (0.5 * noise, walk.positions[:1] + 0.001 * noise):
        first = model.predict(with_motion(walk, positions).without_labels()).budget()[0]
        assert first.action == OTHER and first.share > 0.9


@pytest.mark.parametrize("period", [0.4, 0.55, 0.8, 1.09, 2.0])
def test_motion_that_repeats_is_never_taken_for_stillness(model, small, period):
    """A sway of 10 cm strays 7 cm from its middle. Even samples would miss it whenever they kept time with it."""
    walk = named(small.recordings, "S9/walking_1")
    sway = 0.1 * torch.sin(2 * torch.pi * torch.arange(len(walk)) / walk.rate / period)

    def rows(_, times):
        return sway[times.astype(int)][..., None, None] * torch.eye(3)[0].expand(len(walk.skeleton), 3)

    spans = inference.glimpses_around(model, tile([walk], model.spec.window), rows, np.array([walk.rate]))
    movement = model.familiarity.movement(spans)
    assert movement.min() > 0.02 and movement.max() < 0.1
