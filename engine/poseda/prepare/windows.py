"""Where windows lie in recordings. Nothing here carries a label."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from poseda.core.frames import runs_of
from poseda.core.recording import Recording
from poseda.prepare.posing import Carry

# From one window to the next in tables and window scores.
TABLE_STRIDE_SECONDS = 0.5
# How much of a per-frame network's long window a table shows: the part around the frame that it labels.
_SHOWN_SECONDS = 2.0
# With whole clips, a recording this many times the usual length is searched with sliding windows.
_LONGEST_CLIP = 3.0
_LONGEST_BRIDGE_SECONDS = 2.0
# Tracked motion shorter than this, between gaps, is left blank.
_SHORTEST_STRETCH_SECONDS = 0.5
_COLUMNS = ("recording", "start", "step", "low", "high")


@dataclass(frozen=True)
class WindowShape:
    frames: int
    seconds: float
    # Each clip is one window, stretched or squeezed to `frames`; `seconds` is then the median clip's length.
    whole_clips: bool = False
    # The network labels the middle frame, and the rest of the window is its context.
    per_frame: bool = False
    # How many times the model is asked from one row of a table to the next.
    ticks: int = 1

    def step(self, rate: float) -> float:
        """Frames of a recording from one sample to the next."""
        return rate * self.seconds / self.frames

    def tick(self, rate: float) -> float:
        """Frames of a recording from one window of a timeline to the next."""
        return self.step(rate) if self.per_frame else whole_frames(TABLE_STRIDE_SECONDS, rate) / self.ticks

    @property
    def shown_seconds(self) -> float:
        return min(_SHOWN_SECONDS, self.seconds) if self.per_frame else self.seconds

    def __str__(self) -> str:
        if self.per_frame:
            return f"frames with ±{self.frames // 2 * self.seconds / self.frames:.1f} s of context"
        return f"whole clips (median {self.seconds:g} s)" if self.whole_clips else f"{self.seconds:g} s windows"


class Span(NamedTuple):
    """Frames `start` up to `end` of the recording with this index."""

    recording: int
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Windows:
    """A window samples frames `start + step * k`, each kept within its stretch of motion, `low` to `high`."""

    recording: np.ndarray
    start: np.ndarray
    step: np.ndarray
    low: np.ndarray
    high: np.ndarray
    frames: int

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Windows":
        return replace(self, **{name: getattr(self, name)[chosen] for name in _COLUMNS})

    def __add__(self, other: "Windows") -> "Windows":
        return replace(self, **{name: np.r_[getattr(self, name), getattr(other, name)] for name in _COLUMNS})

    @property
    def end(self) -> np.ndarray:
        """The last frame sampled."""
        return self.start + self.step * (self.frames - 1)

    @property
    def centre(self) -> np.ndarray:
        return (self.start + self.end) / 2

    @property
    def times(self) -> np.ndarray:
        """(windows, frames): the frame numbers sampled."""
        times = self.start[:, None] + self.step[:, None] * np.arange(self.frames)
        return times.clip(self.low[:, None], self.high[:, None])

    def stretches(self) -> list[slice]:
        """The windows of each unbroken stretch of motion, if they are in order."""
        return _slices((np.diff(self.recording) != 0) | (np.diff(self.low) != 0), len(self))

    def by_recording(self) -> list[tuple[int, slice]]:
        parts = _slices(np.diff(self.recording) != 0, len(self))
        return [(int(self.recording[part.start]), part) for part in parts]

    def thinned(self, most: int) -> np.ndarray:
        """Indices of at most `most` windows, evenly spread."""
        return np.linspace(0, len(self) - 1, min(most, len(self))).round().astype(int)


def _slices(breaks: np.ndarray, count: int) -> list[slice]:
    starts = [0, *(np.flatnonzero(breaks) + 1).tolist()]
    return [slice(start, end) for start, end in zip(starts, [*starts[1:], count], strict=True) if start < end]


def whole_frames(seconds: float, rate: float) -> int:
    return max(1, round(seconds * rate))


def whole(index: int, recording: Recording) -> Span:
    """The recording without the untracked frames at its ends."""
    start = next((end for start, end in recording.poses.gaps if start == 0), 0)
    end = next((start for start, end in recording.poses.gaps if end == len(recording)), len(recording))
    return Span(index, start, end)


def tile(
    recordings: Sequence[Recording],
    shape: WindowShape,
    stride_seconds: float = 0.0,
    spans: Iterable[Span] | None = None,
) -> Windows:
    """Windows in order and at a regular stride, by default a timeline's. They pass over brief gaps and no others."""
    rows = [np.zeros((0, 5))]
    for span in [whole(*pair) for pair in enumerate(recordings)] if spans is None else spans:
        recording = recordings[span.recording]
        step, stride = shape.step(recording.rate), shape.tick(recording.rate)
        if stride_seconds and not shape.per_frame:
            stride = min(stride, whole_frames(stride_seconds, recording.rate))
        reach = step * (shape.frames - 1)
        is_clip = shape.whole_clips and span.end - span.start <= _LONGEST_CLIP * shape.seconds * recording.rate
        for low, high in [(span.start, span.end - 1)] if is_clip else _stretches(span, recording, shape):
            window_step = step
            if shape.per_frame:
                starts = np.arange(low, high + 1e-6, stride) - reach / 2
            elif is_clip or high - low < reach:
                starts, window_step = np.array([low]), (high - low) / (shape.frames - 1)
            else:
                starts = np.arange(low, high - reach + 1e-6, stride)
            rows.append(np.column_stack(np.broadcast_arrays(span.recording, starts, window_step, low, high)))
    index, starts, steps, lows, highs = np.concatenate(rows).T
    return Windows(index.astype(int), starts, steps, lows, highs, shape.frames)


