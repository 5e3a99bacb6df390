"""Clocks, memory and reading many files."""

import re
import threading
import tracemalloc
from datetime import datetime, timedelta

import numpy as np
import pytest

from poseda.core.reading import TypeSettings
from poseda.errors import DataError
from poseda.io.motion import readers, text
from poseda.io.motion.importing import import_files
from poseda.io.motion.readers import read_captures
from poseda.io.motion.settings import ImportSettings
from tests.motion import exports
from tests.motion.exports import cells, walk
from tests.motion.test_c3d import packed_c3d
from tests.motion.test_exports import holds, read
from tests.motion.test_formats import BVH
from tests.support import NAMES, long_csv, motion, trc, wide_csv, write

COLUMNS = ",".join(f"{name}_{axis}" for name in NAMES for axis in "xyz")


def stamped(heading, stamps):
    poses = np.resize(walk(), (len(stamps), 12, 3))
    return "\n".join(
        [f"{heading},{COLUMNS}", *(f"{stamp},{cells(pose)}" for stamp, pose in zip(stamps, poses, strict=True))]
    )


@pytest.mark.parametrize(
    ("heading", "start", "step", "rate"),
    [
        ("Time (ms)", 0, 1, 1000),
        ("time_us", 5, 250_000, 4),
        ("Time [µs]", 0, 10_000, 100),
        ("timestamp_ns", 1_772_000_000_000_000_000, 40_000_000, 25),
        ("timestamp", 1_772_000_000, 0.04, 25),
        ("timestamp", 1_772_000_000_000, 40, 25),
        ("time", 0, 33_333, 30),
        ("timestamp", 1_772_000_000_000_000_000, 10_000_000, 100),
        ("RelativeTime", 9_000_000_000, 333_333, 30),
        ("t", 0, 1, None),
    ],
)
def test_clocks_in_any_unit(tmp_path, heading, start, step, rate):
    capture = read(tmp_path, stamped(heading, [start + step * frame for frame in range(12)]))
    assert holds(capture, walk()) and capture.rate == rate


@pytest.mark.parametrize("form", ["%H:%M:%S.%f", "%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%dT%H:%M:%S.%fZ"])
def test_clocks_that_tell_the_time_of_day(tmp_path, form):
    moments = [datetime(2026, 3, 2, 9, 59, 59, 800_000) + timedelta(seconds=frame / 25) for frame in range(12)]
    capture = read(tmp_path, stamped("timestamp", [moment.strftime(form) for moment in moments]))
    assert holds(capture, walk()) and capture.rate == 25


def test_frame_numbers_order_the_rows_of_a_coarse_clock(tmp_path):
    capture = read(tmp_path, stamped("frame,time", [f"{frame},{frame // 30}" for frame in range(300)]))
    assert (len(capture.positions), capture.rate) == (300, 30)


@pytest.mark.parametrize(("row", "typed"), [(11, 150_000), (4, 150_000), (0, -900), (11, 44)])
def test_a_mistyped_time_names_its_line(tmp_path, row, typed):
    times = [frame / 25 for frame in range(12)]
    times[row] = typed
    with pytest.raises(DataError, match=f"line {row + 2} has 'time' {typed}, far from"):
        read(tmp_path, stamped("time", times))


def test_a_dropout_longer_than_the_recording_is_a_gap(tmp_path):
    capture = read(tmp_path, stamped("time", [frame / 25 for frame in (*range(100), *range(15_000, 15_100))]))
    assert np.flatnonzero(np.isfinite(capture.positions[:, 0, 0])).tolist() == [*range(100), *range(15_000, 15_100)]


@pytest.mark.parametrize("heading", ["Behavior", "behaviour", "Class", "Activity", "action_label"])
def test_names_of_the_label_column(tmp_path, heading):
    capture = read(tmp_path, stamped(heading, ["sit"] * 4 + ['"reach, lift"'] * 8))
    assert capture.segments == ((0, 4, "sit"), (4, 12, "reach, lift"))


