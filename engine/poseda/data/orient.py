"""Bring motion to metres, Z up and right-handed axes, asking the body where the file is silent."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from poseda.data.kinematics import stand_up
from poseda.data.known_skeletons import MEDIAPIPE
from poseda.data.repair import Repaired
from poseda.data.settings import METRES_PER_UNIT, TypeSettings
from poseda.data.skeleton import Skeleton

_SHOULDER_HEIGHT_METRES = 1.4


@dataclass(frozen=True)
class Orientation:
    metres_per_unit: float
    up: str
    mirrored: bool

    def apply(self, positions: np.ndarray) -> np.ndarray:
        axes = stand_up(np.eye(3), _vector(self.up)) * self.metres_per_unit
        if self.mirrored:
            axes[:, 0] *= -1
        return (positions.reshape(-1, 3) @ axes.round(12)).reshape(positions.shape).astype(np.float32)

    def __str__(self) -> str:
        units = next((name for name, size in METRES_PER_UNIT.items() if size == self.metres_per_unit), None)
        return f"{units or 'scaled to an adult'}, {self.up.upper()} up" + (", mirrored" if self.mirrored else "")


def orient(group: Sequence[Repaired], settings: TypeSettings) -> Orientation:
    """One answer for files of one type, skeleton and unit, so that a lying exercise is not stood on its feet."""
    capture = group[0].capture
    poses = np.concatenate([_sample(item) for item in group[:: max(1, len(group) // 200)]])
    lines = _upright_lines(poses, group[0].skeleton)
    scale = METRES_PER_UNIT.get(settings.units or likely_units(group[0]) or "") or _SHOULDER_HEIGHT_METRES / _size(
        lines
    )
    direction = lines.mean(axis=0)
    # MediaPipe's Y is vertical, but its depth is a loose guess that can tilt a body past 45 degrees.
    axis = int((np.abs(direction) * (1, 3 if group[0].skeleton.names == MEDIAPIPE.names else 1, 1)).argmax())
    up = settings.up or capture.up or ("+" if direction[axis] > 0 else "-") + "xyz"[axis]
    mirrored = settings.mirrored
    if mirrored is None:
        # Formats that fix their axes also fix their handedness.
        mirrored = capture.up is None and _faces_backwards(poses * scale, group[0], _vector(up))
    return Orientation(scale, up, mirrored)


def _vector(axis: str) -> np.ndarray:
    return np.eye(3)["xyz".index(axis[1])] * (1 if axis[0] == "+" else -1)


def _upright_lines(poses: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """From ankles to shoulders in each pose or, without those names, the pose's extent."""
    top, bottom = (skeleton.joints_of(f"left_{part}", f"right_{part}") for part in ("shoulder", "ankle"))
    return poses[:, top].mean(axis=1) - poses[:, bottom].mean(axis=1) if top and bottom else np.ptp(poses, axis=1)


def likely_units(item: Repaired) -> str | None:
    """The file's own word, or the unit that makes the body human in size."""
    if item.capture.units:
        return item.capture.units
    size = _size(_upright_lines(_sample(item), item.skeleton))
    return next((name for name in ("m", "cm", "mm") if 0.5 < size * METRES_PER_UNIT[name] < 2.8), None)


def _size(lines: np.ndarray) -> float:
    return float(np.quantile(np.linalg.norm(lines, axis=1), 0.9)) or 1.0


def _sample(item: Repaired) -> np.ndarray:
    return item.positions[:: max(1, len(item.positions) // 20)]


def _faces_backwards(poses: np.ndarray, item: Repaired, up: np.ndarray) -> bool:
    """In left-handed axes, knees and feet point against the forward that left and up imply."""
    legs = [item.skeleton.joints_of(f"{side}_hip", f"{side}_knee", f"{side}_ankle") for side in ("left", "right")]
    if not all(legs):
        return False
    forward = np.cross(poses[:, legs[0][0]] - poses[:, legs[1][0]], up)
    forward /= np.linalg.norm(forward, axis=1, keepdims=True) + 1e-9
    lean = np.zeros_like(forward)
    for hip, knee, ankle in legs:
        lean += poses[:, knee] - (poses[:, hip] + poses[:, ankle]) / 2
        foot = [joint for joint, parent in enumerate(item.skeleton.parents) if parent == ankle]
        if foot:
            lean += poses[:, foot].mean(axis=1) - poses[:, ankle]
    return bool(np.median((lean * forward).sum(axis=1)) < -0.04)
