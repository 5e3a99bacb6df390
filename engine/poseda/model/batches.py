"""Training batches, cut from frames that stay on the model's device."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from poseda.data.recording import Recording
from poseda.model.recogniser import INFERENCE_BATCH, Recogniser
from poseda.windows import Windows

# Clips vary more, as people start and stop them at different moments.
_SPEED_RANGE, _CLIP_SPEED_RANGE = 0.12, 0.3
_SHIFT_RANGE = 0.12  # of a window's length
# How far each bone's end is displaced, as a share of its length. People differ most in habitual posture.
_POSTURE_NOISE = 0.15


class FrameStore:
    """The per-frame features of some recordings, end to end."""

    @torch.no_grad()
    def __init__(self, model: Recogniser, recordings: Sequence[Recording]) -> None:
        self.preprocess, self.device = model.preprocess, model.device
        self.offsets = np.cumsum([0, *map(len, recordings)])
        self.rows = torch.empty(self.offsets[-1] + 1, len(self.preprocess.twins), 3, device=self.device)
        for recording, offset in zip(recordings, self.offsets, strict=False):
            positions = torch.tensor(recording.positions, device=self.device)
            self.rows[offset : offset + len(recording)] = self.preprocess.per_frame(positions)
        # A spare last frame lets every frame be blended with the next.
        self.rows[-1] = self.rows[-2]
        self.bone_reach = _bone_reach(model)
        self.speed_range = _CLIP_SPEED_RANGE if model.spec.window.whole_clips else _SPEED_RANGE

    @property
    def jitter(self) -> Tensor:
        """The standard deviation that posture noise gives each input joint."""
        return self.tensor(_POSTURE_NOISE * np.linalg.norm(self.bone_reach[: self.bone_reach.shape[1]], axis=1))

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values.astype(np.float32) if values.dtype.kind == "f" else values).to(self.device)

    def sample(self, recording: np.ndarray, times: np.ndarray) -> Tensor:
        """Rows (windows, frames, rows, 3) at fractional frame numbers."""
        before = np.floor(times + 1e-6)
        index = self.tensor((before.astype(np.int64) + self.offsets[recording, None]).ravel())
        rows, share = self.rows.index_select(0, index), times - before
        if share.max(initial=0) > 1e-6:
            rows.lerp_(self.rows.index_select(0, index + 1), self.tensor(share.reshape(-1, 1, 1)))
        return rows.view(*times.shape, *self.rows.shape[1:])

    def cut(self, windows: Windows) -> Tensor:
        return self.sample(
            windows.recording, windows.start[:, None] + windows.step[:, None] * np.arange(windows.frames)
        )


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


@dataclass(frozen=True, eq=False)
class Feed:
    """Windows without labels: all that a method is told about the target."""

    store: FrameStore
    windows: Windows
    augment: bool
    mirror: bool

    def __len__(self) -> int:
        return len(self.windows)

    def batch(self, chosen: np.ndarray, random: np.random.Generator) -> Tensor:
        """Network input for these windows, varied as the settings ask."""
        windows, count, store = self.windows[chosen], len(chosen), self.store
        if self.augment:
            step = windows.step * np.exp(random.uniform(-store.speed_range, store.speed_range, count))
            centre = windows.centre + step * windows.frames * random.uniform(-_SHIFT_RANGE, _SHIFT_RANGE, count)
            times = centre[:, None] + step[:, None] * (np.arange(windows.frames) - (windows.frames - 1) / 2)
            rows = store.sample(windows.recording, times.clip(windows.low[:, None], windows.high[:, None]))
            noise = random.standard_normal((count, store.bone_reach.shape[1], 3), np.float32)
            rows += store.tensor(_POSTURE_NOISE * store.bone_reach @ noise)[:, None]
        else:
            rows = store.cut(windows)
        if self.mirror:
            # The draw is random, so its first half is as good as any.
            rows[: count // 2] = store.preprocess.mirrored(rows[: count // 2])
        return store.preprocess.per_window(rows)

    def draw(self, count: int, random: np.random.Generator) -> Tensor:
        return self.batch(random.integers(len(self), size=count), random)

    @torch.no_grad()
    def log_probabilities(self, model: Recogniser) -> np.ndarray:
        """The model's opinion of every window, unvaried and in order."""
        was_training = model.training
        model.eval()
        starts = range(0, len(self), INFERENCE_BATCH)
        features = torch.cat(
            [model.embed(self.store.cut(self.windows[first : first + INFERENCE_BATCH])) for first in starts]
        )
        model.train(was_training)
        return model.head(features).float().log_softmax(dim=1).cpu().numpy()


@dataclass(frozen=True, eq=False)
class LabelledFeed:
    feed: Feed
    labels: np.ndarray
    balanced: bool

    @cached_property
    def _cumulative_chance(self) -> np.ndarray:
        weights = 1 / np.bincount(self.labels)[self.labels] if self.balanced else np.ones(len(self.labels))
        return weights.cumsum()

    def draw(self, count: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        chosen = weighted_choice(self._cumulative_chance, count, random)
        return self.feed.batch(chosen, random), self.feed.store.tensor(self.labels[chosen])


def weighted_choice(cumulative_weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    return np.searchsorted(cumulative_weights, random.random(count) * cumulative_weights[-1])
