"""From what label files say of one recording to its bouts: one action at a time."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from poseda.core.frames import runs_of
from poseda.core.recording import Recording
from poseda.core.spelling import folded, name_key
from poseda.core.timeline import Interval, Origin, erased, painted
from poseda.errors import DataError
from poseda.io.lab.names import is_person
from poseda.io.labels.entries import Entry, LabelFile
from poseda.io.labels.matching import is_same_person

# A coder presses the next key a little before releasing the last.
_SLACK_SECONDS = 0.5
_OVERRUN_SECONDS = 1.0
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


def bouts_of(claim: Claim, recording: Recording, tier: str, notes: list[str]) -> tuple[Interval, ...]:
    """What a claim says of a recording, as a layer on its frames.

    Args:
        tier: The tier, category or subject that the user has chosen, if any.
        notes: Gets the end of a sentence for whatever is moved or left out.

    Raises:
        TierQuestion: If the user must choose.
        DataError: If the labels cannot be this recording's.
    """
    entries = _chosen_entries(claim, recording.subject, tier, notes)
    delay = 0.0
    if claim.labels.on_video_clock:
        delay = recording.video.offset if recording.video else recording.poses.start
    if delay:
        notes.append(
            "has a video's times, which are moved to each recording by the time at which it starts in its video"
        )
    spans = [(entry.line, _span_of(entry, recording, delay)) for entry in entries]
    if claim.labels.is_exact:
        return _exact_bouts(spans, recording)
    if delay > 0 and spans and all(span.end <= 0 for _, span in spans):
        raise DataError(
            f"its labels all end before the recording starts, {delay:.1f} s into its video; if they count from the "
            "recording's first frame, set the video's offset to 0, or list them in a table with a 'file' column"
        )
    # A trial may be a small part of its video. Elsewhere, so many late labels mean that the unit is wrong.
    late = sum(span.start >= recording.seconds for _, span in spans)
    if 2 * late > len(spans) and (late == len(spans) or not claim.labels.on_video_clock):
        raise DataError(
            f"most of its labels lie beyond the recording's {recording.seconds:.1f} s; times must be seconds"
        )
    return _coded_bouts(spans, recording, notes)


def _chosen_entries(claim: Claim, subject: str, tier: str, notes: list[str]) -> list[Entry]:
    """The spans that give this subject's actions."""
    entries = _with_tiers_as_actions(claim.entries)
    if any(not entry.action for entry in entries) and not claim.labels.is_exact:
        notes.append("has spans without a label, which are left out")
    entries = [entry for entry in entries if entry.action]
    if points := sorted({entry.action for entry in entries if entry.start == entry.end}):
        notes.append(f"has point events ({', '.join(points[:5])}), which last no time and are left out")
    entries = [entry for entry in entries if entry.start != entry.end]
    if claim.labels.is_exact:
        return entries
    for field, choose in (("subject", _choose_people), ("tier", _choose_tiers)):
        groups: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            groups[getattr(entry, field)].append(entry)
        kept = choose(groups, subject, tier)
        if unread := [name or f"no {field}" for name in groups if name not in kept]:
            notes.append(f"also labels {', '.join(unread)}, which is not read for {subject}")
        entries = [entry for name in kept for entry in groups[name]]
    return entries


def _with_tiers_as_actions(entries: list[Entry]) -> list[Entry]:
    """Some coders give each action a separate tier, and leave the annotations empty."""
    if any(entry.action for entry in entries):
        return entries
    return [entry._replace(action=entry.tier, tier="") for entry in entries]


def _choose_people(groups: dict[str, list[Entry]], subject: str, chosen: str) -> list[str]:
    people = [name for name in groups if name]
    if len(people) < 2:
        return list(groups)
    for wanted in (chosen, subject):
        if fitting := [name for name in people if is_same_person(name, wanted)]:
            return fitting
    raise TierQuestion(people)


def _choose_tiers(groups: dict[str, list[Entry]], subject: str, chosen: str) -> list[str]:
    if fitting := [name for name in groups if chosen and folded(name) == folded(chosen)]:
        return fitting
    if len(groups) < 2:
        return list(groups)
    if fitting := [name for name in groups if is_same_person(name, subject)]:
        return fitting
    tiers = [name for name in groups if not _REMARK_TIER.fullmatch(folded(name))]
    if sum(map(is_person, tiers)) < 2 and not _are_concurrent([groups[name] for name in tiers]):
        return tiers
    if len(named := [name for name in tiers if _ACTION_TIER.fullmatch(folded(name))]) == 1:
        return named
    raise TierQuestion([name for name in tiers if name])


