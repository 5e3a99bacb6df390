"""What a label file says, whatever its format."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Entry(NamedTuple):
    """One row or annotation."""

    line: int
    action: str
    # NaN stands for the recording's own start or end.
    start: float = math.nan
    end: float = math.nan
    in_frames: bool = False
    # The ways in which it may name its recording.
    file: str = ""
    media: str = ""
    observation: str = ""
    subject: str = ""
    tier: str = ""


@dataclass
class LabelFile:
    path: Path
    entries: list[Entry] = field(default_factory=list)
    # Each continues a sentence that begins with the file's name.
    notes: list[str] = field(default_factory=list)
    # A table of files and their subjects. It decides which files are read.
    is_manifest: bool = False
    # A table made for poseda, in which overlaps and times beyond the end are mistakes, not a coder's habits.
    is_exact: bool = False
    has_subjects: bool = False  # whether it has that column
    is_damaged: bool = False
