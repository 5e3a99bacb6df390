import unicodedata

import pytest

from poseda.cli import main
from poseda.io.lab.layout import find_layout, find_recordings
from poseda.io.lab.load import load_lab
from poseda.io.motion.settings import ImportSettings, save_settings
from poseda.io.names.corrections import FILE_NAME, Correction, read_corrections, save_corrections
from tests.lab.test_folders import folder_of
from tests.support import write


def reading(path):
    """Each file's "subject:action", with a question mark where poseda asks."""
    layout = find_layout(path)
    return {
        layout.name_of(file): f"{identity.subject}:{identity.action or ''}{'?' if identity.suggestion else ''}"
        for file, identity in layout.files.items()
    }


def touch(root, names):
    for name in names:
        write(root / name, "")
    return root


def for_two(**actions):
    return {
        f"{person}/{name.replace('__', '/')}": f"{person}:{action}"
        for person in ("P1", "P2")
        for name, action in actions.items()
    }


def unlabelled(*names):
    return {f"{person}/{name}": f"{person}:" for person in ("P1", "P2") for name in names}


LAYOUTS = {
    "run is an action": for_two(run_1="run", run_2="run", walk_1="walk", sit_1="sit"),
    "run alone is doubtful": for_two(run_1="?", run_2="?"),
    "run ends an action": for_two(treadmill_run_1="treadmill_run", treadmill_walk_1="treadmill_walk"),
    "two kinds of run": for_two(treadmill_run_1="treadmill_run", outdoor_run_1="outdoor_run"),
    "run counts takes": for_two(walk_run_1="walk", walk_run_2="walk", sit_run1="sit", run_run_1="run"),
    "run counts takes in folders": for_two(walk__run_1="walk", sit__run_1="sit", run__run_1="run"),
    "a target's runs": for_two(walk_1="walk", sit_1="sit") | {"P7/run_1": "P7:?", "P7/run_2": "P7:?"},
    "a target that only runs": for_two(walk_1="walk", run_1="run") | {"P7/run_1": "P7:run"},
    "numbered exercises": for_two(exercise_1_take_1="exercise_1", exercise_3_take_1="exercise_3"),
    "exercises and bare takes": for_two(
        exercise_1_1="exercise_1", exercise_1_2="exercise_1", exercise_2_1="exercise_2"
    ),
    "exercises in folders": for_two(exercise_1__1="exercise_1", exercise_2__take1="exercise_2"),
    "exercises or takes": for_two(exercise_1="?", exercise_2="?"),
    "joined numbers": for_two(ex1="ex1", ex2="ex2", A3_1="A3"),
    "angles": for_two(jump_90_1="jump_90", jump_180_1="jump_180", jump_180_2="jump_180", walk_1="walk"),
    "angles without takes": for_two(turn_90="turn_90", turn_180="turn_180"),
    "one angle": for_two(jump_90_1="jump_90", jump_1="jump"),
    "speeds": {"P1/walk_0.8_1": "P1:walk_0.8", "P1/walk_1.25_1": "P1:walk_1.25"},
    "sessions and takes": for_two(walk_1_1="walk", walk_1_2="walk", walk_2_1="walk", sit_1_1="sit"),
    "ten takes": for_two(**{f"walk_{take}": "walk" for take in range(1, 12)}),
    "joined takes": for_two(walking1="walking", walking2="walking", Squat01="Squat", STS1="STS"),
    "the person's number": {"P1/walk_01_take1": "P1:walk", "P2/walk_02_take1": "P2:walk"},
    "occasions": unlabelled("2026-03-02_morning", "monday", "shift1", "recording_1h", "shift_2", "day1_am", "pre"),
    "devices' names": unlabelled("Take 2026-03-02 10.15.32 AM", "IMG_0042", "Trial01", "20260302T101532", "Cal 01"),
    "occasions beside actions": for_two(walk_1="walk", sit_1="sit", monday="", shift1="", recording_30min=""),
    "occasions around actions": {
        "P1/2026-03-02_walk_1": "P1:walk",
        "P1/walk_20260303_101500": "P1:walk",
        "P1/monday/sit (2)": "P1:sit",
        "P1/03_sit_morning": "P1:sit",
        "P2/session2/trial3_walk_filtered": "P2:walk",
        "P2/sit_post_cam1": "P2:sit",
    },
    "words with two meanings": for_two(
        weight_shift_1="weight_shift", good_morning_1="good_morning", take_off_jacket_1="take_off_jacket"
    ),
    "clinical tests": {"P1/6min_walk_1": "P1:6min_walk", "P1/sit_to_stand_1": "P1:sit_to_stand", "P1/TUG_1": "P1:TUG"},
    "numbers in front": for_two(**{"90_turn_1": "90_turn", "180_turn_1": "180_turn", "10_m_walk_1": "10_m_walk"}),
    "lettered occasions": unlabelled("shiftA", "session_b", "Montag"),
    "places and dated names": for_two(warehouse_1="?", mixed="?", walk_1="walk") | {"P1/2026-03-02_bay3": "P1:?"},
    "poses or sessions": for_two(warrior_1_1="?", warrior_2_1="?"),
    "actions that end like categories": for_two(tree_pose_1="tree_pose", dual_task_2="dual_task", a_1="a"),
    "no separators": {"P01walk01": "P01:walk", "P02squat01": "P02:squat", "P02T1": "P02:"},
    "any language": for_two(gehen_1="gehen", 走る_1="走る", चलना_1="चलना"),
    "words of one person each": {"P1/gehen_1": "P1:gehen", "P2/sitzen_1": "P2:sitzen"},
    "a name nobody shares": for_two(walk_1="walk", sit_1="sit") | {"P7/bay_1": "P7:?"},
    "an action of one's own": for_two(walk_1="walk") | {"P2/tadasana_1": "P2:tadasana"},
    "files named after people": {"P1/anna": "P1:?", "P2/bob": "P2:?"},
    "a place above the actions": for_two(gym__walk_1="walk", gym__sit_1="sit"),
    "a folder for each take": for_two(walk_1__data="walk", walk_2__data="walk", sit_1__data="sit"),
    "groups above people": {"patients/P1/rec_1": "P1:", "patients/P2/rec_1": "P2:", "controls/P3/rec_1": "P3:"},
    "groups above names": {
        "north/anna/walk_1": "anna:walk",
        "north/bob/sit_1": "bob:sit",
        "south/cy/walk_1": "cy:walk",
    },
    "splits above names": {"train/anna/walk_1": "anna:walk", "test/bob/walk_1": "bob:walk"},
    "dates above names": {"2026-03-02/anna/walk_1": "anna:walk", "2026-03-03/anna/sit_1": "anna:sit"},
    "actions above names": {"walk/anna/1": "anna:walk", "sit/anna/1": "anna:sit", "sit/bob/1": "bob:sit"},
    "actions above named files": {"walk/anna_1": "anna:walk", "sit/anna_2": "anna:sit", "sit/bob1": "bob:sit"},
    "actions and nobody": {"walk/001": "lab:walk", "sit/001": "lab:sit"},
    "unknown actions above people": {"gehen/P1_1": "P1:gehen", "sitzen/P1_1": "P1:sitzen", "gehen/P2_1": "P2:gehen"},
    "actions or groups": {"gehen/P1_1": "P1:?", "sitzen/P2_1": "P2:?"},
    "a wrapper": {"gait_lab/P1/rec_1": "P1:", "gait_lab/P2/rec_1": "P2:"},
    "a wrapper above names": {"mine/anna/walk_1": "anna:walk", "mine/bob/walk_1": "bob:walk"},
    "one person's folders": {"anna/walk/1": "anna:walk", "anna/sit/1": "anna:sit"},
    "people named like actions": {"walker/walk_1": "walker:walk", "rowan/walk_1": "rowan:walk", "may/sit": "may:sit"},
    "numbered folders": {"01/walk_1": "01:walk", "02/walk_1": "02:walk"},
    "flat with names": {"anna_sit_down_1": "anna:sit_down", "bob_walk_1": "bob:walk"},
    "flat with names and takes only": {"anna_1": "lab:?", "bob_1": "lab:?"},
    "flat with one person": {"sit_down_1": "lab:sit_down", "stand_up_1": "lab:stand_up"},
    "flat with names last": dict.fromkeys(("walk_anna_1", "walk_bob_1", "sit_anna_1", "sit_bob_1"), "lab:?"),
    "flat with other separators": {"P01-walk-1": "P01:walk", "walk P02 1": "P02:walk"},
    "BIDS": {"sub-01/ses-01/motion/sub-01_ses-01_task-walk_run-01_motion": "sub-01:walk"}
    | {"sub-02/ses-01/motion/sub-02_ses-01_task-sit_run-01_motion": "sub-02:sit"},
    "a person's days": {"P1_day1/walk_1": "P1:walk", "P1_day2/sit_1": "P1:sit", "P2_anna/walk_1": "P2_anna:walk"},
    "sessions above people": {"S1/P1/walk_1": "P1:walk", "S1/P2/walk_1": "P2:walk"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_names_are_read_from_the_whole_folder(tmp_path, layout):
    expected = {f"{name}.trc": meaning for name, meaning in LAYOUTS[layout].items()}
    assert reading(touch(tmp_path / "lab", expected)) == expected


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        ("P1/walk_1", "P1:walk"),
        ("P1/walk/2", "P1:walk"),
        ("x/P3_tadasana_2", "P3:tadasana"),
        ("x/sit_down_2", "x:sit_down"),
        ("x/pose2sim", "x:"),
        ("x/long", "x:"),
        ("x/02_01", "x:"),
        ("x/anna_kitchen", "x:"),
        ("P1/kitchen", "P1:"),
    ],
)
def test_one_file_needs_evidence_for_a_label(tmp_path, name, meaning):
    assert list(reading(write(tmp_path / f"{name}.trc", "")).values()) == [meaning]


