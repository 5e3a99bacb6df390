"""The motion that is being labelled: its skeleton and its video."""

import copy

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QWidget

from poseda import labels
from poseda.core import interval_at
from poseda_gui.opening.pose_estimation import can_choose_person, choose_person
from poseda_gui.state.labelling import Labelling
from poseda_gui.views.player import action_shown, caption_of
from poseda_gui.views.scene import Actor, Scene
from poseda_gui.views.video import VideoView
from poseda_gui.views.widgets import button, column, holder, label, row, splitter, tip, when_shown

# While an edge is dragged, the poses this long before and after it are shown too.
_BESIDE_EDGE_SECONDS = 0.4
_MAX_OFFSET_SECONDS = 24 * 3600


class Stage(QWidget):
    def __init__(self, labelling: Labelling) -> None:
        super().__init__()
        self.labelling = labelling
        self.session = session = labelling.session
        self._actor: Actor | None = None
        self._held_edge: float | None = None

        self.scene = Scene()
        self.video = VideoView(session, self.action_at)
        self.offset = QDoubleSpinBox(suffix=" s", decimals=2, singleStep=0.04)
        self.offset.setKeyboardTracking(False)
        self.offset.setRange(-_MAX_OFFSET_SECONDS, _MAX_OFFSET_SECONDS)
        self.offset.setAccessibleName("Video offset")
        self.offset.setToolTip(tip("The video's time at the recording's first frame. Raise it if the video lags."))
        self.offset.valueChanged.connect(self._set_offset)
        self.skeleton = QCheckBox("Skeleton")
        self.skeleton.setChecked(True)
        self.skeleton.toggled.connect(self.video.show_skeleton)
        self.person = button("Person…", self._choose_person, "Follow someone else in this video")
        for control in (self.skeleton, self.person):
            control.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        controls = row(label("Offset", "muted"), self.offset, self.skeleton, self.person, None)
        self.video_side = holder(column(self.video, controls, grow=self.video))
        self.video_side.hide()
        self.setLayout(column(splitter("label-stage", {self.video_side: 3, self.scene: 2})))

        when_shown(self, self._follow_recording, session.recording_changed, session.labels_changed)
        when_shown(self, self._face_question, labelling.question_changed)
        for signal in (session.clock.moved, session.timelines_changed, labelling.draft_changed):
            signal.connect(self._pose)
        for signal in (labelling.draft_changed, labelling.question_changed):
            signal.connect(self.video.refresh)

    def action_at(self, seconds: float) -> str:
        """The draft's or the label's, or else the model's. A check gives nothing away."""
        question = self.labelling.question
        if question is None:
            return action_shown(self.session, seconds)
        if question.is_check:
            return ""
        bout = interval_at(self.labelling.draft_of(question), seconds)
        return bout.action if bout else ""

    def hold_edge(self, seconds: float | None) -> None:
        self._held_edge = seconds
        self._pose()

    def _choose_person(self) -> None:
        choose_person(self, self.session, self.labelling.recording)

    def _set_offset(self, seconds: float) -> None:
        self.labelling.do(labels.set_video_offset(self.labelling.recording.name, seconds))

    def _follow_recording(self) -> None:
        if (recording := self.session.recording) is None:
            return
        if self._actor is None or self._actor.recording.poses is not recording.poses:
            self._actor = Actor(recording, caption=caption_of(self.session, recording))
            self.person.setVisible(can_choose_person(self.session, recording))
        self.video_side.setVisible(recording.video is not None)
        if recording.video:
            self.offset.blockSignals(True)
            self.offset.setValue(recording.video.offset)
            self.offset.blockSignals(False)
        self._pose()

    def _face_question(self) -> None:
        if (question := self.labelling.question) and self._actor:
            self._actor = Actor(self._actor.recording, question.start, self._actor.caption)
        self._pose()

    def _pose(self) -> None:
        if not self.isVisible() or (actor := self._actor) is None:
            return
        now = self.session.clock.seconds
        question = self.labelling.question
        action = ""
        if (edge := self._held_edge) is not None:
            cast = [
                (_captioned(actor, f"{_BESIDE_EDGE_SECONDS} s before"), edge - _BESIDE_EDGE_SECONDS),
                (_captioned(actor, "At the edge"), edge),
                (_captioned(actor, f"{_BESIDE_EDGE_SECONDS} s after"), edge + _BESIDE_EDGE_SECONDS),
            ]
        elif question and question.is_check:
            cast = [(actor, now), (_captioned(actor, "The moment to name"), question.start)]
        else:
            cast = [(actor, now)]
            action = "" if self.video.isVisible() else self.action_at(now)
        self.scene.show_cast(cast, action, self.session.styles.colour(action))


def _captioned(actor: Actor, caption: str) -> Actor:
    # A copy keeps what the actor has worked out about its recording.
    twin = copy.copy(actor)
    twin.caption = caption
    return twin
