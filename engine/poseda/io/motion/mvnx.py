"""Xsens MVN's open XML format. A segment's position is that of the joint at its upper end."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from poseda.errors import DataError
from poseda.io.motion.headings import positive_number
from poseda.io.motion.text import Growing
from poseda.io.motion.timing import Clock, on_even_clock, with_start
from poseda.prepare.capture import Capture, check_size

_LIMBS = ("Shoulder UpperArm ForeArm Hand", "UpperLeg LowerLeg Foot Toe")
# The suit's body. Props and fingers follow it.
SEGMENTS = (
    *"Pelvis L5 L3 T12 T8 Neck Head".split(),
    *(side + part for limb in _LIMBS for side in ("Right", "Left") for part in limb.split()),
)


def read_mvnx(path: Path) -> list[Capture]:
    try:
        return [_read(path)]
    except ElementTree.ParseError as error:
        raise DataError(f"it is not whole XML: {error}") from None


def _read(path: Path) -> Capture:
    names: tuple[str, ...] = SEGMENTS
    rate = None
    subjects = 0
    frames_element = None
    values = Growing(np.float32)
    stamps = Growing(float, 2)
    with path.open("rb") as stream:
        for event, element in ElementTree.iterparse(stream, ("start", "end")):
            tag = element.tag.rpartition("}")[2]
            if event == "start":
                if tag == "frames":
                    frames_element = element
                elif tag == "subject":
                    subjects += 1
                    if subjects > 1:
                        break
                    rate = positive_number(element.get("frameRate", ""))
            elif tag == "segments" and not len(stamps):
                names = tuple(segment.get("label", "") for segment in element)[: len(SEGMENTS)] or SEGMENTS
            elif tag == "frame" and frames_element is not None:
                # The other types are calibration poses.
                if element.get("type", "normal") == "normal":
                    check_size(len(stamps) + 1, len(names))
                    values.add(_pose(element, len(names), len(stamps) + 1))
                    stamps.add(np.array([[element.get(key) or "nan" for key in ("index", "time")]], float))
                frames_element.clear()
    if not len(stamps):
        raise DataError("it holds no frames of motion")
    frames, times = (
        Clock(heading, column) if np.isfinite(column).all() else None
        for heading, column in zip(("index", "time (ms)"), stamps.array().T, strict=True)
    )
    positions = values.array().reshape(len(stamps), len(names), 3)
    timed = on_even_clock(positions, np.arange(1, len(stamps) + 1), frames, times, rate, "frame")
    notes = list(timed.notes)
    if subjects > 1:
        notes.append("several people were recorded, and the first is used")
    return with_start(Capture(timed.positions, names, timed.rate, "m", "+z", notes=tuple(notes)), timed, 0)


def _pose(frame: ElementTree.Element, segments: int, number: int) -> np.ndarray:
    text = frame.findtext("{*}position")
    if text is None:
        raise DataError(f"frame {number} has no positions; export it from MVN with the segments' positions")
    words = text.replace(",", ".").split()
    if len(words) < 3 * segments or len(words) % 3:
        raise DataError(f"frame {number} has {len(words)} values for the positions of {segments} segments")
    try:
        return np.array(words[: 3 * segments], np.float32)
    except ValueError as error:
        raise DataError(f"frame {number}: {error}") from None
