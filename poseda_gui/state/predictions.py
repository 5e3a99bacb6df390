"""The open run's timelines of the open data, worked out in the background and kept in step with the user's answers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject, Signal

from poseda.analysis import verdicts
from poseda.core import Prediction, Recording, Timeline, overlaid
from poseda.errors import MissingPlugin, PosedaError
from poseda.figures import Side
from poseda.io import LabelBook
from poseda.runs import SOURCE_ONLY, Predictor, Run, Scores
from poseda_gui.state.heavy_imports import import_engine
from poseda_gui.state.jobs import Job, Jobs

if TYPE_CHECKING:
    from poseda.learn import Recogniser

# The jobs. The open recording has one to itself, so that it never waits for the rest of the lab.
_MODEL = "model"
_OPEN = "open recording's timeline"
_OTHERS = "timelines"
_OPEN_BEFORE = "open recording's timeline before"
_OTHERS_BEFORE = "timelines before"
_JOBS = (_MODEL, _OPEN, _OTHERS, _OPEN_BEFORE, _OTHERS_BEFORE)


class _Key(NamedTuple):
    name: str
    side: Side
    # The timeline that is compared with is the model's own, whatever the user has answered since.
    is_before: bool = False


class _Decoded(NamedTuple):
    """A timeline, and the answers that it was decoded around."""

    timeline: Prediction
    answers: Timeline


class Predictions(QObject):
    """Each recording's timeline is its person's, from the `Predictor` that `predict` uses too.

    A new answer is laid over its timeline at once, until the timeline has been decoded around it.

    Attributes:
        result: The name of the run's result that is shown.
        compared_with: The result that it is compared with, of this run or another.
        model: That result's model for the open recording's person, once it is read.
        unusable: Why the run's models cannot be used, if they cannot.
        covered: The names of the recordings that measures and exports hold.
        failures: Why a recording has no timeline, by its name.
    """

    changed = Signal()
    notice = Signal(str)

    def __init__(self, jobs: Jobs) -> None:
        super().__init__(jobs)
        self.jobs = jobs
        self.run: Run | None = None
        self.book: LabelBook | None = None
        self.result = ""
        self.compared_with: Side | None = None
        self.open_name = ""
        self.model: Recogniser | None = None
        self.unusable = ""
        self.covered: set[str] = set()
        self.failures: dict[str, str] = {}
        self._asked_for: set[str] = set()
        self._asked_for_before: set[str] = set()
        self._failed_before: set[_Key] = set()
        self._classes: tuple[str, ...] = ()
        self._model_of: tuple[str, str] | None = None
        self._predictors: dict[tuple[str, Side], Predictor] = {}
        self._decoded: dict[_Key, _Decoded] = {}
        self._overlaid: dict[_Key, _Decoded] = {}

    def reset(self, run: Run | None, book: LabelBook | None, matched: Sequence[Recording | None]) -> None:
        """Follow another run or other data. `matched` has the open recording for each of the run's."""
        if run is not self.run:
            self.result = run.summary.kept if run else ""
            self.compared_with = Side(run, SOURCE_ONLY) if run else None
        if book is not self.book or run is None:
            self.covered = set()
        self.run = run
        self.book = book
        self._asked_for = set()
        self._asked_for_before = set()
        if run and not self.covers_all:
            self.covered = {recording.name for index in run.targets if (recording := matched[index])}
        self.start_again()

    def start_again(self) -> None:
        for name in _JOBS:
            self.jobs.cancel(name)
        self.model = None
        self.unusable = ""
        self.failures = {}
        self._failed_before = set()
        self._classes = self._current_classes()
        self._model_of = None
        self._predictors = {}
        self._decoded = {}
        self._overlaid = {}
        self.refresh()

    def _current_classes(self) -> tuple[str, ...]:
        classes = self.run.summary.classes if self.run else ()
        return tuple(map(self.book.catalogue.name_of, classes)) if self.book else classes

    @property
    def covers_all(self) -> bool:
        return self.book is not None and len(self.covered) == len(self.book.lab.recordings)

    @property
    def busy(self) -> bool:
        return any(map(self.jobs.is_running, _JOBS))

    def follow_labels(self) -> None:
        if self._current_classes() != self._classes:
            self.start_again()
        else:
            self.refresh()

    def cover_all(self) -> None:
        self.covered = {recording.name for recording in self.book.lab.recordings} if self.book else set()
        self.refresh()

    def prepare(self, recordings: Sequence[Recording]) -> None:
        """Work out these timelines too, without covering them."""
        self._asked_for |= {recording.name for recording in recordings}
        self.refresh()

    def prepare_before(self, recordings: Sequence[Recording]) -> None:
        """The timeline that is compared with is otherwise worked out only for the open recording."""
        self._asked_for_before = {recording.name for recording in recordings}
        self.refresh()

    def show_recording(self, name: str) -> None:
        if name != self.open_name:
            self.open_name = name
            self.jobs.cancel(_OPEN)
            self.jobs.cancel(_OPEN_BEFORE)
        self.refresh()

    def shown(self, recording: Recording) -> Prediction | None:
        """Of the result shown, with the user's answers standing. None until it is worked out."""
        if self.run is None or self.book is None:
            return None
        key = _Key(recording.name, Side(self.run, self.result))
        if (decoded := self._decoded.get(key)) is None:
            return None
        recording = self.book.recording(recording.name)
        if decoded.answers == recording.answers:
            return decoded.timeline
        if key not in self._overlaid or self._overlaid[key].answers is not recording.answers:
            new_answers = set(recording.training_answers) - set(decoded.answers.with_idle_time().bouts)
            bouts = overlaid(decoded.timeline.bouts, new_answers)
            self._overlaid[key] = _Decoded(replace(decoded.timeline, bouts=bouts), recording.answers)
        return self._overlaid[key].timeline

    def before(self, recording: Recording) -> Prediction | None:
        """Of the result that is compared with. None until it is worked out, or if its model cannot take it."""
        if self.compared_with is None:
            return None
        decoded = self._decoded.get(_Key(recording.name, self.compared_with, is_before=True))
        return decoded.timeline if decoded else None

    def check_scores(self, recordings: Sequence[Recording]) -> Scores:
        """`checks` and `checks_right` of these recordings' timelines, as far as those are worked out."""
        right = verdicts((item, timeline) for item in recordings if item.checks and (timeline := self.shown(item)))
        return Scores(checks=len(right), checks_right=sum(right))

    def refresh(self) -> None:
        """Work out whatever is wanted, and missing or out of date."""
        if self.run is None or self.compared_with is None:
            return
        self._read_model(self.run)
        if self.book is None:
            return
        after = partial(_Key, side=Side(self.run, self.result))
        before = partial(_Key, side=self.compared_with, is_before=True)
        if self.open_name:
            self._start(_OPEN, [after(self.open_name)])
            self._start(_OPEN_BEFORE, [before(self.open_name)])
        self._start(_OTHERS, [after(name) for name in sorted((self.covered | self._asked_for) - {self.open_name})])
        self._start(_OTHERS_BEFORE, [before(name) for name in sorted(self._asked_for_before - {self.open_name})])

    def _read_model(self, run: Run) -> None:
        recording = self.book.recording(self.open_name) if self.book and self.open_name else None
        wanted = recording.subject if recording else "", self.result
        if wanted == self._model_of or self.unusable:
            return
        self._model_of = wanted
        self.model = None
        predictor = self._predictor(_MODEL, Side(run, self.result))

        def work(job: Job) -> "Recogniser":
            import_engine()
            return predictor.model_for(recording) if recording else run.model()

        def done(model: "Recogniser") -> None:
            self.model = model
            self.changed.emit()

        self.jobs.start(_MODEL, work, done, self._refuse)

    def _refuse(self, cause: str) -> None:
        self.unusable = cause
        self.notice.emit(f"This run's results are shown, but its model cannot be used. {cause}")
        self.changed.emit()

    def _predictor(self, job: str, side: Side) -> Predictor:
        """One for each job, since it remembers its last recording."""
        if (job, side) not in self._predictors:
            renames = self.book.catalogue.renames if self.book else None
            self._predictors[job, side] = Predictor(side.run, renames, side.result)
        return self._predictors[job, side]

    def _start(self, job: str, keys: Sequence[_Key]) -> None:
        assert self.book is not None
        if self.jobs.is_running(job):
            return
        due = {}
        for key in keys:
            recording = self.book.recording(key.name)
            if key.is_before:
                recording = replace(recording, answers=Timeline())
            is_current = key in self._decoded and self._decoded[key].answers == recording.answers
            if not is_current and key.name not in self.failures and key not in self._failed_before:
                due[key] = recording
        if due:
            work = partial(_predict, self._predictor(job, keys[0].side), due)
            self.jobs.start(job, work, self._keep, lambda cause: self._keep(dict.fromkeys(due, cause)))

    def _keep(self, found: dict[_Key, _Decoded | str]) -> None:
        failures = {}
        for key, decoded in found.items():
            if isinstance(decoded, _Decoded):
                self._decoded[key] = decoded
                self._overlaid.pop(key, None)
            elif key.is_before:
                self._failed_before.add(key)
            else:
                failures[key.name] = decoded
        self.failures |= failures
        if failures and not self.unusable:
            more = f" (and {len(failures) - 1} more)" if len(failures) > 1 else ""
            self.notice.emit(f"No timeline for {min(failures)}{more}: {failures[min(failures)]}")
        self.refresh()
        self.changed.emit()


def _predict(predictor: Predictor, due: dict[_Key, Recording], job: Job) -> dict[_Key, _Decoded | str]:
    """A recording that the model cannot read gets the cause, and stops no other."""
    found: dict[_Key, _Decoded | str] = {}
    for place, (key, recording) in enumerate(due.items(), 1):
        job.check()
        if len(due) > 1:
            job.status = f"Applying the run to recording {place} of {len(due)}…"
        try:
            found[key] = _Decoded(_timeline_of(predictor, recording, key.is_before, job), recording.answers)
        except PosedaError as error:
            found[key] = str(error)
    return found


def _timeline_of(predictor: Predictor, recording: Recording, is_before: bool, job: Job) -> Prediction:
    if (stored := predictor.stored(recording, exactly=not is_before)) is not None:
        return stored
    import_engine()
    try:
        return predictor.timeline(recording, job.check)
    except MissingPlugin:
        if (stored := predictor.stored(recording, exactly=False)) is None:
            raise
        return stored
