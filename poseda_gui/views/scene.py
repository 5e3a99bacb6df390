"""A skeleton on a floor, projected with QPainter: quicker than software OpenGL, and it works off screen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen, QWheelEvent

from poseda.core import Recording, Space
from poseda.io import drawn_bones
from poseda_gui import theme
from poseda_gui.views.figure import Canvas, write
from poseda_gui.views.lanes import ink_on

_CAMERA_METRES = 6.0
_TILE_METRES = 0.5
_FLOOR_METRES = 1.6
# The camera follows the mean of the body's places at these times around the playhead, which hides its sway.
_SWAY_SECONDS = np.array([-0.3, 0.0, 0.3])
_SAMPLED_FRAMES = 200
# Seen from here, +X is to the right and +Z is up, as in the picture that 2D poses come from.
_PICTURE_YAW = -math.pi / 2


@dataclass
class Camera:
    """Angles are radians. A yaw of zero looks the person in the face."""

    yaw: float = 0.6
    pitch: float = 0.25
    zoom: float = 1.0


@dataclass(eq=False)
class Actor:
    """A recording as it is drawn.

    Attributes:
        reference_seconds: The moment whose facing direction the camera is set by.
        glow: A value from 0 to 1 for each joint.
        links: Pairs of joints to connect, each with a strength from 0 to 1.
    """

    recording: Recording
    reference_seconds: float = 0.0
    caption: str = ""
    glow: np.ndarray | None = None
    links: Sequence[tuple[int, int, float]] = field(default_factory=list)

    @property
    def is_flat(self) -> bool:
        return self.recording.poses.space == Space.PIXELS

    def _frames_around(self, seconds: float) -> tuple[slice, float]:
        """The two frames that a moment lies between, and how far it is towards the second."""
        frame = min(max(seconds * self.recording.rate, 0), len(self.recording) - 1.001)
        return slice(int(frame), int(frame) + 2), frame - int(frame)

    def pose(self, seconds: float) -> np.ndarray:
        """(joints, 3)."""
        frames, share = self._frames_around(seconds)
        before, after = self.recording.positions[frames]
        return before + share * (after - before)

    def present(self, seconds: float) -> np.ndarray:
        """(joints,): which to draw. One that is missing in either neighbouring frame is not."""
        frames, _ = self._frames_around(seconds)
        if not self._tracked[frames].all():
            return np.zeros(len(self.recording.skeleton), bool)
        return np.logical_not(self.recording.poses.missing[frames].any(axis=0))

    def focus(self, seconds: float) -> np.ndarray:
        """The point that the camera looks at."""
        poses = np.array([self.pose(time)[self._usual_joints] for time in seconds + _SWAY_SECONDS])
        centre = poses.mean(axis=(0, 1))
        if self.stands_on_floor:
            # Feet that dip under the usual floor stay in view.
            centre[2] = min(self.floor, poses[..., 2].min(axis=1).mean()) + 0.8
        return centre

    def yaw_for(self, camera: Camera) -> float:
        return _PICTURE_YAW if self.is_flat else self.facing + camera.yaw

    @cached_property
    def _tracked(self) -> np.ndarray:
        return self.recording.tracked

    @cached_property
    def _sampled_frames(self) -> np.ndarray:
        tracked = np.flatnonzero(self._tracked) if self._tracked.any() else np.arange(1)
        return tracked[:: len(tracked) // _SAMPLED_FRAMES + 1]

    @cached_property
    def _usual_joints(self) -> np.ndarray:
        """Those that are there at least half as often as the commonest."""
        counts = (~self.recording.poses.missing[self._sampled_frames]).sum(axis=0)
        return np.flatnonzero(counts >= counts.max() / 2)

    @cached_property
    def _sample(self) -> np.ndarray:
        return self.recording.positions[self._sampled_frames][:, self._usual_joints]

    @cached_property
    def stands_on_floor(self) -> bool:
        """Whether it is known where the floor is: not in a picture, nor under legs that are out of view."""
        ankles = self.recording.skeleton.joints_of("left_ankle", "right_ankle")
        return not self.is_flat and (not ankles or bool(np.isin(ankles, self._usual_joints).any()))

    @cached_property
    def floor(self) -> float:
        return float(np.median(self._sample[..., 2].min(axis=1)))

    @cached_property
    def reach(self) -> tuple[float, float]:
        """How far the body goes from its centre, across and upwards, in all but its most outstretched poses."""
        spread = np.abs(self._sample - self._sample.mean(axis=1, keepdims=True)).max(axis=1)
        across, _, upwards = np.maximum(np.percentile(spread, 98, axis=0), 1e-6).tolist()
        return across, upwards

    @cached_property
    def sides(self) -> list[str]:
        """Each joint's side. Rigs start each collarbone at the neck, and the bone that leads there is the spine."""
        named = self.recording.skeleton.sides
        poses = self.recording.positions[self._sampled_frames[::20]]
        central = poses[:, [not side for side in named]]
        distances = np.abs(poses[:, :, None] - central[:, None]).max(axis=(0, 3))
        return ["" if (row < 1e-3).any() else side for row, side in zip(distances, named, strict=True)]

    @cached_property
    def bones_by_side(self) -> dict[str, np.ndarray]:
        bones = np.array(drawn_bones(self.recording.skeleton), int).reshape(-1, 2)
        first, second = np.array(self.sides)[bones.T]
        # A bone from left to right belongs to neither side.
        sides = np.where((first == "") | (first == second), second, "")
        return {side: bones[sides == side] for side in np.unique(sides).tolist()}

    @cached_property
    def facing(self) -> float:
        for part in ("hip", "shoulder"):
            pair = self.recording.skeleton.joints_of(f"left_{part}", f"right_{part}")
            if pair and np.isin(pair, self._usual_joints).all():
                left, right = self.pose(self.reference_seconds)[pair]
                return math.atan2(right[0] - left[0], left[1] - right[1])
        return 0.0


