from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from poseda.analysis import projection
from poseda.analysis.gap import action_distances, manner_gap, people_gap
from poseda.analysis.scores import changed_share
from poseda.core.poses import Point
from poseda.core.timeline import Interval, Timeline
from poseda.io.demo import demo_lab

RANDOM = np.random.default_rng(0)


def moved(recording, subject):
    """Elsewhere in the room, facing another way, and a fifth larger."""
    positions = 1.2 * recording.positions @ Rotation.from_euler("z", 2.0).as_matrix().T + (3, -2, 0)
    return replace(recording.with_poses(positions=positions.astype(np.float32)), subject=subject)


def test_a_moved_copy_of_a_person_is_no_distance_away_and_more_sources_are_nearer():
    lab = demo_lab()
    gap = people_gap([*lab.of("S1", "S5", "S9"), *(moved(recording, "twin") for recording in lab.of("S1"))])
    assert gap.people == ("S1", "S5", "S9", "twin")
    assert gap.distance("twin", ["S1"]) < 0.01 < 0.2 < gap.distance("twin", ["S5"])
    assert gap.distance("S9", ["S1", "S5"]) < min(gap.distances[2, :2])
    assert gap.distance("S9", ["S9"]) is None


def test_someone_who_does_less_is_covered_by_someone_who_does_more_and_not_the_reverse():
    everything = demo_lab().of("S1")
    gap = people_gap([*everything, *(moved(item, "walker") for item in everything if item.actions == ("walking",))])
    assert gap.distance("walker", ["S1"]) < 0.01 < 0.5 < gap.distance("S1", ["walker"])


def test_an_actions_distance_runs_from_0_on_its_sources_to_1_halfway_to_another():
    centres = np.repeat(np.eye(3), 20, axis=0)
    actions = np.repeat(["a", "b", "c"], 20).tolist()
    target = centres.copy()
    target[:20] = (0.5, 0.5, 0)
    expected = {"a": 1, "b": 0, "c": 0}
    assert action_distances(centres, actions, target) == pytest.approx(expected, abs=1e-3)
    assert action_distances(9 * centres + 4, actions, 9 * target + 4) == pytest.approx(expected, abs=1e-3)


def swinging(hertz, metres, lift=0.0):
    """Someone who stands still, and swings the right wrist up and down about a place `lift` higher than usual."""
    recording = demo_lab().of("S1")[0]
    positions = np.repeat(recording.positions[:1], len(recording), axis=0)
    time = np.arange(len(recording)) / recording.rate
    positions[:, recording.skeleton.roles["right_wrist"], 2] += lift + metres * np.sin(2 * np.pi * hertz * time)
    return recording.with_poses(positions=positions)


def test_the_manner_has_the_tempo_range_and_offset_that_were_put_in():
    whole = [Interval(0, 16, "swing")]
    gap = manner_gap([(swinging(0.5, 0.02), whole)], [(moved(swinging(0.75, 0.04, lift=0.06), "P2"), whole)])
    assert (gap.sources.tempo, gap.target.tempo) == pytest.approx((0.5, 0.75), rel=0.03)
    assert gap.target.range / gap.sources.range == pytest.approx(2, rel=0.04)
    (joint, offset), (_, next_offset) = gap.most_different(2)
    assert (gap.joints[joint], gap.unit) == ("right wrist", "cm")
    assert offset == pytest.approx(6, abs=0.5) and next_offset < 1.5


def test_a_joint_that_is_out_of_view_is_never_said_to_differ():
    target, whole = swinging(0.5, 0.02, lift=0.3), [Interval(0, 16, "swing")]
    states = np.zeros(target.positions.shape[:2], np.uint8)
    states[:, target.skeleton.roles["right_wrist"]] = Point.MISSING
    gap = manner_gap([(swinging(0.5, 0.02), whole)], [(target.with_poses(states=states), whole)])
    assert "right wrist" not in [gap.joints[joint] for joint, _ in gap.most_different(20)]


def test_aligning_undoes_a_turn_a_mirror_and_a_zoom_and_keeps_what_moved_beside_the_anchors():
    reference = RANDOM.normal(size=(50, 2))
    shifted = reference + np.where(np.arange(50)[:, None] < 10, 3, 0)
    points = 4 * shifted @ np.array([[0.6, 0.8], [0.8, -0.6]]) + 7
    assert projection.aligned(points, reference, np.arange(50) >= 10) == pytest.approx(shifted)


def test_in_aligned_tsne_only_the_points_that_changed_cluster_travel():
    cluster, is_source = np.arange(240) % 4, np.arange(240) < 160
    changed = ~is_source & (cluster == 0)
    noise = RANDOM.normal(size=(2, 240, 8))
    after = 10 * np.eye(8)[cluster] + noise[0]
    before = (10 * np.eye(8)[np.where(changed, 1, cluster)] + noise[1]) @ np.linalg.qr(RANDOM.normal(size=(8, 8))).Q
    *_, (placed_after, placed_before) = projection.tsne_layouts([after, before], is_source)
    travel = np.linalg.norm(placed_after - placed_before, axis=1)
    assert travel[changed].min() > 2 * travel[~changed].max()


def test_the_changed_share_is_of_the_time_that_both_timelines_name():
    before = Timeline((Interval(0, 4, "walk"), Interval(4, 10, "sit down"), Interval(12, 20, "walk")))
    after = Timeline((Interval(1, 6, "walk"), Interval(6, 14, "Sit_down")))
    assert changed_share([(before, after)]) == pytest.approx((2 + 2) / (9 + 2))
    assert changed_share([(before, after), (after, after)]) == pytest.approx(4 / (11 + 13))
    assert changed_share([(before, Timeline())]) is None
