"""Carry motion from any skeleton onto a model's, and say which of the model's joints it lacks."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from poseda.core.frames import chunks, spread
from poseda.core.paging import paged
from poseda.core.poses import Point, Poses, Space
from poseda.core.reading import alike
from poseda.core.recording import Recording
from poseda.core.roles import LIMB_ROLES, SIDES, Anatomy, bare_names
from poseda.core.skeleton import Skeleton
from poseda.errors import DataError
from poseda.prepare.posing import Carry, can_pose, fit_posing, limb_roles, poser

ADVICE = "Name or click the joints in the import settings."
_MOST_POSES = 20_000
_FEWEST_POSES = 50
# A new person's proportions may lie this far outside those seen in training.
_BONE_TOLERANCE = 1.25
# A marker that stays further than this from every joint is on a box, a chair or the floor.
_PROP_METRES = 0.55
# Of a file's joints, the share that the model must know by name for them to come from the model's system.
_SAME_SYSTEM_SHARE = 0.8
# A posed joint is only as good as the joints between it and the trunk.
_CHAINS = {
    f"{side}_{part}": [f"{side}_{link}" for link in limb[: place + 1]]
    for side in SIDES
    for limb in (("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle"))
    for place, part in enumerate(limb)
}
_MIDPOINTS = {"neck": ("left_shoulder", "right_shoulder"), "pelvis": ("left_hip", "right_hip")}
_SPACE_WORDS = {Space.METRES: "3D positions", Space.PIXELS: "2D points in a picture"}


@dataclass(frozen=True, eq=False)
class Transfer:
    """How one recording comes onto a model's skeleton. A model's joint in neither mapping is missing throughout.

    Attributes:
        recording: The one to take frames from.
        carry: What to do to them; None if they are on the model's skeleton already.
        copied: For the model's joints that the recording has, the recording's.
        derived: For those that are worked out, the recording's joints that this takes.
    """

    recording: Recording
    carry: Carry | None = None
    copied: dict[int, int] = field(default_factory=dict)
    derived: dict[int, list[int]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Body:
    """A model's skeleton, with what it takes to pose it after another."""

    # Whether the model is told which joints are missing.
    takes_mask: ClassVar[bool] = True

    skeleton: Skeleton
    bone_lengths: np.ndarray
    # The shortest and longest that each bone was seen to be: links between loose markers stretch.
    bone_ranges: np.ndarray
    # Maps limb directions to every joint. Empty in 2D, or if this skeleton's limbs are unnamed.
    posing: np.ndarray
    space: Space = Space.METRES

    @classmethod
    def fit(cls, recordings: Sequence[Recording]) -> "Body":
        """From the recordings that have the commonest of the skeletons with the most limbs."""
        by_space = {recording.poses.space: recording for recording in recordings}
        if len(by_space) > 1:
            raise DataError(
                f"{by_space[Space.PIXELS].name} holds 2D points and {by_space[Space.METRES].name} 3D positions, and "
                "one model cannot learn from both. Put each kind in a folder of its own."
            )
        [space] = by_space
        counts = Counter(recording.skeleton for recording in recordings)
        skeleton = max(counts, key=lambda option: (len(limb_roles(option.anatomy)), counts[option]))
        poses = _sample([recording.poses for recording in recordings if recording.skeleton == skeleton])
        poses = poses.with_joints(_joints_to_learn(poses))
        lengths = np.nanquantile(_bone_lengths(poses, poses.skeleton), [0.5, 0.01, 0.99], axis=0)
        lengths = np.ascontiguousarray(lengths, np.float32)
        posing = np.zeros((0, 0), np.float32)
        if space == Space.METRES:
            is_whole = ~poses.missing[:, list(poses.skeleton.roles.values())].any(axis=1)
            whole = poses.positions[is_whole] if is_whole.sum() >= _FEWEST_POSES else poses.positions
            posing = fit_posing(whole, poses.skeleton.anatomy)
        return cls(poses.skeleton, lengths[0], lengths[1:], posing, space)

    def to_json(self) -> dict[str, Any]:
        """All but its arrays, for `older_models.body_from_json`."""
        return {**self.skeleton.to_json(), "space": self.space.value}

    def adopt(self, recording: Recording) -> Recording:
        """The recording on this skeleton, by joint name if it can. What it cannot give is in its `poses.missing`."""
        transfer = self._transfer(recording)
        recording = transfer.recording
        positions = recording.positions
        if transfer.carry:
            positions = np.empty((len(recording), len(self.skeleton), 3), np.float32)
            for frames in chunks(len(recording)):
                positions[frames] = transfer.carry(recording.positions[frames])
        return recording.with_poses(skeleton=self.skeleton, positions=positions, states=self._states(transfer))

    def carrier(self, recording: Recording) -> tuple[Recording, Carry | None]:
        """`adopt` for a few frames at a time: the recording to take them from, and what to do to them, if anything."""
        transfer = self._transfer(recording)
        return transfer.recording, transfer.carry

    def missing(self, recording: Recording) -> np.ndarray:
        """(frames, this skeleton's joints): `adopt(recording).poses.missing`, without moving the poses."""
        states = self._states(self._transfer(recording))
        if states is None:
            return np.broadcast_to(False, (len(recording), len(self.skeleton)))
        return states >= Point.MISSING

    def _states(self, transfer: Transfer) -> np.ndarray | None:
        poses = transfer.recording.poses
        if not self.takes_mask:
            return None
        if transfer.carry is None or (poses.states is None and len(transfer.copied) == len(self.skeleton)):
            return poses.states
        states = np.full((len(poses), len(self.skeleton)), Point.MISSING, np.uint8)
        is_missing = poses.missing
        for joint, sources in transfer.derived.items():
            states[~is_missing[:, sources].any(axis=1), joint] = Point.FILLED
        for joint, source in transfer.copied.items():
            states[:, joint] = Point.SEEN if poses.states is None else poses.states[:, source]
        return states

    def _transfer(self, recording: Recording) -> Transfer:
        theirs, ours = recording.skeleton, self.skeleton
        if recording.poses.space != self.space:
            raise DataError(
                f"{recording.name} holds {_SPACE_WORDS[recording.poses.space]}, and the model was trained on "
                f"{_SPACE_WORDS[self.space]}. Use a model that was trained on this kind of recording."
            )
        if ours.is_numbered and len(theirs) == len(ours) and was_unnamed(recording):
            return self._by_position(recording)
        if not (theirs.is_named and ours.is_named):
            unnamed = "the model's joints" if theirs.is_named else "its joints"
            raise DataError(f"{recording.name} cannot be matched to the model, as {unnamed} have no names. {ADVICE}")
        matches = self._matches(theirs)
        if len(matches) == len(ours) or theirs == ours:
            return self._by_name(recording, list(matches.values()) or list(range(len(ours))))
        return self._by_limbs(recording, matches)

    def _by_position(self, recording: Recording) -> Transfer:
        lengths = np.nanmedian(_bone_lengths(_sample([recording.poses]), self.skeleton), axis=0)
        parents, children = np.array(self.skeleton.bones).T
        is_unseen = recording.poses.never_seen
        known = ~(is_unseen[parents] | is_unseen[children])
        lengths = lengths[known] / np.median((lengths[known] + 1e-6) / (self.bone_lengths[known] + 1e-6))
        shortest, longest = self.bone_ranges[:, known]
        slack = 0.1 * self.bone_lengths.mean()
        if ((lengths < shortest / _BONE_TOLERANCE - slack) | (lengths > longest * _BONE_TOLERANCE + slack)).any():
            raise DataError(
                f"The bones of {recording.name} do not fit: its joints seem to be in another order. {ADVICE}"
            )
        return Transfer(recording)

    def _by_name(self, recording: Recording, order: list[int]) -> Transfer:
        if order == list(range(len(recording.skeleton))):
            return Transfer(recording)
        return Transfer(recording, lambda frames: frames.take(order, axis=1), dict(enumerate(order)))

    def _matches(self, theirs: Skeleton) -> dict[int, int]:
        """Our joints, in order, to theirs of the same name and meaning."""
        ours = self.skeleton
        matches = self._namesakes(theirs)
        if self._has_same_names(theirs):
            return matches
        # "LeftShoulder" is a joint to one skeleton and a collarbone to another.
        for landmark in theirs.anatomy.landmarks:
            counterpart = matches.get(ours.roles.get(landmark.role, -1))
            if landmark.role in LIMB_ROLES and counterpart not in (None, *landmark.joints):
                return matches if alike(theirs.names, ours.names) else {}
        return matches

    def _has_same_names(self, theirs: Skeleton) -> bool:
        """In any order, case and punctuation."""
        return sorted(_plain(theirs.names)) == sorted(_plain(self.skeleton.names))

    def _namesakes(self, theirs: Skeleton) -> dict[int, int]:
        ours = self.skeleton
        if theirs.is_numbered or ours.is_numbered:
            return {}
        if theirs.names == ours.names:
            return {joint: joint for joint in range(len(ours))}
        plain = _pair_up(_plain(ours.names), _plain(theirs.names))
        return max(plain, _pair_up(bare_names(ours.names), bare_names(theirs.names)), key=len)

    def _by_limbs(self, recording: Recording, matches: dict[int, int]) -> Transfer:
        """For a recording that lacks some of our joints, or calls them otherwise."""
        theirs, ours = recording.skeleton, self.skeleton
        needed = limb_roles(ours.anatomy)
        anatomy = _anatomy_in_view(recording.poses)
        shared = [role for role in limb_roles(anatomy) if role in needed]
        is_part_of_ours = len(shared) < len(needed) and len(matches) >= _SAME_SYSTEM_SHARE * len(theirs)
        is_same_system = bool(matches) and (alike(theirs.names, ours.names) or is_part_of_ours)
        if self.posing.size and can_pose(shared):
            return self._posed(recording, anatomy, matches if is_same_system else {})
        if is_same_system or (self.space == Space.PIXELS and can_pose(shared)):
            return self._by_roles(recording, matches)
        raise self._unmatched(recording.name, anatomy)

    def _unmatched(self, name: str, theirs: Anatomy) -> DataError:
        needed = limb_roles(self.skeleton.anatomy)
        if not can_pose(needed) or (self.space == Space.METRES and not self.posing.size):
            unnamed = ", ".join(role for role in LIMB_ROLES if role not in needed)
            return DataError(
                f"{name} has other joints than the model, and the model's skeleton has none named like {unnamed}. "
                f"{ADVICE}"
            )
        lacking = ", ".join(role for role in needed if role not in limb_roles(theirs))
        return DataError(f"{name} has other joints than the model, and none named like {lacking}. {ADVICE}")

    def _posed(self, recording: Recording, theirs: Anatomy, matches: dict[int, int]) -> Transfer:
        """Our body, posed after their limbs. The joints in `matches` stay as they were recorded."""
        ours = self.skeleton
        carry = poser(recording.positions, theirs, ours.anatomy, self.posing)
        if matches:
            [first_pose] = carry(recording.positions[:1])
            carry = _keeping_recorded_joints(carry, first_pose, matches)
        their_joints = {landmark.role: landmark.joints for landmark in theirs.landmarks}
        derived = {}
        for joint, roles in enumerate(_roles_needed(ours)):
            if joint not in matches and all(role in their_joints for role in roles):
                derived[joint] = [source for role in roles for source in their_joints[role]]
        return Transfer(recording, carry, matches, derived)

    def _by_roles(self, recording: Recording, matches: dict[int, int]) -> Transfer:
        """Where nothing can be posed: each of our joints is theirs of the same name or role, or else is missing."""
        theirs, ours = recording.skeleton, self.skeleton
        copied = {joint: theirs.roles[role] for role, joint in ours.roles.items() if role in theirs.roles} | matches
        derived = {
            ours.roles[role]: theirs.joints_of(*ends)
            for role, ends in _MIDPOINTS.items()
            if role in ours.roles and ours.roles[role] not in copied and theirs.joints_of(*ends)
        }
        sources = {joint: [source] for joint, source in copied.items()} | derived
        weights = np.zeros((len(ours), len(theirs)), np.float32)
        for joint in range(len(ours)):
            anchor = ours.ancestor_among(joint, sources)
            used = sources[min(sources) if anchor is None else anchor]
            weights[joint, used] = 1 / len(used)
        return Transfer(recording, lambda frames: weights @ frames, copied, derived)


