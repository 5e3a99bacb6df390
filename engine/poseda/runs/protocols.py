"""What is scored, and how it is kept from training: the protocols' splits, and the guard against copies.

Labels say which recordings are takes of one thing, and how finely a lone recording must be cut for every action to
be scored. No cut is ever placed at a label's edge, which would hand that edge to adaptation.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from poseda.core.frames import mask_of, runs_of
from poseda.core.recording import Recording
from poseda.core.spelling import natural_key
from poseda.core.text import counted
from poseda.core.timeline import OTHER, Interval, Origin
from poseda.errors import ConfigError
from poseda.learn.spec import Answered, ModelSpec
from poseda.prepare.copies import Overlap, seen_frames_of_each, sketched_overlaps
from poseda.prepare.windows import Windows, WindowShape, whole

# The paper takes its test windows from SRNN (Jain et al. 2016), which draws 50 frames of each take at 25 Hz.
_SRNN_SEED = 1234567890
_SRNN_RATE = 25.0
_SRNN_DRAWS = 50
# It draws a frame from 16 up to 150 before the end, and its window ends 50 frames later.
_SRNN_FIRST, _SRNN_TAIL, _SRNN_LEAD = 16, 150, 50
# Adaptation keeps this many frames clear of a test window.
_SRNN_MARGIN = 2
_SRNN_LONGEST_SECONDS = 2.6
# A lone recording is cut into at most so many blocks, each at least so many windows long.
_MOST_BLOCKS = 32
_BLOCK_WINDOWS = 2
# An action counts as on one side of a split if this share of its time is.
_FAIR_SHARE = 0.2
# Matching misses a copy's blurred ends, and with them a little of its motion.
_COPY_MARGIN_SECONDS = 0.5
# A recording with more than this share in common with another is a copy as a whole.
_WHOLE_SHARE = 0.7


@dataclass(frozen=True, eq=False)
class Split:
    """Which frames of one recording are scored, and which are hidden from adaptation."""

    scored: np.ndarray
    hidden: np.ndarray
    # The paper's test windows, which are scored in place of the regular ones.
    test_starts: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def uniform(cls, recording: Recording, scored: bool, hidden: bool) -> "Split":
        return cls(np.full(len(recording), scored), np.full(len(recording), hidden))

    def test_windows(self, recording: Recording, shape: WindowShape) -> Windows:
        starts = self.test_starts
        step = np.full(len(starts), shape.step(recording.rate))
        return Windows(
            np.zeros(len(starts), int), starts, step, starts, starts + step * (shape.frames - 1), shape.frames
        )


def split_target(recordings: Sequence[Recording], shape: WindowShape, protocol: str) -> list[Split]:
    """A split for each of one person's recordings."""
    takes: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index in sorted(range(len(recordings)), key=lambda index: natural_key(recordings[index].name)):
        takes[recordings[index].actions].append(index)
    takes.pop((), None)
    if protocol == "transductive" or not takes:
        return [Split.uniform(recording, scored=True, hidden=False) for recording in recordings]
    splits = [Split.uniform(recording, scored=False, hidden=False) for recording in recordings]
    for group in takes.values():
        members = [recordings[index] for index in group]
        for index, split in zip(group, (_paper if protocol == "paper" else _held_out)(members, shape), strict=True):
            splits[index] = split
    return splits


def split_around(
    recordings: Sequence[Recording], spent: Sequence[np.ndarray], shape: WindowShape, protocol: str
) -> list[Split]:
    """`spent` frames cannot be scored. They move the split only if it would otherwise leave an action unscored."""
    splits = split_target(recordings, shape, protocol)
    rest = list(map(without_labels_on, recordings, spent))

    def missed(candidate: list[Split]) -> int:
        return len(unscored_actions(rest, [split.scored for split in candidate]))

    return min(splits, split_target(rest, shape, protocol), key=missed) if missed(splits) else splits


def without_labels_on(recording: Recording, frames: np.ndarray) -> Recording:
    kept = [
        (start + first, start + last, action)
        for start, end, action in recording.segments
        for first, last in runs_of(~frames[start:end])
    ]
    return recording.with_segments(kept)


def _held_out(takes: Sequence[Recording], shape: WindowShape) -> list[Split]:
    if len(takes) == 1:
        return [_in_blocks(takes[0], shape)]
    return [Split.uniform(take, scored=bool(place % 2), hidden=bool(place % 2)) for place, take in enumerate(takes)]


