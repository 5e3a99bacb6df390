"""The per-frame network and its self-training, on synthetic actors."""

import copy
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from scipy.spatial.transform import Rotation
from scipy.special import log_softmax

from poseda.config import FitConfig
from poseda.core.frames import equal_runs
from poseda.core.poses import Point, Space
from poseda.core.timeline import OTHER, Interval, Timeline
from poseda.errors import DataError, RunError
from poseda.io.demo import demo_lab
from poseda.learn import inference
from poseda.learn.checkpoint import read_model, save_model
from poseda.learn.events import Monitor
from poseda.learn.fit import fit
from poseda.learn.measure import half_body_notes
from poseda.learn.methods.base import Task
from poseda.learn.methods.selftrain import SelfTraining, balancing_offsets, doubt_ranks, edge_mask, share_goal
from poseda.learn.recipe import Recipe
from poseda.learn.sampling import FrameStore, LabelledSampler, Sampler
from poseda.prepare.windows import WindowShape, tile
from tests.support import same_weights, with_motion


def hastened(subject):
    """At three times the demo's speed, at which an action lasts about 2.5 s."""
    return [item.with_poses(rate=3 * item.rate).with_segments(item.segments) for item in demo_lab().of(subject)]


def with_idle_time(recordings):
    return [item.with_idle_time(OTHER) for item in recordings]


def trained_on(recordings, **settings):
    return fit(recordings, [], None, FitConfig(**{"steps": 150, "batch_size": 36, **settings}))


def accuracy(model, recordings):
    right = []
    for item in recordings:
        found = item.frame_classes(inference.predict(model, item.without_labels()).bouts, model.classes)
        right.append(found == item.frame_classes(item.labels.bouts, model.classes))
    return np.concatenate(right).mean()


def sampler_of(model, recordings, augment=False):
    windows = tile(recordings, model.spec.window)
    return Sampler(FrameStore(model, recordings), windows, np.ones(len(windows), bool), augment, False)


@pytest.fixture(scope="module")
def source():
    return with_idle_time(hastened("U1"))


@pytest.fixture(scope="module")
def model(source):
    return trained_on(source, steps=300)


def test_the_context_is_counted_from_the_middle_frame():
    assert str(WindowShape(129, 12.9, per_frame=True, ticks=5)) == "frames with ±6.4 s of context"


def test_the_default_network_trains_on_one_thread_and_gives_the_others_back(source):
    class Watching(Monitor):
        def progress(self, progress):
            during.add(torch.get_num_threads())

    during, before = set(), torch.get_num_threads()
    torch.set_num_threads(2)
    fit(source, [], None, FitConfig(steps=2), Watching())
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert (during, after) == ({1}, 2)


@pytest.mark.parametrize("part", ["trained_on", "recipe"])
def test_a_checkpoint_that_lacks_a_part_is_refused(model, tmp_path, part):
    save_model(model, file := tmp_path / "model.safetensors")
    with safe_open(file, "pt") as opened:
        stored = json.loads(opened.metadata()["poseda"])
    del stored[part]
    save_file(load_file(file), damaged := tmp_path / "damaged.safetensors", {"poseda": json.dumps(stored)})
    with pytest.raises(RunError, match=f"damaged.*{part}"):
        read_model(damaged)


def test_brief_actions_have_phases_and_idle_time_has_none(model):
    assert model.spec.backbone == "dilated" and model.classes[-1] == OTHER
    assert model.spec.phases == (3,) * (len(model.classes) - 1) + (1,)


@torch.no_grad()
def test_a_pass_along_recordings_gives_what_each_window_gives_alone(model, source):
    sampler = sampler_of(model, source)
    chosen = np.unique(np.r_[0:40, 45:300:7, len(sampler) - 3 : len(sampler)])
    windows = sampler.windows[chosen]
    alone = model.embed_windows(sampler.store.sample(windows.recording, windows.times))
    torch.testing.assert_close(inference.features(model, windows, sampler.store.sample), alone, atol=2e-3, rtol=0)


