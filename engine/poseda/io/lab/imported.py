"""Giving the motion of a layout's files their people, their videos and the labels that came with the data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path, PurePath

from poseda.core.lab import Lab
from poseda.core.presets import H36M
from poseda.core.recording import Recording, Video
from poseda.core.spelling import action_spellings, listed, name_key, spellings
from poseda.core.timeline import Interval, Timeline
from poseda.errors import DataError
from poseda.io.lab.book import LabelBook
from poseda.io.lab.conventions import H36M_NAME, h36m_identity
from poseda.io.lab.corrections import YES
from poseda.io.lab.doubts import doubted_by_the_data
from poseda.io.lab.layout import Layout
from poseda.io.lab.names import Identity, person_key
from poseda.io.labels.completeness import completeness_notes, with_assumed_review, with_stated_review
from poseda.io.labels.segments import Claim, TierQuestion, bouts_of


class Labelled:
    """A layout's recordings with the data's labels, and how they came by them.

    Args:
        motions: What was read from each of the layout's files.

    Attributes:
        recordings: All but those for which a manifest has a faulty row.
        files: Each recording's file, by name.
        sources: By recording, its label files or "the file itself", if its name is not what labels it.
        tiers: By recording, the tiers among which the user must choose.
    """

    def __init__(self, layout: Layout, motions: Mapping[Path, list[Recording]]) -> None:
        self._layout = layout
        self._identities: dict[str, Identity] = {}
        self.files: dict[str, Path] = {}
        self.sources: dict[str, str] = {}
        self.tiers: dict[str, list[str]] = {}
        self.notes: list[str] = []
        self.problems: list[str] = []
        self.questions: list[str] = []
        recordings = [self._filed(motion, file) for file in layout.files for motion in motions.get(file, [])]
        recordings = self._with_label_files(recordings)
        recordings = self._with_names_as_labels(recordings)
        recordings = self._with_completeness(recordings)
        self.recordings = _respelled(recordings)
        if self.tiers:
            tiers = listed((tier for choices in self.tiers.values() for tier in choices), shown=8)
            self.questions.append(
                f"Which tier or subject gives the actions of {listed(self.tiers)}: {tiers}? "
                "Until you say, their labels are not read."
            )

    @property
    def collection(self) -> str:
        """The public dataset, if all of the recordings are from one."""
        collections = {self._identities[recording.name].collection for recording in self.recordings}
        return collections.pop() if len(collections) == 1 else ""

    def _filed(self, motion: Recording, file: Path) -> Recording:
        """With its name, person, session, group and video."""
        name = motion.name or self._layout.name_of(file)
        identity = self._identities[name] = _identity_of(motion, self._layout.files[file])
        self.files[name] = file
        video = motion.video
        if file in self._layout.videos and not (video and video.path.exists()):
            video = Video(self._layout.videos[file], motion.poses.start)
        return replace(
            motion, name=name, subject=identity.subject, session=identity.session, group=identity.group, video=video
        )

    @property
    def _has_labels_made_on_video(self) -> bool:
        return any(claim.labels.on_video_clock for claims in self._layout.claims.values() for claim in claims)

    def _with_label_files(self, recordings: Sequence[Recording]) -> list[Recording]:
        offsets = _video_offsets(self._layout.root, recordings) if self._has_labels_made_on_video else {}
        labelled = []
        for recording in recordings:
            try:
                labelled.append(self._with_claims(recording, offsets.get(recording.name)))
            except DataError as error:
                self.problems.append(f"{recording.name}: {error}")
        return labelled

    def _with_claims(self, recording: Recording, video_offset: float | None) -> Recording:
        """Raises DataError for a fault in a manifest. Another label file's only leaves the recording unlabelled."""
        claims = self._claims_in_force(self.files[recording.name])
        if not claims:
            if recording.labels:
                self.sources[recording.name] = "the file itself"
            return recording
        placed = recording
        if recording.video and video_offset is not None:
            placed = replace(recording, video=recording.video._replace(offset=video_offset))
        read = [bout for claim in claims for bout in self._bouts_of(claim, placed)]
        sources = list(dict.fromkeys(self._layout.name_of(claim.labels.path) for claim in claims))
        self.sources[recording.name] = ", ".join(sources)
        # Several files may agree, or label different parts.
        bouts = sorted({(bout.start, bout.end, name_key(bout.action)): bout for bout in read}.values())
        if any(later.start < earlier.end for earlier, later in pairwise(bouts)):
            self.questions.append(
                f"Which of {listed(sources)} labels {recording.name}? They differ, so it is unlabelled. "
                "Move the others out of the folder, or open the one to use."
            )
            bouts = []
        if any(claim.labels.on_video_clock for claim in claims):
            recording = replace(recording, labelled_at_offset=video_offset)
        return replace(recording, labels=Timeline(tuple(bouts)))

    def _claims_in_force(self, file: Path) -> list[Claim]:
        """Those of the manifests if one of them labels the file, and otherwise those of the other label files."""
        claims = self._layout.claims.get(file, [])
        manifests = [claim for claim in claims if claim.labels.is_manifest]
        others = [claim for claim in claims if not claim.labels.is_manifest]
        labelling = next((claim for claim in manifests if any(entry.action for entry in claim.entries)), None)
        for claim in manifests if labelling else claims:
            self._note(claim, claim.labels.notes)
        if labelling is None:
            return others
        for claim in others:
            self._note(claim, [f"is not read where {self._layout.name_of(labelling.labels.path)} gives labels"])
        return manifests

    def _bouts_of(self, claim: Claim, recording: Recording) -> tuple[Interval, ...]:
        if claim.labels.is_damaged:
            return ()
        source = self._layout.name_of(claim.labels.path)
        tier = self._layout.correction_of(self.files[recording.name]).tier
        notes: list[str] = []
        try:
            return bouts_of(claim, recording, tier, notes)
        except TierQuestion as question:
            self.tiers[recording.name] = list(question.tiers)
        except DataError as error:
            if claim.labels.is_manifest:
                raise DataError(f"in {source}, {error}") from error
            self.problems.append(f"{source}, for {recording.name}: {error}")
        finally:
            self._note(claim, notes)
        return ()

    def _note(self, claim: Claim, notes: Sequence[str]) -> None:
        """Each note is made once, however many recordings the label file is for."""
        for note in notes:
            sentence = f"{self._layout.name_of(claim.labels.path)} {note}."
            if sentence not in self.notes:
                self.notes.append(sentence)

    def _with_names_as_labels(self, recordings: Sequence[Recording]) -> list[Recording]:
        """A recording that no label file is for gets its name's action, unless that name is in doubt."""
        # A coder's file counts even while its labels wait for an answer.
        has_timed_labels = self._has_labels_made_on_video or any(
            (first, last) != (0, len(recording)) for recording in recordings for first, last, _ in recording.segments
        )
        named = [
            recording if recording.name in self.sources else _with_name(recording, self._identities[recording.name])
            for recording in recordings
        ]
        doubted = doubted_by_the_data(named, has_timed_labels)
        return [recording.without_labels() if recording.name in doubted else recording for recording in named]

    def _with_completeness(self, recordings: Sequence[Recording]) -> list[Recording]:
        settled = []
        assumed = []
        for recording in recordings:
            if complete := self._layout.correction_of(self.files[recording.name]).complete:
                settled.append(with_stated_review(recording, complete == YES))
            else:
                settled.append(with_assumed_review(recording))
                assumed.append(settled[-1])
        self.notes += completeness_notes(assumed)
        return settled


