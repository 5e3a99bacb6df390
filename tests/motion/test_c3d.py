"""C3D files, written by ezc3d and by the c3d package."""

import struct

import c3d
import ezc3d
import numpy as np
import pytest

from poseda.errors import DataError
from poseda.io.motion.readers import read_captures
from tests.motion.exports import walk
from tests.support import NAMES


def write_c3d(path, millimetres, names=NAMES, **parameters):
    """With two force channels at ten times the rate. Parameters are named GROUP_KEY."""
    file = ezc3d.c3d()
    parameters = {"POINT_RATE": [50.0], "POINT_UNITS": ["mm"], "POINT_LABELS": list(names), **parameters}
    for key, value in {"ANALOG_RATE": [500.0], "ANALOG_LABELS": ["Fx", "Fz"], **parameters}.items():
        file.add_parameter(*key.split("_", 1), value)
    file["data"]["points"] = np.concatenate([millimetres, np.ones_like(millimetres[..., :1])], axis=2).T
    file["data"]["analogs"] = np.full((1, 2, 10 * len(millimetres)), 700.0)
    file.write(str(path))
    return path


def test_a_gait_labs_file_gives_the_subjects_markers(tmp_path):
    others = ["Ann:LKneeAngles", "Ann:LStride", "*14", "Ann:PELA", "Stick:tip"]
    positions = 1000 * np.hstack([walk(), walk()[:, :1], np.ones((12, len(others), 3))])
    positions[3:5, 2] = np.nan
    names = [f"Ann:{name}" for name in [*NAMES, "PELO"]] + others
    (capture,) = read_captures(write_c3d(tmp_path / "a.c3d", positions, names, POINT_SCALARS=["Ann:LStride"]))
    assert (capture.joints, capture.rate, capture.units, capture.up) == ((*NAMES, "PELO"), 50, "mm", "+z")
    assert np.array_equal(capture.positions, positions[:, :13].astype(np.float32), equal_nan=True)


def test_listed_prefixes_a_stated_up_axis_and_labels_past_255(tmp_path):
    names = [f"Unlabeled_{index}" for index in range(250)] + [f"Ann_{name}" for name in NAMES]
    positions = 1000 * np.hstack([np.ones((12, 250, 3)), walk()[..., [1, 2, 0]]])
    path = write_c3d(tmp_path / "a.c3d", positions, names, SUBJECTS_LABEL_PREFIXES=["Ann_"], POINT_Y_SCREEN=["+Y"])
    (capture,) = read_captures(path)
    assert (list(capture.joints), capture.up) == (NAMES, "+y") and np.allclose(capture.positions, positions[:, 250:])


@pytest.mark.filterwarnings("ignore:No analog data")
def test_integers_are_scaled_and_a_negative_residual_is_a_gap(tmp_path):
    points = np.concatenate([1000 * walk(), np.zeros((12, 12, 2))], axis=2).astype(np.float32)
    points[4, 7, 3] = -1
    writer = c3d.Writer(point_rate=59.94, point_scale=0.25)
    writer.set_point_labels(NAMES)
    writer.add_frames([(pose, np.zeros((0, 0))) for pose in points])
    with (tmp_path / "a.c3d").open("wb") as stream:
        writer.write(stream)
    (capture,) = read_captures(tmp_path / "a.c3d")
    points[4, 7] = np.nan
    assert capture.rate == 59.94 and np.allclose(capture.positions, points[..., :3], atol=0.25, equal_nan=True)


def packed_c3d(millimetres, processor, last_frame):
    """The least that the specification allows, in Intel's (84), DEC's (85) or MIPS's (86) numbers."""
    order = ">" if processor == 86 else "<"

    def floats(values):
        values = np.asarray(values, order + "f4")
        if processor == 85:
            # DEC's exponent is larger by two, and its halves are swapped.
            values = (4 * values).astype("<f4").reshape(-1, 1).view("<u2")[:, ::-1]
        return values.tobytes()

    count = millimetres.shape[1]
    header = struct.pack(order + "BB5H", 2, 0x50, count, 0, 1, last_frame, 0) + floats([-1])
    header += struct.pack(order + "HH", 3, 0) + floats([100])
    labels = struct.pack("bBBB", -1, 2, 16, count) + b"".join(name.encode().ljust(16) for name in NAMES[:count]) + b"\0"
    parameters = bytes([1, 0x50, 1, processor]) + struct.pack(order + "bb5shB", 5, -1, b"POINT", 3, 0)
    parameters += struct.pack(order + "bb6sh", 6, 1, b"LABELS", len(labels) + 2) + labels
    frames = floats(np.concatenate([millimetres, np.zeros_like(millimetres[..., :1])], axis=2))
    return header.ljust(512, b"\0") + parameters.ljust(512, b"\0") + frames + bytes(-len(frames) % 512)


@pytest.mark.parametrize("processor", [84, 85, 86])
def test_each_processors_numbers(tmp_path, processor):
    (tmp_path / "a.c3d").write_bytes(packed_c3d(1000 * walk(), processor, 12))
    (capture,) = read_captures(tmp_path / "a.c3d")
    assert capture.rate == 100 and np.allclose(capture.positions, 1000 * walk())


