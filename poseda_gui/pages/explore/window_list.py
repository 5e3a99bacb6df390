"""The selected windows as a list, and the ways to go through a result's mistakes."""

from typing import Any

import numpy as np
from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtGui import QColor, QResizeEvent
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from poseda.core import counted, timestamp
from poseda_gui import theme
from poseda_gui.pages.label.actions import ask_name
from poseda_gui.state.labelling import Labelling
from poseda_gui.state.session import Session
from poseda_gui.views.figure import Panel, set_text_size
from poseda_gui.views.tables import Index, TableModel, as_row_list
from poseda_gui.views.widgets import button, column, holder, row, tip, when_shown

_HEADINGS = ("Recording", "At", "True", "Before", "Predicted", "Sure")
_RECORDING, _AT, _TRUE, _BEFORE, _PREDICTED, _SURE = range(len(_HEADINGS))
# In a narrower list the actions need the room, and the player shows the recording and the result before.
_WIDTH_FOR_ALL = 560


def mistakes(session: Session) -> np.ndarray:
    """The scored windows that the result shown has wrong, and that the filter lets through."""
    if session.after is None:
        return np.zeros(0, int)
    rows = session.verdicts(session.after).mistakes
    return rows[session.passes_filter(rows)]


def select_surest_mistakes(session: Session) -> None:
    if session.after:
        rows = mistakes(session)
        confidence = session.verdicts(session.after).confidence[rows]
        session.select(rows[np.argsort(-confidence, kind="stable")], "Mistakes, the surest first")


def go_to_next_mistake(session: Session) -> None:
    """Skips the windows that overlap the one playing, as they show the same moment."""
    if session.run is None or not len(rows := mistakes(session)):
        session.notice.emit("There is no scored mistake to go to.")
        return
    table = session.run.windows
    index = session.recording_index or 0
    clock = session.clock
    after = clock.loop[1] if clock.loop else clock.seconds
    later = rows[(table.recording[rows] > index) | ((table.recording[rows] == index) & (table.start[rows] >= after))]
    if not np.array_equal(session.selection, rows):
        session.select(rows, "Mistakes")
    session.play_window(int((later if len(later) else rows)[0]))


class _Rows(TableModel):
    headings = _HEADINGS

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.session = session

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.session.selection)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.DisplayRole:
            return self._texts(index.row())[index.column()]
        if role == Qt.ItemDataRole.ToolTipRole:
            return tip("\n".join(map(": ".join, zip(_HEADINGS, self._texts(index.row()), strict=True))))
        if role == Qt.ItemDataRole.ForegroundRole and index.column() in (_BEFORE, _PREDICTED):
            texts = self._texts(index.row())
            return QColor(theme.colours.bad) if texts[_TRUE] not in ("", texts[index.column()]) else None
        return None

    def _texts(self, place: int) -> tuple[str, ...]:
        if (side := self.session.after) is None or place >= len(self.session.selection):
            return ("",) * len(_HEADINGS)
        table = side.run.windows
        window = self.session.selection[place]
        verdicts = self.session.verdicts(side)
        earlier = self.session.verdicts(self.session.before or side)
        twin = self.session.rows_before[window]
        return (
            side.run.recordings[table.recording[window]].name,
            timestamp(table.start[window]),
            verdicts.name(verdicts.true[window]),
            earlier.name(earlier.predicted[twin]) if twin >= 0 else "",
            verdicts.name(verdicts.predicted[window]),
            f"{verdicts.confidence[window]:.0%}",
        )


class WindowList(Panel):
    def __init__(self, labelling: Labelling) -> None:
        self.labelling = labelling
        self.session = session = labelling.session
        self.rows = _Rows(session)
        self.table = QTableView()
        self.table.setModel(self.rows)
        set_text_size(self.table, 11)
        as_row_list(self.table)
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        header = self.table.horizontalHeader()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        for index, longest in ((_AT, "000:00"), (_SURE, "100%")):
            header.setSectionResizeMode(index, QHeaderView.ResizeMode.Fixed)
            header.resizeSection(index, self.table.fontMetrics().horizontalAdvance(longest) + 12)
        self.table.selectionModel().currentRowChanged.connect(self._play)
        self.next_mistake = button("Next mistake", lambda: go_to_next_mistake(session), "M")
        self.confident = button("Surest mistakes", lambda: select_surest_mistakes(session), "Shift+M")
        self.name = button("Label as…", self._name, "Give all these windows one action")
        buttons = row(self.next_mistake, self.confident, None, self.name)
        super().__init__(session, "", holder(column(self.table, buttons, grow=self.table)))
        session.selection_changed.connect(self._reset)
        when_shown(self, self._describe, session.selection_changed, session.pair_changed, session.filter_changed)
        session.clock.state_changed.connect(self._follow_focus)

    def resizeEvent(self, event: QResizeEvent) -> None:
        for place in (_RECORDING, _BEFORE):
            self.table.setColumnHidden(place, self.width() < _WIDTH_FOR_ALL)

    def _reset(self) -> None:
        self.rows.beginResetModel()
        self.rows.endResetModel()

    def _describe(self) -> None:
        title = self.session.selection_title
        count = len(self.session.selection)
        self.title.setText(title or "Selection")
        if title:
            self.explain(f"{counted(count, 'window')}. Predicted by {self.session.judged}.")
        else:
            self.explain("Click a cell or a point, or draw a lasso.")
        self.name.setEnabled(count > 0)
        for control in (self.next_mistake, self.confident):
            control.setEnabled(bool(len(mistakes(self.session))))
        self.table.viewport().update()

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
