"""The files of public datasets: Human3.6M, NTU RGB+D, UTD-MHAD and MSR Action3D."""

import pickle
import re
from pathlib import Path
from typing import IO, Any

import numpy as np

from poseda.core.kinematics import forward_kinematics, rotation_matrices, running_products, stand_up
from poseda.core.presets import H36M, H36M_OFFSETS, KINECT_V2, MSR_ACTION3D, UTD_MHAD
from poseda.errors import DataError
from poseda.io.motion.text import number_rows, text_lines
from poseda.io.table import first_lines
from poseda.prepare.capture import Capture, check_size, precision_for

_H36M_RATE = 50.0
VIDEOPOSE_KEY = "positions_3d"
_ROW_OF_NUMBERS = re.compile(r'[ "]*([-+.\deE]+[,; \t"]+){50}')
_EXPMAP_COLUMNS = 99
_RIGHT_TOE_TIP = slice(18, 21)
_PELVIS = 0
_ANKLES = [3, 8]
_NECK = 13
# Joints that may carry the body: pelvis, knees, ankles, toes, neck, elbows and wrists.
_SUPPORTS = [0, 2, 3, 4, 7, 8, 9, 13, 18, 19, 26, 27]
_LIFT_METRES = 0.05
_LEAN_COST = 0.04


def is_expmap(array: np.ndarray) -> bool:
    """Tell it from 33 flattened joints: end joints, such as the right toe's tip, never rotate."""
    has_shape = array.ndim == 2 and len(array) > 0 and array.shape[1] == _EXPMAP_COLUMNS
    return has_shape and not np.nan_to_num(array[:, _RIGHT_TOE_TIP]).any()


def is_expmap_text(path: Path) -> bool:
    """An exponential map opens with a long row of numbers."""
    return any(map(_ROW_OF_NUMBERS.match, first_lines(path)[:2]))


def read_expmap_text(path: Path) -> list[Capture]:
    return [from_expmap(number_rows(path, _EXPMAP_COLUMNS))]


def from_expmap(frames: np.ndarray) -> Capture:
    damaged = np.flatnonzero(~np.isfinite(frames).all(axis=1))
    if len(damaged):
        # Root motion is a running sum, so one lost frame displaces all that follow.
        raise DataError(f"frame {damaged[0] + 1} has values that are not finite")
    return _h36m_capture(_positions_from_expmap(np.asarray(frames, float)), "m")


def read_h5(path: Path) -> list[Capture]:
    import h5py

    with h5py.File(path, "r") as file:
        if "3D_positions" not in file:
            raise DataError("it has no '3D_positions' dataset, as Human3.6M's files do; export other data as CSV")
        check_size(file["3D_positions"].size // 96, len(H36M))
        return [_h36m_capture(_frames_of_96(file["3D_positions"][()].T), "mm")]


def read_cdf(path: Path) -> list[Capture]:
    import cdflib

    return [_h36m_capture(_frames_of_96(np.squeeze(np.asarray(cdflib.CDF(path).varget("Pose")))), "mm")]


def read_videopose(pickled: IO[bytes]) -> list[Capture]:
    subjects = _ArraysOnly(pickled).load().item()
    captures = []
    for subject, takes in subjects.items():
        for name, positions in takes.items():
            if np.shape(positions)[1:] != (len(H36M), 3):
                raise DataError(f"{subject}/{name} has shape {np.shape(positions)}, not (frames, 32, 3)")
            if not name.startswith("_ALL"):
                captures.append(_h36m_capture(positions, "m", f"{subject}/{name}"))
    return captures


class _ArraysOnly(pickle.Unpickler):
    """Rebuilds dictionaries of arrays, and calls nothing else that a pickle may name."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {"ndarray": np.ndarray, "dtype": np.dtype, "_reconstruct": np.empty(0).__reduce__()[0]}
        if module.partition(".")[0] == "numpy" and name in allowed:
            return allowed[name]
        raise DataError(f"it asks to run {module}.{name}, and only plain arrays are read")


def _frames_of_96(values: np.ndarray) -> np.ndarray:
    if values.ndim != 2 or values.shape[1] != 96:
        raise DataError(f"its poses have shape {values.shape}, not 96 values (32 joints in 3D) a frame")
    return values.reshape(len(values), len(H36M), 3)


def _h36m_capture(positions: np.ndarray, units: str, entry: str = "") -> Capture:
    return Capture(positions.astype(np.float32), H36M, _H36M_RATE, units, "+z", entry=entry)


def _positions_from_expmap(frames: np.ndarray) -> np.ndarray:
    """World positions, with gravity restored."""
    positions = integrate(frames)
    positions = stand_up(positions.reshape(-1, 3), _estimate_up(positions)).reshape(positions.shape)
    positions[..., 2] -= np.median(positions[..., 2].min(axis=1))
    return positions


def integrate(frames: np.ndarray) -> np.ndarray:
    """Positions in the first frame's body axes. The root's six columns are steps, not states."""
    # The files' matrices act on row vectors, hence the minus.
    rotations = rotation_matrices(-frames[:, 3:].reshape(len(frames), -1, 3))
    offsets = np.tile(H36M_OFFSETS, (len(frames), 1, 1))
    rotations[:, 0] = running_products(rotations[:, 0])
    # Each step is taken in the axes of the frame before.
    steps = frames[:, :3] / 1000
    steps[1:] = np.einsum("fij,fj->fi", rotations[:-1, 0], steps[1:])
    offsets[:, 0] = steps.cumsum(axis=0)
    return forward_kinematics(H36M.parents, offsets, rotations)


def _estimate_up(positions: np.ndarray) -> np.ndarray:
    """The direction along which the body's lowest point rests on one level: the floor."""
    sample = positions[:: max(1, len(positions) // 200)]
    # Takes begin and end standing, and the trunk is upright on average: together a rough guess.
    standing = (positions[[0, -1], _NECK] - positions[[0, -1]][:, _ANKLES].mean(axis=1)).sum(axis=0)
    guess = _unit(_unit(standing) + _unit(_unit(sample[:, _NECK] - sample[:, _PELVIS]).mean(axis=0)))
    supports = sample[:, _SUPPORTS].transpose(1, 0, 2)
    grid = np.stack(np.meshgrid(*[(-1, 0, 1)] * 3), axis=-1).reshape(-1, 3)
    up = guess
    for radius in 0.4 * 0.75 ** np.arange(18):
        candidates = _unit(up + radius * grid)
        lowest = (supports @ candidates.T).min(axis=0)
        clearance = lowest - _lower_quartile(lowest)
        # A seated person may lift both feet, so being above the floor has a capped cost.
        cost = np.where(clearance > 0, _LIFT_METRES * np.tanh(clearance / _LIFT_METRES), -clearance)
        up = candidates[np.argmin(cost.mean(axis=0) + _LEAN_COST * (1 - candidates @ guess))]
    return up


def _lower_quartile(values: np.ndarray) -> np.ndarray:
    """Of each column. On arrays this small, np.quantile takes several times as long."""
    ordered = np.sort(values.T)
    below, quarters = divmod(len(values) - 1, 4)
    above = min(below + 1, len(values) - 1)
    return ordered[:, below] + (ordered[:, above] - ordered[:, below]) * quarters / 4


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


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