def test_a_row_of_units_and_a_comment_are_no_frames_but_a_spreadsheets_error_is_named(tmp_path):
    header, *lines = wide_csv(1000 * walk()).splitlines()
    capture = read(tmp_path, "\n".join([header, "s" + ",mm" * 36, "# first take", *lines]))
    assert capture.units == "mm" and holds(capture, walk())
    with pytest.raises(DataError, match="line 2: '#DIV/0!' is not a number"):
        read(tmp_path, wide_csv(walk()).replace("\n0.0000,", "\n#DIV/0!,"))


def test_a_label_that_is_not_utf8_is_refused(tmp_path):
    with pytest.raises(DataError, match="not UTF-8"):
        read(tmp_path, stamped("action", ["debout"] * 4 + ["accroupi é"] * 8).encode("cp1252"))


def test_blocks_of_any_size_give_the_same_rows_and_line_numbers(tmp_path, monkeypatch):
    table = stamped("action,note", ["sit,"] * 5 + ['sit,"two\nlines"'] + ["stand,"] * 6)
    for characters in (1, 700, 1500):
        monkeypatch.setattr(text, "_BLOCK_CHARACTERS", characters)
        capture = read(tmp_path, table)
        assert holds(capture, walk()) and capture.segments == ((0, 6, "sit"), (6, 12, "stand"))
        with pytest.raises(DataError, match="line 15: 'oops' is not a number"):
            read(tmp_path, table + "\nstand,,oops")


@pytest.mark.parametrize("announced", [1, 3, 900_000_000])
def test_a_bvh_that_miscounts_its_frames(tmp_path, announced):
    capture = read(tmp_path, BVH.replace("Frames: 2", f"Frames: {announced}"), "a.bvh")
    assert len(capture.positions) == 2 and f"announces {announced} frames" in capture.notes[0]


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "<i4"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_arrays_of_any_number_type_and_order(tmp_path, dtype, order):
    array = np.array(np.arange(240).reshape(1, 5, 12, 4), dtype, order=order)
    np.save(tmp_path / "a.npy", array)
    np.savez_compressed(tmp_path / "a.npz", positions=array, other=np.array([{}]))
    for path in tmp_path.iterdir():
        assert np.array_equal(read_captures(path)[0].positions, array[0, ..., :3])


def long_bvh(positions):
    return BVH + "100.25 90.125 30.25 10.125 20.125 30.125 10.125 20.125 30.125\n" * 4 * len(positions)


@pytest.mark.parametrize(
    ("name", "writer"),
    [("a.csv", wide_csv), ("a.csv", long_csv), ("a.trc", trc), ("a.mvnx", exports.mvnx), ("a.bvh", long_bvh)],
)
def test_text_is_read_in_less_than_twice_its_size(tmp_path, monkeypatch, name, writer):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 10_000)
    monkeypatch.setattr(text, "_HEAD_CHARACTERS", 10_000)
    monkeypatch.setattr("poseda.prepare.capture._FULL_PRECISION_BYTES", 0)
    read(tmp_path, writer(walk()), name)
    path = write(tmp_path / name, writer(np.resize(walk(), (2000, 12, 3))))
    assert peak_bytes(path) < 2 * path.stat().st_size


