from dataclasses import replace

import numpy as np
import pytest

from poseda.analysis import motion_traces
from poseda.analysis.motion_traces import trace_of
from poseda.core.poses import Point, Poses
from poseda.core.skeleton import Skeleton

JOINTS = ("left_shoulder", "right_shoulder", "left_hip", "right_hip", "left_wrist", "right_wrist")


@pytest.fixture
def poses():
    """For 10 s at 100 Hz the trunk leans by 30°. From 4 s to 6 s the right wrist rises at 0.5 m/s."""
    pose = [(0.25, 0.2, 1 + 0.75**0.5 / 2), (0.25, -0.2, 1 + 0.75**0.5 / 2), (0, 0.1, 1), (0, -0.1, 1), (0, 0.3, 0.8)]
    positions = np.tile(np.float32([*pose, (0, -0.3, 0.9)]), (1000, 1, 1))
    positions[:, 5, 2] += 0.5 * np.clip(np.arange(1000) / 100 - 4, 0, 2)
    return Poses(positions, 100.0, Skeleton(JOINTS, (2, 3, -1, 2, 0, 1)))


@pytest.mark.parametrize(
    ("name", "unit", "value", "changes"),
    [
        ("trunk angle", "°", 30, []),
        ("wrist height", "m", 1.4, [4, 6]),
        ("height of left_wrist", "m", 0.8, []),
        ("speed of right_wrist", "m/s", 0.5, [4, 6]),
        ("speed", "m/s", 0.5 / 6, [4, 6]),
    ],
)
def test_values_and_changes_are_those_of_a_known_movement(poses, monkeypatch, name, unit, value, changes):
    monkeypatch.setattr(motion_traces, "_BLOCK_SAMPLES", 125)
    trace = trace_of(poses, name)
    assert (trace.unit, trace.at(5)) == (unit, pytest.approx(value, abs=1e-4))
    assert trace.changes == pytest.approx(changes, abs=0.05)


def test_a_trace_is_blank_where_its_joints_are_missing(poses):
    states = np.zeros((1000, 6), np.uint8)
    states[400:, 5] = Point.MISSING
    poses = replace(poses, states=states, gaps=((100, 200),))
    assert [trace_of(poses, "wrist height").at(seconds) for seconds in (1.5, 3, 8)] == pytest.approx(
        [np.nan, 0.9, 0.8], nan_ok=True
    )
    assert np.isnan(trace_of(poses, "speed of right_wrist").at(5)) and trace_of(poses, "speed").at(5) == 0
    assert trace_of(poses, "height of tail") is None


def test_an_outline_keeps_a_brief_peak(poses):
    poses.positions[500, 4, 2] = 3
    times, values = trace_of(poses, "height of left_wrist").outline(0, 10, columns=20)
    assert len(values) == 40 and values.max() == 3 and times[values.argmax()] == pytest.approx(5, abs=0.5)
