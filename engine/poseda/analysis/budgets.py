"""Time budgets, corrected by random checks and given with 95% intervals.

Time that has a label is known. The rest is sorted by the action that the timeline gives it, and the checks say how
much of each sort is really which action. This is post-stratification, as in survey sampling.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from poseda.core.recording import Recording
from poseda.core.spelling import folded, listed, natural_key
from poseda.core.text import counted, duration
from poseda.core.timeline import Timeline

_TAIL = 0.025
_SIMULATED_DRAWS = 1000


class BudgetLine(NamedTuple):
    """One action. Shares run from 0 to 1, and the last three are NaN without checks."""

    action: str
    seconds: float  # in the timeline
    share: float  # in the timeline
    corrected: float
    low: float
    high: float


class Estimate(NamedTuple):
    """(actions,) shares, each with its 95% interval."""

    share: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class Budget:
    """How some recordings' time was spent, and how far that can be trusted.

    Attributes:
        lines: The longest first.
        labelled_seconds: Time whose action is known from labels.
        uncertain_seconds: Tracked time without a label, from which checks are drawn.
        predicted: Whether a model has named that time.
        people: How many people's time it holds.
        checks, checks_right: How many checks correct it, and at how many of them the timelines were right.
        checks_to_halve: How many more would halve the widest interval; 0 without checks.
        left_out: The people or sessions that the checks cannot speak for, and whose time is not in this budget.
    """

    lines: tuple[BudgetLine, ...]
    labelled_seconds: float
    uncertain_seconds: float
    predicted: bool
    people: int = 0
    checks: int = 0
    checks_right: int = 0
    checks_to_halve: int = 0
    left_out: tuple[str, ...] = ()

    @property
    def is_exact(self) -> bool:
        """Whether labels cover it all, but for the odd frame."""
        return self.uncertain_seconds <= 0.001 * self.labelled_seconds

    @property
    def status(self) -> str:
        """What the shares rest on, in a sentence or two."""
        uncertain = duration(self.uncertain_seconds)
        if self.checks:
            status = (
                f"Corrected by {counted(self.checks, 'random check')}, with 95% intervals. "
                f"About {self.checks_to_halve:,} more would halve the widest."
            )
            if self.left_out:
                status += f" Left out, for lack of checks: {listed(self.left_out, 6)}."
            return status
        if self.is_exact:
            return "All of this time is labelled, so the shares are as exact as the labels."
        if self.predicted:
            return f"Unchecked: {uncertain} rests on the model alone. Random checks would show how far off it is."
        return f"Unchecked: these are shares of the labelled time alone, and {uncertain} has no label."


class _Tally(NamedTuple):
    """One person's session. The last row of `uncertain` and of `checks` is time that the timeline leaves blank."""

    labelled: np.ndarray  # (actions,) seconds
    uncertain: np.ndarray  # (actions + 1,) seconds, by the timeline's action
    checks: np.ndarray  # (actions + 1, actions) counts, by the timeline's action and the true one


