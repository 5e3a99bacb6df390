"""A run's data, split by its protocol, and the stages that it will go through. The form checks its choices with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from poseda.catalog import METHODS
from poseda.config import FitConfig, RunConfig
from poseda.core.frames import runs_of
from poseda.core.lab import Lab
from poseda.core.recording import Recording, actions_of
from poseda.core.text import counted
from poseda.core.timeline import OTHER, Interval
from poseda.errors import ConfigError
from poseda.learn import fit, sources
from poseda.learn.spec import ModelSpec
from poseda.learn.targets import as_target
from poseda.prepare.copies import find_overlaps
from poseda.prepare.windows import tile
from poseda.runs import protocols
from poseda.runs.overlaps import among_last, copy_note, given_frames, repeated_frames, trained_frames
from poseda.runs.protocols import Split
from poseda.runs.scoring import unknown_actions, unknown_note
from poseda.runs.summary import ADAPTED, CORRECTED, REFIT, SOURCE_ONLY


@dataclass(frozen=True, eq=False)
class Plan:
    config: RunConfig
    # The model that is started from, or the one that the sources call for.
    spec: ModelSpec
    source_free: bool
    sources: list[Recording]
    # All of the target's recordings, with the labels to score as `segments`, and a split of each.
    targets: list[Recording]
    splits: list[Split]
    # The target as fitting sees it: with its answers, and without what is held out.
    adaptation: list[Recording]
    source_steps: int
    notes: tuple[str, ...]

    @property
    def labelled(self) -> bool:
        pairs = zip(self.targets, self.splits, strict=True)
        return any(split.scored[start:end].any() for item, split in pairs for start, end, _ in item.segments)

    @property
    def holds_out(self) -> bool:
        return self.labelled and self.config.evaluation.protocol != "transductive"

    @property
    def held_out(self) -> dict[str, list[tuple[int, int]]]:
        """The frames that are scored and kept from adaptation, by their recording's digest."""
        pairs = zip(self.targets, self.splits, strict=True)
        return {item.digest: spans for item, split in pairs if (spans := runs_of(split.scored & split.hidden))}

    @property
    def correction(self) -> FitConfig:
        """A share of labels gets as many steps as self-training, so that the two can be compared."""
        config = self.config.fit.changed(method="none")
        if self.config.evaluation.target_labels and not config.adaptation.correct_steps:
            steps = fit.adaptation_steps(config.changed(method="selftrain"), self.source_steps)
            return config.changed(correct_steps=steps)
        return config

    def steps(self) -> dict[str, int]:
        """The results to be made, in order, and the steps that each takes."""
        config, steps = self.config.fit, {}
        if not self.source_free:
            steps[SOURCE_ONLY] = self.source_steps
        if config.model.method != "none":
            steps[ADAPTED] = fit.adaptation_steps(config, self.source_steps)
        if any(recording.answers for recording in self.adaptation):
            steps[CORRECTED] = self.correction.adaptation.correct_steps or fit.CORRECTION_STEPS
        if self.config.evaluation.refit and self.holds_out and ADAPTED in steps:
            steps[REFIT] = steps[ADAPTED] + steps.get(CORRECTED, 0)
        return steps


def with_labels(lab: Lab, target: str, labels: Mapping[str, Sequence[Interval]], notes: list[str]) -> Lab:
    """Labels from a file, by recording name, as the target's answers. Those made in the window stand over them."""
    own = {recording.name for recording in lab.of(target)}
    if not any(labels.get(name) for name in own):
        raise ConfigError(f"The label file has no label for any recording of {target}.")
    if others := sum(bool(spans) for name, spans in labels.items() if name not in own):
        notes.append(
            f"Not used, as they are not {target}'s: the label file's labels of {counted(others, 'recording')}."
        )

    def given(recording: Recording) -> Recording:
        if recording.name not in own:
            return recording
        return recording.with_answers([*labels.get(recording.name, ()), *recording.answers.bouts, *recording.checks])

    return replace(lab, recordings=tuple(map(given, lab.recordings)))


def make_plan(lab: Lab, config: RunConfig, start: ModelSpec | None = None, earlier: ModelSpec | None = None) -> Plan:
    """With `start`, the plan adapts that model without any source. `earlier` is the source-only model of a run that
    this one goes on from.
    """
    evaluation, notes = config.evaluation, list[str]()
    if not evaluation.target:
        raise ConfigError("Choose a target: the person to adapt to.")
    targets = sorted(lab.of(evaluation.target), key=lambda item: (item.digest, item.name))
    labelled = [] if start else _sources(lab, config)
    overlaps = find_overlaps([*labelled, *targets])
    repeated, overlaps = repeated_frames(labelled, targets, overlaps), among_last(overlaps, len(labelled))
    notes += copy_note(repeated)
    labelled = [item.hiding(mask) for item, mask in zip(labelled, repeated, strict=False) if not mask.all()]
    repeated = repeated[len(repeated) - len(targets) :]
    if not earlier and not labelled:
        labelled = [] if start else _own_answers(targets, config)
        _check_without_sources(config, targets, start)
    spec = start or earlier or sources.design_model(sources.with_all_labels(labelled, config.fit), config.fit)
    given = given_frames(spec, targets, overlaps)
    if earlier and any(item.segments for item in targets):
        # The target may have been labelled since, or may have been a source of that run.
        given = [own | trained for own, trained in zip(given, trained_frames(earlier, targets), strict=True)]
    targets = _with_truth(targets, given, spec, config, notes)
    targets, splits = _split(targets, repeated, given, spec, config)
    windows = 0
    if config.fit.training.epochs and labelled:
        prepared = sources.prepare_sources(sources.with_all_labels(labelled, config.fit), spec)
        windows = int((sources.labels_of(prepared.training, prepared.recordings, spec.classes) >= 0).sum())
    plan = Plan(
        config,
        spec,
        start is not None,
        labelled,
        targets,
        splits,
        _adaptation(targets, splits, config),
        sources.source_steps(config.fit, spec.classes, windows),
        (),
    )
    _check(plan)
    return replace(plan, notes=(*notes, *_notes(plan)))


