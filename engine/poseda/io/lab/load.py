"""From a path to a lab: its layout, then the motion, then the data's labels, then those made in poseda."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from poseda.core.lab import Lab
from poseda.core.reading import Reading
from poseda.core.recording import Recording
from poseda.core.spelling import listed
from poseda.core.text import counted
from poseda.errors import DataError
from poseda.io.demo import demo_lab
from poseda.io.lab.book import LabelBook
from poseda.io.lab.catalogue import ActionTables
from poseda.io.lab.doubts import question_about_names
from poseda.io.lab.imported import Labelled
from poseda.io.lab.layout import find_layout, nothing_read
from poseda.io.lab.tables import folder_of
from poseda.io.motion import cache
from poseda.io.motion.importing import FileProgress, import_files
from poseda.io.motion.settings import load_settings
from poseda.io.paths import absolute
from poseda.prepare.copies import copy_notes
from poseda.prepare.standardise import ImportResult

# A lab this large is swapped for the cache's mapped copy at once, so that it is not held twice.
MAPPED_FROM_BYTES = 16_000_000


def open_lab(location: str | Path, progress: FileProgress | None = None, like: Sequence[Reading] = ()) -> Lab:
    """`load_lab`, with the labels made in poseda."""
    return with_answers(load_lab(location, progress, like))


def load_lab(location: str | Path, progress: FileProgress | None = None, like: Sequence[Reading] = ()) -> Lab:
    """Read the data, with the labels that came with it.

    Args:
        location: "demo", a folder, a manifest, a label file or one recording.
        progress: Called with the files done, and their number.
        like: How a model's data was read. Files that are alike are read the same way.

    Raises:
        OnlyVideos: If there are videos, and no poses yet.
        DataError: If nothing can be read. While something can, damaged files are listed in the lab's `problems`.
    """
    if location == "demo":
        return demo_lab()
    lab, _ = load_labelling(location, progress, like)
    return lab


def load_labelling(
    location: str | Path, progress: FileProgress | None = None, like: Sequence[Reading] = ()
) -> tuple[Lab, Labelled]:
    """`load_lab` of a path, and how each recording came by its labels."""
    path = absolute(location)
    layout = find_layout(path, load_settings(path).pattern)
    entry = cache.entry_for(list(layout.files), tuple(like))
    motions = _cached_motions(entry, list(layout.files), like, progress)
    labelled = Labelled(layout, motions.recordings)
    damaged = [f"{layout.name_of(file)}: {motions.problems[file]}" for file in layout.files if file in motions.problems]
    problems = (*layout.problems, *damaged, *labelled.problems)
    recordings = tuple(labelled.recordings)
    linked = {recording.video.path for recording in recordings if recording.video}
    videos = tuple(video for video in layout.other_videos if video not in linked)
    if not recordings:
        raise nothing_read(layout.root, [*problems, *layout.questions])
    notes = [*layout.notes, *labelled.notes, *motions.notes, *_copy_notes(entry, recordings)]
    if videos:
        names = listed(map(layout.name_of, videos))
        notes.append(f"No poses have been estimated for {counted(len(videos), 'video')}: {names}.")
    lab = Lab(
        labelled.collection or layout.root.name,
        str(path),
        recordings,
        problems,
        tuple(notes),
        questions=tuple(filter(None, [*layout.questions, *labelled.questions, question_about_names(recordings)])),
        root=layout.root,
        videos_without_poses=videos,
        orientations=motions.proposals,
        doubt_about_people=layout.doubt_about_people,
    )
    return lab, labelled


def with_answers(lab: Lab) -> Lab:
    """The lab with its stored labels attached, and its actions under the names that the user gave them."""
    book = LabelBook(lab)
    if book.problems:
        raise DataError("\n".join(book.problems))
    return book.lab


def renames_for(location: str | Path) -> Mapping[str, str]:
    """Today's name for each action that was renamed or merged in this data, by its old name in any spelling."""
    actions = ActionTables(folder_of(str(location)))
    for table in actions.tables:
        table.refresh()
        if table.problem:
            raise DataError(table.problem)
    return actions.catalogue().renames


def _cached_motions(
    entry: Path, files: list[Path], like: Sequence[Reading], progress: FileProgress | None
) -> ImportResult:
    """Only motion is cached. Names, corrections and label files are read every time, so they are never stale."""
    cached = cache.fetch(entry)
    # A file may have failed for a passing reason, such as being open in another program.
    if cached and (not cached.problems or import_files(list(cached.problems), None, like).problems == cached.problems):
        return cached
    motions = import_files(files, None, like, progress)
    recordings = [recording for in_file in motions.recordings.values() for recording in in_file]
    if len(recordings) < 2:
        return motions
    cache.store(entry, motions)
    if sum(recording.positions.nbytes for recording in recordings) < MAPPED_FROM_BYTES:
        return motions
    return cache.fetch(entry) or motions


def _copy_notes(entry: Path, recordings: Sequence[Recording]) -> list[str]:
    if len(recordings) < 2:
        return []
    filing = [(recording.name, recording.subject, recording.digest) for recording in recordings]
    return cache.remembered_notes(entry, filing, lambda: copy_notes(recordings))
