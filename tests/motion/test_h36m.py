import json
import os
import shutil

import h5py
import numpy as np
import pytest
from cdflib.cdfwrite import CDF
from scipy.spatial.transform import Rotation

from poseda.core.presets import H36M, H36M_OFFSETS
from poseda.errors import DataError
from poseda.io.lab.load import load_lab
from poseda.io.motion import importing
from poseda.io.motion.datasets import integrate
from poseda.prepare.copies import find_overlaps
from poseda.runs.protocols import repeated_frames
from tests.support import write


def write_h5(path, positions):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file["3D_positions"] = 1000 * positions.reshape(len(positions), -1).T.astype(float)


def test_steps_of_the_root_add_up_to_a_closed_form():
    """A step of 10 mm and a turn of a hundredth of a circle, every frame, trace a regular polygon."""
    frames = np.zeros((100, 99))
    frames[:, 0], frames[:, 4] = 10, -2 * np.pi / 100
    positions = integrate(frames)
    turns = 2 * np.pi / 100 * np.arange(101)
    headings = np.stack([np.cos(turns), 0 * turns, -np.sin(turns)], axis=1)
    assert np.allclose(positions[:, 0], 0.01 * headings[:-1].cumsum(axis=0))
    assert np.allclose(positions[:, 6] - positions[:, 0], 0.132949 * headings[1:])


def test_skeleton_is_the_published_one(packed):
    table = np.genfromtxt(packed / "h36m" / "skeleton.csv", delimiter=",", skip_header=1)
    assert H36M.parents == tuple(table[:, 2]) and H36M.inputs == tuple(np.flatnonzero(table[:, 6]))
    assert np.allclose(table[:, 3:6] / 1000, H36M_OFFSETS)


def test_exponential_maps_match_the_position_files_and_stand_upright(real, packed, h36m):
    official = json.loads((packed / "h36m" / "expmap_to_official.json").read_text())
    measured = {(r.subject, r.name.split("/")[-1][:-3]): r for r in load_lab(real / "h36m-positions").recordings}
    tilts = []
    for recording in h36m.recordings:
        if truth := measured.get((recording.subject, official.get(recording.name[:-4]))):
            frames = min(len(truth), len(recording))
            ours, theirs = (r.positions[:frames:10].reshape(-1, 3).astype(float) for r in (recording, truth))
            rotation, error = Rotation.align_vectors(theirs - theirs.mean(0), ours - ours.mean(0))
            assert error / len(ours) ** 0.5 < (0.0003 if recording.subject == "S1" else 0.06)
            assert truth.actions == recording.actions
            tilts.append(np.degrees(np.arccos(min(1, rotation.apply([0, 0, 1])[2]))))
    assert len(tilts) > 80 and np.median(tilts) < 1.5 and max(tilts) < 20


@pytest.mark.parametrize(
    "level", ["", "S1", "S1/MyPoses", "S1/MyPoses/3D_positions", "S1/MyPoses/3D_positions/Photo 1.h5"]
)
def test_any_level_is_recognised(real, level):
    dataset = load_lab(real / "h36m-positions" / level)
    assert dataset.subjects[0] == "S1" and "takingphoto" in dataset.actions and not dataset.problems


def test_a_folder_of_several_datasets_gives_one_form_of_human36m(real):
    dataset = load_lab(real)
    assert (dataset.title, len(dataset.recordings), len(dataset.actions)) == ("Human3.6M", 90, 15)
    assert any("datasets were left out" in note for note in dataset.notes)


def test_npy_exponential_maps_read_as_text_ones(real, h36m, tmp_path):
    (tmp_path / "S1").mkdir()
    np.save(tmp_path / "S1/eating_1.npy", np.loadtxt(real / "h36m-expmap/S1/eating_1.txt", delimiter=","))
    assert load_lab(tmp_path).recordings[0].digest == next(
        r.digest for r in h36m.recordings if r.name == "S1/eating_1.txt"
    )


def test_official_cdf_layout(small, tmp_path):
    positions = small.recordings[0].positions
    for name in ("D3_Positions/WalkDog 1.cdf", "D3_Positions/_ALL.cdf", "D3_Positions_mono/WalkDog 1.54138969.cdf"):
        path = tmp_path / "S11/MyPoseFeatures" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with CDF(path) as file:
            spec = {
                "Variable": "Pose",
                "Data_Type": 45,
                "Num_Elements": 1,
                "Rec_Vary": True,
                "Dim_Sizes": [len(positions), 96],
            }
            file.write_var(spec, var_data=1000 * positions.reshape(1, -1, 96).astype(float))
    (recording,) = load_lab(tmp_path).recordings
    assert (recording.subject, recording.actions, recording.rate) == ("S11", ("walkingdog",), 50)
    assert np.allclose(recording.positions, positions, atol=1e-5)


