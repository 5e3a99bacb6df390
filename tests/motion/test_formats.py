import re

import bvhio
import numpy as np
import pytest
from scipy.io import loadmat
from trc import TRCData

from poseda.core.presets import H36M, MEDIAPIPE
from poseda.errors import DataError
from poseda.io.lab.load import load_lab
from poseda.io.motion import readers
from poseda.io.motion.readers import read_captures
from tests.support import NAMES, long_csv, motion, trc, wide_csv, write

BVH = """HIERARCHY
ROOT Hips
{
  OFFSET 0 0 0
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT Spine
  {
    OFFSET 0 50 0
    CHANNELS 3 Zrotation Xrotation Yrotation
    End Site
    {
      OFFSET 0 40 10
    }
  }
}
MOTION
Frames: 2
Frame Time: 0.04
1 2 3 0 0 0 0 0 0
1 2 3 90 0 0 0 90 0
"""
NTU = (
    "2\n"
    + (
        "1\n7 0 1 1 1 1 0 0.1 0.2 2\n25\n"
        + "".join(f"0.{j % 7} {j / 20} 3.{j % 3} 1 2 3 4 5 6 7 8 2\n" for j in range(25))
    )
    * 2
)


def only(path):
    (recording,) = load_lab(path).recordings
    return recording


def test_bvh_by_hand(tmp_path):
    (capture,) = read_captures(write(tmp_path / "a.bvh", BVH))
    assert capture.rate == 25 and capture.joints.names == ("Hips", "Spine", "Spine_tip")
    assert np.allclose(
        capture.positions, [[[1, 2, 3], [1, 52, 3], [1, 92, 13]], [[1, 2, 3], [-49, 2, 3], [-39, 2, 43]]]
    )


@pytest.mark.parametrize("name", ["02_01.bvh", "dataset-1_bow_normal_001.bvh"])
def test_bvh_agrees_with_bvhio(real, name):
    (capture,) = read_captures(real / "samples/bvh" / name)
    root = bvhio.readAsHierarchy(str(real / "samples/bvh" / name))
    for frame in (1, 60, 130):
        root.loadPose(frame)
        theirs = {joint.Name: list(joint.PositionWorld) for joint, _, _ in root.layout()}
        for joint, own in zip(capture.joints.names, capture.positions[frame], strict=True):
            assert joint.endswith("_tip") or np.allclose(own, theirs[joint], atol=0.01)


@pytest.mark.parametrize("name", ["opencap.trc", "pose2sim.trc"])
def test_trc_agrees_with_trc_data_reader(real, name):
    theirs = TRCData()
    theirs.load(real / "samples/trc" / name)
    (capture,) = read_captures(real / "samples/trc" / name)
    assert capture.rate == theirs["DataRate"] and list(capture.joints) == theirs["Markers"]
    expected = np.stack([theirs[marker] for marker in theirs["Markers"]], axis=1)
    assert np.array_equal(capture.positions, expected)


def test_an_empty_trc_cell_is_a_gap_in_that_marker_alone(tmp_path):
    positions = motion()
    gappy = positions.copy()
    gappy[10:12, 1] = np.nan
    dataset = load_lab(write(tmp_path / "a.trc", trc(gappy)))
    read = dataset.recordings[0].positions
    assert np.allclose(np.delete(read, 1, axis=1), np.delete(positions, 1, axis=1), atol=1e-4)
    assert np.allclose(read[10, 1], (2 * positions[9, 1] + positions[12, 1]) / 3, atol=1e-4)
    assert any("2 interpolated" in note for note in dataset.notes)


