import numpy as np
import pytest

from poseda.core.presets import H36M, H36M_17, KNOWN_SKELETONS, SMPL_22
from poseda.core.roles import LIMB_ROLES, SIDES
from poseda.core.skeleton import Skeleton, infer_skeleton, numbered_names
from poseda.errors import DataError
from poseda.io.motion.importing import from_array, import_files
from poseda.io.motion.settings import ImportSettings, TypeSettings
from poseda.prepare.older_models import body_from_json
from poseda.prepare.posing import joint_centres
from poseda.prepare.retarget import Body
from tests.bodies import MARKER_SETS, RATE, Y_UP, person, save, stacked, tilted, walker, with_markers

GAIT = MARKER_SETS["plug-in gait"]
PAIRS = "acromion elbow_out elbow_in wrist_out wrist_in asis psis knee_out knee_in ankle_out ankle_in"
H36M_TO_17 = [0, 1, 2, 3, 6, 7, 8, 12, 13, 14, 15, 17, 18, 19, 25, 26, 27]
H36M_TO_SMPL = [0, 6, 1, 11, 7, 2, 12, 8, 3, 12, 9, 4, 13, 16, 24, 14, 17, 25, 18, 26, 19, 27, 22, 30]
H36M_TO_COCO = [14, 15, 15, 14, 14, 17, 25, 18, 26, 19, 27, 6, 1, 7, 2, 8, 3]


def recorded(markers, **answers):
    return from_array(stacked(markers), RATE, list(markers), **answers)


def without(markers, *parts):
    return {name: place for name, place in markers.items() if name[1:] not in parts}


def format_1_body(recording):
    """As it comes from a checkpoint that stores only names and parents."""
    stored = {key: recording.skeleton.to_json()[key] for key in ("names", "parents", "preferred")}
    skeleton = body_from_json(stored, None, None, None).skeleton
    fitted = Body.fit([recording.with_poses(skeleton=skeleton, states=None)])
    return body_from_json(stored, fitted.bone_lengths, fitted.bone_ranges, fitted.posing)


def format_2_body(*recordings):
    fitted = Body.fit(recordings)
    return body_from_json(fitted.skeleton.to_json(), fitted.bone_lengths, fitted.bone_ranges, fitted.posing)


SETS = MARKER_SETS | {
    name: dict(zip(landmarks.split(), names.split(), strict=True))
    for name, (landmarks, names) in {
        "anatomical words": (
            PAIRS,
            "Acromion{s} LateralHumeralEpicondyle{s} MedialHumeralEpicondyle{s} RadialStyloid{s} UlnarStyloid{s} "
            "AnteriorSuperiorIliacSpine{s} PosteriorSuperiorIliacSpine{s} LateralFemoralEpicondyle{s} "
            "MedialFemoralEpicondyle{s} LateralMalleolus{s} MedialMalleolus{s}",
        ),
        "letters before": (PAIRS, "{s}AC {s}LELB {s}MELB {s}LWR {s}MWR {s}ASIS {s}PSIS {s}LKN {s}MKN {s}LAN {s}MAN"),
        "letters after": (PAIRS, "{s}ACRO {s}ELBL {s}ELBM {s}WRL {s}WRM {s}ASI {s}PSI {s}KNEL {s}KNEM {s}ANKL {s}ANKM"),
        "outer and inner": (
            PAIRS,
            "{s}t.Acr {s}t.Elbow {s}t.InElbow {s}t.OutWrist {s}t.InWrist {s}t.F_Waist {s}t.B_Waist {s}t.OutKnee "
            "{s}t.InKnee {s}t.Lat_Mal {s}t.Med_Mal",
        ),
        "cortex": (
            "shoulder elbow wrist_out wrist_in asis sacrum mid_thigh knee mid_shin ankle",
            "{s}.Shoulder {s}.Elbow {s}.Radius {s}.Ulna {s}.ASIS V.Sacral {s}.Thigh {s}.Knee {s}.Shank {s}.Ankle",
        ),
        "cmu": (
            "acromion mid_arm elbow_out wrist_out wrist_in asis psis mid_thigh knee_out mid_shin ankle_out",
            "{s}SHO {s}UPA {s}ELB {s}WRA {s}WRB {s}FWT {s}BWT {s}THI {s}KNE {s}SHN {s}ANK",
        ),
    }.items()
}


