"""A small table on disk, which other windows and spreadsheets change too."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from poseda.errors import DataError, PosedaError
from poseda.io.files import print_csv, replacing
from poseda.io.table import Table, find_header, find_table, plain, read_lines

T = TypeVar("T")
# poseda writes an apostrophe before text that a spreadsheet would run as a formula.
_FORMULA_GUARD = re.compile(r"^'(?=[=+\-@\t\r])")


class StoredTable(Generic[T]):
    """`rows` are as `parse` made them at the last `refresh`. A damaged table has none, and is never written."""

    def __init__(self, path: Path, required: Sequence[str], parse: Callable[[Table], list[T]]) -> None:
        self.path, self._required, self._parse = path, required, parse
        self.rows: list[T] = []
        self.problem = ""
        self._stamp: tuple[int, ...] | None = None

    @property
    def exists(self) -> bool:
        return self._stamp is not None

    def refresh(self) -> bool:
        """Read the file if it has changed, and say whether it had."""
        stamp = self._stamp_on_disk()
        if stamp == self._stamp:
            return False
        self._stamp, self.rows, self.problem = stamp, [], ""
        try:
            if self.exists:
                self.rows = self._read()
        except (DataError, OSError) as error:
            self.problem = f"{self.path}: {error}. Mend it, or move it away; poseda will not write over it."
        return True

    def _stamp_on_disk(self) -> tuple[int, ...] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino

    def _read(self) -> list[T]:
        def is_header(cells: list[str]) -> bool:
            return set(self._required) <= set(map(plain, cells))

        lines = read_lines(self.path)
        filled = [line for line in lines if line.strip(' \t\r,;"')]
        if not filled or (len(filled) == 1 and find_header(filled, is_header)):
            return []
        return self._parse(find_table(lines, is_header, ", ".join(self._required)))

    def write(self, rows: list[T], lines: Iterable[Sequence[object]]) -> None:
        """`lines` are the header, and the cells of each of `rows`."""
        if self.problem:
            raise PosedaError(self.problem)
        # Saving from the spreadsheet would bring back the rows that it read.
        if any(self.path.with_name(lock.format(self.path.name)).exists() for lock in (".~lock.{}#", "~${}")):
            raise PosedaError(f"{self.path} is open in a spreadsheet.")
        if self.exists and not os.access(self.path, os.W_OK):
            raise PosedaError(f"{self.path} is read-only.")
        # Excel reads UTF-8 only after a byte order mark.
        with replacing(self.path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as stream:
            print_csv(stream, lines)
        self.rows, self._stamp = rows, self._stamp_on_disk()


def texts_of(table: Table, heading: str) -> list[str]:
    """A column as the user typed it; blank if the table lacks it."""
    column = table.find(heading)
    if column is None:
        return [""] * len(table.rows)
    return [_FORMULA_GUARD.sub("", text) for text in table.texts(column)]
