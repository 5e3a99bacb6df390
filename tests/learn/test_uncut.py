"""The per-frame network and its self-training, on the demo's synthetic uncut actors."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import poseda
from poseda.config import TrainingSettings
from poseda.core.timeline import OTHER
from poseda.io.demo import demo_lab
from poseda.learn.batches import Feed, FrameStore
from poseda.learn.methods import tempo
from poseda.learn.methods.base import Task
from poseda.learn.methods.selftrain import SelfTraining
from poseda.learn.recogniser import Recogniser
from poseda.prepare.windows import WindowShape, tile


def slowed(subject, times=1):
    """From three times the demo's speed, at which an action lasts about 2.5 s."""
    return [item.with_poses(rate=3 * item.rate / times) for item in demo_lab().of(subject)]


@pytest.fixture(scope="module")
def model():
    return poseda.fit(slowed("U1"), steps=120, batch_size=48)


def feed_of(model, recordings):
    windows = tile(recordings, model.spec.window)
    return Feed(FrameStore(model, recordings), windows, np.ones(len(windows), bool), False, False)


def test_the_context_is_counted_from_the_middle_frame():
    assert str(WindowShape(129, 12.9, per_frame=True, ticks=5)) == "frames with ±6.4 s of context"


def test_brief_actions_call_for_a_per_frame_network(model):
    assert model.spec.backbone == "dilated" and model.spec.window.per_frame and OTHER in model.classes


@torch.no_grad()
def test_a_short_context_is_whole_for_most_frames_that_train(model):
    window = WindowShape(21, 2.1, per_frame=True, ticks=5)
    short = Recogniser(replace(model.spec, window=window, mirror=False)).eval()
    feed = feed_of(short, slowed("U1")[:1])
    inputs, windows = feed.batch(np.array([len(feed) // 2]), np.random.default_rng(0))
    in_training = short.head(short.encoder(inputs)).log_softmax(dim=1).numpy()
    in_the_recording = feed.log_probabilities(short)[windows]
    assert np.isclose(in_training, in_the_recording, atol=1e-4).all(axis=1).mean() > 0.8


@pytest.mark.parametrize("times", [1, 2])
def test_a_persons_tempo_is_found_without_labels(model, times):
    assert tempo.find_stretch(model, feed_of(model, slowed("U1", times))) == pytest.approx(times, rel=0.25)


def test_motion_hastened_again_gets_the_opinion_that_it_had(model):
    usual = feed_of(model, slowed("U2", 1)[:1]).log_probabilities(model)
    slow = feed_of(model, slowed("U2", 2)[:1])
    hastened = tempo.log_probabilities(model, slow, 2)[::2][: len(usual)]
    assert np.allclose(np.exp(hastened), np.exp(usual), atol=0.05)


@pytest.mark.parametrize(("sureness", "declines"), [(0.9, True), (0.7, False)])
def test_a_model_that_is_sure_of_the_person_is_left_alone(model, monkeypatch, sureness, declines):
    feed = feed_of(model, slowed("U1"))
    actions = np.eye(len(model.classes))[feed.log_probabilities(model).argmax(axis=1)]
    logs = np.log(np.where(actions, sureness, (1 - sureness) / (len(model.classes) - 1)))
    monkeypatch.setattr(Feed, "log_probabilities", lambda *_: logs)
    method = SelfTraining(model, Task(TrainingSettings(), 1, None, feed, np.full(len(feed), -1)))
    assert ("already about as sure" in method.declined) == declines


def test_a_target_with_the_sources_shares_of_time_has_no_action_held_back(model):
    """Holding back whatever is common would give the idle time away to actions."""
    feed = feed_of(model, slowed("U1"))
    method = SelfTraining(model, Task(TrainingSettings(), 1, None, feed, np.full(len(feed), -1)))
    assert method._plan_draws().priors.abs().max() < 0.5


def test_a_glimpse_of_an_action_is_not_trained_on_as_idle_time(model, monkeypatch):
    feed, idle = feed_of(model, slowed("U1")), model.classes.index(OTHER)
    chances = np.full((len(feed), len(model.classes)), 0.01)
    chances[:, idle] = 0.9
    chances[100:103, 0] = 1.0
    monkeypatch.setattr(tempo, "log_probabilities", lambda *_: np.log(chances / chances.sum(axis=1, keepdims=True)))
    method = SelfTraining(model, Task(TrainingSettings(), 1, None, feed, np.full(len(feed), -1)))
    method._relabel(1.0)
    assert (method.labels.argmax(dim=1) == idle).all()
    assert np.flatnonzero(~method.trusted.numpy()).tolist() == [100, 101, 102]
