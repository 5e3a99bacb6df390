"""Update: the run that learns from the answers given so far."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QWidget

from poseda import labels
from poseda.catalog import METHODS
from poseda.core.lab import Lab
from poseda.errors import ConfigError
from poseda.runs.run import Run
from poseda.runs.summary import CORRECTED
from poseda_gui.pages.label.state import Labelling
from poseda_gui.trainer import Order, Trainer
from poseda_gui.widgets import button, row, tip, when_shown

# The side bar's settings and saved model, for a given target.
FirstRun = Callable[[str], tuple[dict[str, Any], Path | None]]
_UPDATES = "updates"


class LearningBar(QWidget):
    """The buttons that teach the model, and the box that declares a person's result final."""

    def __init__(self, labelling: Labelling, trainer: Trainer, first_run: FirstRun) -> None:
        super().__init__()
        self.labelling = labelling
        self.session = session = labelling.session
        self.trainer = trainer
        self.first_run = first_run
        self.update_button = button("First model", self.update_model, "Learn from your labels (Ctrl+U)", primary=True)
        self.finished = QCheckBox()
        self.finished.setToolTip(tip("The review asks no more about this person, and no update changes their result."))
        self.finished.clicked.connect(self._set_finished)
        for control in (self.update_button, self.finished):
            control.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(row(self.update_button, None, self.finished))
        signals = (session.run_changed, session.labels_changed, session.recording_changed, trainer.state_changed)
        when_shown(self, self._refresh, *signals)
        trainer.finished.connect(self._learned)

    def update_model(self) -> None:
        try:
            update(self.trainer, self.first_run)
        except ConfigError as error:
            self.session.notice.emit(str(error))

    def _set_finished(self, finished: bool) -> None:
        self.labelling.do(labels.mark_finished(self.labelling.book, self.labelling.recording.subject, finished))
        self._refresh()

    def _refresh(self) -> None:
        if (recording := self.session.recording) is None:
            return
        busy = any(order.is_update for order in self.trainer.queue)
        self.update_button.setEnabled(not busy)
        self.update_button.setText("Learning…" if busy else "Update" if self.session.run else "First model")
        self.finished.setText(f"{recording.subject[-14:].replace('&', '&&')} is finished")
        self.finished.setChecked(recording.subject in self.labelling.book.lab.finished)

    def _learned(self, order: Order) -> None:
        if order.is_update:
            self.labelling.told.emit(
                "The model has learned from your labels. F5 reviews the stretches that teach most."
            )


def update(trainer: Trainer, first_run: FirstRun) -> None:
    """For the person on screen. Raises ConfigError if there is nothing to learn."""
    session = trainer.session
    lab, run = session.lab, session.run
    if lab is None or session.recording is None or any(order.is_update for order in trainer.queue):
        return
    person = session.recording.subject
    if run is None:
        settings, saved_model = first_run(person)
        folder = trainer.new_folder(lab, f"{person} {settings['method']}")
        trainer.enqueue(Order(lab, settings, folder, saved_model, is_update=True))
        return
    if session.predictions.unusable:
        raise ConfigError(session.predictions.unusable)
    is_open = [session.recording_at(index) for index in range(len(run.recordings))]
    if any(item and item.subject == person for item in map(is_open.__getitem__, run.targets)):
        order = _correction(trainer, lab, run, person, all(is_open))
    elif any(item and item.subject == person for item in is_open):
        raise ConfigError(f"{person} is a source of this run. To learn from new labels of a source, press Train.")
    else:
        order = _newcomer(trainer, lab, run, person)
    if order.replaces is None:
        session.preferences.remember(_UPDATES, str(order.folder), most=None)
    trainer.enqueue(order)


def _correction(trainer: Trainer, lab: Lab, run: Run, person: str, sources_are_open: bool) -> Order:
    """It starts again from the adapted model, so an answer that was undone leaves no trace."""
    summary = run.summary
    answered = any(item.training_answers for item in lab.of(person))
    if lab.fingerprint == summary.data_fingerprint or not (answered or CORRECTED in summary.results):
        raise ConfigError(f"There is no new answer for {person} to learn from. F5 asks for some.")
    settings = {**summary.settings, "target": person, "sources": [name for name in summary.sources if name != person]}
    saved_model = None
    if summary.adapted_from or not (sources_are_open and settings["sources"]):
        saved_model = Path(summary.adapted_from or run.folder)
        settings["sources"] = ()
    # Each update takes the place of the one before, unless the user has named it or the new run names it.
    is_update = str(run.folder) in trainer.session.preferences.paths(_UPDATES) and run.folder != saved_model
    labels = Path(summary.labels_file) if summary.labels_file else None
    folder = trainer.new_folder(lab, f"{person} updated")
    return Order(lab, settings, folder, saved_model, labels, run.folder, True, run.folder if is_update else None)


def _newcomer(trainer: Trainer, lab: Lab, run: Run, person: str) -> Order:
    """A person whom the run has not met is adapted to first. What earlier answers taught is kept."""
    start = run.model_file() if CORRECTED in run.summary.results else run.folder
    changes = {"target": person, "sources": (), "target_labels": 0.0, "method": _source_free(run)}
    folder = trainer.new_folder(lab, f"{person} updated")
    return Order(lab, run.summary.settings | changes, folder, start, is_update=True)


def _source_free(run: Run) -> str:
    method = run.summary.value("method")
    return method if method == "none" or METHODS[method].load().source_free else "selftrain"
