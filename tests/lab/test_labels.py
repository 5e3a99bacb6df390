import errno
import os
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d

from poseda import labels
from poseda.core.timeline import OTHER, Interval, Origin
from poseda.errors import DataError, PosedaError
from poseda.io import files
from poseda.io.lab import tables
from poseda.io.lab.book import LabelBook
from poseda.io.lab.conversions import Conversions
from poseda.io.lab.load import load_lab, open_lab, renames_for, with_answers
from poseda.io.motion.settings import ImportSettings, TypeSettings, save_settings
from tests.support import NAMES, motion, trc, wide_csv, write

# Recordings of 4 s, at 25 frames a second.
WALK, WAVE = "S1/walking_1.csv", "S5/waving_1.csv"
SIT = Interval(1.0, 2.0, "sit")
TABLE = "poseda-labels.csv"


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setenv("POSEDA_HOME", str(tmp_path / "home"))
    for subject in ("S1", "S5"):
        for action in ("walking", "waving"):
            write(tmp_path / "all/lab" / subject / f"{action}_1.csv", wide_csv(motion(action, subject)))
    write(tmp_path / "all/lab/poseda-names.csv", "file,action\n*,as named\n")
    return tmp_path / "all/lab"


def book_of(path):
    return LabelBook(load_lab(path))


def put(book, name, *answers):
    edit = labels.label({name: answers})
    edit.do(book)
    return edit


def answers_in(path):
    return {r.name: r.answers.bouts for r in open_lab(path).recordings if r.answers.bouts}


def lines_of(table):
    return table.read_text(encoding="utf-8-sig").splitlines()


def add_column(table, heading, *cells):
    write(table, "".join(f"{line},{cell}\n" for line, cell in zip(lines_of(table), [heading, *cells], strict=True)))


def last_column(table):
    return [line.rpartition(",")[2] for line in lines_of(table)]


def refuse_writing(monkeypatch, folder):
    """Permissions do not bind root, so the refusal comes from the last step of writing."""
    replace_file = os.replace

    def guarded(source, target):
        if str(target).startswith(str(folder)):
            raise PermissionError(13, "Permission denied")
        replace_file(source, target)

    monkeypatch.setattr(os, "replace", guarded)
    monkeypatch.setattr(files.time, "sleep", lambda seconds: None)


def test_an_edit_is_a_plain_row_at_once_and_the_recordings_are_untouched(lab):
    before = {file: file.read_bytes() for file in lab.rglob("*.csv")}
    loaded = load_lab(lab)
    assert with_answers(loaded) is loaded
    formula = Interval(2.4, 2.8, "=1+1, é")
    put(LabelBook(loaded), WALK, SIT, formula)
    lines = lines_of(lab / TABLE)
    assert lines[0] == "file,subject,action,start,end,origin,rate,frames,mark"
    assert lines[1].startswith("S1/walking_1.csv,S1,sit,1.0,2.0,typed,") and '"\'=1+1, é"' in lines[2]
    assert answers_in(lab) == {WALK: (SIT, formula)}
    assert all(file.read_bytes() == content for file, content in before.items())


def test_random_edits_match_a_label_per_frame_and_undo_retraces_them(lab):
    book, random, done = book_of(lab), np.random.default_rng(0), []
    put(book, WALK, check := Interval(1.6, 1.64, "walking", Origin.CHECK))
    classes = ["walking", "a", "b", ""]
    frames = np.array(["walking"] * 100, object)
    for _ in range(40):
        first, last = sorted(random.choice(101, 2, replace=False).tolist())
        action = str(random.choice(["a", "b", "", "restore"]))
        edit = labels.label({WALK: [Interval(first / 25, last / 25, action)]})
        if action == "restore":
            edit, action = labels.restore(WALK, first / 25, last / 25), "walking"
        done.append((edit, book.recording(WALK).answers))
        edit.do(book)
        frames[first:last] = action
        recording = book.recording(WALK)
        standing = recording.frame_classes(recording.standing_labels.bouts, classes[:3])
        assert [classes[index] for index in standing] == frames.tolist()
        assert recording.checks == (check,)
    final = book.recording(WALK).answers.bouts
    for edit, before in reversed(done):
        edit.undo(book)
        assert book.recording(WALK).answers == before
    for edit, _ in done:
        edit.redo(book)
    assert answers_in(lab) == {WALK: final}


