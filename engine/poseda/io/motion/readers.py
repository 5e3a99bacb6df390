"""The formats that poseda reads, and reading many files."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from poseda.errors import DataError
from poseda.io.motion import arrays, bvh, c3d, datasets, keypoints, mvnx, tables
from poseda.prepare.capture import MAX_FILE_BYTES, MAX_FILE_GB, NO_MEMORY, Capture

# Threads, because processes cannot start from a script without a __main__ guard or from some study workers.
_THREADS = 2
_FILES_AHEAD = 4
# A larger file is read by the caller when its turn comes: one at a time in memory, and none left running on a cancel.
_AHEAD_BYTES = 32 << 20


@dataclass(frozen=True)
class Format:
    """One kind of motion file.

    Attributes:
        title: Its name for users.
        endings: How its files' names end, in lower case.
        read: Gives the captures that a file holds, or raises DataError with the cause.
        recognises: Tells its files from others with the same ending, at a glance. None takes them all.
    """

    title: str
    endings: tuple[str, ...]
    read: Callable[[Path], list[Capture]]
    recognises: Callable[[Path], bool] | None = None

    def takes(self, path: Path) -> bool:
        return path.name.lower().endswith(self.endings) and (self.recognises is None or self.recognises(path))


def _is_table(path: Path) -> bool:
    """Most .txt files are notes."""
    return path.suffix.lower() != ".txt" or tables.is_motion_table(path)


# By their names in the import settings. Unless one is chosen there, the first that takes a file reads it.
FORMATS = {
    "msr-action3d": Format("MSR Action3D", ("_skeleton3d.txt",), datasets.read_msr),
    "openpose": Format("OpenPose", (".json",), keypoints.read_openpose, keypoints.is_openpose),
    "alphapose": Format("AlphaPose", (".json",), keypoints.read_alphapose, keypoints.is_alphapose),
    "yolo": Format("YOLO poses", (".txt",), keypoints.read_yolo, keypoints.is_yolo),
    "deeplabcut-h5": Format("DeepLabCut HDF5", (".h5",), keypoints.read_deeplabcut_h5, keypoints.is_deeplabcut_h5),
    "sleap-h5": Format("SLEAP analysis", (".h5",), keypoints.read_sleap_analysis, keypoints.is_sleap_analysis),
    "table": Format("Table of positions", (".csv", ".tsv", ".txt"), tables.read_table, _is_table),
    "h36m-expmap": Format("Human3.6M exponential map", (".txt",), datasets.read_expmap_text, datasets.is_expmap_text),
    "h36m-h5": Format("Human3.6M HDF5", (".h5",), datasets.read_h5),
    "h36m-cdf": Format("Human3.6M CDF", (".cdf",), datasets.read_cdf),
    "npy": Format("NumPy array", (".npy",), arrays.read_npy),
    "npz": Format("NumPy archive", (".npz",), arrays.read_npz),
    "bvh": Format("BVH", (".bvh",), bvh.read_bvh),
    "c3d": Format("C3D", (".c3d",), c3d.read_c3d),
    "trc": Format("TRC", (".trc",), tables.read_trc),
    "mvnx": Format("Xsens MVNX", (".mvnx",), mvnx.read_mvnx),
    "ntu": Format("NTU RGB+D", (".skeleton",), datasets.read_ntu),
    "utd-mhad": Format("UTD-MHAD", (".mat",), datasets.read_utd, lambda path: "skel" in path.name.lower()),
}
ENDINGS = tuple(dict.fromkeys(ending for known in FORMATS.values() for ending in known.endings))
FILE_TYPES = " ".join(ending for ending in ENDINGS if ending.startswith("."))
# What labs keep beside their recordings, and what to do instead.
_OTHER_TYPES = {
    ".mot .sto": "it holds OpenSim's joint angles or forces, not positions; open the trial's .trc or .c3d file",
    ".osim .vsk .vst .mp .asf": "it describes a body model, and holds no motion",
    ".anc .forces": "it holds force plate or other analog signals, not joint positions",
    ".cal .xcp .mcal .qca .toml": "it holds a camera calibration or settings, not motion",
    ".mvn": "it is in Xsens's own format; export it from MVN as .mvnx",
    ".qtm .tak .x2d": "it is in the capture software's own format; export it as .c3d",
    ".slp": "it is a SLEAP project; export its analysis as HDF5 or CSV",
    ".fbx .amc": "it holds an animated rig; export it as .bvh",
    ".xlsx .xls .ods": "it is a workbook; save the sheet of positions as CSV UTF-8",
}


def is_recording(path: Path) -> bool:
    """Whether a file in a lab's folder is meant to hold motion. Ask first whether it holds labels."""
    return any(known.takes(path) for known in FORMATS.values())


def format_of(path: Path) -> Format:
    """The first format that takes a file or else, so that its reader says what is wrong, the last for its ending."""
    candidates = [known for known in FORMATS.values() if path.name.lower().endswith(known.endings)]
    if candidates:
        return next((known for known in candidates if known.takes(path)), candidates[-1])
    for suffixes, cause in _OTHER_TYPES.items():
        if path.suffix.lower() in suffixes.split():
            raise DataError(cause)
    raise DataError(f"its type is not one of {FILE_TYPES}")


def read_captures(path: Path, format_name: str | None = None) -> list[Capture]:
    """What a file holds, read as one of `FORMATS` or by its ending and content.

    Raises DataError with the cause alone; the caller names the file.
    """
    try:
        size = path.stat().st_size
        if format_name and format_name not in FORMATS:
            raise DataError(f"the import settings give its format as {format_name!r}; use one of {', '.join(FORMATS)}")
        chosen = FORMATS[format_name] if format_name else format_of(path)
        if size == 0:
            raise DataError("it is empty")
        if size > MAX_FILE_BYTES:
            raise DataError(f"it is larger than the limit of {MAX_FILE_GB} GB a file")
        with np.errstate(all="ignore"):
            return chosen.read(path)
    except DataError:
        raise
    except FileNotFoundError:
        raise DataError("it does not exist") from None
    except MemoryError:
        raise DataError(NO_MEMORY) from None
    except Exception as error:
        # h5py, cdflib, c3d, scipy and zipfile each fail on a damaged file in many ways.
        raise DataError(f"it cannot be read as {path.suffix}: {str(error) or type(error).__name__}") from error


def read_files(
    files: Sequence[Path], read: Callable[[Path], list[Capture]] = read_captures
) -> Iterator[list[Capture] | DataError]:
    """Each file's captures in order, or why it cannot be read. Reading stops when the caller stops asking."""

    def outcome_of(file: Path) -> list[Capture] | DataError:
        try:
            return read(file)
        except DataError as error:
            # A new error: the caught one's traceback would keep all that was read in memory.
            return DataError(str(error))

    pool = ThreadPoolExecutor(min(_THREADS, os.cpu_count() or 1), "poseda-read")
    ahead: dict[int, Future[list[Capture] | DataError]] = {}
    # The first file of a type imports its libraries, which is not safe in two threads at once.
    known_types = set()
    try:
        for index, file in enumerate(files):
            outcome = ahead.pop(index).result() if index in ahead else outcome_of(file)
            known_types.add(file.suffix)
            for later in range(index + 1, min(index + 1 + _FILES_AHEAD, len(files))):
                if later not in ahead and files[later].suffix in known_types and _is_small(files[later]):
                    ahead[later] = pool.submit(outcome_of, files[later])
            yield outcome
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _is_small(file: Path) -> bool:
    try:
        return file.stat().st_size <= _AHEAD_BYTES
    except OSError:
        return False
