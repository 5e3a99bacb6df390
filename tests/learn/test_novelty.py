"""Which bouts are taken for an action that the model lacks, on made-up evidence at two ticks a second."""

import numpy as np
import pytest
from scipy.special import log_softmax

from poseda.learn.novelty import unknown_action_mask
from poseda.learn.recipe import Recipe

ACTIONS = 6


def clear(action, seconds):
    return np.tile(log_softmax(4.0 * np.eye(ACTIONS)[action]), (2 * seconds, 1))


def vague(seconds):
    return np.tile(log_softmax([1.0, 0.8, 0.8, 0, 0, 0]), (2 * seconds, 1))


def unknown_seconds(usual_seconds, last):
    """Of each bout: every action done clearly, four times over, and then one more."""
    parts = [*(clear(action % ACTIONS, usual_seconds) for action in range(4 * ACTIONS)), last]
    ends = np.cumsum([len(part) for part in parts])
    bouts = [slice(end - len(part), end) for part, end in zip(parts, ends, strict=True)]
    found = unknown_action_mask(np.concatenate(parts), bouts, 0.5, Recipe())
    assert not found[: bouts[-1].start].any()
    return found.sum() / 2


@pytest.mark.parametrize(("seconds", "found"), [(30, 30), (15, 0)])
def test_a_long_bout_that_fits_no_action_is_unknown(seconds, found):
    assert unknown_seconds(40, vague(seconds)) == found


@pytest.mark.parametrize(("seconds", "found"), [(30, 0), (60, 60)])
def test_among_brief_actions_a_bout_must_be_longer_than_a_few_merged_ones(seconds, found):
    assert unknown_seconds(10, vague(seconds)) == found


def test_a_bout_whose_pieces_are_clear_is_not_unknown():
    assert unknown_seconds(40, np.concatenate([clear(action, 10) for action in range(4)])) == 0
