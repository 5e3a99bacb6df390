"""Interrupted runs go on to the same weights, and nothing stale is ever reused."""

import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from poseda.catalog import METHODS
from poseda.core.timeline import Interval
from poseda.errors import Cancelled, Interrupted, RunError
from poseda.io.lab.load import load_lab
from poseda.learn import loop
from poseda.learn.curves import SOURCE_STAGE
from poseda.learn.events import Monitor
from poseda.runs import store
from poseda.runs.experiment import train
from poseda.runs.run import SOURCE_ONLY
from tests.support import NAMES, only, relabelled, same_weights, tiny, with_target, write, write_lab


class EndsAt(Monitor):
    def __init__(self, step=None, ending=None):
        self.step, self.ending, self.steps, self.stages = step, ending, [], set()

    def progress(self, progress):
        self.steps.append(progress.done)
        self.stages.add(progress.stage)
        if self.ending and progress.done == self.step:
            raise self.ending

    def should_stop(self):
        return not self.ending and self.steps[-1] == self.step


@pytest.fixture
def interrupt(monkeypatch):
    def interrupted(dataset, config, out, step, **given):
        with monkeypatch.context() as patched, pytest.raises(Interrupted):
            patched.setattr(loop, "SNAPSHOT_SECONDS", 0)
            patched.setattr(loop, "_SNAPSHOT_SPACING", 0)
            train(dataset, config, out, EndsAt(step, Interrupted), **given)

    return interrupted


@pytest.fixture(scope="module")
def few(small):
    return only(small, *small.of("S1")[::2], *small.of("S9")[:4])


def assert_resumes(interrupt, dataset, config, folder, step, **given):
    whole = train(dataset, config, folder / "whole", **given)
    interrupt(dataset, config, folder / "run", step, **given)
    resumed = train(dataset, config, folder / "run", watcher := EndsAt(), **given)
    assert watcher.steps[1] == step + 1 and same_weights(whole, resumed) and resumed.history == whole.history


def assert_begins_again(dataset, config, out, **given):
    """Leaves the interrupted run as it found it."""
    aside = out.with_name(f"{out.name}-earlier-1.unfinished")
    with pytest.raises(Cancelled):
        train(dataset, config, out, EndsAt(0, Cancelled), **given)
    assert list(aside.rglob("*.snapshot"))
    aside.rename(store.workspace_of(out))


@pytest.mark.parametrize(
    ("settings", "step"),
    [
        *(({"method": name}, 5) for name in METHODS if name not in ("none", "coral", "drcn-both")),
        ({"backbone": "stsgcn", "graph_layers": 1, "window_seconds": 0.4, "shuffle_joints": True}, 2),
        ({"backbone": "dilated"}, 5),
    ],
    ids=str,
)
def test_an_interrupted_run_resumes_to_the_same_weights(few, tmp_path, interrupt, settings, step):
    assert_resumes(interrupt, few, tiny(steps=3, adapt_steps=5, **settings), tmp_path, step)


@pytest.mark.parametrize("method", ["selftrain", "adabn"])
def test_an_interrupted_correction_resumes_to_the_same_weights(few, tmp_path, interrupt, method):
    data = with_target(few, lambda recording: recording.with_answers([Interval(0, 2.4, "new")]))
    assert_resumes(interrupt, data, tiny(method=method, steps=3, adapt_steps=2, correct_steps=4), tmp_path, 7)


def test_an_interrupted_adaptation_resumes_but_not_from_another_checkpoint(trained, few, tmp_path, interrupt):
    checkpoint = shutil.copyfile(trained.model_file(SOURCE_ONLY), tmp_path / "lab.safetensors")
    assert_resumes(interrupt, few, tiny(adapt_steps=5), tmp_path, 3, saved_model=checkpoint)
    interrupt(few, tiny(), tmp_path / "stale", 1, saved_model=checkpoint)
    shutil.copyfile(trained.model_file(), checkpoint)
    assert_begins_again(few, tiny(), tmp_path / "stale", saved_model=checkpoint)


def test_a_killed_process_resumes_to_the_same_weights(tmp_path):
    settings, out = {"steps": 4, "adapt_steps": 30, "method": "grl"}, tmp_path / "run"
    dataset = load_lab(lab := write_lab(tmp_path / "lab", ("S1", "S9")))
    script = (
        "import pathlib, sys, time, poseda; from poseda.learn import loop, events; from tests.support import tiny;"
        "from poseda.runs.experiment import train; loop.SNAPSHOT_SECONDS = loop._SNAPSHOT_SPACING = 0;"
        "events.Monitor.progress = lambda self, progress: time.sleep(0.1 * (progress.done > 6));"
        f"train(poseda.load(sys.argv[2]), tiny(**{settings}), pathlib.Path(sys.argv[1]))"
    )
    with subprocess.Popen([sys.executable, "-c", script, out, lab], cwd=Path(__file__).parents[2]) as process:
        while not list(store.workspace_of(out).glob("adapted/*both domains.snapshot")):
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    assert not out.exists()
    resumed = train(dataset, tiny(**settings), out, watcher := EndsAt())
    assert watcher.steps[1] > 5 and same_weights(resumed, train(dataset, tiny(**settings), tmp_path / "whole"))


