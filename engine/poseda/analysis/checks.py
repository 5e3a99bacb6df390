"""How often timelines are right at the moments that were drawn at random and checked."""

from collections.abc import Iterable

from poseda.core.recording import Recording
from poseda.core.spelling import name_key
from poseda.core.timeline import Timeline, interval_at


def verdicts(timelines: Iterable[tuple[Recording, Timeline]]) -> list[bool]:
    """Whether each recording's timeline has the action of each of its checks.

    A check inside an answer says nothing about the model, and is left out.
    """
    right = []
    for recording, timeline in timelines:
        answers = recording.training_answers if recording.checks else ()
        for check in recording.checks:
            if interval_at(answers, check.middle) is None:
                bout = timeline.bout_at(check.middle)
                right.append(bout is not None and name_key(bout.action) == name_key(check.action))
    return right
