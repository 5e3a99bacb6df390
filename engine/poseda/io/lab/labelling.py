"""Giving each recording its name, its subject and its labels."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path, PurePath

from poseda.core.presets import H36M
from poseda.core.recording import Recording, Video
from poseda.core.spelling import action_spellings, listed, name_key, spellings
from poseda.core.text import counted
from poseda.core.timeline import Interval, Timeline
from poseda.errors import DataError
from poseda.io.lab.survey import Layout
from poseda.io.labels.completeness import with_assumed_review
from poseda.io.labels.segments import Claim, TierQuestion, bouts_of, choose_entries
from poseda.io.names import corrections
from poseda.io.names.corrections import Correction
from poseda.io.names.identity import Identity, h36m_identity
from poseda.io.video.reader import video_beside


@dataclass
class Labelled:
    recordings: list[Recording] = field(default_factory=list)
    # The public dataset of each recording, or an empty text.
    collections: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    # What can be answered in poseda-names.csv, by recording name.
    suggestions: dict[str, str] = field(default_factory=dict)
    tiers: dict[str, list[str]] = field(default_factory=dict)
    # The label files of a recording, or "the file itself", if its name is not what labels it.
    sources: dict[str, str] = field(default_factory=dict)


def label_recordings(layout: Layout, motions: dict[Path, list[Recording]]) -> Labelled:
    result = Labelled()
    named: list[tuple[Recording, Identity, Correction]] = []
    for file in layout.files:
        correction = layout.corrections.get(file, Correction(""))
        for recording in motions.get(file, []):
            identity = _identity(recording, layout.files[file])
            recording = replace(recording, name=recording.name or layout.name_of(file), subject=identity.subject)
            if not recording.video and (video := video_beside(file)):
                recording = replace(recording, video=Video(video, recording.poses.start))
            try:
                recording = _with_claims(recording, layout.claims.get(file, []), correction.tier, layout, result)
            except DataError as error:
                result.problems.append(f"{recording.name}: {error}")
                continue
            result.collections.add(identity.collection)
            named.append((recording, identity, correction))
    scenes = _scenes(named, result.sources)
    for recording, identity, correction in named:
        if recording.name not in result.sources:
            action = correction.action or identity.action
            if action == corrections.UNLABELLED or (not correction.action and name_key(action or "") in scenes):
                action = None
            if action:
                recording = recording.with_segments([(0, len(recording), action)])
            elif identity.suggestion and not correction.action and name_key(identity.suggestion) not in scenes:
                result.suggestions[recording.name] = identity.suggestion
        result.recordings.append(with_assumed_review(recording))
    result.recordings = _respelled(result.recordings)
    result.notes = list(dict.fromkeys(result.notes))
    result.questions += _questions(result)
    return result


def _identity(recording: Recording, identity: Identity) -> Identity:
    if recording.name:
        entry = PurePath(recording.name)
        return h36m_identity(entry) or Identity(entry.parts[0], None)
    if identity.collection == "Human3.6M" and recording.skeleton != H36M:
        return identity._replace(collection="")
    return identity


def _with_claims(recording: Recording, claims: list[Claim], tier: str, layout: Layout, result: Labelled) -> Recording:
    """Raises DataError for a fault in a manifest; another label file's fault only leaves the recording unlabelled."""
    if recording.segments:
        result.sources[recording.name] = "the file itself"
    ruling = [claim for claim in claims if claim.labels.is_manifest and any(entry.action for entry in claim.entries)]
    read: dict[str, tuple[Interval, ...]] = {}
    for claim in claims:
        source, notes = layout.name_of(claim.labels.path), list(claim.labels.notes)
        if ruling and not claim.labels.is_manifest:
            notes = [f"is not read where {layout.name_of(ruling[0].labels.path)} gives labels"]
        elif ruling or not claim.labels.is_manifest:
            read[source] = ()
            try:
                if not claim.labels.is_damaged:
                    chosen = claim._replace(entries=choose_entries(claim, recording.subject, tier, notes))
                    read[source] = bouts_of(chosen, recording, notes)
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
    segments = _agreed(list(read.values()))
    if segments is None:
        result.questions.append(
            f"Which of {listed(read)} labels {recording.name}? They differ, so it is unlabelled. "
            "Move the others out of the folder, or open the one to use."
        )
    return replace(recording, labels=Timeline(segments or ()))


def _agreed(readings: list[tuple[Interval, ...]]) -> tuple[Interval, ...] | None:
    """Several files' segments together, unless they say different things of the same time."""
    unique = {(bout.start, bout.end, name_key(bout.action)): bout for bouts in readings for bout in bouts}
    segments = sorted(unique.values())
    return None if any(later.start < earlier.end for earlier, later in pairwise(segments)) else tuple(segments)


def _scenes(named: list[tuple[Recording, Identity, Correction]], sources: dict[str, str]) -> set[str]:
    """Names such as "assembly", whose recordings prove to hold other actions. They label no recording."""
    actions = {name_key(action) for recording, _, _ in named for action in recording.actions}
    names = {
        name_key(identity.action or identity.suggestion)
        for recording, identity, _ in named
        if recording.name in sources and recording.segments
    }
    return names - actions - {""}


def _respelled(recordings: list[Recording]) -> list[Recording]:
    subjects = spellings(recording.subject for recording in recordings)
    actions = action_spellings(bout.action for recording in recordings for bout in recording.labels.bouts)
    return [
        replace(
            recording,
            subject=subjects[recording.subject],
            labels=recording.labels.renamed(actions),
        )
        for recording in recordings
    ]


def _questions(result: Labelled) -> list[str]:
    questions = []
    if result.suggestions:
        examples = {action: name for name, action in reversed(result.suggestions.items())}
        shown = listed((f"{action!r} in {name}" for action, name in reversed(examples.items())), shown=5)
        questions.append(
            f"Do these name actions: {shown}? Until you say, {counted(len(result.suggestions), 'recording')} "
            "will have no label."
        )
    if result.tiers:
        tiers = listed((tier for own in result.tiers.values() for tier in own), shown=8)
        questions.append(
            f"Which tier or subject gives the actions of {listed(result.tiers)}: {tiers}? "
            "Until you say, their labels are not read."
        )
    return questions
