import datetime
import json
import random
import unicodedata
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pympi
import pytest

import poseda
from poseda.cli import main
from poseda.core.recording import Video
from poseda.core.timeline import Interval
from poseda.errors import DataError
from poseda.io.files import write_csv
from poseda.io.lab.load import load_lab
from poseda.io.labels.exchange import manifest_rows, read_label_file, write_elan
from tests.lab.test_folders import folder_of
from tests.support import NAMES, motion, write

# 0.2 to 1.2 s and 1.4 to 2.2 s, at 25 frames a second.
BOUTS = ((5, 30, "walk"), (35, 55, "turn"))
BORIS = "Observation id,Media file,FPS,Subject,Behavior,Behavioral category,Behavior type,Start (s),Stop (s)\n"


def eaf(tiers, media="", author=""):
    """An ELAN file from {tier: [(start ms, end ms, value)]}."""
    slots, body = "", ""
    for tier, annotations in tiers.items():
        body += f'<TIER TIER_ID="{tier}" LINGUISTIC_TYPE_REF="lt">'
        for start, end, value in annotations:
            n = slots.count("<") + 1
            slots += f'<TIME_SLOT TIME_SLOT_ID="ts{n}" TIME_VALUE="{start}"/>'
            slots += f'<TIME_SLOT TIME_SLOT_ID="ts{n + 1}" TIME_VALUE="{end}"/>'
            body += (
                f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{n}" TIME_SLOT_REF1="ts{n}" TIME_SLOT_REF2='
                f'"ts{n + 1}"><ANNOTATION_VALUE>{value}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>'
            )
        body += "</TIER>"
    return (
        f'<ANNOTATION_DOCUMENT AUTHOR="{author}" VERSION="3.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        f'xsi:noNamespaceSchemaLocation="EAFv3.0.xsd"><HEADER><MEDIA_DESCRIPTOR MEDIA_URL="{media}"/></HEADER>'
        f"<TIME_ORDER>{slots}</TIME_ORDER>{body}</ANNOTATION_DOCUMENT>"
    )


def project(events, videos=("take.mp4",), lengths=(4.0,), offset=0):
    """A BORIS project with one observation."""
    kinds = {"walk": "State event", "turn": "State event with coding map", "clap": "Point event"}
    behaviours = {str(n): {"code": code, "type": kind} for n, (code, kind) in enumerate(kinds.items())}
    media = {"file": {"1": videos, "2": []}, "media_info": {"length": dict(zip(videos, lengths, strict=True))}}
    observation = {"events": events, "time offset": offset, **media}
    return json.dumps({"behaviors_conf": behaviours, "observations": {"o": observation}})


def events(delay=0.0):
    times = [(0.2, "walk"), (1.0, "clap"), (1.2, "walk"), (1.4, "turn"), (2.2, "turn")]
    return [[time + delay, "P1", code, "", ""] for time, code in times]


def boris(delay=0.0, source="player #1:take.mp4", durations="4", offset=0, observation="o", variable="Site"):
    """Tabular events as version 8 exports them, with one variable of the study's own."""
    header = f"Observation id,Source,Time offset (s),Media duration (s),FPS,{variable},Subject,Behavior,Behavior type,"
    rows = [(0.2, "walk,START"), (1.2, "walk,STOP"), (1.4, "turn,START"), (2.2, "turn,STOP")]
    lines = [f"{observation},{source},{offset},{durations},25,P2,P1,{row},{time + delay},x.mp4" for time, row in rows]
    return "\n".join([header + "Time,Media file name", *lines])


