"""The label and the prediction at the playhead."""

from PySide6.QtWidgets import QWidget

from poseda.core import Interval, Prediction, interval_at, name_key
from poseda.runs import Role, Run
from poseda_gui.state.session import Session
from poseda_gui.views.bars import Bar, Bars
from poseda_gui.views.widgets import ElidedLabel, column, label, tip, when_shown

_LIKELIEST = 5
_BAR_HEIGHT = 24
# Nobody reads words that change more often.
_READABLE_SECONDS = 0.2
_USE = {
    Role.SOURCE: "A source recording: trained on.",
    Role.TARGET: "Not scored: open to adaptation.",
    Role.SCORED: "A scored window.",
}


class Verdict(QWidget):
    """Its two headlines are what the lanes show under the playhead. Only the bars are of a single window."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.true = ElidedLabel("figure")
        self.predicted = ElidedLabel("figure")
        self.judgement = ElidedLabel("muted")
        self.before = ElidedLabel("muted")
        self.bars_title = label("This window alone, before smoothing", "muted", wrap=True)
        self.bars_title.setToolTip(tip("The timeline also weighs the windows around it, so it can say otherwise."))
        self.bars = Bars()
        self.bars.setFixedHeight(_LIKELIEST * _BAR_HEIGHT)
        self.use = label(kind="muted", wrap=True)
        self._shown_at = 0.0
        headlines = (label("Label", "muted"), self.true, self.judgement, self.predicted)
        self.setLayout(column(*headlines, self.before, self.bars_title, self.bars, self.use))
        when_shown(
            self,
            self._refresh,
            session.recording_changed,
            session.clock.state_changed,
            session.labels_changed,
            session.actions_changed,
            session.timelines_changed,
        )
        when_shown(self, self._follow, session.clock.moved)

    def _follow(self) -> None:
        clock = self.session.clock
        if not clock.playing or abs(clock.seconds - self._shown_at) >= _READABLE_SECONDS * clock.speed:
            self._refresh()

    def _refresh(self) -> None:
        session = self.session
        if (recording := session.recording) is None:
            return
        self._shown_at = session.clock.seconds
        seconds = min(session.clock.seconds, recording.seconds - 0.5 / recording.rate)
        labels = recording.standing_labels
        true = labels.bout_at(seconds) or interval_at(labels.reviewed, seconds)
        self.true.setText(true.action if true else "unlabelled")
        self.bars_title.setVisible(session.run is not None)
        if (timeline := session.timeline) is None or session.run is None:
            self.judgement.setText("Timeline")
            self.predicted.setText("–")
            self.before.setText("")
            self.use.setText("" if session.run else "Train a model, or open a run, to see its predictions.")
            self.bars.show_bars([])
            return
        is_answer = true in (recording.answers.bout_at(seconds), interval_at(recording.answers.reviewed, seconds))
        predicted = timeline.bout_at(seconds)
        self.judgement.setText(f"Timeline{_judged(predicted, true, is_answer)}")
        self.predicted.setText(predicted.action if predicted else "–")
        earlier = session.predictions.before(recording)
        before = earlier.bout_at(seconds) if earlier else None
        self.before.setText(f"{session.before_name}: {before.action}" if before else "")
        self._show_chances(timeline)
        self.use.setText(_use_of(session.run, session.row_at_playhead()))

    def _show_chances(self, timeline: Prediction) -> None:
        row = timeline.probabilities[timeline.nearest(self.session.clock.moment)].tolist()
        chances = sorted(zip(timeline.classes, row, strict=True), key=lambda pair: -pair[1])[:_LIKELIEST]
        colour = self.session.styles.colour
        self.bars.show_bars([Bar(action, chance, colour(action), f"{chance:.0%}") for action, chance in chances])


def _use_of(run: Run, row: int | None) -> str:
    if row is None:
        return "Not part of the run."
    role = Role(run.windows.role[row])
    return "Not scored." if role == Role.SCORED and run.windows.label[row] < 0 else _USE[role]


def _judged(predicted: Interval | None, true: Interval | None, is_answer: bool) -> str:
    if predicted is None or true is None:
        return ""
    if is_answer:
        return ", from your label"
    return "  ✓ right" if name_key(true.action) == name_key(predicted.action) else "  ✗ wrong"
