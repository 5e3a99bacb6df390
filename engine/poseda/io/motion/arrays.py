"""NumPy arrays of joint positions."""

import math
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import IO, Any

import numpy as np

from poseda.core.presets import MEDIAPIPE
from poseda.core.reading import UP_AXES
from poseda.errors import DataError
from poseda.io.motion import datasets, markers, mediapipe, people
from poseda.io.table import plain
from poseda.prepare.capture import (
    LEAST_CONFIDENCE,
    LEAST_VISIBILITY,
    MAX_FILE_BYTES,
    MAX_FILE_GB,
    Capture,
    check_size,
    precision_for,
)

EXPECTED_SHAPE = "expected numbers of shape (frames, joints, 3), or (frames, joints, 2) for a picture"
_BLOCK_BYTES = 1 << 22
# The arrays of an archive, best first, in any case and punctuation. AMASS has "marker_data", "marker_labels" and
# "mocap_framerate", or in its SMPL-X release "markers", "labels" and "mocap_frame_rate".
_POSITION_KEYS = "positions marker_data markers keypoints joints".split()
_NAME_KEYS = (
    "joint_names joints names marker_labels marker_names keypoint_names landmark_names body_names labels".split()
)
_RATE_KEYS = "rate fps frame_rate mocap_frame_rate frequency sampling_rate sample_rate".split()
_CONFIDENCE_KEYS = "confidence confidences scores keypoint_scores".split()
# Beside a body's shape or translation, a "pose" is a rotation for each joint.
_BODY_MODEL_KEYS = {"betas", "trans", "transl", "translation", "global_orient", "root_orient"}
_POSE_WORDS = {"pose", "poses", "fullpose", "theta", "thetas", "orient"}


@dataclass(frozen=True)
class _Header:
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype


class _Archive:
    """An .npz file's arrays, by their names in lower case. None is read before it is asked for."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = {name[:-4].lower(): name for name in archive.namelist() if name.endswith(".npy")}
        self.headers = {}
        for key in self._members:
            with self.open(key) as stream:
                self.headers[key] = _header(stream)

    def open(self, key: str) -> IO[bytes]:
        return self._archive.open(self._members[key])

    def first(self, keys: Sequence[str], size: int, kinds: str) -> np.ndarray | None:
        """The first of these arrays that has so many values, of one of these `dtype.kind`."""
        for wanted, (key, header) in product(keys, self.headers.items()):
            if plain(key) == plain(wanted) and math.prod(header.shape) == size and header.dtype.kind in kinds:
                with self.open(key) as stream:
                    return np.lib.format.read_array(stream)
        return None

    def text(self, key: str) -> str:
        value = self.first((key,), 1, "SU")
        return "" if value is None else str(value.astype(str).item())

    def number(self, *keys: str) -> float | None:
        value = self.first(keys, 1, "fiu")
        return None if value is None or not np.isfinite(value).all() else float(value.item())


def read_npy(path: Path) -> list[Capture]:
    with path.open("rb") as stream:
        header = _header(stream)
        if len(header.shape) == 2 and datasets.is_expmap(array := np.load(path, mmap_mode="r")):
            return [datasets.from_expmap(np.array(array))]
        return [_of_one_body(_capture(stream, header))]


def read_npz(path: Path) -> list[Capture]:
    with zipfile.ZipFile(path) as zipped:
        if sum(member.file_size for member in zipped.infolist()) > MAX_FILE_BYTES:
            raise DataError(f"it unpacks to more than the limit of {MAX_FILE_GB} GB")
        archive = _Archive(zipped)
        if (videopose := archive.headers.get(datasets.VIDEOPOSE_KEY)) and videopose.dtype.hasobject:
            with archive.open(datasets.VIDEOPOSE_KEY) as stream:
                _header(stream)
                return datasets.read_videopose(stream)
        key = _positions_key(archive.headers)
        frames, joints, _ = _frame_shape(archive.headers[key])
        up = archive.text("up").lower()
        with archive.open(key) as stream:
            capture = _capture(
                stream,
                _header(stream),
                _names(archive, frames, joints),
                rate=archive.number(*_RATE_KEYS),
                units=markers.length_unit(archive.text("units")),
                up=next((axis for axis in UP_AXES if axis in (up, "+" + up)), None),
                start=archive.number("start") or 0.0,
                video=Path(archive.text("video")) if archive.text("video") else None,
                source_id=archive.text("video_id"),
            )
        if len(capture.names) == joints:
            capture = _with_confidence(capture, archive)
    return [_of_one_body(capture)]


def _with_confidence(capture: Capture, archive: _Archive) -> Capture:
    frames, joints, _ = capture.positions.shape
    for keys, least in ((_CONFIDENCE_KEYS, LEAST_CONFIDENCE), (["visibility"], LEAST_VISIBILITY)):
        if (found := archive.first(keys, frames * joints, "fiub")) is not None:
            return replace(capture, confidence=found.reshape(frames, joints), least_confidence=least)
    return capture


def _of_one_body(capture: Capture) -> Capture:
    if capture.joints is None:
        return mediapipe.in_metres(capture) if len(capture.names) == len(MEDIAPIPE) else capture
    return mediapipe.as_body(people.of_one_person(capture))


def _positions_key(headers: dict[str, _Header]) -> str:
    if "positions" in headers:
        return "positions"
    is_body_model = not _BODY_MODEL_KEYS.isdisjoint(headers)
    rotations = [
        key
        for key in headers
        if markers.is_other_quantity(key) or (is_body_model and _POSE_WORDS & set(markers.words_of(key)))
    ]
    keys = [key for key, header in headers.items() if len(header.shape) == 3 and key not in rotations]
    if len(keys) == 1:
        return keys[0]
    if known := [key for key in _POSITION_KEYS if key in keys]:
        return known[0]
    if rotations and not keys:
        raise DataError(
            f"its {rotations[0]!r} holds rotations or other signals, as a body model such as SMPL's has them, and not "
            "positions; save the joints' positions as 'positions'"
        )
    raise DataError(f"it holds {sorted(headers)[:6]}; name the (frames, joints, 3) array 'positions'")


def _names(archive: _Archive, frames: int, joints: int) -> tuple[str, ...] | None:
    """They may be repeated for every frame. Labels that are not distinct are the frames' actions, and no names."""
    for key, rows in product(_NAME_KEYS, (1, frames)):
        if (found := archive.first([key], rows * joints, "SU")) is not None:
            table = found.astype(str).reshape(rows, joints)
            if (table == table[0]).all() and (key != "labels" or len(set(table[0])) == joints):
                return tuple(table[0].tolist())
    if header := archive.headers.get("joint_names"):
        if header.dtype.hasobject:
            raise DataError("its joint_names are pickled; save them as an array of text")
        if header.dtype.kind in "SU":
            raise DataError(f"it has {joints} joints, but {math.prod(header.shape)} joint names are given for it")
    return None


