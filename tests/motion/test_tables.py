"""Tables as scripts and smaller programs head them, and what one bad file does to its folder."""

import re

import numpy as np
import pytest

from poseda.errors import DataError
from poseda.io.lab.load import load_lab
from poseda.io.motion.text import number_rows
from poseda.prepare import standardise
from tests.motion import exports
from tests.motion.exports import cells, walk
from tests.motion.test_exports import FORMATS, holds, read
from tests.support import NAMES, trc, wide_csv, write


def headed(*forms, separator=","):
    """The first form heads the positions, and any others head noise."""
    header = [form.format(joint=name, axis=axis) for name in NAMES for form in forms for axis in "xyz"]
    noise = np.random.default_rng(0).random((len(NAMES), 3 * len(forms) - 3))
    return "\n".join([separator.join(header), *(cells(np.hstack([pose, noise]), separator) for pose in walk())])


@pytest.mark.parametrize(
    "forms",
    [
        ["{joint}[{axis}]"],
        ["{joint} ({axis})"],
        ["{joint}_{axis}3d"],
        ["{joint}_t{axis}", "{joint}_r{axis}"],
        ["{joint}-Joint-Posi-{axis}", "{joint}-Joint-Velo-{axis}", "{joint}-Sensor-Acce-{axis}"],
        ["{joint}.Pos{axis}", "{joint}.For{axis}", "{joint}.Mom{axis}"],
    ],
    ids=lambda forms: forms[0],
)
def test_headings_give_the_positions_alone(tmp_path, forms):
    capture = read(tmp_path, headed(*forms))
    assert holds(capture, walk()) and [name.removesuffix("_t") for name in capture.joints] == NAMES


def test_an_axis_before_a_capital(tmp_path):
    capture = read(tmp_path, re.sub("left|right", lambda side: side[0].title(), headed("{axis}{joint}")))
    assert holds(capture, walk()) and capture.joints[0] == "Left_shoulder"


def test_spaces_between_cells_make_a_recording_but_a_sentence_does_not(tmp_path):
    write(tmp_path / "notes.txt", "The columns are name x y z\n")
    write(tmp_path / "walk.txt", "# " + headed("{joint}_{axis}", separator="  "))
    dataset = load_lab(tmp_path)
    assert np.allclose(dataset.only_recording().positions, walk(), atol=1e-5) and not dataset.problems


def test_capturys_columns_after_the_limbs_are_not_trusted(tmp_path):
    text = exports.captury(np.concatenate([walk(), walk()[:, :1]], axis=1), [*NAMES, "LClavicle"])
    assert holds(read(tmp_path, text), walk())


def test_a_trc_with_each_value_beside_its_key(tmp_path):
    lines = trc(walk()).split("\n")
    lines[1:3] = ["DataRate\t25.00\tNumFrames\t12\tUnits\tmm"]
    capture = read(tmp_path, "\n".join(lines), "a.trc")
    assert holds(capture, walk()) and (capture.rate, capture.units) == (25, "mm")


def test_a_damaged_first_row_of_qualisys_is_not_taken_for_its_header(tmp_path):
    text = exports.qualisys(walk(), headings=False, clocks=False)
    with pytest.raises(DataError, match=r"line 9: '4940\.8x' is not a number"):
        read(tmp_path, text.replace("4940.8000", "4940.8x"), "a.tsv")


@pytest.mark.parametrize("form", [".1f", ".7f", ".17g", ".18e"])
@pytest.mark.parametrize("pandas_from", [0, 1 << 20])
def test_numbers_are_parsed_to_the_bit_so_that_digests_hold(tmp_path, monkeypatch, form, pandas_from):
    monkeypatch.setattr("poseda.io.motion.text._PANDAS_FROM_BYTES", pandas_from)
    random = np.random.default_rng(0)
    values = random.normal(size=(500, 9)) * 10.0 ** random.integers(-9, 6, (500, 9))
    rows = [[format(value, form) for value in row] for row in values]
    path = write(tmp_path / "a.txt", "\n".join(map(",".join, rows)))
    assert number_rows(path, 9).tobytes() == np.array([[float(cell) for cell in row] for row in rows]).tobytes()


