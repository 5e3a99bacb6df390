"""From evidence at every tick to the likeliest sequence of actions."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from poseda.core.frames import equal_runs
from poseda.core.timeline import Interval, Origin

# Evidence is summed over time, in nats × seconds. A change of action costs this much for each second that the
# shorter of the two actions usually lasts, so the same rule serves a 1 s lift and a 60 s walk.
_COST_PER_SECOND = 0.66
# An action briefer than the others, such as a pause, would slip in at every change. It is priced as a usual one, but
# as no longer than this many seconds, or than this many times its own length.
_BRIEF_SECONDS, _MOST_LENGTHENING = 1.5, 2.5
# A pause between two actions takes two changes where going straight on takes one, so each costs only this share.
_IDLE_COST = 0.65
# However long actions last, a few seconds of sure evidence can interrupt one.
MOST_COST = 10.0
# No single tick is surer than this, so that one glitch cannot buy a bout.
_LEAST_EVIDENCE = -6.0
# A bout begins only where its action is nearly the likeliest, or one tick of a brief action would be a cheap way
# from one long action to another.
_ENTRY_GAP = 2.5
_FIRST_GUESS_SECONDS = 2.0
_LONGEST_RATIO = 4.0
_PACE_ROUNDS, _PACE_SETTLED = 8, 1.1
# The pace is read from at most so many excerpts of so many ticks.
_PACE_EXCERPTS, _PACE_TICKS = 40, 600
# For a model that does not know how long its actions last.
USUAL_BOUT_SECONDS = 15.0


def viterbi(evidence: np.ndarray, costs: np.ndarray, entry_gap: float = np.inf) -> np.ndarray:
    """The path through (ticks, classes) with the most evidence less `costs[from, to]` of its changes.

    It changes to a class only at a tick where that is within `entry_gap` of the best.
    """
    costs = np.ascontiguousarray(costs.T)
    enterable = evidence >= evidence.max(axis=1, keepdims=True) - entry_gap
    best = np.empty(evidence.shape)
    best[0] = evidence[0]
    for tick in range(1, len(evidence)):
        before = best[tick - 1]
        best[tick] = np.where(enterable[tick], (before - costs).max(axis=1), before) + evidence[tick]
    path = np.empty(len(evidence), int)
    path[-1] = action = best[-1].argmax()
    for tick in range(len(evidence) - 1, 0, -1):
        if enterable[tick, action]:
            action = (best[tick - 1] - costs[action]).argmax()
        path[tick - 1] = action
    return path


def decode(
    stretches: Sequence[np.ndarray],
    tick_seconds: float,
    bout_seconds: np.ndarray,
    known: Sequence[np.ndarray] = (),
    most_cost: float = MOST_COST,
    idle: int | None = None,
) -> list[np.ndarray]:
    """A class for each tick of each stretch of log-probabilities.

    `bout_seconds` is how long each class lasted in the sources; how much shorter bouts are here is
    worked out from these stretches. Ticks whose `known` class is not -1 keep it.
    `idle` is the class that was learned from the time between actions, if any.
    """
    evidence = [np.maximum(stretch, _LEAST_EVIDENCE) for stretch in stretches]
    for own, classes in zip(evidence, known, strict=False):
        rows = np.flatnonzero(classes >= 0)
        own[rows] = -np.inf
        own[rows, classes[rows]] = 0
    least = min(float(np.median(bout_seconds)), _BRIEF_SECONDS)
    bout_seconds = np.clip(least, bout_seconds, _MOST_LENGTHENING * bout_seconds)
    usual = np.minimum.outer(bout_seconds, bout_seconds) * (1 - np.eye(len(bout_seconds)))
    if idle is not None:
        usual[idle] *= _IDLE_COST
        usual[:, idle] *= _IDLE_COST

    def costs(pace: float) -> np.ndarray:
        return np.minimum(_COST_PER_SECOND * pace * usual, most_cost) / tick_seconds

    excerpts = [own[first : first + _PACE_TICKS] for own in evidence for first in range(0, len(own), _PACE_TICKS)]
    excerpts = excerpts[:: len(excerpts) // _PACE_EXCERPTS + 1]
    # From below: too high a cost hides the very changes that would lower it.
    pace = min(1.0, _FIRST_GUESS_SECONDS / float(np.median(bout_seconds)))
    for _ in range(_PACE_ROUNDS):
        if pace == 1:
            break
        paths = [viterbi(own, costs(pace), _ENTRY_GAP) for own in excerpts]
        # Never above the sources': on weak evidence, each rise would hide more changes and call for another.
        found = min(1.0, _pace(paths, bout_seconds / tick_seconds))
        if found < _PACE_SETTLED * pace:
            break
        pace = found
    return [viterbi(own, costs(pace), _ENTRY_GAP) for own in evidence]


def _pace(paths: Sequence[np.ndarray], usual_ticks: np.ndarray) -> float:
    """The length of these bouts over the usual. One usual bout is counted in, as a stretch's ends cut its own short."""
    ratios = [(end - start) / usual_ticks[path[start]] for path in paths for start, end in equal_runs(path)]
    changes, lengths = len(ratios) - len(paths), np.minimum(ratios, _LONGEST_RATIO)
    # Each bout counts by its length, or the fragments that too low a cost leaves would keep it low.
    by_time = np.square(lengths).mean() / lengths.mean() ** 2
    return float(by_time * (lengths.sum() + 1) / (changes + 2))


def bouts_along(
    path: np.ndarray, evidence: np.ndarray, seconds: np.ndarray, extent: tuple[float, float], classes: Sequence[str]
) -> list[Interval]:
    """A stretch's bouts. Each boundary lies where the two actions' evidence crosses, between two ticks."""
    spans, edges = equal_runs(path), [extent[0]]
    for _, after in spans[:-1]:
        lead, lag = evidence[after - 1 : after + 1, path[after - 1]] - evidence[after - 1 : after + 1, path[after]]
        share = lead / (lead - lag) if lead > 0 > lag else 0.5
        edges.append(float(seconds[after - 1] + share * (seconds[after] - seconds[after - 1])))
    edges.append(extent[1])
    return [
        Interval(
            start, end, classes[path[first]], Origin.PREDICTED, float(np.exp(evidence[first:last, path[first]]).mean())
        )
        for (first, last), (start, end) in zip(spans, pairwise(edges), strict=True)
    ]
