"""Training batches, cut from frames that stay on the model's device.

A window network gets windows. A per-frame network gets sequences that are spliced from pieces of many recordings. A
piece goes on for as long as its labels keep changing, so the network learns from context where there is some to
learn from, and cannot tell a lone bout, or a long take of one action, by what surrounds it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import maximum_filter1d
from torch import Tensor

from poseda.core.frames import chunks
from poseda.core.recording import Recording
from poseda.learn import inference
from poseda.learn.preprocess import ROOT_ROW, TRAVEL_FRAMES
from poseda.learn.recogniser import Recogniser
from poseda.prepare.windows import Windows

# A per-frame network learns from every frame of a sequence, so one counts as this many windows of a batch.
_WINDOWS_PER_SEQUENCE = 9
_SEQUENCE_TICKS = 128
# A piece may run this far beyond a recording's end, where the pose is held as it is in prediction.
_OVERHANG_TICKS = 8
# A window is moved by up to this share of its length.
_WINDOW_SHIFT = 0.12
# Within a piece, the speed swings by this share, with a period between these two numbers of ticks.
_WOBBLE, _WOBBLE_TICKS = 0.15, (20, 120)


class FrameStore:
    """The per-frame features of some recordings on the model's skeleton, end to end."""

    @torch.no_grad()
    def __init__(self, model: Recogniser, recordings: Sequence[Recording]) -> None:
        self.preprocess, self.device = model.preprocess, model.device
        self.shape, self.recipe = model.spec.window, model.spec.recipe
        mostly_phased = np.median(model.spec.phases) > 1
        self.speed_range = self.recipe.phased_speed_range if mostly_phased else self.recipe.speed_range
        self.rates = np.array([recording.rate for recording in recordings])
        _, self.people = np.unique([recording.subject for recording in recordings], return_inverse=True)
        # Twice the rate at which windows sample is enough to interpolate from.
        self.strides = np.array([max(1, int(self.shape.step(rate) / 2)) for rate in self.rates], int)
        # Spare last frames let every frame be blended with the next.
        lengths = [len(item) // stride + 2 for item, stride in zip(recordings, self.strides, strict=True)]
        self.offsets = np.cumsum([0, *lengths])
        self.rows = torch.empty(self.offsets[-1], len(self.preprocess.twins), 3, device=self.device)
        for index, recording in enumerate(recordings):
            frames = np.minimum(np.arange(lengths[index]) * self.strides[index], len(recording) - 1)
            rows, missing = self.rows[self.offsets[index] : self.offsets[index + 1]], recording.poses.missing
            for part in chunks(len(frames)):
                positions = recording.poses.take(frames[part])
                if self.preprocess.takes_mask:
                    positions[missing[frames[part]]] = np.nan
                rows[part] = self.preprocess.per_frame(self.tensor(positions))
        self.bone_reach = _bone_reach(model)
        self.half_bodies = np.array([*half_bodies(model).values()] or [np.zeros(1, bool)])

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values.astype(np.float32) if values.dtype.kind == "f" else values).to(self.device)

    def sample(self, recording: np.ndarray, times: np.ndarray) -> Tensor:
        """Rows (windows, frames, rows, 3) at fractional frame numbers of each window's recording."""
        places = times / self.strides[recording, None]
        before = np.floor(places + 1e-6)
        index = self.tensor((before.astype(np.int64) + self.offsets[recording, None]).ravel())
        rows, share = self.rows.index_select(0, index), places - before
        if share.max(initial=0) > 1e-6:
            after = self.rows.index_select(0, index + self.tensor(share.ravel() > 1e-6))
            rows.lerp_(after, self.tensor(share.reshape(-1, 1, 1)))
        return rows.view(*times.shape, *self.rows.shape[1:])


def _bone_reach(model: Recogniser) -> np.ndarray:
    """(rows, input joints): a joint moves with every bone above it, by that bone's length."""
    body, joints = model.spec.body, model.preprocess.joints
    length = {child: size for (_, child), size in zip(body.skeleton.bones, body.bone_lengths, strict=True)}
    reach = np.zeros((len(model.preprocess.twins), len(joints)), np.float32)
    for row, joint in enumerate(joints):
        while joint in length:
            if joint in joints:
                reach[row, joints.index(joint)] = model.preprocess.metres * length[joint]
            joint = body.skeleton.parents[joint]
    return reach


