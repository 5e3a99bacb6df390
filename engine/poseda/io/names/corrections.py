"""The user's own word on who and what files show, kept beside them in a plain table."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from poseda.core.spelling import clean_cell, folded
from poseda.errors import DataError
from poseda.io.files import write_csv
from poseda.io.table import find_header, find_table, plain, read_lines

FILE_NAME = "poseda-names.csv"
UNLABELLED = "unlabelled"


class Correction(NamedTuple):
    """An empty field changes nothing."""

    file: str  # relative to the table; * stands for any text
    subject: str = ""
    action: str = ""  # UNLABELLED takes the name's action away
    tier: str = ""  # which of a label file's tiers, categories or subjects to read

    def over(self, earlier: "Correction") -> "Correction":
        return Correction(*(new or old for new, old in zip(self, earlier, strict=True)))


def read_corrections(table: Path) -> list[Correction]:
    """Raises DataError with the cause alone."""
    try:
        lines = read_lines(table)
    except OSError as error:
        raise DataError(f"it cannot be read: {error.strerror}") from error
    header = find_header(lines, _is_header)
    if header and not any(line.strip(' \t,;"\r') for line in lines[header[0] + 1 :]):
        return []
    found = find_table(lines, _is_header, "file, subject, action")
    columns = {
        "file": found.find("file"),
        "subject": found.find("subject", "person"),
        "action": found.find("action"),
        "tier": found.find("tier"),
    }
    corrections = []
    for line, row in zip(found.line_numbers, found.rows, strict=True):
        cells = {name: clean_cell(row[column]) for name, column in columns.items() if column is not None}
        if not cells["file"]:
            raise DataError(f"line {line} has no file")
        cells["file"] = cells["file"].replace("\\", "/")
        if folded(cells.get("action", "")) in (UNLABELLED, "unlabeled"):
            cells["action"] = UNLABELLED
        corrections.append(Correction(**cells))
    return corrections


def _is_header(cells: list[str]) -> bool:
    return "file" in map(plain, cells)


def save_corrections(folder: Path, corrections: Iterable[Correction]) -> None:
    """Add to the folder's table, over its rows for the same files."""
    table = folder / FILE_NAME
    try:
        earlier = read_corrections(table) if table.exists() else []
    except DataError as error:
        raise DataError(f"{table}: {error}") from error
    rows: dict[str, Correction] = {}
    for correction in (*earlier, *corrections):
        # Later rows win, so a changed row moves to the end.
        key = folded(correction.file)
        rows[key] = correction.over(rows.pop(key, correction))
    write_csv(table, [Correction._fields, *rows.values()])


def apply_table(table: Path, files: Sequence[Path], corrected: dict[Path, Correction]) -> list[str]:
    """Lay a table's rows over `corrected`. Returns the rows' paths that fit none of `files`."""
    names: dict[str, list[Path]] = {}
    for file in files:
        if file.is_relative_to(table.parent):
            names.setdefault(folded(file.relative_to(table.parent).as_posix()), []).append(file)
    unused = []
    for row in read_corrections(table):
        wanted = folded(row.file).removeprefix("./")
        fitting = names.get(wanted, [])
        if "*" in wanted:
            expression = re.compile(".*".join(map(re.escape, wanted.split("*"))))
            fitting = [file for name, own in names.items() if expression.fullmatch(name) for file in own]
        if not fitting:
            unused.append(row.file)
        for file in fitting:
            corrected[file] = row.over(corrected.get(file, row))
    return unused