def _header(stream: IO[bytes]) -> _Header:
    if np.lib.format.read_magic(stream) == (1, 0):
        return _Header(*np.lib.format.read_array_header_1_0(stream))
    return _Header(*np.lib.format.read_array_header_2_0(stream))


def _frame_shape(header: _Header) -> tuple[int, ...]:
    """(frames, joints, values), without the axis that pose estimators often leave for their one person."""
    shape = header.shape[1:] if len(header.shape) == 4 and header.shape[0] == 1 else header.shape
    if len(shape) == 4 and shape[1] == 1:
        shape = (shape[0], *shape[2:])
    # A flat row is not reshaped: 66 values may be 22 joints in 3D or 33 in 2D.
    if len(shape) != 3 or shape[2] not in (2, 3, 4) or header.dtype.kind not in "fiu":
        raise DataError(f"it holds {header.dtype} of shape {header.shape}; {EXPECTED_SHAPE}")
    return shape


def _capture(stream: IO[bytes], header: _Header, names: tuple[str, ...] | None = None, **stated: Any) -> Capture:
    """`stated` are the other fields of a `Capture`."""
    shape = _frame_shape(header)
    bodies = mediapipe.bodies_among(names) if names else []
    is_holistic = not bodies and shape[1] in mediapipe.HOLISTIC_COUNTS
    if is_holistic:
        bodies, names = list(range(len(MEDIAPIPE))), MEDIAPIPE.names
    elif names and bodies:
        names = tuple(names[joint] for joint in bodies)
    values = _points(stream, header, shape, bodies)
    if is_holistic and not mediapipe.has_limbs(values[..., :3]):
        raise DataError(f"the first 33 of its {shape[1]} points are no body; save the body's landmarks alone")
    return mediapipe.with_visibility(Capture(values[..., :3], names, **stated), values)


def _points(stream: IO[bytes], header: _Header, shape: tuple[int, ...], joints: list[int]) -> np.ndarray:
    """Read in blocks, so that only these joints are ever whole in memory. No `joints` means all."""
    frames, file_joints, file_values = shape
    kept = joints or list(range(file_joints))
    check_size(frames, len(kept))
    # Only MediaPipe's fourth value has a known meaning.
    values = file_values if len(kept) == len(MEDIAPIPE) else min(3, file_values)
    precision = precision_for(math.prod(shape) * header.dtype.itemsize)
    points: np.ndarray = np.empty((frames, len(kept), values), precision)
    if header.is_fortran:
        for axis, joint in product(range(values), range(file_joints)):
            track = _values(stream, header.dtype, (frames,))
            if joint in kept:
                points[:, kept.index(joint), axis] = track
        return points
    block_frames = _BLOCK_BYTES // max(1, file_joints * file_values * header.dtype.itemsize) + 1
    for first in range(0, frames, block_frames):
        block = points[first : first + block_frames]
        block[:] = _values(stream, header.dtype, (len(block), *shape[1:]))[:, joints or slice(None), :values]
    return points


def _values(stream: IO[bytes], dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    size = math.prod(shape) * dtype.itemsize
    if len(raw := stream.read(size)) < size:
        raise DataError("it ends before its last frame")
    return np.frombuffer(raw, dtype).reshape(shape)
