"""The bodies of models that poseda 0.1 (format 1) and 0.2 (format 2) trained. They see files as they did then."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from poseda.core.frames import mask_of, runs_of, transformed
from poseda.core.poses import Point, Space
from poseda.core.reading import alike, axes_matrix, level_matrix
from poseda.core.recording import Recording
from poseda.core.roles import LIMB_ROLES, OTHER_SIDE, SIDES, Anatomy, Key, Landmark, words_of
from poseda.core.skeleton import Skeleton
from poseda.errors import DataError
from poseda.prepare.posing import limb_roles
from poseda.prepare.repair import ASSUMED_RATE, LONGEST_BRIDGE_SECONDS, long_runs
from poseda.prepare.retarget import Body, Transfer, was_unnamed

# One lost joint still has the rest of its limb to follow.
_LONGEST_LONE_JOINT_SECONDS = 2.0
# Of joints without names, this share is taken for a limb.
_LIMB_SHARE = 0.2
_LEG_ROLES = {f"{side}_{part}" for side in SIDES for part in ("knee", "ankle")}
_ARM_ROLES = {f"{side}_{part}" for side in SIDES for part in ("elbow", "wrist")}
# What names mean in format 1, which stores no anatomy. These tables never change.
_SIDE_WORDS = {"l": "left", "left": "left", "r": "right", "right": "right"}
_LIMB_NAMES = {
    "shoulder": ("upperarm", "uparm", "arm", "shoulder", "shldr", "humerus"),
    "elbow": ("elbow", "forearm", "lowerarm", "lowarm", "radius"),
    "wrist": ("wrist", "hand"),
    "hip": ("upleg", "upperleg", "thigh", "femur", "hip", "hjc"),
    "knee": ("knee", "lowerleg", "lowleg", "shin", "calf", "tibia", "leg"),
    "ankle": ("ankle", "foot"),
}
_TRUNK_NAMES = {
    "pelvis": ("hips", "pelvis", "midhip", "hipcenter", "spinebase", "hip"),
    "spine": ("spine1", "spinemid", "spine"),
    "neck": ("neck", "shouldercenter", "spineshoulder", "thorax"),
    "head": ("head", "nose"),
}


def body_from_json(
    stored: dict[str, Any], bone_lengths: np.ndarray, bone_ranges: np.ndarray, posing: np.ndarray
) -> Body:
    """A checkpoint's body. Its keys tell which release first trained the model, however often it was updated since."""
    arrays = bone_lengths, bone_ranges, posing
    if "space" in stored:
        return Body(Skeleton.from_json(stored), *arrays, Space(stored["space"]))
    if "anatomy" in stored:
        return Format2Body(Skeleton.from_json(stored), *arrays)
    skeleton = Skeleton(tuple(stored["names"]), tuple(stored["parents"]), tuple(stored["preferred"]))
    return Format1Body(skeleton.with_anatomy(_format_1_anatomy(skeleton.names)), *arrays)


class Format2Body(Body):
    """Its model takes no mask, so it needs every limb that it knows, and lost limbs are a gap."""

    takes_mask = False

    def to_json(self) -> dict[str, Any]:
        return self.skeleton.to_json()

    def _transfer(self, recording: Recording) -> Transfer:
        if recording.poses.space == self.space:
            recording = self._without_mask(recording)
        return super()._transfer(recording)

    def _without_mask(self, recording: Recording) -> Recording:
        states = recording.poses.states
        if states is None:
            return recording
        states = np.where(states == Point.INVENTED, np.uint8(Point.FILLED), states)
        poses = replace(recording.poses, states=states).without_unseen_joints()
        limbs = poses.skeleton.limb_joints
        is_missing = poses.missing[:, limbs] if limbs else poses.missing
        counts = is_missing.sum(axis=1, dtype=np.int16)
        a_limb = 2 if limbs else max(2, _LIMB_SHARE * len(poses.skeleton))
        is_mostly_lost = (counts > is_missing.shape[1] / 2) & (poses.missing.mean(axis=1) > 0.5)
        gaps = [*poses.gaps, *runs_of(is_mostly_lost)]
        gaps += long_runs(counts >= a_limb, LONGEST_BRIDGE_SECONDS * poses.rate)
        if limbs:
            gaps += long_runs(counts > 0, _LONGEST_LONE_JOINT_SECONDS * poses.rate)
        is_gap = mask_of(gaps, len(poses))
        if (~is_gap).sum() < 2:
            worst = [poses.skeleton.names[joint] for joint in limbs if poses.missing[:, joint].mean() > 0.5]
            raise DataError(
                f"No stretch of {recording.name} has the whole body: {', '.join(worst) or 'some joints'} mostly went "
                "untracked. A model that is trained again with this release does without them."
            )
        return replace(recording, poses=replace(poses, gaps=tuple(runs_of(is_gap)), states=None))

    def _by_limbs(self, recording: Recording, matches: dict[int, int]) -> Transfer:
        theirs = recording.skeleton
        self._check_limbs(recording.name, theirs.anatomy)
        return self._posed(recording, theirs.anatomy, matches if alike(theirs.names, self.skeleton.names) else {})

    def _check_limbs(self, name: str, theirs: Anatomy) -> None:
        needed, found = limb_roles(self.skeleton.anatomy), limb_roles(theirs)
        lacking = [role for role in needed if role not in found]
        for half, present, absent in (("lower", _LEG_ROLES, _ARM_ROLES), ("upper", _ARM_ROLES, _LEG_ROLES)):
            if self.posing.size and present.issubset(found) and absent.isdisjoint(found) and absent & set(needed):
                raise DataError(
                    f"{name} holds the {half} body only, and the model also needs {', '.join(lacking)}. Train it again "
                    "with this release, which serves half a body, or click those joints in the import settings."
                )
        if lacking or not self.posing.size:
            raise self._unmatched(name, theirs)


