"""The playhead."""

import time

from PySide6.QtCore import QObject, Qt, QTimer, Signal

_FRAME_MILLISECONDS = 16
_SLOWEST_FRAME_MILLISECONDS = 66
# Drawing holds Python's lock, and training waits for as long. While it trains, drawing gets this share of the time.
_SPARING_SHARE = 0.08


class Clock(QObject):
    """The time that every player shows. Playback stops at the recording's end, unless it is in a loop.

    Attributes:
        loop: The seconds that repeat until the playhead is moved.
        is_sparing: Whether to draw fewer frames, so that training keeps its speed.
    """

    moved = Signal()
    state_changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.seconds = 0.0
        self.duration = 0.0
        self.speed = 1.0
        self.loop: tuple[float, float] | None = None
        self.is_sparing = False
        self._last_tick = 0.0
        self._last_cpu = 0.0
        self._cpu_per_frame = 0.0
        self._timer = QTimer(self, interval=_FRAME_MILLISECONDS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)

    @property
    def playing(self) -> bool:
        return self._timer.isActive()

    @property
    def moment(self) -> float:
        """The time that is of interest: a loop's middle, or else the playhead's."""
        return sum(self.loop) / 2 if self.loop else self.seconds

    def load(self, duration: float, loop: tuple[float, float] | None = None) -> None:
        self.duration = duration
        self.loop = loop
        self.seconds = loop[0] if loop else 0.0
        self.state_changed.emit()
        self.moved.emit()

    def seek(self, seconds: float) -> None:
        self.loop = None
        self.seconds = min(max(seconds, 0.0), self.duration)
        self.moved.emit()

    def set_playing(self, playing: bool) -> None:
        self._last_tick = time.monotonic()
        self._last_cpu = time.thread_time()
        if playing and self.duration:
            if self.seconds >= self.duration and not self.loop:
                self.seek(0)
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
        self.seconds += (now - self._last_tick) * self.speed
        self._last_tick = now
        if self.loop:
            start, end = self.loop
            self.seconds = start + (self.seconds - start) % (end - start)
        elif self.seconds >= self.duration:
            self.seconds = self.duration
            self.set_playing(False)
        self._pace()
        self.moved.emit()

    def _pace(self) -> None:
        cpu = time.thread_time()
        self._cpu_per_frame += 0.1 * (cpu - self._last_cpu - self._cpu_per_frame)
        self._last_cpu = cpu
        wanted = round(1000 * self._cpu_per_frame / _SPARING_SHARE) if self.is_sparing else 0
        self._timer.setInterval(min(max(wanted, _FRAME_MILLISECONDS), _SLOWEST_FRAME_MILLISECONDS))
