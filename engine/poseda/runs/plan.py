"""What a run will do: whose labels it learns, what it adapts on, what it scores, and for how many steps.

With a target, the run is about that one person, and learns the labels of the others. Without one it is about everyone.
Either way, a source's labels and everyone's answers are learned and never scored, while the labels that came with
anyone else's data are scored and never learned.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from poseda.catalog import METHODS
from poseda.config import FitConfig, RunConfig
from poseda.core.frames import mask_of, runs_of
from poseda.core.lab import Lab
from poseda.core.recording import Recording, actions_of
from poseda.core.spelling import listed, name_key, natural_key
from poseda.core.text import counted
from poseda.core.timeline import OTHER, Interval, Timeline, interval_at
from poseda.errors import ConfigError
from poseda.io.lab.doubts import without_doubted_names
from poseda.learn import fit, sources
from poseda.learn.spec import ModelSpec
from poseda.learn.targets import as_target
from poseda.prepare.copies import Overlap, find_overlaps
from poseda.prepare.windows import tile
from poseda.runs import protocols
from poseda.runs.protocols import Split
from poseda.runs.run import ADAPTED, CORRECTED, REFIT, SOURCE_ONLY, is_source

# A labelled recording is also adapted on if more than this much of it has no label.
_LEAST_UNLABELLED_SECONDS = 1.0


class Earlier(NamedTuple):
    """The shared models that an update goes on from.

    Attributes:
        spec: The source-only model's.
        sources: The recordings that it learned, labelled as they were then.
        held_out: The frames that the adapted model has never seen, by digest; None if there is no such model.
    """

    spec: ModelSpec
    sources: list[Recording]
    held_out: Mapping[str, Sequence[tuple[int, int]]] | None


@dataclass(frozen=True, eq=False)
class Plan:
    """A run's data, divided up.

    Attributes:
        spec: The model that is started from, or the one that the sources call for.
        sources: What the source-only model learns from.
        targets: Every recording of the run's people, with the labels to score and the answers that stand.
        splits: One for each of `targets`.
        adaptation: The targets as fitting sees them: without what is held out, and with every label that may be
            learned as an answer.
        helpers: Other people's recordings, which are adapted on and get no timeline.
        personal_notes: What is not scored, by person.
    """

    config: RunConfig
    spec: ModelSpec
    source_free: bool
    sources: list[Recording]
    targets: list[Recording]
    splits: list[Split]
    adaptation: list[Recording]
    helpers: list[Recording]
    source_steps: int
    notes: tuple[str, ...]
    personal_notes: dict[str, list[str]]

    @cached_property
    def people(self) -> list[str]:
        return sorted({recording.subject for recording in self.targets}, key=natural_key)

    def of(self, person: str) -> "Plan":
        """With only this person's targets."""
        places = [place for place, recording in enumerate(self.targets) if recording.subject == person]
        return replace(
            self,
            targets=[self.targets[place] for place in places],
            splits=[self.splits[place] for place in places],
            adaptation=[recording for recording in self.adaptation if recording.subject == person],
            personal_notes={person: self.personal_notes[person]},
        )

    @cached_property
    def labelled(self) -> bool:
        """Whether any label is scored."""
        pairs = zip(self.targets, self.splits, strict=True)
        return any(split.scored[start:end].any() for target, split in pairs for start, end, _ in target.segments)

    @property
    def holds_out(self) -> bool:
        return self.labelled and self.config.evaluation.protocol != "transductive"

    @property
    def held_out(self) -> dict[str, list[tuple[int, int]]]:
        """The frames that are scored and kept from adaptation, by their recording's digest."""
        pairs = zip(self.targets, self.splits, strict=True)
        return {target.digest: spans for target, split in pairs if (spans := runs_of(split.scored & split.hidden))}

    @cached_property
    def unlabelled(self) -> list[Recording]:
        """What the shared model adapts on. It keeps only the answers that the source-only model has learned."""
        learned = {source.digest for source in self.sources}
        recordings = [
            recording if recording.digest in learned else replace(recording, answers=Timeline())
            for recording in self.adaptation
        ]
        return [recording for recording in (*recordings, *self.helpers) if _has_unlabelled_time(recording)]

    @cached_property
    def people_to_correct(self) -> list[str]:
        """Those with answers that the shared models do not learn, and who so get a personal model."""
        learned = {source.digest: source for source in self.sources}
        people = set()
        for recording in self.adaptation:
            source = learned.get(recording.digest)
            known = _all_labels(source, self.config) if source else ()
            if not covers(known, recording.answers.bouts, recording):
                people.add(recording.subject)
        return sorted(people, key=natural_key)

    @property
    def correction(self) -> FitConfig:
        """A share of labels gets as many steps as self-training, so that the two can be compared."""
        config = self.config.fit.changed(method="none")
        if self.config.evaluation.target_labels and not config.adaptation.correct_steps:
            steps = fit.adaptation_steps(config.changed(method="selftrain"), self.source_steps)
            return config.changed(correct_steps=steps)
        return config

    def steps(self) -> dict[str, int]:
        """The results to be made, in order, and the steps that each takes for all of the plan's people."""
        config = self.config.fit
        steps = {}
        if not self.source_free:
            steps[SOURCE_ONLY] = self.source_steps
        if config.model.method != "none" and self.unlabelled:
            steps[ADAPTED] = fit.adaptation_steps(config, self.source_steps)
        if self.people_to_correct:
            each = self.correction.adaptation.correct_steps or fit.CORRECTION_STEPS
            steps[CORRECTED] = each * len(self.people_to_correct)
        if self.config.evaluation.refit and self.holds_out and ADAPTED in steps:
            steps[REFIT] = steps[ADAPTED] + steps.get(CORRECTED, 0)
        return steps


