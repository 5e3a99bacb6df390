"""Large text files, parsed a block of rows at a time, so that only their numbers stay in memory."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path

import numpy as np

from poseda.errors import DataError
from poseda.io.table import NOT_UTF8, cells_of, number_in, plain

UNDECODED = "\ufffd"
_BLOCK_CHARACTERS = 1 << 21
# Pandas parses twice as fast as NumPy, but takes 50 MB and half a second to load, and milliseconds for each call.
_PANDAS_FROM_BYTES = 1 << 20
# What Python takes to hold a row, beside its characters.
_ROW_OVERHEAD = 100
_MAX_LINE_CHARACTERS = 1 << 20
_MAX_LINES_IN_A_CELL = 50
_HEAD_CHARACTERS = 1 << 18
_BLANKS = ("", "nan", "NaN", "NULL")
# How Kinects and scripts say in words whether a joint was seen, on the Kinect's scale.
_GRADES = {"inferred": 1, "low": 1} | dict.fromkeys(("tracked", "medium", "high", "true"), 2)
_GRADES |= dict.fromkeys(("nottracked", "none", "false"), 0)
_TIME_OF_DAY = re.compile(r"(?:(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>\d+(?:[.,]\d*)?)")


@dataclass(frozen=True)
class Grid:
    """Where a table's rows are, and how they split into cells. Lines count from 1."""

    header: list[str]
    separator: str
    first_line: int
    last_line: int | None = None
    # Mends a row before it is split.
    tidy: Callable[[str], str] | None = None
    # The columns of confidences, in which a word is no mistake.
    graded: frozenset[int] = frozenset()


@dataclass(frozen=True, eq=False)
class Block:
    line_numbers: list[int]
    numbers: np.ndarray  # (rows, columns), NaN where a cell is empty
    texts: list[list[str]]  # by column


class Growing:
    """An array that grows by rows, without the second copy that joining blocks would need."""

    def __init__(self, dtype: type, *row_shape: int) -> None:
        self._dtype = dtype
        self._row_shape = row_shape
        self._bytes = bytearray()
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def add(self, rows: np.ndarray | Sequence[int]) -> None:
        self._bytes += np.asarray(rows, self._dtype).tobytes()
        self._length += len(rows)

    def array(self) -> np.ndarray:
        return np.frombuffer(self._bytes, self._dtype).reshape(self._length, *self._row_shape)


def _runs_of_lines(path: Path) -> Iterator[list[str]]:
    # Capture software writes paths and units in the system's code page. Only a label must be decoded exactly.
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        while text := stream.read(_HEAD_CHARACTERS):
            rest = stream.readline(_MAX_LINE_CHARACTERS)
            if len(rest) == _MAX_LINE_CHARACTERS:
                raise DataError("it has a line of over a million characters; expected a row for each frame")
            yield (text + rest).removesuffix("\n").split("\n")


def text_lines(path: Path) -> Iterator[str]:
    return chain.from_iterable(_runs_of_lines(path))


def head_of(path: Path) -> list[str]:
    """Enough lines for any header, and the first rows."""
    return next(_runs_of_lines(path), [])


def with_cause(lines: list[str], message: str) -> DataError:
    """The error for lines that make no sense: in UTF-16, nothing does."""
    return DataError(NOT_UTF8 if any("\0" in line for line in lines[:2]) else message)


def with_tabs(line: str) -> str:
    """For `Grid.tidy`, where spaces part the cells."""
    return "\t".join(line.split())


def table_blocks(path: Path, grid: Grid, numbers: list[int], texts: list[int]) -> Iterator[Block]:
    """These columns of a table. A time of day or a date counts as a number of seconds."""
    is_small = path.stat().st_size < _PANDAS_FROM_BYTES
    for rows in _batches(_rows(path, grid)):
        block = _parse_plain(rows, grid, numbers, texts) if is_small else None
        yield block or _parse(rows, grid, numbers, texts)


def number_blocks(path: Path, width: int, first_line: int = 1) -> Iterator[np.ndarray]:
    """(rows, width), of a file that has no header, and commas, semicolons or spaces between its numbers."""
    lines = enumerate(islice(text_lines(path), first_line - 1, None), first_line)
    filled = ((number, line) for number, line in lines if line.strip(' \t,;"') and not line.startswith("# "))
    first = next(filled, None)
    if first is None:
        raise DataError("it holds no frames")
    _, first_row = first
    separator = _separator_of(first_row, width)
    is_small = path.stat().st_size < _PANDAS_FROM_BYTES
    for rows in _batches(chain([first], filled)):
        try:
            yield _plain_numbers(list(rows.values()), separator, is_small).reshape(len(rows), width)
        except ValueError:
            has_points = any("." in row for row in rows.values())
            yield np.array([_numbers_of(row, number, separator, width, has_points) for number, row in rows.items()])


def _plain_numbers(rows: list[str], separator: str | None, is_small: bool) -> np.ndarray:
    """Raises ValueError if the rows differ in length, or hold anything but numbers."""
    if is_small:
        return np.loadtxt(rows, delimiter=separator, comments=None, ndmin=2)
    import pandas as pd

    text = io.BytesIO("\n".join(rows).encode())
    table = pd.read_csv(text, sep=separator or r"\s+", header=None, dtype=float, na_filter=False, low_memory=False)
    return np.ascontiguousarray(table.to_numpy())


def _separator_of(row: str, width: int) -> str | None:
    """None for spaces. Where they part the numbers, a comma is the decimal mark."""
    if ";" in row:
        return ";"
    is_spaced = "," not in row or (len(row.split()) == width and not re.search(r", |\.", row))
    return None if is_spaced else ","


