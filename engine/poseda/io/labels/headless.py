"""Label files without a header: Audacity's label tracks, and ELAN's tab-delimited export."""

import csv
import math
import re
from itertools import dropwhile

from poseda.core.spelling import clean_cell
from poseda.errors import DataError
from poseda.io.labels.entries import Entry, LabelFile, Medium
from poseda.io.labels.times import has_decimal_points, is_time, read_time

# ELAN writes each time in any of these forms, in this order.
_ELAN_FORMS = tuple(map(re.compile, (r"\d+:\d\d:\d\d[.,]\d+", r"\d+[.,]\d+", r"\d+", r"\d+:\d\d:\d\d:\d\d")))
_MILLISECONDS, _TIMECODE = 2, 3
_ROUNDING = 0.002
_ROWS_TRIED = 4
# Audacity gives a label's frequencies on a line that opens with a backslash; ELAN names its sources after a #.
_SKIPPED = re.compile(r'"?(\\|#file:|# )')


def is_headless(lines: list[str]) -> bool:
    return bool(_label_rows(lines))


def read_headless(lines: list[str], labels: LabelFile) -> None:
    labels.on_video_clock = True
    rows = _label_rows(lines)
    is_audacity = any(_is_audacity(cells) for _, cells in rows[:_ROWS_TRIED])
    among_points = is_audacity and has_decimal_points(cell for _, cells in rows for cell in cells[:2])
    for line, cells in rows:
        try:
            entry = _audacity_entry(line, cells, among_points) if is_audacity else _elan_entry(line, cells)
        except DataError as error:
            raise DataError(f"line {line}: {error}") from None
        if entry is None:
            expected = "a start, an end and a label" if is_audacity else "a tier, a start, an end and an annotation"
            raise DataError(f"line {line} does not have {expected}")
        labels.entries.append(entry)


def _label_rows(lines: list[str]) -> list[tuple[int, list[str]]]:
    """The rows below any title, if they are labels. One of the first few is enough, so that a fault can be named."""
    rows = list(dropwhile(lambda row: _is_title(row[1]), _rows(lines)))
    first = rows[:_ROWS_TRIED]
    fitting = sum(_is_audacity(cells) or _elan_entry(line, cells) is not None for line, cells in first)
    return rows if fitting and 2 * fitting >= len(first) else []


def _is_title(cells: list[str]) -> bool:
    return sum(map(bool, cells)) < 3 and not any(map(is_time, cells))


def _rows(lines: list[str]) -> list[tuple[int, list[str]]]:
    kept = [(number, line) for number, line in enumerate(lines, 1) if line.strip(' \t,;"\r')]
    kept = [(number, line) for number, line in kept if not _SKIPPED.match(line) and len(line) < csv.field_size_limit()]
    separator = next((mark for mark in "\t;," if 2 * sum(mark in line for _, line in kept) > len(kept)), None)
    if separator is None:
        return [(number, line.strip().split(maxsplit=2)) for number, line in kept]
    cells = (next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for _, line in kept)
    return [(number, [cell.strip() for cell in row]) for (number, _), row in zip(kept, cells, strict=True)]


def _is_audacity(cells: list[str]) -> bool:
    if len(cells) < 3 or any(cells[3:]) or not (is_time(cells[0]) and is_time(cells[1])):
        return False
    # Three numbers are a point in space, unless the times have Audacity's six decimals and the third has none.
    has_six_decimals = re.fullmatch(r"\d+[.,]\d{6}", cells[0]) is not None
    if not cells[2] or cells[2].isdecimal():
        return has_six_decimals
    return not is_time(cells[2].split()[0]) or any(map(str.isalpha, cells[2].replace("e", "")))


def _audacity_entry(line: int, cells: list[str], among_points: bool) -> Entry | None:
    if len(cells) < 2 or any(cells[3:]) or not all(cells[:2]):
        return None
    start, end = (read_time(cell, 1, among_points) for cell in cells[:2])
    if math.isnan(start + end):
        return None
    return Entry(line, clean_cell("".join(cells[2:])), start, end)


def _elan_entry(line: int, cells: list[str]) -> Entry | None:
    """From the cells tier, [participant], begin, end, [duration], annotation, [file]. None if they are not these.

    Each time takes a cell for each of the forms that the user exported; only the first form is read.
    """
    if not cells[0] or is_time(cells[0]):
        return None
    forms = [next((kind for kind, form in enumerate(_ELAN_FORMS) if form.fullmatch(cell)), None) for cell in cells]
    begin_place = next((index for index in (1, 2) if forms[index:] and forms[index] not in (None, _TIMECODE)), None)
    if begin_place is None or forms[begin_place] not in forms[begin_place + 1 :]:
        return None
    cells_per_time = forms.index(forms[begin_place], begin_place + 1) - begin_place
    if None in forms[begin_place : begin_place + 2 * cells_per_time]:
        return None
    unit = 0.001 if forms[begin_place] == _MILLISECONDS else 1
    start, end = read_time(cells[begin_place], unit), read_time(cells[begin_place + cells_per_time], unit)
    annotation_place = begin_place + 2 * cells_per_time
    is_like_duration = forms[annotation_place : annotation_place + 1] == [forms[begin_place]]
    if is_like_duration and abs(read_time(cells[annotation_place], unit) - (end - start)) < _ROUNDING:
        annotation_place += cells_per_time
    if annotation_place >= len(cells) or end <= start or any(map(is_time, cells[annotation_place + 1 :])):
        return None
    if is_time(cells[annotation_place]) and not cells[annotation_place].isdecimal():
        return None
    media = tuple(Medium(cell) for cell in cells[annotation_place + 1 :] if cell.lower().endswith(".eaf"))
    participant = clean_cell(cells[1]) if begin_place == 2 else ""
    action = clean_cell(cells[annotation_place])
    return Entry(line, action, start, end, media=media, subject=participant, tier=clean_cell(cells[0]))