TIER = [(200, 1200, "walk"), (1400, 2200, "turn")]
FORMS = {
    "P1/take.txt": "0.200000\t1.200000\twalk\n\\\t10.0\t20.0\n1.400000\t2.200000\tturn\n",
    "P1/take_labels.txt": "0,200000\t1,200000\twalk\r\n1,400000\t2,200000\tturn\r\n",
    "labels/P1_take.txt": "0.2 1.2 walk\n1.4 2.2 turn\n",
    "P1/labels.csv": "Activity;Onset (ms);Duration (ms)\nwalk;200;1000\nturn;1400;800\n",
    "P1/take.tsv": "Label\tBegin Time\tEnd Time\nwalk\t0:00.2\t0:01.2\nturn\t00:00:01,400\t00:00:02,200\n",
    "P1/take_annotations.csv": "frame,label\n0,\n5,walk\n6,Walk\n30,\n35,turn\n55,\n",
    "frames.csv": "file,action,first_frame,last_frame\nP1/take,walk,5,29\nP1/take,turn,35,54\n",
    "boris.csv": BORIS + "o,D:\\v\\take.MP4,30,P01,walk,,STATE,0.2,1.2\no,D:\\v\\take.MP4,30,P01,turn,,STATE,1.4,2.2\n",
    "every_column.csv": "Observation id,Observation date,Description,Observation type,Source,Time offset (s),"
    "Media duration (s),FPS (frame/s),Activity,Start time,Subject,Observation duration by subject by observation,"
    "Behavior,Behavioral category,Modifier #1,Behavior type,Start (s),Stop (s),Duration (s),Media file name,"
    "Image index start,Image index stop,Image file path start,Comment start,Comment stop\n"
    + "".join(
        f"o,2026-03-02 10:15:02,,Media file,player #1:take.mp4,0,4,30,shelves,09:00,P1,2,{event},take.mp4,6,36,NA,,\n"
        for event in ("walk,legs,,STATE,0.2,1.2,1", "clap,hands,,POINT,1,1,NA", "turn,trunk,left,STATE,1.4,2.2,0.8")
    ),
    "by_folder.csv": BORIS
    + "o,/home/user2/P1/take.mp4,30,No focal subject,walk,,STATE,0.2,1.2\n"
    + "o,/home/user2/P1/take.mp4,30,No focal subject,turn,,STATE,1.4,2.2\n",
    "by_observation.csv": BORIS
    + "P1 take,GX01.mp4,30,,walk,,STATE,0.2,1.2\nP1 take,GX01.mp4,30,,turn,,STATE,1.4,2.2\n",
    "tabular_8.csv": "Observation id,Time offset (s),Subject,Behavior,Behavior type,Time,Media file name\n"
    + "".join(
        f"o,0,P1,{event},take.mp4\n" for event in ("walk,START,0.2", "walk,STOP,1.2", "turn,START,1.4", "turn,STOP,2.2")
    ),
    "tabular_7.tsv": "Observation id\tP1_take\t\t\n\t\t\t\nTime offset (s)\t0.0\t\t\n\n"
    "Time\tSubject\tBehavior\tStatus\n"
    "0.200\t\twalk\tSTART\n1.200\t\twalk\tSTOP\n1.400\t\tturn\tSTART\n2.200\t\tturn\tSTOP\n",
    "study.boris": project(events()),
    "offset.boris": project(events(11), ("intro.mp4", "take.mp4"), (1.0, 4.0), offset=10),
    "offset.csv": boris(-0.1, offset=-0.1),
    "second_video.csv": boris(1.5, "player #1:intro.mp4;take.mp4|player #2:side.mp4", "1.5;4|9"),
    "chapters.csv": boris(3, "player #1:GX01.mp4;GX02.mp4", "1;3", offset=3, observation="take"),
    **{
        f"{name}.csv": boris(variable=name) for name in ("Status", "Start time", "Onset", "subject", "Behavior", "File")
    },
    "P1/take_No focal subject.csv": "time,turn,walk\n"
    + "".join(f"{tick / 5},{int(7 <= tick < 11)},{int(1 <= tick < 6)}\n" for tick in range(15)),
    "P1/take.1.eaf": eaf({"gait": [(0, 1000, "walk"), (1200, 2000, "turn")]}, "side.mp4").replace(
        "</HEADER>",
        '<MEDIA_DESCRIPTOR MEDIA_URL="take.mp4" TIME_ORIGIN="200"/></HEADER>'
        '<CONSTRAINT STEREOTYPE="Time_Subdivision"/>',
    ),
    "P1/take.eaf": eaf({"gait": TIER, "comments": [(0, 3000, "wobbly")], "default": []}),
    "coded.eaf": eaf({"walk": [(200, 1200, "")], "turn": [(1400, 2200, "")]}, "file:///my%20lab/P1/take.mp4"),
    "elan/P1/take.txt": "gait\t\t00:00:00.200\t0.2\t00:00:01.200\t1.2\t00:00:01.000\t1.0\twalk\n"
    "gait\t\t00:00:01.400\t1.4\t00:00:02.200\t2.2\t00:00:00.800\t0.8\tturn\n",
    "elan/take P1.txt": "gait\t200\t1200\twalk\ngait\t1400\t2200\tturn\n",
    "elan/take-P1.txt": '"#file:///take.eaf -- Monday"\nBegin Time - ss.msec\tEnd Time - ss.msec\tDuration - ss.msec\t'
    "gait\n0.2\t1.2\t1.0\twalk\n1.4\t2.2\t0.8\tturn\n",
}


