"""Space-time separable graph convolutions (Sofianos et al. 2021), arranged for speed.

Activations stay (frames, joints, batch, channels), so both mixings are plain batched products with
no copies, and they are done at the narrower of a layer's two widths.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from poseda.learn.backbones import Backbone, InputShape
from poseda.learn.backbones.layers import Dropout, LinearNorm, PRelu, WideningLinearNorm
from poseda.settings import Settings, setting

_HIDDEN_WIDTHS = (64, 32, 64, 32, 64)


class GraphLayer(nn.Module):
    def __init__(self, shape: InputShape, width_in: int, width_out: int) -> None:
        super().__init__()
        frames, joints = shape.frames, shape.joints
        # Both are indexed (where, to, from).
        self.time_links = nn.Parameter(torch.empty(joints, frames, frames).uniform_(-1, 1) / frames**0.5)
        self.joint_links = nn.Parameter(torch.empty(frames, joints, joints).uniform_(-1, 1) / joints**0.5)
        project = WideningLinearNorm if width_out > width_in else LinearNorm
        self.main = project(width_in, width_out)
        self.residual = project(width_in, width_out) if width_in != width_out else nn.Identity()
        self.dropout = Dropout(0.1)
        self.activation = PRelu()
        self.narrows = width_out < width_in

    def forward(self, hidden: Tensor) -> Tensor:
        main = (
            self.main.normalise(self._mix(self.main.linear(hidden))) if self.narrows else self.main(self._mix(hidden))
        )
        return self.activation(self.dropout(main, self.residual(hidden)))

    def _mix(self, hidden: Tensor) -> Tensor:
        over_time = torch.bmm(self.time_links, hidden.flatten(2).transpose(0, 1))
        return torch.bmm(self.joint_links, over_time.transpose(0, 1)).view(hidden.shape)


class StsGcnSettings(Settings):
    graph_layers: int = setting(4, "Graph layers", "STS-GCN's depth.", limits=(1, 6))


class StsGcn(Backbone):
    Settings = StsGcnSettings

    def __init__(self, shape: InputShape, settings: StsGcnSettings) -> None:
        super().__init__()
        self.features = shape.frames * 3 * shape.joints
        widths = (shape.channels, *_HIDDEN_WIDTHS[: settings.graph_layers - 1], 3)
        self.graph = nn.Sequential(*(GraphLayer(shape, *pair) for pair in pairwise(widths)))
        self.frame_layers = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(shape.frames, shape.frames, 3, padding=1, bias=False), nn.BatchNorm2d(shape.frames), PRelu()
            )
            for _ in range(4)
        )

    def forward(self, windows: Tensor) -> Tensor:
        hidden = self.graph(windows.permute(1, 2, 0, 3).contiguous()).permute(2, 0, 3, 1).contiguous()
        for index, layer in enumerate(self.frame_layers):
            hidden = layer(hidden) + hidden if index else layer(hidden)
        return hidden.flatten(1)
