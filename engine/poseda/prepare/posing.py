"""Joint centres from markers on the skin, and posing one skeleton after another's limbs.

Vectors are (3, frames), which NumPy works through fastest.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from poseda.core.frames import spread
from poseda.core.joint_names import Place
from poseda.core.roles import LIMB_ROLES, SIDES, Anatomy

# From midway between the front waist markers to a hip, as shares of the distance between them.
_HIP_BACK = 0.19
_HIP_DOWN = 0.30
_HIP_OUT = 0.36
# Below the acromion, as a share of the distance between the two.
_SHOULDER_DOWN = 0.12
# From a lone marker on the outside of the leg, in metres.
_INWARD = {"hip": 0.08, "knee": 0.05, "ankle": 0.04}
# A limb joint that a file lacks hangs this many metres below another, in this order.
_HANGING = (
    ("hip", "shoulder", 0.5),
    ("shoulder", "hip", -0.5),
    ("elbow", "shoulder", 0.28),
    ("wrist", "elbow", 0.25),
    ("knee", "hip", 0.43),
    ("ankle", "knee", 0.41),
)
_ARM_BONES = [(f"{side}_{a}", f"{side}_{b}") for side in SIDES for a, b in (("shoulder", "elbow"), ("elbow", "wrist"))]
_LEG_BONES = [(f"{side}_{a}", f"{side}_{b}") for side in SIDES for a, b in (("hip", "knee"), ("knee", "ankle"))]
_SHOULDERS, _HIPS = ("right_shoulder", "left_shoulder"), ("right_hip", "left_hip")
_RIDGE = 1e-3
# Limbs that place some joint worse than this, in metres, are not the whole of what was captured.
_WORST_PARTIAL_ERROR = 0.15
_MOST_SIZING_FRAMES = 50_000

# From any frames (frames, joints, 3) of one recording to the same frames on another skeleton.
Carry = Callable[[np.ndarray], np.ndarray]


def joint_centres(positions: np.ndarray, anatomy: Anatomy, roles: Sequence[str]) -> np.ndarray:
    """(roles, 3, frames) from (frames, joints, 3) in metres and right-handed axes."""

    def mean_of(joints: Sequence[int]) -> np.ndarray:
        return np.mean([positions[:, joint].T for joint in joints], axis=0)

    points = {landmark.role: mean_of(landmark.joints) for landmark in anatomy.landmarks}
    places = {landmark.role: landmark.place for landmark in anatomy.landmarks}
    if "left_hip" not in points or "right_hip" not in points:
        return np.stack([points[role] for role in roles])
    across = points["left_hip"] - points["right_hip"]
    leftward = _unit(across)
    middle = points["right_hip"] + across / 2
    trunk = None
    if "left_shoulder" in points and "right_shoulder" in points:
        trunk = _unit((points["left_shoulder"] + points["right_shoulder"]) / 2 - middle)
        drop = _SHOULDER_DOWN * _length(points["left_shoulder"] - points["right_shoulder"]) * trunk
        for side in SIDES:
            if places[f"{side}_shoulder"] == Place.ACROMION:
                points[f"{side}_shoulder"] -= drop
    up = trunk
    if anatomy.pelvis_back:
        up = _unit(np.cross(middle - mean_of(anatomy.pelvis_back), leftward, axis=0))
    for side, outward in (("left", leftward), ("right", -leftward)):
        if places[f"{side}_hip"] == Place.WAIST and up is not None:
            forward = np.cross(leftward, up, axis=0)
            points[f"{side}_hip"] = middle + _length(across) * (
                _HIP_OUT * outward - _HIP_BACK * forward - _HIP_DOWN * up
            )
        for part, metres in _INWARD.items():
            if places.get(f"{side}_{part}") == Place.OUTER:
                points[f"{side}_{part}"] -= metres * outward
    return np.stack([points[role] for role in roles])


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(vectors).sum(axis=-2, keepdims=True))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (_length(vectors) + 1e-9)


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


def can_pose(roles: list[str]) -> bool:
    """It takes both shoulders or both hips, and a bone of an arm or leg."""
    return bool(_present([_SHOULDERS, _HIPS], roles) and _present(_ARM_BONES + _LEG_BONES, roles))


def fit_posing(poses: np.ndarray, anatomy: Anatomy) -> np.ndarray:
    """The map from limb directions to every joint; empty if the limbs are not named.

    Fixed bones make it exactly linear, and joints that other skeletons lack get their likeliest place.
    """
    roles = limb_roles(anatomy)
    if not can_pose(roles):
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
    """Moves our joints as theirs are in frames of `positions`. The limbs that theirs lack hang straight down."""
    roles = limb_roles(ours)
    sample = _limbs(positions[spread(len(positions), _MOST_SIZING_FRAMES)], theirs, roles)
    our_poses = (sample.directions.T @ posing).reshape(len(sample.size), -1, 3)
    # Strides scale with the legs, or the feet would slide.
    stride = (np.median(_limbs(our_poses, ours, roles).size) + 1e-9) / (np.median(sample.size) + 1e-9)

    def posed(frames: np.ndarray) -> np.ndarray:
        directions, origin, axes, _ = _limbs(frames, theirs, roles)
        local = (directions.T @ posing).reshape(len(frames), -1, 3)
        return local @ np.ascontiguousarray(axes.transpose(2, 0, 1)) + (origin * stride).T[:, None]

    return posed


def _present(bones: list[tuple[str, str]], roles: list[str]) -> list[tuple[str, str]]:
    return [(first, second) for first, second in bones if first in roles and second in roles]


def _limbs(positions: np.ndarray, anatomy: Anatomy, roles: list[str]) -> _Limbs:
    named = limb_roles(anatomy)
    point = dict(zip(named, joint_centres(positions, anatomy, named), strict=True))
    for side, (part, above, metres) in product(SIDES, _HANGING):
        if f"{side}_{part}" not in point and f"{side}_{above}" in point:
            point[f"{side}_{part}"] = point[f"{side}_{above}"] - np.array([[0], [0], [metres]], positions.dtype)

    def lines(bones: list[tuple[str, str]]) -> np.ndarray:
        return np.stack([point[second] - point[first] for first, second in _present(bones, roles)])

    middles = [(point[right] + point[left]) / 2 for right, left in _present([_SHOULDERS, _HIPS], roles)]
    if len(middles) == 2:
        up = _unit(middles[0] - middles[1])
    else:
        up = np.zeros_like(middles[0])
        up[2] = 1
    forward = _unit(np.cross(lines([_SHOULDERS, _HIPS]).sum(axis=0), up, axis=0))
    axes = np.stack([forward, np.cross(up, forward, axis=0), up])
    directions = np.einsum("bcf,acf->baf", _unit(lines([*_ARM_BONES, *_LEG_BONES, _SHOULDERS, _HIPS])), axes)
    size = _length(lines(_present(_LEG_BONES, roles) or _ARM_BONES)).sum(axis=(0, 1))
    return _Limbs(np.vstack([directions.reshape(-1, len(positions)), np.ones_like(size)]), middles[-1], axes, size)
