"""The questions that poseda asks: stretches to mend, which teach the model, and random checks, which measure it."""

from dataclasses import replace
from pathlib import PurePath

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from poseda.analysis import Stretch, draw_checks, suggest
from poseda.core import Origin, Recording, counted, timestamp, within
from poseda.runs import Run, to_review
from poseda_gui.state.jobs import Job
from poseda_gui.state.labelling import Labelling, Question
from poseda_gui.state.session import Session
from poseda_gui.views.widgets import ElidedLabel, button, column, combo, label, row, swatch, tip, when_shown

WHERE, BOUTS, STATE = range(3)
WHOLE_LAB, THIS_PERSON = "Whole lab", "This person"
STRETCHES_PER_ROUND = 10
_JOB = "suggestions"
# It shows the colours of a stretch's bouts.
_STRIP = QSize(96, 12)
_WIDEST_NAMES = 200
_FIRST_STEPS = (
    "1.  Drag along the labels' lane over the first bout, press Ctrl+L and type its action.\n\n"
    "2.  Label the first bout of every other action. If it follows straight on, just click where it ends. A known "
    "action takes one key, and 0 stands for none of them.\n\n"
    "3.  Press First model. poseda then proposes short stretches here, for you to mend and accept."
)
_ABOUT_CHECKS = (
    "A moment is drawn at random from the time that you have not labelled, and you name its action without seeing "
    "the prediction. Checks are never learned from. Thirty give about ±15 points, and a hundred about ±8."
)


def _has_target(session: Session) -> bool:
    """A run with a target is about one person, so there is nothing to ask about the whole lab."""
    return session.whole_run is not None and bool(session.whole_run.summary.target)


def _in_scope(session: Session, scope: str) -> list[Recording]:
    if session.lab is None or session.recording is None:
        return []
    if scope == WHOLE_LAB and not _has_target(session):
        return list(session.lab.recordings)
    return session.lab.of(session.recording.subject)


