"""The model that is trained, saved and exported."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from poseda.backbones import Backbone
from poseda.catalog import BACKBONES
from poseda.data.load import load_dataset
from poseda.data.recording import Recording
from poseda.data.retarget import Body
from poseda.model.preprocess import Preprocess
from poseda.timeline import Timeline
from poseda.windows import Windows, WindowShape, sample_positions, tile_recording

INFERENCE_BATCH = 256
_GLOBAL_GENERATOR = threading.RLock()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For building layers, which draw on torch's global generator, while other threads may do so too."""
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@dataclass(frozen=True, eq=False)
class ModelSpec:
    classes: tuple[str, ...]
    body: Body
    window: WindowShape
    input: str
    backbone: str
    graph_layers: int
    mirror: bool
    shuffle_joints: bool
    synthetic: bool
    # Digests of the recordings whose labels it learned, so that they are never scored as a new person's.
    trained_on: tuple[str, ...]


class Outputs(NamedTuple):
    probabilities: np.ndarray
    embeddings: np.ndarray


class Recogniser(nn.Module):
    """Maps raw windows (batch, frames, joints, 3), Z up, to class probabilities."""

    def __init__(self, spec: ModelSpec, seed: int = 0) -> None:
        super().__init__()
        self.spec = spec
        self.preprocess = Preprocess(spec.body, spec.input, spec.window.frames)
        with seeded(seed):
            self.encoder: Backbone = BACKBONES[spec.backbone].load()(self.preprocess.shape, spec.graph_layers)
            self.head = nn.Linear(self.encoder.features, len(spec.classes))
            if spec.shuffle_joints:
                self.preprocess.shuffled = True
                self.preprocess.order[:] = torch.randperm(self.preprocess.shape.joints)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.spec.classes

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    def embed(self, rows: Tensor) -> Tensor:
        """Features for inference from per-frame rows, averaged with the mirror image's if sides are alike."""
        if not self.spec.mirror:
            return self.encoder(self.preprocess.per_window(rows))
        both = self.encoder(self.preprocess.per_window(torch.cat([rows, self.preprocess.mirrored(rows)])))
        return both.view(2, -1, self.encoder.features).mean(dim=0)

    def forward(self, positions: Tensor) -> Tensor:
        return self.head(self.embed(self.preprocess.per_frame(positions))).softmax(dim=1)

    @torch.no_grad()
    def infer(self, windows: Windows, recordings: Sequence[Recording]) -> Outputs:
        """The recordings must already be on this model's skeleton."""
        self.eval()
        embeddings = [torch.zeros(0, self.encoder.features, device=self.device)]
        for first in range(0, len(windows), INFERENCE_BATCH):
            positions = torch.from_numpy(sample_positions(windows[first : first + INFERENCE_BATCH], recordings))
            embeddings.append(self.embed(self.preprocess.per_frame(positions.to(self.device))))
        features = torch.cat(embeddings)
        return Outputs(self.head(features).softmax(dim=1).cpu().numpy(), features.cpu().numpy())

    def windows(self, recording: Recording | str | Path) -> np.ndarray:
        """The raw windows that `predict` classifies, as the ONNX export takes them."""
        recording = self.spec.body.adopt(_one_recording(recording))
        return sample_positions(tile_recording(recording, self.spec.window), [recording])

    def predict(self, recording: Recording | str | Path) -> Timeline:
        """Classify a recording, or a file that holds one, every half second."""
        recording = self.spec.body.adopt(_one_recording(recording))
        windows = tile_recording(recording, self.spec.window)
        probabilities = self.infer(windows, [recording]).probabilities
        return Timeline(self.classes, windows.start / recording.rate, (windows.end + 1) / recording.rate, probabilities)


def _one_recording(recording: Recording | str | Path) -> Recording:
    return recording if isinstance(recording, Recording) else load_dataset(recording).only_recording()
