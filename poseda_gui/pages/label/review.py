"""The review queue: the bouts whose answers teach the model most, one after another."""

from dataclasses import replace
from math import isclose
from pathlib import PurePath

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from poseda.analysis.review import suggest
from poseda.core.text import timestamp
from poseda.core.timeline import named, within
from poseda.runs.applying import to_review
from poseda_gui.jobs import Job
from poseda_gui.pages.label.actions import swatch
from poseda_gui.pages.label.state import Labelling, Question, Span
from poseda_gui.widgets import ElidedLabel, button, column, row, tip

WHERE, GUESS, ANSWER = range(3)
QUESTIONS = 10
_JOB = "suggestions"
_WIDEST_COLUMN = 110


class ReviewQueue(QWidget):
    """About the person on screen. The list follows the timelines, but holds still while it is being worked through."""

    def __init__(self, labelling: Labelling) -> None:
        super().__init__()
        self.labelling, self.session = labelling, labelling.session
        self.questions: list[Question] = []
        self._skipped: set[Question] = set()
        # Whether the list is of the open run, and whether its first question is to be asked when it comes.
        self._current, self._starting = False, False
        self.list, self.status = QTreeWidget(), ElidedLabel("muted")
        self.list.setHeaderLabels(["Where", "Predicted", "Answer"])
        self.list.setRootIsDecorated(False)
        self.list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.list.header().setStretchLastSection(False)
        self.list.header().setSectionResizeMode(GUESS, QHeaderView.ResizeMode.Stretch)
        self.list.itemClicked.connect(lambda item: labelling.ask(self.questions[self.list.indexOfTopLevelItem(item)]))
        self.start_button = button("Review", self.start, "Loop the first bout that has no answer (F5)")
        for part in (self.list, self.start_button):
            part.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(column(row(self.start_button, self.status, grow=self.status), self.list))
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._refresh)
        for signal in (self.session.timelines_changed, self.session.recording_changed, labelling.question_changed):
            signal.connect(self._soon.start)
        for signal in (self.session.run_changed, self.session.dataset_changed):
            signal.connect(self._outdate)
        labelling.answered.connect(self._answered)
        labelling.passed.connect(self._pass)

    @property
    def _in_hand(self) -> Question | None:
        question = self.labelling.question
        return question if question and not question.is_check else None

    def showEvent(self, event: QShowEvent) -> None:
        self._soon.start()

    def start(self) -> None:
        self._starting = True
        self.labelling.mark()
        self._refresh()

    def _outdate(self) -> None:
        self.session.jobs.cancel(_JOB)
        self._current, self._skipped = False, set()
        self._soon.start()

    def _refresh(self) -> None:
        session, predictions = self.session, self.session.predictions
        if not self.isVisible() or session.lab is None or session.recording is None:
            return
        session.jobs.cancel(_JOB)
        if self._in_hand and self._current:
            self._show(self.questions)
            return
        if session.run is None or predictions.unusable:
            self._starting = False
            self._show([], predictions.unusable or "Label a few bouts of each action, then train a model.")
            return
        lab, person = session.lab, session.recording.subject
        predictions.prepare_review(lab.of(person))
        if predictions.busy:
            self.status.setText("Working out the timelines…")
            return
        timelines = {item.name: timeline for item in lab.of(person) if (timeline := predictions.shown(item))}
        model, count = predictions.models[session.result], QUESTIONS + len(self._skipped)

        def work(job: Job) -> list[Question]:
            asked = to_review(model, replace(lab, recordings=tuple(lab.of(person))), person)
            rates = {item.name: item.rate for item in asked}
            found = suggest([(item, timelines[item.name]) for item in asked if item.name in timelines], count)
            return [
                Question(
                    file, Span(round(start * rates[file]) / rates[file], round(end * rates[file]) / rates[file], action)
                )
                for file, start, end, action in found
            ]

        session.jobs.start(_JOB, work, self._take, in_turn=True)

    def _take(self, questions: list[Question]) -> None:
        self._current = True
        self._show(questions, "" if questions else "Nothing is left to ask about.")
        if self._starting:
            self._starting = False
            self._ask_from(0)

    def _show(self, questions: list[Question], status: str = "") -> None:
        # A question stays until it is answered, whatever the list has become.
        if (in_hand := self._in_hand) and in_hand not in questions:
            questions = [in_hand, *questions]
        self.questions, styles = questions, self.session.styles
        self.list.clear()
        for question in questions:
            guess = question.span.predicted
            where, answer = timestamp(question.span.start), self._answer_to(question)
            if len({own.file for own in questions}) > 1:
                where = f"{PurePath(question.file).stem}  {where}"
            shown = "✓" if answer == guess else answer
            item = QTreeWidgetItem(self.list, [where, guess, shown or ("skipped" if question in self._skipped else "")])
            item.setIcon(GUESS, swatch(styles.colour(guess)))
            for place, text in enumerate((question.file, guess, answer)):
                item.setToolTip(place, tip(text))
            if question == in_hand:
                self.list.setCurrentItem(item)
        for place in (WHERE, ANSWER):
            # The prediction is what has to be read, so it gets the rest of the width.
            self.list.resizeColumnToContents(place)
            self.list.setColumnWidth(place, min(self.list.columnWidth(place), _WIDEST_COLUMN))
        self.start_button.setEnabled(bool(questions))
        self.status.setText(status or ("Enter agrees, a key corrects, ↓ skips." if in_hand else "Least sure first."))

    def _answer_to(self, question: Question) -> str:
        layer = self.labelling.book.recording(question.file).answers.bouts
        parts = named(within(layer, question.span.start, question.span.end))
        is_whole = isclose(sum(part.seconds for part in parts), question.span.end - question.span.start)
        return parts[0].action if parts and is_whole else ""

    def _place(self, question: Question) -> int:
        return self.questions.index(question) if question in self.questions else -1

    def _answered(self, question: Question) -> None:
        if not question.is_check:
            self._ask_from(self._place(question) + 1)

    def _pass(self, question: Question, direction: int) -> None:
        if question.is_check:
            return
        if direction > 0:
            self._skipped.add(question)
            self._ask_from(self._place(question) + 1)
        elif self._place(question) > 0:
            self.labelling.ask(self.questions[self._place(question) - 1])

    def _ask_from(self, place: int) -> None:
        for question in (*self.questions[place:], *self.questions[:place]):
            if question not in self._skipped and not self._answer_to(question):
                self.labelling.ask(question)
                return
        self.labelling.mark()
        self.session.clock.set_playing(False)
        self.labelling.told.emit("That was the last. Ctrl+U updates the model from your answers; F5 asks more.")
