"""Spreadsheets, as lines of text."""

import csv
import datetime
import io
import warnings
from pathlib import Path

from poseda.errors import DataError

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
# Larger workbooks hold measurements, and take long to open.
MAX_BYTES = 5_000_000


def read_sheets(path: Path) -> dict[str, list[str]]:
    """Each sheet's rows, with tabs between the cells."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        # New versions ask whether to load merged ranges. Either answer gives the same cells; old versions take none.
        with CalamineWorkbook.from_path(path) as book, warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*load_merged_cells", DeprecationWarning)
            sheets = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names}
    except (CalamineError, OSError) as error:
        raise DataError(f"it cannot be read as a workbook: {error}") from error
    return {name: _lines(rows) for name, rows in sheets.items()}


def _lines(rows: list[list]) -> list[str]:
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_text, row) for row in rows)
    return text.getvalue().split("\n")


def _text(cell: object) -> str:
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes:.0f}:{seconds:09.6f}"
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return " ".join(str(cell).split())
