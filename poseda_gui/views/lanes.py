"""A lane of bouts, drawn in a time that depends on its width and not on their number."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPen

from poseda.core.timeline import Interval, Origin
from poseda_gui import theme
from poseda_gui.views.figure import write

# In pixels: the least width of a bout that gets a border, and of one whose name is shortened to fit.
_BORDERED, _SHORTENED = 5, 70


Bout = Interval


class Lane:
    def __init__(self, bouts: Sequence[Interval]) -> None:
        """The bouts are in order, and do not overlap."""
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
        owners = self._touching(middles, middles)
        if keep_slivers:
            owners = np.where(owners < 0, self._touching(edges[:-1], np.nextafter(edges[1:], -np.inf)), owners)
        firsts = np.flatnonzero(np.diff(owners, prepend=-2))
        runs = zip(owners[firsts].tolist(), firsts.tolist(), np.diff(firsts, append=columns).tolist(), strict=True)
        left, top, height = box.x(), box.y(), box.height()
        return [(self.bouts[owner], QRectF(left + x, top, width, height)) for owner, x, width in runs if owner >= 0]

    def _touching(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        places = np.minimum(np.searchsorted(self._ends, starts, "right"), len(self.bouts) - 1)
        return np.where((self._ends[places] > starts) & (self._starts[places] <= ends), places, -1)


def draw_bouts(
    painter: QPainter, boxes: Sequence[tuple[Interval, QRectF]], colour_of: Callable[[str], str], show_origins: bool
) -> None:
    """With `show_origins`, accepted labels are hatched and those that came with the data are narrower."""
    by_action, accepted, wide = defaultdict(list), [], []
    for bout, box in boxes:
        if show_origins and bout.origin == Origin.IMPORTED:
            box.adjust(0, box.height() / 5, 0, -box.height() / 5)
        if show_origins and bout.origin == Origin.ACCEPTED:
            accepted.append(box)
        if box.width() >= _BORDERED:
            wide.append((bout, box))
        by_action[bout.action].append(box)
    painter.setPen(Qt.PenStyle.NoPen)
    for action, own in by_action.items():
        painter.setBrush(QColor(colour_of(action)))
        painter.drawRects(own)
    if accepted:
        painter.setBrush(QBrush(theme.faded(theme.colours.card, 0.6), Qt.BrushStyle.BDiagPattern))
        painter.drawRects(accepted)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.setPen(QPen(QColor(theme.colours.card), 1))
    if wide:
        painter.drawLines([QLineF(box.topRight(), box.bottomRight()).translated(-1, 0) for _, box in wide])
    for bout, box in wide:
        if box.width() > min(_SHORTENED, painter.fontMetrics().horizontalAdvance(bout.action) + 7):
            write(painter, box.adjusted(4, 0, -3, 0), bout.action, _ink_on(QColor(colour_of(bout.action))))


def _ink_on(colour: QColor) -> str:
    brightness = 0.3 * colour.redF() + 0.59 * colour.greenF() + 0.11 * colour.blueF()
    return "black" if brightness > 0.55 else "white"
