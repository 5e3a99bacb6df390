"""Labelled recordings made ready to learn from: on one skeleton, cut into windows, and some kept for validation."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from poseda.catalog import BACKBONES
from poseda.config import AUTO, FitConfig
from poseda.core.recording import Recording, actions_of
from poseda.core.timeline import OTHER, Interval
from poseda.errors import ConfigError
from poseda.learn.recipe import Recipe
from poseda.learn.spec import ModelSpec
from poseda.prepare.retarget import Body
from poseda.prepare.windows import TABLE_STRIDE_SECONDS, Span, Windows, WindowShape, at_centres, tile, whole

# A per-frame network's ticks of context to each side.
_REACH = 64
# A window backbone takes clips under this long whole, as so many frames, and otherwise slides a window.
_SHORT_CLIP_SECONDS, _CLIP_FRAMES = 5.0, 32
_WINDOW_SECONDS, _WINDOW_RATE, _MOST_WINDOW_FRAMES = 2.0, 25, 25
# If a quarter of the actions usually last under the first of these, the model is asked every 0.1 s; if under the
# second, every 0.05 s. A per-frame network is never asked less often than every 0.1 s.
_BRIEF_SECONDS, _FLEETING_SECONDS = 4.0, 0.5
_BRIEF_TICKS, _FLEETING_TICKS = 5, 10
# Labels of one action that are less than this far apart are one bout.
_NEIGHBOUR_SECONDS = 0.3
# The paper's loader starts a training window at every frame, at 25 Hz.
_TRAINING_STRIDE_SECONDS = 0.04
# Validation takes this share of a recording that is at least so many windows long,
_VALIDATION_SHARE, _LONG_WINDOWS = 0.08, 5
# but of only one in three that hold several actions; and of short ones, the sixth of each 25 of an action.
_UNCUT_EVERY, _SHORT_EVERY, _SHORT_PLACE = 3, 25, 6
# Validation never takes more than this share of an action.
_MOST_WITHHELD = 0.25
_GOLDEN_RATIO = 0.618
# Source training takes this many steps for a second of labels, and more with the cube root of their time.
_STEPS_FOR_ONE_SECOND, _FEWEST_STEPS, _MOST_STEPS = 90, 400, 2000


@dataclass(frozen=True, eq=False)
class Sources:
    # On the model's skeleton, with all their labels as `segments`.
    recordings: list[Recording]
    training: Windows
    validation: Windows


def labels_of(windows: Windows, recordings: Sequence[Recording], classes: Sequence[str]) -> np.ndarray:
    """The class at each window's centre; -1 where there is none, a gap, or an action outside `classes`."""
    by_frame = [np.where(item.tracked, item.frame_classes(item.labels.bouts, classes), -1) for item in recordings]
    return at_centres(windows, by_frame).astype(int)


def states_of(windows: Windows, recordings: Sequence[Recording], spec: ModelSpec) -> np.ndarray:
    """The state at each window's centre, or -1 as in `labels_of`. A bout's phases share its time equally."""
    by_frame = []
    for recording in recordings:
        progress = np.zeros(len(recording), np.float32)
        for start, end, _ in recording.in_frames(_bouts(recording)):
            progress[start:end] = np.linspace(0, 1, len(progress[start:end]), endpoint=False)
        by_frame.append(progress)
    labels, phases = labels_of(windows, recordings, spec.classes), np.array(spec.phases)
    states = (phases.cumsum() - phases)[labels] + (at_centres(windows, by_frame) * phases[labels]).astype(int)
    return np.where(labels >= 0, states, -1)


def bout_lengths(recordings: Sequence[Recording]) -> dict[str, list[float]]:
    """Seconds, by action in lower case."""
    lengths = defaultdict(list)
    for recording in recordings:
        for bout in _bouts(recording):
            lengths[bout.action.casefold()].append(bout.seconds)
    return lengths


def _bouts(recording: Recording) -> list[Interval]:
    """Its labels, with neighbours of one action made one."""
    bouts: list[Interval] = []
    for label in recording.labels.bouts:
        if bouts and bouts[-1].action == label.action and label.start - bouts[-1].end < _NEIGHBOUR_SECONDS:
            bouts[-1] = bouts[-1]._replace(end=label.end)
        else:
            bouts.append(label)
    return bouts


