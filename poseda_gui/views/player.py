"""The session's recording as a skeleton and a video, with its timeline and controls."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QCheckBox, QWidget

from poseda.core import Recording, timestamp
from poseda.figures import Plot, pose_plot
from poseda.io import drawn_bones
from poseda_gui.state.session import Session
from poseda_gui.views.scene import Actor, Scene
from poseda_gui.views.timeline import TimelineView
from poseda_gui.views.video import VideoView
from poseda_gui.views.widgets import ElidedLabel, button, column, combo, row, tip

SPEEDS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
_NO_OVERLAY, _INFLUENCE, _LINKS = "No overlay", "Joints that mattered", "Learned joint links"
_NEIGHBOURS = 2


def caption_of(session: Session, recording: Recording) -> str:
    return f"{recording.name} (synthetic)" if session.lab and session.lab.synthetic else recording.name


def action_shown(session: Session, seconds: float) -> str:
    """What to write on the open recording's picture: the timeline's action if there is a run, or else the label's."""
    timeline = session.timeline
    if timeline is None and session.recording:
        bout = session.recording.standing_labels.bout_at(seconds)
    else:
        bout = timeline.bout_at(seconds) if timeline else None
    return bout.action if bout else ""


class Transport(QWidget):
    """Play, speed and time, with the keys that every player shares."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.clock = session.clock
        self.time = ElidedLabel("muted")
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
        """Act on a key if it steps or sets the speed, and say whether it did."""
        recording = self.session.recording
        key = event.key()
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


class _Neighbour(NamedTuple):
    """A source's window that is like the one playing."""

    actor: Actor
    start: float
    end: float


class Player(QWidget):
    """It also works without a run.

    Args:
        compact: Leave out the video.
        explains: Offer the overlays and the nearest sources, which explain a model's prediction.
    """

    def __init__(self, session: Session, compact: bool = False, explains: bool = True) -> None:
        super().__init__()
        self.session = session
        self.clock = session.clock
        self.compact = compact
        self.explains = explains
        self.actor: Actor | None = None
        self.neighbours: list[_Neighbour] = []
        # What the neighbours and the overlay were found for.
        self._neighbours_of: int | None = None
        self._overlay_of: object = None

        self.scene = Scene()
        self.video = VideoView(session, lambda seconds: action_shown(session, seconds))
        self.timeline = TimelineView(session)
        self.transport = Transport(session)
        self.overlay = combo(
            [_NO_OVERLAY], self._refresh, "Red: joints that support the prediction. Green: STS-GCN's strongest links."
        )
        self.beside = QCheckBox("Nearest source")
        self.beside.setToolTip(tip("Play the source windows that the model finds most alike beside this one."))
        self.beside.toggled.connect(self._refresh)
        pictures = row(self.video, self.scene)
        pictures.setStretchFactor(self.video, 3)
        pictures.setStretchFactor(self.scene, 2)
        controls = row(self.transport, self.beside, self.overlay, grow=self.transport)
        self.setLayout(column(pictures, self.timeline, controls, grow=pictures))

        for signal in (session.recording_changed, session.timelines_changed, self.clock.state_changed):
            signal.connect(self._recast)
        session.run_changed.connect(self._offer_overlays)
        self.clock.moved.connect(self._refresh)
        self._offer_overlays()
        self._recast()

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not self.transport.take_key(event):
            super().keyPressEvent(event)

    def pose_plot(self) -> Plot | None:
        """The pose at the playhead as a figure, seen from the camera's side. None if no joint is there."""
        seconds = self.clock.seconds
        if (actor := self.actor) is None or not (present := actor.present(seconds)).any():
            return None
        joints = np.flatnonzero(present).tolist()
        pose = actor.pose(seconds)[joints] - (0, 0, actor.floor)
        bones = [
            (joints.index(parent), joints.index(child))
            for parent, child in drawn_bones(actor.recording.skeleton)
            if present[parent] and present[child]
        ]
        sides = [actor.sides[joint] for joint in joints]
        title = f"Pose: {actor.recording.name} at {timestamp(seconds, 1)}"
        return pose_plot(pose, bones, sides, actor.yaw_for(self.scene.camera), title, "px" if actor.is_flat else "m")

    def _offer_overlays(self) -> None:
        run = self.session.run
        self._neighbours_of = None
        self.neighbours = []
        self.overlay.clear()
        self.overlay.addItems([_NO_OVERLAY, _INFLUENCE])
        if run and run.summary.value("backbone") == "stsgcn":
            self.overlay.addItem(_LINKS)
        self.overlay.setVisible(self.explains and run is not None)
        self.beside.setVisible(self.explains and bool(run and run.summary.sources))

    def _recast(self) -> None:
        """The camera turns to face each new loop, and otherwise stays."""
        recording = self.session.recording
        loop = self.clock.loop
        facing = loop[0] if loop else 0.0
        is_same_motion = self.actor and recording and self.actor.recording.poses is recording.poses
        is_new_loop = self.actor and loop and facing != self.actor.reference_seconds
        if recording and (is_new_loop or not is_same_motion):
            self.actor = Actor(recording, facing, caption_of(self.session, recording))
        self.video.setVisible(bool(recording and recording.video) and not self.compact)
        self._overlay_of = None
        self._refresh()

    def _refresh(self) -> None:
        if not self.isVisible() or self.actor is None:
            return
        seconds = self.clock.seconds
        self._update_overlay(self.actor)
        cast = [(self.actor, seconds)]
        if self.beside.isChecked() and self.session.run and (playing := self.session.row_at_playhead()) is not None:
            if playing != self._neighbours_of:
                self._find_neighbours(playing)
            windows = self.session.run.windows
            share = np.interp(seconds, (windows.start[playing], windows.end[playing]), (0, 1)).item()
            cast += [(actor, start + share * (end - start)) for actor, start, end in self.neighbours]
        self.scene.show_cast(cast)

    def _find_neighbours(self, playing: int) -> None:
        run = self.session.run
        assert run is not None
        windows = run.windows
        self._neighbours_of = playing
        self.neighbours = []
        for found in windows.nearest_sources(playing, self.session.result, _NEIGHBOURS):
            if recording := self.session.recording_at(windows.recording[found]):
                action = self.session.styles.name(run.summary.classes[windows.label[found]])
                person = f"{recording.subject} (synthetic)" if run.summary.synthetic else recording.subject
                actor = Actor(recording, windows.start[found], f"source {person}\n{action}")
                self.neighbours.append(_Neighbour(actor, windows.start[found], windows.end[found]))

    def _update_overlay(self, actor: Actor) -> None:
        kind = self.overlay.currentText()
        timeline = self.session.timeline
        model = self.session.predictions.model
        window = timeline.nearest(self.clock.moment) if timeline and kind == _INFLUENCE else None
        if (kind, window, model) == self._overlay_of:
            return
        self._overlay_of = kind, window, model
        actor.links = []
        if kind != _INFLUENCE:
            actor.glow = None
        self.session.jobs.cancel("overlay")
        if model is None or timeline is None or kind == _NO_OVERLAY:
            return
        from poseda.learn import explain

        recording = actor.recording
        if window is None:
            actor.links = explain.links_on(model, recording.skeleton)
            return
        seconds = float(timeline.start[window] + timeline.end[window]) / 2

        def done(glow: np.ndarray) -> None:
            actor.glow = glow
            self.scene.update()

        self.session.jobs.start("overlay", lambda job: explain.influence_at(model, recording, seconds), done)
