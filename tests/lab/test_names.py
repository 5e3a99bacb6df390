import itertools
import unicodedata
from dataclasses import replace

import numpy as np
import pytest

from poseda import labels
from poseda.cli import main
from poseda.core.timeline import Interval
from poseda.errors import ConfigError
from poseda.io.lab.book import LabelBook
from poseda.io.lab.corrections import AS_NAMED, FILE_NAME, Correction, save_corrections
from poseda.io.lab.doubts import without_doubted_names
from poseda.io.lab.layout import find_every_recording, find_layout
from poseda.io.lab.load import load_lab, open_lab
from poseda.io.lab.names import read_path
from poseda.io.motion.settings import ImportSettings, save_settings
from tests.lab.test_folders import folder_of
from tests.support import NAMES, motion, write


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
    "run ends an action": for_two(treadmill_run_1="treadmill_run", treadmill_walk_1="treadmill_walk"),
    "two kinds of run": for_two(treadmill_run_1="treadmill_run", outdoor_run_1="outdoor_run"),
    "run counts takes": for_two(walk_run_1="walk", walk_run_2="walk", sit_run1="sit", run_run_1="run"),
    "run counts takes in folders": for_two(walk__run_1="walk", sit__run_1="sit", run__run_1="run"),
    "a target that only runs": for_two(walk_1="walk", run_1="run") | {"P7/run_1": "P7:run"},
    "numbered exercises": for_two(exercise_1_take_1="exercise_1", exercise_3_take_1="exercise_3"),
    "exercises and bare takes": for_two(
        exercise_1_1="exercise_1", exercise_1_2="exercise_1", exercise_2_1="exercise_2"
    ),
    "exercises in folders": for_two(exercise_1__1="exercise_1", exercise_2__take1="exercise_2"),
    "exercises or takes": for_two(exercise_1="?", exercise_2="?"),
    "joined numbers": for_two(ex1="?", A3="?", A3_1="A3"),
    "angles": for_two(jump_90_1="jump_90", jump_180_1="jump_180", jump_180_2="jump_180", walk_1="walk"),
    "one angle": for_two(jump_90_1="jump_90", jump_1="jump"),
    "speeds": {"P1/walk_0.8_1": "P1:walk_0.8", "P1/walk_1.25_1": "P1:walk_1.25"},
    "ten takes": for_two(**{f"walk_{take}": "walk" for take in range(1, 12)}),
    "joined takes": for_two(walking1="walking", walking2="walking", Squat01="Squat", STS1="STS"),
    "occasions": unlabelled("2026-03-02_morning", "monday", "shift1", "recording_1h", "shift_2", "day1_am", "pre"),
    "devices' names": unlabelled("Take 2026-03-02 10.15.32 AM", "IMG_0042", "Trial01", "20260302T101532", "Cal 01"),
    "occasions beside actions": for_two(walk_1="walk", sit_1="sit", monday="", shift1="", recording_30min=""),
    "occasions around actions": {
        "P1/2026-03-02_walk_1": "P1:walk",
        "P1/walk_20260303_101500": "P1:walk",
        "P1/monday/sit (2)": "P1:sit",
        "P1/03_sit": "P1:sit",
        "P2/session2/trial3_walk_filtered": "P2:walk",
        "P2/sit_post_cam1": "P2:sit",
    },
    "words with two meanings": for_two(
        weight_shift_1="weight_shift", good_morning_1="good_morning", take_off_jacket_1="take_off_jacket"
    ),
    "clinical tests": {"P1/6min_walk_1": "P1:6min_walk", "P1/sit_to_stand_1": "P1:sit_to_stand", "P1/TUG_1": "P1:TUG"},
    "numbers in front": for_two(**{"90_turn_1": "90_turn", "180_turn_1": "180_turn", "10_m_walk_1": "10_m_walk"}),
    "lettered occasions": unlabelled("shiftA", "session_b"),
    "actions that end like categories": for_two(tree_pose_1="tree_pose", dual_task_2="dual_task", a_1="a"),
    "no separators": {"P01walk01": "P01:walk", "P02squat01": "P02:squat", "P02T1": "P02:"},
    "any language": for_two(gehen_1="gehen", 走る_1="走る", चलना_1="चलना"),
    "words of one person each": {"P1/gehen_1": "P1:gehen", "P2/sitzen_1": "P2:sitzen"},
    "an action of one's own": for_two(walk_1="walk") | {"P2/tadasana_1": "P2:tadasana"},
    "files named after people": {"P1/anna": "P1:?", "P2/bob": "P2:?"},
    "a place above the actions": for_two(gym__walk_1="walk", gym__sit_1="sit"),
    "a folder for each take": for_two(walk_1__data="walk", walk_2__data="walk", sit_1__data="sit"),
    "groups above people": {"patients/P1/rec_1": "P1:", "patients/P2/rec_1": "P2:", "controls/P3/rec_1": "P3:"},
    "groups above names": {"patients/anna/walk_1": "anna:walk", "group_B/cy/walk_1": "cy:walk"},
    "any word before a take": for_two(floor_1="floor", walk_1="walk", sit_1="sit"),
    "loads": for_two(lift_5="lift", lift_10="lift", lift_5_1="lift_5") | {"P3/lift_12": "P3:lift"},
    "sessions and takes": for_two(kneel_1_1="kneel", kneel_1_2="kneel", kneel_2_1="kneel", stand_1_1="stand"),
    "the person's number": {"P1/hop_01_take1": "P1:hop", "P2/hop_02_take1": "P2:hop"},
    "angles without takes": for_two(turn_90="turn", turn_180="turn"),
    "takes counted across actions": for_two(wave_1="wave", clap_2="clap", wave_3="wave", clap_4="clap"),
    "numbered exercises in other languages": for_two(Übung_1="?", ejercicio_2="?"),
    "parts of the body are nobody": {"heel_raises_1": "lab:heel_raises", "knee_bend_1": "lab:knee_bend"},
    "coded people below actions": {"walk/C01_1": "C01:walk", "walk/C02_1": "C02:walk"},
    "a named person's days": {f"{name}/walk_2": "anna:walk" for name in ("anna_day1", "anna_post", "2026-03-02 anna")},
    "conditions above subjects": {f"{when}/S0{n}/gehen_1": f"S0{n}:gehen" for when in ("vor", "nach") for n in (1, 2)},
    "no take, and no common action": for_two(午前="?", with_exo="?", line_A="?", warehouse="?", walk="walk"),
    "days above people": {f"Tag{day}/Proband{n}/gehen_1": f"Proband{n}:gehen" for day in (1, 2) for n in (1, 2)},
    "sessions below people": {f"{name}/S{n}/take_1": f"{name}:" for name in ("Anna", "bob") for n in (1, 2)},
    "unknown actions above subjects": {"gehen/S1/2": "S1:gehen", "sitzen/S1_1": "S1:sitzen"},
    "groups or actions": {"north/P1/rec_1": "P1:?", "south/P2/rec_1": "P2:?"},
    "a wrapper above subjects": {"mine/S1/walk_1": "S1:walk", "mine/S2/walk_1": "S2:walk"},
    "a tracker's fixed name": for_two(**{"gehen_1__alphapose-results": "gehen"}),
    "a tracker's endings": for_two(walk_1DLC_resnet50_labJan1shuffle1_1000="walk", sit_2_keypoints="sit"),
    "splits above names": {"train/anna/walk_1": "anna:walk", "test/bob/walk_1": "bob:walk"},
    "dates above names": {"2026-03-02/anna/walk_1": "anna:walk", "2026-03-03/anna/sit_1": "anna:sit"},
    "actions above names": {"walk/anna/1": "anna:walk", "sit/anna/1": "anna:sit", "sit/bob/1": "bob:sit"},
    "actions above named files": {"walk/anna_1": "anna:walk", "sit/anna_2": "anna:sit", "sit/bob1": "bob:sit"},
    "actions and nobody": {"walk/001": "lab:walk", "sit/001": "lab:sit"},
    "unknown actions above people": {"gehen/P1_1": "P1:gehen", "sitzen/P1_1": "P1:sitzen", "gehen/P2_1": "P2:gehen"},
    "a wrapper": {"gait_lab/P1/rec_1": "P1:", "gait_lab/P2/rec_1": "P2:"},
    "a wrapper above names": {"mine/anna/walk_1": "anna:walk", "mine/bob/walk_1": "bob:walk"},
    "one person's folders": {"anna/walk/1": "anna:walk", "anna/sit/1": "anna:sit"},
    "people named like actions": {"walker/walk_1": "walker:walk", "rowan/walk_1": "rowan:walk", "may/sit": "may:sit"},
    "numbered folders": {"01/walk_1": "01:walk", "02/walk_1": "02:walk"},
    "flat with names": {"anna_sit_down_1": "anna:sit_down", "bob_walk_1": "bob:walk", "cy_take_1": "cy:"},
    "flat with one person": {"sit_down_1": "lab:sit_down", "stand_up_1": "lab:stand_up"},
    "flat with other separators": {"P01-walk-1": "P01:walk", "walk P02 1": "P02:walk"},
    "BIDS": {"sub-01/ses-01/motion/sub-01_ses-01_task-walk_run-01_motion": "sub-01:walk"}
    | {"sub-02/ses-01/motion/sub-02_ses-01_task-sit_run-01_motion": "sub-02:sit"},
    "a person's days": {"P1_day1/walk_1": "P1:walk", "P1_day2/sit_1": "P1:sit", "P2_anna/walk_1": "P2:walk"},
    "sessions above people": {"S1/P1/walk_1": "P1:walk", "S1/P2/walk_1": "P2:walk"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_what_names_mean(tmp_path, layout):
    expected = {f"{name}.trc": meaning for name, meaning in LAYOUTS[layout].items()}
    assert reading(touch(tmp_path / "lab", expected)) == expected


def test_no_other_file_changes_what_a_name_means(tmp_path):
    layouts = [names for title, names in LAYOUTS.items() if "wrapper" not in title and "one person's" not in title]
    expected = {f"{name}.trc": meaning for names in layouts for name, meaning in names.items()}
    assert reading(touch(tmp_path / "lab", expected)) == expected


@pytest.mark.parametrize(
    ("path", "facts"),
    [
        ("Tag1/Proband1/gehen_1", ("Proband1", "gehen", "Tag1", "")),
        ("Anna/S2/walk_1", ("Anna", "walk", "S2", "")),
        ("Anna/S2_walk_1", ("Anna", "walk", "S2", "")),
        ("S2/P1/walk_1", ("P1", "walk", "S2", "")),
        ("patients/P1/day2/sit_down_3", ("P1", "sit_down", "day2", "patients")),
        ("north/P1/gym/walk/2", ("P1", "walk", "gym", "north")),
        ("P1_pre/walk_1", ("P1", "walk", "pre", "")),
        ("P1/2026-03-02_101500_walk", ("P1", "walk", "2026-03-02", "")),
        ("sub-01/ses-02/motion/sub-01_ses-02_task-walk_run-01_motion", ("sub-01", "walk", "ses-02", "")),
        ("gehen/P1_1", ("P1", "gehen", "", "")),
    ],
)
def test_sessions_and_groups_are_facts_of_their_own(path, facts):
    assert read_path(tuple(path.split("/")))[:4] == facts


def test_a_pattern_settles_who_the_person_is(tmp_path):
    folder_of(tmp_path, ["Dzien1/Osoba1/chod_1.csv", "Dzien2/Osoba1/chod_1.csv", "Dzien2/Osoba2/take_1.csv"])
    assert "Dzien1 or Osoba1" in load_lab(tmp_path).questions[0]
    save_settings(tmp_path, ImportSettings("{session}/{subject}/{action}_*"))
    lab = load_lab(tmp_path)
    facts = [(r.subject, r.session, *r.actions) for r in lab.recordings]
    assert facts == [("Osoba1", "Dzien1", "chod"), ("Osoba1", "Dzien2", "chod"), ("Osoba2", "Dzien2")]
    assert lab.questions == ()


def crossed(*levels):
    return ["".join(parts) + ".trc" for parts in itertools.product(*map(str.split, levels))]


@pytest.mark.parametrize(
    ("names", "is_refused"),
    [
        (crossed("Dzien1/ Dzien2/", "Osoba1/ Osoba2/", "chod_1"), True),
        (crossed("Dzien1/ Dzien2/", "Osoba1/", "chod_1"), True),
        (crossed("Dzien1/ Dzien2/", "Osoba1_ Osoba2_", "chod_1"), True),
        (crossed("Dzien1_ Dzien2_", "Osoba1/ Osoba2/", "chod_1"), True),
        (crossed("rano/ wieczor/", "anna/ bob/", "walk_1"), True),
        (crossed("anna_ bob_", "exo/ free/", "walk_1"), True),
        (crossed("anna/ anna_2/ bob/", "walk_1"), True),
        (crossed("vorher/ nachher/", "S1/ S2/ S3/ S4/", "walk_1"), True),
        (crossed("Messung1/ Messung2/", "S1/ S2/", "walk_1"), True),
        (crossed("anna/ bob/", "1/ 2/", "walk_1"), False),
        (crossed("S1/ S2/", "shod/ barefoot/", "walk_1"), False),
        (crossed("Anna/ Bob/", "S1/ S2/ S3/", "walk_1"), False),
        (crossed("north/ south/", "anna/", "walk_1"), True),
        (crossed("anna_meier/ anna_schmidt/ bob_meyer/", "walk_1"), False),
        (crossed("ctrl_ pd_", "1/ 2/", "walk_1"), False),
        (crossed("north/anna/ north/bob/ south/cy/", "walk_1"), False),
        (crossed("north/ south/", "P1/ P2/", "walk_1"), False),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_people_who_may_be_one_are_not_split_until_the_user_says(tmp_path, names, is_refused):
    layout = find_layout(touch(tmp_path, names))
    assert bool(layout.doubt_about_people) == is_refused
    assert bool(find_layout(tmp_path, "{action}_*").doubt_about_people) == is_refused
    write(tmp_path / FILE_NAME, "file,subject\n*,as named\n")
    confirmed = find_layout(tmp_path)
    assert [item.subject for item in confirmed.files.values()] == [item.subject for item in layout.files.values()]
    assert (confirmed.doubt_about_people, confirmed.questions, confirmed.notes) == ("", [], [])


def test_a_lab_whose_people_are_in_doubt_refuses_a_split(tmp_path):
    lab = load_lab(folder_of(tmp_path, ["Dzien1/Osoba1/chod_1.csv", "Dzien2/Osoba1/bieg_1.csv"]))
    with pytest.raises(ConfigError, match="Dzien1 or Osoba1"):
        lab.check_people()


def test_leading_zeros_make_no_second_person(tmp_path):
    names = ["day1/P1/walk_1.csv", "day1/P1/sit_1.csv", "day2/p_01/walk_1.csv", "day2/P10/walk_1.csv"]
    assert load_lab(folder_of(tmp_path, names)).subjects == ["P1", "P10"]


@pytest.mark.parametrize("added", ["P3/lift_12", "P1/lift_1", "P1/lift_6", "P1/walk_1_1"])
def test_another_file_never_changes_what_a_name_means(tmp_path, added):
    before = find_layout(touch(tmp_path, crossed("P1/ P2/", "lift_5 lift_10 walk_2_1"))).files
    after = find_layout(touch(tmp_path, [added])).files
    assert {file: after[file].action for file in before} == {file: before[file].action for file in before}


def test_numbers_that_count_no_takes_are_never_dropped_without_a_word(tmp_path):
    layout = find_layout(touch(tmp_path, crossed("P1/ P2/", "lift_4 lift_8 turn_45 turn_90 sit_3 sit_4")))
    assert {identity.action for identity in layout.files.values()} == {"lift", "turn", "sit"}
    assert layout.questions[0].startswith("Do the numbers in lift_4, lift_8, turn_45, turn_90 count takes?")
    write(tmp_path / FILE_NAME, "file,action\n*,as named\n")
    assert find_layout(tmp_path).questions == []


@pytest.mark.parametrize(
    ("names", "actions"),
    [
        (["P1/walk_1", "P1/floor_1", "P2/walk_1", "P7/warehouse_1"], ["floor", "walk"]),
        (["P1/gehen_1", "P2/gehen_1", "P2/sitzen_1", "P7/Halle_1"], ["gehen", "sitzen"]),
        (["P1/walk_1", "P1/sit_1", "P7/run_1", "P7/run_2"], ["sit", "walk"]),
        (["P1/turno_1", "P1/turno_2", "P2/turno_1"], []),
        (["P1/run_1", "P1/run_2", "P2/run_1"], []),
    ],
)
def test_a_name_that_stands_alone_is_asked_about(tmp_path, names, actions):
    lab = load_lab(folder_of(tmp_path, [f"{name}.csv" for name in names]))
    assert lab.actions == actions and names[-1].partition("/")[2][:3] in lab.questions[0]


def test_an_unknown_word_does_not_label_a_long_recording(tmp_path):
    for name, frames in (("Frühschicht_1", 3100), ("gehen_1", 600), ("walk_1", 3200)):
        positions = np.resize(motion(), (frames, len(NAMES), 3))
        (tmp_path / "P1").mkdir(exist_ok=True)
        np.savez(tmp_path / "P1" / f"{name}.npz", positions=positions, joint_names=NAMES, rate=10)
    lab = load_lab(tmp_path)
    assert lab.actions == ["gehen", "walk"] and "'Frühschicht'" in lab.questions[0]


def test_labels_from_outside_and_refused_ones_stop_names_too(tmp_path):
    lab = load_lab(folder_of(tmp_path, SHIFTS))
    first, *others = lab.recordings
    answered = without_doubted_names(replace(lab, recordings=(first.with_answers([Interval(0, 1, "heben")]), *others)))
    assert answered.actions == [] and len(answered.questions) == 1
    write(tmp_path / "P1/Frühschicht_1.txt", "0\t4\theben\n0\t4\ttragen\n")
    assert load_lab(tmp_path).actions == []


@pytest.mark.parametrize("pattern", ["{person}/*", "{subject}/{subject}", "*"])
def test_a_pattern_that_makes_no_sense_is_named(tmp_path, pattern):
    (problem,) = find_layout(touch(tmp_path, ["P1/walk_1.trc"]), pattern).problems
    assert "needs some of {subject}, {session}, {group}, {action}" in problem


def test_a_manifest_and_corrections_give_sessions_and_groups(tmp_path):
    folder_of(tmp_path, ["day1/a.csv", "day1/b.csv"])
    write(tmp_path / "manifest.csv", "file,subject,session,group\nday1/a.csv,A,pre,exo\nday1/b.csv,B,,exo\n")
    write(tmp_path / FILE_NAME, "file,person,group\nday1/b.csv,C,none\n")
    facts = [(r.subject, r.session, r.group) for r in load_lab(tmp_path).recordings]
    assert facts == [("A", "pre", "exo"), ("C", "day1", "")]


SHIFTS = ["P1/Frühschicht_1.csv", "P1/Spätschicht_1.csv", "P2/turno_1.csv", "P2/Spätschicht_1.csv"]


def test_beside_timed_labels_names_label_nothing_until_they_are_confirmed(tmp_path):
    write(folder_of(tmp_path, SHIFTS) / "P1/Frühschicht_1.txt", "0\t1\theben\n1\t4\ttragen\n")
    lab = load_lab(tmp_path)
    assert lab.actions == ["heben", "tragen"] and "3 recordings will have no label" in lab.questions[0]
    write(tmp_path / FILE_NAME, "file,action\n*,unlabelled\nP2/turno*,As named\n")
    lab = load_lab(tmp_path)
    assert (lab.actions, lab.questions) == (["heben", "tragen", "turno"], ())


CLIPS = ["P1/gehen_1.csv", "P1/sitzen_1.csv", "P1/winken_1.csv", "P7/take_1.csv"]
ENGLISH = ["P1/walk_1.csv", "P1/sit_1.csv", "P2/walk_1.csv", "P7/take_1.csv"]


@pytest.mark.parametrize(
    ("names", "labelled", "typed", "standing"),
    [
        (SHIFTS, 0, ["heben"], []),
        ([*SHIFTS, "P2/walk_1.csv"], 0, ["walk", "heben"], ["walk"]),
        (["P1/lifting_1.csv", "P2/lifting_1.csv"], 0, ["reach", "grasp"], []),
        (CLIPS, 3, ["gehen", "other"], ["gehen", "sitzen", "winken"]),
        (SHIFTS, 0, ["other"], []),
        ([*SHIFTS, "P2/walk_1.csv"], 0, ["walk"], ["walk"]),
        ([*ENGLISH, "P1/floor_1.csv"], 0, ["other"], ["floor", "sit", "walk"]),
        ([*ENGLISH, "P1/floor_1.csv"], 3, ["walk"], ["floor", "sit", "walk"]),
        (ENGLISH, 3, ["jump", "kneel"], ["sit", "walk"]),
        (ENGLISH, 0, ["stand"], ["sit", "walk"]),
    ],
)
def test_labelling_other_things_stops_names_but_correcting_bouts_does_not(tmp_path, names, labelled, typed, standing):
    book = LabelBook(load_lab(folder_of(tmp_path, names)))
    before = book.lab.actions
    edit = labels.label({names[labelled]: [Interval(at, at + 1, action) for at, action in enumerate(typed)]})
    edit.do(book)
    for lab in (book.lab, open_lab(tmp_path)):
        assert lab.actions == standing and len(lab.questions) == (standing != before)
    save_corrections(tmp_path, [Correction("*", action=AS_NAMED)])
    assert open_lab(tmp_path).actions == before
    edit.undo(book)
    assert (book.lab.actions, book.lab.questions) == (before, ())


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        ("P1/walk_1", "P1:walk"),
        ("P1/walk/2", "P1:walk"),
        ("x/P3_tadasana_2", "P3:tadasana"),
        ("x/sit_down_2", "x:sit_down"),
        ("x/pose2sim", "x:?"),
        ("x/long", "x:?"),
        ("x/02_01", "x:"),
        ("x/anna_kitchen", "anna:?"),
        ("P1/kitchen", "P1:?"),
        ("P1/S2/walk_1", "P1:walk"),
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


def test_trackers_give_one_version_of_each_video(tmp_path):
    sports2d = [f"P1/walk_1_Sports2D/walk_1_Sports2D_{end}.trc" for end in ("m_person00", "px_person00", "m_person01")]
    deeplabcut = [f"P2/sit_1DLC_resnet50_labJan1shuffle1_1000{end}.csv" for end in ("_filtered", "")]
    sleap = "P3/labels.000_lie_2.analysis.csv"
    videos = ["P1/walk_1.mp4", "P2/sit_1.avi", "P1/walk_1_Sports2D/walk_1_Sports2D.mp4", "P2/sit_2.avi"]
    touch(tmp_path, [*sports2d, *deeplabcut, sleap, *videos])
    assert reading(tmp_path) == {sports2d[0]: "P1:walk", deeplabcut[0]: "P2:sit", sleap: "P3:lie"}
    layout = find_layout(tmp_path)
    assert [layout.videos[tmp_path / name] for name in (sports2d[0], deeplabcut[0])] == [
        tmp_path / v for v in videos[:2]
    ]
    assert layout.other_videos == [tmp_path / videos[3]] and not layout.files[tmp_path / sports2d[0]].session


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
    write(tmp_path / FILE_NAME, "file,subject,age\na.csv,P1,+60\n")
    save_corrections(tmp_path, [Correction("b.csv", action="+up")])
    save_corrections(tmp_path, [Correction("a.csv", action="walk")])
    assert (tmp_path / FILE_NAME).read_text(encoding="utf-8-sig").splitlines() == [
        "file,subject,action,tier,session,group,complete,age",
        "b.csv,,'+up,,,,,",
        "a.csv,P1,walk,,,,,+60",
    ]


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
    layout = find_every_recording(tmp_path)
    subjects = {file: identity.subject for file, identity in layout.files.items()}
    assert (layout.root, subjects) == (tmp_path, {tmp_path / "P1/a.trc": first, tmp_path / "P2/b.trc": "P2"})
    assert len(layout.problems) == (first == "P1")
