"""One recording, large, with what the model makes of it."""

from functools import partial

from PySide6.QtWidgets import QWidget

from poseda.core.timeline import OTHER
from poseda_gui.exporting.figures import SaveButton, data_caption
from poseda_gui.pages.playback.verdict import Verdict
from poseda_gui.session import Session
from poseda_gui.views.bars import Legend
from poseda_gui.views.figure import Panel
from poseda_gui.views.player import Player
from poseda_gui.views.player_plots import player_pose_plot, timeline_plot
from poseda_gui.widgets import card, column, label, row


class PlaybackPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.player, self.verdict, self.legend = session, Player(session), Verdict(session), Legend()
        side = card(column(self.verdict, None, label("Actions", "muted"), self.legend))
        side.setFixedWidth(260)
        caption = partial(data_caption, session)
        self.save_pose = SaveButton(session, partial(player_pose_plot, self.player), caption, "Save pose…")
        plot = partial(timeline_plot, self.player.timeline)
        self.card = main = Panel(session, "Playback", self.player, self.save_pose, caption=caption, plot=plot)
        main.saver.setText("Save timeline…")
        self.setLayout(row(main, side, grow=main))
        self.setFocusProxy(self.player.scene)
        session.actions_changed.connect(self._list_actions)

    def _list_actions(self) -> None:
        styles = self.session.styles
        self.legend.show_entries(styles.legend(styles.actions) if styles.actions != [OTHER] else {})
