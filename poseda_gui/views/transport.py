"""Play, speed and time, with the keys that every player shares."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from poseda.core.text import timestamp
from poseda_gui.session import Session
from poseda_gui.widgets import ElidedLabel, button, combo, row

SPEEDS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0)


class Transport(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.clock, self.time = session, session.clock, ElidedLabel("muted")
        self.play = button(
            "Play", self.clock.toggle, "Space. Arrows step a frame, or a second with Shift; + and − set the speed."
        )
        self.play.setMinimumWidth(62)
        self.speed = combo([f"{speed:g}×" for speed in SPEEDS], help="Playback speed")
        self.speed.activated.connect(lambda index: self.clock.set_speed(SPEEDS[index]))
        self.setLayout(row(self.play, self.speed, self.time, grow=self.time))
        self.clock.state_changed.connect(self._show_state)
        self.clock.moved.connect(self._show_time)
        self._show_state()

    def showEvent(self, event: QShowEvent) -> None:
        self._show_time()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._show_time()

    def take_key(self, event: QKeyEvent) -> bool:
        """Says whether the key was one of its own."""
        recording, key = self.session.recording, event.key()
        if recording and key in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            step = 1.0 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1 / recording.rate
            self.clock.set_playing(False)
            self.clock.seek(self.clock.seconds + (step if key == Qt.Key.Key_Right else -step))
        elif key in (Qt.Key.Key_Plus, Qt.Key.Key_Equal, Qt.Key.Key_Minus):
            faster = -1 if key == Qt.Key.Key_Minus else 1
            self.clock.set_speed(SPEEDS[min(max(SPEEDS.index(self.clock.speed) + faster, 0), len(SPEEDS) - 1)])
        elif key == Qt.Key.Key_Home:
            self.clock.seek(0)
        elif key == Qt.Key.Key_End:
            self.clock.set_playing(False)
            self.clock.seek(self.clock.duration)
        else:
            return False
        return True

    def _show_state(self) -> None:
        self.play.setText("Pause" if self.clock.playing else "Play")
        self.speed.setCurrentIndex(SPEEDS.index(self.clock.speed))

    def _show_time(self) -> None:
        if self.isVisible():
            now = timestamp(self.clock.seconds, 1)
            both = f"{now} / {timestamp(self.clock.duration, 1)}"
            self.time.setText(both if self.fontMetrics().horizontalAdvance(both) < self.time.width() else now)
