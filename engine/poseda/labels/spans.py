"""Arithmetic on labelled spans. A layer is a sequence of answers, in order, of which none overlap."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from operator import attrgetter

from poseda.core.recording import Answer, Origin, Recording, Segment

_START, _END = attrgetter("start"), attrgetter("end")


def touching(layer: Sequence[Answer], start: float, end: float) -> slice:
    """Where in a layer the answers that overlap a span are."""
    return slice(bisect_right(layer, start, key=_END), bisect_left(layer, end, key=_START))


def within(layer: Sequence[Answer], start: int, end: int) -> list[Answer]:
    """The layer, cut to a span."""
    found = layer[touching(layer, start, end)]
    return [answer._replace(start=max(answer.start, start), end=min(answer.end, end)) for answer in found]


def answer_at(layer: Sequence[Answer], frame: float) -> Answer | None:
    place = bisect_right(layer, frame, key=_END)
    if place < len(layer) and layer[place].start <= frame:
        return layer[place]
    return None


def painted(layer: Iterable[Answer], strokes: Iterable[Answer]) -> list[Answer]:
    """Each stroke covers what was there, earlier strokes included."""
    result = list(layer)
    for stroke in strokes:
        if stroke.start >= stroke.end:
            continue
        if result and stroke.start < result[-1].end:
            _put(result, stroke.start, stroke.end, [stroke])
        else:
            result.append(stroke)
    return result


def erased(layer: Iterable[Answer], spans: Iterable[Answer | Segment]) -> list[Answer]:
    result = list(layer)
    for span in spans:
        if span.start < span.end:
            _put(result, span.start, span.end, [])
    return result


def _put(layer: list[Answer], start: int, end: int, content: list[Answer]) -> None:
    place = touching(layer, start, end)
    covered = layer[place]
    if covered and covered[0].start < start:
        content = [covered[0]._replace(end=start), *content]
    if covered and covered[-1].end > end:
        content = [*content, covered[-1]._replace(start=end)]
    layer[place] = content


def apart(answers: Sequence[Answer]) -> tuple[list[Answer], list[Answer]]:
    """The layer of ordinary answers, in which later ones cover earlier ones; and the checks."""
    layer = painted([], (answer for answer in answers if answer.origin != Origin.CHECK))
    return layer, sorted({answer for answer in answers if answer.origin == Origin.CHECK})


def data_layer(recording: Recording) -> list[Answer]:
    """The labels that came with the data."""
    return painted([], (Answer(start, end, action, Origin.IMPORTED) for start, end, action in recording.segments))


def bouts_of(recording: Recording) -> list[Answer]:
    """The labels that stand, each with its origin."""
    layer, _ = apart(recording.answers)
    if recording.segments:
        layer = painted(data_layer(recording), layer)
    return [bout for bout in layer if bout.action]


def merged_segments(recording: Recording) -> tuple[Segment, ...]:
    """The answers over the data's own labels, without the checks."""
    if not recording.answers:
        return recording.segments
    return tuple(Segment(bout.start, bout.end, bout.action) for bout in bouts_of(recording))


def seconds_by_action(recording: Recording) -> dict[str, float]:
    seconds: dict[str, float] = {}
    for start, end, action, _ in bouts_of(recording):
        seconds[action] = seconds.get(action, 0.0) + (end - start) / recording.rate
    return seconds


def patched(answers: Sequence[Answer], removed: Sequence[Answer], added: Sequence[Answer]) -> list[Answer]:
    """Repeat or reverse an edit, sparing whatever another window has labelled since."""
    layer, checks = apart(answers)
    (removed_layer, removed_checks), (added_layer, added_checks) = apart(removed), apart(added)
    still_there = [
        piece
        for gone in removed_layer
        for piece in within(layer, gone.start, gone.end)
        if (piece.action, piece.origin) == (gone.action, gone.origin)
    ]
    kept_checks = set(checks) - set(removed_checks)
    return [*painted(added_layer, erased(layer, still_there)), *(kept_checks | set(added_checks))]
