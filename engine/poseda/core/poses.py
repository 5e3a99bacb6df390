"""A body's points over time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, StrEnum
from functools import cached_property

import numpy as np

from poseda.core.frames import chunks, mask_of, runs_of
from poseda.core.paging import release
from poseda.core.skeleton import Skeleton


class Space(StrEnum):
    """What positions measure. In both, +Z is up."""

    METRES = "metres"  # 3D, with right-handed axes
    PIXELS = "pixels"  # 2D: X runs to the picture's right, Z is minus the pixel's row, and Y is zero


class Point(IntEnum):
    """How one joint came by its position in one frame."""

    SEEN = 0
    FILLED = 1  # from the frames or markers around it: good enough to recognise an action, never to measure
    MISSING = 2  # a placeholder, which says nothing about the body
    INVENTED = 3  # missing too, but with the guess of an estimator, which older models were trained on


@dataclass(frozen=True, eq=False)
class Poses:
    """Positions on an even clock. They are always finite: `states` and `gaps` say which of them to believe.

    Attributes:
        positions: (frames, joints, 3), float32.
        rate: Frames a second.
        gaps: Ranges of frames in which the whole body was lost for too long to bridge.
        start: The time of the first frame on the capture's clock, which a trimmed trial shares with its video.
        states: (frames, joints) of `Point`, or None if every point outside the gaps was seen.
    """

    positions: np.ndarray
    rate: float
    skeleton: Skeleton
    gaps: tuple[tuple[int, int], ...] = ()
    start: float = 0.0
    space: Space = Space.METRES
    states: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def seconds(self) -> float:
        return len(self) / self.rate

    @property
    def tracked(self) -> np.ndarray:
        """(frames,): whether each lies outside the gaps."""
        return ~mask_of(self.gaps, len(self))

    @property
    def seen(self) -> np.ndarray:
        """(frames, joints): whether each point was measured."""
        tracked = np.broadcast_to(self.tracked[:, None], self.positions.shape[:2])
        return tracked if self.states is None else tracked & (self.states == Point.SEEN)

    @property
    def missing(self) -> np.ndarray:
        """(frames, joints): whether each point is a mere placeholder."""
        if self.states is None:
            return np.broadcast_to(False, self.positions.shape[:2])
        return self.states >= Point.MISSING

    @cached_property
    def never_seen(self) -> np.ndarray:
        """(joints,): whether each is missing throughout."""
        if self.states is None:
            return np.zeros(self.positions.shape[1], bool)
        is_seen = np.zeros(self.states.shape[1], bool)
        for frames in chunks(len(self)):
            is_seen |= (self.states[frames] < Point.MISSING).any(axis=0)
            if is_seen.all():
                break
        return ~is_seen

    def take(self, frames: np.ndarray | slice) -> np.ndarray:
        """A copy of these frames' positions. Poses that are mapped from a file do not stay in memory for it."""
        taken = np.array(self.positions[frames]) if isinstance(frames, slice) else self.positions[frames]
        self.release()
        return taken

    def release(self) -> None:
        """Free the memory of poses that are mapped from a file, until they are next read."""
        release(self.positions)

    def with_joints(self, joints: Sequence[int]) -> "Poses":
        """With only these joints, which are in rising order."""
        if len(joints) == len(self.skeleton):
            return self
        return replace(
            self,
            positions=self.positions.take(joints, axis=1),
            skeleton=self.skeleton.with_joints(joints),
            states=None if self.states is None else self.states.take(joints, axis=1),
        )

    def without_unseen_joints(self) -> "Poses":
        return self.with_joints(np.flatnonzero(~self.never_seen).tolist())

    def excerpt(self, start: int, end: int) -> "Poses":
        """Frames `start` up to `end`."""
        return replace(
            self,
            positions=self.positions[start:end],
            gaps=tuple(runs_of(~self.tracked[start:end])),
            start=self.start + start / self.rate,
            states=None if self.states is None else self.states[start:end],
        )

    def hiding(self, hidden: np.ndarray) -> "Poses":
        """As if the frames of this (frames,) mask had never been tracked: their motion is gone, not merely marked."""
        positions = np.array(self.positions)
        for start, end in runs_of(hidden):
            edges = [positions[frame] for frame in (start - 1, end) if 0 <= frame < len(self)]
            if not edges:
                raise ValueError("a recording cannot be wholly hidden")
            positions[start:end] = np.linspace(edges[0], edges[-1], end - start + 2, dtype=np.float32)[1:-1]
        return replace(self, positions=positions, gaps=tuple(runs_of(hidden | ~self.tracked)))