def covers(labels: Sequence[Interval], others: Sequence[Interval], recording: Recording) -> bool:
    """Whether `labels` say what `others` say, at every frame of the recording where those say anything."""
    if not others:
        return True
    actions = list({name_key(interval.action): interval.action for interval in others}.values())
    wanted = recording.frame_classes(others, actions)
    return bool((recording.frame_classes(labels, actions) == wanted)[wanted >= 0].all())


def with_file_labels(lab: Lab, labels: Mapping[str, Sequence[Interval]]) -> Lab:
    """With labels from a file, by recording name, as answers. Those made in the window stand over them."""

    def answered(recording: Recording) -> Recording:
        if not labels.get(recording.name):
            return recording
        return recording.with_answers([*labels[recording.name], *recording.answers.bouts, *recording.checks])

    return without_doubted_names(replace(lab, recordings=tuple(map(answered, lab.recordings)))) if labels else lab


def check_source_free(config: RunConfig) -> None:
    """Raises ConfigError if the method cannot adapt without the source data."""
    method = config.fit.model.method
    if method != "none" and not METHODS[method].load().source_free:
        raise ConfigError(f"{method} needs the source data. Without it, choose selftrain or adabn.")


def make_plan(lab: Lab, config: RunConfig, start: ModelSpec | None = None, earlier: Earlier | None = None) -> Plan:
    """Raises ConfigError for choices that do not suit the data, so a form can check them with it.

    Args:
        start: A model to adapt without any source.
        earlier: What an update goes on from. `lab` then needs only the people who are updated.
    """
    lab.check_people()
    target = config.evaluation.target
    people = lab.of(target) if target else lab.recordings
    originals = sorted(people, key=lambda recording: (recording.digest, recording.name))
    named = config.evaluation.sources
    source_people = {person for person in lab.subjects if not start and is_source(person, target, named)}
    targets = [
        _with_labels_as_answers(recording, config) if recording.subject in source_people else recording
        for recording in originals
    ]
    others = _OtherPeople([], [])
    if not earlier:
        _check_choices(lab, config)
        if target:
            others = _other_people(lab, config, source_people)
    notes: list[str] = []
    others, repeated, overlaps = _without_copies(others, targets, notes)

    # The shared models learn the labels of the run's people, unless there is something else to start from.
    teaching: dict[str, Recording] = {}
    if earlier:
        spec = earlier.spec
    elif start:
        check_source_free(config)
        _check_new_people(start, targets)
        spec = start
    else:
        if not others.sources:
            teaching = {item.name: _as_source(item, item.subject in source_people) for item in originals}
        spec = _design([*others.sources, *teaching.values()], config)

    spent = protocols.answered_frames(spec, targets, overlaps)
    if earlier and actions_of(targets):
        spent = list(map(np.logical_or, spent, _spent_earlier(targets, earlier, config)))
    personal_notes: dict[str, list[str]] = {}
    targets, splits = _split_people(targets, repeated, spent, spec, config, personal_notes)
    adaptation = _adaptation(targets, splits, config)
    labelled = earlier.sources if earlier else others.sources
    if teaching:
        # With the motion that adaptation has, so that nothing that is held out comes back through them.
        labelled = [replace(teaching[seen.name], poses=seen.poses) for seen in adaptation if seen.answers]
    helpers = others.helpers
    if _takes_helpers(config):
        helpers = [*helpers, *(_with_labels_as_answers(source, config) for source in others.sources)]
    plan = Plan(
        config,
        spec,
        source_free=start is not None,
        sources=labelled,
        targets=[_as_shown(item, original, source_people) for item, original in zip(targets, originals, strict=True)],
        splits=splits,
        adaptation=adaptation,
        helpers=list(map(as_target, helpers)),
        source_steps=_source_steps(labelled, spec, config.fit),
        notes=tuple(notes),
        personal_notes=personal_notes,
    )
    return plan if earlier else replace(plan, notes=(*notes, *_check_adaptation(plan)))


