"""The open run's timelines of the open data, kept in step with the user's answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from PySide6.QtCore import QObject, Signal

from poseda.core.recording import Recording
from poseda.core.timeline import Interval, Prediction, joined, overlaid
from poseda.errors import PosedaError
from poseda.io.lab.book import LabelBook
from poseda.runs.run import Run
from poseda.runs.summary import CORRECTED, REFIT, SOURCE_ONLY
from poseda_gui.heavy_imports import import_engine
from poseda_gui.jobs import Job, Jobs
from poseda_gui.matching import unchanged_targets

if TYPE_CHECKING:
    from poseda.learn.inference import Opinion
    from poseda.learn.recogniser import Recogniser

Answers = tuple[Interval, ...]
# A recording's name, a result, and whether the user's answers stand.
Key = tuple[str, str, bool]
_MODELS, _OPEN, _COVERED = "models", "open recording's timelines", "timelines"


@dataclass(frozen=True, eq=False)
class _Decoded:
    timeline: Prediction
    # The answers that it was decoded around; None if they are not known.
    answers: Answers | None
    # Kept so that a new answer costs only the decoding.
    opinion: "Opinion | None" = None


_layers: WeakKeyDictionary[Recording, Answers] = WeakKeyDictionary()


def _answers(recording: Recording) -> Answers:
    """Remembered, since every edit asks it of every recording."""
    if recording not in _layers:
        _layers[recording] = recording.training_answers
    return _layers[recording]


class Predictions(QObject):
    """An answer is laid over its timeline at once, and then decoded around in the background, as `predict` does it."""

    changed = Signal()
    notice = Signal(str)

    def __init__(self, jobs: Jobs) -> None:
        super().__init__(jobs)
        self.jobs = jobs
        self.run: Run | None = None
        self.book: LabelBook | None = None
        self.result, self.open_name = "", ""
        self.models: dict[str, Recogniser] = {}
        # Why the run's models cannot be used, if they cannot.
        self.unusable = ""
        # The recordings that budgets and exports hold, and those that only the review needs.
        self.covered: set[str] = set()
        self._reviewed: set[str] = set()
        self.failures: dict[str, str] = {}
        self._own: dict[str, int] = {}
        self._decoded: dict[Key, _Decoded] = {}
        self._shown: dict[Key, tuple[Recording, Prediction]] = {}
        self._classes: tuple[str, ...] = ()

    def reset(self, run: Run | None, book: LabelBook | None, matched: Sequence[Recording | None]) -> None:
        """`matched` has the open recording for each of the run's."""
        if run is not self.run:
            self.result = run.summary.kept if run else ""
        if book is not self.book or run is None:
            self.covered = set()
        self.run, self.book, self._reviewed = run, book, set()
        self._own = unchanged_targets(run, matched) if run else {}
        if not self.covers_all:
            self.covered = {item.name for index in (run.targets if run else ()) if (item := matched[index])}
        self.start_again()

    def start_again(self) -> None:
        for name in (_MODELS, _OPEN, _COVERED):
            self.jobs.cancel(name)
        self.models, self.unusable, self.failures, self._decoded, self._shown = {}, "", {}, {}, {}
        self._classes = self._current_classes()
        if run := self.run:
            renames = dict(zip(run.summary.classes, self._classes, strict=True))
            self.jobs.start(_MODELS, lambda job: _read_models(run, renames), self._keep_models, self._refuse)

    def _current_classes(self) -> tuple[str, ...]:
        classes = self.run.summary.classes if self.run else ()
        return tuple(map(self.book.catalogue.name_of, classes)) if self.book else classes

    def _keep_models(self, models: "dict[str, Recogniser]") -> None:
        self.models = models
        self.refresh()
        self.changed.emit()

    def _refuse(self, cause: str) -> None:
        self.unusable = cause
        self.notice.emit(f"This run's results are shown, but its model cannot be used. {cause}")
        self.changed.emit()

    @property
    def covers_all(self) -> bool:
        return self.book is not None and len(self.covered) == len(self.book.lab.recordings)

    @property
    def busy(self) -> bool:
        return any(map(self.jobs.is_running, (_MODELS, _OPEN, _COVERED)))

    def follow_labels(self) -> None:
        if self._current_classes() != self._classes:
            self.start_again()
        self.refresh()

    def cover_all(self) -> None:
        self.covered = {item.name for item in self.book.lab.recordings} if self.book else set()
        self.refresh()

    def prepare_review(self, recordings: Sequence[Recording]) -> None:
        self._reviewed |= {recording.name for recording in recordings}
        self.refresh()

    def shown(self, recording: Recording) -> Prediction | None:
        """Of the result shown, with the user's answers standing. None until it is worked out."""
        return self._timeline((recording.name, self.result, True))

    def baseline(self, recording: Recording) -> Prediction | None:
        """The source-only model's own, whatever the user has answered."""
        return self._timeline((recording.name, SOURCE_ONLY, False))

    def _timeline(self, key: Key) -> Prediction | None:
        if self.book is None or (decoded := self._find(key)) is None:
            return None
        recording = self.book.recording(key[0])
        if key not in self._shown or self._shown[key][0] is not recording:
            timeline, answers = decoded.timeline, self._wanted_answers(key)
            if answers != decoded.answers:
                timeline = replace(timeline, bouts=overlaid(timeline.bouts, answers))
            self._shown[key] = recording, timeline
        return self._shown[key][1]

    def _wanted_answers(self, key: Key) -> Answers:
        assert self.book is not None
        name, _, answered = key
        return _answers(self.book.recording(name)) if answered else ()

    def _find(self, key: Key) -> _Decoded | None:
        """The run's own timeline serves until a newer one is made."""
        name, result, _ = key
        if key not in self._decoded and self.run and self.book and name in self._own:
            timeline = self.run.timeline(self._own[name], result)
            answers: Answers | None = None
            if self._classes != self.run.summary.classes:
                timeline = _under_names(timeline, self._classes)
            elif result not in (CORRECTED, REFIT):
                answers = ()
            elif self.book.lab.fingerprint == self.run.summary.data_fingerprint:
                answers = self._wanted_answers(key)
            self._decoded[key] = _Decoded(timeline, answers)
        return self._decoded.get(key)

    def refresh(self) -> None:
        """Work out whatever is wanted, and missing or out of date."""
        if not self.models or self.book is None:
            return
        others = sorted((self.covered | self._reviewed) - {self.open_name})
        opened = [(self.open_name, self.result, True), (self.open_name, SOURCE_ONLY, False)] if self.open_name else []
        for job, keys in ((_OPEN, opened), (_COVERED, [(name, self.result, True) for name in others])):
            if not self.jobs.is_running(job) and (due := list(filter(self._is_due, keys))):
                tasks = [(key, self.book.recording(key[0]), self._decoded.get(key)) for key in due]
                work = partial(_predict, self.models, self.book.catalogue.renames, tasks)
                self.jobs.start(job, work, self._keep, partial(self._fail, due))

    def show_recording(self, name: str) -> None:
        if name != self.open_name:
            self.open_name = name
            self.jobs.cancel(_OPEN)
        self.refresh()

    def _is_due(self, key: Key) -> bool:
        decoded = self._find(key)
        return key[0] not in self.failures and (decoded is None or decoded.answers != self._wanted_answers(key))

    def _fail(self, keys: Sequence[Key], cause: str) -> None:
        self._keep(dict.fromkeys(keys, cause))

    def _keep(self, found: dict[Key, _Decoded | str]) -> None:
        failures = {key[0]: cause for key, cause in found.items() if isinstance(cause, str)}
        self.failures |= failures
        for key, decoded in found.items():
            if isinstance(decoded, _Decoded):
                self._decoded[key] = decoded
                self._shown.pop(key, None)
        if failures:
            more = f" (and {len(failures) - 1} more)" if len(failures) > 1 else ""
            self.notice.emit(f"No timeline for {min(failures)}{more}: {failures[min(failures)]}")
        self.refresh()
        self.changed.emit()


