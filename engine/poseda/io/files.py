"""Writing files so that a crash or a full disk never leaves half of one."""

import csv
import hashlib
import os
import stat
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

import platformdirs

from poseda.errors import PosedaError

_CLUTTER = (".ds_store", "thumbs.db", "desktop.ini")
# Outputs that people correct by hand. Their checksums are kept, so that `was_edited` can tell.
_EDITABLE = (".csv", ".tsv", ".txt", ".eaf")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path that takes `path`'s place once it is wholly written."""
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            _take_place(scratch, path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise PosedaError(f"{path} could not be written: {error.strerror or error}.") from error
    if path.suffix.lower() in _EDITABLE:
        _keep_checksum(path)


def _take_place(scratch: Path, path: Path) -> None:
    # There may be no earlier file, and some drives have no permissions.
    with suppress(OSError):
        scratch.chmod(stat.S_IMODE(path.stat().st_mode) | stat.S_IRUSR | stat.S_IWUSR)
    try:
        scratch.replace(path)
    except PermissionError as error:
        raise PosedaError(
            f"{path} could not be replaced: it is open in another program, such as Excel, or is read-only. "
            "Close it, or choose another name."
        ) from error


def was_edited(path: Path) -> bool | None:
    """Whether a text output differs from what poseda last wrote there; None if it has no record of writing it."""
    try:
        return _checksum_file(path).read_bytes() != _checksum(path)
    except OSError:
        return None


def _keep_checksum(path: Path) -> None:
    # A cache that cannot be written must not fail the output.
    with suppress(OSError):
        kept = _checksum_file(path)
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(_checksum(path))


def _checksum_file(path: Path) -> Path:
    cache = Path(os.environ.get("POSEDA_CACHE") or platformdirs.user_cache_dir("poseda"))
    return cache / "output-checksums" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()


def _checksum(path: Path) -> bytes:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def is_empty_folder(path: Path) -> bool:
    """Whether it is a folder with nothing in it but what file managers leave behind."""
    return path.is_dir() and all(entry.name.lower() in _CLUTTER for entry in path.iterdir())


def remove_empty_folder(path: Path) -> None:
    """`Path.rmdir` for a folder that `is_empty_folder`."""
    if is_empty_folder(path):
        for entry in path.iterdir():
            entry.unlink()
    path.rmdir()


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        print_csv(stream, rows)


def print_csv(stream: TextIO, rows: Iterable[Sequence[object]]) -> None:
    csv.writer(stream, lineterminator="\n").writerows([_as_text(cell) for cell in row] for row in rows)


def _as_text(cell: object) -> object:
    """A spreadsheet would run a label such as "=1+1" as a formula."""
    return "'" + cell if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