def checked_budget(
    timelines: Sequence[tuple[Recording, Timeline]], predicted: bool, expected: Iterable[str] = ()
) -> Budget:
    """The budget of one person, or of a lab as a whole.

    Args:
        timelines: Each recording with its timeline.
        predicted: Whether the timelines are a model's, with the user's answers over them, or labels alone.
        expected: Actions that get a line even if neither a timeline nor a check has them.
    """
    actions = _actions(timelines, expected)
    sessions: dict[tuple[str, str], list[_Tally]] = {}
    for recording, timeline in timelines:
        sessions.setdefault((recording.subject, recording.session), []).append(
            _tally(recording, timeline, actions, predicted)
        )
    tallies = {name: _summed(parts) for name, parts in sessions.items()}
    if not actions:
        return Budget((), 0.0, sum(float(tally.uncertain.sum()) for tally in tallies.values()), predicted)

    count = int(sum(tally.checks.sum() for tally in tallies.values()))
    left_out: list[tuple[str, str]] = []
    if count and not _could_be_one_draw(list(tallies.values())):
        left_out = [name for name, tally in tallies.items() if tally.uncertain.any() and not tally.checks.any()]
        total = _weighted([tally for name, tally in tallies.items() if name not in left_out])
    else:
        total = _summed(list(tallies.values()))

    seconds = total.labelled + total.uncertain[:-1]
    estimate = estimate_shares(*total) if count else Estimate(*np.full((3, len(actions)), np.nan))
    shares = seconds / max(seconds.sum(), 1e-9)
    lines = [
        BudgetLine(action, *map(float, values))
        for action, *values in zip(actions, seconds, shares, *estimate, strict=True)
    ]
    return Budget(
        lines=tuple(sorted(lines, key=lambda line: -line.seconds)),
        labelled_seconds=float(total.labelled.sum()),
        uncertain_seconds=float(total.uncertain.sum()),
        predicted=predicted,
        people=len({subject for subject, _ in tallies.keys() - left_out}),
        checks=count,
        checks_right=int(sum(np.trace(tally.checks) for tally in tallies.values())),
        checks_to_halve=_checks_to_halve(total, count) if count else 0,
        left_out=tuple(f"{subject} {session}".strip() for subject, session in left_out),
    )


def estimate_shares(labelled: np.ndarray, uncertain: np.ndarray, checks: np.ndarray) -> Estimate:
    """Each action's true share of all the time.

    Args:
        labelled: (actions,) seconds whose action is known.
        uncertain: (actions + 1,) other seconds, by the action that the timeline gives them; the last is for none.
        checks: (actions + 1, actions) counts of random checks in that time, by the timeline's action and the true one.
    """
    truths = checks.sum(axis=0)
    predicted = uncertain / uncertain.sum()
    share = predicted @ _confusion(checks)

    # An action's time is what the timeline rightly gives it, plus what it gives to others. Their two intervals are
    # combined by recovering a variance from each limit (MOVER), which keeps the skew that rare actions need.
    hits = np.diagonal(checks)
    checks_inside = checks.sum(axis=1)[:-1]
    inside = proportion_interval(hits, checks_inside)
    outside = proportion_interval(truths - hits, checks.sum() - checks_inside)
    weight = predicted[:-1]
    centre = weight * inside.share + (1 - weight) * outside.share
    low = centre - np.hypot(weight * (inside.share - inside.low), (1 - weight) * (outside.share - outside.low))
    high = centre + np.hypot(weight * (inside.high - inside.share), (1 - weight) * (outside.high - outside.share))

    limits = share, np.clip(low, 0, share), np.clip(high, share, 1)
    return Estimate(*((labelled + uncertain.sum() * limit) / (labelled.sum() + uncertain.sum()) for limit in limits))


def _confusion(checks: np.ndarray) -> np.ndarray:
    """(actions + 1, actions): of the time that the timeline gives each action, the share that is truly each."""
    truths = checks.sum(axis=0)
    # One imagined check agrees with the timeline, so that an action which no check has met keeps its time.
    counts = checks + np.vstack([np.eye(len(truths)), truths / truths.sum()])
    return counts / counts.sum(axis=1, keepdims=True)


def proportion_interval(hits: np.ndarray, trials: np.ndarray) -> Estimate:
    """Jeffreys' 95% interval, which runs from 0 to 1 without trials.

    As Brown, Cai and DasGupta (2001) advise, one hit alone does not lift the lower limit, nor one miss the upper.
    """
    # Weighted counts can miss zero by a rounding error.
    hits, misses = np.round(hits, 9), np.round(trials - hits, 9)
    share = np.divide(hits, hits + misses, out=np.full(np.shape(hits), 0.5), where=hits + misses > 0)
    low = np.where(hits > 1, scipy.special.betaincinv(hits + 0.5, misses + 0.5, _TAIL), 0)
    high = np.where(misses > 1, scipy.special.betaincinv(hits + 0.5, misses + 0.5, 1 - _TAIL), 1)
    return Estimate(share, low, high)