def test_pose2sim_gives_one_version_of_each_trial(tmp_path):
    trial, crowd = "S00_P03_X/S00_P03_T01_BalancingTrial", "S00_P04_X/S00_P04_T00_Lifting"
    ends = ("0-100.trc", "0-100_filt_butterworth.trc", "0-100_filt_butterworth_LSTM.trc")
    names = [f"{trial}/pose-3d/S00_P03_T01_BalancingTrial_{end}" for end in ends]
    static = "S00_P03_X/S00_P03_T00_StaticTrial/pose-3d/S00_P03_T00_StaticTrial_0-12.trc"
    people = [f"{crowd}/pose-3d/S00_P04_T00_Lifting_P{number}_0-9.trc" for number in (1, 2)]
    others = [f"{trial}/pose/cam01.csv", f"{trial}/kinematics/a.csv", "S00_Calibration/Object_points.trc"]
    touch(tmp_path, [*names, static, *people, *others])
    assert reading(tmp_path) == {
        static: "P03:",
        names[1]: "P03:Balancing",
        people[0]: "P04 person 1:Lifting",
        people[1]: "P04 person 2:Lifting",
    }
    assert find_layout(tmp_path).notes == ["One version of each Pose2Sim trial is read, which leaves out 2 files."]
    assert list(reading(tmp_path / trial / "pose-3d").values()) == ["P03:Balancing"]


