import numpy as np
import pytest
from scipy import stats

from poseda.analysis.comparisons import difference_between, mean_over_people, points_by_measure
from poseda.analysis.measures import OVERALL, Value, checked_bands, labelled_timeline, measure_timelines
from poseda.errors import ConfigError
from tests.analysis.puppet import RATE, filled_in, puppet, recorded, squats, waves


def measured(*recordings, **options):
    return measure_timelines([(recording, labelled_timeline(recording)) for recording in recordings], **options)


def numbers(values, *names):
    return [values[name].number for name in names]


def test_range_speed_and_asymmetry_of_squats_have_their_closed_forms():
    knee = waves([80, 100, 80, 60])
    values = measured(recorded(squats(knee, right_knee=0.75 * knee), [(0, 8, "squat")])).values("squat")
    assert numbers(values, "time", "share", "bouts", "repetitions") == [8, 100, 1, 4]
    wanted = {"minimum": 0, "maximum": 100, "range": 100, "mean": 40, "repetition_range": 80, "measured": 100}
    assert {name: values[f"left_knee_flexion_{name}"].number for name in wanted} == pytest.approx(wanted, abs=0.4)
    assert values["left_knee_flexion_peak_speed"].number == pytest.approx(100 * np.pi / 2, rel=0.01)
    assert values["knee_flexion_range_difference"].number == pytest.approx(25, abs=0.2)
    assert values["left_knee_flexion_range"].moment == pytest.approx(("take.csv", 2, 4), abs=0.05)


def test_bands_and_holds_end_with_their_bout_but_not_overall():
    lean = np.repeat([10, 30, 70, 10, 70, 70, 30], np.array([2, 1, 3, 1, 2, 4, 1]) * RATE)
    labels = [(0, 9, "lift"), (9, 10, "carry"), (10, 14, "lift")]
    found = measured(recorded(puppet(lean=lean, hip=lean, arm=lean), labels))
    lift = found.values("lift")
    bands = [f"trunk_inclination_time_{band}" for band in ("below_20", "20_to_60", "above_60")]
    holds = [f"trunk_inclination_longest_hold_above_{limit}" for limit in (20, 60)]
    assert numbers(lift, *bands, *holds) == [3, 2, 8, 4, 3] and lift["bouts"].number == 2
    assert lift["trunk_inclination_share_above_60"].number == pytest.approx(100 * 8 / 13)
    assert lift["left_arm_elevation_time_below_20"].number == 13
    assert numbers(found.values(OVERALL), *holds) == [7, 6]
    assert found.values(OVERALL)[holds[1]].moment == ("take.csv", 7, 13)


def test_a_hold_in_a_later_bout_is_found_where_it_is_and_bands_can_be_chosen():
    arm = np.repeat([0, 100, 0], np.array([7, 2, 1]) * RATE)
    recording = recorded(puppet(arm=arm), [(0, 1, "work"), (2, 3, "work"), (6, 10, "work")])
    values = measured(recording, bands=[90, 45]).values("work")
    assert values["left_arm_elevation_longest_hold_above_90"] == (2, "s", ("take.csv", 7, 9))
    assert numbers(values, "left_arm_elevation_time_45_to_90", "bouts") == [0, 3]


@pytest.mark.parametrize("bands", [[], ["x"], [0, 20], [20, 200], ["nan"]])
def test_impossible_bands_are_refused(bands):
    with pytest.raises(ConfigError, match="between 0 and 180"):
        checked_bands(bands)


def test_glitches_and_filled_in_joints_reach_no_measure():
    arm = np.full(500, 70.0)
    arm[100] = 170
    arm[200:205] = arm[400:450] = 0
    recording = filled_in(recorded(puppet(arm=arm), [(0, 10, "reach")]), "left_elbow", np.r_[200:205, 400:450])
    values = measured(recording).values("reach")
    names = ["range", "peak_speed", "measured", "time_above_60", "longest_hold_above_60"]
    assert numbers(values, *(f"left_arm_elevation_{name}" for name in names)) == pytest.approx([0, 0, 89, 8.9, 8])
    values = measured(filled_in(recording, "left_elbow", np.r_[:300])).values("reach")
    assert [name for name in values if name.startswith("left_arm")] == ["left_arm_elevation_measured"]
    assert "arm_elevation_range_difference" not in values


def test_a_persons_recordings_are_pooled_and_an_action_not_done_has_no_time():
    deep = recorded(squats(waves([100] * 2)), [(0, 4, "squat")], "deep.csv")
    shallow = recorded(squats(waves([60] * 6)), [(0, 12, "squat")], "shallow.csv")
    idle = recorded(puppet(frames=200), [(0, 4, "other")], "idle.csv", "P2")
    found = measured(shallow, deep, idle)
    values = found.of(subject="P1").values("squat")
    names = "repetitions", "left_knee_flexion_mean", "left_knee_flexion_repetition_range", "left_knee_flexion_maximum"
    assert numbers(values, *names) == pytest.approx([8, 35, 70, 100], abs=0.4)
    assert values[names[-1]].moment.file == "deep.csv"
    points = points_by_measure(found, "squat")
    assert numbers(points["share"], "P1", "P2") == [100, 0] and list(points[names[1]]) == ["P1"]
    assert "repetitions" not in found.values("other")


def points(numbers, first=0):
    return {f"P{person}": Value(number, "deg") for person, number in enumerate(numbers, first)}


def test_intervals_over_people_are_scipys():
    before, after = np.random.default_rng(0).normal([[50], [60]], [[3], [9]], (2, 8))
    assert mean_over_people(before)[1:3] == pytest.approx(stats.ttest_1samp(before, 0).confidence_interval())
    paired = difference_between(points(before), points(after[:6]))
    assert (paired.low, paired.high) == pytest.approx(stats.ttest_rel(after[:6], before[:6]).confidence_interval())
    assert paired.paired and paired.people == 6 and paired.first_mean == pytest.approx(before[:6].mean())
    apart = difference_between(points(before), points(after[:5], first=8))
    welch = stats.ttest_ind(after[:5], before, equal_var=False)
    assert (apart.low, apart.high) == pytest.approx(welch.confidence_interval()) and not apart.paired
    in_both = {"P99": Value(0, "deg")}
    assert difference_between(points(before) | in_both, points(after[:5], first=8) | in_both) == apart
    alone = difference_between(points([1]), points([4]))
    assert alone.value == 3 and np.isnan(alone.low)
