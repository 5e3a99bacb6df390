"""Rows of a large text file, a block at a time, so that only their numbers stay in memory."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

import numpy as np

from poseda.errors import DataError
from poseda.io.motion.fixed_point import fixed_point_rows
from poseda.io.table import NOT_UTF8, Table, table_of

UNDECODED = "\ufffd"
_BLOCK_CHARACTERS = 1 << 20
_MAX_LINE_CHARACTERS = 1 << 20
_MAX_LINES_IN_A_CELL = 50
_HEAD_CHARACTERS = 1 << 18
_TIME_OF_DAY = re.compile(r"(?:(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>\d+(?:[.,]\d*)?)")


def _runs_of_lines(path: Path, characters: int) -> Iterator[list[str]]:
    """The file's lines, in runs of about so many characters."""
    # Capture software writes paths and units in the system's code page. Only a label must be decoded exactly.
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        while text := stream.read(characters):
            rest = stream.readline(_MAX_LINE_CHARACTERS)
            if len(rest) == _MAX_LINE_CHARACTERS:
                raise DataError("it has a line of over a million characters; expected a row for each frame")
            yield (text + rest).removesuffix("\n").split("\n")


def text_lines(path: Path) -> Iterator[str]:
    return chain.from_iterable(_runs_of_lines(path, _HEAD_CHARACTERS))


def head_of(path: Path) -> list[str]:
    """Enough lines for any header, and the first rows."""
    return next(_runs_of_lines(path, _HEAD_CHARACTERS), [])


def with_cause(lines: list[str], message: str) -> DataError:
    """The error for lines that make no sense: in UTF-16, nothing does."""
    return DataError(NOT_UTF8 if any("\0" in line for line in lines[:2]) else message)


def _blocks(path: Path, first_line: int, last_line: int | None = None) -> Iterator[tuple[int, list[str]]]:
    """Runs of lines, each with the number of its first."""
    start = 1
    for lines in _runs_of_lines(path, _BLOCK_CHARACTERS):
        if last_line is not None and start > last_line:
            return
        end = None if last_line is None else last_line + 1 - start
        if block := lines[max(0, first_line - start) : end]:
            yield max(start, first_line), block
        start += len(lines)