def _actions(timelines: Sequence[tuple[Recording, Timeline]], expected: Iterable[str]) -> list[str]:
    """With those that only a check has named. The timelines' spelling stands."""
    checked = {check.action for recording, _ in timelines for check in recording.checks if check.action}
    shown = {bout.action for _, timeline in timelines for bout in timeline.bouts}
    return sorted(
        {folded(action): action for action in (*sorted(checked), *expected, *sorted(shown))}.values(), key=natural_key
    )


def _tally(recording: Recording, timeline: Timeline, actions: Sequence[str], predicted: bool) -> _Tally:
    blank = len(actions)
    shown = recording.frame_classes(timeline.bouts, actions)
    shown[shown < 0] = blank
    is_labelled = recording.frame_mask(recording.training_answers) if predicted else shown != blank
    is_uncertain = recording.tracked & ~is_labelled

    places = {folded(action): place for place, action in enumerate(actions)}
    checks = np.zeros((blank + 1, blank))
    for check in recording.checks:
        frame = int(check.middle * recording.rate)
        # A check whose moment has since been labelled says nothing about the rest.
        if check.action and 0 <= frame < len(recording) and is_uncertain[frame]:
            checks[shown[frame], places[folded(check.action)]] += 1
    labelled = np.bincount(shown[is_labelled], minlength=blank + 1)[:blank]
    uncertain = np.bincount(shown[is_uncertain], minlength=blank + 1)
    return _Tally(labelled / recording.rate, uncertain / recording.rate, checks)


def _summed(tallies: Sequence[_Tally]) -> _Tally:
    return _Tally(*(np.sum(parts, axis=0) for parts in zip(*tallies, strict=True)))


def _could_be_one_draw(tallies: Sequence[_Tally]) -> bool:
    """Whether the checks are spread over the sessions as a draw from all of their time might spread them."""
    seconds = np.array([tally.uncertain.sum() for tally in tallies])
    counts = np.array([tally.checks.sum() for tally in tallies])[seconds > 0]
    chances = seconds[seconds > 0] / seconds.sum()
    draws = np.random.default_rng(0).multinomial(int(counts.sum()), chances, _SIMULATED_DRAWS)

    def unevenness(spread: np.ndarray) -> np.ndarray:
        return scipy.special.xlogy(spread, spread / chances).sum(axis=-1)

    return bool(unevenness(counts) <= unevenness(draws).max())


def _weighted(tallies: Sequence[_Tally]) -> _Tally:
    """Each check stands for its session's time. Together they are worth Kish's effective number of checks."""
    checked = [tally for tally in tallies if tally.checks.any()]
    counts = np.array([tally.checks.sum() for tally in checked])
    weights = np.array([tally.uncertain.sum() for tally in checked]) / counts
    weights *= (counts @ weights) / (counts @ weights**2)
    return _summed(tallies)._replace(checks=np.tensordot(weights, [tally.checks for tally in checked], axes=1))


def _checks_to_halve(tally: _Tally, count: int) -> int:
    """Supposing that further checks turn out as these did. It is rounded up to ten."""
    # More checks would also reach the actions that none has met yet.
    expected = tally.checks.sum() * (tally.uncertain / tally.uncertain.sum())[:, None] * _confusion(tally.checks)

    def widest(factor: float) -> float:
        estimate = estimate_shares(tally.labelled, tally.uncertain, factor * expected)
        return float((estimate.high - estimate.low).max())

    goal = widest(1) / 2
    factor = 1.0
    while widest(factor) > goal:
        factor *= 1.05
    return 10 * int(np.ceil(count * (factor - 1) / 10))
