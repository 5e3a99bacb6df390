import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import recall_score

from poseda import catalog, labels
from poseda.cli import main
from poseda.config import RunConfig
from poseda.core.timeline import Interval
from poseda.errors import Cancelled, ConfigError, RunError
from poseda.io.lab.book import LabelBook
from poseda.io.lab.load import open_lab
from poseda.report.study_report import write_report
from poseda.report.study_tables import class_table, csv_rows, main_table
from poseda.runs import cost
from poseda.runs.experiment import train
from poseda.runs.run import CORRECTED, SOURCE_ONLY
from poseda.runs.store import read_run
from poseda.runs.study.design import (
    Row,
    design_study,
    grid,
    read_study,
    run_folder,
    save_study,
    study_runs,
    typed_grid,
    unfinished_cells,
)
from poseda.runs.study.ready import READY_STUDIES
from poseda.runs.study.results import Results
from poseda.runs.study.runner import Task, pending_groups, run_cell, run_study
from tests.runs.helpers import contents
from tests.studies import FORMAT_1_STUDY, PLUGIN, TINY, forget_plugins_afterwards, run_in_this_process
from tests.support import NAMES, motion, same_weights, tiny, wide_csv, write, write_lab


@pytest.fixture(autouse=True)
def _quick_and_clean(monkeypatch):
    run_in_this_process(monkeypatch)
    forget_plugins_afterwards(monkeypatch)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return open_lab(write_lab(tmp_path_factory.mktemp("lab")))


def command(data, out, *more):
    return ["study", str(data), "--steps", "4", "--set", "batch_size=8", "--out", str(out), *more]


def table_in(file):
    return list(csv.DictReader(file.read_text(encoding="utf-8").splitlines()))


def test_a_study_survives_a_failing_cell_shares_sources_and_resumes(lab, tmp_path, capsys):
    words = command(lab.location, tmp_path, "--targets", "S1,S9", "--methods", "none,selftrain", "--json")
    assert main([*words, "--vary", "target_labels=0,0.001"]) == 1
    printed = capsys.readouterr()
    assert "Runs to do: 8" in printed.err and "Some will fail" in printed.err
    failures = json.loads(printed.out)["failures"]
    assert len(failures) == 4 and all("covers no frame" in cause for cause in failures.values())
    assert "Runs that failed: 4, of S1, S9." in table_in(tmp_path / "table.csv")[0]["conditions"]
    assert len(list((tmp_path / "shared").glob("*.safetensors"))) == 2

    assert main(words) == 0
    printed = capsys.readouterr()
    assert "Runs to do: 0" in printed.err and "could not" not in printed.err and "Nothing was" not in printed.err
    study = read_study(tmp_path)
    runs = [read_run(run_folder(tmp_path, study.cells_at(1, target)[0])) for target in study.targets]
    assert same_weights(runs[1], train(lab, study.config(study.cells_at(1, "S9")[0]), tmp_path / "alone"))
    row = table_in(tmp_path / "table.csv")[1]
    assert float(row["S9"]) == round(runs[1].summary.final.balanced_accuracy, 3) and "held-out" in row["conditions"]
    assert float(row["source-only F1@50"]) == round(np.mean([run.summary.baseline.f1_50 for run in runs]), 3)
    assert json.loads(printed.out)["rows"][1]["edit"] == {run.summary.target: run.summary.final.edit for run in runs}
    frames = [own for own in table_in(tmp_path / "measures.csv") if own["measure"] == "frame_accuracy"]
    assert float(frames[1]["S1"]) == round(runs[0].summary.final.frame_accuracy, 3)
    tables = [run.windows for run in runs]
    recalls = [
        recall_score(own.label[own.scored], own.predicted("adapted")[own.scored], average=None) for own in tables
    ]
    by_action = table_in(tmp_path / "classes.csv")[-1]
    assert [float(by_action[name]) for name in ("walking", "waving")] == pytest.approx(np.mean(recalls, 0), abs=6e-4)
    assert (tmp_path / "gains.png").is_file() and (tmp_path / "gains.pdf").is_file()