def test_accepting_fills_only_unlabelled_time(lab):
    book = book_of(lab)
    put(book, WALK, Interval(0.8, 2.4, ""))
    put(book, WALK, Interval(1.2, 1.6, "sit"))
    labels.accept(WALK, [Interval(0, 2, "run", Origin.PREDICTED)]).do(book)
    assert [bout[:4] for bout in book.recording(WALK).standing_labels.bouts] == [
        (0.0, 0.8, "walking", "imported"),
        (0.8, 1.2, "run", "accepted"),
        (1.2, 1.6, "sit", "typed"),
        (1.6, 2.0, "run", "accepted"),
        (2.4, 4.0, "walking", "imported"),
    ]
    assert labels.merged_segments(book.recording(WALK))[1] == (20, 30, "run")


def test_labels_are_found_however_the_data_is_opened(lab):
    put(book_of(lab), WALK, SIT)
    manifest = write(lab.parent.parent / "lists/mine.csv", "file,subject\n../all/lab/S1/walking_1.csv,Ann\n")
    inner = write(lab / "notes/list.csv", "file,subject\nS1/walking_1.csv,Ann\n")
    assert answers_in(inner) == {WALK: (SIT,)}
    inner.unlink()
    for path in (lab / "S1", lab / WALK, lab.parent, manifest):
        assert list(answers_in(path).values()) == [(SIT,)]
    put(book_of(lab / "S5/waving_1.csv"), "waving_1.csv", SIT)
    put(book_of(lab / "S1"), "walking_1.csv", Interval(0, 1.2, "lie"))
    assert answers_in(lab) == {WALK: (Interval(0, 1.2, "lie"), Interval(1.2, 2, "sit")), WAVE: (SIT,)}
    assert open_lab(lab / "S5").strays == ()


def test_labels_follow_a_moved_folder_and_a_renamed_file_whose_name_is_taken(lab):
    put(book_of(lab), WALK, SIT)
    moved = lab.rename(lab.with_name("moved"))
    (moved / WALK).rename(moved / "S1/walking_9.csv")
    write(moved / WALK, wide_csv(motion("jogging")))
    assert answers_in(moved) == {"S1/walking_9.csv": (SIT,)}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("S1/gait_1.trc", trc(motion())),
        ("S1/gait_1.csv", wide_csv(uniform_filter1d(motion(), 3, axis=0))),
        (WALK, wide_csv(motion().round(3))),
    ],
    ids=["another format", "filtered", "in place"],
)
def test_labels_follow_a_file_that_is_renamed_and_exported_again(lab, name, text):
    put(book_of(lab), WALK, SIT)
    (lab / WALK).unlink()
    write(lab / name, text)
    assert answers_in(lab) == {name: (SIT,)} and open_lab(lab).strays == ()


def test_labels_survive_estimating_a_videos_poses_again_but_not_another_video(lab):
    def estimate(positions, video_id):
        np.savez(lab / "S1/clip.npz", positions=positions, joint_names=NAMES, rate=25, video_id=video_id)

    estimate(motion("jogging"), "0a1b")
    put(book_of(lab), "S1/clip.npz", SIT)
    estimate(motion("jogging", take=1), "0a1b")
    assert answers_in(lab) == {"S1/clip.npz": (SIT,)}
    estimate(motion("jogging", take=1), "2c3d")
    assert answers_in(lab) == {} and len(open_lab(lab).strays) == 1


def test_the_first_label_stores_which_way_up_the_files_were_read(lab):
    book = book_of(lab)
    assert len(book.lab.orientations) == 4
    put(book, WALK, SIT)
    assert not load_lab(lab).orientations


def test_renaming_a_persons_folder_while_it_is_open_loses_nothing(lab):
    book = book_of(lab)
    put(book, WALK, SIT)
    (lab / "S1").rename(lab / "Anna")
    put(book, WALK, lie := Interval(3.0, 4.0, "lie"))
    put(book, "S1/waving_1.csv", SIT)
    assert answers_in(lab) == {"Anna/walking_1.csv": (SIT, lie), "Anna/waving_1.csv": (SIT,)}