@pytest.fixture
def lab(tmp_path):
    """Two people's recordings of 4 s, with one name."""
    return folder_of(tmp_path / "lab", ["P1/take.csv", "P2/take.csv"])


def labels(path):
    return {recording.name: recording.segments for recording in load_lab(path).recordings if recording.segments}


def given(path, lab):
    """A label file that the user names, in frames."""
    by_name = {recording.name: recording for recording in lab.recordings}
    return {name: by_name[name].in_frames(bouts) for name, bouts in read_label_file(path, lab, len).items()}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_bouts(lab, name):
    unlabelled = load_lab(lab)
    write(lab / name, FORMS[name])
    dataset = load_lab(lab)
    assert [r.segments for r in dataset.recordings] == [BOUTS, ()]
    assert dataset.problems == dataset.questions == ()
    assert given(lab / name, unlabelled) == {"P1/take.csv": BOUTS}


@pytest.mark.parametrize("header", ["Behavior,start,end", "action,Start (s),Stop (s)", "Task,Begin Time,End Time"])
def test_a_manifests_headings(lab, header):
    write(lab / "manifest.csv", f"file,subject,{header}\nP1/take.csv,A,walk,0.2,1.2\nP1/take.csv,A,turn,1.4,2.2\n")
    assert labels(lab) == {"P1/take.csv": BOUTS}


@pytest.mark.filterwarnings("error::DeprecationWarning:poseda")
def test_a_workbook_with_time_cells_numbered_people_and_several_sheets(lab):
    book = openpyxl.Workbook()
    book.active.append(["Coded in March"])
    for person, number in (("P1", 7), ("P2", 8)):
        sheet = book.create_sheet(person)
        sheet.append(["File", "Subject", "Behaviour", "Start", "Stop"])
        sheet.append([f"{person}/take.csv", number, "walk", 0.2, datetime.time(0, 0, 1, 200_000)])
        sheet.append([f"{person}/take.csv", number, "turn", datetime.timedelta(seconds=1.4), "0:02.2"])
    book.save(lab / "coding.xlsx")
    dataset = load_lab(lab)
    assert [(r.subject, r.segments) for r in dataset.recordings] == [("7", BOUTS), ("8", BOUTS)]
    assert "sheet 'Sheet', which is not read" in dataset.notes[0]


