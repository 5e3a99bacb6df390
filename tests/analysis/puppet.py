"""A synthetic body that is posed by its angles, so that every measure has a known answer."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from poseda.core.poses import Point, Poses
from poseda.core.recording import Recording, digest_of
from poseda.core.skeleton import infer_skeleton
from poseda.core.timeline import Interval, Timeline
from tests.support import wide_csv, write

RATE = 50
DEPTHS = {"P1": (50, 80), "P2": (70, 90), "P3": (60, 60), "P4": (80, 94)}
FORWARD, LEFT, UP = np.eye(3)


def puppet(frames=None, heading=0, lean=0, side_lean=0, **limbs):
    """Joint centres by role, each (frames, 3). Angles are degrees, as numbers or arrays.

    The limbs' angles are hip, abduction, rotation, knee, arm, arm_plane and elbow: of both sides, or with left_ or
    right_. The arm is raised from the trunk, in a plane that is 0 for forwards and 90 for sideways.
    """
    frames = frames or max(np.size(angle) for angle in (heading, lean, side_lean, *limbs.values()))

    def turn(axis, degrees):
        return Rotation.from_rotvec(np.outer(np.broadcast_to(degrees, frames), axis), degrees=True)

    body = turn(UP, heading) * turn(LEFT, lean) * turn(FORWARD, side_lean)
    points = {}
    for side, outward in (("left", 1), ("right", -1)):

        def angle(name, side=side):
            return limbs.get(f"{side}_{name}", limbs.get(name, 0))

        thigh = body * turn(-LEFT, angle("hip")) * turn(outward * FORWARD, angle("abduction"))
        thigh = thigh * turn(outward * UP, angle("rotation"))
        arm = body * turn(outward * UP, angle("arm_plane")) * turn(-LEFT, angle("arm"))
        hip = points[f"{side}_hip"] = body.apply(0.09 * outward * LEFT)
        knee = points[f"{side}_knee"] = hip + thigh.apply(-0.42 * UP)
        points[f"{side}_ankle"] = knee + (thigh * turn(LEFT, angle("knee"))).apply(-0.42 * UP)
        shoulder = points[f"{side}_shoulder"] = body.apply(0.17 * outward * LEFT + 0.5 * UP)
        elbow = points[f"{side}_elbow"] = shoulder + arm.apply(-0.3 * UP)
        points[f"{side}_wrist"] = elbow + (arm * turn(-LEFT, angle("elbow"))).apply(-0.25 * UP)
    height = 0.08 - np.minimum(points["left_ankle"][:, 2], points["right_ankle"][:, 2])
    return {role: point + np.outer(height, UP) for role, point in points.items()}


def recorded(points, labels=(), name="take.csv", subject="P1", rate=RATE, **facts):
    """As a recording, exactly as posed. `labels` are (start, end, action) in seconds."""
    positions = np.stack(list(points.values()), axis=1).astype(np.float32)
    poses = Poses(positions, rate, infer_skeleton(list(points), positions))
    timeline = Timeline(tuple(Interval(*label) for label in labels))
    return Recording(name, subject, poses, digest_of(positions), timeline, synthetic=True, **facts)


def filled_in(recording, joint, frames):
    states = np.zeros(recording.positions.shape[:2], np.uint8)
    states[frames, recording.skeleton.names.index(joint)] = Point.FILLED
    return replace(recording, poses=replace(recording.poses, states=states))


def waves(depths, seconds=2.0, rests=0.0):
    """From 0 to each depth and back, each followed by its rest."""
    parts = []
    for depth, length, rest in np.broadcast(depths, seconds, rests):
        parts.append(depth * np.sin(np.linspace(0, np.pi, round(length * RATE), endpoint=False)) ** 2)
        parts.append(np.zeros(round(rest * RATE)))
    return np.concatenate(parts)


def squats(knee, **others):
    """With these knee angles. The trunk leans by a third of them."""
    return puppet(**{"knee": knee, "hip": knee * 5 / 6, "lean": knee / 3, **others})


def write_puppet(path, points):
    return write(path, wide_csv(np.stack(list(points.values()), axis=1), list(points), RATE))


def write_clinic(folder):
    """Four people, in two groups, squat three times to their `DEPTHS` before and after."""
    rows = ["file,subject,session,group,action"]
    for person, depths in DEPTHS.items():
        for session, depth in zip(("before", "after"), depths, strict=True):
            write_puppet(folder / person / f"{session}.csv", squats(waves([depth] * 3), arm=depth / 2 + len(rows)))
            rows.append(f"{person}/{session}.csv,{person},{session},{'treated' if person < 'P3' else 'control'},squat")
    write(folder / "manifest.csv", "\n".join(rows) + "\n")
    return folder
