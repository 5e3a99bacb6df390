"""One reader per file type. Each returns the captures that a file holds."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from poseda.data.capture import MAX_FILE_BYTES, Capture
from poseda.data.readers import arrays, bvh, csv_table, h36m, kinect, trc
from poseda.errors import DataError

MSR_ENDING = "_skeleton3d.txt"
# The first ending that matches a file's name picks its reader.
READERS: dict[str, Callable[[Path], list[Capture]]] = {
    MSR_ENDING: kinect.read_msr,
    ".txt": h36m.read_expmap_text,
    ".h5": h36m.read_h5,
    ".cdf": h36m.read_cdf,
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
    ".bvh": bvh.read_bvh,
    ".trc": trc.read_trc,
    ".csv": csv_table.read_csv,
    ".tsv": csv_table.read_csv,
    ".skeleton": kinect.read_ntu,
    ".mat": kinect.read_utd,
}
FILE_TYPES = " ".join(ending for ending in READERS if ending.startswith("."))


def read_captures(path: Path) -> list[Capture]:
    """Raises DataError with the cause alone; the caller names the file."""
    reader = next((reader for ending, reader in READERS.items() if path.name.lower().endswith(ending)), None)
    if reader is None:
        raise DataError(f"its type is not one of {FILE_TYPES}")
    try:
        size = path.stat().st_size
        if size == 0 or size > MAX_FILE_BYTES:
            raise DataError("it is larger than the limit of 1 GB a file" if size else "it is empty")
        with np.errstate(all="ignore"):
            return reader(path)
    except DataError:
        raise
    except Exception as error:
        # h5py, cdflib, scipy and zipfile each fail on a damaged file in many ways of their own.
        raise DataError(f"it cannot be read as {path.suffix}: {error}") from error
