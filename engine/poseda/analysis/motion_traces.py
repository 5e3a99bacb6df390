"""Curves of a recording's motion to draw under its timeline, and the moments at which they change."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from poseda.core.poses import Poses, Space

SPEED, TRUNK_ANGLE, WRIST_HEIGHT = "speed", "trunk angle", "wrist height"
HEIGHT_OF, SPEED_OF = "height of ", "speed of "

# A trace needs no more samples a second than this, however fast the capture.
_MAX_RATE = 30
# Positions may lie on disk, so only this many samples are read at once.
_BLOCK_SAMPLES = 20_000
# Speed is measured from this long before a moment to this long after it, so that jitter counts for little.
_SPEED_SECONDS = 0.1
_SMOOTHING_SECONDS = 0.15
# Of changes that are closer than this, only the sharpest counts.
_CHANGE_SPACING_SECONDS = 0.6
# A change must be this many times as sharp as the trace usually is, which jitter and steady rhythms are not.
_MIN_SHARPNESS = 6
# By unit, the least range that is drawn, so that the jitter of a still joint does not look like movement.
_MIN_RANGES = {"°": 30.0, "m": 0.2, "m/s": 0.3, "px": 20.0, "px/s": 30.0}


@dataclass(frozen=True, eq=False)
class Trace:
    """One curve along a recording.

    Attributes:
        values: (samples,), the first at time 0. NaN where its joints are missing.
        rate: Samples a second.
        changes: The seconds at which its motion starts or stops most sharply, in order.
    """

    name: str
    unit: str
    values: np.ndarray
    rate: float
    changes: np.ndarray

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The range to draw, which leaves out the odd spike."""
        known = self.values[:: len(self.values) // 20_000 + 1]
        known = known[np.isfinite(known)]
        if not len(known):
            return 0.0, 1.0
        low, high = np.percentile(known, [0.2, 99.8]).tolist()
        return low, max(high, low + _MIN_RANGES[self.unit])

    def at(self, seconds: float) -> float:
        return float(self.values[min(max(round(seconds * self.rate), 0), len(self.values) - 1)])

    def outline(self, start: float, end: float, columns: int) -> tuple[np.ndarray, np.ndarray]:
        """The times and values of a line that looks like the trace when it is drawn `columns` pixels wide.

        Where samples outnumber pixels, it runs through each column's lowest and highest, so that no peak is lost.
        """
        first = max(int(start * self.rate), 0)
        values = self.values[first : int(end * self.rate) + 2]
        if len(values) <= 2 * columns:
            return (first + np.arange(len(values))) / self.rate, values
        borders = np.linspace(0, len(values), columns, endpoint=False).astype(int)
        extremes = np.column_stack([np.fmin.reduceat(values, borders), np.fmax.reduceat(values, borders)])
        return np.repeat((first + borders) / self.rate, 2), extremes.ravel()


def trace_of(poses: Poses, name: str, check_cancelled: Callable[[], None] = lambda: None) -> Trace | None:
    """Work out one trace, or give None if the skeleton lacks its joints.

    Args:
        name: `SPEED` (the limbs' mean), `TRUNK_ANGLE` (from upright), `WRIST_HEIGHT` (the higher wrist's), or a
            joint's name after `HEIGHT_OF` or `SPEED_OF`.
        check_cancelled: Called now and then; it may raise.
    """
    joints = _joints_of(poses, name)
    if not joints:
        return None
    stride = int(np.ceil(poses.rate / _MAX_RATE))
    rate = poses.rate / stride
    reach = max(round(_SPEED_SECONDS * rate), 1)
    length_unit = "px" if poses.space == Space.PIXELS else "m"
    is_speed = name == SPEED or name.startswith(SPEED_OF)
    measure: Callable[[np.ndarray], np.ndarray]
    if is_speed:
        measure = partial(_mean_speed, rate=rate, reach=reach)
        unit = f"{length_unit}/s"
    elif name == TRUNK_ANGLE:
        measure = _trunk_angle
        unit = "°"
    else:
        measure = _greatest_height
        unit = length_unit

    positions = poses.positions[::stride]
    missing = poses.missing[::stride]
    values = np.empty(len(positions), np.float32)
    for start in range(0, len(values), _BLOCK_SAMPLES):
        check_cancelled()
        block = slice(max(start - reach, 0), start + _BLOCK_SAMPLES + reach)
        points = np.where(missing[block][:, joints, None], np.nan, positions[block][:, joints])
        values[start : start + _BLOCK_SAMPLES] = measure(points)[start - block.start :][:_BLOCK_SAMPLES]
        poses.release()
    values[~poses.tracked[::stride]] = np.nan
    return Trace(name, unit, values, rate, _changes(values, rate, is_speed))


def _joints_of(poses: Poses, name: str) -> list[int]:
    skeleton = poses.skeleton
    if name == SPEED:
        return skeleton.limb_joints or list(skeleton.inputs)
    if name == TRUNK_ANGLE:
        return skeleton.joints_of("left_shoulder", "right_shoulder", "left_hip", "right_hip")
    if name == WRIST_HEIGHT:
        return skeleton.joints_of("left_wrist") + skeleton.joints_of("right_wrist")
    return [place for place, joint in enumerate(skeleton.names) if name in (HEIGHT_OF + joint, SPEED_OF + joint)]


def _mean_speed(points: np.ndarray, rate: float, reach: int) -> np.ndarray:
    samples = np.arange(len(points))
    before = np.maximum(samples - reach, 0)
    after = np.minimum(samples + reach, len(points) - 1)
    distances = np.linalg.norm(points[after] - points[before], axis=-1)
    with np.errstate(invalid="ignore"):
        return np.nansum(distances, axis=1) / np.isfinite(distances).sum(axis=1) * rate / (after - before)


def _trunk_angle(points: np.ndarray) -> np.ndarray:
    trunk = points[:, :2].mean(axis=1) - points[:, 2:].mean(axis=1)
    return np.degrees(np.arctan2(np.hypot(trunk[:, 0], trunk[:, 1]), trunk[:, 2]))


def _greatest_height(points: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(points[..., 2], axis=1)


def _changes(values: np.ndarray, rate: float, is_speed: bool) -> np.ndarray:
    """Where a movement starts or stops, a speed steps, and a height or an angle turns a corner."""
    from scipy.ndimage import gaussian_filter1d
    from scipy.signal import find_peaks

    padded = np.pad(gaussian_filter1d(values, _SMOOTHING_SECONDS * rate, mode="nearest"), 1, constant_values=np.nan)
    sharpness = np.abs((padded[2:] - padded[:-2]) / 2 if is_speed else np.diff(padded, 2))
    if np.isnan(sharpness).all():
        return np.zeros(0)
    # The constant keeps rounding errors from counting where a joint is quite still.
    least = _MIN_SHARPNESS * np.nanmedian(sharpness) + 1e-5
    peaks, _ = find_peaks(np.nan_to_num(sharpness), height=least, distance=max(_CHANGE_SPACING_SECONDS * rate, 1))
    return peaks / rate
