"""What is true and what is predicted at the playhead."""

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from poseda.runs.run import Role
from poseda_gui.session import Session
from poseda_gui.views.bars import Bar, Bars
from poseda_gui.widgets import ElidedLabel, column, label

_LIKELIEST = 5
# Nobody reads words that change more often.
_READABLE_SECONDS = 0.2
_USE = {
    Role.SOURCE: "A source recording: trained on.",
    Role.TARGET: "Not scored: open to adaptation.",
    Role.SCORED: "A scored window.",
}


class Verdict(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.true, self.predicted, self.before = ElidedLabel("headline"), ElidedLabel("headline"), ElidedLabel("muted")
        self.bars, self.use = Bars(), label(kind="muted", wrap=True)
        self.bars_title = label("This window alone", "muted")
        self.bars.setFixedHeight(_LIKELIEST * 24)
        self._shown_at = 0.0
        self.setLayout(
            column(
                label("True", "muted"),
                self.true,
                label("Predicted", "muted"),
                self.predicted,
                self.before,
                self.bars_title,
                self.bars,
                self.use,
            )
        )
        for signal in (
            session.recording_changed,
            session.clock.state_changed,
            session.labels_changed,
            session.actions_changed,
            session.timelines_changed,
        ):
            signal.connect(self._refresh)
        session.clock.moved.connect(self._follow)

    def _follow(self) -> None:
        clock = self.session.clock
        if not clock.playing or abs(clock.seconds - self._shown_at) >= _READABLE_SECONDS * clock.speed:
            self._refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        session, recording = self.session, self.session.recording
        if not self.isVisible() or recording is None:
            return
        self._shown_at = session.clock.seconds
        seconds = sum(session.clock.loop) / 2 if session.clock.loop else session.clock.seconds
        self.bars_title.setVisible(session.run is not None)
        true = recording.standing_labels.bout_at(min(seconds, recording.seconds - 0.5 / recording.rate))
        self.true.setText(true.action if true else "unlabelled")
        if (timeline := session.timeline) is None or session.run is None:
            self.predicted.setText("–")
            self.before.setText("")
            self.use.setText("" if session.run else "Train a model, or open a run, to see its predictions.")
            self.bars.show_bars([])
            return
        bout, baseline = timeline.bout_at(seconds), session.predictions.baseline(recording)
        predicted = bout.action if bout else "–"
        if true and true in recording.answers.bouts:
            predicted += "  (yours)"
        elif true and bout:
            predicted += "  ✓" if true.action.casefold() == predicted.casefold() else "  ✗"
        self.predicted.setText(predicted)
        before = baseline and baseline.bout_at(seconds)
        self.before.setText(f"source only: {before.action}" if before else "")
        row = timeline.probabilities[timeline.nearest(seconds)].tolist()
        chances = sorted(zip(timeline.classes, row, strict=True), key=lambda pair: -pair[1])[:_LIKELIEST]
        colour = session.styles.colour
        self.bars.show_bars([Bar(action, 0, chance, colour(action), f"{chance:.0%}") for action, chance in chances])
        playing = session.row_at_playhead()
        self.use.setText("Not part of the run." if playing is None else _USE[Role(session.run.windows.role[playing])])
