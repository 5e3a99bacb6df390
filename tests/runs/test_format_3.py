"""What release 0.3 stored. It wrote the fixtures, from synthetic motion; never write them again."""

import json

import numpy as np

import poseda
from poseda.core.timeline import Interval, Origin


def test_a_labs_run_opens_whole_and_each_persons_model_predicts_what_it_did(stored_run):
    folder = stored_run.with_name("format-3-run")
    run, then = poseda.load_run(folder), np.load(folder.with_name("format-3-predictions.npz"))
    walking = poseda.load(folder.with_name("format-1-walking.npz")).only_recording()
    assert run.people == ("S1", "S5", "S9")
    assert run.summary.settings.items() >= json.loads((folder / "run.json").read_bytes())["settings"].items()
    for person in run.people:
        assert np.allclose(poseda.load_model(folder, person).predict(walking).probabilities, then[person], atol=1e-4)
    corrected = run.of("S9")
    waving = [recording.name for recording in corrected.recordings].index("S9/waving_1")
    assert corrected.timeline(waving).bout_at(1.5).action == "resting"
    assert "resting" not in poseda.load_model(folder, "S5").classes


def test_a_labs_tables_open_whole(stored_run):
    lab = poseda.load(stored_run.with_name("format-3-lab"))
    (recording,) = lab.of("P1")
    assert (lab.problems, lab.finished) == ((), {"P2"})
    assert recording.in_frames(recording.training_answers) == ((0, 5, "other"), (5, 15, "walk"), (15, 20, "other"))
    assert recording.checks == (Interval(1.0, 1.04, "walk", Origin.CHECK),)
    assert [(repetition.start, repetition.end) for repetition in recording.repetitions] == [(0.2, 0.4), (0.4, 0.6)]
