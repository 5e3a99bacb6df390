"""NumPy arrays of joint positions."""

import zipfile
from pathlib import Path

import numpy as np

from poseda.data.capture import MAX_FILE_BYTES, ONLY_2D, Capture, check_size
from poseda.data.readers import h36m
from poseda.errors import DataError


def read_npy(path: Path) -> list[Capture]:
    array = np.load(path, mmap_mode="r")
    if array.ndim == 2 and array.shape[1] == 99 and _is_expmap(array):
        return [h36m.from_expmap(np.array(array))]
    return [Capture(_positions(array))]


def _is_expmap(array: np.ndarray) -> bool:
    """Tell it from 33 flattened joints: end joints, such as the right toe's tip, never rotate."""
    return len(array) > 0 and not np.nan_to_num(array[:, 18:21]).any()


def read_npz(path: Path) -> list[Capture]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > 2 * MAX_FILE_BYTES:
            raise DataError("it unpacks to more than the limit of 2 GB")
        if h36m.VIDEOPOSE_MEMBER in archive.namelist() and _holds_objects(archive):
            return h36m.read_videopose(archive)
    with np.load(path) as stored:
        arrays = {name.lower(): stored[name] for name in stored.files}
    candidates = ["positions"] if "positions" in arrays else [name for name in arrays if arrays[name].ndim == 3]
    if len(candidates) != 1:
        raise DataError(f"it holds {sorted(arrays)[:6]}; name the (frames, joints, 3) array 'positions'")
    names = next(
        (arrays[key] for key in ("joint_names", "joints", "names") if key in arrays and key not in candidates), None
    )
    rate = next((float(arrays[key].item()) for key in ("rate", "fps", "frame_rate") if key in arrays), None)
    joints = None if names is None else tuple(names.astype(str).ravel().tolist())
    return [Capture(_positions(arrays[candidates[0]]), joints, rate)]


def _holds_objects(archive: zipfile.ZipFile) -> bool:
    with archive.open(h36m.VIDEOPOSE_MEMBER) as member:
        np.lib.format.read_magic(member)
        return np.lib.format.read_array_header_1_0(member)[2].hasobject


def _positions(array: np.ndarray) -> np.ndarray:
    if array.ndim == 3 and array.shape[2] == 2:
        raise DataError(ONLY_2D)
    # A flat row is not reshaped: 66 values may be 22 joints in 3D or 33 in 2D.
    if array.ndim != 3 or array.shape[2] not in (3, 4) or array.dtype.kind not in "fiu":
        raise DataError(f"it holds {array.dtype} of shape {array.shape}; expected numbers of shape (frames, joints, 3)")
    check_size(len(array), array.shape[1])
    return np.array(array[..., :3], dtype=float)
