"""Motion unlike any that a model was taught. It is judged on the body, since a network is sure even of noise."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from poseda.core.roles import LIMB_ROLES
from poseda.core.skeleton import Skeleton

# Poses are compared over this long, at so many samples.
SPAN_SECONDS, SPAN_SAMPLES = 2.0, 12
# Movement is measured on the means of so many samples in a row.
GLIMPSE_SAMPLES = 3
_REMEMBERED = 1200
# Strange motion lies this much further from the sources than their own most unusual moments lie from each other,
_RADIUS_QUANTILE, _RADIUS_MARGIN = 0.99, 1.3
# and at least this far, in metres a joint.
_LEAST_RADIUS = 0.13
# An action is too still at less than this share of its usual movement, and less than its stillest moments have.
_STILL_SHARE, _STILL_QUANTILE = 0.2, 0.02
# An action that moves less than this, in metres, is a posture: it cannot be too still.
_POSTURE_MOVEMENT = 0.008
# Joints that stray this share of the body's size from a straight path, within a glimpse, are noise.
_ROUGHEST = 0.6
_BLOCK = 4096


class Familiarity(nn.Module):
    """Works on spans of poses (spans, samples, input joints, 3), with place, heading and size removed."""

    known: Tensor
    radius: Tensor
    least_movement: Tensor

    def __init__(self, skeleton: Skeleton, classes: int) -> None:
        super().__init__()
        # Limbs alone, where there are enough: other joints are guesses after retargeting.
        limbs = [skeleton.roles[role] for role in LIMB_ROLES if skeleton.roles.get(role) in skeleton.inputs]
        self.joints = list(range(len(skeleton.inputs)))
        if len(limbs) >= len(LIMB_ROLES) // 2:
            self.joints = [skeleton.inputs.index(joint) for joint in limbs]
        self.register_buffer("known", torch.zeros(0, 6 * len(self.joints)))
        self.register_buffer("radius", torch.tensor(_LEAST_RADIUS))
        self.register_buffer("least_movement", torch.zeros(classes))

    def describe(self, poses: Tensor) -> Tensor:
        """Where each joint is, and how widely it ranges. Distances between these are metres a joint."""
        own = poses[:, :, self.joints]
        mean = own.mean(dim=1)
        ranges = (own - mean[:, None]).square().mean(dim=1).sqrt()
        return torch.cat([mean, 2 * ranges], dim=1).flatten(1) / len(self.joints) ** 0.5

    def movement(self, poses: Tensor) -> Tensor:
        """How far joints stray, in metres, once a tracker's jitter is averaged away."""
        smooth = poses[:, :, self.joints].unflatten(1, (-1, GLIMPSE_SAMPLES)).mean(dim=2)
        return (smooth - smooth.mean(dim=1, keepdim=True)).square().sum(dim=3).mean(dim=(1, 2)).sqrt()

    def is_noise(self, poses: Tensor) -> Tensor:
        """Noise averages to a middling pose, which can lie as near to the known ones as an unusual posture does."""
        first, middle, last = poses[:, :, self.joints].unflatten(1, (-1, GLIMPSE_SAMPLES)).unbind(dim=2)
        return ((first + last) / 2 - middle).flatten(1).norm(dim=1) > _ROUGHEST * middle.flatten(1).norm(dim=1)

    def fit_radius(self, poses: Tensor, people: np.ndarray) -> None:
        """From how far the spans of each person, by number, lie from those of the others."""
        described, groups = self.describe(poses), torch.from_numpy(people).to(poses.device)
        apart = torch.cdist(described, described).masked_fill(groups[:, None] == groups, torch.inf).amin(dim=1)
        if apart.isfinite().all():
            self.radius.copy_((_RADIUS_MARGIN * apart.quantile(_RADIUS_QUANTILE)).clamp_min(_LEAST_RADIUS))
        else:
            self.radius.fill_(2 * _LEAST_RADIUS)

    def fit_stillness(self, poses: Tensor, labels: np.ndarray) -> None:
        movement = self.movement(poses).cpu().numpy()
        for label in np.unique(labels):
            own = movement[labels == label]
            least = min(_STILL_SHARE * np.median(own), np.quantile(own, _STILL_QUANTILE))
            self.least_movement[label] = float(least) if np.median(own) > _POSTURE_MOVEMENT else 0.0

    def remember(self, poses: Tensor) -> None:
        """Add spans to those known: the most varied of them, if they are many."""
        described = self.describe(poses)
        chosen: list[int] = []
        apart = torch.full((len(described),), torch.inf, device=described.device)
        while len(chosen) < _REMEMBERED and apart.max() > self.radius / 4:
            chosen.append(int(apart.argmax()))
            apart = torch.minimum(apart, (described - described[chosen[-1]]).norm(dim=1))
        self.known = torch.cat([self.known, described[chosen]])

    def is_strange(self, described: Tensor) -> Tensor:
        if not len(self.known):
            return torch.zeros(len(described), dtype=torch.bool, device=described.device)
        return torch.cat([torch.cdist(part, self.known).amin(dim=1) for part in described.split(_BLOCK)]) > self.radius

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        # How many spans are known differs from one model to the next.
        if prefix + "known" in state:
            self.known = self.known.new_empty(state[prefix + "known"].shape)
        super()._load_from_state_dict(state, prefix, *rest)
