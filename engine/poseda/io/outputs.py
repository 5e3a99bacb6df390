"""Telling poseda's own outputs from users' files, so that an output replaces nothing else."""

import csv
import re
from collections.abc import Iterable
from enum import Enum
from itertools import pairwise
from pathlib import Path

from poseda.errors import PosedaError
from poseda.io.files import was_edited


class _Kind(Enum):
    TABLE = "a table"
    EXPORT = "an export of another kind"
    MODEL = "another model"
    RECORDING = "a recording"
    LABELS = "a label file"
    CORRECTED = "a table of segments that has been edited, so it counts as a label file"
    FOREIGN = "a file that poseda did not write"


_NEVER_REPLACED = (_Kind.RECORDING, _Kind.LABELS, _Kind.CORRECTED)
_HEAD_BYTES = 1 << 16
_NAMES_READ = re.compile(r"(run|study)\.json|poseda-.*\.(csv|json)", re.IGNORECASE)
_RUN_SUFFIXES = (".json", ".safetensors")
_MANIFEST_NAMES = ("manifest.csv", "manifest.tsv")
_RECORDING_SUFFIXES = (".bvh", ".c3d", ".cdf", ".h5", ".mat", ".npy", ".npz", ".skeleton", ".trc")
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")

_SEGMENT_COLUMNS = ["start", "end", "action", "confidence"]
_FILE_COLUMNS = ["file", "subject"]
_BUDGET_COLUMNS = [*_FILE_COLUMNS, "action", "seconds", "share", "bouts"]

_NUMBER = r"[-+]?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?"
_FEWEST_COORDINATES = 9
_COORDINATE_ROW = re.compile(rf"(?:{_NUMBER}[\"' \t,;]+){{{_FEWEST_COORDINATES - 1}}}{_NUMBER}", re.IGNORECASE)
_MSR_ENDING = "_skeleton3d.txt"
_COORDINATE_HEADINGS = re.compile(r"x\"?[,;\t][^,;\t\n]*y\"?[,;\t][^,;\t\n]*z\"?\s*(?:[,;\t]|$)", re.I | re.M)
_PIXEL_HEADINGS = re.compile(r"(?<![a-z])x\"?[,;\t][^,;\t\n]*(?<![a-z])y\b", re.I)
_LABEL_HEADING = re.compile(r"(?:^|[,;\t])\W*(?:action|activity|label|behaviou?r|file(?:name)?)\W*(?:[,;\t]|$)", re.I)
_AUDACITY_LABEL = re.compile(rf"{_NUMBER}\t{_NUMBER}\t")

# How each text export begins, by suffix.
_EXPORT_OPENINGS = {
    ".html": r"<!doctype html><html lang=en><meta charset=utf-8>",
    ".svg": r".*?<desc>(?:Generated with Qt|poseda)</desc>",
    ".md": r"\|[^\n]*source only *\| *gain[^\n]*\n(?:\|[^\n]*\n)+\n[^\n]*\n?\Z",
    ".tex": r"\\begin\{table\}(?:(?!\\end\{table\}).)*source only *& *gain(?:(?!\\end\{table\}).)*\\end\{table\}\s*\Z",
}


def is_output_table(path: Path) -> bool:
    """Whether a file has the header of one of poseda's tables, even if a spreadsheet has saved it since."""
    try:
        return path.is_file() and _is_output_header(_header(_head(path)))
    except OSError:
        return False


def check_output(
    path: Path,
    inputs: Iterable[Path | str] = (),
    content: bytes | None = None,
    *,
    table: bool = False,
    confirmed: bool = False,
) -> None:
    """Raises PosedaError unless `path` is new, or is an earlier output of the same kind.

    `content` is the checkpoint about to be written, or for ONNX the digest of its weights: a model may replace the
    same model. `table` says that a table will be written, whatever the suffix. `confirmed` says that the user agreed
    to replace the file, which allows anything but an input, a recording, a label file and a part of a run.
    """
    try:
        what = _reserved_as(path, inputs)
        if what is None and path.is_file() and path.stat().st_size > 0:
            kind = _kind_of(path)
            if not _may_replace(path, kind, content, table, confirmed):
                what = kind.value
    except OSError as error:
        raise PosedaError(f"{path} could not be checked before writing: {error.strerror or error}.") from error
    if what:
        raise PosedaError(f"{path} is {what}. Nothing was written: choose another name.")


def _reserved_as(path: Path, inputs: Iterable[Path | str]) -> str | None:
    """What keeps anything from being written at this path, whatever the file there holds."""
    if path.exists() and not path.is_file():
        return "a folder" if path.is_dir() else "not an ordinary file"
    if any(_same_file(path, Path(source)) for source in inputs):
        return "the input itself"
    for place in (path.parent.resolve() / path.name, path.resolve()):
        if place.parent.suffix == ".unfinished":
            return "part of an unfinished run"
        if place.suffix.lower() in _RUN_SUFFIXES and (place.parent / "run.json").is_file():
            return "part of a run, whose own models and records must stay as they are"
        if _NAMES_READ.fullmatch(place.name):
            return "a name that poseda keeps for a file of its own"
    return None


def _same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists() and one.samefile(other):
        return True
    return str(one.resolve()).casefold() == str(other.resolve()).casefold()


def _may_replace(path: Path, kind: _Kind, content: bytes | None, table: bool, confirmed: bool) -> bool:
    if kind in _NEVER_REPLACED:
        return False
    if confirmed or kind is _Kind.TABLE:
        return True
    if kind is _Kind.MODEL and content is not None:
        if path.suffix.lower() == ".onnx":
            return _onnx_facts(path)["weights"].strip('"') == content.decode()
        return _holds_all_tensors(content, path.read_bytes())
    return kind is _Kind.EXPORT and not table


