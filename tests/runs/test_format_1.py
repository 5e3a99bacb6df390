"""What release 0.1 stored. It wrote the fixtures, on the synthetic demo; never write them again."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import poseda
from poseda.config import RunConfig
from poseda.core.timeline import Interval
from poseda.errors import RunError
from poseda.io.demo import demo_lab
from poseda.learn.events import Monitor
from poseda.runs import format_1, store
from poseda.runs.experiment import train
from poseda.runs.summary import ADAPTED, CORRECTED, SOURCE_ONLY
from tests.support import named, only, same_weights, tiny, unlabelled


@pytest.fixture(scope="module")
def walking(stored_run):
    return poseda.load(stored_run.with_name("format-1-walking.npz")).only_recording()


def test_a_run_opens_whole_and_its_models_predict_what_they_did(stored_run, walking):
    run, stored = store.read_run(stored_run), json.loads((stored_run / "run.json").read_bytes())
    index = [item.name for item in run.recordings].index("S9/walking_2")
    for result, key in ((SOURCE_ONLY, "baseline"), (ADAPTED, "adapted")):
        now, then = poseda.load_model(run.model_file(result)).predict(walking), run.timeline(index, result)
        assert np.allclose(now.probabilities, then.probabilities, atol=1e-4) and np.allclose(now.start, then.start)
        assert json.loads(json.dumps(vars(run.summary.results[result]))).items() >= stored[key].items()
    assert run.summary.settings == stored["config"] and run.summary.synthetic and len(run.targets) == 16
    assert len(run.history) == len(json.loads((stored_run / "history.json").read_bytes())["points"])
    assert run.timeline(index).budget()[0].action == "walking"


@pytest.mark.parametrize(
    ("model", "key", "frames"), [("paper", "paper", 400), ("clips", "clips", 400), ("clips", "clip", 90)]
)
def test_stsgcn_checkpoints_with_the_paper_input_or_whole_clips_predict_what_they_did(
    stored_run, walking, model, key, frames
):
    timeline = poseda.load_model(stored_run.with_name(f"format-1-{model}.safetensors")).predict(
        walking.excerpt(0, frames)
    )
    then = np.load(stored_run.with_name("format-1-predictions.npz"))[key]
    np.testing.assert_allclose(np.column_stack([timeline.start, timeline.end, timeline.probabilities]), then, atol=2e-3)


def test_a_checkpoint_saved_again_predicts_the_same(stored_run, walking, tmp_path):
    model = poseda.load_model(stored_run)
    model.save(tmp_path / "again.safetensors")
    again, first = poseda.load_model(tmp_path / "again.safetensors").predict(walking), model.predict(walking)
    assert np.array_equal(again.probabilities, first.probabilities) and again.bouts == first.bouts


def test_a_checkpoint_is_adapted_and_corrected(stored_run, tmp_path):
    demo = demo_lab()
    takes = [unlabelled(item) for item in demo.of("S8") if item.actions[0] in ("walking", "waving")]
    data = only(demo, replace(takes[0], answers=(Interval(0, 200, "strolling"),)), *takes[1:])
    config = tiny(target="S8", adapt_steps=3, correct_steps=30)
    run = train(data, config, tmp_path / "run", saved_model=stored_run / "model.safetensors")
    models = {name: poseda.load_model(run.model_file(name)) for name in (SOURCE_ONLY, ADAPTED, CORRECTED)}
    assert same_weights(models[SOURCE_ONLY], poseda.load_model(stored_run))
    assert not same_weights(models[SOURCE_ONLY], models[ADAPTED])
    assert models[CORRECTED].predict(takes[0].excerpt(0, 150)).budget()[0].action == "strolling"


def test_a_run_is_updated_with_answers(stored_run, tmp_path):
    demo, settings = demo_lab(), store.read_summary(stored_run).settings
    answered = replace(named(demo.recordings, "S9/waving_1").without_labels(), answers=(Interval(0, 100, "waving"),))
    config = RunConfig(**settings | {"sources": [], "correct_steps": 2, "batch_size": 8})
    run = train(only(demo, *demo.of("S1")[:4], answered), config, tmp_path / "run", earlier_run=stored_run)
    assert run.summary.kept == CORRECTED
    assert same_weights(poseda.load_model(run.model_file(ADAPTED)), poseda.load_model(stored_run))


@pytest.fixture
def interrupted(stored_run, small, tmp_path):
    """Cut off after 6 steps of source training and 3 of MMD's 6. Returns its settings."""
    file = (
        shutil.copytree(stored_run.with_name("format-1-cut.unfinished"), tmp_path / "run.unfinished") / "request.json"
    )
    # The demo's last digits, and so its fingerprint, differ between processors.
    stored = json.loads(file.read_bytes()) | {"data_fingerprint": format_1.fingerprint_of(small.recordings)}
    file.write_text(json.dumps(stored))
    return store.read_request(file.parent).settings


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize(("recordings", "first_step", "said"), [(18, 10, "went on"), (17, 1, "began again")])
def test_an_interrupted_run_goes_on_if_its_data_is_the_same_and_is_kept(
    interrupted, small, tmp_path, recordings, first_step, said
):
    before, monitor, steps = contents(tmp_path / "run.unfinished"), Monitor(), []
    monitor.progress = lambda progress: steps.append(progress.done)
    run = train(only(small, *small.recordings[:recordings]), RunConfig(**interrupted), tmp_path / "run", monitor)
    assert [point.step for point in run.history if point.name == "classification"] == list(range(1, 13))
    assert (
        steps[1] == first_step and said in run.summary.notes[0] and contents(tmp_path / "run.unfinished-0.1") == before
    )


def test_an_interrupted_run_with_other_settings_is_kept_whole(interrupted, small, tmp_path):
    before = contents(tmp_path / "run.unfinished")
    run = train(small, RunConfig(**interrupted | {"method": "none"}), tmp_path / "run")
    assert "other settings" in run.summary.notes[0] and contents(tmp_path / "run-earlier-1.unfinished") == before


def test_a_damaged_run_is_refused_by_name(stored_run, tmp_path):
    file = shutil.copytree(stored_run, tmp_path / "run") / "baseline.safetensors"
    file.write_bytes(file.read_bytes()[:-8] + bytes(8))
    with pytest.raises(RunError, match=r"baseline\.safetensors"):
        store.read_run(tmp_path / "run")
