"""From noisy per-window predictions to labels worth training on. Nothing here sees a scored label."""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax, softmax

from poseda.core.frames import equal_runs
from poseda.learn.decode import MOST_COST, decode

# A brief bout that is missed teaches less wrongly than a long one broken by mistakes, so changes may cost more here.
_MOST_COST = 4 * MOST_COST
_TEMPERATURE = 1 / 3
_MAX_CORRECTION = 3.0
_CORRECTION_ROUNDS = 30
# A class under this share of its usual time is taken to be absent, and one over this many times the median, dominant.
_ABSENCE, _DOMINANCE = 0.1, 3.0
# Idle time is learned only where it has this chance, or in its surer half if that is less.
_CLEARLY_IDLE = 0.7


def find_bouts(
    evidence: np.ndarray,
    recordings: Sequence[slice],
    tick_seconds: float,
    bout_seconds: np.ndarray,
    known: np.ndarray,
    idle: int | None = None,
) -> list[slice]:
    """The rows of each decoded bout. All of a person's recordings say together how long their actions last."""
    paths = decode(
        [evidence[rows] for rows in recordings],
        tick_seconds,
        bout_seconds,
        [known[rows] for rows in recordings],
        _MOST_COST,
        idle,
    )
    return [
        slice(rows.start + start, rows.start + end)
        for rows, path in zip(recordings, paths, strict=True)
        for start, end in equal_runs(path)
    ]


def pool(evidence: np.ndarray, bouts: Sequence[slice]) -> np.ndarray:
    """Each window gets the mean evidence of its bout."""
    pooled = np.empty_like(evidence)
    for rows in bouts:
        pooled[rows] = evidence[rows].mean(axis=0)
    return log_softmax(pooled, axis=1)


def surest(pooled: np.ndarray, labels: np.ndarray, share: float) -> np.ndarray:
    """The windows whose bouts fit their label best: at least this share of each action's."""
    actions = labels.argmax(axis=1)
    fit, chosen = pooled[np.arange(len(pooled)), actions], np.zeros(len(pooled), bool)
    for own in (actions == action for action in np.unique(actions)):
        chosen[own] = fit[own] >= np.quantile(fit[own], 1 - share, method="lower")
    return chosen


def clearly_idle(chances: np.ndarray) -> np.ndarray:
    """Of the windows labelled idle, by their own chance of it. The rest may be a brief action that decoding missed,
    and training on them would erase what the model sees of it.
    """
    return chances >= min(_CLEARLY_IDLE, np.median(chances))


def _estimated_prior(shares: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """In proportion only. A model in a new domain over-predicts some classes and starves others.

    The geometric mean of the predicted and the usual shares feeds a starved class, but leaves an absent one near
    zero. A share far above the usual is no mistake but what the person mostly does, and that excess is kept.
    """
    ratios = shares / usual
    excess = np.maximum(shares - _DOMINANCE * np.median(ratios[ratios > _ABSENCE]) * usual, 0)
    flattened = np.sqrt((shares - excess) * usual + 1e-12)
    return flattened + excess * flattened.sum() / (1 - excess.sum())


def assign(log_probabilities: np.ndarray, prior: str, usual: np.ndarray) -> np.ndarray:
    """Sharp soft labels whose class shares follow a prior. `usual` are the sources' shares."""
    logits = log_probabilities / _TEMPERATURE
    labels = softmax(logits, axis=1)
    if prior == "off":
        return labels
    wanted, limit = np.ones(labels.shape[1]), np.inf
    if prior == "estimated":
        wanted, limit = _estimated_prior(labels.mean(axis=0), usual / usual.sum()), _MAX_CORRECTION
    correction = np.zeros(labels.shape[1])
    for _ in range(_CORRECTION_ROUNDS):
        correction = (correction + np.log(wanted / wanted.sum() / (labels.mean(axis=0) + 1e-12))).clip(-limit, limit)
        labels = softmax(logits + correction, axis=1)
    return labels
