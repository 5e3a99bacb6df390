"""Windows of raw motion as vectors, so that like motion can be found and named before there is any model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import mode

import numpy as np

from poseda.core.frames import runs_of
from poseda.core.recording import Recording
from poseda.core.roles import LIMB_ROLES
from poseda.errors import DataError

WINDOW_SECONDS = 1.0
MOST_WINDOWS = 3000
_SAMPLES = 10
# How much posture, the limbs' movement and the whole body's travel each count.
_WEIGHTS = (1.0, 0.7, 0.4)


@dataclass(frozen=True, eq=False)
class MotionMap:
    """A row for each window. Windows do not overlap, and keep clear of tracking gaps."""

    names: tuple[str, ...]
    recording: np.ndarray  # indices into `names`
    start: np.ndarray  # seconds
    end: np.ndarray
    features: np.ndarray
    # The windows that there are, of which these may be a sample.
    total: int

    def __len__(self) -> int:
        return len(self.start)

    def spans(self, rows: np.ndarray) -> dict[str, list[tuple[float, float]]]:
        """These windows' times, by recording."""
        columns = (self.recording[rows].tolist(), self.start[rows].tolist(), self.end[rows].tolist())
        found: dict[str, list[tuple[float, float]]] = {}
        for index, start, end in zip(*columns, strict=True):
            found.setdefault(self.names[index], []).append((start, end))
        return found

    def most_like(self, row: int, count: int) -> np.ndarray:
        """The rows nearest to this one, starting with itself."""
        return np.argsort(np.linalg.norm(self.features - self.features[row], axis=1), kind="stable")[:count]


def map_motion(
    recordings: Sequence[Recording], most: int = MOST_WINDOWS, check_cancelled: Callable[[], None] = lambda: None
) -> MotionMap:
    """Describe each second by posture and movement, whatever the person's place, heading and size.

    Args:
        most: Beyond this many windows, a seeded sample is taken.
        check_cancelled: Called now and then; it may raise.
    """
    joints = _shared_joints(recordings)
    tiles = [_tile(index, recordings[index]) for index in joints]
    windows = np.concatenate([np.zeros((0, 3), int), *tiles])
    if len(windows) < 3:
        raise DataError(f"There is too little motion to map: it takes {3 * WINDOW_SECONDS:g} s or more.")
    total = len(windows)
    windows = windows[np.sort(np.random.default_rng(0).permutation(total)[:most])]
    parts = []
    for index in np.unique(windows[:, 0]).tolist():
        check_cancelled()
        _, start, end = windows[windows[:, 0] == index].T
        parts.append(_describe(recordings[index], joints[index], start, end))
    groups = [np.concatenate(group) for group in zip(*parts, strict=True)]
    # A group is scaled as a whole: scaling each feature would blow up the noise of still joints.
    scaled = [
        weight * (group - group.mean(axis=0)) / (np.sqrt(group.var(axis=0).sum()) + 1e-3)
        for weight, group in zip(_WEIGHTS, groups, strict=True)
    ]
    names = tuple(recording.name for recording in recordings)
    rates = np.array([recording.rate for recording in recordings])[windows[:, 0]]
    return MotionMap(
        names, windows[:, 0], windows[:, 1] / rates, windows[:, 2] / rates, np.hstack(scaled).astype(np.float32), total
    )


def _shared_joints(recordings: Sequence[Recording]) -> dict[int, list[int]]:
    """Like joints in each recording: the limbs if all name them, else those of the commonest skeleton alone."""
    limbs = {index: item.skeleton.joints_of(*LIMB_ROLES) for index, item in enumerate(recordings)}
    if all(limbs.values()):
        return limbs
    commonest = mode(item.skeleton for item in recordings)
    return {index: list(commonest.inputs) for index, item in enumerate(recordings) if item.skeleton == commonest}


def _tile(index: int, recording: Recording) -> np.ndarray:
    """A row of (index, first frame, end frame) for each window."""
    rows = [np.zeros((0, 3), int)]
    for start, end in runs_of(recording.tracked):
        if count := round((end - start) / (WINDOW_SECONDS * recording.rate)):
            edges = np.linspace(start, end, count + 1).round().astype(int)
            rows.append(np.column_stack([np.full(count, index), edges[:-1], edges[1:]]))
    return np.concatenate(rows)


def _describe(recording: Recording, joints: list[int], start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each window's posture, movement and travel."""
    frames = np.linspace(start, end - 1, _SAMPLES, axis=1).round().astype(int)
    pose, centre = facing_poses(recording, joints, frames)
    step_seconds = np.maximum(end - 1 - start, 1)[:, None] / recording.rate / (_SAMPLES - 1)
    speed = np.linalg.norm(np.diff(pose, axis=1), axis=-1).mean(axis=1) / step_seconds
    shift = (centre[:, -1, 0] - centre[:, 0, 0]) / (step_seconds * (_SAMPLES - 1))
    # Square roots keep slow movement apart from stillness, beside fast movement.
    movement = np.sqrt(np.hstack([pose.std(axis=1).reshape(len(pose), -1), speed / 4]))
    travel = np.column_stack([np.linalg.norm(shift[:, :2], axis=1), shift[:, 2]])
    return pose.mean(axis=1).reshape(len(pose), -1), movement, travel


def facing_poses(recording: Recording, joints: list[int], frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At frames (windows, samples): the joints without place, heading or size, and their centre."""
    positions = recording.positions[frames] / _size_of(recording, joints)
    centre = positions[:, :, joints].mean(axis=2, keepdims=True)
    return _facing_forward(positions[:, :, joints] - centre, _across(recording, positions)), centre


def _size_of(recording: Recording, joints: list[int]) -> float:
    """The length of the limbs or bones, which no posture changes."""
    bones = recording.skeleton.bones
    if joints == recording.skeleton.joints_of(*LIMB_ROLES):
        # Each limb is three joints in a row.
        bones = [(joints[first], joints[first + 1]) for first in range(len(joints)) if first % 3 != 2]
    sample = recording.positions[:: len(recording) // 200 + 1]
    lengths = [np.median(np.linalg.norm(sample[:, one] - sample[:, other], axis=1)) for one, other in bones]
    return float(sum(lengths)) or 1.0


def _across(recording: Recording, positions: np.ndarray) -> np.ndarray | None:
    """From the right side of the body to the left, in each frame."""
    for part in ("hip", "shoulder"):
        if pair := recording.skeleton.joints_of(f"left_{part}", f"right_{part}"):
            return positions[:, :, pair[0]] - positions[:, :, pair[1]]
    return None


def _facing_forward(pose: np.ndarray, across: np.ndarray | None) -> np.ndarray:
    flat = pose[..., 0] + 1j * pose[..., 1]
    if across is None:
        # With no left and right, only the distance from the body's axis is free of heading.
        return np.stack([np.abs(flat), pose[..., 2]], axis=-1)
    flat = flat * np.exp(-1j * np.arctan2(across[..., 1], across[..., 0]))[..., None]
    return np.stack([flat.real, flat.imag, pose[..., 2]], axis=-1)