@pytest.mark.parametrize(
    "name",
    [
        "bvh/02_01.bvh",
        "bvh/dataset-1_walk_normal_001.bvh",
        "trc/opencap.trc",
        "trc/pose2sim.trc",
        "mediapipe/wide.csv",
        "mediapipe/long.csv",
        "ntu/S001C003P008R002A058.skeleton",
    ],
)
def test_real_files_stand_upright_at_human_size(real, name):
    recording = only(real / "samples" / name)
    shoulders, ankles = (
        recording.positions[:, recording.skeleton.joints_of(f"left_{part}", f"right_{part}")].mean(axis=1)
        for part in ("shoulder", "ankle")
    )
    body = np.median(shoulders - ankles, axis=0)
    assert 0.7 < body[2] < 1.8 and abs(body[0]) < 0.3
    # MediaPipe guesses depth from one camera.
    assert abs(body[1]) < (1.4 if "mediapipe" in name else 0.3)


@pytest.mark.parametrize("name", ["bvh/02_01.bvh", "bvh/dataset-1_walk_normal_001.bvh", "trc/opencap.trc"])
def test_real_walkers_walk_forwards(real, name):
    recording = only(real / "samples" / name)
    left, right = recording.positions[:, recording.skeleton.joints_of("left_hip", "right_hip")].transpose(1, 0, 2)
    assert np.cross((left - right).mean(axis=0), [0, 0, 1]) @ (left[-1] - left[1]) > 0.1


def test_kinect_datasets(real):
    utd, msr = load_lab(real / "utd-mhad"), load_lab(real / "msr-action3d")
    assert (len(utd.recordings), len(utd.subjects), len(utd.actions), utd.problems) == (861, 8, 27, ())
    assert (len(msr.recordings), len(msr.subjects), len(msr.actions)) == (566, 10, 20)
    assert "all zero" in msr.problems[0] and "all-zero" in msr.notes[0]
    heights = loadmat(real / "utd-mhad" / utd.recordings[0].name)["d_skel"][:, 1].T
    assert np.allclose(utd.recordings[0].positions[..., 2], heights, atol=1e-6)
    for recording in (utd.recordings[0], msr.recordings[0]):
        parents, children = np.array(recording.skeleton.bones).T
        assert np.linalg.norm(recording.positions[0, parents] - recording.positions[0, children], axis=1).max() < 0.6


SAVED_AS = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
    "tabs": lambda text: text.replace(",", "\t"),
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "title rows": lambda text: "Gait lab, room 2\n\nexported today\n" + text,
    "blank rows": lambda text: text.replace("\n", "\n\n,,\n"),
    "capitals": str.upper,
    "spaces": lambda text: text.replace(",", " , "),
    "reversed rows": lambda text: "\n".join(text.split("\n")[:1] + text.split("\n")[:0:-1]),
}


@pytest.mark.parametrize("form", [wide_csv, long_csv])
@pytest.mark.parametrize("change", SAVED_AS)
def test_tables_as_people_save_them(tmp_path, form, change):
    recording = only(write(tmp_path / "a.csv", SAVED_AS[change](form(motion()))))
    assert np.allclose(recording.positions[:, recording.skeleton.joints_of(*NAMES)], motion(), atol=1e-5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (wide_csv(motion()).encode("utf-16"), "not UTF-8"),
        (wide_csv(motion()).replace("0.0400,", "0.0400,1,"), "line 3 has 38 cells"),
        (wide_csv(motion()).replace("0.0400,", "soon,"), "line 3: 'soon' is not a number"),
        (wide_csv(motion()).replace("0.0400,", '"1,234",'), "line 3: '1,234' is ambiguous"),
        (wide_csv(motion()).replace("0.0400,", '"0.04,'), "line 3 has a quotation mark that is never closed"),
        (long_csv(motion()) + "0,left_hip,1,2,3\n", "repeats a frame and joint"),
        (long_csv(motion()) + "999999999999,left_hip,1,2,3\n", "line 1202 has 'frame' 999999999999"),
        (wide_csv(motion()).replace("left_hip_y", "notes"), "no y column for 'left_hip'"),
        ("name,age\nA,3\n", "no header row"),
    ],
    ids=lambda value: value[:20] if len(value) < 60 else "",
)
def test_bad_tables_name_the_file_and_cause(tmp_path, content, cause):
    with pytest.raises(DataError, match=rf"a\.csv: .*{cause}"):
        load_lab(write(tmp_path / "a.csv", content))


