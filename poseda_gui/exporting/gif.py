"""The playback as an animation."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QImage, QPainter

from poseda.core import interval_at
from poseda.io import check_output, replacing
from poseda_gui import theme
from poseda_gui.state.jobs import Job
from poseda_gui.state.session import Session
from poseda_gui.views.scene import Actor, Camera, draw_actor

_SIZE = 400
_RATE = 20
_SECONDS = 8.0
_COLOURS = 64


class Clip:
    """The repeating window if there is one, or else some seconds from the playhead, as they are on screen now."""

    def __init__(self, session: Session, camera: Camera) -> None:
        assert session.recording is not None and session.lab is not None
        clock = session.clock
        start = max(0.0, min(clock.seconds, clock.duration - _SECONDS))
        self.start, self.end = clock.loop or (start, min(start + _SECONDS, clock.duration))
        self.actor = Actor(session.recording, self.start)
        self.title = session.lab.title
        self.labels = session.bouts
        self.timeline = session.timeline
        self.camera = replace(camera)

    def caption(self, seconds: float) -> str:
        true = interval_at(self.labels, seconds)
        lines = [f"{self.title}: {self.actor.recording.name}", f"true: {true.action if true else 'unlabelled'}"]
        if self.timeline and (bout := self.timeline.bout_at(seconds)):
            lines.append(f"predicted: {bout.action}")
        return "\n".join(lines)

    def write(self, path: Path, job: Job) -> None:
        from PIL import Image

        check_output(path, confirmed=True)
        frames = []
        for seconds in np.arange(self.start, self.end, 1 / _RATE).tolist():
            job.check()
            image = self._frame(seconds)
            frames.append(
                Image.frombytes("RGBA", (_SIZE, _SIZE), bytes(image.constBits())).convert("RGB").quantize(_COLOURS)
            )
        with replacing(path) as scratch:
            frames[0].save(
                scratch,
                "GIF",
                save_all=True,
                append_images=frames[1:],
                duration=1000 // _RATE,
                loop=0,
                comment="poseda",
            )

    def _frame(self, seconds: float) -> QImage:
        image = QImage(_SIZE, _SIZE, QImage.Format.Format_RGBA8888)
        image.fill(QColor(theme.colours.card))
        self.actor.caption = self.caption(seconds)
        with QPainter(image) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            draw_actor(painter, QRectF(image.rect()), self.actor, seconds, self.camera)
        return image
