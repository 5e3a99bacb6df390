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
from poseda.learn.curves import ADAPTATION_STAGE, CORRECTION_STAGE, RETRAINING_STAGE, SOURCE_STAGE
from poseda.learn.events import Monitor
from poseda.learn.hardware import advising_on_memory, at_most_threads, choose_device, keep_freed_memory
from poseda.learn.loop import Stage, train_stage
from poseda.learn.methods.base import Method, Task
from poseda.learn.methods.selftrain import SelfTraining, SelfTrainingSettings, SourceTraining
from poseda.learn.recogniser import Recogniser, seeded
from poseda.learn.sampling import FrameStore, LabelledSampler, Sampler
from poseda.learn.spec import Answered
from poseda.prepare.copies import sketch
from poseda.prepare.windows import Windows, at_centres, tile

CORRECTION_STEPS = 120
CHECKS, FEWEST_STEPS_BETWEEN_CHECKS = 14, 25
_CHECK_WINDOWS, _CHECK_TICKS = 400, 4000
# Windows adapted on are at most this share of their length apart, so that short ones leave no frames unused.
ADAPTATION_STRIDE = 0.25
# To stay quick in a lab of any size, an update looks at the answers and at about this much of each domain.
_CORRECTION_SECONDS = 1200.0


def fit(
    labelled: Sequence[Recording],
    unlabelled: Sequence[Recording],
    start: Recogniser | None,
    config: FitConfig,
    monitor: Monitor | None = None,
    workspace: Path | None = None,
) -> Recogniser:
    """Learn the labels, adapt to the rest, and learn the answers: each only if there is something new to do.

    Args:
        labelled: Recordings whose labels and answers are learned. They may be labelled in part.
        unlabelled: Recordings of any number of people, of which only the motion and the answers are read.
        start: A model to go on from. It is left as it is.
        workspace: A folder from which an interrupted fit resumes.

    Example:
        source_only = fit(labelled, [], None, config)
        shared = fit(labelled, everyone, source_only, config)
        personal = fit(labelled, one_person_with_answers, shared, config.changed(method="none"))
    """
    keep_freed_memory()
    labelled, unlabelled = targets.sources_and_targets(labelled, unlabelled, start)
    fitter = _Fitter(config, monitor or Monitor(), workspace)
    with advising_on_memory():
        if start is None or any(targets.is_new(recording, start) for recording in labelled):
            labelled = labelled or [item for item in unlabelled if item.answers]
            model = fitter.learn(labelled, start)
        else:
            model = copy.deepcopy(start).to(choose_device(config.training.device))
        if unlabelled and config.model.method != "none":
            model = fitter.adapt(model, labelled, unlabelled)
        if any(targets.has_new_answers(recording, labelled, model) for recording in unlabelled):
            model = fitter.correct(model, labelled, unlabelled)
    _note(model, *measure.half_body_notes(model, unlabelled))
    return _knowing(model, [*labelled, *unlabelled]).eval()


def adaptation_stage(config: FitConfig) -> str:
    return ADAPTATION_STAGE if METHODS[config.model.method].load().fine_tunes else RETRAINING_STAGE