@pytest.mark.parametrize("opened", ["", "S1"])
def test_a_folder_that_takes_its_table_away_while_it_is_open_is_not_made_anew(lab, opened):
    first = book_of(lab / opened)
    put(first, first.lab.recordings[0].name, SIT)
    book = book_of(lab)
    (lab / opened).rename(lab.with_name("moved"))
    with pytest.raises(DataError, match="new place"):
        put(book, WAVE, SIT)
    assert not book.refresh() and book.recording(WALK).answers.bouts == (SIT,) and not (lab / opened).exists()


@pytest.mark.parametrize("positions", [motion(frames=125)[25:], motion(take=1)], ids=["shifted", "another take"])
def test_labels_of_a_changed_file_are_shown_and_not_used(lab, positions):
    put(book_of(lab), WALK, SIT)
    write(lab / WALK, wide_csv(positions))
    opened = open_lab(lab)
    (stray,) = opened.strays
    assert stray[:5] == (WALK, "S1", "the file has changed since they were made", (SIT,), 4.0)
    assert answers_in(lab) == {} and opened.problems[0].startswith(f"1 label of {WALK}: the file has changed")
    assert len(open_lab(lab / WALK).strays) == 1 and open_lab(lab / WAVE).strays == ()


def test_a_file_that_changes_while_it_is_open_does_not_get_labels_made_on_the_old_motion(lab):
    book = book_of(lab)
    write(lab / WALK, wide_csv(motion()[25:]))
    put(book, WALK, SIT)
    assert answers_in(lab) == {} and len(open_lab(lab).strays) == 1


def test_labels_of_a_trimmed_file_are_attached_again_with_a_shift(lab):
    early = Interval(0.0, 0.4, "lie")
    put(book_of(lab), WALK, early, Interval(2.0, 3.0, "sit"))
    write(lab / WALK, wide_csv(motion()[25:]))
    book = book_of(lab)
    edit = labels.attach_strays(book.lab.strays[0], WALK, shift=-1.0)
    edit.do(book)
    assert answers_in(lab) == {WALK: (SIT,)} and [stray.labels for stray in open_lab(lab).strays] == [(early,)]
    edit.undo(book)
    assert answers_in(lab) == {} and len(book.lab.strays[0].labels) == 2
    edit.redo(book)
    labels.discard_strays(book.lab.strays[0]).do(book)
    assert (book.lab.strays, book.lab.problems, len(lines_of(lab / TABLE))) == ((), (), 2)


def test_a_mistyped_path_is_reported_and_can_be_attached_though_the_table_is_read_only(lab, monkeypatch):
    write(lab / TABLE, "file,action,start,end\nS1/wlaking_1.csv,sit,1,2\ns5/WAVING_1.csv,sit,1,2\n")
    book = book_of(lab)
    assert book.lab.problems[0].startswith("1 label of S1/wlaking_1.csv: there is no such file")
    refuse_writing(monkeypatch, lab)
    labels.attach_strays(book.lab.strays[0], WALK).do(book)
    assert answers_in(lab) == {WALK: (SIT,), WAVE: (SIT,)} and open_lab(lab).strays == ()


def test_a_copy_of_a_file_does_not_take_its_labels(lab):
    put(book_of(lab), WALK, SIT)
    shutil.copy(lab / WALK, lab / "S5/walking_2.csv")
    assert answers_in(lab / "S5") == {} and answers_in(lab) == {WALK: (SIT,)}


def test_a_row_copied_to_another_file_in_a_spreadsheet_labels_that_file(lab):
    put(book_of(lab), WALK, SIT)
    table = (lab / TABLE).read_text(encoding="utf-8")
    write(lab / TABLE, table + table.splitlines()[1].replace(WALK, WAVE))
    assert answers_in(lab) == {WALK: (SIT,), WAVE: (SIT,)}


def test_rows_of_a_missing_file_are_shown_and_wait_for_it(lab, tmp_path):
    put(book_of(lab), WALK, SIT)
    (lab / WALK).rename(tmp_path / "away.csv")
    put(book := book_of(lab), WAVE, SIT)
    assert [stray.file for stray in book.lab.strays] == [WALK]
    (tmp_path / "away.csv").rename(lab / WALK)
    assert answers_in(lab) == {WALK: (SIT,), WAVE: (SIT,)}


