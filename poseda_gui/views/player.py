"""The session's recording in 3D, with its timeline and controls."""

import numpy as np
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import QCheckBox, QWidget

from poseda_gui.session import Session
from poseda_gui.views.scene import Actor, Scene
from poseda_gui.views.timeline import TimelineView
from poseda_gui.views.transport import Transport
from poseda_gui.widgets import column, combo, row, tip

_NO_OVERLAY, _INFLUENCE, _LINKS = "No overlay", "Joints that mattered", "Learned joint links"
_NEIGHBOURS = 2


class Player(QWidget):
    def __init__(self, session: Session, compact: bool = False) -> None:
        super().__init__()
        self.session, self.clock = session, session.clock
        self.scene, self.timeline, self.transport = Scene(), TimelineView(session, not compact), Transport(session)
        self.actor: Actor | None = None
        # Nearest source windows as (actor, start, end), and what they and the overlay were found for.
        self.neighbours: list[tuple[Actor, float, float]] = []
        self._neighbours_of: int | None = None
        self._overlay_of: object = None
        self.overlay = combo(
            [_NO_OVERLAY], self._refresh, "Red: joints that support the prediction. Green: STS-GCN's strongest links."
        )
        self.beside = QCheckBox("Nearest source")
        self.beside.setToolTip(tip("Play the source windows that the model finds most alike beside this one."))
        self.beside.toggled.connect(self._refresh)
        controls = row(self.transport, self.beside, self.overlay, grow=self.transport)
        self.setLayout(column(self.scene, self.timeline, controls, grow=self.scene))
        session.labels_changed.connect(self._keep_actor)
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

    def _offer_overlays(self) -> None:
        run = self.session.run
        self._neighbours_of, self.neighbours = None, []
        self.overlay.clear()
        self.overlay.addItems([_NO_OVERLAY, _INFLUENCE])
        if run and run.summary.value("backbone") == "stsgcn":
            self.overlay.addItem(_LINKS)
        self.overlay.setVisible(run is not None)
        self.beside.setVisible(bool(run and run.summary.sources))

    def _keep_actor(self) -> None:
        """An edit replaces the recording, but not its motion."""
        if self.actor and self.session.recording:
            self.actor.recording = self.session.recording

    def _recast(self) -> None:
        recording, loop = self.session.recording, self.clock.loop
        facing = loop[0] if loop else 0.0
        if recording and (
            not self.actor or self.actor.recording is not recording or (loop and facing != self.actor.reference_seconds)
        ):
            self.actor = Actor(recording, facing)
        self._overlay_of = None
        self._refresh()

    def _refresh(self) -> None:
        if not self.isVisible() or self.actor is None or self.actor.recording is not self.session.recording:
            return
        seconds, recording, lab = self.clock.seconds, self.actor.recording, self.session.lab
        self.actor.caption = f"{recording.name} (synthetic)" if lab and lab.synthetic else recording.name
        self._update_overlay(self.actor)
        cast = [(self.actor, seconds)]
        if self.beside.isChecked() and self.session.run and (playing := self.session.row_at_playhead()) is not None:
            if playing != self._neighbours_of:
                self._find_neighbours(playing)
            start, end = self.session.run.windows.start[playing], self.session.run.windows.end[playing]
            share = min(max((seconds - start) / (end - start), 0.0), 1.0)
            cast += [(actor, first + share * (last - first)) for actor, first, last in self.neighbours]
        self.scene.show_cast(cast)

    def _find_neighbours(self, playing: int) -> None:
        assert self.session.run is not None
        run, table = self.session.run, self.session.run.windows
        self._neighbours_of, self.neighbours = playing, []
        for found in table.nearest_sources(playing, self.session.result, _NEIGHBOURS):
            if recording := self.session.recording_at(table.recording[found]):
                action = run.summary.classes[table.label[found]]
                who = f"{recording.subject} (synthetic)" if run.summary.synthetic else recording.subject
                caption = f"source {who}\n{self.session.styles.name(action)}"
                self.neighbours.append(
                    (Actor(recording, table.start[found], caption), table.start[found], table.end[found])
                )

    def _update_overlay(self, actor: Actor) -> None:
        kind, timeline = self.overlay.currentText(), self.session.timeline
        model = self.session.predictions.models.get(self.session.result)
        moment = sum(self.clock.loop) / 2 if self.clock.loop else self.clock.seconds
        window = timeline.nearest(moment) if timeline and kind == _INFLUENCE else None
        if (kind, window, model) == self._overlay_of:
            return
        self._overlay_of = kind, window, model
        actor.links, actor.glow = [], actor.glow if kind == _INFLUENCE else None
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
