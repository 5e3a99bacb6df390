"""Which of a file's named points are one person's body, and whether its header fits them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from poseda.errors import DataError
from poseda.io.table import plain
from poseda.prepare.capture import Capture, body_radius, sample_poses

NOT_POSITIONS = "it holds angles, forces or other signals, not joint positions"
_UNIT_WORDS = {
    "mm": "mm millimeter millimeters millimetre millimetres",
    "cm": "cm centimeter centimeters centimetre centimetres",
    "m": "m meter meters metre metres",
    "in": "in inch inches",
}
_UNITS = {word: unit for unit, words in _UNIT_WORDS.items() for word in words.split()}
_METRES = {"mm": 0.001, "cm": 0.01, "m": 1.0, "in": 0.0254}
# Three values with one of these in their name, or as their unit, are not a place on the body.
OTHER_QUANTITIES = frozenset(
    "angle angles angular rotation rotations rot rotvec quaternion quat orientation ori euler "
    "force forces for forceplate grf moment moments mom torque power powers cop com cog "
    "velocity velo vel speed acceleration accel acce acc accelerometer gyro gyr gyroscope magnetometer mag".split()
)
_OTHER_ENDINGS = re.compile(r"(angles?|forces?|moments?|powers?|grf|cent(er|re)of(mass(floor)?|gravity|pressure))$")
_OTHER_UNITS = re.compile(r"deg(rees?)?|°|rad(ians?)?|[nwvg]|n[. *·-]?m+|.+/(s.*|kg)", re.I)
# Fx, Mx and Cx of a force plate; ax, gx and mx of an inertial sensor.
_SIGNAL_LETTERS, _TELLING_LETTERS = set("fmcpagqrtvw"), set("fag")
_UNLABELLED = re.compile(r"|(uname)?\*\d+|un(label+ed|named|identified)\b.*|unlabel+ed_.*|u_\d+|new \d{4}", re.I)
_POSITION_WORD = re.compile(r"(?<=\w)[\s_.:-]*Positions?$|(?<=\w)[\s_.:-]+(?i:positions?|(joint-)?posi?)$")
# Plug-in Gait draws each bone with an Origin, and Anterior, Lateral and Proximal points. A and L are off the body.
_BONE_AXIS = re.compile(r"(.*:)?(PEL|HED|TRX|[LR](FE|TI|FO|TO|CL|HU|RA|HN))[AL]")
# An owner with fewer points is a prop, or a cluster of markers on one limb.
_MIN_BODY_POINTS = 10
_BODY_RADIUS_METRES = (0.08, 2.5)
_FLOOR_METRES = (-0.06, 0.15)


def length_unit(word: str) -> str | None:
    return _UNITS.get(plain(word)) if "/" not in word else None


def is_other_unit(word: str) -> bool:
    return _OTHER_UNITS.fullmatch(word.strip("()[] ")) is not None


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name.replace("CoP", "Cop"))]


def is_other_quantity(name: str) -> bool:
    # Before a colon stands the subject, who may be called anything.
    own = name.rpartition(":")[2]
    return not OTHER_QUANTITIES.isdisjoint(words_of(own)) or _OTHER_ENDINGS.search(plain(own)) is not None


def body_points(names: Sequence[str]) -> tuple[dict[str, int], tuple[str, ...]]:
    """The labelled positions on people, each with its index in `names`, and notes on what was left out."""
    labelled = [index for index, name in enumerate(names) if not _UNLABELLED.fullmatch(name.rpartition(":")[2].strip())]
    if names and not labelled:
        raise DataError("none of its markers is labelled; label them in the capture software, and export again")
    points: dict[str, int] = {}
    repeated = []
    for index in labelled:
        name = unicodedata.normalize("NFC", names[index].strip())
        if is_other_quantity(name) or (_BONE_AXIS.fullmatch(name) and name[:-1] + "O" in names):
            continue
        if points.setdefault(_POSITION_WORD.sub("", name), index) != index:
            repeated.append(name)
    last_words = {"".join(words_of(name)[-1:]) for name in points}
    if not points or (last_words <= _SIGNAL_LETTERS and last_words & _TELLING_LETTERS):
        raise DataError(NOT_POSITIONS)
    notes = []
    if repeated:
        notes.append(f"the first of two markers of one name is used: {', '.join(repeated)}")
    counts = Counter(map(_owner, points))
    if max(counts.values()) >= _MIN_BODY_POINTS:
        # Points without an owner are the model's additions to the one subject.
        props = [owner for owner, count in counts.items() if owner and count < max(counts.values()) * 0.6]
        if props:
            notes.append(f"the markers of {', '.join(props)} are left out, as no part of the body")
        points = {name: index for name, index in points.items() if _owner(name) not in props}
    return points, tuple(notes)


def _owner(name: str) -> str:
    return name.rpartition(":")[0]


def one_person(positions: np.ndarray, names: Sequence[str]) -> tuple[np.ndarray, tuple[str, ...], tuple[str, ...]]:
    """The positions of whoever moves most, their names without the subject's, and a note if others were there."""
    counts = Counter(_owner(name) for name in names if _owner(name))
    if not counts or (len(counts) > 1 and max(counts.values()) < _MIN_BODY_POINTS):
        return positions, tuple(names), ()
    steps = np.linalg.norm(np.diff(sample_poses(positions), axis=0), axis=2)
    travel = {owner: np.nansum(steps[:, [_owner(name) == owner for name in names]]) for owner in counts}
    person = max(counts, key=lambda owner: travel[owner] / counts[owner])
    joints = {
        name.rpartition(":")[2].strip(): joint
        for joint, name in enumerate(names)
        if _owner(name) == person or (not _owner(name) and f"{person}:{name}" not in names)
    }
    if len(joints) < len(names):
        positions = positions[:, list(joints.values())]
    notes = [f"several people are in view, and {person}, who moves most, is used"] if len(counts) > 1 else []
    return positions, tuple(joints), tuple(notes)


def checked(capture: Capture, usual_up: str | None) -> Capture:
    """Keep the stated unit if it gives a body, and the maker's usual up axis if the floor is at its zero."""
    poses = sample_poses(capture.positions)
    if capture.units is None or not len(poses):
        return capture
    poses *= _METRES[capture.units]
    if not _BODY_RADIUS_METRES[0] < body_radius(poses) < _BODY_RADIUS_METRES[1]:
        note = f"the header's unit, {capture.units}, does not give a human size, and is not used"
        return replace(capture, units=None, notes=(*capture.notes, note))
    lowest = np.median(np.nanmin(poses, axis=1), axis=0)
    floors = [f"+{axis}" for axis, low in zip("xyz", lowest, strict=True) if _FLOOR_METRES[0] < low < _FLOOR_METRES[1]]
    return replace(capture, up=usual_up) if floors == [usual_up] else capture
