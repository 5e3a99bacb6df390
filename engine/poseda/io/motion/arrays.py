"""NumPy arrays of joint positions."""

import math
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np

from poseda.core.presets import MEDIAPIPE
from poseda.errors import DataError
from poseda.io.motion import expmap, h36m, mediapipe
from poseda.prepare.capture import MAX_FILE_BYTES, MAX_FILE_GB, ONLY_2D, Capture, check_size, precision_for

_BLOCK_BYTES = 1 << 22
_RIGHT_TOE_TIP = slice(18, 21)
_NAME_KEYS, _RATE_KEYS = ("joint_names", "joints", "names"), ("rate", "fps", "frame_rate")


@dataclass(frozen=True)
class _Header:
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype


def read_npy(path: Path) -> list[Capture]:
    with path.open("rb") as stream:
        header = _header(stream)
        if len(header.shape) == 2 and header.shape[1] == expmap.COLUMNS:
            array = np.load(path, mmap_mode="r")
            if _is_expmap(array):
                return [h36m.from_expmap(np.array(array))]
        return [_capture(stream, header, None, None)]


def _is_expmap(array: np.ndarray) -> bool:
    """Tell it from 33 flattened joints: end joints, such as the right toe's tip, never rotate."""
    return len(array) > 0 and not np.nan_to_num(array[:, _RIGHT_TOE_TIP]).any()


def read_npz(path: Path) -> list[Capture]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
            raise DataError(f"it unpacks to more than the limit of {MAX_FILE_GB} GB")
        members = {name.removesuffix(".npy").lower(): name for name in archive.namelist() if name.endswith(".npy")}
        headers = {}
        for key, member in members.items():
            with archive.open(member) as stream:
                headers[key] = _header(stream)
            if member == h36m.VIDEOPOSE_MEMBER and headers[key].dtype.hasobject:
                return h36m.read_videopose(archive)
        keys = ["positions"] if "positions" in headers else [key for key in headers if len(headers[key].shape) == 3]
        if len(keys) != 1:
            raise DataError(f"it holds {sorted(headers)[:6]}; name the (frames, joints, 3) array 'positions'")
        member = members.pop(keys[0])
        names, rate = (_first_array(archive, members, wanted) for wanted in (_NAME_KEYS, _RATE_KEYS))
        joints = None if names is None else tuple(names.astype(str).ravel().tolist())
        with archive.open(member) as stream:
            return [_capture(stream, _header(stream), joints, None if rate is None else float(rate.item()))]


def _first_array(archive: zipfile.ZipFile, members: dict[str, str], keys: tuple[str, ...]) -> np.ndarray | None:
    for key in keys:
        if key in members:
            with archive.open(members[key]) as stream:
                return np.lib.format.read_array(stream)
    return None


def _header(stream: IO[bytes]) -> _Header:
    if np.lib.format.read_magic(stream) == (1, 0):
        return _Header(*np.lib.format.read_array_header_1_0(stream))
    return _Header(*np.lib.format.read_array_header_2_0(stream))


def _capture(stream: IO[bytes], header: _Header, names: tuple[str, ...] | None, rate: float | None) -> Capture:
    # Pose estimators often leave an axis for their one person.
    shape = header.shape[1:] if len(header.shape) == 4 and header.shape[0] == 1 else header.shape
    if len(shape) == 4 and shape[1] == 1:
        shape = (shape[0], *shape[2:])
    if len(shape) == 3 and shape[2] == 2:
        raise DataError(ONLY_2D)
    # A flat row is not reshaped: 66 values may be 22 joints in 3D or 33 in 2D.
    if len(shape) != 3 or shape[2] not in (3, 4) or header.dtype.kind not in "fiu":
        raise DataError(
            f"it holds {header.dtype} of shape {header.shape}; expected numbers of shape (frames, joints, 3)"
        )
    body = mediapipe.body_among(names) if names and len(names) == shape[1] else []
    is_holistic = not body and shape[1] in mediapipe.HOLISTIC_COUNTS
    if is_holistic:
        body = list(range(len(MEDIAPIPE)))
    positions = _positions(stream, header, shape, body)
    if is_holistic and not mediapipe.has_limbs(positions):
        raise DataError(f"the first 33 of its {shape[1]} points are no body; save the body's landmarks alone")
    capture = Capture(positions, names, rate)
    if is_holistic:
        capture = replace(capture, joints=MEDIAPIPE)
    elif names and body:
        capture = replace(capture, joints=mediapipe.skeleton_called([names[joint] for joint in body]))
    if body or (names is None and shape[1] == len(MEDIAPIPE)):
        return mediapipe.in_metres(capture)
    return capture


def _positions(stream: IO[bytes], header: _Header, shape: tuple[int, ...], joints: list[int]) -> np.ndarray:
    """Read in blocks, so that only the positions are ever whole in memory. No `joints` means all."""
    kept = joints or list(range(shape[1]))
    check_size(shape[0], len(kept))
    precision = precision_for(math.prod(shape) * header.dtype.itemsize)
    positions: np.ndarray = np.empty((shape[0], len(kept), 3), precision)
    if header.is_fortran:
        for axis in range(3):
            for joint in range(shape[1]):
                values = _values(stream, header.dtype, (shape[0],))
                if joint in kept:
                    positions[:, kept.index(joint), axis] = values
        return positions
    frames = _BLOCK_BYTES // max(1, shape[1] * shape[2] * header.dtype.itemsize) + 1
    for first in range(0, shape[0], frames):
        block = positions[first : first + frames]
        block[:] = _values(stream, header.dtype, (len(block), *shape[1:]))[:, joints or slice(None), :3]
    return positions


def _values(stream: IO[bytes], dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    size = math.prod(shape) * dtype.itemsize
    if len(raw := stream.read(size)) < size:
        raise DataError("it ends before its last frame")
    return np.frombuffer(raw, dtype).reshape(shape)
