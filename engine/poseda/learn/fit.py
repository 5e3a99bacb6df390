"""Source training, adaptation and correction, each of which takes a model and gives another."""

import copy
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from poseda.catalog import METHODS
from poseda.config import AUTO, FitConfig
from poseda.core.recording import Recording, actions_of
from poseda.errors import ConfigError
from poseda.learn import measure, sources, targets
from poseda.learn.batches import Feed, FrameStore, LabelledFeed
from poseda.learn.curves import ADAPTATION_STAGE, CORRECTION_STAGE, RETRAINING_STAGE, SOURCE_STAGE
from poseda.learn.events import Monitor
from poseda.learn.hardware import advising_on_memory, choose_device, keep_freed_memory
from poseda.learn.loop import Stage, train_stage
from poseda.learn.methods.base import Method, Task
from poseda.learn.methods.correction import Correction
from poseda.learn.recogniser import Recogniser, seeded
from poseda.learn.spec import Answered
from poseda.learn.timescale import bout_lengths
from poseda.prepare.copies import sketch
from poseda.prepare.windows import Windows, at_centres, tile

CORRECTION_STEPS = 120
CHECKS, FEWEST_STEPS_BETWEEN_CHECKS = 14, 25
_CHECK_WINDOWS, _CHECK_TICKS = 400, 4000
# Windows adapted on are at most this share of their length apart, so that short ones leave no frames unused.
ADAPTATION_STRIDE = 0.25
# To stay quick, correction looks at the answers and at about this much of each domain.
_CORRECTION_SECONDS = 1200.0


def fit(
    labelled: Sequence[Recording],
    unlabelled: Sequence[Recording],
    start: Recogniser | None,
    config: FitConfig,
    monitor: Monitor | None = None,
    workspace: Path | None = None,
) -> Recogniser:
    """A new model; `start` is left as it is.

    Of `unlabelled`, only the motion and the answers are read. With a `workspace` folder, an interrupted fit resumes.
    """
    keep_freed_memory()
    labelled, unlabelled = targets.apart(labelled, unlabelled, start)
    fitter = _Fitter(config, monitor or Monitor(), workspace)
    with advising_on_memory():
        if start is None or any(targets.is_new(recording, start) for recording in labelled):
            start = fitter.learn(labelled or [item for item in unlabelled if item.answers], start)
        else:
            start = copy.deepcopy(start).to(choose_device(config.training.device))
        if unlabelled and config.model.method != "none":
            start = fitter.adapt(start, labelled, unlabelled)
        if any(recording.answers for recording in unlabelled):
            start = fitter.correct(start, labelled, unlabelled)
    return _knowing(start, [*labelled, *unlabelled]).eval()


def adaptation_stage(config: FitConfig) -> str:
    return ADAPTATION_STAGE if METHODS[config.model.method].load().fine_tunes else RETRAINING_STAGE


def adaptation_steps(config: FitConfig, source_steps: int) -> int:
    return config.adaptation.adapt_steps or math.ceil(METHODS[config.model.method].load().step_share * source_steps)


def _knowing(model: Recogniser, recordings: Sequence[Recording]) -> Recogniser:
    spec = model.spec
    # The commonest first.
    counted = Counter(recording.reading for recording in recordings if recording.reading).most_common()
    readings = dict.fromkeys([*spec.readings, *(reading for reading, _ in counted)])
    synthetic = spec.synthetic or any(recording.synthetic for recording in recordings)
    model.spec = replace(spec, readings=tuple(readings), synthetic=synthetic)
    return model


def _note(model: Recogniser, *notes: str) -> None:
    model.spec = replace(model.spec, notes=tuple(dict.fromkeys([*model.spec.notes, *notes])))


def _keep_answers(model: Recogniser, recordings: Sequence[Recording]) -> None:
    answered = [Answered.of(item, answers) for item in recordings if (answers := item.training_answers)]
    model.spec = replace(model.spec, answered=tuple(dict.fromkeys([*model.spec.answered, *answered])))


@dataclass(frozen=True, eq=False)
class _Feeds:
    source: LabelledFeed | None
    validation: LabelledFeed | None
    target: Feed
    answers: np.ndarray

    @property
    def source_windows(self) -> int:
        return int((self.source.labels >= 0).sum()) if self.source else 0


