"""The makers' text formats."""

import re
from functools import partial

import numpy as np
import pytest

from poseda.core.presets import MEDIAPIPE
from poseda.errors import DataError
from poseda.io.motion.readers import read_captures
from tests.motion import exports
from tests.motion.exports import RATE, cells, walk
from tests.support import NAMES, trc, wide_csv, write

# The file's name, its writer, and the rate, unit and up axis that it states.
FORMATS = {
    "vicon": ("a.csv", exports.vicon, RATE, "mm", "+z"),
    "vicon segments": ("a.csv", exports.vicon_segments, RATE, "mm", "+z"),
    "motive": ("a.csv", exports.motive, RATE, "m", None),
    "motive with Euler angles": ("a.csv", partial(exports.motive, rotation="X,Y,Z"), RATE, "m", None),
    "qualisys": ("a.tsv", exports.qualisys, RATE, "mm", "+z"),
    "qualisys without clocks": ("a.tsv", partial(exports.qualisys, clocks=False), RATE, "mm", "+z"),
    "qualisys without headings": ("a.tsv", partial(exports.qualisys, headings=False), RATE, "mm", "+z"),
    "qualisys without either": ("a.tsv", partial(exports.qualisys, headings=False, clocks=False), RATE, "mm", "+z"),
    "qualisys skeleton": ("a.tsv", exports.qualisys_skeleton, RATE, "mm", "+z"),
    "captury": ("a.csv", exports.captury, None, "mm", None),
    "deeplabcut": ("a.csv", exports.deeplabcut, None, None, None),
    "anipose": ("a.csv", exports.anipose, None, None, None),
    "visual3d": ("a.txt", exports.visual3d, None, None, None),
    "mvnx": ("a.mvnx", exports.mvnx, RATE, "m", "+z"),
    "trc": ("a.trc", trc, 25, "mm", None),
}


def read(tmp_path, text, name="a.csv"):
    (capture,) = read_captures(write(tmp_path / name, text))
    return capture


def holds(capture, positions):
    metres = capture.positions / (1000 if capture.units == "mm" else 1)
    return metres.shape == positions.shape and np.allclose(metres, positions, atol=1e-5, equal_nan=True)


def gappy_walk():
    positions = walk()
    positions[0, 0] = positions[3:5, -1] = positions[7, 4:6] = np.nan
    return positions


@pytest.mark.parametrize("form", FORMATS)
def test_each_export_gives_the_walk_with_its_gaps(tmp_path, form):
    name, writer, *stated = FORMATS[form]
    capture = read(tmp_path, writer(gappy_walk()), name)
    assert holds(capture, gappy_walk())
    assert (list(capture.joints), [capture.rate, capture.units, capture.up], capture.notes) == (NAMES, stated, ())


def through_a_spreadsheet(text):
    """Semicolons, decimal commas, every row as long as the longest, and Windows's marks."""
    separator = next(mark for mark in "\t;," if mark in text)
    rows = [re.sub(r"(\d)\.(\d+)", r"\1,\2", line.replace(separator, ";")) for line in text.splitlines()]
    width = max(row.count(";") for row in rows)
    return "\ufeff" + "".join(row + ";" * (width - row.count(";")) + "\r\n" for row in rows)


@pytest.mark.parametrize("form", [form for form in FORMATS if form != "mvnx"])
def test_exports_saved_again_by_a_spreadsheet(tmp_path, form):
    name, writer, rate, *_ = FORMATS[form]
    capture = read(tmp_path, through_a_spreadsheet(writer(gappy_walk())), name)
    assert holds(capture, gappy_walk()) and capture.rate == rate


@pytest.mark.parametrize("form", FORMATS)
def test_mangled_exports_are_read_or_refused_with_a_cause(tmp_path, form):
    name, writer, *_ = FORMATS[form]
    random, outcomes = np.random.default_rng(0), set()
    whole = re.split(r"([\s,;<>])", writer(walk(4)))
    tokens = ["", "\n", ",", "\t", ";", '"', "-", "nan", "inf", "1e308", "0", "99999999999", "\0", "é", "X", "Frame"]
    for _ in range(60):
        pieces = list(whole)
        # Squaring favours the header.
        for place in (random.random(random.integers(1, 4)) ** 2 * len(pieces)).astype(int):
            pieces[place] = tokens[random.integers(len(tokens))]
        try:
            capture = read(tmp_path, "".join(pieces[: None if random.random() < 0.85 else place + 1]), name)
            assert len(capture.positions) < 400 and capture.positions.shape[1:] == (len(capture.joints), 3)
            outcomes.add("read")
        except DataError as error:
            assert "cannot be read as" not in str(error)
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_the_up_axis_is_the_makers_only_if_the_floor_is_at_its_zero(tmp_path):
    y_up = walk()[..., [1, 2, 0]]
    assert read(tmp_path, exports.motive(y_up)).up == "+y"
    assert read(tmp_path, exports.vicon(y_up)).up is None