class Projection:
    """From the world to a box on the screen, for a camera that follows an actor. 2D poses stay flat."""

    def __init__(self, box: QRectF, actor: Actor, seconds: float, camera: Camera) -> None:
        yaw = actor.yaw_for(camera)
        pitch = 0.0 if actor.is_flat else camera.pitch
        across = -math.sin(yaw), math.cos(yaw), 0.0
        down = math.cos(yaw) * math.sin(pitch), math.sin(yaw) * math.sin(pitch), -math.cos(pitch)
        self.toward = math.cos(yaw) * math.cos(pitch), math.sin(yaw) * math.cos(pitch), math.sin(pitch)
        self.focus = actor.focus(seconds)
        self._axes = np.array([across, down, self.toward]).T
        self._centre = box.center().x(), box.center().y()
        width, height = (2.5 * reach for reach in actor.reach) if actor.is_flat else (1.5, 2.35)
        # Pixels on the screen to one unit of the positions.
        self.scale = camera.zoom * min(box.height() / height, box.width() / width)
        self.line_width = max(2.0, self.scale * height / 100)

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
    """Draw the pose at a moment, without its missing joints."""
    colours = theme.colours
    pose = actor.pose(seconds)
    present = actor.present(seconds)
    project = Projection(box, actor, seconds, camera)
    points = project(pose)
    width = project.line_width
    bones = {side: pairs[present[pairs].all(axis=1)] for side, pairs in actor.bones_by_side.items()}
    bones = {side: pairs for side, pairs in bones.items() if len(pairs)}
    spots = {joint: QPointF(*points[joint]) for joint in np.flatnonzero(present).tolist()}

    painter.save()
    painter.setClipRect(box, Qt.ClipOperation.IntersectClip)
    if actor.stands_on_floor:
        _draw_lines(painter, _pen(colours.line, 1), project(_floor_lines(project.focus, actor.floor)))
        shadow = project(pose * (1, 1, 0) + (0, 0, actor.floor))
        for pairs in bones.values():
            _draw_lines(painter, _pen(colours.line, width), shadow[pairs])
    if actor.glow is not None:
        for joint, spot in spots.items():
            if (strength := float(actor.glow[joint])) > 0.05:
                painter.setPen(_pen(colours.bad, width * (1.5 + 5 * strength), 0.15 + 0.4 * strength))
                painter.drawPoint(spot)
    side_colours = {"left": colours.left, "right": colours.right, "": colours.muted}
    nearness = pose @ project.toward
    for side in sorted(bones, key=lambda side: nearness[bones[side]].mean()):
        _draw_lines(painter, _pen(side_colours[side], width), points[bones[side]])
    if spots:
        painter.setPen(_pen(colours.text, width * 0.75))
        painter.drawPoints(list(spots.values()))
    else:
        write(painter, box, "Not tracked", colours.muted, Qt.AlignmentFlag.AlignHCenter)
    for first, second, strength in actor.links:
        if first in spots and second in spots:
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
    """Actors side by side, each at a time that is given. Drag to orbit, scroll to zoom, double-click to reset."""

    def __init__(self) -> None:
        super().__init__()
        self.camera = Camera()
        self.cast: list[tuple[Actor, float]] = []
        self.action = ""
        self._action_colour = ""
        self._grabbed = QPointF()
        # Otherwise every card behind it is painted again for each frame.
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(160, 120)
        self.setCursor(Qt.CursorShape.OpenHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

    def show_cast(self, cast: list[tuple[Actor, float]], action: str = "", colour: str = "") -> None:
        """Show each actor at its seconds, and the name of an action on its colour."""
        self.cast = cast
        self.action = action
        self._action_colour = colour
        self.update()

    def draw(self, painter: QPainter) -> None:
        painter.fillRect(self.rect(), QColor(theme.colours.card))
        for index, (actor, seconds) in enumerate(self.cast):
            width = self.width() / len(self.cast)
            draw_actor(painter, QRectF(index * width, 0, width, self.height()), actor, seconds, self.camera)
        if self.action:
            tag = QRectF(4, 20, min(painter.fontMetrics().horizontalAdvance(self.action) + 16, self.width() - 8), 22)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(self._action_colour))
            painter.drawRoundedRect(tag, 5, 5)
            write(painter, tag.adjusted(8, 0, -6, 0), self.action, ink_on(QColor(self._action_colour)))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._grabbed = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        moved = event.position() - self._grabbed
        self._grabbed = event.position()
        self.camera.yaw -= moved.x() / 120
        self.camera.pitch = min(1.5, max(-0.2, self.camera.pitch + moved.y() / 160))
        self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.camera = Camera()
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.camera.zoom = min(5.0, max(0.3, self.camera.zoom * 1.001 ** event.angleDelta().y()))
        self.update()
