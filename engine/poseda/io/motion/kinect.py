"""Kinect datasets: NTU RGB+D, UTD-MHAD and MSR Action3D."""

from pathlib import Path

import numpy as np

from poseda.core.presets import KINECT_V2, MSR_ACTION3D, UTD_MHAD
from poseda.errors import DataError
from poseda.io.motion.rows import number_rows, text_lines
from poseda.prepare.capture import Capture, check_size, precision_for


def read_utd(path: Path) -> list[Capture]:
    from scipy.io import loadmat

    skeletons = loadmat(path, variable_names=["d_skel"]).get("d_skel")
    if skeletons is None or skeletons.ndim != 3 or skeletons.shape[:2] != (20, 3):
        raise DataError("it has no 'd_skel' array of shape (20, 3, frames), as UTD-MHAD's files do")
    return [Capture(skeletons.transpose(2, 0, 1), UTD_MHAD, 30.0, "m", "+y")]


def read_msr(path: Path) -> list[Capture]:
    rows = number_rows(path, 4)
    if len(rows) % 20:
        raise DataError(f"its {len(rows)} rows are not whole frames of 20 joints")
    return [Capture(rows[:, :3].reshape(-1, 20, 3), MSR_ACTION3D, 15.0, "m", "+y")]


def read_ntu(path: Path) -> list[Capture]:
    rows = ((number, line.split()) for number, line in enumerate(text_lines(path), 1) if line.strip())

    def take(width: int) -> list[str]:
        number, cells = next(rows, (0, []))
        if not cells:
            raise DataError("it ends before its last frame")
        if len(cells) != width:
            raise DataError(f"line {number} has {len(cells)} values, not {width}")
        return cells

    frames = int(take(1)[0])
    check_size(frames, len(KINECT_V2))
    precision = precision_for(path.stat().st_size)
    bodies: dict[str, dict[int, np.ndarray]] = {}
    for frame in range(frames):
        for _ in range(int(take(1)[0])):
            body = bodies.setdefault(take(10)[0], {})
            if int(take(1)[0]) != len(KINECT_V2):
                raise DataError(f"frame {frame + 1} does not have 25 joints")
            body[frame] = np.array([take(12)[:3] for _ in KINECT_V2.names], dtype=precision)
    if not bodies:
        raise DataError("nobody was tracked in it")
    actor = max(bodies.values(), key=lambda body: len(body) * float(np.std(list(body.values()), axis=0).sum()))
    positions: np.ndarray = np.full((frames, len(KINECT_V2), 3), np.nan, precision)
    positions[list(actor)] = list(actor.values())
    notes = ("several people are in view, and the one who moves most is used",) if len(bodies) > 1 else ()
    return [Capture(positions, KINECT_V2, 30.0, "m", "+y", notes=notes)]
