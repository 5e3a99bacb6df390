"""A lab: its recordings, and every decision about them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from poseda.core.recording import Recording, actions_of, fingerprint_of
from poseda.core.spelling import folded, natural_key
from poseda.core.timeline import Interval
from poseda.errors import ConfigError, DataError


class StrayLabels(NamedTuple):
    """Labels made in poseda that fit no recording. They are kept, and not used until they are attached again.

    Attributes:
        file: The recording that they were made on, as the lab would name it.
        subject: Its person at that time.
        cause: Why they fit no longer, as the end of a sentence: "the file has changed since".
        labels: The answers and checks, in seconds of the recording as it was.
        seconds: How long it was; 0 if unknown.
        key: Tells the label store which rows these are.
    """

    file: str
    subject: str
    cause: str
    labels: tuple[Interval, ...]
    seconds: float
    key: Hashable


@dataclass(frozen=True, eq=False)
class Lab:
    """What `poseda.load` gives.

    Attributes:
        location: A path, or "demo".
        problems: The files that were left out, each with its cause.
        notes: What was assumed or repaired.
        questions: What the user must answer before some files get labels.
        doubt_about_people: The one of `questions` whose answer may show two of its people to be one, if there is one.
        finished: The people whose results the user has declared final.
        strays: The stored labels that fit no recording.
        root: The folder to which the recordings' names are relative; None if they came from no files.
        videos_without_poses: Videos in the lab that belong to no recording.
        orientations: The way up and the units that were worked out for its files, to be stored with the first label.
    """

    title: str
    location: str
    recordings: tuple[Recording, ...]
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    synthetic: bool = False
    questions: tuple[str, ...] = ()
    finished: frozenset[str] = frozenset()
    strays: tuple[StrayLabels, ...] = ()
    root: Path | None = None
    videos_without_poses: tuple[Path, ...] = ()
    orientations: Mapping[str, Any] = field(default_factory=dict)
    doubt_about_people: str = ""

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
        """The recordings of these people, as in `lab.of("P1", "P2")`."""
        wanted = set(map(self.subject_named, subjects))
        return [recording for recording in self.recordings if recording.subject in wanted]

    def check_people(self) -> None:
        """Raise ConfigError if one person may have been filed as several, and so could be on both sides of a split."""
        if self.doubt_about_people:
            raise ConfigError(
                f"{self.doubt_about_people} Answer under File > People and actions, or see `poseda info` for how."
            )

    def only_recording(self) -> Recording:
        if len(self.recordings) > 1:
            raise DataError(f"{self.location} holds {len(self.recordings)} recordings; give one.")
        return self.recordings[0]

    def subject_named(self, name: str) -> str:
        """The lab's spelling of a person's name."""
        for subject in self.subjects:
            if folded(subject) == folded(name):
                return subject
        raise ConfigError(f"{self.title} has no subject {name!r}. It has: {', '.join(self.subjects)}.")
