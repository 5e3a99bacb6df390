"""Recognising the same motion in two recordings, so that nothing is both learned from and scored."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

import msgspec
import numpy as np

from poseda.core.recording import Recording
from poseda.errors import RunError
from poseda.prepare.matching import Match, find_matches
from poseda.prepare.traces import TRACE_RATE, Trace, View, trace_of, views_of

Frames = tuple[int, int]

# A file that states no rate gets an assumed one, so recordings are also tried at this many of the commonest rates.
_RATES_TRIED = 3
_SAME_RATE = 0.001
# A match that stops this close to an end of a recording reaches it.
_SNAP_SECONDS = 0.15
_NOTES_SHOWN = 3
# Far fewer numbers than a pose has, so that they do not determine it.
_SKETCH_CHANNELS = 10
_SKETCH_STEP = 0.004
_SIZE_BYTES = 8


class Overlap(NamedTuple):
    """These frames of the recording `first` are the same motion as those of the later recording `second`."""

    first: int
    first_frames: Frames
    second: int
    second_frames: Frames


class _Playing(NamedTuple):
    """A recording, by its index, played at a rate."""

    recording: int
    frames: int
    rate: float


class _Sketched(msgspec.Struct, array_like=True):
    digest: str
    frames: int
    rate: float
    view: View
    changes: bytes  # from each sample to the next of the rounded size and shape, as little-endian int16


# The last search is kept, as the form's plan, the run and each update ask about the same motion.
_latest: dict[tuple[object, ...], list[Overlap]] = {}


def find_overlaps(recordings: Sequence[Recording]) -> list[Overlap]:
    """Every stretch that two of the recordings share, though filtered, trimmed, moved or saved in another way."""
    twins: dict[tuple[str, int], list[int]] = defaultdict(list)
    for index, recording in enumerate(recordings):
        twins[recording.digest, len(recording)].append(index)
    # In an order of their own, so that one search serves the same recordings however they are listed.
    groups = [twins[motion] for motion in sorted(twins)]
    overlaps = [
        Overlap(first, (0, frames), second, (0, frames))
        for (_, frames), group in twins.items()
        for first, second in combinations(group, 2)
    ]
    for found in _remembered_overlaps([recordings[group[0]] for group in groups]):
        for first, second in product(groups[found.first], groups[found.second]):
            overlaps.append(_in_order(Overlap(first, found.first_frames, second, found.second_frames)))
    return sorted(overlaps)


def _remembered_overlaps(recordings: Sequence[Recording]) -> list[Overlap]:
    motions = tuple((own.digest, len(own), own.rate, own.poses.gaps, own.skeleton) for own in recordings)
    if (found := _latest.get(motions)) is None:
        found = _altered_overlaps(recordings)
        _latest.clear()
        _latest[motions] = found
    return found


def copy_notes(recordings: Sequence[Recording]) -> list[str]:
    """A few sentences on which recordings share motion. Those filed under two people come first."""
    by_pair: dict[tuple[int, int], list[Overlap]] = defaultdict(list)
    for overlap in find_overlaps(recordings):
        by_pair[overlap.first, overlap.second].append(overlap)
    pairs = sorted(by_pair, key=lambda pair: recordings[pair[0]].subject == recordings[pair[1]].subject)
    notes = [_describe(recordings[one], recordings[other], by_pair[one, other]) for one, other in pairs[:_NOTES_SHOWN]]
    if len(pairs) > _NOTES_SHOWN:
        notes.append(f"In all, {len(pairs)} pairs of recordings share motion.")
    if notes:
        notes[-1] += " A run counts shared motion once."
    return notes


def sketch(recordings: Iterable[Recording]) -> np.ndarray:
    """Bytes by which `seen_frames` knows this motion again. Sketches can be concatenated."""
    entries = []
    for recording in recordings:
        view = views_of(recording.skeleton)[0]
        trace = trace_of(recording.positions, recording.rate, recording.skeleton, view)
        kept = np.column_stack([trace.log_size, trace.shape[:, :_SKETCH_CHANNELS]])
        changes = np.diff(np.round(kept / _SKETCH_STEP), axis=0, prepend=0).astype("<i2")
        entries.append(_Sketched(recording.digest, len(recording), float(recording.rate), view, changes.tobytes()))
    packed = zlib.compress(msgspec.msgpack.encode(entries))
    return np.frombuffer(len(packed).to_bytes(_SIZE_BYTES, "little") + packed, np.uint8).copy()


def seen_frames(sketch: np.ndarray, recording: Recording) -> list[Frames]:
    """The parts of a recording that are motion in the sketch, in order."""
    return seen_frames_of_each(sketch, [recording])[0]


def seen_frames_of_each(sketch: np.ndarray, recordings: Sequence[Recording]) -> list[list[Frames]]:
    """`seen_frames` for many recordings, in little more time than for one."""
    entries = list(_entries(sketch))
    known = {(entry.digest, entry.frames) for entry in entries}
    seen: list[list[Frames]] = [[] for _ in recordings]
    for index, recording in enumerate(recordings):
        if (recording.digest, len(recording)) in known:
            seen[index].append((0, len(recording)))
    unknown = {index: item for index, item in enumerate(recordings) if not seen[index]}
    for overlap in sketched_overlaps(sketch, unknown):
        seen[overlap.first].append(overlap.first_frames)
    return [_united(ranges) for ranges in seen]


def sketched_overlaps(sketch: np.ndarray, recordings: dict[int, Recording]) -> Iterator[Overlap]:
    """`first` is a key of `recordings`, and `second` counts the recordings that were sketched."""
    entries = list(_entries(sketch))
    for view in {entry.view for entry in entries}:
        numbers = [number for number, entry in enumerate(entries) if entry.view is view]
        asked = {index: item for index, item in recordings.items() if view in views_of(item.skeleton)}
        for overlap in _seen_in([entries[number] for number in numbers], asked, view):
            yield overlap._replace(second=numbers[overlap.second])


def _entries(sketch: np.ndarray) -> Iterator[_Sketched]:
    rest = sketch.tobytes()
    while rest:
        end = _SIZE_BYTES + int.from_bytes(rest[:_SIZE_BYTES], "little")
        try:
            yield from msgspec.msgpack.decode(zlib.decompress(rest[_SIZE_BYTES:end]), type=list[_Sketched])
        except (zlib.error, msgspec.DecodeError) as error:
            raise RunError(f"The model's record of the motion that trained it is damaged: {error}") from error
        rest = rest[end:]


def _seen_in(stored: list[_Sketched], asked: dict[int, Recording], view: View) -> Iterator[Overlap]:
    if not asked:
        return
    playings, traces = _traced(asked, view, _commonest(entry.rate for entry in stored))
    traces = [trace._replace(shape=trace.shape[:, :_SKETCH_CHANNELS]) for trace in traces]
    for entry in stored:
        changes = np.frombuffer(entry.changes, "<i2").reshape(-1, 1 + _SKETCH_CHANNELS)
        kept = changes.cumsum(axis=0, dtype=np.float32) * _SKETCH_STEP
        traces.append(Trace(view, kept[:, 1:], kept[:, 0]))
    count = len(playings)
    for match in find_matches(traces, lambda first, second: (first < count) & (second >= count), count):
        entry, playing = stored[match.second - count], playings[match.first]
        yield _overlap(match, playing, _Playing(match.second - count, entry.frames, entry.rate))


def _altered_overlaps(recordings: Sequence[Recording]) -> list[Overlap]:
    offered = [views_of(recording.skeleton) for recording in recordings]
    kinds = sorted(set(offered))
    kind_of = np.array([kinds.index(views) for views in offered], int)
    # Two recordings are compared by the best view that both offer.
    best_view = np.array([[min(set(one) & set(other)) for other in kinds] for one in kinds])
    rates = _commonest(recording.rate for recording in recordings)
    overlaps: list[Overlap] = []
    for view in View:
        compared = best_view == view
        taking_part = {index: item for index, item in enumerate(recordings) if compared[kind_of[index]].any()}
        overlaps += _overlaps_in_view(taking_part, view, rates, compared, kind_of)
    return _without_repeats(overlaps)


def _overlaps_in_view(
    recordings: dict[int, Recording], view: View, rates: list[float], compared: np.ndarray, kind_of: np.ndarray
) -> list[Overlap]:
    playings, traces = _traced(recordings, view, rates)
    owners = np.array([playing.recording for playing in playings], int)
    as_read = np.array([playing.rate == recordings[playing.recording].rate for playing in playings], bool)

    def wanted(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        one, other = owners[first], owners[second]
        return (one != other) & (as_read[first] | as_read[second]) & compared[kind_of[one], kind_of[other]]

    return [_overlap(match, playings[match.first], playings[match.second]) for match in find_matches(traces, wanted)]


def _commonest(rates: Iterable[float]) -> list[float]:
    return [rate for rate, _ in Counter(round(rate, 2) for rate in rates).most_common(_RATES_TRIED)]


def _traced(recordings: dict[int, Recording], view: View, rates: list[float]) -> tuple[list[_Playing], list[Trace]]:
    """Each recording at its own rate and at the others."""
    playings, traces = [], []
    for index, recording in recordings.items():
        for rate in (recording.rate, *(rate for rate in rates if abs(rate / recording.rate - 1) > _SAME_RATE)):
            playings.append(_Playing(index, len(recording), rate))
            traces.append(trace_of(recording.positions, rate, recording.skeleton, view))
    return playings, traces


def _overlap(match: Match, first: _Playing, second: _Playing) -> Overlap:
    shift = match.shift / TRACE_RATE
    start = max(match.start / TRACE_RATE, -shift)
    end = min(match.end / TRACE_RATE, first.frames / first.rate, second.frames / second.rate - shift)
    return Overlap(
        first.recording, _frames(first, start, end), second.recording, _frames(second, start + shift, end + shift)
    )


def _frames(playing: _Playing, start: float, end: float) -> Frames:
    first = 0 if start < _SNAP_SECONDS else round(start * playing.rate)
    last = playing.frames if end > playing.frames / playing.rate - _SNAP_SECONDS else round(end * playing.rate)
    return first, last


def _in_order(overlap: Overlap) -> Overlap:
    if overlap.first < overlap.second:
        return overlap
    return Overlap(overlap.second, overlap.second_frames, overlap.first, overlap.first_frames)


def _without_repeats(overlaps: list[Overlap]) -> list[Overlap]:
    """Strictly periodic motion matches its copy a cycle later too; the longest match stands for those inside it."""
    kept: dict[tuple[int, int], list[Overlap]] = defaultdict(list)
    for overlap in sorted(overlaps, key=lambda overlap: -_count([overlap.first_frames])):
        longer = kept[overlap.first, overlap.second]
        if not any(
            _inside(overlap.first_frames, other.first_frames) and _inside(overlap.second_frames, other.second_frames)
            for other in longer
        ):
            longer.append(overlap)
    return [overlap for of_pair in kept.values() for overlap in of_pair]


def _inside(inner: Frames, outer: Frames) -> bool:
    return outer[0] - 1 <= inner[0] and inner[1] <= outer[1] + 1


def _united(ranges: Iterable[Frames]) -> list[Frames]:
    united: list[Frames] = []
    for start, end in sorted(ranges):
        if united and start <= united[-1][1]:
            united[-1] = (united[-1][0], max(end, united[-1][1]))
        else:
            united.append((start, end))
    return united


def _count(ranges: Iterable[Frames]) -> int:
    return sum(end - start for start, end in _united(ranges))


def _describe(one: Recording, other: Recording, overlaps: list[Overlap]) -> str:
    of_one = _count(overlap.first_frames for overlap in overlaps)
    of_other = _count(overlap.second_frames for overlap in overlaps)
    if of_one == len(one) and of_other == len(other):
        text = f"{other.name} is a copy of {one.name}"
    elif of_other == len(other):
        text = f"{other.name} is a copy of part of {one.name}"
    elif of_one == len(one):
        text = f"{one.name} is a copy of part of {other.name}"
    else:
        text = f"{one.name} and {other.name} share {of_one / one.rate:.1f} s of the same motion"
    if one.subject != other.subject:
        text += f", yet one is filed under {one.subject} and the other under {other.subject}"
    return text + "."
