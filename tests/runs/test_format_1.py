"""What release 0.1 stored. It wrote the fixtures, on the synthetic demo; never write them again."""

import json
import shutil

import numpy as np
import pytest

import poseda
from poseda.config import RunConfig
from poseda.core.timeline import Interval
from poseda.errors import RunError
from poseda.io.demo import demo_lab
from poseda.runs import store
from poseda.runs.experiment import train, update
from poseda.runs.run import ADAPTED, CORRECTED, SOURCE_ONLY
from tests.runs.helpers import answering, contents, network
from tests.support import only, same_weights, tiny, unlabelled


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
    data = only(demo, takes[0].with_answers([Interval(0, 8, "strolling")]), *takes[1:])
    config = tiny(target="S8", adapt_steps=3, correct_steps=30)
    run = train(data, config, tmp_path / "run", saved_model=stored_run / "model.safetensors")
    models = {name: poseda.load_model(run.model_file(name)) for name in (SOURCE_ONLY, ADAPTED, CORRECTED)}
    assert same_weights(models[SOURCE_ONLY].recogniser, network(stored_run))
    assert not same_weights(run.model(SOURCE_ONLY), run.model(ADAPTED))
    assert models[CORRECTED].predict(takes[0].excerpt(0, 150)).budget()[0].action == "strolling"


def test_a_run_is_updated_with_answers_and_scored_only_where_it_held_out(stored_run, tmp_path):
    demo = demo_lab()
    takes = [item for item in demo.of("S9") if item.actions[0] in ("walking", "waving")]
    lab = answering(only(demo, *demo.of("S1")[:4], *takes), {"S9/waving_1": [Interval(0, 4, "waving")]})
    run = update(stored_run, tmp_path / "run", lab=lab)
    assert run.summary.kept == CORRECTED and same_weights(run.model(ADAPTED), network(stored_run))
    scored = {run.recordings[index].name for index in run.windows.recording[run.windows.scored]}
    assert scored == {"S9/walking_2", "S9/waving_2"}


@pytest.mark.parametrize("name", ["format-1-cut.unfinished", "format-2-cut.unfinished"])
def test_an_interrupted_run_is_trained_again_with_its_settings_and_kept_whole(stored_run, few, tmp_path, name):
    workspace = shutil.copytree(stored_run.with_name(name), tmp_path / "run.unfinished")
    before, request = contents(workspace), store.read_request(workspace)
    assert (request.data_location, request.settings["target"], request.settings["steps"]) == ("demo", "S9", 6)
    run = train(few, RunConfig(**request.settings | {"sources": []}), tmp_path / "run")
    assert run.summary.value("backbone") == request.settings["backbone"]
    assert "an older poseda" in run.summary.notes[0] and contents(tmp_path / "run-earlier-1.unfinished") == before


def test_a_damaged_run_is_refused_by_name(stored_run, tmp_path):
    file = shutil.copytree(stored_run, tmp_path / "run") / "baseline.safetensors"
    file.write_bytes(file.read_bytes()[:-8] + bytes(8))
    with pytest.raises(RunError, match=r"baseline\.safetensors"):
        store.read_run(tmp_path / "run")
