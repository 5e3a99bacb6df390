"""What a reader hands over: a file's motion in the file's own units and axes."""

from dataclasses import dataclass

import numpy as np

from poseda.core.recording import FrameSpan
from poseda.core.skeleton import Skeleton
from poseda.errors import DataError

MAX_FILE_GB = 8
MAX_FILE_BYTES = MAX_FILE_GB << 30
MAX_JOINTS = 500
MAX_POINTS = 150_000_000  # frames x joints: eight hours of 52 joints at 100 Hz
_FULL_PRECISION_BYTES = 32 << 20
NO_MEMORY = "there is not enough memory to read it; close other programs, or split the file"
ONLY_2D = "it holds 2D points only, and poseda needs 3D joint positions"


@dataclass(frozen=True, eq=False)
class Capture:
    positions: np.ndarray  # (frames, joints, 3); NaN where a joint was not seen
    joints: Skeleton | tuple[str, ...] | None = None
    # None where the file does not say.
    rate: float | None = None
    units: str | None = None
    up: str | None = None
    segments: tuple[FrameSpan, ...] = ()
    notes: tuple[str, ...] = ()
    # "subject/name" within a file that holds many recordings.
    entry: str = ""


def check_size(frames: int, joints: int) -> None:
    """Refuse before allocating: a header can promise anything."""
    if joints > MAX_JOINTS:
        raise DataError(f"it has {joints} joints; the limit is {MAX_JOINTS}")
    if frames * joints > MAX_POINTS:
        raise DataError(f"{frames:,} frames of {joints} joints pass the limit of {MAX_POINTS:,} points a file")


def precision_for(file_bytes: int) -> type:
    """Stored runs know a recording by the digest of its exact values, rounded once. Large files cannot afford that."""
    return np.float64 if file_bytes <= _FULL_PRECISION_BYTES else np.float32


def sample_poses(positions: np.ndarray) -> np.ndarray:
    """A few hundred poses from all over a recording: those in which something is seen, with NaN for lost joints."""
    poses = positions[:: len(positions) // 200 + 1].astype(float)
    seen = np.isfinite(poses).all(axis=2) & poses.any(axis=2)
    poses[~seen] = np.nan
    return poses[seen.any(axis=1)]


def body_radius(poses: np.ndarray) -> float:
    """The typical distance of a joint from the middle of its pose: about 0.45 m in an adult."""
    if not len(poses):
        return np.nan
    return float(np.nanmedian(np.linalg.norm(poses - np.nanmedian(poses, axis=1, keepdims=True), axis=2)))
