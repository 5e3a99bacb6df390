"""One reader per file type. Each returns the captures that a file holds."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from poseda.errors import DataError
from poseda.io.motion import arrays, bvh, c3d_file, csv_table, h36m, kinect, mvnx, trc
from poseda.prepare.capture import MAX_FILE_BYTES, MAX_FILE_GB, NO_MEMORY, ONLY_2D, Capture, body_radius, sample_poses

MSR_ENDING = "_skeleton3d.txt"
# OpenPose's confidences can pass 1, and COCO marks a visible joint with 2.
_MAX_CONFIDENCE = 2
_MIN_PIXEL_RADIUS = 8


def _read_text(path: Path) -> list[Capture]:
    return csv_table.read_csv(path) if csv_table.is_motion_table(path) else h36m.read_expmap_text(path)


# The first ending that matches a file's name picks its reader.
READERS: dict[str, Callable[[Path], list[Capture]]] = {
    MSR_ENDING: kinect.read_msr,
    ".txt": _read_text,
    ".h5": h36m.read_h5,
    ".cdf": h36m.read_cdf,
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
    ".bvh": bvh.read_bvh,
    ".c3d": c3d_file.read_c3d,
    ".trc": trc.read_trc,
    ".mvnx": mvnx.read_mvnx,
    ".csv": csv_table.read_csv,
    ".tsv": csv_table.read_csv,
    ".skeleton": kinect.read_ntu,
    ".mat": kinect.read_utd,
}
FILE_TYPES = " ".join(ending for ending in READERS if ending.startswith("."))
# What labs keep beside their recordings, and what to do instead.
_OTHER_TYPES = {
    ".mot .sto": "it holds OpenSim's joint angles or forces, not positions; open the trial's .trc or .c3d file",
    ".osim .vsk .vst .mp .asf": "it describes a body model, and holds no motion",
    ".anc .forces": "it holds force plate or other analog signals, not joint positions",
    ".cal .xcp .mcal .qca .toml": "it holds a camera calibration or settings, not motion",
    ".mvn": "it is in Xsens's own format; export it from MVN as .mvnx",
    ".qtm .tak .x2d": "it is in the capture software's own format; export it as .c3d",
    ".fbx .amc": "it holds an animated rig; export it as .bvh",
    ".xlsx .xls .ods": "it is a workbook; save the sheet of positions as CSV UTF-8",
}


def read_captures(path: Path) -> list[Capture]:
    """Raises DataError with the cause alone; the caller names the file."""
    try:
        size = path.stat().st_size
        reader = _reader_for(path)
        if size == 0:
            raise DataError("it is empty")
        if size > MAX_FILE_BYTES:
            raise DataError(f"it is larger than the limit of {MAX_FILE_GB} GB a file")
        with np.errstate(all="ignore"):
            captures = reader(path)
            for capture in captures:
                _refuse_pixels(capture.positions)
        return captures
    except DataError:
        raise
    except FileNotFoundError:
        raise DataError("it does not exist") from None
    except MemoryError:
        raise DataError(NO_MEMORY) from None
    except Exception as error:
        # h5py, cdflib, c3d, scipy and zipfile each fail on a damaged file in many ways of their own.
        raise DataError(f"it cannot be read as {path.suffix}: {str(error) or type(error).__name__}") from error


def _reader_for(path: Path) -> Callable[[Path], list[Capture]]:
    for ending, reader in READERS.items():
        if path.name.lower().endswith(ending):
            return reader
    for suffixes, cause in _OTHER_TYPES.items():
        if path.suffix.lower() in suffixes.split():
            raise DataError(cause)
    raise DataError(f"its type is not one of {FILE_TYPES}")


def _refuse_pixels(positions: np.ndarray) -> None:
    """No body is many units wide and only one deep."""
    poses = sample_poses(positions)
    third = poses[..., 2][np.isfinite(poses[..., 2])]
    is_confidence = third.any() and third.min() >= 0 and third.max() <= _MAX_CONFIDENCE
    if is_confidence and body_radius(poses) > _MIN_PIXEL_RADIUS:
        raise DataError(f"{ONLY_2D} (the third value is a confidence, beside x and y in pixels)")
