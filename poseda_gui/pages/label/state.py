"""What is being labelled, and the edits that can be undone."""

import string
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from poseda import labels
from poseda.core.text import counted
from poseda.core.timeline import OTHER, Interval, Origin, interval_at, joined, painted
from poseda.errors import PosedaError
from poseda.io.lab.book import LabelBook
from poseda.labels import Edit
from poseda_gui.session import Session

# I and O mark in and out, and M goes to the next mistake.
ACTION_KEYS = [*"1234567890", *(letter for letter in string.ascii_uppercase if letter not in "IOM")]
_OTHER_KEY = "0"
_WATCH_MILLISECONDS = 1000
# How much plays on each side of a moment that is checked.
_CHECK_CONTEXT_SECONDS = 1.5


class Span(NamedTuple):
    """Seconds of the open recording. It has an action if it is a model's bout."""

    start: float
    end: float
    predicted: str = ""


class Question(NamedTuple):
    """A model's bout to agree with or correct; or a check, which is one frame and hides the model's opinion."""

    file: str
    span: Span

    @property
    def is_check(self) -> bool:
        return not self.span.predicted


class _Command(QUndoCommand):
    """Edits that have been done, as one step."""

    def __init__(self, done: Sequence[Edit], replay: Callable[[Sequence[Edit], bool], None]) -> None:
        super().__init__(done[-1].title.replace("&", "&&"))
        self._done, self._replay, self._pushed = done, replay, False

    def redo(self) -> None:
        # Qt calls this as the command is pushed.
        if self._pushed:
            self._replay(self._done, True)
        self._pushed = True

    def undo(self) -> None:
        self._replay(self._done[::-1], False)


