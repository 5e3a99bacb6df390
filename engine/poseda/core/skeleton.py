"""A named tree of joints."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from poseda.core.roles import LIMB_ROLES, Anatomy, find_anatomy
from poseda.errors import DataError

# Each role hangs from the first of these that the skeleton has. A trunk on one hip would seem to lean.
_ROLE_PARENTS = {
    "spine": ("pelvis",),
    "neck": ("spine", "pelvis"),
    "head": ("neck", "left_shoulder"),
    "left_hip": ("pelvis", "spine", "neck"),
    "right_hip": ("pelvis", "spine", "neck", "left_hip"),
    "left_knee": ("left_hip",),
    "right_knee": ("right_hip",),
    "left_ankle": ("left_knee",),
    "right_ankle": ("right_knee",),
    "left_shoulder": ("neck", "left_hip"),
    "right_shoulder": ("neck", "right_hip", "left_shoulder"),
    "left_elbow": ("left_shoulder",),
    "right_elbow": ("right_shoulder",),
    "left_wrist": ("left_elbow",),
    "right_wrist": ("right_elbow",),
}
_ROOTS = ("pelvis", "spine", "neck", "left_hip", "left_shoulder")
_STRETCH_COST = 5


@dataclass(frozen=True)
class Skeleton:
    names: tuple[str, ...]
    parents: tuple[int, ...]
    # The joints a network sees. Empty means all; Human3.6M repeats several of its 32.
    preferred: tuple[int, ...] = ()
    # None if the anatomy is what the names say.
    stated: Anatomy | None = None

    def __post_init__(self) -> None:
        repeated = [name for name, count in Counter(self.names).items() if count > 1]
        if repeated:
            raise DataError(f"the joint name {repeated[0]!r} is used twice")

    def __len__(self) -> int:
        return len(self.names)

    @property
    def inputs(self) -> tuple[int, ...]:
        return self.preferred or tuple(range(len(self)))

    @property
    def is_numbered(self) -> bool:
        return self.names == numbered_names(len(self))

    @property
    def is_named(self) -> bool:
        return bool(self.roles) or not self.is_numbered

    @cached_property
    def anatomy(self) -> Anatomy:
        return self.stated or find_anatomy(self.names)

    @cached_property
    def roles(self) -> dict[str, int]:
        return {landmark.role: landmark.joints[0] for landmark in self.anatomy.landmarks}

    @property
    def limb_joints(self) -> list[int]:
        """The shoulders, elbows, wrists, hips, knees and ankles that it has."""
        return [joint for role, joint in self.roles.items() if role in LIMB_ROLES]

    @property
    def sides(self) -> tuple[str, ...]:
        return self.anatomy.sides

    @property
    def mirror(self) -> tuple[int, ...] | None:
        """The permutation that swaps left and right, if every sided joint has a twin."""
        return self.anatomy.mirror

    @cached_property
    def bones(self) -> list[tuple[int, int]]:
        return [(parent, child) for child, parent in enumerate(self.parents) if parent >= 0]

    def joints_of(self, *roles: str) -> list[int]:
        """The joints of these roles, or none unless all are present."""
        return [self.roles[role] for role in roles] if all(role in self.roles for role in roles) else []

    def with_anatomy(self, anatomy: Anatomy) -> "Skeleton":
        return replace(self, stated=None if anatomy == find_anatomy(self.names) else anatomy)

    def ancestor_among(self, joint: int, candidates: Container[int]) -> int | None:
        """The first of the candidates on the way from this joint, which counts itself, to the root."""
        while joint >= 0 and joint not in candidates:
            joint = self.parents[joint]
        return joint if joint >= 0 else None

    def with_joints(self, joints: Sequence[int]) -> "Skeleton":
        """With only these joints, each hanging from its nearest ancestor among them."""
        place = {joint: index for index, joint in enumerate(joints)}
        ancestors = [self.ancestor_among(self.parents[joint], place) for joint in joints]
        root = ancestors.index(None)
        parents = [root if ancestor is None else place[ancestor] for ancestor in ancestors]
        parents[root] = -1
        landmarks = {}
        for landmark in self.anatomy.landmarks:
            if kept := tuple(place[joint] for joint in landmark.joints if joint in place):
                landmarks[landmark.role] = landmark._replace(joints=kept)
        names = tuple(self.names[joint] for joint in joints)
        preferred = tuple(place[joint] for joint in self.preferred if joint in place)
        return Skeleton(names, tuple(parents), preferred).with_anatomy(find_anatomy(names, landmarks))

    def to_json(self) -> dict[str, Any]:
        anatomy = msgspec.to_builtins(self.anatomy)
        return {"names": self.names, "parents": self.parents, "preferred": self.preferred, "anatomy": anatomy}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Skeleton":
        skeleton = cls(tuple(stored["names"]), tuple(stored["parents"]), tuple(stored["preferred"]))
        return skeleton.with_anatomy(msgspec.convert(stored["anatomy"], Anatomy))


def names_of(joints: Skeleton | tuple[str, ...]) -> tuple[str, ...]:
    return joints.names if isinstance(joints, Skeleton) else joints


def numbered_names(count: int) -> tuple[str, ...]:
    return tuple(f"joint{index}" for index in range(count))


def distances_from(joint: int, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and spread of the distance to every joint; infinite where one of the two is always NaN."""
    distances = np.linalg.norm(poses - poses[:, joint, None], axis=-1)
    together = np.isfinite(distances).any(axis=0)
    mean, deviation = np.full((2, poses.shape[1]), np.inf)
    mean[together] = np.nanmean(distances[:, together], axis=0)
    deviation[together] = np.nanstd(distances[:, together], axis=0)
    return mean, deviation


def infer_skeleton(names: Sequence[str], positions: np.ndarray, anatomy: Anatomy | None = None) -> Skeleton:
    """Connect loose markers: by anatomy where the names tell, else to the nearest rigid neighbour."""
    anatomy = anatomy or find_anatomy(tuple(names))
    roles = {landmark.role: landmark.joints[0] for landmark in anatomy.landmarks}
    sample = positions[:: max(1, len(positions) // 100)]
    cost = np.empty((len(names), len(names)))
    for joint in range(len(names)):
        distance, stretch = distances_from(joint, sample)
        cost[joint] = distance + _STRETCH_COST * stretch
    for role, candidates in _ROLE_PARENTS.items():
        parent = next((roles[candidate] for candidate in candidates if candidate in roles), None)
        if role in roles and parent is not None:
            cost[parent, roles[role]] = cost[roles[role], parent] = -1
    root = next((roles[role] for role in _ROOTS if role in roles), 0)
    parents = {root: -1}
    while len(parents) < len(names):
        inside = list(parents)
        outside = [joint for joint in range(len(names)) if joint not in parents]
        row, column = divmod(int(cost[np.ix_(inside, outside)].argmin()), len(outside))
        parents[outside[column]] = inside[row]
    return Skeleton(tuple(names), tuple(parents[joint] for joint in range(len(names)))).with_anatomy(anatomy)
