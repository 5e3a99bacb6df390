"""Parsed motion, kept on disk and mapped back into memory."""

import hashlib
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
import platformdirs

from poseda.core.poses import Poses
from poseda.core.reading import Reading
from poseda.core.recording import FrameSpan, Recording
from poseda.core.skeleton import Skeleton
from poseda.errors import DataError, PosedaError
from poseda.io.files import replacing, write_bytes
from poseda.io.motion.motions import Motions
from poseda.io.motion.settings import FILE_NAME as SETTINGS_FILE
from poseda.prepare.paging import let_go

_DATASETS_KEPT = 8
_KEY_LENGTH = 24
_PARTS_THAT_READ = ("core", "prepare", "io", "io/motion")
_INDEX, _POSITIONS, _NOTES = "index.json", "positions.f32", "notes.json"
_ENTRY_NAME = re.compile(rf"[0-9a-f]{{{_KEY_LENGTH}}}")
# What `replacing` leaves when its process is killed.
_SCRATCH_NAME = re.compile(r"\.[0-9a-f]{8}\.(f32|json)")


class _Stored(msgspec.Struct, array_like=True):
    """A recording. Its skeleton and its reading are numbers in the index's lists."""

    file: bytes
    name: str
    frames: int
    rate: float
    skeleton: int
    reading: int
    digest: str
    segments: tuple[FrameSpan, ...]
    gaps: tuple[tuple[int, int], ...]


class _Index(msgspec.Struct):
    skeletons: list[Skeleton]
    readings: list[Reading | None]
    recordings: list[_Stored]
    problems: list[tuple[bytes, str]]
    notes: list[str]


def entry_for(files: Sequence[Path], *context: object) -> Path:
    """A folder whose name changes with any file, the import settings above it, `context`, and the code that reads."""
    folders = {folder for parent in {file.parent for file in files} for folder in (parent, *parent.parents)}
    key = hashlib.sha256(ascii(([(str(file), _stamp(file)) for file in files], context)).encode())
    for folder in sorted(folders):
        with suppress(OSError):
            key.update((folder / SETTINGS_FILE).read_bytes() + os.fsencode(folder))
    package = Path(__file__).parents[2]
    for part in _PARTS_THAT_READ:
        for source in sorted((package / part).glob("*.py")):
            key.update(source.read_bytes())
    home = os.environ.get("POSEDA_CACHE") or platformdirs.user_cache_dir("poseda")
    return Path(home, "datasets", key.hexdigest()[:_KEY_LENGTH])


def _stamp(file: Path) -> tuple[int, ...]:
    try:
        stat = file.stat()
    except OSError:
        return ()
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino


def fetch(entry: Path) -> Motions | None:
    try:
        index = msgspec.json.decode((entry / _INDEX).read_bytes(), type=_Index)
        values = np.asarray(np.memmap(entry / _POSITIONS, np.float32, "r"))
        recordings: dict[Path, list[Recording]] = {}
        offset = 0
        for item in index.recordings:
            skeleton, reading = index.skeletons[item.skeleton], index.readings[item.reading]
            size = item.frames * len(skeleton) * 3
            positions = values[offset : offset + size].reshape(item.frames, len(skeleton), 3)
            offset += size
            recording = Recording(
                item.name, "", Poses(positions, item.rate, skeleton, item.gaps), item.digest, reading=reading
            )
            recordings.setdefault(Path(os.fsdecode(item.file)), []).append(recording.with_segments(item.segments))
    except (OSError, ValueError, IndexError, DataError, msgspec.DecodeError):
        return None
    with suppress(OSError):
        os.utime(entry)
    return Motions(recordings, {Path(os.fsdecode(file)): cause for file, cause in index.problems}, index.notes)


def store(entry: Path, motions: Motions) -> None:
    """Best effort: a full or read-only disk only makes the next load slower."""
    recordings = [(file, recording) for file, own in motions.recordings.items() for recording in own]
    skeletons: dict[Skeleton, int] = {}
    readings: dict[Reading | None, int] = {}
    stored = [
        _Stored(
            os.fsencode(file),
            recording.name,
            len(recording),
            recording.rate,
            skeletons.setdefault(recording.skeleton, len(skeletons)),
            readings.setdefault(recording.reading, len(readings)),
            recording.digest,
            recording.segments,
            recording.poses.gaps,
        )
        for file, recording in recordings
    ]
    problems = [(os.fsencode(file), cause) for file, cause in motions.problems.items()]
    index = _Index(list(skeletons), list(readings), stored, problems, motions.notes)
    with suppress(OSError, PosedaError, UnicodeError):
        with replacing(entry / _POSITIONS) as scratch, scratch.open("wb") as stream:
            for _, recording in recordings:
                stream.write(np.ascontiguousarray(recording.positions, np.float32).data)
                let_go(recording.positions)
        write_bytes(entry / _INDEX, msgspec.json.encode(index, enc_hook=np.generic.item))
        _prune(entry.parent)


def remembered_notes(entry: Path, context: object, find: Callable[[], list[str]]) -> list[str]:
    """Notes that are slow to find, kept with an entry for as long as `context` stays the same."""
    key = hashlib.sha256(ascii(context).encode()).hexdigest()
    with suppress(OSError, KeyError, msgspec.DecodeError):
        return msgspec.json.decode((entry / _NOTES).read_bytes(), type=dict[str, list[str]])[key]
    notes = find()
    with suppress(OSError, PosedaError, UnicodeError):
        if (entry / _INDEX).exists():
            write_bytes(entry / _NOTES, msgspec.json.encode({key: notes}))
    return notes


def _prune(folder: Path) -> None:
    """POSEDA_CACHE may be a folder of the user's, so only poseda's own files go."""
    entries = [entry for entry in folder.iterdir() if _is_entry(entry)]
    for entry in sorted(entries, key=lambda entry: entry.stat().st_mtime_ns, reverse=True)[_DATASETS_KEPT:]:
        # Windows keeps a file that another window has mapped.
        with suppress(OSError):
            for file in entry.iterdir():
                file.unlink()
            entry.rmdir()


def _is_entry(folder: Path) -> bool:
    if not _ENTRY_NAME.fullmatch(folder.name) or folder.is_symlink() or not folder.is_dir():
        return False
    names = {file.name for file in folder.iterdir()}
    others = {name for name in names if not _SCRATCH_NAME.fullmatch(name)}
    return bool(names) and others in (set(), {_POSITIONS}, {_POSITIONS, _INDEX}, {_POSITIONS, _INDEX, _NOTES})
