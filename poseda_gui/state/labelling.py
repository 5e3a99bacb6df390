"""What is marked for labelling, the question in hand, and the edits that can be undone."""

import math
import string
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from poseda import labels
from poseda.core import OTHER, Interval, Origin, Recording, counted, interval_at, joined, name_key, named, painted
from poseda.errors import PosedaError
from poseda.io import LabelBook
from poseda.labels import Edit
from poseda_gui.state.session import Session

# I and O mark in and out, and M goes to the next mistake.
ACTION_KEYS = [*"1234567890", *(letter for letter in string.ascii_uppercase if letter not in "IOM")]
_OTHER_KEY = "0"
_WATCH_MILLISECONDS = 1000
# How much plays on each side of a question.
_CHECK_CONTEXT_SECONDS = 1.5
_STRETCH_CONTEXT_SECONDS = 0.5

Layer = tuple[Interval, ...]


class Span(NamedTuple):
    """Seconds of the open recording. `predicted` is the action, if it is a bout of the predicted lane."""

    start: float
    end: float
    predicted: str = ""


class Question(NamedTuple):
    """A stretch whose proposed bouts the user mends and accepts; or, without a proposal, one frame to check."""

    file: str
    start: float
    end: float
    proposal: Layer = ()

    @property
    def is_check(self) -> bool:
        return not self.proposal


def covered_spans(layer: Sequence[Interval]) -> list[tuple[float, float]]:
    """The time that some intervals cover, as (start, end) pairs that neither touch nor overlap."""
    merged = joined(painted((), (Interval(part.start, part.end, OTHER) for part in layer)))
    return [(part.start, part.end) for part in merged]


class _Step(QUndoCommand):
    """Something that has been done already."""

    def __init__(self, title: str, undo: Callable[[], None], redo: Callable[[], None]) -> None:
        super().__init__(title.replace("&", "&&"))
        self._undo = undo
        self._redo = redo
        self._is_pushed = False

    def redo(self) -> None:
        # Qt calls this as the command is pushed.
        if self._is_pushed:
            self._redo()
        self._is_pushed = True

    def undo(self) -> None:
        self._undo()


class _Place(NamedTuple):
    """Where the user was at an edit, to which undoing it returns."""

    file: str
    question: Question | None
    marked: Span | None
    mark_in: float | None


