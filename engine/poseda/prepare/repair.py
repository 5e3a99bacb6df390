"""Find where tracking was lost or frozen, and fill in what can be. Positions stay in the file's units and axes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from poseda.core.frames import chunks, mask_of, runs_of, spread
from poseda.core.poses import Point, Poses, Space
from poseda.core.presets import KNOWN_SKELETONS, USUAL_RATES, preset
from poseda.core.reading import MAX_RATE, MIN_RATE, TypeSettings
from poseda.core.roles import LIMB_ROLES, Anatomy, find_anatomy, keys_of
from poseda.core.skeleton import Skeleton, distances_from, infer_skeleton, names_of, numbered_names
from poseda.errors import DataError
from poseda.prepare.capture import Capture, body_radius, sample_poses
from poseda.prepare.naming import checked_anatomy

ASSUMED_RATE = 30.0
LONGEST_BRIDGE_SECONDS = 0.5
# Kinects grade a joint with 0 if it is lost, 1 if it is inferred, and 2 or 3 if it is seen.
_SEEN_GRADE = 2
_SMPL_ROTATIONS = (21, 22, 23, 24, 52, 55)
# By this share, the distance from a joint to its nearest neighbour varies in no body, however badly it is tracked.
_LOOSE = 0.2
_MOST_TAKING_TURNS = 6
_FEWEST_JOINTS = 3
# With a smaller share of their limb joints in view, a person is away.
_LEAST_IN_VIEW = 0.25
# A shorter freeze may be a held pose, unless the body jumps when it ends.
_LONGEST_HOLD_SECONDS = 2.0
_JUMP_FACTOR = 3.0
_STEPS_AFTER = 5
_LARGEST_COORDINATE = 1e9
# As shares of the body's size: how near a marker must be to place another, alone or as one of three on the
# same part of the body, and how little a rigid link varies.
_NEAR = 0.08
_SAME_PART = 0.15
_RIGID = 0.01
_NEIGHBOURS_TRIED = 8
_SAMPLE_FRAMES = 100
_LINK_SAMPLE_FRAMES = 200
# The way from the origin to a body's middle, over that to its furthest joint: about 0.3 from the neck, 0.55 from
# the floor between the feet.
_CENTRED = 0.45

Ranges = tuple[tuple[int, int], ...]
# A skeleton if the links between the joints are known, and else their names.
Joints = Skeleton | tuple[str, ...]
# Skeletons by their names and anatomy, so that a folder's files share one.
Skeletons = dict[tuple[tuple[str, ...], Anatomy], Skeleton]


@dataclass(frozen=True, eq=False)
class Repaired:
    """Complete motion, still in the file's units and axes. Pixels lie in the X-Z plane already."""

    poses: Poses
    notes: tuple[str, ...]
    # The joints that were at the origin in every frame, and so count as never seen.
    at_zero: tuple[str, ...]
    # (frames, joints): the 3D points that their estimator doubts, for `with_doubts`. None if there are none.
    doubted: np.ndarray | None = None


