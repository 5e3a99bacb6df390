"""Joint centres from markers on the skin. Vectors are (3, frames), which NumPy works through fastest."""

from collections.abc import Sequence

import numpy as np

from poseda.core.joint_names import Place
from poseda.core.roles import SIDES, Anatomy

# From midway between the front waist markers, as shares of the distance between them.
_HIP_BACK, _HIP_DOWN, _HIP_OUT = 0.19, 0.30, 0.36
# Below the acromion, as a share of the distance between the two.
_SHOULDER_DOWN = 0.12
# From a lone marker on the outside of the leg, in metres.
_INWARD = {"hip": 0.08, "knee": 0.05, "ankle": 0.04}


def joint_centres(positions: np.ndarray, anatomy: Anatomy, roles: Sequence[str]) -> np.ndarray:
    """(roles, 3, frames) from (frames, joints, 3) in metres and right-handed axes."""

    def mean_of(joints: Sequence[int]) -> np.ndarray:
        return np.mean([positions[:, joint].T for joint in joints], axis=0)

    points = {landmark.role: mean_of(landmark.joints) for landmark in anatomy.landmarks}
    places = {landmark.role: landmark.place for landmark in anatomy.landmarks}
    if "left_hip" not in points or "right_hip" not in points:
        return np.stack([points[role] for role in roles])
    across = points["left_hip"] - points["right_hip"]
    leftward, middle = unit(across), points["right_hip"] + across / 2
    trunk = None
    if "left_shoulder" in points and "right_shoulder" in points:
        trunk = unit((points["left_shoulder"] + points["right_shoulder"]) / 2 - middle)
        drop = _SHOULDER_DOWN * length(points["left_shoulder"] - points["right_shoulder"]) * trunk
        for side in SIDES:
            if places[f"{side}_shoulder"] == Place.ACROMION:
                points[f"{side}_shoulder"] -= drop
    up = trunk
    if anatomy.pelvis_back:
        up = unit(np.cross(middle - mean_of(anatomy.pelvis_back), leftward, axis=0))
    for side, outward in (("left", leftward), ("right", -leftward)):
        if places[f"{side}_hip"] == Place.WAIST and up is not None:
            forward = np.cross(leftward, up, axis=0)
            points[f"{side}_hip"] = middle + length(across) * (
                _HIP_OUT * outward - _HIP_BACK * forward - _HIP_DOWN * up
            )
        for part, metres in _INWARD.items():
            if places.get(f"{side}_{part}") == Place.OUTER:
                points[f"{side}_{part}"] -= metres * outward
    return np.stack([points[role] for role in roles])


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(vectors).sum(axis=-2, keepdims=True))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (length(vectors) + 1e-9)
