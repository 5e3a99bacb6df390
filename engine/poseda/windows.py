"""Where windows lie in recordings. Nothing here carries a label."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from poseda.config import RunConfig
from poseda.data.recording import Recording, runs_of

SCORING_STRIDE_SECONDS = 0.5
_SHORT_CLIP_SECONDS = 5.0
# With whole clips, a recording this many times the usual length is searched with sliding windows.
_LONGEST_CLIP = 3.0
_COLUMNS = ("recording", "start", "step", "low", "high")


@dataclass(frozen=True)
class WindowShape:
    frames: int
    seconds: float
    # Each clip is one window, stretched or squeezed to `frames`; `seconds` is then the median clip's length.
    whole_clips: bool = False

    @classmethod
    def choose(cls, config: RunConfig, sources: Sequence[Recording]) -> "WindowShape":
        seconds = config.window_seconds or (0.4 if config.protocol == "paper" else 0.0)
        typical = float(np.median([recording.seconds for recording in sources]))
        if not seconds and typical < _SHORT_CLIP_SECONDS:
            return cls(config.window_frames or 32, round(typical, 2), whole_clips=True)
        seconds = seconds or 2.0
        return cls(config.window_frames or int(np.clip(round(25 * seconds), 4, 25)), seconds)

    def step(self, rate: float) -> float:
        """Frames of a recording from one sample to the next."""
        return rate * self.seconds / self.frames

    @property
    def adaptation_stride(self) -> float:
        """Seconds between the windows that are adapted on: short ones must not leave frames unused."""
        return min(SCORING_STRIDE_SECONDS, self.seconds / 4)

    def __str__(self) -> str:
        return f"whole clips (median {self.seconds:g} s)" if self.whole_clips else f"{self.seconds:g} s windows"


class Span(NamedTuple):
    """Frames `start` up to `end` of the recording with this index."""

    recording: int
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Windows:
    """A window samples frames `start + step * k`; training may move it, but only from `low` to `high`."""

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

    def thinned(self, most: int) -> np.ndarray:
        """Indices of at most `most` windows, evenly spread."""
        return np.linspace(0, len(self) - 1, min(most, len(self))).round().astype(int)


def whole(index: int, recording: Recording) -> Span:
    """The recording without the untracked frames at its ends."""
    start = next((end for start, end in recording.gaps if start == 0), 0)
    end = next((start for start, end in recording.gaps if end == len(recording)), len(recording))
    return Span(index, start, end)


def tile(spans: Iterable[Span], recordings: Sequence[Recording], shape: WindowShape, stride_seconds: float) -> Windows:
    """Windows at a regular stride, in order, clear of tracking gaps."""
    rows = [np.zeros((0, 5))]
    for span in spans:
        recording = recordings[span.recording]
        step = shape.step(recording.rate)
        reach = step * (shape.frames - 1)
        tracked = np.ones(span.end - span.start, bool)
        for start, end in recording.gaps:
            tracked[max(0, start - span.start) : max(0, end - span.start)] = False
        parts = [
            (span.start + start, span.start + end - 1) for start, end in runs_of(tracked) if end - 1 - start >= reach
        ]
        is_clip = shape.whole_clips and len(tracked) <= _LONGEST_CLIP * shape.seconds * recording.rate
        if span == whole(span.recording, recording) and (is_clip or not parts):
            stretched = (len(tracked) - 1) / (shape.frames - 1)
            rows.append(np.array([[span.recording, span.start, stretched, span.start, span.end - 1]]))
            continue
        for low, high in parts:
            starts = np.arange(low, high - reach + 1e-6, max(1, round(stride_seconds * recording.rate)))
            rows.append(np.column_stack(np.broadcast_arrays(span.recording, starts, step, low, high)))
    index, starts, steps, lows, highs = np.concatenate(rows).T
    return Windows(index.astype(int), starts, steps, lows, highs, shape.frames)


def tile_recording(recording: Recording, shape: WindowShape) -> Windows:
    return tile([whole(0, recording)], [recording], shape, SCORING_STRIDE_SECONDS)


def sample_positions(windows: Windows, recordings: Sequence[Recording]) -> np.ndarray:
    """Raw joint windows (windows, frames, joints, 3), interpolated between frames."""
    joints = recordings[windows.recording[0]].positions.shape[1]
    sampled = np.empty((len(windows), windows.frames, joints, 3), np.float32)
    for index in np.unique(windows.recording):
        rows, positions = windows.recording == index, recordings[index].positions
        times = windows.start[rows, None] + windows.step[rows, None] * np.arange(windows.frames)
        before = np.minimum(times.astype(int), len(positions) - 2)
        share = (times - before).astype(np.float32)[..., None, None]
        sampled[rows] = positions[before] * (1 - share) + positions[before + 1] * share
    return sampled


def labels_of(windows: Windows, recordings: Sequence[Recording], classes: Sequence[str]) -> np.ndarray:
    """The class at each window's centre; -1 where there is none, or an action outside `classes`."""
    index_of = {action.casefold(): index for index, action in enumerate(classes)}
    labels, centres = np.full(len(windows), -1), windows.centre
    order = np.argsort(windows.recording, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(windows.recording[order])) + 1) if len(order) else ():
        for start, end, action in recordings[windows.recording[rows[0]]].segments:
            labels[rows[(start <= centres[rows]) & (centres[rows] < end)]] = index_of.get(action.casefold(), -1)
    return labels
