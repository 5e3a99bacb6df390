"""Where an output may go: in a new file, or in place of one that poseda wrote and nobody has used or changed."""

import re
from collections.abc import Iterable
from pathlib import Path

from poseda.errors import PosedaError
from poseda.io.files import is_untouched_output
from poseda.io.labels.formats import is_label_file, is_named_manifest
from poseda.io.motion.readers import ENDINGS
from poseda.io.motion.tables import is_motion_table
from poseda.io.table import find_header, first_lines

_RESERVED_NAMES = re.compile(r"(run|study)\.json|poseda-.*\.(csv|json)", re.IGNORECASE)
_RUN_SUFFIXES = (".json", ".safetensors")
_MODEL_SUFFIXES = (".safetensors", ".onnx")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")

# The headings of poseda's tables, joined by commas. Segments become labels once they are corrected.
_SEGMENTS = re.compile(r"(file,subject,)?start,end,action,confidence")
_RESULTS = re.compile(
    r"(file,subject,)?start,end,action,confidence,p\(.*"
    r"|file,subject,action,seconds,share,bouts(,.*)?"
    r"|((file|subject|group|session),)*action,measure,(value|first),.*"
    r"|time,trunk_inclination(_projected)?,.*"
    r"|(subject,recording|row),.*,conditions"
)


def is_output_table(path: Path) -> bool:
    """Whether a file has the headings of one of poseda's tables, even if a spreadsheet has saved it since."""
    headings = _headings(path)
    return bool(_SEGMENTS.fullmatch(headings) or _RESULTS.fullmatch(headings))


def check_output(
    path: Path,
    inputs: Iterable[Path | str] = (),
    content: bytes | None = None,
    *,
    table: bool = False,
    confirmed: bool = False,
) -> None:
    """Raise PosedaError if writing at `path` would destroy something.

    Args:
        inputs: The files that the output is made from.
        content: For a model, bytes that only an export of this same model holds. It may replace such an export.
        table: Whether a table will be written, which then replaces no file of another type.
        confirmed: Whether the user has agreed to replace the file. Inputs, recordings, label files and the parts
            of a run stay even so.
    """
    try:
        obstacle = _reserved_as(path, inputs)
        if not obstacle and path.is_file() and path.stat().st_size > 0:
            obstacle = _data_in(path)
            if not obstacle and not confirmed:
                obstacle = _other_work_in(path, content, table)
    except OSError as error:
        raise PosedaError(f"{path} could not be checked before writing: {error.strerror or error}.") from error
    if obstacle:
        raise PosedaError(f"{path} is {obstacle}. Nothing was written: choose another name.")


def _reserved_as(path: Path, inputs: Iterable[Path | str]) -> str:
    """What keeps anything from being written at this path, whatever the file there holds."""
    if path.exists() and not path.is_file():
        return "a folder" if path.is_dir() else "not an ordinary file"
    if any(_is_same_file(path, Path(source)) for source in inputs):
        return "the input itself"
    for place in (path.parent.resolve() / path.name, path.resolve()):
        if place.parent.suffix == ".unfinished":
            return "part of an unfinished run"
        if place.suffix.lower() in _RUN_SUFFIXES and (place.parent / "run.json").is_file():
            return "part of a run, whose models and records must stay as they are"
        if _RESERVED_NAMES.fullmatch(place.name):
            return "a name that poseda keeps for one of its files"
    return ""


def _is_same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists() and one.samefile(other):
        return True
    return str(one.resolve()).casefold() == str(other.resolve()).casefold()


def _data_in(path: Path) -> str:
    """What the file is, if poseda would read it as a recording or as labels."""
    headings = _headings(path)
    if is_named_manifest(path):
        return "a label file"
    if _RESULTS.fullmatch(headings):
        return ""
    if _SEGMENTS.fullmatch(headings) or path.suffix.lower() == ".eaf":
        return "" if is_untouched_output(path) else "a label file: it may have been edited, or learned from"
    if is_label_file(path):
        return "a label file"
    if path.suffix.lower() == ".csv":
        return "a recording" if is_motion_table(path) else ""
    return "a recording" if path.name.lower().endswith(ENDINGS) else ""


def _other_work_in(path: Path, content: bytes | None, table: bool) -> str:
    """What the file is, unless it is an earlier version of this output."""
    if is_output_table(path):
        return ""
    if path.suffix.lower() in _MODEL_SUFFIXES:
        return "" if content and content in path.read_bytes() else "another model"
    if not is_untouched_output(path):
        return "a file that poseda did not write, or that has been changed since"
    if table and path.suffix.lower() not in _TABLE_SUFFIXES:
        return "an export of another kind"
    return ""


def _headings(path: Path) -> str:
    """Those of the first line, in lower case and joined by commas."""
    header = find_header(first_lines(path)[:1], lambda cells: len(cells) > 1) if path.is_file() else None
    if header is None:
        return ""
    _, cells, _ = header
    return ",".join(cells).lower().rstrip(",")
