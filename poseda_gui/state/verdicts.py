"""What a result makes of each window of its run, by the timeline or by the window alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from poseda.analysis import confusion_matrix
from poseda.figures import Side

NO_ACTION = -1


@dataclass(frozen=True, eq=False)
class Verdicts:
    """An entry for each row of the run's table of windows.

    Attributes:
        actions: Under the user's names, with those that the user merged as one.
        true, predicted: Places in `actions`, or NO_ACTION.
        confidence: In the predicted action.
        scored: The rows that have a label and may be scored. A refit has adapted on them, so it has none.
    """

    actions: list[str]
    true: np.ndarray
    predicted: np.ndarray
    confidence: np.ndarray
    scored: np.ndarray

    @property
    def mistakes(self) -> np.ndarray:
        return self.scored[self.true[self.scored] != self.predicted[self.scored]]

    def name(self, place: int) -> str:
        return "" if place == NO_ACTION else self.actions[place]

    def confusion(self, actions: list[str]) -> np.ndarray:
        """(true, predicted) counts of scored windows, in the order of `actions`. Other actions are left out."""
        places = np.array(
            [*(actions.index(name) if name in actions else NO_ACTION for name in self.actions), NO_ACTION]
        )
        true, predicted = places[self.true[self.scored]], places[self.predicted[self.scored]]
        listed = (true != NO_ACTION) & (predicted != NO_ACTION)
        return confusion_matrix(true[listed], predicted[listed], len(actions))


def verdicts_of(side: Side, by_timeline: bool, name_of: Callable[[str], str]) -> Verdicts:
    """`by_timeline` reads the timeline at each window's middle. Source windows have none, and are judged alone."""
    run = side.run
    table = side.run.windows
    timelines = run.bouts[side.result] if by_timeline else {}
    decoded = {bout.action for bouts in timelines.values() for bout in bouts}
    named = [*run.summary.classes, *sorted(decoded - set(run.summary.classes))]
    actions = list(dict.fromkeys(map(name_of, named)))
    place_of = {action: actions.index(name_of(action)) for action in named}
    places = np.array([*(place_of[action] for action in run.summary.classes), NO_ACTION])
    predicted = places[table.predicted(side.result)]
    confidence = table.probabilities[side.result].max(axis=1).astype(float)
    for recording, bouts in timelines.items():
        if not bouts:
            continue
        rows = run.target_rows(recording)
        middles = (table.start[rows] + table.end[rows]) / 2
        inside = np.searchsorted([bout.end for bout in bouts[:-1]], middles, side="right")
        predicted[rows] = np.array([place_of[bout.action] for bout in bouts])[inside]
        confidence[rows] = np.array([bout.confidence for bout in bouts])[inside]
    scored = table.scored if side.is_scored else np.zeros(0, int)
    return Verdicts(actions, places[table.label], predicted, confidence, scored)
