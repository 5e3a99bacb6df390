"""Edits to a lab's labels. Each is saved as it is done, and can be undone. Times are seconds.

Example:
    book = LabelBook(load_lab("lab"))
    edit = label({"P1/shift.trc": [Interval(12.4, 15.0, "lifting")]})
    edit.do(book)
    edit.undo(book)
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import cast

from poseda.core.lab import StrayLabels
from poseda.core.recording import FrameSpan, Recording
from poseda.core.spelling import name_key
from poseda.core.timeline import Interval, Origin, erased, within
from poseda.errors import DataError
from poseda.io.lab.book import LabelBook
from poseda.io.lab.catalogue import ActionEntry, Catalogue, clean_name
from poseda.io.lab.store import (
    ANSWER,
    DECIMALS,
    FINISHED,
    REPETITION,
    REVIEWED,
    UNREVIEWED,
    VIDEO,
    Fact,
    Owner,
    Unmatched,
    by_layer,
    in_layer,
    settled,
)

# From the book and one owner's stored facts, that owner's new facts. Later ones stand over earlier ones.
Change = Callable[[LabelBook, Sequence[Fact]], Sequence[Fact]]


class Edit:
    """One step that can be undone. It is worked out from the tables as they are, so other windows' edits are kept."""

    def __init__(
        self,
        title: str,
        changes: Mapping[Owner, Change] | None = None,
        recatalogue: Callable[[LabelBook], Catalogue] = lambda book: book.catalogue,
    ) -> None:
        self.title = title
        self._changes = changes or {}
        self._recatalogue = recatalogue
        self._removed: dict[Owner, list[Fact]] = {}
        self._added: dict[Owner, list[Fact]] = {}
        self._entries_before: dict[str, ActionEntry | None] = {}
        self._entries_after: dict[str, ActionEntry | None] = {}

    def do(self, book: LabelBook) -> bool:
        """Says whether anything changed."""
        with book.editing(self._changes):
            old = book.catalogue.entries
            new = self._recatalogue(book).entries
            differing = [key for key in {**old, **new} if old.get(key) != new.get(key)]
            self._entries_before = {key: old.get(key) for key in differing}
            self._entries_after = {key: new.get(key) for key in differing}
            self._removed, self._added = _save(book, self._changes, self._entries_after)
        return bool(self._added or differing)

    # Both note afresh what they take away, since the user may have commented on those rows in the meantime.

    def undo(self, book: LabelBook) -> None:
        with book.editing(self._added):
            self._entries_after = {key: book.catalogue.entries.get(key) for key in self._entries_after}
            changes = {owner: partial(_swap, self._added[owner], self._removed[owner]) for owner in self._added}
            self._added, self._removed = _save(book, changes, self._entries_before)

    def redo(self, book: LabelBook) -> None:
        with book.editing(self._added):
            changes = {owner: partial(_swap, self._removed[owner], self._added[owner]) for owner in self._added}
            self._removed, self._added = _save(book, changes, self._entries_after)


def _save(
    book: LabelBook, changes: Mapping[Owner, Change], entries: Mapping[str, ActionEntry | None]
) -> tuple[dict[Owner, list[Fact]], dict[Owner, list[Fact]]]:
    """Returns the facts that went, and those that came."""
    saved, removed, added = {}, {}, {}
    for owner, change in changes.items():
        before = book.facts(owner)
        after = settled(change(book, before))
        gone, new = _differences(before, after)
        if commented := [fact for fact in gone if fact.comments]:
            after = tuple(_with_comments(fact, commented) if fact in new else fact for fact in after)
            gone, new = _differences(before, after)
        if gone or new:
            saved[owner] = after
            removed[owner] = sorted(gone)
            added[owner] = sorted(new)
    book.save(saved, entries)
    return removed, added


def _differences(before: Sequence[Fact], after: Sequence[Fact]) -> tuple[set[Fact], set[Fact]]:
    old, new = set(before), set(after)
    return old - new, new - old


def _with_comments(fact: Fact, commented: Sequence[Fact]) -> Fact:
    """A label keeps the user's comments when it gets other edges, or another action."""
    for earlier in in_layer(commented, fact.layer):
        has_same_span = (fact.start, fact.end) == (earlier.start, earlier.end)
        overlaps = earlier.start < fact.end and fact.start < earlier.end
        if has_same_span or (overlaps and fact.action == earlier.action):
            return fact._replace(comments=fact.comments or earlier.comments)
    return fact


