"""The decoder, on made-up evidence."""

from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
from scipy.special import log_softmax

from poseda.core.frames import equal_runs
from poseda.learn.decode import Decoder, bouts_along, decode
from poseda.learn.recipe import Recipe


def decoder_for(tick, seconds, phases=1, **changes):
    seconds = np.array(seconds, float)
    return Decoder(tick, seconds, np.broadcast_to(phases, seconds.shape), replace(Recipe(), **changes))


def actions_along(path):
    return [path[start] for start, _ in equal_runs(path)]


@pytest.mark.parametrize("seed", range(6))
def test_the_path_is_the_best_of_all_for_stretches_of_any_length(seed):
    """States 0 and 1 are the phases of an action of 1 s, and 2 and 3 are actions of 0.5 s."""
    half, fifth = -np.log(0.8), -np.log(0.2)
    costs = np.full((4, 4), np.inf)
    costs[range(4), range(4)] = half
    costs[0, 1] = fifth
    costs[[1, 1, 2, 2, 3, 3], [2, 3, 0, 3, 0, 2]] = fifth + 0.5
    random = np.random.default_rng(seed)
    stretches = [random.uniform(-6, 0, (ticks, 4)) for ticks in (4, 1, 6, 5)]
    paths = decoder_for(0.1, [1, 0.5, 0.5], [2, 1, 1], change_cost=0.5, entry_gap=np.inf).decode(stretches)
    for evidence, path in zip(stretches, paths, strict=True):
        worth = {
            option: evidence[range(len(option)), option].sum() - sum(costs[step] for step in pairwise(option))
            for option in product(range(4), repeat=len(evidence))
        }
        assert tuple(path) == max(worth, key=worth.get)


@pytest.mark.parametrize(("seconds", "tick"), [(1.0, 0.1), (8.0, 0.5), (60.0, 0.5)])
def test_one_rule_decodes_brief_and_long_actions(seconds, tick):
    random = np.random.default_rng(0)
    true = np.repeat(np.cumsum(random.integers(1, 5, 20)) % 5, round(seconds / tick))
    evidence = log_softmax(3 * np.eye(5)[true] + 1.5 * random.normal(size=(len(true), 5)), axis=1)
    (path,) = decode([evidence], tick, np.full(5, seconds))
    assert len(equal_runs(evidence.argmax(axis=1))) > 60
    assert 18 <= len(equal_runs(path)) <= 23 and np.mean(path == true) > 0.9


def test_each_person_is_decoded_at_their_own_pace():
    """The same 8 s of another action are a bout of someone who often changes, and a doubt of someone who never does."""
    first, second, doubt = np.log([[0.95, 0.05], [0.05, 0.95], [0.1, 0.9]])
    steady = np.repeat([first, doubt, first], [1000, 80, 100], axis=0)
    restless = np.repeat([first, second] * 5 + [first, doubt, first], [80] * 13, axis=0)
    paths = decoder_for(0.1, [60, 60]).decode([steady, restless], people=[0, 1])
    assert [len(equal_runs(path)) for path in paths] == [1, 13]


@pytest.mark.parametrize(("margin", "bouts"), [(0, 24), (Recipe().pace_margin, 8)])
def test_among_many_actions_mistaken_changes_do_not_set_the_pace(margin, bouts):
    """Each bout of 30 s has 3.5 s in its middle that look like the last action."""
    actions = np.concatenate([np.repeat([action, 14, action], [135, 35, 130]) for action in range(8)])
    evidence = np.log(0.9 * np.eye(15)[actions] + 0.1 / 15)
    (path,) = decoder_for(0.1, [60] * 15, pace_margin=margin).decode([evidence])
    assert len(equal_runs(path)) == bouts


def test_a_brief_action_is_no_bridge_between_long_ones():
    chances = np.tile([0.7, 0.29, 0.01], (600, 1))
    chances[200:260] = [0.2, 0.79, 0.01]
    chances[400:410] = [0.005, 0.005, 0.99]
    (path,) = decode([np.log(chances)], 0.1, np.array([60, 60, 1.0]))
    assert equal_runs(path) == [(0, 400), (400, 410), (410, 600)] and actions_along(path) == [0, 2, 0]


def test_a_pause_does_not_slip_in_at_every_change_but_a_real_one_is_found():
    first, second, doubt, pause = [0.9, 0.05, 0.05], [0.05, 0.9, 0.05], [0.3, 0.3, 0.4], [0.05, 0.05, 0.9]
    chances = np.repeat([first, doubt, second, pause, first], [20, 4, 20, 6, 20], axis=0)
    (path,) = decode([np.log(chances)], 0.1, np.array([2, 2, 0.6]))
    assert actions_along(path) == [0, 1, 2, 0]


@pytest.mark.parametrize(("order", "actions"), [([0, 1, 2], [1, 0, 1]), ([2, 1, 0], [1])])
def test_an_action_needs_its_phases_in_order(order, actions):
    """Standing up passes through the poses of sitting down, backwards."""
    chances = np.full((55, 4), 0.01)
    chances[:, 3] = 0.97
    chances[20:35, 3] = 0.1
    chances[range(20, 35), np.repeat(order, 5)] = 0.88
    decoder = decoder_for(0.1, [1.5, 3], [3, 1])
    (path,) = decoder.decode([np.log(chances)])
    assert actions_along(decoder.action_of[path]) == actions


def test_known_ticks_keep_their_action_against_any_evidence():
    known = np.repeat([-1, 1, -1], [60, 2, 60])
    (path,) = decoder_for(0.5, [30, 30]).decode([np.tile([0.0, -50.0], (122, 1))], [known])
    assert path.tolist() == np.maximum(known, 0).tolist()


def test_a_boundary_lies_where_the_evidence_crosses():
    seconds = np.arange(6) / 2
    evidence = log_softmax(np.column_stack([1.1 - seconds, seconds - 1.1]), axis=1)
    bouts = bouts_along(evidence.argmax(axis=1), evidence, seconds, (0, 3), "ab")
    assert [bout[:3] for bout in bouts] == [(0, pytest.approx(1.1), "a"), (pytest.approx(1.1), 3, "b")]
