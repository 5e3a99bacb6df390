"""What pose estimators and body models save beside positions, or in their place."""

import numpy as np
import pytest

import poseda
from poseda.core.presets import MEDIAPIPE
from poseda.core.roles import LIMB_ROLES
from poseda.errors import DataError
from poseda.prepare.older_models import Format2Body
from poseda.prepare.retarget import Body
from tests.bodies import RATE, person, stacked, walker, with_markers
from tests.motion.exports import cells
from tests.support import write

POSITIONS = walker(seconds=3).round(4)
ANKLE, WRIST = LIMB_ROLES.index("left_ankle"), LIMB_ROLES.index("right_wrist")
# The ankle is out of view for a second, and the wrist for three frames.
HIDDEN = np.zeros(POSITIONS.shape[:2], bool)
HIDDEN[30:60, ANKLE] = HIDDEN[10:13, WRIST] = True


def load(path):
    return poseda.load(path).only_recording()


def wide_table(path, heading, seen, unseen):
    header = ",".join(f"{name}_{value}" for name in LIMB_ROLES for value in ("x", "y", "z", heading))
    rows = [
        ",".join(
            f"{cells(place)},{unseen if is_hidden else seen}" for place, is_hidden in zip(pose, hidden, strict=True)
        )
        for pose, hidden in zip(POSITIONS, HIDDEN, strict=True)
    ]
    return load(write(path / "a.csv", "\n".join([header, *rows])))


def assert_hidden(recording):
    assert np.array_equal(recording.poses.seen, ~HIDDEN) and not recording.poses.gaps
    assert np.argwhere(recording.poses.missing).tolist() == [[frame, ANKLE] for frame in range(30, 60)]
    assert np.allclose(recording.positions, POSITIONS, atol=1e-6)


@pytest.mark.parametrize(
    ("heading", "seen", "unseen"),
    [
        ("visibility", 0.9, 0.4),
        ("score", 0.4, 0.1),
        ("TrackingState", 2, 1),
        ("TrackingState", "Tracked", "Inferred"),
        ("vis", True, False),
    ],
)
def test_joints_that_a_table_doubts_are_not_seen_and_its_digest_stays(tmp_path, heading, seen, unseen):
    recording = wide_table(tmp_path, heading, seen, unseen)
    assert_hidden(recording)
    assert recording.digest == wide_table(tmp_path, "comment", seen, unseen).digest


@pytest.mark.parametrize(("seen", "unseen"), [(0, 0), ("", ""), (-3.5, 0.1), ("good", "bad")])
def test_a_column_that_is_no_confidence_hides_nothing(tmp_path, seen, unseen):
    assert wide_table(tmp_path, "score", seen, unseen).poses.seen.all()


def test_the_visibility_in_a_long_table_and_an_archive(tmp_path):
    visibility = np.where(HIDDEN, 0.3, 0.9)
    rows = [
        f"{frame},{name},{cells(POSITIONS[frame, joint])},{visibility[frame, joint]}"
        for frame in range(len(POSITIONS))
        for joint, name in enumerate(LIMB_ROLES)
    ]
    assert_hidden(load(write(tmp_path / "a.csv", "\n".join(["frame,joint,Pos_X,Pos_Y,Pos_Z,Visibility", *rows]))))
    np.savez(tmp_path / "a.npz", positions=POSITIONS, joint_names=LIMB_ROLES, visibility=visibility)
    assert_hidden(load(tmp_path / "a.npz"))


def test_the_fourth_value_of_mediapipes_landmarks_is_their_visibility(tmp_path):
    points = np.ones((len(POSITIONS), 33, 4))
    points[..., :3] = POSITIONS[:, :1] + np.random.default_rng(0).normal(0, 0.05, (33, 3))
    limbs = MEDIAPIPE.joints_of(*LIMB_ROLES)
    points[:, limbs] = np.dstack([POSITIONS, ~HIDDEN])
    np.save(tmp_path / "a.npy", points)
    for recording in (load(tmp_path / "a.npy"), poseda.recording(points, RATE, "mediapipe")):
        assert np.array_equal(recording.poses.seen[:, limbs], ~HIDDEN)


def test_an_older_model_still_sees_what_was_invented(tmp_path):
    body = Body.fit([poseda.recording(POSITIONS, RATE, LIMB_ROLES)])
    older = Format2Body(body.skeleton, body.bone_lengths, body.bone_ranges, body.posing)
    legless = np.broadcast_to([role.endswith(("knee", "ankle")) for role in LIMB_ROLES], HIDDEN.shape)
    np.savez(tmp_path / "a.npz", positions=POSITIONS, joint_names=LIMB_ROLES, visibility=~legless)
    recording = load(tmp_path / "a.npz")
    assert np.array_equal(body.missing(recording), legless)
    adopted = older.adopt(recording)
    assert np.allclose(adopted.positions, POSITIONS, atol=1e-6) and not adopted.poses.gaps


@pytest.mark.parametrize("labels", [LIMB_ROLES, [LIMB_ROLES] * len(POSITIONS)], ids=["once", "for each frame"])
def test_the_smplx_release_of_amass(tmp_path, labels):
    body_model = {"poses": np.zeros((len(POSITIONS), 165)), "trans": POSITIONS[:, 0], "betas": np.zeros(16)}
    markers = {"markers": POSITIONS, "markers_sim": POSITIONS + 1, "markers_latent": POSITIONS[0], "labels": labels}
    np.savez(tmp_path / "a.npz", mocap_frame_rate=120.0, **body_model, **markers)
    recording = load(tmp_path / "a.npz")
    assert (recording.rate, recording.skeleton.names) == (120, LIMB_ROLES)
    assert np.allclose(recording.positions, POSITIONS, atol=1e-6)


@pytest.mark.parametrize("joints", [23, 24, 52])
def test_smpls_rotations_are_refused_without_anything_beside_them(joints):
    random = np.random.default_rng(0)
    swing = np.sin(np.arange(90)[:, None, None] / 5 + random.uniform(0, 6, (joints, 3)))
    rotations = random.normal(0, 0.15, (joints, 3)) + random.uniform(0, 0.3, (joints, 3)) * swing
    rotations[:, 0] += [1.2, 1.2, 1.2]
    with pytest.raises(DataError, match="rotations"):
        poseda.recording(rotations, RATE)
    assert len(poseda.recording(rotations, RATE, units="m")) == 90


def test_a_centred_body_with_as_many_jittery_points_is_no_rotations():
    points = np.hstack([POSITIONS, (POSITIONS + np.roll(POSITIONS, 1, axis=1)) / 2]) - POSITIONS[:, 3:4]
    assert len(poseda.recording(points + np.random.default_rng(0).normal(0, 0.01, points.shape), RATE)) == 90


@pytest.mark.parametrize(
    "names", ["{s}RSTY {s}USTY", "{s}StyloidRadius {s}StyloidUlna", "{s}Wrist_Ant {s}Wrist_Post", "{s}WRT {s}WRP"]
)
def test_other_names_for_the_sides_of_a_wrist(names):
    others = {"acromion": "{s}SHO", "elbow_out": "{s}ELB", "asis": "{s}ASI", "knee": "{s}KNE", "ankle": "{s}ANK"}
    markers = with_markers(person(), dict(zip(("wrist_out", "wrist_in"), names.split(), strict=True)) | others)
    landmarks = poseda.recording(stacked(markers), RATE, list(markers)).skeleton.anatomy.landmarks
    assert [found.joints for found in landmarks if found.role == "left_wrist"] == [(0, 1)]
