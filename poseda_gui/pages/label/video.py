"""The video that lies beside a recording, in step with the playhead."""

import glob
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QResizeEvent, QShowEvent, QTransform

from poseda_gui import theme
from poseda_gui.session import Session
from poseda_gui.views.figure import Canvas

_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".wmv")
# Further ahead than this, seeking is quicker than decoding every frame on the way.
_SEEK_SECONDS = 1.5
_ROUNDING_SECONDS = 1e-3


def video_beside(recording_file: Path) -> Path | None:
    namesakes = sorted(recording_file.parent.glob(glob.escape(recording_file.stem) + ".*"))
    return next((file for file in namesakes if file.stem == recording_file.stem and _is_video(file)), None)


def _is_video(file: Path) -> bool:
    return file.suffix.lower() in _SUFFIXES


class _Decoder:
    """Lives on the decoding thread. Time starts at the video's first frame."""

    def __init__(self, path: Path) -> None:
        import av

        self.path, self._container = path, av.open(str(path))
        self._stream = self._container.streams.video[0]
        self._frames: Iterator[Any] = self._container.decode(self._stream)
        self._shown, self._next = next(self._frames), next(self._frames, None)
        self._zero = self._shown.time

    def close(self) -> None:
        self._container.close()

    def image_at(self, seconds: float, most_pixels: int) -> QImage | None:
        """The frame that shows at this time, no larger than it will be drawn. None after the video's end."""
        time = self._zero + seconds + _ROUNDING_SECONDS
        if time < self._shown.time or (self._next is not None and time > self._shown.time + _SEEK_SECONDS):
            self._seek(time)
        while self._next is not None and self._next.time <= time:
            self._shown, self._next = self._next, next(self._frames, None)
        frame = self._shown
        if self._next is None and time > frame.time + _SEEK_SECONDS:
            return None
        scale = min(1.0, most_pixels / max(frame.width, frame.height))
        width = max(2, round(frame.width * scale * (self._stream.sample_aspect_ratio or 1)))
        plane = frame.reformat(width, max(2, round(frame.height * scale)), "rgb24").planes[0]
        image = QImage(bytes(plane), plane.width, plane.height, plane.line_size, QImage.Format.Format_RGB888).copy()
        # Phones store the picture as the sensor saw it, with the turn to make.
        return image.transformed(QTransform().rotate(-frame.rotation))

    def _seek(self, time: float) -> None:
        """Some containers land after the time asked for, so ask earlier until one does not."""
        assert self._stream.time_base is not None
        for earlier in (0.0, 2.0, 20.0, time + 1):
            self._container.seek(round(max(time - earlier, 0) / self._stream.time_base), stream=self._stream)
            self._frames = self._container.decode(self._stream)
            if (found := next(self._frames, None)) is not None:
                self._shown, self._next = found, next(self._frames, None)
                if found.time <= time:
                    return


class VideoView(Canvas):
    """Hidden unless there is a video. One frame is decoded at a time, so a slow machine skips and never lags."""

    _decoded = Signal(object, object, str)  # the file, its image or None, and what to say instead

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.path: Path | None = None
        self.image: QImage | None = None
        self.message = ""
        self._decoder: _Decoder | None = None
        self._worker = ThreadPoolExecutor(1, "video")
        self._busy = self._broken = False
        self._asked: tuple[Path, float, int] | None = None
        self.setMinimumSize(160, 120)
        self._decoded.connect(self._show, Qt.ConnectionType.QueuedConnection)
        session.recording_changed.connect(self._find)
        session.clock.moved.connect(self._ask)
        self.hide()

    def shut_down(self) -> None:
        self.path = None
        if self._busy or self._decoder is not None:
            self._worker.submit(self._open, None).result()

    def showEvent(self, event: QShowEvent) -> None:
        self._ask()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._ask()

    def _find(self) -> None:
        book, recording = self.session.book, self.session.recording
        file = book.files.get(recording.name) if book and recording else None
        self.path = video_beside(file) if file else None
        self.image, self.message, self._asked, self._broken = None, "", None, False
        if self.path and find_spec("av") is None:
            self.message, self._broken = f'To play {self.path.name}, install PyAV: pip install "poseda[video]"', True
        self.setVisible(self.path is not None)
        self.update()
        self._ask()

    def _ask(self) -> None:
        if self.path is None or self._busy or self._broken or not self.isVisible():
            return
        pixels = round(max(self.width(), self.height()) * self.devicePixelRatioF())
        if (wanted := (self.path, self.session.clock.seconds, pixels)) != self._asked:
            self._asked, self._busy = wanted, True
            self._worker.submit(self._decode, *wanted)

    def _open(self, path: Path | None) -> None:
        if self._decoder is not None:
            self._decoder.close()
            self._decoder = None
        if path is not None:
            self._decoder = _Decoder(path)

    def _decode(self, path: Path, seconds: float, pixels: int) -> None:
        try:
            if self._decoder is None or self._decoder.path != path:
                self._open(path)
            assert self._decoder is not None
            self._decoded.emit(path, self._decoder.image_at(seconds, pixels), "")
        except Exception as error:
            # Whatever is wrong with a video, labelling goes on without it.
            cause = getattr(error, "strerror", None) or "it holds no readable picture"
            self._decoded.emit(path, None, f"{path.name} cannot be played: {cause}.")

    def _show(self, path: Path, image: QImage | None, failure: str) -> None:
        self._busy = False
        if path == self.path:
            self.image, self.message, self._broken = image, failure or "The video has ended.", bool(failure)
            self.update()
        self._ask()

    def draw(self, painter: QPainter) -> None:
        if self.image is None:
            painter.setPen(QColor(theme.colours.muted))
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.message)
            return
        box = QRectF(0, 0, *self.image.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio).toTuple())
        box.moveCenter(QRectF(self.rect()).center())
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(box, self.image)