@pytest.mark.parametrize("pandas_from", [0, 1 << 20])
@pytest.mark.parametrize("separator", [",", " "])
@pytest.mark.parametrize("count", [2, 4])
def test_a_row_of_numbers_of_another_length_is_named(tmp_path, monkeypatch, count, separator, pandas_from):
    monkeypatch.setattr("poseda.io.motion.text._PANDAS_FROM_BYTES", pandas_from)
    path = write(tmp_path / "a.txt", "\n".join(separator.join(["1.5"] * length) for length in (3, count, 3)))
    with pytest.raises(DataError, match=f"line 2 has {count} values, not 3"):
        number_rows(path, 3)


@pytest.mark.parametrize("form", FORMATS)
def test_a_mangled_file_never_stops_its_folder(tmp_path, form):
    name, writer, *_ = FORMATS[form]
    write(tmp_path / "good.csv", wide_csv(walk()))
    random, whole = np.random.default_rng(1), re.split(r"([\s,;<>])", writer(walk(4)))
    tokens = ["", "\n", ",", "\t", '"', "nan", "1e308", "0", "\0", "X", "start", "a" * 140_000, '"' + "a," * 70_000]
    for token in tokens:
        pieces = list(whole)
        pieces[int(random.random() ** 3 * len(pieces))] = token
        write(tmp_path / name, "".join(pieces))
        assert "good.csv" in [recording.name for recording in load_lab(tmp_path).recordings]


@pytest.mark.parametrize("step", ["repair", "digest_of"])
def test_memory_that_runs_out_after_parsing_costs_that_file_alone(tmp_path, monkeypatch, step):
    write(tmp_path / "long.csv", wide_csv(walk(20)))
    write(tmp_path / "short.csv", wide_csv(walk(10)))
    real_step = getattr(standardise, step)

    def greedy(first, *rest):
        return np.empty(1 << 58) if len(getattr(first, "positions", first)) == 20 else real_step(first, *rest)

    monkeypatch.setattr(standardise, step, greedy)
    dataset = load_lab(tmp_path)
    assert dataset.only_recording().name == "short.csv"
    assert dataset.problems[0].startswith("long.csv: there is not enough memory")


def test_the_table_of_cameras_after_capturys_frames_is_passed_over(tmp_path):
    cameras = "\nCamera Calibration;Origin;;;Forward\n;X;Y;Z;X;Y;Z\nCamera 1;-2548.2; 582.8;-350.6; 0.9;-0.1; 0.4;\n"
    assert holds(read(tmp_path, exports.captury(walk()) + cameras), walk())


@pytest.mark.parametrize("writer", [exports.vicon, wide_csv])
def test_a_marker_on_the_angle_of_a_bone_is_kept(tmp_path, writer):
    names = [*NAMES[:9], "L_Acromial_Angle", "RScapulaInferiorAngle", "SternalAngle"]
    capture = read(tmp_path, writer(walk(), names))
    assert holds(capture, walk()) and list(capture.names) == names


def test_a_marker_that_is_left_out_for_its_name_is_mentioned(tmp_path):
    capture = read(tmp_path, exports.vicon(walk(), [*NAMES[:10], "L_FOR", "LKneeAngles"]))
    assert holds(capture, walk()[:, :10]) and capture.notes[0].endswith("or the like: L_FOR")


@pytest.mark.parametrize("summary", [np.sum, np.mean])
def test_a_last_row_of_totals_or_averages_is_no_frame(tmp_path, summary):
    header, *rows = headed("{joint}_{axis}").split("\n")
    lines = [f"take,{header}", *(f"a,{row}" for row in rows), f"Gesamt,{cells(summary(walk(), axis=0))}"]
    capture = read(tmp_path, "\n".join(lines))
    assert holds(capture, walk()) and "totals or averages" in capture.notes[0]


def test_the_last_row_of_a_still_pose_is_a_frame(tmp_path):
    still = np.repeat(walk()[:1], 12, axis=0)
    assert holds(read(tmp_path, wide_csv(still)), still)
