"""Pose one skeleton after another's limbs: both arms and legs, or as many of them as it has."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from poseda.core.frames import spread
from poseda.core.roles import LIMB_ROLES, SIDES, Anatomy
from poseda.prepare.centres import joint_centres, length, unit

_ARM_BONES = [(f"{side}_{a}", f"{side}_{b}") for side in SIDES for a, b in (("shoulder", "elbow"), ("elbow", "wrist"))]
_LEG_BONES = [(f"{side}_{a}", f"{side}_{b}") for side in SIDES for a, b in (("hip", "knee"), ("knee", "ankle"))]
_SHOULDERS, _HIPS = ("right_shoulder", "left_shoulder"), ("right_hip", "left_hip")
_RIDGE = 1e-3
# Limbs that place some joint worse than this, in metres, are not the whole of what was captured.
_WORST_PARTIAL_ERROR = 0.15
_MOST_SIZING_FRAMES = 50_000

# From any frames (frames, joints, 3) of one recording to the same frames on another skeleton.
Carry = Callable[[np.ndarray], np.ndarray]


class _Limbs(NamedTuple):
    # (values, frames): unit bones in the trunk's axes, and a constant 1.
    directions: np.ndarray
    origin: np.ndarray
    # Forward, left and up, each (3, frames).
    axes: np.ndarray
    # The legs' length in each frame or, without legs, the arms'.
    size: np.ndarray


def limb_roles(anatomy: Anatomy) -> list[str]:
    found = {landmark.role for landmark in anatomy.landmarks}
    return [role for role in LIMB_ROLES if role in found]


def fit_posing(poses: np.ndarray, anatomy: Anatomy) -> np.ndarray:
    """The map from limb directions to every joint; empty if the limbs are not named.

    Fixed bones make it exactly linear, and joints that other skeletons lack get their likeliest place.
    """
    roles = limb_roles(anatomy)
    if not _present([_SHOULDERS, _HIPS], roles) or not _present(_ARM_BONES + _LEG_BONES, roles):
        return np.zeros((0, 0), np.float32)
    directions, origin, axes, _ = _limbs(poses, anatomy, roles)
    local = np.einsum("fjc,acf->fja", poses - origin.T[:, None], axes).reshape(len(poses), -1)
    gram = directions @ directions.T + _RIDGE * len(poses) * np.eye(len(directions))
    posing = np.linalg.solve(gram, directions @ local)
    errors = np.linalg.norm((directions.T @ posing - local).reshape(poses.shape), axis=2).mean(axis=0)
    if len(roles) < len(LIMB_ROLES) and errors.max() > _WORST_PARTIAL_ERROR:
        return np.zeros((0, 0), np.float32)
    return posing.astype(np.float32)


def poser(positions: np.ndarray, theirs: Anatomy, ours: Anatomy, posing: np.ndarray) -> Carry:
    """Moves our joints as theirs are in frames of `positions`. Theirs must have every limb role that ours has."""
    roles = limb_roles(ours)
    sample = _limbs(positions[spread(len(positions), _MOST_SIZING_FRAMES)], theirs, roles)
    own_poses = (sample.directions.T @ posing).reshape(len(sample.size), -1, 3)
    # Strides scale with the legs, or the feet would slide.
    stride = (np.median(_limbs(own_poses, ours, roles).size) + 1e-9) / (np.median(sample.size) + 1e-9)

    def posed(frames: np.ndarray) -> np.ndarray:
        directions, origin, axes, _ = _limbs(frames, theirs, roles)
        local = (directions.T @ posing).reshape(len(frames), -1, 3)
        return local @ np.ascontiguousarray(axes.transpose(2, 0, 1)) + (origin * stride).T[:, None]

    return posed


def _present(bones: list[tuple[str, str]], roles: list[str]) -> list[tuple[str, str]]:
    return [(first, second) for first, second in bones if first in roles and second in roles]


def _limbs(positions: np.ndarray, anatomy: Anatomy, roles: list[str]) -> _Limbs:
    point = dict(zip(roles, joint_centres(positions, anatomy, roles), strict=True))

    def lines(bones: list[tuple[str, str]]) -> np.ndarray:
        return np.stack([point[second] - point[first] for first, second in _present(bones, roles)])

    middles = [(point[right] + point[left]) / 2 for right, left in _present([_SHOULDERS, _HIPS], roles)]
    if len(middles) == 2:
        up = unit(middles[0] - middles[1])
    else:
        up = np.zeros_like(middles[0])
        up[2] = 1
    forward = unit(np.cross(lines([_SHOULDERS, _HIPS]).sum(axis=0), up, axis=0))
    axes = np.stack([forward, np.cross(up, forward, axis=0), up])
    directions = np.einsum("bcf,acf->baf", unit(lines([*_ARM_BONES, *_LEG_BONES, _SHOULDERS, _HIPS])), axes)
    size = length(lines(_present(_LEG_BONES, roles) or _ARM_BONES)).sum(axis=(0, 1))
    return _Limbs(np.vstack([directions.reshape(-1, len(positions)), np.ones_like(size)]), middles[-1], axes, size)
