"""What a label file says, whatever its format."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Medium(NamedTuple):
    """A video on which labels were made."""

    name: str
    # The video's time where the label file's clock reads zero.
    origin: float = 0.0
    # The part of the label file's clock during which it plays, if others play before or after it.
    start: float = -math.inf
    end: float = math.inf


class Entry(NamedTuple):
    """One row or annotation, as it is written, before it is placed on a recording."""

    line: int
    action: str
    # NaN stands for the recording's start or end.
    start: float = math.nan
    end: float = math.nan
    in_frames: bool = False
    # The ways in which it may name its recording.
    file: str = ""
    media: tuple[Medium, ...] = ()
    observation: str = ""
    subject: str = ""
    tier: str = ""
    # Facts about its recording, which a manifest may give.
    session: str = ""
    group: str = ""


@dataclass
class LabelFile:
    """The entries of one file.

    Attributes:
        notes: Each continues a sentence that begins with the file's name.
        is_manifest: It is a table of files and their subjects, and decides which files are read.
        is_exact: It was made for poseda, so overlaps and times beyond the end are mistakes, not a coder's habits.
        has_subjects: It has that column.
        is_damaged: It could not be read, and stands here only to keep its recordings' names from labelling them.
        on_video_clock: Its times are a video's, and not counted from the recording's first frame.
    """

    path: Path
    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_manifest: bool = False
    is_exact: bool = False
    has_subjects: bool = False
    is_damaged: bool = False
    on_video_clock: bool = False


def on_clock_of(medium: Medium, entries: list[Entry]) -> list[Entry]:
    """The part of the entries during which a video plays, at that video's times."""
    moved = []
    for entry in entries:
        if entry.in_frames:
            moved.append(entry)
        elif not (entry.end <= medium.start or entry.start >= medium.end):
            # With NaN first, `max` and `min` keep it.
            start, end = max(entry.start, medium.start), min(entry.end, medium.end)
            moved.append(entry._replace(start=start + medium.origin, end=end + medium.origin))
    return moved
