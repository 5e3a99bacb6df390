"""Which altered copies are recognised, which recordings are taken for copies as they are, and how quickly?

    python -m benchmarks.copies DATA [--sample 100] [--grow]

Recall is the mean share of a copy's frames that is matched to its original: directly, and through a sketch.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, filtfilt
from scipy.spatial.transform import Rotation

from poseda.core.poses import Point
from poseda.core.recording import Recording, digest_of
from poseda.core.roles import LIMB_ROLES
from poseda.core.skeleton import Skeleton, numbered_names
from poseda.io.lab.load import load_lab
from poseda.prepare.copies import find_overlaps, seen_frames_of_each, sketch

RANDOM = np.random.default_rng(0)


def _with(take: Recording, positions: np.ndarray) -> Recording:
    # A point's state does not follow it through an alteration, so only the joints that are mostly missing stay so.
    states = None
    if positions.shape[1] == len(take.skeleton) and take.poses.states is not None:
        states = np.tile(np.uint8(Point.MISSING) * (take.poses.missing.mean(axis=0) > 0.5), (len(positions), 1))
    # The mark keeps an unchanged copy from being found by its digest alone.
    return replace(
        take.with_poses(positions=positions.astype(np.float32), states=states), digest=digest_of(positions) + " altered"
    )


def _filtered(take: Recording, hertz: float) -> Recording:
    design = butter(2, min(hertz, 0.4 * take.rate), fs=take.rate)
    return _with(take, filtfilt(*design, take.positions, axis=0))


def _jittered(take: Recording, metres: float) -> Recording:
    return _with(take, take.positions + RANDOM.normal(0, metres, take.positions.shape))


def _trimmed(take: Recording) -> Recording:
    head, tail = RANDOM.integers(1, max(2, len(take) // 6), 2)
    return _with(take, take.positions[head:-tail])


def _clip(take: Recording, seconds: float) -> Recording:
    frames = min(int(seconds * take.rate), len(take) - 1)
    start = RANDOM.integers(len(take) - frames + 1)
    return _with(take, take.positions[start : start + frames])


def _resampled(take: Recording, rate: float) -> Recording:
    line = make_interp_spline(range(len(take)), take.positions, 1)
    return _with(take, line(np.arange(0, len(take) - 1, take.rate / rate))).with_poses(rate=rate)


def _of_joints(take: Recording, joints: list[int], names: tuple[str, ...]) -> Recording:
    return _with(take, take.positions[:, joints]).with_poses(
        skeleton=Skeleton(names, (-1, *[0] * (len(names) - 1))), states=None
    )


def _of_roles(take: Recording, roles: tuple[str, ...]) -> Recording:
    return _of_joints(take, take.skeleton.joints_of(*roles), roles)


def _unnamed(take: Recording) -> Recording:
    return _of_joints(take, RANDOM.permutation(len(take.skeleton)).tolist(), numbered_names(len(take.skeleton)))


ALTERATIONS: dict[str, Callable[[Recording], Recording]] = {
    "Butterworth, 6 Hz": lambda take: _filtered(take, 6),
    "Butterworth, 3 Hz": lambda take: _filtered(take, 3),
    "mean of 5 frames": lambda take: _with(take, uniform_filter1d(take.positions, 5, axis=0)),
    "rounded to 1 cm": lambda take: _with(take, take.positions.round(2)),
    "2 mm jitter": lambda take: _jittered(take, 0.002),
    "5 mm jitter": lambda take: _jittered(take, 0.005),
    "10 mm jitter": lambda take: _jittered(take, 0.01),
    "trimmed": _trimmed,
    "2 s clip": lambda take: _clip(take, 2),
    "turned, moved, in inches": lambda take: _with(
        take, 39.37 * take.positions @ Rotation.from_rotvec([1, 2, 3]).as_matrix() + 3
    ),
    "resampled to 24 Hz": lambda take: _resampled(take, 24.0),
    "wrong rate": lambda take: _with(take, take.positions).with_poses(rate=1.5 * take.rate),
    "limbs alone, reordered": lambda take: _of_roles(take, LIMB_ROLES[::-1]),
    "arms alone": lambda take: _of_roles(take, LIMB_ROLES[:3] + LIMB_ROLES[6:9]),
    "legs alone": lambda take: _of_roles(take, LIMB_ROLES[3:6] + LIMB_ROLES[9:]),
    "unnamed, reordered, 6 Hz": lambda take: _filtered(_unnamed(take), 6),
    "6 Hz, trimmed, 24 Hz, 2 mm": lambda take: _jittered(_resampled(_trimmed(_filtered(take, 6)), 24.0), 0.002),
}


def _recall(originals: list[Recording], copies: list[Recording]) -> str:
    found = [np.zeros(len(copy), bool) for copy in copies]
    for overlap in find_overlaps(originals + copies):
        if overlap.second == overlap.first + len(originals):
            found[overlap.first][slice(*overlap.second_frames)] = True
    seen = zip(seen_frames_of_each(sketch(originals), copies), copies, strict=True)
    sketched = np.mean([sum(end - start for start, end in ranges) / len(copy) for ranges, copy in seen])
    return f"{np.mean([frames.mean() for frames in found]):5.0%} {sketched:5.0%}"


def _timed(recordings: list[Recording]) -> set[tuple[int, int]]:
    began = time.process_time()
    pairs = {(overlap.first, overlap.second) for overlap in find_overlaps(recordings)}
    seconds = time.process_time() - began
    print(f"{sum(map(len, recordings))} frames: {seconds:.1f} s of CPU time, {len(pairs)} pairs share motion")
    return pairs


def _another_body(take: Recording) -> Recording:
    return _with(take, take.positions + RANDOM.normal(0, 0.04, take.positions.shape[1:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--sample", type=int, default=100, help="how many recordings to alter")
    parser.add_argument("--grow", action="store_true", help="also time ten times the data, with displaced joints")
    options = parser.parse_args()
    recordings = list(load_lab(options.data).recordings)
    for first, second in sorted(_timed(recordings)):
        print(f"  {recordings[first].name}, {recordings[second].name}")
    if options.grow:
        _timed([_another_body(take) for take in recordings * 10])
    print(f"sketch: {sketch(recordings).nbytes / 1000:.0f} kB")
    sample = [recordings[index] for index in RANDOM.permutation(len(recordings))[: options.sample]]
    for name, alter in ALTERATIONS.items():
        print(f"{name:28}{_recall(sample, [alter(take) for take in sample])}", flush=True)


if __name__ == "__main__":
    main()
