"""A table that says who and what each file shows, and when."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from poseda.data.recording import Segment
from poseda.data.table import Table, find_header, find_table, first_lines, plain, read_lines
from poseda.errors import DataError

FILE_NAMES = ("manifest.csv", "manifest.tsv")
_FILE = ("file", "filename", "path", "filepath")
_SUBJECT = ("subject", "subjectid", "person", "participant")


class _Row(NamedTuple):
    line: int
    action: str
    start: float  # NaN where the cell is empty
    end: float


@dataclass
class Listing:
    """The manifest's rows for one file."""

    subject: str
    in_frames: bool
    rows: list[_Row] = field(default_factory=list)

    def segments(self, frames: int, rate: float) -> tuple[Segment, ...]:
        scale = 1 if self.in_frames else rate
        found = []
        for line, action, start, end in self.rows:
            first = 0 if math.isnan(start) else start * scale
            last = frames if math.isnan(end) else end * scale
            if not 0 <= first < min(last, frames) or last > frames + rate:
                raise DataError(
                    f"manifest line {line} does not lie within its {frames / rate:.1f} s ({frames} frames); "
                    "start and end are seconds, start_frame and end_frame are frames"
                )
            found.append((Segment(round(first), min(round(last), frames), action), line))
        found.sort()
        for (earlier, earlier_line), (later, later_line) in pairwise(found):
            if later.start < earlier.end and later != earlier:
                raise DataError(f"manifest lines {earlier_line} and {later_line} overlap")
        return tuple(dict.fromkeys(segment for segment, _ in found))


def is_manifest(path: Path) -> bool:
    """Whether a table lists files, whatever it is called."""
    if path.suffix.lower() not in (".csv", ".tsv") or not path.is_file():
        return False
    return path.name.lower() in FILE_NAMES or find_header(first_lines(path), _is_header) is not None


def _is_header(cells: list[str]) -> bool:
    headings = set(map(plain, cells))
    # A recording may have such columns too, beside its coordinates.
    has_coordinates = any(heading.endswith("z") and heading[:-1] + "x" in headings for heading in headings)
    return not (headings.isdisjoint(_FILE) or headings.isdisjoint(_SUBJECT) or has_coordinates)


def read_manifest(path: Path) -> dict[Path, Listing]:
    try:
        return _listings(find_table(read_lines(path), _is_header, "file, subject, action"), path.parent)
    except (DataError, OSError) as error:
        raise DataError(f"{path}: {error}") from error


def _listings(table: Table, folder: Path) -> dict[Path, Listing]:
    def texts(*headings: str) -> list[str]:
        column = table.find(*headings)
        return [""] * len(table.rows) if column is None else table.texts(column)

    in_frames = table.find("startframe", "endframe") is not None
    ranges = []
    for edge in ("start", "end"):
        column = table.find(
            *[edge + unit for unit in (["frame"] if in_frames else ["", "s", "sec", "seconds", "time"])]
        )
        if column is None and (stray := [name for name in table.header if plain(name).startswith(edge)]):
            raise DataError(f"the units of {stray[0]!r} are unclear; use start and end, or start_frame and end_frame")
        ranges.append([math.nan] * len(table.rows) if column is None else table.numbers([column])[:, 0].tolist())
    listings: dict[Path, Listing] = {}
    columns = (table.line_numbers, texts(*_FILE), texts(*_SUBJECT), texts("action", "label", "activity"), *ranges)
    for line, file, subject, action, start, end in zip(*columns, strict=True):
        if not file or not subject:
            raise DataError(f"line {line} has no {'subject' if file else 'file'}")
        listing = listings.setdefault(folder / file.replace("\\", "/"), Listing(subject, in_frames))
        if listing.subject.casefold() != subject.casefold():
            raise DataError(f"line {line} gives {file} to {subject}, but an earlier line gives it to {listing.subject}")
        if action:
            listing.rows.append(_Row(line, action, start, end))
    return listings
