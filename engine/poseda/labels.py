"""Each edit to labels is one command, which is saved as it is done and can be undone."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

from poseda.core.recording import FrameSpan, Recording
from poseda.core.timeline import Interval, Origin, erased, named, painted, within
from poseda.errors import DataError
from poseda.io.lab.book import LabelBook
from poseda.io.lab.catalogue import Catalogue, Entry, clean_name

# From a recording and its stored answers, its new answers.
Change = Callable[[Recording, Sequence[Interval]], Sequence[Interval]]


class Edit:
    """It is worked out from the tables as they are when it is done, so other windows' edits are kept."""

    def __init__(
        self,
        title: str,
        changes: Mapping[str, Change] | None = None,
        recatalogue: Callable[[Catalogue], Catalogue] = lambda catalogue: catalogue,
    ) -> None:
        self.title, self._changes, self._recatalogue = title, changes or {}, recatalogue
        # What doing it took away and put in: answers by recording, and entries by action.
        self.removed: dict[str, list[Interval]] = {}
        self.added: dict[str, list[Interval]] = {}
        self._entries_before: dict[str, Entry | None] = {}
        self._entries_after: dict[str, Entry | None] = {}

    def do(self, book: LabelBook) -> bool:
        """Says whether anything changed."""
        with book.editing(list(self._changes)):
            old, new = book.catalogue.entries, self._recatalogue(book.catalogue).entries
            differing = [name for name in {**old, **new} if old.get(name) != new.get(name)]
            self._entries_before = {name: old.get(name) for name in differing}
            self._entries_after = {name: new.get(name) for name in differing}
            answers = {}
            for name, change in self._changes.items():
                stored = book.stored_answers(name)
                changed = sorted(change(book.recording(name), stored))
                before, after = set(stored), set(changed)
                if before != after:
                    self.removed[name], self.added[name] = sorted(before - after), sorted(after - before)
                    answers[name] = changed
            book.save(answers, self._entries_after)
        return bool(answers or differing)

    def undo(self, book: LabelBook) -> None:
        _patch(book, self.added, self.removed, self._entries_before)

    def redo(self, book: LabelBook) -> None:
        _patch(book, self.removed, self.added, self._entries_after)


def merged_segments(recording: Recording) -> tuple[FrameSpan, ...]:
    """The labels that stand, each as (start, end, action) in frames."""
    return recording.in_frames(recording.standing_labels.bouts)


def _patch(
    book: LabelBook,
    removed: Mapping[str, list[Interval]],
    added: Mapping[str, list[Interval]],
    entries: Mapping[str, Entry | None],
) -> None:
    with book.editing(list(removed)):
        answers = {name: _patched(book.stored_answers(name), removed[name], added[name]) for name in removed}
        book.save(answers, entries)


def _patched(stored: Sequence[Interval], removed: Sequence[Interval], added: Sequence[Interval]) -> list[Interval]:
    """Repeat or reverse an edit, sparing whatever another window has labelled since."""
    layer = _layer(stored)
    still_there = [
        piece
        for gone in _layer(removed)
        for piece in within(layer, gone.start, gone.end)
        if (piece.action, piece.origin) == (gone.action, gone.origin)
    ]
    checks = (_checks(stored) - _checks(removed)) | _checks(added)
    return [*painted(_layer(added), erased(layer, still_there)), *checks]


def _layer(intervals: Iterable[Interval]) -> tuple[Interval, ...]:
    return painted((), (interval for interval in intervals if interval.origin != Origin.CHECK))


def _checks(intervals: Iterable[Interval]) -> set[Interval]:
    return {interval for interval in intervals if interval.origin == Origin.CHECK}


def _on_frames(stroke: Interval, recording: Recording) -> Interval:
    ((start, end, action),) = recording.in_frames([stroke])
    return Interval(max(0, start) / recording.rate, min(len(recording), end) / recording.rate, action, stroke.origin)


