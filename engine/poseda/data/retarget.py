"""Carry motion from any skeleton onto a model's own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from poseda.data.recording import Recording
from poseda.data.roles import LIMB_ROLES
from poseda.data.skeleton import Skeleton
from poseda.data.table import plain
from poseda.errors import DataError

# Indices into LIMB_ROLES: shoulder, elbow, wrist, hip, knee, ankle; left, then right.
_SHOULDERS, _HIPS = [0, 6], [3, 9]
_LIMB_BONES = np.array([(0, 1), (1, 2), (6, 7), (7, 8), (3, 4), (4, 5), (9, 10), (10, 11), (6, 0), (9, 3)])
_LEG_BONES = slice(4, 8)
_RIDGE = 1e-3
# A new person's proportions may lie this far outside those seen in training.
_BONE_TOLERANCE = 1.25


@dataclass(frozen=True, eq=False)
class Body:
    """A model's skeleton, with what it takes to pose it after another."""

    skeleton: Skeleton
    bone_lengths: np.ndarray
    # The shortest and longest that each bone was seen to be: links between loose markers stretch.
    bone_ranges: np.ndarray
    # Maps limb directions to every joint. Fixed bones make that exactly linear, and joints that
    # other skeletons lack get their likeliest place. Empty if this skeleton's limbs are unnamed.
    posing: np.ndarray

    @classmethod
    def fit(cls, recordings: Sequence[Recording]) -> "Body":
        """From the recordings that have the commonest skeleton."""
        skeletons = [recording.skeleton for recording in recordings]
        skeleton = max(dict.fromkeys(skeletons), key=skeletons.count)
        own = [recording for recording in recordings if recording.skeleton == skeleton]
        every = max(1, sum(map(len, own)) // 20_000)
        poses = np.concatenate([recording.positions[::every] for recording in own]).astype(float)
        posing = np.zeros((0, 0))
        if limbs := skeleton.joints_of(*LIMB_ROLES):
            directions, origin, axes, _ = _limb_directions(poses[:, limbs])
            local = ((poses - origin) @ axes.transpose(0, 2, 1)).reshape(len(poses), -1)
            gram = directions.T @ directions + _RIDGE * len(poses) * np.eye(directions.shape[1])
            posing = np.linalg.solve(gram, directions.T @ local)
        lengths = np.quantile(_bone_lengths(poses, skeleton), [0.5, 0.01, 0.99], axis=0).astype(np.float32)
        return cls(skeleton, lengths[0], lengths[1:], posing.astype(np.float32))

    def adopt(self, recording: Recording) -> Recording:
        """The recording on this skeleton: by joint name if it can, else by limb directions."""
        theirs, ours = recording.skeleton, self.skeleton
        if not (theirs.is_named and ours.is_named):
            return self._adopt_by_position(recording)
        if theirs.names == ours.names:
            return recording
        own, wanted = list(map(plain, theirs.names)), list(map(plain, ours.names))
        if sorted(own) == sorted(wanted) and len(set(own)) == len(own):
            order = [own.index(name) for name in wanted]
            return replace(recording, skeleton=ours, positions=recording.positions[:, order])
        for skeleton, owner in ((theirs, "it"), (ours, "the model's skeleton")):
            if missing := [role for role in LIMB_ROLES if role not in skeleton.roles]:
                raise DataError(
                    f"{recording.name} has other joints than the model, and {owner} has none named like "
                    f"{', '.join(missing)}. Name the joints in the import settings."
                )
        directions, origin, axes, leg = _limb_directions(recording.positions[:, theirs.joints_of(*LIMB_ROLES)])
        local = (directions @ self.posing).reshape(len(recording), -1, 3)
        own_leg = _limb_directions(local[:, ours.joints_of(*LIMB_ROLES)])[3]
        # Strides scale with the legs, or the feet would slide.
        positions = local @ axes + origin * own_leg / leg
        return replace(recording, skeleton=ours, positions=positions.astype(np.float32))

    def _adopt_by_position(self, recording: Recording) -> Recording:
        advice = "Name the joints in the import settings."
        if recording.skeleton.is_named != self.skeleton.is_named or len(recording.skeleton) != len(self.skeleton):
            unnamed = "the model's joints" if recording.skeleton.is_named else "its joints"
            raise DataError(f"{recording.name} cannot be matched to the model, as {unnamed} have no names. {advice}")
        lengths = np.median(_bone_lengths(recording.positions, self.skeleton), axis=0)
        lengths /= np.median((lengths + 1e-6) / (self.bone_lengths + 1e-6))
        (shortest, longest), slack = self.bone_ranges, 0.1 * self.bone_lengths.mean()
        if ((lengths < shortest / _BONE_TOLERANCE - slack) | (lengths > longest * _BONE_TOLERANCE + slack)).any():
            raise DataError(
                f"The bones of {recording.name} do not fit: its joints seem to be in another order. {advice}"
            )
        return replace(recording, skeleton=self.skeleton)


def _bone_lengths(poses: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    parents, children = np.array(skeleton.bones).T
    return np.linalg.norm(poses[:, children] - poses[:, parents], axis=-1)


def _limb_directions(limbs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Unit bones in the trunk's axes with a constant 1; the trunk's origin and axes; the leg's length."""
    origin = limbs[:, _HIPS].mean(axis=1, keepdims=True)
    bones = limbs[:, _LIMB_BONES[:, 1]] - limbs[:, _LIMB_BONES[:, 0]]
    up = _unit(limbs[:, _SHOULDERS].mean(axis=1) - origin[:, 0])
    forward = _unit(np.cross(bones[:, -1] + bones[:, -2], up))
    axes = np.stack([forward, np.cross(up, forward), up], axis=1)
    directions = (_unit(bones) @ axes.transpose(0, 2, 1)).reshape(len(limbs), -1)
    leg = float(np.median(np.linalg.norm(bones[:, _LEG_BONES], axis=-1).sum(axis=1))) + 1e-9
    return np.column_stack([directions, np.ones(len(limbs))]), origin, axes, leg


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
