"""Finding the repetitions within a bout from the motion alone, and correcting them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import scipy

from poseda.analysis.angles import LIMB_JOINTS, joint_angles
from poseda.core.poses import Poses, Space
from poseda.core.recording import Recording
from poseda.core.timeline import Interval, Origin, interval_at, painted, touching, within

_LEAST_RATE = 15
_SMOOTHING_SECONDS = 0.15
# A peak counts if it stands out by this share of the bout's movement, and by this share of the body's radius.
_LEAST_PROMINENCE = 0.25
_LEAST_MOVEMENT = 0.15
# Peaks are repetitions only if the whole body's motion correlates this well from each to the next.
_LEAST_LIKENESS = 0.5
_LIKENESS_SAMPLES = 12
# Beyond this many usual periods from its peak, a repetition gives way to a rest.
_LONGEST_HALF = 0.9
CURVE_POINTS = 101


class RepetitionCounter:
    """Marks the repetitions in the bouts of one recording."""

    def __init__(self, recording: Recording) -> None:
        self._corrected = recording.repetitions
        step = max(1, int(recording.rate // _LEAST_RATE))
        self._rate = recording.rate / step
        self._motion = _body_motion(recording.poses, step)

    def repetitions(self, bout: Interval) -> tuple[Interval, ...]:
        """The user's, if they corrected this bout. A bout in which nothing repeats is one repetition."""
        nearby = self._corrected[touching(self._corrected, bout.start, bout.end)]
        corrected = [part for part in nearby if part.action == bout.action and bout.start <= part.middle < bout.end]
        if corrected:
            return within(corrected, bout.start, bout.end)
        first = int(np.ceil(bout.start * self._rate))
        spans = find_cycles(self._motion[first : int(np.ceil(bout.end * self._rate))])
        if not spans:
            return (bout._replace(origin=Origin.PREDICTED),)
        return tuple(
            Interval((first + start) / self._rate, (first + end) / self._rate, bout.action, Origin.PREDICTED)
            for start, end in spans
        )


def _body_motion(poses: Poses, step: int) -> np.ndarray:
    """(samples, channels) in body radii, without travel over the floor or turning. Height stays, for jumps."""
    roles = poses.skeleton.roles
    joints = [roles[role] for role in LIMB_JOINTS if role in roles] or list(poses.skeleton.inputs)
    # A joint that comes and goes would jump between the body and its placeholder.
    lost = poses.missing[::step][poses.tracked[::step]].mean(axis=0) > 0.5
    joints = [joint for joint in joints if not lost[joint]] or joints
    points = poses.positions[::step, joints]
    poses.release()
    points = scipy.ndimage.uniform_filter1d(points, max(1, round(_SMOOTHING_SECONDS * poses.rate / step)), axis=0)
    heights = points[..., 2]
    floor_plan = points[..., 0] + 1j * points[..., 1]
    floor_plan -= floor_plan.mean(axis=1, keepdims=True)
    torso = poses.skeleton.joints_of("left_hip", "right_hip", "left_shoulder", "right_shoulder")
    if poses.space == Space.METRES and torso and set(torso) <= set(joints):
        floor_plan *= np.exp(-1j * _heading(points[:, [joints.index(joint) for joint in torso]]))[:, None]
    radius = np.median(np.sqrt(np.square(np.abs(floor_plan)).mean(axis=1) + heights.var(axis=1)))
    return np.hstack([floor_plan.real, floor_plan.imag, heights]) / max(radius, 1e-9)


def _heading(torso: np.ndarray) -> np.ndarray:
    """(samples,) radians about the vertical, from the left and right hips and then shoulders."""
    left_hip, right_hip, left_shoulder, right_shoulder = torso.swapaxes(0, 1)
    leftward = left_hip + left_shoulder - right_hip - right_shoulder
    trunk = left_shoulder + right_shoulder - left_hip - right_hip
    # For someone on their side, left is straight up or down, and the trunk shows the heading instead.
    roll = leftward[:, 2:] / (np.linalg.norm(leftward, axis=1, keepdims=True) + 1e-9)
    x, y, _ = (leftward - roll * trunk).T
    return np.arctan2(y, x)


