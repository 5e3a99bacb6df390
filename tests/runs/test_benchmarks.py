"""The benchmarks' simulated user and peers, on a little synthetic data."""

from argparse import Namespace

import numpy as np
import pytest

from benchmarks import answers, peers, untidy
from benchmarks.accuracy import Trial, run_of
from poseda.core.timeline import Interval
from poseda.runs.run import SOURCE_ONLY
from tests.support import end_to_end, only, tiny, unlabelled


@pytest.fixture(scope="module")
def labelled(small):
    """Each person does six bouts of 3 s in one recording."""
    bouts = {person: [take.excerpt(0, 75) for take in small.of(person)] for person in small.subjects}
    return only(small, *(end_to_end([*own[::2], *own[1::2]], name=person) for person, own in bouts.items()))


@pytest.fixture(scope="module")
def trial(labelled):
    source, helper, scored = labelled.recordings
    config = tiny(target="", sources=["S1"], protocol="transductive", adapt_steps=2, correct_steps=2)
    return Trial("tiny", only(labelled, source, unlabelled(helper), scored), config, ("S9",))


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("benchmarks")


def test_a_simulated_answer_is_the_true_bouts_that_lie_mostly_in_the_stretch(labelled):
    truth = {"S5": [Interval(0, 3, "a"), Interval(3, 6, "b"), Interval(6, 9, "c"), Interval(9, 12, "d")]}
    for budget, expected in ((9, [(3, 6, "b"), (6, 9, "c")]), (1, [(3, 6, "b")])):
        (recording,) = answers.answered(labelled, [("S5", 2.5, 8), ("S5", 3, 6)], truth, budget).of("S5")
        assert [answer[:3] for answer in recording.answers.bouts] == expected


def test_those_who_are_scored_answer_only_where_updates_are_measured(trial, labelled, out):
    truth = {recording.name: recording.labels.bouts for recording in labelled.recordings}
    options = Namespace(out=out, unasked=(), bouts=2, rounds=1)
    for part, asked, spared in ((answers.asking, "S5", "S9"), (answers.updating, "S9", "S5")):
        for _, run, *_ in part(trial, truth, 0, options):
            assert run.of(asked).summary.answered_seconds and not run.of(spared).summary.answered_seconds


@pytest.mark.parametrize(("peer", "least"), [("trees", 0.7), ("dlc2action", 0.1)])
def test_a_peer_learns_from_the_same_labels(trial, out, monkeypatch, peer, least):
    if peer == "dlc2action":
        pytest.importorskip(peer)
    monkeypatch.setattr(peers, "_EPOCHS", 1)
    run, _ = run_of(trial, out)
    (row,) = peers.peer_scores(peer, trial, run.model(SOURCE_ONLY), 0)
    assert row["person"] == "S9" and row["frame_accuracy"] > least


def test_reordered_bouts_keep_their_actions_and_lengths(labelled):
    (before,) = labelled.of("S9")
    (after,) = untidy.reordered([before], np.random.default_rng(0))
    old, new = ([(action, end - start) for start, end, action in take.segments] for take in (before, after))
    assert old != new and sorted(old) == sorted(new)
