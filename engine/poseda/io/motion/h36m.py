"""The files in which people hold Human3.6M."""

import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from poseda.core.presets import H36M
from poseda.errors import DataError
from poseda.io.motion import expmap
from poseda.io.motion.rows import number_rows
from poseda.io.table import first_lines
from poseda.prepare.capture import Capture, check_size

RATE = 50.0
VIDEOPOSE_MEMBER = "positions_3d.npy"
_ROW_OF_NUMBERS = re.compile(r'[ "]*([-+.\deE]+[,; \t"]+){50}')


def is_expmap_text(path: Path) -> bool:
    """An exponential map opens with a long row of numbers."""
    return any(map(_ROW_OF_NUMBERS.match, first_lines(path)[:2]))


def read_expmap_text(path: Path) -> list[Capture]:
    return [from_expmap(number_rows(path, expmap.COLUMNS))]


def from_expmap(frames: np.ndarray) -> Capture:
    damaged = np.flatnonzero(~np.isfinite(frames).all(axis=1))
    if len(damaged):
        # Root motion is a running sum, so one lost frame displaces all that follow.
        raise DataError(f"frame {damaged[0] + 1} has values that are not finite")
    return _capture(expmap.positions_from_expmap(np.asarray(frames, float)), "m")


def read_h5(path: Path) -> list[Capture]:
    import h5py

    with h5py.File(path, "r") as file:
        if "3D_positions" not in file:
            raise DataError("it has no '3D_positions' dataset, as Human3.6M's files do; export other data as CSV")
        check_size(file["3D_positions"].size // 96, len(H36M))
        return [_capture(_frames_of_96(file["3D_positions"][()].T), "mm")]


def read_cdf(path: Path) -> list[Capture]:
    import cdflib

    return [_capture(_frames_of_96(np.squeeze(np.asarray(cdflib.CDF(path).varget("Pose")))), "mm")]


def read_videopose(archive: zipfile.ZipFile) -> list[Capture]:
    with archive.open(VIDEOPOSE_MEMBER) as member:
        np.lib.format.read_magic(member)
        np.lib.format.read_array_header_1_0(member)
        subjects = _ArraysOnly(member).load().item()
    captures = []
    for subject, takes in subjects.items():
        for name, positions in takes.items():
            if np.shape(positions)[1:] != (len(H36M), 3):
                raise DataError(f"{subject}/{name} has shape {np.shape(positions)}, not (frames, 32, 3)")
            if not name.startswith("_ALL"):
                captures.append(_capture(positions, "m", f"{subject}/{name}"))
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


def _capture(positions: np.ndarray, units: str, entry: str = "") -> Capture:
    return Capture(positions.astype(np.float32), H36M, RATE, units, "+z", entry=entry)
