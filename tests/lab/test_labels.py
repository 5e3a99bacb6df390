import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from poseda import labels
from poseda.core.timeline import Interval, Origin
from poseda.errors import DataError, PosedaError
from poseda.io.lab import stored
from poseda.io.lab.book import LabelBook
from poseda.io.lab.load import load_lab
from poseda.io.lab.opening import renames_for, with_answers
from poseda.io.motion.settings import ImportSettings, TypeSettings, save_settings
from poseda.labels import merged_segments, spans
from tests.support import motion, wide_csv, write

WALK, WAVE = "S1/walking_1.csv", "S5/waving_1.csv"
SIT = Interval(25, 50, "sit")


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setenv("POSEDA_HOME", str(tmp_path / "home"))
    for subject in ("S1", "S5"):
        for action in ("walking", "waving"):
            write(tmp_path / "all/lab" / subject / f"{action}_1.csv", wide_csv(motion(action, subject)))
    return tmp_path / "all/lab"


def book_of(path):
    return LabelBook(load_lab(path))


def put(book, name, *answers):
    edit = labels.label({name: answers})
    edit.do(book)
    return edit


def answers_in(path):
    return {r.name: r.answers for r in with_answers(load_lab(path)).recordings if r.answers}


def refuse_writing(monkeypatch, folder):
    """Permissions do not bind root, so the refusal comes from the last step of writing."""
    replace_file = os.replace

    def guarded(source, target):
        if str(target).startswith(str(folder)):
            raise PermissionError(13, "Permission denied")
        replace_file(source, target)

    monkeypatch.setattr(os, "replace", guarded)


def test_an_edit_is_a_plain_row_at_once_and_the_recordings_are_untouched(lab):
    before = {file: file.read_bytes() for file in lab.rglob("*.csv")}
    dataset = load_lab(lab)
    assert with_answers(dataset) is dataset
    put(LabelBook(dataset), WALK, SIT, Interval(60, 70, "=1+1, é"))
    lines = (lab / "poseda-labels.csv").read_text(encoding="utf-8-sig").splitlines()
    assert lines[0].startswith("file,subject,action,start,end,origin,")
    assert lines[1].startswith("S1/walking_1.csv,S1,sit,1.0,2.0,typed,") and '"\'=1+1, é"' in lines[2]
    assert answers_in(lab) == {WALK: (SIT, Interval(60, 70, "=1+1, é"))}
    assert all(file.read_bytes() == content for file, content in before.items())


def test_random_edits_match_a_label_per_frame_and_undo_retraces_them(lab):
    book, random, done = book_of(lab), np.random.default_rng(0), []
    put(book, WALK, check := Interval(40, 41, "walking", Origin.CHECK))
    frames = np.array(["walking"] * 100, object)
    for _ in range(40):
        start, end = sorted(random.choice(101, 2, replace=False).tolist())
        action, before = str(random.choice(["a", "b", "", "restore"])), book.recording(WALK).answers
        edit = labels.label({WALK: [Interval(start, end, action)]})
        if action == "restore":
            edit, action = labels.restore(WALK, start, end), "walking"
        edit.do(book)
        done.append((edit, before))
        frames[start:end] = action
        merged = replace(book.recording(WALK).with_segments(merged_segments(book.recording(WALK))), answers=())
        assert [merged.action_at(frame) or "" for frame in range(100)] == frames.tolist()
        assert check in book.recording(WALK).answers
    last = book.recording(WALK).answers
    for edit, before in reversed(done):
        edit.undo(book)
        assert book.recording(WALK).answers == before
    for edit, _ in done:
        edit.redo(book)
    assert answers_in(lab) == {WALK: last}


def test_accepting_fills_only_unlabelled_time(lab):
    book = book_of(lab)
    labels.delete(WALK, 20, 60).do(book)
    put(book, WALK, Interval(30, 40, "sit"))
    labels.accept(WALK, [(0, 50, "run")]).do(book)
    assert [(*bout[:3], bout.origin.value) for bout in spans.bouts_of(book.recording(WALK))] == [
        (0, 20, "walking", "imported"),
        (20, 30, "run", "accepted"),
        (30, 40, "sit", "typed"),
        (40, 50, "run", "accepted"),
        (60, 100, "walking", "imported"),
    ]


