"""A stack of dilated convolutions that gives every frame its own features (after Lea et al. 2017)."""

import torch
from torch import Tensor, nn

from poseda import settings
from poseda.learn.backbones import Backbone, InputShape
from poseda.learn.backbones.layers import convolve

_WIDTH = 64
_CHANNEL_DROPOUT = 0.15


def dilations(reach: int) -> list[int]:
    """1, 2, 4, ..., and then what is left of `reach`: together they see exactly that far to each side."""
    found: list[int] = []
    while (left := reach - sum(found)) > 0:
        found.append(min(2 ** len(found), left))
    return found


class DilatedNet(Backbone):
    """With `half_rate`, only the first convolution looks at neighbouring frames, and the rest at every other one.

    Training can then skip the odd frames and interpolate them, while prediction works out every frame.
    """

    class Settings(settings.Settings):
        half_rate: bool = settings.setting(True, "Half rate", "Train on every other frame, which is twice as fast.")

    per_frame = True
    # Its operations are so small that waking a second thread costs more than it saves.
    most_threads = 1

    def __init__(self, shape: InputShape, settings: Settings) -> None:
        super().__init__()
        self.features = _WIDTH
        self.embed = nn.Linear(shape.joints * shape.channels, _WIDTH)
        self.first = nn.Linear(3 * _WIDTH, _WIDTH) if settings.half_rate else None
        self.first_norm = nn.BatchNorm1d(_WIDTH) if settings.half_rate else None
        reach = shape.frames // 2 - 1
        self.dilations = dilations((reach - 2) // 2 if settings.half_rate else reach)
        self.kernels = nn.ModuleList(nn.Linear(3 * _WIDTH, _WIDTH) for _ in self.dilations)
        self.norms = nn.ModuleList(nn.LayerNorm(_WIDTH) for _ in self.dilations)
        self.last_norm = nn.LayerNorm(_WIDTH)

    def forward(self, windows: Tensor) -> Tensor:
        hidden = self.embed(windows.flatten(2))
        if self.first is None or self.first_norm is None:
            return self._blocks(hidden, spacing=1).flatten(0, 1)
        hidden = convolve(hidden.relu(), self.first, stride=2 if self.training else 1)
        hidden = self.first_norm(hidden.flatten(0, 1)).view(hidden.shape)
        if not self.training:
            return self._blocks(hidden, spacing=2).flatten(0, 1)
        even = self._blocks(hidden, spacing=1)
        odd = (even + torch.cat([even[:, 1:], even[:, -1:]], dim=1)) / 2
        return torch.stack([even, odd], dim=2).flatten(1, 2)[:, : windows.shape[1]].flatten(0, 1)

    def _blocks(self, hidden: Tensor, spacing: int) -> Tensor:
        for norm, kernel, dilation in zip(self.norms, self.kernels, self.dilations, strict=True):
            assert isinstance(kernel, nn.Linear)
            change = convolve(norm(hidden).relu(), kernel, dilation=spacing * dilation)
            if self.training:
                change = change * nn.functional.dropout(change.new_ones(len(change), 1, _WIDTH), _CHANNEL_DROPOUT)
            hidden = hidden + change
        return self.last_norm(hidden).relu()