def test_labels_stay_on_their_frames_when_the_import_rate_is_corrected(lab):
    np.save(lab / "S1/take.npy", motion())
    save_settings(lab, ImportSettings(types={".npy": TypeSettings(rate=25)}))
    put(book_of(lab / "S1/take.npy"), "take.npy", SIT)
    save_settings(lab, ImportSettings(types={".npy": TypeSettings(rate=120)}))
    recording = open_lab(lab / "S1/take.npy").only_recording()
    assert (recording.rate, recording.in_frames(recording.answers.bouts)) == (120, ((25, 50, "sit"),))


def test_a_read_only_folder_keeps_edits_elsewhere_even_after_it_moves(lab, monkeypatch):
    put(book_of(lab), WALK, SIT)
    rest, lie = SIT._replace(action="rest"), Interval(0, 0.2, "lie")
    with monkeypatch.context() as patch:
        refuse_writing(patch, lab)
        table, book = (lab / TABLE).read_bytes(), book_of(lab)
        labels.restore(WALK, 0, 4).do(book)
        put(book, WAVE, SIT)
        labels.rename_action(book, "sit", "rest").do(book)
        assert "read-only" in book.refusal and (lab / TABLE).read_bytes() == table
    moved = lab.rename(lab.with_name("moved"))
    assert answers_in(moved) == {WAVE: (rest,)} and renames_for(moved)["Sit"] == "rest"
    put(book_of(moved), WALK, lie)
    shutil.rmtree(os.environ["POSEDA_HOME"])
    assert answers_in(moved) == {WALK: (lie,), WAVE: (rest,)}
    assert renames_for(moved)["sit"] == "rest"


def test_labels_are_saved_on_a_file_system_without_locks(lab, monkeypatch):
    def refuse(descriptor, operation):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    put(book := book_of(lab), WALK, SIT)
    assert not book.refusal and answers_in(lab) == {WALK: (SIT,)}


def test_the_demos_labels_move_with_the_users_folder(lab, tmp_path, monkeypatch):
    book = book_of("demo")
    put(book, name := book.lab.recordings[3].name, SIT)
    monkeypatch.setenv("POSEDA_HOME", str((tmp_path / "home").rename(tmp_path / "new home")))
    assert answers_in("demo") == {name: (SIT,)}


def test_two_windows_merge_and_undo_spares_the_others_label(lab):
    one, other = book_of(lab), book_of(lab)
    edit = put(one, WALK, Interval(0, 2.4, "lie"))
    put(other, WALK, SIT)
    assert one.refresh() and one.recording(WALK).answers.bouts == (Interval(0, 1, "lie"), SIT, Interval(2, 2.4, "lie"))
    edit.undo(one)
    assert answers_in(lab) == {WALK: (SIT,)}