def _identity_of(motion: Recording, of_file: Identity) -> Identity:
    if motion.name:
        # One of many in its file, such as "S1/Walking".
        entry = PurePath(motion.name)
        return h36m_identity(entry) or Identity(entry.parts[0])
    if of_file.collection == H36M_NAME and motion.skeleton != H36M:
        return of_file._replace(collection="")
    return of_file


def _video_offsets(root: Path, recordings: Sequence[Recording]) -> dict[str, float]:
    """Of the recordings that have a video, by name, as the user has set them."""
    filmed = tuple(recording for recording in recordings if recording.video)
    book = LabelBook(Lab("", str(root), filmed))
    return {recording.name: recording.video.offset for recording in book.lab.recordings if recording.video}


def _with_name(recording: Recording, identity: Identity) -> Recording:
    if identity.action:
        recording = recording.with_segments([(0, len(recording), identity.action)])
    if identity.is_confirmed:
        return recording
    return replace(recording, proposed_action=identity.action or identity.suggestion)


def _respelled(recordings: Sequence[Recording]) -> list[Recording]:
    """With one spelling for each person, session, group and action."""
    subjects = spellings((recording.subject for recording in recordings), key=person_key)
    sessions = spellings(recording.session for recording in recordings)
    groups = spellings(recording.group for recording in recordings)
    actions = action_spellings(bout.action for recording in recordings for bout in recording.labels.bouts)
    return [
        replace(
            recording,
            subject=subjects[recording.subject],
            session=sessions[recording.session],
            group=groups[recording.group],
            labels=recording.labels.renamed(actions),
        )
        for recording in recordings
    ]
