import gc
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# Before numpy and torch load, and for every process that a test starts: the other cores belong to other workers.
os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))

import numpy as np
from filelock import FileLock

from poseda.cli import main
from poseda.config import RunConfig
from poseda.io.demo import demo_lab
from poseda.io.lab.load import load_lab
from poseda.runs.experiment import train
from tests.support import motion, wide_csv, write, write_lab

PACKED_DATA = Path(os.environ.get("POSEDA_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session", autouse=True)
def _own_folders(tmp_path_factory, common_folder):
    os.environ["POSEDA_CACHE"] = str(common_folder / "cache")
    os.environ["POSEDA_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="module", autouse=True)
def _spare_the_collector():
    """Each full collection would otherwise walk the million objects of the libraries loaded so far."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def common_folder(tmp_path_factory):
    """One for all of xdist's workers."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session")
def packed():
    if not (PACKED_DATA / "unpack.py").exists():
        pytest.skip("needs the real test data; see POSEDA_TEST_DATA in docs/development.md")
    return PACKED_DATA


@pytest.fixture(scope="session")
def real(packed, common_folder):
    """Three Human3.6M subjects, the Kinect datasets and the sample files, as users hold them."""
    folder, partial = common_folder / "real", common_folder / "unpacking"
    with FileLock(common_folder / "real.lock"):
        if not folder.exists():
            subprocess.run([sys.executable, packed / "unpack.py", partial, "S1", "S6", "S8"], check=True)
            partial.rename(folder)
    return folder


@pytest.fixture(scope="session")
def h36m(real):
    return load_lab(real / "h36m-expmap")


@pytest.fixture(scope="session")
def small():
    """Three synthetic actors doing three actions."""
    demo = demo_lab()
    wanted = [r for r in demo.of("S1", "S5", "S9") if r.actions[0] in ("walking", "waving", "squatting")]
    return replace(demo, recordings=tuple(wanted))


@pytest.fixture(scope="session")
def few(small):
    """With one source and one take of each action. On less, a tiny run's self-training declines to adapt."""
    return replace(small, recordings=(*small.of("S1")[::2], *small.of("S9")))


@pytest.fixture(scope="session")
def trained(small, tmp_path_factory):
    """A finished run. Tests must not change its folder."""
    return train(small, RunConfig("S9", steps=40, batch_size=32), tmp_path_factory.mktemp("trained") / "run")


@pytest.fixture(scope="session")
def stored_run():
    return Path(__file__).parent / "fixtures" / "format-1-run"


@pytest.fixture
def cli(capsys):
    """Runs a command, given as one text or as words, and checks its exit status."""

    def call(*words, status=0):
        capsys.readouterr()
        try:
            found = main(words[0].split() if len(words) == 1 else [str(word) for word in words])
        except SystemExit as stop:
            found = stop.code
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return call


@pytest.fixture(scope="session")
def first_desk(tmp_path_factory):
    """`lab` has labelled S1, S5 and S9, and `run` is adapted to its unlabelled P7: 8 s of walking, then 8 of waving."""
    folder = tmp_path_factory.mktemp("desk")
    write_lab(folder / "lab")
    for take in (0, 1):
        walk, wave = (motion(action, "S7", take, 200) for action in ("walking", "waving"))
        shift = np.concatenate([walk, wave + (walk[-1] - wave[0]).mean(axis=0) * [1, 1, 0]])
        write(folder / "lab" / "P7" / f"recording_{take + 1}.csv", wide_csv(shift))
    words = ["train", str(folder / "lab"), "--out", str(folder / "run")]
    assert main([*words, *"--target P7 --steps 60 --set batch_size=32 --set correct_steps=20".split()]) == 0
    return folder


@pytest.fixture
def desk(first_desk, tmp_path, monkeypatch):
    """A copy to work in, as the current folder."""
    shutil.copytree(first_desk, folder := tmp_path / "desk")
    summary = folder / "run" / "run.json"
    stored = json.loads(summary.read_text())
    summary.write_text(json.dumps({**stored, "data_location": str(folder / "lab")}))
    monkeypatch.chdir(folder)
    return folder