def adaptation_steps(config: FitConfig, source_steps: int) -> int:
    if config.adaptation.adapt_steps:
        return config.adaptation.adapt_steps
    method = METHODS[config.model.method].load()
    steps = math.ceil(method.step_share * source_steps)
    return steps if config.training.steps or config.training.epochs else max(steps, method.fewest_steps)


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
class _Samplers:
    source: LabelledSampler | None
    validation: LabelledSampler | None
    target: Sampler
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
        samplers = self._samplers(model, recordings, [])
        assert samplers.source is not None
        if start is None:
            measure.fit_input(model, samplers.source, decide_mirror=config.input.mirror == AUTO)
            sampler = replace(samplers.source.sampler, mirror=model.spec.mirror)
            samplers = replace(samplers, source=replace(samplers.source, sampler=sampler))
        assert samplers.source is not None
        measure.fit_familiarity(model, samplers.source.sampler, samplers.source.labels)
        steps = sources.source_steps(config, model.spec, samplers.source_windows)
        self._train(SOURCE_STAGE, SourceTraining, None, model, samplers, steps)
        measure.fit_confusions(model, samplers.source)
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
        samplers = self._samplers(model, sources.with_all_labels(labelled, config), unlabelled)
        if not kind.fine_tunes:
            model.initialise(config.training.seed)
        steps = adaptation_steps(config, sources.source_steps(config, model.spec, samplers.source_windows))
        method = self._train(adaptation_stage(config), kind, config.method_settings, model, samplers, steps)
        if method is None:
            return start
        if method.declined:
            _note(start, f"{targets.LEFT_ALONE} {method.declined}.")
            return start
        _note(model, *method.notes, *sources.notes_on(unlabelled, model.spec))
        return model

    def correct(self, model: Recogniser, labelled: Sequence[Recording], unlabelled: Sequence[Recording]) -> Recogniser:
        answered = [replace(item, labels=item.answers) for item in unlabelled]
        anchors = sources.with_all_labels(labelled, self.config)
        steps = self.config.adaptation.correct_steps
        _add_actions(model, [*answered, *anchors])
        if not steps:
            anchors, answered = (targets.excerpts(part, _CORRECTION_SECONDS) for part in (anchors, answered))
        samplers = replace(self._samplers(model, anchors, answered), validation=None)
        if (samplers.answers >= 0).any():
            # A model with no record of what is familiar would otherwise know these answers alone.
            if len(model.familiarity.known):
                measure.fit_familiarity(model, samplers.target, samplers.answers)
            # The model that is corrected has not seen these answers, so it gets no say.
            settings = SelfTrainingSettings(anchor=False)
            self._train(CORRECTION_STAGE, SelfTraining, settings, model, samplers, steps or CORRECTION_STEPS)
        _keep_answers(model, unlabelled)
        return model

    def _samplers(
        self,
        model: Recogniser,
        labelled: Sequence[Recording],
        unlabelled: Sequence[Recording],
    ) -> _Samplers:
        spec, config = model.spec, self.config
        prepared = sources.prepare_sources(labelled, spec) if labelled else None
        recordings = [*(prepared.recordings if prepared else ()), *map(spec.body.adopt, unlabelled)]
        store, tracked = FrameStore(model, recordings), [recording.tracked for recording in recordings]

        def sampler(windows: Windows) -> Sampler:
            return Sampler(store, windows, at_centres(windows, tracked), config.input.augment, spec.mirror)

        def with_labels(windows: Windows) -> LabelledSampler | None:
            labels = sources.labels_of(windows, recordings, spec.classes)
            if not (labels >= 0).any():
                return None
            states = sources.states_of(windows, recordings, spec)
            return LabelledSampler(sampler(windows), labels, states, config.training.balanced)

        target = tile(recordings[len(labelled) :], spec.window, ADAPTATION_STRIDE * spec.window.seconds)
        target = replace(target, recording=target.recording + len(labelled))
        answers = targets.answers_at(target, recordings, spec.classes)
        if prepared is None:
            return _Samplers(None, None, sampler(target), answers)
        checked = prepared.validation
        checked = checked[:_CHECK_TICKS] if spec.window.per_frame else checked[checked.thinned(_CHECK_WINDOWS)]
        return _Samplers(with_labels(prepared.training), with_labels(checked), sampler(target), answers)

    def _train(
        self, name: str, kind: type[Method], settings: Any, model: Recogniser, samplers: _Samplers, steps: int
    ) -> Method | None:
        """None if it was stopped before its first step."""
        training = self.config.training
        answer_weight = model.spec.recipe.answer_weight if name == CORRECTION_STAGE else 1.0
        task = Task(training, steps, samplers.source, samplers.target, samplers.answers, answer_weight)
        with seeded(training.seed + 1):
            method = kind(model, task, settings)
        if method.declined:
            return method
        every = max(FEWEST_STEPS_BETWEEN_CHECKS, steps // CHECKS)
        if training.epochs and not training.steps:
            every = sources.epoch_steps(self.config, samplers.source_windows)
        if name == CORRECTION_STAGE:
            method.config = replace(training, schedule="one-cycle")
            every = max(every, CORRECTION_STEPS)
        snapshot = self.workspace / f"{name}.snapshot" if self.workspace else None
        with at_most_threads(model.encoder.most_threads):
            taken = train_stage(method, Stage(name, every, samplers.validation, snapshot), self.monitor)
        return method if taken else None


def _add_actions(model: Recogniser, recordings: Sequence[Recording]) -> None:
    """A new action is expected to be as rare as its labels are, so that one brief answer does not spread."""
    old = model.spec
    model.set_classes(actions_of(recordings))
    lengths = sources.bout_lengths(recordings)
    added = [lengths[action.casefold()] for action in model.classes[len(old.classes) :]]
    if added:
        seconds = np.r_[np.array(old.shares) * old.labelled_seconds, list(map(sum, added))]
        model.spec = replace(
            model.spec,
            bout_seconds=(*old.bout_seconds, *(float(np.median(bouts)) for bouts in added)),
            shares=tuple((seconds / seconds.sum()).tolist()),
            labelled_seconds=float(seconds.sum()),
        )
