import numpy as np
import pytest

from poseda.core.presets import H36M, KNOWN_SKELETONS
from poseda.core.roles import LIMB_ROLES, find_roles
from poseda.core.skeleton import infer_skeleton, numbered_names
from poseda.errors import DataError
from poseda.prepare.retarget import Body

LIMBS = H36M.joints_of(*LIMB_ROLES)


def reshaped(recording, joints, names, scale=1.0):
    positions = scale * recording.positions[:, joints]
    return recording.with_poses(positions=positions, skeleton=infer_skeleton(names, positions))


@pytest.mark.parametrize(
    "names",
    [
        [
            "rig:LeftArm",
            "rig:LeftForeArm",
            "rig:LeftHand",
            "rig:LeftUpLeg",
            "rig:LeftLeg",
            "rig:LeftFoot",
            "rig:LeftShoulder",
        ],
        ["UpperArm_L", "LowerArm_L", "Hand_L", "UpperLeg_L", "LowerLeg_L", "Foot_L", "Shoulder_L"],
        ["LShoulder", "LElbow", "LWrist", "LHip", "LKnee", "LAnkle", "LowerBack"],
        ["ShoulderLeft", "ElbowLeft", "WristLeft", "HipLeft", "KneeLeft", "AnkleLeft", "HandLeft", "FootLeft"],
        ["lhumerus", "lradius", "lwrist", "lfemur", "ltibia", "lfoot"],
    ],
)
def test_naming_conventions(names):
    assert find_roles(names) == dict(zip(LIMB_ROLES[:6], range(6), strict=True))


@pytest.mark.parametrize("skeleton", KNOWN_SKELETONS.values(), ids=KNOWN_SKELETONS)
def test_known_skeletons_have_limbs_and_mirror(skeleton):
    limbs = skeleton.joints_of(*LIMB_ROLES)
    assert [skeleton.mirror[joint] for joint in limbs] == limbs[6:] + limbs[:6]
    assert skeleton.parents.count(-1) == 1


def test_another_order_is_matched_by_name(small):
    order = np.random.default_rng(0).permutation(32)
    shuffled = reshaped(small.recordings[0], order, [H36M.names[joint].upper() for joint in order])
    assert np.array_equal(Body.fit(small.recordings).adopt(shuffled).positions, small.recordings[0].positions)


def test_twelve_joints_of_a_child_pose_the_whole_adult_skeleton(h36m):
    body, recording = Body.fit(h36m.of("S1", "S6")), h36m.of("S8")[0]
    adopted = body.adopt(reshaped(recording, LIMBS, LIMB_ROLES, scale=0.6))
    error = np.linalg.norm(adopted.positions - recording.positions, axis=2)
    assert adopted.skeleton == H36M and error[:, LIMBS].mean() < 0.02 and error.mean() < 0.04


def test_unnamed_joints_never_pass_in_another_order(small):
    unnamed = [reshaped(recording, LIMBS, numbered_names(12)) for recording in small.recordings]
    body = Body.fit(unnamed[:6])
    assert body.adopt(unnamed[-1]).positions is unnamed[-1].positions
    for seed in range(10):
        order = np.random.default_rng(seed).permutation(12)
        with pytest.raises(DataError, match="another order"):
            body.adopt(unnamed[-1].with_poses(positions=unnamed[-1].positions[:, order]))
    with pytest.raises(DataError, match="no names"):
        Body.fit(small.recordings).adopt(reshaped(small.recordings[0], range(32), numbered_names(32)))


def test_limbs_that_are_too_few_to_pose_are_named(small):
    with pytest.raises(DataError, match=r"none named like left_hip, .*right_ankle"):
        Body.fit(small.recordings).adopt(reshaped(small.recordings[0], LIMBS[:3], LIMB_ROLES[:3]))