def test_labels_are_found_however_the_data_is_opened(lab):
    put(book_of(lab), WALK, SIT)
    manifest = write(lab.parent.parent / "lists/mine.csv", "file,subject\n../all/lab/S1/walking_1.csv,Ann\n")
    inner = write(lab / "notes/list.csv", "file,subject\nS1/walking_1.csv,Ann\n")
    assert answers_in(inner) == {WALK: (SIT,)}
    inner.unlink()
    for path in (lab / "S1", lab / WALK, lab.parent, manifest):
        assert list(answers_in(path).values()) == [(SIT,)]
    put(book_of(lab / "S5/waving_1.csv"), "waving_1.csv", SIT)
    put(book_of(lab / "S1"), "walking_1.csv", Interval(0, 30, "lie"))
    assert answers_in(lab) == {WALK: (Interval(0, 30, "lie"), Interval(30, 50, "sit")), WAVE: (SIT,)}


def test_labels_follow_a_moved_folder_and_a_renamed_file_whose_name_is_taken(lab):
    put(book_of(lab), WALK, SIT)
    moved = lab.rename(lab.with_name("moved"))
    (moved / WALK).rename(moved / "S1/walking_9.csv")
    write(moved / WALK, wide_csv(motion("jogging")))
    assert answers_in(moved) == {"S1/walking_9.csv": (SIT,)}


def test_a_folder_that_moves_while_it_is_open_is_not_made_anew(lab):
    book = book_of(lab)
    put(book, WALK, SIT)
    lab.rename(lab.with_name("moved"))
    with pytest.raises(DataError, match="new place"):
        put(book, WAVE, SIT)
    assert not book.refresh() and book.recording(WALK).answers == (SIT,) and not lab.exists()


def test_a_copy_of_a_file_does_not_take_its_labels(lab):
    put(book_of(lab), WALK, SIT)
    shutil.copy(lab / WALK, lab / "S5/walking_2.csv")
    assert answers_in(lab / "S5") == {} and answers_in(lab) == {WALK: (SIT,)}


def test_a_row_copied_to_another_file_in_a_spreadsheet_labels_that_file(lab):
    put(book_of(lab), WALK, SIT)
    table = (lab / "poseda-labels.csv").read_text(encoding="utf-8")
    write(lab / "poseda-labels.csv", table + table.splitlines()[1].replace(WALK, WAVE))
    assert answers_in(lab) == {WALK: (SIT,), WAVE: (SIT,)}


def test_rows_of_a_missing_file_wait_for_it(lab, tmp_path):
    put(book_of(lab), WALK, SIT)
    (lab / WALK).rename(tmp_path / "away.csv")
    put(book_of(lab), WAVE, SIT)
    (tmp_path / "away.csv").rename(lab / WALK)
    assert answers_in(lab) == {WALK: (SIT,), WAVE: (SIT,)}


def test_labels_stay_on_their_frames_when_the_import_rate_is_corrected(lab):
    np.save(lab / "S1/take.npy", motion())
    put(book_of(lab / "S1/take.npy"), "take.npy", SIT)
    save_settings(lab, ImportSettings(types={".npy": TypeSettings(rate=120)}))
    recording = with_answers(load_lab(lab / "S1/take.npy")).only_recording()
    assert (recording.rate, recording.answers) == (120, (SIT,))


def test_a_read_only_folder_keeps_edits_elsewhere_even_after_it_moves(lab, monkeypatch):
    put(book_of(lab), WALK, SIT)
    with monkeypatch.context() as patch:
        refuse_writing(patch, lab)
        table, book = (lab / "poseda-labels.csv").read_bytes(), book_of(lab)
        labels.restore(WALK, 0, 100).do(book)
        put(book, WAVE, SIT)
        labels.rename_action(book, "sit", "rest").do(book)
        assert "read-only" in book.refusal and (lab / "poseda-labels.csv").read_bytes() == table
    moved = lab.rename(lab.with_name("moved"))
    assert answers_in(moved) == {WAVE: (Interval(25, 50, "rest"),)} and renames_for(moved)["Sit"] == "rest"
    put(book_of(moved), WALK, Interval(0, 5, "lie"))
    shutil.rmtree(os.environ["POSEDA_HOME"])
    assert answers_in(moved) == {WALK: (Interval(0, 5, "lie"),), WAVE: (Interval(25, 50, "rest"),)}
    assert renames_for(moved)["sit"] == "rest"


def test_the_demos_labels_move_with_the_users_folder(lab, tmp_path, monkeypatch):
    book = book_of("demo")
    put(book, name := book.lab.recordings[3].name, SIT)
    monkeypatch.setenv("POSEDA_HOME", str((tmp_path / "home").rename(tmp_path / "new home")))
    assert answers_in("demo") == {name: (SIT,)}


def test_two_windows_merge_and_undo_spares_the_others_label(lab):
    one, other = book_of(lab), book_of(lab)
    edit = put(one, WALK, Interval(0, 60, "lie"))
    put(other, WALK, SIT)
    assert one.refresh() and one.recording(WALK).answers == (Interval(0, 25, "lie"), SIT, Interval(50, 60, "lie"))
    edit.undo(one)
    assert answers_in(lab) == {WALK: (SIT,)}


