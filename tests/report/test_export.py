import csv
import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest

from poseda import load_model
from poseda.catalog import BACKBONES
from poseda.core.timeline import Interval, Timeline
from poseda.errors import PosedaError
from poseda.io.lab.contents import is_manifest
from poseda.learn.backbones import resnet
from poseda.report import export_run, onnx_model, tables
from poseda.runs.experiment import train
from poseda.runs.run import RecordingRef
from poseda.runs.store import read_run
from tests.support import tiny

RUN_TABLES = ("predictions", "segments", "budget", "embeddings")


def exported(run, folder, table, **options):
    export_run(run, folder / f"{table}.csv", table, **options)
    return list(csv.DictReader((folder / f"{table}.csv").read_text(encoding="utf-8").splitlines()))


# An export takes seconds. The default network's is checked with the examples of docs/python.md.
@pytest.mark.parametrize("backbone", [name for name in BACKBONES if name != "dilated"])
def test_onnx_takes_raw_windows_and_gives_the_runs_probabilities(small, tmp_path, monkeypatch, backbone):
    # Every kind of block is still there, and the export takes a third of the time.
    monkeypatch.setattr(resnet, "_STAGES", ((64, 2), (128, 1), (256, 1), (512, 1)))
    settings = {"resnet50": {"preset": "paper", "shuffle_joints": True}, "stsgcn": {"graph_layers": 1}}.get(
        backbone, {}
    )
    data = replace(small, recordings=tuple(item.excerpt(0, 150) for item in small.recordings[::2]))
    run = train(data, tiny(backbone=backbone, method="none", protocol="transductive", **settings), tmp_path / "run")
    export_run(run.folder, tmp_path / "model.onnx")
    session, recording = onnxruntime.InferenceSession(tmp_path / "model.onnx"), data.recordings[-1]
    expected = run.timeline([item.name for item in run.recordings].index(recording.name)).probabilities
    windows = load_model(run.folder).windows(recording)
    for count in (1, len(windows)):
        assert np.abs(session.run(None, {"positions": windows[:count]})[0] - expected[:count]).max() < 1e-4
    assert np.ptp(expected, axis=0).max() > 1e-3
    facts = {name: json.loads(text) for name, text in session.get_modelmeta().custom_metadata_map.items()}
    assert facts["space"] == "metres"
    assert facts["classes"] == small.actions and facts["window_frames"] == windows.shape[1]
    assert b"preprocess.py" not in (tmp_path / "model.onnx").read_bytes()
    assert facts["weights"] == onnx_model.weights_digest(load_model(run.folder).recogniser)


def test_onnx_replaces_another_model_only_if_asked(cli, desk, monkeypatch):
    def save_only_the_digest(model, path):
        onnx.helper.set_model_props(empty := onnx.ModelProto(), {"weights": f'"{onnx_model.weights_digest(model)}"'})
        onnx.save(empty, path)

    # A real export takes seconds.
    monkeypatch.setattr(onnx_model, "save_onnx", save_only_the_digest)
    for _ in range(2):
        cli("export run/baseline.safetensors --out model.onnx")
    before, other = (desk / "model.onnx").read_bytes(), load_model("run")
    other.recogniser.head.bias.data += 1
    with pytest.raises(PosedaError, match="another model"):
        other.save("model.onnx")
    assert (desk / "model.onnx").read_bytes() == before
    other.save("model.onnx", replace=True)
    assert "another model" in cli("export run/baseline.safetensors --out model.onnx", status=1).err
    cli("export run/baseline.safetensors --out model.onnx --replace")
    assert (desk / "model.onnx").read_bytes() == before


def test_a_checkpoint_stands_alone(trained, small, tmp_path):
    export_run(trained.folder, tmp_path / "model.safetensors")
    model = load_model(tmp_path / "model.safetensors")
    assert model.recogniser.spec.body.skeleton == small.recordings[0].skeleton and model.recogniser.spec.synthetic
    assert set(model.predict(small.of("S9")[1]).actions) == {"walking"}


