from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

from poseda.analysis.review import draw_checks, suggest
from poseda.core.timeline import Interval, Origin, Prediction, Timeline
from tests.support import relabelled, unlabelled

CLASSES = ("a", "b", "c", "d")


def timeline_of(*bouts):
    """From (seconds, action, confidence), one after another."""
    ends = np.cumsum([seconds for seconds, _, _ in bouts]).tolist()
    layer = tuple(
        Interval(end - seconds, end, action, Origin.PREDICTED, confidence)
        for end, (seconds, action, confidence) in zip(ends, bouts, strict=True)
    )
    centres = np.arange(0.25, ends[-1], 0.5)
    chances = np.zeros((len(centres), len(CLASSES)))
    for bout in layer:
        chances[(bout.start <= centres) & (centres < bout.end), CLASSES.index(bout.action)] = bout.confidence
    return Prediction(layer, classes=CLASSES, start=centres - 0.25, end=centres + 0.25, probabilities=chances)


def sixteen_bouts(doubted=()):
    return timeline_of(*((1, CLASSES[place % 4], 0.3 if place in doubted else 0.99) for place in range(16)))


@pytest.fixture
def recording(small):
    return small.recordings[0]


def test_the_least_sure_stretch_is_asked_about_first_and_no_time_twice(recording):
    timeline = sixteen_bouts(range(6, 10))
    asked = suggest([(recording, timeline)], 10)
    assert asked[0] == (recording.name, timeline.bouts[6:10]) and (asked[0].start, asked[0].end) == (6, 10)
    assert all(one.end <= other.start for one, other in pairwise(sorted(asked, key=lambda stretch: stretch.start)))
    assert suggest([(recording, timeline)], 2) == asked[:2]
    assert suggest([(recording, timeline)], 0) == suggest([], 3) == []


def test_a_common_change_of_action_comes_before_a_doubtful_rare_one_until_it_is_answered(small):
    common, rare, answered = small.of("S1")[:3]
    timelines = [
        (common, timeline_of(*((0.5, action, 0.99) for action in "ab" * 16))),
        (rare, timeline_of(*((4, action, 0.5) for action in "cdcd"))),
    ]
    assert [stretch.file for stretch in suggest(timelines, 2)] == [common.name, rare.name]
    answers = [Interval(second, second + 1, action) for second, action in enumerate("aba")]
    timelines.append((answered.with_answers(answers), timeline_of((3, "a", 0.99))))
    assert suggest(timelines, 1)[0].file == rare.name


def test_questions_are_spread_over_people_and_favour_those_without_answers(small):
    takes = [small.of(person)[0] for person in small.subjects]
    takes[0] = takes[0].with_answers([Interval(second, second + 1, CLASSES[second]) for second in range(4)])
    asked = suggest([(take, sixteen_bouts()) for take in takes], 3)
    assert [stretch.file for stretch in asked[:2]] == [takes[1].name, takes[2].name]


def test_the_datas_labels_are_not_read(recording):
    one, other = (suggest([(change(recording), sixteen_bouts([5]))], 2) for change in (relabelled, unlabelled))
    assert [stretch.bouts for stretch in one] == [stretch.bouts for stretch in other]


def test_answered_looked_through_and_untracked_time_is_not_asked_about(recording):
    answers = Timeline((Interval(4, 8, "c"),), (Interval(0, 2, "other"),))
    asked = suggest([(replace(recording.with_poses(gaps=((300, 350),)), answers=answers), sixteen_bouts([5]))], 10)
    # The bout at 2 s waits for a later round, since the stretch without it begins with an action that has no answer.
    assert sorted((stretch.start, stretch.end) for stretch in asked) == [(3, 4), (8, 12), (14, 16)]


def test_long_bouts_are_asked_about_at_their_edge_or_where_they_are_least_sure(recording):
    long = recording.with_poses(positions=np.tile(recording.positions, (5, 1, 1)), states=None)
    (edge,) = suggest([(long, timeline_of((40, "a", 0.6), (40, "b", 0.6)))], 1)
    assert [bout.action for bout in edge.bouts] == ["a", "b"] and edge.bouts[0].end == 40
    timeline = timeline_of((80, "a", 0.6))
    timeline.probabilities[100, 0] = 0.1
    (doubt,) = suggest([(long, timeline)], 1)
    assert doubt.start < 50 < doubt.end and max(own.end - own.start for own in (edge, doubt)) <= 15.01


def test_checks_are_drawn_evenly_from_tracked_frames_without_answers(small):
    answers = [Interval(4, 8, "a"), Interval(15.96, 16, "a", Origin.CHECK)]
    first = small.recordings[0].with_poses(gaps=((0, 100),)).with_answers(answers)
    recordings = [first, small.recordings[1]]
    free = [*((first.name, frame) for frame in range(200, 399)), *((recordings[1].name, frame) for frame in range(400))]
    assert sorted(draw_checks(recordings, 10_000)) == sorted(free)
    drawn = [free.index(check) for seed in range(100) for check in draw_checks(recordings, 5, seed)]
    assert stats.kstest(drawn, stats.uniform(0, len(free)).cdf).pvalue > 0.01
    assert draw_checks(recordings, 5, 1) == draw_checks(recordings, 5, 1) and draw_checks([], 5) == []
