"""What release 0.2 stored. It wrote the fixtures, on the synthetic demo; never write them again."""

import csv
import json

import numpy as np

import poseda
from poseda.core.timeline import Interval
from poseda.io.demo import demo_lab
from poseda.report.study_tables import class_table, csv_rows, main_table
from poseda.runs import store
from poseda.runs.experiment import update
from poseda.runs.run import ADAPTED, CORRECTED, SOURCE_ONLY
from poseda.runs.study.design import read_study
from poseda.runs.study.results import Results
from poseda.runs.timelines import find_in, run_timelines
from tests.runs.helpers import answering, index_of
from tests.support import only, same_weights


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
    ((answer,),) = [answered.intervals(25) for answered in model.recogniser.spec.answered]
    assert run.timeline(run.targets[0]).bout_at(answer.middle).action == answer.action
    assert run.people == ("U2",) and run.of("u2").bouts == run.bouts
    history = json.loads((folder / "history.json").read_bytes())
    assert [list(point) for point in run.history] == history["points"]
    for result, by_recording in history["bouts"].items():
        for index, rows in by_recording.items():
            assert [list(row) for row in run.timeline(int(index), result).segments()] == rows


def test_a_run_finds_its_data_and_shows_what_it_stored_until_it_is_updated(stored_run, tmp_path):
    run = store.read_run(stored_run.with_name("format-2-run"))
    demo = demo_lab()
    lab = only(demo, *demo.of("U1", "U2"))
    assert lab.fingerprint != run.summary.data_fingerprint
    found = find_in(lab, run.recordings, run.summary.data_location)
    assert [item.name for item in found] == [item.name for item in run.recordings]
    ((reference, timeline), *_) = run_timelines(run, lab)
    if reference.digest == found[run.targets[0]].digest:
        # The demo's last digits, and so its digests, differ between processors.
        assert timeline.bouts == run.timeline(run.targets[0]).bouts
    updated = update(run.folder, tmp_path / "run", lab=answering(lab, {reference.name: [Interval(1, 3, "new")]}))
    assert same_weights(updated.model(ADAPTED), run.model(ADAPTED)) and updated.summary.final.frame_accuracy
    assert updated.timeline(index_of(updated, reference.name)).bout_at(2).action == "new"


def test_a_study_opens_whole(stored_run):
    folder = stored_run.with_name("format-2-study")
    results = Results.read(read_study(folder), folder)
    for name, table in (("table.csv", main_table(results)), ("classes.csv", class_table(results))):
        stored = list(csv.reader((folder / name).read_text(encoding="utf-8").splitlines()))
        assert [list(map(str, row[:-1])) for row in csv_rows(table)] == [row[:-1] for row in stored]
