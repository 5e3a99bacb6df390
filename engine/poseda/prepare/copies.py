"""Recognising the same motion in two recordings, so that nothing is both learned from and scored.

A trace is a body's shape over time, in numbers that do not depend on units, place, heading, frame rate or joint order.
Moments at which a trace is fastest or slowest are landmarks: a copy has them too, wherever it was cut. Landmarks
with nearly the same pose propose alignments. An alignment holds as far as the difference between the two traces is
explained by a small delay and a filter, which a repeat of the action never is for long.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from functools import cache
from itertools import combinations, product
from typing import NamedTuple

import msgspec
import numpy as np

from poseda.core.frames import spread
from poseda.core.paging import paged
from poseda.core.poses import Poses
from poseda.core.recording import Recording
from poseda.core.roles import LIMB_ROLES
from poseda.errors import RunError

# Checkpoints store traces, so a change to how they are made needs a new kind of sketch.
TRACE_RATE = 10.0
_CHANNELS = 16
# The width of the Gaussian blur: enough to hide jitter and most of what a user's filter changes.
_BLUR_SECONDS = 0.1
_LEAST_BLUR_FRAMES = 0.6
_BLUR_REACH = 3
_RANKS = 12
_VIEW_SAMPLE_FRAMES = 200


class View(IntEnum):
    """The joints that a trace is made from, best first."""

    LIMBS = 0
    ARMS = 1
    LEGS = 2
    ALL_JOINTS = 3


class Trace(NamedTuple):
    """At TRACE_RATE, from frame 0."""

    view: View
    shape: np.ndarray  # (samples, channels): mixtures of lengths within the body, as shares of its size
    log_size: np.ndarray  # (samples,)


_ROLES = {
    View.LIMBS: LIMB_ROLES,
    View.ARMS: tuple(role for role in LIMB_ROLES if role.endswith(("shoulder", "elbow", "wrist"))),
    View.LEGS: tuple(role for role in LIMB_ROLES if role.endswith(("hip", "knee", "ankle"))),
}


def views_of(poses: Poses) -> tuple[View, ...]:
    """Those whose joints are in view for most of the time, best first."""
    is_rare = poses.missing[spread(len(poses), _VIEW_SAMPLE_FRAMES)].mean(axis=0) > 0.5
    joints = {view: poses.skeleton.joints_of(*roles) for view, roles in _ROLES.items()}
    return (*(view for view in joints if joints[view] and not is_rare[joints[view]].any()), View.ALL_JOINTS)


def trace_of(poses: Poses, rate: float, view: View) -> Trace:
    """The trace that the poses would have if they were played at `rate`."""
    if view is View.ALL_JOINTS:
        lengths = _ranked_radii(_blurred(poses.without_unseen_joints().positions, rate))
    else:
        points = _blurred(poses.positions[:, poses.skeleton.joints_of(*_ROLES[view])], rate)
        one, other = np.array(list(combinations(range(points.shape[1]), 2))).T
        lengths = _norm(points[:, one] - points[:, other])
    size = np.fmax(lengths.mean(axis=1), 1e-12)
    return Trace(view, np.nan_to_num((lengths / size[:, None] - 1) @ _mixing(lengths.shape[1])), np.log(size))


def _blurred(positions: np.ndarray, rate: float) -> np.ndarray:
    """The positions at TRACE_RATE."""
    from scipy.sparse import csr_array

    frames = len(positions)
    width = max(_BLUR_SECONDS * rate, _LEAST_BLUR_FRAMES)
    centres = np.arange(0, frames - 0.5, rate / TRACE_RATE)[:, None]
    reach = int(np.ceil(_BLUR_REACH * width))
    taps = np.round(centres).astype(int) + np.arange(-reach, reach + 1)
    weights = np.exp(-0.5 * ((taps - centres) / width).astype(np.float32) ** 2)
    weights /= weights.sum(axis=1, keepdims=True)
    rows = np.arange(len(centres) + 1) * taps.shape[1]
    blur = csr_array((weights.ravel(), taps.clip(0, frames - 1).ravel(), rows), (len(centres), frames))
    return (blur @ positions.reshape(frames, -1).astype(np.float32, copy=False)).reshape(len(centres), -1, 3)


def _ranked_radii(points: np.ndarray) -> np.ndarray:
    """For joints in any order: sorted distances from their middle, and from a point drawn to the outermost ones."""
    points = points - points.mean(axis=1, keepdims=True)
    radii = _norm(points)
    pull = (radii / np.maximum(radii.max(axis=1, keepdims=True), 1e-12)) ** 4
    outer = np.einsum("tj,tjc->tc", pull, points) / np.maximum(pull.sum(axis=1, keepdims=True), 1e-12)
    ranks = np.linspace(0, points.shape[1] - 1, _RANKS).round().astype(int)
    return np.hstack([np.sort(lengths, axis=1)[:, ranks] for lengths in (radii, _norm(points - outer[:, None]))])


def _norm(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...c,...c->...", vectors, vectors))


@cache
def _mixing(lengths: int) -> np.ndarray:
    # RandomState, unlike Generator, promises the same numbers in every release of NumPy.
    signs = np.random.RandomState(0).choice([-1, 1], (lengths, _CHANNELS))
    return (signs / np.sqrt(lengths)).astype(np.float32)


# Distances are root mean squares over channels, as shares of the body's size. Counts are samples of a trace.
_EDGE = 2  # at each end, the blur distorts these
_SHORTEST = 5
_STILL = 0.004
_NEIGHBOURS = 6
_POSE_RADIUS = 0.035
_SEARCH_SLACK = 2.0  # an approximate search, which a copy's very near pose survives
_SEED_REACH = 8
_SEED_SHIFTS = 2
_SEED_MISFIT = 0.3
_BATCH = 1024
_FILTER_TERMS = 4
# An alignment ends where the local error passes these multiples of its usual error and of the speed, and this floor.
_BREAK_ERROR = 3.0
_BREAK_SPEED = 0.7
_BREAK_FLOOR = 0.004
_LOCAL_SAMPLES = 5
# Misfit is the unexplained difference as a share of the motion. The longer a stretch, the less alike the closest
# real repeats are, so the more misfit a copy may have. The limits lie just under those of public datasets' repeats.
_LENGTHS = (5, 10, 16, 26, 46, 100)
_MISFIT_OF_WHOLE = (0.04, 0.055, 0.065, 0.08, 0.09, 0.11)
_MISFIT_OF_PART = (0.0, 0.02, 0.04, 0.06, 0.08, 0.11)
_WHOLE_SHARE = 0.85
# Sizes that differ, but by less than a change of units, suggest two people. Legs alone can move in few ways.
_SAME_SIZE = 0.012
_OTHER_UNITS = 0.4
_LEEWAY_FOR_TWO_BODIES = 0.3
_LEEWAY_FOR_LEGS = 0.6


class Match(NamedTuple):
    """Samples `start` to `end` of trace `first` are those `shift` later in trace `second`."""

    first: int
    second: int
    start: int
    end: int
    shift: float


Wanted = Callable[[np.ndarray, np.ndarray], np.ndarray]


def find_matches(traces: Sequence[Trace], wanted: Wanted, asking: int | None = None) -> list[Match]:
    """`wanted` says, for two arrays of indices into `traces`, which pairs to compare.

    With `asking`, only that many of the first traces are looked up, and only among the rest.
    """
    if len(traces) < 2:
        return []
    matches = []
    inner = [trace.shape[_EDGE:-_EDGE] for trace in traces]
    for (first, second), seeds in _seeds(inner, wanted, asking).items():
        followed: list[tuple[int, int, int]] = []
        for sample, shift in seeds:
            if any(start <= sample < end and abs(shift - known) <= 1 for start, end, known in followed):
                continue
            start, end, delay, misfit = _follow(traces[first].shape, traces[second].shape, sample, shift)
            followed.append((min(start, sample), max(end, sample + 1), shift))
            if np.isfinite(misfit) and misfit < _misfit_allowed(traces[first], traces[second], start, end, shift):
                matches.append(Match(first, second, start, end + 2 * _EDGE, shift + delay))
    return matches


def _misfit_allowed(first: Trace, second: Trace, start: int, end: int, shift: int) -> float:
    shorter = min(len(first.shape), len(second.shape)) - 2 * _EDGE
    limits = _MISFIT_OF_WHOLE if end - start >= _WHOLE_SHARE * shorter else _MISFIT_OF_PART
    allowed = float(np.interp(end - start, _LENGTHS, limits))
    samples = np.arange(start, end) + _EDGE
    if _SAME_SIZE < abs((first.log_size[samples] - second.log_size[samples + shift]).mean()) < _OTHER_UNITS:
        allowed *= _LEEWAY_FOR_TWO_BODIES
    if first.view is View.LEGS:
        allowed *= _LEEWAY_FOR_LEGS
    return allowed


def _landmarks(trace: np.ndarray) -> np.ndarray:
    from scipy.ndimage import gaussian_filter1d

    if len(trace) < _SHORTEST:
        return np.zeros(0, int)
    speed = gaussian_filter1d(np.sqrt(_power(np.gradient(trace, axis=0))), 1.0)
    rising = np.diff(speed) > 0
    turns = np.flatnonzero(rising[1:] != rising[:-1]) + 1
    # A short clip may have no turn, but its first pose is a landmark if its copy begins there too.
    return np.concatenate([[0], turns, [len(trace) - 1]])


def _seeds(
    traces: Sequence[np.ndarray], wanted: Wanted, asking: int | None
) -> dict[tuple[int, int], list[tuple[int, int]]]:
    """For pairs of traces: a sample of the first, and the shift at which the second is alike around it. Best first."""
    # The traces end to end, with blanks between them so that no window reaches from one into the next.
    blank = np.full((_SEED_REACH + _SEED_SHIFTS, traces[0].shape[1]), np.nan, np.float32)
    joined = np.concatenate([blank, *(part for trace in traces for part in (trace, blank))])
    starts = len(blank) + np.cumsum([0, *(len(trace) + len(blank) for trace in traces)])
    marks = np.concatenate([start + _landmarks(trace) for start, trace in zip(starts, traces, strict=False)])
    marks = marks[np.concatenate([[], *(_moves_near(joined, part) for part in _batches(marks))]).astype(bool)]
    if len(marks) < 2:
        return {}
    owners = np.searchsorted(starts, marks, "right") - 1
    pairs = _alike_poses(joined[marks], None if asking is None else int((owners < asking).sum()))
    pairs = pairs[:, (owners[pairs[0]] != owners[pairs[1]]) & wanted(*owners[pairs])]
    ones, others = np.divmod(np.unique(pairs[0] * len(marks) + pairs[1]), len(marks))
    kept = _stay_close(joined, marks[ones], marks[others])
    ones, others = ones[kept], others[kept]
    found: list[tuple[float, int, int, int, int]] = []
    for one, other in zip(_batches(ones), _batches(others), strict=True):
        moved, misfit = _compare_near(joined, marks[one], marks[other])
        first, second = owners[one], owners[other]
        sample = marks[one] - starts[first]
        columns = misfit, first, second, sample, moved - starts[second] - sample
        found += zip(*(column[misfit < _SEED_MISFIT].tolist() for column in columns), strict=True)
    seeds = defaultdict(list)
    for _, first_trace, second_trace, seed, shift in sorted(found):
        seeds[first_trace, second_trace].append((seed, shift))
    return seeds


def _alike_poses(poses: np.ndarray, asking: int | None) -> np.ndarray:
    """(2, pairs) of indices, the lower first: each pose and its few nearest."""
    from scipy.spatial import KDTree

    # A tree splits best along the directions in which poses really vary.
    poses = poses - poses.mean(axis=0)
    poses = poses @ np.linalg.eigh(poses.T @ poses).eigenvectors
    first_known = asking or 0
    radius = _POSE_RADIUS * np.sqrt(poses.shape[1])
    tree = KDTree(poses[first_known:])
    _, near = tree.query(poses[:asking], _NEIGHBOURS + 1, eps=_SEARCH_SLACK, distance_upper_bound=radius)
    asked, rank = np.nonzero(near < tree.n)
    return np.sort([asked, first_known + near[asked, rank]], axis=0)


def _batches(values: np.ndarray) -> Iterator[np.ndarray]:
    return (values[start : start + _BATCH] for start in range(0, len(values), _BATCH))


def _windows(joined: np.ndarray, centres: np.ndarray, reach: int = _SEED_REACH) -> np.ndarray:
    return joined[centres[:, None] + np.arange(-reach, reach + 1)]


def _moves_near(joined: np.ndarray, marks: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(_power(_windows(joined, marks) - joined[marks, None]), axis=1) > _STILL**2


def _stay_close(joined: np.ndarray, ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A cheap first test: the two poses are still alike a little before and after, given how far they move."""
    close = np.ones(len(ones), bool)
    for step in (-_SEED_REACH, _SEED_REACH):
        one = joined[ones + step]
        apart = _power(one - joined[others + step])
        close &= ~(apart > _POSE_RADIUS**2 + _SEED_MISFIT**2 * _power(one - joined[ones]))
    return close


