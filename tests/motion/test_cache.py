import errno
import tempfile

import numpy as np
import pytest

from poseda.core import paging
from poseda.core.poses import Point, Space
from poseda.core.roles import LIMB_ROLES
from poseda.io.lab import load
from poseda.io.lab.load import load_lab
from poseda.io.motion import cache
from poseda.io.motion.importing import import_files
from poseda.io.motion.settings import KEPT_FILE_NAME, ImportSettings, TypeSettings, keep_orientations, save_settings
from tests.bodies import Y_UP, save, walker
from tests.lab.test_folders import folder_of
from tests.support import write


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setenv("POSEDA_CACHE", str(tmp_path / "cache"))
    return folder_of(tmp_path / "lab", ["P1/walk_1.csv", "P2/walk_1.csv"])


def test_a_large_dataset_is_mapped_from_its_first_load(lab, monkeypatch):
    monkeypatch.setattr(load, "MAPPED_FROM_BYTES", 1000)
    array = load_lab(lab).recordings[0].positions
    while not isinstance(array, np.memmap) and array.base is not None:
        array = array.base
    assert isinstance(array, np.memmap)


@pytest.mark.parametrize("disk_is_full", [False, True])
def test_motion_that_is_moved_to_disk_while_it_is_read_stays_the_same(lab, monkeypatch, disk_is_full):
    def read():
        return [own[0] for own in import_files(sorted(lab.rglob("*.csv"))).recordings.values()]

    def no_room():
        raise OSError(errno.ENOSPC, "No space left on device")

    held = read()
    monkeypatch.setattr(paging, "_HELD_BYTES", 1)
    monkeypatch.setattr(paging, "_SLAB_BYTES", 3 * held[0].positions.nbytes)
    if disk_is_full:
        monkeypatch.setattr(tempfile, "TemporaryFile", no_room)
    moved = read()
    assert moved[-1].positions.flags.owndata == disk_is_full
    for one, other in zip(held, moved, strict=True):
        assert one.digest == other.digest and np.array_equal(one.positions, other.positions)


def test_labels_and_names_change_without_reading_the_motion_again(lab, monkeypatch):
    first = load_lab(lab)
    monkeypatch.delattr(load, "import_files")
    write(lab / "P1/walk_1.txt", "0\t1\tsit\n")
    write(lab / "poseda-names.csv", "file,subject,action\nP2/*,P3,turn\n")
    again = load_lab(lab)
    assert (again.subjects, again.actions) == (["P1", "P3"], ["sit", "turn"])
    assert [r.reading for r in again.recordings] == [r.reading for r in first.recordings]


def test_a_subfolders_settings_are_never_stale(lab):
    load_lab(lab)
    for rate in (50, 60):
        save_settings(lab / "P2", ImportSettings(types={".csv": TypeSettings(rate=rate)}))
        assert [recording.rate for recording in load_lab(lab).recordings] == [25, rate]


def test_pruning_removes_only_posedas_own_entries(lab, tmp_path):
    datasets = tmp_path / "cache/datasets"
    names = ("mine/index.json", "mine/positions.f32", "a" * 24 + "/index.json", "b" * 24 + "/thesis.tex", "notes.txt")
    mine = [write(datasets / name, "mine") for name in names]
    for take in range(10):
        load_lab(folder_of(lab, [f"P1/sit_{take}.csv"]))
    assert all(file.read_text() == "mine" for file in mine)
    assert len(list(datasets.iterdir())) == 4 + 8


def test_mapped_motion_is_the_same_after_its_pages_are_let_go(tmp_path):
    values = np.arange(30_000, dtype=np.float32)
    values.tofile(tmp_path / "positions")
    mapped = np.asarray(np.memmap(tmp_path / "positions", np.float32, "r"))[3000:].reshape(-1, 10, 3)
    for positions in (mapped, mapped.copy()):
        paging.release(positions)
        assert np.array_equal(positions.ravel(), values[3000:])


def test_all_that_is_known_of_the_poses_comes_back_from_the_cache(tmp_path):
    positions = walker()
    positions[20:80, 4] = positions[100:103, 2] = np.nan
    stated = {"joint_names": LIMB_ROLES, "rate": 30, "start": 2.5, "video": "../films/a.mp4", "video_id": "abc"}
    np.savez(tmp_path / "a.npz", positions=positions @ Y_UP * [1, -1, -1], units="m", up="-y", **stated)
    files = [save(tmp_path / "whole.npz", walker()[:33, :11], LIMB_ROLES[:11]), tmp_path / "a.npz"]
    files.append(save(tmp_path / "flat.npz", positions[..., ::2]))
    motions = import_files(files)
    cache.store(entry := cache.entry_for(files, ()), motions)
    for found in (motions, cache.fetch(entry)):
        (whole,), (filmed,), (flat,) = found.recordings.values()
        assert (filmed.poses.start, filmed.video, filmed.source_id) == (
            2.5,
            (tmp_path.parent / "films/a.mp4", 2.5),
            "abc",
        )
        assert (whole.poses.states, flat.poses.space, filmed.reading.up) == (None, Space.PIXELS, "-y")
        for poses in (filmed.poses, flat.poses):
            assert [poses.states[50, 4], poses.states[101, 2], poses.seen.sum()] == [
                Point.MISSING,
                Point.FILLED,
                2160 - 63,
            ]


def test_keeping_reads_nothing_again_but_changing_what_was_kept_does(tmp_path, monkeypatch):
    for take in (1, 2):
        save(tmp_path / f"walk_{take}.npz", walker(speed=take) @ Y_UP)
    lab = load_lab(tmp_path)
    kept = tmp_path / KEPT_FILE_NAME
    assert len(lab.orientations) == 2 and not kept.exists()
    keep_orientations(lab)
    with monkeypatch.context() as patch:
        patch.delattr(load, "import_files")
        assert not load_lab(tmp_path).orientations
    kept.write_text(kept.read_text().replace("+y", "-y"))
    assert load_lab(tmp_path).recordings[0].reading.up == "-y"
    kept.unlink()
    assert load_lab(tmp_path).recordings[0].reading.up == "+y"
