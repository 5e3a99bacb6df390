"""Training batches, cut from frames that stay on the model's device."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from poseda.core.frames import chunks
from poseda.core.recording import Recording
from poseda.learn import inference
from poseda.learn.preprocess import ROOT_ROW
from poseda.learn.recogniser import Recogniser
from poseda.prepare.windows import Windows, WindowShape, sample_positions

# How far each bone's end is displaced, as a share of its length. People differ most in habitual posture.
_POSTURE_NOISE = 0.15
# The share of windows whose travel is taken away, as it is in hip-centred recordings.
_TRAVEL_DROPOUT = 0.25
# A per-frame network learns from every frame of a window, so one of its windows counts as this many.
_WINDOWS_PER_CROP = 9
# However short its context, it trains on this many frames at a time. Most frames of a shorter piece would lie near an
# end, and lack the context that they have in a recording.
_FEWEST_CROP_FRAMES = 129


class _Variation(NamedTuple):
    speed: float  # the range of its logarithm
    shift: float = 0.12  # of a window's length
    skew: float = 0.0  # the spread of a random linear map's entries around the identity
    joint_dropout: float = 0.0


def _variation(shape: WindowShape) -> _Variation:
    if shape.per_frame:
        # It sees few, long examples, and would learn them by heart.
        return _Variation(speed=0.25, skew=0.1, joint_dropout=0.1)
    # Clips vary more, as people start and stop them at different moments.
    return _Variation(speed=0.3 if shape.whole_clips else 0.12)


class FrameStore:
    """The per-frame features of some recordings on the model's skeleton, end to end."""

    @torch.no_grad()
    def __init__(self, model: Recogniser, recordings: Sequence[Recording]) -> None:
        self.preprocess, self.device, self.shape = model.preprocess, model.device, model.spec.window
        self.rates = np.array([recording.rate for recording in recordings])
        # Twice the rate at which windows sample is enough to interpolate from.
        self.strides = np.array([max(1, int(self.shape.step(rate) / 2)) for rate in self.rates], int)
        # Spare last frames let every frame be blended with the next.
        lengths = [len(item) // stride + 2 for item, stride in zip(recordings, self.strides, strict=True)]
        self.offsets = np.cumsum([0, *lengths])
        self.rows = torch.empty(self.offsets[-1], len(self.preprocess.twins), 3, device=self.device)
        for index, recording in enumerate(recordings):
            frames = np.minimum(np.arange(lengths[index]) * self.strides[index], len(recording) - 1)
            own = self.rows[self.offsets[index] : self.offsets[index + 1]]
            for part in chunks(len(frames)):
                own[part] = self.preprocess.per_frame(self.tensor(sample_positions(recording.positions, frames[part])))
            recording.poses.release()
        self.bone_reach = _bone_reach(model)

    @property
    def jitter(self) -> Tensor:
        """The standard deviation that posture noise gives each input joint."""
        return self.tensor(_POSTURE_NOISE * np.linalg.norm(self.bone_reach[: self.bone_reach.shape[1]], axis=1))

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values.astype(np.float32) if values.dtype.kind == "f" else values).to(self.device)

    def sample(self, recording: np.ndarray, times: np.ndarray) -> Tensor:
        """Rows (windows, frames, rows, 3) at fractional frame numbers of each window's recording."""
        places = times / self.strides[recording, None]
        before = np.floor(places + 1e-6)
        index = self.tensor((before.astype(np.int64) + self.offsets[recording, None]).ravel())
        rows, share = self.rows.index_select(0, index), places - before
        if share.max(initial=0) > 1e-6:
            rows.lerp_(self.rows.index_select(0, index + 1), self.tensor(share.reshape(-1, 1, 1)))
        return rows.view(*times.shape, *self.rows.shape[1:])


def _bone_reach(model: Recogniser) -> np.ndarray:
    """(rows, inputs): a joint moves with every bone above it, by that bone's length."""
    body, inputs = model.spec.body, model.spec.body.skeleton.inputs
    length = {child: size for (_, child), size in zip(body.skeleton.bones, body.bone_lengths, strict=True)}
    reach = np.zeros((len(model.preprocess.twins), len(inputs)), np.float32)
    for row, joint in enumerate(inputs):
        while joint in length:
            if joint in inputs:
                reach[row, inputs.index(joint)] = length[joint]
            joint = body.skeleton.parents[joint]
    return reach


class Batch(NamedTuple):
    inputs: Tensor
    # For each row of features that the encoder will give, the feed's window that it stands for; -1 for none.
    windows: np.ndarray


