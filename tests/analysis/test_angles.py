from dataclasses import replace

import numpy as np
import pytest

import poseda
from benchmarks.measures import reference_angles
from poseda.analysis.angles import ANGLES, hip_reference, joint_angles, why_not_measured
from poseda.core.poses import Space
from tests.analysis.puppet import FORWARD, LEFT, filled_in, puppet, recorded


def angles_of(points):
    return joint_angles(recorded(points).poses)


def in_picture(points, scale=300):
    """Seen along +Y, so that a body with no heading faces right."""
    poses = recorded(points).poses
    return joint_angles(replace(poses, positions=poses.positions * np.float32([scale, 0, scale]), space=Space.PIXELS))


def test_every_angle_is_exact_on_a_posed_body_whichever_way_it_faces():
    draw = np.random.default_rng(0).uniform
    limits = {"hip": (-30, 150), "knee": (-10, 150), "elbow": (0, 150), "arm": (0, 180), "arm_plane": (-30, 130)}
    limits |= {"abduction": (-10, 40), "rotation": (-30, 30)}
    posed = {f"{side}_{name}": draw(*span, 5000) for side in ("left", "right") for name, span in limits.items()}
    found = angles_of(puppet(heading=draw(0, 360, 5000), **posed))
    assert list(found) == list(ANGLES)
    for side in ("left", "right"):
        for joint in ("hip", "knee", "elbow"):
            assert found[f"{side}_{joint}_flexion"] == pytest.approx(posed[f"{side}_{joint}"], abs=0.01)
        assert found[f"{side}_arm_elevation"] == pytest.approx(posed[f"{side}_arm"], abs=0.01)


def test_the_trunk_and_arms_are_measured_from_the_vertical_and_the_hip_from_the_trunk():
    lean = np.array([0, 45, 90, -20, 0])
    found = angles_of(puppet(lean=lean, side_lean=np.array([0, 0, 0, 0, 30]), hip=lean, arm=lean))
    assert found["trunk_inclination"] == pytest.approx([0, 45, 90, 20, 30], abs=0.01)
    assert found["left_arm_elevation"] == pytest.approx([0, 0, 0, 0, 30], abs=0.01)
    assert found["left_hip_flexion"] == pytest.approx(lean, abs=0.01)


def test_a_knock_knee_is_no_flexion_and_a_crossed_leg_is():
    points = puppet(knee=np.array([0, 100]), rotation=np.array([0, 90]))
    points["left_ankle"][0] += 0.05 * LEFT
    assert angles_of(points)["left_knee_flexion"] == pytest.approx([0, 100], abs=0.01)


def test_with_markers_around_the_pelvis_a_bent_back_is_no_hip_flexion():
    points = puppet(frames=2)
    for side, outward in (("left", 1), ("right", -1)):
        # Where the hip's centre lies between waist markers 0.25 m apart.
        points[f"{side}_asis"] = points.pop(f"{side}_hip") + 0.25 * np.array([0.19, 0.14 * outward, 0.3])
        points[f"{side}_shoulder"][1] += 0.3 * FORWARD
    points["sacrum"] = (points["left_asis"] + points["right_asis"]) / 2 - 0.2 * FORWARD
    found = angles_of(points)
    assert hip_reference(recorded(points).poses) == "pelvis"
    assert found["trunk_inclination"] == pytest.approx([0, np.degrees(np.arctan(0.3 / 0.5))], abs=0.1)
    assert found["left_hip_flexion"] == pytest.approx([0, 0], abs=0.1)


