"""Check how files are read, against the moving skeleton, and save corrections beside them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDoubleSpinBox,
    QFormLayout,
    QLineEdit,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from poseda.data.known_skeletons import KNOWN_SKELETONS
from poseda.data.layout import Layout, find_layout
from poseda.data.load import read_layout
from poseda.data.recording import Dataset
from poseda.data.roles import LIMB_ROLES
from poseda.data.settings import (
    MAX_RATE,
    METRES_PER_UNIT,
    UP_AXES,
    ImportSettings,
    TypeSettings,
    load_settings,
    save_settings,
    settings_file_for,
)
from poseda.errors import DataError, PosedaError
from poseda_gui.clock import Clock
from poseda_gui.jobs import Job
from poseda_gui.session import Session
from poseda_gui.views.stage import Actor, Stage
from poseda_gui.widgets import as_row_list, button, card, column, label, row

_OWN_NAMES = "as typed below"
# Axes and units are guessed from several files at once, as they will be when the whole folder loads.
_PREVIEW_FILES = 6


class ImportDialog(QDialog):
    def __init__(self, session: Session, path: Path, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Import settings")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(940, 620)
        self.session, self.path = session, path
        self.actor: Actor | None = None
        try:
            self.settings = load_settings(path)
        except DataError:
            self.settings = ImportSettings()
        self.clock, self.stage = Clock(self), Stage()
        self.clock.moved.connect(self._animate)
        self.file, self.pattern = (
            QComboBox(),
            QLineEdit(self.settings.pattern, placeholderText="automatic, or {subject}/{action}_*"),
        )
        self.file.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.units = self._choice({name: name for name in METRES_PER_UNIT})
        self.up = self._choice({axis.upper(): axis for axis in UP_AXES})
        self.mirrored = self._choice({"right-handed": False, "left-handed (mirror)": True})
        self.skeleton = self._choice({**{name: name for name in KNOWN_SKELETONS}, _OWN_NAMES: _OWN_NAMES})
        self.rate = QDoubleSpinBox(maximum=MAX_RATE, suffix=" a second")
        self.rate.setSpecialValueText("automatic")
        self.rate.setKeyboardTracking(False)
        self.joints = QTableWidget(0, 2)
        as_row_list(self.joints)
        self.joints.setEditTriggers(QTableWidget.EditTrigger.DoubleClicked | QTableWidget.EditTrigger.AnyKeyPressed)
        self.joints.setHorizontalHeaderLabels(["Joint (double-click to rename)", "Understood as"])
        self.joints.setColumnWidth(0, 210)
        self.reading, self.problem = label(kind="muted", wrap=True), label(kind="problem", wrap=True)
        self.save = button("Save and reload", self._save, "The command line reads these answers too.", primary=True)
        form = QFormLayout()
        fields = {
            "File": self.file,
            "Name pattern": self.pattern,
            "Units": self.units,
            "Up axis": self.up,
            "Axes": self.mirrored,
        }
        for title, field in (fields | {"Frame rate": self.rate, "Joint names": self.skeleton}).items():
            form.addRow(title, field)
        side = card(
            column(form, label("Answers hold for every file of this type.", "muted"), self.joints, grow=self.joints)
        )
        side.setFixedWidth(380)
        advice = label("The person should stand upright, with the left side blue. Floor tiles are 50 cm.", wrap=True)
        preview = card(column(advice, self.stage, self.reading, self.problem, grow=self.stage))
        cancel = button("Cancel", self.reject)
        for control in (cancel, self.save):
            control.setAutoDefault(False)
        self.setLayout(layout := column(row(side, preview, grow=preview), row(None, cancel, self.save)))
        layout.setContentsMargins(10, 10, 10, 10)
        self.file.activated.connect(self._show_answers)
        self.pattern.editingFinished.connect(self._answered)
        self.rate.valueChanged.connect(self._answered)
        self.joints.itemChanged.connect(self._renamed)
        self.joints.currentCellChanged.connect(self._highlight)
        self.finished.connect(lambda _: session.jobs.cancel("preview"))
        session.jobs.start("preview", lambda job: find_layout(path), self._list_files, self._refuse)

    def _choice(self, options: dict[str, Any]) -> QComboBox:
        choice = QComboBox()
        for text, value in {"automatic": None, **options}.items():
            choice.addItem(text, value)
        choice.activated.connect(self._answered)
        return choice

    def _list_files(self, layout: Layout) -> None:
        for file in layout.files:
            self.file.addItem(
                str(file.relative_to(layout.root) if file.is_relative_to(layout.root) else file), str(file)
            )
        self._show_answers()

    def _show_answers(self) -> None:
        own = self.settings.for_file(Path(self.file.currentData()))
        joints = _OWN_NAMES if isinstance(own.joints, tuple) else own.joints
        for choice, value in (
            (self.units, own.units),
            (self.up, own.up),
            (self.mirrored, own.mirrored),
            (self.skeleton, joints),
        ):
            choice.setCurrentIndex(0 if value is None else choice.findData(value))
        self.rate.blockSignals(True)
        self.rate.setValue(own.rate or 0)
        self.rate.blockSignals(False)
        self._preview()

    def _renamed(self) -> None:
        self.skeleton.setCurrentText(_OWN_NAMES)
        self._answered()

    def _answered(self) -> None:
        if not self.file.count():
            return
        joints = self.skeleton.currentData()
        if joints == _OWN_NAMES:
            joints = (
                tuple(self.joints.model().index(place, 0).data().strip() for place in range(self.joints.rowCount()))
                or None
            )
        try:
            own = TypeSettings(
                self.units.currentData(),
                self.up.currentData(),
                self.rate.value() or None,
                self.mirrored.currentData(),
                joints,
            )
        except DataError as error:
            self._refuse(str(error))
            return
        self.settings = ImportSettings(
            self.pattern.text().strip(), {**self.settings.types, Path(self.file.currentData()).suffix.lower(): own}
        )
        self._preview()

    def _preview(self) -> None:
        chosen, settings, path = Path(self.file.currentData()), self.settings, self.path

        def work(job: Job) -> Dataset:
            layout = find_layout(path, settings.pattern)
            if chosen not in layout.files:
                raise DataError(f"{chosen.name} does not fit the pattern.")
            alone = read_layout(replace(layout, files={chosen: layout.files[chosen]}, problems=[]), settings)
            alike = [
                chosen,
                *[file for file in layout.files if file.suffix == chosen.suffix and file != chosen][
                    : _PREVIEW_FILES - 1
                ],
            ]
            return (
                read_layout(replace(layout, files={file: layout.files[file] for file in alike}), settings)
                if alone.notes
                else alone
            )

        self.session.jobs.start("preview", work, self._show_preview, self._refuse)

    def _show_preview(self, dataset: Dataset) -> None:
        recording = dataset.recordings[0]
        skeleton, self.actor = recording.skeleton, Actor(recording)
        self.problem.setText("")
        self.save.setEnabled(True)
        actions = ", ".join(recording.actions) or "unlabelled"
        facts = f"Subject {recording.subject}; {actions}; {recording.seconds:.1f} s at {recording.rate:g} Hz."
        missing = [role for role in LIMB_ROLES if role not in skeleton.roles]
        self.reading.setText(
            "\n".join(
                [
                    facts,
                    *dataset.notes[:3],
                    *[f"To use another skeleton's model, also name: {', '.join(missing)}."] * bool(missing),
                ]
            )
        )
        roles = {joint: role.replace("_", " ") for role, joint in skeleton.roles.items()}
        self.joints.blockSignals(True)
        self.joints.setRowCount(len(skeleton))
        for joint, name in enumerate(skeleton.names):
            role = QTableWidgetItem(roles.get(joint, ""))
            role.setFlags(role.flags() & ~Qt.ItemFlag.ItemIsEditable)
            self.joints.setItem(joint, 0, QTableWidgetItem(name))
            self.joints.setItem(joint, 1, role)
        self.joints.blockSignals(False)
        self.clock.load(recording.seconds)
        self.clock.set_playing(True)

    def _highlight(self, joint: int) -> None:
        if self.actor:
            self.actor.glow = (np.arange(len(self.actor.recording.skeleton)) == joint).astype(float)

    def _animate(self) -> None:
        self.stage.show_cast([(self.actor, self.clock.seconds)] if self.actor else [])

    def _refuse(self, cause: str) -> None:
        self.problem.setText(cause)
        self.save.setEnabled(False)
        self.actor = None
        self._animate()

    def _save(self) -> None:
        existing = settings_file_for(self.path)
        try:
            save_settings(
                existing.parent if existing else self.path if self.path.is_dir() else self.path.parent, self.settings
            )
        except PosedaError as error:
            self.problem.setText(str(error))
            return
        self.session.open_data(str(self.path))
        self.accept()