_LABELLER = """
import sys
from poseda.io.lab.load import load_lab
from poseda.core.recording import Interval
from poseda.labels import LabelBook, edits
book = LabelBook(load_lab(sys.argv[1]))
print(flush=True)
input()
for frame in range(int(sys.argv[2]), 100, 2):
    labels.label({"S1/walking_1.csv": [Interval(frame, frame + 1, sys.argv[2])]}).do(book)
    print(frame, flush=True)
"""


def test_racing_processes_lose_nothing_though_one_is_killed(lab):
    commands = [[sys.executable, "-c", _LABELLER, lab, first] for first in "01"]
    even, odd = racers = [subprocess.Popen(c, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for c in commands]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.write(b"\n")
        racer.stdin.flush()
    saved = {int(odd.stdout.readline()) for _ in range(20)}
    odd.kill()
    for racer in racers:
        racer.communicate()
    assert even.returncode == 0 and {answer.start for answer in answers_in(lab)[WALK]} >= {*saved, *range(0, 100, 2)}


def test_a_spreadsheets_edits_and_notes_are_kept_beside_those_made_while_it_was_open(lab):
    book = book_of(lab)
    put(book, WALK, SIT)
    lock = write(lab / ".~lock.poseda-labels.csv#", "")
    put(book, WALK, Interval(0, 10, "lie"))
    assert "spreadsheet" in book.refusal
    saved = "File;Action;Start;End;Remark\r\nS1\\walking_1.csv;sit;1;2,4;unsure\r\nS1/walking_1.csv;sit;90;91;late\r\n"
    write(lab / "poseda-labels.csv", saved)
    lock.unlink()
    labels.move_edges(WALK, Interval(25, 60, "sit"), 20, 60).do(book)
    assert answers_in(lab) == {WALK: (Interval(0, 10, "lie"), Interval(20, 60, "sit"))} and not book.refusal
    lines = (lab / "poseda-labels.csv").read_text(encoding="utf-8-sig").splitlines()
    assert [line.rpartition(",")[2] for line in lines] == ["Remark", "", "unsure", "late"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("file,action,start,end\nS1/walking_1.csv,sit,3,soon\n", "line 2"),
        ("file,action,start,end\nS1/walking_1.csv,sit,3,1\n", "later end"),
        ("file,action,start,end,origin\nS1/walking_1.csv,sit,1,3,guess\n", "'guess'"),
        ("PK\x03\x04", "header"),
    ],
)
def test_a_damaged_table_is_named_and_never_overwritten(lab, content, cause):
    table = write(lab / "poseda-labels.csv", content)
    with pytest.raises(DataError, match=f"poseda-labels.csv.*{cause}"):
        answers_in(lab)
    put(book_of(lab), WAVE, SIT)
    assert table.read_text() == content
    table.unlink()
    assert answers_in(lab) == {WAVE: (SIT,)}


def test_a_write_that_fails_everywhere_leaves_the_table_whole(lab, monkeypatch):
    book = book_of(lab)
    put(book, WALK, SIT)

    def fill_the_disk(stream, rows):
        stream.write("file,sub")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(stored, "print_csv", fill_the_disk)
    with pytest.raises(PosedaError, match="No space left"):
        put(book, WALK, Interval(0, 99, "lie"))
    assert book.recording(WALK).answers == (SIT,) == answers_in(lab)[WALK]


def test_renames_and_merges_reach_the_datas_labels_and_can_be_undone(lab):
    book = book_of(lab)
    put(book, WALK, SIT)
    labels.describe_action("walking", "#112233", "W").do(book)
    labels.rename_action(book, "walking", "gait").do(book)
    merge = labels.rename_action(book, "sit", "gait")
    merge.do(book)
    labels.rename_action(book, "waving", "sitting").do(book)
    dataset = with_answers(with_answers(load_lab(lab)))
    assert dataset.actions == ["gait", "sitting"] and ",gait," in (lab / "poseda-labels.csv").read_text()
    assert book.catalogue.entry("gait")[1:3] == ("#112233", "W")
    assert [renames_for(path).get("Walking") for path in (lab, lab / WALK, lab.parent)] == ["gait"] * 3
    merge.undo(book)
    assert answers_in(lab) == {WALK: (SIT,)}
    with pytest.raises(DataError, match="was renamed to 'gait'"):
        labels.rename_action(book, "sit", "walking").do(book)
    labels.rename_action(book, "gait", "walking").do(book)
    assert book.lab.actions == ["sitting", "walking"]
