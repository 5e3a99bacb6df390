"""Time and memory of reading: a first read of Human3.6M's text, a large table, a mistyped time, and eight hours.

python benchmarks/reading.py [--release CHECKOUT] [--h36m FOLDER] [h36m] [table] [mistyped] [long]

CHECKOUT is the source of another release, which is measured beside this one. All files but Human3.6M's are
synthetic. Each measurement has a process and an empty cache of its own. Linux and macOS only.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

CHECKOUT = Path(__file__).parents[1]
H36M_17_JOINTS = [0, 1, 2, 3, 6, 7, 8, 12, 13, 14, 15, 17, 18, 19, 25, 26, 27]
RATE = 100
EIGHT_HOURS = 8 * 3600 * RATE
TABLE_BYTES = 290_000_000
MEMORY_CAP_MB = 100


def walk() -> tuple[np.ndarray, list[str]]:
    """A walk of 17 joints in millimetres, as a camera that is tilted by 20 degrees sees it with Y up."""
    from scipy.spatial.transform import Rotation

    from poseda.core.presets import H36M_17
    from poseda.io.demo import demo_lab

    take = next(recording for recording in demo_lab().recordings if recording.actions == ("walking",))
    turn = Rotation.from_euler("x", 110, degrees=True).as_matrix()
    return (1000 * take.positions[:, H36M_17_JOINTS] @ turn).astype(np.float32), list(H36M_17.names)


def write_table(path: Path, times: Callable[[int], list[float]]) -> Path:
    poses, names = walk()
    rows = [",".join(f"{value:.3f}" for value in pose.ravel()) for pose in poses]
    with path.open("w") as stream:
        stream.write(",".join(["time", *(f"{name}_{axis}" for name in names for axis in "xyz")]) + "\n")
        for frame, seconds in enumerate(times(len(rows[0]))):
            stream.write(f"{seconds:.2f},{rows[frame % len(rows)]}\n")
    return path


def large_table(folder: Path) -> Path:
    return write_table(folder / "large.csv", lambda row: [frame / RATE for frame in range(TABLE_BYTES // (row + 9))])


def mistyped_table(folder: Path) -> Path:
    return write_table(folder / "mistyped.csv", lambda _: [*(frame / 25 for frame in range(11)), 150_000])


def long_recording(folder: Path) -> Path:
    """With a joint that flickers, a second without anybody every minute, and legs that are lost for 12 s."""
    poses, names = walk()
    positions = np.resize(poses, (EIGHT_HOURS, *poses.shape[1:]))
    positions[::977, 5] = np.nan
    positions.reshape(-1, 60 * RATE, *poses.shape[1:])[:, -RATE:] = np.nan
    positions.reshape(-1, 600 * RATE, *poses.shape[1:])[:, RATE : 13 * RATE, 2:4] = np.nan
    np.savez(folder / "long.npz", positions=positions, joint_names=names, rate=RATE)
    return folder / "long.npz"


def peak_mb() -> float:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # Unlike ru_maxrss, this does not begin at the peak of the parent process.
    return status_mb("VmHWM")


def status_mb(key: str) -> float:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(key))
    return int(line.split()[1]) * 1024 / 1e6


def measure(path: Path, how: str) -> dict[str, object]:
    """Runs in a process of its own. Another release is measured by its copy of this function."""
    from poseda.errors import DataError
    from poseda.io.demo import demo_lab
    from poseda.io.lab.load import load_lab
    from poseda.prepare.retarget import Body

    body = Body.fit(demo_lab().recordings[:4]) if how == "pose" else None
    if how == "capped":
        import pandas  # noqa: F401
        import scipy.spatial  # noqa: F401

        resource.setrlimit(resource.RLIMIT_AS, (int((status_mb("VmSize") + MEMORY_CAP_MB) * 1e6),) * 2)
    found: dict[str, object] = {}
    cpu = time.process_time()
    try:
        recordings = load_lab(path).recordings
        found["parsed MB"] = round(sum(recording.positions.nbytes for recording in recordings) / 1e6)
    except DataError as error:
        found["error"] = str(error).splitlines()[-1]
    found["CPU s"] = round(time.process_time() - cpu, 1)
    found["peak MB"] = round(peak_mb())
    if body and "error" not in found:
        cpu = time.process_time()
        body.adopt(recordings[0])
        found |= {"CPU s to pose 32 joints": round(time.process_time() - cpu, 1), "peak MB then": round(peak_mb())}
    return found


def report(title: str, path: Path, releases: dict[str, Path], how: str = "read") -> None:
    size = sum(file.stat().st_size for file in (path.rglob("*.*") if path.is_dir() else [path]))
    print(f"{title} ({size / 1e6:.0f} MB)")
    for name, checkout in releases.items():
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"PYTHONPATH": str(checkout / "engine"), "POSEDA_CACHE": cache}
            command = [sys.executable, str(checkout / "benchmarks/reading.py"), "--measure", str(path), how]
            done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        print(f"  {name}: {done.stdout.strip() or done.stderr.strip()[-200:]}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["h36m", "table", "mistyped", "long"])
    parser.add_argument("--release", type=Path)
    parser.add_argument("--h36m", type=Path, help="the folder of exponential maps")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(Path(arguments.measure[0]), arguments.measure[1])))
        return
    releases = {"this release": CHECKOUT} | ({"the other": arguments.release} if arguments.release else {})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "h36m" in arguments.parts and arguments.h36m:
            report("Human3.6M's text, first read", arguments.h36m, releases)
        if "table" in arguments.parts:
            report("A large table", table := large_table(folder), releases)
            if sys.platform == "linux":
                report(f"The same with {MEMORY_CAP_MB} MB to spare", table, releases, "capped")
        if "mistyped" in arguments.parts:
            report("Twelve rows, the last at 150000 s", mistyped_table(folder), releases)
        if "long" in arguments.parts:
            report("Eight hours at 100 Hz", long_recording(folder), releases, "pose")


if __name__ == "__main__":
    main()
