"""Embedding, confusion, list and player around one selection."""

from PySide6.QtWidgets import QStackedWidget, QWidget

from poseda.figures import Plot
from poseda.figures.by_class import TIME_SHARE, Side, class_values
from poseda.figures.classes import bars_plot
from poseda_gui.pages.explore.window_list import WindowList
from poseda_gui.pages.label.state import Labelling
from poseda_gui.views.bars import Bar, Bars
from poseda_gui.views.confusion import ConfusionView
from poseda_gui.views.embedding import COLOURINGS, EmbeddingView, projection_choice
from poseda_gui.views.figure import Panel, scrolled
from poseda_gui.views.player import Player
from poseda_gui.widgets import card, column, combo, splitter


class ExplorePage(QWidget):
    def __init__(self, labelling: Labelling) -> None:
        super().__init__()
        self.session = session = labelling.session
        self.embedding, self.confusion = EmbeddingView(session), ConfusionView(session)
        self.shares = Bars(least_row=15)
        self.list, self.player = WindowList(labelling), Player(session, compact=True)
        self.projection = projection_choice(session)
        self.colouring = combo(COLOURINGS, lambda: self.embedding.colour_by(self.colouring.currentText()), "Colour by")
        self.units = combo(("% of row", "counts"), lambda: self.confusion.show_counts(bool(self.units.currentIndex())))
        self.embedding_card = Panel(session, "", self.embedding, self.projection, self.colouring)
        self.confusion_card = Panel(session, "Confusion of windows", scrolled(self.confusion), self.units)
        self.shares_card = Panel(session, "", scrolled(self.shares), plot=self._shares_plot)
        self.scores = QStackedWidget()
        self.scores.addWidget(self.confusion_card)
        self.scores.addWidget(self.shares_card)
        top = splitter("explore-top", {self.embedding_card: 1, self.scores: 1})
        bottom = splitter("explore-bottom", {card(column(self.list)): 1, card(column(self.player)): 1})
        self.setLayout(column(splitter("explore", {top: 11, bottom: 9}, vertical=True)))
        session.run_changed.connect(self._show_run)
        session.actions_changed.connect(self._show_shares)
        session.scatters_changed.connect(lambda: self.embedding_card.title.setText(self.embedding.description))

    def _show_run(self) -> None:
        if run := self.session.run:
            is_scored = Side(run, self.session.result).is_scored
            self.scores.setCurrentWidget(self.confusion_card if is_scored else self.shares_card)
            why = "a refit is not scored" if run.summary.labelled else "no labels to score"
            self.shares_card.title.setText(f"Share of the target's time ({why})")
            self.colouring.setCurrentText("action" if run.summary.labelled else "predicted")
            self._show_shares()

    def _show_shares(self) -> None:
        if run := self.session.run:
            styles = self.session.styles
            shares = class_values(Side(run, self.session.result), TIME_SHARE, styles.name)
            ranked = sorted(shares.items(), key=lambda item: -item[1])
            self.shares.show_bars([Bar(name, 0, share, styles.colour(name), f"{share:.0%}") for name, share in ranked])

    def _shares_plot(self) -> Plot:
        bars = self.shares.bars
        return bars_plot({bar.name: bar.end for bar in bars}, TIME_SHARE, {bar.name: bar.colour for bar in bars})
