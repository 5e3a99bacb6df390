"""Find where tracking was lost or frozen, and fill in what can be. Positions are in any units and axes."""

from collections.abc import Sequence

import numpy as np

from poseda.core.frames import chunks, runs_of, spread
from poseda.core.skeleton import distances_from
from poseda.errors import DataError

LONGEST_BRIDGE_SECONDS = 0.5
# One lost joint still has the rest of its limb to follow.
_LONGEST_LONE_JOINT_SECONDS = 2.0
# A shorter freeze may be a held pose, unless the body jumps when it ends.
_LONGEST_HOLD_SECONDS, _JUMP_FACTOR, _STEPS_AFTER = 2.0, 3.0, 5
_LARGEST_COORDINATE = 1e9
# As shares of the body's size: how near a marker must be to place another, alone or as one of three on the
# same part of the body, and how little a rigid link varies.
_NEAR, _SAME_PART, _RIGID = 0.08, 0.15, 0.01
# Of joints without names, this share is taken for a limb.
_LIMB_SHARE = 0.2
_NEIGHBOURS_TRIED, _SAMPLE_FRAMES = 8, 200

Ranges = tuple[tuple[int, int], ...]


def find_lost(positions: np.ndarray) -> np.ndarray:
    """Trackers write NaN or (0, 0, 0) for what they lost; a root-centred file keeps its root at zero.

    Infinite positions are set to NaN.
    """
    lost, zero = np.zeros(positions.shape[:2], bool), np.zeros(positions.shape[:2], bool)
    ever_nonzero = np.zeros(positions.shape[1], bool)
    for frames in chunks(len(positions)):
        sizes = np.abs(positions[frames])
        if sizes.min() > 0 and sizes.max() <= _LARGEST_COORDINATE:
            ever_nonzero[:] = True
            continue
        largest = np.maximum(np.maximum(sizes[..., 0], sizes[..., 1]), sizes[..., 2])
        finite = np.isfinite(largest)
        if (finite & (largest > _LARGEST_COORDINATE)).any():
            raise DataError("it has coordinates beyond 1e9, which cannot be a body")
        positions[frames][~finite] = np.nan
        tracked = (finite & (largest > 0)).any(axis=1, keepdims=True)
        lost[frames], zero[frames] = ~(finite & tracked), largest == 0
        ever_nonzero |= (tracked & (largest != 0)).any(axis=0)
    # Files that start with the root at the origin have not lost it.
    zero[:1] &= zero[:1].sum() > positions.shape[1] / 2
    zero &= ever_nonzero
    lost |= zero
    return lost


def find_frozen(positions: np.ndarray, rate: float) -> Ranges:
    """Stretches in which every coordinate repeats the frame before."""
    # As bits, so that a missing value equals itself.
    bits = positions.reshape(len(positions), -1).view(f"u{positions.itemsize}")
    repeats = np.zeros(len(positions), bool)
    for frames in chunks(len(positions) - 1):
        repeats[1:][frames] = (bits[1:][frames] == bits[frames]).all(axis=1)
    if repeats[1:].all():
        return ()
    return tuple(
        (start, end)
        for start, end in _long_runs(repeats, LONGEST_BRIDGE_SECONDS * rate)
        if end - start >= _LONGEST_HOLD_SECONDS * rate or _breaks_off(positions, start, end)
    )


def _breaks_off(positions: np.ndarray, start: int, end: int) -> bool:
    """A tracker that finds the person again jumps to them, and one that never does stopped them in mid-move."""

    def steps(first: int, last: int) -> np.ndarray:
        poses = positions[max(0, first) : last]
        return np.nan_to_num(np.linalg.norm(np.diff(poses, axis=0), axis=-1)).mean(axis=1)

    if end == len(positions):
        before = steps(start - 4 * _STEPS_AFTER, start)
        return bool(_JUMP_FACTOR * before[-1] > before.max())
    after = steps(end - 1, end + _STEPS_AFTER)
    return bool(after[0] > _JUMP_FACTOR * after[1:].max(initial=0))


def _long_runs(mask: np.ndarray, frames: float) -> list[tuple[int, int]]:
    return [(start, end) for start, end in runs_of(mask) if end - start > frames]