def test_motives_local_bones_give_way_to_its_markers(tmp_path):
    capture = read(tmp_path, exports.motive(walk(), space="Local"))
    assert holds(capture, walk() + 0.01) and capture.joints[0] == "left_shoulder_skin"


@pytest.mark.parametrize(("prefix", "root"), [("Ann:", "Ann:Ann"), ("Ann_", "Ann_Hip")])
def test_motives_ways_of_naming_bones(tmp_path, prefix, root):
    text = exports.motive(walk()).replace("left_", "L").replace("right_", "R")
    capture = read(tmp_path, text.replace("Ann:", prefix).replace(f"{prefix}Lhip,", f"{root},"))
    assert capture.joints[:5] == ("Lshoulder", "Lelbow", "Lwrist", "Hip", "Lknee")


def test_props_unlabelled_markers_and_a_bystander_are_left_out(tmp_path):
    names = [*(f"{who}:{name}" for who in ("Bo", "Ann") for name in NAMES), "Box:top", "Box:side", "*26"]
    bystander = np.repeat(walk()[:1] + 1, 12, axis=0)
    capture = read(tmp_path, exports.vicon(np.hstack([bystander, walk(), walk()[:, :3] + 2]), names))
    assert holds(capture, walk()) and list(capture.joints) == NAMES
    assert "Box" in capture.notes[0] and "Ann, who moves most" in capture.notes[1]


def change_rows(text, change):
    lines = text.splitlines()
    return "\n".join(lines[:6] + [change(line) for line in lines[6:]])


TRC_QUIRKS = {
    "padded facts": lambda text: text.replace("25\t25\t12\t12\tmm", "  25.0\t\t  25.0\t\t 12\t\t 12\t\t mm"),
    "doubled tabs": lambda text: text.replace("\t", "\t\t"),
    "a doubled tab after the time": lambda text: change_rows(text, lambda row: re.sub(r"^(\S+\t\S+)", r"\1\t", row)),
    "leading and trailing tabs": lambda text: change_rows(text, lambda row: f"\t{row}\t "),
    "spaces for tabs": lambda text: text.replace("\t", "  "),
    "unnamed markers at the end": lambda text: change_rows(text, lambda row: row + "\t\t\t\t1\t2\t3"),
    "names in a row": lambda text: text.replace("\t\t\t", "\t"),
    "a name for each axis": lambda text: re.sub(r"(\w+_\w+)(\t\t)?", r"\1_x\t\1_y\t\1_z", text),
    "a subject's prefix": lambda text: re.sub(r"(left_|right_)", r"Ann:\1", text),
    "no row of axes": lambda text: re.sub(r"\t\tX1.*\n\n", "", text),
    "times of one decimal": lambda text: change_rows(
        text, lambda row: re.sub(r"\t(\d\.\d)\d*\t", r"\t\1\t", row, count=1)
    ),
    "a path in Windows's code page": lambda text: text.replace("walk.trc", "C:\\Données\\a.trc").encode("cp1252"),
}


@pytest.mark.parametrize("quirk", TRC_QUIRKS)
def test_trc_as_tools_write_it(tmp_path, quirk):
    capture = read(tmp_path, TRC_QUIRKS[quirk](trc(walk())), "a.trc")
    assert holds(capture, walk()) and (list(capture.joints), capture.rate) == (NAMES, 25)


@pytest.mark.parametrize("word", ["NaN", "-1.#IND00", "9999999", "  "])
def test_words_for_a_lost_marker(tmp_path, word):
    text = change_rows(trc(gappy_walk()), lambda row: "\t".join(cell or word for cell in row.split("\t")))
    assert holds(read(tmp_path, text, "a.trc"), gappy_walk())


def test_numbered_markers_are_not_taken_for_mediapipes_landmarks(tmp_path):
    names = [f"M{index}" for index in range(33)]
    assert list(read(tmp_path, exports.vicon(landmarks() / 1000, names)).joints) == names


def test_a_trc_header_that_its_rows_contradict(tmp_path):
    capture = read(tmp_path, trc(walk()).replace("25\t25\t12\t12\tmm", "100\t100\t12\t12\tm"), "a.trc")
    assert (capture.rate, capture.units) == (25, None)
    assert "the times give 25" in capture.notes[0] and "unit, m, does not give a human size" in capture.notes[1]


def landmarks(frames=12):
    """The walk as MediaPipe's 33 points, in millimetres."""
    # The face by a shoulder, the fingers by a wrist and the feet by an ankle.
    positions = walk(frames)[:, [0] * 17 + [2] * 6 + [5] * 10] + [0.05, 0, 0]
    positions[:, [MEDIAPIPE.names.index(name) for name in NAMES]] = walk(frames)
    return (1000 * positions).round(1)


