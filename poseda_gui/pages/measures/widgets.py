"""What the views of measures share: a table whose numbers play their moments, and a plain chart."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from PySide6.QtCore import QLineF, QModelIndex, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from poseda.core import runs_of, timestamp
from poseda.report import Cell, Grid
from poseda_gui import theme
from poseda_gui.views.figure import Canvas, set_text_size, write
from poseda_gui.views.tables import Index, TableModel, as_row_list
from poseda_gui.views.widgets import swatch, tip

_LEFT_MARGIN = 38
_BOTTOM_MARGIN = 18
_TICK_SPACING = 36
_Role = Qt.ItemDataRole


class _GridModel(TableModel):
    def __init__(self, colour_of: Callable[[str], str] | None) -> None:
        super().__init__()
        self.colour_of = colour_of
        self.grid = Grid([], [])

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.grid.rows)

    def show_grid(self, grid: Grid) -> None:
        self.beginResetModel()
        self.grid = grid
        self.headings = [_on_two_lines(heading) for heading in grid.header]
        self.endResetModel()

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if role == _Role.TextAlignmentRole:
            return _alignment(section) | Qt.AlignmentFlag.AlignBottom
        return super().headerData(section, orientation, role)

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        cell = self.grid.rows[index.row()][index.column()]
        if role == _Role.DisplayRole:
            return str(cell)
        if role == _Role.TextAlignmentRole:
            return _alignment(index.column()) | Qt.AlignmentFlag.AlignVCenter
        if role == _Role.ToolTipRole:
            played = f"\nClick to play {cell.moment.file} at {timestamp(cell.moment.start)}." if cell.moment else ""
            return tip(f"{cell}{played}")
        if role == _Role.DecorationRole and index.column() == 0 and self.colour_of:
            return swatch(self.colour_of(cell.text))
        return None


def _alignment(column: int) -> Qt.AlignmentFlag:
    return Qt.AlignmentFlag.AlignRight if column else Qt.AlignmentFlag.AlignLeft


def _on_two_lines(heading: str) -> str:
    """A long heading is broken at the space nearest to its middle."""
    spaces = [place for place, letter in enumerate(heading) if letter == " "]
    if len(heading) <= 14 or not spaces:
        return heading
    place = min(spaces, key=lambda space: abs(space - len(heading) / 2))
    return f"{heading[:place]}\n{heading[place + 1 :]}"


class GridTable(QTableView):
    """The first column names the rows, with a swatch if `colour_of` is given."""

    moment_chosen = Signal(object)
    name_chosen = Signal(str)

    def __init__(self, colour_of: Callable[[str], str] | None = None) -> None:
        super().__init__()
        self._model = _GridModel(colour_of)
        self.setModel(self._model)
        as_row_list(self)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectItems)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.horizontalHeader().setStretchLastSection(False)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.horizontalHeader().setResizeContentsPrecision(50)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.clicked.connect(self._choose)
        self.activated.connect(self._choose)

    @property
    def grid(self) -> Grid:
        return self._model.grid

    def show_grid(self, grid: Grid) -> None:
        if grid != self.grid:
            self._model.show_grid(grid)
        self.viewport().update()

    def _choose(self, index: QModelIndex) -> None:
        cell: Cell = self.grid.rows[index.row()][index.column()]
        if cell.moment:
            self.moment_chosen.emit(cell.moment)
        elif index.column() == 0:
            self.name_chosen.emit(cell.text)


class Chart(Canvas):
    """Subclasses set the limits and ticks, and paint in the data's units with `line`, `dot` and `place`."""

    def __init__(self) -> None:
        super().__init__()
        self.x_limits = (0.0, 1.0)
        self.y_limits = (0.0, 1.0)
        self.setMinimumSize(160, 80)
        set_text_size(self, 11)

    @property
    def box(self) -> QRectF:
        return QRectF(self.rect()).adjusted(_LEFT_MARGIN, 6, -18, -_BOTTOM_MARGIN)

    def fit_height(self, values: np.ndarray) -> None:
        finite = values[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
        margin = 0.06 * (high - low) if high > low else 1.0
        self.y_limits = (low - margin, high + margin)

    def place(self, x: float, y: float) -> QPointF:
        box = self.box
        across = (x - self.x_limits[0]) / (self.x_limits[1] - self.x_limits[0])
        up = (y - self.y_limits[0]) / (self.y_limits[1] - self.y_limits[0])
        return QPointF(box.left() + across * box.width(), box.bottom() - up * box.height())

    def x_at(self, pixel: float) -> float:
        first, last = self.x_limits
        return first + (last - first) * min(max((pixel - self.box.left()) / self.box.width(), 0), 1)

    def y_at(self, pixel: float) -> float:
        low, high = self.y_limits
        return low + (high - low) * (self.box.bottom() - pixel) / self.box.height()

    def draw_axes(self, painter: QPainter, x_ticks: Mapping[float, str]) -> None:
        box = self.box
        for value in _round_values(*self.y_limits, box.height() / _TICK_SPACING):
            y = self.place(0, value).y()
            painter.setPen(QColor(theme.colours.line))
            painter.drawLine(QLineF(box.left(), y, box.right(), y))
            text_box = QRectF(0, y - 8, _LEFT_MARGIN - 4, 16)
            write(painter, text_box, f"{value:zg}", theme.colours.muted, Qt.AlignmentFlag.AlignRight)
        width = min(box.width() / max(len(x_ticks), 1), 200)
        for value, text in x_ticks.items():
            text_box = QRectF(self.place(value, 0).x() - width / 2, box.bottom(), width, _BOTTOM_MARGIN)
            write(painter, text_box, text, theme.colours.muted, Qt.AlignmentFlag.AlignHCenter)

    def line(self, painter: QPainter, xs: np.ndarray, ys: np.ndarray, colour: QColor, width: float = 1.0) -> None:
        """It breaks where a value is NaN."""
        painter.setPen(QPen(colour, width))
        origin = self.place(0, 0)
        scale = self.place(1, 1) - origin
        pixels = np.column_stack([origin.x() + scale.x() * xs, origin.y() + scale.y() * ys]).tolist()
        for start, end in runs_of(np.isfinite(ys)):
            painter.drawPolyline(QPolygonF([QPointF(x, y) for x, y in pixels[start:end]]))

    def dot(self, painter: QPainter, x: float, y: float, colour: QColor, radius: float) -> None:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour)
        painter.drawEllipse(self.place(x, y), radius, radius)


def _round_values(low: float, high: float, most: float) -> list[float]:
    least = (high - low) / max(most, 2)
    power = 10 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return [tick * step for tick in range(math.ceil(low / step), math.floor(high / step) + 1)]