def test_limits_are_checked_before_reading(tmp_path, monkeypatch):
    with (tmp_path / "long.npy").open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, {"descr": "<f4", "fortran_order": False, "shape": (10**9, 20, 3)})
    with pytest.raises(DataError, match="limit of 150,000,000 points"):
        load_lab(tmp_path / "long.npy")
    monkeypatch.setattr(readers, "MAX_FILE_BYTES", 100)
    with pytest.raises(DataError, match="larger than the limit"):
        load_lab(write(tmp_path / "a.bvh", BVH))


def test_mediapipe_image_units_are_rescaled(small, tmp_path):
    body = small.recordings[0].positions[:100]
    body = body - body[:, :1] * [1, 1, 0]
    landmarks = body[:, [H36M.roles["head"]] * 33]
    landmarks[:, MEDIAPIPE.joints_of(*NAMES)] = body[:, H36M.joints_of(*NAMES)]
    # A portrait video, whose width is also the unit of depth.
    image = landmarks[..., [0, 2, 1]] * [0.4 * 16 / 9, -0.4, 0.4 * 16 / 9] + [0.5, 0.9, 0]
    read = only(write(tmp_path / "a.csv", wide_csv(image, [f"L{index}" for index in range(33)]))).positions
    assert np.allclose(np.ptp(read, axis=(0, 1)) / np.ptp(landmarks, axis=(0, 1)), 1, atol=0.2)


def test_skipped_frames_become_a_gap(tmp_path):
    lines = wide_csv(motion()).split("\n")
    recording = only(write(tmp_path / "a.csv", "\n".join(lines[:31] + lines[61:])))
    assert (len(recording), recording.rate, recording.poses.gaps) == (100, 25, ((30, 60),))


def test_a_label_column_changes_within_a_recording(tmp_path):
    labels = ["action"] + ["sit"] * 40 + [""] * 10 + ["stand"] * 50
    text = "\n".join(f"{line},{label}" for line, label in zip(wide_csv(motion()).split(), labels, strict=True))
    assert only(write(tmp_path / "a.csv", text)).segments == ((0, 40, "sit"), (50, 100, "stand"))


@pytest.mark.parametrize(
    "axes",
    [
        np.eye(3),
        [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
        [[1, 0, 0], [0, 0, 1], [0, 1, 0]],
        [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    ],
)
@pytest.mark.parametrize("units", [1, 1000])
def test_units_up_axis_and_handedness_are_worked_out(tmp_path, axes, units):
    squat = motion("squatting", "S5")
    np.savez(tmp_path / "a.npz", positions=units * squat @ np.transpose(axes), joint_names=NAMES, fps=25)
    read = only(tmp_path / "a.npz").positions
    assert np.allclose(read[..., 2], squat[..., 2], atol=1e-5)
    assert np.linalg.det(np.linalg.lstsq(squat.reshape(-1, 3), read.reshape(-1, 3))[0]) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.bvh", BVH),
        ("a.trc", trc(motion(frames=5))),
        ("a.csv", wide_csv(motion(frames=5))),
        ("b.csv", long_csv(motion(frames=3))),
        ("a.skeleton", NTU),
    ],
    ids=["bvh", "trc", "wide", "long", "ntu"],
)
def test_mangled_files_load_as_finite_motion_or_are_refused(tmp_path, name, text):
    random, outcomes = np.random.default_rng(0), set()
    tokens = ["", "\n", ",", "\t", "{", "}", '"', "-", "nan", "inf", "1e308", "0", "99999999999", "\0", "é", "End Site"]
    for _ in range(100):
        pieces = re.split(r"([\s,])", text)
        for place in random.integers(len(pieces), size=random.integers(1, 4)):
            pieces[place] = random.choice(tokens)
        try:
            recording = only(write(tmp_path / name, "".join(pieces[: None if random.random() < 0.9 else place])))
            assert np.isfinite(recording.positions).all() and recording.rate > 0
            outcomes.add("read")
        except DataError as error:
            assert name in str(error)
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
