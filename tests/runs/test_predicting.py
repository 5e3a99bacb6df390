import json
import re
import shutil
import weakref

import numpy as np
import pytest

import poseda
from poseda import labels
from poseda.core.timeline import Interval
from poseda.errors import Cancelled, DataError
from poseda.io.lab.book import LabelBook
from poseda.io.lab.load import load_lab
from poseda.runs import timelines
from tests.runs.helpers import contents, network, rows_of
from tests.support import NAMES, motion, wide_csv, write

FIRST, SECOND = "P7/recording_1.csv", "P7/recording_2.csv"


def book_of(desk):
    return LabelBook(load_lab(desk / "lab"))


def write_arm(path):
    """It can be read, but its joints match none of the model's."""
    names = ["left_shoulder", "left_elbow", "left_wrist", "right_shoulder", "right_elbow", "right_wrist"]
    write(path, wide_csv(motion()[:, [NAMES.index(name) for name in names]], [f"M{number}" for number in range(6)]))


def test_a_folders_budget_is_what_was_done(cli, desk):
    rows = rows_of(cli("predict run lab --budget").out)
    assert list(rows[0]) == ["file", "subject", "action", "seconds", "share", "bouts"]
    assert len({row["file"] for row in rows}) == 14
    own = {row["action"]: row for row in rows if row["file"] == FIRST}
    for action in ("walking", "waving"):
        assert float(own[action]["seconds"]) == pytest.approx(8, abs=1.5) and own[action]["bouts"] == "1"
        assert float(own[action]["share"]) == pytest.approx(float(own[action]["seconds"]) / 16, abs=1e-3)
    alone = rows_of(cli(f"predict run lab/{FIRST} --budget").out)
    assert [{**row, "file": FIRST} for row in alone] == list(own.values())


def test_bad_files_are_named_and_stop_nothing(cli, desk):
    write(desk / "lab/P7/broken.trc", "not a capture")
    write_arm(desk / "lab/P7/arm.csv")
    printed = cli("predict run lab/P7 --segments --out out.csv", status=1)
    assert "Left out broken.trc: " in printed.err and "Left out arm.csv" in printed.err and "no names" in printed.err
    assert {row["file"] for row in rows_of((desk / "out.csv").read_text())} == {"recording_1.csv", "recording_2.csv"}
    printed = cli("predict run lab/P7/broken.trc --out none.csv", status=1)
    assert printed.err.startswith("poseda: broken.trc: ") and not (desk / "none.csv").exists()


def test_half_a_body_is_labelled_with_a_note_on_what_it_lacks(cli, desk):
    names = [name for name in NAMES if "knee" not in name and "ankle" not in name]
    write(desk / "upper.csv", wide_csv(motion("waving")[:, [NAMES.index(name) for name in names]], names))
    notes = cli("predict run upper.csv").err
    assert re.search(r"Labelled without .*left_knee", notes) and "Recordings without the legs in view: 1." in notes


@pytest.mark.parametrize("frames", [1, 2, 5])
def test_a_file_of_a_few_frames_stops_nothing(desk, frames):
    write(desk / "lab/P7/recording_3.csv", wide_csv(motion(frames=frames)))
    applied = timelines.predict(desk / "run", desk / "lab/P7")
    assert len(applied.timelines) >= 2 and len(applied.timelines) + len(applied.left_out) == 3


def test_a_manifest_in_the_folder_hides_no_new_recording(cli, desk):
    write(desk / "lab/manifest.csv", "file,subject,action\nS1/walking_1.csv,Ann,walking\n")
    subjects = {row["file"]: row["subject"] for row in rows_of(cli("predict run lab --segments").out)}
    assert len(subjects) == 14 and (subjects["S1/walking_1.csv"], subjects[FIRST]) == ("Ann", "P7")
    assert {row["subject"] for row in rows_of(cli("predict run lab/manifest.csv --segments").out)} == {"Ann"}


def test_a_folders_segments_read_back_as_a_manifest(cli, desk):
    book = book_of(desk)
    labels.rename_action(book, "walking", "=1+1").do(book)
    expected = {
        recording.name: [(round(25 * start), round(25 * end), action) for start, end, action, _ in timeline.segments()]
        for recording, timeline in timelines.apply_model(network("run"), book.lab)
    }
    assert {action for _, _, action in expected[FIRST]} >= {"=1+1", "waving"}
    cli("predict run lab --segments --out lab/segments.csv")
    text = (desk / "lab/segments.csv").read_text()
    assert text.startswith("file,subject,start,end,action,confidence\n") and ",'=1+1," in text and ",=" not in text
    assert not load_lab(desk / "lab").of("P7")[0].segments
    shutil.copy(desk / "lab/segments.csv", desk / "lab/manifest.csv")
    for location in ("lab/segments.csv", "lab"):
        dataset = load_lab(desk / location)
        assert dataset.subjects == ["P7", "S1", "S5", "S9"] and not dataset.problems
        assert {item.name: list(item.segments) for item in dataset.recordings} == expected


