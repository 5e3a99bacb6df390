"""Name a capture's joints and fill in what tracking lost."""

from dataclasses import dataclass

import numpy as np

from poseda.data.capture import ONLY_2D, Capture
from poseda.data.known_skeletons import KNOWN_SKELETONS
from poseda.data.recording import runs_of
from poseda.data.settings import MAX_RATE, MIN_RATE, TypeSettings
from poseda.data.skeleton import Skeleton, infer_skeleton, numbered_names
from poseda.errors import DataError

ASSUMED_RATE = 30.0
LONGEST_BRIDGE_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class Repaired:
    """Complete motion, still in the file's units and axes."""

    capture: Capture
    positions: np.ndarray
    skeleton: Skeleton
    rate: float
    gaps: tuple[tuple[int, int], ...]
    filled_frames: int
    notes: tuple[str, ...]


def repair(capture: Capture, settings: TypeSettings) -> Repaired:
    positions, notes = capture.positions, list(capture.notes)
    rate = settings.rate or capture.rate
    if rate is None:
        rate = ASSUMED_RATE
        notes.append(f"no frame rate is given, so {rate:g} a second is assumed")
    if not MIN_RATE <= rate <= MAX_RATE:
        raise DataError(f"its rate works out at {rate:g} frames a second; times must be seconds, or headed time_ms")
    if positions.shape[1] < 3:
        raise DataError(f"it has {positions.shape[1]} joints, and a body needs at least 3")
    joints = _joints(capture, settings)
    seen = _seen(positions)
    if seen.any(axis=1).sum() < 2:
        raise DataError("it has fewer than two tracked frames: the rest are empty or all zero")
    ever_seen = seen.any(axis=0)
    if not ever_seen.all():
        names = np.array(joints.names if isinstance(joints, Skeleton) else joints)
        notes.append(f"never tracked, and left out: {', '.join(names[~ever_seen])}")
        positions, seen, joints = positions[:, ever_seen], seen[:, ever_seen], tuple(names[ever_seen].tolist())
    if not seen.all():
        positions = _interpolate(positions, seen)
    if np.abs(positions).max() > 1e9:
        raise DataError("it has coordinates beyond 1e9, which cannot be a body")
    if (np.ptp(positions[:: max(1, len(positions) // 50)], axis=1).max(axis=0) == 0).any():
        raise DataError(ONLY_2D + " (one axis never varies)")
    gaps = tuple(
        (start, end)
        for start, end in runs_of(seen.mean(axis=1) < 0.5)
        if end - start > LONGEST_BRIDGE_SECONDS * rate or start == 0 or end == len(seen)
    )
    if gaps == ((0, len(seen)),):
        raise DataError("most joints are missing in every frame")
    skeleton = joints if isinstance(joints, Skeleton) else infer_skeleton(joints, positions)
    return Repaired(capture, positions, skeleton, rate, gaps, int((~seen).any(axis=1).sum()), tuple(notes))


def _joints(capture: Capture, settings: TypeSettings) -> Skeleton | tuple[str, ...]:
    count = capture.positions.shape[1]
    chosen = KNOWN_SKELETONS[settings.joints] if isinstance(settings.joints, str) else settings.joints
    joints = chosen or capture.joints or numbered_names(count)
    if len(joints) != count:
        raise DataError(f"it has {count} joints, but {len(joints)} joint names are given for it")
    if isinstance(chosen, tuple) and isinstance(capture.joints, Skeleton):
        return Skeleton(chosen, capture.joints.parents)
    return joints


def _seen(positions: np.ndarray) -> np.ndarray:
    """Trackers write NaN or (0, 0, 0) for what they lost; a root-centred file keeps its root at zero."""
    finite = np.isfinite(positions).min(axis=2)
    zero = (positions == 0).min(axis=2)
    tracked_frames = (finite & ~zero).any(axis=1)
    always_zero = zero[tracked_frames].all(axis=0)
    # Files that start with the root at the origin have not lost it.
    zero[0] &= zero[0].mean() > 0.5
    return finite & tracked_frames[:, None] & (~zero | always_zero)


def _interpolate(positions: np.ndarray, seen: np.ndarray) -> np.ndarray:
    filled, frames = np.array(positions), np.arange(len(positions))
    for joint in np.flatnonzero(~seen.all(axis=0)):
        known = seen[:, joint]
        for axis in range(3):
            filled[:, joint, axis] = np.interp(frames, frames[known], positions[known, joint, axis])
    return filled
