"""How files are read: what the user says about a file type, and what came of it for one file."""

from dataclasses import dataclass

import msgspec
import numpy as np

from poseda.core.kinematics import stand_up
from poseda.core.poses import Space
from poseda.core.presets import KNOWN_SKELETONS, preset
from poseda.core.roles import ROLES, bare_names
from poseda.core.skeleton import numbered_names
from poseda.errors import DataError

Vector = tuple[float, float, float]
METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
UP_AXES = ("+x", "+y", "+z", "-x", "-y", "-z")
MIN_RATE, MAX_RATE = 1, 2000
# Sessions of one lab lose or add a marker or two.
_ALIKE_SHARE = 0.8


class TypeSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The user's corrections for one file type. None leaves the answer to the file, or to poseda's proposal.

    Attributes:
        joints: A preset's name, or a name for every joint.
        roles: A joint's name for each role that the names alone get wrong.
        level: Whether a tilted floor is levelled.
        format: The name of the reader to use.
        dimensions: 2 if a point's third value is no depth, and 3 if it is.
    """

    units: str | None = None
    up: str | None = None
    rate: float | None = None
    mirrored: bool | None = None
    joints: str | tuple[str, ...] | None = None
    roles: dict[str, str] = {}
    level: bool = True
    format: str | None = None
    dimensions: int | None = None

    def __post_init__(self) -> None:
        _check_choice("units", self.units, tuple(METRES_PER_UNIT))
        _check_choice("up", self.up, UP_AXES)
        _check_choice("dimensions", self.dimensions, (2, 3))
        for role in self.roles:
            _check_choice("a role", role, ROLES)
        if isinstance(self.joints, str):
            _check_choice("joints", self.joints, tuple(KNOWN_SKELETONS))
        if self.rate is not None and not MIN_RATE <= self.rate <= MAX_RATE:
            raise DataError(f"rate must be a number between {MIN_RATE} and {MAX_RATE} frames a second")
        if len(set(self.roles.values())) < len(self.roles):
            raise DataError("one joint is given two roles")


def _check_choice(name: str, value: object, allowed: tuple[object, ...]) -> None:
    if value is not None and value not in allowed:
        raise DataError(f"{name} is {value!r}; use one of {', '.join(map(str, allowed))}")


@dataclass(frozen=True)
class Orientation:
    """How a file's numbers become metres with Z up."""

    metres_per_unit: float
    up: str
    mirrored: bool
    # The floor's normal once `up` is +Z, if it is levelled.
    tilt: Vector | None = None


@dataclass(frozen=True)
class Reading:
    """How one file was read. A model keeps those of its training files, and reads like files the same way.

    Attributes:
        suffix, joints: The file's type, and its names for the joints or else numbers. Files are alike if these two
            agree. An array from Python has no suffix.
        metres_per_unit, up, mirrored, tilt: Its `Orientation`. Pixels have a scale of 1.
        named: The preset or names that stood in for the file's.
        roles: The joints that the user chose for roles.
        floor: The height of the lowest joint before levelling, in metres.
        lying: Whether the person mostly lay.
        guessed: Which of "joints", their "rate", "up" and "mirrored" were worked out from the body.
        longest_axis, at_zero: The axis along which the body is longest, and the joints that were at the origin
            throughout. A format-1 model needs these to see the file as it did in training.
    """

    suffix: str
    joints: tuple[str, ...]
    metres_per_unit: float
    up: str
    mirrored: bool
    rate: float
    named: str | tuple[str, ...] | None = None
    roles: tuple[tuple[str, str], ...] = ()
    tilt: Vector | None = None
    floor: float | None = None
    lying: bool = False
    guessed: tuple[str, ...] = ()
    longest_axis: str = "+z"
    at_zero: tuple[str, ...] = ()
    space: Space = Space.METRES

    @property
    def orientation(self) -> Orientation:
        return Orientation(self.metres_per_unit, self.up, self.mirrored, self.tilt)


def names_given(named: str | tuple[str, ...] | None, file_names: tuple[str, ...]) -> tuple[str, ...]:
    """The joints' names: a preset's, those that the user typed, or else the file's."""
    if isinstance(named, str):
        return preset(named, len(file_names)).names
    return named or file_names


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


_TURNS = {axis: stand_up(np.eye(3), axis_vector(axis)) for axis in UP_AXES}


def axes_matrix(up: str, mirrored: bool, metres_per_unit: float = 1.0) -> np.ndarray:
    """Takes row vectors to metres, Z up and right-handed."""
    axes = _TURNS[up] * metres_per_unit
    if mirrored:
        axes[:, 0] *= -1
    return axes.round(12)


def level_matrix(tilt: Vector | None) -> np.ndarray:
    if tilt is None:
        return np.eye(3)
    return stand_up(np.eye(3), np.array(tilt) / np.linalg.norm(tilt))
