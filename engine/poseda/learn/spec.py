"""All that a model is, beside its weights."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from poseda.core.frames import mask_of, runs_of
from poseda.core.reading import Reading
from poseda.core.recording import Recording
from poseda.core.timeline import OTHER, Interval, Origin
from poseda.learn.decode import Decoder
from poseda.learn.recipe import Recipe
from poseda.prepare.copies import sketch
from poseda.prepare.retarget import Body
from poseda.prepare.windows import WindowShape

_MARK_TOLERANCE = 2e-3
# An answer alone may be too brief to tell a copy from a repeat of the action.
_CONTEXT_SECONDS = 15.0

# Its first frame, the one after its last, its action and its origin.
_StoredAnswer = tuple[int, int, str, Origin]


@dataclass(frozen=True)
class Answered:
    """The answers that a model learned from one recording, and how to know that recording again."""

    frames: int
    answers: tuple[_StoredAnswer, ...]
    # The body's extent in the middle of each answer, which no way of turning or placing the recording changes.
    marks: tuple[float, ...]
    # The frames around the answers, and a sketch of each of these stretches, which finds them in an altered copy.
    stretches: tuple[tuple[int, int], ...] = ()
    sketch: bytes = b""

    @classmethod
    def of(cls, recording: Recording, intervals: Sequence[Interval]) -> "Answered":
        spans = zip(recording.in_frames(intervals), intervals, strict=True)
        answers = tuple((*span, interval.origin) for span, interval in spans)
        reach = round(_CONTEXT_SECONDS * recording.rate)
        around = mask_of([(max(0, start - reach), end + reach) for start, end, *_ in answers], len(recording))
        stretches = tuple(runs_of(around))
        sketched = sketch(recording.excerpt(*stretch) for stretch in stretches).tobytes()
        return cls(len(recording), answers, tuple(_marks(recording, answers).tolist()), stretches, sketched)

    def intervals(self, rate: float) -> list[Interval]:
        return [Interval(start / rate, end / rate, action, origin) for start, end, action, origin in self.answers]

    def is_about(self, recording: Recording) -> bool:
        if len(recording) != self.frames:
            return False
        return np.allclose(_marks(recording, self.answers), self.marks, rtol=_MARK_TOLERANCE, atol=0)


def _marks(recording: Recording, answers: tuple[_StoredAnswer, ...]) -> np.ndarray:
    frames = np.array([np.linspace(start, end - 1, 5)[1:-1] for start, end, *_ in answers]).astype(int)
    return np.sqrt(recording.positions[frames.ravel()].var(axis=1, dtype=float).sum(axis=1))


@dataclass(frozen=True, eq=False)
class ModelSpec:
    classes: tuple[str, ...]
    # How long each class usually lasts, which sets the cost of a change of action.
    bout_seconds: tuple[float, ...]
    # Each class's share of the labelled time.
    shares: tuple[float, ...]
    body: Body
    window: WindowShape
    input: str
    backbone: str
    backbone_settings: dict[str, Any]
    mirror: bool
    shuffle_joints: bool
    synthetic: bool
    # How many phases each class is learned as.
    phases: tuple[int, ...]
    labelled_seconds: float
    recipe: Recipe = field(default_factory=Recipe)
    # How its data's files were read, so that like files are read alike.
    readings: tuple[Reading, ...] = ()
    # The recordings whose labels it learned, so that they are never scored: digests, and a sketch that finds copies.
    trained_on: tuple[str, ...] = ()
    sketch: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint8))
    answered: tuple[Answered, ...] = ()
    notes: tuple[str, ...] = ()
    # For each half of the body, the pairs of actions that the model confuses without it.
    confusions: dict[str, tuple[tuple[str, str], ...]] = field(default_factory=dict)

    @property
    def idle(self) -> int | None:
        """The number of the class `other`, if it was learned."""
        return self.classes.index(OTHER) if OTHER in self.classes else None

    def decoder(self, tick_seconds: float) -> Decoder:
        return Decoder(tick_seconds, np.array(self.bout_seconds), np.array(self.phases), self.recipe)

    def learned_answers(self, recording: Recording) -> list[Interval]:
        about = [answered for answered in self.answered if answered.is_about(recording)]
        return [answer for answered in about for answer in answered.intervals(recording.rate)]
