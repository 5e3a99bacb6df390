"""A lab: its recordings, and every decision about them."""

from dataclasses import dataclass
from functools import cached_property

from poseda.core.recording import Recording, actions_of, fingerprint_of
from poseda.core.spelling import folded, natural_key
from poseda.errors import ConfigError, DataError


@dataclass(frozen=True, eq=False)
class Lab:
    """What `poseda.load` gives.

    Attributes:
        location: A path, or "demo".
        problems: The files that were left out, each with its cause.
        notes: What was assumed or repaired.
        questions: What the user must answer before some files get labels.
        finished: The people whose results the user has declared final.
    """

    title: str
    location: str
    recordings: tuple[Recording, ...]
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    synthetic: bool = False
    questions: tuple[str, ...] = ()
    finished: frozenset[str] = frozenset()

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
