import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from poseda.core.poses import Point
from poseda.core.roles import LIMB_ROLES
from poseda.errors import DataError
from poseda.io.motion.importing import from_array
from tests.bodies import MARKER_SETS, RATE, Y_UP, person, stacked, walker, with_markers
from tests.motion.test_markers import format_2_body

LEGS = [4, 5, 10, 11]


def losing(joints, start, end, positions=None, value=np.nan):
    positions = walker(seconds=20) if positions is None else positions.copy()
    positions[start:end, joints] = value
    return positions


def mask(joints, start, end):
    return np.isnan(losing(joints, start, end)).any(axis=2)


def older_model_sees(recording, names=LIMB_ROLES):
    return format_2_body(from_array(walker(), RATE, names)).adopt(recording).poses


@pytest.mark.parametrize("names", [LIMB_ROLES, None], ids=["named", "unnamed"])
@pytest.mark.parametrize("value", [np.nan, 0])
def test_legs_lost_for_long_are_missing_and_to_an_older_model_a_gap(names, value):
    recording = from_array(losing(LEGS, 100, 460, value=value), RATE, names)
    assert recording.poses.gaps == () and np.array_equal(recording.poses.missing, mask(LEGS, 100, 460))
    assert older_model_sees(recording, names).gaps == ((100, 460),)


def test_a_short_dropout_is_bridged_in_a_straight_line():
    recording, truth = from_array(losing(LEGS, 100, 109), RATE, LIMB_ROLES), walker(seconds=20)
    assert recording.poses.gaps == () and np.allclose(
        recording.positions[104, LEGS], truth[[99, 109]].mean(axis=0)[LEGS]
    )
    assert np.array_equal(recording.poses.states, Point.FILLED * mask(LEGS, 100, 109))


def test_to_an_older_model_one_wrist_may_be_lost_for_a_second_but_not_for_ten():
    assert older_model_sees(from_array(losing([2], 100, 130), RATE, LIMB_ROLES)).gaps == ()
    assert older_model_sees(from_array(losing([2], 100, 400), RATE, LIMB_ROLES)).gaps == ((100, 400),)


def test_somebody_is_away_only_when_hardly_a_limb_is_in_view():
    positions = losing([3, 9, 2, 8, *LEGS], 100, 200, losing(range(1, 12), 300, 400))
    poses = from_array(positions, RATE, LIMB_ROLES).poses
    assert poses.gaps == ((300, 400),) and np.array_equal(poses.seen[150], np.isfinite(positions[150, :, 0]))


@pytest.mark.parametrize("units", [1, 1000])
def test_legs_that_are_never_or_seldom_seen_are_missing_and_do_not_turn_the_body(units):
    for first in (0, 20):
        recording = from_array(units * losing(LEGS, first, 600) @ Y_UP, RATE, LIMB_ROLES)
        seen = ~mask(LEGS, first, 600)
        assert recording.skeleton.names == LIMB_ROLES and np.array_equal(recording.poses.seen, seen)
        assert np.allclose(recording.positions[seen][:, 2], walker(seconds=20)[seen][:, 2], atol=1e-4)


def test_placeholders_do_not_count_in_the_digest():
    kept = [joint for joint in range(12) if joint not in LEGS]
    without = from_array(walker(seconds=20)[:, kept], RATE, [LIMB_ROLES[joint] for joint in kept])
    assert from_array(losing(LEGS, 0, 600), RATE, LIMB_ROLES).digest == without.digest


@pytest.mark.parametrize(("marker", "metres"), [("LASI", 1e-4), ("RPSI", 1e-4), ("LWRA", 0.13), ("RHEE", 0.17)])
def test_a_lost_marker_moves_with_its_neighbours_and_blanks_nothing(marker, metres):
    markers = with_markers(person(seconds=20, speed=0), MARKER_SETS["plug-in gait"])
    turns = Rotation.from_rotvec(np.linspace(0, 9, 20 * RATE)[:, None] * [0, 0, 1]).as_matrix()
    truth = (stacked(markers) + np.array([2, 0, 0])) @ turns
    recording = from_array(losing([list(markers).index(marker)], 100, 600, truth), RATE, list(markers))
    assert recording.poses.gaps == () and np.linalg.norm(recording.positions - truth, axis=2).max() < metres


def test_a_recording_that_never_has_its_legs_together_is_refused_by_an_older_model():
    with pytest.raises(DataError, match="left_knee, left_ankle mostly went untracked"):
        older_model_sees(from_array(losing([10], 400, 600, losing([4, 5], 0, 450)), RATE, LIMB_ROLES))


@pytest.mark.parametrize(("start", "end"), [(60, 150), (60, 85), (570, 600)])
def test_frozen_frames_are_a_gap(start, end):
    positions = walker(seconds=20)
    positions[start:end] = positions[start - 1]
    assert from_array(losing([2], start - 2, end, positions), RATE, LIMB_ROLES).poses.gaps[0][1] == end
    assert from_array(positions, RATE, LIMB_ROLES).poses.gaps == ((start, end),)


@pytest.mark.parametrize(
    "frames",
    [np.arange(540) // 3, np.r_[:60, [60] * 45, 61:180], np.zeros(90, int)],
    ids=["a slow sensor", "a held pose", "a static trial"],
)
def test_repeats_that_are_not_lost_tracking(frames):
    assert from_array(walker()[frames], RATE, LIMB_ROLES).poses.gaps == ()


@pytest.mark.filterwarnings("error")
def test_any_damage_gives_finite_motion_or_a_cause():
    random, outcomes = np.random.default_rng(0), set()
    markers = with_markers(person(seconds=3), MARKER_SETS["plug-in gait"])
    for _ in range(150):
        positions = stacked(markers)[: random.choice([2, 3, 20, 90])]
        for _ in range(random.integers(1, 6)):
            start, end = np.sort(random.integers(-30, 120, 2)).clip(0)
            joints = random.random(len(markers)) < random.random()
            positions[start:end, joints] = random.choice([np.nan, 0, np.inf, 1])
        try:
            recording = from_array(positions, RATE, list(markers) if random.random() < 0.7 else None)
        except DataError:
            outcomes.add("refused")
        else:
            assert np.isfinite(recording.positions).all()
            outcomes.add("read")
    assert outcomes == {"read", "refused"}
