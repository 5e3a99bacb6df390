"""People and actions: check who and what each file shows, and save corrections beside the data."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QFont, QGuiApplication
from PySide6.QtWidgets import QComboBox, QHeaderView, QLineEdit, QTableView, QWidget

from poseda.core import Recording, clean, counted, listed
from poseda.errors import PosedaError
from poseda.io import (
    UNLABELLED,
    Correction,
    Identity,
    LabelBook,
    Labelled,
    Layout,
    compiled_pattern,
    corrections,
    describe_completeness,
    find_layout,
    load_labelling,
    load_settings,
    save_corrections,
    save_settings,
)
from poseda_gui.state.jobs import Job
from poseda_gui.state.session import Session
from poseda_gui.views.tables import Index, TableModel, as_row_list
from poseda_gui.views.widgets import Dialog, button, card, column, label, row, tip

FILE, PERSON, SESSION, GROUP, ACTION, REMARK, COMPLETE = range(7)
_HEADINGS = ("File", "Person", "Session", "Group", "Action", "The action is", "Time without a label")
_WIDTHS = {PERSON: 100, SESSION: 95, GROUP: 90, ACTION: 150, REMARK: 190, COMPLETE: 230}
# The field of a correction that each column sets, and what an emptied cell means.
_FIELDS = {
    PERSON: ("subject", ""),
    SESSION: ("session", corrections.NONE),
    GROUP: ("group", corrections.NONE),
    ACTION: ("action", UNLABELLED),
}
_NAMES_JOB, _LABELS_JOB = "names", "names' labels"
_TYPING_MILLISECONDS = 250
_NAMES_OFFERED = 50


class FileTable(TableModel):
    """Each file as it will be read once the pattern and the corrections are saved.

    Attributes:
        corrections: Those not yet saved.
        recordings: The files' recordings as they are read today; empty until the motion has been read.
        sources: The label files of each file that has any.
    """

    headings = _HEADINGS

    def __init__(self, root: Path, parent: QWidget) -> None:
        super().__init__(parent)
        self.layout = Layout(root)
        self.files: list[Path] = []
        self.corrections: dict[Path, Correction] = {}
        self.recordings: dict[Path, Recording] = {}
        self.sources: dict[Path, str] = {}

    def show_layout(self, layout: Layout) -> None:
        # Rows keep their places while a pattern is typed.
        files = list(dict.fromkeys([*self.files, *layout.files, *layout.left_out]))
        if files == self.files:
            self.layout = layout
            self._redraw()
        else:
            self.beginResetModel()
            self.layout = layout
            self.files = files
            self.endResetModel()

    def show_labels(self, recordings: Iterable[Recording], labelled: Labelled) -> None:
        self.recordings = {labelled.files[recording.name]: recording for recording in recordings}
        self.sources = {labelled.files[name]: source for name, source in labelled.sources.items()}
        self._redraw()

    def identity(self, file: Path) -> Identity:
        identity = self.layout.files.get(file, Identity(""))
        return self.corrections[file].applied_to(identity) if file in self.corrections else identity

    def proposal(self, file: Path) -> str:
        """The action that the file's name gives, if nobody has confirmed or refused it."""
        identity = self.identity(file)
        if identity.is_confirmed or file in self.sources:
            return ""
        return identity.action or identity.suggestion

    def is_asked(self, file: Path) -> bool:
        """Whether its name proposes an action that is not in use."""
        recording = self.recordings.get(file)
        is_withheld = recording is not None and not recording.labels
        return bool(self.proposal(file)) and (is_withheld or not self.identity(file).action)

    def correct(self, files: Iterable[Path], **fields: Any) -> None:
        for file in files:
            self.corrections[file] = self._correction(file)._replace(**fields)
        self._redraw()

    def confirm(self, files: Iterable[Path]) -> None:
        """The action is stored in words, so that it stays whatever later rules make of the name."""
        for file in files:
            self.corrections[file] = self._correction(file)._replace(action=self.proposal(file))
        self._redraw()

    def people_in_doubt(self) -> list[Path]:
        """The files of which poseda asks whose they are."""
        return [file for file in self.layout.doubted_people if self.identity(file).rival]

    def choose_people(self, take_rivals: bool) -> None:
        """Keep the people that the paths were read with, or take their rivals and make those people sessions."""
        for file in self.people_in_doubt():
            identity = self.identity(file)
            correction = self._correction(file)._replace(subject=identity.subject)
            if take_rivals:
                correction = correction._replace(subject=identity.rival, session=identity.subject)
            self.corrections[file] = correction
        self._redraw()

    def _correction(self, file: Path) -> Correction:
        return self.corrections.get(file, Correction(self.layout.name_of(file)))

    def set_text(self, files: Iterable[Path], place: int, text: str) -> None:
        field, when_empty = _FIELDS[place]
        self.correct([file for file in files if self._is_editable(file, place)], **{field: clean(text) or when_empty})

    def text(self, file: Path, place: int) -> str:
        identity = self.identity(file)
        if place == FILE:
            return self.layout.name_of(file)
        if place == ACTION and file in self.sources:
            return listed(self.recordings[file].actions)
        if place == ACTION:
            return "" if self.is_asked(file) else identity.action or ""
        if place == REMARK:
            return self._remark(file)
        if place == COMPLETE:
            return self._completeness(file)
        field, _ = _FIELDS[place]
        return str(getattr(identity, field))

    def _remark(self, file: Path) -> str:
        identity = self.identity(file)
        if file not in self.layout.files and not identity.subject:
            return "not read: the file is left out"
        if file in self.sources:
            return f"from {self.sources[file]}"
        if self.is_asked(file):
            return f"perhaps “{self.proposal(file)}”"
        if self.proposal(file):
            return "from its name"
        return "confirmed" if identity.action else ""

    def _completeness(self, file: Path) -> str:
        if file in self.corrections and self.corrections[file].complete:
            return "all idle" if self.corrections[file].complete == corrections.YES else "all unknown"
        return describe_completeness(self.recordings[file]) if file in self.recordings else ""

    def _is_editable(self, file: Path, place: int) -> bool:
        return place in _FIELDS and not (place == ACTION and file in self.sources)

    def _redraw(self) -> None:
        if self.files:
            self.dataChanged.emit(self.index(0, FILE), self.index(len(self.files) - 1, COMPLETE))

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.files)

    def flags(self, index: Index) -> Qt.ItemFlag:
        flags = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        if index.isValid() and self._is_editable(self.files[index.row()], index.column()):
            flags |= Qt.ItemFlag.ItemIsEditable
        return flags

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        file = self.files[index.row()]
        place = index.column()
        if role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole):
            return self.text(file, place)
        if role == Qt.ItemDataRole.ToolTipRole:
            return tip(self.text(file, place))
        if role == Qt.ItemDataRole.ForegroundRole and (place == REMARK or not self.identity(file).subject):
            return QGuiApplication.palette().placeholderText()
        if role == Qt.ItemDataRole.FontRole and file in self.corrections:
            field, _ = _FIELDS.get(place, ("complete" if place == COMPLETE else "", ""))
            font = QFont()
            font.setBold(bool(getattr(self.corrections[file], field, "")))
            return font
        return None

    def setData(self, index: Index, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        file = self.files[index.row()]
        if clean(value) != self.text(file, index.column()):
            self.set_text([file], index.column(), value)
        return True


class NamesDialog(Dialog):
    def __init__(self, session: Session, path: Path, parent: QWidget) -> None:
        super().__init__("People and actions", parent)
        self.resize(1180, 660)
        self.session = session
        self.path = path
        self.files = FileTable(path, self)
        self._tiers: dict[Path, list[str]] = {}
        self._label_questions: list[str] = []
        self._saved_pattern = ""
        self._lay_out()
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MILLISECONDS)
        self._typing.timeout.connect(self._read_names)
        self.pattern.textEdited.connect(self._pattern_edited)
        self.files.dataChanged.connect(self._update_controls)
        self.files.modelReset.connect(self._update_controls)
        self.table.selectionModel().selectionChanged.connect(self._update_controls)
        self.finished.connect(self._stop_reading)
        self._update_controls()
        try:
            self._saved_pattern = load_settings(path).pattern
        except PosedaError as error:
            self._show_problem(str(error))
            return
        self.pattern.setText(self._saved_pattern)
        self._read_names()
        session.jobs.start(_LABELS_JOB, partial(_read_labels, path), self._show_labels, self._show_problem)

    def _lay_out(self) -> None:
        self.summary = label("Reading…", wrap=True)
        self.questions = label(kind="problem", wrap=True)
        self.problem = label(kind="problem", wrap=True)
        self.pattern = QLineEdit(placeholderText="Only if the table is wrong, such as {session}/{subject}/{action}_*")
        self.pattern.setToolTip(
            tip(
                "It describes the end of each path, without the suffix. Use {subject}, {session}, {group} and "
                "{action}, and * for any other text."
            )
        )
        self.fit = label(kind="muted")
        self.table = QTableView()
        self.table.setModel(self.files)
        as_row_list(self.table)
        triggers = QTableView.EditTrigger
        self.table.setEditTriggers(triggers.DoubleClicked | triggers.AnyKeyPressed | triggers.EditKeyPressed)
        self.table.horizontalHeader().setStretchLastSection(False)
        self.table.horizontalHeader().setSectionResizeMode(FILE, QHeaderView.ResizeMode.Stretch)
        for place, width in _WIDTHS.items():
            self.table.setColumnWidth(place, width)

        self.keep_people = button("", partial(self.files.choose_people, False))
        self.swap_people = button("", partial(self.files.choose_people, True))
        self.accept_names = button("Yes, they are actions", self._confirm_names)
        self.refuse_names = button("No, leave them unlabelled", self._refuse_names)
        self.names_question = label("Are these names actions?")
        self.which_names = QComboBox()
        self.which_names.setFixedWidth(340)
        self.tier = QComboBox()
        self.idle = button(
            "Idle", partial(self._set_complete, corrections.YES), "The labels are complete: the rest is “other”."
        )
        self.unknown = button(
            "Unknown", partial(self._set_complete, corrections.NO), "The rest is neither learned nor scored."
        )
        self.time_question = label()
        self.text = QLineEdit(placeholderText="A name for the selected files")
        self.setters = {
            place: button(f"Set {_HEADINGS[place].lower()}", partial(self._set_selected, place)) for place in _FIELDS
        }
        self.save = button(
            "Save and reload", self._save, f"The command line reads {corrections.FILE_NAME} too.", primary=True
        )
        self.save.setEnabled(False)

        contents = column(
            self.summary,
            self.questions,
            row(self.keep_people, self.swap_people, self.tier, None),
            row(label("Pattern"), self.pattern, self.fit, grow=self.pattern),
            self.table,
            row(self.text, *self.setters.values(), grow=self.text),
            row(self.names_question, self.which_names, self.accept_names, self.refuse_names, None),
            row(self.time_question, self.idle, self.unknown, None),
            grow=self.table,
        )
        body = card(contents)
        self.lay_out(body, self.problem, row(None, button("Cancel", self.reject), self.save), grow=body)
        for part in (self.questions, self.problem, self.tier):
            part.hide()

    def _stop_reading(self) -> None:
        self._typing.stop()
        self.session.jobs.cancel(_NAMES_JOB)
        self.session.jobs.cancel(_LABELS_JOB)

    def _pattern_edited(self) -> None:
        # A pattern is saved only once its effect has been shown.
        self.save.setEnabled(False)
        self.session.jobs.cancel(_NAMES_JOB)
        self._typing.start()

    def _read_names(self) -> None:
        pattern = self.pattern.text().strip()
        try:
            if pattern:
                compiled_pattern(pattern)
        except PosedaError:
            self.fit.setText("Use {subject}, {session}, {group} or {action}, each at most once")
            return
        path = self.path
        self.session.jobs.start(
            _NAMES_JOB, lambda job: find_layout(path, pattern), self._show_layout, self._show_problem, in_turn=True
        )

    def _show_layout(self, layout: Layout) -> None:
        self.files.show_layout(layout)
        total = len(layout.files) + len(layout.left_out)
        has_pattern = bool(self.pattern.text().strip())
        self.fit.setText(f"Fits {len(layout.files):,} of {counted(total, 'file')}" if has_pattern else "")
        self.save.setEnabled(bool(layout.files))

    def _show_labels(self, result: tuple[Iterable[Recording], Labelled]) -> None:
        recordings, labelled = result
        self._tiers = {labelled.files[name]: tiers for name, tiers in labelled.tiers.items()}
        self._label_questions = labelled.questions
        self.tier.addItem("Choose the tier or subject…", "")
        for tier in dict.fromkeys(tier for tiers in self._tiers.values() for tier in tiers):
            self.tier.addItem(tier, tier)
        self.tier.setVisible(bool(self._tiers))
        self.files.show_labels(recordings, labelled)
        if asked := next(filter(self.files.is_asked, self.files.files), None):
            self.table.scrollTo(self.files.index(self.files.files.index(asked), FILE))

    def _update_controls(self) -> None:
        files = self.files
        people = {files.identity(file).subject for file in files.files} - {""}
        if files.files:
            whose = "1 person" if len(people) == 1 else f"{len(people):,} people"
            self.summary.setText(
                f"{counted(len(files.layout.files), 'file')} of {whose}. Double-click a cell "
                "to correct it, or select files and use the buttons below. Your files keep their names."
            )
        questions = [*files.layout.questions, *self._label_questions]
        self.questions.setText("\n".join(questions))
        self.questions.setVisible(bool(questions))
        for setter in self.setters.values():
            setter.setEnabled(self.table.selectionModel().hasSelection())
        self._offer_people()
        self._offer_names()
        timed = self._timed()
        self.time_question.setText(f"In {counted(len(timed), 'file')} with imported labels, the time without one is")
        for control in (self.time_question, self.idle, self.unknown):
            control.setVisible(bool(timed))

    def _offer_people(self) -> None:
        doubted = [self.files.identity(file) for file in self.files.people_in_doubt()]
        # In a button's text, & would mark a shortcut.
        self.keep_people.setText(f"The people are {listed(item.subject for item in doubted)}".replace("&", "&&"))
        self.swap_people.setText(f"The people are {listed(item.rival for item in doubted)}".replace("&", "&&"))
        for control in (self.keep_people, self.swap_people):
            control.setVisible(bool(doubted))

    def _offer_names(self) -> None:
        """They can be answered all at once, or one name at a time."""
        counts = Counter(map(self.files.proposal, self._proposing()))
        self.which_names.clear()
        every_name = listed(f"“{name}”" for name in counts)
        self.which_names.addItem(f"{every_name} ({counted(counts.total(), 'file')})", "")
        if len(counts) > 1:
            for name, count in counts.most_common(_NAMES_OFFERED):
                self.which_names.addItem(f"only “{name}” ({counted(count, 'file')})", name)
        for control in (self.names_question, self.which_names, self.accept_names, self.refuse_names):
            control.setVisible(bool(counts))

    def _answered(self) -> list[Path]:
        name = self.which_names.currentData()
        return [file for file in self._proposing() if not name or self.files.proposal(file) == name]

    def _selected(self) -> list[Path]:
        rows = {index.row() for index in self.table.selectionModel().selectedRows()}
        return [self.files.files[row] for row in sorted(rows)]

    def _proposing(self) -> list[Path]:
        """The files with an unconfirmed name: those selected, or else those in question, or else all."""
        if selected := list(filter(self.files.proposal, self._selected())):
            return selected
        unconfirmed = list(filter(self.files.proposal, self.files.files))
        return list(filter(self.files.is_asked, unconfirmed)) or unconfirmed

    def _timed(self) -> list[Path]:
        """The files that label files label: those selected, or else all."""
        selected = [file for file in self._selected() if file in self.files.sources]
        return selected or list(self.files.sources)

    def _confirm_names(self) -> None:
        self.files.confirm(self._answered())

    def _refuse_names(self) -> None:
        self.files.correct(self._answered(), action=UNLABELLED)

    def _set_complete(self, answer: str) -> None:
        self.files.correct(self._timed(), complete=answer)

    def _set_selected(self, place: int) -> None:
        self.files.set_text(self._selected(), place, self.text.text())

    def _show_problem(self, cause: str) -> None:
        self.problem.setText(cause)
        self.problem.show()

    def _save(self) -> None:
        tier = self.tier.currentData()
        self.files.correct([file for file, tiers in self._tiers.items() if tier in tiers], tier=tier)
        pattern = self.pattern.text().strip()
        try:
            if self.files.corrections:
                save_corrections(self.files.layout.root, self.files.corrections.values())
            if pattern != self._saved_pattern:
                folder = self.path if self.path.is_dir() else self.path.parent
                save_settings(folder, replace(load_settings(self.path), pattern=pattern))
        except PosedaError as error:
            self._show_problem(str(error))
            return
        self.session.open_data(str(self.path))
        self.accept()


def _read_labels(path: Path, job: Job) -> tuple[Iterable[Recording], Labelled]:
    """The recordings with the labels made in poseda, and how they came by the data's."""
    lab, labelled = load_labelling(path, lambda done, total: job.check())
    return LabelBook(lab).lab.recordings, labelled