def _sources(lab: Lab, config: RunConfig) -> list[Recording]:
    evaluation = config.evaluation
    for name in evaluation.sources:
        if not any(recording.standing_labels for recording in lab.of(name)):
            raise ConfigError(f"{name} has no labels, so it can be a target but not a source.")
    target = lab.subject_named(evaluation.target)
    names = evaluation.sources or [name for name in lab.subjects if name != target]
    return [recording for recording in lab.of(*names) if recording.standing_labels]


def _own_answers(targets: Sequence[Recording], config: RunConfig) -> list[Recording]:
    """A lab with no other labels starts from those that it gave the target."""
    answered = [as_target(item) for item in targets if item.training_answers]
    if len({answer.action.casefold() for item in answered for answer in item.answers.bouts}) < 2:
        raise ConfigError(
            "Training needs labels of at least two actions: recordings of people other than "
            f"{config.evaluation.target}, or labels given to learn from."
        )
    return answered


def needs_sources(config: RunConfig) -> bool:
    method = config.fit.model.method
    return method != "none" and not METHODS[method].load().source_free


def _check_without_sources(config: RunConfig, targets: Sequence[Recording], start: ModelSpec | None) -> None:
    if needs_sources(config):
        raise ConfigError(f"{config.fit.model.method} needs the source data. Without it, choose selftrain or adabn.")
    if start and any(mask.any() for mask in trained_frames(start, targets)):
        target = config.evaluation.target
        raise ConfigError(f"The model was trained on {target}'s labelled recordings, so that is not a new person.")


def _with_truth(
    targets: list[Recording], given: list[np.ndarray], spec: ModelSpec, config: RunConfig, notes: list[str]
) -> list[Recording]:
    if actions_of(targets) and not actions_of(map(protocols.without_labels_on, targets, given)):
        notes.append("Not scored, as all of the target's labels are learned from.")
        return [item.without_labels() for item in targets]
    answered = [answer.action for item in targets for answer in item.training_answers]
    unknown = unknown_actions(targets, [*spec.classes, *answered])
    if unknown and len(unknown) == len(set(actions_of(targets)) - {OTHER}):
        # Then they may be no actions at all.
        notes.append(f"Not scored, as the model has no such class: {', '.join(unknown)}.")
        return [item.without_labels() for item in targets]
    notes += unknown_note(unknown)
    return [item.with_idle_time(config.fit.input.unlabelled_time) for item in targets]


def _split(
    targets: list[Recording], repeated: list[np.ndarray], given: list[np.ndarray], spec: ModelSpec, config: RunConfig
) -> tuple[list[Recording], list[Split]]:
    """The targets with any share of labels as answers, and splits that score nothing that is learned from."""
    used = [index for index, mask in enumerate(repeated) if not mask.all()]
    spent = [repeated[index] | given[index] for index in used]
    found = protocols.split_around([targets[index] for index in used], spent, spec.window, config.evaluation.protocol)
    splits = [Split.uniform(recording, scored=False, hidden=True) for recording in targets]
    for index, split in zip(used, found, strict=True):
        splits[index] = replace(split, scored=split.scored & ~repeated[index], hidden=split.hidden | repeated[index])
    shares = protocols.labelled_share(targets, splits, config.evaluation.target_labels, spec.window)
    targets = [
        item.with_answers([*own, *item.answers.bouts, *item.checks]) for item, own in zip(targets, shares, strict=True)
    ]
    for recording, split, own in zip(targets, splits, given, strict=True):
        learned = recording.frame_mask(recording.training_answers)
        split.hidden[learned] = False
        split.scored[learned | own] = False
    return targets, splits


def _adaptation(targets: Sequence[Recording], splits: Sequence[Split], config: RunConfig) -> list[Recording]:
    seen = []
    for recording, split in zip(targets, splits, strict=True):
        hidden = split.hidden
        if config.evaluation.target_labels and config.fit.model.method == "none":
            # Labels alone, with no adaptation to the rest.
            hidden = ~recording.frame_mask(recording.training_answers)
        if (recording.tracked & ~hidden).sum() > 1:
            seen.append(as_target(recording.hiding(hidden)))
    return seen


def _check(plan: Plan) -> None:
    evaluation, adapts = plan.config.evaluation, plan.config.fit.model.method != "none"
    if adapts and not len(tile(plan.adaptation, plan.spec.window)):
        raise ConfigError(
            f"{evaluation.target}'s recordings are too few or too short for the {evaluation.protocol} protocol to "
            "both adapt and score. Choose transductive."
        )
    if evaluation.target_labels and not any(recording.answers for recording in plan.adaptation):
        raise ConfigError(f"That share of {evaluation.target}'s labels covers no frame.")


def _notes(plan: Plan) -> list[str]:
    notes = []
    if plan.labelled and (missed := protocols.unscored_actions(plan.targets, [own.scored for own in plan.splits])):
        notes.append(f"Not scored, as all their time is learned from or adapted on: {', '.join(missed)}.")
    if plan.labelled and (unlabelled := sum(not recording.segments for recording in plan.targets)):
        notes.append(f"{counted(unlabelled, 'recording')} of the target without labels: adapted on, and not scored.")
    return notes