def _in_blocks(recording: Recording, shape: WindowShape) -> Split:
    """Every other block of an even clock is scored: the fewest blocks that put each action on both sides."""
    span = whole(0, recording)
    window = shape.shown_seconds * recording.rate
    classes = recording.frame_classes(recording.labels.bouts, recording.actions) + 1
    frames = np.bincount(classes, minlength=len(recording.actions) + 1)[1:]
    divisible = frames >= 2 * _BLOCK_WINDOWS * window - 1

    def merit(split: Split) -> tuple[int, int]:
        scored, seen = (
            np.bincount(classes[side], minlength=len(frames) + 1)[1:] >= _FAIR_SHARE * frames
            for side in (split.scored, ~split.hidden)
        )
        return int(scored.sum()), int((scored & seen & divisible).sum())

    candidates = []
    windows = (span.end - span.start + 1) / window
    most_blocks = min(_MOST_BLOCKS, int(windows / _BLOCK_WINDOWS))
    if windows > 2 and not shape.whole_clips:
        # A short take is still halved, if each half holds a window.
        most_blocks = max(2, most_blocks)
    for blocks in range(2, most_blocks + 1):
        edges = np.linspace(span.start, span.end, blocks + 1).round().astype(int)
        block = edges[1] - edges[0]
        guard = round(min(window, block / 4 if blocks > 2 else block - window))
        for first in (1, 0):
            split = Split.uniform(recording, scored=False, hidden=False)
            for start, end in zip(edges[first::2], edges[first + 1 :: 2], strict=False):
                split.scored[start:end] = True
                split.hidden[max(0, start - guard) : end + guard] = True
            if merit(split) == (len(frames), divisible.sum()):
                return split
            candidates.append(split)
    return max(candidates, key=merit, default=Split.uniform(recording, scored=True, hidden=True))


def srnn_ends(lengths: Sequence[int]) -> np.ndarray:
    """Where test windows end (draws, takes), for one action's takes of these lengths at 25 Hz."""
    random = np.random.RandomState(_SRNN_SEED)
    draws = [[random.randint(_SRNN_FIRST, length - _SRNN_TAIL) for length in lengths] for _ in range(_SRNN_DRAWS)]
    return np.array(draws) + _SRNN_LEAD


def _paper(takes: Sequence[Recording], shape: WindowShape) -> list[Split]:
    if shape.seconds > _SRNN_LONGEST_SECONDS:
        raise ConfigError(
            f"The paper protocol's test frames leave room for windows of at most {_SRNN_LONGEST_SECONDS} s."
        )
    lengths = [int(np.ceil(take.seconds * _SRNN_RATE - 1e-6)) for take in takes]
    if min(lengths) <= _SRNN_FIRST + _SRNN_TAIL:
        short = takes[int(np.argmin(lengths))].name
        raise ConfigError(
            f"The paper protocol needs recordings of 7 s or more, and {short} is shorter. Choose held-out."
        )
    splits = []
    for take, ends in zip(takes, srnn_ends(lengths).T, strict=True):
        scale = take.rate / _SRNN_RATE
        reach = shape.step(take.rate) * (shape.frames - 1)
        starts = np.sort(ends) * scale - shape.seconds * take.rate
        margin = (_SRNN_MARGIN + 1) * scale - 1
        split = replace(Split.uniform(take, scored=False, hidden=False), test_starts=starts)
        for start in starts:
            split.scored[int(start) : int(np.ceil(start + reach)) + 1] = True
            split.hidden[max(0, int(start - margin)) : int(np.ceil(start + reach + margin)) + 1] = True
        splits.append(split)
    return splits


def labelled_share(
    recordings: Sequence[Recording], splits: Sequence[Split], share: float, shape: WindowShape
) -> list[list[Interval]]:
    """The first `share` of each action's adaptation frames, as someone labelling in order would do."""
    pieces: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
    for index in sorted(range(len(recordings)), key=lambda index: natural_key(recordings[index].name)):
        for start, end, action in recordings[index].segments:
            open_parts = runs_of(~splits[index].hidden[start:end])
            pieces[action] += [(index, start + first, start + last) for first, last in open_parts]
    answers: list[list[Interval]] = [[] for _ in recordings]
    for action, spans in pieces.items():
        left = round(share * sum(end - start for _, start, end in spans))
        for index, start, end in spans:
            if left > 0:
                last = end if shape.whole_clips else min(end, start + left)
                answers[index] += recordings[index].in_seconds([(start, last, action)], Origin.TYPED)
            left -= end - start
    return [sorted(layer) for layer in answers]


def unscored_actions(recordings: Sequence[Recording], scored: Sequence[np.ndarray]) -> list[str]:
    found: dict[str, bool] = defaultdict(bool)
    for recording, mask in zip(recordings, scored, strict=True):
        for start, end, action in recording.segments:
            found[action] |= bool(mask[start:end].any())
    return sorted((action for action, is_scored in found.items() if not is_scored and action != OTHER), key=natural_key)


