"""Label files from other programs, and for them."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog, QWidget

from poseda import labels
from poseda.core.text import counted
from poseda.core.timeline import Interval, Origin
from poseda.errors import DataError
from poseda.io.labels.exchange import manifest_rows, read_label_file, write_elan
from poseda.io.labels.segments import TierQuestion
from poseda.io.outputs import check_output
from poseda.report.tables import write_table
from poseda_gui.jobs import Job
from poseda_gui.pages.label.state import Labelling
from poseda_gui.session import Session

Found = dict[str, tuple[Interval, ...]]


def import_labels(labelling: Labelling, parent: QWidget, path: Path, tier: str = "") -> None:
    """As one edit that can be undone."""
    session, book, notes = labelling.session, labelling.book, list[str]()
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
        strokes = {name: [bout._replace(origin=Origin.IMPORTED) for bout in own] for name, own in found.items()}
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
