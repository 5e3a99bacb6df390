"""From videos to pose files, with an estimator of coloured blocks."""

import shutil
import time

import numpy as np
import pytest

from poseda.core.frames import runs_of
from poseda.errors import Cancelled, ConfigError, DataError
from poseda.io.video import estimation, journal
from poseda.io.video.estimation import PoseProgress, estimate_poses
from tests.video.clips import write_video
from tests.video.stage import BLUE, RED, TALL, WIDTH, scene, walk

HIPS = [23, 24]


def hip_x(file):
    return np.load(file)["pixels"][:, HIPS, 0].mean(axis=1)


def two_people(path, frames=95):
    """A tall red block walks to the right, behind a shorter blue one that walks to the left."""
    return write_video(path, (scene((RED, 60 + 2 * n, 70), (BLUE, 260 - 2 * n, 56)) for n in range(frames)))


def test_each_video_gets_a_pose_file_once(blocks, tmp_path):
    for name in ("P1/a.mp4", "P2/b.MOV"):
        walk(tmp_path / "videos" / name)
    (tmp_path / "videos/P1/._a.mp4").write_bytes(b"macOS leaves these")
    reports = []
    result = estimate_poses(tmp_path / "videos", tmp_path / "poses", progress=reports.append)
    assert result.written == [tmp_path / "poses/P1/a.npz", tmp_path / "poses/P2/b.npz"]
    assert (result.problems, result.with_others) == ([], [])
    assert (reports[-1].share, reports[-1].videos_done, reports[-1].videos) == (1, 2, 2)
    stored = np.load(result.written[0])
    assert (stored["video"], stored["rate"], stored["start"]) == ("../../videos/P1/a.mp4", 25, 0)
    assert hip_x(result.written[0]) == pytest.approx(40 + 2 * np.arange(50), abs=1)

    blocks.estimates = 0
    again = estimate_poses(tmp_path / "videos", tmp_path / "poses")
    assert (again.written, again.already_done, blocks.estimates) == ([], result.written, 0)


def test_travel_in_the_picture_becomes_travel_in_metres(blocks, tmp_path):
    heights = np.linspace(80, 40, 100).astype(int) // 2 * 2
    write_video(tmp_path / "away.mp4", (scene((RED, 160, height)) for height in heights))
    walk(tmp_path / "across.mp4")
    across, away = (np.load(file)["positions"][:, HIPS].mean(axis=1) for file in estimate_poses(tmp_path).written)
    assert across[-1] - across[0] == pytest.approx([98 / 60 * TALL, 0, 0], abs=0.06)
    assert away[75, 2] / away[25, 2] == pytest.approx(heights[25] / heights[75], rel=0.05)


@pytest.mark.parametrize(
    ("times", "rate"),
    [
        (np.arange(120) / 60, 30),
        (np.cumsum([0, *np.random.default_rng(0).choice([0.033, 0.066], 50)]), None),
        (0.6 + np.arange(50) / 25, 25),
    ],
    ids=["fast", "variable", "late"],
)
def test_poses_lie_on_an_even_clock_that_is_the_videos(blocks, tmp_path, times, rate):
    pictures = (scene((RED, 40 + 80 * seconds, 60)) for seconds in times)
    write_video(tmp_path / "a.mov", pictures, round(1 / np.diff(times).min()), times=times, sound=True)
    (file,) = estimate_poses(tmp_path).written
    stored = np.load(file)
    clock = stored["start"] + np.arange(len(stored["pixels"])) / stored["rate"]
    assert hip_x(file) == pytest.approx(40 + 80 * clock, abs=1.1)
    assert clock[[0, -1]] == pytest.approx(times[[0, -1]], abs=0.06)
    if rate:
        assert stored["rate"] == pytest.approx(rate, rel=0.01)


def test_a_click_chooses_the_person_and_is_kept(blocks, tmp_path):
    video = two_people(tmp_path / "a.mp4")
    red, blue = 60 + 2 * np.arange(95), 260 - 2 * np.arange(95)
    result = estimate_poses(video)
    (file,) = result.with_others
    identity = str(np.load(file)["video_id"])
    assert np.nanmax(np.abs(hip_x(file) - red)) < 4
    ((hidden_from, hidden_to),) = runs_of(np.isnan(hip_x(file)))
    assert 43 < hidden_from < 50 < hidden_to < 62

    click = (3.2, blue[80] / WIDTH, 0.5)
    assert estimate_poses(video, person=click).with_others == []
    assert hip_x(file) == pytest.approx(blue, abs=2)
    assert estimate_poses(video, person=click).already_done == [file]
    assert estimate_poses(video, again=True).written == [file]
    assert hip_x(file) == pytest.approx(blue, abs=2)
    assert np.load(file)["video_id"] == identity

    (problem,) = estimate_poses(video, person=(0, 0.5, 0.05)).problems
    assert "Nobody was found at that point" in problem
    assert hip_x(file) == pytest.approx(blue, abs=2)


