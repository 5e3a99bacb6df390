"""Which of the target's frames are scored, and which are kept from adaptation.

Labels say which recordings are takes of one thing, and how finely a lone recording must be cut for every action to
be scored. No cut is ever placed at a label's edge, which would hand that edge to adaptation.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from poseda.core.frames import runs_of
from poseda.core.recording import Recording
from poseda.core.spelling import natural_key
from poseda.core.timeline import OTHER, Interval, Origin
from poseda.errors import ConfigError
from poseda.prepare.windows import Windows, WindowShape, whole

_SRNN_SEED, _SRNN_RATE, _SRNN_DRAWS, _SRNN_MARGIN = 1234567890, 25.0, 50, 2
# SRNN draws a frame from 16 up to 150 before the end, and its window ends 50 frames later.
_SRNN_FIRST, _SRNN_TAIL, _SRNN_LEAD = 16, 150, 50
_SRNN_LONGEST_SECONDS = 2.6
# A lone recording is cut into at most so many blocks, each at least so many windows long.
_MOST_BLOCKS, _BLOCK_WINDOWS = 32, 2
# An action counts as on one side of a split if this share of its time is.
_FAIR_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Split:
    """Of one recording, with a value for each frame."""

    scored: np.ndarray
    hidden: np.ndarray
    # The paper's test windows, which are scored in place of the regular ones.
    test_starts: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def uniform(cls, recording: Recording, scored: bool, hidden: bool) -> "Split":
        return cls(np.full(len(recording), scored), np.full(len(recording), hidden))

    def test_windows(self, recording: Recording, shape: WindowShape) -> Windows:
        starts, step = self.test_starts, np.full(len(self.test_starts), shape.step(recording.rate))
        return Windows(
            np.zeros(len(starts), int), starts, step, starts, starts + step * (shape.frames - 1), shape.frames
        )


def split_target(recordings: Sequence[Recording], shape: WindowShape, protocol: str) -> list[Split]:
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
    splits, rest = split_target(recordings, shape, protocol), list(map(without_labels_on, recordings, spent))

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
    span, window = whole(0, recording), shape.shown_seconds * recording.rate
    classes = recording.frame_classes(recording.labels.bouts, recording.actions) + 1
    frames = np.bincount(classes, minlength=len(recording.actions) + 1)[1:]
    divisible = frames >= 2 * _BLOCK_WINDOWS * window - 1

    def merit(split: Split) -> tuple[int, int]:
        scored, seen = (
            np.bincount(classes[side], minlength=len(frames) + 1)[1:] >= _FAIR_SHARE * frames
            for side in (split.scored, ~split.hidden)
        )
        return int(scored.sum()), int((scored & seen & divisible).sum())

    candidates, windows = [], (span.end - span.start + 1) / window
    most_blocks = min(_MOST_BLOCKS, int(windows / _BLOCK_WINDOWS))
    if windows > 2 and not shape.whole_clips:
        # A short take is still halved, if each half holds a window.
        most_blocks = max(2, most_blocks)
    for blocks in range(2, most_blocks + 1):
        edges = np.linspace(span.start, span.end, blocks + 1).round().astype(int)
        guard = round(
            min(window, (edges[1] - edges[0]) / 4) if blocks > 2 else min(window, edges[1] - edges[0] - window)
        )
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
        scale, reach = take.rate / _SRNN_RATE, shape.step(take.rate) * (shape.frames - 1)
        starts, margin = np.sort(ends) * scale - shape.seconds * take.rate, (_SRNN_MARGIN + 1) * scale - 1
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
    for action, own in pieces.items():
        left = round(share * sum(end - start for _, start, end in own))
        for index, start, end in own:
            if left > 0:
                last = end if shape.whole_clips else min(end, start + left)
                answers[index] += recordings[index].in_seconds([(start, last, action)], Origin.TYPED)
            left -= end - start
    return [sorted(own) for own in answers]


def unscored_actions(recordings: Sequence[Recording], scored: Sequence[np.ndarray]) -> list[str]:
    found: dict[str, bool] = defaultdict(bool)
    for recording, mask in zip(recordings, scored, strict=True):
        for start, end, action in recording.segments:
            found[action] |= bool(mask[start:end].any())
    return sorted((action for action, is_scored in found.items() if not is_scored and action != OTHER), key=natural_key)
