"""Layers that equal torch's own, but pass over large activations fewer times."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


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
    pass
