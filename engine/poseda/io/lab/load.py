"""From a path to a lab."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from poseda.core.lab import Lab
from poseda.core.reading import Reading
from poseda.errors import DataError
from poseda.io.demo import demo_lab
from poseda.io.lab.labelling import Labelled, label_recordings
from poseda.io.lab.layout import find_layout
from poseda.io.lab.survey import Layout
from poseda.io.motion import cache
from poseda.io.motion.motions import FileProgress, Motions, read_motions
from poseda.io.motion.settings import ImportSettings, load_settings
from poseda.io.paths import absolute
from poseda.prepare.copies import copy_notes

_PROBLEMS_SHOWN = 10
# A lab this large is swapped for the cache's mapped copy at once, so that it is not held twice.
MAPPED_FROM_BYTES = 16_000_000


def load_lab(location: str | Path, progress: FileProgress | None = None, like: Sequence[Reading] = ()) -> Lab:
    """Open "demo", a folder, a manifest, a label file or one recording. Damaged files are listed in `problems`.

    Files alike to one of `like`, which a model remembers from its own data, are read as it was.
    """
    if location == "demo":
        return demo_lab()
    path = absolute(location)
    layout = find_layout(path, load_settings(path).pattern)
    entry = cache.entry_for(list(layout.files), tuple(like))
    lab = _dataset(layout, _cached_motions(entry, list(layout.files), like, progress))
    return replace(lab, location=str(path), notes=(*lab.notes, *_copy_notes(entry, lab)))


def load_labelling(location: str | Path, progress: FileProgress | None = None) -> tuple[Path, Labelled]:
    """The data's root, and how each recording came by its labels."""
    path = absolute(location)
    layout = find_layout(path, load_settings(path).pattern)
    motions = _cached_motions(cache.entry_for(list(layout.files), ()), list(layout.files), (), progress)
    return layout.root, label_recordings(layout, motions.recordings)


def read_layout(
    layout: Layout, settings: ImportSettings, progress: FileProgress | None = None, like: Sequence[Reading] = ()
) -> Lab:
    """Read with settings that need not have been saved, and so without the cache."""
    return _dataset(layout, read_motions(list(layout.files), settings, like, progress))


def _cached_motions(entry: Path, files: list[Path], like: Sequence[Reading], progress: FileProgress | None) -> Motions:
    """Only motion is cached. Names, corrections and label files are read every time, so they are never stale."""
    cached = cache.fetch(entry)
    # A file may have failed for a passing reason, such as being open in another program.
    if cached and (not cached.problems or read_motions(list(cached.problems), None, like).problems == cached.problems):
        return cached
    motions = read_motions(files, None, like, progress)
    if sum(map(len, motions.recordings.values())) < 2:
        return motions
    cache.store(entry, motions)
    size = sum(recording.positions.nbytes for own in motions.recordings.values() for recording in own)
    if size < MAPPED_FROM_BYTES:
        return motions
    return cache.fetch(entry) or motions


def _copy_notes(entry: Path, lab: Lab) -> list[str]:
    if len(lab.recordings) < 2:
        return []
    filing = [(recording.name, recording.subject, recording.digest) for recording in lab.recordings]
    return cache.remembered_notes(entry, filing, lambda: copy_notes(lab.recordings))


def _dataset(layout: Layout, motions: Motions) -> Lab:
    labelled = label_recordings(layout, motions.recordings)
    damaged = [f"{layout.name_of(file)}: {motions.problems[file]}" for file in layout.files if file in motions.problems]
    problems = (*layout.problems, *damaged, *labelled.problems)
    if not labelled.recordings:
        causes = [*problems, *layout.questions][:_PROBLEMS_SHOWN]
        raise DataError("\n".join([f"Nothing could be read in {layout.root}.", *causes]))
    title = layout.root.name
    if len(labelled.collections) == 1:
        title = next(iter(labelled.collections)) or title
    notes = (*layout.notes, *labelled.notes, *motions.notes)
    questions = (*layout.questions, *labelled.questions)
    return Lab(
        title, str(layout.root), tuple(labelled.recordings), problems, notes, questions=questions, root=layout.root
    )
