"""One recording, large, with what the model makes of it."""

from functools import partial

from PySide6.QtWidgets import QWidget

from poseda_gui.pages.playback.verdict import Verdict
from poseda_gui.state.session import Session
from poseda_gui.views.bars import ActionLegend
from poseda_gui.views.figure import Panel
from poseda_gui.views.player import Player
from poseda_gui.views.saving import SaveButton, data_caption
from poseda_gui.views.widgets import card, column, splitter


class PlaybackPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.player = Player(session)
        self.verdict = Verdict(session)
        self.legend = ActionLegend(session, most_lines=16)
        side = card(column(self.verdict, None, self.legend))
        side.setMinimumWidth(260)
        caption = partial(data_caption, session)
        self.save_pose = SaveButton(session, self.player.pose_plot, caption, "Save pose…")
        plot = self.player.timeline.paper_plot
        self.card = main = Panel(session, "Playback", self.player, self.save_pose, caption=caption, plot=plot)
        main.saver.setText("Save timeline…")
        self.setLayout(column(splitter("playback", {main: 3, side: 1})))
        self.setFocusProxy(self.player.scene)
