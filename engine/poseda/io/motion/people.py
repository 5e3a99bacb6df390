"""Files whose joints' names hold several people, such as Ann_LASI and Bob_LASI, give one of them."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from poseda.core.presets import KNOWN_SKELETONS
from poseda.core.roles import SIDES, keys_of
from poseda.prepare.capture import Capture, body_radius, sample_poses

# An owner with fewer points is a prop, or a cluster of markers on one limb.
MIN_BODY_POINTS = 10
_MIN_JOINTS_A_SIDE = 3
# In radii of the body, from one person's middle to another's: side by side, or in any direction.
_SIDE_BY_SIDE = 0.5
_FAR_APART = 3
# One body in two units, such as pixels and metres, differs in size by more than a child and an adult do.
_SIZE_FACTOR = 4
# Where a prefix can end or a suffix begin: after or before punctuation, at a digit, and at a capital.
_BOUNDARY = re.compile(
    r"(?<=[\W_])(?=[^\W_])|(?<=[^\W_])(?=[\W_])|(?<=\d)(?=\D)|(?<=\D)(?=\d)|(?<=[a-z])(?=[A-Z])",
)
_UNMARKED = "the one with plain names"


class Owned(NamedTuple):
    """A point's name in two parts. The owner is empty if it names none."""

    owner: str
    joint: str


def split_name(name: str) -> Owned:
    """As Vicon and Motive write it: "Ann:LASI"."""
    owner, _, joint = name.rpartition(":")
    return Owned(owner, joint.strip())


def several_people(chosen: str) -> str:
    return f"several people are in view, and {chosen}, who moves most, is used"


def of_one_person(capture: Capture) -> Capture:
    """With the joints of whoever moves most, and a note, if several people are there."""
    owned = _people_in(capture)
    return _of_busiest(capture, owned) if owned else capture


def of_one_subject(capture: Capture) -> Capture:
    """`of_one_person` for capture software, which also puts a lone subject's name and a colon before each marker."""
    if owned := _people_in(capture):
        return _of_busiest(capture, owned)
    owned = [split_name(name) for name in capture.names]
    counts = Counter(owner for owner, _ in owned if owner)
    are_clusters = len(counts) > 1 and max(counts.values()) < MIN_BODY_POINTS
    return capture if not counts or are_clusters else _of_busiest(capture, owned)


def _of_busiest(capture: Capture, owned: Sequence[Owned]) -> Capture:
    """Points without an owner are a model's additions to the subject, and stay."""
    steps = np.linalg.norm(np.diff(sample_poses(capture.positions), axis=0), axis=2)
    travel = np.nansum(steps, axis=0)
    owners = np.array([owner for owner, _ in owned])
    people = list(dict.fromkeys(owner for owner, _ in owned if owner))
    person = max(people, key=lambda owner: travel[owners == owner].mean())
    joints = {
        joint: index
        for index, (owner, joint) in enumerate(owned)
        if owner == person or (not owner and (person, joint) not in owned)
    }
    capture = capture.with_joints(list(joints.values()), tuple(joints))
    return capture.with_notes(several_people(person)) if len(people) > 1 else capture


def _people_in(capture: Capture) -> list[Owned]:
    """Each name's parts, if prefixes or suffixes part the joints into people; else nothing."""
    names = capture.names
    for are_prefixes in (True, False):
        groups = _by_affix(names, are_prefixes)
        affixes: set[str] = set()
        for one, other in combinations(groups, 2):
            shared = tuple(joint for joint in groups[one] if joint in groups[other])
            if _is_a_body(shared, {one: groups[one], other: groups[other]}):
                first, second = ([groups[affix][joint] for joint in shared] for affix in (one, other))
                if _stand_apart(sample_poses(capture.positions), first, second):
                    affixes |= {one, other}
        if affixes:
            owned = [split_name(name) for name in names]
            if "" in affixes:
                owned = [Owned(owner or _UNMARKED, joint) for owner, joint in owned]
            # Of "Ann_" and "Ann_body_", the shorter is the person.
            for affix in sorted(affixes - {""}, key=len, reverse=True):
                for joint, index in groups[affix].items():
                    owned[index] = Owned(_trimmed(affix), joint)
            return owned
    return []


def _by_affix(names: Sequence[str], are_prefixes: bool) -> dict[str, dict[str, int]]:
    """For each common prefix or suffix, the empty one included, the rest of each name that has it, with its index."""
    groups: dict[str, dict[str, int]] = defaultdict(dict)
    for index, name in enumerate(names):
        groups[""][name] = index
        for boundary in _BOUNDARY.finditer(name):
            head, tail = name[: boundary.start()], name[boundary.start() :]
            affix, joint = (head, tail) if are_prefixes else (tail, head)
            # The punctuation between them goes with the affix.
            if (joint[0] if are_prefixes else joint[-1]).isalnum():
                groups[affix][joint] = index
    return {affix: joints for affix, joints in groups.items() if len(joints) >= 2 * _MIN_JOINTS_A_SIDE}


def _trimmed(affix: str) -> str:
    return re.sub(r"^[\W_]+|[\W_]+$", "", affix) or affix


def _is_a_body(shared: tuple[str, ...], groups: dict[str, dict[str, int]]) -> bool:
    """Whether the names that two affixes share have a left and a right, or number the joints of a known skeleton."""
    if len(shared) < 2 * _MIN_JOINTS_A_SIDE:
        return False
    sides = Counter(side for side, _ in keys_of(shared))
    if min(sides[side] for side in SIDES) >= _MIN_JOINTS_A_SIDE:
        return True
    is_known_size = any(len(shared) == len(skeleton) for skeleton in KNOWN_SKELETONS.values())
    are_hands = any(side for side, _ in keys_of(tuple(groups)))
    return is_known_size and not are_hands and all(len(joints) == len(shared) for joints in groups.values())


def _stand_apart(poses: np.ndarray, first: list[int], second: list[int]) -> bool:
    """Two sets of markers on one body, such as the upper and lower ends of its bones, are apart only along it."""
    is_seen = np.isfinite(poses).all(axis=2)
    poses = poses[is_seen[:, first].any(axis=1) & is_seen[:, second].any(axis=1)]
    if not len(poses):
        return False
    one, other = poses[:, first], poses[:, second]
    smaller, larger = sorted([body_radius(one), body_radius(other)])
    middles = np.nanmean(one, axis=1)
    offsets = np.nanmean(other, axis=1) - middles
    centred = np.nan_to_num(one - middles[:, None]).reshape(-1, poses.shape[2])
    long_axis = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
    sideways = np.median(np.linalg.norm(offsets - np.outer(offsets @ long_axis, long_axis), axis=1))
    is_apart = sideways > _SIDE_BY_SIDE * smaller or np.median(np.linalg.norm(offsets, axis=1)) > _FAR_APART * smaller
    return bool(is_apart and larger < _SIZE_FACTOR * smaller)
