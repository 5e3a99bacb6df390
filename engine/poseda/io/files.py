"""Writing files so that a crash or a full disk never leaves half of one, and remembering which poseda wrote."""

import csv
import hashlib
import os
import stat
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

import platformdirs

from poseda.errors import PosedaError

_CLUTTER = (".ds_store", "thumbs.db", "desktop.ini")
# What users ask for by name. Runs, caches and the lab's tables are found by their place, and need no record.
_OUTPUT_SUFFIXES = (".csv", ".tsv", ".txt", ".eaf", ".html", ".md", ".tex", ".svg", ".pdf", ".png", ".gif", ".mp4")
# Virus scanners and sync clients hold a new file for a moment.
_RETRY_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
_LOCK_POLL_SECONDS = 0.2


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path that takes `path`'s place once it is wholly written."""
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}{path.suffix}")
    is_output = path.suffix.lower() in _OUTPUT_SUFFIXES and not path.name.startswith("poseda-")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            # There may be no earlier file, and some drives have no permissions.
            with suppress(OSError):
                scratch.chmod(stat.S_IMODE(path.stat().st_mode) | stat.S_IRUSR | stat.S_IWUSR)
            rename(scratch, path)
        finally:
            scratch.unlink(missing_ok=True)
    except PermissionError as error:
        raise PosedaError(
            f"{path} could not be written: it is read-only, or another program holds it open. "
            "Close it, or choose another name."
        ) from error
    except OSError as error:
        raise PosedaError(f"{path} could not be written: {error.strerror or error}.") from error
    if is_output:
        _record(path, "written")


def rename(source: Path, target: Path) -> None:
    """`Path.replace`, which waits a few seconds for another program to let go of either."""
    for seconds in _RETRY_SECONDS:
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(seconds)
    source.replace(target)


def is_untouched_output(path: Path) -> bool:
    """Whether poseda wrote just these bytes on this computer, and has not been given them as labels since."""
    digest = checksum(path)
    return _record_of(digest, "written").exists() and not _record_of(digest, "kept").exists()


def keep(path: Path) -> None:
    """From now on the file counts as the user's, even if poseda wrote it."""
    _record(path, "kept")


def _record(path: Path, kind: str) -> None:
    # Without its record a file is never replaced unasked, so a cache that cannot be written does no harm.
    with suppress(OSError):
        record = _record_of(checksum(path), kind)
        record.parent.mkdir(parents=True, exist_ok=True)
        record.touch()


def _record_of(digest: str, kind: str) -> Path:
    return cache_folder() / "outputs" / f"{digest}.{kind}"


def cache_folder() -> Path:
    return Path(os.environ.get("POSEDA_CACHE") or platformdirs.user_cache_dir("poseda"))


def home_folder() -> Path:
    """Where poseda keeps what belongs to the user and to no lab, such as the window's runs."""
    return Path(os.environ.get("POSEDA_HOME") or platformdirs.user_data_dir("poseda")).resolve()


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@contextmanager
def locked(path: Path, timeout: float = float("inf"), between: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Keep other processes that ask for the lock file `path` waiting. The lock ends with the process.

    Where no lock can be had, as on some network drives and in read-only folders, work goes on without one.

    Args:
        timeout: Seconds to wait for another process, after which TimeoutError is raised.
        between: Called now and then while waiting. It may raise to give up.
    """
    from filelock import FileLock

    lock = FileLock(path)
    deadline = time.monotonic() + timeout
    while not lock.is_locked:
        try:
            lock.acquire(timeout=min(timeout, _LOCK_POLL_SECONDS))
        except TimeoutError:
            if time.monotonic() >= deadline:
                raise
            between()
        except (OSError, NotImplementedError):
            break
    try:
        yield
    finally:
        lock.release()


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