def _check_choices(lab: Lab, config: RunConfig) -> None:
    evaluation = config.evaluation
    for name in evaluation.sources:
        if not any(recording.standing_labels for recording in lab.of(name)):
            raise ConfigError(f"{name} has no labels, so it can be a target but not a source.")
    if evaluation.target_labels and not evaluation.target:
        raise ConfigError("A share of the target's labels needs a target.")
    if evaluation.refit and evaluation.sources and not evaluation.target:
        raise ConfigError("A refit needs a target. To adapt on everything at once, choose the transductive protocol.")


def _takes_helpers(config: RunConfig) -> bool:
    """The paper's methods know one target domain, which more people would blur."""
    return METHODS[config.fit.model.method].load().treats_people_apart


class _OtherPeople(NamedTuple):
    """The recordings of those who get no result."""

    sources: list[Recording]
    helpers: list[Recording]


def _other_people(lab: Lab, config: RunConfig, source_people: set[str]) -> _OtherPeople:
    target = lab.subject_named(config.evaluation.target)
    others = _OtherPeople([], [])
    for recording in lab.recordings:
        if recording.subject in source_people and recording.standing_labels:
            others.sources.append(recording)
        elif recording.subject != target and _takes_helpers(config) and not recording.labels:
            others.helpers.append(replace(recording, answers=Timeline(), checks=()))
    return others


def _without_copies(
    others: _OtherPeople, targets: Sequence[Recording], notes: list[str]
) -> tuple[_OtherPeople, list[np.ndarray], list[Overlap]]:
    """The others without their repeated motion; each target's repeated frames; and the overlaps among the targets."""

    def without(recordings: Sequence[Recording], masks: Sequence[np.ndarray]) -> list[Recording]:
        return [recording.hiding(mask) for recording, mask in zip(recordings, masks, strict=True) if not mask.all()]

    overlaps = find_overlaps([*others.sources, *targets, *others.helpers])
    repeated = protocols.repeated_frames(others.sources, targets, overlaps, others.helpers)
    notes += protocols.copy_note(repeated)
    first = len(others.sources)
    last = first + len(targets)
    others = _OtherPeople(without(others.sources, repeated[:first]), without(others.helpers, repeated[last:]))
    return others, repeated[first:last], protocols.overlaps_within(overlaps, first, last)


def _all_labels(source: Recording, config: RunConfig) -> tuple[Interval, ...]:
    return source.with_answers_as_labels().with_idle_time(config.fit.input.unlabelled_time).labels.bouts


