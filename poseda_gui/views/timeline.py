"""Labelled and predicted actions along the recording. It zooms and pans, and is also the scrub bar."""

import math

from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap, QWheelEvent
from PySide6.QtWidgets import QToolTip

from poseda.core.text import timestamp
from poseda.core.timeline import Interval, Origin
from poseda.runs.summary import SOURCE_ONLY
from poseda_gui import theme
from poseda_gui.session import Session
from poseda_gui.views.figure import Canvas, set_text_size, write
from poseda_gui.views.lanes import Lane, draw_bouts
from poseda_gui.widgets import tip

LABELS, CHECKS, BASELINE, PREDICTED = "labels", "checks", SOURCE_ONLY, "predicted"
ORIGIN_WORDS = {
    Origin.TYPED: "typed",
    Origin.IMPORTED: "imported with the data",
    Origin.ACCEPTED: "accepted from a model",
    Origin.ASSUMED: "assumed",
    Origin.CHECK: "a random check",
}
_NAME_WIDTH, _RULER_HEIGHT, _SCROLLER_HEIGHT, _TICK_SPACING = 78, 17, 8, 80
_TICK_SECONDS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200)
_LEAST_SECONDS, _ZOOM_PER_NOTCH, _NOTCH = 0.5, 1.3, 120
# The share of the view that stays behind the playhead when the view turns over.
_LEAD_IN = 0.1


def describe(bout: Interval) -> str:
    facts = [bout.action, f"{timestamp(bout.start, 2)} to {timestamp(bout.end, 2)}"]
    if bout.origin == Origin.PREDICTED:
        facts.append(f"predicted, {bout.confidence:.0%} sure")
    else:
        facts.append(ORIGIN_WORDS[bout.origin])
    return "  ·  ".join(facts)


