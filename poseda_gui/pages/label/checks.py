"""Random checks: an honest accuracy for a person who has no labels."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from poseda.analysis.checks import verdicts
from poseda.analysis.review import draw_checks
from poseda.core.recording import Recording
from poseda.core.text import counted
from poseda.runs.summary import Scores
from poseda_gui.pages.label.state import Labelling, Question, Span
from poseda_gui.session import Session
from poseda_gui.widgets import button, column, label, row

_ABOUT = (
    "A moment is drawn at random from the time that you have not answered, and you name its action without seeing "
    "the prediction. Checks are never learned from. Thirty give about ±15 points, and a hundred about ±8."
)


def checked_accuracy(session: Session, person: str) -> str:
    """Of the timelines as they are now, as a sentence; empty without checks."""
    recordings = _checked_recordings(session, person)
    right = verdicts((item, timeline) for item in recordings if (timeline := session.predictions.shown(item)))
    return Scores(checks=len(right), checks_right=sum(right)).checked()


def _checked_recordings(session: Session, person: str) -> list[Recording]:
    recordings = session.lab.recordings if session.lab else ()
    return [item for item in recordings if item.subject == person and _count(item)]


def _count(recording: Recording) -> int:
    return len(recording.checks)


class RandomChecks(QWidget):
    """Of the person on screen."""

    def __init__(self, labelling: Labelling) -> None:
        super().__init__()
        self.labelling, self.session = labelling, labelling.session
        self.start_button = button("Check a random moment", self.start, "F6. Each answer draws the next; Esc stops.")
        self.start_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.accuracy = label(kind="figure", wrap=True)
        self.setLayout(column(row(self.start_button, None), self.accuracy, label(_ABOUT, "muted", wrap=True), None))
        for signal in (self.session.timelines_changed, self.session.recording_changed, self.session.labels_changed):
            signal.connect(self._refresh)
        labelling.answered.connect(self._go_on)
        labelling.passed.connect(self._go_on)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def start(self) -> None:
        if self.session.lab is None or self.session.recording is None:
            return
        if drawn := draw_checks(self.session.lab.of(self.session.recording.subject), 1):
            file, frame = drawn[0]
            rate = self.labelling.book.recording(file).rate
            self.labelling.ask(Question(file, Span(frame / rate, (frame + 1) / rate)))
        else:
            self.labelling.mark()
            self.labelling.told.emit("Every moment has an answer, so there is nothing to check.")

    def _go_on(self, question: Question, *_: object) -> None:
        if question.is_check:
            self.start()

    def _refresh(self) -> None:
        if not self.isVisible() or self.session.recording is None:
            return
        person = self.session.recording.subject
        recordings = _checked_recordings(self.session, person)
        self.session.predictions.prepare_review(recordings)
        made = counted(sum(map(_count, recordings)), "check")
        self.accuracy.setText(f"{person}: {checked_accuracy(self.session, person) or made + ' so far.'}")
