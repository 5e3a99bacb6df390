"""Bring motion to metres, Z up and right-handed axes, asking the body where the file is silent."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from poseda.data.kinematics import stand_up
from poseda.data.repair import Repaired
from poseda.data.settings import METRES_PER_UNIT, TypeSettings

_TYPICAL_SPAN_METRES = 1.55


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
    """One answer for files of one type and skeleton, so that a lying exercise is not stood on its feet."""
    capture = group[0].capture
    samples = [item.positions[:: max(1, len(item.positions) // 20)] for item in group[:: max(1, len(group) // 200)]]
    poses = np.concatenate(samples)
    scale = METRES_PER_UNIT.get(settings.units or capture.units or "") or _guess_scale(poses)
    up = settings.up or capture.up or _guess_up(poses, group[0])
    mirrored = settings.mirrored
    if mirrored is None:
        # Formats that fix their axes also fix their handedness.
        mirrored = capture.up is None and _faces_backwards(poses * scale, group[0], _vector(up))
    return Orientation(scale, up, mirrored)


def _vector(axis: str) -> np.ndarray:
    return np.eye(3)["xyz".index(axis[1])] * (1 if axis[0] == "+" else -1)


def _guess_scale(poses: np.ndarray) -> float:
    span = float(np.median(np.linalg.norm(np.ptp(poses, axis=1), axis=1))) or 1.0
    plausible = [METRES_PER_UNIT[units] for units in ("m", "cm", "mm") if 0.9 < span * METRES_PER_UNIT[units] < 2.8]
    return plausible[0] if plausible else 1.2 * _TYPICAL_SPAN_METRES / span


def _guess_up(poses: np.ndarray, item: Repaired) -> str:
    top = item.skeleton.joints_of("left_shoulder", "right_shoulder")
    bottom = item.skeleton.joints_of("left_ankle", "right_ankle") or item.skeleton.joints_of("left_hip", "right_hip")
    if top and bottom:
        direction = (poses[:, top].mean(axis=1) - poses[:, bottom].mean(axis=1)).mean(axis=0)
    else:
        direction = np.ptp(poses, axis=1).mean(axis=0)
    axis = int(np.abs(direction).argmax())
    return ("+" if direction[axis] > 0 else "-") + "xyz"[axis]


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
