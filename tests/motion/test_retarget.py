import json
from dataclasses import replace

import numpy as np
import pytest

from poseda.core.presets import H36M, KNOWN_SKELETONS
from poseda.core.roles import LIMB_ROLES
from poseda.core.skeleton import Skeleton, infer_skeleton, numbered_names
from poseda.errors import DataError
from poseda.io.motion.importing import from_array
from poseda.prepare.older_models import body_from_json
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
    assert Skeleton(tuple(names), (-1,) * len(names)).roles == dict(zip(LIMB_ROLES[:6], range(6), strict=True))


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


LEGS = [name for name in H36M.names if any(part in name for part in ("tLeg", "Foot", "Toe"))]


def missing_throughout(poses):
    return [poses.skeleton.names[joint] for joint in np.flatnonzero(poses.missing.all(axis=0))]


@pytest.mark.parametrize("how", ["other names", "the model's names", "never seen"])
def test_half_a_body_comes_onto_a_whole_one_with_its_legs_missing(small, how):
    body, whole = Body.fit(small.recordings), small.recordings[0]
    upper = [role for role in LIMB_ROLES if not role.endswith(("knee", "ankle"))]
    if how == "other names":
        half = reshaped(whole, H36M.joints_of(*upper), upper)
    elif how == "the model's names":
        kept = [joint for joint, name in enumerate(H36M.names) if name not in LEGS]
        half = reshaped(whole, kept, [H36M.names[joint] for joint in kept])
    else:
        half = from_array(
            np.where(np.isin(LIMB_ROLES, upper)[:, None], whole.positions[:, LIMBS], np.nan), 25, LIMB_ROLES
        )
    adopted = body.adopt(half)
    assert missing_throughout(adopted.poses) == LEGS and np.array_equal(body.missing(half), adopted.poses.missing)
    errors = (adopted.positions - whole.positions)[:, H36M.joints_of(*upper)]
    assert np.abs(errors - errors.mean(axis=1, keepdims=True)).max() < 0.06
    assert adopted.poses.seen.any() == (how == "the model's names")


def test_arms_without_hips_keep_their_directions(small):
    body, whole = Body.fit(small.recordings), small.recordings[0]
    arms = LIMB_ROLES[:3] + LIMB_ROLES[6:9]
    adopted = body.adopt(reshaped(whole, H36M.joints_of(*arms), arms))
    assert not adopted.poses.missing[:, H36M.joints_of(*arms, "head")].any()
    assert adopted.poses.missing[:, H36M.joints_of("pelvis", "left_hip", "right_ankle")].all()
    ours, theirs = (
        np.diff(recording.positions[:, H36M.joints_of(*arms[:3])], axis=1) for recording in (adopted, whole)
    )
    assert np.abs(ours - theirs).max() < 0.05


def test_a_lost_elbow_takes_the_posed_forearm_with_it_for_as_long(small):
    positions = small.recordings[0].positions[:, LIMBS].copy()
    positions[100:200, 1] = np.nan
    missing = Body.fit(small.recordings).missing(from_array(positions, 25, LIMB_ROLES))
    assert np.flatnonzero(missing.any(axis=1)).tolist() == list(range(100, 200))
    assert np.flatnonzero(missing[150]).tolist() == list(
        range(H36M.roles["left_elbow"], H36M.names.index("RightShoulder"))
    )


def test_a_model_does_not_learn_joints_that_no_source_shows_but_prefers_those_with_more_limbs(small):
    positions = small.recordings[0].positions[:, LIMBS].copy()
    whole = from_array(positions, 25, LIMB_ROLES)
    positions[:, [4, 5, 10, 11]] = np.nan
    legless = from_array(positions, 25, LIMB_ROLES)
    body = Body.fit([legless])
    assert len(body.skeleton) == 8 and not body.adopt(whole).poses.missing.any()
    half = replace(legless, poses=legless.poses.without_unseen_joints())
    assert Body.fit([half, half, whole]).skeleton == whole.skeleton


def test_a_body_is_stored_as_the_kind_that_it_is(small):
    body = Body.fit(small.recordings)
    stored = json.loads(json.dumps(body.to_json()))
    for left_out, takes_mask in (((), True), (("space",), False), (("space", "anatomy"), False)):
        older = {key: value for key, value in stored.items() if key not in left_out}
        rebuilt = body_from_json(older, body.bone_lengths, body.bone_ranges, body.posing)
        assert (rebuilt.takes_mask, rebuilt.to_json().keys()) == (takes_mask, older.keys())
