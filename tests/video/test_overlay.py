"""From a video to a lab, and back onto the picture."""

import shutil

import numpy as np
import pytest
from PIL import Image, ImageColor

import poseda
from poseda import labels
from poseda.cli import main
from poseda.core.palette import class_colour
from poseda.core.timeline import Interval, Timeline
from poseda.errors import PosedaError
from poseda.io.lab.book import LabelBook
from poseda.io.video import reader
from poseda.io.video.estimation import estimate_poses
from poseda.io.video.overlay import draw_overlay, export_video, figure_of
from poseda.io.video.reader import VideoReader
from tests.video.clips import write_video
from tests.video.stage import BLUE, HEIGHT, RED, WIDTH, scene, walk
from tests.video.test_keypoints import body, write_openpose

GREEN = "#00ff00"


def pictures_in(path):
    with VideoReader(path) as video:
        return {round(frame.time, 3): np.asarray(frame.picture()).astype(int) for frame in video.frames()}


def where(picture, colour, tolerance=0):
    """The middle (x, y) of the pixels that have this colour, or None."""
    rows, columns = np.nonzero(np.abs(np.asarray(picture, int) - ImageColor.getrgb(colour)).max(axis=2) <= tolerance)
    return (columns.mean(), rows.mean()) if len(rows) else None


def test_the_skeleton_is_drawn_where_the_person_is_at_any_size(blocks, tmp_path):
    (file,) = estimate_poses(walk(tmp_path / "a.mp4")).written
    figure = figure_of(poseda.load(file).only_recording(), file, (WIDTH, HEIGHT))
    picture = Image.new("RGB", (3 * WIDTH, 3 * HEIGHT))
    draw_overlay(picture, figure, 1.0, "歩く é", GREEN)
    (left_x, _), (right_x, _) = where(picture, class_colour(0)), where(picture, class_colour(1))
    assert (left_x / 3, right_x / 3) == pytest.approx((95, 85), abs=1.5)
    assert where(picture, GREEN)[1] < HEIGHT

    after_the_end = Image.new("RGB", (WIDTH, HEIGHT))
    draw_overlay(after_the_end, figure, 2.5)
    assert after_the_end.getbbox() is None


def test_keypoints_are_drawn_without_the_joints_that_were_not_seen(tmp_path):
    frames = [[body(200 + frame, 300, 25)] for frame in range(40)]
    for (points,) in frames:
        points[12:] = 0
    file = write_openpose(tmp_path, frames)
    figure = figure_of(poseda.load(file).only_recording(), file, (640, 480))
    draw_overlay(picture := Image.new("RGB", (640, 480)), figure, 10 / 30)
    assert picture.getbbox() == pytest.approx((210, 100, 210 + 37.5, 100 + 11 / 24 * 300), abs=3)


def test_an_export_keeps_time_and_is_never_taken_for_a_users_video(blocks, tmp_path):
    video = walk(tmp_path / "a.mov", times=0.6 + np.arange(50) / 25, sound=True)
    (file,) = estimate_poses(video).written
    recording = poseda.load(file).only_recording()
    timeline = Timeline((Interval(1.0, 1.6, "lift"),))
    for _ in range(2):
        export_video(recording, file, tmp_path / "out.mp4", timeline, colours={"lift": GREEN})
    pictures = pictures_in(tmp_path / "out.mp4")
    assert list(pictures) == pytest.approx(np.arange(50) / 25)
    assert [time for time, picture in pictures.items() if where(picture, GREEN, 40)] == pytest.approx(
        np.arange(25, 40) / 25
    )
    assert where(pictures[1.0], "#e61e1e", 30)[0] == pytest.approx(90, abs=3)

    result = estimate_poses(tmp_path)
    assert (result.written, result.problems) == ([], [])
    mine = walk(tmp_path / "mine.mp4", 2)
    before = mine.read_bytes()
    with pytest.raises(PosedaError, match="was not exported by poseda"):
        export_video(recording, file, mine)
    assert mine.read_bytes() == before


def test_from_the_command_line_to_the_skeleton_alone(blocks, tmp_path, capsys):
    walk(tmp_path / "videos/P1/a.mp4")
    (tmp_path / "videos/P1/broken.mp4").touch()
    assert main(["pose", str(tmp_path / "videos"), "--out", str(tmp_path / "poses")]) == 1
    printed = capsys.readouterr()
    assert printed.out == f"{tmp_path / 'poses/P1/a.npz'}\n"
    assert "broken.mp4 cannot be read" in printed.err
    assert poseda.load(tmp_path / "poses").only_recording().video.path.samefile(tmp_path / "videos/P1/a.mp4")

    shutil.rmtree(tmp_path / "videos")
    assert main(["overlay", str(tmp_path / "poses/P1/a.npz"), "--skeleton-only", "--out", str(tmp_path / "a.mp4")]) == 0
    picture = pictures_in(tmp_path / "a.mp4")[1.0]
    lit_columns = np.flatnonzero(picture.max(axis=(0, 2)) > 90) * WIDTH / picture.shape[1]
    assert lit_columns[[0, -1]] == pytest.approx([84, 96], abs=2)


def test_labels_survive_estimating_again(blocks, tmp_path):
    pictures = (scene((RED, 60 + frame, 70), (BLUE, 260 - frame, 56)) for frame in range(50))
    video = write_video(tmp_path / "P1/a.mp4", pictures)
    estimate_poses(tmp_path)
    before = poseda.load(tmp_path).only_recording()
    labels.label({before.name: [Interval(0.4, 1.2, "lift")]}).do(LabelBook(poseda.load(tmp_path)))

    estimate_poses(video, person=(0, 260 / WIDTH, 0.5))
    lab = poseda.load(tmp_path)
    assert lab.only_recording().digest != before.digest
    assert [bout[:3] for bout in lab.only_recording().answers.bouts] == [(0.4, 1.2, "lift")]
    assert lab.strays == ()


def test_without_the_video_extra_a_lab_with_videos_still_opens(blocks, tmp_path, monkeypatch):
    estimate_poses(walk(tmp_path / "P1/a.mp4"))
    stray = walk(tmp_path / "P1/b.mp4", 2)
    monkeypatch.setattr(reader, "find_spec", lambda name: None)
    assert poseda.load(tmp_path).videos_without_poses == (stray,)
    (problem,) = estimate_poses(tmp_path).problems
    assert 'pip install "poseda[video]"' in problem
