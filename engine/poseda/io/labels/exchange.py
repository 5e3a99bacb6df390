"""Label files that the user names: reading one onto a lab, and writing a manifest."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from poseda.core.lab import Lab
from poseda.core.recording import Recording
from poseda.core.spelling import action_spellings, listed
from poseda.core.timeline import Interval, Timeline
from poseda.errors import DataError
from poseda.io.files import keep
from poseda.io.labels.elan import write_elan
from poseda.io.labels.entries import LabelFile, on_clock_of
from poseda.io.labels.formats import read_labels
from poseda.io.labels.matching import Matches, RecordingIndex, main_clock
from poseda.io.labels.segments import Claim, TierQuestion, bouts_of
from poseda.io.paths import absolute, is_file, joined

__all__ = ["manifest_rows", "read_label_file", "write_elan"]

# Enough to give back the same frame at the highest rate.
_DECIMALS = 4


def read_label_file(
    path: str | Path, lab: Lab, tell: Callable[[str], object] = warnings.warn, tier: str = ""
) -> dict[str, tuple[Interval, ...]]:
    """A label file's segments by recording name, with actions spelled as the lab's.

    `tell` gets a sentence for whatever is left out. `tier` answers a TierQuestion, which is the error's cause.
    """
    path = absolute(path)
    try:
        labels = read_labels(path)
        found = _bouts_by_recording(labels, lab, tier)
    except DataError as error:
        raise DataError(f"{path}: {error}") from error
    for note in dict.fromkeys(labels.notes):
        tell(f"{path.name} {note}.")
    # Even if poseda suggested these very rows, they are now the user's answers.
    keep(path)
    spelled = action_spellings((bout.action for bouts in found.values() for bout in bouts), lab.actions)
    return {name: Timeline(bouts).renamed(spelled).bouts for name, bouts in found.items()}


def _bouts_by_recording(labels: LabelFile, lab: Lab, tier: str) -> dict[str, tuple[Interval, ...]]:
    root = lab.root or Path(lab.location).absolute()
    recordings = {joined(root, recording.name): recording for recording in lab.recordings}
    matches = RecordingIndex(root, {file: recording.subject for file, recording in recordings.items()}).match(labels)
    names_a_file = any(entry.file or any(medium.name for medium in entry.media) for entry in labels.entries)
    if len(recordings) == 1 and not names_a_file and len({entry.observation for entry in labels.entries}) == 1:
        matches = Matches({next(iter(recordings)): on_clock_of(main_clock(labels.entries[0]), labels.entries)})
    _check_matches(matches, labels, root, {file: recording.name for file, recording in recordings.items()})
    found = {}
    for file, entries in matches.found.items():
        recording = recordings[file]
        try:
            if bouts := bouts_of(Claim(labels, entries), recording, tier, labels.notes):
                found[recording.name] = bouts
        except TierQuestion:
            raise
        except DataError as error:
            raise DataError(f"for {recording.name}, {error}") from error
    if not found:
        raise DataError("; ".join(["it gives no labels", *(f"it {note}" for note in dict.fromkeys(labels.notes))]))
    return found


def _check_matches(matches: Matches, labels: LabelFile, root: Path, names: dict[Path, str]) -> None:
    """Labels of recordings that are not open get a note. An ambiguous name, or a mistyped one, is an error."""
    for name, files in matches.ambiguous.items():
        fitting = listed([names[file] for file in files])
        raise DataError(f"{name} fits several recordings ({fitting}); give its subject, or its path in a 'file' column")
    missing = [name for name, entries in matches.missing.items() if any(entry.action for entry in entries)]
    if missing and not matches.found:
        raise DataError(f"it labels {listed(missing)}, but the data's recordings are {listed(list(names.values()))}")
    for name in missing:
        is_elsewhere = any(is_file(joined(base, name)) for base in (labels.path.parent, root))
        if labels.is_exact and not is_elsewhere:
            raise DataError(f"line {matches.missing[name][0].line} labels {name}, which is not in the data")
    if missing:
        labels.notes.append(f"also labels {listed(missing)}, which is not in the data")


def manifest_rows(recordings: Iterable[Recording]) -> Iterator[list[object]]:
    """A manifest of the recordings' segments, header first. An unlabelled recording has a row with no action."""
    yield ["file", "subject", "action", "start", "end"]
    for recording in recordings:
        if not recording.segments:
            yield [recording.name, recording.subject, "", "", ""]
        for start, end, action in recording.segments:
            seconds = [round(frame / recording.rate, _DECIMALS) for frame in (start, end)]
            yield [recording.name, recording.subject, action, *seconds]
