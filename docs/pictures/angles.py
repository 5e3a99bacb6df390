"""Draws angles.png: each convention on a synthetic body, with the value that poseda measures on it.

PYTHONPATH=. python docs/pictures/angles.py
"""

from pathlib import Path

import numpy as np
from matplotlib.patches import Wedge

import poseda
from poseda.figures import Page, Plot, save_figure
from tests.analysis.puppet import puppet, recorded

UP = np.array([0.0, 1.0])
CHAINS = (("ankle", "knee", "hip", "shoulder"), ("shoulder", "elbow", "wrist"))
# For each angle: a pose, the joint where it lies, the joint that it points to, and the joint that its zero points
# away from, or a direction.
DRAWINGS = {
    "trunk_inclination": ({"lean": 40, "hip": 40, "arm": 40}, "hip", "shoulder", UP),
    "right_arm_elevation": ({"lean": 15, "hip": 15, "arm": 85, "elbow": 20}, "shoulder", "elbow", -UP),
    "right_elbow_flexion": ({"arm": 30, "elbow": 80}, "elbow", "wrist", "shoulder"),
    "right_hip_flexion": (
        {"lean": 20, "right_hip": 75, "left_hip": 20, "right_knee": 55, "arm": -20},
        "hip",
        "knee",
        "shoulder",
    ),
    "right_knee_flexion": ({"right_hip": 35, "right_knee": 70, "arm": -25}, "knee", "ankle", "hip"),
}


def draw(figure) -> None:
    for axes, (angle, (pose, vertex, tip, zero)) in zip(figure.subplots(1, 5), DRAWINGS.items(), strict=True):
        body = puppet(frames=1, **pose)
        side_view = {role: point[0, [0, 2]] for role, point in body.items()}
        for side, colour in (("left", "#c9cdd6"), ("right", "#1d2330")):
            for chain in CHAINS:
                axes.plot(
                    *np.array([side_view[f"{side}_{joint}"] for joint in chain]).T, "o-", color=colour, ms=3, lw=2
                )
        joints = {role.removeprefix("right_"): point for role, point in side_view.items()}
        axes.plot(*(joints["shoulder"] + 0.33 * (joints["shoulder"] - joints["hip"])), "o", color="#1d2330", ms=12)
        start = joints[vertex] - joints[zero] if isinstance(zero, str) else zero
        axes.plot(*np.array([joints[vertex], joints[vertex] + 0.4 * start / np.hypot(*start)]).T, "--", color="#e0303c")
        limits = sorted(np.degrees(np.arctan2(up, across)) for across, up in (start, joints[tip] - joints[vertex]))
        axes.add_patch(Wedge(joints[vertex], 0.24, *limits, color="#e0303c", alpha=0.35))
        measured = poseda.angles(recorded(body))[angle][0]
        axes.set(xlim=(-0.35, 0.75), ylim=(0, 1.7), aspect="equal")
        axes.set_title(f"{angle.removeprefix('right_').replace('_', ' ')}\n{measured:.0f}°")
        axes.set_axis_off()


if __name__ == "__main__":
    caption = "A synthetic body, seen from its right. The dashed line is 0°."
    save_figure(Path(__file__).with_suffix(".png"), Plot("", draw), Page(17, 6.5, dpi=160), caption, confirmed=True)