def _compare_near(joined: np.ndarray, ones: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each of `others` moved to where it fits best, and the misfit there as a share of the motion."""
    one, wide = _windows(joined, ones), _windows(joined, others, _SEED_REACH + _SEED_SHIFTS)
    errors = []
    for step in range(2 * _SEED_SHIFTS + 1):
        power = _power(one - wide[:, step : step + one.shape[1]])
        shared = np.isfinite(power).sum(axis=1)
        errors.append(np.where(shared < _SHORTEST, np.inf, np.nansum(power, axis=1) / shared.clip(1)))
    moved = others + np.argmin(errors, axis=0) - _SEED_SHIFTS
    difference = one - _windows(joined, moved)
    shared = np.isfinite(difference[..., :1])

    def centred(values: np.ndarray) -> np.ndarray:
        values = np.where(shared, values, 0)
        means = np.einsum("nsc->nc", values)[:, None] / shared.sum(axis=1, keepdims=True, dtype=np.float32).clip(1)
        return ((values - means) * shared).reshape(len(values), -1)

    slope = np.gradient(one, axis=1)
    motion, difference, slope = centred(one), centred(difference), centred(np.where(np.isnan(slope), 0, slope))
    delayed = np.vecdot(difference, slope) ** 2 / np.vecdot(slope, slope).clip(1e-12)
    unexplained = (np.vecdot(difference, difference) - delayed).clip(0)
    misfit = np.sqrt(unexplained / np.vecdot(motion, motion).clip(1e-12))
    return moved, np.where(np.isfinite(np.min(errors, axis=0)), misfit, np.inf)


def _follow(first: np.ndarray, second: np.ndarray, sample: int, shift: int) -> tuple[int, int, float, float]:
    """How far around `sample` an alignment holds, the fraction of a sample to add to its shift, and its misfit.

    Samples are counted from the end of the first edge.
    """
    from scipy.ndimage import uniform_filter1d

    low, high = max(0, -shift), min(len(first), len(second) - shift) - 2 * _EDGE
    sample = min(max(sample, low), high - 1)
    reach = 4 * _SEED_REACH
    start, end = max(low, sample - _SEED_REACH), min(high, sample + _SEED_REACH + 1)
    # Looking only as far as it holds keeps a wrong alignment of two long recordings cheap.
    while True:
        left, right = max(low, sample - reach), min(high, sample + reach)
        one, other = first[left : right + 2 * _EDGE], second[left + shift : right + shift + 2 * _EDGE]
        middle, difference = (one + other) / 2, (one - other)[_EDGE:-_EDGE]
        terms = _derivatives(middle)
        part = slice(start - left, end - left)
        residual, _ = _unexplained(difference, terms, part)
        errors = _power(residual - residual[part].mean(axis=0))
        speed = uniform_filter1d(_power(terms[..., 0]), 3 * _LOCAL_SAMPLES)
        allowed = _BREAK_ERROR**2 * errors[part].mean() + _BREAK_SPEED**2 * speed + _BREAK_FLOOR**2
        breaks = left + np.flatnonzero(uniform_filter1d(errors, _LOCAL_SAMPLES) > allowed)
        start = int(breaks[breaks < sample].max(initial=left - 1)) + 1
        end = int(breaks[breaks >= sample].min(initial=right))
        if end - start < _SHORTEST:
            return start, end, 0.0, np.inf
        if (start > left or left == low) and (end < right or right == high):
            break
        reach *= 4
    part = slice(start - left, end - left)
    residual, weights = _unexplained(difference, terms, part)
    motion = np.sqrt(middle[_EDGE:-_EDGE][part].var(axis=0).mean())
    if motion < _STILL:
        return start, end, 0.0, np.inf
    return start, end, float(weights[0]), float(np.sqrt(_power(residual[part]).mean()) / motion)


def _derivatives(trace: np.ndarray) -> np.ndarray:
    """The first four, without the edges. A short delay or a gentle filter adds a weighted sum of them to a trace."""
    slope, bend = (trace[2:] - trace[:-2]) / 2, np.diff(trace, 2, axis=0)
    return np.stack([slope[1:-1], bend[1:-1], (bend[2:] - bend[:-2]) / 2, np.diff(bend, 2, axis=0)], axis=-1)


def _unexplained(difference: np.ndarray, terms: np.ndarray, part: slice) -> tuple[np.ndarray, np.ndarray]:
    """What is left of `difference` once the terms are fitted to its `part`, and their weights."""
    known = terms[part].reshape(-1, _FILTER_TERMS)
    weights, *_ = np.linalg.lstsq(known.T @ known, known.T @ difference[part].ravel())
    return difference - (terms.reshape(-1, _FILTER_TERMS) @ weights).reshape(difference.shape), weights


def _power(values: np.ndarray) -> np.ndarray:
    return np.einsum("...c,...c->...", values, values) / values.shape[-1]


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
    # In the order of their digests, so that one search serves the same recordings however they are listed.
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
    motions = tuple((item.digest, len(item), item.rate, item.poses.gaps, item.skeleton) for item in recordings)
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
    for recording in paged(recordings):
        view = min(views_of(recording.poses))
        trace = trace_of(recording.poses, recording.rate, view)
        kept = np.column_stack([trace.log_size, trace.shape[:, :_SKETCH_CHANNELS]])
        changes = np.diff(np.round(kept / _SKETCH_STEP), axis=0, prepend=0).astype("<i2")
        entries.append(_Sketched(recording.digest, len(recording), float(recording.rate), view, changes.tobytes()))
    packed = zlib.compress(msgspec.msgpack.encode(entries))
    return np.frombuffer(len(packed).to_bytes(_SIZE_BYTES, "little") + packed, np.uint8).copy()


def seen_frames(sketch: np.ndarray, recording: Recording) -> list[Frames]:
    """The parts of a recording that are motion in the sketch, in order."""
    [frames] = seen_frames_of_each(sketch, [recording])
    return frames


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
        asked = {index: item for index, item in recordings.items() if view in views_of(item.poses)}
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
    offered = [views_of(recording.poses) for recording in recordings]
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
    """Each recording at its rate and at the others."""
    playings, traces = [], []
    for recording, index in zip(paged(recordings.values()), recordings, strict=True):
        for rate in (recording.rate, *(rate for rate in rates if abs(rate / recording.rate - 1) > _SAME_RATE)):
            playings.append(_Playing(index, len(recording), rate))
            traces.append(trace_of(recording.poses, rate, view))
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