def test_videopose_archive(small, tmp_path):
    first, second = (r.positions for r in small.recordings[:2])
    np.savez_compressed(
        tmp_path / "data_3d_h36m.npz", positions_3d={"S1": {"Photo 1": first}, "S5": {"Sitting": second}}
    )
    dataset = load_lab(tmp_path)
    assert (dataset.title, dataset.subjects, dataset.actions) == ("Human3.6M", ["S1", "S5"], ["sitting", "takingphoto"])
    assert np.array_equal(dataset.recordings[1].positions, second)


def test_pickled_code_is_not_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.savez(tmp_path / "data_3d_h36m.npz", positions_3d={"S1": {"Photo": MakesAFolder()}})
    with pytest.raises(DataError, match=r"data_3d_h36m\.npz: it asks to run"):
        load_lab(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_damaged_files_are_named_and_the_rest_loads(small, tmp_path):
    for name, recording in zip(("Walking", "Eating", "Posing"), small.recordings, strict=False):
        write_h5(tmp_path / "S1" / f"{name}.h5", recording.positions)
    write(tmp_path / "S1/Eating.h5", (tmp_path / "S1/Eating.h5").read_bytes()[:3000])
    write(tmp_path / "S1/Posing.h5", "")
    dataset = load_lab(tmp_path)
    assert dataset.actions == ["walking"]
    assert "S1/Eating.h5" in dataset.problems[0] and "truncated" in dataset.problems[0]
    assert dataset.problems[1] == "S1/Posing.h5: it is empty"


def test_exponential_maps_saved_by_a_spreadsheet(real, tmp_path):
    text = "".join((real / "h36m-expmap/S1/eating_1.txt").read_text().splitlines(keepends=True)[:60])
    write(tmp_path / "S1/eating_1.txt", text)
    write(tmp_path / "S1/mine.txt", "\ufeff" + text.replace(",", ";").replace(".", ",").replace("\n", "\r\n"))
    write(tmp_path / "S1/notes.txt", "Recorded on Monday.")
    plain, saved = load_lab(tmp_path).recordings
    assert np.array_equal(plain.positions, saved.positions)


def test_a_short_row_is_named_by_line(tmp_path):
    write(tmp_path / "S1/walking_1.txt", "\n".join([",".join(["0.1"] * 99)] * 3 + ["0.1,0.2"]))
    with pytest.raises(DataError, match=r"walking_1\.txt: line 4 has 2 values, not 99"):
        load_lab(tmp_path)


def test_a_copy_under_another_subject_stays_off_the_other_side(small, tmp_path):
    takes = [r.positions for r in small.recordings]
    for name, positions in {
        "S1/Walking": takes[0],
        "S1/Eating": takes[1],
        "S5/Eating": takes[2],
        "S1/Posing": takes[2].round(4),
    }.items():
        write_h5(tmp_path / f"{name}.h5", positions)
    dataset = load_lab(tmp_path)
    masks = repeated_frames(dataset.of("S1"), dataset.of("S5"), find_overlaps(dataset.recordings))
    repeated = zip(dataset.recordings, masks, strict=True)
    assert "is a copy of" in dataset.notes[0]
    assert {r.name: frames.mean() for r, frames in repeated if frames.any()} == {"S1/Posing.h5": 1}


def test_the_cache_is_used_until_a_file_changes_and_may_be_damaged(small, tmp_path, monkeypatch):
    monkeypatch.setenv("POSEDA_CACHE", str(tmp_path / "cache"))
    data = tmp_path / "data"
    for name, recording in zip(("Walking", "Eating"), small.recordings, strict=False):
        write_h5(data / "S1" / f"{name}.h5", recording.positions)
    first = load_lab(data)
    with monkeypatch.context() as patched:
        patched.delattr(importing, "read_captures")
        again = load_lab(data)
    assert again.fingerprint == first.fingerprint and again.recordings[0].skeleton == H36M
    assert np.array_equal(again.recordings[1].positions, first.recordings[1].positions)
    write(next((tmp_path / "cache").rglob("*.f32")), "junk")
    assert np.array_equal(load_lab(data).recordings[1].positions, first.recordings[1].positions.copy())
    shutil.copy(data / "S1/Walking.h5", data / "S1/Eating.h5")
    assert load_lab(data).fingerprint != first.fingerprint
