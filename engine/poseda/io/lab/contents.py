"""Sorting the files under a folder into recordings, label files and the rest."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from poseda.core.spelling import natural_key
from poseda.errors import DataError
from poseda.io.labels import formats, workbooks
from poseda.io.labels.elan import is_own_elan
from poseda.io.motion.csv_table import is_motion_table
from poseda.io.motion.readers import MSR_ENDING, READERS
from poseda.io.names.identity import h36m_identity
from poseda.io.outputs import is_output_table
from poseda.io.paths import is_file
from poseda.io.table import first_lines

MAX_FILES = 200_000
_NEVER_DATA = (".", "_all", "~$", "poseda-")
# The official release keeps 2D, angle and per-camera features beside the world positions.
_H36M_OTHER_FEATURES = re.compile(r"(D2|2D)_.*|.*_(mono|universal)|(D3|3D)_angles|RawAngles|MySegmentsMat", re.I)
# OpenPose writes a file for every frame.
_SKIPPED_FOLDER = re.compile(r"[._].*|.*\.unfinished|.*_json", re.S)
_ROW_OF_NUMBERS = re.compile(r'[ "]*([-+.\deE]+[,; \t"]+){50}')
_OTHER_LABEL_SUFFIXES = (".boris", ".textgrid", ".anvil", ".srt", ".vtt")
_LIKE_LABELS = re.compile(r"label|annotat|manifest|event|boris|elan|segment", re.I)


@dataclass
class Contents:
    recordings: list[Path] = field(default_factory=list)
    label_files: list[Path] = field(default_factory=list)
    outputs: list[Path] = field(default_factory=list)  # poseda's own tables and ELAN files
    others: list[Path] = field(default_factory=list)

    def add(self, file: Path) -> None:
        if file.name.lower().startswith(_NEVER_DATA):
            return
        if _is_rows_of_numbers(file):
            self.recordings.append(file)
        elif is_output(file):
            self.outputs.append(file)
        elif formats.is_label_file(file):
            self.label_files.append(file)
        elif _is_recording(file):
            self.recordings.append(file)
        elif file.suffix.lower() in (*formats.SUFFIXES, *_OTHER_LABEL_SUFFIXES):
            self.others.append(file)

    def unread_labels(self) -> list[Path]:
        """The other files that may hold labels, going by their names."""
        stems = {file.with_suffix("") for file in self.recordings}
        return [
            file
            for file in self.others
            if file.suffix.lower() in (*_OTHER_LABEL_SUFFIXES, *workbooks.SUFFIXES)
            or file.with_suffix("") in stems
            or _LIKE_LABELS.search(f"{file.parent.name} {file.stem}")
        ]


def is_output(file: Path) -> bool:
    """An output is read only when asked for: by opening it, or by naming it "manifest"."""
    if file.suffix.lower() == ".eaf":
        return is_own_elan(file)
    return (
        file.suffix.lower() in formats.TEXT_SUFFIXES and not formats.is_named_manifest(file) and is_output_table(file)
    )


def contents_of(root: Path) -> Contents:
    files: list[Path] = []
    visited, count = set(), 0
    for folder, subfolders, names in os.walk(root, followlinks=True):
        count += len(names) + 1
        if count > MAX_FILES:
            raise DataError(f"{root} holds over {MAX_FILES:,} files; open the folder of recordings itself.")
        real = os.path.realpath(folder)
        if real in visited or (_holds_models(Path(folder), names) and Path(folder) != root):
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(
            name for name in subfolders if not (_SKIPPED_FOLDER.fullmatch(name) or _H36M_OTHER_FEATURES.fullmatch(name))
        )
        files += [Path(folder, name) for name in names]
    contents = Contents()
    for file in sorted(files, key=lambda file: natural_key(str(file))):
        contents.add(file)
    return contents


def contents_beside(recording: Path) -> Contents:
    """One recording, and the label files that are named after it."""
    contents = Contents()
    for suffix in (*formats.SUFFIXES, *_OTHER_LABEL_SUFFIXES):
        for ending in ("", "_labels", "-labels", ".labels"):
            file = recording.with_name(recording.stem + ending + suffix)
            if file != recording and is_file(file):
                contents.add(file)
    return Contents([recording], contents.label_files, [], contents.others)


def _holds_models(folder: Path, names: list[str]) -> bool:
    """A run's folder, or the one in which a study's runs share their source models."""
    is_shared = folder.name == "shared" and (folder.parent / "study.json").is_file()
    return (is_shared or "run.json" in names) and any(name.endswith(".safetensors") for name in names)


def _is_recording(file: Path) -> bool:
    name = file.name.lower()
    if not name.endswith(tuple(READERS)):
        return False
    if name.endswith(".mat"):
        return "skel" in name
    if name.endswith(".txt") and not name.endswith(MSR_ENDING) and not h36m_identity(file):
        # Most text files are notes.
        return is_motion_table(file)
    return True


def _is_rows_of_numbers(file: Path) -> bool:
    """An exponential map opens with a long row of numbers."""
    return file.suffix.lower() == ".txt" and any(map(_ROW_OF_NUMBERS.match, first_lines(file)[:2]))
