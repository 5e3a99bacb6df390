"""True and predicted actions along the recording; it is also the scrub bar."""

from PySide6.QtCore import QEvent, QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap
from PySide6.QtWidgets import QToolTip

from poseda.palette import class_colour
from poseda_gui import theme
from poseda_gui.session import Session
from poseda_gui.views.figure import Canvas, set_text_size, write
from poseda_gui.widgets import tip

_LABEL_WIDTH, _LANE_HEIGHT = 78, 17


def action_colour(session: Session, action: str | None) -> str:
    actions = session.run.summary.classes if session.run else session.dataset.actions if session.dataset else ()
    folded = [name.casefold() for name in actions]
    return class_colour(folded.index(action.casefold()) if action and action.casefold() in folded else -1)


class TimelineView(Canvas):
    def __init__(self, session: Session, with_baseline: bool = True) -> None:
        super().__init__()
        self.session, self.with_baseline = session, with_baseline
        self.lanes: dict[str, list[tuple[float, float, str]]] = {}
        self._backdrop = QPixmap()
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        for signal in (session.timelines_changed, session.theme_changed):
            signal.connect(self._refresh)
        session.clock.moved.connect(self.update)
        self._refresh()

    def _refresh(self) -> None:
        recording, timelines = self.session.recording, self.session.timelines
        self.lanes = {
            "true": [
                (start / recording.rate, end / recording.rate, action) for start, end, action in recording.segments
            ]
            if recording
            else []
        }
        for name, baseline in (("source only", True), ("predicted", False)):
            if baseline in timelines and (self.with_baseline or not baseline):
                self.lanes[name] = [stretch[:3] for stretch in timelines[baseline].segments()]
        self.setFixedHeight(len(self.lanes) * _LANE_HEIGHT + 2)
        self._backdrop = QPixmap()
        self.update()

    def _x(self, seconds: float) -> float:
        return _LABEL_WIDTH + (self.width() - _LABEL_WIDTH - 2) * seconds / (self.session.clock.duration or 1)

    def _seconds(self, x: float) -> float:
        return (x - _LABEL_WIDTH) / (self.width() - _LABEL_WIDTH - 2) * self.session.clock.duration

    def draw(self, painter: QPainter) -> None:
        set_text_size(painter, 11)
        for lane, (name, stretches) in enumerate(self.lanes.items()):
            top, height = lane * _LANE_HEIGHT + 2, _LANE_HEIGHT - 2
            write(painter, QRectF(0, top, _LABEL_WIDTH - 4, height), name, theme.colours.muted)
            painter.fillRect(
                QRectF(_LABEL_WIDTH, top, self.width() - _LABEL_WIDTH - 2, height), QColor(theme.colours.line)
            )
            for start, end, action in stretches:
                box, colour = (
                    QRectF(self._x(start), top, self._x(end) - self._x(start), height),
                    QColor(action_colour(self.session, action)),
                )
                painter.fillRect(box, colour)
                if box.width() > painter.fontMetrics().horizontalAdvance(action) + 8:
                    write(
                        painter,
                        box.adjusted(4, 0, 0, 0),
                        action,
                        "black" if colour.lightnessF() > 0.6 or colour.greenF() > 0.7 else "white",
                    )

    def paintEvent(self, event: QPaintEvent) -> None:
        """Only the playhead moves, so the lanes are drawn once."""
        if self._backdrop.size() != self.size() * self.devicePixelRatioF():
            self._backdrop = QPixmap(self.size() * self.devicePixelRatioF())
            self._backdrop.setDevicePixelRatio(self.devicePixelRatioF())
            self._backdrop.fill(Qt.GlobalColor.transparent)
            with QPainter(self._backdrop) as painter:
                self.draw(painter)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._backdrop)
            clock = self.session.clock
            painter.setPen(QPen(QColor(theme.colours.text), 1))
            if clock.loop:
                painter.drawRect(
                    QRectF(
                        self._x(clock.loop[0]), 0, self._x(clock.loop[1]) - self._x(clock.loop[0]), self.height() - 1
                    )
                )
            painter.setPen(QPen(QColor(theme.colours.text), 2))
            painter.drawLine(QLineF(self._x(clock.seconds), 0, self._x(clock.seconds), self.height()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.session.clock.seek(self._seconds(event.position().x()))

    mouseMoveEvent = mousePressEvent

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            seconds = self._seconds(event.x())
            found = [
                f"{name}: {action}"
                for name, lane in self.lanes.items()
                for start, end, action in lane
                if start <= seconds < end
            ]
            QToolTip.showText(event.globalPos(), tip("\n".join(found)))
        return super().event(event)
