import json

import numpy as np
import pytest

from poseda.errors import DataError
from poseda.io.lab import contents
from poseda.io.lab.layout import OnlyVideos
from poseda.io.lab.load import load_lab
from poseda.io.motion.settings import FILE_NAME, ImportSettings, TypeSettings, save_settings
from tests.support import NAMES, motion, wide_csv, write


def folder_of(root, names):
    for number, name in enumerate(names):
        write(root / name, wide_csv(motion() + number))
    return root


def identities(root):
    return sorted((r.subject, *r.actions) for r in load_lab(root).recordings)


@pytest.mark.parametrize(
    "names",
    [
        ["P1/sit_down/1.csv", "P2/walk/take2.csv"],
        ["P1/sit_down_1.csv", "P2/walk-02.csv"],
        ["P1_sit_down_01.csv", "P2_walk.csv"],
        ["sit_down/P1_1.csv", "walk/P2_trial3.csv"],
        ["sit_down/P1/1.csv", "walk/P2/1.csv"],
        ["export/P1/session1/sit_down_1.csv", "export/P2/session1/P2_walk_1.csv"],
    ],
)
def test_subject_and_action_come_from_names(tmp_path, names):
    assert identities(folder_of(tmp_path, names)) == [("P1", "sit_down"), ("P2", "walk")]


def test_any_names_any_case_and_missing_labels(tmp_path):
    names = ["north/Walk_1.csv", "north/walk_2.csv", "south/walk.csv", "east/recording_01.csv", "east/2026-05-01.csv"]
    assert identities(folder_of(tmp_path, names)) == [
        ("east",),
        ("east",),
        ("north", "walk"),
        ("north", "walk"),
        ("south", "walk"),
    ]


def test_a_pattern_overrides_the_guess(tmp_path):
    save_settings(
        folder_of(tmp_path, ["walk-north.csv", "sit-south.csv", "other.csv"]), ImportSettings("{action}-{subject}")
    )
    assert identities(tmp_path) == [("north", "walk"), ("south", "sit")]
    assert "other.csv: its path does not fit" in load_lab(tmp_path).problems[0]


@pytest.mark.parametrize(
    "manifest",
    [
        "file,subject,action,start,end\na.csv,007,walk,0,1.6\na.csv,007,=sit,2,\nsub/b.csv,P2,,,\ngone.csv,P2,walk,,\n",
        "\ufeffTrial list\r\n\r\nSubject;FILE;Action;Start (s);End (s)\r\n007;a.csv;walk;0;1,6\r\n"
        ";;;;\r\n007;a.csv;=sit;2;4\r\nP2;sub\\b.csv\r\nP2;gone.csv\r\n",
        "file,subject,label,start_frame,end_frame\na.csv,007,walk,0,40\na.csv,007,=sit,50,100\nsub/b.csv,P2\ngone.csv,P2\n",
    ],
    ids=["plain", "spreadsheet", "frames"],
)
def test_manifest(tmp_path, manifest):
    write(folder_of(tmp_path, ["a.csv", "sub/b.csv", "unlisted.csv"]) / "trials.csv", manifest)
    dataset = load_lab(tmp_path)
    assert [(r.subject, r.segments) for r in dataset.recordings] == [
        ("007", ((0, 40, "walk"), (50, 100, "=sit"))),
        ("P2", ()),
    ]
    assert dataset.problems == ("gone.csv: it does not exist",) and "not in trials.csv" in dataset.notes[0]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.csv,P1,walk,0,90", "line 2 does not lie within"),
        ("a.csv,P1,walk,0,2\na.csv,P1,sit,1,3", "lines 2 and 3 overlap"),
        ("a.csv,P1,walk,0,1\na.csv,P2,sit,1,3", "line 3 gives a.csv to P2"),
        ("a.csv,,walk,0,1", "line 2 has no subject"),
    ],
)
def test_bad_manifest(tmp_path, rows, cause):
    write(folder_of(tmp_path, ["a.csv"]) / "manifest.csv", "file,subject,action,start,end\n" + rows)
    with pytest.raises(DataError, match=cause):
        load_lab(tmp_path)


def test_a_recording_with_file_and_subject_columns_is_no_manifest(tmp_path):
    header, *rows = wide_csv(motion()).split()
    write(tmp_path / "walk.csv", "\n".join(["file,subject," + header, *("video.mp4,P1," + row for row in rows)]))
    assert len(load_lab(tmp_path).recordings[0]) == 100


