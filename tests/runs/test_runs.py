import errno
import json
import os
import re
import shutil

import numpy as np
import pytest

from poseda import load_model
from poseda.errors import PosedaError, RunError, TrainingError
from poseda.learn.methods.selftrain import SourceTraining
from poseda.runs import store
from poseda.runs.experiment import train
from tests.support import same_weights, tiny, write


@pytest.fixture
def copied(trained, tmp_path):
    return shutil.copytree(trained.folder, tmp_path / "run")


def test_a_run_reopens_as_it_was(trained):
    run = store.read_run(trained.folder)
    assert vars(run.summary) == vars(trained.summary)
    for name in ("history", "recordings", "bouts", "files"):
        assert getattr(run, name) == getattr(trained, name)
    np.testing.assert_equal(vars(run.windows), vars(trained.windows))
    assert len(list(run.folder.iterdir())) == 5


def test_a_runs_timelines_are_what_its_models_predict(trained, small):
    recording = small.recordings[-1]
    index = [item.name for item in trained.recordings].index(recording.name)
    for result in trained.summary.results:
        stored, now = trained.timeline(index, result), load_model(trained.model_file(result)).predict(recording)
        assert stored.bouts == now.bouts and np.allclose(stored.probabilities, now.probabilities, atol=1e-6)


def test_an_existing_folder_is_never_overwritten_but_clutter_does_not_take_one(trained, few, tmp_path):
    notes = write(tmp_path / "run.unfinished" / "notes.txt", "mine")
    for out in (trained.folder, tmp_path / "run"):
        with pytest.raises(RunError, match="already exists"):
            train(few, tiny(), out)
    assert store.read_summary(trained.folder).settings["steps"] == 40 and notes.exists()
    assert store.is_run(train(few, tiny(method="none"), write(tmp_path / "new" / ".DS_Store", "").parent).folder)


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_stops_nothing(few, tmp_path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    assert store.is_run(train(few, tiny(method="none"), tmp_path / "run").folder)


@pytest.mark.parametrize("where", ["experiment.make_plan", "scoring.outputs_of", "store.save"])
def test_running_out_of_memory_anywhere_gets_a_plain_message(few, tmp_path, monkeypatch, where):
    monkeypatch.setattr(f"poseda.runs.{where}", lambda *_: np.empty(1 << 55))
    with pytest.raises(TrainingError, match="Memory ran out"):
        train(few, tiny(method="none"), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_full_disk_leaves_no_half_run_and_training_can_go_on(few, tmp_path, monkeypatch):
    writes = []

    def fill_up(descriptor):
        writes.append(descriptor)
        if len(writes) > 4:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patched:
        patched.setattr(os, "fsync", fill_up)
        with pytest.raises(PosedaError, match="No space left"):
            train(few, tiny(), tmp_path / "run")
    assert not (tmp_path / "run").exists()
    assert same_weights(train(few, tiny(), tmp_path / "run"), train(few, tiny(), tmp_path / "whole"))


@pytest.mark.parametrize(
    ("trouble", "advice"),
    [
        (lambda model: model.head.weight.new_empty(1 << 50), "batch size"),
        (lambda model: model.head.weight.sum() * np.nan, "learning rate"),
    ],
    ids=["memory", "nan"],
)
def test_trouble_ends_the_run_with_advice(few, tmp_path, monkeypatch, trouble, advice):
    monkeypatch.setattr(SourceTraining, "losses", lambda self, step, random: {"classification": trouble(self.model)})
    with pytest.raises(TrainingError, match=advice):
        train(few, tiny(), tmp_path / "run")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["run.json", "history.json", "model.safetensors", "windows.safetensors"])
@pytest.mark.parametrize("missing", [False, True])
def test_a_damaged_run_is_refused_by_name(copied, name, missing):
    file = copied / name
    file.write_bytes(file.read_bytes()[:-8] + bytes(8))
    if missing:
        file.unlink()
    with pytest.raises(RunError, match=name):
        store.read_run(copied)


@pytest.mark.parametrize(
    "change",
    [
        {"format": "2"},
        {"format": 0},
        {"results": {}},
        {"results": {"source only": {}, "../x": {}}},
        {"settings": {}},
        {"window": 3},
        {"classes": ["one"]},
        {"people": ["S1"]},
        {"shared_models": {"source only": "../model.safetensors"}},
    ],
)
def test_an_edited_summary_is_called_damaged(copied, change):
    file = copied / "run.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(RunError, match=r"run\.json is damaged"):
        store.read_run(copied)


@pytest.mark.parametrize("kept", [0, 5, 300, -8])
def test_a_cut_off_checkpoint_is_refused_by_name(trained, tmp_path, kept):
    with pytest.raises(RunError, match=r"cut\.safetensors is damaged"):
        load_model(write(tmp_path / "cut.safetensors", trained.model_file().read_bytes()[:kept]))


def test_newer_formats_are_refused(trained, copied, tmp_path):
    file = copied / "run.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 4}))
    newer = re.sub(rb'(format\\": )\d', rb"\g<1>9", trained.model_file().read_bytes())
    for path in (copied, write(tmp_path / "new.safetensors", newer)):
        with pytest.raises(RunError, match="newer poseda"):
            load_model(path)