def _holds_all_tensors(new: bytes, old: bytes) -> bool:
    """By value alone, because a later format may rename a model's tensors or add some."""
    from safetensors import SafetensorError, deserialize

    def tensors(checkpoint: bytes) -> set[bytes]:
        return {bytes(tensor["data"]) for _, tensor in deserialize(checkpoint)}

    try:
        return tensors(old) <= tensors(new)
    except SafetensorError:
        return False


def _kind_of(path: Path) -> _Kind:
    suffix, head = path.suffix.lower(), _head(path)
    header = _header(head)
    if path.name.lower() in _MANIFEST_NAMES:
        return _Kind.LABELS
    if header in (_SEGMENT_COLUMNS, _FILE_COLUMNS + _SEGMENT_COLUMNS) and _segments_were_edited(path):
        return _Kind.CORRECTED
    if _is_output_header(header):
        return _Kind.TABLE
    # Release 0.1's ONNX files do not say which model they hold, and count as exports.
    if suffix == ".safetensors" or (suffix == ".onnx" and "weights" in _onnx_facts(path)):
        return _Kind.MODEL
    if suffix == ".eaf":
        return _Kind.EXPORT if 'AUTHOR="poseda"' in head and not was_edited(path) else _Kind.LABELS
    if suffix in _RECORDING_SUFFIXES or path.name.lower().endswith(_MSR_ENDING):
        return _Kind.RECORDING
    if suffix in _TEXT_SUFFIXES:
        return _kind_of_text(head)
    return _Kind.EXPORT if _is_export(path, head) else _Kind.FOREIGN


def _kind_of_text(head: str) -> _Kind:
    if _COORDINATE_HEADINGS.search(head) or _PIXEL_HEADINGS.search(head):
        return _Kind.RECORDING
    if _AUDACITY_LABEL.match(head) and not _COORDINATE_ROW.search(head):
        return _Kind.LABELS
    if any(_LABEL_HEADING.search(line) for line in head.splitlines()):
        return _Kind.LABELS
    return _Kind.RECORDING if _COORDINATE_ROW.search(head) else _Kind.FOREIGN


def _is_export(path: Path, head: str) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".onnx":
        return {"classes", "joints", "window_frames"} <= _onnx_facts(path).keys()
    if suffix in (".png", ".gif"):
        return _is_signed_image(path)
    if suffix == ".pdf":
        content = path.read_bytes()
        # A viewer that saves the user's notes into it adds a second ending.
        return b"/Creator (poseda)" in content and content.count(b"%%EOF") == 1
    return suffix in _EXPORT_OPENINGS and re.match(_EXPORT_OPENINGS[suffix], head, re.DOTALL) is not None


def _onnx_facts(path: Path) -> dict[str, str]:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        facts = onnx.load(path, load_external_data=False).metadata_props
    except DecodeError:
        return {}
    return {fact.key: fact.value for fact in facts}


def _is_signed_image(path: Path) -> bool:
    from PIL import Image, UnidentifiedImageError

    try:
        with Image.open(path) as image:
            return image.info.get("Software") == "poseda" or image.info.get("comment") == b"poseda"
    except UnidentifiedImageError:
        return False


def _head(path: Path) -> str:
    # Only ASCII headings matter, and without its zero bytes a spreadsheet's "Unicode text" has the same ones.
    with path.open("rb") as stream:
        return stream.read(_HEAD_BYTES).replace(b"\0", b"").decode("ascii", "ignore")


def _header(head: str) -> list[str]:
    line = re.split(r"[\r\n]", head, maxsplit=1)[0]
    delimiter = re.search(r"[,;\t]", line)
    if delimiter is None:
        return []
    return [cell.strip().lower() for cell in next(csv.reader([line.rstrip(",;\t ")], delimiter=delimiter[0]), [])]


def _is_output_header(header: list[str]) -> bool:
    if header[-1:] == ["conditions"]:
        # The last heading is not enough: a clinic's list of people may end in "conditions" too.
        if header[:2] == ["subject", "recording"] or header[0] == "row":
            return True
        header = header[:-1]
    if header == _BUDGET_COLUMNS:
        return True
    if header[:2] == _FILE_COLUMNS:
        header = header[2:]
    return header[:4] == _SEGMENT_COLUMNS and all(heading.startswith("p(") for heading in header[4:])


def _segments_were_edited(path: Path) -> bool:
    edited = was_edited(path)
    if edited is None:
        return not _looks_untouched(path)
    return edited


def _looks_untouched(path: Path) -> bool:
    """For a table of segments with no checksum: whether it is spelled as poseda writes, with whole bouts in order."""
    try:
        header, *rows = csv.reader(path.read_text(encoding="utf-8").splitlines())
        bouts = [(row[:-4], float(row[-4]), float(row[-3]), row[-2], float(row[-1])) for row in rows]
    except (ValueError, IndexError, csv.Error):
        return False
    if header not in (_SEGMENT_COLUMNS, _FILE_COLUMNS + _SEGMENT_COLUMNS):
        return False
    # A spreadsheet, or a person, writes 0.0 as 0.
    if any(cell != str(float(cell)) for row in rows for cell in (row[-4], row[-3], row[-1])):
        return False
    for (file, _, end, action, _), (next_file, next_start, _, next_action, _) in pairwise(bouts):
        if file == next_file and (next_start < end or (next_start == end and action == next_action)):
            return False
    return True
