"""Real processes, and a Dask cluster on the loopback address."""

import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil
import pytest
from distributed import LocalCluster
from filelock import FileLock

from poseda import catalog
from poseda.errors import PosedaError
from poseda.io.lab.load import open_lab
from poseda.runs.store import is_run, read_run
from poseda.runs.study import runner
from poseda.runs.study.design import design_study, grid, run_folder
from poseda.runs.study.runner import Task, run_cell, run_study
from tests.studies import PLUGIN, TINY, forget_plugins_afterwards
from tests.support import same_weights, write, write_lab

# Each step of it says which process it is in, and waits while the file `hold` is there.
HELD = """
import os, pathlib, time

HERE = pathlib.Path(__file__).parent


@poseda.method("held")
class Held(poseda.Method):
    def losses(self, step, random):
        (HERE / f"{os.getpid()}.pid").touch()
        if (HERE / "hold").exists():
            time.sleep(600)
        if (HERE / "die").exists():
            (HERE / "die").unlink()
            os._exit(9)
        return super().losses(step, random)
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return open_lab(write_lab(tmp_path_factory.mktemp("lab")))


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    forget_plugins_afterwards(monkeypatch)
    catalog.load_plugin(file := write(tmp_path / "mine.py", PLUGIN + HELD))
    return file


@pytest.fixture
def cluster():
    with LocalCluster(n_workers=0, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None) as own:
        yield own


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def held_study(lab, targets="S9", **settings):
    return design_study(lab, grid({"method": ["held"]}), targets, "0", {**TINY, "backbone": "flat", **settings})


def test_a_worker_dies_with_its_killed_parent_even_within_a_step(lab, plugin, tmp_path):
    (tmp_path / "hold").touch()
    words = ["--plugin", plugin, "study", lab.location, "--methods", "held", "--backbones", "flat", "--targets", "S9"]
    words += ["--steps", "2", "--workers", "1", "--out", tmp_path / "out"]
    parent = subprocess.Popen([sys.executable, "-m", "poseda", *words], stderr=subprocess.DEVNULL)
    children = []
    try:
        worker = int(until(lambda: next(tmp_path.glob("*.pid"), None)).stem)
        children = psutil.Process(parent.pid).children(recursive=True)
        assert worker in [child.pid for child in children]
        parent.kill()
        until(lambda: all(map(has_ended, children)), 30)
    finally:
        parent.kill()
        parent.wait()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()


def test_a_dead_worker_fails_only_its_cell_and_stopping_waits_for_no_step(lab, plugin, tmp_path):
    study, ended = held_study(lab, "S1,S5,S9"), []
    (tmp_path / "die").touch()

    def on_cell(cell, failure):
        ended.append(failure)
        if len(ended) == 2:
            for file in tmp_path.glob("*.pid"):
                file.unlink()
            (tmp_path / "hold").touch()

    failures = run_study(study, tmp_path / "out", on_cell, lambda: len(ended) == 2 and any(tmp_path.glob("*.pid")), 1)
    assert list(failures) == [study.cells[0].name] and "its worker died" in ended[0] and ended[1:] == [None]
    assert not psutil.pid_exists(int(next(tmp_path.glob("*.pid")).stem))
    (tmp_path / "hold").unlink()
    assert [run_cell(Task(study, cell, tmp_path / "out", ())) for cell in study.cells] == [None] * 3


def test_a_run_that_another_study_is_doing_is_waited_for(lab, plugin, tmp_path):
    study = held_study(lab)
    task, asked = Task(study, study.cells[0], tmp_path, ()), iter([False, True])
    with FileLock(tmp_path / "runs" / ".locks" / task.cell.name):
        assert run_cell(task, lambda: next(asked)) == "stopped"
    assert [entry.name for entry in (tmp_path / "runs").iterdir()] == [".locks"]


def test_dask_runs_a_plugin_as_locally_though_a_worker_dies_and_none_is_left(lab, plugin, cluster, tmp_path):
    study, told, workers = held_study(lab, "S1,S9", width=5), [], []
    options = ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]

    def start_a_worker_when_told(sentence):
        told.append(sentence)
        if "has no workers" in sentence:
            words = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, *options]
            workers.append(subprocess.Popen(words, stderr=subprocess.DEVNULL))

    (tmp_path / "die").touch()
    try:
        out, address = tmp_path / "cluster", cluster.scheduler_address
        assert run_study(study, out, scheduler=address, tell=start_a_worker_when_told) == {}
        assert len(workers) == 2 and workers[0].wait() == 9 and "has joined" in told[1]
        for cell in study.cells:
            assert run_cell(Task(study, cell, tmp_path / "here", ())) is None
            assert same_weights(*(read_run(run_folder(place, cell)) for place in (out, tmp_path / "here")))

        # A study that is stopped leaves the cluster's worker free for the next.
        endless, short = held_study(lab, steps=10**6), held_study(lab, steps=2)
        run_study(endless, out, should_stop=lambda: any(out.glob("runs/*.unfinished")), scheduler=address)
        deadline = time.monotonic() + 60
        run_study(short, out, should_stop=lambda: time.monotonic() > deadline, scheduler=address)
        assert is_run(run_folder(out, short.cells[0]))
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()


def test_a_lost_scheduler_is_named(lab, plugin, cluster, tmp_path, monkeypatch):
    address, closing = cluster.scheduler_address, threading.Thread(target=cluster.close)
    monkeypatch.setattr(runner, "_CONNECT_SECONDS", 2)
    with pytest.raises(PosedaError, match=f"scheduler at {address} was lost. Finished runs are kept"):
        run_study(held_study(lab), tmp_path / "out", scheduler=address, tell=lambda _: closing.start())
    closing.join()
    with pytest.raises(PosedaError, match="No Dask scheduler answers"):
        run_study(held_study(lab), tmp_path / "out", scheduler=address)