def _numbers_of(row: str, line: int, separator: str | None, width: int, has_points: bool) -> list[float]:
    """For a row with decimal commas, quotation marks, a word for "missing", or a mistake."""
    _check_is_text(row, line)
    cells = cells_of(row.rstrip(separator + " \t"), separator) if separator else row.replace('"', "").split()
    if len(cells) != width:
        raise DataError(f"line {line} has {len(cells)} values, not {width}")
    return [_value(cell, has_points, line) for cell in cells]


def _check_is_text(row: str, line: int) -> None:
    if "\0" in row:
        raise DataError(NOT_UTF8 if line <= 2 else f"line {line} holds bytes that are no text")


def number_rows(path: Path, width: int) -> np.ndarray:
    rows = Growing(float, width)
    for values in number_blocks(path, width):
        rows.add(values)
    return rows.array()


def _rows(path: Path, grid: Grid) -> Iterator[tuple[int, str]]:
    """Each row with its line number, without blank rows, comments and repeats of the header."""
    separator = grid.separator
    width = len(grid.header)
    padding = separator + " \t"
    heading = separator.join(grid.header)
    open_quote = re.compile(rf'(?:^|{re.escape(separator)}) *"(?:[^"]|"")*$')
    lines = enumerate(islice(text_lines(path), grid.first_line - 1, grid.last_line), grid.first_line)
    for number, line in lines:
        row = (grid.tidy(line) if grid.tidy else line).rstrip(padding)
        if not row or row.startswith("# ") or row == heading:
            continue
        if '"' in row:
            following = islice(lines, _MAX_LINES_IN_A_CELL)
            while row.count('"') % 2 and open_quote.search(row):
                _, continuation = next(following, (0, None))
                if continuation is None:
                    raise DataError(f"line {number} has a quotation mark that is never closed")
                row += "\n" + continuation.rstrip(padding)
            cells = cells_of(row, separator)
            if not any(cells) or cells == grid.header:
                continue
            count = len(cells)
        else:
            count = row.count(separator) + 1
        _check_is_text(row, number)
        if count > width:
            raise DataError(f"line {number} has {count} cells, but the header has {width}")
        yield number, row


def _batches(rows: Iterator[tuple[int, str]]) -> Iterator[dict[int, str]]:
    batch = {}
    size = 0
    for number, row in rows:
        batch[number] = row
        size += len(row) + _ROW_OVERHEAD
        if size >= _BLOCK_CHARACTERS:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


def _parse_plain(rows: dict[int, str], grid: Grid, numbers: list[int], texts: list[int]) -> Block | None:
    """With NumPy alone; None unless the cells are plain numbers and words."""
    if any('"' in row for row in rows.values()):
        return None
    try:
        values = np.loadtxt(rows.values(), delimiter=grid.separator, usecols=numbers, comments=None, ndmin=2)
        words = [[row.split(grid.separator)[column].strip() for row in rows.values()] for column in texts]
    except (ValueError, IndexError):
        return None
    return Block(list(rows), values, words)


def _parse(rows: dict[int, str], grid: Grid, numbers: list[int], texts: list[int]) -> Block:
    """With pandas, which also takes empty or quoted cells and decimal commas."""
    import pandas as pd

    text = "\n".join([grid.separator.join(map(str, range(len(grid.header)))), *rows.values()])
    has_decimal_commas = grid.separator != "," and "." not in text
    table = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=grid.separator,
        usecols=numbers + texts,
        dtype=dict.fromkeys(map(str, texts), str) or None,
        decimal="," if has_decimal_commas else ".",
        na_values=dict.fromkeys(map(str, numbers), _BLANKS) if texts else _BLANKS,
        keep_default_na=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )
    line_numbers = list(rows)
    if len(table) != len(rows):
        raise DataError(f"its quotation marks do not pair up, from line {line_numbers[0]} on")
    # Pandas leaves as text a column with a time of day, an unusual word for a lost marker, or a mistake.
    unread = [name for name, kind in table.dtypes.items() if kind.kind not in "fiu" and int(str(name)) not in texts]
    if unread:
        cells = table[unread].astype(object).fillna("").astype(str)
        has_points = any("." in cell for cell in cells.to_numpy().ravel())
        has_points |= not has_decimal_commas and bool((table.select_dtypes(float) % 1 > 0).any(axis=None))
        for name in unread:
            if int(str(name)) in grid.graded:
                table[name] = [_grade(cell) for cell in cells[name]]
            else:
                table[name] = [_value(cell, has_points, line) for cell, line in zip(cells[name], rows, strict=True)]
    words = [[cell.strip() for cell in table.pop(str(column)).fillna("").tolist()] for column in texts]
    order = table.columns.get_indexer(pd.Index([str(column) for column in numbers]))
    return Block(line_numbers, table.to_numpy(float)[:, order], words)


def _grade(cell: str) -> float:
    try:
        return number_in(cell, table_has_points=False)
    except DataError:
        return _GRADES.get(plain(cell), np.nan)


def _value(cell: str, table_has_points: bool, line: int) -> float:
    text = cell.strip()
    try:
        if time := _TIME_OF_DAY.fullmatch(text):
            return 3600 * int(time["hours"] or 0) + 60 * int(time["minutes"]) + float(time["seconds"].replace(",", "."))
        if ":" in text:
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        return number_in(text, table_has_points)
    except ValueError:
        advice = "use seconds, 13:05:09.250 or 2026-03-02 13:05:09.250"
        raise DataError(f"line {line}: {text[:40]!r} is not a time; {advice}") from None
    except DataError as error:
        raise DataError(f"line {line}: {error}") from None
