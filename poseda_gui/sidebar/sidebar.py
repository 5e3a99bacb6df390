"""Data, people, settings and the Train button."""

from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QApplication, QComboBox, QScrollArea, QWidget

from poseda.catalog import BACKBONES, METHODS
from poseda.core import Lab, counted
from poseda.errors import ConfigError
from poseda.runs import Summary
from poseda_gui.sidebar.people import PeopleList
from poseda_gui.sidebar.planning import Forecast, forecast
from poseda_gui.sidebar.settings_form import SettingsForm
from poseda_gui.state.session import Session
from poseda_gui.state.split import Split
from poseda_gui.state.trainer import Trainer
from poseda_gui.views import dialogs
from poseda_gui.views.widgets import button, card, column, combo, label, row, show_text, splitter

FROM_SOURCES, FROM_RUN, FROM_FILE = range(3)
_NOTES_SHOWN = 8
_LONGEST_NAME = 80


def remarks_on(lab: Lab) -> list[str]:
    """What is asked, left out, assumed or repaired, the most pressing first."""
    return [*lab.questions, *(f"Left out {problem}" for problem in lab.problems), *lab.notes]


class Sidebar(QWidget):
    def __init__(self, session: Session, trainer: Trainer) -> None:
        super().__init__()
        self.session = session
        self.trainer = trainer
        self.split = Split(session)
        self.title = label(kind="title", wrap=True)
        self.people = PeopleList(session, self.split)
        self.form = SettingsForm(session)
        self.notes = button("", self._show_notes, "What was left out, assumed or repaired")
        self.start_from = combo(
            ("The ticked sources", "The open run", "A checkpoint…"),
            help="A saved model adapts without its source data.",
        )
        self.start_from.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.start_from.activated.connect(self._choose_start)
        self.checkpoint: Path | None = None
        self._planned: object = None
        self.form.main.insertRow(0, "Start from", self.start_from)
        self.verdict = label(kind="note", wrap=True)
        self.problem = label(kind="problem", wrap=True)
        self.train = button(
            "Train", self._submit, "Learn from the sources, and adapt to the target (Ctrl+T)", primary=True
        )
        self.train_everyone = button(
            "Train for everyone",
            self._submit_everyone,
            "Learn from every label in the data, and give each person a result (Ctrl+Shift+T)",
        )
        for control in (self.train, self.train_everyone):
            control.setMinimumHeight(30)
        scroll = QScrollArea(widgetResizable=True)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setWidget(self.form)
        self.form.more.toggled.connect(lambda: QTimer.singleShot(0, self, partial(self._scroll_to_more, scroll)))
        self.form.setContentsMargins(0, 0, 4, 0)
        self.form.setAutoFillBackground(False)
        scroll.viewport().setAutoFillBackground(False)
        people = card(column(row(self.title, self.notes, grow=self.title), self.people))
        model = card(column(scroll, self.verdict, self.problem, row(self.train, self.train_everyone), grow=scroll))
        self.setLayout(column(splitter("sidebar", {people: 4, model: 5}, vertical=True)))
        self.setMinimumWidth(330)
        session.dataset_changed.connect(self._describe_data)
        session.settings_loaded.connect(self._load)
        for signal in (self.split.changed, self.form.changed, session.run_changed):
            signal.connect(self._validate)
        session.labels_changed.connect(self._relabelled)
        trainer.state_changed.connect(self._name_button)
        self._describe_data()
        self._validate()

    def settings(self) -> dict[str, Any]:
        """Raises ConfigError for a field that does not hold a valid value."""
        sources = self.split.sources if self.start_from.currentIndex() == FROM_SOURCES else ()
        return {**self.form.settings(), "target": self.split.target, "sources": sources}

    def _scroll_to_more(self, scroll: QScrollArea) -> None:
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        scroll.verticalScrollBar().setValue(self.form.more.y())

    def run_for(self, target: str) -> tuple[dict[str, Any], Path | None]:
        """The settings and the model to start from, once that person is the target. No target stands for everyone."""
        if not target:
            return {**self.form.settings(), "target": "", "sources": ()}, self._saved_model()
        self.split.choose(target)
        return self.settings(), self._saved_model()

    def _saved_model(self) -> Path | None:
        if self.start_from.currentIndex() == FROM_RUN:
            if self.session.run is None:
                raise ConfigError("No run is open. Open one from the Runs tab.")
            return self.session.run.folder
        return self.checkpoint if self.start_from.currentIndex() == FROM_FILE else None

    def adapt_from(self, checkpoint: Path) -> None:
        self.checkpoint = checkpoint
        self.start_from.setCurrentIndex(FROM_FILE)
        self._validate()

    def _choose_start(self, index: int) -> None:
        if index == FROM_FILE and (
            file := dialogs.ask_file(self, "Open a checkpoint", "poseda checkpoint (*.safetensors)")
        ):
            self.checkpoint = Path(file)
        elif index == FROM_FILE and self.checkpoint is None:
            self.start_from.setCurrentIndex(FROM_SOURCES)
        self._validate()

    def _load(self, summary: Summary) -> None:
        self.checkpoint = Path(summary.adapted_from) if summary.adapted_from else None
        self.start_from.setCurrentIndex(FROM_FILE if self.checkpoint else FROM_SOURCES)
        self.form.show_settings(summary.settings)
        self.split.choose(summary.target, tuple(summary.settings.get("sources", ())))

    def _describe_data(self) -> None:
        lab = self.session.lab
        self.title.setText(lab.title if lab else "No data open")
        problems, notes = (len(lab.problems), len(lab.notes + lab.questions)) if lab else (0, 0)
        self.notes.setText(f"{problems} left out" if problems else counted(notes, "note"))
        self.notes.setVisible(bool(problems or notes))

    def _show_notes(self) -> None:
        if lab := self.session.lab:
            lines = remarks_on(lab)
            details = "\n".join(lines) if len(lines) > _NOTES_SHOWN else ""
            show_text(self, lab.title, "\n\n".join(lines[:_NOTES_SHOWN]), details)

    def showEvent(self, event: QShowEvent) -> None:
        self._validate()

    def _relabelled(self) -> None:
        self._planned = None
        self._describe_data()
        self._validate()

    def _validate(self) -> None:
        self._name_button()
        try:
            self.session.settings = self.form.settings()
            if (lab := self.session.lab) is None:
                self._tell(verdict="Open some data, or the demo, to begin.", ready=False)
                return
            settings = self.settings()
            saved = self._saved_model()
            if not (saved or self.split.labelled):
                self.session.jobs.cancel("plan")
                self._planned = None
                self._tell(verdict="Nothing is labelled yet. Label some bouts in the Label tab first.", ready=False)
                return
            if not (saved or settings["sources"]) and self.split.has_sources:
                raise ConfigError("Tick at least one labelled source, or start from a saved model.")
        except ConfigError as error:
            self.session.jobs.cancel("plan")
            self._planned = None
            self._refuse(str(error))
            return
        for name in ("backbone", "preset"):
            self.form.fields[name].setEnabled(saved is None)
        wanted = self.session.book, settings, saved, list(BACKBONES), list(METHODS)
        if wanted == self._planned:
            return
        self.session.jobs.cancel("plan")
        self.form.show_outcome({})
        self._tell("Working out the time…")
        # Planning takes a while, and each edit would start it again. Out of view, training itself tells any problem.
        self._planned = wanted if self.isVisible() else None
        if self.isVisible():
            work = partial(forecast, lab, settings, saved)
            self.session.jobs.start("plan", work, self._foretell, self._refuse, in_turn=True)

    def _foretell(self, found: Forecast) -> None:
        self.form.show_outcome(found.used)
        self._tell(found.text)

    def _refuse(self, cause: str) -> None:
        self.form.show_outcome({})
        self._tell(problem=cause, ready=False)

    def _tell(self, verdict: str = "", problem: str = "", ready: bool = True) -> None:
        for text, widget in ((verdict, self.verdict), (problem, self.problem)):
            widget.setText(text)
            widget.setVisible(bool(text))
        self.train.setEnabled(ready)

    def _name_button(self) -> None:
        verb = "Train for" if self.start_from.currentIndex() == FROM_SOURCES else "Adapt to"
        if self.trainer.queue:
            verb = "Queue"
        target = self.fontMetrics().elidedText(self.split.target, Qt.TextElideMode.ElideMiddle, _LONGEST_NAME)
        self.train.setText(f"{verb} {target}".replace("&", "&&") if target else "Train")
        self.train_everyone.setText(f"{verb} everyone")
        self.train_everyone.setEnabled(bool(self.split.labelled) or self.start_from.currentIndex() != FROM_SOURCES)

    def _submit(self) -> None:
        if self.session.lab:
            self.trainer.submit(self.session.lab, self.settings(), self._saved_model())

    def _submit_everyone(self) -> None:
        with dialogs.reporting(self.session):
            if self.session.lab:
                self.trainer.submit(self.session.lab, *self.run_for(""))