@pytest.mark.parametrize("name", SETS)
def test_marker_sets_give_the_joint_centres(name):
    recording = recorded(with_markers(person(), SETS[name]))
    centres = joint_centres(recording.positions, recording.skeleton.anatomy, LIMB_ROLES).transpose(2, 0, 1)
    errors = dict(zip(LIMB_ROLES, np.linalg.norm(centres - walker(), axis=2).max(axis=0), strict=True))
    # A lone elbow marker stays on the skin, and clusters place a knee only roughly.
    rough = ("elbow", "knee") if name == "gait2392 walking" else ("elbow",)
    assert all(error < (0.04 if role.endswith(rough) else 0.02) for role, error in errors.items()), errors
    assert recording.skeleton.mirror is not None and not recording.reading.mirrored
    assert Skeleton.from_json(recording.skeleton.to_json()) == recording.skeleton


def test_markers_drive_a_model_of_joint_centres():
    body = Body.fit([recorded(person(lean=lean)) for lean in (0, 0.1)])
    adopted = body.adopt(recorded(with_markers(person(), MARKER_SETS["rajagopal"])))
    assert np.abs(adopted.positions - walker()).max() < 0.03


def test_left_handed_markers_are_mirrored():
    markers = with_markers(person(), GAIT)
    assert from_array(stacked(markers) * [1, -1, 1], RATE, list(markers)).reading.mirrored


def test_a_mid_limb_marker_is_never_taken_for_the_joint():
    names = {"mid_arm": "{s}Arm", "elbow": "{s}Elbow", "wrist": "{s}Wrist", "hip": "{s}Hip", "knee": "{s}Knee"}
    assert "left_shoulder" not in recorded(with_markers(person(), names)).skeleton.roles


def test_a_vertebra_has_no_side():
    skeleton = infer_skeleton(["L5", "L3", *LIMB_ROLES], walker()[:, [3, 0, *range(12)]])
    assert skeleton.sides[:3] == ("", "", "left") and skeleton.mirror[:3] == (0, 1, 8)


@pytest.mark.parametrize(
    ("joints", "name"), [(H36M_TO_17, "h36m-17"), (H36M_TO_COCO, "coco-17"), (H36M_TO_SMPL, "smpl")]
)
def test_unnamed_arrays_get_the_preset_that_fits(small, joints, name):
    positions = small.recordings[0].positions[:, joints]
    recording = from_array(1000 * positions @ Y_UP * [1, -1, -1], 25)
    assert recording.skeleton == KNOWN_SKELETONS[name] and recording.reading.up == "-y"
    assert np.allclose(recording.positions[..., 2], positions[..., 2], atol=1e-5)
    for seed in range(20):
        assert not from_array(positions[:, np.random.default_rng(seed).permutation(len(joints))], 25).skeleton.is_named


def test_an_order_with_swapped_legs_gets_no_preset(small):
    swapped = [0, 6, 7, 8, 1, 2, 3, *H36M_TO_17[7:]]
    assert not from_array(small.recordings[0].positions[:, swapped], 25).skeleton.is_named


def test_smpl_without_hands(small):
    positions = small.recordings[0].positions[:, H36M_TO_SMPL[:22]]
    assert from_array(positions, 25, "smpl").skeleton == from_array(positions, 25).skeleton == SMPL_22


