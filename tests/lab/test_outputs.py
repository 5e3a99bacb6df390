import errno
import os
import shutil
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save

from poseda.errors import PosedaError
from poseda.io.files import is_empty_folder, locked, remove_empty_folder, write_bytes, write_csv, write_text
from poseda.io.lab.load import load_lab
from poseda.io.labels.exchange import read_label_file
from poseda.io.outputs import check_output, is_output_table
from tests.lab.test_folders import folder_of
from tests.support import long_csv, motion, wide_csv

RUN = Path(__file__).parents[1] / "fixtures" / "format-1-run"
HEADERS = [
    "start,end,action,confidence",
    "file,subject,start,end,action,confidence",
    "start,end,action,confidence,p(walk),p(sit)",
    "file,subject,start,end,action,confidence,p(café)",
    "file,subject,action,seconds,share,bouts",
    "subject,recording,start,end,action,confidence,conditions",
    "row,S1,mean,sd,source only,gain,±,conditions",
]
SEGMENTS = "start,end,action,confidence\n0.0,1.5,walk,0.9\n1.5,3.0,sit,0.8\n"


def made(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("header", HEADERS)
def test_a_table_is_known_however_a_spreadsheet_saves_it(tmp_path, header):
    quoted = ",".join(f'"{cell}"' for cell in header.split(","))
    for content in (
        header.encode(),
        (header.replace(",", ";") + ";;\r\n").encode("cp1252"),
        (quoted + "\r\n").encode("utf-8-sig"),
        (header.replace(",", "\t") + "\r\n").encode(),
    ):
        assert is_output_table(made(tmp_path / "out.csv", content))


@pytest.mark.parametrize(
    "header", ["file,subject,action,start,end", "subject,age,conditions", "start,end,action,confidence,hip_x", "", ","]
)
def test_users_tables_are_not_taken_for_outputs(tmp_path, header):
    assert not is_output_table(made(tmp_path / "mine.csv", header))


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        ("walk.csv", wide_csv(motion(frames=3)), "a recording"),
        ("bare.txt", "0.1,0.2,-3e-2," * 10, "a recording"),
        ("walk.mvnx", "<mvnx/>", "a recording"),
        ("long.csv", long_csv(motion(frames=3)), "a recording"),
        ("walk.trc", "PathFileType", "a recording"),
        ("who.csv", "file;subject;action\na.trc;P1;walk\n", "a label file"),
        ("take.txt", "0.2\t1.1\twalk\n", "a label file"),
        ("study.boris", "{}", "a label file"),
        ("take.eaf", '<ANNOTATION_DOCUMENT AUTHOR="">', "a label file"),
        ("Manifest.csv", SEGMENTS, "a label file"),
        ("resaved.csv", SEGMENTS.replace("0.0", "0"), "a label file"),
        ("added.csv", SEGMENTS + "3.0,4.0,run,\n", "a label file"),
        ("renamed.csv", SEGMENTS.replace("sit", "walk"), "a label file"),
    ],
)
def test_recordings_and_labels_stay_even_if_the_user_agrees(tmp_path, name, content, what):
    with pytest.raises(PosedaError, match=f"{name} is .*{what}"):
        check_output(made(tmp_path / name, content), confirmed=True)


@pytest.mark.parametrize("name", ["notes.csv", "page.html", "paper.tex", "a.md", "net.onnx", "photo.png", "thesis.doc"])
def test_other_files_are_replaced_only_if_the_user_agrees(tmp_path, name):
    path = made(tmp_path / name, "name,age\nA,31\n")
    check_output(path, confirmed=True)
    with pytest.raises(PosedaError, match=r"did not write|another model"):
        check_output(path)


def test_segments_can_be_written_again_until_they_are_edited(tmp_path):
    path = tmp_path / "out.csv"
    for _ in range(2):
        check_output(path)
        write_csv(path, [line.split(",") for line in SEGMENTS.splitlines()])
    made(path, SEGMENTS.replace("sit", "run"))
    with pytest.raises(PosedaError, match="edited"):
        check_output(path)


def test_an_elan_file_can_be_written_again_until_it_is_edited(tmp_path):
    write_text(path := tmp_path / "take.eaf", '<ANNOTATION_DOCUMENT AUTHOR="poseda">walk')
    check_output(path)
    with pytest.raises(PosedaError, match="label file"):
        check_output(made(path, '<ANNOTATION_DOCUMENT AUTHOR="poseda">sit'))


