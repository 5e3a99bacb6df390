"""A model's predictions along one recording."""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np


class Stretch(NamedTuple):
    start: float
    end: float
    action: str
    confidence: float


@dataclass(frozen=True, eq=False)
class Timeline:
    classes: tuple[str, ...]
    # Seconds, a value per window, in order.
    start: np.ndarray
    end: np.ndarray
    probabilities: np.ndarray  # (windows, classes)

    @property
    def actions(self) -> list[str]:
        return [self.classes[index] for index in self.probabilities.argmax(axis=1)]

    @property
    def centre(self) -> np.ndarray:
        return (self.start + self.end) / 2

    def nearest(self, seconds: float) -> int:
        return int(np.abs(self.centre - seconds).argmin())

    def segments(self) -> list[Stretch]:
        """Unsmoothed runs of one predicted action. Overlapping windows part midway between their centres."""
        middles = (self.centre[:-1] + self.centre[1:]) / 2
        starts = np.maximum(self.start, np.r_[-np.inf, middles])
        ends = np.minimum(self.end, np.r_[middles, np.inf])
        pieces = np.cumsum(np.r_[False, starts[1:] > ends[:-1]])
        actions, confidence, found = self.actions, self.probabilities.max(axis=1), []
        for (action, _), group in groupby(range(len(actions)), lambda index: (actions[index], pieces[index])):
            rows = list(group)
            found.append(Stretch(float(starts[rows[0]]), float(ends[rows[-1]]), action, float(confidence[rows].mean())))
        return found