def half_bodies(model: Recogniser) -> dict[str, np.ndarray]:
    """The parts of the body that go missing together, each as a mask over the input joints."""
    skeleton = model.spec.body.skeleton

    def hanging_from(*parts: str) -> np.ndarray:
        tops = {joint for role, joint in skeleton.roles.items() if role.endswith(parts)}
        found = []
        for joint in model.preprocess.joints:
            while joint >= 0 and joint not in tops:
                joint = skeleton.parents[joint]
            found.append(joint >= 0)
        return np.array(found)

    upper_body = hanging_from("shoulder", "neck", "head")
    parts = {"hips and legs": ~upper_body, "legs": hanging_from("knee"), "upper body": upper_body}
    return {name: joints for name, joints in parts.items() if joints.any() and not joints.all()}


class Batch(NamedTuple):
    inputs: Tensor
    # For each row of features that the encoder will give, the sampler's window that it stands for; -1 for none.
    windows: np.ndarray


@dataclass(frozen=True, eq=False)
class Sampler:
    """Windows without labels, in order of time: all that a method is told about the target.

    For a per-frame network, there is one window for each tick.
    """

    store: FrameStore
    windows: Windows
    # For each window, whether its centre was tracked. The others only keep the clock even.
    tracked: np.ndarray
    augment: bool
    mirror: bool

    def __len__(self) -> int:
        return len(self.windows)

    def draw(self, count: int, random: np.random.Generator) -> Tensor:
        """Network input worth `count` windows, from anywhere."""
        return self.batch(self._tracked_chances, self._stretch_ends, count, random).inputs

    def batch(self, chances: np.ndarray, passages: np.ndarray, count: int, random: np.random.Generator) -> Batch:
        """A batch worth `count` windows, varied as the settings ask.

        Args:
            chances: (windows,) cumulative weights to draw by.
            passages: (2, windows) the first and last window that a piece around each is worth following to.
        """
        sequences = max(1, round(count / _WINDOWS_PER_SEQUENCE))
        # No piece is shorter than two ticks, so there are always enough.
        draws = sequences * _SEQUENCE_TICKS // 2 if self.store.shape.per_frame else count
        chosen = np.searchsorted(chances, random.random(draws) * chances[-1], "right")
        if self.store.shape.per_frame:
            return self._spliced(chosen, passages, sequences, random)
        return self._cut(chosen, random)

    def _cut(self, chosen: np.ndarray, random: np.random.Generator) -> Batch:
        windows, store, count = self.windows[chosen], self.store, len(chosen)
        centre = windows.centre
        step = windows.step * self._speeds(count, random)
        if self.augment:
            centre = centre + step * windows.frames * random.uniform(-_WINDOW_SHIFT, _WINDOW_SHIFT, count)
        times = centre[:, None] + step[:, None] * (np.arange(windows.frames) - (windows.frames - 1) / 2)
        rows = store.sample(windows.recording, times.clip(windows.low[:, None], windows.high[:, None]))
        inputs = store.preprocess.per_window(self._varied(rows, np.arange(count), random))
        if store.shape.ticks == 1:
            return Batch(inputs, chosen)
        # Where actions are brief, a shifted window may be centred on another.
        shifted = chosen + np.rint((centre - windows.centre) / self._frames_apart[chosen]).astype(int)
        shifted = shifted.clip(*self._stretch_ends[:, chosen])
        return Batch(inputs, np.where(self.tracked[shifted], shifted, chosen))

    def _spliced(self, anchors: np.ndarray, passages: np.ndarray, sequences: int, random: np.random.Generator) -> Batch:
        store, total = self.store, sequences * _SEQUENCE_TICKS
        starts, ends = self._piece_extents(anchors, passages, random)
        speeds = self._speeds(len(anchors), random)
        lengths = np.maximum((ends - starts) / speeds, 2).astype(int)
        count = int(np.searchsorted(lengths.cumsum(), total)) + 1
        lengths = lengths[:count]
        lengths[-1] -= lengths.sum() - total
        # Each piece is read from a few ticks early, which give its first tick its travel, and are then dropped.
        piece = np.repeat(np.arange(count), lengths + TRAVEL_FRAMES)
        place = np.arange(len(piece)) - (np.cumsum(lengths + TRAVEL_FRAMES) - lengths)[piece]
        ticks = starts[piece] + speeds[piece] * (place + self._wobble(place, piece, random))
        first, last = self._stretch_ends[:, anchors[piece]]
        times = self._centres[first] + (ticks.clip(first, last) - first) * self._frames_apart[first]
        rows = self._varied(store.sample(self.windows.recording[first], times[:, None]), piece, random)
        kept = place >= 0
        measures = store.preprocess.measures(rows.transpose(0, 1))[0].index_select(0, store.tensor(kept.nonzero()[0]))
        self._fade(measures, lengths, random)
        nearest = np.rint(ticks).astype(int)
        inside = (first <= nearest) & (nearest <= last) & self.tracked[nearest.clip(first, last)]
        inputs = store.preprocess.standardised(measures.unflatten(0, (sequences, _SEQUENCE_TICKS)))
        return Batch(inputs, np.where(inside, nearest, -1)[kept])

    def _piece_extents(
        self, anchors: np.ndarray, passages: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ticks at which a piece around each anchor starts and ends."""
        count = len(anchors)
        longest, share_before = _SEQUENCE_TICKS * random.uniform(0.3, 1, count), random.random(count)
        context = self.store.recipe.context_seconds / self.tick_seconds * random.uniform(0.3, 1.7, (2, count))
        overhang = _OVERHANG_TICKS * random.random((2, count))
        # Ticks before and after the anchor.
        outward = np.array([[-1], [1]])
        reach = np.maximum(outward * (passages[:, anchors] - anchors), context)
        reach = np.minimum(reach, outward * (self._stretch_ends[:, anchors] - anchors) + overhang)
        before, after = np.minimum(reach, longest * np.array([share_before, 1 - share_before]))
        return anchors - before, anchors + after + 1

    def _speeds(self, count: int, random: np.random.Generator) -> np.ndarray:
        return np.exp(self.augment * self.store.speed_range * random.uniform(-1, 1, count))

    def _wobble(self, place: np.ndarray, piece: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """How many ticks each is ahead of an even speed."""
        count = piece[-1] + 1
        frequency = (2 * np.pi / random.uniform(*_WOBBLE_TICKS, count))[piece]
        phase = random.uniform(0, 2 * np.pi, count)[piece]
        return self.augment * _WOBBLE * (np.sin(place * frequency + phase) - np.sin(phase)) / frequency

    def _fade(self, measures: Tensor, lengths: np.ndarray, random: np.random.Generator) -> None:
        """Start each piece from the last pose of the one before, so that no jump gives the boundary away."""
        store, firsts = self.store, lengths.cumsum() - lengths
        jumps = measures[store.tensor((firsts - 1).clip(0))] - measures[store.tensor(firsts)]
        fade_ticks = 1 + 2 * store.recipe.fade_seconds / self.tick_seconds * random.random(len(lengths))
        piece = np.repeat(np.arange(len(lengths)), lengths)
        left = (1 - (np.arange(len(piece)) - firsts[piece] + 1) / fade_ticks[piece]).clip(0)
        measures.addcmul_(jumps.nan_to_num().index_select(0, store.tensor(piece)), store.tensor(left[:, None, None]))

    def _varied(self, rows: Tensor, piece: np.ndarray, random: np.random.Generator) -> Tensor:
        """Rows (entries, frames, rows, 3) with another posture, side and missing joints for each piece."""
        store, recipe, count = self.store, self.store.recipe, int(piece[-1]) + 1
        if self.augment:
            joints = store.bone_reach.shape[1]
            shift = recipe.posture_noise * store.bone_reach @ random.standard_normal((count, joints, 3), np.float32)
            scale = np.ones_like(shift)
            if store.preprocess.is_flat:
                shift[..., 0] = 0
                scale[:, :joints, 1] = np.exp(recipe.width_noise * random.standard_normal((count, 1)))
            if store.preprocess.extra_rows:
                scale[random.random(count) < recipe.travel_dropout, ROOT_ROW] = 0
            if store.preprocess.takes_mask:
                halves = store.half_bodies[random.integers(len(store.half_bodies), size=count)]
                lost = halves & (random.random((count, 1)) < recipe.half_body_dropout)
                shift[:, :joints][lost | (random.random((count, joints)) < recipe.joint_dropout)] = np.nan
            rows = torch.addcmul(store.tensor(shift[piece, None]), rows, store.tensor(scale[piece, None]))
        if self.mirror:
            # The draw is random, so its first half is as good as any.
            half = int(np.searchsorted(piece, (count + random.integers(2)) // 2))
            rows[:half] = store.preprocess.mirrored(rows[:half])
        return rows

    def passages(self, labels: np.ndarray) -> np.ndarray:
        """(2, windows): the first and last of the windows around each that all lie near a change of these labels."""
        index = np.arange(len(labels))
        before = np.r_[-1, labels[:-1]]
        changes = (labels != before) & (labels >= 0) & (before >= 0) & (self._stretch_ends[0] != index)
        far = ~maximum_filter1d(changes, 2 * round(self.store.recipe.context_seconds / self.tick_seconds) + 1)
        last = np.minimum.accumulate(np.where(far, index, len(labels))[::-1])[::-1]
        return np.array([np.maximum.accumulate(np.where(far, index, 0)), last])

    @cached_property
    def stretches(self) -> list[slice]:
        return self.windows.stretches()

    @cached_property
    def people(self) -> np.ndarray:
        """(windows,): a number for each one's person."""
        return self.store.people[self.windows.recording]

    @cached_property
    def tick_seconds(self) -> float:
        """The time that each window stands for."""
        has_next = np.arange(len(self)) < self._stretch_ends[1]
        if self.store.shape.whole_clips and has_next.mean() < 0.5:
            return self.store.shape.seconds
        if not has_next.any():
            return self.store.shape.shown_seconds
        return float(np.median((self._frames_apart / self.store.rates[self.windows.recording])[has_next]))

    @cached_property
    def _centres(self) -> np.ndarray:
        return self.windows.centre

    @cached_property
    def _stretch_ends(self) -> np.ndarray:
        """(2, windows): the first and last window of each one's stretch."""
        ends = np.array([(part.start, part.stop - 1) for part in self.stretches]).T
        return np.repeat(ends, [part.stop - part.start for part in self.stretches], axis=1)

    @cached_property
    def _frames_apart(self) -> np.ndarray:
        """(windows,): from one window of its stretch to the next."""
        first, last = self._stretch_ends
        return np.maximum((self._centres[last] - self._centres[first]) / np.maximum(last - first, 1), 1e-6)

    @cached_property
    def _tracked_chances(self) -> np.ndarray:
        return self.tracked.cumsum()

    def state_logs(self, model: Recogniser) -> np.ndarray:
        """(windows, states): the model's log-probabilities, unvaried and in order."""
        parts = (self.windows[part] for part in chunks(len(self)))
        logs = [inference.state_logs(model, inference.features(model, part, self.store.sample)) for part in parts]
        return np.concatenate(logs)

    def log_probabilities(self, model: Recogniser) -> np.ndarray:
        """(windows, classes): the same, for whole actions."""
        return inference.log_probabilities(model, inference.features(model, self.windows, self.store.sample))


@dataclass(frozen=True, eq=False)
class LabelledSampler:
    """Windows with labels, whether a person gave them or the decoder.

    Attributes:
        labels: (windows,) classes; -1 for none.
        states: (windows,) the same as states, which say what phase of its class each is in.
        balanced: Whether rare classes are drawn more often than their time would give.
        weights: How much more often than that to draw each window.
    """

    sampler: Sampler
    labels: np.ndarray
    states: np.ndarray
    balanced: bool
    weights: np.ndarray | float = 1.0

    @cached_property
    def _chances(self) -> np.ndarray:
        weights, store = (self.states >= 0) * self.weights, self.sampler.store
        if self.balanced:
            # A piece brings its neighbours along, so drawing actions equally would repeat a few rare pieces too often.
            power = store.recipe.frequency_power if store.shape.per_frame else 0
            weights = weights * np.bincount(self.labels.clip(0), weights).clip(1)[self.labels] ** (power - 1)
        return weights.cumsum()

    @cached_property
    def _passages(self) -> np.ndarray:
        return self.sampler.passages(self.labels)

    def draw(self, count: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Inputs worth `count` windows, and a class for each row of their features: -1 for a frame without one."""
        return self._drawn(self.labels, count, random)

    def draw_states(self, count: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The same, with states in place of classes."""
        return self._drawn(self.states, count, random)

    def _drawn(self, targets: np.ndarray, count: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        inputs, windows = self.sampler.batch(self._chances, self._passages, count, random)
        return inputs, self.sampler.store.tensor(np.where(windows >= 0, targets[windows], -1).astype(np.int64))
