"""What a reader hands over: a file's motion in the file's units and axes."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from poseda.core.poses import Space
from poseda.core.reading import Orientation, Reading, TypeSettings
from poseda.core.recording import FrameSpan
from poseda.core.skeleton import Skeleton, names_of, numbered_names
from poseda.errors import DataError

MAX_FILE_GB = 8
MAX_FILE_BYTES = MAX_FILE_GB << 30
MAX_JOINTS = 500
MAX_POINTS = 150_000_000  # frames x joints: eight hours of 52 joints at 100 Hz
NO_MEMORY = "there is not enough memory to read it; close other programs, or split the file"
# A body with a larger `body_radius` than this is not in metres, nor in shares of the picture.
MIN_PIXEL_RADIUS = 8
# Estimators place a point that they cannot see somewhere, with a confidence near zero.
LEAST_CONFIDENCE = 0.2
# MediaPipe's visibility is the probability that the joint is in view.
LEAST_VISIBILITY = 0.5
# OpenPose's confidences can pass 1, AlphaPose's reach 3, and COCO marks a visible joint with 2.
_MAX_CONFIDENCE = 3
_FULL_PRECISION_BYTES = 32 << 20


@dataclass(frozen=True, eq=False)
class Capture:
    """One person's motion, as a file gives it. What the file does not say is None.

    Attributes:
        positions: (frames, joints, 3), or (frames, joints, 2) in a picture, with x to the right and y down.
            NaN where a joint was not seen.
        joints: Their names, or a skeleton if the format also says how they are linked.
        rate: Frames a second.
        units: "m", "cm", "mm" or "in".
        up: An axis such as "+z".
        segments: Labels that the file holds itself.
        notes: For the user. Each continues "In 3 recordings, ...".
        entry: Its name within a file that holds many recordings.
        start: The time of the first frame, in seconds from the beginning of the trial or video.
        frames_before: The trial's frames before the first, where a file counts frames and gives no time.
        frame_step: 2 if it holds every second frame of the trial, and so on.
        confidence: (frames, joints). A point under `least_confidence` was not seen, wherever the file places it.
        video: The video that the points were estimated from, absolute or relative to the file's folder.
        source_id: Identifies that video's content.
    """

    positions: np.ndarray
    joints: Skeleton | tuple[str, ...] | None = None
    rate: float | None = None
    units: str | None = None
    up: str | None = None
    segments: tuple[FrameSpan, ...] = ()
    notes: tuple[str, ...] = ()
    entry: str = ""
    start: float = 0.0
    frames_before: float = 0
    frame_step: int = 1
    confidence: np.ndarray | None = None
    least_confidence: float = LEAST_CONFIDENCE
    video: Path | None = None
    source_id: str = ""

    @property
    def space(self) -> Space:
        return Space.PIXELS if self.positions.shape[2] == 2 else Space.METRES

    @property
    def names(self) -> tuple[str, ...]:
        """The joints' names in the file, or numbered ones if it has none."""
        return names_of(self.joints or numbered_names(self.positions.shape[1]))

    def with_joints(self, indices: list[int], joints: Skeleton | tuple[str, ...]) -> "Capture":
        """With only the points at these indices, which are called `joints`."""
        if indices == list(range(self.positions.shape[1])):
            return replace(self, joints=joints)
        confidence = None if self.confidence is None else self.confidence[:, indices]
        return replace(self, positions=self.positions[:, indices], joints=joints, confidence=confidence)

    def with_notes(self, *notes: str) -> "Capture":
        return replace(self, notes=(*self.notes, *notes))


@dataclass(frozen=True)
class Proposal:
    """What poseda worked out about one file with the help of those beside it."""

    # For people who read the stored proposals. A file is known by its `key_of_capture`.
    file: str
    orientation: Orientation
    preset: str | None = None


@dataclass(eq=False)
class FileCapture:
    """A capture on its way to being a recording, with all that is known about its file.

    Attributes:
        key: Its `key_of_capture`.
        kept: The proposal that was kept for it, which no other file can change.
        like: The readings of a model's training files that are like this one.
        guessed_preset: The preset that its unnamed joints were found to follow.
    """

    path: Path
    capture: Capture
    settings: TypeSettings
    key: str = ""
    kept: Proposal | None = None
    like: tuple[Reading, ...] = ()
    guessed_preset: str | None = None

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def positions(self) -> np.ndarray:
        return self.capture.positions


def key_of_capture(capture: Capture, settings: TypeSettings) -> str:
    """Outlasts renaming a file, and changes with its motion or with a setting that bears on its orientation."""
    sample = np.nan_to_num(capture.positions[:: len(capture.positions) // 50 + 1]).astype("<f8")
    answers = msgspec.json.encode(msgspec.structs.replace(settings, rate=None), order="sorted")
    return hashlib.sha256(sample.tobytes() + answers).hexdigest()[:16]


def with_dimensions(capture: Capture, dimensions: int | None = None) -> Capture:
    """As 2D if the third value of its points is no depth: a constant, or a confidence beside pixels.

    `dimensions` overrules what the numbers show.
    """
    if capture.space == Space.PIXELS:
        if dimensions == 3:
            raise DataError("it has two values for each joint, and the import settings ask for three")
        return capture
    poses = sample_poses(capture.positions)
    if dimensions == 3 or not len(poses):
        return capture
    third = poses[..., 2][np.isfinite(poses[..., 2])]
    is_flat = third.min() == third.max()
    could_be_confidence = not is_flat and third.min() >= 0 and third.max() <= _MAX_CONFIDENCE
    if dimensions != 2 and not is_flat and not (could_be_confidence and body_radius(poses) > MIN_PIXEL_RADIUS):
        return capture
    # A flat body of a human size in metres is on a plane in the room, where Y points up.
    up = "+y" if capture.units == "m" and body_radius(poses) <= MIN_PIXEL_RADIUS else None
    confidence = capture.positions[..., 2] if could_be_confidence else capture.confidence
    return replace(capture, positions=capture.positions[..., :2], units=None, up=up, confidence=confidence)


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
    # On small arrays, np.nanmedian takes many times as long.
    median = np.nanmedian if np.isnan(poses).any() else np.median
    return float(median(np.linalg.norm(poses - median(poses, axis=1, keepdims=True), axis=2)))
