"""Actions along a recording. Labels and predictions are the same kind of thing, and share these types.

Times are seconds from the recording's first frame. A *layer* is a sequence of intervals in order, of which none
overlap.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np

# The action of time in which none of the others is done. Time that nobody looked at has no action at all.
OTHER = "other"

_START = attrgetter("start")
_END = attrgetter("end")


class Origin(StrEnum):
    """Who says so."""

    TYPED = "typed"  # the user, in poseda
    IMPORTED = "imported"  # a manifest, a label file or a file's name
    ACCEPTED = "accepted"  # a model, and the user agreed
    CHECK = "check"  # the user, at a moment drawn at random: scored, and never learned from
    PREDICTED = "predicted"  # a model
    ASSUMED = "assumed"  # one of poseda's defaults, which nobody has confirmed


class Interval(NamedTuple):
    """From `start` up to `end`, `action` is done. An empty action takes away what lies under it."""

    start: float
    end: float
    action: str
    origin: Origin = Origin.TYPED
    confidence: float = 1.0

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2


class Span(Protocol):
    """All that the functions on layers ask of an interval, so that they serve stored rows too."""

    @property
    def start(self) -> float: ...

    @property
    def end(self) -> float: ...

    def _replace(self, *, start: float = ..., end: float = ...) -> Self: ...


AnySpan = TypeVar("AnySpan", bound=Span)


class SegmentRow(NamedTuple):
    """One line of `predict --segments`."""

    start: float
    end: float
    action: str
    confidence: float


class Share(NamedTuple):
    """One line of a time budget."""

    action: str
    seconds: float
    share: float  # of the time that has an action
    bouts: int


@dataclass(frozen=True)
class Timeline:
    """What is done when in one recording, and which parts of it someone has looked through.

    Attributes:
        bouts: A layer of actions.
        reviewed: A layer of `other` that lies under the bouts. Where someone has looked, time without a bout is idle;
            elsewhere it is unknown.
    """

    bouts: tuple[Interval, ...] = ()
    reviewed: tuple[Interval, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.bouts or self.reviewed)

    def bout_at(self, seconds: float) -> Interval | None:
        return interval_at(self.bouts, seconds)

    def over(self, under: "Timeline") -> "Timeline":
        """This timeline wherever it says something, and `under` elsewhere."""
        return Timeline(named(painted(under.bouts, self.bouts)), named(painted(under.reviewed, self.reviewed)))

    def with_idle_time(self) -> Self:
        """With a bout of `other` wherever someone has looked and named no action."""
        return replace(self, bouts=painted(named(self.reviewed), named(self.bouts)))

    def renamed(self, names: Mapping[str, str]) -> Self:
        return replace(self, bouts=renamed(self.bouts, names))

    def excerpt(self, start: float, end: float) -> "Timeline":
        """The part between two times, on a clock that starts with it."""
        return Timeline(
            shifted(within(self.bouts, start, end), -start), shifted(within(self.reviewed, start, end), -start)
        )

    def segments(self) -> list[SegmentRow]:
        """The bouts in order, each as (start, end, action, confidence)."""
        return [SegmentRow(bout.start, bout.end, bout.action, bout.confidence) for bout in self.bouts]

    def budget(self) -> list[Share]:
        """Each action's (action, seconds, share, bouts), the longest first."""
        return budget_of([self.bouts])


@dataclass(frozen=True, eq=False, kw_only=True)
class Prediction(Timeline):
    """A model's timeline, with the unsmoothed windows that it was decoded from. Tracking gaps are left blank.

    Attributes:
        classes: The model's actions.
        start, end: (windows,) seconds, in order.
        probabilities: (windows, classes).
    """

    classes: tuple[str, ...]
    start: np.ndarray
    end: np.ndarray
    probabilities: np.ndarray

    @property
    def actions(self) -> list[str]:
        """The likeliest action of each window."""
        return [self.classes[index] for index in self.probabilities.argmax(axis=1)]

    @property
    def centre(self) -> np.ndarray:
        return (self.start + self.end) / 2

    def nearest(self, seconds: float) -> int:
        """The window whose centre is nearest."""

        def centre_of(window: int) -> float:
            return (self.start[window] + self.end[window]) / 2

        after = bisect_right(range(len(self.start)), seconds, key=centre_of)
        neighbours = range(max(after - 1, 0), min(after + 1, len(self.start)))
        return min(neighbours, key=lambda window: abs(centre_of(window) - seconds))


