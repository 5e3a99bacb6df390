"""Which of a file's named points are on a body, and whether its header fits them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from poseda.core.poses import Space
from poseda.core.reading import METRES_PER_UNIT
from poseda.errors import DataError
from poseda.io.motion.people import MIN_BODY_POINTS, split_name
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
    "velocity velocities velo vel speed acceleration accelerations accel acce acc "
    "accelerometer gyro gyr gyroscope magnetometer mag".split()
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
    name = split_name(name).joint
    if plain(name).count("angle") > plain(name).count("angles") and _BONY_ANGLE.search(plain(name)):
        return False
    return not OTHER_QUANTITIES.isdisjoint(words_of(name)) or _OTHER_ENDINGS.search(plain(name)) is not None


def body_points(names: Sequence[str]) -> tuple[dict[str, int], tuple[str, ...]]:
    """The labelled positions on people, each with its index in `names`, and notes on what was left out."""
    labelled = [index for index, name in enumerate(names) if not _UNLABELLED.fullmatch(split_name(name).joint)]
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
    others = [split_name(names[index]).joint for index in labelled if is_other_quantity(names[index])]
    if doubtful := [name for name in others if not _SURELY_NO_MARKER.search(plain(name))]:
        listed = ", ".join(doubtful[:_NAMES_SHOWN]) + (", ..." if len(doubtful) > _NAMES_SHOWN else "")
        notes.append(f"these are left out, as their names say that they are angles, forces or the like: {listed}")
    if repeated:
        notes.append(f"the first of two markers of one name is used: {', '.join(repeated)}")
    counts = Counter(split_name(name).owner for name in points)
    if max(counts.values()) >= MIN_BODY_POINTS:
        # Points without an owner are the model's additions to the one subject.
        props = [owner for owner, count in counts.items() if owner and count < max(counts.values()) * 0.6]
        if props:
            notes.append(f"the markers of {', '.join(props)} are left out, as no part of the body")
        points = {name: index for name, index in points.items() if split_name(name).owner not in props}
    return points, tuple(notes)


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