def test_a_manifest_finds_files_however_their_accents_are_stored(tmp_path):
    folder_of(tmp_path, [unicodedata.normalize("NFD", "Zoë/plié 1.csv")])
    write(tmp_path / "manifest.csv", "file,subject,action\nZoë/PLIÉ\u00a01.csv,Zoe\u0308,OTHER\n")
    dataset = load_lab(tmp_path)
    assert (dataset.subjects, dataset.actions, dataset.problems) == (["Zoë"], ["other"], ())


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("P1/take.txt", "0.2\t1.2\twalk\n1.4\tsoon\tturn\n", "line 2: 'soon' is not a time"),
        ("P1/take.txt", "\t1.2\twalk\n1.4\t2.2\tturn\n", "line 1 does not have a start"),
        ("b.csv", BORIS + "o,take.mp4,30,P1,walk,,STATE,0.2,NA\n", "line 2 has no end"),
        ("manifest.csv", "file,subject,action,start,end\nP1/take.csv,P1,,0,1\n", "times without an action"),
        ("P1/take.txt", "200\t1200\twalk\n", "beyond the recording's 4.0 s"),
        ("P1/take.txt", "0.2\t1.2\twalk\n".encode("utf-16"), "No labels were read from P1/take.txt"),
        ("P1/take.txt", "0\t4\twalk\n1\t3\tcarry\n", "many of its labels overlap, first 'walk' and 'carry' at 1.0 s"),
        ("P1/take.txt", "1.000000\t1.000000\tclap\n", "point events (clap)"),
        ("P1/take2.txt", "0.2\t1.2\twalk\n", "no recording has its name"),
        ("P1/take.eaf", "<ANNOTATION", "cannot be read as an ELAN file"),
        ("study.boris", "{}", "cannot be read as a BORIS project"),
        ("study.boris", project([[0.2, "P1", "walk"]]), "starts 'walk' at 0.2 s, which never stops"),
        ("coding.xlsx", "not a workbook", "No labels were read from coding.xlsx"),
        ("b.csv", BORIS + "o,take.mp4,30,,walk,,STATE,0.2,1.2\n", "Which of P1/take.csv, P2/take.csv is take.mp4"),
        ("b.csv", BORIS + "o,take.mp4,30,P3,walk,,STATE,0.2,1.2\n", "no recording has that name"),
        ("b.csv", BORIS + "o,take.mp4,30,P1,walk,,STATE,0,1\no,b.mp4,30,P1,sit,,STATE,2,3\n", "several videos"),
        ("P1/take.tsv", "Time\tBehavior\tStatus\n1\twalk\tSTART\n", "line 2 starts 'walk', which never stops"),
        ("P1/take.tsv", "action\tstart\tFin\nwalk\t1\t2\n", "'Fin' may hold times"),
        ("P1/take.tsv", "action\tstart\tend (ticks)\nwalk\t1\t2\n", "units of 'end (ticks)' are unclear"),
        ("P1/take.tsv", "action\tstart (ms)\tend (ms)\nwalk\t200\t1.200\n", "'1.200' is ambiguous"),
        ("P1/take.tsv", "Verhalten\tstart\tend\nwalk\t1\t2\n", "['Verhalten'] holds them"),
        ("manifest.csv", "file,subject,Verhalten\nP1/take.csv,P1,walk\n", "not used (Verhalten)"),
    ],
)
def test_nothing_is_passed_over_in_silence(lab, name, text, said):
    write(lab / name, text)
    dataset = load_lab(lab)
    assert dataset.actions == []
    assert said in "\n".join([*dataset.problems, *dataset.notes, *dataset.questions])


def test_a_coders_overlaps(lab):
    rows = [(0, 1.2, "walk"), (1, 3, "turn"), (2, 2.2, "wave"), (2.8, 3.2, "turn"), (3.6, 9, "sit")]
    write(lab / "P1/take.txt", "".join("{}\t{}\t{}\n".format(*row) for row in rows))
    assert labels(lab) == {"P1/take.csv": ((0, 25, "walk"), (25, 50, "turn"), (55, 80, "turn"), (90, 100, "sit"))}


def test_two_people_in_one_video(lab):
    write(lab / "b.csv", BORIS + "o,take.mp4,30,P1,walk,,STATE,0,2\no,take.mp4,30,P2,sit,,STATE,1,3\n")
    assert labels(lab) == {"P1/take.csv": ((0, 50, "walk"),), "P2/take.csv": ((25, 75, "sit"),)}


def test_concurrent_tiers_are_asked_about(lab):
    write(lab / "P1/take.eaf", eaf({"legs": TIER, "hands": [(0, 3000, "carry")]}))
    dataset = load_lab(lab)
    assert dataset.actions == [] and "legs, hands" in dataset.questions[0]
    with pytest.raises(DataError, match="legs, hands"):
        read_label_file(lab / "P1/take.eaf", dataset)
    write(lab / "poseda-names.csv", "file,tier\n*,Legs\n")
    assert labels(lab) == {"P1/take.csv": BOUTS}


def test_two_label_files_must_agree(lab):
    for name in ("P1/take.txt", "P1/take.eaf"):
        write(lab / name, FORMS[name])
    assert labels(lab) == {"P1/take.csv": BOUTS}
    write(lab / "P1/take.txt", "0.2\t1.2\tsit\n")
    assert labels(lab) == {} and "They differ" in load_lab(lab).questions[0]
    assert labels(lab / "P1/take.eaf") == {"take.csv": BOUTS}


