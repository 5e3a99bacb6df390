"""2D points: from tables and arrays, and onto a model's skeleton."""

import numpy as np
import pytest

from poseda.core.poses import Space
from poseda.core.presets import COCO_17, H36M_17, MEDIAPIPE, OPENPOSE_25
from poseda.core.roles import LIMB_ROLES
from poseda.errors import DataError
from poseda.io.lab.load import load_lab
from poseda.io.motion.importing import from_array, import_files
from poseda.io.motion.settings import ImportSettings, TypeSettings
from poseda.prepare.retarget import Body
from tests.bodies import RATE, lying, save, walker, waver
from tests.motion import exports
from tests.motion.exports import cells
from tests.motion.test_markers import H36M_TO_17, H36M_TO_COCO, format_2_body
from tests.support import NAMES, long_csv, trc, wide_csv, write
from tests.video.clips import numbered, write_video

LEGS = [4, 5, 10, 11]


def pixels_of(positions):
    """As a camera beside the person sees them, from a little in front."""
    across = positions[..., 0] + 0.5 * positions[..., 1]
    return np.stack([100 + 200 * across, 700 - 200 * positions[..., 2]], axis=-1).round(2)


def with_third(pixels, third):
    return np.concatenate([pixels, np.broadcast_to(third, pixels.shape[:2])[..., None]], axis=2)


def confident_but_for_the_legs(pixels):
    confidence = np.random.default_rng(0).uniform(0.5, 1, pixels.shape[:2]).round(2)
    confidence[20:60, LEGS] = 0.05
    return with_third(pixels, confidence)


def read(path, **answers):
    motions = import_files([path], ImportSettings(types={path.suffix: TypeSettings(**answers)}))
    assert not motions.problems
    (recording,) = motions.recordings[path]
    return recording


def shows(recording, pixels):
    expected = np.stack([pixels[..., 0], 0 * pixels[..., 0], -pixels[..., 1]], axis=-1)
    seen = recording.poses.seen
    return recording.poses.space == Space.PIXELS and np.allclose(recording.positions[seen], expected[seen], atol=0.01)


def sleap_csv(points):
    header = [
        "track",
        "frame_idx",
        "instance.score",
        *(f"{name}.{key}" for name in NAMES for key in ("x", "y", "score")),
    ]
    return "\n".join([",".join(header), *(f"track_0,{frame},0.9,{cells(pose)}" for frame, pose in enumerate(points))])


TABLES = {
    "a confidence column": lambda points: wide_csv(points).replace("_z", "_confidence"),
    "a confidence headed z": wide_csv,
    "long": lambda points: long_csv(points).replace(",z", ",score"),
    "deeplabcut": lambda points: exports.deeplabcut(points, ("x", "y", "likelihood")),
    "sleap": sleap_csv,
}


@pytest.mark.parametrize("form", [*TABLES, "npz", "npz with scores", "python"])
def test_pixels_are_kept_and_points_of_low_confidence_are_missing(tmp_path, form):
    pixels = pixels_of(walker(seconds=3))
    points = confident_but_for_the_legs(pixels)
    if form == "python":
        recording = from_array(points, RATE, NAMES)
    elif form == "npz":
        recording = read(save(tmp_path / "a.npz", points))
    elif form == "npz with scores":
        np.savez(tmp_path / "a.npz", keypoints=pixels, scores=points[..., 2], joint_names=NAMES)
        recording = read(tmp_path / "a.npz")
    else:
        recording = read(write(tmp_path / "a.csv", TABLES[form](points)))
    assert shows(recording, pixels) and np.array_equal(recording.poses.missing, points[..., 2] < 0.1)
    assert recording.skeleton.names == LIMB_ROLES and recording.poses.gaps == ()


def test_somebody_lying_in_the_picture_is_not_stood_up():
    pixels = pixels_of(lying(waver(), "x"))
    for scale in (1, 0.001):
        assert shows(from_array(scale * pixels, RATE, NAMES), scale * pixels)


def test_a_flat_trc_is_in_pixels_with_y_down_or_in_metres_with_y_up(tmp_path):
    pixels = pixels_of(walker(seconds=1))
    in_pixels = write(tmp_path / "px.trc", trc(with_third(pixels, 0) / 1000).replace("\tmm", "\tm"))
    assert shows(read(in_pixels), pixels) and not any("unit" in note for note in load_lab(in_pixels).notes)
    metres = (pixels * [1, -1] / 200).round(2)
    in_metres = write(tmp_path / "m.trc", trc(with_third(metres, 0) / 1000).replace("\tmm", "\tm"))
    assert shows(read(in_metres), metres * [1, -1])


