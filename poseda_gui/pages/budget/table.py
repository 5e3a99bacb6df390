"""The rows of `predict --budget`, for a table view."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QPixmap

from poseda.core.spelling import natural_key
from poseda_gui.widgets import tip

Index = QModelIndex | QPersistentModelIndex
_NO_PARENT = QModelIndex()
_NUMBER_FORMATS = {"seconds": ",.1f", "share": ".1%", "bouts": ","}
_SWATCH = 9


class BudgetRows(QAbstractTableModel):
    def __init__(self, header: list[Any], colour_of: Callable[[str], str]) -> None:
        super().__init__()
        self.header, self.colour_of = header, colour_of
        self.rows: list[list[Any]] = []
        self.short_actions: dict[str, str] = {}
        self._given, self._order = self.rows, (-1, Qt.SortOrder.AscendingOrder)

    def show_rows(self, rows: list[list[Any]]) -> None:
        self._given = rows
        self.sort(*self._order)

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        """Column -1 is the order in which they were given."""
        self.beginResetModel()
        self.rows, self._order = list(self._given), (column, order)
        if column >= 0:
            key: Callable[[Any], Any] = float if self.header[column] in _NUMBER_FORMATS else natural_key
            self.rows.sort(key=lambda row: key(row[column]), reverse=order == Qt.SortOrder.DescendingOrder)
        self.endResetModel()

    def rowCount(self, parent: Index = _NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _NO_PARENT) -> int:
        return len(self.header)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return self._alignment(section)
        return self.header[section].capitalize() if role == Qt.ItemDataRole.DisplayRole else None

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        heading, value = self.header[index.column()], self.rows[index.row()][index.column()]
        if role == Qt.ItemDataRole.DisplayRole:
            if heading == "action":
                return self.short_actions.get(value, value)
            return format(value, _NUMBER_FORMATS.get(heading, ""))
        if role == Qt.ItemDataRole.ToolTipRole:
            return tip(str(value))
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return self._alignment(index.column())
        if role == Qt.ItemDataRole.DecorationRole and heading == "action":
            swatch = QPixmap(_SWATCH, _SWATCH)
            swatch.fill(QColor(self.colour_of(value)))
            return swatch
        return None

    def _alignment(self, column: int) -> Qt.AlignmentFlag:
        side = Qt.AlignmentFlag.AlignRight if self.header[column] in _NUMBER_FORMATS else Qt.AlignmentFlag.AlignLeft
        return side | Qt.AlignmentFlag.AlignVCenter
