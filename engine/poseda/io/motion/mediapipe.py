"""MediaPipe's landmarks: finding the body among hands and face, and undoing image units."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from poseda.core.poses import Space
from poseda.core.presets import MEDIAPIPE
from poseda.core.skeleton import Skeleton
from poseda.prepare.capture import LEAST_VISIBILITY, MIN_PIXEL_RADIUS, Capture, body_radius, sample_poses

# The body comes first: then a face, or two hands and a face without or with irises.
HOLISTIC_COUNTS = (501, 543, 553)
# With fewer other points beside the body's, a file is a marker set.
_MIN_HAND_AND_FACE_POINTS = 10
# Typical adult lengths in metres, between MediaPipe's landmarks.
_LENGTHS = {
    (11, 12): 0.33,
    (23, 24): 0.21,
    **dict.fromkeys([(11, 23), (12, 24)], 0.50),
    **dict.fromkeys([(11, 13), (12, 14)], 0.26),
    **dict.fromkeys([(13, 15), (14, 16)], 0.24),
    **dict.fromkeys([(23, 25), (24, 26), (25, 27), (26, 28)], 0.39),
}
_HIPS = [23, 24]
_EYES = (2, 5)
_TRUNK = (11, 23)
# Relative to height: the video's aspect ratio for x, and less for z, which MediaPipe exaggerates.
_IMAGE_SHAPES = np.array(
    [(wide, 1, wide * deep) for wide in (9 / 16, 3 / 4, 1, 4 / 3, 16 / 9) for deep in (0.25, 0.4, 0.6, 1)]
)
# How deep the bones may be, for their size in the picture. Scripts multiply depth by anything, or by nothing.
_PIXEL_DEPTHS = np.geomspace(0.25, 1.5, 12)
_HIP_DEPTH = 0.02  # of the body's radius
# The variance of log(bone length / adult's). Measured bodies stay below it.
_MISFIT = 0.04
NOTE = "landmarks are in image units, and were rescaled to human proportions (world landmarks are more accurate)"


def bodies_among(names: Sequence[str]) -> list[int]:
    """The 33 body landmarks in MediaPipe's order, under each prefix that has them all, one body after another."""
    spelled = [re.sub(r"[\s.-]", "_", name.casefold()) for name in names]
    if len(MEDIAPIPE) < len(spelled) < len(MEDIAPIPE) + _MIN_HAND_AND_FACE_POINTS:
        return []
    prefixes = dict.fromkeys(name.removesuffix("nose") for name in spelled if name.endswith("nose"))
    bodies = [[prefix + name for name in MEDIAPIPE.names] for prefix in prefixes]
    return [spelled.index(name) for body in bodies if set(body).issubset(spelled) for name in body]


def as_body(capture: Capture) -> Capture:
    """With MediaPipe's skeleton and in metres, if the capture has its landmarks' names."""
    body = bodies_among(capture.names)[: len(MEDIAPIPE)]
    if not body:
        return capture
    # The file's names stay, as a trained model knows its joints by them.
    names = tuple(capture.names[joint] for joint in body)
    is_as_spelled = tuple(name.casefold() for name in names) == MEDIAPIPE.names
    return in_metres(capture.with_joints(body, MEDIAPIPE if is_as_spelled else Skeleton(names, MEDIAPIPE.parents)))


def with_visibility(capture: Capture, values: np.ndarray) -> Capture:
    """If the capture's array of `values` has x, y, z and a visibility for each of MediaPipe's landmarks."""
    if values.shape[1:] != (len(MEDIAPIPE), 4):
        return capture
    return replace(capture, confidence=values[..., 3], least_confidence=LEAST_VISIBILITY)


def has_limbs(positions: np.ndarray) -> bool:
    """Whether 33 points can be the body's, whose trunk is far longer than the way from eye to eye."""
    poses = sample_poses(positions)
    eyes, trunk = (np.linalg.norm(poses[:, first] - poses[:, second], axis=1) for first, second in (_EYES, _TRUNK))
    return bool((trunk > 2 * eyes).sum() >= (trunk <= 2 * eyes).sum())


def in_metres(capture: Capture) -> Capture:
    """Rescale 33 landmarks with depth that are in image units or pixels. Other captures come back as they are."""
    if capture.units or capture.space == Space.PIXELS:
        return capture
    poses = sample_poses(capture.positions)
    hips = poses[:, _HIPS].mean(axis=1)
    hips = hips[np.isfinite(hips).all(axis=1)]
    squares = _squared_bones(capture.positions)
    if not len(hips) or not len(squares) or not squares[:, 2].any():
        return capture
    x, y, z = np.median(hips, axis=0)
    # World landmarks are centred on the hips; image landmarks put them between 0 and 1.
    if 0.02 < x < 1.2 and 0.02 < y < 1.5 and abs(z) < 0.02:
        shapes, up = _IMAGE_SHAPES, "-y"
    elif _is_in_pixels(poses, hips, squares):
        depth_unit = np.sqrt(squares[:, :2].sum() / squares[:, 2].sum())
        # Some scripts turn y over, so the body is asked which way is up.
        shapes, up = np.array([(1, 1, depth_unit * depth) for depth in _PIXEL_DEPTHS]), None
    else:
        return capture
    errors = np.log(squares @ np.square(shapes).T) / 2
    best = errors.var(axis=0).argmin()
    positions = capture.positions * shapes[best].astype(capture.positions.dtype)
    positions /= np.exp(errors[:, best].mean())
    joints = capture.joints or MEDIAPIPE
    return replace(capture, positions=positions, joints=joints, units="m", up=up, notes=(*capture.notes, NOTE))


def _squared_bones(positions: np.ndarray) -> np.ndarray:
    """Sampled bones along each axis, as shares of an adult's length, squared."""
    first, second = np.array(list(_LENGTHS)).T
    sample = positions[:: len(positions) // 200 + 1].astype(float)
    squares = np.square((sample[:, first] - sample[:, second]) / np.array(list(_LENGTHS.values()))[:, None])
    return squares[np.isfinite(squares).all(axis=2) & squares.any(axis=2)]


def _is_in_pixels(poses: np.ndarray, hips: np.ndarray, squares: np.ndarray) -> bool:
    """Depth is counted from the hips while x and y are not, and it does not share their unit."""
    radius = body_radius(poses[..., :2])
    is_off_centre = np.median(np.linalg.norm(hips[:, :2], axis=1)) > radius / 4
    depth_is_from_hips = np.quantile(np.abs(hips[:, 2]), 0.9) < _HIP_DEPTH * radius and np.nanmin(poses[..., 2]) < 0
    is_flat = np.nanmax(np.abs(poses[..., 2])) < radius / 10
    is_misshapen = is_flat or (np.log(squares.sum(axis=1)) / 2).var() > _MISFIT
    return bool(radius > MIN_PIXEL_RADIUS and is_off_centre and depth_is_from_hips and is_misshapen)
