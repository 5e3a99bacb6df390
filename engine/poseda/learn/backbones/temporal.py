"""A small convolutional network over time."""

import torch
from torch import Tensor, nn

from poseda.learn.backbones import Backbone, InputShape
from poseda.learn.backbones.layers import convolve
from poseda.settings import Settings

_WIDTH = 96


class TemporalNet(Backbone):
    def __init__(self, shape: InputShape, settings: Settings) -> None:
        super().__init__()
        self.features = 2 * _WIDTH
        self.embed = nn.Linear(shape.joints * shape.channels, _WIDTH, bias=False)
        self.kernels = nn.ModuleList(nn.Linear(3 * _WIDTH, _WIDTH, bias=False) for _ in range(3))
        self.norms = nn.ModuleList(nn.BatchNorm1d(_WIDTH) for _ in range(4))

    def forward(self, windows: Tensor) -> Tensor:
        hidden = self._activate(0, self.embed(windows.flatten(2)))
        for index, (kernel, stride) in enumerate(zip(self.kernels, (2, 2, 1), strict=True), 1):
            assert isinstance(kernel, nn.Linear)
            hidden = self._activate(index, convolve(hidden, kernel, stride=stride))
        return torch.cat([hidden.mean(dim=1), hidden.amax(dim=1)], dim=1)

    def _activate(self, layer: int, hidden: Tensor) -> Tensor:
        return self.norms[layer](hidden.flatten(0, 1)).relu_().view(hidden.shape)
