"""One file read with settings that are not yet saved."""

from dataclasses import dataclass
from pathlib import Path

from poseda.core.frames import spread
from poseda.core.reading import names_given
from poseda.core.recording import Recording
from poseda.errors import DataError
from poseda.io.lab.layout import find_layout
from poseda.io.motion.importing import import_files
from poseda.io.motion.settings import ImportSettings, settings_file_for
from poseda.prepare.naming import fitting_preset

# Axes and units are guessed from several files at once, as they will be when the whole folder loads.
_COMPANIONS, _LARGEST_COMPANION_BYTES = 5, 20_000_000
_POSES = 200


@dataclass(frozen=True, eq=False)
class Preview:
    recording: Recording
    subject: str
    action: str | None
    notes: list[str]
    # A name for each of the file's joints, those never tracked included.
    names: tuple[str, ...]
    # A preset that unnamed joints may follow.
    proposal: str | None


def preview(data: Path, pattern: str, file: Path, settings: ImportSettings) -> Preview:
    identities = find_layout(data, pattern).files
    if file not in identities:
        raise DataError(f"{file.name} does not fit the pattern.")
    others = [other for other in identities if other.suffix == file.suffix and other != file]
    companions = [
        other
        for other in (others[index] for index in spread(len(others), _COMPANIONS))
        if other.is_file()
        and other.stat().st_size < _LARGEST_COMPANION_BYTES
        and settings_file_for(other) == settings_file_for(file)
    ]
    motions = import_files([file, *companions], settings)
    if file in motions.problems:
        raise DataError(f"{file.name}: {motions.problems[file]}")
    recording = motions.recordings[file][0]
    proposal = None
    if not recording.skeleton.is_named:
        proposal, _ = fitting_preset(recording.positions[spread(len(recording), _POSES)])
    reading = recording.reading
    names = names_given(reading.named, reading.joints) if reading else recording.skeleton.names
    return Preview(recording, identities[file].subject, identities[file].action, motions.notes, names, proposal)
