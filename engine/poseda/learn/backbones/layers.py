"""Layers that equal torch's own, but pass over large activations fewer times."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

BatchNorm = nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d


def batch_norms(network: nn.Module) -> list[BatchNorm]:
    """Those that keep running statistics."""
    return [layer for layer in network.modules() if isinstance(layer, BatchNorm) and layer.track_running_stats]


def convolve(hidden: Tensor, kernel: nn.Linear, stride: int = 1, dilation: int = 1) -> Tensor:
    """A padded convolution over the frames of (batch, frames, channels). `kernel` maps three frames to one."""
    if hidden.requires_grad:
        # The backward pass of a convolution this small takes nearly twice as long as that of a product.
        padded, frames = nn.functional.pad(hidden, (0, 0, dilation, dilation)), hidden.shape[1]
        return kernel(torch.cat([padded[:, tap : tap + frames : stride] for tap in (0, dilation, 2 * dilation)], dim=2))
    # Seen as images one pixel high, both are channels-last already, which is the CPU's fastest form.
    weight = kernel.weight.view(kernel.out_features, 1, 3, -1).permute(0, 3, 1, 2)
    image = hidden[:, None].permute(0, 3, 1, 2)
    return torch.conv2d(image, weight, kernel.bias, (1, stride), (0, dilation), (1, dilation))[:, :, 0].transpose(1, 2)


class LinearNorm(nn.Module):
    """A linear map over the last axis, then batch norm."""

    def __init__(self, width_in: int, width_out: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width_in, width_out, bias=False)
        self.norm = nn.BatchNorm1d(width_out)

    def normalise(self, hidden: Tensor) -> Tensor:
        return self.norm(hidden.flatten(0, -2)).view(hidden.shape)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.normalise(self.linear(hidden))


class WideningLinearNorm(LinearNorm):
    """The same, for many rows: the wide output's statistics follow from the narrow input's covariance,
    so the norm folds into the weights and the output is written once."""

    def forward(self, hidden: Tensor) -> Tensor:
        if not self.training:
            return super().forward(hidden)
        rows, weight, norm = hidden.flatten(0, -2), self.linear.weight, self.norm
        mean = rows.mean(dim=0)
        centred = rows - mean
        variance = ((weight @ (centred.T @ centred)) * weight).sum(dim=1).clamp_min(0) / len(rows)
        with torch.no_grad():
            norm.get_buffer("running_mean").lerp_((weight * mean).sum(dim=1), norm.momentum or 0.0)
            norm.get_buffer("running_var").lerp_(variance * len(rows) / (len(rows) - 1), norm.momentum or 0.0)
        folded = weight * (norm.weight * (variance + norm.eps).rsqrt())[:, None]
        return torch.addmm(norm.bias, centred, folded.T).view(*hidden.shape[:-1], -1)


class Dropout(nn.Module):
    """Dropout followed by a residual sum. A mask is a randomly placed slice of one long pattern."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share
        # The training loop replaces this at every step, so runs repeat and resume exactly.
        self.random = np.random.default_rng(0)

    def forward(self, hidden: Tensor, residual: Tensor) -> Tensor:
        if not self.training or not self.share:
            return hidden + residual
        size = hidden.numel()
        offset = int(self.random.integers(_SLACK))
        mask = _pattern(size, self.share, hidden.device, hidden.dtype)[offset : offset + size]
        return torch.addcmul(residual, hidden, mask.view(hidden.shape))


_SLACK = 1 << 20


@lru_cache(maxsize=8)
def _pattern(size: int, share: float, device: torch.device, dtype: torch.dtype) -> Tensor:
    kept = np.random.default_rng(0).random(size + _SLACK, dtype=np.float32) >= share
    return (torch.from_numpy(kept) / (1 - share)).to(device, dtype)


class PRelu(nn.PReLU):
    """With one slope. torch's own backward pass is several times slower on a CPU."""

    def forward(self, hidden: Tensor) -> Tensor:
        return (
            _LeakyRelu.apply(hidden, self.weight)
            if hidden.is_cpu and hidden.requires_grad and self.training
            else super().forward(hidden)
        )


class _LeakyRelu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, hidden: Tensor, slope: Tensor) -> Tensor:
        context.save_for_backward(hidden, slope)
        return nn.functional.leaky_relu(hidden, slope.item())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        hidden, slope = context.saved_tensors
        to_slope = torch.dot(gradient.flatten().to(slope.dtype), hidden.clamp(max=0).flatten().to(slope.dtype))
        return torch.ops.aten.leaky_relu_backward(gradient, hidden, slope.item(), False), to_slope[None]
