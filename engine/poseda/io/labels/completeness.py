"""How much of a recording its imported labels are taken to cover, until the user says."""

from dataclasses import replace
from itertools import pairwise

from poseda.core.recording import Recording
from poseda.core.timeline import OTHER, Interval, Origin

# Time before the first label or after the last was looked at if it is no longer than this many of the longest pause.
_EDGE_PAUSES = 2.0


def with_assumed_review(recording: Recording) -> Recording:
    """Whoever labelled it looked from their first label to their last, unless they name idle time themselves."""
    bouts = recording.labels.bouts
    longest_pause = max((later.start - earlier.end for earlier, later in pairwise(bouts)), default=0.0)
    if longest_pause <= 0 or OTHER in recording.actions:
        return recording
    start, end = bouts[0].start, bouts[-1].end
    if start <= _EDGE_PAUSES * longest_pause:
        start = 0.0
    if recording.seconds - end <= _EDGE_PAUSES * longest_pause:
        end = recording.seconds
    reviewed = Interval(start, end, OTHER, Origin.ASSUMED)
    return replace(recording, labels=replace(recording.labels, reviewed=(reviewed,)))
