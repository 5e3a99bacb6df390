"""Folders that hold public datasets."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from poseda.io.names.identity import Identity, h36m_identity, kinect_identity

# In order of preference: positions carry each subject's own body and true gravity.
_H36M_SUFFIXES = (".cdf", ".h5", ".npy", ".txt")


def known_identity(file: Path) -> Identity | None:
    if identity := kinect_identity(file):
        return identity
    return h36m_identity(file) if file.suffix.lower() in _H36M_SUFFIXES else None


def one_collection(files: Sequence[Path], notes: list[str]) -> list[Path]:
    """A folder may hold several public datasets, or Human3.6M in several forms: keep one, and say so."""
    known = {file: identity for file in files if (identity := known_identity(file))}
    if not known:
        return list(files)
    forms = {file: (identity.collection, file.suffix.lower()) for file, identity in known.items()}
    counts = Counter(forms.values())

    def rank(form: tuple[str, str]) -> tuple[bool, int, int]:
        collection, suffix = form
        preference = _H36M_SUFFIXES.index(suffix) if suffix in _H36M_SUFFIXES else 0
        return collection == "Human3.6M", counts[form], -preference

    collection, suffix = chosen = max(counts, key=rank)
    members = {file for file in known if forms[file] == chosen}
    if collection == "Human3.6M":
        # Its home is the folder above the subjects, where a lab may add its own people.
        homes = {
            next(folder for folder in file.parents if folder.name.upper() == known[file].subject).parent
            for file in members
        }
    elif len(known) < len(files) / 2:
        return list(files)
    else:
        homes = {file.parent for file in members}
    kept = [file for file in files if file in members or (file not in known and not homes.isdisjoint(file.parents))]
    if len(kept) < len(files):
        notes.append(
            f"Using the {collection} {suffix} files; {len(files) - len(kept)} files of other forms or "
            "datasets were left out. Open their own folder to use them."
        )
    return kept