def test_users_text_stays_text(small, tmp_path):
    names = {"walking": "=1+1", "waving": "<b>wave</b>", "squatting": 'ça, "va"'}
    renamed = [r.with_segments([(0, len(r), names[r.actions[0]])]) for r in small.recordings]
    run = train(replace(small, recordings=tuple(renamed)), tiny(), tmp_path / "run")
    export_run(run.folder, tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;wave" in report and "<b>" not in report and "Synthetic demo" in report
    export_run(run.folder, tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(encoding="utf-8") as stream:
        scored = [row for row in csv.DictReader(stream) if row["role"] == "scored"]
    assert {row["true"] for row in scored} == {"'=1+1", "<b>wave</b>", 'ça, "va"'}
    assert np.mean([row["true"] == row["action"] for row in scored]) == run.summary.final.accuracy


def test_embeddings_are_those_of_the_result_that_is_asked_for(trained, tmp_path):
    for asked, result in (("", "adapted"), ("source only", "source only")):
        rows = exported(trained.folder, tmp_path, "embeddings", result=asked)
        last = f"e{trained.windows.embeddings[result].shape[1] - 1}"
        expected = np.sort(trained.windows.embeddings[result][:, -1])
        assert np.allclose(sorted(float(row[last]) for row in rows), expected, atol=1e-5)
    assert rows[0]["conditions"].endswith("source only model")
    with pytest.raises(PosedaError, match=r"no result 'refit'\. It has: source only, adapted"):
        exported(trained.folder, tmp_path, "embeddings", result="refit")


def test_a_runs_segments_and_budget_are_those_that_its_model_predicts(trained, small, tmp_path):
    segments, budget = (exported(trained.folder, tmp_path, table) for table in ("segments", "budget"))
    assert list(segments[0]) == ["subject", "recording", "start", "end", "action", "confidence", "conditions"]
    assert "held-out" in segments[0]["conditions"] and "Synthetic" in budget[0]["conditions"]
    model = load_model(trained.folder)
    for recording in small.of("S9"):
        found = [(float(row["end"]), row["action"]) for row in segments if row["recording"] == recording.name]
        assert found == [(round(bout.end, 3), bout.action) for bout in model.predict(recording).segments()]
        seconds = [float(row["seconds"]) for row in budget if row["recording"] == recording.name]
        assert sum(seconds) == pytest.approx(recording.seconds, abs=0.01)


def test_a_format_1_run_exports_in_every_kind(stored_run, tmp_path):
    found = {table: exported(stored_run, tmp_path, table) for table in RUN_TABLES}
    scored = [row["true"] == row["action"] for row in found["predictions"] if row["role"] == "scored"]
    assert np.mean(scored) == json.loads((stored_run / "run.json").read_text())["adapted"]["accuracy"]
    assert len({row["recording"] for row in found["budget"]}) == len(read_run(stored_run).targets)
    export_run(stored_run, tmp_path / "model.safetensors")
    assert load_model(tmp_path / "model.safetensors").classes == read_run(stored_run).summary.classes


def test_exported_tables_are_never_taken_for_a_manifest(trained, tmp_path):
    for table in RUN_TABLES:
        export_run(trained.folder, tmp_path / "table.csv", table)
        assert not is_manifest(tmp_path / "table.csv")


def test_a_budget_leaves_out_gaps_and_segments_leave_out_slivers():
    bouts = [(0, 2, "a"), (3, 4, "a"), (4, 4.0001, "c"), (4.0001, 5, "b"), (5, 9, "a")]
    timeline = Timeline(tuple(Interval(*bout) for bout in bouts))
    timelines = [(RecordingRef("x.csv", "P1", ""), timeline)]
    assert list(tables.budget_rows(timelines))[:2] == [
        ["file", "subject", "action", "seconds", "share", "bouts"],
        ["x.csv", "P1", "a", 7, 0.875, 2],
    ]
    assert [row[2] for row in tables.segment_rows(timelines, with_files=False)] == ["action", "a", "a", "b", "a"]
