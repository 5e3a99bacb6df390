"""One recording, large, with what the model makes of it."""

from PySide6.QtWidgets import QWidget

from poseda_gui.session import Session
from poseda_gui.views.bars import Legend
from poseda_gui.views.figure import FigureCard
from poseda_gui.views.player import Player
from poseda_gui.views.timeline import action_colour
from poseda_gui.views.verdict import Verdict
from poseda_gui.widgets import card, column, label, row


class PlaybackPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.player, self.verdict, self.legend = session, Player(session), Verdict(session), Legend()
        side = card(column(self.verdict, None, label("Actions", "muted"), self.legend))
        side.setFixedWidth(260)
        main = FigureCard(session, "Playback", self.player)
        self.setLayout(row(main, side, grow=main))
        self.setFocusProxy(self.player.stage)
        for signal in (session.dataset_changed, session.run_changed):
            signal.connect(self._list_actions)

    def _list_actions(self) -> None:
        run, dataset = self.session.run, self.session.dataset
        actions = run.summary.classes if run else dataset.actions if dataset else ()
        self.legend.show_entries({action: action_colour(self.session, action) for action in actions})