def test_a_large_folder_is_held_a_batch_at_a_time(cli, desk, monkeypatch):
    whole, read, held, most = cli("predict run lab").out, timelines.import_files, [], []

    def counting(*arguments):
        most.append(sum(positions() is not None for positions in held))
        motions = read(*arguments)
        held.extend(weakref.ref(item.positions) for own in motions.recordings.values() for item in own)
        return motions

    monkeypatch.setattr(timelines, "_BATCH_BYTES", 100_000)
    monkeypatch.setattr(timelines, "import_files", counting)
    assert cli("predict run lab").out == whole
    assert len(most) > 5 and max(most) == 0 and len(held) == 14


def test_files_are_read_as_the_models_own_were(cli, desk):
    lying = motion("waving", "S7", frames=200) @ np.array([[0, 0, 1], [0, 1, 0], [-1, 0, 0]])
    write(desk / "floor/recording_1.csv", wide_csv(lying - [0, 0, lying[..., 2].min()]))
    model = poseda.load_model("run")
    (as_trained,), (guessed,) = (poseda.load("floor", like).recordings for like in (model, None))
    assert (as_trained.reading.up, guessed.reading.up != "+z") == ("+z", True)
    chances = [float(row["p(waving)"]) for row in rows_of(cli("predict run floor").out)]
    assert np.allclose(chances, model.predict(as_trained).probabilities[:, 1], atol=1e-5)
    assert not np.allclose(chances, model.predict(guessed).probabilities[:, 1], atol=1e-2)


def test_what_the_user_labelled_and_renamed_stands_in_every_table(cli, desk):
    book = book_of(desk)
    labels.label({FIRST: [Interval(2, 4, "limping")]}).do(book)
    labels.rename_action(book, "waving", "greeting").do(book)
    assert "2.0,4.0,limping,1.0" in cli(f"predict run lab/{FIRST} --segments").out
    assert f"{FIRST},P7,limping,2.0,0.125,1" in cli("predict run lab --budget").out
    for name, row in (("segments", "2.0,4.0,limping,1.0"), ("budget", "limping,2.0,0.125,1")):
        cli(f"export run --table {name} --out {name}.csv")
        text = (desk / f"{name}.csv").read_text()
        assert f"P7,{FIRST},{row}" in text and "greeting" in text and "waving" not in text
    cli("export run --out report.html")
    assert "limping" in (desk / "report.html").read_text(encoding="utf-8")
    shutil.rmtree(desk / "lab")
    assert "labels made since the run are missing" in cli("export run --table budget --out budget.csv").err


def test_applying_a_model_reports_cancels_and_leaves_it_unchanged(desk):
    write_arm(desk / "lab/P7/arm.csv")
    model, dataset, causes = network("run"), poseda.load("lab/P7"), []
    found = timelines.apply_model(model, dataset, left_out=causes.append, renames={"waving": "walking"})
    assert [timeline.classes for _, timeline in found] == [("walking",)] * 2 and model.classes == ("walking", "waving")
    assert len(causes) == 1 and "arm.csv" in causes[0]
    with pytest.raises(DataError, match=r"arm\.csv"):
        timelines.apply_model(model, dataset.recordings[:1])

    def cancel(done, total):
        raise Cancelled

    with pytest.raises(Cancelled):
        timelines.apply_model(model, dataset, cancel)


def suggested(cli, words):
    return json.loads(cli(f"suggest {words} --json").out)["suggestions"]


def test_suggestions_are_about_the_target_or_else_about_all_but_the_sources(cli, desk):
    write(desk / "lab/P8/recording_1.csv", wide_csv(motion("walking", "S8", frames=200)))
    found = suggested(cli, "run lab --count 50")
    assert list(found[0]) == ["file", "start", "end", "action", "stretch"] and {own["file"] for own in found} == {
        FIRST,
        SECOND,
    }
    assert suggested(cli, "run lab --count 2") == found[:2]
    files = {own["file"] for own in suggested(cli, "run/model.safetensors lab --count 50")}
    assert files == {FIRST, SECOND, "P8/recording_1.csv"}
    assert "nothing to ask about" in cli("suggest run lab/S1", status=1).err


