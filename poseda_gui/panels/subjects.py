"""Who is in the data: a click makes one the target, and ticks choose the sources."""

from collections import Counter

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from poseda.data.recording import Recording, actions_of
from poseda_gui import theme
from poseda_gui.session import Session
from poseda_gui.widgets import tip

NAME, CONTENT, ROLE = range(3)


def _duration(seconds: float) -> str:
    return f"{seconds / 60:.0f} min" if seconds >= 120 else f"{seconds:.0f} s"


class SubjectTree(QTreeWidget):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.target = session, ""
        self.subjects: dict[str, QTreeWidgetItem] = {}
        self._labelled: set[str] = set()
        self._unticked: set[str] = set()
        self.setHeaderLabels(["Subject", "Recorded", "Role"])
        self.setIndentation(14)
        self.setUniformRowHeights(True)
        self.setMinimumHeight(90)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        self.header().resizeSection(CONTENT, 118)
        self.header().resizeSection(ROLE, 72)
        self.itemClicked.connect(self._clicked)
        self.itemChanged.connect(self._ticked)
        session.dataset_changed.connect(self._list)
        session.theme_changed.connect(self._show_roles)

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(name for name in self.subjects if name in self._labelled - self._unticked and name != self.target)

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
        assert self.session.dataset is not None
        dataset = self.session.dataset
        self.blockSignals(True)
        self.clear()
        self.subjects, self._labelled = {}, set()
        places = {recording: place for place, recording in enumerate(dataset.recordings)}
        for name in dataset.subjects:
            own = dataset.of(name)
            actions = len(actions_of(own))
            self._labelled |= {name} if actions else set()
            labels = f"{actions} action{'s' * (actions > 1)}" if actions else "unlabelled"
            item = QTreeWidgetItem(self, [name, f"{labels}, {_duration(sum(take.seconds for take in own))}"])
            item.setToolTip(NAME, tip(f"Click to make {name} the target"))
            item.setToolTip(CONTENT, tip(_time_by_action(own)))
            for recording in own:
                facts = [", ".join(recording.actions) or "unlabelled", _duration(recording.seconds)]
                child = QTreeWidgetItem(item, ["  ·  ".join([*facts, recording.name.rpartition("/")[2]])])
                child.setFirstColumnSpanned(True)
                child.setToolTip(NAME, tip(recording.name))
                child.setData(NAME, Qt.ItemDataRole.UserRole, places[recording])
            self.subjects[name] = item
        self.blockSignals(False)
        self.choose(next((name for name in self.subjects if name not in self._labelled), dataset.subjects[-1]), ())

    def _show_roles(self) -> None:
        self.blockSignals(True)
        for name, item in self.subjects.items():
            is_target, can_teach = name == self.target, name != self.target and name in self._labelled
            state = Qt.CheckState.Unchecked if name in self._unticked else Qt.CheckState.Checked
            item.setData(ROLE, Qt.ItemDataRole.CheckStateRole, state if can_teach else None)
            item.setText(ROLE, "target" if is_target else "source" * can_teach)
            font = self.font()
            font.setBold(is_target)
            for place in (NAME, ROLE):
                item.setFont(place, font)
                item.setForeground(place, QColor(theme.colours.accent if is_target else theme.colours.text))
        self.blockSignals(False)

    def _clicked(self, item: QTreeWidgetItem, place: int) -> None:
        assert self.session.dataset is not None
        if item.parent():
            self.session.show_recording(self.session.dataset.recordings[item.data(NAME, Qt.ItemDataRole.UserRole)])
            self.session.clock.set_playing(True)
            return
        self.clearSelection()
        if place != ROLE:
            self.choose(item.text(NAME))
            self.session.show_recording(self.session.dataset.of(self.target)[0])

    def _ticked(self, item: QTreeWidgetItem, place: int) -> None:
        (self._unticked.discard if item.checkState(ROLE) == Qt.CheckState.Checked else self._unticked.add)(
            item.text(NAME)
        )
        self.changed.emit()


def _time_by_action(recordings: list[Recording]) -> str:
    frames = Counter[str]()
    for recording in recordings:
        for start, end, action in recording.segments:
            frames[action] += round((end - start) / recording.rate)
    return "\n".join(f"{action}: {_duration(seconds)}" for action, seconds in frames.items())
