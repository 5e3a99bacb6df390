"""Which windows follow on from each other: the only thing besides motion that methods learn of the target."""

from collections.abc import Sequence

import numpy as np

from poseda.data.recording import Recording
from poseda.windows import Windows

_SMALLEST_CUT_METRES = 0.04


def find_cuts(positions: np.ndarray) -> np.ndarray:
    """Frames at which the pose jumps, as where takes were joined. A glitch jumps back, and is no cut."""
    pose = positions - positions.mean(axis=1, keepdims=True)
    jump = np.linalg.norm(np.diff(pose, axis=0), axis=2).mean(axis=1)
    padded = np.pad(jump, 3)
    around = np.max([padded[shift : shift + len(jump)] for shift in (0, 1, 2, 4, 5, 6)], axis=0)
    return np.flatnonzero((jump > _SMALLEST_CUT_METRES) & (jump > 3 * around)) + 1


def stretches(windows: Windows, recordings: Sequence[Recording], split_at_cuts: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each window, the number of its unbroken stretch of motion, and its time in seconds."""
    centres, stretch, seconds = windows.centre, np.zeros(len(windows), int), np.zeros(len(windows))
    count = 0
    for index in np.unique(windows.recording):
        recording, rows = recordings[index], windows.recording == index
        cuts = find_cuts(recording.positions) if split_at_cuts else np.zeros(0)
        stretch[rows] = count + np.searchsorted(cuts, centres[rows], "right")
        seconds[rows] = centres[rows] / recording.rate
        count += len(cuts) + 1
    return stretch, seconds