@pytest.mark.parametrize("last_frame", [0xFFFF, 70_001 % 0x10000])
def test_more_frames_than_the_header_can_count(tmp_path, last_frame):
    positions = np.resize(1000 * walk()[:, :3], (70_001, 3, 3))
    (tmp_path / "a.c3d").write_bytes(packed_c3d(positions, 84, last_frame))
    assert np.array_equal(read_captures(tmp_path / "a.c3d")[0].positions, positions.astype(np.float32))


def test_a_file_that_was_cut_short_says_so(tmp_path):
    (tmp_path / "a.c3d").write_bytes(packed_c3d(1000 * walk(), 84, 12)[: 1024 + 1000])
    (capture,) = read_captures(tmp_path / "a.c3d")
    assert len(capture.positions) == 5 and "announces 12 frames" in capture.notes[0]


def test_markerless_segments_give_their_origins(tmp_path):
    file = ezc3d.c3d()
    matrices = np.tile(np.eye(4), (12, 13, 1, 1))
    matrices[:, 1:, :3, 3] = 1000 * walk()
    file["parameters"]["POINT"]["RATE"]["value"] = [50]
    file.add_parameter("ROTATION", "RATE", [50])
    file.add_parameter("ROTATION", "LABELS", [f"{name}_4X4" for name in ["worldbody", *NAMES]])
    file["data"]["points"] = np.zeros((4, 0, 12))
    file["data"]["rotations"] = matrices.transpose(2, 3, 1, 0)
    file.write(str(tmp_path / "a.c3d"))
    (capture,) = read_captures(tmp_path / "a.c3d")
    assert (list(capture.joints), capture.rate) == (NAMES, 50) and np.allclose(capture.positions, 1000 * walk())


def test_a_force_plate_alone_is_refused(tmp_path):
    (tmp_path / "a.c3d").write_bytes(packed_c3d(np.zeros((12, 0, 3)), 84, 12))
    with pytest.raises(DataError, match="analog signals, and no markers"):
        read_captures(tmp_path / "a.c3d")


@pytest.mark.filterwarnings("ignore:Repeated group name")
def test_parameters_of_no_known_processor_are_called_damaged(tmp_path):
    (tmp_path / "a.c3d").write_bytes(b"\x02\x50" + bytes(1500))
    with pytest.raises(DataError, match="parameters are damaged"):
        read_captures(tmp_path / "a.c3d")


def test_damaged_files_are_read_or_refused(tmp_path):
    whole = write_c3d(tmp_path / "a.c3d", 1000 * walk()).read_bytes()
    random, outcomes = np.random.default_rng(0), set()
    for _ in range(200):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[[random.integers(24), *random.integers(512, 1200, size=2)]] = random.integers(256, size=3)
        (tmp_path / "a.c3d").write_bytes(damaged.tobytes())
        try:
            (capture,) = read_captures(tmp_path / "a.c3d")
            assert capture.positions.nbytes < 2 * len(whole) and capture.positions.shape[1] == len(capture.joints)
            outcomes.add("read")
        except DataError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def cropped_c3d(millimetres, first, header, trial=True):
    """A trial from frame `first` on, with these two frame numbers in its header."""
    content = bytearray(packed_c3d(millimetres, 84, 12))
    content[6:10] = struct.pack("<HH", *header)
    if trial:
        parameters = struct.pack("<bb5shB", 5, -2, b"TRIAL", 3, 0)
        for name, number in ((b"ACTUAL_START_FIELD", first), (b"ACTUAL_END_FIELD", first + len(millimetres) - 1)):
            parameters += struct.pack("<bb", len(name), 2) + name + struct.pack("<hbBBIB", 10, 2, 1, 2, number, 0)
        content[512 + 4 : 512 + 4] = parameters
        del content[1024 : 1024 + len(parameters)]
    return bytes(content)


@pytest.mark.parametrize(
    ("first", "header", "trial"),
    [
        (51, (51, 62), False),
        (65_530, (65_530, 0xFFFF), True),
        (65_530, (65_530, 0xFFFF), False),
        (65_530, (65_530, 5), True),
        (70_000, (0xFFFF, 0xFFFF), True),
        (70_000, (70_000 - 0x10000, 70_011 - 0x10000), True),
    ],
)
def test_a_cropped_trial_keeps_its_frames_and_its_start(tmp_path, first, header, trial):
    (tmp_path / "a.c3d").write_bytes(cropped_c3d(1000 * walk(), first, header, trial))
    (capture,) = read_captures(tmp_path / "a.c3d")
    assert np.array_equal(capture.positions, (1000 * walk()).astype(np.float32))
    assert (capture.start, capture.notes) == ((first - 1) / 100, ())


def test_the_header_stands_over_the_range_that_a_trial_had_before_it_was_cropped(tmp_path):
    (tmp_path / "a.c3d").write_bytes(cropped_c3d(1000 * walk(), 1, (51, 62)))
    assert read_captures(tmp_path / "a.c3d")[0].start == 0.5


def test_events_are_mentioned(tmp_path):
    path = write_c3d(tmp_path / "a.c3d", 1000 * walk(), EVENT_LABELS=["Foot Strike", "Foot Off", "Foot Strike"])
    assert "the events Foot Off, Foot Strike" in read_captures(path)[0].notes[0]
