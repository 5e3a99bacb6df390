import json
import pickle

import h5py
import numpy as np
import pandas as pd
import pytest

from poseda.core import presets
from poseda.core.frames import runs_of
from poseda.errors import DataError
from poseda.io.motion import keypoints
from poseda.io.motion.readers import is_recording, read_captures
from tests.video.clips import numbered, write_video

FRAMES = 120


def body(x, height, joints):
    """(joints, 3): a zigzag from head to foot, whose first point is at x."""
    rows = np.linspace(0, 1, joints)
    return np.column_stack([x + np.arange(joints) % 2 * height / 8, 100 + rows * height, np.full(joints, 0.9)])


def scene(joints):
    """The taller one crosses the other, is away on frames 60 to 89, and comes back elsewhere. Their order varies."""
    frames = []
    for frame in range(FRAMES):
        people = [body(700 - 4 * frame, 200, joints)]
        if not 60 <= frame < 90:
            people.insert(frame % 3 % 2, body(expected_x()[frame], 300, joints))
        frames.append(people)
    return frames


def expected_x():
    x = 300.0 + 8 * np.arange(FRAMES)
    x[60:90] = np.nan
    x[90:] = 900
    return x


def write_openpose(folder, frames, name="walk_{:012}_keypoints.json", step=1):
    folder.mkdir(parents=True, exist_ok=True)
    for number, people in enumerate(frames):
        content = {"version": 1.3, "people": [{"pose_keypoints_2d": points.ravel().tolist()} for points in people]}
        (folder / name.format(number * step)).write_text(json.dumps(content))
    return folder / name.format(0)


def write_alphapose(folder, frames):
    entries = [
        {"image_id": f"{number}.jpg", "category_id": 1, "keypoints": points.ravel().tolist(), "idx": [0.0]}
        for number, people in enumerate(frames)
        for points in people
    ]
    (folder / "walk.json").write_text(json.dumps(entries))
    return folder / "walk.json"


def write_yolo(folder, frames, size=(1920, 1080)):
    (folder / "labels").mkdir()
    for number, people in enumerate(frames, 1):
        lines = [" ".join(map(str, [0, 0.5, 0.5, 0.1, 0.3, *(points / (*size, 1)).ravel(), 0.9])) for points in people]
        if lines:
            (folder / f"labels/walk_{number}.txt").write_text("\n".join(lines) + "\n")
    return min((folder / "labels").iterdir(), key=lambda file: int(file.stem[5:]))


def as_tracks(frames):
    """(frames, 3 tracks, joints, 3): the taller one gets a new track on coming back."""
    tracks = np.full((len(frames), 3, *frames[0][0].shape), np.nan)
    for frame, people in enumerate(frames):
        for points in people:
            tracks[frame, 0 if np.ptp(points[:, 1]) < 250 else 1 + (frame >= 90)] = points
    return tracks


def write_sleap(folder, frames):
    tracks = as_tracks(frames).transpose(1, 3, 2, 0)
    with h5py.File(path := folder / "project.000_walk.analysis.h5", "w") as file:
        file["tracks"], file["point_scores"] = tracks[:, :2], tracks[:, 2]
        file["node_names"] = np.array(presets.COCO_17.names, "S")
    return path


def write_deeplabcut(folder, frames, headings=None):
    values = np.column_stack([as_tracks(frames).reshape(len(frames), -1), np.ones((len(frames), 3))])
    parts = [(who, part) for who in ("a", "b", "c") for part in presets.COCO_17.names] + [("single", "corner")]
    headings = headings or [("DLC", *part, axis) for part in parts for axis in ("x", "y", "likelihood")]
    table = np.array(list(enumerate(values)), [("index", int), ("values_block_0", float, values.shape[1])])
    with h5py.File(path := folder / "walkDLC_resnet50_shuffle1_el.h5", "w") as file:
        file["tracks/table"] = table
        file["tracks/table"].attrs["values_block_0_kind"] = np.bytes_(pickle.dumps(headings, 0))
    return path


def read(path):
    (capture,) = read_captures(path)
    return capture


@pytest.mark.parametrize("write", [write_openpose, write_alphapose, write_yolo, write_sleap, write_deeplabcut])
def test_one_person_is_followed_and_timed_by_the_video(tmp_path, write):
    path = write(tmp_path, scene(17))
    assert is_recording(path)
    capture = read(path)
    np.testing.assert_allclose(capture.positions[:, 0, 0], expected_x())
    assert capture.positions[0, -1, 1] == pytest.approx(400)
    assert capture.names == presets.COCO_17.names
    assert (capture.confidence[:60] == 0.9).all()
    assert "several people" in capture.notes[0]
    assert capture.rate is None

    video = write_video(tmp_path / "walk.mov", [numbered(0)] * 3, times=0.4 + np.arange(3) / 25, sound=True)
    capture = read(path)
    assert (capture.rate, capture.start, capture.video) == (25, pytest.approx(0.4), video)


@pytest.mark.parametrize(("joints", "skeleton"), [(25, "OPENPOSE_25"), (18, "OPENPOSE_18"), (136, "HALPE_26")])
def test_the_number_of_points_tells_the_skeleton(tmp_path, joints, skeleton):
    capture = read(write_openpose(tmp_path, scene(joints)[:3]))
    assert capture.joints == getattr(presets, skeleton)
    assert capture.positions.shape == (3, len(capture.names), 2)


