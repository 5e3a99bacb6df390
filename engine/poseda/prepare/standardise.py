"""From captures to recordings: named, repaired and upright. Nothing here knows who or what a file shows."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from poseda.core.frames import transformed
from poseda.core.paging import Spill, paged
from poseda.core.poses import Point, Space
from poseda.core.reading import METRES_PER_UNIT, Orientation, Reading, alike, axes_matrix, level_matrix, nearest_axis
from poseda.core.recording import Recording, Video, digest_of
from poseda.core.text import counted
from poseda.errors import DataError
from poseda.prepare.capture import NO_MEMORY, FileCapture, Proposal
from poseda.prepare.naming import name_joints
from poseda.prepare.orient import Posture, Sample, adult_scale, likely_scale, propose_orientations, sample_of
from poseda.prepare.repair import Repaired, Skeletons, repair, with_doubts


@dataclass(frozen=True, eq=False)
class ImportResult:
    """What was read from some files.

    Attributes:
        recordings: Those of each file. They have no subject yet, and no name unless their file holds many.
        problems: Why each of the other files could not be read.
        proposals: What was worked out for each recording and is not yet kept, by `FileCapture.key`.
        kept: The same for the other recordings.
    """

    recordings: dict[Path, list[Recording]]
    problems: dict[Path, str]
    notes: list[str]
    proposals: dict[str, Proposal] = field(default_factory=dict)
    kept: dict[str, Proposal] = field(default_factory=dict)


def standardise(files: list[FileCapture], like: Sequence[Reading]) -> ImportResult:
    """The files' positions are used up. Those alike to one of a model's readings `like` are read as it was."""
    notes = name_joints(files, like)
    skeletons: Skeletons = {}
    repaired: dict[FileCapture, Repaired] = {}
    samples: dict[FileCapture, Sample] = {}
    problems: dict[Path, str] = {}
    for file in paged(files):
        try:
            repaired[file] = repair(file.capture, file.settings, skeletons)
            if file.capture.space == Space.METRES:
                samples[file] = sample_of(repaired[file].poses)
        except DataError as error:
            problems[file.path] = str(error)
        except MemoryError:
            problems[file.path] = NO_MEMORY
    files = [file for file in files if file.path not in problems]
    readings = {file: _reading_of_picture(file, repaired[file]) for file in files if file not in samples}
    if readings:
        notes.append(f"{counted(len(readings), 'recording')} of 2D points: up is the picture's up.")
    for scale, group in _systems({file: samples[file] for file in files if file in samples}):
        found = _readings_of_system(group, [samples[file] for file in group], scale, repaired)
        readings |= zip(group, found, strict=True)
        notes += _orientation_notes(group, found)
    notes += _repair_notes([repaired[file] for file in files])
    proposals = {
        file.key: Proposal(_short_name(file.path), readings[file].orientation, file.guessed_preset)
        for file in files
        if not file.kept and _is_proposed(file, readings[file])
    }
    recordings: dict[Path, list[Recording]] = defaultdict(list)
    spill = Spill()
    for file in files:
        # One at a time, so that a file's numbers are freed as soon as they are converted.
        motion = repaired.pop(file)
        try:
            recordings[file.path].append(_recording(file, motion, readings[file], spill))
        except MemoryError:
            problems[file.path] = NO_MEMORY
        motion.poses.release()
        file.capture = replace(file.capture, positions=np.zeros((0, 0, 3)), confidence=None)
    whole = {path: found for path, found in recordings.items() if path not in problems}
    return ImportResult(whole, problems, notes, proposals, {file.key: file.kept for file in files if file.kept})


def _is_proposed(file: FileCapture, reading: Reading) -> bool:
    """Whether other files could have a say in how it is read: in its preset, or in 3D at least in its floor's tilt."""
    return reading.space == Space.METRES or not file.capture.joints


def _systems(samples: dict[FileCapture, Sample]) -> list[tuple[float | None, list[FileCapture]]]:
    """The files that seem to come from one system and have the same settings, with their metres per unit."""
    families: list[tuple[str, ...]] = []
    family_of: dict[tuple[str, ...], tuple[str, ...]] = {}
    groups: dict[tuple[float | None, tuple[object, ...]], list[FileCapture]] = defaultdict(list)
    for file, sample in samples.items():
        names = file.capture.names
        if names not in family_of:
            family_of[names] = next((family for family in families if alike(family, names)), names)
            if family_of[names] == names:
                families.append(names)
        answers = (file.settings.up, file.settings.mirrored, file.settings.level, file.settings.joints)
        groups[likely_scale(file, sample), (file.suffix, family_of[names], file.capture.up, answers)].append(file)
    return [(scale, group) for (scale, _), group in groups.items()]


def _readings_of_system(
    files: list[FileCapture], samples: list[Sample], scale: float | None, repaired: dict[FileCapture, Repaired]
) -> list[Reading]:
    scale = scale or adult_scale(samples)
    postures = [Posture(sample, scale) for sample in samples]
    longest_axis = nearest_axis(np.mean([posture.extent for posture in postures], axis=0))
    proposed = propose_orientations(files, postures, scale)
    readings = []
    for file, sample, posture, proposal in zip(files, samples, postures, proposed, strict=True):
        orientation = file.kept.orientation if file.kept else proposal
        if orientation.metres_per_unit != scale:
            posture = Posture(sample, orientation.metres_per_unit)
        floor = round(posture.floor(orientation.up), 1) + 0.0
        reading = _reading(file, repaired[file], orientation)
        lying = not posture.is_upright(orientation.up)
        readings.append(replace(reading, floor=floor, lying=lying, longest_axis=longest_axis))
    return readings


