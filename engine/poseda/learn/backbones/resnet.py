"""ResNet-50 (He et al. 2016) on a window as a frames x joints image, arranged for tiny maps.

Activations are channels-last, so 1x1 convolutions are matrix products, and kernel taps that could
only ever meet padding are not stored.
"""

from torch import Tensor, nn

from poseda.learn.backbones import Backbone, InputShape
from poseda.learn.backbones.layers import LinearNorm
from poseda.settings import Settings

Size = tuple[int, int]
_CHANNELS_LAST_DEVICES = ("cpu", "cuda")
# The width of each, and its number of blocks.
_STAGES = ((64, 3), (128, 4), (256, 6), (512, 3))


def _strided(size: Size, stride: int) -> Size:
    return (size[0] - 1) // stride + 1, (size[1] - 1) // stride + 1


class _Spatial(nn.Module):
    """A padded 3x3 convolution and batch norm, for maps of one known size."""

    def __init__(self, width: int, size: Size, stride: int) -> None:
        super().__init__()
        single = [length == 1 for length in _strided(size, stride)]
        kernel = [length if alone else 3 for length, alone in zip(size, single, strict=True)]
        self.stride, self.padding = stride, [0 if alone else 1 for alone in single]
        self.weight = nn.Parameter(
            nn.Conv2d(width, width, 3).weight.detach()[..., : kernel[0], : kernel[1]].permute(0, 2, 3, 1).contiguous()
        )
        self.norm = nn.BatchNorm1d(width)

    def forward(self, hidden: Tensor) -> Tensor:
        if any(self.padding):
            image, weight = hidden.permute(0, 3, 1, 2), self.weight.permute(0, 3, 1, 2)
            hidden = nn.functional.conv2d(image, weight, None, self.stride, self.padding).permute(0, 2, 3, 1)
        else:
            hidden = nn.functional.linear(hidden.flatten(1), self.weight.flatten(1))[:, None, None]
        return self.norm(hidden.flatten(0, 2)).view(hidden.shape)


class Bottleneck(nn.Module):
    def __init__(self, width_in: int, width: int, size: Size, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.narrow = LinearNorm(width_in, width)
        self.spatial = _Spatial(width, size, stride)
        self.widen = LinearNorm(width, 4 * width)
        self.shortcut = LinearNorm(width_in, 4 * width) if width_in != 4 * width else None

    def forward(self, hidden: Tensor) -> Tensor:
        main = self.widen(self.spatial(self.narrow(hidden).relu()).relu())
        if self.shortcut:
            # On a strided view, torch would copy frozen weights once for every window.
            hidden = self.shortcut(hidden[:, :: self.stride, :: self.stride].contiguous())
        return (main + hidden).relu_()


class ResNet50(Backbone):
    def __init__(self, shape: InputShape, settings: Settings) -> None:
        super().__init__()
        self.features = 2048
        self.stem = nn.Sequential(
            nn.Conv2d(shape.channels, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64), nn.MaxPool2d(3, 2, 1), nn.ReLU()
        )
        size, width_in, blocks = _strided((shape.frames, shape.joints), 4), 64, []
        for width, depth in _STAGES:
            for index in range(depth):
                stride = 2 if index == 0 and width > 64 else 1
                blocks.append(Bottleneck(width_in, width, size, stride))
                size, width_in = _strided(size, stride), 4 * width
                # Each block starts as the identity, which trains far faster (Goyal et al. 2017).
                nn.init.zeros_(blocks[-1].widen.norm.weight)
        self.blocks = nn.Sequential(*blocks)

    def forward(self, windows: Tensor) -> Tensor:
        image = windows.permute(0, 3, 1, 2)
        if image.device.type not in _CHANNELS_LAST_DEVICES:
            # On MPS, batch norm's gradients are wrong for channels-last input (pytorch#175189).
            image = image.contiguous()
        return self.blocks(self.stem(image).permute(0, 2, 3, 1).contiguous()).mean(dim=(1, 2))
