"""Learning from the labels made so far: the first model, a personal update, and passing it on to everyone."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QWidget

from poseda import labels
from poseda.catalog import METHODS
from poseda.core import Lab
from poseda.errors import ConfigError
from poseda.learn import Monitor
from poseda.runs import CORRECTED, Run, find_in, known_people
from poseda_gui.state.labelling import Labelling
from poseda_gui.state.trainer import Order, Trainer
from poseda_gui.views.widgets import button, row, tip, when_shown

# The side bar's settings and saved model, for a target or, given none, for everyone.
FirstRun = Callable[[str], tuple[dict[str, Any], Path | None]]
# The preference that lists the runs made here, each of which the next may replace.
_REPLACEABLE = "updates"
_LONGEST_NAME = 14
_FIRST_HELP = "Learn from every label in the lab, and give each person a timeline (Ctrl+U)"
_UPDATE_HELP = "Learn the new labels, in seconds. Only the people who have them change (Ctrl+U)"
_PASS_ON_HELP = "Train again on every label, so that everyone gains. Finished people stay as they are (Ctrl+Shift+U)"


class LearningBar(QWidget):
    """The buttons that teach the model, and the box that declares a person's result final."""

    def __init__(self, labelling: Labelling, trainer: Trainer, first_run: FirstRun) -> None:
        super().__init__()
        self.labelling = labelling
        self.session = session = labelling.session
        self.trainer = trainer
        self.first_run = first_run
        self.update_button = button("First model", self.update_model, primary=True)
        self.pass_on_button = button("Pass on to everyone", self.pass_on, _PASS_ON_HELP)
        self.finished = QCheckBox()
        self.finished.setToolTip(tip("The review asks no more about this person, and no update changes their result."))
        self.finished.clicked.connect(self._set_finished)
        for control in (self.update_button, self.pass_on_button, self.finished):
            control.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(row(self.update_button, self.pass_on_button, None, self.finished))
        signals = (session.run_changed, session.labels_changed, session.recording_changed, trainer.state_changed)
        when_shown(self, self._refresh, *signals)
        trainer.finished.connect(self._learned)

    @property
    def _run(self) -> Run | None:
        return self.session.whole_run

    @property
    def _lab(self) -> Lab:
        return self.labelling.book.lab

    @property
    def _is_busy(self) -> bool:
        return any(order.is_update for order in self.trainer.queue)

    def update_model(self) -> None:
        """Train a first model, or else update those who have new answers."""
        self._enqueue(self._update_order)

    def pass_on(self) -> None:
        self._enqueue(self._pass_on_order)

    def _enqueue(self, make_order: Callable[[], Order]) -> None:
        if self._is_busy:
            return
        try:
            if self.session.predictions.unusable:
                raise ConfigError(self.session.predictions.unusable)
            self.trainer.enqueue(make_order())
        except ConfigError as error:
            self.session.notice.emit(str(error))

    def _update_order(self) -> Order:
        lab = self._lab
        if (run := self._run) is None:
            settings, saved_model = self.first_run("")
            return Order(lab, settings, self.trainer.new_folder(lab, "first model"), saved_model, is_update=True)
        person = self.labelling.recording.subject
        if self._is_newcomer(run, person):
            return self._newcomer_order(run, person)
        if not self.session.outdated_people:
            raise ConfigError("There is no new answer to learn from. F5 asks for some.")
        return self._going_on(run, passes_on=False)

    def _pass_on_order(self) -> Order:
        if self._run is None:
            raise ConfigError("There is nothing to pass on yet. Press First model.")
        return self._going_on(self._run, passes_on=True)

    def _going_on(self, run: Run, passes_on: bool) -> Order:
        """Each such run takes the place of the one before, unless the user has named that."""
        lab = self._lab
        folder = self.trainer.new_folder(lab, f"{run.summary.target or 'everyone'} updated")
        preferences = self.session.preferences
        replaces = run.folder if str(run.folder) in preferences.paths(_REPLACEABLE) else None
        if replaces is None:
            preferences.remember(_REPLACEABLE, str(folder), most=None)

        def work(monitor: Monitor) -> Run:
            from poseda.runs import retrain, update

            return (retrain if passes_on else update)(run.folder, folder, monitor, lab=lab)

        return Order(lab, run.summary.settings, folder, is_update=True, replaces=replaces, work=work)

    def _newcomer_order(self, run: Run, person: str) -> Order:
        """A run with a target is about that one person. Its latest model is adapted to another."""
        lab = self._lab
        if any(found and found.subject == person for found in find_in(lab, run.recordings, run.summary.data_location)):
            raise ConfigError(f"{person} is a source of this run. To learn from new labels of a source, press Train.")
        method = run.summary.value("method")
        if method != "none" and not METHODS[method].load().source_free:
            method = "selftrain"
        settings = run.summary.settings | {"target": person, "sources": (), "target_labels": 0.0, "method": method}
        start = run.model_file() if CORRECTED in run.summary.results else run.folder
        return Order(lab, settings, self.trainer.new_folder(lab, f"{person} updated"), start, is_update=True)

    def _set_finished(self, finished: bool) -> None:
        self.labelling.do(labels.mark_finished(self.labelling.book, self.labelling.recording.subject, finished))
        self._refresh()

    def _refresh(self) -> None:
        if (recording := self.session.recording) is None:
            return
        run = self._run
        self.update_button.setText(self._update_title())
        self.update_button.setToolTip(tip(_UPDATE_HELP if run else _FIRST_HELP))
        self.pass_on_button.setVisible(run is not None and not run.summary.target)
        self.pass_on_button.setEnabled(not self._is_busy)
        self.update_button.setEnabled(not self._is_busy and self._has_something_to_learn())
        self.finished.setText(f"{_on_a_button(recording.subject)} is finished")
        self.finished.setChecked(recording.subject in self._lab.finished)

    def _has_something_to_learn(self) -> bool:
        if (run := self._run) is None:
            return True
        return bool(self.session.outdated_people) or self._is_newcomer(run, self.labelling.recording.subject)

    def _is_newcomer(self, run: Run, person: str) -> bool:
        return bool(run.summary.target) and person not in known_people(run, self._lab)

    def _update_title(self) -> str:
        if self._is_busy:
            return "Learning…"
        if self._run is None:
            return "First model"
        people = self.session.outdated_people
        if len(people) > 1:
            return f"Update {len(people)} people"
        return f"Update {_on_a_button(people[0])}" if people else "Update"

    def _learned(self, order: Order) -> None:
        if order.is_update and not self.labelling.question:
            self.labelling.told.emit("The model has learned. F5 reviews the stretches that will teach it most.")


def _on_a_button(person: str) -> str:
    name = person if len(person) <= _LONGEST_NAME else "…" + person[-_LONGEST_NAME:]
    return name.replace("&", "&&")
