"""Telling a label file from other files, and reading it in any format."""

import re
from pathlib import Path

from poseda.errors import DataError
from poseda.io.labels import boris, workbooks
from poseda.io.labels.columns import is_label_header
from poseda.io.labels.elan import read_elan
from poseda.io.labels.entries import LabelFile
from poseda.io.labels.headless import is_headless, read_headless
from poseda.io.labels.tables import read_table
from poseda.io.motion.tables import is_motion_table
from poseda.io.table import find_header, first_lines, read_lines

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
SUFFIXES = (*TEXT_SUFFIXES, *workbooks.SUFFIXES, ".eaf", ".boris")
FORMATS = "a table with action, start and end columns, a project or export of BORIS, an ELAN file or Audacity's labels"
_LIKE_A_HEADER = re.compile(r"[^\w]*[^\W\d]")
_GLANCE_LINES = 8


def is_named_manifest(path: Path) -> bool:
    return path.stem.lower() == "manifest" and path.suffix.lower() in (".csv", ".tsv", *workbooks.SUFFIXES)


def is_label_file(path: Path) -> bool:
    """At a glance; reading it reports any fault."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES or not path.is_file():
        return False
    if suffix in (".eaf", ".boris") or is_named_manifest(path):
        return True
    if suffix in TEXT_SUFFIXES:
        lines = first_lines(path)
        if boris.is_binary_table(lines):
            return True
        # The makers' exports list events above their positions.
        return (_has_header(lines) or is_headless(lines[:_GLANCE_LINES])) and not is_motion_table(path)
    try:
        return path.stat().st_size <= workbooks.MAX_BYTES and any(
            map(_has_header, workbooks.read_sheets(path).values())
        )
    except DataError:
        return False


def _has_header(lines: list[str]) -> bool:
    # Rows of numbers are the most, and the longest.
    return find_header([line if _LIKE_A_HEADER.match(line) else "" for line in lines], is_label_header) is not None


def read_labels(path: Path) -> LabelFile:
    """Raises DataError with the cause alone; the caller names the file."""
    labels = LabelFile(path)
    try:
        if path.suffix.lower() == ".eaf":
            read_elan(labels)
        elif path.suffix.lower() == ".boris":
            boris.read_project(labels)
        elif path.suffix.lower() in workbooks.SUFFIXES:
            _read_workbook(labels)
        else:
            _read_text(labels)
    except OSError as error:
        raise DataError(f"it cannot be read: {error.strerror}") from error
    labels.is_manifest = labels.is_exact and (labels.has_subjects or is_named_manifest(path))
    return labels


def _read_text(labels: LabelFile) -> None:
    lines = read_lines(labels.path)
    if boris.is_binary_table(lines):
        boris.read_binary_table(lines, labels)
    elif not _has_header(lines) and is_headless(lines):
        read_headless(lines, labels)
    else:
        read_table(lines, labels)


def _read_workbook(labels: LabelFile) -> None:
    sheets = workbooks.read_sheets(labels.path)
    tables = {name: lines for name, lines in sheets.items() if _has_header(lines)}
    if not tables:
        raise DataError("no header row was found; expected file, subject, action, start, end")
    for name, lines in sheets.items():
        try:
            if name in tables:
                read_table(lines, labels, name if len(tables) > 1 else "")
            elif any(map(str.strip, lines)):
                labels.notes.append(f"has no label columns in the sheet {name!r}, which is not read")
        except DataError as error:
            raise DataError(f"sheet {name!r}: {error}") from error
