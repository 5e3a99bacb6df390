"""What a reader hands over: a file's motion in the file's own units and axes."""

from dataclasses import dataclass

import numpy as np

from poseda.data.recording import Segment
from poseda.data.skeleton import Skeleton
from poseda.errors import DataError

MAX_FILE_BYTES = 1 << 30
MAX_JOINTS = 500
MAX_POINTS = 100_000_000  # frames x joints
ONLY_2D = "it holds 2D points only, and poseda needs 3D joint positions"


@dataclass(frozen=True, eq=False)
class Capture:
    positions: np.ndarray  # (frames, joints, 3); NaN where a joint was not seen
    joints: Skeleton | tuple[str, ...] | None = None
    # None where the file does not say.
    rate: float | None = None
    units: str | None = None
    up: str | None = None
    segments: tuple[Segment, ...] = ()
    notes: tuple[str, ...] = ()
    # "subject/name" within a file that holds many recordings.
    entry: str = ""


def check_size(frames: int, joints: int) -> None:
    """Refuse before allocating: a header can promise anything."""
    if joints > MAX_JOINTS:
        raise DataError(f"it has {joints} joints; the limit is {MAX_JOINTS}")
    if frames * joints > MAX_POINTS:
        raise DataError(f"{frames:,} frames of {joints} joints pass the limit of {MAX_POINTS:,} points a file")
