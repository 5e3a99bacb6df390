"""Labels from outside the open recordings: other programs' files, and stored labels that fit no recording."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDoubleSpinBox, QInputDialog, QWidget

from poseda import labels
from poseda.core import Interval, Origin, StrayLabels, counted, timestamp
from poseda.errors import DataError
from poseda.io import TierQuestion, check_output, manifest_rows, read_label_file, write_elan
from poseda.report import write_table
from poseda_gui.state.jobs import Job
from poseda_gui.state.labelling import Labelling
from poseda_gui.state.session import Session
from poseda_gui.views.widgets import Dialog, button, combo, form, label, row, tip

Found = dict[str, tuple[Interval, ...]]


def import_labels(labelling: Labelling, parent: QWidget, path: Path, tier: str = "") -> None:
    """As one edit that can be undone."""
    session = labelling.session
    book = labelling.book
    notes: list[str] = []
    lab = book.lab

    def work(job: Job) -> Found | TierQuestion:
        try:
            return read_label_file(path, lab, notes.append, tier)
        except DataError as error:
            if isinstance(error.__cause__, TierQuestion) and not tier:
                return error.__cause__
            raise

    def done(found: Found | TierQuestion) -> None:
        if session.book is not book:
            return
        if isinstance(found, TierQuestion):
            dialog = QInputDialog(parent)
            dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            dialog.setWindowTitle("Import labels")
            dialog.setLabelText("The file labels several things at once. Which gives the actions?")
            dialog.setComboBoxItems(list(found.tiers))
            dialog.textValueSelected.connect(partial(import_labels, labelling, parent, path))
            dialog.open()
            return
        strokes = {name: [bout._replace(origin=Origin.IMPORTED) for bout in bouts] for name, bouts in found.items()}
        if labelling.do(labels.label(strokes, f"import {path.name}")):
            amount = f"{counted(sum(map(len, found.values())), 'label')} for {counted(len(found), 'recording')}"
            session.notice.emit(" ".join([f"Imported {amount}.", *notes]))

    session.jobs.start("import labels", work, done, status=f"Reading {path.name}…")


def export_manifest(session: Session, path: Path) -> str:
    """Every label that stands, without the checks. Says what it holds."""
    assert session.lab is not None
    recordings = [item.with_answers_as_labels() for item in session.lab.recordings]
    write_table(path, manifest_rows(recordings), confirmed=True)
    return counted(sum(len(item.segments) for item in recordings), "label")


def export_elan(session: Session, path: Path, predicted: bool) -> str:
    """The open recording's labels, or its timeline. Says what it holds."""
    assert session.recording is not None
    recording = session.recording
    bouts = recording.standing_labels.bouts
    if predicted:
        if session.timeline is None:
            raise DataError(f"{recording.name} has no timeline yet.")
        bouts = session.timeline.bouts
    check_output(path, confirmed=True)
    write_elan(path, recording, bouts)
    return f"{counted(len(bouts), 'bout')} of {recording.name}"


class StrayDialog(Dialog):
    """Attaches stray labels to a recording, or discards them. Either can be undone."""

    def __init__(self, labelling: Labelling, parent: QWidget) -> None:
        super().__init__("Labels that fit no recording", parent)
        self.labelling = labelling
        self.strays = labelling.book.lab.strays
        self.setMinimumWidth(520)
        self.stray = combo([stray.file for stray in self.strays], self._propose)
        self.recording = combo([recording.name for recording in labelling.book.lab.recordings], self._explain)
        self.shift = QDoubleSpinBox(suffix=" s", decimals=2, minimum=-24 * 3600, maximum=24 * 3600)
        self.shift.setToolTip(tip("If the first 5 s were cut from the file, give -5."))
        self.shift.valueChanged.connect(self._explain)
        self.facts = label(wrap=True)
        self.attach = button("Attach", self._attach, primary=True)
        self.discard = button("Discard them", self._discard)
        fields = form({"&Made on": self.stray, "Attach &to": self.recording, "Move them &by": self.shift})
        buttons = row(self.discard, None, button("Cancel", self.reject), self.attach)
        self.lay_out(fields, self.facts, buttons, default=self.attach)
        self._propose()

    @property
    def _chosen(self) -> StrayLabels:
        return self.strays[self.stray.currentIndex()]

    def _propose(self) -> None:
        """The file of the same name, or else one of the same person, or else one as long."""
        stray = self._chosen
        likeliest = min(
            self.labelling.book.lab.recordings,
            key=lambda item: (
                item.name != stray.file,
                item.subject != stray.subject,
                abs(item.seconds - stray.seconds),
            ),
        )
        self.recording.setCurrentText(likeliest.name)
        self.shift.setValue(0)
        self._explain()

    def _explain(self) -> None:
        stray = self._chosen
        recording = self.labelling.book.recording(self.recording.currentText())
        sentences = [f"{stray.file} has {counted(len(stray.labels), 'label')} that cannot be used: {stray.cause}."]
        if stray.seconds:
            sentences.append(
                f"It lasted {timestamp(stray.seconds, 2)}, and this one lasts {timestamp(recording.seconds, 2)}."
            )
        shift = self.shift.value()
        if outside := sum(bout.end + shift <= 0 or bout.start + shift >= recording.seconds for bout in stray.labels):
            sentences.append(f"{counted(outside, 'label')} would fall outside it.")
        self.facts.setText(" ".join(sentences))

    def _attach(self) -> None:
        name = self.recording.currentText()
        if self.labelling.do(labels.attach_strays(self._chosen, name, self.shift.value())):
            self.labelling.session.show_recording(self.labelling.book.recording(name))
        self.accept()

    def _discard(self) -> None:
        self.labelling.do(labels.discard_strays(self._chosen))
        self.accept()