def test_time_away_is_blank_until_a_second_click_says_that_they_changed_clothes(blocks, tmp_path):
    turns = [[(RED, 100, 60)], [], [(BLUE, 100, 60)], [], [(RED, 200, 60)]]
    video = write_video(tmp_path / "a.mp4", (scene(*blocks) for blocks in turns for _ in range(25)))
    (file,) = estimate_poses(video, person=(0.5, 100 / WIDTH, 0.5)).written
    (first, second) = runs_of(~np.isnan(np.load(file)["positions"]).all(axis=(1, 2)))
    assert first == (0, 25)
    assert np.load(file)["others_seen"]
    assert second == pytest.approx((103, 125), abs=4)

    estimate_poses(video, person=[(2.5, 100 / WIDTH, 0.5), (0.5, 100 / WIDTH, 0.5)])
    assert np.array(runs_of(~np.isnan(hip_x(file)))) == pytest.approx(np.array([(0, 25), (50, 75), (103, 125)]), abs=4)


@pytest.mark.parametrize("stop_at", [60, 130], ids=["going forwards", "going backwards"])
def test_cancelled_work_resumes_to_the_same_result(blocks, tmp_path, monkeypatch, stop_at):
    monkeypatch.setattr(journal, "_STEPS_A_FILE", 16)
    monkeypatch.setattr(estimation, "_REPORT_SECONDS", 0.001)
    video, click = two_people(tmp_path / "a.mp4"), (1.6, 140 / WIDTH, 0.5)
    (whole,) = estimate_poses(video, tmp_path / "whole", person=click).written
    needed, blocks.estimates = blocks.estimates, 0

    def cancel(progress):
        if blocks.estimates >= stop_at:
            raise Cancelled

    blocks.after_each = lambda: time.sleep(0.05 * (blocks.estimates >= stop_at))
    with pytest.raises(Cancelled):
        estimate_poses(video, person=click, progress=cancel)
    assert not (tmp_path / "a.npz").exists()

    blocks.after_each, blocks.estimates = lambda: None, 0
    (resumed,) = estimate_poses(video, person=click).written
    assert blocks.estimates <= needed - stop_at + 5
    np.testing.assert_array_equal(np.load(resumed)["positions"], np.load(whole)["positions"])


def test_bad_files_do_not_stop_the_rest_and_nothing_is_overwritten(blocks, tmp_path):
    for name in ("good.mp4", "mine.mp4", "replaced.mp4", "twin.avi", "twin.mp4"):
        walk(tmp_path / name, 10)
    estimate_poses(tmp_path / "replaced.mp4")
    walk(tmp_path / "replaced.mp4", 10, BLUE)
    np.savez(tmp_path / "mine.npz", positions=np.ones((5, 17, 3)))
    (tmp_path / "broken.mp4").write_bytes(b"\0" * 100)
    write_video(tmp_path / "empty.mp4", [scene()] * 10)
    before = {name: (tmp_path / name).read_bytes() for name in ("mine.npz", "replaced.npz")}

    for written in (["good.npz", "twin.npz"], []):
        result = estimate_poses(tmp_path)
        assert [file.name for file in result.written] == written
        causes = ["broken.mp4 cannot be read", "mine.npz was not made by poseda", "another video", "twin.avi", "Nobody"]
        assert all(cause in problem for cause, problem in zip(causes, result.problems, strict=True))
        assert before == {name: (tmp_path / name).read_bytes() for name in before}

    assert len(estimate_poses(tmp_path, again=True).written) == 3
    assert (tmp_path / "mine.npz").read_bytes() == before["mine.npz"]


def test_a_moved_folder_is_not_estimated_again(blocks, tmp_path):
    estimate_poses(walk(tmp_path / "old/a.mp4", 10))
    shutil.move(tmp_path / "old", tmp_path / "new")
    assert estimate_poses(tmp_path / "new").already_done == [tmp_path / "new/a.npz"]


def test_wrong_requests_are_explained(blocks, tmp_path):
    with pytest.raises(DataError, match="is no video, and holds none"):
        estimate_poses(tmp_path)
    with pytest.raises(DataError, match="does not exist"):
        estimate_poses(tmp_path / "a.mp4")
    with pytest.raises(ConfigError, match="one video at a time"):
        estimate_poses(tmp_path, person=(0, 0.5, 0.5))
    with pytest.raises(ConfigError, match="from 0 to 1"):
        estimate_poses(walk(tmp_path / "a.mp4", 2), person=(0, 320, 240))


def test_time_left_leaves_out_starting_up_and_resumed_work(tmp_path):
    task = estimation._Task(tmp_path, tmp_path, "", (), seconds=3600, seconds_resumed=1590)
    forecast = estimation._Forecast([task])
    for now, task.seconds_done in ((0, 1590), (50, 1600)):
        assert forecast.progress(0, now).seconds_left is None
    task.seconds_done = 1800
    progress = forecast.progress(0, 150)
    assert progress == PoseProgress(0.5, 0, 1, 900)
    assert progress.describe() == "0 of 1 video done, about 15 min left"
