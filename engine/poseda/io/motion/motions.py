"""From files to upright motion in metres. Nothing here knows who or what a file shows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from poseda.core.frames import transformed
from poseda.core.poses import Poses
from poseda.core.reading import Reading, alike, axes_matrix, level_matrix
from poseda.core.recording import Recording, digest_of
from poseda.core.text import counted
from poseda.errors import DataError
from poseda.io.motion.readers import read_files
from poseda.io.motion.settings import METRES_PER_UNIT, ImportSettings, TypeSettings, load_settings
from poseda.prepare.capture import NO_MEMORY, ONLY_2D, Capture, check_size, with_dimensions
from poseda.prepare.naming import Source, complete
from poseda.prepare.orient import describe, likely_scale, orient
from poseda.prepare.paging import Spill, let_go
from poseda.prepare.repair import Repaired, Skeletons, own_names, repair

# Called with the files done, and their number.
FileProgress = Callable[[int, int], None]
_ARRAY = Path("array")


@dataclass(frozen=True, eq=False)
class Motions:
    # A recording has no subject yet. Its name is empty, unless its file holds many.
    recordings: dict[Path, list[Recording]]
    problems: dict[Path, str]
    notes: list[str]


def read_motions(
    files: Sequence[Path],
    settings: ImportSettings | None = None,
    like: Sequence[Reading] = (),
    progress: FileProgress | None = None,
) -> Motions:
    """`settings` replace those saved at or above each file. Files alike to one of `like` are read as it was."""
    saved_for = cache(load_settings)
    sources, problems, spill = [], {}, Spill()
    for done, (file, captures) in enumerate(zip(files, read_files(files), strict=True)):
        if progress:
            progress(done, len(files))
        try:
            if isinstance(captures, DataError):
                raise captures
            answers = (settings or saved_for(file.absolute().parent)).for_file(file)
            sources += [Source(file, replace(own, positions=spill.keep(own.positions)), answers) for own in captures]
            if any(with_dimensions(own).positions.shape[2] == 2 for own in captures):
                del sources[-len(captures) :]
                raise DataError(ONLY_2D)
        except DataError as error:
            problems[file] = str(error)
    motions = _motions(sources, like)
    return replace(motions, problems=problems | motions.problems)


def from_array(
    positions: ArrayLike,
    rate: float,
    joints: str | Sequence[str] | None = None,
    units: str | None = None,
    up: str | None = None,
    like: Sequence[Reading] = (),
) -> Recording:
    """A recording of (frames, joints, 3) numbers, repaired and stood upright as a file would be.

    `joints` is a name for each joint, or a preset such as "smpl". NaN marks what was not tracked.
    """
    try:
        names = None if joints is None or isinstance(joints, str) else _checked_names(joints)
        settings = TypeSettings(units, up, _checked_rate(rate), joints=joints if isinstance(joints, str) else None)
        motions = _motions([Source(_ARRAY, Capture(_checked_copy(positions, names), names), settings)], like)
        if motions.problems:
            raise DataError(motions.problems[_ARRAY])
    except DataError as error:
        raise DataError(f"The array cannot be used: {error}.") from None
    return replace(motions.recordings[_ARRAY][0], name="the array")


def _checked_rate(rate: float) -> float:
    try:
        return float(rate)
    except (TypeError, ValueError):
        raise DataError(f"its rate is {rate!r}, and must be the frames a second") from None


def _checked_names(joints: Sequence[str]) -> tuple[str, ...]:
    if not np.iterable(joints) or not all(isinstance(name, str) for name in joints):
        raise DataError("joints must be a list of names, or the name of a preset")
    return tuple(map(str, joints))


def _checked_copy(positions: ArrayLike, names: tuple[str, ...] | None) -> np.ndarray:
    try:
        array = np.asanyarray(positions)
    except ValueError:
        raise DataError("its frames differ in length; expected numbers of shape (frames, joints, 3)") from None
    if array.ndim == 3 and array.shape[2] == 2:
        raise DataError(ONLY_2D)
    if array.ndim != 3 or array.shape[2] not in (3, 4) or array.dtype.kind not in "fiu":
        raise DataError(f"it holds {array.dtype} of shape {array.shape}; expected numbers of shape (frames, joints, 3)")
    if names is not None and len(names) != array.shape[1]:
        raise DataError(f"it has {array.shape[1]} joints, but {len(names)} joint names are given for it")
    # It is in memory already, so only the joints are limited.
    check_size(1, array.shape[1])
    return np.ma.filled(array[..., :3].astype(np.float32, order="C"), np.nan)


def _motions(sources: list[Source], like: Sequence[Reading]) -> Motions:
    notes = complete(sources, like)
    skeletons: Skeletons = {}
    repaired, problems = {}, {}
    for source in sources:
        try:
            repaired[source] = repair(source.capture, source.settings, skeletons)
            let_go(source.capture.positions)
        except DataError as error:
            problems[source.path] = str(error)
        except MemoryError:
            problems[source.path] = NO_MEMORY
    repaired = {source: motion for source, motion in repaired.items() if source.path not in problems}
    readings: dict[Source, Reading] = {}
    for scale, group in _systems(repaired):
        first, paths = group[0], [source.path for source in group]
        found = orient([repaired[source] for source in group], paths, scale, first.settings, first.like)
        readings |= zip(group, found, strict=True)
        notes += _reading_notes(group, found)
    notes += _repair_notes(list(repaired.values()))
    recordings: dict[Path, list[Recording]] = defaultdict(list)
    sources.clear()
    spill = Spill()
    # One at a time, so that a file's own numbers are freed as soon as they are converted.
    for source in list(repaired):
        try:
            recordings[source.path].append(_recording(source, repaired.pop(source), readings.pop(source), spill))
        except MemoryError:
            problems[source.path] = NO_MEMORY
        source.capture = replace(source.capture, positions=np.zeros((0, 0, 3)))
    return Motions({file: own for file, own in recordings.items() if file not in problems}, problems, notes)


def _systems(repaired: dict[Source, Repaired]) -> list[tuple[float | None, list[Source]]]:
    """The sources that seem to come from one system and have the same settings, with their metres per unit."""
    families: list[tuple[str, ...]] = []
    family_of: dict[tuple[str, ...], tuple[str, ...]] = {}
    groups: dict[tuple[float | None, tuple[object, ...]], list[Source]] = defaultdict(list)
    for source, motion in repaired.items():
        names, settings = own_names(source.capture), source.settings
        if names not in family_of:
            family_of[names] = next((family for family in families if alike(family, names)), names)
            if family_of[names] == names:
                families.append(names)
        answers = (settings.up, settings.mirrored, settings.level, settings.joints)
        scale = likely_scale(motion, settings, source.like)
        groups[scale, (source.suffix, family_of[names], source.capture.up, answers)].append(source)
    return [(scale, group) for (scale, _), group in groups.items()]


def _recording(source: Source, motion: Repaired, reading: Reading, spill: Spill) -> Recording:
    positions = transformed(motion.positions, axes_matrix(reading.up, reading.mirrored, reading.metres_per_unit))
    # Before levelling, which depends a little on the files that it is read with.
    digest = digest_of(positions)
    positions = spill.keep(transformed(positions, level_matrix(reading.tilt).astype(np.float32)))
    let_go(motion.positions)
    roles = sorted((role, name) for role, name in source.settings.roles.items() if name in motion.skeleton.names)
    reading = replace(reading, named=source.settings.joints, roles=tuple(roles))
    if source.joints_guessed:
        reading = replace(reading, guessed=("joints", *reading.guessed))
        if not (source.settings.rate or source.capture.rate):
            reading = replace(reading, guessed=(*reading.guessed, "rate"))
    capture = source.capture
    poses = Poses(positions, motion.rate, motion.skeleton, motion.gaps)
    return Recording(capture.entry, "", poses, digest, reading=reading).with_segments(capture.segments)


def _reading_notes(group: Sequence[Source], readings: Sequence[Reading]) -> list[str]:
    capture, kind, notes = group[0].capture, group[0].suffix + " file", []
    ways: dict[str, list[Source]] = defaultdict(list)
    for source, reading in zip(group, readings, strict=True):
        stated_scale = METRES_PER_UNIT.get(capture.units or "", reading.metres_per_unit)
        if (capture.up, stated_scale) != (reading.up, reading.metres_per_unit):
            ways[describe(reading)].append(source)
    for place, (way, own) in enumerate(sorted(ways.items(), key=lambda item: -len(item[1]))):
        files = f"{counted(len(own), kind)} with {len(readings[0].joints)} joints"
        if place:
            files += f", such as {Path(*own[0].path.parts[-2:]).as_posix()},"
        notes.append(f"{files} read as: {way}.")
    if tilts := [np.degrees(np.arccos(reading.tilt[2])) for reading in readings if reading.tilt]:
        notes.append(f"In {counted(len(tilts), kind)}, a floor tilted by about {np.median(tilts):.0f}° was levelled.")
    return notes


def _repair_notes(motions: list[Repaired]) -> list[str]:
    remarks = Counter(note for motion in motions for note in motion.notes)
    notes = [f"In {counted(count, 'recording')}, {note}." for note, count in remarks.items()]
    if damaged := [motion for motion in motions if motion.filled_frames or motion.gaps]:
        filled = sum(motion.filled_frames for motion in damaged)
        blank = sum(end - start for motion in damaged for start, end in motion.gaps)
        notes.append(
            f"{counted(filled + blank, 'frame')} in {counted(len(damaged), 'recording')} had missing, frozen or "
            f"all-zero joints: {filled} interpolated, {blank} in long gaps that are left blank."
        )
    if len(rates := sorted({motion.rate for motion in motions})) > 1:
        notes.append(f"{len(rates)} frame rates, {rates[0]:g} to {rates[-1]:g} a second: windows are resampled to one.")
    return notes
