from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from poseda.analysis.review import draw_checks, suggest
from poseda.core.timeline import Interval, Origin, Prediction
from tests.support import relabelled, unlabelled

CLASSES = ("a", "b", "c")


def timeline_of(*bouts):
    bouts, centres = tuple(Interval(*bout) for bout in bouts), np.arange(0.25, bouts[-1][1], 0.5)
    chances = np.zeros((len(centres), 3))
    for start, end, action, confidence in bouts:
        inside = (start <= centres) & (centres < end)
        chances[inside] = (1 - confidence) / 2
        chances[inside, CLASSES.index(action)] = confidence
    return Prediction(CLASSES, centres - 0.25, centres + 0.25, chances, bouts)


FOUR = timeline_of((0, 4, "a", 0.99), (4, 8, "b", 0.4), (8, 12, "c", 0.7), (12, 16, "a", 0.99))


@pytest.fixture
def recording(small):
    return small.recordings[0]


def test_the_least_sure_bout_is_asked_about_first_and_none_twice(recording):
    asked = suggest([(recording, FOUR)], 10)
    assert asked[0] == (recording.name, 4, 8, "b") and len(asked) == len(set(asked)) <= 4
    assert suggest([(recording, FOUR)], 2) == asked[:2] and suggest([(recording, FOUR)], 0) == suggest([], 3) == []


def test_the_datas_own_labels_are_not_read(recording):
    assert suggest([(relabelled(recording), FOUR)], 1)[0][1:] == suggest([(unlabelled(recording), FOUR)], 1)[0][1:]


def test_an_answered_bout_is_not_asked_about_again(recording):
    asked = suggest([(replace(recording, answers=(Interval(100, 200, "c"),)), FOUR)], 10)
    assert asked and all(question.end <= 4 or question.start >= 8 for question in asked)


def test_a_long_bout_is_asked_about_in_part_and_not_where_it_was_answered(recording):
    long = recording.with_poses(positions=np.tile(recording.positions, (5, 1, 1)))
    timeline = timeline_of((0, 80, "a", 0.6))
    (first,) = suggest([(long, timeline)], 1)
    assert 0 <= first.start < first.end <= 80 and first.end - first.start <= 20
    answered = replace(long, answers=(Interval(round(25 * first.start), round(25 * first.end), "a"),))
    assert all(own.end <= first.start or own.start >= first.end for own in suggest([(answered, timeline)], 3))


def test_checks_are_drawn_evenly_from_tracked_frames_without_answers(small):
    first = replace(
        small.recordings[0].with_poses(gaps=((0, 100),)),
        answers=(Interval(100, 200, "a"), Interval(399, 400, "a", Origin.CHECK)),
    )
    recordings = [first, small.recordings[1]]
    free = [*((first.name, frame) for frame in range(200, 399)), *((recordings[1].name, frame) for frame in range(400))]
    assert sorted(draw_checks(recordings, 10_000)) == sorted(free)
    drawn = [free.index(check) for seed in range(100) for check in draw_checks(recordings, 5, seed)]
    assert stats.kstest(drawn, stats.uniform(0, len(free)).cdf).pvalue > 0.01
    assert draw_checks(recordings, 5, 1) == draw_checks(recordings, 5, 1) and draw_checks([], 5) == []
