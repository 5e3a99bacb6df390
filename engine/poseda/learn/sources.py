"""Labelled recordings made ready to learn from: on one skeleton, cut into windows, and some kept for validation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from poseda.config import FitConfig
from poseda.core.recording import Recording, actions_of
from poseda.core.timeline import OTHER
from poseda.errors import ConfigError
from poseda.learn.spec import ModelSpec
from poseda.learn.timescale import bout_lengths, choose_network
from poseda.prepare.retarget import Body
from poseda.prepare.windows import Span, Windows, WindowShape, at_centres, tile, whole

# The paper's loader starts a training window at every frame, at 25 Hz.
_TRAINING_STRIDE_SECONDS = 0.04
# Validation takes this share of a recording that is at least so many windows long,
_VALIDATION_SHARE, _LONG_WINDOWS = 0.08, 5
# but of only one in three that hold several actions; and of short ones, the sixth of each 25 of an action.
_UNCUT_EVERY, _SHORT_EVERY, _SHORT_PLACE = 3, 25, 6
# Validation never takes more than this share of an action.
_MOST_WITHHELD = 0.25
_GOLDEN_RATIO = 0.618
_STEPS_PER_ACTION, _FEWEST_STEPS, _MOST_STEPS = 100, 500, 1500


@dataclass(frozen=True, eq=False)
class Sources:
    # On the model's skeleton, with all their labels as `segments`.
    recordings: list[Recording]
    training: Windows
    validation: Windows
    notes: list[str]


def labels_of(windows: Windows, recordings: Sequence[Recording], classes: Sequence[str]) -> np.ndarray:
    """The class at each window's centre; -1 where there is none, a gap, or an action outside `classes`."""
    by_frame = [np.where(item.tracked, item.frame_classes(item.labels.bouts, classes), -1) for item in recordings]
    return at_centres(windows, by_frame).astype(int)


def with_all_labels(labelled: Sequence[Recording], config: FitConfig) -> list[Recording]:
    """Those that have any. They are ordered by content, so that no file name can reach the weights."""
    merged = [item.with_answers_as_labels().with_idle_time(config.input.unlabelled_time) for item in labelled]
    return sorted((item for item in merged if item.segments), key=lambda item: (item.digest, item.segments))


def design_model(recordings: Sequence[Recording], config: FitConfig) -> ModelSpec:
    """From `with_all_labels`' recordings."""
    spellings = {action.casefold(): action for action in reversed(actions_of(recordings))}
    classes = [*reversed(spellings.values())]
    classes.sort(key=lambda action: action == OTHER)
    if len(classes) < 2:
        raise ConfigError("Training needs labels of at least two actions.")
    body, lengths = Body.fit(recordings), bout_lengths(recordings)
    if config.input.mirror == "on" and body.skeleton.mirror is None:
        raise ConfigError("Mirroring needs joints named left and right in pairs.")
    backbone, shape = choose_network(config, recordings)
    seconds = np.array([sum(lengths[action.casefold()]) for action in classes])
    return ModelSpec(
        classes=tuple(classes),
        bout_seconds=tuple(float(np.median(lengths[action.casefold()])) for action in classes),
        shares=tuple((seconds / seconds.sum()).tolist()),
        body=body,
        window=shape,
        input=config.input.input,
        backbone=backbone,
        backbone_settings=asdict(config.backbone_settings),
        mirror=config.input.mirror != "off" and body.skeleton.mirror is not None,
        shuffle_joints=config.input.shuffle_joints,
        synthetic=False,
    )


def prepare_sources(recordings: Sequence[Recording], spec: ModelSpec) -> Sources:
    """From `with_all_labels`' recordings."""
    adopted, shape = [spec.body.adopt(recording) for recording in recordings], spec.window
    training, validation = _split(adopted, shape, spec.classes)
    windows = tile(adopted, shape, _TRAINING_STRIDE_SECONDS, training)
    if not (labels_of(windows, adopted, spec.classes) >= 0).any():
        raise ConfigError("No source window has a label at its centre. Shorten the window.")
    return Sources(adopted, windows, tile(adopted, shape, spans=validation), notes_on(recordings, spec))


def notes_on(recordings: Sequence[Recording], spec: ModelSpec) -> list[str]:
    shape, skeleton, notes = spec.window, spec.body.skeleton, []
    short = sum(recording.seconds < shape.seconds for recording in recordings)
    if short and not (shape.whole_clips or shape.per_frame):
        notes.append(f"Recordings shorter than a window, and stretched to fill one: {short}.")
    if mapped := sum(recording.skeleton.names != skeleton.names for recording in recordings):
        notes.append(f"Recordings with other joints, mapped onto the model's skeleton: {mapped}.")
    if not skeleton.is_named:
        notes.append("The joints have no names: they are matched by position, and facing direction is not removed.")
    return notes


def _split(
    recordings: Sequence[Recording], shape: WindowShape, classes: Sequence[str]
) -> tuple[list[Span], list[Span]]:
    """Training and validation spans."""
    training, validation = [], []
    by_frame = [item.frame_classes(item.labels.bouts, classes) + 1 for item in recordings]
    allowance = _MOST_WITHHELD * sum(np.bincount(own, minlength=len(classes) + 1) for own in by_frame)
    seen: Counter[tuple[str, ...]] = Counter()
    for index, recording in enumerate(recordings):
        span, kind = whole(index, recording), recording.actions if len(recording.actions) == 1 else ()
        seen[kind] += 1
        withheld = _withheld(span, recording, shape, seen[kind])
        if withheld:
            taken = np.bincount(by_frame[index][withheld.start : withheld.end], minlength=len(classes) + 1)
            if (taken <= allowance)[1:].all():
                allowance -= taken
                validation.append(withheld)
                rest = (span._replace(end=withheld.start), span._replace(start=withheld.end))
                training += [part for part in rest if part.start < part.end]
                continue
        training.append(span)
    return training, validation


def _withheld(span: Span, recording: Recording, shape: WindowShape, number: int) -> Span | None:
    """`number` counts the recordings of its kind."""
    frames, window = span.end - span.start, int(shape.shown_seconds * recording.rate) + 1
    if frames < _LONG_WINDOWS * window:
        return span if number % _SHORT_EVERY == _SHORT_PLACE else None
    length = max(window, int(_VALIDATION_SHARE * frames))
    if len(recording.actions) == 1:
        return span._replace(start=span.end - length)
    if number % _UNCUT_EVERY != 2:
        return None
    # From another place in each, or a script's last action would never be trained on.
    start = span.start + window + int(number * _GOLDEN_RATIO % 1 * (frames - length - 2 * window))
    return Span(span.recording, start, start + length)


def source_steps(config: FitConfig, classes: Sequence[str], training_windows: int = 0) -> int:
    by_actions = min(max(_STEPS_PER_ACTION * len(set(classes) - {OTHER}), _FEWEST_STEPS), _MOST_STEPS)
    by_epochs = config.training.epochs * epoch_steps(config, training_windows) if training_windows else 0
    return config.training.steps or by_epochs or by_actions


def epoch_steps(config: FitConfig, training_windows: int) -> int:
    return max(1, training_windows // config.training.batch_size)
