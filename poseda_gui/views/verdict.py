"""What is true and what is predicted at the playhead."""

import numpy as np
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from poseda.palette import class_colour
from poseda.runs.run import Role
from poseda_gui.session import Session
from poseda_gui.views.bars import Bar, Bars
from poseda_gui.widgets import ElidedLabel, column, label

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
        self.bars.setFixedHeight(5 * 24)
        self.setLayout(
            column(
                label("True", "muted"),
                self.true,
                label("Predicted", "muted"),
                self.predicted,
                self.before,
                self.bars,
                self.use,
            )
        )
        session.clock.moved.connect(self._refresh)
        session.timelines_changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        session, recording = self.session, self.session.recording
        if not self.isVisible() or recording is None:
            return
        seconds = sum(session.clock.loop) / 2 if session.clock.loop else session.clock.seconds
        true = recording.action_at(min(seconds * recording.rate, len(recording) - 1))
        self.true.setText(true or "unlabelled")
        if not session.timelines or session.run is None:
            self.predicted.setText("–")
            self.before.setText("")
            self.use.setText("" if session.run else "Train a model, or open a run, to see its predictions.")
            self.bars.show_bars([])
            return
        timeline = session.timelines[False]
        window, classes = timeline.nearest(seconds), timeline.classes
        chances = timeline.probabilities[window]
        best = np.argsort(-chances)[:5].tolist()
        mark = "" if true is None else "  ✓" if true.casefold() == classes[best[0]].casefold() else "  ✗"
        self.predicted.setText(classes[best[0]] + mark)
        self.before.setText(f"source only: {classes[session.timelines[True].probabilities[window].argmax()]}")
        self.bars.show_bars(
            [
                Bar(classes[index], 0, float(chances[index]), class_colour(index), f"{chances[index]:.0%}")
                for index in best
            ]
        )
        playing = session.row_at_playhead()
        self.use.setText("Not part of the run." if playing is None else _USE[Role(session.run.windows.role[playing])])