class Format1Body(Format2Body):
    """Its model also learned from unlevelled files, with fewer names understood and with their all-zero markers."""

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in self.skeleton.to_json().items() if key != "anatomy"}

    def _without_mask(self, recording: Recording) -> Recording:
        recording = super()._without_mask(recording)
        ours, reading = self.skeleton, recording.reading
        if reading is None or not reading.at_zero or reading.joints != ours.names:
            return recording
        if len(recording.skeleton) + len(reading.at_zero) != len(ours):
            return recording
        seen = [joint for joint, name in enumerate(ours.names) if name not in reading.at_zero]
        positions = np.zeros((len(recording), len(ours), 3), np.float32)
        positions[:, seen] = recording.positions
        return recording.with_poses(skeleton=ours, positions=positions)

    def _by_position(self, recording: Recording) -> Transfer:
        super()._by_position(recording)
        if recording.reading and "rate" in recording.reading.guessed and recording.rate != ASSUMED_RATE:
            raise DataError(
                f"{recording.name} states no rate, and is read at {recording.rate:g} frames a second, where the "
                f"model's files may have had {ASSUMED_RATE:g}. Set the rate that they had in the import settings."
            )
        return Transfer(_in_format_1_axes(recording, self.skeleton.anatomy))

    def _by_name(self, recording: Recording, order: list[int]) -> Transfer:
        return super()._by_name(_in_format_1_axes(recording, self.skeleton.anatomy), order)

    def _matches(self, theirs: Skeleton) -> dict[int, int]:
        """It poses what it can, and else takes only files like those it learned from, perhaps without a prefix."""
        matches = self._namesakes(theirs)
        is_whole = len(matches) == len(self.skeleton) == len(theirs)
        return matches if is_whole and (self._has_same_names(theirs) or not self.posing.size) else {}

    def _by_limbs(self, recording: Recording, matches: dict[int, int]) -> Transfer:
        anatomy = recording.skeleton.anatomy
        # No format-1 model has seen joints that were clicked or guessed.
        has_new_names = was_unnamed(recording) or (recording.reading is not None and bool(recording.reading.roles))
        understood = _format_1_anatomy(recording.skeleton.names)
        if not has_new_names and len(limb_roles(understood)) == len(LIMB_ROLES):
            anatomy = understood
            recording = _in_format_1_axes(recording, understood)
        self._check_limbs(recording.name, anatomy)
        return self._posed(recording, anatomy, {})


def _in_format_1_axes(recording: Recording, anatomy: Anatomy) -> Recording:
    """Not levelled, and stood on its longest axis if its names were unknown."""
    reading = recording.reading
    roles = set(limb_roles(anatomy))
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


def _format_1_anatomy(names: Sequence[str]) -> Anatomy:
    keys = [_key(name) for name in names]
    wanted = [(role, "", parts) for role, parts in _TRUNK_NAMES.items()]
    wanted += [(f"{side}_{role}", side, parts) for side in SIDES for role, parts in _LIMB_NAMES.items()]
    landmarks = []
    for role, side, parts in wanted:
        if found := [keys.index((side, part)) for part in parts if (side, part) in keys]:
            landmarks.append(Landmark(role, (found[0],)))
    sides = tuple(side for side, _ in keys)
    mirror = None
    if any(sides) and all((OTHER_SIDE[side], part) in keys for side, part in keys if side):
        mirror = tuple(
            keys.index((OTHER_SIDE[side], part)) if side else joint for joint, (side, part) in enumerate(keys)
        )
    return Anatomy(tuple(landmarks), sides, mirror)


def _key(name: str) -> Key:
    words = words_of(name)
    for index, word in enumerate(words):
        if word in _SIDE_WORDS:
            return _SIDE_WORDS[word], "".join(words[:index] + words[index + 1 :])
    joined = "".join(words)
    for prefix, side in _SIDE_WORDS.items():
        if joined.startswith(prefix) and any(joined[len(prefix) :] in known for known in _LIMB_NAMES.values()):
            return side, joined[len(prefix) :]
    return "", joined