def _whole_rows(blocks: Iterator[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
    """Where a block may end within a quoted cell of several lines, that row waits for the next block."""
    start = 0
    waiting: list[str] = []
    for first_line, block in blocks:
        start, lines, waiting = first_line - len(waiting), waiting + block, []
        if "".join(lines).count('"') % 2:
            opening = max(index for index, line in enumerate(lines) if line.count('"') % 2)
            if len(lines) - opening <= _MAX_LINES_IN_A_CELL:
                lines, waiting = lines[:opening], lines[opening:]
        yield start, lines
        start += len(lines)
    if waiting:
        yield start, waiting


class Growing:
    """An array that grows by rows, without the second copy that joining blocks would need."""

    def __init__(self, dtype: type, *row_shape: int) -> None:
        self._dtype, self._row_shape = dtype, row_shape
        self._bytes, self._length = bytearray(), 0

    def __len__(self) -> int:
        return self._length

    def add(self, rows: np.ndarray | Sequence[int]) -> None:
        self._bytes += np.asarray(rows, self._dtype).tobytes()
        self._length += len(rows)

    def array(self) -> np.ndarray:
        return np.frombuffer(self._bytes, self._dtype).reshape(self._length, *self._row_shape)


def number_blocks(path: Path, width: int, first_line: int = 1) -> Iterator[np.ndarray]:
    """Rows of `width` numbers between commas, semicolons or spaces, skipping blank lines."""
    is_empty = True
    for start, lines in _blocks(path, first_line):
        if first := next((line for line in lines if line.strip()), None):
            try:
                values = fixed_point_rows(lines, width)
                if values is None:
                    values = np.loadtxt(lines, delimiter="," if "," in first else None, comments=None, ndmin=2)
            except ValueError:
                values = np.empty((0, 0))
            if values.shape[1] != width:
                values = _untidy_numbers(lines, width, start)
            if len(values):
                is_empty = False
                yield values
    if is_empty:
        raise DataError("it holds no frames")


def number_rows(path: Path, width: int) -> np.ndarray:
    rows = Growing(float, width)
    for values in number_blocks(path, width):
        rows.add(values)
    return rows.array()


def _untidy_numbers(lines: list[str], width: int, first_line: int) -> np.ndarray:
    rows = []
    for line_number, line in enumerate(lines, first_line):
        text = line.replace('"', "")
        # Between semicolons, or where spaces already part the numbers, a comma is a decimal mark.
        if ";" in text or ("." not in text and len(text.split()) == width and ", " not in text):
            text = text.replace(",", ".")
        cells = text.replace(",", " ").replace(";", " ").split()
        if not cells:
            continue
        if len(cells) != width:
            raise with_cause(lines, f"line {line_number} has {len(cells)} values, not {width}")
        try:
            rows.append(np.array(cells, dtype=float))
        except ValueError as error:
            raise with_cause(lines, f"line {line_number}: {error}") from None
    return np.array(rows)


@dataclass(frozen=True)
class Grid:
    """Where a table's rows are, and how they split into cells."""

    header: list[str]
    separator: str
    first_line: int
    last_line: int | None = None
    # Mends a row before it is split.
    tidy: Callable[[str], str] | None = None


@dataclass(frozen=True, eq=False)
class Block:
    line_numbers: list[int]
    numbers: np.ndarray  # (rows, columns), NaN where a cell is empty
    clocks: np.ndarray
    texts: list[list[str]]  # by column


def table_blocks(path: Path, grid: Grid, numbers: list[int], clocks: list[int], texts: list[int]) -> Iterator[Block]:
    """The given columns of a table. Clocks are numbers, times of day or dates."""
    for start, block in _whole_rows(_blocks(path, grid.first_line, grid.last_line)):
        lines = ["" if line.startswith("# ") else line for line in block]
        if grid.tidy:
            lines = [grid.tidy(line) for line in lines]
        try:
            yield _plain_block(lines, start, grid, numbers, clocks, texts)
        except ValueError:
            table = table_of(lines, start, grid.header, grid.separator)
            times = np.array([_clock(table, column) for column in clocks]).reshape(len(clocks), len(table.rows)).T
            yield Block(table.line_numbers, table.numbers(numbers), times, [table.texts(column) for column in texts])


def _plain_block(
    lines: list[str], start: int, grid: Grid, numbers: list[int], clocks: list[int], texts: list[int]
) -> Block:
    """The quick way. Raises ValueError at anything that needs a look at each cell."""
    separator, rows, line_numbers = grid.separator, [], []
    for line_number, line in enumerate(lines, start):
        if row := line.rstrip(separator + " "):
            missing = len(grid.header) - row.count(separator)
            if missing < 1 or '"' in row:
                raise ValueError
            rows.append(row + separator * missing)
            line_numbers.append(line_number)
    if not rows:
        raise ValueError
    text = "\n" + "\n".join(rows)
    if separator != "," and "." not in text:
        text = text.replace(",", ".")
    # Twice, as two empty cells in a row share a separator.
    for before in ("\n", separator, separator):
        text = text.replace(before + separator, f"{before}nan{separator}")
    values = np.loadtxt(text.split("\n"), delimiter=separator, usecols=numbers + clocks, comments=None, ndmin=2)
    words = [[row.split(separator, column + 1)[column].strip() for row in rows] for column in texts]
    return Block(line_numbers, values[:, : len(numbers)], values[:, len(numbers) :], words)


def _clock(table: Table, column: int) -> np.ndarray:
    cells = table.texts(column)
    if not any(":" in cell for cell in cells):
        return table.numbers([column])[:, 0]
    seconds = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        try:
            seconds[row] = _seconds(cell) if cell else np.nan
        except ValueError:
            raise DataError(
                f"line {table.line_numbers[row]}: {cell[:40]!r} is not a time; "
                "use seconds, 13:05:09.250 or 2026-03-02 13:05:09.250"
            ) from None
    return seconds


def _seconds(text: str) -> float:
    if time := _TIME_OF_DAY.fullmatch(text):
        return 3600 * int(time["hours"] or 0) + 60 * int(time["minutes"]) + float(time["seconds"].replace(",", "."))
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
