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
from poseda.learn.novelty import Familiarity
from poseda.learn.preprocess import preprocess_for
from poseda.learn.spec import ModelSpec

INFERENCE_BATCH = 256
# Low enough that an action added to a model is never predicted before it has been learned.
_NEW_CLASS_BIAS = -3.0
_GLOBAL_GENERATOR = threading.RLock()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For code that draws on torch's global generators, while other threads may do so too."""
    # A GPU has a generator of its own. Asking for it would start CUDA in a process that has no use for it.
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        yield


class Head(nn.Linear):
    """The classifier. It has an output for each phase of each class, and gives logits of whole classes when called."""

    classes: Tensor
    members: Tensor

    def __init__(self, features: int, phases: Sequence[int]) -> None:
        super().__init__(features, sum(phases))
        classes = torch.repeat_interleave(torch.tensor(phases))
        self.register_buffer("classes", classes, persistent=False)
        self.register_buffer("members", nn.functional.one_hot(classes).float(), persistent=False)
        # A class's phases start alike, so that they stay alike under a method that learns only whole classes.
        self.weight.data, self.bias.data = self.weight.data[classes], self.bias.data[classes]

    def states(self, features: Tensor) -> Tensor:
        """(rows, states): logits of the phases."""
        return super().forward(features)

    def forward(self, features: Tensor) -> Tensor:
        logits = self.states(features)
        if self.members.shape[0] == self.members.shape[1]:
            return logits
        top = logits.detach().amax(dim=-1, keepdim=True)
        return ((logits - top).exp() @ self.members + 1e-30).log() + top

    def class_of(self, states: Tensor) -> Tensor:
        """-1 stays -1."""
        return torch.where(states >= 0, self.classes[states], -1)


class Recogniser(nn.Module):
    """Maps raw windows (batch, frames, joints, 3), Z up and NaN where missing, to class probabilities."""

    def __init__(self, spec: ModelSpec, seed: int = 0) -> None:
        super().__init__()
        self.spec = spec
        self.preprocess = preprocess_for(spec.body, spec.input, spec.window.frames)
        self.familiarity = Familiarity(spec.body.skeleton, self.preprocess.joints, len(spec.classes))
        self.initialise(seed)

    def initialise(self, seed: int) -> None:
        """Untrained weights. What was measured of the data stays."""
        kind, device = BACKBONES[self.spec.backbone].load(), self.device
        with seeded(seed):
            self.encoder: Backbone = kind(self.preprocess.shape, kind.Settings.taken_from(self.spec.backbone_settings))
            self.head = Head(self.encoder.features, self.spec.phases)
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
        spec = self.spec
        members = np.array([[action.casefold() == name for action in old] for name in classes])
        phases = [max(np.array(spec.phases)[row], default=1) for row in members]
        self._merge_head(members, phases)
        mean = (members / members.sum(axis=1, keepdims=True).clip(1)).astype(np.float32)
        self.familiarity.least_movement = torch.from_numpy(mean).to(self.device) @ self.familiarity.least_movement
        seconds = np.array(spec.bout_seconds)
        lengths = [float(np.median(seconds[row] if row.any() else seconds)) for row in members]
        shares = np.where(members.any(axis=1), members @ spec.shares, 1 / len(classes))
        self.spec = replace(
            spec,
            classes=tuple(classes.values()),
            bout_seconds=tuple(lengths),
            shares=tuple((shares / shares.sum()).tolist()),
            phases=tuple(map(int, phases)),
        )

    def _merge_head(self, members: np.ndarray, phases: Sequence[int]) -> None:
        """`members` (new classes, old classes) says what each is made of. A phase is the mean of its members'."""
        old_phases = np.array(self.spec.phases)
        old_firsts = old_phases.cumsum() - old_phases
        places = [(row, phase / count) for row, count in zip(members, phases, strict=True) for phase in range(count)]
        mean = torch.zeros(len(places), self.head.out_features, device=self.device)
        for state, (row, progress) in enumerate(places):
            mean[state, old_firsts[row] + (progress * old_phases[row] + 1e-6).astype(int)] = 1 / max(row.sum(), 1)
        with seeded(0):
            head = Head(self.encoder.features, phases).to(self.device)
        head.weight[:] = mean @ self.head.weight
        head.bias[:] = (mean @ self.head.bias).masked_fill(mean.sum(dim=1) == 0, _NEW_CLASS_BIAS)
        self.head = head
