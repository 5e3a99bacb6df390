"""Who differs, in what, and whether adaptation closed the gap."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from poseda_gui.pages.gap.actions import ActionsPanel
from poseda_gui.pages.gap.manner import MannerPanel
from poseda_gui.pages.gap.people import PeoplePanel
from poseda_gui.state.layouts import Layouts
from poseda_gui.state.session import Session
from poseda_gui.state.split import Split
from poseda_gui.views.embedding import EmbeddingPanel
from poseda_gui.views.widgets import column, set_shown, splitter


class GapPage(QWidget):
    """People and poses can be compared before any training. The rest appears with a run."""

    def __init__(self, session: Session, split: Split, layouts: Layouts) -> None:
        super().__init__()
        self.session = session
        self.people = PeoplePanel(session, split)
        self.by_action = ActionsPanel(session)
        self.manner = MannerPanel(session, split, lambda: self.by_action.farthest)
        self.embedding = EmbeddingPanel(layouts)
        self.by_action.measured.connect(self.manner.refresh)
        self._motion = splitter("gap-motion", {self.people: 9, self.manner: 7}, vertical=True)
        self.setLayout(column(splitter("gap", {self._motion: 8, self.by_action: 8, self.embedding: 10})))
        session.run_changed.connect(self._arrange)
        self._arrange()

    def _arrange(self) -> None:
        has_run = self.session.run is not None
        set_shown(self.by_action, has_run)
        set_shown(self.embedding, has_run)
        self._motion.setOrientation(Qt.Orientation.Vertical if has_run else Qt.Orientation.Horizontal)
