"""Labelled horizontal bars, and a legend."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractScrollArea

from poseda.core import NO_CLASS, OTHER
from poseda.figures import BAND, BAND_OPACITY, RING
from poseda_gui import theme
from poseda_gui.state.session import Session
from poseda_gui.views.figure import Canvas, set_text_size, shortened, widest, write
from poseda_gui.views.widgets import when_shown

_USUAL_ROW = 18
_TALLEST_ROW = 24
_USUAL_NAME_WIDTH = 104
_LEAST_TRACK = 36
# A legend's mark for what is drawn large and pale, as the sources are.
HALO = "halo"


class Bar(NamedTuple):
    name: str
    # From 0 to 1.
    length: float
    colour: str
    text: str
    # A value to judge it by, drawn in grey above it.
    before: float | None = None


class Bars(Canvas):
    clicked = Signal(str)  # a bar's name

    def __init__(self, text_width: int = 36, least_row: int = 0) -> None:
        """With a `least_row` height, it belongs in a scroll area."""
        super().__init__()
        self.bars: list[Bar] = []
        self.text_width = text_width
        self.least_row = least_row
        self.setMinimumSize(150, 60)

    def show_bars(self, bars: list[Bar]) -> None:
        if bars != self.bars:
            resized = len(bars) != len(self.bars)
            self.bars = bars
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
        height = self._row_height
        colours = theme.colours
        names = [bar.name for bar in self.bars]
        set_text_size(painter, min(12, height - 3))
        room = self.width() - self.text_width - _LEAST_TRACK - 8
        names = shortened(names, painter.fontMetrics(), room - 6)
        left = min(max(widest(names, painter.fontMetrics()) + 6, _USUAL_NAME_WIDTH), room)
        width = self.width() - left - self.text_width - 8
        paired = any(bar.before is not None for bar in self.bars)
        for index, name in enumerate(names):
            bar = self.bars[index]
            top = index * height
            write(painter, QRectF(0, top, left - 6, height), name, colours.text)
            track = QRectF(left, top + 0.2 * height, width, 0.6 * height)
            painter.fillRect(track, QColor(colours.window))
            if paired:
                track.setHeight(track.height() / 2)
                painter.fillRect(_part(track, bar.before or 0), QColor(NO_CLASS))
                track.translate(0, track.height())
            painter.fillRect(_part(track, bar.length), QColor(bar.colour))
            beside = QRectF(left + width, top, self.text_width + 4, height)
            write(painter, beside, bar.text, colours.muted, Qt.AlignmentFlag.AlignRight)

    def _bar_at(self, point: QPointF) -> Bar | None:
        index = int(point.y() // self._row_height)
        return self.bars[index] if index < len(self.bars) else None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if bar := self._bar_at(event.position()):
            self.clicked.emit(bar.name)

    def tip_at(self, point: QPointF) -> str:
        bar = self._bar_at(point)
        return f"{bar.name}\n{bar.text}" if bar else ""


def _part(track: QRectF, share: float) -> QRectF:
    return QRectF(track.x(), track.y(), share * track.width(), track.height())


class Legend(QAbstractScrollArea):
    """Coloured marks with their whole names. Beyond `most_lines` lines, it scrolls."""

    clicked = Signal(str)  # an entry's name

    _LINE = 16
    _DOT = 10
    _STROKE = 24
    _GAP = 13

    def __init__(self, most_lines: int = 20) -> None:
        super().__init__()
        self.entries: dict[str, str] = {}
        self.strokes: Mapping[str, Qt.PenStyle | str] = {}
        self.dimmed: Collection[str] = ()
        self.most_lines = most_lines
        self.places: dict[str, QRectF] = {}
        self.setFrameShape(self.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumWidth(100)
        self.viewport().setAutoFillBackground(False)
        set_text_size(self, 11)

    def show_entries(
        self,
        entries: dict[str, str],
        strokes: Mapping[str, Qt.PenStyle | str] | None = None,
        dimmed: Collection[str] = (),
    ) -> None:
        """Colours by name. Those with `strokes` are shown as the line, RING, BAND or HALO that they stand for."""
        self.entries = entries
        self.strokes = strokes or {}
        self.dimmed = dimmed
        self._fit()
        self.viewport().update()

    def _mark_width(self, name: str) -> int:
        return self._DOT if self.strokes.get(name, RING) in (RING, HALO) else self._STROKE

    def _fit(self) -> None:
        # The scroll bar's room is always kept, or its coming and going would change the lines.
        room = self.width() - self.verticalScrollBar().sizeHint().width()
        self.places = {}
        x = y = 0
        for name in self.entries:
            width = min(self.fontMetrics().horizontalAdvance(name) + self._mark_width(name) + self._GAP, room)
            if x and x + width > room:
                x, y = 0, y + self._LINE
            self.places[name] = QRectF(x, y, width, self._LINE)
            x += width
        height = y + self._LINE if self.entries else 0
        self.setFixedHeight(min(height, self.most_lines * self._LINE))
        self.verticalScrollBar().setRange(0, height - self.height())
        self.verticalScrollBar().setSingleStep(self._LINE)
        self.verticalScrollBar().setPageStep(self.height())

    def event(self, event: QEvent) -> bool:
        # `resizeEvent` is the viewport's, and comes too late to change the height.
        if event.type() == QEvent.Type.Resize:
            self._fit()
        return super().event(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = event.position() + QPointF(0, self.verticalScrollBar().value())
        if name := next((name for name, place in self.places.items() if place.contains(point)), None):
            self.clicked.emit(name)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(self.font())
            painter.translate(0, -self.verticalScrollBar().value())
            for name, place in self.places.items():
                painter.setOpacity(theme.DIMMED if name in self.dimmed else 1)
                self._draw_mark(painter, name, place)
                write(painter, place.adjusted(self._mark_width(name) + 3, 0, 0, 0), name, theme.colours.text)

    def _draw_mark(self, painter: QPainter, name: str, place: QRectF) -> None:
        colour = QColor(self.entries[name])
        stroke = self.strokes.get(name)
        if isinstance(stroke, Qt.PenStyle):
            painter.setPen(QPen(colour, 2, stroke, Qt.PenCapStyle.FlatCap))
            painter.drawLine(QLineF(place.x(), place.center().y(), place.x() + self._STROKE, place.center().y()))
        elif stroke == BAND:
            band = QRectF(place.x(), place.y() + 2, self._STROKE, self._LINE - 4)
            painter.fillRect(band, theme.faded(colour.name(), 2 * BAND_OPACITY))
        elif stroke == HALO:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.faded(colour.name(), theme.DIMMED))
            painter.drawEllipse(QRectF(place.x(), place.y() + 2, self._DOT + 2, self._DOT + 2))
        else:
            painter.setPen(QPen(colour, 1.5) if stroke == RING else QPen(Qt.PenStyle.NoPen))
            painter.setBrush(Qt.GlobalColor.transparent if stroke == RING else colour)
            painter.drawEllipse(QRectF(place.x() + 1, place.y() + 4, self._DOT - 2, self._DOT - 2))


class ActionLegend(Legend):
    """Every action of the open data and run. A click on one filters all views."""

    def __init__(self, session: Session, most_lines: int = 20) -> None:
        super().__init__(most_lines)
        self.session = session
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.clicked.connect(session.filter_action)
        when_shown(self, self._list, session.actions_changed, session.filter_changed)

    def _list(self) -> None:
        styles = self.session.styles
        actions = [] if styles.actions == [OTHER] else styles.actions
        hidden = [action for action in actions if not self.session.filter.shows_action(action)]
        self.show_entries(styles.legend(actions), dimmed=hidden)