def test_one_recording_has_the_labels_beside_it(lab):
    write(lab / "P1/take.txt", FORMS["P1/take.txt"])
    assert labels(lab / "P1/take.csv") == {"take.csv": BOUTS}


def test_manifests_in_subfolders_hold_for_their_own_files(lab):
    write(lab / "P1/manifest.csv", "file,subject,action\ntake.csv,Anna,walk\n")
    assert [(r.subject, *r.actions) for r in load_lab(lab).recordings] == [("Anna", "walk"), ("P2",)]


def test_a_damaged_manifest_in_a_subfolder_leaves_its_files_unlabelled(tmp_path):
    folder_of(tmp_path, ["P1/walk_1.csv", "P2/walk_1.csv"])
    write(tmp_path / "P1/manifest.csv", "file,subject,action,start\nwalk_1.csv,P1,sit,soon\n")
    assert list(labels(tmp_path)) == ["P2/walk_1.csv"] and "'soon'" in load_lab(tmp_path).problems[0]


def test_segments_saved_beside_the_data_folder_open_as_a_manifest(lab):
    rows = "file,subject,start,end,action,confidence\nP2/take.csv,P2,0,1,sit,1\n"
    assert labels(write(lab.parent / "out.csv", rows)) == {"lab/P2/take.csv": ((0, 25, "sit"),)}


def test_a_named_label_file_may_lie_anywhere(lab, tmp_path):
    dataset = load_lab(lab)
    rows = "file,action,start,end\n{0},walk,0.2,1.2\n{0},turn,1.4,2.2\n"
    for folder, name in (
        (tmp_path / "else", "P1/take.csv"),
        (tmp_path, "lab/P1/take.csv"),
        (lab, "C:\\x\\P1\\take.csv"),
    ):
        assert given(write(folder / "mine.csv", rows.format(name)), dataset) == {"P1/take.csv": BOUTS}
    with pytest.raises(DataError, match=r"mine\.csv: it labels P3/take\.csv, but"):
        read_label_file(write(tmp_path / "mine.csv", rows.format("P3/take.csv")), dataset)
    alone = load_lab(lab / "P2/take.csv")
    assert given(write(tmp_path / "any.txt", FORMS["P1/take.txt"]), alone) == {"take.csv": BOUTS}
    with pytest.raises(DataError, match=r"it labels P1/take\.csv, but"):
        read_label_file(write(lab / "mine.csv", rows.format("P1/take.csv")), alone)


def test_outputs_in_the_data_folder_are_read_only_when_asked_for(lab, capsys):
    before = load_lab(lab)
    segments = (
        "file,subject,start,end,action,confidence\nP1/take.csv,P1,0.2,1.2,walk,0.9\nP1/take.csv,P1,1.4,2.2,turn,1\n"
    )
    write(lab / "results/segments.csv", segments)
    write(lab / "P1/take_labels.csv", "start,end,action,confidence\n0,1,sit,0.9\n")
    write(lab / "windows.csv", "file,subject,start,end,action,confidence,p(sit)\nP1/take.csv,P1,0,1,sit,1,1\n")
    write(lab / "budget.csv", "file,subject,action,seconds,share,bouts\nP1/take.csv,P1,sit,4,1,1\n")
    write(lab / "poseda-labels.csv", "file,subject,action,start,end\nP1/take.csv,P1,sit,0,1\n")
    write(lab / "table.csv", "row,P1,conditions\nbase,0.5,held-out\n")
    for name in ("study.json", "runs/a/run.json", "runs/a/model.safetensors", "runs/a/x.npz", "b.unfinished/x.npz"):
        write(lab / name, "{}")
    write_elan(lab / "P2/take.eaf", before.of("P2")[0], [Interval(0, 1, "sit")])
    dataset = load_lab(lab)
    assert (dataset.fingerprint, dataset.problems) == (before.fingerprint, ())
    assert given(lab / "P2/take.eaf", dataset) == {"P2/take.csv": ((0, 25, "sit"),)}
    assert main(["info", str(lab / "results/segments.csv"), "--json"]) == 0
    files = json.loads(capsys.readouterr().out)["files"]
    assert [(row["file"], row["subject"], row["actions"]) for row in files] == [("P1/take.csv", "P1", ["turn", "walk"])]
    write(lab / "manifest.csv", segments)
    assert labels(lab) == {"P1/take.csv": BOUTS}


