"""Check what names claim against the lengths of the bones, and find names for bones that have none."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from poseda.core.joint_names import Place
from poseda.core.presets import KNOWN_SKELETONS, preset
from poseda.core.roles import LIMB_ROLES, SIDES, Anatomy, Landmark, find_anatomy, keys_of, landmark_options
from poseda.core.skeleton import Skeleton

# Each limb's parts, and the usual length of its upper bone over its lower.
_LIMBS = {("shoulder", "elbow", "wrist"): 1.15, ("hip", "knee", "ankle"): 1.05}
# As factors either way: beyond the first another name is tried, and beyond the second the name is wrong.
_UNUSUAL, _IMPOSSIBLE = 1.45, 1.9
# An adult's, in metres.
LIMB_METRES = {
    ("shoulder", "elbow"): 0.28,
    ("elbow", "wrist"): 0.25,
    ("hip", "knee"): 0.43,
    ("knee", "ankle"): 0.41,
    ("shoulder", "hip"): 0.50,
}
_WIDTH_METRES = {"shoulder": 0.34, "hip": 0.2}
# Trackers disagree about widths more than about lengths.
_WIDTH_WEIGHT = 0.4
_LONGEST_MINOR_BONE_METRES = 0.4
_CLEAR_MISFIT, _POSSIBLE_MISFIT, _CLEAR_MARGIN = 0.3, 0.4, 1.5


def checked_anatomy(names: tuple[str, ...], poses: np.ndarray, chosen: Mapping[str, str]) -> tuple[Anatomy, list[str]]:
    """The anatomy, and notes on names that do not fit. `chosen` maps roles to names, and is never doubted."""
    given = {role: names.index(name) for role, name in chosen.items() if name in names}
    named = landmark_options(keys_of(names))
    options = {
        role: [option for option in found if option.joints[0] not in given.values()] for role, found in named.items()
    }
    for role, joint in given.items():
        # A known marker still leads to its joint's centre.
        known = [option for option in named.get(role, []) if option.joints[0] == joint and option.place != Place.BONE]
        options[role] = known[:1] or [Landmark(role, (joint,))]
    landmarks = {role: found[0] for role, found in options.items() if found}
    notes = []
    for side, (parts, usual) in product(SIDES, _LIMBS.items()):
        top, middle, end = roles = [f"{side}_{part}" for part in parts]
        if not all(role in landmarks for role in roles):
            continue
        lower = _length(poses, landmarks[middle], landmarks[end])
        misfits = [_factor(_length(poses, option, landmarks[middle]), usual * lower) for option in options[top]]
        best = 0
        if misfits[0] > _UNUSUAL and min(misfits) < _UNUSUAL:
            best = int(np.argmin(misfits))
        landmarks[top] = options[top][best]
        if misfits[best] > _IMPOSSIBLE:
            listed = ", ".join(names[landmarks[role].joints[0]] for role in roles)
            notes.append(f"{listed} are not spaced like a {', '.join(parts)}: check them in the import settings")
            landmarks = {
                role: found for role, found in landmarks.items() if role not in roles or found.place != Place.BONE
            }
    return find_anatomy(names, landmarks), notes


def _length(poses: np.ndarray, first: Landmark, second: Landmark) -> float:
    line = poses[:, list(first.joints)].mean(axis=1) - poses[:, list(second.joints)].mean(axis=1)
    lengths = np.linalg.norm(line, axis=1)
    lengths = lengths[np.isfinite(lengths)]
    return float(np.median(lengths)) if len(lengths) else np.nan


def _factor(length: float, expected: float) -> float:
    return float(np.exp(abs(np.log((length + 1e-9) / (expected + 1e-9)))))


def misfit(poses: np.ndarray, skeleton: Skeleton) -> float:
    """How far complete poses are from a human with these joints: about 0.15 if right, and over 0.4 if not."""
    bones = {
        tuple(skeleton.joints_of(f"{side}_{first}", f"{side}_{second}")): (metres, 1.0)
        for side in SIDES
        for (first, second), metres in LIMB_METRES.items()
    }
    for part, metres in _WIDTH_METRES.items():
        bones[tuple(skeleton.joints_of(f"left_{part}", f"right_{part}"))] = metres, _WIDTH_WEIGHT
    bones.pop((), None)
    if not bones:
        return 0.0
    expected, weights = np.array(list(bones.values())).T
    logs = np.log(_lengths(poses, list(bones)) / expected + 1e-9)
    typical = np.median(logs, axis=0)
    scale = np.median(typical)
    proportions = np.sqrt(np.mean(np.square((typical - scale) * weights)))
    stretch = np.mean(np.abs(logs - typical))
    asymmetry = 0.0
    if skeleton.joints_of(*LIMB_ROLES):
        left, right = typical[: 2 * len(LIMB_METRES)].reshape(2, -1)
        asymmetry = np.abs(left - right).mean() / 2 + _twisted_share(poses, skeleton)
    limbs = {joint for bone in bones for joint in bone}
    minor = [bone for bone in skeleton.bones if not limbs.issuperset(bone) and bone[1] != skeleton.roles.get("neck")]
    excess = 0.0
    if minor:
        longest = np.median(_lengths(poses, minor), axis=0).max() / np.exp(scale)
        excess = max(0.0, longest / _LONGEST_MINOR_BONE_METRES - 1)
    return float(proportions + stretch + asymmetry + excess)


def _twisted_share(poses: np.ndarray, skeleton: Skeleton) -> float:
    """Some orders swap the left and right legs but not the arms."""
    joints = poses[:, skeleton.joints_of("left_hip", "left_shoulder", "right_hip", "right_shoulder")]
    hips, shoulders = (joints[:, :2] - joints[:, 2:]).transpose(1, 0, 2)
    return float(np.mean((hips * shoulders).sum(axis=1) < 0))


def _lengths(poses: np.ndarray, bones: Sequence[Sequence[int]]) -> np.ndarray:
    first, second = np.array(bones).T
    return np.linalg.norm(poses[:, first] - poses[:, second], axis=-1)


def could_be(poses: np.ndarray, skeleton: Skeleton) -> bool:
    return misfit(poses, skeleton) < _POSSIBLE_MISFIT


def fitting_preset(poses: np.ndarray) -> tuple[str | None, bool]:
    """The known skeleton that complete poses fit best, if any could be theirs, and whether the fit is clear."""
    skeletons = {name: preset(name, poses.shape[1]) for name in KNOWN_SKELETONS}
    ranked = sorted((misfit(poses, known), name) for name, known in skeletons.items() if len(known) == poses.shape[1])
    if not ranked or not ranked[0][0] < _POSSIBLE_MISFIT:
        return None, False
    best, name = ranked[0]
    return name, best < _CLEAR_MISFIT and all(other > _CLEAR_MARGIN * best for other, _ in ranked[1:])
