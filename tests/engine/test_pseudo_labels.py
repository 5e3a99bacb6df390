import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from poseda.methods.pseudo_labels import TimeGrid, assign
from poseda.training.continuity import find_cuts


def evidence(true, classes=8, strength=1.2, seed=0):
    noise = np.random.default_rng(seed).normal(size=(len(true), classes))
    return log_softmax(strength * np.eye(classes)[true] + noise, axis=1)


def test_pooling_is_a_weighted_mean_within_each_stretch():
    stretch, seconds = np.array([0, 0, 0, 1, 1]), np.array([0, 0.5, 2.0, 7, 7.5])
    values, weights = evidence(np.zeros(5, int)), np.array([1, 0.5, 0.4, 0.3, 0.1])
    lags = np.rint(np.abs(seconds[:, None] - seconds) * 2).astype(int).clip(max=4)
    kernel = weights[lags] * (stretch[:, None] == stretch)
    expected = log_softmax(kernel @ values / kernel.sum(axis=1, keepdims=True), axis=1)
    assert np.allclose(TimeGrid(stretch, seconds, 0.5).pool(values, weights), expected)


@pytest.mark.parametrize("windows_per_action", [20, 200])
def test_the_reach_of_pooling_follows_how_long_actions_last(windows_per_action):
    true = np.repeat(np.random.default_rng(1).integers(8, size=8000 // windows_per_action), windows_per_action)
    grid, noisy = TimeGrid(np.zeros(8000, int), np.arange(8000) / 2, 0.5), evidence(true)
    weights = grid.persistence(noisy)
    assert 0.6 * windows_per_action < np.count_nonzero(weights) < 1.3 * windows_per_action
    assert (
        np.mean(noisy.argmax(axis=1) == true) < 0.5 and np.mean(grid.pool(noisy, weights).argmax(axis=1) == true) > 0.8
    )


def test_the_estimated_prior_feeds_a_starved_class_but_invents_no_absent_one():
    true = np.repeat([0, 1, 2], 300)
    biased = log_softmax(0.3 * evidence(true, strength=9) - [0, 0, 2.2, 0, 0, 0, 0, 0], axis=1)
    biased[true == 2, 0] += 0.5
    accuracy = {
        prior: np.mean(assign(biased, prior).argmax(axis=1) == true) for prior in ("off", "estimated", "uniform")
    }
    assert accuracy["estimated"] > accuracy["off"] > accuracy["uniform"]
    assert np.allclose(assign(biased, "uniform").mean(axis=0), 1 / 8, atol=0.01)


def test_a_dominant_action_is_not_shared_out_among_the_others():
    true = np.repeat(np.arange(8), [700, 50, 50, 50, 50, 50, 50, 50])
    labels = assign(0.3 * evidence(true, strength=4), "estimated")
    assert labels[:, 0].mean() > 0.9 * softmax(0.9 * evidence(true, strength=4), axis=1)[:, 0].mean()


def test_a_join_is_a_cut_and_a_glitch_is_not(small):
    joined = np.concatenate([small.recordings[0].positions, small.recordings[2].positions])
    joined[100, 19] += 2
    assert find_cuts(joined).tolist() == [400]
