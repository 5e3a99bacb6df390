"""Recordings and datasets, as everything after the readers sees them."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from poseda.core.reading import Reading
from poseda.core.skeleton import Skeleton
from poseda.errors import ConfigError, DataError

# The label of time in which none of the actions is done. Time that nobody looked at has no label.
OTHER = "other"


class Segment(NamedTuple):
    """Frames `start` up to, not including, `end` show `action`."""

    start: int
    end: int
    action: str


class Origin(StrEnum):
    TYPED = "typed"
    IMPORTED = "imported"
    ACCEPTED = "accepted"  # a model's bout that the user agreed with
    CHECK = "check"  # the truth at a randomly drawn moment: scored, and never learned from


class Answer(NamedTuple):
    """A label made in poseda, in frames. An empty action takes the data's own label away."""

    start: int
    end: int
    action: str
    origin: Origin = Origin.TYPED


@dataclass(frozen=True, eq=False)
class Recording:
    name: str
    subject: str
    positions: np.ndarray  # (frames, joints, 3), float32 metres, Z up, right-handed
    rate: float
    skeleton: Skeleton
    # Identifies the motion: copies share it, whatever their names.
    digest: str
    segments: tuple[Segment, ...] = ()
    # Frame ranges in which tracking was lost for too long to bridge.
    gaps: tuple[tuple[int, int], ...] = ()
    # How its file was read; None if it came from no file.
    reading: Reading | None = None
    # Labels made in poseda. They stand over `segments`, which came with the data.
    answers: tuple[Answer, ...] = ()
    synthetic: bool = False

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def seconds(self) -> float:
        return len(self) / self.rate

    @property
    def actions(self) -> tuple[str, ...]:
        return tuple(sorted({segment.action for segment in self.segments}))

    @property
    def tracked(self) -> np.ndarray:
        """For each frame, whether it lies outside the gaps."""
        return ~mask_of(self.gaps, len(self))

    def hiding(self, hidden: np.ndarray) -> "Recording":
        """As if these frames had never been tracked: their motion is gone, and not merely marked."""
        if not hidden.any():
            return self
        positions = np.array(self.positions)
        for start, end in runs_of(hidden):
            edges = [positions[frame] for frame in (start - 1, end) if 0 <= frame < len(self)]
            if not edges:
                raise ValueError("a recording cannot be wholly hidden")
            positions[start:end] = np.linspace(edges[0], edges[-1], end - start + 2, dtype=np.float32)[1:-1]
        return replace(self, positions=positions, gaps=tuple(runs_of(hidden | ~self.tracked)))

    def excerpt(self, start: int, end: int) -> "Recording":
        """These frames alone, with their labels and gaps."""

        def moved(spans: Iterable[Any]) -> list[tuple[Any, ...]]:
            inside = [span for span in spans if span[0] < end and span[1] > start]
            return [(max(span[0], start) - start, min(span[1], end) - start, *span[2:]) for span in inside]

        return replace(
            self,
            positions=self.positions[start:end],
            digest=f"{self.digest}:{start}-{end}",
            segments=tuple(Segment(*span) for span in moved(self.segments)),
            answers=tuple(Answer(*span) for span in moved(self.answers)),
            gaps=tuple(moved(self.gaps)),
        )

    def action_at(self, frame: float) -> str | None:
        return next((action for start, end, action in self.segments if start <= frame < end), None)


@dataclass(frozen=True, eq=False)
class Dataset:
    title: str
    location: str  # a path, or "demo"
    recordings: tuple[Recording, ...]
    problems: tuple[str, ...] = ()  # files left out, each with its cause
    notes: tuple[str, ...] = ()  # what was assumed or repaired
    synthetic: bool = False
    questions: tuple[str, ...] = ()  # what the user must answer before some files get labels

    @cached_property
    def subjects(self) -> list[str]:
        return sorted({recording.subject for recording in self.recordings}, key=natural_key)

    @cached_property
    def actions(self) -> list[str]:
        return actions_of(self.recordings)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint_of(self.recordings)

    def of(self, *subjects: str) -> list[Recording]:
        wanted = set(map(self.subject_named, subjects))
        return [recording for recording in self.recordings if recording.subject in wanted]

    def only_recording(self) -> Recording:
        if len(self.recordings) > 1:
            raise DataError(f"{self.location} holds {len(self.recordings)} recordings; give one.")
        return self.recordings[0]

    def subject_named(self, name: str) -> str:
        """The dataset's own spelling of a subject's name."""
        for subject in self.subjects:
            if subject.casefold() == unicodedata.normalize("NFC", name).casefold():
                return subject
        raise ConfigError(f"{self.title} has no subject {name!r}. It has: {', '.join(self.subjects)}.")


def actions_of(recordings: Iterable[Recording]) -> list[str]:
    return sorted({action for recording in recordings for action in recording.actions}, key=natural_key)


def fingerprint_of(recordings: Iterable[Recording]) -> str:
    """Changes with anything about the recordings that could change a result."""
    content = []
    for item in recordings:
        # A digest is of the motion before its floor is levelled.
        motion = item.digest, item.rate, item.gaps, item.reading and item.reading.tilt
        content.append((item.subject, motion, item.skeleton.to_json(), item.segments, item.answers))
    return key_of(content)


def key_of(content: object) -> str:
    """A short name for plain values, which changes when one of them does."""
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


def digest_of(positions: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(positions).data).hexdigest()[:16]


def natural_key(text: str) -> list[str]:
    """Sorts S2 before S10."""
    return [part.zfill(20) if part.isdecimal() else part.casefold() for part in re.split(r"(\d+)", text)]


def runs_of(mask: np.ndarray) -> list[tuple[int, int]]:
    """The (start, end) ranges over which a boolean array is true."""
    edges = np.flatnonzero(np.diff(mask.astype(np.int8), prepend=0, append=0)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def mask_of(spans: Iterable[Sequence[Any]], frames: int) -> np.ndarray:
    """True within each span, which begins with its start and end."""
    mask = np.zeros(frames, bool)
    for start, end, *_ in spans:
        mask[start:end] = True
    return mask
