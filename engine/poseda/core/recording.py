"""One person's motion, and all that is known about it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from poseda.core.frames import mask_of
from poseda.core.poses import Poses
from poseda.core.reading import Reading
from poseda.core.skeleton import Skeleton
from poseda.core.spelling import name_key, natural_key
from poseda.core.timeline import OTHER, Interval, Origin, Timeline, named, painted, shifted, within

# An interval counted in frames: its first, the one after its last, and its action.
FrameSpan = tuple[int, int, str]


class Video(NamedTuple):
    path: Path
    # The video's time at the recording's first frame.
    offset: float = 0.0


@dataclass(frozen=True, eq=False)
class Recording:
    """A take of one person.

    Attributes:
        name: Its path within the lab.
        subject: The person.
        digest: Identifies the motion. Copies share it, whatever their names.
        labels: Those that came with the data. A target's are scored, and never learned from.
        answers: Labels made in poseda. They stand over `labels`, and are learned from and never scored.
        checks: The truth at moments drawn at random. They are scored, and never learned from.
        repetitions: Those that the user corrected; elsewhere they are counted from the motion. Never learned from.
        proposed_action: What its name says that it shows, until the user confirms or refuses that. Whether the
            proposal is in use meanwhile shows in `labels`.
        source_id: Identifies the video that the poses were estimated from, and outlasts estimating them again.
        labelled_at_offset: If the data's labels were made on its video, the offset by which they were placed.
        session, group: When the person was recorded, and which part of the study they are in; empty if unknown.
        reading: How its file was read; None if it came from no file.
    """

    name: str
    subject: str
    poses: Poses
    digest: str
    labels: Timeline = field(default_factory=Timeline)
    answers: Timeline = field(default_factory=Timeline)
    checks: tuple[Interval, ...] = ()
    session: str = ""
    group: str = ""
    video: Video | None = None
    reading: Reading | None = None
    synthetic: bool = False
    repetitions: tuple[Interval, ...] = ()
    proposed_action: str = ""
    source_id: str = ""
    labelled_at_offset: float | None = None

    def __len__(self) -> int:
        return len(self.poses)

    @property
    def positions(self) -> np.ndarray:
        return self.poses.positions

    @property
    def rate(self) -> float:
        return self.poses.rate

    @property
    def skeleton(self) -> Skeleton:
        return self.poses.skeleton

    @property
    def tracked(self) -> np.ndarray:
        return self.poses.tracked

    @property
    def seconds(self) -> float:
        return self.poses.seconds

    @property
    def actions(self) -> tuple[str, ...]:
        """Those that the data's labels name."""
        return tuple(sorted({bout.action for bout in self.labels.bouts}))

    @cached_property
    def segments(self) -> tuple[FrameSpan, ...]:
        """The data's labels, in frames."""
        return self.in_frames(self.labels.bouts)

    @cached_property
    def standing_labels(self) -> Timeline:
        """The answers over the data's labels."""
        return self.answers.over(self.labels)

    @cached_property
    def labelled_seconds(self) -> dict[str, float]:
        """The time that the standing labels give each action."""
        seconds: dict[str, float] = defaultdict(float)
        for bout in self.standing_labels.bouts:
            seconds[bout.action] += bout.end - bout.start
        return dict(seconds)

    @property
    def training_answers(self) -> tuple[Interval, ...]:
        """What the user has said, as bouts to learn from: their answers, and the idle time that they looked through."""
        return self.answers.with_idle_time().bouts

    def in_frames(self, intervals: Iterable[Interval]) -> tuple[FrameSpan, ...]:
        rate = self.rate
        return tuple((round(part.start * rate), round(part.end * rate), part.action) for part in intervals)

    def in_seconds(self, spans: Iterable[FrameSpan], origin: Origin = Origin.IMPORTED) -> tuple[Interval, ...]:
        return tuple(Interval(start / self.rate, end / self.rate, action, origin) for start, end, action in spans)

    def frame_mask(self, intervals: Iterable[Interval]) -> np.ndarray:
        """(frames,): whether each lies in one of the intervals."""
        return mask_of(self.in_frames(intervals), len(self))

    def frame_classes(self, intervals: Iterable[Interval], classes: Sequence[str], unknown: int = -1) -> np.ndarray:
        """(frames,): the place in `classes` of each frame's action; -1 for no action, and `unknown` for another."""
        places = {name_key(action): place for place, action in enumerate(classes)}
        found = np.full(len(self), -1, np.int16)
        for start, end, action in self.in_frames(named(intervals)):
            found[start:end] = places.get(name_key(action), unknown)
        return found

    def with_poses(self, **changes: Any) -> "Recording":
        return replace(self, poses=replace(self.poses, **changes))

    def with_segments(self, spans: Iterable[FrameSpan]) -> "Recording":
        """With these as the data's labels, and nothing known of the time between them."""
        return replace(self, labels=Timeline(self.in_seconds(spans)))

    def with_answers(self, intervals: Iterable[Interval]) -> "Recording":
        """With these as its answers, later ones over earlier ones, and its checks."""
        intervals = list(intervals)
        checks = {interval for interval in intervals if interval.origin == Origin.CHECK}
        bouts = painted((), (interval for interval in intervals if interval.origin != Origin.CHECK))
        return replace(self, answers=replace(self.answers, bouts=bouts), checks=tuple(sorted(checks)))

    def with_idle_time(self, unlabelled_time: str = "auto") -> "Recording":
        """With `other` between the data's labels wherever someone has looked.

        `unlabelled_time` overrules what is stored: "other" for all of a labelled recording, "unknown" for none of it.
        """
        labels = self.labels
        if unlabelled_time == "unknown":
            labels = Timeline(labels.bouts)
        elif unlabelled_time == OTHER and labels:
            labels = Timeline(labels.bouts, (Interval(0.0, self.seconds, OTHER),))
        return replace(self, labels=labels.with_idle_time())

    def without_labels(self) -> "Recording":
        """Without the data's labels, as fitting sees a target."""
        return replace(self, labels=Timeline())

    def with_answers_as_labels(self) -> "Recording":
        """With every label that stands counted as the data's, as fitting sees a source."""
        return replace(self, labels=self.standing_labels, answers=Timeline(), checks=())

    def hiding(self, hidden: np.ndarray) -> "Recording":
        """As if the frames of this (frames,) mask had never been tracked."""
        return replace(self, poses=self.poses.hiding(hidden)) if hidden.any() else self

    def excerpt(self, start: int, end: int) -> "Recording":
        """Frames `start` up to `end`, with their labels."""
        first, last = start / self.rate, end / self.rate
        return replace(
            self,
            poses=self.poses.excerpt(start, end),
            digest=f"{self.digest}:{start}-{end}",
            labels=self.labels.excerpt(first, last),
            answers=self.answers.excerpt(first, last),
            checks=shifted(within(self.checks, first, last), -first),
            repetitions=shifted(within(self.repetitions, first, last), -first),
            video=self.video._replace(offset=self.video.offset + first) if self.video else None,
        )


def actions_of(recordings: Iterable[Recording]) -> list[str]:
    return sorted({action for recording in recordings for action in recording.actions}, key=natural_key)


def fingerprint_of(recordings: Iterable[Recording]) -> str:
    """Changes with anything about the recordings that could change a result."""
    content = []
    for recording in recordings:
        # A digest is of the motion before its floor is levelled.
        tilt = recording.reading.tilt if recording.reading else None
        motion = recording.digest, recording.rate, recording.poses.gaps, tilt, recording.skeleton.to_json()
        content.append((recording.subject, motion, recording.labels, recording.answers, recording.checks))
    return key_of(content)


def key_of(content: object) -> str:
    """A short name for plain values, which changes when one of them does."""
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


def digest_of(positions: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(positions).data).hexdigest()[:16]