def fill(positions: np.ndarray, lost: np.ndarray, rate: float, major: Sequence[int]) -> Ranges:
    """Fill every lost position, in place, and return where that is invention.

    `major` joints are those without which the motion is unknown: none if the joints have no names.
    """
    counts = lost.sum(axis=1, dtype=np.int16)
    if not counts.any():
        return ()
    longest = LONGEST_BRIDGE_SECONDS * rate
    blank = np.zeros(len(lost), bool)
    for start, end in runs_of(counts > lost.shape[1] / 2):
        is_cut_off = start == 0 or end == len(lost)
        # Stray markers that show for a moment may outnumber the body's.
        if (end - start > longest or is_cut_off) and (not major or lost[start:end, major].mean() > 0.5):
            blank[start:end] = True
    dropouts = []
    for joint in np.flatnonzero(lost.any(axis=0)).tolist():
        missing = np.ascontiguousarray(lost[:, joint])
        _interpolate(positions[:, joint], missing)
        dropouts += [(joint, start, end) for start, end in _long_runs(missing & ~blank, longest)]
    unknown = np.zeros(len(lost), np.int16)
    if dropouts:
        links = _Links(positions, lost, dropouts, major)
        for joint, start, end in dropouts:
            if not links.carry(joint, start, end) and (not major or joint in major):
                unknown[start:end] += 1
    limb = 2 if major else max(2, _LIMB_SHARE * lost.shape[1])
    doubtful = _long_runs(unknown >= limb, longest)
    if major:
        doubtful += _long_runs(unknown > 0, _LONGEST_LONE_JOINT_SECONDS * rate)
    for start, end in doubtful:
        blank[start:end] = True
    return tuple(runs_of(blank))


def _interpolate(track: np.ndarray, missing: np.ndarray) -> None:
    borders = np.zeros_like(missing)
    borders[1:] |= missing[:-1]
    borders[:-1] |= missing[1:]
    known, wanted = np.flatnonzero(borders & ~missing), np.flatnonzero(missing)
    for axis in range(3):
        track[wanted, axis] = np.interp(wanted, known, track[known, axis])


class _Links:
    """How joints keep to each other, so that one lost for long moves with the body and is not left behind."""

    def __init__(
        self, positions: np.ndarray, lost: np.ndarray, dropouts: list[tuple[int, int, int]], major: Sequence[int]
    ) -> None:
        self.positions, self.lost, self.major = positions, lost, major
        self.dropouts = np.array(dropouts).T
        tracked = np.flatnonzero(~lost.all(axis=1))
        frames = tracked[spread(len(tracked), _SAMPLE_FRAMES)]
        sample = np.where(lost[frames, :, None], np.nan, positions[frames])
        extents = np.linalg.norm(np.nanmax(sample, axis=1) - np.nanmin(sample, axis=1), axis=1)
        self.size = float(np.quantile(extents, 0.9)) or 1.0
        self.sample = sample / self.size
        self.measured: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def _distances(self, joint: int) -> tuple[np.ndarray, np.ndarray]:
        if joint not in self.measured:
            self.measured[joint] = distances_from(joint, self.sample)
        return self.measured[joint]

    def carry(self, joint: int, start: int, end: int) -> bool:
        """Move a joint with its neighbours over these frames, and say whether that places it well."""
        ends = [frame for frame in (start - 1, end) if 0 <= frame < len(self.lost) and not self.lost[frame, joint]]
        distance, stretch = self._distances(joint)
        frames = slice(min([start, *ends]), max([end - 1, *ends]) + 1)
        joints, starts, stops = self.dropouts
        seen = np.setdiff1d(np.arange(len(distance)), joints[(starts < end) & (stops > start)])
        if not ends or not len(seen):
            return False
        neighbours = seen[np.argsort(distance[seen])][:_NEIGHBOURS_TRIED]
        rigid = [other for other in neighbours if stretch[other] < _RIGID][:3]
        axes = self._axes(rigid, frames) if len(rigid) == 3 else None
        is_rigid = axes is not None
        anchor = self.positions[frames, rigid[0] if is_rigid else neighbours[0]]
        if axes is None:
            axes = np.broadcast_to(np.eye(3), (len(anchor), 3, 3))
        known = np.array(ends) - frames.start
        offsets = np.einsum("fac,fc->fa", axes[known], self.positions[ends, joint] - anchor[known])
        local = np.column_stack([np.interp(np.arange(len(anchor)), known, offsets[:, axis]) for axis in range(3)])
        carried = anchor + np.einsum("fa,fac->fc", local, axes)
        self.positions[start:end, joint] = carried[start - frames.start : end - frames.start]
        # A limb that was only ever seen at rest seems rigid with the whole body, so ask for a marker on the same part.
        reach = _SAME_PART if is_rigid else _NEAR
        return any(distance[other] < reach for other in neighbours if other not in self.major)

    def _axes(self, joints: list[int], frames: slice) -> np.ndarray | None:
        """The frame of three joints, if they are one rigid triangle."""
        if self._distances(joints[0])[1][joints].max() >= _RIGID or self._distances(joints[1])[1][joints[2]] >= _RIGID:
            return None
        first, second, third = self.positions[frames, joints].transpose(1, 0, 2)
        along, normal = second - first, np.cross(second - first, third - first)
        if np.linalg.norm(normal, axis=1).min() < (2 * _RIGID * self.size) ** 2:
            return None
        axes = np.stack([along, normal, np.cross(along, normal)], axis=1)
        return axes / np.linalg.norm(axes, axis=2, keepdims=True)