@dataclass(frozen=True)
class _Fitter:
    config: FitConfig
    monitor: Monitor
    workspace: Path | None

    def learn(self, labelled: Sequence[Recording], start: Recogniser | None) -> Recogniser:
        config = self.config
        recordings = sources.with_all_labels(labelled, config)
        if start is None:
            model = Recogniser(sources.design_model(recordings, config), config.training.seed)
        else:
            model = copy.deepcopy(start)
            _add_actions(model, recordings)
        model.to(choose_device(config.training.device))
        feeds = self._feeds(model, recordings, [])
        assert feeds.source is not None
        if start is None:
            measure.fit_input(model, feeds.source, decide_mirror=config.input.mirror == AUTO)
            feeds = replace(
                feeds, source=replace(feeds.source, feed=replace(feeds.source.feed, mirror=model.spec.mirror))
            )
        assert feeds.source is not None
        people = np.unique([recording.subject for recording in recordings], return_inverse=True)[1]
        measure.fit_familiarity(model, feeds.source, people if start is None else None)
        steps = sources.source_steps(config, model.classes, feeds.source_windows)
        self._train(SOURCE_STAGE, Method, None, model, feeds, steps)
        whole = sorted((item for item in labelled if item.segments), key=lambda item: item.digest)
        model.spec = replace(
            model.spec,
            trained_on=(*model.spec.trained_on, *(item.digest for item in whole)),
            sketch=np.concatenate([model.spec.sketch, sketch(whole)]),
        )
        _keep_answers(model, [item for item in labelled if not item.segments])
        _note(model, *sources.notes_on(recordings, model.spec))
        return model

    def adapt(self, start: Recogniser, labelled: Sequence[Recording], unlabelled: Sequence[Recording]) -> Recogniser:
        config, model = self.config, copy.deepcopy(start)
        kind = METHODS[config.model.method].load()
        if not labelled and not kind.source_free:
            raise ConfigError(f"{config.model.method} needs the source data. Without it, choose selftrain or adabn.")
        feeds = self._feeds(model, sources.with_all_labels(labelled, config), unlabelled, with_answers=False)
        if not kind.fine_tunes:
            model.initialise(config.training.seed)
        steps = adaptation_steps(config, sources.source_steps(config, model.classes, feeds.source_windows))
        method = self._train(adaptation_stage(config), kind, config.method_settings, model, feeds, steps)
        if method is None:
            return start
        if method.declined:
            _note(start, f"{targets.LEFT_ALONE} {method.declined}.")
            return start
        _note(model, *method.notes, *sources.notes_on(unlabelled, model.spec))
        return model

    def correct(self, model: Recogniser, labelled: Sequence[Recording], unlabelled: Sequence[Recording]) -> Recogniser:
        answered = [replace(item, labels=item.answers) for item in unlabelled]
        anchors, steps = sources.with_all_labels(labelled, self.config), self.config.adaptation.correct_steps
        _add_actions(model, [*answered, *anchors])
        if not steps:
            anchors, answered = (targets.excerpts(part, _CORRECTION_SECONDS) for part in (anchors, answered))
        feeds = replace(self._feeds(model, anchors, answered), validation=None)
        if (feeds.answers >= 0).any():
            # A model with no record of what is familiar would otherwise know these answers alone.
            if len(model.familiarity.known):
                measure.fit_familiarity(model, LabelledFeed(feeds.target, feeds.answers, balanced=False))
            self._train(CORRECTION_STAGE, Correction, None, model, feeds, steps or CORRECTION_STEPS)
        _keep_answers(model, unlabelled)
        return model

    def _feeds(
        self,
        model: Recogniser,
        labelled: Sequence[Recording],
        unlabelled: Sequence[Recording],
        with_answers: bool = True,
    ) -> _Feeds:
        spec, config = model.spec, self.config
        prepared = sources.prepare_sources(labelled, spec) if labelled else None
        recordings = [*(prepared.recordings if prepared else ()), *map(spec.body.adopt, unlabelled)]
        store, tracked = FrameStore(model, recordings), [recording.tracked for recording in recordings]

        def feed(windows: Windows) -> Feed:
            return Feed(store, windows, at_centres(windows, tracked), config.input.augment, spec.mirror)

        def with_labels(windows: Windows) -> LabelledFeed | None:
            labels = sources.labels_of(windows, recordings, spec.classes)
            return LabelledFeed(feed(windows), labels, config.training.balanced) if (labels >= 0).any() else None

        own = tile(recordings[len(labelled) :], spec.window, ADAPTATION_STRIDE * spec.window.seconds)
        own = replace(own, recording=own.recording + len(labelled))
        answers = targets.answers_at(own, recordings, spec.classes) if with_answers else np.full(len(own), -1)
        if prepared is None:
            return _Feeds(None, None, feed(own), answers)
        checked = prepared.validation
        checked = checked[:_CHECK_TICKS] if spec.window.per_frame else checked[checked.thinned(_CHECK_WINDOWS)]
        return _Feeds(with_labels(prepared.training), with_labels(checked), feed(own), answers)

    def _train(
        self, name: str, kind: type[Method], settings: Any, model: Recogniser, feeds: _Feeds, steps: int
    ) -> Method | None:
        """None if it was stopped before its first step."""
        training = self.config.training
        with seeded(training.seed + 1):
            method = kind(model, Task(training, steps, feeds.source, feeds.target, feeds.answers), settings)
        if method.declined:
            return method
        every = max(FEWEST_STEPS_BETWEEN_CHECKS, steps // CHECKS)
        if training.epochs and not training.steps:
            every = sources.epoch_steps(self.config, feeds.source_windows)
        if name == CORRECTION_STAGE:
            method.config = replace(training, schedule="one-cycle")
            every = max(every, CORRECTION_STEPS)
        snapshot = self.workspace / f"{name}.snapshot" if self.workspace else None
        return method if train_stage(method, Stage(name, every, feeds.validation, snapshot), self.monitor) else None


def _add_actions(model: Recogniser, recordings: Sequence[Recording]) -> None:
    known = len(model.classes)
    model.set_classes(actions_of(recordings))
    lengths = bout_lengths(recordings)
    added = (float(np.median(lengths[action.casefold()])) for action in model.classes[known:])
    model.spec = replace(model.spec, bout_seconds=(*model.spec.bout_seconds[:known], *added))
