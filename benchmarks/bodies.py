"""How well tilted floors are levelled in a lab.

python -m benchmarks.bodies DATA
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from poseda.core.reading import axes_matrix, level_matrix
from poseda.core.recording import Recording
from poseda.io.lab.load import load_lab
from poseda.io.motion.importing import import_files

TILT = Rotation.from_euler("x", 20, degrees=True).as_matrix()
MOST_RECORDINGS = 50


def tilt_left(recording: Recording) -> float:
    reading = recording.reading
    assert reading is not None
    turn = TILT @ axes_matrix(reading.up, reading.mirrored) @ level_matrix(reading.tilt)
    return float(np.degrees(np.arccos(np.clip(turn[2, 2], -1, 1))))


def levelling(data: str) -> None:
    recordings = [recording for recording in load_lab(data).recordings if not recording.poses.gaps]
    recordings = recordings[:: len(recordings) // MOST_RECORDINGS + 1]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{index}.npz") for index in range(len(recordings))]
        for file, recording in zip(files, recordings, strict=True):
            names = recording.skeleton.names
            np.savez(file, positions=recording.positions @ TILT, joint_names=names, rate=recording.rate)
        together = [tilt_left(found[0]) for found in import_files(files).recordings.values()]
        alone = [tilt_left(import_files([file]).recordings[file][0]) for file in files]
    print(f"{len(files)} recordings: {np.median(together):.0f}° as a folder, {np.median(alone):.0f}° alone")


if __name__ == "__main__":
    levelling(sys.argv[1])