def test_pose2sim_trials_with_any_names(tmp_path):
    expected = {
        f"{person}/{trial}/pose-3d/{trial}_0-50.trc": f"{person}:{action}"
        for person in ("anna", "bob")
        for trial, action in (("walk_1", "walk"), ("Trial_2", ""))
    }
    assert reading(touch(tmp_path, expected)) == expected


def test_opencap_sessions_belong_to_the_person_in_their_metadata(tmp_path):
    expected = {}
    for session, person in (("OpenCapData_0a", "anna"), ("OpenCapData_1b", "anna"), ("OpenCapData_2c", "007")):
        write(tmp_path / session / "sessionMetadata.yaml", f"height_m: 1.7\nsubjectID: '{person}'\n")
        others = ["OpenSimData/Kinematics/squats1.csv", "MarkerData/PreAugmentation/squats1.trc", "README.txt"]
        touch(tmp_path / session, others)
        for trial, action in (("neutral", ""), ("squats1", "squats"), ("walk_2", "walk")):
            expected[f"{session}/MarkerData/{trial}.trc"] = f"{person}:{action}"
    assert reading(touch(tmp_path, expected)) == expected
    assert set(reading(tmp_path / "OpenCapData_2c/MarkerData").values()) == {"007:", "007:squats", "007:walk"}


