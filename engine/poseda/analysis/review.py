"""What to ask the user: the stretches whose answers teach most, and moments drawn at random to check.

A question is a stretch of a few neighbouring bouts, whose names and edges the user mends. Neighbours share their
edges, so a stretch costs less than as many single bouts, and it shows the model where one action turns into the next.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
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
# A bout is worth this much less each time that the answers of its kind, or about its person, double.
_KIND_DISCOUNT = 0.2
_PERSON_DISCOUNT = 0.7
# A model is often sure and wrong, so a bout without any doubt is worth half of the most doubtful.
_LEAST_DOUBT = 1.0
# A bout follows another if no more than this lies between them.
_FOLLOWING_SECONDS = 0.5

# A bout's action, after that of the bout that it follows, or after "".
Kind = tuple[str, str]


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

    It prefers the changes of action that are common in the lab and have few answers, since one answer mends all that
    are like it. The most doubtful bouts alone would be the same few mistakes again and again. Time that has an answer
    or was looked through is not asked about, and the labels that came with the data are not read.
    """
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
    # Each candidate's bouts, by the number of their kind. A second bout of one kind teaches little more.
    numbers: dict[Kind, int] = {}
    kinds = np.zeros((len(candidates), BOUTS_IN_STRETCH), int)
    doubts = np.zeros(kinds.shape)
    for row, (_, stretch) in enumerate(candidates):
        last_of_kind = dict(zip(_kinds(stretch.bouts), stretch.bouts, strict=True))
        for place, (kind, bout) in enumerate(last_of_kind.items()):
            kinds[row, place] = numbers.setdefault(kind, len(numbers))
            doubts[row, place] = _LEAST_DOUBT + 1 - bout.confidence
    predicted = Counter(kind for _, timeline in timelines for kind in _kinds(timeline.bouts))
    commonness = np.sqrt([1 + predicted[kind] for kind in numbers])
    by_kind = Counter(kind for recording, _ in timelines for kind in _kinds(recording.answers.bouts))
    by_person = Counter(recording.subject for recording, _ in timelines for _ in recording.answers.bouts)

    chosen: list[Stretch] = []
    is_open = np.ones(len(candidates), bool)
    while len(chosen) < count and is_open.any():
        need = commonness * _discounts(_KIND_DISCOUNT, [by_kind[kind] for kind in numbers])
        stretches_of = [by_person[person] / BOUTS_IN_STRETCH for person in people]
        worth = (doubts * need[kinds]).sum(axis=1) * _discounts(_PERSON_DISCOUNT, stretches_of)[person_of]
        best = int(np.where(is_open, worth, -1).argmax())
        person, stretch = candidates[best]
        chosen.append(stretch)
        by_person[person] += len(stretch.bouts)
        by_kind.update(_kinds(stretch.bouts))
        is_open &= (file_of != file_of[best]) | (ends <= stretch.start) | (starts >= stretch.end)
    return chosen


def _kinds(bouts: Sequence[Interval]) -> list[Kind]:
    kinds = [("", bout.action) for bout in bouts[:1]]
    for earlier, bout in pairwise(bouts):
        kinds.append((earlier.action if bout.start - earlier.end <= _FOLLOWING_SECONDS else "", bout.action))
    return kinds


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