def test_the_settings_say_what_the_numbers_cannot(tmp_path):
    shares = pixels_of(walker(seconds=3)) / 1000
    file = save(tmp_path / "a.npz", confident_but_for_the_legs(shares))
    assert read(file).poses.space == Space.METRES
    assert shows(read(file, dimensions=2), shares) and read(file, dimensions=2).poses.missing[30, LEGS].all()
    assert shows(read(file, dimensions=2, up="+y"), shares * [1, -1])


@pytest.mark.parametrize(("joints", "skeleton"), [(H36M_TO_17, H36M_17), (H36M_TO_COCO, COCO_17)])
def test_unnamed_points_get_their_preset_also_without_legs(small, joints, skeleton):
    pixels = pixels_of(small.recordings[0].positions[:, joints])
    pixels[:, skeleton.joints_of(*(LIMB_ROLES[joint] for joint in LEGS))] = 0
    assert from_array(pixels, 25).skeleton == skeleton
    for seed in range(10):
        assert not from_array(pixels[:, np.random.default_rng(seed).permutation(17)], 25).skeleton.is_named


def test_a_model_takes_another_estimators_points_by_their_roles(small):
    pixels = pixels_of(small.recordings[0].positions)
    body = Body.fit([from_array(pixels[:, H36M_TO_17], 25, "h36m-17")])
    adopted = body.adopt(from_array(pixels[:, H36M_TO_COCO], 25, "coco-17"))
    limbs = H36M_17.joints_of(*LIMB_ROLES)
    assert adopted.poses.seen[:, limbs].all()
    assert np.allclose(adopted.positions[:, limbs, 0], pixels[:, H36M_TO_17][:, limbs, 0], atol=0.01)
    assert np.allclose(adopted.positions[:, 0, 0], pixels[:, 0, 0], atol=0.02) and not adopted.poses.seen[:, 0].any()
    assert [H36M_17.names[joint] for joint in np.flatnonzero(adopted.poses.missing.all(axis=0))] == ["Spine"]


def test_2d_and_3d_never_mix():
    flat, solid = from_array(pixels_of(walker()), RATE, NAMES), from_array(walker(), RATE, NAMES)
    for body in (Body.fit([solid]), format_2_body(solid)):
        with pytest.raises(DataError, match="holds 2D points in a picture, and the model was trained on 3D"):
            body.adopt(flat)
    with pytest.raises(DataError, match="holds 3D positions, and the model was trained on 2D"):
        Body.fit([flat]).adopt(solid)
    with pytest.raises(DataError, match="cannot learn from both"):
        Body.fit([flat, solid])


def test_real_2d_files(real):
    pixels = read(real / "keypoints/samples/sports2d/p1_sample60_cam1_Sports2D_px_person00.trc")
    assert np.allclose(pixels.positions[0, 0], [320.96, 0, -542.27], atol=0.01) and pixels.rate == 60
    charades = read(real / "keypoints/charades/P0/boxing_1.csv")
    assert charades.skeleton == OPENPOSE_25 and charades.positions[0, 0].tolist() == [314, 0, -121]
    assert charades.poses.missing[:, OPENPOSE_25.roles["left_ankle"]].all() and charades.poses.gaps == ()
    assert read(real / "samples/mediapipe/long_2d_only.csv").skeleton == MEDIAPIPE


def test_a_table_takes_its_rate_from_a_video_that_arrives_beside_it(tmp_path):
    pytest.importorskip("av")
    for name in "ab":
        lines = sleap_csv(with_third(pixels_of(walker(seconds=1)), 1)).split("\n")
        write(tmp_path / f"{name}.csv", "\n".join(lines[:1] + lines[5::2]))
    assert load_lab(tmp_path).recordings[0].rate == 30
    write_video(tmp_path / "a.mp4", [numbered(frame) for frame in range(30)], rate=50)
    filmed, other = load_lab(tmp_path).recordings
    assert (filmed.rate, filmed.poses.start, other.rate) == (25, 4 / 50, 30)


@pytest.mark.parametrize("value", [0, -1, np.nan])
def test_the_numbers_that_estimators_write_for_a_lost_point(value):
    pixels = pixels_of(walker(seconds=3))
    pixels[:40, 2] = pixels[:, 5] = value
    missing = from_array(pixels, RATE, NAMES).poses.missing
    assert missing[:40, 2].all() and missing[:, 5].all() and missing.sum() == 40 + 90