def test_freemocap_in_each_form_gives_the_body(tmp_path):
    body = landmarks()
    everything = np.hstack([body, np.full((12, 510, 3), 7.0)])
    parts = [("body", name) for name in MEDIAPIPE.names] + [("com", "left_upper_arm")]
    parts += [("face", f"{index:04}") for index in range(509)]
    by_trajectory = ["timestamp,timestamp_by_camera," + ",".join(f"{a}_{b}_{axis}" for a, b in parts for axis in "xyz")]
    by_trajectory += [",{}," + cells(pose) for pose in everything]
    by_frame = ["frame,timestamp,timestamp_by_camera,model,keypoint,x,y,z,reprojection_error"]
    for frame, pose in enumerate(everything):
        by_frame += [
            f"{frame},,{{}},mediapipe_{a},{b},{cells(place)}," for (a, b), place in zip(parts, pose, strict=True)
        ]
    np.save(tmp_path / "a.npy", everything)
    captures = [read(tmp_path, "\n".join(lines)) for lines in (by_trajectory, by_frame)]
    for capture in captures + read_captures(tmp_path / "a.npy"):
        assert tuple(name.removeprefix("body_") for name in capture.joints.names) == MEDIAPIPE.names
        assert np.allclose(capture.positions, body, atol=0.01)


@pytest.mark.parametrize("depth_unit", [1, 640, 2000])
def test_mediapipe_in_pixels_gets_human_proportions(tmp_path, depth_unit):
    body = landmarks(100)[..., [0, 2, 1]] / 1000
    hips = body[:, MEDIAPIPE.joints_of("left_hip", "right_hip")].mean(axis=1, keepdims=True)
    pixels = (body - hips) * [200, -200, depth_unit] + [320, 240, 0]
    capture = read(tmp_path, wide_csv(pixels, MEDIAPIPE.names))
    extents = np.ptp(capture.positions, axis=1).mean(axis=0) / np.ptp(body, axis=1).mean(axis=0)
    assert capture.units == "m" and np.allclose(extents, 1, atol=0.25)


def test_true_landmarks_beside_a_wall_of_zero_depth_are_not_rescaled(tmp_path):
    body = landmarks(100)
    body[..., 2] -= body[:, MEDIAPIPE.joints_of("left_hip", "right_hip"), 2].mean(axis=1, keepdims=True)
    assert np.allclose(read(tmp_path, wide_csv(body, MEDIAPIPE.names)).positions, body, atol=0.01)


def test_positions_are_told_from_the_other_columns_of_one_row(tmp_path):
    kinds = ("{} position {} (m)", "{} rotation {}", "{}.vel.{}", "{}_q{}", "{} flexion {} [deg]")
    header = [kind.format(name, axis) for name in NAMES for kind in kinds for axis in "xyz"]
    header += [f"{name}_qw" for name in NAMES] + ["head_2D_x", "head_2D_y"]
    rows = [cells(np.hstack([pose, np.ones((12, 12))])) + ",1" * 14 for pose in walk()]
    capture = read(tmp_path, "\n".join(["# fps: 60", ",".join(header), *rows]))
    assert holds(capture, walk()) and (list(capture.joints), capture.rate, capture.units) == (NAMES, 60, "m")


NO_MOTION = {
    "vicon's force plate": ("a.csv", exports.force_plate(), "forces or other signals"),
    "a force plate": ("a.csv", "time,Fx,Fy,Fz,Mx,My,Mz,COPx,COPy\n0,1,2,3,4,5,6,7,8\n", "forces or other signals"),
    "two force plates": ("a.csv", "Fx1,Fy1,Fz1,Fx2,Fy2,Fz2\n0,1,2,3,4,5\n", "forces or other signals"),
    "an inertial sensor": ("a.csv", "t,ax,ay,az,gx,gy,gz,mx,my,mz\n0,1,2,3,4,5,6,7,8,9\n", "forces or other signals"),
    "qualisys's force plate": ("a.tsv", "NO_OF_SAMPLES\t1\nFREQUENCY\t1000\n1\t2\t3\n", "forces or other signals"),
    "local bones": ("a.tsv", exports.qualisys_skeleton(walk(), "LOCAL"), "in global coordinates"),
    "unlabelled": ("a.csv", exports.vicon(walk(), [f"*{index}" for index in range(12)]), "none of its markers"),
    "opensim's angles": ("a.mot", "Coordinates\nendheader\ntime\tpelvis_tx\n0\t1\n", "joint angles or forces"),
    "a calibration": ("Calib.toml", "[cam1]\n", "camera calibration"),
    "xsens's angles": ("a.mvnx", exports.mvnx(walk()).replace("position>", "jointAngle>"), "has no positions"),
}


@pytest.mark.parametrize("kind", NO_MOTION)
def test_files_without_motion_say_what_they_hold(tmp_path, kind):
    name, text, cause = NO_MOTION[kind]
    with pytest.raises(DataError, match=cause):
        read(tmp_path, text, name)