class Labelling(QObject):
    """An action's key labels whatever is marked: `marked`, `open_span` or `windows`, of which at most one is set.

    Attributes:
        marked: A span of the open recording.
        mark_in: The start of a label that awaits its end.
        windows: Spans of any recordings, by name.
        question: What the review or the random checks are asking.
    """

    marks_changed = Signal()
    question_changed = Signal()
    draft_changed = Signal()
    answered = Signal(object)  # the Question
    passed = Signal(object, int)  # the Question, and whether the user went on (1) or back (-1)
    told = Signal(str)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.session = session
        self.stack = QUndoStack(self)
        self.marked: Span | None = None
        self.mark_in: float | None = None
        self.windows: dict[str, list[tuple[float, float]]] = {}
        self.question: Question | None = None
        self._drafts: dict[Question, Layer] = {}
        self._offered_keys: dict[str, str] = {}
        self._warned: set[str] = set()
        session.dataset_changed.connect(self._data_opened)
        session.recording_changed.connect(self._recording_changed)
        session.clock.moved.connect(self._keep_looping)
        self._watch = QTimer(self, interval=_WATCH_MILLISECONDS)
        self._watch.timeout.connect(self._take_outside_edits)
        self._watch.start()

    @property
    def book(self) -> LabelBook:
        assert self.session.book is not None
        return self.session.book

    @property
    def recording(self) -> Recording:
        assert self.session.recording is not None
        return self.session.recording

    def on_frame(self, seconds: float) -> float:
        """The nearest boundary between two frames of the open recording."""
        recording = self.recording
        return min(max(round(seconds * recording.rate), 0), len(recording)) / recording.rate

    @property
    def now(self) -> float:
        return self.on_frame(self.session.clock.seconds)

    # The labels on screen

    @property
    def stretch(self) -> Question | None:
        """The question in hand, unless it is a check."""
        return self.question if self.question and not self.question.is_check else None

    def draft_of(self, stretch: Question) -> Layer:
        """Its proposal as the user has mended it so far. None of it is a label until it is accepted."""
        draft = self._drafts.get(stretch, stretch.proposal)
        return tuple(bout._replace(action=self.session.styles.name(bout.action)) for bout in draft)

    @property
    def bouts(self) -> Layer:
        """The open recording's labels, under the draft of the stretch in hand."""
        return painted(self.session.bouts, self.draft_of(self.stretch)) if self.stretch else self.session.bouts

    def bout_after(self, edge: float) -> Interval | None:
        """The label of the frame that starts at this time."""
        return interval_at(self.bouts, edge + 0.5 / self.recording.rate)

    def bout_before(self, edge: float) -> Interval | None:
        return interval_at(self.bouts, edge - 0.5 / self.recording.rate)

    def span_of(self, bout: Interval) -> Span:
        return Span(self.on_frame(bout.start), self.on_frame(bout.end))

    @property
    def chosen(self) -> Interval | None:
        """The label that is marked from edge to edge."""
        bout = self.bout_after(self.marked.start) if self.marked else None
        return bout if bout and self.span_of(bout) == self.marked else None

    # Marks

    def mark(self, span: Span | None = None, mark_in: float | None = None) -> None:
        """Mark a span, a start or nothing. A stretch stays in hand, but a check is of its one frame alone."""
        self.marked = span
        self.mark_in = mark_in
        self.windows = {}
        self._set_question(self.stretch)
        self.marks_changed.emit()

    def mark_windows(self, windows: Mapping[str, Sequence[tuple[float, float]]]) -> None:
        """Mark (start, end) seconds of any recordings, by name. They may overlap."""
        self.marked = None
        self.mark_in = None
        self.windows = {
            name: covered_spans([Interval(start, end, OTHER) for start, end in spans])
            for name, spans in windows.items()
        }
        self._set_question(None)
        self.marks_changed.emit()

    @property
    def open_limit(self) -> float:
        """Where the next label after `mark_in` starts."""
        assert self.mark_in is not None
        bouts = self.bouts
        following = bisect_right(bouts, self.mark_in + 0.5 / self.recording.rate, key=attrgetter("start"))
        return self.on_frame(bouts[following].start) if following < len(bouts) else math.inf

    @property
    def open_span(self) -> Span | None:
        """From `mark_in` to the playhead.

        It runs only forwards and stops at the next label, so that no jump of the playhead makes it cover earlier work.
        """
        if self.mark_in is None or self.now <= self.mark_in:
            return None
        return Span(self.mark_in, min(self.now, self.open_limit))

    def set_in(self) -> None:
        self.mark(mark_in=self.now)

    def set_out(self) -> None:
        start = self.marked.start if self.marked else self.mark_in
        if start is None or self.now <= start:
            self.told.emit("Press I where the action starts, then O where it ends.")
        else:
            self.mark(Span(start, self.now))

    def clear(self) -> None:
        """Put the marks and the question aside."""
        self._set_question(None)
        self.mark()

    def stop(self) -> None:
        """Also end a loop, and pause."""
        self.clear()
        self.session.clock.set_playing(False)
        self.session.clock.seek(self.session.clock.seconds)

    # Questions

    def ask(self, question: Question) -> None:
        """Show it and loop it, with its first bout or its one frame marked."""
        self.clear()
        self.session.show_recording(self.book.recording(question.file))
        self.session.clock.load(self.recording.seconds, self._loop_of(question))
        self.session.clock.set_playing(True)
        draft = self.draft_of(question)
        self.marked = self.span_of(draft[0]) if draft else Span(question.start, question.end)
        self._set_question(question)
        self.marks_changed.emit()

    def _set_question(self, question: Question | None) -> None:
        if question != self.question:
            self.question = question
            self.question_changed.emit()

    def _loop_of(self, question: Question) -> tuple[float, float]:
        context = _CHECK_CONTEXT_SECONDS if question.is_check else _STRETCH_CONTEXT_SECONDS
        return max(question.start - context, 0.0), min(question.end + context, self.recording.seconds)

    def _keep_looping(self) -> None:
        """Moving the playhead ends a loop, but not within a stretch that is being mended."""
        clock = self.session.clock
        if self.stretch and clock.loop is None:
            start, end = self._loop_of(self.stretch)
            if start <= clock.seconds < end:
                clock.loop = start, end

    def accept_stretch(self) -> None:
        """Its draft becomes labels, and its time counts as looked through."""
        stretch = self.stretch
        assert stretch is not None
        draft = self.draft_of(stretch)
        if not draft:
            self.passed.emit(stretch, 1)
            return
        bouts = [
            bout._replace(origin=Origin.ACCEPTED) if bout.origin == Origin.PREDICTED else bout for bout in joined(draft)
        ]
        looked_through = [labels.mark_reviewed(stretch.file, start, end) for start, end in covered_spans(draft)]
        if self.do(*looked_through, labels.label({stretch.file: bouts}, "accept the stretch")):
            self.answered.emit(stretch)

    # Actions and their keys

    @property
    def keys(self) -> dict[str, str]:
        """Each action's key: the user's choice, or else a free one that stays while this data is open."""
        styles = self.session.styles
        chosen = {styles.catalogue.entry(action).key: action for action in styles.actions}
        actions = {key: action for key, action in chosen.items() if key in ACTION_KEYS}
        for action, key in self._offered_keys.items():
            if action in styles.actions and action not in actions.values():
                actions.setdefault(key, action)
        free = [key for key in ACTION_KEYS if key not in actions]
        keyless = [action for action in styles.actions if action not in actions.values()]
        actions |= dict(zip(free, keyless, strict=False))
        self._offered_keys = {action: key for key, action in actions.items()}
        return self._offered_keys

    def free_key(self) -> str:
        taken = set(self.keys.values())
        return next((key for key in ACTION_KEYS if key not in taken), "")

    def listed_action(self, text: str) -> str | None:
        """The action that a typed name stands for, however it is spelled."""
        styles = self.session.styles
        wanted = name_key(styles.name(text))
        return next((action for action in styles.actions if name_key(action) == wanted), None)

    def _describing(self, action: str) -> list[Edit]:
        """A new action is listed, and a key that has been used is stored, so that it means the same tomorrow."""
        styles = self.session.styles
        if action not in styles.actions:
            return [labels.describe_action(action, styles.unused_colour(), self.free_key())]
        entry = styles.catalogue.entry(action)
        key = self.keys.get(action, "")
        return [] if entry.key == key else [labels.describe_action(action, entry.colour, key)]

    # Edits

    @property
    def has_marks(self) -> bool:
        return bool(self.windows or self.marked or self.open_span)

    def apply(self, name: str) -> None:
        """Label what is marked with an action, which may be new."""
        action = self.listed_action(name) or name
        span = self.marked or self.open_span
        if self.windows:
            count = sum(map(len, self.windows.values()))
            if self.do(*self._describing(action), self.labelling_windows(action, f"label {action}")):
                self.mark()
                self.told.emit(f"Labelled {counted(count, 'span')} {action}.")
        elif span is None and self.mark_in is not None:
            self.told.emit("First click or play on to where the bout ends. Ctrl+Z takes the last label back.")
        elif span is None:
            self.told.emit("Mark a bout first: drag along the labels, or press I where it starts.")
        elif (question := self.question) and question.is_check:
            check = Interval(span.start, span.end, action, Origin.CHECK)
            if self.do(*self._describing(action), labels.label({question.file: [check]}, f"check {action}")):
                self.answered.emit(question)
        elif self.paint([Interval(span.start, span.end, action)], f"label {action}", *self._describing(action)):
            self._go_on_from(span.end)

    def labelling_windows(self, action: str, title: str) -> Edit:
        strokes = {name: [Interval(*span, action) for span in spans] for name, spans in self.windows.items()}
        return labels.label(strokes, title)

    def _go_on_from(self, edge: float) -> None:
        """Bouts come one after another, so the next one is made ready: a draft's is chosen, and a new one starts."""
        following = self.bout_after(edge)
        if following is None and edge < self.recording.seconds and not self.stretch:
            self.mark(mark_in=edge)
        elif following and self.stretch and following in self.draft_of(self.stretch):
            self.mark(self.span_of(following))
        else:
            self.mark()

    def paint(self, strokes: Sequence[Interval], title: str, *first: Edit) -> bool:
        """Put bouts over the open recording's labels, or over the draft if they touch it. Says whether that worked.

        Args:
            strokes: Later ones cover earlier ones. One without an action leaves its time unlabelled.
            title: What Undo calls the step.
            first: Edits that belong to the same step.
        """
        stretch = self.stretch
        if stretch is None or not self._touch_draft(strokes, stretch):
            return self.do(*first, labels.label({self.recording.name: strokes}, title))
        if not self.do(*first):
            return False
        before = self.draft_of(stretch)
        after = named(painted(before, strokes))
        undo = partial(self._return_to_draft, stretch, before, self.marked)
        redo = partial(self._return_to_draft, stretch, after, None)
        self._drafts[stretch] = after
        self.stack.push(_Step(title, undo, redo))
        self.draft_changed.emit()
        return True

    def _touch_draft(self, strokes: Sequence[Interval], stretch: Question) -> bool:
        parts: list[Question | Interval] = [stretch, *self.draft_of(stretch)]
        start = min(part.start for part in parts)
        end = max(part.end for part in parts)
        return any(stroke.start <= end and stroke.end >= start for stroke in strokes)

    def _return_to_draft(self, stretch: Question, draft: Layer, marked: Span | None) -> None:
        self._drafts[stretch] = draft
        if self.question != stretch:
            self.ask(stretch)
        self.draft_changed.emit()
        self.mark(marked)

    def do(self, *edits: Edit) -> bool:
        """Do and save edits as one step that can be undone. Says whether none failed."""
        done = []
        succeeded = True
        try:
            for edit in edits:
                if edit.do(self.book):
                    done.append(edit)
        except PosedaError as error:
            self.session.jobs.failed.emit(f"That edit was not made. {error}")
            succeeded = False
        if done:
            place = _Place(self.recording.name, self.question, self.marked, self.mark_in)
            self.stack.push(_Step(done[-1].title, partial(self._undo, done, place), partial(self._redo, done, place)))
        self._publish()
        return succeeded

    def _undo(self, done: Sequence[Edit], place: _Place) -> None:
        """The marks come back too, so that a wrong key costs only Ctrl+Z and the right one."""
        self._replay([edit.undo for edit in reversed(done)])
        if place.question is None:
            self._show(place)
            self.mark(place.marked, place.mark_in)
        elif place.question != self.question:
            self.ask(place.question)

    def _redo(self, done: Sequence[Edit], place: _Place) -> None:
        self._replay([edit.redo for edit in done])
        self._show(place)

    def _replay(self, steps: Sequence[Callable[[LabelBook], None]]) -> None:
        try:
            for step in steps:
                step(self.book)
        except PosedaError as error:
            self.session.jobs.failed.emit(str(error))
        self._publish()

    def _show(self, place: _Place) -> None:
        self.clear()
        if place.file != self.recording.name:
            self.session.show_recording(self.book.recording(place.file))
            self.session.clock.seek(place.marked.start if place.marked else place.mark_in or 0.0)

    def _take_outside_edits(self) -> None:
        if self.session.book and self.book.refresh():
            self._publish()

    def _publish(self) -> None:
        asked = self.session.lab.questions if self.session.lab else ()
        self.session.take_labels()
        for question in self.book.lab.questions:
            if question not in asked:
                self.session.notice.emit(f"{question} Answer under File > People and actions.")
        self._warn()

    def _warn(self) -> None:
        """Each trouble is told once."""
        troubles = set(self.book.problems)
        for problem in troubles - self._warned:
            self.session.jobs.failed.emit(f"Some labels could not be read. {problem}")
        if refusal := self.book.refusal:
            if refusal not in self._warned:
                self.session.notice.emit(f"Your edits are saved in poseda's folder instead. {refusal}")
            troubles.add(refusal)
        self._warned = troubles

    def _data_opened(self) -> None:
        self.stack.clear()
        self._drafts = {}
        self._offered_keys = {OTHER: _OTHER_KEY}
        self._warned = set()
        self.clear()
        # After the window's remarks on the data, which this outranks.
        QTimer.singleShot(0, self, self._warn)

    def _recording_changed(self) -> None:
        if not self.windows:
            self.clear()