class ReviewQueue(QWidget):
    """A round of stretches. The list follows the timelines, but holds still while it is being worked through."""

    def __init__(self, labelling: Labelling) -> None:
        super().__init__()
        self.labelling = labelling
        self.session = labelling.session
        self.questions: list[Question] = []
        self._skipped: set[Question] = set()
        # The run and scope that the list was made for.
        self._listed_for: tuple[Run | None, str] | None = None
        self._asks_when_ready = False

        self.start_button = button(
            "Review", self.start, "Mend and accept the stretches that teach most (F5)", primary=True
        )
        self.scope = combo((WHOLE_LAB, THIS_PERSON), self._refresh, "Whose stretches are asked about")
        self.skip_button = button("Skip", self._skip, "Leave this stretch as it was (Page Down)")
        self.accept_button = button(
            "Accept", labelling.accept_stretch, "Its names and edges are right (Enter)", primary=True
        )
        self.status = ElidedLabel("muted")
        self.advice = label(_FIRST_STEPS, wrap=True)
        self.advice.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.list = QTreeWidget(columnCount=3)
        self.list.setRootIsDecorated(False)
        self.list.setHeaderHidden(True)
        self.list.setIconSize(_STRIP)
        self.list.header().setStretchLastSection(False)
        self.list.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.list.header().setSectionResizeMode(BOUTS, QHeaderView.ResizeMode.Stretch)
        self.list.itemClicked.connect(lambda item: self._show_stretch(self.list.indexOfTopLevelItem(item)))
        controls = (self.start_button, self.scope, self.status, self.skip_button, self.accept_button)
        for part in (self.list, *controls):
            part.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(column(row(*controls, grow=self.status), self.advice, self.list, grow=self.list))

        # Several of these signals come at once.
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._refresh)
        session = self.session
        signals = (session.timelines_changed, session.recording_changed, labelling.question_changed)
        when_shown(self, self._soon.start, *signals, labelling.draft_changed)
        session.dataset_changed.connect(self._data_opened)
        labelling.answered.connect(self._answered)
        labelling.passed.connect(self._pass)

    def start(self) -> None:
        self._asks_when_ready = True
        self.labelling.clear()
        self._refresh()

    def _data_opened(self) -> None:
        self.session.jobs.cancel(_JOB)
        self._skipped = set()
        self._list([], _FIRST_STEPS)

    @property
    def _wanted(self) -> tuple[Run | None, str]:
        return self.session.whole_run, self.scope.currentText()

    def _refresh(self) -> None:
        session = self.session
        predictions = session.predictions
        if not self.isVisible() or session.lab is None:
            return
        session.jobs.cancel(_JOB)
        if self.labelling.stretch and self._listed_for == self._wanted:
            self._list(self.questions)
        elif session.run is None or predictions.unusable:
            self._asks_when_ready = False
            self._list([], predictions.unusable or _FIRST_STEPS)
        else:
            self._suggest()

    def _suggest(self) -> None:
        predictions = self.session.predictions
        run = self.session.whole_run
        assert run is not None
        lab = self.labelling.book.lab
        recordings = _in_scope(self.session, self.scope.currentText())
        predictions.prepare(recordings)
        if predictions.busy:
            self.status.setText("Working out the timelines…")
            return
        timelines = {recording.name: timeline for recording in recordings if (timeline := predictions.shown(recording))}
        skipped = set(self._skipped)

        def work(job: Job) -> list[Question]:
            asked = to_review(run, replace(lab, recordings=tuple(recordings)))
            pairs = [(recording, timelines[recording.name]) for recording in asked if recording.name in timelines]
            stretches = suggest(pairs, STRETCHES_PER_ROUND + len(skipped))
            questions = list(map(_question, stretches))
            return [question for question in questions if question not in skipped][:STRETCHES_PER_ROUND]

        self.session.jobs.start(_JOB, work, self._take, in_turn=True)

    def _take(self, questions: list[Question]) -> None:
        self._listed_for = self._wanted
        self._list(questions, "Nothing is left to ask about.")
        if self._asks_when_ready:
            self._asks_when_ready = False
            self._ask_from(0)

    def _list(self, questions: list[Question], instead: str = "") -> None:
        in_hand = self.labelling.stretch
        # A stretch stays until it is answered, whatever the list has become.
        if in_hand and in_hand not in questions:
            questions = [in_hand, *questions]
        self.questions = questions
        self.list.clear()
        for question in questions:
            draft = self.labelling.draft_of(question)
            item = QTreeWidgetItem(
                self.list, [self._where(question), counted(len(draft), "bout"), self._state_of(question)]
            )
            item.setIcon(
                BOUTS, swatch(*(self.session.styles.colour(bout.action) for bout in draft), width=_STRIP.width())
            )
            item.setToolTip(WHERE, tip(question.file))
            item.setToolTip(BOUTS, tip(" → ".join(bout.action for bout in draft)))
            if question == in_hand:
                self.list.setCurrentItem(item)
        self.advice.setText(instead)
        self.advice.setVisible(not questions)
        self.list.setVisible(bool(questions))
        run = self.session.whole_run
        self.scope.setVisible(run is not None and not _has_target(self.session))
        self.status.setVisible(run is not None)
        self.start_button.setVisible(run is not None and not in_hand)
        self.start_button.setEnabled(bool(questions))
        for answer in (self.skip_button, self.accept_button):
            answer.setVisible(in_hand is not None)
        self.status.setText(f"{questions.index(in_hand) + 1} of {len(questions)}" if in_hand else "")

    def _where(self, question: Question) -> str:
        lab = self.labelling.book.lab
        person = self.labelling.book.recording(question.file).subject
        names = f"{person} {PurePath(question.file).stem}" if len(lab.of(person)) > 1 else person
        shown = self.fontMetrics().elidedText(names, Qt.TextElideMode.ElideMiddle, _WIDEST_NAMES)
        return f"{shown}  {timestamp(question.start)}"

    def _is_answered(self, question: Question) -> bool:
        """By the labels themselves, so that it follows Undo. Mending may have moved the ends."""
        answers = self.labelling.book.recording(question.file).answers.bouts
        draft = self.labelling.draft_of(question)
        labelled = sum(part.seconds for bout in draft for part in within(answers, bout.start, bout.end))
        return labelled > 0.99 * sum(bout.seconds for bout in draft)

    def _state_of(self, question: Question) -> str:
        if self._is_answered(question):
            return "✓"
        return "skipped" if question in self._skipped else ""

    def _show_stretch(self, place: int) -> None:
        self.labelling.ask(self.questions[place])

    def _place(self, question: Question) -> int:
        return self.questions.index(question) if question in self.questions else -1

    def _answered(self, question: Question) -> None:
        if not question.is_check:
            self._ask_from(self._place(question) + 1)

    def _skip(self) -> None:
        if self.labelling.stretch:
            self._pass(self.labelling.stretch, 1)

    def _pass(self, question: Question, direction: int) -> None:
        if question.is_check:
            return
        if direction > 0:
            self._skipped.add(question)
            self._ask_from(self._place(question) + 1)
        elif self._place(question) > 0:
            self._show_stretch(self._place(question) - 1)

    def _ask_from(self, place: int) -> None:
        for question in (*self.questions[place:], *self.questions[:place]):
            if not self._state_of(question):
                self.labelling.ask(question)
                return
        self.labelling.stop()
        self.labelling.told.emit(
            "That was the last stretch. Press Update to learn from them, Pass on to everyone, or F5 for more."
        )