@pytest.mark.parametrize(
    ("joint", "lost"),
    [
        ("left_wrist", {"left_elbow_flexion"}),
        ("right_knee", {"right_knee_flexion", "right_hip_flexion"}),
        ("left_hip", {"trunk_inclination", "left_knee_flexion", "left_hip_flexion", "right_hip_flexion"}),
    ],
)
def test_an_angle_is_empty_exactly_where_a_joint_that_it_needs_was_filled_in(joint, lost):
    recording = filled_in(recorded(puppet(frames=10, knee=20)), joint, [3, 4]).with_poses(gaps=((8, 10),))
    for name, degrees in joint_angles(recording.poses).items():
        assert np.flatnonzero(np.isnan(degrees)).tolist() == ([3, 4, 8, 9] if name in lost else [8, 9])


def test_half_a_body_gives_its_arms_and_says_why_the_rest_is_empty():
    arms = {role: point for role, point in puppet(frames=3, arm=70).items() if role[-3:] in ("der", "bow", "ist")}
    poses = recorded(arms).poses
    found = joint_angles(poses)
    assert found["right_arm_elevation"] == pytest.approx([70] * 3, abs=0.01)
    assert "no joint is known as left_hip" in why_not_measured(poses, found)
    assert "trunk_inclination" in why_not_measured(poses, found)


@pytest.mark.parametrize(("heading", "scale"), [(0, 300), (180, 40)])
def test_from_the_side_projected_angles_are_the_true_ones(heading, scale):
    hip = np.linspace(-20, 90, 50)
    found = in_picture(puppet(heading=heading, lean=30, hip=hip, knee=40, arm=100, elbow=25), scale)
    assert list(found) == [f"{name}_projected" for name in ANGLES]
    wanted = {"trunk_inclination": 30, "left_hip_flexion": hip, "right_knee_flexion": 40, "left_arm_elevation": 70}
    for name, degrees in wanted.items():
        assert found[f"{name}_projected"] == pytest.approx(np.broadcast_to(degrees, 50), abs=0.01)


@pytest.mark.parametrize("heading", [0, 180])
def test_a_stoop_with_locked_knees_is_hip_flexion_whichever_way_the_person_faces(heading):
    found = in_picture(puppet(frames=5, heading=heading, lean=70, hip=70, knee=-5, arm=70))
    assert found["left_hip_flexion_projected"] == pytest.approx([70] * 5, abs=0.01)
    assert found["left_knee_flexion_projected"] == pytest.approx([-5] * 5, abs=0.01)


def test_from_the_front_only_an_arm_that_lies_across_the_view_is_measured():
    found = in_picture(puppet(frames=2, heading=-90, knee=20, arm=80, left_arm_plane=90))
    measured = {name: degrees[0] for name, degrees in found.items() if np.isfinite(degrees).any()}
    assert measured == pytest.approx({"left_arm_elevation_projected": 80, "left_elbow_flexion_projected": 0}, abs=0.01)


def test_a_file_that_is_not_upright_or_in_metres_gives_the_same_angles(tmp_path):
    knee = np.linspace(0, 80, 100)
    points = puppet(knee=knee, hip=knee / 2)
    y_up = np.stack(list(points.values()), axis=1)[..., [1, 2, 0]] * 1000
    table = poseda.angles(poseda.recording(y_up, 50, list(points), units="mm", up="+y"))
    assert table["left_knee_flexion"].to_numpy() == pytest.approx(knee, abs=0.05)
    assert table["right_hip_flexion"].to_numpy() == pytest.approx(knee / 2, abs=0.05)
    assert table["time"].iloc[-1] == 1.98


def test_flexion_follows_vicons_and_opensims(real):
    found = {}
    for reference, joint, ours, theirs in reference_angles(real):
        both = np.isfinite(ours) & np.isfinite(theirs)
        if np.ptp(theirs[both]) > 30:
            pair = np.corrcoef(ours[both], theirs[both])[0, 1], np.abs(ours - theirs)[both].mean()
            found.setdefault((reference, joint), []).append(pair)
    assert len(found) == 4
    for (reference, _), pairs in found.items():
        correlation, error = np.median(pairs, axis=0)
        assert correlation > 0.98 and error < {"Vicon": 5, "OpenSim": 14}[reference]
