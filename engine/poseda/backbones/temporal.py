"""A small convolutional network over time."""

import torch
from torch import Tensor, nn

from poseda.backbones import Backbone, InputShape

_WIDTH = 96


class TemporalNet(Backbone):
    def __init__(self, shape: InputShape, graph_layers: int) -> None:
        super().__init__(shape, graph_layers)
        self.features = 2 * _WIDTH
        self.embed = nn.Linear(shape.joints * shape.channels, _WIDTH, bias=False)
        # A kernel of 3 frames, as a matrix: one multiplication beats a convolution this small.
        self.kernels = nn.ModuleList(nn.Linear(3 * _WIDTH, _WIDTH, bias=False) for _ in range(3))
        self.norms = nn.ModuleList(nn.BatchNorm1d(_WIDTH) for _ in range(4))

    def forward(self, windows: Tensor) -> Tensor:
        hidden = self._activate(0, self.embed(windows.flatten(2)))
        for index, (kernel, stride) in enumerate(zip(self.kernels, (2, 2, 1), strict=True), 1):
            frames = hidden.shape[1]
            padded = nn.functional.pad(hidden, (0, 0, 1, 1))
            taps = torch.arange(0, frames, stride, device=hidden.device)[:, None] + torch.arange(
                3, device=hidden.device
            )
            hidden = self._activate(
                index, kernel(padded.index_select(1, taps.flatten()).reshape(-1, len(taps), 3 * _WIDTH))
            )
        return torch.cat([hidden.mean(dim=1), hidden.amax(dim=1)], dim=1)

    def _activate(self, layer: int, hidden: Tensor) -> Tensor:
        return self.norms[layer](hidden.flatten(0, 1)).relu_().view(hidden.shape)
