"""Labelled horizontal bars, and a legend."""

from collections.abc import Mapping
from html import escape
from typing import NamedTuple

from PySide6.QtCore import QEvent, QLineF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QHelpEvent, QPainter, QPen, QResizeEvent
from PySide6.QtWidgets import QToolTip

from poseda.core.palette import NO_CLASS
from poseda.figures.curves import BAND, BAND_OPACITY, RING
from poseda_gui import theme
from poseda_gui.views.figure import Canvas, set_text_size, shortened, widest, write
from poseda_gui.widgets import tip

_USUAL_ROW, _TALLEST_ROW, _USUAL_NAME_WIDTH = 18, 24, 104


class Bar(NamedTuple):
    name: str
    # The bar runs between these, on a scale from 0 to 1.
    start: float
    end: float
    colour: str
    text: str
    # A value to judge it by, drawn in grey above it.
    before: float | None = None


class Bars(Canvas):
    def __init__(self, text_width: int = 36, least_row: int = 0) -> None:
        """With a `least_row` height, it belongs in a scroll area."""
        super().__init__()
        self.bars: list[Bar] = []
        self.text_width, self.least_row = text_width, least_row
        self.setMinimumSize(150, 60)

    def show_bars(self, bars: list[Bar]) -> None:
        if bars != self.bars:
            resized, self.bars = len(bars) != len(self.bars), bars
            self.setMinimumHeight(max(60, self.least_row * len(bars)))
            if resized:
                self.updateGeometry()
            self.update()

    def sizeHint(self) -> QSize:
        return QSize(self.minimumWidth(), _USUAL_ROW * len(self.bars))

    @property
    def _row_height(self) -> float:
        return min(_TALLEST_ROW, self.height() / max(1, len(self.bars)))

    def draw(self, painter: QPainter) -> None:
        height, colours, names = self._row_height, theme.colours, [bar.name for bar in self.bars]
        set_text_size(painter, min(12, height - 3))
        names = shortened(names, painter.fontMetrics(), 0.45 * self.width() - 6)
        left = round(min(max(widest(names, painter.fontMetrics()) + 6, _USUAL_NAME_WIDTH), 0.45 * self.width()))
        width, paired = self.width() - left - self.text_width - 8, any(bar.before is not None for bar in self.bars)
        for index, name in enumerate(names):
            bar, top = self.bars[index], index * height
            write(painter, QRectF(0, top, left - 6, height), name, colours.text)
            track = QRectF(left, top + 0.2 * height, width, 0.6 * height)
            painter.fillRect(track, QColor(colours.window))
            if paired:
                track.setHeight(track.height() / 2)
                painter.fillRect(_part(track, 0, bar.before or 0), QColor(NO_CLASS))
                track.translate(0, track.height())
            painter.fillRect(_part(track, bar.start, bar.end), QColor(bar.colour))
            beside = QRectF(left + width, top, self.text_width + 4, height)
            write(painter, beside, bar.text, colours.muted, Qt.AlignmentFlag.AlignRight)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (index := int(event.y() // self._row_height)) < len(self.bars):
            QToolTip.showText(event.globalPos(), tip(f"{self.bars[index].name}\n{self.bars[index].text}"), self)
            return True
        return super().event(event)


def _part(track: QRectF, start: float, end: float) -> QRectF:
    return QRectF(track.x() + start * track.width(), track.y(), (end - start) * track.width(), track.height())


class Legend(Canvas):
    """Coloured marks with names, on a few lines. Names are shortened to fit, and the tool tip has them whole."""

    _LINE, _DOT, _STROKE, _GAP = 15, 9, 24, 13
    _NAME_WIDTHS = (10_000, 220, 170, 130, 105)

    def __init__(self, most_lines: int = 20) -> None:
        super().__init__()
        self.entries: dict[str, str] = {}
        self.strokes: Mapping[str, Qt.PenStyle | str] = {}
        self.most_lines = most_lines
        # Each entry that is drawn: its name, its name as shown, and its place.
        self.placed: list[tuple[str, str, QRectF]] = []
        set_text_size(self, 11)

    def show_entries(self, entries: dict[str, str], strokes: Mapping[str, Qt.PenStyle | str] | None = None) -> None:
        """Colours by name. Those with `strokes` are shown as the line, RING or BAND that they stand for."""
        self.entries, self.strokes = entries, strokes or {}
        lines = (f'<span style="color: {escape(colour)}">●</span> {escape(name)}' for name, colour in entries.items())
        self.setToolTip(f"<p style='white-space: pre'>{'<br>'.join(lines)}</p>" if entries else "")
        self._fit()
        self.update()

    def _mark_width(self, name: str) -> int:
        return self._STROKE if self.strokes.get(name, RING) != RING else self._DOT

    def _places(self, name_width: int) -> list[tuple[str, str, QRectF]]:
        placed, x, y, metrics = [], 0.0, 0.0, self.fontMetrics()
        texts = shortened(list(self.entries), metrics, min(name_width, self.width() - self._DOT - self._GAP))
        for name, text in zip(self.entries, texts, strict=True):
            width = min(metrics.horizontalAdvance(text) + self._mark_width(name) + self._GAP, self.width())
            if x and x + width > self.width():
                x, y = 0, y + self._LINE
            placed.append((name, text, QRectF(x, y, width, self._LINE)))
            x += width
        return placed

    def _fit(self) -> None:
        room = self.most_lines * self._LINE
        for name_width in self._NAME_WIDTHS:
            self.placed = self._places(name_width)
            if (height := max((place.bottom() for _, _, place in self.placed), default=0)) <= room:
                break
        else:
            # The last line counts those that are left out.
            self.placed = [entry for entry in self.placed if entry[2].bottom() < room]
        self.setFixedHeight(int(min(height, room)))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def draw(self, painter: QPainter) -> None:
        painter.setFont(self.font())
        for name, text, place in self.placed:
            self._draw_mark(painter, name, place)
            write(painter, place.adjusted(self._mark_width(name) + 3, 0, 0, 0), text, theme.colours.text)
        if hidden := len(self.entries) - len(self.placed):
            last_line = QRectF(0, self.height() - self._LINE, self.width(), self._LINE)
            write(painter, last_line, f"and {hidden} more: point here for all", theme.colours.muted)

    def _draw_mark(self, painter: QPainter, name: str, place: QRectF) -> None:
        colour, stroke = QColor(self.entries[name]), self.strokes.get(name)
        if isinstance(stroke, Qt.PenStyle):
            painter.setPen(QPen(colour, 2, stroke, Qt.PenCapStyle.FlatCap))
            painter.drawLine(QLineF(place.x(), place.center().y(), place.x() + self._STROKE, place.center().y()))
        elif stroke == BAND:
            band = QRectF(place.x(), place.y() + 2, self._STROKE, self._LINE - 4)
            painter.fillRect(band, theme.faded(colour.name(), 2 * BAND_OPACITY))
        else:
            painter.setPen(QPen(colour, 1.5) if stroke == RING else QPen(Qt.PenStyle.NoPen))
            painter.setBrush(Qt.GlobalColor.transparent if stroke == RING else colour)
            painter.drawEllipse(QRectF(place.x() + 1, place.y() + 3, self._DOT - 1, self._DOT - 1))