def _paint(strokes: Sequence[Interval], recording: Recording, stored: Sequence[Interval]) -> list[Interval]:
    """A stroke with no action leaves time unlabelled: it is kept only where it hides a label of the data's."""
    snapped = [_on_frames(stroke, recording) for stroke in strokes]
    snapped = [stroke for stroke in snapped if stroke.start < stroke.end]
    blanks = [stroke for stroke in _layer(snapped) if not stroke.action]
    hidden = [
        Interval(part.start, part.end, "")
        for blank in blanks
        for part in within(recording.labels.bouts, blank.start, blank.end)
    ]
    checks = {(check.start, check.end): check for check in (*_checks(stored), *_checks(snapped))}
    return [*painted(erased(_layer(stored), blanks), [*hidden, *named(_layer(snapped))]), *checks.values()]


def label(strokes: Mapping[str, Sequence[Interval]], title: str = "label") -> Edit:
    """Put answers on recordings, by name, over what is there. Their edges move to the nearest frames.

    A check replaces only a check of the same span.
    """
    return Edit(title, {name: partial(_paint, answers) for name, answers in strokes.items()})


def delete(name: str, start: float, end: float) -> Edit:
    return label({name: [Interval(start, end, "")]}, "delete")


def move_edges(name: str, bout: Interval, start: float, end: float) -> Edit:
    """A bout that grows covers its neighbours; one that shrinks leaves unlabelled time."""
    if start >= end:
        raise DataError("A label must start before it ends.")
    return label({name: [Interval(bout.start, bout.end, ""), Interval(start, end, bout.action)]}, "move an edge")


def split(name: str, bout: Interval, seconds: float) -> Edit:
    if not bout.start < seconds < bout.end:
        raise DataError("Put the playhead inside the label to split it.")
    return label({name: [bout._replace(end=seconds), bout._replace(start=seconds)]}, "split")


def merge(name: str, bouts: Sequence[Interval]) -> Edit:
    """One bout with the first's action, from the first to the last."""
    if len(bouts) < 2:
        raise DataError("There is no later label to merge with.")
    return label({name: [Interval(bouts[0].start, bouts[-1].end, bouts[0].action)]}, "merge")


def accept(name: str, predicted: Iterable[Interval], over_labels: bool = False) -> Edit:
    """Make a model's bouts labels: only where there are none, unless `over_labels`."""
    strokes = [bout._replace(origin=Origin.ACCEPTED) for bout in predicted]

    def change(recording: Recording, stored: Sequence[Interval]) -> list[Interval]:
        free = strokes if over_labels else erased(strokes, recording.standing_labels.bouts)
        return _paint(free, recording, stored)

    return Edit("accept", {name: change})


def restore(name: str, start: float, end: float) -> Edit:
    """Take the answers off a span, so that the data's own labels show again."""

    def change(recording: Recording, stored: Sequence[Interval]) -> list[Interval]:
        span = _on_frames(Interval(start, end, ""), recording)
        return [*erased(_layer(stored), [span]), *_checks(stored)]

    return Edit("restore the data's labels", {name: change})


def describe_action(action: str, colour: str = "", key: str = "") -> Edit:
    """Add an action, or set its colour and key."""
    action = clean_name(action)

    def recatalogue(catalogue: Catalogue) -> Catalogue:
        if not catalogue.entry(action).is_current:
            raise DataError(f"{action!r} was renamed to {catalogue.name_of(action)!r}. Use that name, or a new one.")
        return catalogue.with_entry(Entry(action, colour, key))

    return Edit(f"set up {action}", recatalogue=recatalogue)


def forget_action(action: str) -> Edit:
    """Take an action that no label uses off the list."""

    def recatalogue(catalogue: Catalogue) -> Catalogue:
        return Catalogue.of(entry for entry in catalogue.entries.values() if entry != catalogue.entry(action))

    return Edit(f"remove {action}", recatalogue=recatalogue)


def rename_action(book: LabelBook, old: str, new: str) -> Edit:
    """Renaming to another action's name merges them. Rows of files that are not open follow when they are read."""
    new = clean_name(new)

    def change(recording: Recording, stored: Sequence[Interval]) -> list[Interval]:
        return [item._replace(action=new) if item.action.casefold() == old.casefold() else item for item in stored]

    changes = {recording.name: change for recording in book.lab.recordings if recording.answers or recording.checks}
    return Edit(f"rename {old} to {new}", changes, lambda catalogue: catalogue.with_rename(old, new))
