"""What to ask the user: the stretches whose answers teach most, and moments drawn at random to check.

A question is a stretch of a few neighbouring bouts, whose names and edges the user mends. Neighbours share their
edges, so a stretch costs less than as many single bouts, and it shows the model where one action turns into the next.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from poseda.core.frames import runs_of
from poseda.core.recording import Recording
from poseda.core.timeline import Interval, Prediction, within

BOUTS_IN_STRETCH = 4
# Nobody watches a longer loop, so a stretch holds fewer bouts, or only a part of a long one.
_LONGEST_SECONDS = 15.0
# A stretch that would otherwise be a part of one long bout takes in this much of the next, to show their edge.
_LEAST_PART_SECONDS = 4.0
_SHORTEST_SECONDS = 0.3
# A bout is worth this much less each time that the answers about its action, or its person, double.
_ACTION_DISCOUNT = 0.7
_PERSON_DISCOUNT = 0.7
# A model is often sure and wrong, so even a bout without any doubt is worth something.
_LEAST_DOUBT = 0.1


class Stretch(NamedTuple):
    """A question: some neighbouring bouts of one recording, as the model sees them."""

    file: str
    bouts: tuple[Interval, ...]

    @property
    def start(self) -> float:
        return self.bouts[0].start

    @property
    def end(self) -> float:
        return self.bouts[-1].end


class Check(NamedTuple):
    file: str
    frame: int


def suggest(timelines: Sequence[tuple[Recording, Prediction]], count: int) -> list[Stretch]:
    """At most `count` stretches that do not overlap, the best first.

    It prefers bouts that the model doubts, of actions and people that have few answers. Time that has an answer or
    was looked through is not asked about, and the labels that came with the data are not read.
    """
    answers = [(recording.subject, bout.action) for recording, _ in timelines for bout in recording.answers.bouts]
    by_person = Counter(person for person, _ in answers)
    by_action = Counter(action for _, action in answers)
    candidates = [
        (recording.subject, Stretch(recording.name, bouts))
        for recording, timeline in timelines
        for bouts in _candidates(recording, timeline)
    ]
    if not candidates:
        return []
    people, person_of = np.unique([person for person, _ in candidates], return_inverse=True)
    _, file_of = np.unique([stretch.file for _, stretch in candidates], return_inverse=True)
    starts, ends = np.array([(stretch.start, stretch.end) for _, stretch in candidates]).T
    actions = sorted({bout.action for _, stretch in candidates for bout in stretch.bouts})
    # Each candidate's greatest doubt about each action. A second bout of an action teaches little more.
    doubts = np.zeros((len(candidates), len(actions)))
    for row, (_, stretch) in zip(doubts, candidates, strict=True):
        for bout in stretch.bouts:
            place = actions.index(bout.action)
            row[place] = max(row[place], _LEAST_DOUBT + 1 - bout.confidence)

    chosen: list[Stretch] = []
    is_open = np.ones(len(candidates), bool)
    while len(chosen) < count and is_open.any():
        worth = doubts @ _discounts(_ACTION_DISCOUNT, [by_action[action] for action in actions])
        stretches_of = [by_person[person] / BOUTS_IN_STRETCH for person in people]
        worth *= _discounts(_PERSON_DISCOUNT, stretches_of)[person_of]
        best = int(np.where(is_open, worth, -1).argmax())
        person, stretch = candidates[best]
        chosen.append(stretch)
        by_person[person] += len(stretch.bouts)
        by_action.update(bout.action for bout in stretch.bouts)
        is_open &= (file_of != file_of[best]) | (ends <= stretch.start) | (starts >= stretch.end)
    return chosen


def _discounts(discount: float, counts: Sequence[float]) -> np.ndarray:
    return discount ** np.log2(1 + np.array(counts))


def _candidates(recording: Recording, timeline: Prediction) -> Iterator[tuple[Interval, ...]]:
    """A stretch that begins at each bout, in the time that is tracked and has no answer. Edges lie on frames."""
    rate = recording.rate
    unanswered = recording.tracked & ~recording.frame_mask([*recording.answers.bouts, *recording.training_answers])
    for first, last in runs_of(unanswered):
        bouts = [
            bout._replace(start=round(bout.start * rate) / rate, end=round(bout.end * rate) / rate)
            for bout in within(timeline.bouts, first / rate, last / rate)
        ]
        bouts = [bout for bout in bouts if bout.seconds > 0]
        for place, bout in enumerate(bouts):
            start = bout.start
            if bout.seconds > _LONGEST_SECONDS - _LEAST_PART_SECONDS and place + 1 < len(bouts):
                start = bout.end - round(_LEAST_PART_SECONDS * rate) / rate
            elif bout.seconds > _LONGEST_SECONDS:
                start = round(_least_sure_start(bout, timeline) * rate) / rate
            neighbours = bouts[place : place + BOUTS_IN_STRETCH]
            stretch = within(neighbours, start, start + round(_LONGEST_SECONDS * rate) / rate)
            if stretch[-1].end - start >= _SHORTEST_SECONDS:
                yield stretch


def _least_sure_start(bout: Interval, timeline: Prediction) -> float:
    """Where, within a long bout, the stretch around its least sure window begins."""
    half = _LONGEST_SECONDS / 2
    centres = timeline.centre
    first, last = np.searchsorted(centres, [bout.start + half, bout.end - half])
    if first >= last or bout.action not in timeline.classes:
        return bout.middle - half
    chances = timeline.probabilities[first:last, timeline.classes.index(bout.action)]
    return float(centres[first + chances.argmin()]) - half


def draw_checks(recordings: Sequence[Recording], count: int, seed: int | None = None) -> list[Check]:
    """Every tracked frame that has no answer is equally likely, so that the share found right is an honest accuracy."""
    free = [
        np.flatnonzero(recording.tracked & ~recording.frame_mask([*recording.training_answers, *recording.checks]))
        for recording in recordings
    ]
    ends = np.cumsum([len(frames) for frames in free], dtype=int)
    total = int(ends[-1]) if len(ends) else 0
    checks = []
    for place in np.random.default_rng(seed).choice(total, min(count, total), replace=False):
        index = int(np.searchsorted(ends, place, side="right"))
        checks.append(Check(recordings[index].name, int(free[index][place - ends[index]])))
    return checks
