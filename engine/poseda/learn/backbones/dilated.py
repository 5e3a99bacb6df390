"""A stack of dilated convolutions that gives every frame its own features (after Lea et al. 2017)."""

from torch import Tensor, nn

from poseda.learn.backbones import Backbone, InputShape
from poseda.learn.backbones.layers import convolve
from poseda.settings import Settings

_WIDTH = 64
_CHANNEL_DROPOUT = 0.15


def dilations(reach: int) -> list[int]:
    """1, 2, 4, ..., and then what is left of `reach`: together they see exactly that far to each side."""
    found: list[int] = []
    while left := reach - sum(found):
        found.append(min(2 ** len(found), left))
    return found


class DilatedNet(Backbone):
    per_frame = True

    def __init__(self, shape: InputShape, settings: Settings) -> None:
        super().__init__()
        self.features = _WIDTH
        self.dilations = dilations(shape.frames // 2 - 1)
        self.embed = nn.Linear(shape.joints * shape.channels, _WIDTH)
        self.kernels = nn.ModuleList(nn.Linear(3 * _WIDTH, _WIDTH) for _ in self.dilations)
        # Layer norm, because a batch holds few recordings and its statistics would give away what they show.
        self.norms = nn.ModuleList(nn.LayerNorm(_WIDTH) for _ in self.dilations)
        self.last_norm = nn.LayerNorm(_WIDTH)

    def forward(self, windows: Tensor) -> Tensor:
        hidden = self.embed(windows.flatten(2))
        for norm, kernel, dilation in zip(self.norms, self.kernels, self.dilations, strict=True):
            assert isinstance(kernel, nn.Linear)
            change = convolve(norm(hidden).relu(), kernel, dilation=dilation)
            if self.training:
                change = change * nn.functional.dropout(change.new_ones(len(change), 1, _WIDTH), _CHANNEL_DROPOUT)
            hidden = hidden + change
        return self.last_norm(hidden).relu().flatten(0, 1)
