"""Whether the time that imported labels leave out is idle or unknown, until the user says."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import pairwise
from statistics import median

from poseda.core.recording import Recording
from poseda.core.spelling import listed
from poseda.core.text import counted
from poseda.core.timeline import OTHER, Interval, Origin, erased

# The fully labelled takes of UTKinect fill 29% or more; one bout of each of UW-IOM's actions fills 21% at most.
_LEAST_FILL = 0.25
_LEAST_REPEATS = 5
# Time before the first label or after the last counts as a pause if it lasts no longer than either of these.
_EDGE_PAUSES = 2.0
_EDGE_SECONDS = 3.0
# Less than this share of a recording is the slack between a coder's key presses, and not idle time.
_LEAST_IDLE = 0.1


def with_assumed_review(recording: Recording) -> Recording:
    """Take the pauses between the data's labels as idle, unless the labels are a mere sample.

    They are a sample if they fill under a quarter of the time from the first to the last, and have fewer than five
    bouts for each action. Long stretches before the first label and after the last stay unknown.
    """
    bouts = recording.labels.bouts
    if not bouts:
        return recording
    start = bouts[0].start
    end = bouts[-1].end
    labelled = sum(bout.seconds for bout in bouts)
    if labelled < _LEAST_FILL * (end - start) and len(bouts) < _LEAST_REPEATS * len(recording.actions):
        return recording
    pauses = [later.start - earlier.end for earlier, later in pairwise(bouts)]
    longest_edge = max(_EDGE_SECONDS, _EDGE_PAUSES * median(pauses or [0.0]))
    if start <= longest_edge:
        start = 0.0
    if recording.seconds - end <= longest_edge:
        end = recording.seconds
    if labelled > (1 - _LEAST_IDLE) * (end - start):
        return recording
    return _with_reviewed(recording, (Interval(start, end, OTHER, Origin.ASSUMED),))


def with_stated_review(recording: Recording, is_complete: bool) -> Recording:
    """As the user says: all the time without one of the data's labels is idle, or none of it is."""
    whole = (Interval(0.0, recording.seconds, OTHER),)
    return _with_reviewed(recording, whole if is_complete and recording.labels.bouts else ())


def _with_reviewed(recording: Recording, reviewed: tuple[Interval, ...]) -> Recording:
    return replace(recording, labels=replace(recording.labels, reviewed=reviewed))


def unlabelled_seconds(recording: Recording) -> tuple[float, float]:
    """How much of the time without a label is idle, and how much is unknown."""
    labels = recording.standing_labels
    idle = sum(span.seconds for span in erased(labels.reviewed, labels.bouts))
    return idle, max(0.0, recording.seconds - idle - sum(bout.seconds for bout in labels.bouts))


def describe_completeness(recording: Recording) -> str:
    """Such as "58% idle (assumed), 4% unknown". Empty if it has no labels, or they leave no time out."""
    labels = recording.standing_labels
    if not labels:
        return ""
    idle, unknown = (seconds / recording.seconds for seconds in unlabelled_seconds(recording))
    parts = []
    if round(idle, 2):
        is_assumed = any(span.origin == Origin.ASSUMED for span in labels.reviewed)
        parts.append(f"{idle:.0%} idle (assumed)" if is_assumed else f"{idle:.0%} idle")
    if round(unknown, 2):
        parts.append(f"{unknown:.0%} unknown")
    return ", ".join(parts)


def completeness_notes(recordings: Iterable[Recording]) -> list[str]:
    """What was assumed of these recordings, for which the user has not said."""
    assumed, partial = [], []
    for recording in recordings:
        _, unknown = unlabelled_seconds(recording)
        if recording.labels.reviewed:
            assumed.append(recording.name)
        elif recording.labels.bouts and unknown > _LEAST_IDLE * recording.seconds:
            partial.append(recording.name)
    notes = []
    if assumed:
        notes.append(
            f"In {counted(len(assumed), 'recording')} ({listed(assumed, 2)}) the pauses between labels are taken as "
            f"idle time, {OTHER!r}. If they hold unlabelled actions, say so under People and actions."
        )
    if partial:
        notes.append(
            f"The labels of {counted(len(partial), 'recording')} ({listed(partial, 2)}) seem to be partial, so the "
            "rest of the time is left unknown. If it is idle, say so under People and actions."
        )
    return notes


def unreviewed_notes(recordings: Collection[Recording]) -> list[str]:
    """A warning if all of a lab's labels were made in poseda, and nothing says what the pauses between them are."""
    if any(recording.labels or recording.answers.reviewed for recording in recordings):
        return []
    pairs = (pair for recording in recordings for pair in pairwise(recording.answers.bouts))
    if all(earlier.end >= later.start for earlier, later in pairs):
        return []
    return [
        "The time between your labels counts as unknown, so a model may find too little idle time. Where you have "
        "labelled every action, mark the span as looked through in the window's Label tab."
    ]
