"""ELAN's own files."""

from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from poseda.core.spelling import clean
from poseda.errors import DataError
from poseda.io.files import replacing
from poseda.io.labels.entries import Entry, LabelFile
from poseda.io.table import first_lines

AUTHOR = "poseda"
_TIER = "action"
_RECORDING_PROPERTY = "poseda.recording"
_MS_PER_SECOND = 1000


def is_own_elan(path: Path) -> bool:
    return any(f'AUTHOR="{AUTHOR}"' in line for line in first_lines(path))


def read_elan(labels: LabelFile) -> None:
    from pympi import Eaf

    try:
        document = Eaf(str(labels.path), suppress_version_warning=True)
        tiers = {tier: document.get_annotation_data_for_tier(tier) for tier in document.get_tier_names()}
    except Exception as error:
        # pympi raises a bare Exception for broken XML, and a KeyError for a missing part.
        raise DataError(f"it cannot be read as an ELAN file: {error}") from error
    recording = dict(document.properties).get(_RECORDING_PROPERTY) or ""
    media = document.media_descriptors[0] if document.media_descriptors else {}
    if origin := int(media.get("TIME_ORIGIN") or 0):
        labels.notes.append(f"has a media offset of {origin / _MS_PER_SECOND:g} s; its times are taken as ELAN shows")
    video = unquote(media.get("MEDIA_URL") or "")
    for tier, annotations in tiers.items():
        participant = clean(document.get_parameters_for_tier(tier).get("PARTICIPANT") or "")
        timed = [annotation[:3] for annotation in annotations if None not in annotation[:2]]
        if len(timed) < len(annotations):
            labels.notes.append(f"has annotations without times in the tier {tier!r}, which are left out")
        for start, end, value in timed:
            seconds = start / _MS_PER_SECOND, end / _MS_PER_SECOND
            entry = Entry(len(labels.entries) + 1, clean(value), *seconds, subject=participant, tier=clean(tier))
            labels.entries.append(entry._replace(file=recording, media=video))


def write_elan(path: Path, recording_name: str, bouts: Iterable[tuple[float, float, str]]) -> None:
    """One tier, from bouts of (start, end, action) in seconds."""
    from pympi import Eaf

    document = Eaf(author=AUTHOR)
    document.rename_tier("default", _TIER)
    document.header.update(MEDIA_FILE="", TIME_UNITS="milliseconds")
    document.properties = [(_RECORDING_PROPERTY, recording_name)]
    for start, end, action in bouts:
        first, last = round(float(start) * _MS_PER_SECOND), round(float(end) * _MS_PER_SECOND)
        if first < last:
            document.add_annotation(_TIER, first, last, action)
    with replacing(path) as scratch:
        document.to_file(str(scratch))
