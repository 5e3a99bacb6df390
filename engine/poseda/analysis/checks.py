"""How often timelines are right at the moments that were drawn at random and checked."""

from collections.abc import Iterable

from poseda.core.recording import OTHER, Recording
from poseda.core.timeline import Timeline
from poseda.labels.spans import answer_at, apart


def verdicts(timelines: Iterable[tuple[Recording, Timeline]]) -> list[bool]:
    """A check inside a label says nothing. For an action that the model lacks, `other` is right."""
    right = []
    for recording, timeline in timelines:
        layer, checks = apart(recording.answers)
        known = {action.casefold() for action in timeline.classes}
        for start, end, action, _ in checks:
            frame = (start + end) // 2
            if answer_at(layer, frame) is None:
                bout = timeline.bout_at((frame + 0.5) / recording.rate)
                true = action.casefold() if action.casefold() in known else OTHER
                right.append(bout is not None and bout.action.casefold() == true)
    return right