def peak_bytes(path):
    tracemalloc.start()
    try:
        read_captures(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_binary_files_are_read_without_a_second_copy(tmp_path):
    positions = np.resize(1000 * walk(), (250_000, 12, 3))
    np.save(tmp_path / "a.npy", positions)
    np.savez(tmp_path / "a.npz", positions=positions)
    (tmp_path / "a.c3d").write_bytes(packed_c3d(positions, 84, 0xFFFF))
    for path in tmp_path.iterdir():
        assert peak_bytes(path) < 1.7 * 4 * positions.size


def test_a_small_file_is_rounded_only_once_so_that_its_digest_holds(tmp_path):
    millimetres = np.array([float(f"{1000 * value:.2f}") for value in motion().ravel()]).reshape(-1, 12, 3)
    assert np.array_equal(read(tmp_path, trc(motion()), "a.trc").positions, millimetres)


def test_running_out_of_memory_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(readers.FORMATS, "table", readers.Format("", (".csv",), lambda path: np.empty(1 << 58)))
    with pytest.raises(DataError, match="not enough memory"):
        read(tmp_path, "a")


def test_many_files_come_in_order_with_their_faults(tmp_path):
    files = [write(tmp_path / f"{frames}.csv", wide_csv(walk(frames))) for frames in range(12, 0, -1)]
    *good, short, absent = readers.read_files([*files, tmp_path / "absent.csv"])
    assert [len(capture.positions) for (capture,) in good] == list(range(12, 1, -1))
    assert (str(short), str(absent)) == ("it has fewer than two frames", "it does not exist")


def test_files_are_read_side_by_side_and_no_further_after_a_cancel(tmp_path, monkeypatch):
    files = [write(tmp_path / f"{index}.csv", "a") for index in range(30)]
    started, both, release = [], threading.Barrier(3, timeout=20), threading.Event()

    def wait(path):
        started.append(path)
        if path != files[0]:
            both.wait()
            release.wait(20)
        return []

    monkeypatch.setattr(readers.os, "cpu_count", lambda: 2)
    with pytest.raises(KeyError):
        for _ in readers.read_files(files, wait):
            both.wait()
            raise KeyError
    release.set()
    for thread in threading.enumerate():
        if thread.name.startswith("poseda-read"):
            thread.join()
    assert sorted(started) == files[:3]


@pytest.mark.parametrize(
    ("heading", "first", "step", "start"),
    [
        ("time", 1.5, 0.04, 1.5),
        ("time_ms", 2000, 40, 2.0),
        ("timestamp", 1_772_000_000, 0.04, 0),
        ("time", 47_100.5, 0.04, 0),
        ("frame", 60, 1, 2.0),
        ("frame", 60, 2, 1.0),
        ("frame", 1, 1, 0),
        ("frame", 482_110, 1, 0),
    ],
)
def test_a_table_starts_when_its_clock_says_unless_that_is_no_trials(tmp_path, heading, first, step, start):
    path = write(tmp_path / "a.csv", stamped(heading, [first + step * frame for frame in range(12)]))
    assert import_files([path]).recordings[path][0].poses.start == start


def test_the_makers_files_state_their_start(tmp_path):
    late = re.sub(r"(?m)^(\d+)\t(0\.\d+)", lambda row: f"{row[1]}\t{float(row[2]) + 900:.2f}", trc(walk()))
    files = {write(tmp_path / "a.trc", late): 900, write(tmp_path / "a.csv", exports.vicon(walk())): 40 / 50}
    for path, (recording,) in import_files(list(files)).recordings.items():
        assert recording.poses.start == files.pop(path)
    assert not files


def test_a_chosen_format_reads_a_file_of_any_name(tmp_path):
    path = write(tmp_path / "walk.csv", trc(walk()))
    settings = ImportSettings(types={".csv": TypeSettings(format="trc")})
    assert np.allclose(import_files([path], settings).recordings[path][0].positions, walk(), atol=1e-5)
    with pytest.raises(DataError, match="its format as 'tcr'; use one of"):
        read_captures(path, "tcr")


def test_an_amass_file_gives_its_markers_or_is_refused(tmp_path):
    model = {"poses": np.ones((12, 24, 3)), "trans": np.ones((12, 3)), "betas": np.ones(10), "mocap_framerate": 120.0}
    np.savez(tmp_path / "a.npz", **model, marker_data=walk(), marker_labels=np.array(NAMES, "S"))
    (capture,) = read_captures(tmp_path / "a.npz")
    assert holds(capture, walk()) and (list(capture.names), capture.rate) == (NAMES, 120)
    for poses in (np.ones((12, 24, 3)), np.ones((12, 156))):
        np.savez(tmp_path / "a.npz", **model | {"poses": poses})
        with pytest.raises(DataError, match="'poses' holds rotations"):
            read_captures(tmp_path / "a.npz")
    np.savez(tmp_path / "a.npz", poses=walk())
    assert holds(read_captures(tmp_path / "a.npz")[0], walk())


@pytest.mark.parametrize("label", ["None", "NaN", "007", "True"])
def test_a_label_stays_text(tmp_path, label):
    assert read(tmp_path, stamped("action", [label] * 12)).segments == ((0, 12, label),)