def _with_labels_as_answers(source: Recording, config: RunConfig) -> Recording:
    return replace(source, labels=Timeline(), answers=Timeline(_all_labels(source, config)))


def _as_source(recording: Recording, with_data_labels: bool) -> Recording:
    return replace(recording if with_data_labels else recording.without_labels(), checks=())


def _as_shown(target: Recording, original: Recording, source_people: set[str]) -> Recording:
    """A source's labels from the data do not stand in their timeline, and a check inside one says nothing."""
    if original.subject not in source_people:
        return target
    checks = tuple(check for check in target.checks if not interval_at(target.answers.bouts, check.middle))
    return replace(target, answers=original.answers, checks=checks)


def _has_unlabelled_time(recording: Recording) -> bool:
    if not recording.answers:
        return True
    unlabelled = recording.tracked & ~recording.frame_mask(recording.answers.bouts)
    return bool(unlabelled.sum() > _LEAST_UNLABELLED_SECONDS * recording.rate)


def _design(labelled: Sequence[Recording], config: RunConfig) -> ModelSpec:
    labelled = sources.with_all_labels(labelled, config.fit)
    if len({name_key(action) for action in actions_of(labelled)}) < 2:
        where = "label some bouts in the window, give --labels FILE, or add recordings that have labels"
        if config.evaluation.target:
            where += f" of people other than {config.evaluation.target}"
        raise ConfigError(f"Training needs labels of at least two actions: {where}.")
    return sources.design_model(labelled, config.fit)


def _check_new_people(start: ModelSpec, targets: Sequence[Recording]) -> None:
    """Adapting a model to someone whose labels it has learned would flatter its scores."""
    unanswered = [replace(recording, answers=Timeline()) for recording in targets]
    masks = map(
        np.logical_or, protocols.trained_frames(start, targets), protocols.answered_frames(start, unanswered, [])
    )
    if known := [recording.subject for recording, mask in zip(targets, masks, strict=True) if mask.any()]:
        raise ConfigError(
            f"The model was trained on labelled recordings of {listed(known)}, who is not a new person. "
            "Choose someone else as the target."
        )


def _spent_earlier(targets: Sequence[Recording], earlier: Earlier, config: RunConfig) -> list[np.ndarray]:
    """The frames that an update cannot score: the models that it keeps were trained on them, against the protocol."""
    masks = protocols.trained_frames(earlier.spec, targets)
    if earlier.held_out is not None and config.evaluation.protocol != "transductive":
        for mask, recording in zip(masks, targets, strict=True):
            if recording.segments:
                mask |= ~mask_of(earlier.held_out.get(recording.digest, ()), len(recording))
    return masks


def _split_people(
    targets: list[Recording],
    repeated: list[np.ndarray],
    spent: list[np.ndarray],
    spec: ModelSpec,
    config: RunConfig,
    notes: dict[str, list[str]],
) -> tuple[list[Recording], list[Split]]:
    """`_split_person` for each person among the targets, in the targets' order."""
    places: dict[str, list[int]] = {}
    for place, recording in enumerate(targets):
        places.setdefault(recording.subject, []).append(place)
    found: dict[int, tuple[Recording, Split]] = {}
    for person in sorted(places, key=natural_key):
        chosen = places[person]
        told: list[str] = []
        masks = [repeated[place] for place in chosen], [spent[place] for place in chosen]
        pairs = _split_person([targets[place] for place in chosen], *masks, spec, config, told)
        found.update(zip(chosen, pairs, strict=True))
        notes[person] = told if config.evaluation.target else [f"{person}: {note}" for note in told]
    pairs = [found[place] for place in range(len(targets))]
    return [recording for recording, _ in pairs], [split for _, split in pairs]


