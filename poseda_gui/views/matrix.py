"""A grid of cells with named rows and columns."""

from collections.abc import Iterator, Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QMouseEvent, QPainter

from poseda_gui import theme
from poseda_gui.views.figure import Canvas, set_text_size, shortened, widest, write

# The row or column of a cell that holds a name.
NAME = -1
CENTRE = Qt.AlignmentFlag.AlignHCenter
_RIGHT = Qt.AlignmentFlag.AlignRight
_LINE = 16
_LEAST_CELL = 10
_WIDEST_CELL = 72
_TALLEST_CELL = 48
_LONGEST_NAME = 170
_MARGIN_WIDTH = 28


class Matrix(Canvas):
    """Subclasses `draw_cells`, `describe` a cell, and act when one is `clicked`. It belongs in a scroll area.

    Args:
        axes: What the rows and the columns are.
        margins: The headings of the columns of totals on the right.
    """

    def __init__(self, axes: tuple[str, str], margins: Sequence[str]) -> None:
        super().__init__()
        self.axes = axes
        self.margins = margins
        self.names: list[str] = []
        self._name_width = 0
        set_text_size(self, 11)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def draw_cells(self, painter: QPainter) -> None:
        raise NotImplementedError

    def describe(self, row: int, column: int) -> str:
        raise NotImplementedError

    def clicked(self, row: int, column: int) -> None:
        raise NotImplementedError

    def name_colour(self, index: int, is_row: bool) -> str:
        return theme.colours.text

    def show_names(self, names: Sequence[str]) -> None:
        """They name both the rows and the columns."""
        self.names = list(names)
        self._name_width = min(widest(names, self.fontMetrics()), _LONGEST_NAME)
        least = _LEAST_CELL * len(names)
        self.setMinimumSize(self._left + least + self._right, self._upright_height + least)
        self.update()

    @property
    def _left(self) -> int:
        return max(self._name_width, widest([f"{self.axes[1]} →"], self.fontMetrics())) + 10

    @property
    def _right(self) -> int:
        return _MARGIN_WIDTH * len(self.margins) + 18

    @property
    def _upright_height(self) -> int:
        headings = widest(self.margins, self.fontMetrics()) if len(self.margins) > 1 else 0
        return max(self._name_width + 4, headings + 4, 2 * _LINE)

    @property
    def _cell_width(self) -> float:
        return min((self.width() - self._left - self._right) / len(self.names), _WIDEST_CELL)

    @property
    def _is_upright(self) -> bool:
        return self._name_width > self._cell_width or len(self.margins) > 1

    @property
    def name_pixels(self) -> float:
        first = self.cell_box(0, 0)
        return min(11, first.height(), first.width())

    def cell_box(self, row: int, column: int) -> QRectF:
        """The columns after the last are the margins."""
        top = self._upright_height if self._is_upright else 2 * _LINE
        height = min((self.height() - top) / len(self.names), _TALLEST_CELL)
        if column < len(self.names):
            return QRectF(self._left + column * self._cell_width, top + row * height, self._cell_width, height)
        left = self._left + len(self.names) * self._cell_width + (column - len(self.names)) * _MARGIN_WIDTH
        return QRectF(left + 10, top + row * height, _MARGIN_WIDTH, height)

    def cell_at(self, point: QPointF) -> tuple[int, int] | None:
        if not self.names:
            return None
        first = self.cell_box(0, 0)
        row = max(int((point.y() - first.y()) // first.height()), NAME)
        column = max(int((point.x() - first.x()) // first.width()), NAME)
        if max(row, column) >= len(self.names) or row == column == NAME:
            return None
        return row, column

    def cells_in_view(self) -> Iterator[tuple[int, int, QRectF]]:
        first = self.cell_box(0, 0)
        view = self.visibleRegion().boundingRect()
        count = len(self.names)
        if view.isEmpty():
            view = self.rect()
        rows = _covered(view.top() - first.y(), view.bottom() - first.y(), first.height(), count)
        for column in _covered(view.left() - first.x(), view.right() - first.x(), first.width(), count):
            for row in rows:
                yield row, column, first.translated(column * first.width(), row * first.height())

    def fill_cell(self, painter: QPainter, box: QRectF, colour: str, strength: float, text: str) -> None:
        """`strength` runs from 0 to 1. A text too wide for its cell is left to the tool tip."""
        painter.fillRect(box.adjusted(0.5, 0.5, -0.5, -0.5), theme.faded(colour, strength))
        if text and painter.fontMetrics().horizontalAdvance(text) <= box.width() + 1:
            ink = theme.colours.card if strength > 0.7 else theme.colours.text
            write(painter, box.adjusted(-6, 0, 6, 0), text, ink, CENTRE)

    def draw(self, painter: QPainter) -> None:
        if not self.names:
            return
        first = self.cell_box(0, 0)
        count = len(self.names)
        self._draw_names(painter, first)
        painter.fillRect(first.united(self.cell_box(count - 1, count - 1)), theme.faded(theme.colours.window, 0.6))
        set_text_size(painter, min(12, first.height() - 2, first.width() / 1.9))
        self.draw_cells(painter)

    def _draw_names(self, painter: QPainter, first: QRectF) -> None:
        muted = theme.colours.muted
        top = first.y()
        room = self._left - 8
        write(painter, QRectF(0, top - 2 * _LINE, room, _LINE), f"{self.axes[1]} →", muted, _RIGHT)
        write(painter, QRectF(0, top - _LINE, room, _LINE), f"{self.axes[0]} ↓", muted, _RIGHT)
        for place, heading in enumerate(self.margins, len(self.names)):
            margin = self.cell_box(0, place)
            if len(self.margins) > 1:
                self._write_upright(painter, margin.center().x(), top, heading, muted)
                continue
            for line, word in enumerate(reversed(heading.split()), 1):
                box = QRectF(margin.x() - 8, top - line * _LINE, margin.width() + 16, _LINE)
                write(painter, box, word, muted, CENTRE)
        set_text_size(painter, self.name_pixels)
        for index, name in enumerate(shortened(self.names, painter.fontMetrics(), self._name_width)):
            box = self.cell_box(index, index)
            write(painter, QRectF(0, box.y(), room, box.height()), name, self.name_colour(index, True), _RIGHT)
            colour = self.name_colour(index, False)
            if self._is_upright:
                self._write_upright(painter, box.center().x(), top, name, colour)
            else:
                write(painter, QRectF(box.x(), top - _LINE, box.width(), _LINE), name, colour, CENTRE)

    def _write_upright(self, painter: QPainter, x: float, y: float, text: str, colour: str) -> None:
        painter.save()
        painter.translate(x, y - 4)
        painter.rotate(-90)
        write(painter, QRectF(0, -_LINE / 2, y, _LINE), text, colour)
        painter.restore()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if cell := self.cell_at(event.position()):
            self.clicked(*cell)

    def tip_at(self, point: QPointF) -> str:
        if (cell := self.cell_at(point)) is None:
            return ""
        return self.names[max(cell)] if NAME in cell else self.describe(*cell)


def _covered(start: float, end: float, size: float, count: int) -> range:
    return range(max(0, int(start // size)), min(count, int(end // size) + 1))