def _stretches(span: Span, recording: Recording, shape: WindowShape) -> list[tuple[int, int]]:
    """The first and last frame of each. A gap is bridged if it takes less than half of a window."""
    bridge = min(shape.seconds / 2, _LONGEST_BRIDGE_SECONDS) * recording.rate
    found: list[tuple[int, int]] = []
    for start, end in runs_of(recording.tracked[span.start : span.end]):
        first = found.pop()[0] if found and span.start + start - found[-1][1] - 1 < bridge else span.start + start
        found.append((first, span.start + end - 1))
    shortest = min(_SHORTEST_STRETCH_SECONDS, shape.seconds) * recording.rate
    usable = [(low, high) for low, high in found if high + 1 - low >= shortest]
    return usable or (found if span == whole(span.recording, recording) else [])


def at_centres(windows: Windows, by_frame: Sequence[np.ndarray]) -> np.ndarray:
    """Each window's value, from an array for each recording that has a value for each frame."""
    centres = np.floor(windows.centre + 1e-6).astype(int)
    values = [by_frame[index][centres[part]] for index, part in windows.by_recording()]
    return np.concatenate(values) if values else np.zeros(0, by_frame[0].dtype if by_frame else int)


def shown_extent(windows: Windows, recording: Recording, shape: WindowShape) -> tuple[np.ndarray, np.ndarray]:
    """Start and end in seconds, as tables give them."""
    if not shape.per_frame:
        return windows.start / recording.rate, (windows.end + 1) / recording.rate
    room = np.minimum(windows.centre - windows.low, windows.high + 1 - windows.centre) / recording.rate
    half = np.minimum(shape.shown_seconds / 2, room)
    return windows.centre / recording.rate - half, windows.centre / recording.rate + half


def table_rows(windows: Windows, recording: Recording, shape: WindowShape) -> np.ndarray:
    """Which windows of a recording's timeline make its table: one every half second, none centred on a gap."""
    start, end = shown_extent(windows, recording, shape)
    rows = [np.zeros(0, int)]
    for stretch in windows.stretches():
        inside = np.arange(stretch.start, stretch.stop)
        if shape.per_frame:
            fitting = inside[(end - start)[inside] > shape.shown_seconds - 1e-6]
            inside = fitting if len(fitting) else inside[[len(inside) // 2]]
        rows.append(inside[:: shape.ticks])
    chosen = np.concatenate(rows)
    tracked = at_centres(windows[chosen], [recording.tracked])
    return chosen[tracked] if tracked.any() else chosen


def sample_positions(positions: np.ndarray, times: np.ndarray, carry: Carry | None = None) -> np.ndarray:
    """Poses at fractional frame numbers; with `carry`, on another skeleton."""

    def poses(frames: np.ndarray) -> np.ndarray:
        taken = positions[np.minimum(frames, len(positions) - 1).ravel()]
        return (carry(taken) if carry else taken).astype(positions.dtype, copy=False)

    before = np.minimum((times + 1e-6).astype(int), len(positions) - 1)
    sampled, share = poses(before), (times - before).astype(np.float32).reshape(-1, 1, 1)
    if share.max(initial=0) > 1e-6:
        sampled += share * (poses(before + 1) - sampled)
    return sampled.reshape(*times.shape, *sampled.shape[1:])
