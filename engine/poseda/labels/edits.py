"""Each edit to labels is one command, which is saved as it is done and can be undone."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

from poseda.core.recording import Answer, Origin, Recording, Segment
from poseda.errors import DataError
from poseda.io.lab.book import LabelBook
from poseda.io.lab.catalogue import Catalogue, Entry, clean_name
from poseda.labels import spans

# From a recording and its stored answers, its new answers.
Change = Callable[[Recording, Sequence[Answer]], Sequence[Answer]]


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
        self.removed: dict[str, list[Answer]] = {}
        self.added: dict[str, list[Answer]] = {}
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


def _patch(
    book: LabelBook,
    removed: Mapping[str, list[Answer]],
    added: Mapping[str, list[Answer]],
    entries: Mapping[str, Entry | None],
) -> None:
    with book.editing(list(removed)):
        answers = {name: spans.patched(book.stored_answers(name), removed[name], added[name]) for name in removed}
        book.save(answers, entries)


def _paint(strokes: Sequence[Answer], recording: Recording, stored: Sequence[Answer]) -> list[Answer]:
    """A stroke with no action leaves time unlabelled: it is kept only where it hides a label of the data's."""
    layer, checks = spans.apart(stored)
    inside = [item._replace(start=max(0, item.start), end=min(len(recording), item.end)) for item in strokes]
    new_layer, new_checks = spans.apart([stroke for stroke in inside if stroke.start < stroke.end])
    own = spans.data_layer(recording)
    blanks = [stroke for stroke in new_layer if not stroke.action]
    hidden = [Answer(part.start, part.end, "") for blank in blanks for part in spans.within(own, *blank[:2])]
    named = [stroke for stroke in new_layer if stroke.action]
    checked = {(check.start, check.end): check for check in (*checks, *new_checks)}
    return [*spans.painted(spans.erased(layer, blanks), [*hidden, *named]), *checked.values()]


def label(strokes: Mapping[str, Sequence[Answer]], title: str = "label") -> Edit:
    """Put answers on recordings, by name, over what is there. A check replaces only a check of the same span."""
    return Edit(title, {name: partial(_paint, answers) for name, answers in strokes.items()})


def delete(name: str, start: int, end: int) -> Edit:
    return label({name: [Answer(start, end, "")]}, "delete")


def move_edges(name: str, bout: Answer, start: int, end: int) -> Edit:
    """A bout that grows covers its neighbours; one that shrinks leaves unlabelled time."""
    if start >= end:
        raise DataError("A label must start before it ends.")
    return label({name: [Answer(bout.start, bout.end, ""), Answer(start, end, bout.action)]}, "move an edge")


def split(name: str, bout: Answer, frame: int) -> Edit:
    if not bout.start < frame < bout.end:
        raise DataError("Put the playhead inside the label to split it.")
    return label({name: [bout._replace(end=frame), bout._replace(start=frame)]}, "split")


def merge(name: str, bouts: Sequence[Answer]) -> Edit:
    """One bout with the first's action, from the first to the last."""
    if len(bouts) < 2:
        raise DataError("There is no later label to merge with.")
    return label({name: [Answer(bouts[0].start, bouts[-1].end, bouts[0].action)]}, "merge")


def accept(name: str, predicted: Iterable[Segment], over_labels: bool = False) -> Edit:
    """Make a model's bouts labels: only where there are none, unless `over_labels`."""
    strokes = [Answer(start, end, action, Origin.ACCEPTED) for start, end, action in predicted]

    def change(recording: Recording, stored: Sequence[Answer]) -> list[Answer]:
        free = strokes if over_labels else spans.erased(strokes, spans.bouts_of(recording))
        return _paint(free, recording, stored)

    return Edit("accept", {name: change})


def restore(name: str, start: int, end: int) -> Edit:
    """Take the answers off a span, so that the data's own labels show again."""

    def change(recording: Recording, stored: Sequence[Answer]) -> list[Answer]:
        layer, checks = spans.apart(stored)
        return [*spans.erased(layer, [Answer(start, end, "")]), *checks]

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

    def change(recording: Recording, stored: Sequence[Answer]) -> list[Answer]:
        return [item._replace(action=new) if item.action.casefold() == old.casefold() else item for item in stored]

    changes = {recording.name: change for recording in book.dataset.recordings if recording.answers}
    return Edit(f"rename {old} to {new}", changes, lambda catalogue: catalogue.with_rename(old, new))
