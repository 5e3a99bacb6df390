"""Name a capture's joints and fill in what tracking lost."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from poseda.core.frames import runs_of, spread
from poseda.core.presets import KNOWN_SKELETONS, USUAL_RATES, preset
from poseda.core.roles import LIMB_ROLES, Anatomy, find_anatomy, keys_of
from poseda.core.skeleton import Skeleton, infer_skeleton, numbered_names
from poseda.errors import DataError
from poseda.io.motion.settings import MAX_RATE, MIN_RATE, TypeSettings
from poseda.prepare.capture import ONLY_2D, Capture, sample_poses
from poseda.prepare.dropouts import Ranges, fill, find_frozen, find_lost
from poseda.prepare.proportions import checked_anatomy

ASSUMED_RATE = 30.0
_SAMPLE_FRAMES, _FEWEST_JOINTS = 100, 3
# The way from the origin to a body's middle, over that to its furthest joint: about 0.3 from the neck, 0.55 from
# the floor between the feet.
_CENTRED = 0.45

# Skeletons by their names and anatomy, so that a folder's files share one.
Skeletons = dict[tuple[tuple[str, ...], Anatomy], Skeleton]


@dataclass(frozen=True, eq=False)
class Repaired:
    """Complete motion, still in the file's units and axes."""

    capture: Capture
    positions: np.ndarray
    skeleton: Skeleton
    rate: float
    gaps: Ranges
    # Frames with a filled joint that are not in a gap.
    filled_frames: int
    notes: tuple[str, ...]
    # Joints that were left out for being at the origin in every frame.
    at_zero: tuple[str, ...]


def own_names(capture: Capture) -> tuple[str, ...]:
    if isinstance(capture.joints, Skeleton):
        return capture.joints.names
    return capture.joints or numbered_names(capture.positions.shape[1])


def assumed_rate(settings: TypeSettings, capture: Capture) -> float:
    preset_name = settings.joints if isinstance(settings.joints, str) else ""
    return USUAL_RATES.get((preset_name, capture.positions.shape[1]), ASSUMED_RATE)


def repair(capture: Capture, settings: TypeSettings, skeletons: Skeletons | None = None) -> Repaired:
    """The capture's positions may be written over."""
    notes = list(capture.notes)
    rate = settings.rate or capture.rate
    if rate is None:
        rate = assumed_rate(settings, capture)
        notes.append(f"no frame rate is given, so {rate:g} a second is assumed")
    if not MIN_RATE <= rate <= MAX_RATE:
        raise DataError(f"its rate works out at {rate:g} frames a second; times must be seconds, or headed time_ms")
    positions = np.require(capture.positions, np.result_type(capture.positions, np.float32), ("C", "W"))
    if positions.shape[1] < _FEWEST_JOINTS:
        raise DataError(f"it has {positions.shape[1]} joints, and a body needs at least {_FEWEST_JOINTS}")
    joints = _joints(capture, settings)
    lost = find_lost(positions)
    tracked = np.flatnonzero(~lost.all(axis=1))
    if len(tracked) < 2:
        raise DataError("it has fewer than two tracked frames: the rest are empty or all zero")
    frames = tracked[spread(len(tracked), _SAMPLE_FRAMES)]
    names = joints.names if isinstance(joints, Skeleton) else joints
    at_zero = _unseen_joints_at_zero(joints, positions[frames], lost)
    never = np.flatnonzero(lost.all(axis=0) | np.isin(names, at_zero)).tolist()
    if never:
        notes.append(f"never tracked, and left out: {', '.join(names[joint] for joint in never)}")
        kept = [joint for joint in range(len(names)) if joint not in never]
        if len(kept) < _FEWEST_JOINTS:
            raise DataError(f"only {len(kept)} of its joints were tracked, and a body needs at least {_FEWEST_JOINTS}")
        positions, lost = positions.take(kept, axis=1), lost.take(kept, axis=1)
        joints = tuple(names[joint] for joint in kept)
        tracked = np.flatnonzero(~lost.all(axis=1))
        frames = tracked[spread(len(tracked), _SAMPLE_FRAMES)]
    sample = np.where(lost[frames, :, None], np.nan, positions[frames])
    if ((np.nanmax(sample, axis=1) - np.nanmin(sample, axis=1)).max(axis=0) == 0).any():
        raise DataError(ONLY_2D + " (one axis never varies)")
    skeleton, doubts = _skeleton(joints, sample, settings.roles, {} if skeletons is None else skeletons)
    frozen = [(start, end) for start, end in find_frozen(positions, rate) if not lost[start].all()]
    if frozen:
        notes.append("frames that repeat the one before for long are taken for lost tracking")
    major = [joint for role, joint in skeleton.roles.items() if role in LIMB_ROLES]
    blank = np.zeros(len(positions), bool)
    for start, end in (*frozen, *fill(positions, lost, rate, major)):
        blank[start:end] = True
    if blank.sum() > len(blank) - 2:
        raise DataError(_why_blank(skeleton, lost, major))
    filled = int((lost.any(axis=1) & ~blank).sum())
    return Repaired(capture, positions, skeleton, rate, tuple(runs_of(blank)), filled, (*notes, *doubts), at_zero)