def choose_window(backbone: str, config: FitConfig, recordings: Sequence[Recording]) -> WindowShape:
    """What the backbone sees, and how often it is asked. Settings that the user gave stand."""
    medians = [np.median(lengths) for action, lengths in bout_lengths(recordings).items() if action != OTHER]
    brief_seconds = float(np.quantile(medians, 0.25))
    ticks = _FLEETING_TICKS if brief_seconds < _FLEETING_SECONDS else _BRIEF_TICKS
    seconds, frames = config.input.window_seconds, config.input.window_frames
    if BACKBONES[backbone].load().per_frame:
        tick = TABLE_STRIDE_SECONDS / ticks
        if seconds:
            frames = max(round(seconds / tick), 4)
        frames = frames // 2 * 2 + 1 if frames else 2 * _REACH + 1
        return WindowShape(frames, round(frames * tick, 3), per_frame=True, ticks=ticks)
    typical = float(np.median([recording.seconds for recording in recordings]))
    if not seconds and typical < _SHORT_CLIP_SECONDS:
        return WindowShape(frames or _CLIP_FRAMES, round(typical, 2), whole_clips=True)
    seconds = seconds or _WINDOW_SECONDS
    frames = frames or int(np.clip(round(_WINDOW_RATE * seconds), 4, _MOST_WINDOW_FRAMES))
    return WindowShape(frames, seconds, ticks=ticks if brief_seconds < _BRIEF_SECONDS else 1)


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
    backbone = "dilated" if config.model.backbone == AUTO else config.model.backbone
    shape, recipe = choose_window(backbone, config, recordings), Recipe()
    by_class = [lengths[action.casefold()] for action in classes]
    moderation = _moderation(by_class)
    bout_seconds = (moderation * [np.median(bouts) for bouts in by_class]).tolist()
    phases = [
        recipe.phases if shape.per_frame and action != OTHER and usual <= recipe.longest_phased_seconds else 1
        for action, usual in zip(classes, bout_seconds, strict=True)
    ]
    seconds = moderation * [sum(bouts) for bouts in by_class]
    return ModelSpec(
        classes=tuple(classes),
        bout_seconds=tuple(bout_seconds),
        shares=tuple((seconds / seconds.sum()).tolist()),
        body=body,
        window=shape,
        input=config.input.input,
        backbone=backbone,
        backbone_settings=asdict(config.backbone_settings),
        mirror=config.input.mirror != "off" and body.skeleton.mirror is not None,
        shuffle_joints=config.input.shuffle_joints,
        synthetic=False,
        phases=tuple(phases),
        labelled_seconds=float(seconds.sum()),
        recipe=recipe,
    )


def _moderation(by_class: Sequence[Sequence[float]]) -> np.ndarray:
    """(classes,): what to multiply the lengths of bouts by.

    One bout says little about how long an action lasts, so it is moved toward the usual length, by at most twice.
    """
    medians, counts = np.array([np.median(bouts) for bouts in by_class]), np.array(list(map(len, by_class)))
    return np.clip(np.median(medians) / medians, 0.5, 2) ** (1 / counts**2)


def prepare_sources(recordings: Sequence[Recording], spec: ModelSpec) -> Sources:
    """From `with_all_labels`' recordings."""
    adopted, shape = [spec.body.adopt(recording) for recording in recordings], spec.window
    training, validation = _split(adopted, shape, spec.classes)
    windows = tile(adopted, shape, _TRAINING_STRIDE_SECONDS, training)
    if not (labels_of(windows, adopted, spec.classes) >= 0).any():
        raise ConfigError("No source window has a label at its centre. Shorten the window.")
    return Sources(adopted, windows, tile(adopted, shape, spans=validation))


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
    allowance = _MOST_WITHHELD * sum(np.bincount(labels, minlength=len(classes) + 1) for labels in by_frame)
    seen: Counter[tuple[str, ...]] = Counter()
    for index, recording in enumerate(recordings):
        span, kind = whole(index, recording), recording.actions if len(recording.actions) == 1 else ()
        seen[kind] += 1
        withheld = _withheld(span, recording, shape, seen[kind])
        # Sparse labels are too few to spare.
        if withheld and by_frame[index].astype(bool).mean() > 0.5:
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


def source_steps(config: FitConfig, spec: ModelSpec, training_windows: int = 0) -> int:
    """`training_windows` counts the labelled ones, and is needed only if the settings ask for epochs."""
    if config.training.steps:
        return config.training.steps
    if config.training.epochs and training_windows:
        return config.training.epochs * epoch_steps(config, training_windows)
    steps = round(_STEPS_FOR_ONE_SECOND * spec.labelled_seconds ** (1 / 3), -1)
    return int(np.clip(steps, _FEWEST_STEPS, _MOST_STEPS))


def epoch_steps(config: FitConfig, training_windows: int) -> int:
    return max(1, training_windows // config.training.batch_size)
