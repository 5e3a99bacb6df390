"""A model's predictions along one recording."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np


class Bout(NamedTuple):
    start: float  # seconds
    end: float
    action: str
    confidence: float


class Share(NamedTuple):
    """One line of a time budget."""

    action: str
    seconds: float
    share: float  # of the tracked time
    bouts: int


@dataclass(frozen=True, eq=False)
class Timeline:
    classes: tuple[str, ...]
    # Seconds, a value per window, in order.
    start: np.ndarray
    end: np.ndarray
    probabilities: np.ndarray  # (windows, classes), unsmoothed
    bouts: tuple[Bout, ...]

    @property
    def actions(self) -> list[str]:
        return [self.classes[index] for index in self.probabilities.argmax(axis=1)]

    @property
    def centre(self) -> np.ndarray:
        return (self.start + self.end) / 2

    def nearest(self, seconds: float) -> int:
        """The window whose centre is nearest."""
        after = bisect_right(range(len(self.start)), 2 * seconds, key=lambda row: self.start[row] + self.end[row])
        rows = range(max(after - 1, 0), min(after + 1, len(self.start)))
        return min(rows, key=lambda row: abs(self.start[row] + self.end[row] - 2 * seconds))

    def bout_at(self, seconds: float) -> Bout | None:
        place = bisect_right(self.bouts, seconds, key=attrgetter("end"))
        return self.bouts[place] if place < len(self.bouts) and self.bouts[place].start <= seconds else None

    def segments(self) -> list[Bout]:
        """The decoded bouts, in order. Tracking gaps are left blank."""
        return list(self.bouts)

    def budget(self) -> list[Share]:
        return budget_of([self.bouts])


def budget_of(recordings: Iterable[Sequence[Bout]]) -> list[Share]:
    """The longest first. A bout that a tracking gap interrupts counts once."""
    lengths: dict[str, list[float]] = {}
    for bouts in recordings:
        for action, parts in groupby(bouts, attrgetter("action")):
            lengths.setdefault(action, []).append(sum(bout.end - bout.start for bout in parts))
    total = sum(map(sum, lengths.values()))
    shares = [Share(action, sum(own), sum(own) / total, len(own)) for action, own in lengths.items()]
    return sorted(shares, key=lambda share: -share.seconds)


def overlaid(bouts: Iterable[Bout], over: Sequence[Bout]) -> tuple[Bout, ...]:
    """`over`, in order and apart, covers `bouts`. One of no action leaves a blank."""
    kept = [bout for bout in over if bout.action]
    for bout in bouts:
        start, place = bout.start, bisect_right(over, bout.start, key=attrgetter("end"))
        while place < len(over) and over[place].start < bout.end:
            if start < over[place].start:
                kept.append(bout._replace(start=start, end=over[place].start))
            start, place = over[place].end, place + 1
        if start < bout.end:
            kept.append(bout._replace(start=start))
    return joined(sorted(kept))


def joined(bouts: Iterable[Bout]) -> tuple[Bout, ...]:
    """Bouts of one action that touch, made one."""
    found: list[Bout] = []
    for bout in bouts:
        if found and found[-1].action == bout.action and found[-1].end >= bout.start:
            last = found.pop()
            weight = (bout.end - bout.start) / (bout.end - last.start)
            confidence = last.confidence + weight * (bout.confidence - last.confidence)
            bout = Bout(last.start, bout.end, bout.action, confidence)
        found.append(bout)
    return tuple(found)


def renamed(bouts: Iterable[Bout], names: Mapping[str, str]) -> tuple[Bout, ...]:
    return joined(bout._replace(action=names.get(bout.action, bout.action)) for bout in bouts)
