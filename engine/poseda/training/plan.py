"""A run's data, split and cut into windows. It needs no torch, so the form can check its choices with it."""

import math
from dataclasses import dataclass

import numpy as np

from poseda import protocols
from poseda.catalog import METHODS
from poseda.config import RunConfig
from poseda.data.recording import Dataset, Recording, actions_of
from poseda.data.retarget import Body
from poseda.errors import ConfigError
from poseda.windows import SCORING_STRIDE_SECONDS, Windows, WindowShape, labels_of, tile

# The paper's loader starts a training window at every frame, at 25 Hz.
_TRAINING_STRIDE_SECONDS = 0.04


@dataclass(frozen=True)
class Vocabulary:
    """What a saved model fixes, and a new one takes from its sources."""

    classes: tuple[str, ...]
    body: Body
    shape: WindowShape


@dataclass(frozen=True, eq=False)
class Plan:
    config: RunConfig
    vocabulary: Vocabulary
    # The sources' first, then the target's; all on the model's skeleton.
    recordings: list[Recording]
    source_count: int
    training: Windows
    validation: Windows
    adaptation: Windows
    # The part of the target whose labels the user chose to train on.
    supervision: Windows
    scored: Windows
    notes: tuple[str, ...]

    def labels(self, windows: Windows) -> np.ndarray:
        return labels_of(windows, self.recordings, self.vocabulary.classes)

    @property
    def steps(self) -> int:
        by_actions = min(max(100 * len(self.vocabulary.classes), 500), 1500)
        return self.config.steps or self.config.epochs * self.steps_per_epoch or by_actions

    @property
    def steps_per_epoch(self) -> int:
        return max(1, len(self.training) // self.config.batch_size)

    @property
    def adapt_steps(self) -> int:
        return self.config.adapt_steps or math.ceil(METHODS[self.config.method].step_share * self.steps)


def make_plan(dataset: Dataset, config: RunConfig, saved: Vocabulary | None = None) -> Plan:
    """With `saved`, the plan adapts that model without any source."""
    sources, targets = protocols.choose_recordings(dataset, config, source_free=saved is not None)
    vocabulary = saved or Vocabulary(tuple(actions_of(sources)), Body.fit(sources), WindowShape.choose(config, sources))
    classes, shape = vocabulary.classes, vocabulary.shape
    recordings = [vocabulary.body.adopt(recording) for recording in sources + targets]

    def labelled(windows: Windows) -> Windows:
        return windows[labels_of(windows, recordings, classes) >= 0]

    training, validation = protocols.split_source(recordings[: len(sources)], shape)
    split = protocols.split_target(recordings, len(sources), classes, shape, config.protocol)
    supervised = protocols.labelled_share(split.adapt, recordings, config.target_labels, shape)
    plan = Plan(
        config,
        vocabulary,
        recordings,
        len(sources),
        labelled(tile(training, recordings, shape, _TRAINING_STRIDE_SECONDS)),
        labelled(tile(validation, recordings, shape, SCORING_STRIDE_SECONDS)),
        tile(split.adapt, recordings, shape, shape.adaptation_stride),
        labelled(tile(supervised, recordings, shape, _TRAINING_STRIDE_SECONDS)),
        split.scored,
        _notes(sources + targets, targets, vocabulary),
    )
    _check(plan)
    return plan


def _check(plan: Plan) -> None:
    config = plan.config
    if plan.source_count and not len(plan.training):
        raise ConfigError("No source window has a label at its centre. Shorten the window.")
    if not len(plan.scored) or (config.method != "none" and not len(plan.adaptation)):
        raise ConfigError(
            f"{config.target}'s recordings are too few or too short for the {config.protocol} protocol to "
            "both adapt and score. Choose transductive."
        )
    if config.target_labels and not len(plan.supervision):
        raise ConfigError(f"That share of {config.target}'s labels covers no whole window.")
    if config.mirror == "on" and plan.vocabulary.body.skeleton.mirror is None:
        raise ConfigError("Mirroring needs joints named left and right in pairs.")


def _notes(used: list[Recording], targets: list[Recording], vocabulary: Vocabulary) -> tuple[str, ...]:
    shape, skeleton, notes = vocabulary.shape, vocabulary.body.skeleton, []
    known = {action.casefold() for action in vocabulary.classes}
    if unknown := [action for action in actions_of(targets) if action.casefold() not in known]:
        notes.append(f"Not scored, as the model has no such class: {', '.join(unknown)}.")
    if short := sum(recording.seconds < shape.seconds for recording in used) * (not shape.whole_clips):
        notes.append(f"Recordings shorter than a window, and stretched to fill one: {short}.")
    if mapped := sum(recording.skeleton.names != skeleton.names for recording in used):
        notes.append(f"Recordings with other joints, mapped onto the model's skeleton: {mapped}.")
    if not skeleton.is_named:
        notes.append("The joints have no names: they are matched by position, and facing direction is not removed.")
    return tuple(notes)
