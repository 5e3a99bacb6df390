"""Carry motion from any skeleton onto a model's own."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from poseda.core.format_1 import format_1_anatomy
from poseda.core.frames import chunks, spread, transformed
from poseda.core.reading import alike, axes_matrix, level_matrix
from poseda.core.recording import Recording
from poseda.core.roles import LIMB_ROLES, SIDES, Anatomy, bare_names, find_anatomy
from poseda.core.skeleton import Skeleton, infer_skeleton
from poseda.errors import DataError
from poseda.prepare.paging import let_go
from poseda.prepare.posing import Carry, fit_posing, limb_roles, poser
from poseda.prepare.repair import ASSUMED_RATE

_MOST_POSES = 20_000
# A new person's proportions may lie this far outside those seen in training.
_BONE_TOLERANCE = 1.25
# A marker that stays further than this from every joint is on a box, a chair or the floor.
_PROP_METRES = 0.55
_ADVICE = "Name or click the joints in the import settings."
_LEG_ROLES = {f"{side}_{part}" for side in SIDES for part in ("knee", "ankle")}
_ARM_ROLES = {f"{side}_{part}" for side in SIDES for part in ("elbow", "wrist")}


@dataclass(frozen=True, eq=False)
class Body:
    """A model's skeleton, with what it takes to pose it after another."""

    skeleton: Skeleton
    bone_lengths: np.ndarray
    # The shortest and longest that each bone was seen to be: links between loose markers stretch.
    bone_ranges: np.ndarray
    # Maps limb directions to every joint. Empty if this skeleton's limbs are unnamed.
    posing: np.ndarray

    @classmethod
    def fit(cls, recordings: Sequence[Recording]) -> "Body":
        """From the recordings that have the commonest skeleton."""
        skeletons = [recording.skeleton for recording in recordings]
        skeleton = max(dict.fromkeys(skeletons), key=skeletons.count)
        own = [recording for recording in recordings if recording.skeleton == skeleton]
        every = max(1, sum(map(len, own)) // _MOST_POSES)
        poses = np.concatenate([_tracked(recording, every) for recording in own]).astype(float)
        skeleton, poses = _without_props(skeleton, poses)
        lengths = np.quantile(_bone_lengths(poses, skeleton), [0.5, 0.01, 0.99], axis=0).astype(np.float32)
        return cls(skeleton, lengths[0], lengths[1:], fit_posing(poses, skeleton.anatomy))

    def adopt(self, recording: Recording) -> Recording:
        """The recording on this skeleton: by joint name if it can, else by limb directions."""
        recording, carry = self.carrier(recording)
        positions = recording.positions
        if carry:
            positions = np.empty((len(recording), len(self.skeleton), 3), np.float32)
            for frames in chunks(len(recording)):
                positions[frames] = carry(recording.positions[frames])
        return recording.with_poses(skeleton=self.skeleton, positions=positions, states=None)

    def carrier(self, recording: Recording) -> tuple[Recording, Carry | None]:
        """`adopt` for a few frames at a time: the recording to take them from, and what to do to them, if anything."""
        theirs, ours = recording.skeleton, self.skeleton
        if ours.is_numbered and len(theirs) == len(ours) and _was_unnamed(recording):
            return self._matched_by_position(recording), None
        if not (theirs.is_named and ours.is_named):
            unnamed = "the model's joints" if theirs.is_named else "its joints"
            raise DataError(f"{recording.name} cannot be matched to the model, as {unnamed} have no names. {_ADVICE}")
        if theirs == ours and not ours.format_1:
            return recording, None
        if ours.format_1 and recording.reading and recording.reading.at_zero and recording.reading.joints == ours.names:
            recording = _with_zeros(recording, ours, recording.reading.at_zero)
            theirs = recording.skeleton
        matches = self._matches(theirs)
        if len(matches) == len(ours):
            if ours.format_1:
                recording = _as_in_format_1(recording, ours.anatomy)
            order = list(matches.values())
            if order == list(range(len(theirs))):
                return recording, None
            return recording, lambda frames: frames.take(order, axis=1)
        anatomy = theirs.anatomy
        if ours.format_1 and not _has_new_names(recording):
            understood = format_1_anatomy(theirs.names)
            if len(limb_roles(understood)) == len(LIMB_ROLES):
                anatomy, recording = understood, _as_in_format_1(recording, understood)
        self._check_limbs(recording.name, anatomy)
        posed = poser(recording.positions, anatomy, ours.anatomy, self.posing)
        if matches and alike(theirs.names, ours.names):
            return recording, _keeping_own_joints(posed, posed(recording.positions[:1])[0], matches)
        return recording, posed

    def _matches(self, theirs: Skeleton) -> dict[int, int]:
        """Our joints, in order, to theirs of the same name and meaning."""
        ours = self.skeleton
        if theirs.is_numbered or ours.is_numbered:
            return {}
        if theirs.names == ours.names:
            return {joint: joint for joint in range(len(ours))}
        matches = _by_name(_plain(ours.names), _plain(theirs.names))
        if len(matches) == len(ours) == len(theirs):
            return matches
        matches = max(matches, _by_name(bare_names(ours.names), bare_names(theirs.names)), key=len)
        if ours.format_1:
            # It poses what it can, and else takes only its own files, whose names may have lost a prefix.
            return matches if not self.posing.size and len(matches) == len(ours) == len(theirs) else {}
        # "LeftShoulder" is a joint to one skeleton and a collarbone to another.
        for landmark in theirs.anatomy.landmarks:
            counterpart = matches.get(ours.roles.get(landmark.role, -1))
            if landmark.role in LIMB_ROLES and counterpart not in (None, *landmark.joints):
                return matches if alike(theirs.names, ours.names) else {}
        return matches

    def _check_limbs(self, name: str, theirs: Anatomy) -> None:
        needed, found = limb_roles(self.skeleton.anatomy), limb_roles(theirs)
        if not self.posing.size:
            unnamed = ", ".join(role for role in LIMB_ROLES if role not in needed)
            raise DataError(
                f"{name} has other joints than the model, and the model's skeleton has none named like {unnamed}. "
                f"{_ADVICE}"
            )
        missing = [role for role in needed if role not in found]
        if not missing:
            return
        for half, present, absent in (("lower", _LEG_ROLES, _ARM_ROLES), ("upper", _ARM_ROLES, _LEG_ROLES)):
            if present.issubset(found) and absent.isdisjoint(found) and not absent.isdisjoint(needed):
                raise DataError(
                    f"{name} holds the {half} body only, and the model also needs {', '.join(missing)}. "
                    f"Use a model trained on {half}-body recordings or, if the file has those joints, "
                    "click them in the import settings."
                )
        raise DataError(f"{name} has other joints than the model, and none named like {', '.join(missing)}. {_ADVICE}")

    def _matched_by_position(self, recording: Recording) -> Recording:
        poses = recording.positions[spread(len(recording), _MOST_POSES)]
        lengths = np.median(_bone_lengths(poses, self.skeleton), axis=0)
        lengths /= np.median((lengths + 1e-6) / (self.bone_lengths + 1e-6))
        (shortest, longest), slack = self.bone_ranges, 0.1 * self.bone_lengths.mean()
        if ((lengths < shortest / _BONE_TOLERANCE - slack) | (lengths > longest * _BONE_TOLERANCE + slack)).any():
            raise DataError(
                f"The bones of {recording.name} do not fit: its joints seem to be in another order. {_ADVICE}"
            )
        if self.skeleton.format_1:
            if recording.reading and "rate" in recording.reading.guessed and recording.rate != ASSUMED_RATE:
                raise DataError(
                    f"{recording.name} states no rate, and is read at {recording.rate:g} frames a second, where the "
                    f"model's files may have had {ASSUMED_RATE:g}. Set the rate that they had in the import settings."
                )
            recording = _as_in_format_1(recording, self.skeleton.anatomy)
        return recording


def _was_unnamed(recording: Recording) -> bool:
    """Whether its file has no names, and none were given."""
    if recording.skeleton.is_numbered:
        return True
    return recording.reading is not None and "joints" in recording.reading.guessed


def _has_new_names(recording: Recording) -> bool:
    """Whether its joints were clicked or guessed, which no format-1 model has seen."""
    return _was_unnamed(recording) or (recording.reading is not None and bool(recording.reading.roles))


def _as_in_format_1(recording: Recording, anatomy: Anatomy) -> Recording:
    """A format-1 model learned from unlevelled files, stood on their longest axis if their names were unknown."""
    reading, roles = recording.reading, set(limb_roles(anatomy))
    if reading is None:
        return recording
    up, mirrored = reading.up, reading.mirrored
    if "up" in reading.guessed and not roles >= {"left_shoulder", "right_shoulder", "left_ankle", "right_ankle"}:
        up = reading.longest_axis
    if "mirrored" in reading.guessed and not roles >= {"left_hip", "right_hip", *_LEG_ROLES}:
        mirrored = False
    if (up, mirrored, None) == (reading.up, reading.mirrored, reading.tilt):
        return recording
    undo = (axes_matrix(reading.up, reading.mirrored) @ level_matrix(reading.tilt)).T
    positions = transformed(np.array(recording.positions), undo @ axes_matrix(up, mirrored))
    return replace(
        recording.with_poses(positions=positions), reading=replace(reading, up=up, mirrored=mirrored, tilt=None)
    )


def _with_zeros(recording: Recording, skeleton: Skeleton, at_zero: tuple[str, ...]) -> Recording:
    """A format-1 model learned from its files with their all-zero markers."""
    if len(recording.skeleton) + len(at_zero) != len(skeleton):
        return recording
    positions = np.zeros((len(recording), len(skeleton), 3), np.float32)
    positions[:, [joint for joint, name in enumerate(skeleton.names) if name not in at_zero]] = recording.positions
    return recording.with_poses(skeleton=skeleton, positions=positions, states=None)


def _plain(names: Sequence[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", name.casefold()) for name in names]


def _by_name(ours: Sequence[Hashable], theirs: Sequence[Hashable]) -> dict[int, int]:
    return {joint: theirs.index(name) for joint, name in enumerate(ours) if theirs.count(name) == ours.count(name) == 1}


def _keeping_own_joints(posed: Carry, pose: np.ndarray, matches: dict[int, int]) -> Carry:
    """Where a file lacks a marker or two, pose only those, each from the nearest marker that it has."""
    shared = np.array(list(matches))
    nearest = shared[np.linalg.norm(pose[:, None] - pose[shared], axis=-1).argmin(axis=1)]
    nearest[shared] = shared
    sources = [matches[joint] for joint in nearest]

    def carry(frames: np.ndarray) -> np.ndarray:
        guessed = posed(frames)
        return frames.take(sources, axis=1) + (guessed - guessed.take(nearest, axis=1))

    return carry


def _tracked(recording: Recording, every: int) -> np.ndarray:
    poses = recording.positions[np.flatnonzero(recording.tracked)[::every]]
    let_go(recording.positions)
    return poses


def _without_props(skeleton: Skeleton, poses: np.ndarray) -> tuple[Skeleton, np.ndarray]:
    anatomy = skeleton.anatomy
    # Without hips and shoulders, a far marker may be a part of the body whose name is unknown.
    if not skeleton.joints_of("left_hip", "right_hip", "left_shoulder", "right_shoulder") or skeleton.preferred:
        return skeleton, poses
    sample = poses[spread(len(poses), 200)]
    named = sample[:, list(skeleton.roles.values())]
    distances = np.median(np.linalg.norm(sample[:, :, None] - named[:, None], axis=-1).min(axis=2), axis=0)
    kept = [joint for joint, side in enumerate(anatomy.sides) if side or distances[joint] < _PROP_METRES]
    if len(kept) == len(skeleton) or skeleton.is_numbered:
        return skeleton, poses
    names = tuple(skeleton.names[joint] for joint in kept)
    landmarks = {
        landmark.role: landmark._replace(joints=tuple(map(kept.index, landmark.joints)))
        for landmark in anatomy.landmarks
    }
    return infer_skeleton(names, sample[:, kept], find_anatomy(names, landmarks)), poses[:, kept]


def _bone_lengths(poses: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    parents, children = np.array(skeleton.bones).T
    return np.linalg.norm(poses[:, children] - poses[:, parents], axis=-1)
