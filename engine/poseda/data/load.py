"""From a path to a dataset."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path, PurePath

import numpy as np

from poseda.data import cache, naming
from poseda.data.demo import demo_dataset
from poseda.data.layout import Layout, find_layout
from poseda.data.naming import Identity
from poseda.data.orient import likely_units, orient
from poseda.data.readers import read_captures
from poseda.data.recording import Dataset, Recording, Segment, digest_of
from poseda.data.repair import Repaired, repair
from poseda.data.settings import ImportSettings, load_settings
from poseda.data.skeleton import Skeleton
from poseda.errors import DataError

Progress = Callable[[int, int], None]


@dataclass(frozen=True, eq=False)
class _Item:
    name: str
    file: Path
    identity: Identity
    motion: Repaired
    segments: tuple[Segment, ...]


def load_dataset(location: str | Path, progress: Progress | None = None) -> Dataset:
    """Open "demo", a folder, a manifest or one file. Damaged files are listed in `problems`."""
    if location == "demo":
        return demo_dataset()
    path = Path(os.path.normpath(Path(location).expanduser().absolute()))
    settings = load_settings(path)
    layout = find_layout(path, settings.pattern)
    entry = cache.entry_for(
        [*layout.files, *filter(None, [layout.manifest])], path, settings, layout.notes, layout.problems
    )
    dataset = cache.fetch(entry)
    if dataset is None:
        dataset = replace(read_layout(layout, settings, progress), location=str(path))
        if len(dataset.recordings) > 1:
            cache.store(entry, dataset)
    return dataset


def read_layout(layout: Layout, settings: ImportSettings, progress: Progress | None = None) -> Dataset:
    items, problems = [], list(layout.problems)
    for done, file in enumerate(layout.files):
        if progress:
            progress(done, len(layout.files))
        name = (file.relative_to(layout.root) if file.is_relative_to(layout.root) else file).as_posix()
        try:
            items += _read_file(name, file, layout, settings)
        except DataError as error:
            problems.append(f"{name}: {error}")
    if not items:
        raise DataError("\n".join([f"Nothing could be read in {layout.root}.", *problems[:10]]))
    recordings, notes = _to_recordings(items, settings)
    recordings, copies = _mark_copies(recordings)
    collections = {item.identity.collection for item in items}
    title = (len(collections) == 1 and collections.pop()) or layout.root.name
    return Dataset(title, str(layout.root), tuple(recordings), tuple(problems), (*layout.notes, *notes, *copies))


def _read_file(name: str, file: Path, layout: Layout, settings: ImportSettings) -> list[_Item]:
    if not file.exists():
        raise DataError("it does not exist")
    items = []
    for capture in read_captures(file):
        motion, identity = repair(capture, settings.for_file(file)), layout.files[file]
        if capture.entry:
            entry = PurePath(capture.entry)
            identity = naming.h36m_identity(entry) or Identity(entry.parts[0], None)
        elif identity.collection == "Human3.6M" and capture.up is None:
            identity = identity._replace(collection="")
        segments = capture.segments
        if file in layout.listings and layout.listings[file].rows:
            segments = layout.listings[file].segments(len(motion.positions), motion.rate)
        elif identity.action and not segments:
            segments = (Segment(0, len(motion.positions), identity.action),)
        items.append(_Item(capture.entry or name, file, identity, motion, segments))
    return items


def _to_recordings(items: list[_Item], settings: ImportSettings) -> tuple[list[Recording], list[str]]:
    groups: dict[tuple[str, tuple[str, ...], str | None], list[_Item]] = defaultdict(list)
    for item in items:
        groups[item.file.suffix.lower(), item.motion.skeleton.names, likely_units(item.motion)].append(item)
    subjects = _spellings([item.identity.subject for item in items])
    actions = _spellings([segment.action for item in items for segment in item.segments])
    skeletons: dict[tuple[str, ...], Skeleton] = {}
    recordings, notes = {}, []
    for (suffix, names, _), group in groups.items():
        orientation = orient([item.motion for item in group], settings.for_file(group[0].file))
        if group[0].motion.capture.up is None:
            notes.append(f"{_count(len(group), suffix + ' file')} with {len(names)} joints read as: {orientation}.")
        for item in group:
            positions = orientation.apply(item.motion.positions)
            recordings[item] = Recording(
                item.name,
                subjects[item.identity.subject],
                positions,
                item.motion.rate,
                skeletons.setdefault(names, item.motion.skeleton),
                digest_of(positions),
                tuple(segment._replace(action=actions[segment.action]) for segment in item.segments),
                item.motion.gaps,
            )
    return [recordings[item] for item in items], notes + _repair_notes(items)


def _spellings(names: list[str]) -> dict[str, str]:
    """Map "Walk" and "walk" to whichever is commoner."""
    commonest = {name.casefold(): name for name, _ in reversed(Counter(names).most_common())}
    return {name: commonest[name.casefold()] for name in names}


def _repair_notes(items: list[_Item]) -> list[str]:
    remarks = Counter(note for item in items for note in item.motion.notes)
    notes = [f"In {_count(count, 'recording')}, {note}." for note, count in remarks.items()]
    if filled := [item.motion.filled_frames for item in items if item.motion.filled_frames]:
        lost = sum(end - start for item in items for start, end in item.motion.gaps)
        notes.append(
            f"{_count(sum(filled), 'frame')} in {_count(len(filled), 'recording')} had missing or all-zero joints: "
            f"{sum(filled) - lost} interpolated, {lost} in long gaps that windows avoid."
        )
    if len(rates := sorted({item.motion.rate for item in items})) > 1:
        notes.append(f"{len(rates)} frame rates, {rates[0]:g} to {rates[-1]:g} a second: windows are resampled to one.")
    return notes


def _mark_copies(recordings: list[Recording]) -> tuple[list[Recording], list[str]]:
    """Give copies one digest, even if they were saved with other rounding."""
    marked, notes = list(recordings), []
    order = sorted(range(len(marked)), key=lambda index: (marked[index].positions.shape, _signature(marked[index])))
    for first, second in pairwise(order):
        one, other = marked[first], marked[second]
        if one.positions.shape == other.positions.shape and np.abs(one.positions - other.positions).max() < 0.002:
            marked[second] = replace(other, digest=one.digest)
            notes.append(f"{other.name} is a copy of {one.name}: a run uses only one of them, the target's first.")
    return marked, notes


def _signature(recording: Recording) -> float:
    return float(recording.positions[:: max(1, len(recording) // 50)].std(dtype=float))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
