"""Biovision hierarchy files."""

import re
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from poseda.core.kinematics import forward_kinematics, rotation_matrices
from poseda.core.skeleton import Skeleton
from poseda.errors import DataError
from poseda.io.motion.text import Growing, number_blocks, text_lines, with_cause
from poseda.prepare.capture import Capture, check_size, precision_for

_MAX_HEADER_LINES = 20_000
_MOTION = re.compile(
    r"\bmotion\s+frames\s*:\s*(?P<frames>\d{1,12})\s+frame\s*time\s*:\s*(?P<seconds>\d*[.,]?\d+(e-?\d+)?)\s*$", re.I
)


@dataclass
class _Joint:
    name: str
    parent: int
    offset: np.ndarray = field(default_factory=lambda: np.zeros(3))
    channels: list[str] = field(default_factory=list)


def read_bvh(path: Path) -> list[Capture]:
    header = _header(path)
    text = "\n".join(header)
    motion = _MOTION.search(text)
    if motion is None or (seconds := float(motion["seconds"].replace(",", "."))) == 0:
        raise DataError("its MOTION section needs a frame count and a frame time above zero")
    joints = _hierarchy(text[: motion.start()])
    frames = Growing(precision_for(path.stat().st_size), len(joints), 3)
    for values in number_blocks(path, sum(len(joint.channels) for joint in joints), len(header) + 1):
        check_size(len(frames) + len(values), len(joints))
        frames.add(_positions(joints, values))
    notes = []
    if len(frames) != int(motion["frames"]):
        notes.append(f"the header announces {motion['frames']} frames, and the {len(frames)} that follow are used")
    positions, skeleton = _without_anchor(
        frames.array(), Skeleton(tuple(joint.name for joint in joints), tuple(joint.parent for joint in joints))
    )
    return [Capture(positions, skeleton, round(1 / seconds, 2), notes=tuple(notes))]


def _header(path: Path) -> list[str]:
    lines = []
    for line in islice(text_lines(path), _MAX_HEADER_LINES):
        lines.append(line)
        if re.match(r"\s*frame\s*time", line, re.I):
            return lines
    raise with_cause(lines, "it has no 'Frame Time:' line, so it is not a whole BVH file")


def _hierarchy(text: str) -> list[_Joint]:
    joints: list[_Joint] = []
    open_joints = [-1]
    for line in text.replace("{", "\n{\n").replace("}", "\n}\n").split("\n"):
        keyword, *words = line.split() or [""]
        keyword = keyword.upper()
        if keyword == "ROOT" and joints:
            raise DataError("it holds more than one skeleton")
        if keyword in ("ROOT", "JOINT"):
            joints.append(_Joint(" ".join(words), open_joints[-1]))
        elif not joints or not keyword:
            continue
        elif keyword == "END":
            joints.append(_Joint(joints[open_joints[-1]].name + "_tip", open_joints[-1]))
        elif keyword == "{":
            open_joints.append(len(joints) - 1)
        elif keyword == "}" and len(open_joints) > 1:
            open_joints.pop()
        elif keyword == "OFFSET" and len(words) == 3:
            joints[-1].offset = np.array([word.replace(",", ".") for word in words], dtype=float)
        elif keyword == "CHANNELS" and all(re.fullmatch("[xyz](posi|rota)tion", word, re.I) for word in words[1:]):
            joints[-1].channels = [word.lower() for word in words[1:]]
        else:
            raise DataError(f"its hierarchy has a line that is not BVH: {line.strip()[:60]!r}")
    if not joints or open_joints != [-1]:
        raise DataError("its hierarchy is missing or has unbalanced braces")
    return joints


def _positions(joints: list[_Joint], values: np.ndarray) -> np.ndarray:
    offsets = np.tile([joint.offset for joint in joints], (len(values), 1, 1))
    rotations = np.tile(np.eye(3), (len(values), len(joints), 1, 1))
    columns = iter(values.T)
    for index, joint in enumerate(joints):
        for channel, column in zip(joint.channels, columns, strict=False):
            axis = "xyz".index(channel[0])
            if channel.endswith("position"):
                offsets[:, index, axis] = column
            else:
                rotations[:, index] @= rotation_matrices(np.radians(column)[:, None] * np.eye(3)[axis])
    return forward_kinematics([joint.parent for joint in joints], offsets, rotations)


def _without_anchor(positions: np.ndarray, skeleton: Skeleton) -> tuple[np.ndarray, Skeleton]:
    """Some rigs hang the hips from a root that stays on the floor and is no part of the body."""
    if skeleton.roles.get("pelvis") != 1 or skeleton.parents.count(0) != 1:
        return positions, skeleton
    return positions[:, 1:], Skeleton(skeleton.names[1:], tuple(parent - 1 for parent in skeleton.parents[1:]))