def _under_names(timeline: Prediction, names: tuple[str, ...]) -> Prediction:
    classes = tuple(dict.fromkeys(names))
    chances = timeline.probabilities @ np.equal.outer(np.array(names), np.array(classes)).astype(np.float32)
    renamed = timeline.renamed(dict(zip(timeline.classes, names, strict=True)))
    return replace(renamed, bouts=joined(renamed.bouts), classes=classes, probabilities=chances)


def _read_models(run: Run, renames: dict[str, str]) -> "dict[str, Recogniser]":
    import_engine()
    from poseda.learn.checkpoint import read_model

    models = {result: read_model(run.model_file(result)) for result in run.summary.results}
    for model in models.values():
        model.set_classes(renames=renames)
    return models


def _predict(
    models: "dict[str, Recogniser]",
    renames: Mapping[str, str],
    tasks: Sequence[tuple[Key, Recording, _Decoded | None]],
    job: Job,
) -> dict[Key, _Decoded | str]:
    """A recording that the model cannot read gets the cause, and stops no other."""
    from poseda.learn import inference

    found: dict[Key, _Decoded | str] = {}
    for place, (key, recording, earlier) in enumerate(tasks, 1):
        _, result, answered = key
        model, opinion = models[result], earlier.opinion if earlier else None
        try:
            if opinion is None:
                job.status = f"Applying the run to recording {place} of {len(tasks)}…"
                opinion = inference.look(model, recording, between=job.check)
            standing = inference.standing_answers(model, recording) if answered else []
            timeline = inference.timeline_of(model, recording, opinion, standing)
            # Answers that the model carries with it have the names of their day.
            timeline = timeline.renamed(renames)
            found[key] = _Decoded(timeline, _answers(recording) if answered else (), opinion)
        except PosedaError as error:
            found[key] = str(error)
        job.check()
    return found
