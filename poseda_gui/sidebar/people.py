"""Who is in the data: a click makes one the target, and ticks choose the sources."""

from collections import Counter

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from poseda.core.recording import Recording
from poseda.core.spelling import natural_key
from poseda.core.text import counted
from poseda_gui import theme
from poseda_gui.session import Session
from poseda_gui.times import rough_duration
from poseda_gui.widgets import tip

NAME, CONTENT, ROLE = range(3)


def seconds_by_action(recording: Recording) -> dict[str, float]:
    return {share.action: share.seconds for share in recording.standing_labels.budget()}


class SubjectTree(QTreeWidget):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.target = session, ""
        self.subjects: dict[str, QTreeWidgetItem] = {}
        self._labelled: set[str] = set()
        self._unticked: set[str] = set()
        self._seconds: dict[Recording, dict[str, float]] = {}
        self.setHeaderLabels(["Subject", "Recorded", "Role"])
        self.setIndentation(14)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setUniformRowHeights(True)
        self.setMinimumHeight(90)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        self.header().resizeSection(CONTENT, 118)
        self.header().resizeSection(ROLE, 72)
        self.itemClicked.connect(self._clicked)
        self.itemChanged.connect(self._ticked)
        session.dataset_changed.connect(self._list)
        session.labels_changed.connect(self._relabel)
        session.theme_changed.connect(self._show_roles)

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(name for name in self.subjects if name in self._labelled - self._unticked and name != self.target)

    @property
    def has_sources(self) -> bool:
        """Whether anyone but the target has labels."""
        return bool(self._labelled - {self.target})

    def choose(self, target: str, sources: tuple[str, ...] | None = None) -> None:
        """No `sources` keeps the ticks; an empty tuple ticks everyone."""
        self.target = target if target in self.subjects else self.target
        if sources is not None:
            self._unticked = set(self.subjects) - {*sources, self.target} if sources else set()
        self._show_roles()
        self.changed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and (item := self.currentItem()):
            self._clicked(item, NAME)
        else:
            super().keyPressEvent(event)

    def _list(self) -> None:
        assert self.session.lab is not None
        lab = self.session.lab
        self.blockSignals(True)
        self.clear()
        self.subjects = {name: QTreeWidgetItem(self, [name]) for name in lab.subjects}
        for name, item in self.subjects.items():
            item.setToolTip(NAME, tip(f"Click to make {name} the target"))
        for place, recording in enumerate(lab.recordings):
            child = QTreeWidgetItem(self.subjects[recording.subject])
            child.setFirstColumnSpanned(True)
            child.setToolTip(NAME, tip(recording.name))
            child.setData(NAME, Qt.ItemDataRole.UserRole, place)
        self._seconds = {}
        self._show_labels()
        self.choose(next((name for name in self.subjects if name not in self._labelled), lab.subjects[-1]), ())

    def _relabel(self) -> None:
        self._show_labels()
        self._show_roles()
        self.changed.emit()

    def _show_labels(self) -> None:
        """Rewrites only the rows of the recordings that are new or were edited."""
        assert self.session.lab is not None
        lab, known = self.session.lab, self._seconds
        self._seconds = {take: known[take] if take in known else seconds_by_action(take) for take in lab.recordings}
        self.blockSignals(True)
        for name in {recording.subject for recording in lab.recordings if recording not in known}:
            item, own, total = self.subjects[name], lab.of(name), Counter[str]()
            for place, recording in enumerate(own):
                total.update(self._seconds[recording])
                actions = ", ".join(sorted(self._seconds[recording], key=natural_key)) or "unlabelled"
                facts = [actions, rough_duration(recording.seconds), recording.name.rpartition("/")[2]]
                if child := item.child(place):
                    child.setText(NAME, "  ·  ".join(facts))
            labels = counted(len(total), "action") if total else "unlabelled"
            item.setText(CONTENT, f"{labels}, {rough_duration(sum(recording.seconds for recording in own))}")
            lines = [f"{action}: {rough_duration(seconds)}" for action, seconds in total.items()]
            item.setToolTip(CONTENT, tip("\n".join(lines)))
        self._labelled = {recording.subject for recording, seconds in self._seconds.items() if seconds}
        self.blockSignals(False)

    def _show_roles(self) -> None:
        self.blockSignals(True)
        for name, item in self.subjects.items():
            is_target, can_teach = name == self.target, name != self.target and name in self._labelled
            state = Qt.CheckState.Unchecked if name in self._unticked else Qt.CheckState.Checked
            item.setData(ROLE, Qt.ItemDataRole.CheckStateRole, state if can_teach else None)
            role = "source" if can_teach else ""
            item.setText(ROLE, "target" if is_target else role)
            font = self.font()
            font.setBold(is_target)
            for place in (NAME, ROLE):
                item.setFont(place, font)
                item.setForeground(place, QColor(theme.colours.accent if is_target else theme.colours.text))
        self.blockSignals(False)

    def _clicked(self, item: QTreeWidgetItem, place: int) -> None:
        assert self.session.lab is not None
        if item.parent():
            self.session.show_recording(self.session.lab.recordings[item.data(NAME, Qt.ItemDataRole.UserRole)])
            self.session.clock.set_playing(True)
            return
        self.clearSelection()
        if place != ROLE:
            self.choose(item.text(NAME))
            self.session.show_recording(self.session.lab.of(self.target)[0])

    def _ticked(self, item: QTreeWidgetItem, place: int) -> None:
        if item.checkState(ROLE) == Qt.CheckState.Checked:
            self._unticked.discard(item.text(NAME))
        else:
            self._unticked.add(item.text(NAME))
        self.changed.emit()
