"""Reading and writing ELAN's .eaf files."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote
from xml.etree import ElementTree

from poseda.core.recording import Recording
from poseda.core.spelling import clean
from poseda.core.timeline import Interval
from poseda.errors import DataError
from poseda.io.files import replacing
from poseda.io.labels.entries import Entry, LabelFile, Medium
from poseda.io.table import first_lines

AUTHOR = "poseda"
_TIER = "action"
_RECORDING_PROPERTY = "poseda.recording"
_MS_PER_SECOND = 1000


def is_exported_elan(path: Path) -> bool:
    return any(f'AUTHOR="{AUTHOR}"' in line for line in first_lines(path))


def read_elan(labels: LabelFile) -> None:
    """Only the media, times and tiers are read, so that no other part of a valid file can stand in the way."""
    try:
        document = ElementTree.parse(labels.path).getroot()
        media = tuple(
            Medium(unquote(medium.get("MEDIA_URL", "")), int(medium.get("TIME_ORIGIN") or 0) / _MS_PER_SECOND)
            for medium in document.iter("MEDIA_DESCRIPTOR")
        )
        spans = _spans(document)
    except (ElementTree.ParseError, LookupError, ValueError, OverflowError) as error:
        raise DataError(f"it cannot be read as an ELAN file: {error}") from error
    recording = document.findtext(f"HEADER/PROPERTY[@NAME='{_RECORDING_PROPERTY}']", "")
    labels.on_video_clock = bool(media) or not recording
    for tier in document.iter("TIER"):
        name = clean(tier.get("TIER_ID", ""))
        participant = clean(tier.get("PARTICIPANT", ""))
        for annotation in tier.iterfind("ANNOTATION/*"):
            span = spans.get(annotation.get("ANNOTATION_ID"))
            if span is None:
                labels.notes.append(f"has annotations without times in the tier {name!r}, which are left out")
                continue
            action = clean(annotation.findtext("ANNOTATION_VALUE", ""))
            entry = Entry(len(labels.entries) + 1, action, *span)
            labels.entries.append(entry._replace(file=recording, media=media, subject=participant, tier=name))


def _spans(document: ElementTree.Element) -> dict[str | None, tuple[float, float]]:
    """The start and end of each annotation that has them, by its id. One that refers to another has that one's."""
    times = {
        slot.get("TIME_SLOT_ID"): int(value) / _MS_PER_SECOND
        for slot in document.iter("TIME_SLOT")
        if (value := slot.get("TIME_VALUE"))
    }
    spans = {}
    for annotation in document.iter("ALIGNABLE_ANNOTATION"):
        start, end = annotation.get("TIME_SLOT_REF1"), annotation.get("TIME_SLOT_REF2")
        if start in times and end in times:
            spans[annotation.get("ANNOTATION_ID")] = times[start], times[end]
    parents = {child.get("ANNOTATION_ID"): child.get("ANNOTATION_REF") for child in document.iter("REF_ANNOTATION")}
    while found := {
        child: spans[parent] for child, parent in parents.items() if parent in spans and child not in spans
    }:
        spans |= found
    return spans


def write_elan(path: Path, recording: Recording, bouts: Iterable[Interval]) -> None:
    """One tier, on the recording's clock, with its video linked so that the two play in step.

    ELAN cannot start a video after the annotations, so one that starts later than the recording is not linked.
    """
    from pympi import Eaf

    document = Eaf(author=AUTHOR)
    document.rename_tier("default", _TIER)
    document.header.update(MEDIA_FILE="", TIME_UNITS="milliseconds")
    document.properties = [(_RECORDING_PROPERTY, recording.name)]
    if recording.video and recording.video.offset >= 0:
        video = recording.video.path.absolute()
        relative = None
        # On Windows, no relative path leads to another drive.
        with suppress(ValueError):
            relative = "./" + quote(Path(os.path.relpath(video, path.absolute().parent)).as_posix())
        kind = "video/mp4" if video.suffix.lower() == ".mp4" else "video/*"
        document.add_linked_file(video.as_uri(), relative, kind, round(recording.video.offset * _MS_PER_SECOND))
    for bout in bouts:
        start, end = round(float(bout.start) * _MS_PER_SECOND), round(float(bout.end) * _MS_PER_SECOND)
        if start < end:
            document.add_annotation(_TIER, start, end, bout.action)
    with replacing(path) as scratch:
        document.to_file(str(scratch))
