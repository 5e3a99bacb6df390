"""The curves under the Label tab's timeline: which are shown, and how they are drawn."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLineF, QObject, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QMenu

from poseda.analysis import HEIGHT_OF, SPEED, SPEED_OF, TRUNK_ANGLE, WRIST_HEIGHT, Trace, trace_of
from poseda.core import Poses
from poseda_gui import theme
from poseda_gui.state.jobs import Job
from poseda_gui.state.session import Session

_USUAL = (SPEED, TRUNK_ANGLE, WRIST_HEIGHT)
_PREFERENCE = "traces"
# With more than this many, the oldest makes way, so that the player keeps its room.
_MAX_SHOWN = 5
# Changes are marked while there is at most one for this many pixels.
_PIXELS_PER_CHANGE = 12


class Traces(QObject):
    """The chosen traces of the open recording, worked out in the background.

    Attributes:
        names: The user's choice, which is remembered.
        shown: Those of them that this recording has, as far as they are ready.
    """

    changed = Signal()

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self.session = session
        preferences = session.preferences
        self.names = preferences.paths(_PREFERENCE) if preferences.contains(_PREFERENCE) else list(_USUAL)
        self.shown: list[Trace] = []
        # The rows that the timeline keeps for them, so that it does not jump while they are worked out.
        self.rows = len(self.names)
        self._poses: Poses | None = None

    def follow_recording(self) -> None:
        if self.session.recording and self.session.recording.poses is not self._poses:
            self._poses = self.session.recording.poses
            self.shown = []
            self._compute()

    def toggle(self, name: str) -> None:
        if name in self.names:
            self.names.remove(name)
        else:
            self.names = [*self.names, name][-_MAX_SHOWN:]
        self.session.preferences.setValue(_PREFERENCE, self.names)
        self._compute()

    def _compute(self) -> None:
        if (poses := self._poses) is None:
            return
        names = list(self.names)
        ready = {trace.name: trace for trace in self.shown}

        def work(job: Job) -> list[Trace]:
            traces = [ready.get(name) or trace_of(poses, name, job.check) for name in names]
            return [trace for trace in traces if trace]

        self.session.jobs.start("traces", work, self._take)
        self.changed.emit()

    def _take(self, traces: list[Trace]) -> None:
        self.shown = traces
        self.rows = len(traces)
        self.changed.emit()

    def change_near(self, seconds: float, reach: float) -> float | None:
        """The nearest moment within `reach` at which a shown trace changes."""
        found = [change for trace in self.shown for change in _between(trace.changes, seconds - reach, seconds + reach)]
        return min(found, key=lambda change: abs(change - seconds), default=None)

    def fill_menu(self, menu: QMenu) -> None:
        menu.clear()
        self._offer(menu, list(dict.fromkeys([*_USUAL, *self.names])))
        menu.addSeparator()
        joints = self._poses.skeleton.names if self._poses else ()
        for prefix in (HEIGHT_OF, SPEED_OF):
            self._offer(menu.addMenu(f"{prefix}a joint"), joints, prefix)

    def _offer(self, menu: QMenu, texts: Sequence[str], prefix: str = "") -> None:
        for text in texts:
            item = menu.addAction(text.replace("&", "&&"), partial(self.toggle, prefix + text))
            item.setCheckable(True)
            item.setChecked(prefix + text in self.names)


def _between(times: np.ndarray, start: float, end: float) -> list[float]:
    return times[np.searchsorted(times, start) : np.searchsorted(times, end, "right")].tolist()


def draw_trace(painter: QPainter, box: QRectF, trace: Trace, x_of: Callable, start: float, end: float) -> None:
    """Draw the seconds from `start` to `end`, with a tick at each change. `x_of` gives their pixels."""
    low, high = trace.limits
    times, values = trace.outline(start, end, int(box.width()))
    heights = np.clip((values - low) / (high - low), 0, 1) * (box.height() - 5)
    painter.save()
    painter.setClipRect(box)
    painter.fillRect(box, QColor(theme.colours.window))
    changes = _between(trace.changes, start, end)
    if 0 < len(changes) <= box.width() / _PIXELS_PER_CHANGE:
        painter.setPen(QPen(QColor(theme.colours.muted), 2))
        painter.drawLines([QLineF(x_of(time), box.bottom() - 4, x_of(time), box.bottom()) for time in changes])
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, len(times) < box.width())
    painter.setPen(QPen(QColor(theme.colours.accent), 1))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawPath(pg.arrayToQPath(x_of(times), box.bottom() - 3 - heights, connect="finite"))
    painter.restore()