def test_a_folder_called_markerdata_is_not_opencaps(tmp_path):
    expected = {"MarkerData/P1/walk_1.trc": "P1:walk", "MarkerData/P2/walk_1.trc": "P2:walk"}
    assert reading(touch(tmp_path, expected)) == expected


def test_freemocap_gives_the_body_of_each_recording(tmp_path):
    others = ("output_data/mediapipe_face_3d_xyz.csv", "output_data/raw_data/a.npy", "walk_by_frame.csv")
    touch(tmp_path / "P1/walk", ["output_data/mediapipe_body_3d_xyz.csv", *others])
    assert reading(tmp_path) == {"P1/walk/output_data/mediapipe_body_3d_xyz.csv": "P1:walk"}


def test_invisible_differences_make_no_second_class(tmp_path):
    decomposed = unicodedata.normalize("NFD", "Zoë/plié_2.csv")
    names = ["Zoë/plié_1.csv", decomposed, "Al/plié_1.csv", "Al/sit down_1.csv", "Al/sit\u00a0down_2.csv"]
    dataset = load_lab(folder_of(tmp_path, [*names, "Al/Other_1.csv"]))
    assert (dataset.subjects, dataset.actions) == (["Al", "Zoë"], ["other", "plié", "sit down"])


def test_a_doubtful_name_is_asked_about_until_it_is_answered(tmp_path, capsys):
    folder_of(tmp_path, ["P1/walk_1.csv", "P2/walk_1.csv", "P7/warehouse.csv", "P7/yard.csv"])
    assert load_lab(tmp_path).actions == ["walk"]
    assert main(["info", str(tmp_path)]) == 0
    printed = capsys.readouterr()
    assert "'warehouse' in P7/warehouse.csv" in printed.err and FILE_NAME in printed.err
    assert "P1/walk_1.csv    → P1, walk" in printed.out and "P7/yard.csv      → P7, unlabelled" in printed.out
    write(tmp_path / FILE_NAME, "File;Subject;Action\nP7/*;P8;Unlabeled\np7\\YARD.csv;;'=dig\nP2/*;P1;\n")
    dataset = load_lab(tmp_path)
    assert [(r.subject, *r.actions) for r in dataset.recordings] == [("P1", "walk")] * 2 + [("P8",), ("P8", "=dig")]
    assert dataset.questions == ()
    assert load_lab(tmp_path / "P7/yard.csv").actions == ["=dig"]


def test_saved_corrections_join_the_earlier_ones(tmp_path):
    save_corrections(tmp_path, [Correction("a.csv", "P1"), Correction("b.csv", action="+up")])
    save_corrections(tmp_path, [Correction("a.csv", action="walk")])
    assert read_corrections(tmp_path / FILE_NAME) == [("b.csv", "", "+up", ""), ("a.csv", "P1", "walk", "")]


def test_damaged_corrections_let_no_name_become_a_label(tmp_path):
    write(folder_of(tmp_path, ["P1/walk_1.csv"]) / FILE_NAME, "file,action\n,sit\n")
    dataset = load_lab(tmp_path)
    assert dataset.actions == [] and dataset.problems[0].startswith(f"{FILE_NAME}: line 2 has no file")


def test_a_subfolders_pattern_holds_when_the_parent_is_opened(tmp_path):
    touch(tmp_path, ["P1/walk_1.trc", "guests/sit-anna.trc"])
    save_settings(tmp_path / "guests", ImportSettings("{action}-{subject}"))
    assert reading(tmp_path) == {"guests/sit-anna.trc": "anna:sit", "P1/walk_1.trc": "P1:walk"}


@pytest.mark.parametrize(("rows", "first"), [("P1/a.trc,Anna\n", "Anna"), ("P1/a.trc,\n", "P1")])
def test_every_recording_is_found_whatever_the_manifest_says(tmp_path, rows, first):
    write(touch(tmp_path, ["P1/a.trc", "P2/b.trc"]) / "manifest.csv", "file,subject\n" + rows)
    root, subjects, problems = find_recordings(tmp_path)
    assert (root, subjects) == (tmp_path, {tmp_path / "P1/a.trc": first, tmp_path / "P2/b.trc": "P2"})
    assert len(problems) == (first == "P1")