def _are_concurrent(tiers: list[list[Entry]]) -> bool:
    """Whether a span of one tier overlaps another tier's by more than a coder's slack."""
    spans = sorted((entry.start, entry.end, index) for index, tier in enumerate(tiers) for entry in tier)
    ends = [-math.inf] * len(tiers)
    for start, end, index in spans:
        overlap = min(end, max(ends[:index] + ends[index + 1 :], default=-math.inf)) - start
        if overlap > min(_SLACK_SECONDS, (end - start) / 2):
            return True
        ends[index] = max(ends[index], end)
    return False


def _span_of(entry: Entry, recording: Recording, delay: float) -> Interval:
    """In seconds from the recording's first frame."""
    if entry.in_frames:
        start, end = entry.start / recording.rate, entry.end / recording.rate
    else:
        start, end = entry.start - delay, entry.end - delay
    return Interval(
        0.0 if math.isnan(start) else start,
        recording.seconds if math.isnan(end) else end,
        entry.action,
        Origin.IMPORTED,
    )


def _on_frames(span: Interval, recording: Recording) -> Interval:
    cut = span._replace(start=max(span.start, 0.0), end=min(span.end, recording.seconds))
    (snapped,) = recording.in_seconds(recording.in_frames([cut]))
    return snapped


def _exact_bouts(spans: list[tuple[int, Interval]], recording: Recording) -> tuple[Interval, ...]:
    """Each span comes with its line."""
    found = []
    for line, span in spans:
        if not 0 <= span.start < min(span.end, recording.seconds) or span.end > recording.seconds + _OVERRUN_SECONDS:
            raise DataError(
                f"line {line} does not lie within its {recording.seconds:.1f} s ({len(recording)} frames); "
                "start and end are seconds, start_frame and end_frame are frames"
            )
        if (bout := _on_frames(span, recording)).seconds > 0:
            found.append((bout, line))
    found.sort()
    for (earlier, earlier_line), (later, later_line) in pairwise(found):
        if later.start < earlier.end and later != earlier:
            raise DataError(f"lines {earlier_line} and {later_line} overlap")
    return tuple(dict.fromkeys(bout for bout, _ in found))


def _coded_bouts(spans: list[tuple[int, Interval]], recording: Recording, notes: list[str]) -> tuple[Interval, ...]:
    """Labels made on a video, which may be longer than the recording, by a coder whose spans may overlap."""
    for line, span in spans:
        if span.end < span.start < recording.seconds:
            raise DataError(f"line {line} ends before it starts")
    inside = [span for _, span in spans if span.start < recording.seconds and span.end > 0]
    if len(inside) < len(spans) or any(span.end > recording.seconds + _OVERRUN_SECONDS for span in inside):
        notes.append("has labels beyond the ends of a recording, which are cut off there")
    bouts = _trimmed(_merged(sorted(_on_frames(span, recording) for span in inside)))
    depth = np.zeros(len(recording), int)
    for start, end, _ in recording.in_frames(bouts):
        depth[start:end] += 1
    overlaps = recording.in_seconds((start, end, "") for start, end in runs_of(depth > 1))
    if overlaps:
        first = overlaps[0].start
        rivals = " and ".join(repr(bout.action) for bout in bouts if bout.start <= first < bout.end)
        if (depth > 1).sum() > _MOST_OVERLAP * (depth > 0).sum():
            raise DataError(f"many of its labels overlap, first {rivals} at {first:.1f} s; keep one at a time")
        notes.append(f"has labels that overlap, such as {rivals} at {first:.1f} s: that time is unlabelled")
    return erased(painted((), bouts), overlaps)


def _merged(spans: list[Interval]) -> list[Interval]:
    """Spans of one action that overlap are one bout; those that only touch are two."""
    by_action: dict[str, list[Interval]] = defaultdict(list)
    for span in spans:
        bouts = by_action[name_key(span.action)]
        if bouts and span.start < bouts[-1].end:
            bouts[-1] = bouts[-1]._replace(end=max(bouts[-1].end, span.end))
        else:
            bouts.append(span)
    return sorted(bout for bouts in by_action.values() for bout in bouts)


def _trimmed(spans: list[Interval]) -> list[Interval]:
    """A span that runs slightly into the next one ends where that begins."""
    trimmed = list(spans)
    for index, (earlier, later) in enumerate(pairwise(spans)):
        if earlier.start < later.start < earlier.end < later.end and earlier.end - later.start <= _SLACK_SECONDS:
            trimmed[index] = earlier._replace(end=later.start)
    return trimmed
