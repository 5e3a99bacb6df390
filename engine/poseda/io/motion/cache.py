"""Parsed motion, kept on disk and mapped back into memory."""

import hashlib
import math
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
import platformdirs

from poseda.core.paging import paged
from poseda.core.poses import Poses, Space
from poseda.core.reading import Reading
from poseda.core.recording import FrameSpan, Recording, Video
from poseda.core.skeleton import Skeleton
from poseda.errors import DataError, PosedaError
from poseda.io.files import replacing, write_bytes
from poseda.io.motion import keypoints
from poseda.io.motion.importing import FileProgress, import_files
from poseda.io.motion.settings import FILE_NAME, add_kept, load_kept
from poseda.io.video.reader import is_video
from poseda.prepare.capture import Proposal
from poseda.prepare.standardise import ImportResult

_DATASETS_KEPT = 8
_KEY_LENGTH = 24
_PARTS_THAT_READ = ("core", "prepare", "io", "io/motion")
_INDEX = "index.json"
# Every recording's positions, and after them the states of those that have any.
_POSITIONS = "positions.f32"
_NOTES = "notes.json"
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
    start: float
    space: Space
    has_states: bool
    video: bytes | None
    source_id: str


class _Index(msgspec.Struct):
    skeletons: list[Skeleton]
    readings: list[Reading | None]
    recordings: list[_Stored]
    problems: list[tuple[bytes, str]]
    notes: list[str]
    proposals: dict[str, Proposal]
    kept: dict[str, Proposal]


def entry_for(files: Sequence[Path], *context: object) -> Path:
    """A folder whose name changes with any file, the import settings above it, `context`, and the code that reads."""
    folders = {folder for parent in {file.parent for file in files} for folder in (parent, *parent.parents)}
    stamps = [(str(file), _stamp(file)) for file in (*files, *_companions(files))]
    key = hashlib.sha256(ascii((stamps, context)).encode())
    for folder in sorted(folders):
        with suppress(OSError):
            key.update((folder / FILE_NAME).read_bytes() + os.fsencode(folder))
    package = Path(__file__).parents[2]
    for part in _PARTS_THAT_READ:
        for source in sorted((package / part).glob("*.py")):
            key.update(source.read_bytes())
    home = os.environ.get("POSEDA_CACHE") or platformdirs.user_cache_dir("poseda")
    return Path(home, "datasets", key.hexdigest()[:_KEY_LENGTH])


def _companions(files: Sequence[Path]) -> list[Path]:
    """What else their readers may open: keypoints come in series of files, and take their rate from a video."""
    companions: list[Path] = []
    with suppress(OSError):
        for folder in sorted({file.parent for file in files}):
            companions += filter(is_video, sorted(folder.glob("*")))
        for first in filter(keypoints.is_frame_file, files):
            companions += filter(None, [*keypoints.series_of(first), keypoints.video_of(first)])
    return companions


def _stamp(file: Path) -> tuple[int, ...]:
    try:
        stat = file.stat()
    except OSError:
        return ()
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino


def fetch(entry: Path) -> ImportResult | None:
    """What was stored, unless it is damaged or its files must now be turned another way."""
    try:
        index = msgspec.json.decode((entry / _INDEX).read_bytes(), type=_Index)
        unread = np.asarray(np.memmap(entry / _POSITIONS, np.uint8, "r"))

        def next_array(dtype: type, *shape: int) -> np.ndarray:
            nonlocal unread
            size = math.prod(shape) * np.dtype(dtype).itemsize
            array, unread = unread[:size], unread[size:]
            return array.view(dtype).reshape(shape)

        skeletons = [index.skeletons[item.skeleton] for item in index.recordings]
        shapes = [(item.frames, len(skeleton)) for item, skeleton in zip(index.recordings, skeletons, strict=True)]
        all_positions = [next_array(np.float32, *shape, 3) for shape in shapes]
        recordings: dict[Path, list[Recording]] = {}
        for item, skeleton, positions in zip(index.recordings, skeletons, all_positions, strict=True):
            states = next_array(np.uint8, *positions.shape[:2]) if item.has_states else None
            poses = Poses(positions, item.rate, skeleton, item.gaps, item.start, item.space, states)
            video = Video(Path(os.fsdecode(item.video)), item.start) if item.video else None
            reading = index.readings[item.reading]
            recording = Recording(
                item.name, "", poses, item.digest, video=video, reading=reading, source_id=item.source_id
            )
            recordings.setdefault(Path(os.fsdecode(item.file)), []).append(recording.with_segments(item.segments))
    except (OSError, ValueError, IndexError, DataError, msgspec.DecodeError):
        return None
    used = index.proposals | index.kept
    kept = {key: proposal for key, proposal in load_kept(recordings).items() if key in used}
    # Keeping what was proposed changes nothing, but deleting or replacing what was kept does.
    if index.proposals | kept != used:
        return None
    proposals = {key: proposal for key, proposal in used.items() if key not in kept}
    with suppress(OSError):
        os.utime(entry)
    problems = {Path(os.fsdecode(file)): cause for file, cause in index.problems}
    return ImportResult(recordings, problems, index.notes, proposals, kept)


def store(entry: Path, imported: ImportResult) -> None:
    """Best effort: a full or read-only disk only makes the next load slower."""
    filed = [(file, recording) for file, recordings in imported.recordings.items() for recording in recordings]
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
            recording.poses.start,
            recording.poses.space,
            recording.poses.states is not None,
            os.fsencode(recording.video.path) if recording.video else None,
            recording.source_id,
        )
        for file, recording in filed
    ]
    problems = [(os.fsencode(file), cause) for file, cause in imported.problems.items()]
    index = _Index(list(skeletons), list(readings), stored, problems, imported.notes, imported.proposals, imported.kept)
    all_poses = [recording.poses for _, recording in filed]
    with suppress(OSError, PosedaError, UnicodeError):
        with replacing(entry / _POSITIONS) as scratch, scratch.open("wb") as stream:
            for poses in paged(all_poses):
                stream.write(np.ascontiguousarray(poses.positions, np.float32).data)
            for poses in all_poses:
                if poses.states is not None:
                    stream.write(np.ascontiguousarray(poses.states, np.uint8).data)
        write_bytes(entry / _INDEX, msgspec.json.encode(index, enc_hook=np.generic.item))
        _prune(entry.parent)


def keep_proposals(folder: Path, files: Sequence[Path], progress: FileProgress | None = None) -> None:
    """Store in `folder` how each of its files is read now, so that files which arrive later cannot change that."""
    entry = entry_for(files, ())
    imported = fetch(entry)
    if imported is None:
        imported = import_files(files, progress=progress)
        store(entry, imported)
    if imported.proposals:
        add_kept(folder, imported.proposals)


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
    """POSEDA_CACHE may be a folder of the user's, so only poseda's files go."""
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