def repair(capture: Capture, settings: TypeSettings, skeletons: Skeletons) -> Repaired:
    """The capture's positions may be written over. Its skeleton comes from `skeletons`, or is added to them."""
    rate, rate_notes = _rate(capture, settings)
    notes = [*capture.notes, *rate_notes]
    positions = _with_three_axes(capture)
    if positions.shape[1] < _FEWEST_JOINTS:
        raise DataError(f"it has {positions.shape[1]} joints, and a body needs at least {_FEWEST_JOINTS}")
    joints = _joints(capture, settings)
    names = names_of(joints)
    lost = _find_lost(positions)
    at_zero = _unseen_joints_at_zero(joints, positions, lost, capture.space)
    lost[:, np.isin(names, at_zero)] = True
    is_seen = np.asarray(~lost.all(axis=0))
    if is_seen.sum() < _FEWEST_JOINTS:
        raise DataError(f"only {is_seen.sum()} of its joints were tracked, and a body needs at least {_FEWEST_JOINTS}")
    doubted = _doubted(capture)
    if stray := _stray_markers(joints, is_seen):
        notes.append(f"never tracked, and left out: {', '.join(names[joint] for joint in stray)}")
        joints = tuple(name for joint, name in enumerate(names) if joint not in stray)
        positions, lost = np.delete(positions, stray, axis=1), np.delete(lost, stray, axis=1)
        doubted = None if doubted is None else np.delete(doubted, stray, axis=1)
    sample = _sample(positions, lost, _SAMPLE_FRAMES)
    _check_shape(sample, capture.space)
    _check_one_person(positions)
    if capture.space == Space.METRES and not (capture.joints or capture.units or settings.joints or settings.units):
        _check_not_rotations(sample)
    skeleton, name_notes = _skeleton(joints, sample, settings.roles, capture.space, skeletons)
    notes += _unseen_limb_notes(skeleton, lost)
    frozen = [(start, end) for start, end in _find_frozen(positions, rate) if not lost[start].all()]
    if frozen:
        notes.append("frames that repeat the one before for long are taken for lost tracking")
    positions, states, is_away = _completed(positions, lost, rate, skeleton)
    is_gap = is_away | mask_of(frozen, len(positions))
    if (~is_gap).sum() < 2:
        raise DataError("most joints are missing or frozen in every frame")
    start = float(capture.start + capture.frames_before / rate)
    poses = Poses(positions, rate, skeleton, tuple(runs_of(is_gap)), start, capture.space, states)
    if doubted is not None:
        notes.append("joints that the file itself marks as not seen are never measured, and count as missing")
    return Repaired(poses, (*notes, *name_notes), at_zero, doubted)


def _doubted(capture: Capture) -> np.ndarray | None:
    """In 3D. Values that are no confidences, or that would leave nothing, as a column of zeros does, are ignored."""
    confidence = capture.confidence
    if confidence is None or capture.space == Space.PIXELS:
        return None
    known = confidence[np.isfinite(confidence)]
    if not len(known) or known.min() < 0:
        return None
    is_graded = known.max() >= _SEEN_GRADE and not (known % 1).any()
    doubted = confidence < (_SEEN_GRADE if is_graded else capture.least_confidence)
    return doubted if doubted.any() and (~doubted).sum(axis=1).max() >= _FEWEST_JOINTS else None


def with_doubts(poses: Poses, doubted: np.ndarray) -> Poses:
    """With these points counted as filled in or, if doubted for long, as invented. Their positions stay."""
    states = doubted * np.uint8(Point.FILLED)
    for joint in np.flatnonzero(doubted.any(axis=0)).tolist():
        for start, end in long_runs(doubted[:, joint], LONGEST_BRIDGE_SECONDS * poses.rate):
            states[start:end, joint] = Point.INVENTED
    states[:, doubted.all(axis=0)] = Point.INVENTED
    if poses.states is not None:
        states = np.where(poses.states == Point.SEEN, states, poses.states)
    is_gap = ~poses.tracked | _find_away(doubted, poses.rate, poses.skeleton.limb_joints)
    return replace(poses, states=states, gaps=tuple(runs_of(is_gap)) if (~is_gap).sum() > 1 else poses.gaps)


def _rate(capture: Capture, settings: TypeSettings) -> tuple[float, list[str]]:
    """The frames a second, and a note if they are assumed."""
    rate = settings.rate or capture.rate
    if rate is None:
        preset_name = settings.joints if isinstance(settings.joints, str) else ""
        rate = USUAL_RATES.get((preset_name, capture.positions.shape[1]), ASSUMED_RATE)
        return rate, [f"no frame rate is given, so {rate:g} a second is assumed"]
    if not MIN_RATE <= rate <= MAX_RATE:
        raise DataError(f"its rate works out at {rate:g} frames a second; times must be seconds, or headed time_ms")
    return rate, []


def _unseen_limb_notes(skeleton: Skeleton, lost: np.ndarray) -> list[str]:
    never_seen = np.asarray(lost.all(axis=0))
    return [
        f"some or all of {limb} is never in view, and counts as missing"
        for limb, parts in (("an arm", ("shoulder", "elbow", "wrist")), ("a leg", ("hip", "knee", "ankle")))
        if any(role.endswith(parts) and never_seen[joint] for role, joint in skeleton.roles.items())
    ]