def _question(stretch: Stretch) -> Question:
    """A bout that runs on from an answer has that answer's origin, but here it is only proposed."""
    proposal = tuple(bout._replace(origin=Origin.PREDICTED) for bout in stretch.bouts)
    return Question(stretch.file, stretch.start, stretch.end, proposal)


class RandomChecks(QWidget):
    """Of the whole lab, pooled, or of the person on screen."""

    def __init__(self, labelling: Labelling) -> None:
        super().__init__()
        self.labelling = labelling
        self.session = session = labelling.session
        self.start_button = button("Check random moments", self.start, "F6. Each answer draws the next; Esc stops.")
        self.scope = combo((WHOLE_LAB, THIS_PERSON), self._refresh, "Whose time the moments are drawn from")
        for control in (self.start_button, self.scope):
            control.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.accuracy = label(kind="figure", wrap=True)
        about = label(_ABOUT_CHECKS, "muted", wrap=True)
        self.setLayout(column(row(self.start_button, self.scope, None), self.accuracy, about, None))
        when_shown(self, self._refresh, session.timelines_changed, session.recording_changed, session.labels_changed)
        labelling.answered.connect(self._go_on)
        labelling.passed.connect(self._go_on)

    def start(self) -> None:
        recordings = _in_scope(self.session, self.scope.currentText())
        if (run := self.session.whole_run) and not self.session.predictions.unusable:
            # Labels that were learned from would flatter the model. Finished people count like anyone else.
            recordings = to_review(
                run, replace(self.labelling.book.lab, recordings=tuple(recordings), finished=frozenset())
            )
        if drawn := draw_checks(recordings, 1):
            (check,) = drawn
            rate = self.labelling.book.recording(check.file).rate
            self.labelling.ask(Question(check.file, check.frame / rate, (check.frame + 1) / rate))
        else:
            self.labelling.stop()
            self.labelling.told.emit("Every moment has a label, so there is nothing to check.")

    def _go_on(self, question: Question, *_: object) -> None:
        if question.is_check:
            self.start()

    def _refresh(self) -> None:
        if self.session.recording is None:
            return
        scope = THIS_PERSON if _has_target(self.session) else self.scope.currentText()
        self.scope.setVisible(not _has_target(self.session))
        checked = [recording for recording in _in_scope(self.session, scope) if recording.checks]
        self.session.predictions.prepare(checked)
        whose = scope if scope == WHOLE_LAB else self.session.recording.subject
        made = counted(sum(len(recording.checks) for recording in checked), "check")
        self.accuracy.setText(
            f"{whose}: {self.session.predictions.check_scores(checked).checked() or made + ' so far.'}"
        )