def _split_person(
    recordings: list[Recording],
    repeated: list[np.ndarray],
    answered: list[np.ndarray],
    spec: ModelSpec,
    config: RunConfig,
    notes: list[str],
) -> list[tuple[Recording, Split]]:
    """One person's recordings, with any share of labels as answers, and splits that score nothing that is learned."""
    evaluation = config.evaluation
    recordings = _with_truth(recordings, answered, spec, config, notes)
    used = [place for place, mask in enumerate(repeated) if not mask.all()]
    spent = [repeated[place] | answered[place] for place in used]
    found = protocols.split_around([recordings[place] for place in used], spent, spec.window, evaluation.protocol)
    splits = [Split.uniform(recording, scored=False, hidden=True) for recording in recordings]
    for place, split in zip(used, found, strict=True):
        splits[place] = replace(split, scored=split.scored & ~repeated[place], hidden=split.hidden | repeated[place])
    if evaluation.target_labels:
        shares = protocols.labelled_share(recordings, splits, evaluation.target_labels, spec.window)
        recordings = [
            recording.with_answers([*share, *recording.answers.bouts, *recording.checks])
            for recording, share in zip(recordings, shares, strict=True)
        ]
    for recording, split, mask in zip(recordings, splits, answered, strict=True):
        learned = recording.frame_mask(recording.training_answers)
        split.hidden[learned] = False
        split.scored[learned | mask] = False
    if actions_of(recordings):
        if missed := protocols.unscored_actions(recordings, [split.scored for split in splits]):
            notes.append(f"Not scored, as all their time is learned from or adapted on: {', '.join(missed)}.")
        if unlabelled := sum(not recording.segments for recording in recordings):
            notes.append(f"{counted(unlabelled, 'recording')} without labels: adapted on, and not scored.")
    return list(zip(recordings, splits, strict=True))


def _with_truth(
    recordings: list[Recording], answered: list[np.ndarray], spec: ModelSpec, config: RunConfig, notes: list[str]
) -> list[Recording]:
    """With the labels to score, idle time included; with none if nothing can be scored."""
    if actions_of(recordings) and not actions_of(map(protocols.without_labels_on, recordings, answered)):
        notes.append("Not scored, as all the labels are learned from or adapted on.")
        return [recording.without_labels() for recording in recordings]
    taught = [answer.action for recording in recordings for answer in recording.training_answers]
    unknown = unknown_actions(recordings, [*spec.classes, *taught])
    if unknown and len(unknown) == len(set(actions_of(recordings)) - {OTHER}):
        # Then they may be no actions at all.
        notes.append(f"Not scored, as the model has no such class: {', '.join(unknown)}.")
        return [recording.without_labels() for recording in recordings]
    notes += unknown_note(unknown)
    return [recording.with_idle_time(config.fit.input.unlabelled_time) for recording in recordings]


def unknown_actions(recordings: Sequence[Recording], classes: Sequence[str]) -> list[str]:
    known = {name_key(action) for action in (*classes, OTHER)}
    return [action for action in actions_of(recordings) if name_key(action) not in known]


def unknown_note(unknown: Sequence[str]) -> list[str]:
    if not unknown:
        return []
    return [
        f"The model has no class for {', '.join(unknown)}. Timeline scores count that time as wrong; "
        "window scores leave it out."
    ]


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


def _source_steps(labelled: Sequence[Recording], spec: ModelSpec, config: FitConfig) -> int:
    windows = 0
    if config.training.epochs and labelled:
        prepared = sources.prepare_sources(sources.with_all_labels(labelled, config), spec)
        windows = int((sources.labels_of(prepared.training, prepared.recordings, spec.classes) >= 0).sum())
    return sources.source_steps(config, spec, windows)


def _check_adaptation(plan: Plan) -> list[str]:
    """A note, if there is nothing to adapt on."""
    evaluation = plan.config.evaluation
    if evaluation.target_labels and not any(recording.answers for recording in plan.adaptation):
        raise ConfigError(f"That share of {evaluation.target}'s labels covers no frame.")
    if plan.config.fit.model.method == "none":
        return []
    if not len(tile(plan.adaptation, plan.spec.window)):
        raise ConfigError(
            f"The recordings of {listed(plan.people)} are too few or too short for the {evaluation.protocol} protocol "
            "to both adapt and score. Choose transductive."
        )
    return [] if plan.unlabelled else ["Not adapted, as every recording is labelled throughout."]
