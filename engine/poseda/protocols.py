"""Which frames train, validate, adapt and score."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from poseda.config import RunConfig
from poseda.data.recording import Dataset, Recording, natural_key, runs_of
from poseda.errors import ConfigError
from poseda.windows import SCORING_STRIDE_SECONDS, Span, Windows, WindowShape, tile, whole

_VALIDATION_SHARE = 0.08
_SRNN_SEED, _SRNN_RATE, _SRNN_DRAWS, _SRNN_MARGIN = 1234567890, 25.0, 50, 2


@dataclass(frozen=True, eq=False)
class TargetSplit:
    adapt: list[Span]
    scored: Windows


def choose_recordings(
    dataset: Dataset, config: RunConfig, source_free: bool = False
) -> tuple[list[Recording], list[Recording]]:
    """The sources' and the target's recordings, each motion once.

    They are ordered by content, so no file name can reach the weights.
    """
    if not config.target:
        raise ConfigError("Choose a target: the person to adapt to.")
    target = dataset.subject_named(config.target)
    own = {recording.digest: recording for recording in reversed(dataset.of(target))}
    targets = [own[digest] for digest in sorted(own)]
    if source_free:
        return [], targets
    names = [dataset.subject_named(name) for name in config.sources] or [
        name for name in dataset.subjects if name != target
    ]
    labelled = {item.digest: item for item in reversed(dataset.of(*names)) if item.segments and item.digest not in own}
    for name in names if config.sources else ():
        if not any(item.segments for item in dataset.of(name)):
            raise ConfigError(f"{name} has no labels, so it can be a target but not a source.")
    if len({action for recording in labelled.values() for action in recording.actions}) < 2:
        raise ConfigError(
            "Training needs labelled recordings of at least two actions from people other than the target."
        )
    return [labelled[digest] for digest in sorted(labelled)], targets


def split_source(recordings: Sequence[Recording], shape: WindowShape) -> tuple[list[Span], list[Span]]:
    """Training and validation spans: the end of each long recording, and a share of the short ones."""
    training, validation = [], []
    short_ones: dict[tuple[str, ...], int] = defaultdict(int)
    for index, recording in enumerate(recordings):
        span = whole(index, recording)
        window = int(shape.seconds * recording.rate) + 1
        if span.end - span.start >= 5 * window:
            cut = span.end - max(window, int(_VALIDATION_SHARE * (span.end - span.start)))
            training.append(span._replace(end=cut))
            validation.append(span._replace(start=cut))
        else:
            short_ones[recording.actions] += 1
            (validation if short_ones[recording.actions] % 25 == 6 else training).append(span)
    return training, validation


def split_target(
    recordings: Sequence[Recording], first: int, classes: Sequence[str], shape: WindowShape, protocol: str
) -> TargetSplit:
    """Split `recordings[first:]`. Labels say which recordings are takes of one thing, and no more."""
    spans = [whole(index, recordings[index]) for index in range(first, len(recordings))]
    takes: dict[tuple[str, ...], list[Span]] = defaultdict(list)
    known = {action.casefold() for action in classes}
    for span in sorted(spans, key=lambda span: natural_key(recordings[span.recording].name)):
        # A name that the model has no class for cannot be scored, and may be no action at all.
        takes[tuple(name for name in recordings[span.recording].actions if name.casefold() in known)].append(span)
    unlabelled = takes.pop((), [])
    if protocol == "transductive" or not takes:
        return TargetSplit(spans, tile(spans, recordings, shape, SCORING_STRIDE_SECONDS))
    split = (_paper if protocol == "paper" else _held_out)(list(takes.values()), recordings, shape)
    return TargetSplit(sorted(split.adapt + unlabelled), split.scored)


def _held_out(groups: list[list[Span]], recordings: Sequence[Recording], shape: WindowShape) -> TargetSplit:
    adapt, scored = [], []
    for takes in groups:
        span = takes[0]
        window = int(shape.seconds * recordings[span.recording].rate) + 1
        if len(takes) > 1:
            adapt += takes[0::2]
            scored += takes[1::2]
        elif span.end - span.start >= 4 * window:
            middle = (span.start + span.end - window) // 2
            adapt.append(span._replace(end=middle))
            scored.append(span._replace(start=middle + window))
        else:
            scored.append(span)
    return TargetSplit(adapt, tile(sorted(scored), recordings, shape, SCORING_STRIDE_SECONDS))


def srnn_ends(lengths: Sequence[int]) -> np.ndarray:
    """Where test windows end (draws, takes), for one action's takes of these lengths at 25 Hz."""
    random = np.random.RandomState(_SRNN_SEED)
    return np.array([[random.randint(16, length - 150) + 50 for length in lengths] for _ in range(_SRNN_DRAWS)])


def _paper(groups: list[list[Span]], recordings: Sequence[Recording], shape: WindowShape) -> TargetSplit:
    if shape.seconds > 2.6:
        raise ConfigError("The paper protocol's test frames leave room for windows of at most 2.6 s.")
    adapt, rows = [], []
    for takes in groups:
        members = [recordings[span.recording] for span in takes]
        lengths = [int(np.ceil(member.seconds * _SRNN_RATE - 1e-6)) for member in members]
        if min(lengths) <= 166:
            short = members[int(np.argmin(lengths))].name
            raise ConfigError(
                f"The paper protocol needs recordings of 7 s or more, and {short} is shorter. Choose held-out."
            )
        for span, member, ends in zip(takes, members, srnn_ends(lengths).T, strict=True):
            scale, step = member.rate / _SRNN_RATE, shape.step(member.rate)
            clear = np.ones(len(member), bool)
            for start in np.sort(ends) * scale - shape.seconds * member.rate:
                last = start + step * (shape.frames - 1)
                rows.append((span.recording, start, step, start, last))
                margin = (_SRNN_MARGIN + 1) * scale - 1
                clear[max(0, int(start - margin)) : int(np.ceil(last + margin)) + 1] = False
            adapt += [Span(span.recording, start, end) for start, end in runs_of(clear)]
    index, starts, steps, lows, highs = np.array(sorted(rows)).T
    return TargetSplit(adapt, Windows(index.astype(int), starts, steps, lows, highs, shape.frames))


def labelled_share(
    spans: Sequence[Span], recordings: Sequence[Recording], share: float, shape: WindowShape
) -> list[Span]:
    """The first `share` of each action's adaptation frames, as someone labelling in order would do."""
    by_action: dict[tuple[str, ...], list[Span]] = defaultdict(list)
    for span in spans:
        by_action[recordings[span.recording].actions].append(span)
    chosen = []
    for own in by_action.values():
        left = round(share * sum(span.end - span.start for span in own))
        for span in own:
            if left > 0:
                chosen.append(span if shape.whole_clips else span._replace(end=min(span.end, span.start + left)))
            left -= span.end - span.start
    return sorted(chosen)
