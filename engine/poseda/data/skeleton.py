"""A named tree of joints."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from poseda.data.roles import find_roles, side_and_part
from poseda.errors import DataError

# Each role hangs from the first of these that the skeleton has.
_ROLE_PARENTS = {
    "spine": ("pelvis",),
    "neck": ("spine", "pelvis", "left_shoulder"),
    "head": ("neck", "left_shoulder"),
    "left_hip": ("pelvis",),
    "right_hip": ("pelvis", "left_hip"),
    "left_knee": ("left_hip",),
    "right_knee": ("right_hip",),
    "left_ankle": ("left_knee",),
    "right_ankle": ("right_knee",),
    "left_shoulder": ("neck", "left_hip"),
    "right_shoulder": ("neck", "right_hip"),
    "left_elbow": ("left_shoulder",),
    "right_elbow": ("right_shoulder",),
    "left_wrist": ("left_elbow",),
    "right_wrist": ("right_elbow",),
}


@dataclass(frozen=True)
class Skeleton:
    names: tuple[str, ...]
    parents: tuple[int, ...]
    # The joints a network sees. Empty means all; Human3.6M repeats several of its 32.
    preferred: tuple[int, ...] = ()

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
    def is_named(self) -> bool:
        return self.names != numbered_names(len(self))

    @cached_property
    def roles(self) -> dict[str, int]:
        return find_roles(self.names)

    @cached_property
    def sides(self) -> tuple[str, ...]:
        return tuple(side_and_part(name)[0] for name in self.names)

    @cached_property
    def bones(self) -> list[tuple[int, int]]:
        return [(parent, child) for child, parent in enumerate(self.parents) if parent >= 0]

    @cached_property
    def mirror(self) -> tuple[int, ...] | None:
        """The permutation that swaps left and right, if every sided joint has a twin."""
        keys = [side_and_part(name) for name in self.names]
        other = {"left": "right", "right": "left"}
        if not any(self.sides) or any(side and (other[side], part) not in keys for side, part in keys):
            return None
        return tuple(keys.index((other[side], part)) if side else joint for joint, (side, part) in enumerate(keys))

    def joints_of(self, *roles: str) -> list[int]:
        """The joints of these roles, or none unless all are present."""
        return [self.roles[role] for role in roles] if all(role in self.roles for role in roles) else []

    def to_json(self) -> dict[str, Any]:
        return {"names": self.names, "parents": self.parents, "preferred": self.preferred}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Skeleton":
        return cls(tuple(stored["names"]), tuple(stored["parents"]), tuple(stored["preferred"]))


def numbered_names(count: int) -> tuple[str, ...]:
    return tuple(f"joint{index}" for index in range(count))


def infer_skeleton(names: Sequence[str], positions: np.ndarray) -> Skeleton:
    """Connect loose markers: by anatomy where the names tell, else to the nearest rigid neighbour."""
    roles = find_roles(names)
    sample = positions[:: max(1, len(positions) // 100)]
    distances = np.linalg.norm(sample[:, :, None] - sample[:, None], axis=-1)
    cost = distances.mean(0) + 5 * distances.std(0)
    for role, candidates in _ROLE_PARENTS.items():
        parent = next((roles[candidate] for candidate in candidates if candidate in roles), None)
        if role in roles and parent is not None:
            cost[parent, roles[role]] = cost[roles[role], parent] = -1
    parents = {roles.get("pelvis", roles.get("left_hip", 0)): -1}
    while len(parents) < len(names):
        inside, outside = list(parents), [joint for joint in range(len(names)) if joint not in parents]
        row, column = divmod(int(cost[np.ix_(inside, outside)].argmin()), len(outside))
        parents[outside[column]] = inside[row]
    return Skeleton(tuple(names), tuple(parents[joint] for joint in range(len(names))))
