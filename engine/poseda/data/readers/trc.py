"""Marker trajectories from OpenCap, Pose2Sim and optical capture.

Read by column: readers that split on white space move every marker that follows an empty cell.
"""

from dataclasses import replace
from pathlib import Path

from poseda.data.capture import ONLY_2D, Capture, check_size
from poseda.data.readers.timing import on_even_clock
from poseda.data.table import Table, find_table, plain, read_lines
from poseda.errors import DataError


def read_trc(path: Path) -> list[Capture]:
    lines = read_lines(path)
    start = next((index for index, line in enumerate(lines[:50]) if plain(line).startswith("frametime")), None)
    if start is None:
        raise DataError("it has no 'Frame# Time ...' row, so it is not a TRC file")
    facts = find_table(lines[:start], lambda cells: "datarate" in map(plain, cells), "DataRate, Units, ...")
    # The last marker's name need not be followed by its two empty cells.
    separator = next((mark for mark in "\t;," if mark in lines[start]), "\t")
    padded = [""] * start + [lines[start].rstrip() + separator * 2, *lines[start + 1 :]]
    table = find_table(padded[start:], lambda cells: plain(cells[0]) == "frame", "Frame#, Time and the markers")
    columns = [column for column, name in enumerate(table.header) if name and column >= 2]
    if columns != list(range(2, 2 + 3 * len(columns), 3)) or not columns:
        raise DataError(ONLY_2D if columns[:2] == [2, 4] else "each marker name must head three columns")
    if not table.rows[0][0].strip():
        table = replace(table, rows=table.rows[1:], line_numbers=table.line_numbers[1:])
    table = replace(table, line_numbers=[start + number for number in table.line_numbers])
    check_size(len(table.rows), len(columns))
    positions = table.numbers(range(2, 2 + 3 * len(columns))).reshape(len(table.rows), len(columns), 3)
    positions, _, frame_step = on_even_clock(table.numbers([0])[:, 0], positions)
    rate = float(facts.numbers([_column(facts, "DataRate")])[0, 0]) / frame_step
    units = facts.texts(_column(facts, "Units"))[0].lower()
    return [Capture(positions, tuple(table.header[column] for column in columns), rate, units or None)]


def _column(facts: Table, heading: str) -> int:
    column = facts.find(heading.lower())
    if column is None:
        raise DataError(f"its header does not give the {heading}")
    return column
