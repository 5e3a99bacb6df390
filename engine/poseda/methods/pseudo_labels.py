"""From noisy per-window predictions to labels worth training on. Nothing here sees a true label."""

import numpy as np
from scipy.special import log_softmax, softmax

# Predictions this close share frames, and so agree whether or not the action goes on.
_REFERENCE_SECONDS = 2.0
# Less agreement than this may be no more than one session's quirks.
_LEAST_PERSISTENCE = 0.15
_TEMPERATURE = 1 / 3
_MAX_CORRECTION = 3.0
_DOMINANCE = 3.0


class TimeGrid:
    """Windows as slots on each stretch's even clock, so that pooling is a convolution."""

    def __init__(self, stretch: np.ndarray, seconds: np.ndarray, tick: float) -> None:
        self.tick = tick
        order = np.argsort(stretch, kind="stable")
        self.groups = np.split(order, np.flatnonzero(np.diff(stretch[order])) + 1)
        self.slots = [np.rint((seconds[rows] - seconds[rows].min()) / tick).astype(int) for rows in self.groups]
        self.longest = max(int(slots.max()) for slots in self.slots) + 1

    def _laid_out(self, values: np.ndarray, rows: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """Values summed by slot, with the count of windows as a last column."""
        grid = np.zeros((slots.max() + 1, values.shape[1] + 1))
        np.add.at(grid, slots, np.column_stack([values[rows], np.ones(len(rows))]))
        return grid

    def persistence(self, log_probabilities: np.ndarray) -> np.ndarray:
        """By lag, how far predictions agree beyond chance: 1 up to 2 s, 0 once actions have changed."""
        reference = round(_REFERENCE_SECONDS / self.tick)
        if self.longest <= reference + 1:
            return np.ones(self.longest)
        sharp = softmax(2 * log_probabilities, axis=1)
        sums = np.zeros((self.longest, 2))
        for rows, slots in zip(self.groups, self.slots, strict=True):
            grid = self._laid_out(sharp, rows, slots)
            products = _convolve(grid, grid[::-1])[len(grid) - 1 :]
            sums[: len(grid)] += np.column_stack([products[:, :-1].sum(axis=1), products[:, -1]])
        agreement, pairs = sums.T
        # Lags with few pairs are too noisy, and take the value of the nearest that has enough.
        trusted = np.flatnonzero(pairs >= 0.15 * pairs[0])
        excess = np.interp(np.arange(self.longest), trusted, agreement[trusted] / pairs[trusted])
        excess -= np.square(sharp.mean(axis=0)).sum()
        weights = (excess / max(excess[reference], 1e-6)).clip(0, 1)
        weights[: reference + 1] = 1
        weights = np.minimum.accumulate(weights)
        return weights * (weights >= _LEAST_PERSISTENCE)

    def pool(self, log_probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Average each window's evidence with its neighbours', weighted by lag."""
        pooled = np.empty_like(log_probabilities)
        for rows, slots in zip(self.groups, self.slots, strict=True):
            grid = self._laid_out(log_probabilities, rows, slots)
            kernel = np.r_[weights[len(grid) - 1 : 0 : -1], weights[: len(grid)]]
            sums = _convolve(grid, kernel[:, None])[slots + len(grid) - 1]
            pooled[rows] = sums[:, :-1] / sums[:, -1:]
        return log_softmax(pooled, axis=1)


def _convolve(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Column by column, in full."""
    size = len(first) + len(second) - 1
    return np.fft.irfft(np.fft.rfft(first, size, axis=0) * np.fft.rfft(second, size, axis=0), size, axis=0)


def _estimated_prior(shares: np.ndarray) -> np.ndarray:
    """In proportion only. A model in a new domain over-predicts some classes and starves others.

    The square root of the predicted shares feeds a starved class, but leaves an absent one near zero.
    A share far above the usual is no mistake but what the person mostly does, and that excess is kept.
    """
    usual = np.median(shares[shares > 0.1 / len(shares)])
    excess = np.maximum(shares - _DOMINANCE * usual, 0)
    flattened = np.sqrt(shares - excess + 1e-12)
    return flattened + excess * flattened.sum() / (1 - excess.sum())


def assign(log_probabilities: np.ndarray, prior: str) -> np.ndarray:
    """Sharp soft labels whose class shares follow a prior."""
    logits = log_probabilities / _TEMPERATURE
    labels = softmax(logits, axis=1)
    if prior == "off":
        return labels
    wanted = _estimated_prior(labels.mean(axis=0)) if prior == "estimated" else np.ones(labels.shape[1])
    limit = _MAX_CORRECTION if prior == "estimated" else np.inf
    correction = np.zeros(labels.shape[1])
    for _ in range(30):
        correction = (correction + np.log(wanted / wanted.sum() / (labels.mean(axis=0) + 1e-12))).clip(-limit, limit)
        labels = softmax(logits + correction, axis=1)
    return labels
