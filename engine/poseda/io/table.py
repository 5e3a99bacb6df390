"""Delimited text as people save it: any usual separator, title rows, blank rows, decimal commas."""

import csv
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from poseda.errors import DataError

NOT_UTF8 = "it is not UTF-8 text; save it as UTF-8 (in a spreadsheet: CSV UTF-8)"
_SEPARATORS = ",;\t|"
_MAX_TITLE_ROWS = 50
_MISSING = {"", "na", "n/a", "#n/a", "nan", "none", "null", "-", "--", "nan(ind)", "-nan(ind)"}
_WINDOWS_NAN = re.compile(r"-?1[.,]#(ind|qnan|qo|io|j)0*")


def read_lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise DataError(NOT_UTF8) from None


def first_lines(path: Path) -> list[str]:
    """A glance, to tell what a file is; reading it properly reports any fault."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as stream:
            return stream.read(8192).split("\n")
    except OSError:
        return []


def plain(heading: str) -> str:
    """A heading without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def find_column(header: Sequence[str], *headings: str) -> int | None:
    """The column with the first of these `plain` headings that the header has."""
    plain_headings = [plain(heading) for heading in header]
    for heading in headings:
        if plain_headings.count(heading) > 1:
            raise DataError(f"it has two {heading!r} columns")
        if heading in plain_headings:
            return plain_headings.index(heading)
    return None


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    line_numbers: list[int]

    def find(self, *headings: str) -> int | None:
        return find_column(self.header, *headings)

    def texts(self, column: int) -> list[str]:
        return [row[column].strip() for row in self.rows]

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """These columns as floats, NaN where a cell is empty."""
        cells = [[row[column] for column in columns] for row in self.rows]
        try:
            return np.array(cells, dtype=float).reshape(len(cells), len(columns))
        except ValueError:
            has_points = any("." in cell for row in cells for cell in row)
        values = np.empty((len(cells), len(columns)))
        for index, row in enumerate(cells):
            try:
                values[index] = [number_in(cell, has_points) for cell in row]
            except DataError as error:
                raise DataError(f"line {self.line_numbers[index]}: {error}") from None
        return values


def number_in(cell: str, table_has_points: bool) -> float:
    """NaN for a word that means "missing". A comma is a decimal mark, and ambiguous beside points."""
    text = cell.strip().replace("−", "-")
    if text.lower() in _MISSING or _WINDOWS_NAN.fullmatch(text.lower()):
        return np.nan
    if "," in text and table_has_points:
        raise DataError(f"{text!r} is ambiguous, as the numbers use both commas and points; use one decimal mark")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise DataError(f"{text[:40]!r} is not a number") from None


def cells_of(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error as error:
        raise DataError(f"a line cannot be split into cells: {error}") from None


def find_header(lines: list[str], is_header: Callable[[list[str]], bool]) -> tuple[int, list[str], str] | None:
    """The first row that `is_header` accepts: its index, its cells and its separator."""
    for index, line in enumerate(lines[:_MAX_TITLE_ROWS]):
        for separator in _SEPARATORS if len(line) < csv.field_size_limit() else ():
            cells = cells_of(line, separator)
            if len(cells) > 1 and is_header(cells):
                return index, cells, separator
    return None


def find_table(lines: list[str], is_header: Callable[[list[str]], bool], expected: str) -> Table:
    """The table below its header row, which `expected` describes."""
    if (found := find_header(lines, is_header)) is None:
        raise DataError(f"no header row was found; expected {expected}")
    index, header, separator = found
    table = _table_of(lines[index + 1 :], index + 2, header, separator)
    if not table.rows:
        raise DataError("it has a header but no rows")
    return table


def _table_of(lines: list[str], first_line: int, header: list[str], separator: str) -> Table:
    """Lines split into the header's columns, without blank rows and repeats of the header."""
    rows, line_numbers = [], []
    # A quotation that is still open at the end swallows the added blank line.
    reader = csv.reader([*lines, ""], delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for row in reader:
            if row and reader.line_num > len(lines):
                raise DataError(f"line {line} has a quotation mark that is never closed")
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise DataError(f"line {line} has {len(row)} cells, but the header has {len(header)}")
            if any(cells) and cells != header:
                rows.append(row + [""] * (len(header) - len(row)))
                line_numbers.append(line)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise DataError(f"line {line} has a quotation mark that is never closed: {error}") from error
    return Table(header, rows, line_numbers)
