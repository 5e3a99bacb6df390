"""A skeleton on a floor, projected with QPainter: quicker than software OpenGL, and it works off screen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen, QWheelEvent

from poseda.core.recording import Recording
from poseda_gui import theme
from poseda_gui.views.figure import Canvas, write

_CAMERA_METRES, _TILE_METRES, _FLOOR_METRES = 6.0, 0.5, 1.6
_SWAY_SECONDS = np.array([-0.3, 0.0, 0.3])


@dataclass
class Camera:
    # Radians; a yaw of zero looks the person in the face.
    yaw: float = 0.6
    pitch: float = 0.25
    zoom: float = 1.0


@dataclass(eq=False)
class Actor:
    recording: Recording
    # The moment whose facing direction the camera is set by.
    reference_seconds: float = 0.0
    caption: str = ""
    glow: np.ndarray | None = None  # a value from 0 to 1 for each joint
    links: Sequence[tuple[int, int, float]] = field(default_factory=list)

    def pose(self, seconds: float) -> np.ndarray:
        positions = self.recording.positions
        frame = min(max(seconds * self.recording.rate, 0), len(positions) - 1.001)
        before = int(frame)
        return positions[before] + (frame - before) * (positions[before + 1] - positions[before])

    def focus(self, seconds: float) -> np.ndarray:
        """Follows the body's path, but not its sway."""
        positions, frame = self.recording.positions, seconds * self.recording.rate
        frames = (frame + _SWAY_SECONDS * self.recording.rate).clip(0, len(positions) - 1.001)
        before, share = frames.astype(int), frames % 1
        centres = positions[np.concatenate([before, before + 1]), :, :2].mean(axis=1)
        x, y = np.concatenate([1 - share, share]) @ centres / len(frames)
        return np.array([x, y, self.floor + 0.9])

    @cached_property
    def floor(self) -> float:
        positions = self.recording.positions
        return float(np.median(positions[:: len(positions) // 200 + 1, :, 2].min(axis=1)))

    @cached_property
    def sides(self) -> list[str]:
        """Rigs start each collarbone at the neck, and the bone that leads there is the spine."""
        pose, named = self.pose(0), self.recording.skeleton.sides
        central = pose[[not side for side in named]]
        return [
            "" if (np.abs(central - joint).max(axis=1) < 1e-3).any() else side
            for joint, side in zip(pose, named, strict=True)
        ]

    @cached_property
    def bones_by_side(self) -> dict[str, np.ndarray]:
        bones = np.array(self.recording.skeleton.bones).reshape(-1, 2)
        sides = np.array(self.sides)[bones[:, 1]]
        return {side: bones[sides == side] for side in np.unique(sides).tolist()}

    @cached_property
    def facing(self) -> float:
        hips = self.recording.skeleton.joints_of("left_hip", "right_hip")
        if not hips:
            return 0.0
        left, right = self.pose(self.reference_seconds)[hips]
        return math.atan2(right[0] - left[0], left[1] - right[1])


class Projection:
    """From the world to a box on the screen, for a camera that follows an actor."""

    def __init__(self, box: QRectF, actor: Actor, seconds: float, camera: Camera) -> None:
        yaw, self.focus = actor.facing + camera.yaw, actor.focus(seconds)
        sin_yaw, cos_yaw = math.sin(yaw), math.cos(yaw)
        sin_pitch, cos_pitch = math.sin(camera.pitch), math.cos(camera.pitch)
        across = -sin_yaw, cos_yaw, 0.0
        down = cos_yaw * sin_pitch, sin_yaw * sin_pitch, -cos_pitch
        self.toward = cos_yaw * cos_pitch, sin_yaw * cos_pitch, sin_pitch
        self._axes, self._centre = np.array([across, down, self.toward]).T, (box.center().x(), box.center().y())
        # Pixels to a metre.
        self.scale = camera.zoom * min(box.height() / 2.35, box.width() / 1.5)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        view = (points - self.focus) @ self._axes
        return view[..., :2] * (self.scale / np.maximum(1 - view[..., 2:] / _CAMERA_METRES, 0.05)) + self._centre


@lru_cache(maxsize=256)
def _pen(colour: str, width: float, opacity: float = 1.0) -> QPen:
    return QPen(theme.faded(colour, opacity), width, c=Qt.PenCapStyle.RoundCap)


def _draw_lines(painter: QPainter, pen: QPen, pairs: np.ndarray) -> None:
    painter.setPen(pen)
    painter.drawLines([QLineF(*line) for line in pairs.reshape(-1, 4).tolist()])


def draw_actor(painter: QPainter, box: QRectF, actor: Actor, seconds: float, camera: Camera) -> None:
    colours, pose, project = theme.colours, actor.pose(seconds), Projection(box, actor, seconds, camera)
    width, points, bones = max(2.0, project.scale / 42), project(pose), actor.bones_by_side
    painter.save()
    painter.setClipRect(box, Qt.ClipOperation.IntersectClip)
    _draw_lines(painter, _pen(colours.line, 1), project(_floor_lines(project.focus, actor.floor)))
    shadow = project(pose * (1, 1, 0) + (0, 0, actor.floor))
    for own in bones.values():
        _draw_lines(painter, _pen(colours.line, width), shadow[own])
    spots = [QPointF(*point) for point in points.tolist()]
    if actor.glow is not None:
        for spot, strength in zip(spots, actor.glow.tolist(), strict=True):
            if strength > 0.05:
                painter.setPen(_pen(colours.bad, width * (1.5 + 5 * strength), 0.15 + 0.4 * strength))
                painter.drawPoint(spot)
    side_colours, nearness = {"left": colours.left, "right": colours.right, "": colours.muted}, pose @ project.toward
    for side in sorted(bones, key=lambda side: nearness[bones[side]].sum() / bones[side].size):
        _draw_lines(painter, _pen(side_colours[side], width), points[bones[side]])
    painter.setPen(_pen(colours.text, width * 0.75))
    painter.drawPoints(spots)
    for first, second, strength in actor.links:
        painter.setPen(_pen(colours.good, 1 + 2 * strength, 0.3 + 0.6 * strength))
        painter.drawLine(spots[first], spots[second])
    for line, text in enumerate(actor.caption.split("\n")):
        write(painter, QRectF(box.x() + 4, box.y() + 16 * line, box.width() - 8, 16), text, colours.muted)
    painter.restore()


def _floor_lines(focus: np.ndarray, height: float) -> np.ndarray:
    """A grid fixed to the world, cut to a disc around the person."""
    lines: list[tuple[float, float, float]] = []
    x, y, _ = focus.tolist()
    for along_y, centre in ((True, x), (False, y)):
        offset = (_FLOOR_METRES - centre) % _TILE_METRES - _FLOOR_METRES
        while offset < _FLOOR_METRES:
            half = math.sqrt(max(0.0, _FLOOR_METRES**2 - offset**2))
            lines += [(offset, -half, 0), (offset, half, 0)] if along_y else [(-half, offset, 0), (half, offset, 0)]
            offset += _TILE_METRES
    return np.add(lines, (x, y, height))


class Scene(Canvas):
    """Actors side by side, each at its own time. Drag to orbit, scroll to zoom, double-click to reset."""

    def __init__(self) -> None:
        super().__init__()
        self.camera = Camera()
        self.cast: list[tuple[Actor, float]] = []
        self._grabbed = QPointF()
        # Otherwise every card behind it is painted again for each frame.
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(160, 120)
        self.setCursor(Qt.CursorShape.OpenHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

    def show_cast(self, cast: list[tuple[Actor, float]]) -> None:
        self.cast = cast
        self.update()

    def draw(self, painter: QPainter) -> None:
        painter.fillRect(self.rect(), QColor(theme.colours.card))
        for index, (actor, seconds) in enumerate(self.cast):
            width = self.width() / len(self.cast)
            draw_actor(painter, QRectF(index * width, 0, width, self.height()), actor, seconds, self.camera)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._grabbed = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        moved, self._grabbed = event.position() - self._grabbed, event.position()
        self.camera.yaw -= moved.x() / 120
        self.camera.pitch = min(1.5, max(-0.2, self.camera.pitch + moved.y() / 160))
        self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.camera = Camera()
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.camera.zoom = min(5.0, max(0.3, self.camera.zoom * 1.001 ** event.angleDelta().y()))
        self.update()