def test_nothing_resumes_after_the_settings_or_the_data_changed(few, tmp_path, interrupt):
    interrupt(few, tiny(), tmp_path / "run", 2)
    swapped = with_target(few, lambda item: replace(item, name=item.name[:-1] + "21"[item.name.endswith("2")]))
    for dataset, config in (
        (few, tiny(seed=1)),
        (only(few, *few.recordings[:-1]), tiny()),
        (only(few, relabelled(few.recordings[0]), *few.recordings[1:]), tiny()),
        (with_target(few, lambda recording: recording.with_answers([Interval(0, 2.4, "waving")])), tiny()),
        (swapped, tiny()),
    ):
        assert_begins_again(dataset, config, tmp_path / "run")


def test_training_again_after_a_change_keeps_the_interrupted_run_which_still_resumes(few, tmp_path, interrupt):
    for seed in (0, 1):
        interrupt(few, tiny(method="none", seed=seed), tmp_path / "run", 2)
    run = train(few, tiny(method="none", seed=2), tmp_path / "run")
    assert "kept in run-earlier-2.unfinished" in run.summary.notes[0]
    train(few, tiny(method="none"), tmp_path / "run-earlier-1", watcher := EndsAt())
    assert watcher.steps[1] == 3
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run", "run-earlier-1", "run-earlier-2.unfinished"]


def test_a_crash_that_saved_nothing_leaves_nothing_in_the_way(few, tmp_path):
    with pytest.raises(ZeroDivisionError):
        train(few, tiny(), tmp_path / "run", EndsAt(1, ZeroDivisionError))
    train(few, tiny(method="none"), tmp_path / "run")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_a_run_in_training_is_neither_joined_nor_moved(few, tmp_path):
    def intrude(progress):
        if progress.done in (1, 2):
            with pytest.raises(RunError, match="is in training now"):
                train(few, tiny(method="none", seed=seeds.pop()), tmp_path / "run")

    monitor, seeds = Monitor(), [0, 1]
    monitor.progress = intrude
    assert store.is_run(train(few, tiny(method="none"), tmp_path / "run", monitor).folder) and not seeds


LEFT_FOR_RIGHT = [name.replace("left", "#").replace("right", "left").replace("#", "right") for name in NAMES]


@pytest.mark.parametrize("change", [{"joints": LEFT_FOR_RIGHT}, {"rate": 50}, {"up": "-z"}], ids=list)
def test_nothing_resumes_and_no_source_is_shared_after_the_import_settings_changed(tmp_path, interrupt, change):
    lab, config = write_lab(tmp_path / "lab", ("S1", "S9")), tiny(method="none", steps=3)
    interrupt(load_lab(lab), config, tmp_path / "run", 2)
    train(load_lab(lab), config, tmp_path / "first", shared=tmp_path / "shared")
    write(lab / "poseda-import.json", json.dumps({"format": 1, "types": {".csv": change}}))
    assert_begins_again(load_lab(lab), config, tmp_path / "run")
    train(load_lab(lab), config, tmp_path / "second", watcher := EndsAt(), shared=tmp_path / "shared")
    assert SOURCE_STAGE in watcher.stages


def test_a_shared_source_model_is_trained_once_and_changes_no_result(few, tmp_path):
    train(few, tiny(method="adabn"), tmp_path / "first", shared=tmp_path / "shared")
    second = train(few, tiny(), tmp_path / "second", watcher := EndsAt(), shared=tmp_path / "shared")
    alone = train(few, tiny(), tmp_path / "alone")
    assert SOURCE_STAGE not in watcher.stages and same_weights(second, alone) and second.history == alone.history


def test_stop_keeps_and_cancel_discards(few, tmp_path):
    stopped = train(few, tiny(refit=True), tmp_path / "stopped", EndsAt(3))
    assert stopped.summary.stopped_early and max(point.step for point in stopped.history) == 3
    assert list(stopped.summary.results) == [SOURCE_ONLY] and not any("refit" in own for own in stopped.summary.notes)
    with pytest.raises(Cancelled):
        train(few, tiny(), tmp_path / "cancelled", EndsAt(3, Cancelled))
    assert [path.name for path in tmp_path.iterdir()] == ["stopped"]