def _swap(going: Sequence[Fact], coming: Sequence[Fact], book: LabelBook, stored: Sequence[Fact]) -> list[Fact]:
    """Repeat or reverse an edit, sparing whatever another window has labelled since."""
    kept: list[Fact] = []
    for layer, facts in by_layer(stored).items():
        still_there = [
            piece
            for gone in in_layer(going, layer)
            for piece in within(facts, gone.start, gone.end)
            if (piece.action, piece.origin) == (gone.action, gone.origin)
        ]
        kept += erased(facts, still_there)
    return [*coming, *kept]


def _cleared(facts: Sequence[Fact], layer: str, spans: Iterable[Fact]) -> list[Fact]:
    """Without what one layer has in these spans."""
    layers = by_layer(facts)
    layers[layer] = list(erased(layers[layer], spans))
    return list(chain.from_iterable(layers.values()))


def _on_frames(recording: Recording, start: float, end: float, action: str = "", origin: str = Origin.TYPED) -> Fact:
    """Its edges move to the nearest frames of the recording, so it may be left with no length."""
    first, last = (round(min(max(edge, 0.0), recording.seconds) * recording.rate) for edge in (start, end))
    return Fact(first / recording.rate, last / recording.rate, action, origin)


def _paint(name: str, strokes: Sequence[Interval], book: LabelBook, stored: Sequence[Fact]) -> list[Fact]:
    """A stroke with no action leaves time unlabelled: it is kept only where it hides a label of the data's."""
    recording = book.recording(name)
    actions = {action: book.spelled(action) for action in {stroke.action for stroke in strokes}}
    facts = settled([_on_frames(recording, s.start, s.end, actions[s.action], s.origin) for s in strokes])
    blanks = [fact for fact in in_layer(facts, ANSWER) if not fact.action]
    hiding = [
        Fact(hidden.start, hidden.end, "", Origin.TYPED)
        for blank in blanks
        for hidden in within(recording.labels.bouts, blank.start, blank.end)
    ]
    return [*_cleared(stored, ANSWER, blanks), *hiding, *(fact for fact in facts if fact.action)]


def merged_segments(recording: Recording) -> tuple[FrameSpan, ...]:
    """The labels that stand, each as (start, end, action) in frames."""
    return recording.in_frames(recording.standing_labels.bouts)


def label(strokes: Mapping[str, Sequence[Interval]], title: str = "label") -> Edit:
    """Put answers and checks on recordings, by name, over what is there. Their edges move to the nearest frames.

    An interval with no action leaves its time unlabelled. Checks and answers never cover one another.
    """
    return Edit(title, {name: partial(_paint, name, intervals) for name, intervals in strokes.items()})


def accept(name: str, predicted: Iterable[Interval]) -> Edit:
    """Make a model's bouts labels, wherever there are none."""
    strokes = [bout._replace(origin=Origin.ACCEPTED) for bout in predicted]

    def change(book: LabelBook, stored: Sequence[Fact]) -> list[Fact]:
        free = erased(strokes, book.recording(name).standing_labels.bouts)
        return _paint(name, free, book, stored)

    return Edit("accept", {name: change})


def restore(name: str, start: float, end: float) -> Edit:
    """Take the answers off a span, so that the data's labels show again."""

    def change(book: LabelBook, stored: Sequence[Fact]) -> list[Fact]:
        return _cleared(stored, ANSWER, [_on_frames(book.recording(name), start, end)])

    return Edit("restore the data's labels", {name: change})


def mark_reviewed(name: str, start: float = 0.0, end: float = math.inf, reviewed: bool = True) -> Edit:
    """Say that a span, or the whole recording, was looked through: time in it that has no label is idle.

    With `reviewed=False` that time is unknown again, also where poseda had assumed that it was idle.
    """

    def change(book: LabelBook, stored: Sequence[Fact]) -> list[Fact]:
        recording = book.recording(name)
        span = _on_frames(recording, start, end, origin=REVIEWED if reviewed else UNREVIEWED)
        if reviewed or recording.labels.bouts:
            return [*stored, span]
        return _cleared(stored, REVIEWED, [span])

    return Edit("mark as looked through" if reviewed else "mark as not looked through", {name: change})