def test_a_study_in_its_data_folder_leaves_the_data_as_it_was(tmp_path, capsys):
    folder = write_lab(tmp_path / "lab")
    before = open_lab(folder)
    assert main(command(folder, folder, "--targets", "S9", "--source-free", "--methods", "none,selftrain")) == 0
    after = open_lab(folder)
    assert (after.fingerprint, after.problems, after.questions) == (before.fingerprint, (), ())
    runs = study_runs(folder)
    assert len(runs) == 2 and all(read_run(run).summary.adapted_from for run in runs)


def test_tables_that_cannot_be_replaced_stop_nothing_and_are_written_later(lab, tmp_path, capsys, monkeypatch):
    notes, words, rename = write(tmp_path / "table.md", "My notes"), command(lab.location, tmp_path), Path.replace

    def held_by_excel(source, target):
        if target.name == "table.csv":
            raise PermissionError
        return rename(source, target)

    with monkeypatch.context() as windows:
        windows.setattr(Path, "replace", held_by_excel)
        windows.setattr("poseda.io.files._RETRY_SECONDS", ())
        assert main(words) == 0
    told = capsys.readouterr().err
    assert told.count("table.csv could not be written") == 2 and "No result is lost" in told
    assert notes.read_text() == "My notes" and "table.md is a file that poseda did not write" in told
    assert main(words) == 0 and "Runs to do: 0" in capsys.readouterr().err
    assert all(table_in(tmp_path / "table.csv")[0][target] for target in lab.subjects)


@pytest.mark.parametrize("name", ["study.json", "shared/walking_1.csv", "runs"])
def test_a_folder_with_the_users_own_files_in_the_way_is_refused(lab, tmp_path, capsys, name):
    write(tmp_path / name, '{"protocol": "ours"}')
    before = contents(tmp_path)
    assert main(command(lab.location, tmp_path)) == 1
    assert "nother folder" in capsys.readouterr().err and contents(tmp_path) == before


def swap_joint_names(folder, plugin):
    names = [*NAMES[1::-1], *NAMES[2:]]
    write(folder / "poseda-import.json", json.dumps({"format": 1, "types": {".csv": {"joints": names}}}))


def relabel(folder, plugin):
    book = LabelBook(open_lab(folder))
    name = book.lab.of("S1")[0].name
    labels.label({name: [Interval(0, 2, "waving")]}).do(book)


def record_again(folder, plugin):
    write(folder / "S1" / "walking_1.csv", wide_csv(motion(frames=190)))


def edit_plugin(folder, plugin):
    plugin.write_text(PLUGIN.replace("relu", "tanh"))


@pytest.mark.parametrize("change", [swap_joint_names, relabel, record_again, edit_plugin])
def test_nothing_is_reused_after_a_change(tmp_path, change):
    folder, plugin, out = write_lab(tmp_path / "lab"), write(tmp_path / "mine.py", PLUGIN), tmp_path / "study"

    def planned(method):
        catalog.load_plugin(plugin)
        return design_study(open_lab(folder), grid({"method": [method]}), "S9", "0", {**TINY, "backbone": "flat"})

    assert run_study(planned("none"), out) == {} and not unfinished_cells(planned("none"), out)
    begun = planned("selftrain")
    change(folder, plugin)
    assert "has changed since" in run_cell(Task(begun, begun.cells[0], out, (plugin,)))
    assert unfinished_cells(planned("none"), out) and run_study(planned("none"), out) == {}
    assert len(list((out / "shared").glob("*.safetensors"))) == 2


