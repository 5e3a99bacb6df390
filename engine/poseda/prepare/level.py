"""Find the tilt of a camera. It tilts the floor and the people alike: stairs tilt only one, and leaning the other."""

from collections.abc import Sequence

import numpy as np

from poseda.core.kinematics import stand_up
from poseda.core.reading import Reading, Vector
from poseda.prepare.posture import Posture, unit_rows

_VERTICAL = np.array([0.0, 0.0, 1.0])
# In degrees. Where the other files agree that the camera is level, one file needs more to say that it is not.
_TILTED, _TILTED_AMONG_LEVEL, _TILTED_AMONG_TILTED = 9.0, 15.0, 3.0
_STEEPEST, _FLOOR_AND_LEGS_AGREE, _FILES_AGREE = 55.0, 15.0, 7.0
# In metres: the feet must cover this much ground to show its slope, and keep this near to it.
_LEAST_GROUND, _ROUGHEST_FLOOR = 0.4, 0.05
_FEWEST_POSES = 10
# Of the legs' full length.
_STRAIGHT = 0.85


def find_tilts(postures: Sequence[Posture], axes: Sequence[np.ndarray], like: Sequence[Reading]) -> list[Vector | None]:
    """The floor's normal for each recording of one system, once `axes` have turned it; None to leave it be."""
    stances = [_stances(posture, turn) for posture, turn in zip(postures, axes, strict=True)]
    shown = [_floor_normal(own, posture.walks) for own, posture in zip(stances, postures, strict=True)]
    known = [normal for normal in shown if normal is not None]
    if like:
        known = [_VERTICAL if reading.tilt is None else np.array(reading.tilt) for reading in like]
    elif not known and (pooled := _floor_normal(np.concatenate(stances), walks=False)) is not None:
        known = [pooled]
    if not known:
        return [None] * len(postures)
    usual = unit_rows(np.median(known, axis=0))
    is_tilted = _degrees(usual, _VERTICAL) >= _TILTED
    least = _TILTED_AMONG_TILTED if is_tilted else _TILTED_AMONG_LEVEL
    one_camera = is_tilted and np.median(_degrees(np.array(known), usual)) < _FILES_AGREE
    tilts: list[Vector | None] = []
    for normal, own in zip(shown, stances, strict=True):
        if normal is None:
            shares_camera = not _stands_straighter_as_it_is(own, usual)
        else:
            shares_camera = bool(_degrees(normal, usual) < _FILES_AGREE)
        if one_camera and shares_camera:
            normal = usual
        if normal is None or _degrees(normal, _VERTICAL) < least:
            tilts.append(None)
        else:
            x, y, z = normal.round(3).tolist()
            tilts.append((x, y, z))
    return tilts


def _degrees(directions: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.degrees(np.arccos(np.clip(unit_rows(directions) @ other, -1, 1)))


def _stances(posture: Posture, axes: np.ndarray) -> np.ndarray:
    """(poses, 3, 3): the two ankles, and the line from them to the hips, wherever the person is on straight legs."""
    joints = posture.skeleton.joints_of("left_ankle", "right_ankle", "left_hip", "right_hip")
    if not joints:
        return np.zeros((0, 3, 3))
    points = posture.poses[:, joints] @ axes
    legs = points[:, 2:].mean(axis=1) - points[:, :2].mean(axis=1)
    full = np.quantile(np.linalg.norm(points[:, 2:] - points[:, :2], axis=2), 0.95)
    if knees := posture.skeleton.joints_of("left_knee", "right_knee"):
        bends = posture.poses[:, knees] @ axes
        full = np.median(np.linalg.norm(points[:, 2:] - bends, axis=2) + np.linalg.norm(points[:, :2] - bends, axis=2))
    standing = (np.linalg.norm(legs, axis=1) > _STRAIGHT * full) & (_degrees(legs, _VERTICAL) < _STEEPEST)
    return np.concatenate([points[:, :2], legs[:, None]], axis=1)[standing]


def _legs(stances: np.ndarray) -> np.ndarray:
    return unit_rows(np.median(unit_rows(stances[:, 2]), axis=0))


def _stands_straighter_as_it_is(stances: np.ndarray, normal: np.ndarray) -> bool:
    return len(stances) > 0 and bool(_degrees(_legs(stances), _VERTICAL) < _degrees(_legs(stances), normal))


def _floor_normal(stances: np.ndarray, walks: bool) -> np.ndarray | None:
    """None unless the feet show a floor, and the legs stand square on it."""
    if len(stances) < _FEWEST_POSES:
        return None
    legs = _legs(stances)
    turn, normal = stand_up(np.eye(3), legs), _VERTICAL
    ankles = stances[:, :2] @ turn
    for _ in range(2):
        feet = ankles[np.arange(len(ankles)), (ankles @ normal).argmin(axis=1)]
        feet = feet - np.median(feet, axis=0)
        bearings = np.linalg.svd(feet[:, :2], full_matrices=False)[2]
        low, high = np.quantile(feet[:, :2] @ bearings.T, [0.05, 0.95], axis=0)
        bearings = bearings[high - low > _LEAST_GROUND]
        # A straight walk shows the slope along it, and the walker's balance the slope across.
        if len(bearings) < (1 if walks else 2):
            return None
        slopes, roughness = _fit_plane(feet[:, :2] @ bearings.T, feet[:, 2])
        normal = unit_rows(np.append(-slopes @ bearings, 1))
    normal = normal @ turn.T
    if roughness > _ROUGHEST_FLOOR or _degrees(normal, legs) > _FLOOR_AND_LEGS_AGREE:
        return None
    # On a ramp the floor is tilted, and the legs are nearer to the vertical than to its normal.
    if _degrees(normal, _VERTICAL) > _TILTED and _degrees(legs, _VERTICAL) < _degrees(legs, normal):
        return None
    return normal


def _fit_plane(places: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, float]:
    """The slopes and the median distance from the plane, leaving out raised feet."""
    design = np.column_stack([places, np.ones(len(places))])
    kept = np.ones(len(places), bool)
    for _ in range(3):
        fitted = np.linalg.lstsq(design[kept], heights[kept])[0]
        errors = np.abs(heights - design @ fitted)
        kept = errors <= np.quantile(errors, 0.8)
    return fitted[:-1], float(np.median(errors))