def _with_three_axes(capture: Capture) -> np.ndarray:
    """Writable floats. A picture's points go to the X-Z plane, with NaN for those that were not found."""
    given = capture.positions
    if capture.space == Space.METRES:
        return np.require(given, np.result_type(given, np.float32), ("C", "W"))
    positions = np.zeros((*given.shape[:2], 3), np.float32)
    positions[..., 0] = given[..., 0]
    positions[..., 2] -= given[..., 1]
    # Estimators write (0, 0) or (-1, -1) for a lost point. One that is always at zero may be the body's centre.
    is_zero = ~given.any(axis=2)
    positions[(is_zero & ~is_zero.all(axis=0)) | (given == -1).all(axis=2)] = np.nan
    if capture.confidence is not None:
        positions[capture.confidence < capture.least_confidence] = np.nan
    return positions


def _joints(capture: Capture, settings: TypeSettings) -> Joints:
    count = capture.positions.shape[1]
    chosen = preset(settings.joints, count) if isinstance(settings.joints, str) else settings.joints
    joints = chosen or capture.joints or numbered_names(count)
    if len(joints) != count:
        raise DataError(f"it has {count} joints, but {len(joints)} joint names are given for it")
    if chosen and isinstance(chosen, tuple) and isinstance(capture.joints, Skeleton):
        return Skeleton(chosen, capture.joints.parents)
    if capture.space == Space.PIXELS:
        # Distances in a picture show links badly, and its estimator's names are usually known.
        return next((known for known in KNOWN_SKELETONS.values() if known.names == joints), joints)
    return joints


def _sample_frames(lost: np.ndarray, most: int) -> np.ndarray:
    """Frames from all over, in each of which something was tracked."""
    tracked = np.flatnonzero(~lost.all(axis=1))
    if len(tracked) < 2:
        raise DataError("it has fewer than two tracked frames: the rest are empty or all zero")
    return tracked[spread(len(tracked), most)]


def _sample(positions: np.ndarray, lost: np.ndarray, most: int) -> np.ndarray:
    """The poses of `_sample_frames`, with NaN for what was lost."""
    frames = _sample_frames(lost, most)
    return np.where(lost[frames, :, None], np.nan, positions[frames])


def _unseen_joints_at_zero(joints: Joints, positions: np.ndarray, lost: np.ndarray, space: Space) -> tuple[str, ...]:
    """A body may be centred on its trunk, but any other marker that never leaves the origin was never seen."""
    sample = positions[_sample_frames(lost, _SAMPLE_FRAMES)]
    is_zero = ~sample.any(axis=(0, 2))
    if not is_zero.any():
        return ()
    names = names_of(joints)
    # A tree or an order of unnamed joints needs its root, wherever that is. A picture's origin is its corner.
    needs_root = space == Space.METRES and (isinstance(joints, Skeleton) or names == numbered_names(len(names)))
    may_be_root = needs_root or _is_centred(sample)
    tracked = ~lost.all(axis=1)
    unseen = []
    for joint in np.flatnonzero(is_zero).tolist():
        side, part = keys_of(names)[joint]
        # Rigs put a bone for each hip at the root.
        is_root = may_be_root and (not side or "hip" in part)
        # A joint that is zero only at times is marked as lost then.
        if not is_root and not lost[tracked, joint].any():
            unseen.append(names[joint])
    return tuple(unseen)


def _is_centred(sample: np.ndarray) -> bool:
    """Whether the origin lies within the body, and not on the floor under it or elsewhere in the room."""
    poses = sample_poses(sample)
    middles = np.linalg.norm(np.nanmedian(poses, axis=1), axis=1)
    reach = np.nanmax(np.linalg.norm(poses, axis=2), axis=1)
    return bool(np.median(middles / reach) < _CENTRED)


def _stray_markers(joints: Joints, is_seen: np.ndarray) -> list[int]:
    """The loose markers that were never seen, except where a limb joint has no other marker."""
    if is_seen.all() or isinstance(joints, Skeleton) or joints == numbered_names(len(joints)):
        return []
    seen_names = tuple(name for name, seen in zip(joints, is_seen, strict=True) if seen)
    lacking = set(LIMB_ROLES) - {landmark.role for landmark in find_anatomy(seen_names).landmarks}
    needed = {joint for found in find_anatomy(joints).landmarks if found.role in lacking for joint in found.joints}
    return [joint for joint in np.flatnonzero(~is_seen).tolist() if joint not in needed]