def test_written_labels_read_back(lab, tmp_path):
    dataset, chance = load_lab(lab), random.Random(0)
    for rate in (25, 29.97, 119.88):
        edges = sorted(chance.sample(range(101), 12))
        actions = ["=1+1", "-", 'a, <b> & "c"', "plié", "007", "other"]
        segments = tuple(zip(edges[::2], edges[1::2], actions, strict=True))
        first = dataset.recordings[0].with_poses(rate=rate).with_segments(segments)
        data = replace(dataset, recordings=(first, dataset.recordings[1]))
        write_csv(tmp_path / "out.csv", manifest_rows(data.recordings))
        write_elan(tmp_path / "out.eaf", first, first.labels.bouts)
        for name in ("out.csv", "out.eaf"):
            assert given(tmp_path / name, data) == {first.name: segments}
    document = ElementTree.parse(tmp_path / "out.eaf").getroot()
    assert document.get("AUTHOR") == "poseda"
    assert [value.text for value in document.iter("ANNOTATION_VALUE")] == actions


@pytest.mark.parametrize("name", FORMS)
def test_damage_gives_a_message_and_never_a_crash(lab, name):
    dataset, chance, text = load_lab(lab), random.Random(name), FORMS[name]
    for _ in range(40):
        cut = chance.randrange(len(text))
        junk = chance.choice(["", "\t", ",", '"', "\n", "-", ":", "1e999", "nan", "\0", "9" * 400, "/"])
        write(lab / name, text[:cut] + junk + text[cut + chance.randrange(6) :])
        try:
            found = given(lab / name, dataset)
        except DataError as error:
            assert str(lab / name) in str(error)
        else:
            assert all(0 <= start < end <= 100 for bouts in found.values() for start, end, _ in bouts)


@pytest.fixture
def trimmed(tmp_path):
    """A trial that begins one second into its video."""
    found = load_lab(folder_of(tmp_path / "lab", ["P1/take.csv"]))
    return replace(found, recordings=(found.recordings[0].with_poses(start=1.0),))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("events.csv", boris(1)),
        ("study.boris", project(events(1))),
        ("take.txt", "0.1\t0.2\tsit\n0.3\t0.5\tsit\n0.6\t0.9\tsit\n1.2\t2.2\twalk\n2.4\t3.2\tturn\n"),
        ("take.eaf", eaf({"gait": [(1200, 2200, "walk"), (2400, 3200, "turn")]})),
        # poseda's own tables count from the first frame.
        ("rows.csv", "file,action,start,end\nP1/take.csv,walk,0.2,1.2\nP1/take.csv,turn,1.4,2.2\n"),
        ("take.csv", "start,end,action,confidence\n0.2,1.2,walk,1\n1.4,2.2,turn,1\n"),
    ],
)
def test_a_videos_times_are_moved_to_a_trial_that_starts_late(trimmed, tmp_path, name, text):
    assert given(write(tmp_path / name, text), trimmed) == {"P1/take.csv": BOUTS}


def test_the_users_offset_stands_over_the_trials_start(trimmed, tmp_path):
    recording = replace(trimmed.recordings[0], video=Video(tmp_path / "take.mp4", 0.4))
    found = given(write(tmp_path / "events.csv", boris(0.4)), replace(trimmed, recordings=(recording,)))
    assert found == {"P1/take.csv": BOUTS}


def test_a_bout_that_runs_into_the_next_video_labels_both_recordings(tmp_path):
    folder_of(tmp_path, ["P1/first.csv", "P1/second.csv"])
    write(tmp_path / "study.boris", project([[3, "", "walk"], [6, "", "walk"]], ("first.mp4", "second.mp4"), (4, 4)))
    assert labels(tmp_path) == {"P1/first.csv": ((75, 100, "walk"),), "P1/second.csv": ((0, 50, "walk"),)}