def test_suggestions_that_were_agreed_with_as_they_stand_are_never_replaced(cli, desk):
    cli("suggest run lab --count 2 --out answers.csv")
    agreed = (desk / "answers.csv").read_bytes()
    cli("suggest run lab --count 2 --out answers.csv")
    for command in ("suggest run lab --count 1", "predict run lab --segments"):
        assert "Nothing was written" in cli(f"{command} --out answers.csv", status=1).err
    assert (desk / "answers.csv").read_bytes() == agreed


def test_predict_and_export_give_one_timeline_before_and_after_an_answer(cli, desk):
    def timelines_by_command():
        cli("export run --table segments --out export.csv")
        exported = rows_of((desk / "export.csv").read_text())
        predicted = [row for row in rows_of(cli("predict run lab --segments").out) if row["subject"] == "P7"]
        return [[(row["start"], row["end"], row["action"]) for row in rows] for rows in (exported, predicted)]

    before, predicted = timelines_by_command()
    assert before == predicted
    labels.label({FIRST: [Interval(5, 7, "waving")]}).do(book_of(desk))
    after, predicted = timelines_by_command()
    assert after == predicted != before


def test_corrected_suggestions_are_learned_and_not_asked_again(cli, desk):
    cli("suggest run lab --count 2 --out lab/answers.csv")
    answers = rows_of((desk / "lab/answers.csv").read_text())
    assert len(answers) == 2 and not poseda.load("lab").of("P7")[0].segments
    cli("update run --labels lab/answers.csv --out later")
    assert "may have been edited, or learned from" in cli("suggest later lab --out lab/answers.csv", status=1).err
    (desk / "lab/answers.csv").unlink()
    found = suggested(cli, "later lab --count 50")
    assert found
    for answer in answers:
        middle = (float(answer["start"]) + float(answer["end"])) / 2
        assert not [own for own in found if own["file"] == answer["file"] and own["start"] < middle < own["end"]]


@pytest.mark.parametrize(
    ("command", "what"),
    [
        ("export run --out lab/S1/walking_1.csv", "a recording"),
        ("export run --out lab/S1/walking_1.csv --replace", "a recording"),
        (f"predict run lab/P7 --out lab/{FIRST}", "a recording"),
        (f"suggest run lab --out lab/{FIRST}", "a recording"),
        ("predict run lab --segments --out mine.csv", "a label file"),
        ("predict run lab --budget --out lab/poseda-labels.csv", "a name that poseda keeps"),
        (f"predict M.safetensors lab/{FIRST} --out M.safetensors", "the input itself"),
        (f"predict run lab/{FIRST} --out M.safetensors", "another model"),
        (f"predict run lab/{FIRST} --out run/model.safetensors", "part of a run"),
        (f"predict run lab/{FIRST} --out run/history.json", "part of a run"),
        ("export M.safetensors --out run/model.safetensors --replace", "part of a run"),
        ("export run --out M.safetensors", "another model"),
        ("train lab --target P7 --steps 2 --out lab", "already exists"),
        ("adapt run lab --target P7 --steps 2 --out run", "already exists"),
        ("update run --labels mine.csv --out run", "already exists"),
    ],
)
def test_no_command_replaces_what_a_user_holds(cli, desk, stored_run, command, what):
    shutil.copy(stored_run / "model.safetensors", desk / "M.safetensors")
    write(desk / "mine.csv", f"file,subject,action,start,end\n{FIRST},P7,waving,9,12\n")
    before = contents(desk)
    assert what in cli(command, status=1).err
    assert contents(desk) == before


def test_outputs_in_the_data_folder_can_be_written_again_and_are_not_data(cli, desk):
    before = poseda.load("lab")
    commands = [
        f"predict run lab/{FIRST} --out lab/P7/recording_1_labels.csv",
        f"predict run lab/{SECOND} --segments --out lab/P7/recording_2_labels.csv",
        *(f"predict run lab {option} --out lab/all{option}.csv" for option in ("", "--segments", "--budget")),
        *(f"export run --table {name} --out lab/{name}.csv" for name in ("predictions", "segments", "budget")),
        "export run --out lab/P7.safetensors",
    ]
    for command in commands * 2:
        cli(command)
    after = poseda.load("lab")
    assert after.fingerprint == before.fingerprint and not after.problems and not after.questions
