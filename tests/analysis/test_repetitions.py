from dataclasses import replace

import numpy as np
import pytest

from poseda.analysis import repetitions
from poseda.analysis.repetitions import RepetitionCounter, bout_angles, curves_of, odd_one_out
from poseda.core.poses import Space
from poseda.core.timeline import Interval
from tests.analysis.puppet import RATE, puppet, recorded, squats, waves


def counted(recording):
    return RepetitionCounter(recording).repetitions(Interval(0, recording.seconds, "squat"))


def noisy(points, metres):
    random = np.random.default_rng(0)
    return {role: point + random.normal(0, metres, point.shape) for role, point in points.items()}


@pytest.mark.parametrize("count", [2, 3, 10, 40])
def test_repetitions_of_uneven_depth_and_tempo_are_marked_where_they_lie(count):
    random = np.random.default_rng(count)
    lengths = random.uniform(1.6, 2.6, count).round(1)
    found = counted(recorded(noisy(squats(waves(random.uniform(60, 110, count), lengths)), 0.005)))
    assert [part.end for part in found] == pytest.approx(np.cumsum(lengths), abs=0.25)


def test_a_long_rest_belongs_to_no_repetition():
    found = counted(recorded(squats(waves([90] * 6, rests=[0, 0, 12, 0, 0, 0]))))
    assert len(found) == 6 and found[3].start - found[2].end > 10


def test_turning_travelling_a_picture_and_unnamed_joints_do_not_change_the_count():
    knee = waves([90] * 8)
    turning = squats(knee, heading=np.linspace(0, 300, len(knee)))
    assert (
        len(counted(recorded({role: point + np.outer(range(800), [0.01, 0, 0]) for role, point in turning.items()})))
        == 8
    )
    recording = recorded(squats(knee))
    assert len(counted(recording.with_poses(positions=recording.positions * [200, 0, 200], space=Space.PIXELS))) == 8
    unnamed = recorded({f"joint{index}": point for index, point in enumerate(squats(knee).values())})
    assert len(counted(unnamed)) == 8


def test_leg_raises_count_while_lying_on_one_side():
    assert len(counted(recorded(noisy(puppet(side_lean=90, left_abduction=waves([40] * 6)), 0.003)))) == 6


def test_jumps_count_although_no_joint_bends():
    flight = np.outer(waves([0.2] * 5, 0.8), [0, 0, 1])
    assert len(counted(recorded({role: point + flight for role, point in puppet(frames=len(flight)).items()}))) == 5


@pytest.mark.parametrize(
    "points",
    [
        puppet(frames=500),
        puppet(frames=3),
        noisy(puppet(frames=1500), 0.03),
        squats(waves([90], 6)),
        squats(np.linspace(0, 90, 200)),
        # Bending twice, with the arms going the opposite way the second time.
        puppet(lean=waves([35, 35]), hip=waves([35, 35]), left_arm=waves([60, -60]), right_arm=waves([-60, 60])),
    ],
    ids=["still", "brief", "jitter", "once", "one way", "unlike"],
)
def test_a_bout_in_which_nothing_repeats_counts_as_one(points):
    recording = recorded(points)
    assert [part[:2] for part in counted(recording)] == [(0, recording.seconds)]


def test_corrections_stand_only_in_their_bout_and_for_their_action():
    corrected = (Interval(0, 3, "squat"), Interval(3, 8.1, "squat"))
    counter = RepetitionCounter(replace(recorded(squats(waves([90] * 8))), repetitions=corrected))
    assert [part[:2] for part in counter.repetitions(Interval(0, 8, "squat"))] == [(0, 3), (3, 8)]
    assert len(counter.repetitions(Interval(8, 16, "squat"))) == len(counter.repetitions(Interval(0, 8, "lunge"))) == 4


def test_splitting_joining_and_filling_a_gap():
    bout = Interval(0, 10, "squat")
    parts = (Interval(1, 3, "squat"), Interval(3, 5, "squat"), Interval(7, 9, "squat"))

    def spans(layer):
        return [part[:2] for part in layer]

    assert spans(repetitions.split_at(parts, 4, bout)) == [(1, 3), (3, 4), (4, 5), (7, 9)]
    assert spans(repetitions.split_at(parts, 6, bout)) == [(1, 3), (3, 5), (5, 7), (7, 9)]
    assert spans(repetitions.joined_with_next(parts, 1)) == [(1, 3), (3, 9)]


def test_on_normalised_time_a_slow_repetition_is_like_the_rest_and_a_shallow_one_stands_out():
    lengths = [2, 4, 2, 2, 2]
    ends = np.cumsum(lengths) + 1
    parts = [Interval(end - length, end, "squat") for end, length in zip(ends, lengths, strict=True)]
    recording = recorded(squats(np.concatenate([np.zeros(RATE), waves([90, 90, 90, 60, 90], lengths)])))
    times, angles = bout_angles(recording, Interval(1, 13, "squat"))
    assert "knee" in next(iter(angles))
    knee = curves_of(times, angles["left_knee_flexion"], parts)
    assert knee[1] == pytest.approx(90 * np.sin(np.linspace(0, np.pi, 101)) ** 2, abs=0.1)
    assert odd_one_out(knee) == 3 and odd_one_out(knee[[0, 1, 2, 4]]) is None
