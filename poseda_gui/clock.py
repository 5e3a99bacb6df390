"""The playhead."""

import time

from PySide6.QtCore import QObject, Qt, QTimer, Signal

_FRAME_MILLISECONDS, _SLOWEST_FRAME_MILLISECONDS = 16, 66
# Drawing holds Python's lock, and training waits for as long. While it trains, drawing gets this share of the time.
_SPARING_SHARE = 0.08


class Clock(QObject):
    moved = Signal()
    state_changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.seconds, self.duration, self.speed = 0.0, 0.0, 1.0
        # A selected window repeats until the user moves the playhead.
        self.loop: tuple[float, float] | None = None
        self.is_sparing = False
        self._last_tick, self._last_cpu, self._frame_cpu = 0.0, 0.0, 0.0
        self._timer = QTimer(self, interval=_FRAME_MILLISECONDS, timerType=Qt.TimerType.PreciseTimer)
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
        self._last_tick, self._last_cpu = time.monotonic(), time.thread_time()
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
        self._pace()
        self.moved.emit()

    def _pace(self) -> None:
        cpu = time.thread_time()
        self._frame_cpu += 0.1 * (cpu - self._last_cpu - self._frame_cpu)
        self._last_cpu = cpu
        wanted = round(1000 * self._frame_cpu / _SPARING_SHARE) if self.is_sparing else 0
        self._timer.setInterval(min(max(wanted, _FRAME_MILLISECONDS), _SLOWEST_FRAME_MILLISECONDS))
