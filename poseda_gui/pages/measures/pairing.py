"""Two results' tables of measures as one."""

from poseda.report import Cell, Grid


def paired_grid(before: Grid, after: Grid) -> Grid:
    """A number that changed reads "before → after". Rows are matched by their first cell, and columns by heading."""
    earlier, later = (_cells_by_name(grid) for grid in (before, after))
    header = list(dict.fromkeys([*after.header, *before.header]))
    rows = [
        [
            Cell(name),
            *(_paired(earlier.get(name, {}).get(title), later.get(name, {}).get(title)) for title in header[1:]),
        ]
        for name in dict.fromkeys([*later, *earlier])
    ]
    return Grid(header, rows)


def _cells_by_name(grid: Grid) -> dict[str, dict[str, Cell]]:
    return {row[0].text: dict(zip(grid.header, row, strict=True)) for row in grid.rows}


def _paired(before: Cell | None, after: Cell | None) -> Cell:
    """The intervals are left out, as they are not of the change. A click plays what the result after found."""
    first, second = (cell.text if cell else "" for cell in (before, after))
    text = second if first == second else f"{first or '–'} → {second or '–'}"
    return Cell(text, "", after.moment if after else None)
