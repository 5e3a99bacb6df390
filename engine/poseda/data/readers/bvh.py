"""Biovision hierarchy files."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from poseda.data.capture import Capture, check_size
from poseda.data.kinematics import forward_kinematics, rotation_matrices
from poseda.data.skeleton import Skeleton
from poseda.data.table import number_rows, read_lines
from poseda.errors import DataError


@dataclass
class _Joint:
    name: str
    parent: int
    offset: np.ndarray = field(default_factory=lambda: np.zeros(3))
    channels: list[str] = field(default_factory=list)


def read_bvh(path: Path) -> list[Capture]:
    lines = read_lines(path)
    timing = next((index for index, line in enumerate(lines) if re.match(r"\s*frame\s+time", line, re.I)), None)
    if timing is None:
        raise DataError("it has no 'Frame Time:' line, so it is not a whole BVH file")
    header = "\n".join(lines[: timing + 1])
    motion = re.search(
        r"\bmotion\s+frames\s*:\s*(\d{1,12})\s+frame\s+time\s*:\s*(\d*\.?\d+(?:e-?\d+)?)\s*$", header, re.I
    )
    if motion is None or float(motion[2]) == 0:
        raise DataError("its MOTION section needs a frame count and a frame time above zero")
    joints = _hierarchy(header[: motion.start()])
    check_size(int(motion[1]), len(joints))
    values = number_rows(lines[timing + 1 :], sum(len(joint.channels) for joint in joints), timing + 2)
    if len(values) != int(motion[1]):
        raise DataError(f"it announces {motion[1]} frames but holds {len(values)}")
    skeleton = Skeleton(tuple(joint.name for joint in joints), tuple(joint.parent for joint in joints))
    return [_without_anchor(Capture(_positions(joints, values), skeleton, round(1 / float(motion[2]), 2)), skeleton)]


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
            joints[-1].offset = np.array(words, dtype=float)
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


def _without_anchor(capture: Capture, skeleton: Skeleton) -> Capture:
    """Some rigs hang the hips from a root that stays on the floor and is no part of the body."""
    if skeleton.roles.get("pelvis") != 1 or skeleton.parents.count(0) != 1:
        return capture
    body = Skeleton(skeleton.names[1:], tuple(parent - 1 for parent in skeleton.parents[1:]))
    return Capture(capture.positions[:, 1:], body, capture.rate)
