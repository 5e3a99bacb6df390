"""How often timelines are right at the moments that were drawn at random and checked."""

from collections.abc import Iterable

from poseda.core.recording import Recording
from poseda.core.timeline import OTHER, Prediction


def verdicts(timelines: Iterable[tuple[Recording, Prediction]]) -> list[bool]:
    """A check inside a label says nothing. For an action that the model lacks, `other` is right."""
    right = []
    for recording, timeline in timelines:
        known = {action.casefold() for action in timeline.classes}
        for check in recording.checks:
            if recording.answers.bout_at(check.middle) is None:
                bout = timeline.bout_at(check.middle)
                true = check.action.casefold() if check.action.casefold() in known else OTHER
                right.append(bout is not None and bout.action.casefold() == true)
    return right