def set_repetitions(name: str, start: float, end: float, repetitions: Iterable[Interval]) -> Edit:
    """Replace the corrected repetitions within a span. With none, they are counted from the motion again."""
    wanted = list(repetitions)

    def change(book: LabelBook, stored: Sequence[Fact]) -> list[Fact]:
        recording = book.recording(name)
        new = [_on_frames(recording, item.start, item.end, item.action, REPETITION) for item in wanted]
        return [*_cleared(stored, REPETITION, [_on_frames(recording, start, end)]), *new]

    return Edit("correct the repetitions", {name: change})


def set_video_offset(name: str, seconds: float) -> Edit:
    """`seconds` is the video's time at the recording's first frame. It is negative if the video starts later."""

    def change(book: LabelBook, stored: Sequence[Fact]) -> list[Fact]:
        end = seconds + book.recording(name).seconds
        offset = Fact(round(seconds, DECIMALS), round(end, DECIMALS), "", VIDEO)
        return [*(fact for fact in stored if fact.layer != VIDEO), offset]

    return Edit("shift the video", {name: change})


def mark_finished(book: LabelBook, subject: str, finished: bool = True) -> Edit:
    """Declare a person's results final, or no longer."""

    def change(recording: Recording, book: LabelBook, stored: Sequence[Fact]) -> list[Fact]:
        others = [fact for fact in stored if fact.layer != FINISHED]
        return [*others, _on_frames(recording, 0.0, math.inf, origin=FINISHED)] if finished else others

    title = f"mark {subject} as finished" if finished else f"mark {subject} as unfinished"
    return Edit(title, {recording.name: partial(change, recording) for recording in book.lab.of(subject)})


def attach_strays(stray: StrayLabels, name: str, shift: float = 0.0) -> Edit:
    """Put stray labels on a recording, under any that it has.

    Args:
        shift: Seconds to add to their times: -5 if the file has lost its first 5 s. Labels that then lie wholly outside
            the recording stay stray.
    """
    owner = cast(Unmatched, stray.key)

    def moved(book: LabelBook, fact: Fact) -> Fact:
        recording = book.recording(name)
        if fact.origin == VIDEO:
            start = round(fact.start - shift, DECIMALS)
            return fact._replace(start=start, end=round(start + recording.seconds, DECIMALS))
        span = _on_frames(recording, fact.start + shift, fact.end + shift)
        return fact._replace(start=span.start, end=span.end)

    def give(book: LabelBook, stored: Sequence[Fact]) -> list[Fact]:
        return [*(moved(book, fact) for fact in book.facts(owner)), *stored]

    def keep_the_rest(book: LabelBook, stored: Sequence[Fact]) -> list[Fact]:
        return [fact for fact in stored if (span := moved(book, fact)).start >= span.end]

    return Edit("attach labels", {name: give, owner: keep_the_rest})


def discard_strays(stray: StrayLabels) -> Edit:
    return Edit("discard labels", {cast(Unmatched, stray.key): lambda book, stored: []})


def describe_action(action: str, colour: str = "", key: str = "") -> Edit:
    """Add an action, or set its colour and key."""
    action = clean_name(action)

    def recatalogue(book: LabelBook) -> Catalogue:
        entry = book.catalogue.entry(action)
        if not entry.is_current:
            raise DataError(f"{action!r} was renamed to {book.spelled(action)!r}. Use that name, or a new one.")
        return book.catalogue.with_entry(entry._replace(action=book.spelled(action), colour=colour, key=key))

    return Edit(f"set up {action}", recatalogue=recatalogue)


def forget_action(action: str) -> Edit:
    """Take an action that no label uses off the list."""
    return Edit(f"remove {action}", recatalogue=lambda book: book.catalogue.without(action))


def rename_action(book: LabelBook, old: str, new: str) -> Edit:
    """Renaming to another action's name merges them. Rows of files that are not open follow when they are read."""
    new = clean_name(new)

    def change(book: LabelBook, stored: Sequence[Fact]) -> list[Fact]:
        return [fact._replace(action=new) if name_key(fact.action) == name_key(old) else fact for fact in stored]

    changes: dict[Owner, Change] = {name: change for name in book.files if book.facts(name)}
    return Edit(f"rename {old} to {new}", changes, lambda book: book.catalogue.with_rename(old, new))
