"""A table that says which files are read, and whose they are."""

from pathlib import Path

from poseda.core.spelling import name_key
from poseda.errors import DataError
from poseda.io.lab.contents import is_output
from poseda.io.labels.columns import find_columns, is_label_header
from poseda.io.labels.entries import Entry, LabelFile
from poseda.io.labels.formats import is_named_manifest
from poseda.io.paths import is_file, joined
from poseda.io.table import find_header, first_lines


def is_manifest(path: Path) -> bool:
    """Whether a table in a data folder lists files and their subjects, even if it is too damaged to be read."""
    if is_named_manifest(path):
        return path.is_file()
    if path.suffix.lower() not in (".csv", ".tsv") or is_output(path):
        return False
    header = find_header(first_lines(path), is_label_header)
    return header is not None and {"file", "subject"} <= find_columns(header[1]).texts.keys()


def listed_files(labels: LabelFile, folder: Path) -> list[Path]:
    """Those of a table's files that are just where it says, counting from `folder`."""
    names = dict.fromkeys(entry.file for entry in labels.entries if entry.file)
    return [path for name in names if is_file(path := joined(folder, name))]


def subject_of(manifest: LabelFile, entries: list[Entry]) -> str:
    """The one subject that a manifest's rows give to a file."""
    first = entries[0]
    for entry in entries:
        if manifest.has_subjects and not entry.subject:
            raise DataError(f"line {entry.line} has no subject")
        if name_key(entry.subject) != name_key(first.subject):
            raise DataError(
                f"line {entry.line} gives {entry.file} to {entry.subject}, "
                f"but line {first.line} gives it to {first.subject}"
            )
    return first.subject
