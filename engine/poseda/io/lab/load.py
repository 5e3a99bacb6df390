"""From a path to a lab: its layout, then the motion, then the data's labels, then those made in poseda."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path, PurePath

from poseda.core.lab import Lab
from poseda.core.presets import H36M
from poseda.core.reading import Reading
from poseda.core.recording import Recording, Video
from poseda.core.spelling import action_spellings, listed, name_key, spellings
from poseda.core.text import counted
from poseda.core.timeline import Interval, Timeline
from poseda.errors import DataError
from poseda.io.demo import demo_lab
from poseda.io.lab.book import LabelBook
from poseda.io.lab.catalogue import ActionTables
from poseda.io.lab.conventions import H36M_NAME, h36m_identity
from poseda.io.lab.corrections import YES, Correction
from poseda.io.lab.doubts import doubted_by_the_data, question_about_names
from poseda.io.lab.layout import Layout, OnlyVideos, find_layout
from poseda.io.lab.names import Identity, person_key
from poseda.io.lab.tables import folder_of
from poseda.io.labels.completeness import completeness_notes, with_assumed_review, with_stated_review
from poseda.io.labels.segments import TierQuestion, bouts_of, choose_entries
from poseda.io.motion import cache
from poseda.io.motion.importing import FileProgress, import_files
from poseda.io.motion.settings import load_settings
from poseda.io.paths import absolute
from poseda.prepare.copies import copy_notes
from poseda.prepare.standardise import ImportResult

__all__ = ["OnlyVideos", "label_recordings", "load_lab", "load_labelling", "open_lab", "renames_for", "with_answers"]

_CAUSES_SHOWN = 10
# A lab this large is swapped for the cache's mapped copy at once, so that it is not held twice.
MAPPED_FROM_BYTES = 16_000_000


@dataclass
class Labelled:
    """A layout's recordings with the data's labels, and how they came by them.

    Attributes:
        files: Each recording's file, by name.
        sources: By recording, its label files or "the file itself", if its name is not what labels it.
        tiers: By recording, the tiers among which the user must choose.
        collections: The public dataset of each recording, or an empty text.
    """

    layout: Layout
    recordings: list[Recording] = field(default_factory=list)
    files: dict[str, Path] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    tiers: dict[str, list[str]] = field(default_factory=dict)
    collections: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)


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
    labelled = label_recordings(layout, motions.recordings)
    damaged = [f"{layout.name_of(file)}: {motions.problems[file]}" for file in layout.files if file in motions.problems]
    problems = (*layout.problems, *damaged, *labelled.problems)
    recordings = tuple(labelled.recordings)
    linked = {recording.video.path for recording in recordings if recording.video}
    videos = tuple(video for video in layout.other_videos if video not in linked)
    if not recordings:
        causes = [*problems, *layout.questions][:_CAUSES_SHOWN]
        raise DataError("\n".join([f"Nothing could be read in {layout.root}.", *causes]))
    notes = [*layout.notes, *labelled.notes, *motions.notes, *_copy_notes(entry, recordings)]
    if videos:
        names = listed(map(layout.name_of, videos))
        notes.append(f"No poses have been estimated for {counted(len(videos), 'video')}: {names}.")
    collection = labelled.collections.copy().pop() if len(labelled.collections) == 1 else ""
    lab = Lab(
        collection or layout.root.name,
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


def label_recordings(layout: Layout, motions: Mapping[Path, list[Recording]]) -> Labelled:
    """Give the recordings of each file their name, person, video and the data's labels."""
    result = Labelled(layout)
    recordings = []
    identities = {}
    for file in layout.files:
        for motion in motions.get(file, []):
            identity = _identity_of(motion, layout.files[file])
            recordings.append(recording := _filed(motion, file, identity, layout))
            identities[recording.name] = identity
            result.files[recording.name] = file
    offsets = _video_offsets(layout, recordings)
    for recording in recordings:
        try:
            result.recordings.append(_with_label_files(recording, offsets.get(recording.name), result))
            result.collections.add(identities[recording.name].collection)
        except DataError as error:
            result.problems.append(f"{recording.name}: {error}")
    _label_by_names(result, identities)
    _settle_completeness(result)
    _respell(result)
    result.notes = list(dict.fromkeys(result.notes))
    if result.tiers:
        tiers = listed((tier for choices in result.tiers.values() for tier in choices), shown=8)
        result.questions.append(
            f"Which tier or subject gives the actions of {listed(result.tiers)}: {tiers}? "
            "Until you say, their labels are not read."
        )
    return result


def _identity_of(motion: Recording, of_file: Identity) -> Identity:
    if motion.name:
        # One of many in its file, such as "S1/Walking".
        entry = PurePath(motion.name)
        return h36m_identity(entry) or Identity(entry.parts[0])
    if of_file.collection == H36M_NAME and motion.skeleton != H36M:
        return of_file._replace(collection="")
    return of_file