def test_a_plugins_setting_is_a_factor_and_its_study_opens_without_it(lab, tmp_path, monkeypatch):
    with monkeypatch.context() as loaded:
        forget_plugins_afterwards(loaded)
        catalog.load_plugin(write(tmp_path / "mine.py", PLUGIN))
        with pytest.raises(ConfigError, match="width must be between 2 and 64"):
            typed_grid(["backbone=flat", "width=4,99"], {})
        rows = typed_grid(["backbone=flat", "width=4, 6,4"], {})
        assert run_study(design_study(lab, rows, "S9", "0", TINY), tmp_path / "out") == {}
    assert not any(b"mine.py" in content for content in contents(tmp_path / "out").values())
    results = Results.read(study := read_study(tmp_path / "out"), tmp_path / "out")
    runs = [read_run(run_folder(tmp_path / "out", cell)) for cell in study.cells]
    assert [run.windows.embeddings[SOURCE_ONLY].shape[1] for run in runs] == [4, 6] and "flat" not in catalog.BACKBONES
    assert [line.readable for line in main_table(results).lines] == ["flat, width: 4", "flat, width: 6"]
    assert write_report(results, figures=False) == []


def test_labels_made_in_the_window_are_scored_and_a_target_without_any_is_named(tmp_path, capsys):
    folder = write_lab(tmp_path / "lab", ("S1", "S5"))
    for subject in ("S8", "S9"):
        for take, action in enumerate(("walking", "walking", "waving", "waving")):
            write(folder / subject / f"take_{take + 1}.csv", wide_csv(motion(action, subject, take % 2, 200)))
    book = LabelBook(open_lab(folder))
    names = [item.name for item in book.lab.of("S9")]
    strokes = {name: [Interval(0, 8, ("walking", "waving")[take // 2])] for take, name in enumerate(names)}
    labels.label(strokes).do(book)
    assert design_study(book.lab, grid({}), "", "0", {}).targets == ("S1", "S5", "S9")
    assert main(command(folder, tmp_path / "out", "--targets", "S8,S9", "--json")) == 0
    printed = capsys.readouterr()
    report = json.loads(printed.out)
    assert "having no labels: S8" in printed.err and "no labels to score: S8" in report["conditions"]
    assert list(report["rows"][0]["balanced_accuracy"]) == ["S9"] and report["unlabelled"] == ["S8"]
    assert not any(read_run(run).summary.supervised for run in study_runs(tmp_path / "out"))


def test_the_only_source_is_no_target(lab):
    assert design_study(lab, grid({}), "", "0", {"sources": ["s1"]}).targets == ("S5", "S9")
    with pytest.raises(ConfigError, match="S1 is the only source"):
        design_study(lab, grid({}), "S1,S5", "0", {"sources": ["S1"]})


def test_the_papers_tables_share_their_repeated_rows(lab, tmp_path):
    study = design_study(lab, READY_STUDIES["paper"], "S9", "0", {})
    assert len({row.section for row in study.rows}) == 6 and (len(study.rows), len(study.distinct_cells())) == (31, 21)
    assert len(pending_groups(study, tmp_path)) == 10


def test_the_label_curve_trains_labels_as_long_as_adaptation(lab, tmp_path, capsys):
    assert main([*command(lab.location, tmp_path, "--ready", "label-curve", "--targets", "S9"), "--steps", "10"]) == 0
    assert "Self-training for 7 steps, against the same source-only model tuned for 7 steps" in capsys.readouterr().out
    assert len(list((tmp_path / "shared").glob("*.safetensors"))) == 1 and (tmp_path / "label-curve.pdf").is_file()


def test_a_share_of_labels_is_not_decoded_into_the_frames_beside_it(small, tmp_path):
    """The paper's test windows lie between labelled frames, which would make any model's timeline right."""
    config = tiny(method="none", protocol="paper", target_labels=1.0, learning_rate=1e-9, steps=1)
    results = train(small, config, tmp_path / "run").summary.results
    assert results[CORRECTED].frame_accuracy < 0.7


def test_a_format_1_study_opens_whole():
    results = Results.read(read_study(FORMAT_1_STUDY), FORMAT_1_STUDY)
    header, *rows = csv_rows(main_table(results))
    stored = list(csv.reader((FORMAT_1_STUDY / "table.csv").read_text(encoding="utf-8").splitlines()))
    assert [list(map(str, row[:-1])) for row in (header, *rows)] == [row[:-1] for row in stored]
    assert "poseda 0.1" in results.caption and len(study_runs(FORMAT_1_STUDY)) == 4
    for line in class_table(results).lines:
        assert np.mean(line.values[:3]) == pytest.approx(line.values[3])


@pytest.mark.parametrize("older", ["format-1", "format-2"])
def test_an_older_study_is_kept_apart_from_a_new_one_in_its_folder(lab, tmp_path, capsys, older):
    stored = FORMAT_1_STUDY.with_name(f"{older}-study")
    folder = shutil.copytree(stored, tmp_path / "study")
    old = Results.read(read_study(folder), folder)
    with pytest.raises(ConfigError, match="another version"):
        run_study(old.study, folder)
    for _ in range(2):
        assert main(command(lab.location, folder, "--targets", "S9")) == 0
    assert capsys.readouterr().err.count("holds a study of an older poseda") == 1
    now = contents(folder)
    for name, content in contents(stored).items():
        assert now[name if name.parent.name else older / name] == content
    kept = Results.read(read_study(folder / older), folder / older)
    assert csv_rows(main_table(kept)) == csv_rows(main_table(old))
    assert not set(Results.read(read_study(folder), folder).finished) & set(old.finished)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda stored: stored.update(format=4), "newer poseda"),
        (lambda stored: stored["cells"][0].update(name="../../elsewhere"), "not that of a run"),
        (lambda stored: stored["cells"][0].update(row=7), "not those of its rows"),
        (lambda stored: stored.update(seeds="0"), "seeds"),
    ],
)
def test_a_damaged_study_is_named(lab, tmp_path, change, cause):
    save_study(tmp_path, design_study(lab, grid({}), "S9", "0", {}))
    change(stored := json.loads((tmp_path / "study.json").read_text()))
    write(tmp_path / "study.json", json.dumps(stored))
    with pytest.raises(RunError, match=cause):
        read_study(tmp_path)


@pytest.fixture
def a_second_a_step(monkeypatch):
    """Nothing else takes any time."""
    monkeypatch.setattr(cost, "_OVERHEAD_SECONDS", 0)
    monkeypatch.setattr(cost, "_step_seconds", lambda *_: 1.0)


def test_the_cost_counts_a_shared_source_model_once(lab, tmp_path, a_second_a_step):
    rows = (Row("none", {"method": "none"}), Row("grl", {"method": "grl"}), Row("grl again", {"method": "grl"}))
    study = design_study(lab, rows, "S1,S9", "0", {"steps": 600})
    # For each target, 600 steps of the source, and 600 that pass both domains.
    assert cost.estimate_study(study, lab, tmp_path)[:2] == (4, 2 * (600 + 2 * 600))
    assert (
        cost.estimate_study(study, lab, tmp_path).describe(1).startswith("Runs to do: 4. Roughly 60 min with 1 worker")
    )
    assert cost.estimate_run(lab, tiny(steps=168_000, method="grl")).describe() == "About 6 days on this computer."


def test_the_cost_names_a_row_that_needs_the_sources_that_it_is_denied(lab, tmp_path, a_second_a_step):
    study = design_study(lab, grid({"method": ["adabn", "grl"]}, source_free=True), "S9", "0", TINY)
    (problem,) = cost.estimate_study(study, lab, tmp_path).problems
    assert problem.startswith("grl needs the source data")


def test_timing_a_run_changes_no_result_and_can_be_cancelled(small, trained, tmp_path):
    def cancel():
        raise Cancelled

    config = RunConfig("S9", steps=40, batch_size=32)
    with pytest.raises(Cancelled):
        cost.estimate_run(small, config.changed(batch_size=33), check=cancel)
    estimated = cost.estimate_run(small, config)
    assert cost.estimate_run(small, config.changed(steps=40_000)).seconds > 10 * estimated.seconds > 0
    assert same_weights(trained, train(small, config, tmp_path / "run"))
