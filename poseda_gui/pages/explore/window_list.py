"""The selected windows as a list."""

from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableView, QWidget

from poseda.core.text import counted, timestamp
from poseda_gui import mistakes
from poseda_gui.pages.label.actions import ask_name
from poseda_gui.pages.label.state import Labelling
from poseda_gui.session import Session
from poseda_gui.widgets import ElidedLabel, as_row_list, button, column, row

_HEADINGS = ("Recording", "At", "True", "Predicted", "Sure")
_AT, _SURE = 1, 4
Index = QModelIndex | QPersistentModelIndex


class _Rows(QAbstractTableModel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.session = session

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.session.selection)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(_HEADINGS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        return (
            _HEADINGS[section]
            if role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
            else None
        )

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole or (run := self.session.run) is None:
            return None
        table, window = run.windows, self.session.selection[index.row()]
        # An unlabelled window's class is -1.
        classes = (*map(self.session.styles.name, run.summary.classes), "")
        chances, name = table.probabilities[self.session.result][window], run.recordings[table.recording[window]].name
        return (
            name,
            timestamp(table.start[window], 1),
            classes[table.label[window]],
            classes[chances.argmax()],
            f"{chances.max():.0%}",
        )[index.column()]


class WindowList(QWidget):
    def __init__(self, labelling: Labelling) -> None:
        super().__init__()
        self.labelling, session = labelling, labelling.session
        self.session, self.rows, self.table, self.title = session, _Rows(session), QTableView(), ElidedLabel("title")
        self.table.setModel(self.rows)
        as_row_list(self.table)
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        header = self.table.horizontalHeader()
        header.setStretchLastSection(False)
        for index in range(len(_HEADINGS)):
            header.setSectionResizeMode(
                index, QHeaderView.ResizeMode.Fixed if index in (_AT, _SURE) else QHeaderView.ResizeMode.Stretch
            )
            header.resizeSection(index, 72 if index == _AT else 48)
        self.table.selectionModel().currentRowChanged.connect(self._play)
        self.next_mistake = button("Next mistake", lambda: mistakes.go_to_next(session), "M")
        self.confident = button("Most confident mistakes", lambda: mistakes.select_confident(session), "Shift+M")
        self.name = button("Label as…", self._name, "Give all these windows one action")
        buttons = row(self.next_mistake, self.confident, None, self.name)
        self.setLayout(column(self.title, self.table, buttons, grow=self.table))
        session.selection_changed.connect(self._refresh)
        session.clock.state_changed.connect(self._follow_focus)

    def _refresh(self) -> None:
        self.rows.beginResetModel()
        self.rows.endResetModel()
        title, count = self.session.selection_title, len(self.session.selection)
        self.title.setText(
            f"{title}: {counted(count, 'window')}" if title else "Click a cell or a point, or draw a lasso"
        )
        self.name.setEnabled(count > 0)
        for control in (self.next_mistake, self.confident):
            control.setEnabled(bool(len(mistakes.mistakes(self.session))))

    def _name(self) -> None:
        assert self.session.run is not None
        table = self.session.run.windows
        windows: dict[str, list[tuple[float, float]]] = {}
        for window in self.session.selection.tolist():
            if recording := self.session.recording_at(table.recording[window]):
                span = float(table.start[window]), float(table.end[window])
                windows.setdefault(recording.name, []).append(span)
        if not windows:
            self.session.notice.emit(f"Open {self.session.run.summary.data_title} to label this run's windows.")
            return
        self.labelling.mark_windows(windows)
        ask_name(self.labelling, self, cancelled=self.labelling.mark)

    def _play(self, index: QModelIndex) -> None:
        if index.isValid() and (window := int(self.session.selection[index.row()])) != self.session.focus:
            self.session.play_window(window)

    def _follow_focus(self) -> None:
        for place in np.flatnonzero(self.session.selection == self.session.focus)[:1]:
            self.table.selectRow(int(place))
