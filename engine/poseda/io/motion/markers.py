"""Which of a file's named points are one person's body, and whether its header fits them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from poseda.core.poses import Space
from poseda.core.reading import METRES_PER_UNIT
from poseda.core.roles import SIDES, keys_of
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
# Three values with one of these in their name, or as their unit, are not a place on the body.
OTHER_QUANTITIES = frozenset(
    "angle angles angular rotation rotations rot rotvec quaternion quat orientation ori euler "
    "force forces for forceplate grf moment moments mom torque power powers cop com cog "
    "velocity velo vel speed acceleration accel acce acc accelerometer gyro gyr gyroscope magnetometer mag".split()
)
_OTHER_ENDINGS = re.compile(r"(angles?|forces?|moments?|powers?|grf|cent(er|re)of(mass(floor)?|gravity|pressure))$")
_SURELY_NO_MARKER = re.compile(r"(angles|force|moment|power|grf)$|cent(er|re)of")
# Corners of bones, on which labs stick markers.
_BONY_ANGLE = re.compile(r"acromi|scap|inferior|superior|(inf|sup)angle|angle(inf|sup)|stern|mandib|jaw|costal")
_OTHER_UNITS = re.compile(r"deg(rees?)?|°|rad(ians?)?|[nwvg]|n[. *·-]?m+|.+/(s.*|kg)", re.I)
# Fx, Mx and Cx of a force plate; ax, gx and mx of an inertial sensor.
_SIGNAL_LETTERS = set("fmcpagqrtvw")
_TELLING_LETTERS = set("fag")
_UNLABELLED = re.compile(r"|(uname)?\*\d+|un(label+ed|named|identified)\b.*|unlabel+ed_.*|u_\d+|new \d{4}", re.I)
_POSITION_WORD = re.compile(r"(?<=\w)[\s_.:-]*Positions?$|(?<=\w)[\s_.:-]+(?i:positions?|(joint-)?posi?)$")
# Plug-in Gait draws each bone with an Origin, and Anterior, Lateral and Proximal points. A and L are off the body.
_BONE_AXIS = re.compile(r"(.*:)?(PEL|HED|TRX|[LR](FE|TI|FO|TO|CL|HU|RA|HN))[AL]")
# An owner with fewer points is a prop, or a cluster of markers on one limb.
_MIN_BODY_POINTS = 10
# A person has at least this many joints on each side, and theirs are this share of their radius from another's.
_MIN_JOINTS_A_SIDE = 3
_PEOPLE_APART = 0.5
_MOST_OWNER_WORDS = 3
_NAMES_SHOWN = 6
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
    name = _without_owner(name)
    if plain(name).count("angle") > plain(name).count("angles") and _BONY_ANGLE.search(plain(name)):
        return False
    return not OTHER_QUANTITIES.isdisjoint(words_of(name)) or _OTHER_ENDINGS.search(plain(name)) is not None


def body_points(names: Sequence[str]) -> tuple[dict[str, int], tuple[str, ...]]:
    """The labelled positions on people, each with its index in `names`, and notes on what was left out."""
    labelled = [index for index, name in enumerate(names) if not _UNLABELLED.fullmatch(_without_owner(name))]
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
    # A model's "LKneeAngles" and its centre of mass need no mention.
    others = [_without_owner(names[index]) for index in labelled if is_other_quantity(names[index])]
    if doubtful := [name for name in others if not _SURELY_NO_MARKER.search(plain(name))]:
        listed = ", ".join(doubtful[:_NAMES_SHOWN]) + (", ..." if len(doubtful) > _NAMES_SHOWN else "")
        notes.append(f"these are left out, as their names say that they are angles, forces or the like: {listed}")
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
    owner, _, _ = name.rpartition(":")
    return owner


def _without_owner(name: str) -> str:
    _, _, marker = name.rpartition(":")
    return marker.strip()


def of_one_person(capture: Capture) -> Capture:
    """With the joints of whoever moves most, without their prefix, and a note if others were there."""
    names = _with_owners(capture.names, capture.positions)
    counts = Counter(_owner(name) for name in names if _owner(name))
    are_clusters = (
        len(counts) > 1 and max(counts.values()) < _MIN_BODY_POINTS and not _are_people(names, capture.positions)
    )
    if not counts or are_clusters:
        return capture
    steps = np.linalg.norm(np.diff(sample_poses(capture.positions), axis=0), axis=2)
    travel = {owner: np.nansum(steps[:, [_owner(name) == owner for name in names]]) for owner in counts}
    person = max(counts, key=lambda owner: travel[owner] / counts[owner])
    joints = {
        _without_owner(name): joint
        for joint, name in enumerate(names)
        if _owner(name) == person or (not _owner(name) and f"{person}:{name}" not in names)
    }
    capture = replace(capture, joints=tuple(joints))
    if len(joints) < len(names):
        kept = list(joints.values())
        confidence = None if capture.confidence is None else capture.confidence[:, kept]
        capture = replace(capture, positions=capture.positions[:, kept], confidence=confidence)
    return capture.with_notes(several_people(person)) if len(counts) > 1 else capture


def several_people(chosen: str) -> str:
    return f"several people are in view, and {chosen}, who moves most, is used"


def has_several_people(capture: Capture) -> bool:
    return _are_people(_with_owners(capture.names, capture.positions), capture.positions)


def _with_owners(names: tuple[str, ...], positions: np.ndarray) -> tuple[str, ...]:
    """Write "Ann_LASI" or "nose_2" as "Ann:LASI" or "2:nose", if that parts the joints into people."""
    if any(map(_owner, names)):
        return names
    for words in range(1, _MOST_OWNER_WORDS + 1):
        owner = rf"(?P<owner>[^\W_]+(?:[\s_.-][^\W_]+){{{words - 1}}})"
        for pattern in (rf"{owner}[\s_.-](?P<joint>.+)", rf"(?P<joint>.+)[\s_.-]{owner}"):
            matches = [re.fullmatch(pattern, name) for name in names]
            counts = Counter(match["owner"] for match in matches if match)
            owned = tuple(
                f"{match['owner']}:{match['joint']}"
                if match and counts[match["owner"]] >= 2 * _MIN_JOINTS_A_SIDE
                else name
                for name, match in zip(names, matches, strict=True)
            )
            if _are_people(owned, positions):
                return owned
    return names


def _are_people(names: Sequence[str], positions: np.ndarray) -> bool:
    """Whether two owners have the same joints on both sides, and further apart than two markers on one body."""
    joints_of: dict[str, dict[str, int]] = defaultdict(dict)
    for joint, name in enumerate(names):
        if _owner(name):
            joints_of[_owner(name)][_without_owner(name)] = joint
    for one, other in combinations(joints_of.values(), 2):
        shared = tuple(name for name in one if name in other)
        sides = Counter(side for side, _ in keys_of(shared)) if shared else Counter()
        if min(sides[side] for side in SIDES) >= _MIN_JOINTS_A_SIDE:
            poses = sample_poses(positions)
            first, second = poses[:, [one[name] for name in shared]], poses[:, [other[name] for name in shared]]
            distances = np.linalg.norm(first - second, axis=2)
            distances = distances[np.isfinite(distances)]
            if len(distances) and np.median(distances) > _PEOPLE_APART * body_radius(sample_poses(first)):
                return True
    return False


def with_checked_header(capture: Capture, usual_up: str | None) -> Capture:
    """Keep the stated unit if it gives a body, and the maker's usual up axis if the floor is at its zero."""
    poses = sample_poses(capture.positions)
    if capture.units is None or not len(poses):
        return capture
    if capture.space == Space.PIXELS or np.nanmin(poses[..., 2]) == np.nanmax(poses[..., 2]):
        # Sports2D calls its pixels metres, and `with_dimensions` goes by the body's size.
        return capture
    poses *= METRES_PER_UNIT[capture.units]
    if not _BODY_RADIUS_METRES[0] < body_radius(poses) < _BODY_RADIUS_METRES[1]:
        note = f"the header's unit, {capture.units}, does not give a human size, and is not used"
        return replace(capture, units=None).with_notes(note)
    lowest = np.median(np.nanmin(poses, axis=1), axis=0)
    floors = [f"+{axis}" for axis, low in zip("xyz", lowest, strict=True) if _FLOOR_METRES[0] < low < _FLOOR_METRES[1]]
    return replace(capture, up=usual_up) if floors == [usual_up] else capture
