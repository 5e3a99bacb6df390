"""The playhead."""

import time

from PySide6.QtCore import QObject, Qt, QTimer, Signal


class Clock(QObject):
    moved = Signal()
    state_changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.seconds, self.duration, self.speed = 0.0, 0.0, 1.0
        # A selected window repeats until the user moves the playhead.
        self.loop: tuple[float, float] | None = None
        self._last_tick = 0.0
        self._timer = QTimer(self, interval=16, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)

    @property
    def playing(self) -> bool:
        return self._timer.isActive()

    def load(self, duration: float, loop: tuple[float, float] | None = None) -> None:
        self.duration, self.loop, self.seconds = duration, loop, loop[0] if loop else 0.0
        self.state_changed.emit()
        self.moved.emit()

    def seek(self, seconds: float) -> None:
        self.loop, self.seconds = None, min(max(seconds, 0.0), self.duration)
        self.moved.emit()

    def set_playing(self, playing: bool) -> None:
        self._last_tick = time.monotonic()
        if playing and self.duration:
            self._timer.start()
        else:
            self._timer.stop()
        self.state_changed.emit()

    def toggle(self) -> None:
        self.set_playing(not self.playing)

    def set_speed(self, speed: float) -> None:
        self.speed = speed
        self.state_changed.emit()

    def _tick(self) -> None:
        now = time.monotonic()
        start, end = self.loop or (0.0, self.duration)
        self.seconds = start + (self.seconds - start + (now - self._last_tick) * self.speed) % (end - start)
        self._last_tick = now
        self.moved.emit()