@torch.no_grad()
def test_training_at_half_rate_gives_the_even_frames_that_prediction_gives(model, monkeypatch):
    monkeypatch.setattr("poseda.learn.backbones.dilated._CHANNEL_DROPOUT", 0.0)
    inputs = torch.randn(1, 128, *model.preprocess.shape[1:])
    model.encoder.train().first_norm.eval()
    in_training = model.encoder(inputs)
    torch.testing.assert_close(in_training[::2], model.encoder.eval()(inputs)[::2], atol=1e-4, rtol=0)


def test_spliced_frames_carry_the_labels_of_their_motion(model, source):
    sampler = sampler_of(model, source, augment=True)
    predicted = sampler.log_probabilities(model).argmax(axis=1)
    inputs, labels = LabelledSampler(sampler, predicted, predicted, True).draw(180, np.random.default_rng(0))
    with torch.no_grad():
        found = model.head(model.encoder(inputs)).argmax(dim=1)
    assert (labels >= 0).float().mean() > 0.8 and (found == labels)[labels >= 0].float().mean() > 0.7


def test_a_piece_follows_changing_labels_further_than_one_long_bout(model, source):
    sampler = sampler_of(model, source)

    def usual_piece(labels):
        batch = sampler.batch(np.ones(len(labels)).cumsum(), sampler.passages(labels), 900, np.random.default_rng(0))
        return len(batch.windows) / (np.abs(np.diff(batch.windows[batch.windows >= 0])) > 2).sum()

    assert usual_piece(np.arange(len(sampler)) // 15 % 2) > 1.3 * usual_piece(np.zeros(len(sampler), int))


def leaning(recording, angle):
    """The same motion, by someone who leans forward from the hips."""
    positions, skeleton = np.array(recording.positions), recording.skeleton
    left, right = (positions[:, joint] for joint in skeleton.joints_of("left_hip", "right_hip"))
    turn = Rotation.from_rotvec(angle * (left - right) / np.linalg.norm(left - right, axis=1, keepdims=True))
    root = (left + right) / 2
    for joint in range(skeleton.names.index("Spine"), len(skeleton)):
        positions[:, joint] = root + turn.apply(positions[:, joint] - root)
    return replace(with_motion(recording, positions, recording.segments), subject="leaning")


@pytest.mark.parametrize("with_source", [True, False], ids=["with the source", "without it"])
def test_adaptation_recovers_a_known_shift(model, source, with_source):
    shifted = [leaning(item, 0.5) for item in source]
    usual, before = accuracy(model, source), accuracy(model, shifted)
    config = FitConfig(adapt_steps=200, batch_size=36)
    adapted = fit(source if with_source else [], [item.without_labels() for item in shifted], model, config)
    assert usual - before > 0.1 and accuracy(adapted, shifted) - before > (usual - before) / 2


def test_self_training_draws_no_guess_at_an_edge_but_every_answer(model, source):
    target = sampler_of(model, source[:1])
    answers = np.full(len(target), -1)
    answers[100:110] = 0
    task = Task(FitConfig().training, 3, None, target, answers)
    method = SelfTraining(copy.deepcopy(model), task)
    method.losses(2, np.random.default_rng(0))
    drawn, decoded = method._guessed().states >= 0, model.head.class_of(method.states).numpy()
    long_bouts = [(start, end) for start, end in equal_runs(decoded) if end - start > 6 and start > 110]
    assert len(long_bouts) > 5 and drawn[100:110].all()
    for start, end in long_bouts:
        assert drawn[start:end].tolist() == [False] * 2 + [True] * (end - start - 4) + [False] * 2


def test_a_brief_bout_keeps_its_middle():
    mask = edge_mask([slice(0, 1), slice(1, 4), slice(4, 12)], 2)
    assert "".join("e" if near else "." for near in mask) == "." + "e.e" + "ee....ee"


@pytest.mark.parametrize("action", ["sneezing", "waving"], ids=["new", "known"])
def test_a_one_frame_answer_makes_one_bout(model, source, action):
    person = [item.without_labels() for item in hastened("U2")]
    walk = next(bout for bout in hastened("U2")[0].labels.bouts if bout.action == "walking")
    answered = [person[0].with_answers([Interval(walk.middle, walk.middle + 1 / person[0].rate, action)]), *person[1:]]
    updated = fit(source, answered, model, FitConfig(method="none", batch_size=36, correct_steps=100))

    def bouts(asked, recordings):
        return sum(bout.action == action for item in recordings for bout in inference.predict(asked, item).bouts)

    assert not same_weights(model, updated) and 1 <= bouts(updated, answered) <= bouts(model, person) + 1


def test_labels_that_the_model_has_learned_are_not_learned_again_as_answers(source):
    partly = [replace(source[0], labels=Timeline(), answers=Timeline(source[0].labels.bouts[:5]))]
    first = trained_on(partly, steps=2)
    assert same_weights(first, fit(partly, partly, first, FitConfig(method="none", correct_steps=2)))
    more = [partly[0].with_answers(source[0].labels.bouts[:6])]
    assert not same_weights(first, fit(partly, more, first, FitConfig(method="none", correct_steps=2)))


def losing(recording, lost):
    """`lost` is (frames, joints), or (joints,) throughout. The placeholders are far off."""
    lost = np.broadcast_to(lost, recording.positions.shape[:2])
    positions = np.where(lost[..., None], np.float32(50), recording.positions)
    return recording.with_poses(positions=positions, states=np.where(lost, Point.MISSING, Point.SEEN).astype(np.uint8))


def test_a_tenth_of_the_joints_missing_costs_little(model, source):
    random = np.random.default_rng(0)
    patchy = [losing(item, np.repeat(random.random((len(item), 32)) < 0.1, 75, axis=0)[: len(item)]) for item in source]
    assert accuracy(model, patchy) > accuracy(model, source) - 0.05


@pytest.mark.parametrize("first_seen", ["Spine", "Neck"], ids=["legs", "legs and trunk"])
def test_without_legs_the_actions_of_the_arms_are_still_found(model, source, first_seen):
    lost = np.arange(32) < source[0].skeleton.names.index(first_seen)
    waving = model.classes.index("waving")
    for item in source:
        found = item.frame_classes(inference.predict(model, losing(item, lost).without_labels()).bouts, model.classes)
        true = item.frame_classes(item.labels.bouts, model.classes)
        assert np.mean(found[true == waving] == waving) > 0.7 and np.mean(found[true != waving] == waving) < 0.1


def test_a_model_says_which_actions_need_the_half_of_the_body_that_is_out_of_view(model, source):
    pairs = model.spec.confusions
    assert any("waving" in pair for pair in pairs["upper body"]) and not any("waving" in pair for pair in pairs["legs"])
    (note,) = half_body_notes(model, [losing(source[0], np.arange(32) > 11), source[1]])
    assert "without the upper body in view: 1." in note and "waving" in note


def test_joints_that_the_sources_never_showed_are_left_out(source):
    legs = np.arange(32) < 11
    legless = trained_on([losing(item, legs) for item in source], steps=2)
    whole, half = (inference.predict(legless, item).probabilities for item in (source[0], losing(source[0], legs)))
    assert np.allclose(whole, half, atol=1e-5)


def filmed(recording, zoom=300.0, corner=(320.0, -400.0)):
    pixels = np.array(recording.positions) * np.float32([zoom, 0, zoom]) + np.float32([corner[0], 0, corner[1]])
    return recording.with_poses(positions=pixels, space=Space.PIXELS)


def test_a_2d_model_learns_whatever_the_size_and_place_and_refuses_3d(model, source):
    flat = trained_on([filmed(item) for item in source])
    assert accuracy(flat, [filmed(item) for item in source]) > 0.75
    near, far = (inference.predict(flat, filmed(source[0], *view)) for view in [(900, (0, 0)), (40, (1500, -90))])
    assert np.allclose(near.probabilities, far.probabilities, atol=0.01)
    for asked, recording in ((flat, source[0]), (model, filmed(source[0]))):
        with pytest.raises(DataError, match="2D"):
            inference.predict(asked, recording)


def test_merging_actions_keeps_the_others_and_their_phases(model, source):
    merged = copy.deepcopy(model)
    merged.set_classes(["new"], {"jogging": "walking", "phoning": OTHER})
    assert len(merged.classes) == len(model.classes) - 1 and merged.spec.phases[-1] == 1
    before, after = (inference.predict(asked, source[0].without_labels()) for asked in (model, merged))
    waves = [[bout.middle for bout in timeline.bouts if bout.action == "waving"] for timeline in (before, after)]
    assert len(waves[0]) and waves[1] == pytest.approx(waves[0], abs=0.3)


def noisy_evidence(true, classes, bias=0.0):
    noise = np.random.default_rng(0).normal(size=(len(true), classes))
    return log_softmax(2.5 * np.eye(classes)[true] + bias + noise, axis=1)


def balanced_actions(logs, idle=None):
    usual = np.full(logs.shape[1], 1 / logs.shape[1])
    found = np.bincount(logs.argmax(axis=1), minlength=len(usual)) / len(logs)
    return (logs + balancing_offsets(logs, share_goal(found, usual, idle, Recipe()), Recipe.share_pull)).argmax(axis=1)


def test_balancing_brings_back_an_action_that_the_model_misses():
    true = np.repeat(range(8), 200)
    logs = noisy_evidence(true, 8, bias=-2.5 * np.eye(8)[0])
    assert np.mean(logs.argmax(axis=1)[:200] == 0) < 0.2 and np.mean(balanced_actions(logs)[:200] == 0) > 0.4


@pytest.mark.parametrize(
    ("counts", "idle"),
    [([500, 500, 500, 0, 0, 0, 0, 0], None), ([1400] + [200] * 7, None), ([1400] + [200] * 7, 0)],
    ids=["three of eight actions", "one action for half of the time", "idle for half of the time"],
)
def test_balancing_leaves_a_person_their_own_mix_of_actions(counts, idle):
    true = np.repeat(range(8), counts)
    logs = noisy_evidence(true, 8, bias=np.eye(8)[true])
    assert np.mean(balanced_actions(logs, idle) == true) > np.mean(logs.argmax(axis=1) == true) - 0.02


def test_balancing_takes_no_sure_time_from_a_person_whose_shares_are_uneven():
    true = np.repeat(range(8), [70, 100, 140, 200, 280, 350, 420, 490])
    assert np.array_equal(balanced_actions(noisy_evidence(true, 8, bias=6 * np.eye(8)[true])), true)


@pytest.mark.parametrize("drift", [-1.0, 1.0])
def test_balancing_takes_back_a_drift_of_idle_time_either_way(drift):
    true = np.repeat(range(4), [900, 300, 300, 300])
    goal = share_goal(np.array([0.5, *[1 / 6] * 3]), np.full(4, 0.25), 0, Recipe())
    logs = noisy_evidence(true, 4, bias=drift * np.eye(4)[0])
    balanced = logs + balancing_offsets(logs, goal, Recipe.share_pull)
    before, after = (abs(np.mean(evidence.argmax(axis=1) == 0) - 0.5) for evidence in (logs, balanced))
    assert goal[0] == pytest.approx(0.5) and after < 0.7 * before


@pytest.mark.parametrize(("bouts", "anchor", "kept"), [(8, True, True), (1, True, False), (8, False, False)])
def test_a_first_model_from_ample_labels_outvotes_a_slight_change_of_mind(model, source, bouts, anchor, kept):
    first, target = copy.deepcopy(model), sampler_of(model, source[:1])
    seconds = bouts * np.array(first.spec.bout_seconds)
    labels = {"shares": tuple(seconds / seconds.sum()), "labelled_seconds": seconds.sum()}
    first.spec = replace(first.spec, recipe=Recipe(idle_lean=0), **labels)
    task = Task(FitConfig().training, 3, None, target, np.full(len(target), -1))
    method = SelfTraining(first, task, SelfTraining.Settings(anchor=anchor, prior="off", pooling="off"))
    logs = target.state_logs(first)
    # Later on, every state is about as likely as any other, and the least likely one leads.
    method._relabel(log_softmax(-0.01 * logs, axis=1), method.rounds - 1)
    agreeing = np.mean(first.head.class_of(method.states).numpy() == method.decoder.by_action(logs).argmax(axis=1))
    assert agreeing > 0.8 if kept else agreeing < 0.2


def test_bouts_are_ranked_by_their_fit_within_each_action():
    chances = np.repeat([0.9, 0.45, 0.7, 0.4], 3)
    logs, actions = np.log(np.column_stack([chances, 1 - chances])), np.repeat([0, 1, 0, 1], 3)
    bouts = [slice(*run) for run in equal_runs(actions)]
    assert doubt_ranks(logs, actions, bouts)[::3].tolist() == [0, 0.5, 0.5, 0]
