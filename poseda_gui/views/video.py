"""A recording's video, in step with the playhead, with the skeleton and the action drawn over it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHideEvent, QImage, QPainter, QResizeEvent, QShowEvent

from poseda.core import Poses, Recording
from poseda.errors import PosedaError
from poseda.io import Figure, VideoReader, draw_overlay, figure_of
from poseda_gui import theme
from poseda_gui.state.session import Session
from poseda_gui.views.figure import Canvas


@dataclass(frozen=True)
class _Request:
    """One picture. Equal requests give equal pictures."""

    video: Path
    poses: Poses
    seconds: float
    offset: float
    longest_side: int
    action: str
    colour: str
    shows_skeleton: bool
    recording: Recording = field(compare=False)
    file: Path | None = field(compare=False)


class _Decoder:
    """Lives on the decoding thread, and keeps one video open."""

    def __init__(self) -> None:
        self._reader: VideoReader | None = None
        self._figure: Figure | None = None
        self._poses: Poses | None = None

    def close(self) -> None:
        if self._reader is not None:
            self._reader.close()
            self._reader = None

    def picture(self, request: _Request) -> QImage | str:
        """The picture, or why there is none at that time."""
        if self._reader is None or self._reader.path != request.video or self._poses is not request.poses:
            self.close()
            self._reader = VideoReader(request.video)
            self._figure = figure_of(request.recording, request.file, self._reader.size)
            self._poses = request.poses
        time = request.offset + request.seconds
        if (frame := self._reader.frame_at(time)) is None:
            return "The video has not started yet." if time < self._reader.start else "The video has ended."
        picture = frame.picture(request.longest_side)
        figure = self._figure if request.shows_skeleton else None
        draw_overlay(picture, figure, request.seconds, request.action, request.colour)
        width, height = picture.size
        return QImage(picture.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888).copy()


class VideoView(Canvas):
    """One frame is decoded at a time, so a slow machine skips frames and never lags.

    Args:
        action_at: Gives the action to write on the picture at some seconds of the recording; empty for none.
    """

    _decoded = Signal(object, object)  # the _Request, and its QImage, its message or its exception

    def __init__(self, session: Session, action_at: Callable[[float], str]) -> None:
        super().__init__()
        self.session = session
        self.action_at = action_at
        self.shows_skeleton = True
        self.image: QImage | None = None
        self.message = ""
        self._decoder = _Decoder()
        self._worker = ThreadPoolExecutor(1, "video")
        self._is_busy = False
        self._is_broken = False
        self._requested: _Request | None = None
        self.setMinimumSize(160, 120)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self._decoded.connect(self._show, Qt.ConnectionType.QueuedConnection)
        session.recording_changed.connect(self._start_again)
        for signal in (session.clock.moved, session.labels_changed, session.timelines_changed, session.actions_changed):
            signal.connect(self.refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        """An open file cannot be moved on Windows."""
        if self._requested is not None:
            self._worker.submit(self._decoder.close)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.refresh()

    def show_skeleton(self, shown: bool) -> None:
        self.shows_skeleton = shown
        self.refresh()

    def _start_again(self) -> None:
        self.image = None
        self.message = ""
        self._is_broken = False
        self._requested = None
        self.update()
        self.refresh()

    def refresh(self) -> None:
        session = self.session
        recording = session.recording
        if self._is_busy or self._is_broken or not self.isVisible() or recording is None or recording.video is None:
            return
        # The playhead can rest just after the last frame.
        seconds = min(session.clock.seconds, (len(recording) - 1) / recording.rate)
        action = self.action_at(seconds)
        request = _Request(
            video=recording.video.path,
            poses=recording.poses,
            seconds=seconds,
            offset=recording.video.offset,
            longest_side=round(max(self.width(), self.height()) * self.devicePixelRatioF()),
            action=action,
            colour=session.styles.colour(action),
            shows_skeleton=self.shows_skeleton,
            recording=recording,
            file=session.book.files.get(recording.name) if session.book else None,
        )
        if request != self._requested:
            self._requested = request
            self._is_busy = True
            self._worker.submit(self._decode, request)

    def _decode(self, request: _Request) -> None:
        try:
            self._decoded.emit(request, self._decoder.picture(request))
        except Exception as error:
            # Whatever is wrong with a video, labelling goes on without it.
            self._decoded.emit(request, error)

    def _show(self, request: _Request, result: QImage | str | Exception) -> None:
        self._is_busy = False
        if request is self._requested:
            self.image = result if isinstance(result, QImage) else None
            self._is_broken = isinstance(result, Exception)
            if isinstance(result, str | PosedaError):
                self.message = str(result)
            elif self._is_broken:
                self.message = f"{request.video.name} cannot be played: {result!r}"
            self.update()
        self.refresh()

    def draw(self, painter: QPainter) -> None:
        painter.fillRect(self.rect(), QColor(theme.colours.card))
        if self.image is None:
            painter.setPen(QColor(theme.colours.muted))
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.message)
            return
        box = QRectF(0, 0, *self.image.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio).toTuple())
        box.moveCenter(QRectF(self.rect()).center())
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(box, self.image)
