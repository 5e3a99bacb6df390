"""The paper's networks in ordinary PyTorch: the yardstick for speed, and the tests' oracle for ours."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from poseda.learn.backbones.resnet import ResNet50
from poseda.learn.backbones.stsgcn import StsGcn


def _conv_norm(width_in: int, width_out: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(width_in, width_out, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(width_out)
    )


class PlainGraphLayer(nn.Module):
    def __init__(self, frames: int, joints: int, width_in: int, width_out: int) -> None:
        super().__init__()
        self.time = nn.Parameter(torch.randn(joints, frames, frames) / frames)
        self.space = nn.Parameter(torch.randn(frames, joints, joints) / joints)
        self.main = _conv_norm(width_in, width_out)
        self.residual = _conv_norm(width_in, width_out) if width_in != width_out else nn.Identity()
        self.dropout = nn.Dropout(0.1)
        self.activation = nn.PReLU()

    def forward(self, x: Tensor) -> Tensor:
        mixed = torch.einsum("vtq,nctv->ncqv", self.time, x)
        mixed = torch.einsum("tvw,nctv->nctw", self.space, mixed).contiguous()
        return self.activation(self.dropout(self.main(mixed)) + self.residual(x))


class PlainStsGcn(nn.Module):
    def __init__(self, frames: int = 10, joints: int = 22, widths: tuple[int, ...] = (3, 64, 32, 64, 3)) -> None:
        super().__init__()
        self.graph = nn.Sequential(*(PlainGraphLayer(frames, joints, *pair) for pair in pairwise(widths)))
        self.frame_layers = nn.ModuleList(nn.Sequential(*_conv_norm(frames, frames, 3), nn.PReLU()) for _ in range(4))

    def forward(self, windows: Tensor) -> Tensor:
        x = self.graph(windows.permute(0, 3, 1, 2)).permute(0, 2, 1, 3)
        x = self.frame_layers[0](x)
        for layer in self.frame_layers[1:]:
            x = layer(x) + x
        return x.flatten(1)


class PlainBottleneck(nn.Module):
    def __init__(self, width_in: int, width: int, stride: int) -> None:
        super().__init__()
        self.narrow = _conv_norm(width_in, width)
        self.spatial = _conv_norm(width, width, 3, stride)
        self.widen = _conv_norm(width, 4 * width)
        self.shortcut = _conv_norm(width_in, 4 * width, 1, stride) if width_in != 4 * width else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return (self.widen(self.spatial(self.narrow(x).relu_()).relu_()) + self.shortcut(x)).relu_()


class PlainResNet50(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(*_conv_norm(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1))
        widths = [64] * 3 + [128] * 4 + [256] * 6 + [512] * 3
        self.blocks = nn.Sequential(
            PlainBottleneck(64, 64, 1),
            *(PlainBottleneck(4 * before, width, 1 if before == width else 2) for before, width in pairwise(widths)),
        )

    def forward(self, windows: Tensor) -> Tensor:
        return self.blocks(self.stem(windows.permute(0, 3, 1, 2))).mean(dim=(2, 3))


def counterparts(ours: StsGcn | ResNet50, plain: nn.Module, gradients: bool = False) -> list[tuple[Tensor, Tensor]]:
    """Each of our parameters, or its gradient, beside a view of the plain network's in the same shape."""
    pairs = []
    for (name, parameter), other in zip(ours.named_parameters(), plain.parameters(), strict=True):
        mine, theirs = (parameter.grad, other.grad) if gradients else (parameter.data, other.data)
        assert mine is not None and theirs is not None
        if name.endswith("links"):
            theirs = theirs.transpose(1, 2)
        elif name.endswith("spatial.weight"):
            rows, columns = (slice(None) if size == 3 else slice(1, 1 + size) for size in mine.shape[1:3])
            theirs = theirs[:, :, rows, columns].permute(0, 2, 3, 1)
        elif name.endswith("linear.weight"):
            theirs = theirs[:, :, 0, 0]
        pairs.append((mine, theirs))
    return pairs
