from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from poseda.analysis.budgets import checked_budget, estimate_shares
from poseda.analysis.measures import labelled_timeline
from poseda.core.timeline import Interval, Origin, Timeline
from tests.analysis.puppet import puppet, recorded

# 100 s, in which only the timelines and checks matter.
STILL = recorded(puppet(frames=1000), rate=10)


def timeline(*bouts):
    return Timeline(tuple(Interval(*bout, Origin.PREDICTED) for bout in bouts))


def checked(truth, count, subject="P1"):
    """With checks spread evenly, as a lucky draw would spread them."""
    moments = np.floor((np.arange(count) + 0.5) * 1000 / count) / 10
    checks = tuple(Interval(at, at + 0.1, truth.bout_at(at + 0.05).action, Origin.CHECK) for at in moments)
    return replace(STILL, checks=checks, subject=subject)


def lines(budget):
    return {line.action: line for line in budget.lines}


def test_checks_correct_a_share_that_the_model_gets_wrong():
    truth = timeline((0, 15, "standing"), (15, 100, "walking"))
    model = timeline((0, 3, "standing"), (3, 100, "walking"))
    unchecked = checked_budget([(STILL, model)], predicted=True)
    assert "Unchecked" in unchecked.status and np.isnan(lines(unchecked)["standing"].low)
    budget = checked_budget([(checked(truth, 100), model)], predicted=True)
    standing = lines(budget)["standing"]
    assert (standing.seconds, standing.share) == (3, 0.03) and standing.corrected == pytest.approx(0.15, abs=0.005)
    assert 0.03 < standing.low < 0.15 < standing.high < 0.25
    assert (budget.checks, budget.checks_right) == (100, 88)
    assert sum(line.corrected for line in budget.lines) == pytest.approx(1)


def test_an_action_that_only_checks_have_met_gets_its_share():
    truth = timeline((0, 30, "Kneeling"), (30, 100, "WALKING"))
    found = lines(checked_budget([(checked(truth, 100), timeline((0, 100, "walking")))], predicted=True))
    assert found.keys() == {"Kneeling", "walking"} and found["Kneeling"].corrected == pytest.approx(0.3, abs=0.01)


def test_labelled_time_is_exact_and_the_rest_has_the_interval_of_its_checks():
    recording = checked(timeline((0, 70, "lift"), (70, 100, "rest")), 40)
    recording = replace(recording, answers=Timeline((Interval(0, 50, "lift"),)))
    budget = checked_budget([(recording, labelled_timeline(recording))], predicted=False)
    lift = lines(budget)["lift"]
    # Twenty checks lie outside the label, and eight of them are lifts.
    assert budget.checks == 20 and lift.corrected == pytest.approx(0.5 + 0.5 * 0.4)
    assert [lift.low, lift.high] == pytest.approx(0.5 + 0.5 * stats.beta(8.5, 12.5).ppf([0.025, 0.975]))
    assert "50 s has no label" in checked_budget([(replace(recording, checks=()), recording.answers)], False).status
    whole = Timeline((Interval(0, 100, "lift"),))
    assert checked_budget([(replace(recording, answers=whole), whole)], predicted=True).is_exact


def test_a_much_checked_person_does_not_speak_for_the_lab():
    model = timeline((0, 100, "sit"))
    wrong = checked(timeline((0, 100, "stand")), 180, "P1")
    right = checked(model, 20, "P2")
    budget = checked_budget([(wrong, model), (right, model), (replace(STILL, subject="P3"), model)], predicted=True)
    stand = lines(budget)["stand"]
    assert stand.corrected == pytest.approx(0.5, abs=0.01) and stand.high - stand.low > 0.2
    assert budget.people == 2 and "lack of checks: P3" in budget.status


def test_a_draw_over_the_whole_lab_speaks_also_for_those_whom_it_missed():
    model = timeline((0, 100, "sit"))
    counts = np.random.default_rng(1).multinomial(30, [1 / 20] * 20)
    lab = [(checked(model, count, f"P{person}"), model) for person, count in enumerate(counts)]
    budget = checked_budget(lab, predicted=True)
    assert 0 in counts and (budget.people, budget.left_out, budget.checks) == (20, (), 30)


@pytest.mark.parametrize("count", [30, 100])
@pytest.mark.parametrize("accuracy", [0.9, 0.5])
def test_intervals_cover_the_truth_and_are_narrower_than_the_checks_alone(count, accuracy):
    truth = np.array([0.45, 0.3, 0.15, 0.07, 0.02, 0.01])
    # The model never sees the rarest action, and its mistakes favour the second.
    mistakes = np.array([0.1, 0.6, 0.1, 0.1, 0.1, 0, 0])
    joint = np.eye(7, 6) * truth * accuracy + np.outer(mistakes, truth * (1 - accuracy))
    joint[0, 5] += joint[5, 5]
    joint[5, 5] = 0
    draws = np.random.default_rng(0).multinomial(count, joint.ravel(), 2000).reshape(-1, 7, 6)
    _, low, high = np.array([estimate_shares(np.zeros(6), joint.sum(axis=1), draw) for draw in draws]).swapaxes(0, 1)
    assert ((low <= truth) & (truth <= high)).mean(axis=0).min() >= 0.92
    wilson = np.array([stats.binomtest(hits, count).proportion_ci(method="wilson") for hits in range(count + 1)])
    assert (high - low).mean() < np.diff(wilson[draws.sum(axis=1)]).mean() * (0.75 if accuracy > 0.8 else 1)


def test_the_checks_that_are_said_to_halve_the_interval_do():
    truth = timeline((0, 40, "a"), (40, 100, "b"))
    model = timeline((0, 20, "a"), (20, 90, "b"), (90, 100, "a"))
    few = checked_budget([(checked(truth, 50), model)], predicted=True)
    more = checked_budget([(checked(truth, 50 + few.checks_to_halve), model)], predicted=True)
    before, after = (budget.lines[0].high - budget.lines[0].low for budget in (few, more))
    assert after / before == pytest.approx(0.5, abs=0.03)