def repeated_frames(
    sources: Sequence[Recording],
    targets: Sequence[Recording],
    overlaps: Sequence[Overlap],
    helpers: Sequence[Recording] = (),
) -> list[np.ndarray]:
    """For each source, target and helper in turn, the frames whose motion is used in another recording instead.

    Labelled recordings are preferred, then targets to sources and helpers, and then longer ones. A source's labels
    are no reason to leave a recording that is only adapted on.
    """
    recordings = [*sources, *targets, *helpers]
    first_target, first_helper = len(sources), len(sources) + len(targets)

    def rank(index: int) -> tuple[object, ...]:
        recording = recordings[index]
        labelled_seconds = sum(bout.seconds for bout in recording.standing_labels.bouts)
        return (
            not (recording.labels or recording.answers),
            not first_target <= index < first_helper,
            -round(labelled_seconds),
            -round(recording.seconds),
            natural_key(recording.name),
        )

    repeated = [np.zeros(len(recording), bool) for recording in recordings]
    for overlap in overlaps:
        kept, dropped = sorted((overlap.first, overlap.second), key=rank)
        if kept < first_target <= dropped:
            continue
        start, end = overlap.first_frames if dropped == overlap.first else overlap.second_frames
        margin = round(_COPY_MARGIN_SECONDS * recordings[dropped].rate)
        repeated[dropped][max(0, start - margin) : end + margin] = True
    for mask in repeated:
        if mask.mean() > _WHOLE_SHARE:
            mask[:] = True
    return repeated


def copy_note(repeated: Sequence[np.ndarray]) -> list[str]:
    if copies := sum(bool(mask.any()) for mask in repeated):
        return [f"{counted(copies, 'recording')} repeated another's motion, which is used only once."]
    return []


def overlaps_within(overlaps: Sequence[Overlap], start: int, end: int) -> list[Overlap]:
    """Those among the recordings from `start` up to `end`, numbered from zero."""
    kept = [overlap for overlap in overlaps if start <= overlap.first and overlap.second < end]
    return [overlap._replace(first=overlap.first - start, second=overlap.second - start) for overlap in kept]


def trained_frames(spec: ModelSpec, recordings: Sequence[Recording]) -> list[np.ndarray]:
    """For each recording, the frames that are of a recording whose labels from the data trained this model."""
    seen = seen_frames_of_each(spec.sketch, recordings)
    masks = [mask_of(spans, len(recording)) for spans, recording in zip(seen, recordings, strict=True)]
    for mask, recording in zip(masks, recordings, strict=True):
        if recording.digest in spec.trained_on or mask.mean() > _WHOLE_SHARE:
            mask[:] = True
    return masks


def answered_frames(spec: ModelSpec, recordings: Sequence[Recording], overlaps: Sequence[Overlap]) -> list[np.ndarray]:
    """The frames with answers, now or when the model was fitted, and their copies. No score may count them.

    An answer of no action takes the data's label away, and so is one of them.
    """
    answered = [
        recording.frame_mask([*recording.answers.bouts, *recording.training_answers, *spec.learned_answers(recording)])
        for recording in recordings
    ]
    masks = [mask.copy() for mask in answered]
    for index, start, end in (*_copied_spans(answered, overlaps), *_answers_in_copies(spec, recordings)):
        masks[index][start:end] = True
    return masks


def _copied_spans(masks: Sequence[np.ndarray], overlaps: Sequence[Overlap]) -> Iterator[tuple[int, int, int]]:
    """The recording, start and end of each span that is the same motion as another recording's marked frames."""
    for first, first_frames, second, second_frames in overlaps:
        for original, frames, copy, copy_frames in (
            (first, first_frames, second, second_frames),
            (second, second_frames, first, first_frames),
        ):
            for start, end in np.interp(runs_of(masks[original]), frames, copy_frames).reshape(-1, 2):
                # Runs outside the overlap shrink to one of its ends.
                if start < end:
                    yield copy, int(start), int(np.ceil(end))


def _answers_in_copies(spec: ModelSpec, recordings: Sequence[Recording]) -> Iterator[tuple[int, int, int]]:
    """Where labelled recordings repeat the motion of answers that the model learned from another file."""
    labelled = {index: recording for index, recording in enumerate(recordings) if recording.segments}
    if not labelled:
        return
    stretches = [(answered, first) for answered in spec.answered for first, _ in answered.stretches]
    sketch = np.frombuffer(b"".join(answered.sketch for answered in spec.answered), np.uint8)
    for index, (low, high), number, (begin, finish) in sketched_overlaps(sketch, labelled):
        answered, first = stretches[number]
        if answered.is_about(recordings[index]):
            continue
        scale = (high - low) / (finish - begin)
        margin = _COPY_MARGIN_SECONDS * recordings[index].rate
        spans = low + scale * (np.array([answer[:2] for answer in answered.answers]) - first - begin)
        for start, end in spans.clip(max(0, low - margin), high + margin):
            if start < end:
                yield index, int(start), int(np.ceil(end))


def with_hidden_context(spec: ModelSpec, recordings: Sequence[Recording]) -> ModelSpec:
    """With its answers sketched from these whole recordings.

    Fitting sees nothing of what is held out around an answer, but copies are known by that motion too.
    """

    def sketched(answered: Answered) -> Answered:
        for recording in recordings:
            if answered.is_about(recording):
                return Answered.of(recording, answered.intervals(recording.rate))
        return answered

    return replace(spec, answered=tuple(dict.fromkeys(map(sketched, spec.answered))))
