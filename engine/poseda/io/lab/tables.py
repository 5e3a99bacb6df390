"""The small tables in which a lab's decisions are kept. Other windows and spreadsheets change them too."""

import os
from abc import ABC, abstractmethod
from collections import UserString
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from io import StringIO
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from poseda.core.spelling import clean_cell, without_formula_guard
from poseda.errors import DataError, PosedaError
from poseda.io.files import home_folder, locked, print_csv, replacing
from poseda.io.lab.conversions import Conversions
from poseda.io.paths import absolute
from poseda.io.table import Table, find_header, find_table, plain, read_lines

# A row's cells in the columns that the user added, as (heading, text).
Comments = tuple[tuple[str, str], ...]
RowType = TypeVar("RowType")

_LOCK_FILE = ".poseda-labels.lock"
_LOCK_SECONDS = 10
# What LibreOffice and Excel put beside a file that they have open.
_SPREADSHEET_LOCKS = (".~lock.{}#", "~${}")


def spare_folder() -> Path:
    """Where edits wait while a data folder cannot take them."""
    return home_folder() / "labels" / "spare"


def folder_of(location: str) -> Path | None:
    """The folder that was opened, or that holds the opened file. Data made in memory has none."""
    if location == "demo":
        return home_folder() / "labels" / "demo"
    path = absolute(location)
    if not location or not path.exists():
        return None
    return path if path.is_dir() else path.parent


def with_parents(folders: Iterable[Path]) -> list[Path]:
    """These folders and all above them, outermost first."""
    found = {above for folder in set(folders) for above in (folder, *folder.parents)}
    return sorted(found, key=lambda folder: (len(folder.parts), folder))


@contextmanager
def locked_folders(folders: Iterable[Path]) -> Iterator[None]:
    """Keep other windows from writing the tables in these folders."""
    with ExitStack() as locks:
        for folder in sorted({folder.resolve() for folder in folders}):
            try:
                locks.enter_context(locked(folder / _LOCK_FILE, _LOCK_SECONDS))
            except TimeoutError:
                raise PosedaError(f"Another poseda is still writing labels in {folder}. Try again.") from None
        yield


