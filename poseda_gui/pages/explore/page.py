"""Embedding, confusion, list and player around one selection."""

from PySide6.QtWidgets import QStackedWidget, QWidget

from poseda.figures import TIME_SHARE, Plot, compare, comparison_plot
from poseda_gui.pages.explore.confusion import AFTER, BEFORE, CHANGE, SHOWINGS, ConfusionView
from poseda_gui.pages.explore.window_list import WindowList
from poseda_gui.state.labelling import Labelling
from poseda_gui.state.layouts import Layouts
from poseda_gui.views.bars import Bar, Bars
from poseda_gui.views.embedding import EmbeddingPanel
from poseda_gui.views.figure import Panel, scrolled
from poseda_gui.views.player import Player
from poseda_gui.views.saving import pair_caption, run_caption
from poseda_gui.views.widgets import column, combo, splitter, when_shown


class ExplorePage(QWidget):
    def __init__(self, labelling: Labelling, layouts: Layouts) -> None:
        super().__init__()
        self.session = session = labelling.session
        self.embedding_panel = EmbeddingPanel(layouts)
        self.embedding = self.embedding_panel.view
        self.confusion = ConfusionView(session)
        self.showing = combo(SHOWINGS, self._show_scores, "One of the two results, or the change between them")
        self.units = combo(("%", "counts"), self._show_scores, "Shares of each row, or numbers of windows")
        self.confusion_panel = Panel(
            session, "Confusion", scrolled(self.confusion), self.showing, self.units, caption=self._confusion_caption
        )
        self.shares = Bars(text_width=92, least_row=15)
        self.shares.clicked.connect(session.filter_action)
        self.shares_panel = Panel(
            session, "Share of the time", scrolled(self.shares), caption=lambda: pair_caption(session), plot=self._plot
        )
        self.scores = QStackedWidget()
        self.scores.addWidget(self.confusion_panel)
        self.scores.addWidget(self.shares_panel)
        self.list = WindowList(labelling)
        self.player = Player(session, compact=True)
        playback = Panel(session, "Playback", self.player, self.player.beside, self.player.overlay)
        playing = splitter("explore-playing", {playback: 3, self.list: 2}, vertical=True)
        self.setLayout(column(splitter("explore-columns", {self.embedding_panel: 10, self.scores: 9, playing: 7})))
        when_shown(self, self._show_scores, session.pair_changed, session.actions_changed, session.filter_changed)

    def _show_scores(self) -> None:
        session = self.session
        if session.before is None or session.after is None:
            return
        self.scores.setCurrentWidget(self.confusion_panel if session.after.is_scored else self.shares_panel)
        if not session.after.is_scored:
            self._show_shares()
            return
        self.showing.setEnabled(session.before.is_scored)
        showing = self.showing.currentText() if session.before.is_scored else AFTER
        self.confusion.refresh(showing, in_counts=bool(self.units.currentIndex()))
        if showing == CHANGE:
            self.confusion_panel.explain(f"Of {session.judged}. Green is a gain, and red a loss.")
        else:
            result = session.before_name if showing == BEFORE else session.result
            self.confusion_panel.explain(f"Of {session.judged}: {result}. Click a cell to play it.")

    def _show_shares(self) -> None:
        session = self.session
        assert session.before is not None and session.after is not None
        self._pairs = compare(session.before, session.after, TIME_SHARE, session.styles.name)
        self._pairs.sort(key=lambda pair: -(pair.second or 0))
        largest = max((share or 0 for pair in self._pairs for share in (pair.first, pair.second)), default=0) or 1
        bars = [
            Bar(
                pair.action,
                (pair.second or 0) / largest,
                session.shade(pair.action),
                str(pair),
                (pair.first or 0) / largest,
            )
            for pair in self._pairs
        ]
        self.shares.show_bars(bars)
        why = "A refit is not scored" if session.after.run.summary.labelled else "There are no labels to score"
        self.shares_panel.explain(f"Of the timeline, in %, with {session.before_name} in grey. {why}.")

    def _plot(self) -> Plot:
        return comparison_plot(self._pairs, TIME_SHARE, self.session.before_name, self.session.result)

    def _confusion_caption(self) -> str:
        if self.confusion.showing == CHANGE:
            return pair_caption(self.session)
        return run_caption(self.session, self.session.before if self.confusion.showing == BEFORE else None)
