"""Encoders from (batch, frames, joints, channels) to features. Each is listed in `poseda.catalog`."""

from typing import ClassVar, NamedTuple

from torch import nn

from poseda import settings


class InputShape(NamedTuple):
    frames: int
    joints: int
    channels: int


class Backbone(nn.Module):
    """Built as `Backbone(shape, settings)`. `forward` gives (batch, features)."""

    Settings: ClassVar[type[settings.Settings]] = settings.Settings
    # If true, `forward` takes any number of frames and gives (batch * frames, features). A frame's features
    # may then depend on no frame further than `shape.frames // 2 - 1` from it.
    per_frame: ClassVar[bool] = False
    # How many CPU threads it trains on, if more would only slow it.
    most_threads: ClassVar[int | None] = None
    features: int
