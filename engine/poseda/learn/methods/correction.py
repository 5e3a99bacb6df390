"""Learning from a few of the target's labels. Self-training on the rest spreads them, and keeps the other actions."""

import numpy as np

from poseda.learn.methods.selftrain import QUICK, Course, SelfTraining
from poseda.prepare.windows import WindowShape

# Of the target's windows in a batch, at least this share are drawn from the answers.
_ANSWER_SHARE = 0.5
# Within a per-frame network's long window, an answered frame counts as this many others.
_ANSWER_WEIGHT = 10.0


class Correction(SelfTraining):
    @staticmethod
    def course_for(window: WindowShape) -> Course:
        """The user is waiting."""
        return QUICK

    def _outcasts(self, logs: np.ndarray) -> np.ndarray:
        return self.task.target.strangeness(self.model, logs.argmax(axis=1))

    def _teach_other(self) -> None:
        """Only the user does that here."""

    def _reason_to_decline(self) -> str:
        """One answer is enough."""
        return ""

    def _draw_weights(self, labels: np.ndarray) -> np.ndarray:
        weights, answered = super()._draw_weights(labels), self.task.answers >= 0
        given, guessed = weights[answered].sum(), weights[~answered].sum()
        weights[answered] *= max(1, _ANSWER_SHARE / (1 - _ANSWER_SHARE) * guessed / given)
        return weights

    def _row_weights(self, windows: np.ndarray) -> np.ndarray:
        weights = super()._row_weights(windows)
        if self.model.encoder.per_frame:
            weights[self.task.answers[windows] >= 0] *= _ANSWER_WEIGHT
        return weights

    def finish(self) -> None:
        """Stepping back would undo the answers."""
