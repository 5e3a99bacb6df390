"""Motion that is none of a model's actions."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from poseda.core.roles import LIMB_ROLES
from poseda.core.skeleton import Skeleton
from poseda.learn.recipe import Recipe

# Poses are compared over this long, at so many samples.
SPAN_SECONDS, SPAN_SAMPLES = 2.0, 12
# Movement is measured on the means of so many samples in a row.
GLIMPSE_SAMPLES = 3
_REMEMBERED = 1200
# Novel motion lies this much further from the sources than their own most unusual moments lie from each other,
_RADIUS_QUANTILE, _RADIUS_MARGIN = 0.99, 1.3
# and at least this far, in metres a joint. With one source there is nobody to compare with, and it is twice that.
_LEAST_RADIUS = 0.13
# An action is too still at less than this share of its usual movement, and less than its stillest moments have.
_STILL_SHARE, _STILL_QUANTILE = 0.2, 0.02
# An action that moves less than this, in metres, is a posture: it cannot be too still.
_POSTURE_MOVEMENT = 0.008
# Noise averages to a middling pose, so a metre of jitter counts as this much distance.
_JITTER_WEIGHT = 2.0
# Jitter alone makes a still body seem to move by up to this share of it.
_JITTER_MOVEMENT = 0.7
_BLOCK = 4096


class Moments(NamedTuple):
    """The motion around some moments. Each part is NaN where the joints that it needs are missing."""

    # (moments, 6 * joints): where each joint is and how widely it ranges, scaled so that distances are metres a joint.
    poses: Tensor
    # (moments,): how far joints stray in metres, once a tracker's jitter is averaged away; and that jitter.
    movement: Tensor
    jitter: Tensor


class Familiarity(nn.Module):
    """What labelled motion looks like. It is judged on the body, since a network is sure even of noise."""

    known: Tensor
    radius: Tensor
    least_movement: Tensor

    def __init__(self, skeleton: Skeleton, inputs: list[int], classes: int) -> None:
        super().__init__()
        # Limbs alone, where there are enough: other joints are guesses after retargeting.
        limbs = [skeleton.roles[role] for role in LIMB_ROLES if skeleton.roles.get(role) in skeleton.inputs]
        self.joints = list(range(len(inputs)))
        if len(limbs) >= len(LIMB_ROLES) // 2:
            self.joints = [inputs.index(joint) for joint in limbs]
        self.register_buffer("known", torch.zeros(0, 6 * len(self.joints)))
        self.register_buffer("radius", torch.tensor(_LEAST_RADIUS))
        self.register_buffer("least_movement", torch.zeros(classes))

    def describe(self, spans: Tensor, glimpses: Tensor) -> Moments:
        """From poses (moments, samples, input joints, 3) without place, heading and size."""
        spans = spans[:, :, self.joints]
        mean = spans.nanmean(dim=1)
        ranges = (spans - mean[:, None]).square().nanmean(dim=1).sqrt()
        poses = torch.cat([mean, 2 * ranges], dim=1).flatten(1) / len(self.joints) ** 0.5
        first, middle, last = glimpses[:, :, self.joints].unflatten(1, (-1, GLIMPSE_SAMPLES)).unbind(dim=2)
        smooth = (first + middle + last) / 3
        movement = (smooth - smooth.nanmean(dim=1, keepdim=True)).square().sum(dim=3).nanmean(dim=(1, 2)).sqrt()
        # The median passes over a few joints that move fast, or that glitch.
        jitter = ((first + last) / 2 - middle).norm(dim=3).flatten(1).nanmedian(dim=1).values
        return Moments(poses, movement, jitter)

    def novelty(self, moments: Moments, predicted: np.ndarray) -> Tensor:
        """(moments,): above 1 for motion that is far from all that is known, or too still for its predicted action."""
        nearest = torch.cat([_distances(part, self.known).amin(dim=1) for part in moments.poses.split(_BLOCK)])
        distance = torch.hypot(nearest, _JITTER_WEIGHT * moments.jitter) / self.radius
        movement = (moments.movement.square() - (_JITTER_MOVEMENT * moments.jitter).square()).clamp_min(0).sqrt()
        stillness = self.least_movement[predicted] / (movement + 1e-9)
        return torch.maximum(distance, stillness).nan_to_num(0.0)

    def fit_radius(self, moments: Moments, people: np.ndarray) -> None:
        """From how far the moments of each person, by number, lie from those of the others."""
        groups = torch.from_numpy(people).to(moments.poses.device)
        nearest = _distances(moments.poses, moments.poses).masked_fill(groups[:, None] == groups, torch.inf).amin(dim=1)
        if nearest.isinf().any():
            nearest = torch.full_like(nearest, 2 * _LEAST_RADIUS / _RADIUS_MARGIN)
        apart = torch.hypot(nearest, _JITTER_WEIGHT * moments.jitter.nan_to_num())
        self.radius.copy_((_RADIUS_MARGIN * apart.quantile(_RADIUS_QUANTILE)).clamp_min(_LEAST_RADIUS))

    def fit_stillness(self, moments: Moments, labels: np.ndarray) -> None:
        movement = moments.movement.nan_to_num().cpu().numpy()
        for label in np.unique(labels):
            moves = movement[labels == label]
            least = min(_STILL_SHARE * np.median(moves), np.quantile(moves, _STILL_QUANTILE))
            self.least_movement[label] = float(least) if np.median(moves) > _POSTURE_MOVEMENT else 0.0

    def remember(self, poses: Tensor) -> None:
        """Add `Moments.poses` to those known: the most varied of them, if they are many."""
        filled = torch.where(poses.isnan(), poses.nanmean(dim=0), poses).nan_to_num()
        squares = filled.square().sum(dim=1)
        chosen: list[int] = []
        apart = torch.full((len(poses),), torch.inf, device=poses.device)
        while len(chosen) < _REMEMBERED and apart.max() > (self.radius / 4) ** 2:
            chosen.append(latest := int(apart.argmax()))
            apart = torch.minimum(apart, squares - 2 * (filled @ filled[latest]) + squares[latest])
        self.known = torch.cat([self.known, poses[chosen]])

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        # How many moments are known differs from one model to the next.
        if prefix + "known" in state:
            self.known = self.known.new_empty(state[prefix + "known"].shape)
        super()._load_from_state_dict(state, prefix, *rest)


def _distances(first: Tensor, second: Tensor) -> Tensor:
    """Between all pairs of rows, from the columns that both have. Rows that share none are no distance apart."""
    if not (first.isnan().any() or second.isnan().any()):
        return torch.cdist(first, second)
    first_has, second_has = first.isfinite().float(), second.isfinite().float()
    first, second = first.nan_to_num(), second.nan_to_num()
    squared = first.square() @ second_has.T - 2 * first @ second.T + first_has @ second.square().T
    return (squared.clamp_min(0) * first.shape[1] / (first_has @ second_has.T).clamp_min(1)).sqrt()


def unknown_action_mask(logs: np.ndarray, bouts: Sequence[slice], tick_seconds: float, recipe: Recipe) -> np.ndarray:
    """(windows,): one person's long bouts that fit every action poorly, from their log-probabilities.

    Their poses are familiar, so `Familiarity` misses them. A new person lowers the confidence in all that they do, so
    only their own best bouts are a fair measure.
    """
    lengths = np.array([bout.stop - bout.start for bout in bouts])
    chances = np.repeat(softmax([logs[bout].mean(axis=0) for bout in bouts], axis=1), lengths, axis=0)
    # The best bouts of an action fill a quarter of an average action's time. One that is never done has none.
    best = np.sort(chances, axis=0)[-max(1, len(chances) // (4 * chances.shape[1])) :].mean(axis=0)
    best = np.maximum(best, np.median(chances.max(axis=1)) / 5)
    least_ticks = recipe.unknown_seconds / tick_seconds
    if (usual_ticks := np.median(np.repeat(lengths, lengths))) < least_ticks:
        # Decoding may have merged a few brief, doubtful bouts into one.
        least_ticks = max(least_ticks, 4 * usual_ticks)
    whole_fit, piece_fit = recipe.unknown_fit
    unknown = np.zeros(len(logs), bool)
    for bout, length in zip(bouts, lengths, strict=True):
        if length >= least_ticks and (chances[bout.start] / best).max() < whole_fit:
            # A known action that is done in several ways has pieces that are clear.
            pieces = np.array_split(logs[bout], math.ceil(2 * length * tick_seconds / recipe.unknown_seconds))
            fits = softmax([piece.mean(axis=0) for piece in pieces], axis=1) / best
            unknown[bout] = fits.max(axis=1).mean() < piece_fit
    return unknown