class Labelling(QObject):
    marks_changed = Signal()
    question_changed = Signal()
    answered = Signal(object)  # the Question
    passed = Signal(object, int)  # the Question, and whether the user went on (1) or back (-1)
    told = Signal(str)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.session, self.stack = session, QUndoStack(self)
        # At most one of these three is set: a span, a start that awaits its end, or windows by recording.
        self.marked: Span | None = None
        self.mark_in: float | None = None
        self.windows: dict[str, list[tuple[float, float]]] = {}
        # What the marked span is asked about for, if it is.
        self.question: Question | None = None
        self._offered_keys: dict[str, str] = {}
        self._warned: set[str] = set()
        session.dataset_changed.connect(self._data_opened)
        session.recording_changed.connect(self._recording_changed)
        self._watch = QTimer(self, interval=_WATCH_MILLISECONDS)
        self._watch.timeout.connect(self._take_outside_edits)
        self._watch.start()

    @property
    def book(self) -> LabelBook:
        assert self.session.book is not None
        return self.session.book

    @property
    def name(self) -> str:
        assert self.session.recording is not None
        return self.session.recording.name

    @property
    def bouts(self) -> tuple[Interval, ...]:
        """The labels that stand in the open recording."""
        return self.session.recording.standing_labels.bouts if self.session.recording else ()

    @property
    def now(self) -> float:
        return self.on_frame(self.session.clock.seconds)

    def on_frame(self, seconds: float) -> float:
        """The nearest boundary between two frames of the open recording."""
        recording = self.session.recording
        return round(seconds * recording.rate) / recording.rate if recording else 0.0

    @property
    def bout(self) -> Interval | None:
        """The label that is marked from edge to edge."""
        if self.marked is None or self.marked.predicted:
            return None
        found = interval_at(self.bouts, self.marked.start)
        return found if found and found[:2] == self.marked[:2] else None

    @property
    def keys(self) -> dict[str, str]:
        """Each action's key: the user's choice, or else a free one that stays while this data is open."""
        styles = self.session.styles
        chosen = {styles.catalogue.entry(action).key: action for action in styles.actions}
        owners = {key: action for key, action in chosen.items() if key in ACTION_KEYS}
        for action, key in self._offered_keys.items():
            if action in styles.actions and action not in owners.values():
                owners.setdefault(key, action)
        free = [key for key in ACTION_KEYS if key not in owners]
        keyless = [action for action in styles.actions if action not in owners.values()]
        owners |= dict(zip(free, keyless, strict=False))
        self._offered_keys = {action: key for key, action in owners.items()}
        return self._offered_keys

    def free_key(self) -> str:
        taken = set(self.keys.values())
        return next((key for key in ACTION_KEYS if key not in taken), "")

    def mark(self, span: Span | None = None, mark_in: float | None = None) -> None:
        self.marked, self.mark_in, self.windows = span, mark_in, {}
        self._marks_were_set(None)

    def mark_windows(self, windows: dict[str, list[tuple[float, float]]]) -> None:
        self.marked, self.mark_in, self.windows = None, None, {}
        for name, spans in windows.items():
            layer = joined(painted((), (Interval(start, end, OTHER) for start, end in spans)))
            self.windows[name] = [(part.start, part.end) for part in layer]
        self._marks_were_set(None)

    def stop(self) -> None:
        """Clear the marks, end a loop and pause."""
        self.mark()
        self.session.clock.seek(self.session.clock.seconds)
        self.session.clock.set_playing(False)

    def ask(self, question: Question) -> None:
        """Mark it and loop it."""
        recording = self.book.recording(question.file)
        context = _CHECK_CONTEXT_SECONDS if question.is_check else 0.0
        start, end = question.span.start - context, question.span.end + context
        self.session.show_recording(recording, (max(start, 0.0), min(end, recording.seconds)))
        self.session.clock.set_playing(True)
        self.marked, self.mark_in, self.windows = question.span, None, {}
        self._marks_were_set(question)

    def _marks_were_set(self, question: Question | None) -> None:
        before, self.question = self.question, question
        if question != before:
            self.question_changed.emit()
        self.marks_changed.emit()

    def set_in(self) -> None:
        self.mark(mark_in=self.now)

    def set_out(self) -> None:
        start = self.marked.start if self.marked else self.mark_in
        if start is None or start == self.now:
            self.told.emit("Press I where the action starts, then O where it ends.")
        else:
            self.mark(Span(min(start, self.now), max(start, self.now)))

    def apply(self, action: str, *first: Edit) -> None:
        """Label what is marked. After a start alone, label up to the playhead and start the next label there."""
        if self.windows:
            targets = self.windows
        elif self.marked:
            targets = {self.name: [(self.marked.start, self.marked.end)]}
        elif self.mark_in is not None and self.mark_in != self.now:
            targets = {self.name: [(min(self.mark_in, self.now), max(self.mark_in, self.now))]}
        else:
            self.told.emit("Mark a span first: drag along the labels, or press I and O.")
            return
        question = self.question
        origin = Origin.CHECK if question and question.is_check else Origin.TYPED
        strokes = {name: [Interval(start, end, action, origin) for start, end in own] for name, own in targets.items()}
        following = None if self.mark_in is None else max(self.mark_in, self.now)
        if not self.do(*(first or self._pinning(action)), labels.label(strokes, f"label {action}")):
            return
        if question:
            self.answered.emit(question)
        elif self.marked:
            self.mark(Span(self.marked.start, self.marked.end))
        elif self.windows:
            self.mark()
            self.told.emit(f"Labelled {counted(sum(map(len, targets.values())), 'span')} {action}.")
        else:
            self.mark(mark_in=following)

    def apply_named(self, text: str) -> None:
        """Label what is marked with an action that may be new."""
        styles, name = self.session.styles, self.session.styles.name(" ".join(text.split()))
        if known := next((action for action in styles.actions if action.casefold() == name.casefold()), None):
            self.apply(known)
        elif name:
            self.apply(name, labels.describe_action(name, styles.unused_colour(), self.free_key()))

    def _pinning(self, action: str) -> list[Edit]:
        """A key that has been used is stored, so that it means the same tomorrow."""
        entry, key = self.book.catalogue.entry(action), self.keys.get(action, "")
        return [] if entry.key == key else [labels.describe_action(action, entry.colour, key)]

    def accept(self, predicted: Sequence[Interval], over_labels: bool = False) -> bool:
        return self.do(labels.accept(self.name, predicted, over_labels))

    def do(self, *steps: Edit) -> bool:
        """Do and save edits as one step that can be undone. Says whether none failed."""
        done, succeeded = [], True
        try:
            for edit in steps:
                if edit.do(self.book):
                    done.append(edit)
        except PosedaError as error:
            self.session.jobs.failed.emit(f"That edit was not made. {error}")
            succeeded = False
        if done:
            self.stack.push(_Command(done, partial(self._replay, self.question)))
        self._publish()
        return succeeded

    def _replay(self, question: Question | None, done: Sequence[Edit], forward: bool) -> None:
        try:
            for edit in done:
                if forward:
                    edit.redo(self.book)
                else:
                    edit.undo(self.book)
        except PosedaError as error:
            self.session.jobs.failed.emit(str(error))
        self._publish()
        if question and not forward:
            self.ask(question)
            return
        self.mark()
        # Show the recording that changed, if it is not the open one.
        changed = {name: edit.added[name] or edit.removed[name] for edit in done for name in edit.added}
        if len(changed) == 1 and self.name not in changed:
            name, answers = changed.popitem()
            self.session.show_recording(self.book.recording(name))
            self.session.clock.seek(answers[0].start)

    def _take_outside_edits(self) -> None:
        if self.session.book and self.book.refresh():
            self._publish()

    def _publish(self) -> None:
        self.session.take_labels()
        self._warn()

    def _warn(self) -> None:
        """Each trouble is told once."""
        troubles = set(self.book.problems)
        for problem in troubles - self._warned:
            self.session.jobs.failed.emit(f"Some labels could not be read. {problem}")
        if refusal := self.book.refusal:
            if refusal not in self._warned:
                self.session.notice.emit(f"Your edits are saved in poseda's own folder instead. {refusal}")
            troubles.add(refusal)
        self._warned = troubles

    def _data_opened(self) -> None:
        self.stack.clear()
        self._offered_keys, self._warned = {OTHER: _OTHER_KEY}, set()
        self.mark()
        # After the window's own remarks on the data, which this outranks.
        QTimer.singleShot(0, self, self._warn)

    def _recording_changed(self) -> None:
        if not self.windows:
            self.mark()