def _reading_of_picture(file: FileCapture, motion: Repaired) -> Reading:
    """Nothing is guessed: rows count down from the top, unless the settings or the file say that Y points up."""
    remembered = file.like[0].up if file.like else None
    up = next(axis for axis in (file.settings.up, file.capture.up, remembered, "-y") if axis in ("+y", "-y"))
    return _reading(file, motion, Orientation(1.0, up, bool(file.settings.mirrored)))


def _reading(file: FileCapture, motion: Repaired, orientation: Orientation) -> Reading:
    settings, capture = file.settings, file.capture
    is_oriented_by_body = capture.space == Space.METRES and capture.up is None
    was_guessed = {
        "joints": file.guessed_preset is not None,
        "up": is_oriented_by_body and settings.up is None,
        "mirrored": is_oriented_by_body and settings.mirrored is None,
        "rate": file.guessed_preset is not None and not (settings.rate or capture.rate),
    }
    roles = sorted((role, name) for role, name in settings.roles.items() if name in motion.poses.skeleton.names)
    return Reading(
        file.suffix,
        capture.names,
        orientation.metres_per_unit,
        orientation.up,
        orientation.mirrored,
        motion.poses.rate,
        named=settings.joints,
        roles=tuple(roles),
        tilt=orientation.tilt,
        guessed=tuple(fact for fact, guessed in was_guessed.items() if guessed),
        at_zero=motion.at_zero,
        space=capture.space,
    )


def _recording(file: FileCapture, motion: Repaired, reading: Reading, spill: Spill) -> Recording:
    poses = motion.poses
    if poses.space == Space.PIXELS:
        axes = np.diag([-1.0 if reading.mirrored else 1.0, 1.0, -1.0 if reading.up == "+y" else 1.0])
    else:
        axes = axes_matrix(reading.up, reading.mirrored, reading.metres_per_unit)
    poses = replace(poses, positions=transformed(poses.positions, axes))
    # Before levelling, which depends a little on the files that it is read with, and without placeholders.
    digest = digest_of(poses.without_unseen_joints().positions)
    positions = spill.keep(transformed(poses.positions, level_matrix(reading.tilt).astype(np.float32)))
    capture = file.capture
    video = None
    if capture.video:
        video = Video(Path(os.path.normpath(file.path.parent / capture.video)), poses.start)
    poses = replace(poses, positions=positions)
    if motion.doubted is not None:
        # Last, so that a file has the same digest and axes with and without its confidences.
        poses = with_doubts(poses, motion.doubted)
    recording = Recording(capture.entry, "", poses, digest, video=video, reading=reading, source_id=capture.source_id)
    return recording.with_segments(capture.segments)


def _short_name(path: Path) -> str:
    return Path(*path.parts[-2:]).as_posix()


def describe(reading: Reading) -> str:
    """Such as "mm, +Y up, mirrored"."""
    if reading.space == Space.PIXELS:
        return "2D"
    units = next((name for name, size in METRES_PER_UNIT.items() if size == reading.metres_per_unit), None)
    words = [units or "scaled to an adult", f"{reading.up.upper()} up"]
    if reading.mirrored:
        words.append("mirrored")
    return ", ".join(words)


def _orientation_notes(group: Sequence[FileCapture], readings: Sequence[Reading]) -> list[str]:
    capture = group[0].capture
    kind = group[0].suffix + " file"
    ways: dict[str, list[FileCapture]] = defaultdict(list)
    for file, reading in zip(group, readings, strict=True):
        stated_scale = METRES_PER_UNIT.get(capture.units or "", reading.metres_per_unit)
        if (capture.up, stated_scale) != (reading.up, reading.metres_per_unit):
            ways[describe(reading)].append(file)
    notes = []
    for place, way in enumerate(sorted(ways, key=lambda way: -len(ways[way]))):
        files = f"{counted(len(ways[way]), kind)} with {len(capture.names)} joints"
        if place:
            files += f", such as {_short_name(ways[way][0].path)},"
        notes.append(f"{files} read as: {way}.")
    if tilts := [np.degrees(np.arccos(reading.tilt[2])) for reading in readings if reading.tilt]:
        notes.append(f"In {counted(len(tilts), kind)}, a floor tilted by about {np.median(tilts):.0f}° was levelled.")
    return notes


def _repair_notes(motions: list[Repaired]) -> list[str]:
    remarks = Counter(note for motion in motions for note in motion.notes)
    notes = [f"In {counted(count, 'recording')}, {note}." for note, count in remarks.items()]
    damaged = filled = partial = blank = 0
    for poses in (motion.poses for motion in motions if motion.poses.states is not None or motion.poses.gaps):
        tracked = poses.tracked
        worst = np.zeros(0) if poses.states is None else poses.states.max(axis=1)[tracked]
        damaged += 1
        filled += int((worst == Point.FILLED).sum())
        partial += int((worst == Point.MISSING).sum())
        blank += int((~tracked).sum())
    if damaged:
        out_of_view = f"{partial} with joints out of view, " if partial else ""
        notes.append(
            f"{counted(filled + partial + blank, 'frame')} in {counted(damaged, 'recording')} had missing, frozen or "
            f"all-zero joints: {filled} interpolated, {out_of_view}{blank} in long gaps that are left blank."
        )
    if len(rates := sorted({motion.poses.rate for motion in motions})) > 1:
        notes.append(f"{len(rates)} frame rates, {rates[0]:g} to {rates[-1]:g} a second: windows are resampled to one.")
    return notes