_LABELLER = """
import sys
from poseda import labels
from poseda.core.timeline import Interval
from poseda.io.lab.book import LabelBook
from poseda.io.lab.conversions import Conversions
from poseda.io.lab.load import load_lab
book = LabelBook(load_lab(sys.argv[1]))
print(flush=True)
input()
for frame in range(int(sys.argv[2]), 100, 2):
    labels.label({"S1/walking_1.csv": [Interval(frame / 25, (frame + 1) / 25, sys.argv[2])]}).do(book)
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
    frames = {round(answer.start * 25) for answer in answers_in(lab)[WALK]}
    assert even.returncode == 0 and frames >= {*saved, *range(0, 100, 2)}


def test_a_spreadsheets_edits_and_comments_are_kept_beside_those_made_while_it_was_open(lab):
    book = book_of(lab)
    put(book, WALK, SIT)
    lock = write(lab / ".~lock.poseda-labels.csv#", "")
    put(book, WALK, lie := Interval(0, 0.4, "lie"))
    assert "spreadsheet" in book.refusal
    saved = "File;Action;Start;End;Remark\r\nS1\\walking_1.csv;sit;1;2,4;unsure\r\nS1/walking_1.csv;sit;90;91;late\r\n"
    write(lab / TABLE, saved)
    lock.unlink()
    put(book, WALK, longer := Interval(0.8, 2.4, "sit"))
    assert answers_in(lab) == {WALK: (lie, longer)} and not book.refusal
    assert last_column(lab / TABLE) == ["Remark", "", "unsure", "late"]
    assert [stray.cause for stray in book.lab.strays] == ["they lie beyond the recording's end"]


def test_undo_and_redo_keep_the_users_columns_as_they_were_typed(lab):
    book = book_of(lab)
    first = put(book, WALK, SIT, Interval(3, 4, "lie"))
    add_column(lab / TABLE, "+score", "+3", "=A1")
    deletion = labels.restore(WALK, 0, 4)
    deletion.do(book)
    assert last_column(lab / TABLE) == ["+score"]
    deletion.undo(book)
    assert last_column(lab / TABLE) == ["+score", "+3", "=A1"]
    first.undo(book)
    first.redo(book)
    assert last_column(lab / TABLE) == ["+score", "+3", "=A1"]


def test_columns_added_to_the_actions_stay(lab):
    book, table = book_of(lab), lab / "poseda-actions.csv"
    colouring = labels.describe_action("walking", "#112233")
    colouring.do(book)
    add_column(table, "definition", "-slowly")
    labels.describe_action("walking", "#445566", "W").do(book)
    (renaming := labels.rename_action(book, "walking", "gait")).do(book)
    assert last_column(table) == ["definition", "-slowly", ""]
    renaming.undo(book)
    colouring.undo(book)
    colouring.redo(book)
    assert lines_of(table)[1:] == ["walking,#445566,W,,-slowly"]


@pytest.mark.parametrize("typed", ["Plié down", unicodedata.normalize("NFD", "plié-down")])
def test_another_spelling_makes_no_second_action(lab, typed):
    (lab / WAVE).rename(lab / "S5/plié_down_1.csv")
    book = book_of(lab)
    labels.describe_action(typed, key="P").do(book)
    put(book, WALK, SIT._replace(action=typed))
    assert answers_in(lab) == {WALK: (SIT._replace(action="plié_down"),)}
    assert book.catalogue.actions == ["plié_down"] and "plié_down" in book.lab.actions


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
    table = write(lab / TABLE, content)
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

    monkeypatch.setattr(tables, "print_csv", fill_the_disk)
    with pytest.raises(PosedaError, match="No space left"):
        put(book, WALK, Interval(0, 3.9, "lie"))
    assert book.recording(WALK).answers.bouts == (SIT,) == answers_in(lab)[WALK]


def test_renames_and_merges_reach_the_datas_labels_and_can_be_undone(lab):
    book = book_of(lab)
    put(book, WALK, SIT)
    labels.describe_action("walking", "#112233", "W").do(book)
    labels.rename_action(book, "walking", "gait").do(book)
    merge = labels.rename_action(book, "sit", "gait")
    merge.do(book)
    labels.rename_action(book, "waving", "sitting").do(book)
    assert with_answers(open_lab(lab)).actions == ["gait", "sitting"] and ",gait," in (lab / TABLE).read_text()
    assert book.catalogue.entry("gait")[1:3] == ("#112233", "W")
    assert [renames_for(path).get("Walking") for path in (lab, lab / WALK, lab.parent)] == ["gait"] * 3
    merge.undo(book)
    assert answers_in(lab) == {WALK: (SIT,)}
    with pytest.raises(DataError, match="was renamed to 'gait'"):
        labels.rename_action(book, "sit", "walking").do(book)
    labels.rename_action(book, "gait", "walking").do(book)
    assert book.lab.actions == ["sitting", "walking"]


def test_time_that_was_looked_through_is_idle_until_that_is_taken_back(lab):
    name = write(lab / "S9/take_1.csv", wide_csv(motion(subject="S9"))).relative_to(lab).as_posix()
    book = book_of(lab)
    put(book, name, SIT)
    assert book.recording(name).training_answers == (SIT,)
    labels.mark_reviewed(name).do(book)
    labels.mark_reviewed(name, 3.0, 4.0, reviewed=False).do(book)
    (recording,) = open_lab(lab).of("S9")
    assert recording.training_answers == (Interval(0, 1, OTHER), SIT, Interval(2, 3, OTHER))


def test_a_videos_offset_is_kept(lab):
    video = write(lab / "S1/walking_1.MP4", "")
    book = book_of(lab)
    assert (book.recording(WALK).video, book.recording(WAVE).video) == ((video, 0.0), None)
    labels.set_video_offset(WALK, 30.0).do(book)
    (edit := labels.set_video_offset(WALK, -1.5)).do(book)
    assert open_lab(lab).recordings[0].video == (video, -1.5)
    edit.undo(book)
    assert book.recording(WALK).video.offset == 30.0


def test_labels_that_were_made_on_the_video_move_with_its_offset(lab):
    write(lab / "S1/walking_1.mp4", "")
    write(lab / "S1/walking_1.txt", "2.0\t3.0\tsit\n4.2\t4.6\tlie\n")
    book = book_of(lab)
    labels.set_video_offset(WALK, 1.0).do(book)
    assert book.recording(WALK).segments == ((25, 50, "sit"),)
    book = book_of(lab)
    assert book.recording(WALK).segments == ((25, 50, "sit"), (80, 90, "lie"))
    labels.set_video_offset(WALK, 0.8).do(book)
    assert book.recording(WALK).segments == ((30, 55, "sit"), (85, 95, "lie"))


def test_a_person_stays_finished_under_a_new_name(lab):
    book = book_of(lab)
    before = book.lab
    labels.mark_finished(book, "S5").do(book)
    assert book.lab.finished == {"S5"} and book.lab.recordings == before.recordings
    (lab / "S5").rename(lab / "P5")
    book = book_of(lab)
    assert book.lab.finished == {"P5"}
    labels.mark_finished(book, "P5", finished=False).do(book)
    assert open_lab(lab).finished == set()


def test_repetitions_that_touch_stay_apart_and_are_no_labels(lab):
    book = book_of(lab)
    labels.set_repetitions(WALK, 0, 4, [Interval(start, start + 1, "walking") for start in range(4)]).do(book)
    labels.set_repetitions(WALK, 2, 4, []).do(book)
    labels.rename_action(book, "walking", "gait").do(book)
    recording = open_lab(lab).recordings[0]
    assert recording.repetitions == (Interval(0, 1, "gait"), Interval(1, 2, "gait")) and not recording.answers


def test_format_2s_tables_open_whole_and_take_an_edit(tmp_path, monkeypatch):
    """Its spare tables were written while the lab lay elsewhere."""
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format-2-labels", tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("POSEDA_HOME", str(tmp_path / "home"))
    for _ in ("with the spare tables", "after they have come home"):
        book = book_of(tmp_path / "lab")
        assert {r.name: (r.subject, labels.merged_segments(r)) for r in book.lab.recordings} == {
            "guest/yard.csv": ("P2", ((0, 30, "=dig"),)),
            "P1/walking_1.csv": ("P1", ((5, 30, "walking"),)),
            "P1/waving_1.csv": ("P1", ((0, 30, "greeting"),)),
            "P7/recording_1.csv": ("P7", ((0, 10, "walking"), (10, 15, "sit_down"), (15, 22, "walking"))),
        }
        assert book.lab.of("P7")[0].checks == (Interval(1.0, 1.04, "walking", Origin.CHECK),)
        entries = [book.catalogue.entry(action)[:3] for action in book.catalogue.actions]
        assert entries == [("walking", "#112233", "W"), ("greeting", "#445566", "G"), ("sit_down", "", "")]
        assert book.lab.problems == book.lab.questions == ()
        labels.mark_finished(book, "P1").do(book)
        shutil.rmtree(tmp_path / "home")
    assert "Ann" in last_column(tmp_path / "lab" / TABLE)


@pytest.mark.parametrize(
    ("edited", "converted"),
    [("abXde", "X"), ("abde", ""), ("abccde", "c"), ("Xabcde", "X"), ("aXcYe", "XcY"), ("", ""), ("abcde", "")],
)
def test_a_long_table_is_converted_again_only_where_it_was_edited(edited, converted):
    conversions, seen = Conversions(), []
    conversions.map("key", str.swapcase, "abcde")
    results = conversions.map("key", lambda letter: seen.append(letter) or letter.swapcase(), edited)
    assert "".join(results) == edited.swapcase() and "".join(seen) == converted
