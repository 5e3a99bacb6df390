"""The mathematics that methods share."""

import torch
from torch import Tensor

# Losses on pairs of rows take at most this many: a per-frame network gives thousands, mostly alike.
_MOST_ROWS = 512


def thinned(rows: Tensor) -> Tensor:
    return rows[:: max(len(rows) - 1, 0) // _MOST_ROWS + 1]


def supervised_contrastive(features: Tensor, labels: Tensor, temperature: float = 0.1) -> Tensor:
    """Khosla et al. 2020, on cosine similarity. Anchors without a positive are left out."""
    unit = torch.nn.functional.normalize(features, dim=1)
    itself = torch.eye(len(unit), dtype=torch.bool, device=unit.device)
    log_share = (unit @ unit.T / temperature).masked_fill(itself, -1e9).log_softmax(dim=1)
    positives = (labels[:, None] == labels) & ~itself
    counts = positives.sum(dim=1)
    per_anchor = -(log_share * positives).sum(dim=1) / counts.clamp_min(1)
    return per_anchor.sum() / (counts > 0).sum().clamp_min(1)


def mmd_squared(source: Tensor, target: Tensor) -> Tensor:
    """Gretton et al.'s unbiased estimate, which can be negative.

    The kernel is exp(-d² / m), where m is the median squared distance between distinct samples.
    """
    both = torch.cat([source, target])
    both = both - both.mean(dim=0)
    norms = both.square().sum(dim=1)
    squared = (norms[:, None] + norms - 2 * both @ both.T).clamp_min(0)
    distinct = ~torch.eye(len(both), dtype=torch.bool, device=both.device)
    # Collapsed features have a median of zero.
    kernel = torch.exp(-squared / squared.detach()[distinct].median().clamp_min(1e-6)) * distinct
    n, m = len(source), len(target)
    return kernel[:n, :n].sum() / (n * (n - 1)) + kernel[n:, n:].sum() / (m * (m - 1)) - 2 * kernel[:n, n:].mean()


def coral(source: Tensor, target: Tensor) -> Tensor:
    """Sun and Saenko 2016: the squared distance between covariances, over 4 d²."""
    return (torch.cov(source.T) - torch.cov(target.T)).square().sum() / (4 * source.shape[1] ** 2)


def domain_loss(logits: Tensor, source_count: int) -> Tensor:
    """Cross-entropy of a discriminator that should say 1 for the leading source rows and 0 for the rest."""
    is_source = (torch.arange(len(logits), device=logits.device) < source_count).to(logits.dtype)
    return torch.nn.functional.binary_cross_entropy_with_logits(logits.flatten(), is_source)


def reverse_gradient(features: Tensor, weight: float) -> Tensor:
    """The same values, whose gradient is multiplied by -weight."""
    return features.detach() - weight * (features - features.detach())