class TimelineView(Canvas):
    lane_height = 17
    shows_origins = False

    def __init__(self, session: Session, with_baseline: bool = True) -> None:
        super().__init__()
        self.session, self.clock, self.with_baseline = session, session.clock, with_baseline
        self._lanes: dict[str, Lane] | None = None
        self._predictions: dict[str, Lane] | None = None
        self._gaps = Lane([])
        # The seconds in view.
        self.start, self.end = 0.0, 1.0
        self._last_playhead, self._grabbed, self._scrolling = 0.0, 0.0, False
        self._last_loop: tuple[float, float] | None = None
        self._backdrop = QPixmap()
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        session.recording_changed.connect(self.show_all)
        for signal in (session.timelines_changed, session.actions_changed, session.recording_changed):
            signal.connect(self._forget_predictions)
        for signal in (session.labels_changed, session.theme_changed):
            signal.connect(self._forget_lanes)
        self.clock.moved.connect(self._follow)
        self._forget_lanes()

    @property
    def lanes(self) -> dict[str, Lane]:
        """Made when first needed, so that a hidden timeline costs nothing."""
        if self._lanes is None:
            self._lanes = self._label_lanes() | self._predicted_lanes()
        return self._lanes

    def _label_lanes(self) -> dict[str, Lane]:
        if (recording := self.session.recording) is None:
            return {LABELS: Lane([])}
        self._gaps = Lane(recording.in_seconds((start, end, "") for start, end in recording.poses.gaps))
        lanes = {LABELS: Lane(recording.standing_labels.bouts)}
        if recording.checks:
            lanes[CHECKS] = Lane(recording.checks)
        return lanes

    def _predicted_lanes(self) -> dict[str, Lane]:
        if self._predictions is None:
            self._predictions, recording, made = {}, self.session.recording, self.session.predictions
            for name in self._models_shown():
                timeline = recording and (made.baseline(recording) if name == BASELINE else made.shown(recording))
                bouts = timeline.bouts if timeline else ()
                self._predictions[name] = Lane([bout._replace(origin=Origin.PREDICTED) for bout in bouts])
        return self._predictions

    def _models_shown(self) -> list[str]:
        """An open run's lanes are there while its predictions are worked out, so that nothing jumps."""
        if self.session.run is None:
            return []
        return [BASELINE, PREDICTED] if self.with_baseline else [PREDICTED]

    def _forget_predictions(self) -> None:
        self._predictions = None
        self._forget_lanes()

    def _forget_lanes(self) -> None:
        self._lanes, count = None, 1 + len(self._models_shown())
        recording = self.session.recording
        if recording and recording.checks:
            count += 1
        self.setFixedHeight(_RULER_HEIGHT + count * self.lane_height + _SCROLLER_HEIGHT)
        self._redraw()

    def _redraw(self) -> None:
        self._backdrop = QPixmap()
        self.update()

    def show_span(self, start: float, seconds: float) -> None:
        whole = self.clock.duration or 1.0
        seconds = min(max(seconds, _LEAST_SECONDS), whole)
        self.start = min(max(start, 0.0), whole - seconds)
        self.end = self.start + seconds
        self._redraw()

    def show_all(self) -> None:
        self.show_span(0, math.inf)

    def zoom(self, factor: float, around: float | None = None) -> None:
        """Keeps `around`, or else the playhead, where it is on the screen."""
        if around is None:
            around = min(max(self.clock.seconds, self.start), self.end)
        seconds = max((self.end - self.start) / factor, _LEAST_SECONDS)
        self.show_span(around - (around - self.start) * seconds / (self.end - self.start), seconds)

    def _follow(self) -> None:
        """Turns over when the playhead leaves, unless the user has panned away from it during playback."""
        now, last = self.clock.seconds, self._last_playhead
        self._last_playhead = now
        jumped = not self.clock.playing or abs(now - last) > self.clock.speed
        if not self.start <= now <= self.end and (jumped or self.start <= last <= self.end):
            self.show_span(now - _LEAD_IN * (self.end - self.start), self.end - self.start)
        if jumped or not self.isVisible() or self.clock.loop != self._last_loop:
            self.update()
        elif round(self.x_of(now)) != round(self.x_of(last)):
            swept = self.span_box(min(last, now), max(last, now))
            self.update(int(swept.left()) - 3, 0, int(swept.width()) + 7, self.height())
        self._last_loop = self.clock.loop

    @property
    def _track_width(self) -> int:
        return max(1, self.width() - _NAME_WIDTH - 2)

    def x_of(self, seconds: float) -> float:
        return _NAME_WIDTH + self._track_width * (seconds - self.start) / (self.end - self.start)

    def seconds_at(self, x: float) -> float:
        return self.start + (x - _NAME_WIDTH) / self._track_width * (self.end - self.start)

    def lane_box(self, name: str) -> QRectF:
        top = _RULER_HEIGHT + list(self.lanes).index(name) * self.lane_height
        return QRectF(_NAME_WIDTH, top, self._track_width, self.lane_height - 2)

    def lane_at(self, point: QPointF) -> str | None:
        return next((name for name in self.lanes if self.lane_box(name).adjusted(0, 0, 2, 2).contains(point)), None)

    def span_box(self, start: float, end: float) -> QRectF:
        """Over all lanes. An edge that is out of view lies just outside the widget."""
        left, right = (min(max(self.x_of(edge), 0), self.width() + 4) for edge in (start, end))
        return QRectF(left, _RULER_HEIGHT - 1, right - left, len(self.lanes) * self.lane_height)

    def draw(self, painter: QPainter) -> None:
        colours = theme.colours
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        set_text_size(painter, 11)
        self._draw_ruler(painter)
        for name, lane in self.lanes.items():
            box = self.lane_box(name)
            write(painter, QRectF(0, box.y(), _NAME_WIDTH - 4, box.height()), name, colours.muted)
            painter.fillRect(box, QColor(colours.line))
            draw_bouts(painter, lane.boxes(box, self.start, self.end), self.session.styles.colour, self.shows_origins)
            for _, gap in self._gaps.boxes(box, self.start, self.end, keep_slivers=False):
                painter.fillRect(gap, QColor(colours.card))
        whole = self.clock.duration or 1.0
        if self.end - self.start < whole:
            track = QRectF(_NAME_WIDTH, self.height() - _SCROLLER_HEIGHT + 2, self._track_width, _SCROLLER_HEIGHT - 3)
            painter.fillRect(track, QColor(colours.line))
            width = max(6.0, track.width() * (self.end - self.start) / whole)
            left = min(track.x() + track.width() * self.start / whole, track.right() - width)
            painter.fillRect(QRectF(left, track.y(), width, track.height()), QColor(colours.muted))

    def _draw_ruler(self, painter: QPainter) -> None:
        least = _TICK_SPACING * (self.end - self.start) / self._track_width
        step = next((step for step in _TICK_SECONDS if step >= least), least)
        for tick in range(math.ceil(self.start / step), math.floor(self.end / step) + 1):
            x, text = self.x_of(tick * step), timestamp(tick * step, int(step < 1), self.clock.duration >= 3600)
            painter.setPen(QColor(theme.colours.muted))
            painter.drawLine(QLineF(x, _RULER_HEIGHT - 7, x, _RULER_HEIGHT - 2))
            if x + painter.fontMetrics().horizontalAdvance(text) + 3 < self.width():
                write(painter, QRectF(x + 3, 0, _TICK_SPACING, _RULER_HEIGHT - 3), text, theme.colours.muted)

    def paintEvent(self, event: QPaintEvent) -> None:
        """Mostly only the playhead moves, so the lanes are drawn once."""
        if self._backdrop.size() != self.size() * self.devicePixelRatioF():
            self._backdrop = QPixmap(self.size() * self.devicePixelRatioF())
            self._backdrop.setDevicePixelRatio(self.devicePixelRatioF())
            self._backdrop.fill(Qt.GlobalColor.transparent)
            with QPainter(self._backdrop) as painter:
                self.draw(painter)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._backdrop)
            painter.setClipRect(_NAME_WIDTH - 1, 0, self.width(), self.height())
            self.draw_marks(painter)

    def draw_marks(self, painter: QPainter) -> None:
        painter.setPen(QPen(QColor(theme.colours.text), 1))
        if self.clock.loop:
            painter.drawRect(self.span_box(*self.clock.loop))
        painter.setPen(QPen(QColor(theme.colours.text), 2))
        x = round(self.span_box(self.clock.seconds, self.clock.seconds).x())
        painter.drawLine(QLineF(x, 2, x, self.height() - _SCROLLER_HEIGHT))

    def wheelEvent(self, event: QWheelEvent) -> None:
        across, along = event.angleDelta().x() / _NOTCH, event.angleDelta().y() / _NOTCH
        seconds = self.end - self.start
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier or abs(across) > abs(along):
            self.show_span(self.start - (across or along) * seconds / 8, seconds)
        else:
            self.zoom(_ZOOM_PER_NOTCH**along, self.seconds_at(max(event.position().x(), _NAME_WIDTH)))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._grabbed = self.seconds_at(event.position().x())
        is_zoomed = self.end - self.start < self.clock.duration
        self._scrolling = is_zoomed and event.position().y() >= self.height() - _SCROLLER_HEIGHT
        TimelineView.mouseMoveEvent(self, event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        x, seconds = event.position().x(), self.end - self.start
        if event.buttons() & (Qt.MouseButton.RightButton | Qt.MouseButton.MiddleButton):
            self.show_span(self.start + self._grabbed - self.seconds_at(x), seconds)
        elif event.buttons() and self._scrolling:
            self.show_span((x - _NAME_WIDTH) / self._track_width * self.clock.duration - seconds / 2, seconds)
        elif event.buttons():
            self.clock.seek(min(max(self.seconds_at(x), self.start), self.end))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.show_all()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            seconds = self.seconds_at(event.x())
            found = [f"{name}: {describe(bout)}" for name, lane in self.lanes.items() if (bout := lane.at(seconds))]
            if self._gaps.at(seconds):
                found.append("Tracking was lost here.")
            QToolTip.showText(event.globalPos(), tip("\n".join(found)), self)
            return True
        return super().event(event)
