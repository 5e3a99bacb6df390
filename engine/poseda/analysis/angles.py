"""Joint and posture angles, from a recording's joints as they were captured.

Vectors here are (3, frames), and a point that was not seen is NaN, so whatever depends on it is NaN too.
"""

from collections.abc import Mapping

import numpy as np
import scipy

from poseda.core.frames import chunks
from poseda.core.joint_names import Place
from poseda.core.poses import Poses, Space
from poseda.core.roles import SIDES
from poseda.core.spelling import listed
from poseda.prepare.posing import joint_centres

TRUNK = "trunk_inclination"
LIMB_ANGLES = ("knee_flexion", "hip_flexion", "elbow_flexion", "arm_elevation")
ANGLES = (TRUNK, *(f"{side}_{angle}" for side in SIDES for angle in LIMB_ANGLES))
# Ends the name of an angle in the picture, so that it is never pooled with one in space.
PROJECTED = "_projected"
LIMB_JOINTS = tuple(
    f"{side}_{joint}" for side in SIDES for joint in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
)

_UP = np.array([[0], [0], [1]], np.float32)
_AWAY_FROM_CAMERA = np.array([[0], [1], [0]], np.float32)
# A knee's bend counts in full if it points within 45° of straight back, or is too large to be anything but flexion.
_BACKWARD_COSINE = float(np.cos(np.radians(45)))
_SURELY_FLEXED_DEGREES = (30, 40)
# Usual lengths between joint centres, as shares of a person's height.
_LENGTHS = {"trunk": 0.29, "thigh": 0.245, "shank": 0.245, "upper_arm": 0.175, "forearm": 0.145}
_SHOULDER_WIDTH = 0.2
# In a picture, a segment this short points at the camera, and shoulders this narrow are seen from the side.
_FORESHORTENED_SHARE = 0.7
_SIDE_VIEW_SHARE = 0.5
_FACING_SECONDS = 2.0

Vectors = Mapping[str, np.ndarray]


def joint_angles(poses: Poses) -> dict[str, np.ndarray]:
    """Every angle of `ANGLES` in every frame.

    Args:
        poses: As they were read, and not retargeted to a model's body.

    Returns:
        (frames,) degrees by name, NaN where a joint that the angle needs was not seen. From 2D, the names end in
        `PROJECTED`, and an angle is also NaN while the view hides it.
    """
    angles = {name: np.empty(len(poses), np.float32) for name in ANGLES}
    seen = poses.seen
    is_flat = poses.space == Space.PIXELS
    for frames in chunks(len(poses)):
        positions = poses.take(frames)
        positions[~seen[frames]] = np.nan
        found = _angles_in_picture(positions, poses) if is_flat else _angles_in_space(positions, poses)
        for name, degrees in found.items():
            angles[name][frames] = degrees
    return {name + PROJECTED * is_flat: degrees for name, degrees in angles.items()}


def why_not_measured(poses: Poses, angles: Mapping[str, np.ndarray]) -> str:
    """A note on those of `joint_angles` that are empty throughout; nothing if there are none."""
    empty = [name for name, degrees in angles.items() if np.isnan(degrees).all()]
    if not empty:
        return ""
    if lacking := [role for role in LIMB_JOINTS if role not in poses.skeleton.roles]:
        cause = f"no joint is known as {listed(lacking)}"
    elif poses.space == Space.PIXELS:
        cause = "their joints were not seen, or the view hides them: the trunk, hips and knees need a side view"
    else:
        cause = "their joints were never seen"
    return f"Not measured, as {cause}. These stay empty: {', '.join(empty)}."


def _angles_in_space(positions: np.ndarray, poses: Poses) -> dict[str, np.ndarray]:
    anatomy = poses.skeleton.anatomy
    roles = [role for role in LIMB_JOINTS if role in poses.skeleton.roles]
    centres = dict(zip(roles, joint_centres(positions, anatomy, roles), strict=True)) if roles else {}
    segments = _segments(centres, len(positions))
    leftward = _unit(segments["hips"])
    pelvis_up = segments["trunk"]
    if waist := _waist_markers(poses):
        forward = positions[:, waist].mean(axis=1).T - positions[:, list(anatomy.pelvis_back)].mean(axis=1).T
        pelvis_up = _cross(forward, leftward)
    return _angles(segments, leftward, pelvis_up)


def hip_reference(poses: Poses) -> str:
    """What hip flexion is measured against: "pelvis" where markers show its tilt, or else "trunk"."""
    return "pelvis" if _waist_markers(poses) and poses.space == Space.METRES else "trunk"


def _waist_markers(poses: Poses) -> list[int]:
    """The two markers on the front of the pelvis, if its back is marked too."""
    anatomy = poses.skeleton.anatomy
    front = [landmark.joints[0] for landmark in anatomy.landmarks if landmark.place == Place.WAIST]
    return front if len(front) == len(SIDES) and anatomy.pelvis_back else []


