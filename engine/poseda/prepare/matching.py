"""Finding the stretches that traces share.

Moments at which a trace is fastest or slowest are landmarks: a copy has them too, wherever it was cut. Landmarks
with nearly the same pose propose alignments. An alignment holds as far as the difference between the two traces is
explained by a small delay and a filter, which a repeat of the action never is for long.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from poseda.prepare.traces import Trace, View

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
_BREAK_ERROR, _BREAK_SPEED, _BREAK_FLOOR = 3.0, 0.7, 0.004
_LOCAL_SAMPLES = 5
# Misfit is the unexplained difference as a share of the motion. The longer a stretch, the less alike the closest
# real repeats are, so the more misfit a copy may have. The limits lie just under those of public datasets' repeats.
_LENGTHS = (5, 10, 16, 26, 46, 100)
_MISFIT_OF_WHOLE = (0.04, 0.055, 0.065, 0.08, 0.09, 0.11)
_MISFIT_OF_PART = (0.0, 0.02, 0.04, 0.06, 0.08, 0.11)
_WHOLE_SHARE = 0.85
# Sizes that differ, but by less than a change of units, suggest two people. Legs alone can move in few ways.
_SAME_SIZE, _OTHER_UNITS = 0.012, 0.4
_LEEWAY_FOR_TWO_BODIES, _LEEWAY_FOR_LEGS = 0.3, 0.6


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
    matches, inner = [], [trace.shape[_EDGE:-_EDGE] for trace in traces]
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
    poses = poses @ np.linalg.eigh(poses.T @ poses)[1]
    first_known, radius = asking or 0, _POSE_RADIUS * np.sqrt(poses.shape[1])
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
    sample, reach = min(max(sample, low), high - 1), 4 * _SEED_REACH
    start, end = max(low, sample - _SEED_REACH), min(high, sample + _SEED_REACH + 1)
    # Looking only as far as it holds keeps a wrong alignment of two long recordings cheap.
    while True:
        left, right = max(low, sample - reach), min(high, sample + reach)
        one, other = first[left : right + 2 * _EDGE], second[left + shift : right + shift + 2 * _EDGE]
        middle, difference = (one + other) / 2, (one - other)[_EDGE:-_EDGE]
        terms, part = _derivatives(middle), slice(start - left, end - left)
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
    weights = np.linalg.lstsq(known.T @ known, known.T @ difference[part].ravel())[0]
    return difference - (terms.reshape(-1, _FILTER_TERMS) @ weights).reshape(difference.shape), weights


def _power(values: np.ndarray) -> np.ndarray:
    return np.einsum("...c,...c->...", values, values) / values.shape[-1]
