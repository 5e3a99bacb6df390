"""What release 0.2 stored. It wrote the fixtures, on the synthetic demo; never write them again."""

import json

import numpy as np

import poseda
from poseda.runs import store
from poseda.runs.summary import ADAPTED, CORRECTED, SOURCE_ONLY


def test_a_run_opens_whole_and_its_models_predict_what_they_did(stored_run):
    folder = stored_run.with_name("format-2-run")
    run, stored = store.read_run(folder), json.loads((folder / "run.json").read_bytes())
    walking = poseda.load(folder.with_name("format-1-walking.npz")).only_recording()
    then = np.load(folder.with_name("format-2-predictions.npz"))
    assert list(run.summary.results) == [SOURCE_ONLY, ADAPTED, CORRECTED] and run.summary.settings == stored["settings"]
    for result, scores in run.summary.results.items():
        model = poseda.load_model(run.model_file(result))
        assert np.allclose(model.predict(walking).probabilities, then[result], atol=1e-4)
        assert json.loads(json.dumps(vars(scores))).items() >= stored["results"][result].items()
    ((answer,),) = [answered.answers for answered in model.spec.answered]
    assert run.timeline(run.targets[0]).bout_at((answer.start + answer.end) / 2 / 25).action == answer.action