def _joints(capture: Capture, settings: TypeSettings) -> Skeleton | tuple[str, ...]:
    count = capture.positions.shape[1]
    chosen = preset(settings.joints, count) if isinstance(settings.joints, str) else settings.joints
    joints = chosen or capture.joints or numbered_names(count)
    if len(joints) != count:
        raise DataError(f"it has {count} joints, but {len(joints)} joint names are given for it")
    if chosen and isinstance(chosen, tuple) and isinstance(capture.joints, Skeleton):
        return Skeleton(chosen, capture.joints.parents)
    return joints


def _unseen_joints_at_zero(joints: Skeleton | tuple[str, ...], sample: np.ndarray, lost: np.ndarray) -> tuple[str, ...]:
    """A body may be centred on its trunk, but any other marker that never leaves the origin was never seen."""
    is_zero = ~sample.any(axis=(0, 2))
    if not is_zero.any():
        return ()
    names = joints.names if isinstance(joints, Skeleton) else joints
    keys, tracked = keys_of(names), ~lost.all(axis=1)
    # A tree or an order of unnamed joints needs its root, wherever that is.
    may_be_root = isinstance(joints, Skeleton) or names == numbered_names(len(names)) or _is_centred(sample)
    # Rigs put a bone for each hip at the root, and a joint that is zero only at times is marked as lost then.
    return tuple(
        names[joint]
        for joint in np.flatnonzero(is_zero).tolist()
        if not (may_be_root and (not keys[joint][0] or "hip" in keys[joint][1])) and not lost[tracked, joint].any()
    )


def _is_centred(sample: np.ndarray) -> bool:
    """Whether the origin lies within the body, and not on the floor under it or elsewhere in the room."""
    poses = sample_poses(sample)
    middles = np.linalg.norm(np.nanmedian(poses, axis=1), axis=1)
    reach = np.nanmax(np.linalg.norm(poses, axis=2), axis=1)
    return bool(np.median(middles / reach) < _CENTRED)


def _skeleton(
    joints: Skeleton | tuple[str, ...], sample: np.ndarray, chosen: Mapping[str, str], skeletons: Skeletons
) -> tuple[Skeleton, list[str]]:
    names = joints.names if isinstance(joints, Skeleton) else joints
    if joints in KNOWN_SKELETONS.values() and not chosen:
        anatomy, doubts = find_anatomy(names), list[str]()
    else:
        anatomy, doubts = checked_anatomy(names, sample, chosen)
    if (names, anatomy) not in skeletons:
        skeletons[names, anatomy] = (
            joints.with_anatomy(anatomy) if isinstance(joints, Skeleton) else infer_skeleton(names, sample, anatomy)
        )
    return skeletons[names, anatomy], doubts


def _why_blank(skeleton: Skeleton, lost: np.ndarray, major: list[int]) -> str:
    shares = lost.mean(axis=0)
    worst = [skeleton.names[joint] for joint in major if shares[joint] > 0.5]
    if worst and shares.mean() < 0.5:
        return f"no stretch of it has the whole body: {', '.join(worst)} mostly went untracked"
    return "most joints are missing or frozen in every frame"
