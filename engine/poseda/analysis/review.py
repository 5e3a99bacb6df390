"""What to ask the user: the bouts whose answers teach most, and moments drawn at random to check."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from poseda.core.frames import runs_of
from poseda.core.recording import Recording
from poseda.core.timeline import Interval, Prediction

# Nobody watches a longer loop, so only the least sure part of a longer bout is asked about.
_LONGEST_SECONDS = 10.0
_SHORTEST_SECONDS = 0.3
# A question is worth this much of what it was, for each earlier one about the same action.
_REPEAT_WORTH = 0.8


class Suggestion(NamedTuple):
    file: str  # a recording's name
    start: float  # seconds
    end: float
    action: str  # as the model sees it


class Check(NamedTuple):
    file: str
    frame: int


def suggest(timelines: Sequence[tuple[Recording, Prediction]], count: int) -> list[Suggestion]:
    """The best first. Time that has an answer is not asked about, and the data's own labels are not read."""
    asked = Counter(answer.action for recording, _ in timelines for answer in recording.answers.bouts)
    by_action: dict[str, list[tuple[float, Suggestion]]] = {}
    for recording, timeline in timelines:
        for worth, question in _questions(recording, timeline):
            by_action.setdefault(question.action, []).append((worth, question))
    ranked = [
        (worth * _REPEAT_WORTH ** (place + np.log2(1 + asked[action])), question)
        for action, own in by_action.items()
        for place, (worth, question) in enumerate(heapq.nlargest(count, own))
    ]
    return [question for _, question in heapq.nlargest(count, ranked)]


def _questions(recording: Recording, timeline: Prediction) -> Iterator[tuple[float, Suggestion]]:
    answered, centres = recording.frame_mask(recording.answers.bouts), timeline.centre
    for bout in timeline.bouts:
        first, last = round(bout.start * recording.rate), round(bout.end * recording.rate)
        open_frames = np.flatnonzero(~answered[first:last])
        if len(open_frames) < max(_SHORTEST_SECONDS * recording.rate, (last - first) / 2):
            continue
        if len(open_frames) < last - first:
            low, high = max(runs_of(~answered[first:last]), key=lambda run: run[1] - run[0])
            bout = bout._replace(start=(first + low) / recording.rate, end=(first + high) / recording.rate)
        start, end = _least_sure_part(bout, timeline, centres)
        worth = (1 - bout.confidence) * np.sqrt(end - start)
        yield float(worth), Suggestion(recording.name, round(start, 3), round(end, 3), bout.action)


def _least_sure_part(bout: Interval, timeline: Prediction, centres: np.ndarray) -> tuple[float, float]:
    if bout.end - bout.start <= _LONGEST_SECONDS:
        return bout.start, bout.end
    half = _LONGEST_SECONDS / 2
    first, last = np.searchsorted(centres, [bout.start + half, bout.end - half])
    middle = (bout.start + bout.end) / 2
    if first < last and bout.action in timeline.classes:
        middle = float(
            centres[first + timeline.probabilities[first:last, timeline.classes.index(bout.action)].argmin()]
        )
    return middle - half, middle + half


def draw_checks(recordings: Sequence[Recording], count: int, seed: int | None = None) -> list[Check]:
    """Every tracked frame that has no answer is equally likely, so that the share found right is an honest accuracy."""
    free = [np.flatnonzero(item.tracked & ~item.frame_mask([*item.answers.bouts, *item.checks])) for item in recordings]
    ends = np.cumsum([len(frames) for frames in free], dtype=int)
    total = int(ends[-1]) if len(ends) else 0
    checks = []
    for place in np.random.default_rng(seed).choice(total, min(count, total), replace=False):
        index = int(np.searchsorted(ends, place, side="right"))
        checks.append(Check(recordings[index].name, int(free[index][place - ends[index]])))
    return checks
