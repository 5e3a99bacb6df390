"""Check how files are read, against the moving skeleton, and save corrections beside them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from poseda.core import KNOWN_SKELETONS, LIMB_ROLES, MAX_RATE, METRES_PER_UNIT, UP_AXES, Space, TypeSettings
from poseda.errors import DataError, PosedaError
from poseda.io import ImportSettings, Preview, find_layout, keep_proposals, preview, readers, settings as saved
from poseda_gui.opening.joint_picker import JointPicker, PickingScene, role_title
from poseda_gui.state.clock import Clock
from poseda_gui.state.jobs import Job
from poseda_gui.state.session import Session
from poseda_gui.views.scene import Actor
from poseda_gui.views.tables import as_row_list
from poseda_gui.views.widgets import Dialog, button, card, column, form, label, row

_TYPED_NAMES = "as typed below"
_NOTES_SHOWN = 4
_SCOPE = (
    "Answers hold for every file of this type. Saving also keeps what is automatic, so that files which you add later "
    "cannot turn these."
)
_ADVICE = {
    Space.METRES: "The person should stand upright, with the left side blue. Floor tiles are 50 cm.",
    Space.PIXELS: "The person should look as in the picture, with the left side blue.",
}


class ImportDialog(Dialog):
    def __init__(self, session: Session, path: Path, parent: QWidget) -> None:
        super().__init__("Import settings", parent)
        self.resize(940, 680)
        self.session = session
        self.path = path
        self.files: list[Path] = []
        self.shown: Preview | None = None
        self.actor: Actor | None = None
        self.typed_names: tuple[str, ...] | None = None
        # By the folder that they are saved in: a subfolder may have other settings.
        self.edited: dict[Path, ImportSettings] = {}
        self.clock = Clock(self)
        self._build()
        self.clock.moved.connect(self._animate)
        self.file.activated.connect(self._show_answers)
        self.rate.valueChanged.connect(self._answered)
        self.level.clicked.connect(self._answered)
        self.joints.itemChanged.connect(self._renamed)
        self.joints.currentCellChanged.connect(self._highlight)
        self.joints.cellClicked.connect(self._picked)
        self.scene.picked.connect(self._picked)
        self.picker.toggled.connect(lambda is_picking: self.clock.set_playing(not is_picking))
        self.picker.changed.connect(self._answered)
        self.finished.connect(lambda _: session.jobs.cancel("preview"))
        session.jobs.start("preview", self._find_files, self._list_files, self._refuse)

    def _build(self) -> None:
        self.scene = PickingScene()
        self.picker = JointPicker()
        self.file = QComboBox()
        self.file.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.format = self._choice({known.title: name for name, known in readers.FORMATS.items()})
        self.dimensions = self._choice({"3D": 3, "2D: a third value is no depth": 2})
        self.units = self._choice({name: name for name in METRES_PER_UNIT})
        self.up = self._choice({axis.upper(): axis for axis in UP_AXES})
        self.mirrored = self._choice({"right-handed": False, "left-handed (mirror)": True})
        self.level = QCheckBox("Level it if the camera was tilted")
        self.skeleton = self._choice({**{name: name for name in KNOWN_SKELETONS}, _TYPED_NAMES: _TYPED_NAMES})
        self.rate = QDoubleSpinBox(maximum=MAX_RATE, suffix=" a second")
        self.rate.setSpecialValueText("automatic")
        self.rate.setKeyboardTracking(False)
        self.joints = QTableWidget(0, 2)
        as_row_list(self.joints)
        self.joints.setEditTriggers(QTableWidget.EditTrigger.DoubleClicked | QTableWidget.EditTrigger.AnyKeyPressed)
        self.joints.setHorizontalHeaderLabels(["Joint (double-click to rename)", "Understood as"])
        self.joints.setColumnWidth(0, 210)
        self.reading = label(kind="muted", wrap=True)
        self.problem = label(kind="problem", wrap=True)
        self.proposal = button("", self._accept_proposal)
        self.proposal.hide()
        self.save = button("Save and reload", self._save, "The command line reads these answers too.", primary=True)
        cancel = button("Cancel", self.reject)
        fields = {
            "File": self.file,
            "Format": self.format,
            "Points": self.dimensions,
            "Units": self.units,
            "Up axis": self.up,
            "Axes": self.mirrored,
            "Floor": self.level,
            "Frame rate": self.rate,
            "Joint names": self.skeleton,
        }
        scope = label(_SCOPE, "muted", wrap=True)
        side = card(column(form(fields), self.proposal, scope, self.joints, grow=self.joints))
        side.setFixedWidth(380)
        self.advice = label(_ADVICE[Space.METRES], wrap=True)
        view = card(column(self.advice, self.picker, self.scene, self.reading, self.problem, grow=self.scene))
        self.lay_out(row(side, view, grow=view), row(None, cancel, self.save))

    def _choice(self, options: dict[str, Any]) -> QComboBox:
        choice = QComboBox()
        for text, value in {"automatic": None, **options}.items():
            choice.addItem(text, value)
        choice.activated.connect(self._answered)
        return choice

    def _home(self, path: Path) -> Path:
        """The folder whose settings hold for a path."""
        if existing := saved.settings_file_for(path):
            return existing.parent
        return self.path if self.path.is_dir() else self.path.parent

    def _settings(self, path: Path) -> ImportSettings:
        try:
            return self.edited.get(self._home(path)) or saved.load_settings(path)
        except DataError:
            return ImportSettings()

    def _find_files(self, job: Job) -> dict[str, str]:
        layout = find_layout(self.path, self._settings(self.path).pattern)
        return {
            str(file.relative_to(layout.root) if file.is_relative_to(layout.root) else file): str(file)
            for file in layout.files
        }

    def _list_files(self, files: dict[str, str]) -> None:
        self.files = [Path(file) for file in files.values()]
        for name, file in files.items():
            self.file.addItem(name, file)
        if files:
            self._show_answers()

    def _show_answers(self) -> None:
        file = Path(self.file.currentData())
        answers = self._settings(file).for_file(file)
        self.typed_names = answers.joints if isinstance(answers.joints, tuple) else None
        chosen = {
            self.format: answers.format,
            self.dimensions: answers.dimensions,
            self.units: answers.units,
            self.up: answers.up,
            self.mirrored: answers.mirrored,
            self.skeleton: _TYPED_NAMES if self.typed_names else answers.joints,
        }
        for choice, value in chosen.items():
            choice.setCurrentIndex(0 if value is None else choice.findData(value))
        self.level.setChecked(answers.level)
        with QSignalBlocker(self.rate):
            self.rate.setValue(answers.rate or 0)
        self.picker.show_roles(answers.roles, [])
        self._preview()

    def _renamed(self, item: QTableWidgetItem) -> None:
        if self.shown is None:
            return
        old, new = self.shown.recording.skeleton.names[item.row()], item.text().strip()
        names = list(self.typed_names or self.shown.names)
        names[self.shown.names.index(old)] = new
        self.typed_names = tuple(names)
        self.picker.roles = {role: new if name == old else name for role, name in self.picker.roles.items()}
        self.skeleton.setCurrentText(_TYPED_NAMES)
        self._answered()

    def _accept_proposal(self) -> None:
        if self.shown and self.shown.proposal:
            self.skeleton.setCurrentText(self.shown.proposal)
            self._answered()

    def _picked(self, joint: int) -> None:
        self.joints.setCurrentCell(joint, 0)
        if self.shown and self.picker.is_picking:
            self.picker.answer(self.shown.recording.skeleton.names[joint])
            self._list_joints(self.shown)

    def _answered(self) -> None:
        if not self.file.count():
            return
        file = Path(self.file.currentData())
        joints = self.skeleton.currentData()
        if joints == _TYPED_NAMES:
            joints = self.typed_names
        else:
            self.typed_names = None
        try:
            answers = TypeSettings(
                units=self.units.currentData(),
                up=self.up.currentData(),
                rate=self.rate.value() or None,
                mirrored=self.mirrored.currentData(),
                joints=joints,
                roles=dict(self.picker.roles),
                level=self.level.isChecked(),
                format=self.format.currentData(),
                dimensions=self.dimensions.currentData(),
            )
        except DataError as error:
            self._refuse(str(error))
            return
        settings = self._settings(file)
        self.edited[self._home(file)] = replace(settings, types={**settings.types, file.suffix.lower(): answers})
        self._preview()

    def _preview(self) -> None:
        file = Path(self.file.currentData())
        arguments = self.path, self._settings(self.path).pattern, file, self._settings(file)
        self.session.jobs.start("preview", lambda job: preview(*arguments), self._show_preview, self._refuse)

    def _show_preview(self, shown: Preview) -> None:
        self.shown = shown
        recording = shown.recording
        self.advice.setText(_ADVICE[recording.poses.space])
        for only_in_3d in (self.units, self.level):
            only_in_3d.setEnabled(recording.poses.space == Space.METRES)
        self.actor = Actor(recording)
        self.problem.setText("")
        self.save.setEnabled(True)
        named = ", ".join(filter(None, [f"Person {shown.subject}", shown.action]))
        timing = f"{recording.seconds:.1f} s at {recording.rate:g} Hz"
        if recording.poses.start:
            timing += f", from {recording.poses.start:g} s of its trial"
        lines = [f"{named}; {timing}.", *shown.notes[:_NOTES_SHOWN]]
        missing = [role_title(role) for role in LIMB_ROLES if role not in recording.skeleton.roles]
        if len(missing) == len(LIMB_ROLES):
            lines.append("To use another skeleton's model, click the joints.")
        elif missing:
            lines.append(f"These count as missing, unless you click them: {', '.join(missing)}.")
        self.reading.setText("\n".join(lines))
        self.proposal.setText(f"The bones could be {shown.proposal}: try it")
        self.proposal.setVisible(shown.proposal is not None)
        self.picker.show_roles(self.picker.roles, list(recording.skeleton.roles))
        self._list_joints(shown)
        self.clock.load(recording.seconds)
        self.clock.set_playing(not self.picker.is_picking)

    def _list_joints(self, shown: Preview) -> None:
        skeleton = shown.recording.skeleton
        roles = {skeleton.names[joint]: role for role, joint in skeleton.roles.items() if role not in self.picker.roles}
        roles |= {name: role for role, name in self.picker.roles.items()}
        with QSignalBlocker(self.joints):
            self.joints.setRowCount(len(skeleton))
            for joint, name in enumerate(skeleton.names):
                role = QTableWidgetItem(role_title(roles.get(name, "")))
                role.setFlags(role.flags() & ~Qt.ItemFlag.ItemIsEditable)
                self.joints.setItem(joint, 0, QTableWidgetItem(name))
                self.joints.setItem(joint, 1, role)

    def _highlight(self, joint: int) -> None:
        if self.actor:
            self.actor.glow = (np.arange(len(self.actor.recording.skeleton)) == joint).astype(float)
            self.scene.update()

    def _animate(self) -> None:
        self.scene.show_cast([(self.actor, self.clock.seconds)] if self.actor else [])

    def _refuse(self, cause: str) -> None:
        self.problem.setText(cause)
        self.save.setEnabled(False)
        self.actor = None
        self._animate()

    def _save(self) -> None:
        self.picker.stop()
        try:
            # Unreadable settings are replaced even if nothing was changed.
            for folder, settings in (self.edited or {self._home(self.path): self._settings(self.path)}).items():
                saved.save_settings(folder, settings)
        except PosedaError as error:
            self.problem.setText(str(error))
            return
        self.save.setEnabled(False)
        self.session.jobs.start("preview", self._keep_proposals, self._reload, self._refuse, "Reading…")

    def _keep_proposals(self, job: Job) -> None:
        # One file alone says less about its axes than it will when its folder is opened.
        if self.path.is_dir():
            keep_proposals(self.path, self.files, lambda done, total: job.check())

    def _reload(self, _: None) -> None:
        self.session.open_data(str(self.path))
        self.accept()