def find_cycles(motion: np.ndarray) -> list[tuple[int, int]]:
    """Where a movement goes out and comes back, time after time.

    Args:
        motion: (samples, channels), in body radii.

    Returns:
        The first and last sample of each cycle, or nothing unless there are at least two that are alike.
    """
    if len(motion) < 5:
        return []
    motion = motion - motion.mean(axis=0, dtype=float)
    last = motion.shape[1] - 1
    _, component = scipy.linalg.eigh(motion.T @ motion, subset_by_index=(last, last), check_finite=False)
    signal = motion @ component[:, 0]
    # A bout begins and ends at rest, so the movement goes away from its ends.
    if signal[0] + signal[-1] > signal.min() + signal.max():
        signal = -signal
    # Without the outer hundredths, one glitch cannot dwarf every repetition.
    ordered = np.sort(signal)
    movement = ordered[-1 - len(signal) // 100] - ordered[len(signal) // 100]
    peaks, _ = scipy.signal.find_peaks(signal, prominence=max(_LEAST_MOVEMENT, _LEAST_PROMINENCE * movement))
    if len(peaks) < 2:
        return []
    turns = [0, *(peak + _middle_of_rest(signal[peak:later]) for peak, later in pairwise(peaks)), len(signal) - 1]
    reach = round(_LONGEST_HALF * np.median(np.diff(peaks)))
    starts = np.maximum(turns[:-1], peaks - reach)
    ends = np.minimum(turns[1:], peaks + reach)
    if _likeness(motion, starts, peaks, ends) < _LEAST_LIKENESS:
        return []
    return list(zip(starts.tolist(), ends.tolist(), strict=True))


def _middle_of_rest(valley: np.ndarray) -> int:
    """The lowest sample of a flat rest could be anywhere in it."""
    bottom = valley.min()
    resting = np.flatnonzero(valley <= bottom + 0.1 * (min(valley[0], valley[-1]) - bottom))
    return int(resting[0] + resting[-1] + 1) // 2


def _likeness(motion: np.ndarray, starts: np.ndarray, peaks: np.ndarray, ends: np.ndarray) -> float:
    """The mean correlation of each cycle with the next, with their starts, peaks and ends aligned."""
    half = _LIKENESS_SAMPLES // 2
    samples = np.vstack([np.linspace(starts, peaks, half, endpoint=False), np.linspace(peaks, ends, half)])
    cycles = motion[samples.T.round().astype(int)]
    cycles = (cycles - cycles.mean(axis=1, keepdims=True)).reshape(len(peaks), -1)
    cycles /= np.linalg.norm(cycles, axis=1, keepdims=True)
    return float((cycles[1:] * cycles[:-1]).sum(axis=1).mean())


def bout_angles(recording: Recording, bout: Interval) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The (frames,) times of a bout, and the angles that were measured in it. The one that moves most comes first."""
    first = int(bout.start * recording.rate)
    poses = recording.poses.excerpt(first, int(bout.end * recording.rate) + 1)
    angles = {angle: degrees for angle, degrees in joint_angles(poses).items() if np.isfinite(degrees).any()}
    by_movement = sorted(angles, key=lambda angle: -np.nanstd(angles[angle]))
    return (first + np.arange(len(poses))) / recording.rate, {angle: angles[angle] for angle in by_movement}


def curves_of(times: np.ndarray, degrees: np.ndarray, repetitions: Sequence[Interval]) -> np.ndarray:
    """(repetitions, `CURVE_POINTS`): an angle from the start to the end of each; NaN where it was not measured."""
    moments = np.linspace([part.start for part in repetitions], [part.end for part in repetitions], CURVE_POINTS).T
    return np.interp(moments, times, degrees) if len(times) else np.full(moments.shape, np.nan)


def is_corrected(repetitions: Sequence[Interval]) -> bool:
    return any(part.origin != Origin.PREDICTED for part in repetitions)


def odd_one_out(curves: np.ndarray) -> int | None:
    """The curve that is farthest from the median curve, if it is over twice as far as is usual, and over 5°."""
    complete = np.isfinite(curves).mean(axis=1) > 0.5
    if complete.sum() < 3:
        return None
    shared = np.isfinite(curves[complete]).any(axis=0)
    differences = curves[complete][:, shared] - np.nanmedian(curves[complete][:, shared], axis=0)
    distances = np.sqrt(np.nanmean(np.square(differences), axis=1))
    if distances.max() <= max(2 * np.median(distances), 5):
        return None
    return int(np.flatnonzero(complete)[distances.argmax()])


def split_at(repetitions: Sequence[Interval], seconds: float, bout: Interval) -> tuple[Interval, ...]:
    """With the repetition at that moment cut in two. Where there is none, the gap becomes one."""
    if hit := interval_at(repetitions, seconds):
        added = [hit._replace(end=seconds), hit._replace(start=seconds)]
    else:
        start = max((part.end for part in repetitions if part.end <= seconds), default=bout.start)
        end = min((part.start for part in repetitions if part.start > seconds), default=bout.end)
        added = [Interval(start, end, bout.action)]
    return painted(repetitions, added)


def joined_with_next(repetitions: Sequence[Interval], place: int) -> tuple[Interval, ...]:
    return painted(repetitions, [repetitions[place]._replace(end=repetitions[place + 1].end)])
