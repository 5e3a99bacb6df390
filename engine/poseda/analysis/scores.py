"""How right a timeline is. Frames hold class numbers, and -1 where there is none."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from poseda.core.frames import equal_runs
from poseda.core.spelling import name_key
from poseda.core.timeline import Timeline

_LEAST_OVERLAP = 0.5


class Tracks(NamedTuple):
    """The true and the predicted class of one recording's scored frames, in order."""

    true: np.ndarray
    predicted: np.ndarray
    rate: float


class TimelineScores(NamedTuple):
    frame_accuracy: float
    frame_balanced_accuracy: float
    f1_50: float | None  # None if neither timeline has a bout of any action
    edit: float
    # The share of the time that the budget gives to the wrong action.
    budget_error: float


def score_tracks(tracks: Sequence[Tracks], other: int) -> TimelineScores:
    """Of one person's recordings. Frames count by their duration; bouts of `other` are not counted."""
    true = np.concatenate([track.true for track in tracks]).astype(int)
    predicted = np.concatenate([track.predicted for track in tracks]).astype(int)
    seconds = np.concatenate([np.full(len(track.true), 1 / track.rate) for track in tracks])
    size = max(true.max(), predicted.max()) + 1
    true_time = np.bincount(true, seconds, size)
    right_time = np.bincount(true, seconds * (true == predicted), size)
    predicted_time = np.bincount(predicted[predicted >= 0], seconds[predicted >= 0], size)
    pairs = [(_bouts(track.true, other), _bouts(track.predicted, other)) for track in tracks]
    counted = sum(len(wanted) + len(found) for wanted, found in pairs)
    longer = sum(max(len(wanted), len(found)) for wanted, found in pairs)
    edits = sum(edit_distance(wanted[:, 2], found[:, 2]) for wanted, found in pairs)
    return TimelineScores(
        float(right_time.sum() / true_time.sum()),
        float(np.mean(right_time[true_time > 0] / true_time[true_time > 0])),
        2 * sum(_matches(*pair) for pair in pairs) / counted if counted else None,
        1 - edits / max(longer, 1),
        float(np.maximum(true_time - predicted_time, 0).sum() / true_time.sum()),
    )


def seconds_by_names(pairs: Iterable[tuple[Timeline, Timeline]]) -> dict[tuple[str, str], float]:
    """The time that both timelines of each pair name, by the action in the first and the action in the second."""
    seconds: dict[tuple[str, str], float] = defaultdict(float)
    for pair in pairs:
        edges = np.unique([edge for timeline in pair for bout in timeline.bouts for edge in (bout.start, bout.end)])
        before, after = (_actions_at(timeline, edges[:-1]) for timeline in pair)
        for first, second, length in zip(before, after, np.diff(edges).tolist(), strict=True):
            if first and second:
                seconds[first, second] += length
    return seconds


def changed_share(pairs: Iterable[tuple[Timeline, Timeline]]) -> float | None:
    """Of that time, the share to which they give different actions."""
    seconds = seconds_by_names(pairs)
    changed = sum(length for (first, second), length in seconds.items() if name_key(first) != name_key(second))
    return changed / sum(seconds.values()) if seconds else None


def _actions_at(timeline: Timeline, times: np.ndarray) -> list[str]:
    """Empty where there is no bout."""
    places = np.searchsorted([bout.end for bout in timeline.bouts], times, "right")
    starts = np.array([*(bout.start for bout in timeline.bouts), np.inf])
    actions = np.array([*(bout.action for bout in timeline.bouts), ""])
    return np.where(starts[places] <= times, actions[places], "").tolist()


def _bouts(frames: np.ndarray, other: int) -> np.ndarray:
    """Rows of start, end and class."""
    found = [(start, end, frames[start]) for start, end in equal_runs(frames) if frames[start] not in (-1, other)]
    return np.array(found, int).reshape(-1, 3)


def _matches(wanted: np.ndarray, found: np.ndarray) -> int:
    """Lea et al. 2017: a found bout is right if it overlaps an unmatched one of its action by half their union."""
    matched: set[int] = set()
    for start, end, action in found.tolist():
        for index in range(np.searchsorted(wanted[:, 1], start, "right"), np.searchsorted(wanted[:, 0], end)):
            low, high, true_action = wanted[index].tolist()
            overlap = (min(end, high) - max(start, low)) / (max(end, high) - min(start, low))
            if true_action == action and overlap >= _LEAST_OVERLAP and index not in matched:
                matched.add(index)
                break
    return len(matched)


def edit_distance(first: np.ndarray, second: np.ndarray) -> int:
    """Levenshtein's, a row of the table at a time."""
    columns = np.arange(len(second) + 1)
    row = columns
    for number, item in enumerate(first, 1):
        row = np.r_[number, np.minimum(row[1:] + 1, row[:-1] + (second != item))]
        row = np.minimum.accumulate(row - columns) + columns
    return int(row[-1])
