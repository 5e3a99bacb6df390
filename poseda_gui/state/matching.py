"""Which of the open recordings a run was made from, and which windows two runs share."""

import numpy as np

from poseda.core import Lab, Recording
from poseda.runs import Run, find_in


def match_recordings(run: Run, lab: Lab | None) -> list[Recording | None]:
    """The open recording for each of the run's."""
    if lab is None:
        return [None] * len(run.recordings)
    return find_in(lab, run.recordings, run.summary.data_location)


def match_windows(run: Run, other: Run) -> np.ndarray:
    """For each of the run's windows, the other's row that shows the same moment of the same motion, or -1."""
    mine = run.windows
    theirs = other.windows
    if other is run:
        return np.arange(len(mine.start))
    twins = np.full(len(mine.start), -1)
    by_digest = {recording.digest: index for index, recording in enumerate(other.recordings)}
    for index, recording in enumerate(run.recordings):
        candidates = np.flatnonzero(theirs.recording == by_digest.get(recording.digest, -1))
        if not len(candidates):
            continue
        candidates = candidates[np.argsort(theirs.start[candidates])]
        middles = (theirs.start[candidates] + theirs.end[candidates]) / 2
        rows = np.flatnonzero(mine.recording == index)
        nearest = np.searchsorted((middles[:-1] + middles[1:]) / 2, (mine.start[rows] + mine.end[rows]) / 2)
        inside = (mine.start[rows] <= middles[nearest]) & (middles[nearest] <= mine.end[rows])
        twins[rows[inside]] = candidates[nearest[inside]]
    return twins
