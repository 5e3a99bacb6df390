"""Which files under a path are recordings, and whose."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from poseda.data import manifest, naming
from poseda.data.manifest import Listing
from poseda.data.naming import Identity
from poseda.data.readers import FILE_TYPES, MSR_ENDING, READERS
from poseda.data.recording import natural_key
from poseda.data.table import first_lines
from poseda.errors import DataError

MAX_FILES = 200_000
# In order of preference: positions carry each subject's own body and true gravity.
_H36M_SUFFIXES = (".cdf", ".h5", ".npy", ".txt")
# The official release keeps 2D, angle and per-camera features beside the world positions.
_H36M_OTHER_FEATURES = re.compile(r"(D2|2D)_.*|.*_(mono|universal)|(D3|3D)_angles|RawAngles|MySegmentsMat", re.I)
_ROW_OF_NUMBERS = re.compile(r'[ "]*([-+.\deE]+[,; \t"]+){50}')


@dataclass
class Layout:
    root: Path
    files: dict[Path, Identity] = field(default_factory=dict)
    listings: dict[Path, Listing] = field(default_factory=dict)
    manifest: Path | None = None
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def find_layout(path: Path, pattern: str = "") -> Layout:
    if not path.exists():
        raise DataError(f"{path} does not exist.")
    if manifest.is_manifest(path):
        return _from_manifest(path, [])
    root, files = (path, _walk(path)) if path.is_dir() else (path.parent, [path])
    tables = [file for file in files if file.parent == root and manifest.is_manifest(file)]
    if len(tables) > 1:
        raise DataError(f"{root} has several manifests ({tables[0].name}, {tables[1].name}); open the one to use.")
    if tables:
        return _from_manifest(tables[0], files)
    nested = [file for file in files if file.name.lower() in manifest.FILE_NAMES]
    if len(nested) == 1 and all(file.is_relative_to(nested[0].parent) for file in files):
        return _from_manifest(nested[0], files)
    if not files:
        raise DataError(f"{path} holds no recordings. poseda reads {FILE_TYPES}.")
    layout = Layout(root)
    if pattern and path.is_dir():
        for file in files:
            try:
                layout.files[file] = naming.pattern_identity(file, pattern)
            except DataError as error:
                layout.problems.append(f"{file.relative_to(root).as_posix()}: {error}")
        return layout
    known = {file: identity for file in files if (identity := _known_identity(file))}
    if known:
        files = _one_collection(files, known, layout)
    guessed = naming.guess_identities(root, [file for file in files if file not in known] or files)
    layout.files = {file: known.get(file) or guessed[file] for file in files}
    return layout


def _walk(root: Path) -> list[Path]:
    files: list[Path] = []
    visited, count = set(), 0
    for folder, subfolders, names in os.walk(root, followlinks=True):
        count += len(names) + 1
        if count > MAX_FILES:
            raise DataError(f"{root} holds over {MAX_FILES:,} files; open the folder of recordings itself.")
        real = os.path.realpath(folder)
        if real in visited or _is_run(names):
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = [
            name for name in subfolders if name[0] not in "._" and not _H36M_OTHER_FEATURES.fullmatch(name)
        ]
        files += [file for name in names if _is_recording(file := Path(folder, name))]
    return sorted(files, key=lambda file: natural_key(str(file)))


def _is_run(names: list[str]) -> bool:
    return "run.json" in names or "study.json" in names


def _is_recording(file: Path) -> bool:
    name = file.name.lower()
    if name.startswith((".", "_all", "~$")) or not name.endswith(tuple(READERS)):
        return False
    if name.endswith(".mat"):
        return "skel" in name
    if name.endswith(".txt") and not name.endswith(MSR_ENDING) and not naming.h36m_identity(file):
        # Most text files are notes; an exponential map opens with a long row of numbers.
        return any(_ROW_OF_NUMBERS.match(line) for line in first_lines(file)[:2])
    return True


def _known_identity(file: Path) -> Identity | None:
    return naming.kinect_identity(file) or (
        naming.h36m_identity(file) if file.suffix.lower() in _H36M_SUFFIXES else None
    )


def _one_collection(files: list[Path], known: dict[Path, Identity], layout: Layout) -> list[Path]:
    """A folder may hold several public datasets, or Human3.6M in several forms: keep one, and say so."""

    def form(file: Path) -> tuple[str, str]:
        return known[file].collection, file.suffix.lower()

    def rank(item: tuple[tuple[str, str], int]) -> tuple[bool, int, int]:
        (collection, suffix), count = item
        return collection == "Human3.6M", count, -_H36M_SUFFIXES.index(suffix) if suffix in _H36M_SUFFIXES else 0

    chosen, _ = max(Counter(map(form, known)).items(), key=rank)
    if chosen[0] == "Human3.6M":
        # Its home is the folder above the subjects, where a lab may add its own people.
        homes = {
            next(folder for folder in file.parents if folder.name.upper() == known[file].subject).parent
            for file in known
            if form(file) == chosen
        }
    else:
        homes = {file.parent for file in known if form(file) == chosen}
        if len(known) < len(files) / 2:
            return files
    kept = [file for file in files if (form(file) == chosen if file in known else not homes.isdisjoint(file.parents))]
    if len(kept) < len(files):
        layout.notes.append(
            f"Using the {chosen[0]} {chosen[1]} files; {len(files) - len(kept)} files of other forms or "
            "datasets were left out. Open their own folder to use them."
        )
    return kept


def _from_manifest(path: Path, files: list[Path]) -> Layout:
    listings = manifest.read_manifest(path)
    layout = Layout(path.parent, listings=listings, manifest=path)
    layout.files = {file: Identity(listing.subject, None) for file, listing in listings.items()}
    if unlisted := set(files) - set(listings) - {path}:
        layout.notes.append(f"{len(unlisted)} files are not in {path.name} and were left out.")
    return layout