def test_smpl_without_hands_or_a_rate_is_read_as_humanml3d(small, tmp_path):
    file = save(tmp_path / "a.npz", small.recordings[0].positions[:, H36M_TO_SMPL[:22]], names=None, rate=None)
    (recording,) = import_files([file]).recordings[file]
    assert recording.rate == 20
    unnamed = recording.with_poses(skeleton=Skeleton(numbered_names(22), SMPL_22.parents))
    with pytest.raises(DataError, match="may have had 30"):
        format_1_body(unnamed).adopt(recording)
    (answered,) = import_files([file], ImportSettings(types={".npz": TypeSettings(rate=20)})).recordings[file]
    assert format_1_body(unnamed).adopt(answered).rate == 20


@pytest.mark.parametrize(
    ("half", "gone"), [("lower", ("SHO", "UPA", "ELB", "WRA", "WRB")), ("upper", ("THI", "KNE", "TIB", "ANK", "HEE"))]
)
def test_half_bodies_match_each_other_but_not_an_older_whole_one(half, gone):
    markers = without(with_markers(person(), GAIT), *gone)
    body = Body.fit([recorded(markers)])
    errors = body.adopt(recorded(person())).positions - stacked(markers)
    assert np.abs(errors - errors.mean(axis=1, keepdims=True)).max() < 0.03 and np.abs(errors).max() < 0.15
    with pytest.raises(DataError, match=f"{half} body only"):
        format_2_body(recorded(person())).adopt(recorded(markers))


def test_a_missing_marker_is_posed_and_the_rest_are_kept():
    markers = with_markers(person(), GAIT)
    lacking = {f"P2:{name}": place for name, place in with_markers(person(stride=0.3), GAIT).items()}
    truth = stacked(lacking)
    del lacking["P2:LTHI"]
    errors = np.abs(Body.fit([recorded(markers)]).adopt(recorded(lacking)).positions - truth).max(axis=(0, 2))
    assert errors.max() < 0.02 and np.delete(errors, list(markers).index("LTHI")).max() < 1e-5


def test_a_marker_that_is_always_zero_was_never_tracked():
    markers = with_markers(person(), GAIT)
    zeroed = markers | {"LTHI": 0 * markers["LTHI"]}
    recording = recorded(zeroed)
    assert np.abs(Body.fit([recorded(markers)]).adopt(recording).positions - stacked(markers)).max() < 0.01
    as_it_was = recording.with_poses(positions=stacked(zeroed), skeleton=recorded(markers).skeleton)
    assert np.allclose(format_1_body(as_it_was).adopt(recording).positions, stacked(zeroed), atol=1e-5)


def test_a_trunk_marker_at_zero_is_kept_only_where_the_body_is_centred_on_it():
    for speed in (0, 1.2):
        markers = {name: place - [0.7, 0.6, 0] for name, place in with_markers(person(speed=speed), GAIT).items()}
        assert recorded(markers | {"C7": 0 * markers["LSHO"]}).skeleton.names == tuple(markers)
    for name, centre in {"C7": markers["LSHO"] + markers["RSHO"], "pelvis": markers["LASI"] + markers["RASI"]}.items():
        centred = {own: place - centre / 2 for own, place in (markers | {name: centre / 2}).items()}
        assert recorded(centred).skeleton.names == tuple(centred)


def test_markers_are_joined_along_the_trunk():
    markers = with_markers(person(), GAIT)
    skeleton = recorded(markers | {"C7": (markers["LSHO"] + markers["RSHO"]) / 2}).skeleton
    assert [skeleton.names[skeleton.parents[skeleton.roles[f"{side}_hip"]]] for side in SIDES] == ["C7", "C7"]


def test_both_hips_hang_from_a_spine_without_a_pelvis():
    body = person()
    neck = (body["left_shoulder"] + body["right_shoulder"]) / 2
    skeleton = recorded(body | {"neck": neck, "spine": (neck + body["left_hip"] + body["right_hip"]) / 3}).skeleton
    parents = {role: skeleton.parents[skeleton.roles[role]] for role in ("left_hip", "right_hip", "neck")}
    assert set(parents.values()) == {skeleton.roles["spine"]}


