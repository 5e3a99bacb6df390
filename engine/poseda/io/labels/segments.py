"""From what label files say of one recording to its segments: one action at a time."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from poseda.core.frames import runs_of
from poseda.core.spelling import folded, name_key
from poseda.core.timeline import Interval, Origin
from poseda.errors import DataError
from poseda.io.labels.entries import Entry, LabelFile
from poseda.io.labels.matching import is_same_person
from poseda.io.names.words import is_person

# A coder presses the next key a little before releasing the last.
_SLACK_SECONDS = 0.5
_MOST_OVERLAP = 0.25  # of the labelled time
_ACTION_TIER = re.compile(r"(actions?|activit(y|ies)|behaviou?rs?|labels?)")
_REMARK_TIER = re.compile(r"(comments?|notes?|remarks?|speech|transcript(ion)?|sync)")


class Claim(NamedTuple):
    """What one label file says of one recording."""

    labels: LabelFile
    entries: list[Entry]


class TierQuestion(DataError):
    """Several tiers, categories or subjects could give the actions."""

    def __init__(self, tiers: Sequence[str]) -> None:
        super().__init__(f"it labels several things at once ({', '.join(tiers)}), and poseda takes one at a time")
        self.tiers = tiers


def choose_entries(claim: Claim, subject: str, tier: str, notes: list[str]) -> list[Entry]:
    """The spans that give this subject's actions. `tier` is the user's choice, if any."""
    entries = _with_tiers_as_actions(claim.entries)
    if any(not entry.action for entry in entries) and not claim.labels.is_exact:
        notes.append("has spans without a label, which are left out")
    entries = [entry for entry in entries if entry.action]
    if points := sorted({entry.action for entry in entries if entry.start == entry.end}):
        notes.append(f"has point events ({', '.join(points[:5])}), which last no time and are left out")
    entries = [entry for entry in entries if entry.start != entry.end]
    if claim.labels.is_exact:
        return entries
    for field in ("subject", "tier"):
        groups: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            groups[getattr(entry, field)].append(entry)
        kept = _choose_people(groups, subject, tier) if field == "subject" else _choose_tiers(groups, subject, tier)
        if unread := [name or f"no {field}" for name in groups if name not in kept]:
            notes.append(f"also labels {', '.join(unread)}, which is not read for {subject}")
        entries = [entry for name in kept for entry in groups[name]]
    return entries


def _with_tiers_as_actions(entries: list[Entry]) -> list[Entry]:
    """Some coders give each action a tier of its own, and leave the annotations empty."""
    if any(entry.action for entry in entries):
        return entries
    return [entry._replace(action=entry.tier, tier="") for entry in entries]


def _choose_people(groups: dict[str, list[Entry]], subject: str, chosen: str) -> list[str]:
    people = [name for name in groups if name]
    if len(people) < 2:
        return list(groups)
    for wanted in (chosen, subject):
        if own := [name for name in people if is_same_person(name, wanted)]:
            return own
    raise TierQuestion(people)


def _choose_tiers(groups: dict[str, list[Entry]], subject: str, chosen: str) -> list[str]:
    if own := [name for name in groups if chosen and folded(name) == folded(chosen)]:
        return own
    if len(groups) < 2:
        return list(groups)
    if own := [name for name in groups if is_same_person(name, subject)]:
        return own
    tiers = [name for name in groups if not _REMARK_TIER.fullmatch(folded(name))]
    if sum(map(is_person, tiers)) < 2 and not _are_concurrent([groups[name] for name in tiers]):
        return tiers
    if len(named := [name for name in tiers if _ACTION_TIER.fullmatch(folded(name))]) == 1:
        return named
    raise TierQuestion([name for name in tiers if name])


def _are_concurrent(tiers: list[list[Entry]]) -> bool:
    spans = sorted((entry.start, entry.end, index) for index, tier in enumerate(tiers) for entry in tier)
    ends = [-math.inf] * len(tiers)
    for start, end, index in spans:
        overlap = min(end, max(ends[:index] + ends[index + 1 :], default=-math.inf)) - start
        if overlap > min(_SLACK_SECONDS, (end - start) / 2):
            return True
        ends[index] = max(ends[index], end)
    return False


def exact_segments(entries: list[Entry], frames: int, rate: float) -> tuple[Interval, ...]:
    found = []
    for entry in entries:
        first, last = _frames_of(entry, frames, rate)
        if not 0 <= first < min(last, frames) or last > frames + rate:
            raise DataError(
                f"line {entry.line} does not lie within its {frames / rate:.1f} s ({frames} frames); "
                "start and end are seconds, start_frame and end_frame are frames"
            )
        found.append((Interval(round(first), min(round(last), frames), entry.action), entry.line))
    found = sorted(item for item in found if item[0].start < item[0].end)
    for (earlier, earlier_line), (later, later_line) in pairwise(found):
        if later.start < earlier.end and later != earlier:
            raise DataError(f"lines {earlier_line} and {later_line} overlap")
    return tuple(dict.fromkeys(segment for segment, _ in found))


def coded_segments(entries: list[Entry], frames: int, rate: float, notes: list[str]) -> tuple[Interval, ...]:
    """Labels made on a video, which may be longer than the recording, by a coder whose spans may overlap."""
    spans = []
    for entry in entries:
        first, last = _frames_of(entry, frames, rate)
        if last < first < frames:
            raise DataError(f"line {entry.line} ends before it starts")
        if first < frames and last > 0:
            spans.append(Interval(max(round(first), 0), min(round(last), frames), entry.action))
    if 2 * len(spans) < len(entries):
        raise DataError(f"most of its labels lie beyond the recording's {frames / rate:.1f} s; times must be seconds")
    if any(_frames_of(entry, frames, rate)[1] > frames + rate for entry in entries) or len(spans) < len(entries):
        notes.append("has labels beyond the end of a recording, which are cut off there")
    spans = _trimmed(_merged(sorted(spans)), round(_SLACK_SECONDS * rate))
    depth = np.zeros(frames, int)
    for span in spans:
        depth[int(span.start) : int(span.end)] += 1
    if (depth > 1).any():
        start = int((depth > 1).argmax())
        rivals = " and ".join(repr(span.action) for span in spans if span.start <= start < span.end)
        if (depth > 1).sum() > _MOST_OVERLAP * (depth > 0).sum():
            raise DataError(f"many of its labels overlap, first {rivals} at {start / rate:.1f} s; keep one at a time")
        notes.append(f"has labels that overlap, such as {rivals} at {start / rate:.1f} s: that time is unlabelled")
    pieces = [
        Interval(span.start + first, span.start + last, span.action)
        for span in spans
        for first, last in runs_of(depth[int(span.start) : int(span.end)] == 1)
    ]
    return tuple(sorted(pieces))


def _frames_of(entry: Entry, frames: int, rate: float) -> tuple[float, float]:
    scale = 1 if entry.in_frames else rate
    first = 0 if math.isnan(entry.start) else entry.start * scale
    return first, frames if math.isnan(entry.end) else entry.end * scale


def _merged(spans: list[Interval]) -> list[Interval]:
    """Spans of one action that overlap are one bout; those that only touch are two."""
    by_action: dict[str, list[Interval]] = defaultdict(list)
    for span in spans:
        own = by_action[name_key(span.action)]
        if own and span.start < own[-1].end:
            own[-1] = own[-1]._replace(end=max(own[-1].end, span.end))
        else:
            own.append(span)
    return sorted(span for own in by_action.values() for span in own)


def _trimmed(spans: list[Interval], slack: int) -> list[Interval]:
    """A span that runs slightly into the next one ends where that begins."""
    trimmed = list(spans)
    for index, (earlier, later) in enumerate(pairwise(spans)):
        if earlier.start < later.start < earlier.end < later.end and earlier.end - later.start <= slack:
            trimmed[index] = earlier._replace(end=later.start)
    return trimmed


def segments_of(claim: Claim, frames: int, rate: float, notes: list[str]) -> tuple[Interval, ...]:
    """For a claim whose entries were chosen."""
    if claim.labels.is_exact:
        in_frames = exact_segments(claim.entries, frames, rate)
    else:
        in_frames = coded_segments(claim.entries, frames, rate, notes)
    return tuple(Interval(span.start / rate, span.end / rate, span.action, Origin.IMPORTED) for span in in_frames)
