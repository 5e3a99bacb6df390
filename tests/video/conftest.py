import tarfile

import pytest
from filelock import FileLock

from poseda.io.video import estimation
from poseda.io.video.weights import get_weights, weights_folder
from tests.video.stage import BlockEstimator


@pytest.fixture
def blocks(monkeypatch):
    """Puts the estimator of blocks in BlazePose's place."""
    estimator = BlockEstimator()
    monkeypatch.setattr(estimation, "BlazePose", lambda weights, threads: estimator)
    monkeypatch.setattr(estimation, "get_weights", lambda *arguments: None)
    return estimator


def _unpacked(packed, common_folder, name):
    folder = common_folder / "filmed"
    with FileLock(common_folder / "filmed.lock"):
        if not (folder / name).exists():
            with tarfile.open(packed / f"{name}.tar.xz") as archive:
                archive.extractall(folder, filter="data")
    return folder / name


@pytest.fixture(scope="session")
def real_videos(packed, common_folder):
    return _unpacked(packed, common_folder, "video")


@pytest.fixture(scope="session")
def real_keypoints(packed, common_folder):
    return _unpacked(packed, common_folder, "keypoints")


@pytest.fixture(scope="session")
def weights(packed, common_folder):
    """The folder of the real weights, which pip fetches as it does for a user."""
    with pytest.MonkeyPatch.context() as patch, FileLock(common_folder / "weights.lock"):
        patch.setenv("POSEDA_HOME", str(common_folder / "weights"))
        get_weights(download=True)
        return weights_folder()
