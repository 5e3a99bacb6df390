"""Telling a recording again under another name, and noticing when it has become another."""

import hashlib
import os
from collections.abc import Mapping
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from poseda.core.recording import Recording, key_of
from poseda.io.lab.tables import version_of
from poseda.io.motion.keypoints import is_frame_file

_HASHED_BYTES = 1 << 16
_SKETCH_STEPS = 24
_SKETCH_FRAMES = 20_000
# The mean difference between two sketches' hexadecimal digits. Rounding or lightly filtering a take stays below it.
_SKETCH_TOLERANCE = 0.3


class Stamp(NamedTuple):
    """A recording as it was when a label was made on it. A row typed in a spreadsheet has an empty one.

    Attributes:
        mark: A hash of the file, or of the video that its poses came from; then "-" and a sketch of the motion.
            Format 2 has the hash alone.
    """

    rate: float = 0.0
    frames: int = 0
    mark: str = ""


class Likeness(IntEnum):
    NONE = 0
    SAME_MOTION = 1  # exported again
    SAME_FILE = 2


class Stamps:
    """The stamps of a lab's recordings. Each is worked out when it is first needed."""

    def __init__(self, recordings: Mapping[str, Recording], files: Mapping[str, Path]) -> None:
        self._recordings = recordings
        self._files = files
        self._versions = {name: version_of(file) for name, file in files.items()}
        self._hashes: dict[str, str] = {}
        self._sketches: dict[str, str] = {}
        self._alike: dict[Stamp, list[str]] = {}

    def of(self, name: str) -> Stamp:
        recording = self._recordings[name]
        return Stamp(float(recording.rate), len(recording), f"{self._hash(name)}-{self._sketch(name)}")

    def likeness(self, name: str, stamp: Stamp) -> Likeness:
        recording = self._recordings[name]
        stored_hash, _, stored_sketch = stamp.mark.partition("-")
        if stored_hash in (self._hash(name), _digest_hash(recording)):
            return Likeness.SAME_FILE
        if _has_same_length(recording, stamp) and _are_alike(stored_sketch, self._sketch(name)):
            return Likeness.SAME_MOTION
        return Likeness.NONE

    def still_fits(self, name: str, stamp: Stamp) -> bool:
        """Whether the recording that a row names is the one that it was made on."""
        if self.likeness(name, stamp):
            return True
        # Format 2 knew a recording that is no file by its exact numbers, which change as the readers improve.
        is_file = self._versions[name] is not None
        return not is_file and "-" not in stamp.mark and len(self._recordings[name]) == stamp.frames

    def alike(self, stamp: Stamp) -> list[str]:
        """The recordings that the stamp fits, whatever their names."""
        if stamp not in self._alike:
            self._alike[stamp] = [
                name
                for name, recording in self._recordings.items()
                if _has_same_length(recording, stamp) and self.likeness(name, stamp)
            ]
        return self._alike[stamp]

    def _hash(self, name: str) -> str:
        if name not in self._hashes:
            recording, file = self._recordings[name], self._files[name]
            if recording.source_id:
                self._hashes[name] = "v" + key_of((recording.source_id, f"{recording.poses.start:.2f}"))
            elif version_of(file) == self._versions[name] and not is_frame_file(file):
                self._hashes[name] = file_hash(file) or _digest_hash(recording)
            else:
                # The file has moved or changed since its motion was read, or is only the first frame of it.
                self._hashes[name] = _digest_hash(recording)
        return self._hashes[name]

    def _sketch(self, name: str) -> str:
        if name not in self._sketches:
            self._sketches[name] = _sketch_of(self._recordings[name].positions)
        return self._sketches[name]


def file_hash(file: Path) -> str:
    """Tells a file by its size and both its ends, under any name and import settings. Empty if it cannot be read."""
    try:
        with file.open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            head = stream.read(_HASHED_BYTES)
            stream.seek(max(0, size - _HASHED_BYTES))
            # The letter keeps spreadsheets from taking it for a number.
            return "m" + hashlib.sha256(str(size).encode() + head + stream.read()).hexdigest()[:16]
    except OSError:
        return ""


def _digest_hash(recording: Recording) -> str:
    return "m" + recording.digest


def _has_same_length(recording: Recording, stamp: Stamp) -> bool:
    """In frames or, as after an export at another rate, in seconds to within a frame."""
    if not stamp.rate:
        return False
    difference = abs(stamp.frames / stamp.rate - recording.seconds)
    return stamp.frames == len(recording) or difference < 0.99 / min(stamp.rate, recording.rate)


def _sketch_of(positions: np.ndarray) -> str:
    """How the mean and the spread of the joints' distances from their centre go, in hexadecimal digits.

    It does not depend on the units, the axes or the order of the joints.
    """
    poses = positions[:: 1 + len(positions) // _SKETCH_FRAMES]
    distances = np.linalg.norm(poses - poses.mean(axis=1, keepdims=True), axis=2)
    edges = np.linspace(0, len(poses), _SKETCH_STEPS + 1)
    digits = ""
    for trace in (distances.mean(axis=1), distances.std(axis=1)):
        totals = np.concatenate([[0.0], np.cumsum(trace, dtype=float)])
        steps = np.diff(np.interp(edges, np.arange(len(totals)), totals))
        levels = 15 * (steps - steps.min()) / max(np.ptp(steps), 1e-9)
        digits += "".join(f"{round(level):x}" for level in levels)
    return digits


def _are_alike(stored: str, sketch: str) -> bool:
    try:
        differences = [abs(int(one, 16) - int(other, 16)) for one, other in zip(stored, sketch, strict=True)]
    except ValueError:
        return False
    return sum(differences) <= _SKETCH_TOLERANCE * len(differences)