def budget_of(layers: Iterable[Sequence[Interval]]) -> list[Share]:
    """The time budget of several recordings, the longest first. A bout that a tracking gap interrupts counts once."""
    lengths: dict[str, list[float]] = {}
    for layer in layers:
        for action, parts in groupby(layer, attrgetter("action")):
            lengths.setdefault(action, []).append(sum(part.seconds for part in parts))
    total = sum(map(sum, lengths.values()))
    shares = [Share(action, sum(bouts), sum(bouts) / total, len(bouts)) for action, bouts in lengths.items()]
    return sorted(shares, key=lambda share: -share.seconds)


def touching(layer: Sequence[Span], start: float, end: float) -> slice:
    """Where in a layer the intervals that overlap a span are."""
    return slice(bisect_right(layer, start, key=_END), bisect_left(layer, end, key=_START))


def within(layer: Sequence[AnySpan], start: float, end: float) -> tuple[AnySpan, ...]:
    """The layer, cut to a span."""
    found = list(layer[touching(layer, start, end)])
    if found:
        found[0] = found[0]._replace(start=max(found[0].start, start))
        found[-1] = found[-1]._replace(end=min(found[-1].end, end))
    return tuple(found)


def interval_at(layer: Sequence[Interval], seconds: float) -> Interval | None:
    place = bisect_right(layer, seconds, key=_END)
    if place < len(layer) and layer[place].start <= seconds:
        return layer[place]
    return None


def named(layer: Iterable[Interval]) -> tuple[Interval, ...]:
    """Without the intervals that have no action."""
    return tuple(interval for interval in layer if interval.action)


def renamed(layer: Iterable[Interval], names: Mapping[str, str]) -> tuple[Interval, ...]:
    """With the new name of each action that has one."""
    return tuple(part._replace(action=names[part.action]) if part.action in names else part for part in layer)


def shifted(layer: Iterable[Interval], seconds: float) -> tuple[Interval, ...]:
    return tuple(part._replace(start=part.start + seconds, end=part.end + seconds) for part in layer)


def painted(layer: Iterable[AnySpan], strokes: Iterable[AnySpan]) -> tuple[AnySpan, ...]:
    """Each stroke covers what was there, earlier strokes included."""
    result = list(layer)
    for stroke in strokes:
        if not stroke.start < stroke.end:
            continue
        if result and stroke.start < result[-1].end:
            _replace_span(result, stroke.start, stroke.end, [stroke])
        else:
            result.append(stroke)
    return tuple(result)


def erased(layer: Iterable[AnySpan], spans: Iterable[Span]) -> tuple[AnySpan, ...]:
    result = list(layer)
    for span in spans:
        if span.start < span.end:
            _replace_span(result, span.start, span.end, [])
    return tuple(result)


def _replace_span(layer: list[AnySpan], start: float, end: float, content: list[AnySpan]) -> None:
    place = touching(layer, start, end)
    covered = layer[place]
    if covered and covered[0].start < start:
        content = [covered[0]._replace(end=start), *content]
    if covered and covered[-1].end > end:
        content = [*content, covered[-1]._replace(start=end)]
    layer[place] = content


def joined(layer: Iterable[Interval]) -> tuple[Interval, ...]:
    """With neighbours of one action made one. It keeps the first's origin, and their mean confidence."""
    result: list[Interval] = []
    for interval in layer:
        if result and result[-1].action == interval.action and result[-1].end >= interval.start:
            earlier = result.pop()
            weight = interval.seconds / (interval.end - earlier.start)
            confidence = earlier.confidence + weight * (interval.confidence - earlier.confidence)
            interval = earlier._replace(end=interval.end, confidence=confidence)
        result.append(interval)
    return tuple(result)


def overlaid(predicted: Iterable[Interval], labels: Iterable[Interval]) -> tuple[Interval, ...]:
    """Predicted bouts with labels standing over them. A label of no action leaves a blank."""
    return joined(named(painted(predicted, labels)))
