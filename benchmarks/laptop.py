"""Whole commands, timed as a user meets them: idle and beside busy programs, on eight hours and on ten times the data.

    python -m benchmarks.laptop DATA [--release ENGINE] [runs] [lab] [busy] [eight-hours] [tenfold]

DATA is the unpacked test data. ENGINE is the `engine` folder of another release, which is measured beside this one.
The machine must be otherwise idle. Linux only.
"""

import argparse
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

import poseda
from poseda.core.recording import Recording
from poseda.prepare.windows import sample_positions

ENGINE = Path(__file__).parents[1] / "engine"
RUNS = {
    "h36m-expmap": ["--target", "S9"],
    "uncut/uw-iom": ["--target", "S07", "--protocol", "transductive"],
    "uncut/utkinect": ["--target", "S02", "--sources", "S01,S03,S05,S07,S09", "--protocol", "transductive"],
}
RATE, HOURS = 100, 8


@dataclass(frozen=True)
class Release:
    name: str
    engine: Path
    scratch: Path

    def run(self, *arguments: object) -> tuple[float, float]:
        """Seconds, and the peak of resident memory in GB."""
        environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
        environment |= {"PYTHONPATH": str(self.engine), "POSEDA_CACHE": str(self.scratch / "cache")}
        command, started = [sys.executable, "-m", "poseda", *map(str, arguments)], time.perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{self.name} failed: {' '.join(command)}")
        return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9

    def train(self, data: Path, *arguments: object) -> tuple[float, float]:
        shutil.rmtree(self.scratch / "run", ignore_errors=True)
        return self.run("train", data, *arguments, "--out", self.scratch / "run")


@contextmanager
def busy_programs(count: int) -> Iterator[None]:
    programs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for program in programs:
            program.kill()
            program.wait()


def apart(write: Callable[[Path, Path], None], data: Path, out: Path) -> Path:
    """In another process, since a child's peak of memory begins at its parent's."""
    process = multiprocessing.get_context("spawn").Process(target=write, args=(data, out))
    process.start()
    process.join()
    return out


def write_eight_hours(data: Path, out: Path) -> None:
    """UW-IOM's recordings at 100 Hz, again and again."""
    takes = poseda.load(data / "uncut/uw-iom").recordings
    parts = [sample_positions(take.positions, np.arange(0, len(take) - 1, take.rate / RATE)) for take in takes]
    positions = np.resize(np.concatenate(parts), (HOURS * 3600 * RATE, *parts[0].shape[1:]))
    np.savez(out, positions=positions, joint_names=takes[0].skeleton.names, rate=RATE)
    print(f"Eight hours at 100 Hz, {positions.nbytes / 1e9:.2f} GB parsed", flush=True)


def _tenfold_of(take: Recording, random: np.random.Generator) -> Iterator[dict[str, Any]]:
    """Each copy is warped in time and bent in its own way, or it would be recognised as a copy and dropped."""
    for _ in range(10):
        pace = np.repeat(np.exp(random.uniform(-0.5, 0.5, len(take) // 25 + 1)), 25)[: len(take)].cumsum()
        positions = sample_positions(take.positions, pace / pace[-1] * (len(take) - 1))
        positions = positions @ np.diag(random.uniform(0.9, 1.1, 3)).astype(np.float32)
        yield {"positions": positions, "joint_names": take.skeleton.names, "rate": take.rate}


def write_tenfold(data: Path, out: Path) -> None:
    random = np.random.default_rng(0)
    for number, take in enumerate(poseda.load(data / "h36m-expmap").recordings):
        (out / take.subject).mkdir(parents=True, exist_ok=True)
        for copy, arrays in enumerate(_tenfold_of(take, random), 10 * number + 1):
            np.savez(out / take.subject / f"{take.actions[0]}_{copy}.npz", **arrays)


def write_many_people(data: Path, out: Path) -> None:
    """UW-IOM with its labels, and 180 more people who are made from its twenty."""
    shutil.copytree(data / "uncut/uw-iom", out)
    random = np.random.default_rng(0)
    copies = (arrays for take in poseda.load(out).recordings for arrays in _tenfold_of(take, random))
    for number, arrays in enumerate(islice(copies, 180), 21):
        (out / f"S{number}").mkdir()
        np.savez(out / f"S{number}/recording_1.npz", **arrays)
        with (out / "manifest.csv").open("a") as manifest:
            manifest.write(f"S{number}/recording_1.npz,S{number},,,\n")


def default_runs(data: Path, releases: list[Release]) -> None:
    for folder, arguments in RUNS.items():
        for release in releases:
            release.run("info", data / folder)
            print("{}, {}: {:.1f} s, {:.2f} GB".format(folder, release.name, *release.train(data / folder, *arguments)))


def whole_lab(data: Path, releases: list[Release]) -> None:
    """Everyone at once from one person's labels, and then ten seconds of answers. Only this release can."""
    release = releases[0]
    answers = release.scratch / "answers.csv"
    answers.write_text("file,action,start,end\nS07/recording_1.npz,walking,0,10\n")
    labs = {20: data / "uncut/uw-iom", 200: apart(write_many_people, data, release.scratch / "many")}
    for people, folder in labs.items():
        release.run("info", folder)
        train = partial(release.train, folder, "--sources", "S02", "--protocol", "transductive")
        took = {"without adaptation": train("--method", "none"), "train": train()}
        updated = release.scratch / f"updated-{people}"
        took["update"] = release.run("update", release.scratch / "run", "--labels", answers, "--out", updated)
        for name, (seconds, gigabytes) in took.items():
            print(f"{people} people, {name}: {seconds:.1f} s, {gigabytes:.2f} GB", flush=True)


def beside_busy_programs(data: Path, releases: list[Release]) -> None:
    for release in releases:
        release.run("info", data / "h36m-expmap")
        for count in (0, 1, 4):
            with busy_programs(count):
                seconds, _ = release.train(data / "h36m-expmap", "--target", "S9", "--steps", 500)
            print(f"500 steps beside {count} busy programs, {release.name}: {seconds:.1f} s", flush=True)


def eight_hours(data: Path, releases: list[Release]) -> None:
    file = apart(write_eight_hours, data, releases[0].scratch / "shift.npz")
    for release in releases:
        for folder in ("uncut/uw-iom", "h36m-expmap"):
            release.train(data / folder, *RUNS[folder], "--steps", 300, "--method", "none")
            took = release.run("predict", release.scratch / "run", file, "--segments")
            print("  with a model of {}, {}: {:.1f} s, {:.2f} GB".format(folder, release.name, *took), flush=True)


def tenfold(data: Path, releases: list[Release]) -> None:
    folder = apart(write_tenfold, data, releases[0].scratch / "tenfold")
    for release in releases:
        for read in ("first read", "cached"):
            took = release.train(folder, "--target", "S9", "--steps", 100)
            print("Ten times Human3.6M, 100 steps, {}, {}: {:.1f} s, {:.2f} GB".format(read, release.name, *took))


PARTS = {
    "runs": default_runs,
    "lab": whole_lab,
    "busy": beside_busy_programs,
    "eight-hours": eight_hours,
    "tenfold": tenfold,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--release", type=Path)
    options = parser.parse_intermixed_args()
    engines = {"this release": ENGINE} | ({"the other": options.release} if options.release else {})
    with tempfile.TemporaryDirectory() as folder:
        releases = [Release(name, engine, Path(folder, name)) for name, engine in engines.items()]
        for release in releases:
            release.scratch.mkdir()
        for part in options.parts:
            PARTS[part](options.data, releases)


if __name__ == "__main__":
    main()