class StoredTable(ABC, Generic[RowType]):
    """A CSV file of one kind of row, which keeps the columns that the user adds.

    Attributes:
        rows: As they were at the last `refresh` or `write`.
        damage: Why the file cannot be read, if it cannot. It then has no rows, and is never written.
    """

    FILE_NAME: ClassVar[str]
    COLUMNS: ClassVar[tuple[str, ...]]
    REQUIRED: ClassVar[tuple[str, ...]]
    NUMERIC: ClassVar[tuple[str, ...]] = ()
    # Other headings that are understood, each with the column that it means.
    SYNONYMS: ClassVar[tuple[tuple[str, str], ...]] = ()

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / self.FILE_NAME
        self.rows: list[RowType] = []
        self.damage = ""
        self._added_headings: list[str] = []
        self._version: tuple[int, ...] | None = None
        self._conversions = Conversions()

    @abstractmethod
    def row_from(self, cells: dict[str, Any], comments: Comments) -> RowType:
        """Raises DataError with the end of a sentence that begins "line 3"."""

    @abstractmethod
    def cells_of(self, row: RowType) -> tuple[Sequence[object], Comments]:
        """The row's cells under `COLUMNS`, and under the added columns."""

    @property
    def exists(self) -> bool:
        return self._version is not None

    @property
    def problem(self) -> str:
        if not self.damage:
            return ""
        return f"{self.path}: {self.damage}. Mend it, or move it away; poseda will not write over it."

    def refresh(self) -> bool:
        """Read the file if it has changed, and say whether it had."""
        version = version_of(self.path)
        if version == self._version:
            return False
        self._version = version
        self.rows = []
        self.damage = ""
        try:
            if self.exists:
                self.rows = self._read()
        except (DataError, OSError) as error:
            self.damage = str(error)
        return True

    def write(self, rows: list[RowType]) -> None:
        """Replace the file, whole or not at all."""
        if self.damage:
            raise PosedaError(self.problem)
        # Saving from the spreadsheet would bring back the rows that it read.
        if any((self.folder / lock.format(self.FILE_NAME)).exists() for lock in _SPREADSHEET_LOCKS):
            raise PosedaError(f"{self.path} is open in a spreadsheet.")
        if self.exists and not os.access(self.path, os.W_OK):
            raise PosedaError(f"{self.path} is read-only.")
        # Excel reads UTF-8 only after a byte order mark.
        with replacing(self.path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as stream:
            headings, lines = self.lines_of(rows)
            stream.write("".join([_csv_line(self.COLUMNS, headings), *lines]))
        self.rows = rows
        self._added_headings = list(headings)
        self._version = version_of(self.path)

    def lines_of(self, rows: Sequence[RowType]) -> tuple[tuple[str, ...], list[str]]:
        """The headings of the added columns, and each row's line of text."""
        comments = self._conversions.map("comments", lambda row: self.cells_of(row)[1], rows)
        used_headings = [heading for heading, _ in chain.from_iterable(comments)]
        headings = tuple(dict.fromkeys([*self._added_headings, *used_headings]))
        return headings, self._conversions.map(headings, partial(self._line_of, headings), rows)

    def _line_of(self, added_headings: Sequence[str], row: RowType) -> str:
        cells, comments = self.cells_of(row)
        texts = dict(comments)
        return _csv_line(cells, [texts.get(heading, "") for heading in added_headings])

    def _is_header(self, cells: list[str]) -> bool:
        return set(map(plain, self.REQUIRED)) <= set(map(plain, cells))

    def _read(self) -> list[RowType]:
        # With their line breaks, which a comment may hold.
        lines = [line + "\n" for line in read_lines(self.path)]
        filled = [line for line in lines if line.strip(' \t\r\n,;"')]
        if not filled:
            return []
        header = find_header(filled, self._is_header)
        if header and header[0] == len(filled) - 1:
            self._added_headings = list(self._added_columns(header[1]).values())
            return []
        table = find_table(lines, self._is_header, ", ".join(self.REQUIRED))
        added = self._added_columns(table.header)
        self._added_headings = [heading for place, heading in added.items() if table.header[place]]
        columns = {heading: self._column(table, heading) for heading in self.COLUMNS}
        rows = []
        for index, line in enumerate(table.line_numbers):
            texts = table.rows[index]
            comments = tuple((heading, texts[place]) for place, heading in added.items() if texts[place])
            try:
                rows.append(self.row_from({heading: column[index] for heading, column in columns.items()}, comments))
            except DataError as error:
                raise DataError(f"line {line} {error}") from None
        return rows

    def _column(self, table: Table, heading: str) -> list[Any]:
        """Numbers with NaN for an empty cell, or texts. A column that the table lacks is empty."""
        place = table.find(plain(heading), *(other for other, meaning in self.SYNONYMS if meaning == heading))
        if place is None:
            return [float("nan") if heading in self.NUMERIC else ""] * len(table.rows)
        if heading in self.NUMERIC:
            return table.numbers([place])[:, 0].tolist()
        if heading == "file":
            # Spaces and accents in a path must stay as they are.
            return [text.replace("\\", "/") for text in map(without_formula_guard, table.texts(place))]
        return [clean_cell(text) for text in table.texts(place)]

    def _added_columns(self, header: list[str]) -> dict[int, str]:
        known = set(map(plain, self.COLUMNS))
        known |= {other for other, meaning in self.SYNONYMS if meaning not in map(plain, header)}
        headings: dict[int, str] = {}
        for place, heading in enumerate(header):
            if plain(heading) not in known:
                is_usable = heading and heading not in headings.values()
                headings[place] = heading if is_usable else f"column {place + 1}"
        return headings


def _csv_line(cells: Sequence[object], users_cells: Sequence[str]) -> str:
    """`print_csv` guards strings against being run as formulas. The user's cells go back exactly as they came."""
    print_csv(line := StringIO(), [[*cells, *map(UserString, users_cells)]])
    return line.getvalue()


def version_of(file: Path) -> tuple[int, ...] | None:
    """Changes whenever the file does; None if there is no such file."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
