"""How a file was read. A model keeps this, and reads like files the same way."""

from dataclasses import dataclass

import numpy as np

from poseda.core.kinematics import stand_up
from poseda.core.roles import bare_names
from poseda.core.skeleton import numbered_names

Vector = tuple[float, float, float]
# Sessions of one lab lose or add a marker or two.
_ALIKE_SHARE = 0.8


@dataclass(frozen=True)
class Reading:
    # Files are alike if these two agree. An array from Python has no suffix.
    suffix: str
    joints: tuple[str, ...]  # as the file names them, or numbered
    metres_per_unit: float
    up: str
    mirrored: bool
    rate: float
    # The preset or names that stood in for the file's own, and the joints chosen for roles.
    named: str | tuple[str, ...] | None = None
    roles: tuple[tuple[str, str], ...] = ()
    # The floor's normal once `up` is +Z, if it was levelled.
    tilt: Vector | None = None
    # The height of the lowest joint before levelling, in metres, and whether the person mostly lay.
    floor: float | None = None
    lying: bool = False
    # What a format-1 model needs to see the file as it did in training: which of "joints", their "rate", "up" and
    # "mirrored" were worked out, the axis along which the body is longest, and the joints left out for being zero.
    guessed: tuple[str, ...] = ()
    longest_axis: str = "+z"
    at_zero: tuple[str, ...] = ()


def alike(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Whether two files' joint names come from one system."""
    if first == second:
        return True
    if first == numbered_names(len(first)) or second == numbered_names(len(second)):
        return False
    one, other = set(bare_names(first)), set(bare_names(second))
    return len(one & other) >= _ALIKE_SHARE * max(len(first), len(second))


def axis_vector(axis: str) -> np.ndarray:
    return np.eye(3)["xyz".index(axis[1])] * (1 if axis[0] == "+" else -1)


def nearest_axis(direction: np.ndarray) -> str:
    index = int(np.abs(direction).argmax())
    return ("+" if direction[index] > 0 else "-") + "xyz"[index]


def axes_matrix(up: str, mirrored: bool, metres_per_unit: float = 1.0) -> np.ndarray:
    """Takes row vectors to metres, Z up and right-handed."""
    axes = stand_up(np.eye(3), axis_vector(up)) * metres_per_unit
    if mirrored:
        axes[:, 0] *= -1
    return axes.round(12)


def level_matrix(tilt: Vector | None) -> np.ndarray:
    if tilt is None:
        return np.eye(3)
    return stand_up(np.eye(3), np.array(tilt) / np.linalg.norm(tilt))