def _filed(motion: Recording, file: Path, identity: Identity, layout: Layout) -> Recording:
    video = motion.video
    if file in layout.videos and not (video and video.path.exists()):
        video = Video(layout.videos[file], motion.poses.start)
    name = motion.name or layout.name_of(file)
    return replace(
        motion, name=name, subject=identity.subject, session=identity.session, group=identity.group, video=video
    )


def _video_offsets(layout: Layout, recordings: Sequence[Recording]) -> dict[str, float]:
    """As the user has set them, if a label file needs them to place its labels."""
    filmed = tuple(recording for recording in recordings if recording.video)
    if not filmed or not any(claim.labels.on_video_clock for claims in layout.claims.values() for claim in claims):
        return {}
    book = LabelBook(Lab("", str(layout.root), filmed))
    return {recording.name: recording.video.offset for recording in book.lab.recordings if recording.video}


def _with_label_files(recording: Recording, video_offset: float | None, result: Labelled) -> Recording:
    """Raises DataError for a fault in a manifest; another label file's fault only leaves the recording unlabelled."""
    layout = result.layout
    file = result.files[recording.name]
    claims = layout.claims.get(file, [])
    tier = layout.corrections.get(file, Correction("")).tier
    if recording.labels:
        result.sources[recording.name] = "the file itself"
    placed = recording
    if recording.video and video_offset is not None:
        placed = replace(recording, video=recording.video._replace(offset=video_offset))
    ruling = [claim for claim in claims if claim.labels.is_manifest and any(entry.action for entry in claim.entries)]
    read: dict[str, tuple[Interval, ...]] = {}
    for claim in claims:
        source = layout.name_of(claim.labels.path)
        notes = list(claim.labels.notes)
        if ruling and not claim.labels.is_manifest:
            notes = [f"is not read where {layout.name_of(ruling[0].labels.path)} gives labels"]
        elif ruling or not claim.labels.is_manifest:
            read[source] = ()
            if claim.labels.on_video_clock:
                recording = replace(recording, labelled_at_offset=video_offset)
            try:
                if not claim.labels.is_damaged:
                    chosen = claim._replace(entries=choose_entries(claim, recording.subject, tier, notes))
                    read[source] = bouts_of(chosen, placed, notes)
            except TierQuestion as question:
                result.tiers[recording.name] = list(question.tiers)
            except DataError as error:
                if claim.labels.is_manifest:
                    raise DataError(f"in {source}, {error}") from error
                result.problems.append(f"{source}, for {recording.name}: {error}")
        result.notes += [f"{source} {note}." for note in notes]
    if not read:
        return recording
    result.sources[recording.name] = ", ".join(read)
    unique = {(bout.start, bout.end, name_key(bout.action)): bout for bouts in read.values() for bout in bouts}
    bouts = tuple(sorted(unique.values()))
    if any(later.start < earlier.end for earlier, later in pairwise(bouts)):
        result.questions.append(
            f"Which of {listed(read)} labels {recording.name}? They differ, so it is unlabelled. "
            "Move the others out of the folder, or open the one to use."
        )
        bouts = ()
    return replace(recording, labels=Timeline(bouts))


def _label_by_names(result: Labelled, identities: Mapping[str, Identity]) -> None:
    """Label the recordings that no label file does, unless their names are in doubt."""
    claims = [claim for of_file in result.layout.claims.values() for claim in of_file]
    # A coder's file counts even while its labels wait for an answer.
    has_timed_labels = any(claim.labels.on_video_clock for claim in claims) or any(
        (first, last) != (0, len(recording)) for recording in result.recordings for first, last, _ in recording.segments
    )
    recordings = [
        recording if recording.name in result.sources else _with_name_as_label(recording, identities[recording.name])
        for recording in result.recordings
    ]
    doubted = doubted_by_the_data(recordings, has_timed_labels)
    result.recordings = [item.without_labels() if item.name in doubted else item for item in recordings]


def _with_name_as_label(recording: Recording, identity: Identity) -> Recording:
    if identity.action:
        recording = recording.with_segments([(0, len(recording), identity.action)])
    if identity.is_confirmed:
        return recording
    return replace(recording, proposed_action=identity.action or identity.suggestion)


def _settle_completeness(result: Labelled) -> None:
    assumed = []
    for index, recording in enumerate(result.recordings):
        correction = result.layout.corrections.get(result.files[recording.name])
        if correction and correction.complete:
            result.recordings[index] = with_stated_review(recording, correction.complete == YES)
        else:
            result.recordings[index] = with_assumed_review(recording)
            assumed.append(result.recordings[index])
    result.notes += completeness_notes(assumed)


def _respell(result: Labelled) -> None:
    """With one spelling for each person, session, group and action."""
    recordings = result.recordings
    subjects = spellings((recording.subject for recording in recordings), key=person_key)
    sessions = spellings(recording.session for recording in recordings)
    groups = spellings(recording.group for recording in recordings)
    actions = action_spellings(bout.action for recording in recordings for bout in recording.labels.bouts)
    result.recordings = [
        replace(
            recording,
            subject=subjects[recording.subject],
            session=sessions[recording.session],
            group=groups[recording.group],
            labels=recording.labels.renamed(actions),
        )
        for recording in recordings
    ]
