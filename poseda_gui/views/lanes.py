"""A lane of bouts, drawn in a time that depends on its width and not on their number."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPen

from poseda.core import OTHER_COLOUR, Interval, Origin
from poseda_gui import theme
from poseda_gui.views.figure import write

# The least width in pixels of a bout that gets a border, and of one whose name is shortened to fit.
_BORDERED_WIDTH = 5
_SHORTENED_WIDTH = 64


class Lane:
    """Bouts that are in order and do not overlap."""

    def __init__(self, bouts: Sequence[Interval]) -> None:
        self.bouts = bouts
        self._starts = np.array([bout.start for bout in bouts], float)
        self._ends = np.array([bout.end for bout in bouts], float)

    def at(self, seconds: float) -> Interval | None:
        place = int(np.searchsorted(self._ends, seconds, "right"))
        if place < len(self.bouts) and self._starts[place] <= seconds:
            return self.bouts[place]
        return None

    def between(self, start: float, end: float) -> Sequence[Interval]:
        first, last = np.searchsorted(self._ends, start, "right"), np.searchsorted(self._starts, end)
        return self.bouts[int(first) : int(last)]

    def boxes(self, box: QRectF, start: float, end: float, keep_slivers: bool = True) -> list[tuple[Interval, QRectF]]:
        """Each column of pixels goes to the bout at its middle or, with `keep_slivers`, to any that touches it."""
        columns = int(box.width())
        if not self.bouts or columns < 1:
            return []
        edges = np.linspace(start, end, columns + 1)
        middles = (edges[:-1] + edges[1:]) / 2
        places = self._touching(middles, middles)
        if keep_slivers:
            places = np.where(places < 0, self._touching(edges[:-1], np.nextafter(edges[1:], -np.inf)), places)
        firsts = np.flatnonzero(np.diff(places, prepend=-2))
        runs = zip(places[firsts].tolist(), firsts.tolist(), np.diff(firsts, append=columns).tolist(), strict=True)
        left, top, height = box.x(), box.y(), box.height()
        return [(self.bouts[place], QRectF(left + x, top, width, height)) for place, x, width in runs if place >= 0]

    def _touching(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        places = np.minimum(np.searchsorted(self._ends, starts, "right"), len(self.bouts) - 1)
        return np.where((self._ends[places] > starts) & (self._starts[places] <= ends), places, -1)


def draw_bouts(
    painter: QPainter,
    boxes: Sequence[tuple[Interval, QRectF]],
    colour_of: Callable[[str], str],
    show_origins: bool,
    with_names: bool = True,
) -> None:
    """With `show_origins`, imported labels are narrow, accepted ones hatched, and those not yet accepted pale."""
    by_action = defaultdict(list)
    by_origin = defaultdict(list)
    for bout, box in boxes:
        if show_origins and bout.origin == Origin.IMPORTED:
            box.adjust(0, box.height() / 5, 0, -box.height() / 5)
        by_action[bout.action].append(box)
        by_origin[bout.origin].append(box)
    for action, parts in by_action.items():
        _fill(painter, parts, QBrush(QColor(colour_of(action))))
    if show_origins:
        veil = theme.faded(theme.colours.card, 0.55)
        _fill(painter, by_origin[Origin.ACCEPTED], QBrush(veil, Qt.BrushStyle.BDiagPattern))
        _fill(painter, by_origin[Origin.PREDICTED], QBrush(veil))

    wide = [(bout, box) for bout, box in boxes if box.width() >= _BORDERED_WIDTH]
    if wide:
        painter.setPen(QPen(QColor(theme.colours.card), 1))
        painter.drawLines([QLineF(box.topRight(), box.bottomRight()).translated(-1, 0) for _, box in wide])
    for bout, box in wide:
        lines = 2 if box.height() >= 2 * painter.fontMetrics().ascent() else 1
        least = min(_SHORTENED_WIDTH / lines, painter.fontMetrics().horizontalAdvance(bout.action) + 7)
        if with_names and box.width() > least:
            is_pale = show_origins and bout.origin == Origin.PREDICTED
            ink = theme.colours.text if is_pale else ink_on(QColor(colour_of(bout.action)))
            _write_name(painter, box.adjusted(3, 0, -2, 0), bout.action, ink)


def _write_name(painter: QPainter, box: QRectF, name: str, ink: str) -> None:
    """A tall box takes a long name on two lines, parted between the words nearest its middle."""
    metrics = painter.fontMetrics()
    breaks = [match.start() for match in re.finditer(r"(?<=\w)[ _-](?=\w)", name)]
    if not breaks or metrics.horizontalAdvance(name) <= box.width() or box.height() < 2 * metrics.ascent():
        write(painter, box, name, ink)
        return
    cut = min(breaks, key=lambda place: abs(2 * place - len(name)))
    upper = QRectF(box.x(), box.center().y() - metrics.height(), box.width(), metrics.height())
    write(painter, upper, name[:cut], ink)
    write(painter, upper.translated(0, metrics.height() - 1), name[cut + 1 :], ink)


def draw_reviewed(painter: QPainter, boxes: Sequence[tuple[Interval, QRectF]]) -> None:
    """Time that was looked through has the colour of `other`. Where that is only assumed, it is cross-hatched."""
    assumed = [box for span, box in boxes if span.origin == Origin.ASSUMED]
    confirmed = [box for span, box in boxes if span.origin != Origin.ASSUMED]
    _fill(painter, assumed, QBrush(QColor(OTHER_COLOUR), Qt.BrushStyle.DiagCrossPattern))
    _fill(painter, confirmed, QBrush(theme.faded(OTHER_COLOUR, 0.75)))


def _fill(painter: QPainter, boxes: list[QRectF], brush: QBrush) -> None:
    if boxes:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(brush)
        painter.drawRects(boxes)
        painter.setBrush(Qt.BrushStyle.NoBrush)


def ink_on(colour: QColor) -> str:
    """Black or white, whichever can be read on a colour."""
    brightness = 0.3 * colour.redF() + 0.59 * colour.greenF() + 0.11 * colour.blueF()
    return "black" if brightness > 0.55 else "white"