def test_a_model_does_not_learn_the_markers_on_a_box():
    markers = with_markers(person(), GAIT)
    recording = recorded(markers | {"BOX": np.full_like(markers["LSHO"], 2.0)})
    body = Body.fit([recording])
    assert body.skeleton.names == tuple(markers)
    assert np.array_equal(body.adopt(recording).positions, recording.positions[:, :-1])


def test_a_format_1_skeleton_keeps_the_meaning_of_its_names():
    body = format_1_body(recorded(with_markers(person(), MARKER_SETS["a lab's own"])))
    for stored in (body.skeleton, body_from_json(body.to_json(), None, None, None).skeleton):
        assert [stored.names[stored.roles[role]] for role in ("left_shoulder", "left_hip")] == ["LUpperArm", "LThigh"]
    raw = format_1_body(recorded(with_markers(person(), GAIT))).skeleton
    assert (raw.roles, raw.mirror) == ({}, None)
    stored = {"names": H36M.names, "parents": H36M.parents, "preferred": H36M.preferred}
    assert body_from_json(stored, None, None, None).skeleton == H36M


def test_a_format_1_model_sees_its_files_as_it_did(small, tmp_path):
    camera = small.recordings[0].positions[:, H36M_TO_17] @ Y_UP * [1, -1, -1]
    upside_down = (camera @ Y_UP.T).astype(np.float32)
    trained = small.recordings[0].with_poses(
        positions=upside_down, skeleton=Skeleton(numbered_names(17), H36M_17.parents)
    )
    file = save(tmp_path / "a.npz", camera, names=None)
    (recording,) = import_files([file]).recordings[file]
    assert recording.skeleton == H36M_17
    assert np.allclose(format_1_body(trained).adopt(recording).positions, upside_down, atol=1e-5)
    markers = with_markers(person(), GAIT)
    levelled = from_array(tilted(stacked(markers), 20), RATE, list(markers))
    assert levelled.reading.tilt is not None
    assert np.allclose(format_1_body(levelled).adopt(levelled).positions, tilted(stacked(markers), 20), atol=1e-4)


@pytest.mark.parametrize("wrists", [("L_wrist_radius", "L_wrist_ulna"), ("LWristRad", "LWristUln"), ("LWRR", "LWRU")])
def test_names_for_the_two_sides_of_a_wrist(wrists):
    names = GAIT | {"wrist_out": "{s}" + wrists[0][1:], "wrist_in": "{s}" + wrists[1][1:]}
    recording = recorded(with_markers(person(), names))
    (centre,) = joint_centres(recording.positions, recording.skeleton.anatomy, ["left_wrist"])
    assert np.allclose(centre.T, person()["left_wrist"], atol=1e-5)


@pytest.mark.parametrize("shoulder", ["{s}SH", "{s}XYZ"])
@pytest.mark.parametrize("wrist", ["{s}WR", "{s}XYW"])
def test_a_mid_arm_marker_is_measured_against_the_body_where_its_arm_has_no_names(shoulder, wrist):
    names = {part: name for part, name in GAIT.items() if part != "wrist_in"}
    skeleton = recorded(
        with_markers(person(), names | {"acromion": shoulder, "mid_arm": "{s}ARM", "wrist_out": wrist})
    ).skeleton
    assert [skeleton.names[joint] for joint in skeleton.joints_of("left_shoulder")] == ["LSH"] * (shoulder == "{s}SH")


def test_a_marker_called_lsh_on_the_shank_is_no_shoulder():
    markers = without(with_markers(person(), GAIT | {"mid_shin": "{s}SH"}), "SHO", "UPA", "ELB", "WRA", "WRB")
    assert "left_shoulder" not in recorded(markers).skeleton.roles
