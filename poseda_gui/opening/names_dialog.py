"""Check who and what each file shows, and save corrections beside the data."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QDialog, QHeaderView, QLineEdit, QTableWidget, QTableWidgetItem, QWidget

from poseda.core.spelling import clean, listed
from poseda.core.text import counted
from poseda.errors import PosedaError
from poseda.io.lab.labelling import Labelled
from poseda.io.lab.load import load_labelling
from poseda.io.names.corrections import FILE_NAME, UNLABELLED, Correction, save_corrections
from poseda_gui.jobs import Job
from poseda_gui.session import Session
from poseda_gui.widgets import as_row_list, button, card, column, label, row, tip

FILE, PERSON, ACTION, REMARK = range(4)
_JOB = "names"


class NamesDialog(QDialog):
    def __init__(self, session: Session, path: Path, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("People and actions")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(900, 600)
        self.session, self.path, self.root = session, path, path
        self.reading = Labelled()
        self.table = QTableWidget(0, 4)
        as_row_list(self.table)
        triggers = QTableWidget.EditTrigger
        self.table.setEditTriggers(triggers.DoubleClicked | triggers.AnyKeyPressed | triggers.EditKeyPressed)
        self.table.setHorizontalHeaderLabels(["File", "Person", "Action", ""])
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.table.horizontalHeader().setStretchLastSection(False)
        self.table.horizontalHeader().setSectionResizeMode(FILE, QHeaderView.ResizeMode.Stretch)
        for index, width in ((PERSON, 120), (ACTION, 180), (REMARK, 230)):
            self.table.setColumnWidth(index, width)
        self.summary = label("Reading…", wrap=True)
        self.questions, self.problem = label(kind="problem", wrap=True), label(kind="problem", wrap=True)
        self.tier = QComboBox()
        self.accept_names = button("Yes, they are actions", self._accept_suggestions)
        self.refuse_names = button("No, leave them unlabelled", self._refuse_suggestions)
        self.text = QLineEdit(placeholderText="A name for the selected files")
        self.set_person = button("Set person", lambda: self._set_selected(PERSON))
        self.set_action = button(
            "Set action", lambda: self._set_selected(ACTION), "An empty name takes the label away."
        )
        self.save = button("Save and reload", self._save, f"The command line reads {FILE_NAME} too.", primary=True)
        self.save.setEnabled(False)
        cancel = button("Cancel", self.reject)
        for control in (self.accept_names, self.refuse_names, self.set_person, self.set_action, cancel, self.save):
            control.setAutoDefault(False)
        for part in (self.questions, self.problem, self.tier, self.accept_names, self.refuse_names):
            part.hide()
        answers = row(self.accept_names, self.refuse_names, self.tier, None)
        editing = row(self.text, self.set_person, self.set_action, grow=self.text)
        body = card(column(self.summary, self.questions, answers, self.table, editing, grow=self.table))
        self.setLayout(layout := column(body, self.problem, row(None, cancel, self.save), grow=body))
        layout.setContentsMargins(10, 10, 10, 10)
        self._refused: set[int] = set()
        self.finished.connect(lambda _: session.jobs.cancel(_JOB))

        def work(job: Job) -> tuple[Path, Labelled]:
            return load_labelling(path, lambda done, total: job.check())

        session.jobs.start(_JOB, work, self._show_reading, self._refuse)

    def _show_reading(self, result: tuple[Path, Labelled]) -> None:
        self.root, self.reading = result
        reading = self.reading
        self.table.setRowCount(len(reading.recordings))
        for index, recording in enumerate(reading.recordings):
            texts = [recording.name, recording.subject, listed(recording.actions), self._remark(recording.name)]
            editable = (PERSON,) if recording.name in reading.sources else (PERSON, ACTION)
            for place, text in enumerate(texts):
                item = QTableWidgetItem(text)
                if place not in editable:
                    item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
                    item.setToolTip(tip(text))
                self.table.setItem(index, place, item)
        people = counted(len({recording.subject for recording in reading.recordings}), "subject")
        self.summary.setText(
            f"{counted(len(reading.recordings), 'recording')} of {people}. Double-click a person or an action to "
            "correct it. A file with no action is unlabelled. Your files keep their names."
        )
        self.questions.setText("\n".join(reading.questions))
        self.questions.setVisible(bool(reading.questions))
        for control in (self.accept_names, self.refuse_names):
            control.setVisible(bool(reading.suggestions))
        self.tier.addItem("Choose the tier or subject…", "")
        for tier in dict.fromkeys(tier for own in reading.tiers.values() for tier in own):
            self.tier.addItem(tier, tier)
        self.tier.setVisible(bool(reading.tiers))
        if asked := self._rows_asked():
            self.table.scrollToItem(self._cell(asked[0], FILE))
        self.save.setEnabled(True)

    def _remark(self, name: str) -> str:
        if name in self.reading.suggestions:
            return f"Is it “{self.reading.suggestions[name]}”?"
        if name in self.reading.sources:
            return f"labels from {self.reading.sources[name]}"
        return ""

    def _cell(self, index: int, place: int) -> QTableWidgetItem:
        item = self.table.item(index, place)
        assert item is not None
        return item

    def _selected(self) -> list[int]:
        return sorted({index.row() for index in self.table.selectedIndexes()})

    def _rows_asked(self) -> list[int]:
        """The rows with a doubtful name: those selected, or all if none of them is."""
        asked = [index for index, item in enumerate(self.reading.recordings) if item.name in self.reading.suggestions]
        return sorted(set(asked) & set(self._selected())) or asked

    def _accept_suggestions(self) -> None:
        for index in self._rows_asked():
            self._answer(index, self.reading.suggestions[self.reading.recordings[index].name])

    def _refuse_suggestions(self) -> None:
        for index in self._rows_asked():
            self._answer(index, "")

    def _answer(self, index: int, action: str) -> None:
        self._cell(index, ACTION).setText(action)
        self._cell(index, REMARK).setText("")
        if not action:
            self._refused.add(index)

    def _set_selected(self, place: int) -> None:
        text = clean(self.text.text())
        for index in self._selected():
            if place == PERSON and text:
                self._cell(index, PERSON).setText(text)
            elif place == ACTION and self._cell(index, ACTION).flags() & Qt.ItemFlag.ItemIsEditable:
                self._answer(index, text)

    def _corrections(self) -> list[Correction]:
        corrections = []
        for index, recording in enumerate(self.reading.recordings):
            subject, action = (clean(self._cell(index, place).text()) for place in (PERSON, ACTION))
            correction = Correction(recording.name)
            if subject != recording.subject:
                correction = correction._replace(subject=subject)
            if action != listed(recording.actions) or index in self._refused:
                correction = correction._replace(action=action or UNLABELLED)
            if self.tier.currentData() in self.reading.tiers.get(recording.name, ()):
                correction = correction._replace(tier=self.tier.currentData())
            if correction != Correction(recording.name):
                corrections.append(correction)
        return corrections

    def _refuse(self, cause: str) -> None:
        self.problem.setText(cause)
        self.problem.show()

    def _save(self) -> None:
        try:
            if corrections := self._corrections():
                save_corrections(self.root, corrections)
        except PosedaError as error:
            self._refuse(str(error))
            return
        self.session.open_data(str(self.path))
        self.accept()
