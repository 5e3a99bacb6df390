"""From evidence at every tick to the likeliest sequence of actions.

Each action is a row of phases that are passed in order. A *state* is one phase of one action, and states are numbered
action by action, so where every action has one phase, states are actions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from poseda.core.frames import equal_runs
from poseda.core.timeline import Interval, Origin
from poseda.learn.recipe import Recipe

# For a model that does not know how long its actions last.
USUAL_BOUT_SECONDS = 15.0
_RULED_OUT = -1e4
# A person's pace is read in at most so many passes, from at most so many excerpts of so many ticks.
_PACE_ROUNDS, _PACE_EXCERPTS, _PACE_TICKS = 4, 40, 1200
# It has settled once a pass raises it by less than this.
_PACE_SETTLED = 1.25


@dataclass(frozen=True, eq=False)
class Decoder:
    """Finds the path of states with the most evidence, less the costs of its durations and changes (Viterbi).

    Attributes:
        tick_seconds: The time from one row of evidence to the next.
        bout_seconds: (actions,) how long each action usually lasts.
        phases: (actions,) how many states each has.
    """

    tick_seconds: float
    bout_seconds: np.ndarray
    phases: np.ndarray
    recipe: Recipe

    @cached_property
    def action_of(self) -> np.ndarray:
        """(states,): each one's action."""
        return np.repeat(np.arange(len(self.phases)), self.phases)

    @cached_property
    def first_states(self) -> np.ndarray:
        return np.cumsum(self.phases) - self.phases

    def by_action(self, logs: np.ndarray) -> np.ndarray:
        """Log-probabilities (ticks, states) summed to (ticks, actions)."""
        return np.log(np.add.reduceat(np.exp(logs), self.first_states, axis=1) + 1e-30)

    def decode(
        self, stretches: Sequence[np.ndarray], known: Sequence[np.ndarray] = (), people: Sequence[int] = ()
    ) -> list[np.ndarray]:
        """A state for each tick of each stretch.

        Args:
            stretches: Log-probabilities, each (ticks, states).
            known: For each stretch, the action that each tick must have, or -1.
            people: A number for each stretch's person, whose stretches say together how long their bouts are.
                By default, all are one person's.
        """
        evidence = [np.maximum(stretch, self.recipe.least_evidence) for stretch in stretches]
        for logs, actions in zip(evidence, known, strict=False):
            logs[(actions[:, None] >= 0) & (actions[:, None] != self.action_of)] = _RULED_OUT
        owners = np.array(people) if len(people) else np.zeros(len(evidence), int)
        paces = np.ones(len(evidence))
        for person in np.unique(owners):
            paces[owners == person] = self._pace([evidence[index] for index in np.flatnonzero(owners == person)])
        return self._best_paths(evidence, paces)

    def _pace(self, evidence: Sequence[np.ndarray]) -> float:
        """The time between one person's changes of action, as a multiple of the usual."""
        # From below, since too high a cost hides the very changes that would lower it.
        pace = self.recipe.first_guess_seconds / float(np.median(self.bout_seconds))
        if pace >= 1:
            return 1.0
        excerpts = [
            logs[first : first + _PACE_TICKS] for logs in evidence for first in range(0, len(logs), _PACE_TICKS)
        ]
        excerpts = excerpts[:: len(excerpts) // _PACE_EXCERPTS + 1]
        for _ in range(_PACE_ROUNDS):
            paths = [self.action_of[path] for path in self._best_paths(excerpts, np.full(len(excerpts), pace))]
            usual_bouts = (self.tick_seconds / self.bout_seconds[np.concatenate(paths)]).sum()
            changes = sum(np.count_nonzero(np.diff(path)) for path in paths)
            # One usual bout is counted in, which keeps a short recording near the usual pace.
            before, pace = pace, min((usual_bouts + 1) / (changes + 1), self.recipe.slowest_pace)
            if not changes or pace < _PACE_SETTLED * before:
                break
        # Within the rounds a margin would raise the pace without end. Between two actions it would merge true bouts,
        # as each has less evidence and must pay for two changes.
        margin = self.recipe.pace_margin * (1 - 2 / len(self.phases))
        return min((1 + margin) * pace, self.recipe.slowest_pace)

    def costs(self, paces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of staying in each state for a tick, of leaving it for the next phase, and of changing action.

        The first two are (states,), and the last is (paces, to action, from action).
        """
        recipe = self.recipe
        # A phase ends by chance, at the rate that gives the action its usual length.
        chance = np.minimum(self.phases / (self.bout_seconds * recipe.evidence_rate), 0.5)
        staying = -np.log1p(-chance) * recipe.evidence_rate * self.tick_seconds
        leaving = -np.log(chance)
        shorter = np.minimum.outer(self.bout_seconds, self.bout_seconds)
        changing = (recipe.change_cost + leaving) * np.maximum(paces[:, None, None] * shorter / recipe.brief_seconds, 1)
        changing[:, np.eye(len(chance), dtype=bool)] = np.inf
        return staying[self.action_of], leaving[self.action_of], changing

    def _best_paths(self, evidence: Sequence[np.ndarray], paces: np.ndarray) -> list[np.ndarray]:
        """All stretches advance together, the longest first, so that a tick costs one pass for all of them."""
        if not evidence:
            return []
        lengths = np.array([len(logs) for logs in evidence])
        order = np.argsort(-lengths, kind="stable")
        starts = (np.cumsum(lengths) - lengths)[order]
        still_running = len(lengths) - np.searchsorted(np.sort(lengths), np.arange(lengths.max()), "right")
        staying, leaving, changing = self.costs(paces[order])
        logs = np.concatenate(evidence)
        likeliest = np.maximum.reduceat(logs, self.first_states, axis=1)
        barred = likeliest < likeliest.max(axis=1, keepdims=True) - self.recipe.entry_gap
        logs = logs * (self.recipe.evidence_rate * self.tick_seconds)
        states, firsts = np.arange(len(self.action_of)), self.first_states
        lasts = firsts + self.phases - 1
        came_from = np.empty(logs.shape, np.int16)
        scores = logs[starts].astype(float)
        for tick, count in enumerate(still_running[1:], 1):
            rows, best = starts[:count] + tick, scores[:count]
            stayed = best - staying
            moved = (best - leaving)[:, states - 1]
            entries = best[:, None, lasts] - changing[:count]
            moved[:, firsts] = np.where(barred[rows], -np.inf, entries.max(axis=2))
            origins = np.tile(states - 1, (count, 1))
            origins[:, firsts] = lasts[entries.argmax(axis=2)]
            came_from[rows] = np.where(moved > stayed, origins, states)
            scores[:count] = np.maximum(moved, stayed) + logs[rows]
        path = np.empty(len(logs), int)
        current = scores.argmax(axis=1)
        for tick in range(len(still_running) - 1, 0, -1):
            count = still_running[tick]
            rows = starts[:count] + tick
            path[rows] = current[:count]
            current[:count] = came_from[rows, current[:count]]
        path[starts] = current
        return np.split(path, np.cumsum(lengths)[:-1])


def decode(stretches: Sequence[np.ndarray], tick_seconds: float, bout_seconds: np.ndarray) -> list[np.ndarray]:
    """An action for each tick of each stretch of log-probabilities (ticks, actions), where there are no phases."""
    return Decoder(tick_seconds, bout_seconds, np.ones(len(bout_seconds), int), Recipe()).decode(stretches)


def bouts_along(
    path: np.ndarray, evidence: np.ndarray, seconds: np.ndarray, extent: tuple[float, float], classes: Sequence[str]
) -> list[Interval]:
    """A stretch's bouts, from its actions. A boundary lies between two ticks, where the evidence crosses."""
    spans, edges = equal_runs(path), [extent[0]]
    for _, after in spans[:-1]:
        lead, lag = evidence[after - 1 : after + 1, path[after - 1]] - evidence[after - 1 : after + 1, path[after]]
        share = lead / (lead - lag) if lead > 0 > lag else 0.5
        edges.append(float(seconds[after - 1] + share * (seconds[after] - seconds[after - 1])))
    edges.append(extent[1])
    bouts = []
    for (first, last), (start, end) in zip(spans, pairwise(edges), strict=True):
        confidence = float(np.exp(evidence[first:last, path[first]]).mean())
        bouts.append(Interval(start, end, classes[path[first]], Origin.PREDICTED, confidence))
    return bouts