def test_saved_answers_hold_for_the_folder_and_for_one_file(tmp_path):
    (tmp_path / "P1").mkdir()
    np.save(tmp_path / "P1/walk.npy", 100 * motion()[..., [0, 2, 1]] * [1, -1, 1])
    save_settings(tmp_path, ImportSettings(types={".npy": TypeSettings("cm", "-y", 50, False, tuple(NAMES))}))
    for path in (tmp_path, tmp_path / "P1/walk.npy"):
        (recording,) = load_lab(path).recordings
        assert recording.rate == 50 and list(recording.skeleton.names) == NAMES
        assert np.allclose(recording.positions, motion(), atol=1e-5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"format": 99}', "newer poseda"), ('{"types": {".csv": {"up": "w"}}}', "up is 'w'"), ("{", "line 1")],
)
def test_bad_saved_answers(tmp_path, text, cause):
    write(folder_of(tmp_path, ["a.csv"]) / FILE_NAME, text)
    with pytest.raises(DataError, match=f"{FILE_NAME}: .*{cause}"):
        load_lab(tmp_path)


def test_a_lying_exercise_stays_lying(tmp_path):
    folder_of(tmp_path, ["P1/walk_1.csv", "P1/walk_2.csv"])
    write(tmp_path / "P1/bridge.csv", wide_csv(motion("waving")[..., [2, 0, 1]]))
    lying = load_lab(tmp_path).recordings[0]
    assert lying.actions == ("bridge",) and np.ptp(lying.positions[0, :, 0]) > 1.2


def test_a_text_file_of_positions_is_a_recording_and_notes_are_not(tmp_path):
    write(tmp_path / "P1/walk_1.txt", "Event\tStart\t1\t0.0\n" + wide_csv(motion()).replace(",", "\t"))
    write(tmp_path / "P1/notes.txt", "Walked, then sat.")
    assert identities(tmp_path) == [("P1", "walk")] and load_lab(tmp_path).problems == ()


def test_videos_without_poses_are_listed(tmp_path):
    videos = [write(tmp_path / name, "") for name in ("P1/walk_1.mp4", "P1/walk_2.MOV")]
    for path, waiting in ((tmp_path, videos), (videos[0], videos[:1])):
        with pytest.raises(OnlyVideos, match="poseda pose") as raised:
            load_lab(path)
        assert list(raised.value.videos) == waiting
    np.savez(tmp_path / "P1/walk_1.npz", positions=motion(), joint_names=NAMES, rate=25)
    lab = load_lab(tmp_path)
    assert (lab.only_recording().video.path, lab.videos_without_poses) == (videos[0], (videos[1],))
    assert load_lab(videos[0]).only_recording().name == "walk_1.npz"


def test_a_type_whose_format_is_stated_counts_as_a_recording(tmp_path):
    save_settings(folder_of(tmp_path, ["P1/walk_1.dat"]), ImportSettings(types={".dat": TypeSettings(format="table")}))
    assert identities(tmp_path) == [("P1", "walk")]


def test_a_file_for_each_frame_makes_one_recording(tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "MAX_FILES", 20)
    pixels = 200 * motion(frames=30)[:, np.arange(25) % 12][..., [0, 2]] * [1, -1] + 1000
    for take, folder in (("walk_1", "P1/walk_1_json"), ("sit_1", "P2/output"), ("lie_2", "P2/output")):
        for frame, pose in enumerate(pixels + 3 * np.random.default_rng(len(take)).random(pixels.shape)):
            person = {"pose_keypoints_2d": np.c_[pose, np.ones(25)].ravel().tolist()}
            write(tmp_path / folder / f"{take}_{frame:012}_keypoints.json", json.dumps({"people": [person]}))
    lab = load_lab(tmp_path)
    found = [(r.subject, r.session, *r.actions, len(r)) for r in lab.recordings]
    assert found == [("P1", "", "walk", 30), ("P2", "", "lie", 30), ("P2", "", "sit", 30)] and lab.problems == ()
    alone = load_lab(tmp_path / "P1/walk_1_json/walk_1_000000000017_keypoints.json").only_recording()
    assert (alone.name, alone.subject) == ("walk_1_000000000000_keypoints.json", "P1")
