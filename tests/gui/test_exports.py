import onnxruntime
import pytest
from PIL import Image
from pympi import Eaf

from poseda import labels, load, load_model
from poseda.cli import main
from poseda.core.timeline import Interval, Origin
from poseda.runs.experiment import train
from poseda_gui.exporting.gif import Clip
from poseda_gui.pages.explore.window_list import go_to_next_mistake
from poseda_gui.views.scene import Camera
from tests.gui.conftest import read_rows, write_shifts
from tests.lab.test_label_files import eaf
from tests.support import motion, tiny, wide_csv, write, write_lab


@pytest.fixture
def lab(tmp_path):
    write_shifts(tmp_path / "lab", takes=1)
    return tmp_path / "lab"


def correct(user):
    """One new label, and one new name."""
    labelling = user.window.labelling
    labelling.do(labels.label({user.session.recording.name: [Interval(2, 5, "=odd")]}))
    labelling.do(labels.rename_action(labelling.book, "walking", "strolling"))


def test_tables_hold_the_second_folder_with_its_answers_and_names(user, trained, lab, tmp_path):
    user.apply(trained.folder, lab)
    correct(user)
    for title, flags in (("Segments", ["--segments"]), ("Time budget", ["--budget"]), ("Windows", [])):
        rows = read_rows(user.export(title, tmp_path / f"{title}.csv"))
        assert main(["predict", str(trained.folder), str(lab), *flags, "--out", str(tmp_path / "cli.csv")]) == 0
        assert rows == read_rows(tmp_path / "cli.csv") and {row["subject"] for row in rows} == {"U1", "U2"}
    segments = read_rows(tmp_path / "Segments.csv")
    written = [(float(row["start"]), row["action"].lstrip("'")) for row in segments if row["subject"] == "U1"]
    lane = user.window.playback.player.timeline.lanes["predicted"]
    assert written == [(pytest.approx(bout.start, abs=1e-3), bout.action) for bout in lane.bouts]
    assert (2, "=odd") in written and "strolling" in {row["action"] for row in segments}
    assert "strolling" in load_model(user.export("Checkpoint", tmp_path / "model.safetensors")).classes
    assert not user.window.menus.actions["Report (.html)…"].isEnabled()


def test_a_run_is_applied_to_the_open_data_and_one_bad_recording_stops_no_other(user, trained, lab, tmp_path):
    rows = [",".join(f"{(frame * joint) % 7 / 7}" for joint in range(15)) for frame in range(99)]
    header = ",".join(f"dot{joint}_{axis}" for joint in range(5) for axis in "xyz")
    write(lab / "U3/shift_1.csv", "\n".join([f"time,{header}", *(f"{i / 25},{row}" for i, row in enumerate(rows))]))
    user.session.preferences.remember("opened_runs", str(trained.folder))
    user.open(lab)
    user.window.show_page(runs := user.window.runs)
    runs.table.selectRow(0)
    user.click(runs.apply)
    user.wait()
    assert [recording.subject for recording, _ in user.session.timelines()] == ["U1", "U2"]
    user.export("Segments", tmp_path / "segments.csv")
    assert "cannot take them: U3/shift_1.csv" in user.window.banner.message.text()


@pytest.mark.parametrize("change", [{"frames": 150}, {"rate": 50}])
def test_a_file_that_has_changed_since_the_run_gets_a_new_timeline(user, tmp_path, change):
    run = train(load(lab := write_lab(tmp_path / "lab")), tiny(method="none"), tmp_path / "run")
    frames, rate = change.get("frames", 200), change.get("rate", 25)
    write(lab / "S9/waving_2.csv", wide_csv(motion("waving", "S9", 1, frames), rate=rate))
    user.open(run.folder)
    ends = {recording.name: timeline.bouts[-1].end for recording, timeline in user.session.timelines()}
    assert len(ends) == 4 and ends["S9/waving_2.csv"] == pytest.approx(frames / rate)


def test_a_format_1_run_gives_its_report_model_and_playback_as_corrected(user, stored_run, tmp_path):
    user.open(stored_run)
    correct(user)
    report = user.export("Report", tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<td>=odd</td>" in report and "<td>strolling</td>" in report and "<td>walking</td>" not in report
    for title, table in (("Segments", "segments"), ("Time budget", "budget")):
        assert main(["export", str(stored_run), "--table", table, "--out", str(tmp_path / "cli.csv")]) == 0
        shown = {row["action"] for row in read_rows(user.export(title, tmp_path / f"{table}.csv"))}
        assert {"'=odd", "strolling"} <= shown == {row["action"] for row in read_rows(tmp_path / "cli.csv")}
    assert Clip(user.session, Camera()).caption(3).splitlines()[1:] == ["true: =odd", "predicted: =odd"]
    go_to_next_mistake(user.session)
    gif = Image.open(user.export("Playback", tmp_path / "playback.gif"))
    assert gif.info["comment"] == b"poseda" and gif.n_frames == 40
    model = onnxruntime.InferenceSession(user.export("ONNX model", tmp_path / "model.onnx"))
    assert model.get_inputs()[0].shape[1:] == [25, 32, 3]
    assert "strolling" in model.get_modelmeta().custom_metadata_map["classes"]


def test_no_export_replaces_a_recording(user, trained, lab):
    user.apply(trained.folder, lab)
    before = (recording := lab / "U1/shift_1.csv").read_bytes()
    for title in ("Segments", "Labels"):
        user.window.banner.tell("")
        user.export(title, recording)
        assert recording.read_bytes() == before and "is a recording" in user.window.banner.message.text()


def test_labels_come_in_as_one_undoable_edit_and_go_out_again(user, lab, tmp_path):
    user.open(lab)
    tiers = {"left hand": [(0, 4000, "grip")], "right hand": [(1000, 2000, "reach"), (2000, 3600, "lift")]}
    user.pick_file("Import labels…", write(tmp_path / "labels/U1_shift_1.eaf", eaf(tiers)))
    user.press("Down", "Return")
    user.wait()
    imported = (Interval(1, 2, "reach", Origin.IMPORTED), Interval(2, 3.6, "lift", Origin.IMPORTED))
    assert load(lab).recordings[0].answers.bouts == imported
    written = Eaf(str(user.export("Labels for ELAN", tmp_path / "out.eaf"))).get_annotation_data_for_tier("action")
    assert sorted(written) == tiers["right hand"]
    manifest = user.export("Labels", tmp_path / "out.csv")
    user.press("Ctrl+Z")
    assert not load(lab).recordings[0].answers
    user.pick_file("Import labels…", manifest)
    assert load(lab).recordings[0].answers.bouts == imported
    user.pick_file("Import labels…", write(tmp_path / "bad.csv", "file,action,start,end\nnobody.csv,sit,0,1\n"))
    assert "nobody.csv" in user.window.banner.message.text() and load(lab).recordings[0].answers.bouts == imported
