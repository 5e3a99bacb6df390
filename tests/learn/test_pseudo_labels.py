import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from poseda.learn.methods.pseudo_labels import assign, find_bouts, pool, surest


def evidence(true, classes=8, strength=1.2):
    noise = np.random.default_rng(0).normal(size=(len(true), classes))
    return log_softmax(strength * np.eye(classes)[true] + noise, axis=1)


def test_pooling_is_the_geometric_mean_within_each_bout():
    logs = evidence(np.zeros(5, int))
    means = [np.exp(part).prod(axis=0) ** (1 / len(part)) for part in (logs[:3], logs[3:])]
    expected = np.repeat([mean / mean.sum() for mean in means], [3, 2], axis=0)
    assert np.allclose(np.exp(pool(logs, [slice(0, 3), slice(3, 5)])), expected)


@pytest.mark.parametrize(("ticks", "tick_seconds"), [(15, 0.1), (120, 0.5)], ids=["1.5 s", "60 s"])
def test_pooling_mends_noisy_evidence_however_long_actions_last(ticks, tick_seconds):
    true = np.repeat(np.random.default_rng(1).integers(8, size=2400 // ticks), ticks)
    noisy, usual = evidence(true, strength=2), np.full(8, ticks * tick_seconds)
    bouts = find_bouts(noisy, [slice(0, 2400)], tick_seconds, usual, np.full(2400, -1))
    assert np.mean(noisy.argmax(axis=1) == true) < 0.75 and np.mean(pool(noisy, bouts).argmax(axis=1) == true) > 0.85


def test_no_bout_reaches_from_one_recording_into_the_next():
    sure = evidence(np.zeros(60, int), strength=9)
    recordings = [slice(0, 25), slice(25, 60)]
    assert find_bouts(sure, recordings, 0.5, np.full(8, 30.0), np.full(60, -1)) == recordings


def test_the_surest_labels_are_chosen_within_each_action():
    pooled = np.log([[0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.45, 0.55], [0.42, 0.58], [0.4, 0.6]])
    assert np.flatnonzero(surest(pooled, np.exp(pooled), 0.5)).tolist() == [0, 1, 4, 5]
    assert surest(pooled, np.exp(pooled), 1).all()


def test_a_prior_feeds_a_starved_action_and_invents_no_absent_one():
    true, usual = np.repeat([0, 1, 2], 200), np.full(4, 0.25)
    biased = log_softmax(evidence(true, 4, 1.5) + np.array([1, 0, -1, -9]), axis=1)
    plain, estimated, uniform = (assign(biased, prior, usual) for prior in ("off", "estimated", "uniform"))
    assert np.array_equal(plain.argmax(axis=1), softmax(biased, axis=1).argmax(axis=1))
    assert estimated.mean(axis=0)[2] > 1.3 * plain.mean(axis=0)[2] and estimated.mean(axis=0)[3] < 0.01
    assert np.mean(estimated.argmax(axis=1) == true) > np.mean(plain.argmax(axis=1) == true)
    assert uniform.mean(axis=0) == pytest.approx(usual, abs=0.01)


def test_what_a_person_mostly_does_stays_most_of_their_time():
    true = np.repeat([0, 1, 2, 3], [700, 100, 100, 100])
    assert assign(evidence(true, 4, 2.5), "estimated", np.full(4, 0.25)).mean(axis=0)[0] > 0.5
