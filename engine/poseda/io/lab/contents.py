"""Sorting the files under a folder into recordings, label files, videos and the rest."""

import os
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from poseda.core.spelling import natural_key
from poseda.errors import DataError
from poseda.io.lab.conventions import h36m_identity
from poseda.io.labels import formats, workbooks
from poseda.io.labels.columns import find_columns, is_label_header
from poseda.io.labels.elan import is_exported_elan
from poseda.io.motion.keypoints import group_frame_files, series_of
from poseda.io.motion.readers import is_recording
from poseda.io.motion.settings import ImportSettings, load_settings
from poseda.io.outputs import is_output_table
from poseda.io.paths import is_file
from poseda.io.table import find_header, first_lines
from poseda.io.video.reader import is_video, video_beside

MAX_FILES = 200_000
_NEVER_DATA = (".", "_all", "~$", "poseda-")
# The official release keeps 2D, angle and per-camera features beside the world positions.
_H36M_OTHER_FEATURES = re.compile(r"(D2|2D)_.*|.*_(mono|universal)|(D3|3D)_angles|RawAngles|MySegmentsMat", re.I)
_SKIPPED_FOLDER = re.compile(r"[._].*|.*\.unfinished", re.S)
_COPY_OF_LABEL_TABLE = re.compile(r"poseda-labels.+\.csv")
_ROW_OF_NUMBERS = re.compile(r'[ "]*([-+.\deE]+[,; \t"]+){50}')
_UNREAD_LABEL_SUFFIXES = (".textgrid", ".anvil", ".srt", ".vtt")
_LIKE_LABELS = re.compile(r"label|annotat|manifest|event|boris|elan|segment", re.I)


@dataclass
class Contents:
    recordings: list[Path] = field(default_factory=list)
    label_files: list[Path] = field(default_factory=list)
    videos: list[Path] = field(default_factory=list)
    outputs: list[Path] = field(default_factory=list)  # the tables and ELAN files that poseda wrote
    others: list[Path] = field(default_factory=list)  # of a type that can hold labels
    table_copies: list[Path] = field(default_factory=list)  # such as "poseda-labels (conflicted copy).csv"

    def add(self, file: Path, has_format: bool = False) -> None:
        """`has_format` if the import settings say how files of its type are read."""
        if _COPY_OF_LABEL_TABLE.fullmatch(file.name):
            self.table_copies.append(file)
        if file.name.lower().startswith(_NEVER_DATA):
            return
        if is_video(file):
            self.videos.append(file)
        elif _is_rows_of_numbers(file):
            self.recordings.append(file)
        elif _is_output(file):
            self.outputs.append(file)
        elif formats.is_label_file(file):
            self.label_files.append(file)
        elif has_format or is_recording(file) or (file.suffix.lower() == ".txt" and h36m_identity(file)):
            self.recordings.append(file)
        elif file.suffix.lower() in (*formats.SUFFIXES, *_UNREAD_LABEL_SUFFIXES):
            self.others.append(file)

    def unread_labels(self) -> list[Path]:
        """The other files that may hold labels, going by their names."""
        stems = {file.with_suffix("") for file in self.recordings}
        return [
            file
            for file in self.others
            if file.suffix.lower() in (*_UNREAD_LABEL_SUFFIXES, *workbooks.SUFFIXES)
            or file.with_suffix("") in stems
            or _LIKE_LABELS.search(f"{file.parent.name} {file.stem}")
        ]


def contents_of(root: Path) -> Contents:
    """All that lies under a folder, but for hidden folders and runs. A series of frames is one recording."""
    files: list[Path] = []
    visited = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        real = os.path.realpath(folder)
        if real in visited or (_holds_models(Path(folder), names) and Path(folder) != root):
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(
            name for name in subfolders if not (_SKIPPED_FOLDER.fullmatch(name) or _H36M_OTHER_FEATURES.fullmatch(name))
        )
        files += group_frame_files(Path(folder, name) for name in names)
        if len(files) + len(visited) > MAX_FILES:
            raise DataError(f"{root} holds over {MAX_FILES:,} files; open the folder of recordings itself.")
    contents = Contents()
    settings_in = cache(settings_at)
    for file in sorted(files, key=lambda file: natural_key(str(file))):
        contents.add(file, has_format=bool(settings_in(file.parent).for_file(file).format))
    return contents


def contents_beside(file: Path) -> Contents:
    """One recording, with its video and the label files that are named after it. A video stands for its poses."""
    if is_video(file) and not is_file(file.with_suffix(".npz")):
        return Contents(videos=[file])
    if is_video(file):
        recording = file.with_suffix(".npz")
    else:
        # Any frame of a series stands for its first.
        recording = min(series_of(file), key=lambda frame: natural_key(frame.name))
    beside = Contents()
    for suffix in (*formats.SUFFIXES, *_UNREAD_LABEL_SUFFIXES):
        for ending in ("", "_labels", "-labels", ".labels"):
            namesake = recording.with_name(recording.stem + ending + suffix)
            if namesake != recording and is_file(namesake):
                beside.add(namesake)
    video = video_beside(recording)
    return Contents([recording], beside.label_files, [video] if video else [], others=beside.others)


def settings_at(path: Path) -> ImportSettings:
    """The import settings that hold there. A fault in them is reported when the files that they are for are read."""
    try:
        return load_settings(path)
    except DataError:
        return ImportSettings()


def is_manifest(path: Path) -> bool:
    """Whether a table in a data folder lists files and their subjects, even if it is too damaged to be read."""
    if formats.is_named_manifest(path):
        return path.is_file()
    if path.suffix.lower() not in (".csv", ".tsv") or _is_output(path):
        return False
    header = find_header(first_lines(path), is_label_header)
    if header is None:
        return False
    _, headings, _ = header
    return {"file", "subject"} <= find_columns(headings).texts.keys()


def _is_output(file: Path) -> bool:
    """An output is read only when asked for: by opening it, or by naming it "manifest"."""
    if file.suffix.lower() == ".eaf":
        return is_exported_elan(file)
    is_text = file.suffix.lower() in formats.TEXT_SUFFIXES
    return is_text and not formats.is_named_manifest(file) and is_output_table(file)


def _holds_models(folder: Path, names: list[str]) -> bool:
    """A run's folder, or the one in which a study's runs share their source models."""
    is_shared = folder.name == "shared" and (folder.parent / "study.json").is_file()
    return (is_shared or "run.json" in names) and any(name.endswith(".safetensors") for name in names)


def _is_rows_of_numbers(file: Path) -> bool:
    """An exponential map opens with a long row of numbers."""
    return file.suffix.lower() == ".txt" and any(map(_ROW_OF_NUMBERS.match, first_lines(file)[:2]))
