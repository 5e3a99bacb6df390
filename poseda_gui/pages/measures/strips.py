"""A strip of coloured stretches for each recording or person. Only the rows in view are drawn, or even built."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from PySide6.QtCore import QEvent, QLineF, QPoint, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QToolTip

from poseda.core import Interval
from poseda.figures import time_ticks
from poseda_gui import theme
from poseda_gui.views.figure import set_text_size, shortened, widest, write
from poseda_gui.views.lanes import Lane, draw_bouts
from poseda_gui.views.widgets import tip

_RULER_HEIGHT = 17
_ROW_HEIGHT = 19
_TICK_SPACING = 70
_LANES_KEPT = 128
_SHARE_TICKS = {share / 4: f"{share / 4:.0%}" for share in range(5)}

# A name, and its stretches.
Row = tuple[str, Sequence[Interval]]


class Strips(QAbstractScrollArea):
    clicked = Signal(int, float)  # a row, and the place along it
    name_clicked = Signal(int)

    def __init__(self, colour_of: Callable[[str], str], describe: Callable[[Interval], str]) -> None:
        super().__init__()
        self.colour_of = colour_of
        self.describe = describe
        self.rows: Sequence[Row] = ()
        self.as_shares = False
        self.end = 1.0
        self._widest_name = 0
        self._lane = lru_cache(_LANES_KEPT)(lambda row: Lane(self.rows[row][1]))
        self.setFrameShape(QAbstractScrollArea.Shape.NoFrame)
        self.setMinimumSize(220, _RULER_HEIGHT + 2 * _ROW_HEIGHT)
        set_text_size(self, 11)

    def show_rows(self, rows: Sequence[Row], as_shares: bool = False) -> None:
        """All on one scale: seconds, or shares from 0 to 1."""
        self.rows = rows
        self.as_shares = as_shares
        self.end = 1.0 if as_shares else max((stretches[-1][1] for _, stretches in rows if stretches), default=1.0)
        self._widest_name = widest([name for name, _ in rows], self.fontMetrics())
        self._lane.cache_clear()
        self._fit()
        self.viewport().update()

    @property
    def _rows_in_view(self) -> int:
        return max(1, (self.viewport().height() - _RULER_HEIGHT) // _ROW_HEIGHT)

    def _fit(self) -> None:
        self.verticalScrollBar().setRange(0, max(0, len(self.rows) - self._rows_in_view))
        self.verticalScrollBar().setPageStep(self._rows_in_view)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def row_box(self, row: int) -> QRectF:
        width = self.viewport().width()
        left = round(min(self._widest_name, 0.42 * width)) + 6
        top = _RULER_HEIGHT + (row - self.verticalScrollBar().value()) * _ROW_HEIGHT
        return QRectF(left, top, width - left - 4, _ROW_HEIGHT - 3)

    def _place_of(self, point: QPoint) -> tuple[int, float] | None:
        row = self.verticalScrollBar().value() + (point.y() - _RULER_HEIGHT) // _ROW_HEIGHT
        if point.y() < _RULER_HEIGHT or row >= len(self.rows):
            return None
        box = self.row_box(row)
        return row, (point.x() - box.x()) / box.width() * self.end

    def paintEvent(self, event: QPaintEvent) -> None:
        first = self.verticalScrollBar().value()
        if not (rows := self.rows[first : first + self._rows_in_view + 1]):
            return
        with QPainter(self.viewport()) as painter:
            painter.setFont(self.font())
            self._draw_ruler(painter, track := self.row_box(first))
            names = shortened([name for name, _ in rows], self.fontMetrics(), track.x() - 6)
            for row, name in enumerate(names, first):
                box = self.row_box(row)
                write(painter, QRectF(0, box.y(), box.x() - 6, box.height()), name, theme.colours.text)
                draw_bouts(painter, self._lane(row).boxes(box, 0, self.end), self.colour_of, show_origins=False)

    def _draw_ruler(self, painter: QPainter, track: QRectF) -> None:
        ticks = _SHARE_TICKS if self.as_shares else time_ticks(0, self.end, track.width() / _TICK_SPACING)
        bottom = min(self.row_box(len(self.rows)).y(), self.viewport().height())
        for place, text in ticks.items():
            x = track.x() + track.width() * place / self.end
            width = self.fontMetrics().horizontalAdvance(text) + 2
            painter.setPen(QColor(theme.colours.line))
            painter.drawLine(QLineF(x, _RULER_HEIGHT - 3, x, bottom))
            left = min(x - width / 2, self.viewport().width() - width)
            write(painter, QRectF(left, 0, width, _RULER_HEIGHT - 3), text, theme.colours.muted)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (place := self._place_of(event.position().toPoint())):
            row, along = place
            if along < 0:
                self.name_clicked.emit(row)
            else:
                self.clicked.emit(row, along)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (place := self._place_of(event.pos())):
            row, along = place
            lines = [self.rows[row][0]]
            if bout := self._lane(row).at(along):
                lines.append(self.describe(bout))
            QToolTip.showText(event.globalPos(), tip("\n".join(lines)), self)
            return True
        return super().viewportEvent(event)
