import time

import numpy as np
import pytest
from PySide6.QtCore import QPointF

from poseda.io.video import estimation, weights
from poseda.io.video.reader import VideoReader
from poseda_gui.opening import pose_estimation
from poseda_gui.opening.pose_estimation import EstimationDialog, PersonDialog
from tests.video.clips import write_video
from tests.video.stage import BLUE, RED, WIDTH, BlockEstimator, scene, walk


@pytest.fixture
def blocks(monkeypatch):
    """An estimator of coloured blocks. `downloads` says for each run whether it was allowed to download."""
    estimator = BlockEstimator()
    estimator.downloads = []
    monkeypatch.setattr(estimation, "BlazePose", lambda weights, threads: estimator)
    monkeypatch.setattr(estimation, "get_weights", lambda folder, download, check: estimator.downloads.append(download))
    monkeypatch.setattr(weights, "has_weights", lambda: any(estimator.downloads))
    return estimator


def dialog_of(user, kind):
    (dialog,) = (dialog for dialog in user.window.findChildren(kind) if dialog.isVisible())
    return dialog


def click_person(user, x):
    """At the middle of the video's time and height."""
    dialog = dialog_of(user, PersonDialog)
    user.wait(lambda: dialog.picture.image is not None)
    assert not dialog.confirm.isEnabled()
    box = dialog.picture.image_box()
    user.click(dialog.picture, QPointF(box.left() + x / WIDTH * box.width(), box.center().y()).toPoint())
    user.click(dialog.confirm)
    user.wait()


def followed_x(file):
    return np.load(file)["pixels"][0, 23:25, 0].mean()


def test_a_folder_of_videos_becomes_a_lab_after_consent(user, blocks, tmp_path):
    for name in ("P1/a.mp4", "P2/a.mp4"):
        walk(tmp_path / "videos" / name)
    user.open(tmp_path / "videos")
    user.click(dialog_of(user, EstimationDialog).leave)
    user.wait()
    assert (blocks.downloads, user.session.lab) == ([], None)

    user.open(tmp_path / "videos")
    dialog = dialog_of(user, EstimationDialog)
    assert "Google" in dialog.message.text()
    user.click(dialog.download)
    user.wait(lambda: user.session.lab)
    assert (blocks.downloads, user.session.lab.subjects) == ([True], ["P1", "P2"])


def test_progress_shows_and_stopping_writes_nothing(user, blocks, tmp_path):
    blocks.downloads.append(True)
    blocks.after_each = lambda: time.sleep(0.02)
    video = walk(tmp_path / "videos/a.mp4", 130)
    pose_estimation.estimate_and_open(user.window, user.session, video.parent, [video])
    dialog = dialog_of(user, EstimationDialog)
    user.wait(lambda: dialog.bar.value() > 0)
    assert dialog.time_left.text().startswith("0 of 1 video done")
    user.click(dialog.leave)
    user.wait()
    assert [file.name for file in video.parent.iterdir()] == ["a.mp4"]


def test_the_person_is_chosen_by_a_click_and_the_video_is_exported(user, blocks, tmp_path):
    blocks.downloads.append(True)
    pictures = (scene((RED, 60 + frame, 70), (BLUE, 260 - frame, 56)) for frame in range(50))
    video = write_video(tmp_path / "videos/P1/a.mp4", pictures)
    pose_estimation.estimate_and_open(user.window, user.session, tmp_path / "videos", [video])
    user.wait()
    dialog = dialog_of(user, EstimationDialog)
    assert dialog.videos.item(0).text() == "P1/a.mp4: others may be in view"
    assert followed_x(video.with_suffix(".npz")) == pytest.approx(60, abs=1)
    user.click(dialog.choose)
    click_person(user, 236)
    user.wait(lambda: user.session.lab)
    assert followed_x(video.with_suffix(".npz")) == pytest.approx(260, abs=1)

    blue = user.session.recording
    assert pose_estimation.can_choose_person(user.session, blue)
    pose_estimation.choose_person(user.window, user.session, blue)
    click_person(user, 84)
    user.wait(lambda: user.session.recording is not blue)
    assert followed_x(video.with_suffix(".npz")) == pytest.approx(60, abs=1)

    out = tmp_path / "out.mp4"
    user.save_as(out, lambda: pose_estimation.export_video(user.window, user.session, user.session.recording, None, {}))
    with VideoReader(out) as exported:
        assert exported.end == pytest.approx(2, abs=0.05)