@pytest.mark.parametrize("write", [write_alphapose, write_yolo])
def test_frames_with_nobody_keep_their_time(tmp_path, write):
    frames = [[] if frame in (0, 1, 2, 7) else [body(100 + frame, 300, 17)] for frame in range(12)]
    x = read(write(tmp_path, frames)).positions[:, 0, 0]
    assert runs_of(np.isfinite(x)) == [(3, 7), (8, 12)]
    assert x[11] == pytest.approx(111)


@pytest.mark.parametrize("write", [write_openpose, write_alphapose])
def test_a_point_that_is_nan_or_zero_is_not_seen(tmp_path, write):
    points = body(100, 300, 17)
    points[3], points[4] = np.nan, 0
    assert np.flatnonzero(np.isnan(read(write(tmp_path, [[points]] * 2)).positions[0, :, 0])).tolist() == [3, 4]


def test_yolo_takes_the_shape_of_the_picture_from_the_video(tmp_path):
    points = body(100, 20, 17) - (0, 95, 0)
    path = write_yolo(tmp_path, [[points]] * 2, size=(160, 32))
    assert "16:9" in read(path).notes[0]
    write_video(tmp_path / "walk.avi", [numbered(0)] * 2)
    assert read(path).positions[0] == pytest.approx(points[:, :2])
    assert read(path).notes == ()


def test_skipped_and_damaged_frames_of_openpose(tmp_path):
    path = write_openpose(tmp_path, scene(25)[:5], step=5)
    write_video(tmp_path / "walk.mp4", [numbered(0)] * 3)
    (tmp_path / f"walk_{10:012}_keypoints.json").write_text('{"version":1.3,"people":[{"pose_key')
    capture = read(path)
    assert capture.rate == 5
    np.testing.assert_allclose(capture.positions[:, 0, 0], [300, 308, np.nan, 324, 332])
    assert "walk_000000000010_keypoints.json" in capture.notes[-1]


def test_each_series_is_one_recording_and_other_numbered_files_are_not(tmp_path):
    frames = scene(25)[:12]
    firsts = [write_openpose(tmp_path, frames, name) for name in ("lift_1_{}_keypoints.json", "lift_2_{:06}.json")]
    unnamed = write_openpose(tmp_path / "squat", frames, "{}_keypoints.json")
    others = [tmp_path / name for name in ("walking_1.txt", "walking_2.txt", "take_1.json", "take_2.json")]
    for file in others:
        file.write_text(",".join(["0.5"] * 99))
    kept = keypoints.group_frame_files(file for file in tmp_path.rglob("*") if file.is_file())
    assert sorted(kept) == sorted([*firsts, unnamed, *others])
    assert [keypoints.series_name(file) for file in (*firsts, unnamed)] == ["lift_1", "lift_2", "squat"]
    assert [len(read(file).positions) for file in firsts] == [12, 12]


def test_headings_never_run_code(tmp_path):
    with pytest.raises(DataError, match="not plain text"):
        read(write_deeplabcut(tmp_path, scene(17), headings=[print]))


def test_bad_files_name_their_cause(tmp_path):
    with pytest.raises(DataError, match="nobody was found"):
        read(write_openpose(tmp_path / "empty", [[], []]))
    with pytest.raises(DataError, match="different numbers of points: 18, 25"):
        read(write_openpose(tmp_path / "mixed", [[body(1, 300, 25)], [body(1, 300, 18)]]))
    path = write_yolo(tmp_path, scene(17)[:3])
    path.with_name("walk_2.txt").write_text("0 0.5 0.5 0.1 0.3\n")
    with pytest.raises(DataError, match=r"walk_2\.txt has a line that is not a YOLO pose: it has 5 values"):
        read(path)


def test_real_files_of_people(real_keypoints):
    samples = real_keypoints / "samples"
    kick = read(samples / "openpose/Kick_9_000000000000_keypoints.json")
    assert kick.positions.shape == (90, 25, 2)
    assert (*kick.positions[10, 0], kick.confidence[10, 0]) == (786.291, 397.841, 0.273298)
    assert np.isnan(kick.positions[[0, 48]]).all()
    assert np.isfinite(kick.positions[57:, 1]).all()

    entries = pd.read_json(samples / "alphapose/alphapose-results.json")
    alone = entries[~entries.image_id.duplicated(keep=False)]
    dance = read(samples / "alphapose/alphapose-results.json")
    assert (dance.joints, len(dance.positions)) == (presets.HALPE_26, 1234)
    noses = dance.positions[alone.image_id.str[3:10].astype(int) - 1, 0, 0]
    assert np.isclose(noses, [points[0] for points in alone.keypoints]).mean() > 0.98

    # Falls, joined end to end, with scraps of people that were found in the furniture.
    falls = read(samples / "alphapose/Activity3.json").positions
    assert falls.shape == (1793, 17, 2)
    assert (np.ptp(falls[72:180, :, 0], axis=1) > 200).mean() > 0.95
    assert np.isfinite(falls).any(axis=(1, 2)).mean() > 0.9
    assert read(samples / "yolo/image0.txt").positions.shape == (1, 17, 2)


def test_real_files_of_animals(real_keypoints):
    (path,) = (real_keypoints / "samples/deeplabcut").glob("*.h5")
    mouse = read(path)
    assert mouse.names == ("snout", "leftear", "rightear", "tailbase")
    with h5py.File(path) as file:
        expected = file["df_with_missing/table"]["values_block_0"].reshape(2330, 4, 3)
    np.testing.assert_array_equal(mouse.positions, expected[..., :2])

    path = real_keypoints / "samples/sleap/predictions.analysis.h5"
    with h5py.File(path) as file:
        flies = file["tracks"][:].transpose(0, 3, 2, 1)
    assert any(np.array_equal(read(path).positions, fly, equal_nan=True) for fly in flies)