def was_unnamed(recording: Recording) -> bool:
    """Whether its file has no names, and none were given."""
    if recording.skeleton.is_numbered:
        return True
    return recording.reading is not None and "joints" in recording.reading.guessed


def _anatomy_in_view(poses: Poses) -> Anatomy:
    """Without the landmarks that are never seen."""
    anatomy = poses.skeleton.anatomy
    is_unseen = poses.never_seen
    landmarks = tuple(landmark for landmark in anatomy.landmarks if not is_unseen[list(landmark.joints)].any())
    return replace(anatomy, landmarks=landmarks)


def _roles_needed(skeleton: Skeleton) -> list[list[str]]:
    """For each joint, the limb roles without which posing it is invention: those of the limb that it hangs from."""
    limb_role = {
        joint: landmark.role
        for landmark in skeleton.anatomy.landmarks
        if landmark.role in LIMB_ROLES
        for joint in landmark.joints
    }
    # What hangs from the trunk goes with the pair of joints at its end.
    for role, part in (("pelvis", "hip"), ("spine", "shoulder"), ("neck", "shoulder"), ("head", "shoulder")):
        if role in skeleton.roles and f"left_{part}" in skeleton.roles:
            limb_role.setdefault(skeleton.roles[role], f"left_{part}")
    anchors = [skeleton.ancestor_among(joint, limb_role) for joint in range(len(skeleton))]
    return [[] if anchor is None else _CHAINS[limb_role[anchor]] for anchor in anchors]


