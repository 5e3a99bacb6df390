"""Encoders from (batch, frames, joints, channels) to (batch, features). Each is listed in `poseda.catalog`."""

from typing import NamedTuple

from torch import nn


class InputShape(NamedTuple):
    frames: int
    joints: int
    channels: int


class Backbone(nn.Module):
    features: int

    def __init__(self, shape: InputShape, graph_layers: int) -> None:
        super().__init__()
