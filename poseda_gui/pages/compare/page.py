"""The source-only model beside the result shown, and any two runs action by action."""

import numpy as np
from PySide6.QtWidgets import QWidget

from poseda.figures.by_class import Side
from poseda.runs.run import Role
from poseda.runs.summary import SOURCE_ONLY
from poseda_gui.exporting.figures import SaveButton, data_caption, run_caption
from poseda_gui.pages.compare.comparison import Comparison
from poseda_gui.session import Session
from poseda_gui.views.confusion import ConfusionView
from poseda_gui.views.embedding import COLOURINGS, EmbeddingView, projection_choice
from poseda_gui.views.figure import Panel, scrolled
from poseda_gui.views.player_plots import timeline_plot
from poseda_gui.views.timeline import TimelineView
from poseda_gui.widgets import card, column, combo, row, splitter


class ComparePage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.before, self.after = EmbeddingView(session, baseline=True), EmbeddingView(session)
        for view in (self.before, self.after):
            view.legend.most_lines = 3
        self.difference, self.comparison = ConfusionView(session, difference=True), Comparison(session)
        self.gains, self.colouring = self.comparison.bars, combo(COLOURINGS, self._recolour, "Colour by")
        self.before_card = Panel(
            session, "", self.before, projection_choice(session), caption=lambda: run_caption(session, SOURCE_ONLY)
        )
        self.after_card = Panel(session, "", self.after, self.colouring)
        self.difference_card = Panel(
            session, "Change in confusion, in points: green is better", scrolled(self.difference)
        )
        self.gains_card = Panel(session, "Two results, by action", self.comparison, caption=self.comparison.caption)
        self.recordings, self.timeline = (
            combo((), help="The recording whose timelines are shown"),
            TimelineView(session),
        )
        self.recordings.setFixedWidth(170)
        self.recordings.activated.connect(self._choose_recording)
        self.save_timeline = SaveButton(session, lambda: timeline_plot(self.timeline), lambda: data_caption(session))
        embeddings = splitter("compare-top", {self.before_card: 1, self.after_card: 1})
        models = splitter("compare", {embeddings: 1, self.difference_card: 1}, vertical=True)
        figures = splitter("compare-sides", {models: 8, self.gains_card: 5})
        timelines = row(column(self.recordings, self.save_timeline), self.timeline, grow=self.timeline)
        self.setLayout(column(figures, card(timelines), grow=figures))
        session.run_changed.connect(self._show_run)
        session.scatters_changed.connect(self._retitle)
        for signal in (session.recording_changed, session.timelines_changed):
            signal.connect(self._follow_recording)

    def _recolour(self) -> None:
        for view in (self.before, self.after):
            view.colour_by(self.colouring.currentText())

    def _retitle(self) -> None:
        for figure, view in ((self.before_card, self.before), (self.after_card, self.after)):
            figure.title.setText(view.result.capitalize() if view.is_ready else view.description)
            figure.setToolTip(view.description)

    def _choose_recording(self) -> None:
        if recording := self.session.recording_at(self.recordings.currentData()):
            self.session.show_recording(recording)

    def _follow_recording(self) -> None:
        self.recordings.setCurrentIndex(self.recordings.findData(self.session.recording_index))

    def _show_run(self) -> None:
        if (run := self.session.run) is None:
            return
        self.difference_card.setVisible(Side(run, self.session.result).is_scored)
        self.colouring.setCurrentText("action" if run.summary.labelled else "predicted")
        self.recordings.clear()
        scored = np.unique(run.windows.recording[run.windows.role == Role.SCORED]).tolist()
        for index in sorted(scored, key=lambda index: run.recordings[index].name):
            self.recordings.addItem(run.recordings[index].name, index)
        self._follow_recording()
