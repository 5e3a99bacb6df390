"""Files that hold several people give one of them."""

import numpy as np
import pytest

from poseda.core.presets import MEDIAPIPE
from poseda.errors import DataError
from poseda.io.motion.importing import from_array
from poseda.io.motion.readers import read_captures
from tests.bodies import LEFT, RATE, person, save, stacked, walker, with_markers
from tests.motion.exports import cells, walk
from tests.motion.test_c3d import write_c3d
from tests.motion.test_exports import holds, read
from tests.support import NAMES, wide_csv, write

COLUMNS = ",".join(f"{name}_{axis}" for name in NAMES for axis in "xyz")


def bystander():
    return np.repeat(walk()[:1] + np.array([1, 1, 0]), 12, axis=0)


@pytest.mark.parametrize("form", ["{who}_{joint}", "Skeleton_{who}_{joint}", "{joint}.{who}", "{who} {joint}"])
@pytest.mark.parametrize("kind", ["c3d", "csv", "npz"])
def test_people_who_differ_by_a_prefix_or_suffix(tmp_path, kind, form):
    names = [form.format(who=who, joint=joint) for who in ("Ann", "Bob") for joint in NAMES]
    both = np.hstack([bystander(), walk()])
    if kind == "c3d":
        path = write_c3d(tmp_path / "a.c3d", 1000 * both, names)
    elif kind == "csv":
        path = write(tmp_path / "a.csv", wide_csv(both, names))
    else:
        path = save(tmp_path / "a.npz", both, names)
    (capture,) = read_captures(path)
    assert holds(capture, walk()) and list(capture.names) == NAMES and "Bob, who moves most" in capture.notes[-1]
    assert np.allclose(from_array(both, RATE, names).positions, walk(), atol=1e-5)


def test_two_markers_on_each_joint_are_one_person():
    places = {"out": "lat", "in": "med"}
    names = {
        f"{part}_{at}": f"{{s}}_{part}_{word}" for part in ("elbow", "wrist", "knee") for at, word in places.items()
    }
    markers = with_markers(person(), names)
    assert from_array(stacked(markers), RATE, list(markers)).skeleton.names == tuple(markers)


def taking_turns(heading, lag=0.0):
    rows = [
        f"{frame / 25 + lag * index},{who},{cells(poses[frame])}"
        for frame in range(12)
        for index, (who, poses) in enumerate([(7, bystander()), (9, walk())])
    ]
    return "\n".join([f"time,{heading},{COLUMNS}", *rows])


@pytest.mark.parametrize("lag", [0, 0.02])
@pytest.mark.parametrize("heading", ["BodyID", "tracking_id", "person", "id", "Skeleton", "actor_no"])
def test_rows_that_take_turns_by_an_id(tmp_path, heading, lag):
    capture = read(tmp_path, taking_turns(heading, lag))
    assert holds(capture, walk()) and capture.rate == 25 and "9, who moves most" in capture.notes[0]


def test_rows_that_take_turns_without_an_id_are_refused():
    with pytest.raises(DataError, match="take turns between two people"):
        from_array(np.stack([bystander(), walk()], axis=1).reshape(24, 12, 3), 50, NAMES)


def test_a_long_table_of_two_people(tmp_path):
    rows = [
        f"{frame / 25},{who},{name},{cells(place)}"
        for who, poses in (("id_0", bystander()), ("id_1", walk()))
        for frame, pose in enumerate(poses)
        for name, place in zip(NAMES, pose, strict=True)
    ]
    capture = read(tmp_path, "\n".join(["time,individuals,keypoints,x,y,z", *rows]))
    assert holds(capture, walk()) and list(capture.names) == NAMES and "id_1" in capture.notes[0]


@pytest.mark.parametrize("ids", [[4] * 5 + [8] * 7, range(12)], ids=["found again", "a row counter"])
def test_ids_that_follow_each_other_are_one_person(tmp_path, ids):
    rows = [f"{frame / 25},{who},{cells(pose)}" for frame, (who, pose) in enumerate(zip(ids, walk(), strict=True))]
    capture = read(tmp_path, "\n".join([f"time,id,{COLUMNS}", *rows]))
    assert holds(capture, walk()) and capture.notes == ()


@pytest.mark.parametrize(
    ("form", "first", "second"),
    [
        ("{who}{joint}", "P1", "P2"),
        ("{who}/{joint}", "Ann", "Bob_Smith"),
        ("{joint} ({who})", "Ann", "Bob"),
        ("{joint}{who}", "", "2"),
        ("{who}{joint}", "", "Bob"),
        ("{joint}:{who}", "1", "2"),
    ],
)
def test_people_under_any_prefix_or_suffix_or_none(tmp_path, form, first, second):
    joints = [name.title().replace("_", "") for name in NAMES]
    names = [form.format(who=who, joint=joint) for who in (first, second) for joint in joints]
    capture = read(tmp_path, wide_csv(np.hstack([bystander(), walk()]), names))
    assert holds(capture, walk()) and list(capture.names) == joints and f"{second}, who moves most" in capture.notes[0]


@pytest.mark.parametrize("joints", [MEDIAPIPE.names, [f"kp{joint}" for joint in range(33)]], ids=["named", "numbered"])
@pytest.mark.parametrize("kind", ["csv", "npz"])
def test_two_people_with_mediapipes_landmarks(tmp_path, kind, joints):
    moving = np.tile(walk(), (1, 3, 1))[:, :33]
    both = np.hstack([np.tile(bystander(), (1, 3, 1))[:, :33], moving])
    names = [f"{who}_{joint}" for who in ("p1", "p2") for joint in joints]
    path = tmp_path / f"a.{kind}"
    (capture,) = read_captures(write(path, wide_csv(both, names)) if kind == "csv" else save(path, both, names))
    assert holds(capture, moving) and "p2, who moves most" in capture.notes[0]


def test_the_two_ends_of_each_bone_are_one_person():
    centres = person()
    bones = {"arm": ("shoulder", "elbow"), "forearm": ("elbow", "wrist"), "thigh": ("hip", "knee")}
    markers = {
        f"{side}_{bone}_{end}": centres[f"{side}_{joint}"]
        for side in ("left", "right")
        for bone, joints in bones.items()
        for end, joint in zip(("proximal", "distal"), joints, strict=True)
    }
    assert from_array(stacked(markers), RATE, list(markers)).skeleton.names == tuple(markers)


def test_people_who_walk_arm_in_arm_are_two():
    names = [f"{who}_{joint}" for who in ("Ann", "Bob") for joint in NAMES]
    assert len(from_array(np.hstack([walker(), walker() + 0.4 * LEFT]), RATE, names).skeleton) == 12


def test_the_column_that_tells_people_apart_is_found_among_others(tmp_path):
    rows = [row.replace(",", ",P1,", 1) for row in taking_turns("id").split("\n")]
    capture = read(tmp_path, "\n".join([rows[0].replace("P1", "participant"), *rows[1:]]))
    assert holds(capture, walk())


def test_three_who_take_turns_without_an_id_are_refused():
    with pytest.raises(DataError, match="take turns"):
        from_array(np.stack([bystander(), walk(), bystander() + 2], axis=1).reshape(36, 12, 3), 50, NAMES)
