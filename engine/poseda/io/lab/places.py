"""Where a lab's files are, and where its labels may be."""

import glob
import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import platformdirs

from poseda.core.lab import Lab
from poseda.errors import PosedaError
from poseda.io.paths import absolute, is_file, joined

LABELS_FILE, ACTIONS_FILE, _LOCK_FILE = "poseda-labels.csv", "poseda-actions.csv", ".poseda-labels.lock"
_LOCK_SECONDS = 10
_MARKED_BYTES = 1 << 16


def home_folder() -> Path:
    return Path(os.environ.get("POSEDA_HOME") or platformdirs.user_data_dir("poseda")).resolve()


def spare_folder() -> Path:
    """Takes the edits that a data folder cannot."""
    return home_folder() / "labels" / "spare"


def folder_of(location: str) -> Path | None:
    """The folder that was opened, or that holds the opened file. Data made in memory has none."""
    if location == "demo":
        return home_folder() / "labels" / "demo"
    if not location or not (path := absolute(location)).exists():
        return None
    return path if path.is_dir() else path.parent


def files_of(lab: Lab) -> dict[str, Path]:
    """The path of each recording, by name. It does not exist if the recording is one of many in a file."""
    folder = folder_of(lab.location)
    if folder is None or not lab.recordings:
        return {}
    root = _root_of(Path(lab.recordings[0].name), folder, Path(lab.location).is_dir())
    return {recording.name: joined(root, recording.name) for recording in lab.recordings}


def _root_of(name: Path, folder: Path, folder_was_opened: bool) -> Path:
    """Where names start: above a label file that was opened, or below a folder whose manifest lies deeper."""
    if is_file(folder / name) or name.is_absolute():
        return folder
    if not folder_was_opened:
        return next((above for above in folder.parents if is_file(above / name)), folder)
    below = folder.glob(f"**/{glob.escape(name.as_posix())}")
    return next((file.parents[len(name.parts) - 1] for file in below), folder)


def folders_above(files: Iterable[Path]) -> list[Path]:
    """Every folder that holds one of the files, at any depth; outermost first."""
    parents = {file.parent for file in files}
    return outermost_first({folder for parent in parents for folder in (parent, *parent.parents)})


def outermost_first(folders: Iterable[Path]) -> list[Path]:
    return sorted(folders, key=lambda folder: (len(folder.parts), folder))


def mark_of(file: Path) -> str:
    """Tells a file by its content, under any name and import settings. Empty if it cannot be read."""
    try:
        with file.open("rb") as stream:
            size, head = os.fstat(stream.fileno()).st_size, stream.read(_MARKED_BYTES)
            stream.seek(max(0, size - _MARKED_BYTES))
            # The letter keeps spreadsheets from taking it for a number.
            return "m" + hashlib.sha256(str(size).encode() + head + stream.read()).hexdigest()[:16]
    except OSError:
        return ""


@contextmanager
def locked(folders: Iterable[Path]) -> Iterator[None]:
    """Keeps other windows from writing labels in these folders. One that takes no lock takes no table either."""
    from filelock import FileLock, Timeout

    with ExitStack() as locks:
        for folder in sorted({folder.resolve() for folder in folders}):
            with suppress(OSError):
                try:
                    locks.enter_context(FileLock(folder / _LOCK_FILE, timeout=_LOCK_SECONDS))
                except Timeout:
                    raise PosedaError(f"Another poseda is still writing labels in {folder}. Try again.") from None
        yield