def test_suggestions_that_were_given_as_labels_are_never_replaced(tmp_path):
    lab = load_lab(folder_of(tmp_path / "lab", ["P1/take.csv"]))
    rows = [["file", "subject", "start", "end", "action", "confidence"], ["P1/take.csv", "P1", 0, 1, "agreed", 0.5]]
    write_csv(path := tmp_path / "answers.csv", rows)
    check_output(path)
    read_label_file(path, lab)
    write_csv(tmp_path / "again.csv", rows)
    with pytest.raises(PosedaError, match="learned from"):
        check_output(path, confirmed=True)


@pytest.mark.parametrize("name", ["figure.png", "report.html", "table.md", "table.tex", "figure.pdf"])
def test_an_earlier_export_is_replaced_wherever_it_has_moved_until_it_is_changed(tmp_path, name):
    write_text(tmp_path / "old" / name, f"poseda's {name}")
    path = (tmp_path / "old").rename(tmp_path / "new") / name
    check_output(path)
    with pytest.raises(PosedaError, match="another kind"):
        check_output(path, table=True)
    with pytest.raises(PosedaError, match="changed since"):
        check_output(made(path, f"poseda's {name}, with the user's remark"))


def test_a_checkpoint_is_replaced_only_by_the_same_model(tmp_path):
    write_bytes(path := tmp_path / "model.safetensors", save({"weight": np.ones(3)}))
    check_output(path, content=save({"weight": np.ones(3)}))
    check_output(path, confirmed=True)
    for content in (None, save({"weight": np.zeros(3)})):
        with pytest.raises(PosedaError, match="another model"):
            check_output(path, content=content)


def test_an_input_is_known_by_any_of_its_names(tmp_path):
    source = made(tmp_path / "in.csv", SEGMENTS)
    (tmp_path / "soft.csv").symlink_to(source)
    os.link(source, tmp_path / "hard.csv")
    for name in ("in.csv", "IN.csv", "soft.csv", "hard.csv"):
        with pytest.raises(PosedaError, match="the input itself"):
            check_output(tmp_path / name, [source], confirmed=True)


def test_runs_and_the_names_that_poseda_reads_are_left_alone(tmp_path):
    run = shutil.copytree(RUN, tmp_path / "run")
    (tmp_path / "link.safetensors").symlink_to(run / "model.safetensors")
    check_output(run / "report.html")
    names = ["link.safetensors", "a.unfinished/x.csv", "Study.json", "run.json", "poseda-labels.csv", "run"]
    for path in [*run.iterdir(), *(tmp_path / name for name in names)]:
        with pytest.raises(PosedaError, match="Nothing was written"):
            check_output(path, confirmed=True)


@pytest.mark.parametrize(("refusals", "left"), [(2, "new"), (99, "old")])
def test_a_file_that_another_program_holds_is_waited_for_and_never_lost(tmp_path, monkeypatch, refusals, left):
    waits, replace = [], Path.replace

    def held(source, target):
        if len(waits) < refusals:
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    path = made(tmp_path / "table.csv", "old")
    monkeypatch.setattr(Path, "replace", held)
    monkeypatch.setattr(time, "sleep", waits.append)
    refusal = pytest.raises(PosedaError, match=r"table\.csv could not be written: .* another program holds it")
    with refusal if left == "old" else nullcontext():
        write_text(path, "new")
    assert [entry.read_text() for entry in tmp_path.iterdir()] == [left]


@pytest.mark.skipif(os.name == "nt", reason="Windows locks in another way")
@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS])
def test_work_goes_on_where_there_are_no_locks(tmp_path, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", flock)
    with locked(tmp_path / ".lock", timeout=0):
        write_text(tmp_path / "work.txt", "done")
    assert (tmp_path / "work.txt").read_text() == "done"


def test_a_lock_keeps_others_out_until_it_ends(tmp_path):
    with locked(tmp_path / ".lock"), pytest.raises(TimeoutError), locked(tmp_path / ".lock", timeout=0):
        pass
    with locked(tmp_path / ".lock", timeout=0):
        pass


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_a_replaced_file_stays_private(tmp_path):
    (path := made(tmp_path / "table.csv", "old")).chmod(0o600)
    write_text(path, "new")
    assert path.stat().st_mode & 0o777 == 0o600


def test_what_file_managers_leave_does_not_fill_a_folder(tmp_path):
    (folder := tmp_path / "run").mkdir()
    for name in (".DS_Store", "Thumbs.db", "desktop.ini"):
        made(folder / name, "x")
    assert is_empty_folder(folder)
    assert not is_empty_folder(tmp_path)
    remove_empty_folder(folder)
    assert not folder.exists()