@pytest.mark.parametrize("offset", [0.0, 1.0, -1.0])
def test_an_exported_elan_file_plays_in_step_with_its_video(trimmed, tmp_path, offset):
    video = Video(tmp_path / "lab" / "P1" / "my take.mp4", offset)
    recording = replace(trimmed.recordings[0], video=video).with_segments(BOUTS)
    write_elan(path := tmp_path / "out.eaf", recording, recording.labels.bouts)
    assert given(path, replace(trimmed, recordings=(recording,))) == {"P1/take.csv": BOUTS}
    links = pympi.Eaf(str(path)).get_linked_files()
    linked = [(link["RELATIVE_MEDIA_URL"], int(link["TIME_ORIGIN"])) for link in links]
    assert linked == ([("./lab/P1/my%20take.mp4", 1000 * offset)] if offset >= 0 else [])


def test_a_dependent_tier_has_its_parents_times(lab):
    document = pympi.Eaf()
    document.add_linguistic_type("child", "Symbolic_Association", timealignable=False)
    document.add_tier("action", ling="child", parent="default")
    for start, end, action in TIER:
        document.add_annotation("default", start, end, "bout")
        document.add_ref_annotation("action", "default", start + 1, action)
    document.to_file(str(lab / "P1/take.eaf"))
    assert labels(lab) == {"P1/take.csv": BOUTS}


@pytest.mark.parametrize("missing", [None, float("nan"), np.float32("nan"), pd.NA, " ", "nan"])
def test_a_missing_label_in_python_is_no_action(missing):
    by_frame = ["walk"] * 10 + [missing] * 80 + [2.0] * 10
    assert poseda.recording(motion(), 25, NAMES, labels=by_frame).segments == ((0, 10, "walk"), (90, 100, "2"))
    assert poseda.recording(motion(), 25, NAMES, labels=[(0, 1, missing)]).segments == ()


def test_labels_in_python_get_one_spelling():
    recording = poseda.recording(motion(), 25, NAMES, labels=[(0, 1, "sit down"), (1, 2, "Sit_down"), (2, 3, "Other")])
    assert recording.actions == ("other", "sit down")


@pytest.mark.parametrize("missing", ["NA", "nan", "#N/A"])
def test_a_missing_value_in_a_manifest_is_no_action(tmp_path, missing):
    folder_of(tmp_path, ["a.csv", "b.csv"])
    write(tmp_path / "manifest.csv", f"file,subject,action,start,end\na.csv,P1,sit,0,1\nb.csv,P2,{missing},NA,NA\n")
    assert [recording.actions for recording in load_lab(tmp_path).recordings] == [("sit",), ()]


def test_labels_that_all_end_before_a_late_trial_starts_are_reported(tmp_path):
    np.savez(tmp_path / "take.npz", positions=motion(), joint_names=NAMES, rate=25, start=60.0)
    write(tmp_path / "take.txt", "0.2\t1.2\twalk\n")
    (problem,) = load_lab(tmp_path).problems
    assert "60.0 s into its video" in problem and "'file' column" in problem


def test_a_conflicting_copy_of_the_label_table_is_named_and_not_read(tmp_path):
    copy = "poseda-labels (conflicted copy).csv"
    write(folder_of(tmp_path, ["P1/take.csv"]) / copy, "file,action,start,end\nP1/take.csv,sit,0,1\n")
    lab = poseda.load(tmp_path)
    assert not lab.only_recording().standing_labels and copy in lab.notes[0]


@pytest.mark.parametrize(
    "names",
    [["P1/S2/take", "P2/S2/take", "P1/S1/take"], ["Anna/S1_take", "Anna/S2_take"], ["P1/S2_take", "P2/S2_take"]],
    ids=lambda names: names[0],
)
def test_a_sessions_number_is_not_taken_for_a_person(tmp_path, names):
    folder_of(tmp_path, [f"{name}.csv" for name in names])
    write(tmp_path / f"{names[0]}.txt", "0.2\t1.2\twalk\n1.4\t2.2\tturn\n")
    labelled = {recording.name: recording.segments for recording in load_lab(tmp_path).recordings if recording.labels}
    assert labelled == {f"{names[0]}.csv": BOUTS}
