import json
from dataclasses import replace

import numpy as np
import pytest

from poseda import labels
from poseda.core.timeline import OTHER, Interval, Origin, Timeline
from poseda.io.demo import demo_lab
from poseda.io.lab.book import LabelBook
from poseda.io.lab.load import load_lab, open_lab
from poseda.io.labels.completeness import unlabelled_seconds, with_assumed_review
from tests.lab.test_folders import folder_of
from tests.support import write


def assumed(seconds, bouts):
    """The spans that are taken as looked through in a recording of this length."""
    recording = demo_lab().recordings[0]
    still = recording.with_poses(positions=np.zeros((round(seconds * recording.rate), 1, 3), np.float32))
    return reviewed(still, [Interval(*bout) for bout in bouts]).labels.reviewed


def reviewed(recording, bouts):
    return with_assumed_review(replace(recording, labels=Timeline(tuple(bouts))))


def bouts(starts, seconds, actions="abcdefghij"):
    return [(start, start + seconds, actions[index % len(actions)]) for index, start in enumerate(starts)]


@pytest.mark.parametrize(
    ("seconds", "given", "span"),
    [
        (50, bouts(range(2, 50, 5), 2), (0, 50)),
        (50, bouts(range(2, 35, 5), 2), (0, 34)),
        (100, bouts(range(8, 90, 9), 1, "a"), (0, 100)),
        (6, [(2, 4, "a")], (0, 6)),
        (50, [*bouts(range(2, 45, 5), 2), (47, 48, OTHER)], (0, 50)),
        (180, [(2, 4, "a")], (0, 4)),
        (180, [(60, 62, "a")], None),
        (180, bouts(range(0, 180, 18), 2), None),
        (100, bouts(range(0, 70, 2), 2), None),
        (100, bouts(range(0, 100, 5), 4.8), None),
        (100, [], None),
    ],
    ids=[
        "actions with pauses",
        "their first 70%",
        "one brief gesture ten times",
        "one label in a clip",
        "one label of other changes nothing",
        "one early label in a long recording",
        "one label in a long recording",
        "a sample",
        "the first 70% of continuous work",
        "a coder's slack",
        "no labels",
    ],
)
def test_which_time_is_taken_as_idle(seconds, given, span):
    assert assumed(seconds, given) == ((Interval(*span, OTHER, Origin.ASSUMED),) if span else ())


def test_the_real_uncut_sets(real):
    for recording in load_lab(real / "uncut/utkinect").recordings:
        idle, unknown = unlabelled_seconds(recording)
        assert idle > 0.35 * recording.seconds > unknown
    for recording in load_lab(real / "uncut/uw-iom").recordings:
        everything = recording.labels.bouts
        first_of_each = sorted({bout.action: bout for bout in reversed(everything)}.values())
        early = [bout for bout in everything if bout.end < 0.7 * recording.seconds]
        for some in (everything, first_of_each, everything[::5], early):
            assert not reviewed(recording, some).labels.reviewed


@pytest.fixture
def lab(tmp_path):
    """Of 4 s each, P1's labels leave 2 s in pauses, and P2's are a sample."""
    rows = "P1/a.csv,P1,sit,0,1\nP1/a.csv,P1,lie,2,3\nP2/a.csv,P2,sit,0,0.2\nP2/a.csv,P2,lie,3,3.2\n"
    write(tmp_path / "manifest.csv", "file,subject,action,start,end\n" + rows)
    return folder_of(tmp_path, ["P1/a.csv", "P2/a.csv"])


def idle_seconds(lab):
    return [round(unlabelled_seconds(recording)[0], 3) for recording in lab.recordings]


def test_each_recording_is_judged_alone_and_the_judgement_is_shown(lab, cli):
    printed = cli("info", lab)
    assert "P1, lie, sit; 50% idle (assumed)" in printed.out and "P2, lie, sit; 90% unknown" in printed.out
    assert "(P1/a.csv) the pauses between labels are taken as idle" in printed.err
    assert "(P2/a.csv) seem to be partial" in printed.err
    files = json.loads(cli("info", lab, "--json").out)["files"]
    assert [(file["idle_seconds"], file["unknown_seconds"]) for file in files] == [(2.0, 0.0), (0.0, 3.6)]


def test_a_correction_in_the_table_is_kept(lab):
    write(lab / "poseda-names.csv", "file,complete\n*,Yes\nP1/*,no\n")
    corrected = load_lab(lab)
    assert idle_seconds(corrected) == [0.0, 3.6] and corrected.recordings[1].labels.reviewed[0].origin == Origin.TYPED
    assert not any("label" in note for note in corrected.notes)


def test_a_correction_in_the_window_completes_the_truth_and_is_no_answer(lab):
    book = LabelBook(load_lab(lab))
    labels.mark_reviewed("P1/a.csv", 3.0, 4.0, reviewed=False).do(book)
    labels.mark_reviewed("P2/a.csv").do(book)
    corrected = open_lab(lab)
    assert idle_seconds(corrected) == [1.0, 3.6]
    assert corrected.recordings[0].with_idle_time().segments == ((0, 25, "sit"), (25, 50, OTHER), (50, 75, "lie"))
    assert not any(recording.training_answers for recording in corrected.recordings)


def test_pauses_between_the_users_labels_are_unknown_with_a_note_until_they_are_looked_through(tmp_path):
    name = "P1/take_1.csv"
    book = LabelBook(load_lab(folder_of(tmp_path, [name])))
    labels.label({name: [Interval(0, 1, "sit"), Interval(1, 1.2, OTHER), Interval(3, 4, "lie")]}).do(book)
    assert idle_seconds(open_lab(tmp_path)) == [0.0] and "looked through" in open_lab(tmp_path).notes[-1]
    labels.mark_reviewed(name).do(book)
    assert idle_seconds(open_lab(tmp_path)) == [1.8] and book.lab.notes == load_lab(tmp_path).notes