def _plain(names: Sequence[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", name.casefold()) for name in names]


def _pair_up(ours: Sequence[Hashable], theirs: Sequence[Hashable]) -> dict[int, int]:
    return {joint: theirs.index(name) for joint, name in enumerate(ours) if theirs.count(name) == ours.count(name) == 1}


def _keeping_recorded_joints(posed: Carry, pose: np.ndarray, matches: dict[int, int]) -> Carry:
    """Where a file lacks a marker or two, pose only those, each from the nearest marker that it has."""
    shared = np.array(list(matches))
    nearest = shared[np.linalg.norm(pose[:, None] - pose[shared], axis=-1).argmin(axis=1)]
    nearest[shared] = shared
    sources = [matches[joint] for joint in nearest]

    def carry(frames: np.ndarray) -> np.ndarray:
        guessed = posed(frames)
        return frames.take(sources, axis=1) + (guessed - guessed.take(nearest, axis=1))

    return carry


def _sample(all_poses: Sequence[Poses]) -> Poses:
    """Tracked frames from all over recordings of one skeleton, end to end."""
    every = max(1, sum(map(len, all_poses)) // _MOST_POSES)
    positions, states = [], []
    for poses in paged(all_poses):
        frames = np.flatnonzero(poses.tracked)[::every]
        positions.append(poses.positions[frames].astype(float))
        states.append(np.zeros(positions[-1].shape[:2], np.uint8) if poses.states is None else poses.states[frames])
    return replace(all_poses[0], positions=np.concatenate(positions), states=np.concatenate(states), gaps=())


def _joints_to_learn(poses: Poses) -> list[int]:
    """All but the markers on props, and the joints that are never in view on either side."""
    skeleton = poses.skeleton
    is_kept = ~poses.never_seen
    if skeleton.is_numbered:
        return list(range(len(skeleton)))
    if skeleton.mirror:
        is_kept |= is_kept[list(skeleton.mirror)]
    # Without hips and shoulders, a far marker may be a part of the body whose name is unknown.
    has_trunk = skeleton.joints_of("left_hip", "right_hip", "left_shoulder", "right_shoulder")
    if has_trunk and not skeleton.preferred and poses.space == Space.METRES:
        sample = poses.positions[spread(len(poses), 200)]
        named = sample[:, list(skeleton.roles.values())]
        distances = np.median(np.linalg.norm(sample[:, :, None] - named[:, None], axis=-1).min(axis=2), axis=0)
        is_kept &= (distances < _PROP_METRES) | (np.array(skeleton.sides) != "")
    return np.flatnonzero(is_kept).tolist()


def _bone_lengths(poses: Poses, skeleton: Skeleton) -> np.ndarray:
    """(frames, bones): NaN while an end is missing, unless one always is."""
    parents, children = np.array(skeleton.bones).T
    lengths = np.linalg.norm(poses.positions[:, children] - poses.positions[:, parents], axis=-1)
    is_missing = poses.missing[:, children] | poses.missing[:, parents]
    return np.where(is_missing & ~is_missing.all(axis=0), np.nan, lengths)
