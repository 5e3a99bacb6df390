"""The model that is trained, saved and exported."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from poseda.catalog import BACKBONES
from poseda.learn.backbones import Backbone
from poseda.learn.familiarity import Familiarity
from poseda.learn.preprocess import Preprocess
from poseda.learn.spec import ModelSpec

INFERENCE_BATCH = 256
# Low enough that an action added to a model is never predicted before it has been learned.
_NEW_CLASS_BIAS = -3.0
_GLOBAL_GENERATOR = threading.RLock()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For code that draws on torch's global generator, while other threads may do so too."""
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


class Recogniser(nn.Module):
    """Maps raw windows (batch, frames, joints, 3), Z up, to class probabilities."""

    def __init__(self, spec: ModelSpec, seed: int = 0) -> None:
        super().__init__()
        self.spec = spec
        self.preprocess = Preprocess(spec.body, spec.input, spec.window.frames)
        self.familiarity = Familiarity(spec.body.skeleton, len(spec.classes))
        self.initialise(seed)

    def initialise(self, seed: int) -> None:
        """Untrained weights. What was measured of the data stays."""
        kind, device = BACKBONES[self.spec.backbone].load(), self.device
        with seeded(seed):
            self.encoder: Backbone = kind(self.preprocess.shape, kind.Settings.taken_from(self.spec.backbone_settings))
            self.head = nn.Linear(self.encoder.features, len(self.classes))
            if self.spec.shuffle_joints:
                self.preprocess.shuffled = True
                self.preprocess.order[:] = torch.randperm(self.preprocess.shape.joints)
        self.to(device)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.spec.classes

    @property
    def notes(self) -> tuple[str, ...]:
        """What fitting assumed and decided."""
        return self.spec.notes

    @property
    def device(self) -> torch.device:
        return self.preprocess.scale.device

    def embed(self, rows: Tensor) -> Tensor:
        """Features for inference from per-frame rows, averaged with the mirror image's if sides are alike."""
        if not self.spec.mirror:
            return self.encoder(self.preprocess.per_window(rows))
        both = self.encoder(self.preprocess.per_window(torch.cat([rows, self.preprocess.mirrored(rows)])))
        return both.view(2, -1, self.encoder.features).mean(dim=0)

    def embed_windows(self, rows: Tensor) -> Tensor:
        """One row of features for each window."""
        features, window = self.embed(rows), self.spec.window
        if window.per_frame:
            return features.view(-1, window.frames, self.encoder.features)[:, window.frames // 2]
        return features

    def forward(self, positions: Tensor) -> Tensor:
        return self.head(self.embed_windows(self.preprocess.per_frame(positions))).softmax(dim=1)

    @torch.no_grad()
    def set_classes(self, added: Sequence[str] = (), renames: Mapping[str, str] | None = None) -> None:
        """Add actions, untrained, after the others. Actions that `renames` gives one name become one."""
        old = [(renames or {}).get(action, action) for action in self.classes]
        classes: dict[str, str] = {}
        for action in (*old, *added):
            classes.setdefault(action.casefold(), action)
        if tuple(classes.values()) == self.classes:
            return
        members = np.array([[action.casefold() == name for action in old] for name in classes], np.float32)
        is_new = torch.from_numpy(members.sum(axis=1) == 0).to(self.device)
        mean = torch.from_numpy(members / members.sum(axis=1, keepdims=True).clip(1)).to(self.device)
        self.head.weight = nn.Parameter(mean @ self.head.weight)
        self.head.bias = nn.Parameter((mean @ self.head.bias).masked_fill(is_new, _NEW_CLASS_BIAS))
        self.head.out_features = len(classes)
        self.familiarity.least_movement = mean @ self.familiarity.least_movement
        seconds = np.array(self.spec.bout_seconds)
        lengths = [float(np.median(seconds[own > 0] if own.any() else seconds)) for own in members]
        shares = np.where(members.any(axis=1), members @ self.spec.shares, 1 / len(classes))
        self.spec = replace(
            self.spec,
            classes=tuple(classes.values()),
            bout_seconds=tuple(lengths),
            shares=tuple((shares / shares.sum()).tolist()),
        )