@dataclass(frozen=True, eq=False)
class Feed:
    """Windows without labels, in order of time: all that a method is told about the target."""

    store: FrameStore
    windows: Windows
    # For each window, whether its centre was tracked. The others only keep the clock even.
    tracked: np.ndarray
    augment: bool
    mirror: bool
    # Training batches show the motion taking this many times as long.
    stretch: float = 1.0
    posture_noise: float = _POSTURE_NOISE
    travel_dropout: float = _TRAVEL_DROPOUT

    def __len__(self) -> int:
        return len(self.windows)

    def batch(self, chosen: np.ndarray, random: np.random.Generator) -> Batch:
        """Network input for these windows, varied as the settings ask."""
        windows, store, count = self.windows[chosen], self.store, len(chosen)
        centre, step, variation = windows.centre, windows.step / self.stretch, _variation(store.shape)
        if self.augment:
            step = step * np.exp(random.uniform(-variation.speed, variation.speed, count))
            centre = centre + step * windows.frames * random.uniform(-variation.shift, variation.shift, count)
        frames = max(windows.frames, _FEWEST_CROP_FRAMES) if store.shape.per_frame else windows.frames
        times = centre[:, None] + step[:, None] * (np.arange(frames) - (frames - 1) / 2)
        rows = store.sample(windows.recording, times.clip(windows.low[:, None], windows.high[:, None]))
        if self.augment:
            self._vary(rows, variation, random)
        if self.mirror:
            # The draw is random, so its first half is as good as any.
            rows[: count // 2] = store.preprocess.mirrored(rows[: count // 2])
        inputs = store.preprocess.per_window(rows)
        if self.augment and variation.joint_dropout:
            inputs *= store.tensor(random.random((count, 1, inputs.shape[2], 1)) >= variation.joint_dropout)
        if store.shape.per_frame:
            return Batch(inputs, self._windows_at(chosen, times))
        # Where actions are brief, a shifted window may be centred on another.
        shifted = self._windows_at(chosen, centre[:, None]) if store.shape.ticks > 1 else chosen
        return Batch(inputs, np.where(shifted >= 0, shifted, chosen))

    def _vary(self, rows: Tensor, variation: _Variation, random: np.random.Generator) -> None:
        store, count, joints = self.store, len(rows), self.store.bone_reach.shape[1]
        noise = random.standard_normal((count, joints, 3), np.float32)
        rows += store.tensor(self.posture_noise * store.bone_reach @ noise)[:, None]
        if variation.skew:
            maps = store.tensor(np.eye(3) + variation.skew * random.standard_normal((count, 3, 3)))
            rows[:, :, :joints] = (rows[:, :, :joints].flatten(1, 2) @ maps).unflatten(1, (-1, joints))
        if store.preprocess.keeps_motion:
            rows[:, :, ROOT_ROW] *= store.tensor(random.random((count, 1, 1)) >= self.travel_dropout)

    def _windows_at(self, chosen: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The window centred nearest to each of a chosen one's times, if its stretch reaches there."""
        first, last = self._stretch_ends[:, chosen, None]
        start, end = self._centres[first], self._centres[last]
        found = first + np.rint((times - start) * (last - first) / np.maximum(end - start, 1e-6)).astype(int)
        inside = (first <= found) & (found <= last) & self.tracked[found.clip(first, last)]
        return np.where(inside, found, -1).ravel()

    @cached_property
    def _centres(self) -> np.ndarray:
        return self.windows.centre

    @cached_property
    def _stretch_ends(self) -> np.ndarray:
        stretches = self.windows.stretches()
        ends = np.array([(part.start, part.stop - 1) for part in stretches]).T
        return np.repeat(ends, [part.stop - part.start for part in stretches], axis=1)

    @cached_property
    def _tracked_chances(self) -> np.ndarray:
        return self.tracked.cumsum()

    def weighted(self, cumulative_weights: np.ndarray, count: int, random: np.random.Generator) -> Batch:
        """A batch worth `count` windows, drawn by weight."""
        if self.store.shape.per_frame:
            count = max(2, count // _WINDOWS_PER_CROP)
        places = random.random(count) * cumulative_weights[-1]
        return self.batch(np.searchsorted(cumulative_weights, places, "right"), random)

    def draw(self, count: int, random: np.random.Generator) -> Tensor:
        return self.weighted(self._tracked_chances, count, random).inputs

    @cached_property
    def tick_seconds(self) -> float:
        """The time that each window stands for."""
        steps = (np.diff(self._centres) / self.store.rates[self.windows.recording[1:]])[
            np.diff(self._stretch_ends[0]) == 0
        ]
        if self.store.shape.whole_clips and len(steps) < len(self) / 2:
            return self.store.shape.seconds
        return float(np.median(steps)) if len(steps) else self.store.shape.shown_seconds

    def log_probabilities(self, model: Recogniser, windows: Windows | None = None) -> np.ndarray:
        """The model's opinion of every window, or of other windows on the same recordings, unvaried and in order."""
        asked = self.windows if windows is None else windows
        return inference.log_probabilities(model, inference.features(model, asked, self.store.sample))

    def strangeness(self, model: Recogniser, predicted: np.ndarray) -> np.ndarray:
        found = [
            inference.strangeness(model, self.windows[part], self.store.sample, self.store.rates, predicted[part])
            for _, part in self.windows.by_recording()
        ]
        return np.concatenate(found)


@dataclass(frozen=True, eq=False)
class LabelledFeed:
    feed: Feed
    labels: np.ndarray  # -1 for a window without one
    balanced: bool

    @cached_property
    def _cumulative_chance(self) -> np.ndarray:
        labelled = self.labels >= 0
        if not self.balanced:
            return labelled.cumsum()
        return (labelled / np.bincount(self.labels[labelled]).clip(1)[self.labels]).cumsum()

    def draw(self, count: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Inputs, and a label for each row of their features: -1 for a frame without one."""
        inputs, windows = self.feed.weighted(self._cumulative_chance, count, random)
        return inputs, self.feed.store.tensor(np.where(windows >= 0, self.labels[windows], -1).astype(np.int64))
