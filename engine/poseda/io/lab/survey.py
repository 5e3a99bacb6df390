"""What is known of a folder before any motion is read."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from poseda.io.labels.segments import Claim
from poseda.io.names.corrections import Correction
from poseda.io.names.identity import Identity


@dataclass
class Layout:
    root: Path
    files: dict[Path, Identity] = field(default_factory=dict)
    claims: dict[Path, list[Claim]] = field(default_factory=dict)
    corrections: dict[Path, Correction] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)

    def name_of(self, file: Path) -> str:
        return Path(os.path.relpath(file, self.root) if file.anchor == self.root.anchor else file).as_posix()


@dataclass
class Survey:
    """A layout in the making, whose `files` are all that hold motion."""

    layout: Layout
    # Files that are not to be trained on. A problem's text, or nothing if a note covers it.
    left_out: dict[Path, str] = field(default_factory=dict)
    other_collections: set[Path] = field(default_factory=set)
    # Why no file can be trusted to have the right subject.
    fault: str = ""