def _check_shape(sample: np.ndarray, space: Space) -> None:
    extents = (np.nanmax(sample, axis=1) - np.nanmin(sample, axis=1)).max(axis=0)
    if space == Space.PIXELS and not (extents[0] and extents[2]):
        raise DataError("its points lie on one line, and are no body")
    if space == Space.METRES and not extents.all():
        raise DataError("one of its axes never varies; if the points are 2D, save them as x and y")


def _check_one_person(positions: np.ndarray) -> None:
    """Where several people's rows take turns, each frame is far from the next and near a later one."""
    first = max(0, len(positions) // 2 - _SAMPLE_FRAMES)
    poses = sample_poses(positions[first : first + 2 * _SAMPLE_FRAMES - 1])
    steps = range(1, min(_MOST_TAKING_TURNS, len(poses) // 2) + 1)
    if len(steps) < 2:
        return
    middles = np.nanmean(poses, axis=1)
    to_next, *to_later = (np.median(np.linalg.norm(middles[step:] - middles[:-step], axis=1)) for step in steps)
    if to_next > _JUMP_FACTOR * min(to_later) and to_next > body_radius(poses):
        raise DataError(
            "its frames take turns between two people or more; add a 'person' column, or save a file for each"
        )


def _check_not_rotations(sample: np.ndarray) -> None:
    """SMPL's rotations have the shape of positions, but lie about zero and have no bones to keep them apart."""
    if sample.shape[1] not in _SMPL_ROTATIONS or not np.abs(sample).max() < 2 * np.pi:
        return
    # The fingers and face that follow the body are often constant.
    body = sample[:, : min(_SMPL_ROTATIONS)]
    if not _is_centred(body):
        return
    stretches = []
    for joint in range(body.shape[1]):
        distance, stretch = distances_from(joint, body)
        nearest = np.where(distance > 0, distance, np.inf).argmin()
        stretches.append(stretch[nearest] / distance[nearest])
    if np.median(stretches) > _LOOSE:
        raise DataError(
            "its points keep no distance from each other, so they seem to be a body model's rotations, such as "
            "SMPL's; save the joints' positions or, if these are positions, give their units in the import settings"
        )


def _skeleton(
    joints: Joints, sample: np.ndarray, chosen: Mapping[str, str], space: Space, known: Skeletons
) -> tuple[Skeleton, list[str]]:
    """The skeleton, and notes on names that do not fit the body."""
    names = names_of(joints)
    notes: list[str] = []
    if joints in KNOWN_SKELETONS.values() and not chosen:
        anatomy = find_anatomy(names)
    else:
        # A picture shortens the bones that point at the camera, so it cannot show a name to be wrong.
        anatomy, notes = checked_anatomy(names, sample if space == Space.METRES else sample[:0], chosen)
    if (names, anatomy) not in known:
        if isinstance(joints, Skeleton):
            known[names, anatomy] = joints.with_anatomy(anatomy)
        else:
            known[names, anatomy] = infer_skeleton(names, sample, anatomy)
    return known[names, anatomy], notes


def _find_lost(positions: np.ndarray) -> np.ndarray:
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


def _find_frozen(positions: np.ndarray, rate: float) -> Ranges:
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
        for start, end in long_runs(repeats, LONGEST_BRIDGE_SECONDS * rate)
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


def long_runs(mask: np.ndarray, frames: float) -> list[tuple[int, int]]:
    return [(start, end) for start, end in runs_of(mask) if end - start > frames]


def _completed(
    positions: np.ndarray, lost: np.ndarray, rate: float, skeleton: Skeleton
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """Finite positions, the state of each point if any was lost, and the (frames,) in which the person is away."""
    if not lost.any():
        return positions, None, np.zeros(len(lost), bool)
    seen = np.flatnonzero(~lost.all(axis=0)).tolist()
    limbs = [seen.index(joint) for joint in skeleton.limb_joints if joint in seen]
    if len(seen) == len(skeleton):
        is_away = _find_away(lost, rate, limbs)
        return positions, _fill(positions, lost, rate, limbs), is_away
    positions, lost = positions.take(seen, axis=1), lost.take(seen, axis=1)
    is_away = _find_away(lost, rate, limbs)
    states = np.full((len(lost), len(skeleton)), Point.MISSING, np.uint8)
    states[:, seen] = _fill(positions, lost, rate, limbs)
    # A joint that was never seen sits on the one that it hangs from.
    anchors = [skeleton.ancestor_among(joint, seen) for joint in range(len(skeleton))]
    return positions.take([0 if anchor is None else seen.index(anchor) for anchor in anchors], axis=1), states, is_away


def _unbridged(mask: np.ndarray, rate: float) -> list[tuple[int, int]]:
    """The runs that are too long to bridge, or have no frame on one side."""
    longest = LONGEST_BRIDGE_SECONDS * rate
    return [(start, end) for start, end in runs_of(mask) if end - start > longest or start == 0 or end == len(mask)]


def _find_away(lost: np.ndarray, rate: float, limbs: Sequence[int]) -> np.ndarray:
    """(frames,): whether too little of the body is in view. Without named limbs, that is less than half."""
    is_away = lost.sum(axis=1, dtype=np.int16) > lost.shape[1] / 2
    if limbs:
        is_away &= (~lost[:, limbs]).sum(axis=1, dtype=np.int16) < max(2, _LEAST_IN_VIEW * len(limbs))
    return mask_of(_unbridged(is_away, rate), len(lost))


def _fill(positions: np.ndarray, lost: np.ndarray, rate: float, limbs: Sequence[int]) -> np.ndarray:
    """Give every lost point a position, in place, and return the `Point` of each."""
    longest = LONGEST_BRIDGE_SECONDS * rate
    # With most of the body lost, a joint has no neighbours to follow. Stray markers may outnumber the body's.
    mostly_lost = _unbridged(lost.sum(axis=1, dtype=np.int16) > lost.shape[1] / 2, rate)
    if limbs:
        mostly_lost = [(start, end) for start, end in mostly_lost if lost[start:end, limbs].mean() > 0.5]
    is_sparse = mask_of(mostly_lost, len(lost))
    states = lost * np.uint8(Point.FILLED)
    states[is_sparse] = lost[is_sparse] * np.uint8(Point.MISSING)
    dropouts = []
    for joint in np.flatnonzero(lost.any(axis=0)).tolist():
        is_lost = np.ascontiguousarray(lost[:, joint])
        _interpolate(positions[:, joint], is_lost)
        for start, end in long_runs(is_lost, longest):
            states[start:end, joint] = Point.MISSING
        dropouts += [(joint, start, end) for start, end in long_runs(is_lost & ~is_sparse, longest)]
    if dropouts:
        links = _Links(positions, lost, dropouts, limbs)
        for joint, start, end in dropouts:
            if links.carry(joint, start, end):
                states[start:end, joint] = Point.FILLED
    return states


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
        self, positions: np.ndarray, lost: np.ndarray, dropouts: list[tuple[int, int, int]], limbs: Sequence[int]
    ) -> None:
        self.positions = positions
        self.lost = lost
        self.limbs = limbs
        self.dropouts = np.array(dropouts).T
        sample = _sample(positions, lost, _LINK_SAMPLE_FRAMES)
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
        return any(distance[other] < reach for other in neighbours if other not in self.limbs)

    def _axes(self, joints: list[int], frames: slice) -> np.ndarray | None:
        """The frame of three joints, if they are one rigid triangle."""
        _, stretch_from_first = self._distances(joints[0])
        _, stretch_from_second = self._distances(joints[1])
        if stretch_from_first[joints].max() >= _RIGID or stretch_from_second[joints[2]] >= _RIGID:
            return None
        first, second, third = self.positions[frames, joints].transpose(1, 0, 2)
        along, normal = second - first, np.cross(second - first, third - first)
        if np.linalg.norm(normal, axis=1).min() < (2 * _RIGID * self.size) ** 2:
            return None
        axes = np.stack([along, normal, np.cross(along, normal)], axis=1)
        return axes / np.linalg.norm(axes, axis=2, keepdims=True)