def _angles_in_picture(positions: np.ndarray, poses: Poses) -> dict[str, np.ndarray]:
    landmarks = poses.skeleton.anatomy.landmarks
    centres = {landmark.role: positions[:, list(landmark.joints)].mean(axis=1).T for landmark in landmarks}
    segments = _segments(centres, len(positions))
    leftward = _AWAY_FROM_CAMERA * _facing(segments, poses.rate)

    # Some segment nearly always lies across the view, and that one shows how large the person is in the picture.
    heights = {
        name: _length(segment) / _LENGTHS[part]
        for name, segment in segments.items()
        if (part := name.removeprefix("left_").removeprefix("right_")) in _LENGTHS
    }
    height = np.fmax.reduce(list(heights.values()))
    for name, implied_height in heights.items():
        segments[name][:, implied_height < _FORESHORTENED_SHARE * height] = np.nan

    angles = _angles(segments, leftward, segments["trunk"])
    from_the_side = _length(segments["shoulders"]) < _SIDE_VIEW_SHARE * _SHOULDER_WIDTH * height
    for name in (TRUNK, *(f"{side}_{joint}_flexion" for side in SIDES for joint in ("hip", "knee"))):
        angles[name][~from_the_side] = np.nan
    return angles


def _facing(segments: Vectors, rate: float) -> np.ndarray:
    """(frames,): 1 for someone who faces the picture's right, and -1 for its left.

    Knees bend backwards, and hips and elbows mostly forwards, so their bends over a moment tell which it is.
    """
    bends = []
    for side in SIDES:
        thigh = _unit(segments[f"{side}_thigh"])
        bends.append(_cross(thigh, _unit(segments[f"{side}_shank"])))
        bends.append(_cross(_unit(segments["trunk"]), thigh))
        bends.append(_cross(_unit(segments[f"{side}_forearm"]), _unit(segments[f"{side}_upper_arm"])) / 4)
    _, in_picture, _ = np.nansum(bends, axis=0)
    lasting = scipy.ndimage.uniform_filter1d(in_picture, max(1, round(_FACING_SECONDS * rate)))
    return np.where(lasting < 0, np.float32(-1), np.float32(1))


def _segments(centres: Vectors, frames: int) -> dict[str, np.ndarray]:
    """Limbs point away from the body, the trunk up, and the hips and shoulders to the left."""
    absent = np.full((3, frames), np.nan, np.float32)
    joints = {role: centres.get(role, absent) for role in LIMB_JOINTS}
    segments = {
        "trunk": (joints["left_shoulder"] + joints["right_shoulder"] - joints["left_hip"] - joints["right_hip"]) / 2,
        "hips": joints["left_hip"] - joints["right_hip"],
    }
    for side in SIDES:
        segments[f"{side}_thigh"] = joints[f"{side}_knee"] - joints[f"{side}_hip"]
        segments[f"{side}_shank"] = joints[f"{side}_ankle"] - joints[f"{side}_knee"]
        segments[f"{side}_upper_arm"] = joints[f"{side}_elbow"] - joints[f"{side}_shoulder"]
        segments[f"{side}_forearm"] = joints[f"{side}_wrist"] - joints[f"{side}_elbow"]
    for segment in segments.values():
        # Two joints in one place give no direction.
        segment[:, ~segment.any(axis=0)] = np.nan
    segments["shoulders"] = joints["left_shoulder"] - joints["right_shoulder"]
    return segments


def _angles(segments: Vectors, leftward: np.ndarray, pelvis_up: np.ndarray) -> dict[str, np.ndarray]:
    forward = _unit(_cross(leftward, pelvis_up))
    down = _cross(leftward, forward)
    angles = {TRUNK: _between(segments["trunk"], _UP)}
    for side in SIDES:
        thigh = segments[f"{side}_thigh"]
        upper_arm = segments[f"{side}_upper_arm"]
        angles[f"{side}_knee_flexion"] = _knee_flexion(thigh, segments[f"{side}_shank"], leftward)
        # The turn is counted from a quarter of the way up, so that knees drawn to the chest never wrap round to -180°.
        angles[f"{side}_hip_flexion"] = 90 + np.degrees(np.arctan2(-_dot(thigh, down), _dot(thigh, forward)))
        angles[f"{side}_elbow_flexion"] = _between(upper_arm, segments[f"{side}_forearm"])
        angles[f"{side}_arm_elevation"] = _between(upper_arm, -_UP)
    return angles


def _knee_flexion(thigh: np.ndarray, shank: np.ndarray, leftward: np.ndarray) -> np.ndarray:
    """The bend, signed by its direction: a straight leg's knock knee is no flexion, and hyperextension is negative."""
    bend = _between(thigh, shank)
    hinge = _unit(_cross(_cross(thigh, leftward), thigh))
    backward = _dot(_unit(_cross(thigh, shank)), hinge) / _BACKWARD_COSINE
    least, most = _SURELY_FLEXED_DEGREES
    large = (bend - least) / (most - least)
    # Without the other hip, nothing shows which way the leg faces, and a bend is taken for flexion.
    return bend * np.clip(np.maximum(np.nan_to_num(backward, nan=1), large), -1, 1)


def _between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Degrees from 0 to 180. The arc cosine would lose precision near both."""
    return np.degrees(np.arctan2(_length(_cross(first, second)), _dot(first, second)))


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(_dot(vectors, vectors))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (_length(vectors) + 1e-12)


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("i...,i...->...", first, second)


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Twice as quick as NumPy's, for vectors that lie this way round."""
    (a, b, c), (x, y, z) = first, second
    return np.array([b * z - c * y, c * x - a * z, a * y - b * x])
