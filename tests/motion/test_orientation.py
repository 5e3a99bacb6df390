import json

import msgspec
import numpy as np
import pytest

from poseda.core.presets import H36M_17
from poseda.core.reading import Reading
from poseda.core.roles import LIMB_ROLES
from poseda.errors import DataError
from poseda.io.motion.cache import keep_proposals
from poseda.io.motion.importing import from_array, import_files
from poseda.io.motion.settings import (
    FILE_NAME,
    KEPT_FILE_NAME,
    ImportSettings,
    TypeSettings,
    load_settings,
    save_settings,
)
from tests.bodies import (
    FORWARD,
    LEFT,
    MARKER_SETS,
    RATE,
    Y_UP,
    lying,
    person,
    save,
    stacked,
    tilted,
    walker,
    waver,
    with_markers,
)
from tests.motion.test_markers import H36M_TO_17


def read(folder, files, like=(), **how):
    motions = import_files([save(folder / f"{name}.npz", array, **how) for name, array in files.items()], like=like)
    assert not motions.problems
    return {name: motions.recordings[folder / f"{name}.npz"][0] for name in files}


def remembered(recordings):
    stored = msgspec.json.encode({recording.reading for recording in recordings.values()})
    return msgspec.json.decode(stored, type=list[Reading])


def same_heights(recording, positions, metres=1e-5):
    heights, truth = recording.positions[..., 2], positions[..., 2]
    return np.abs(heights - heights[:, :1] - truth + truth[:, :1]).max() < metres


def test_an_upper_body_stands_although_its_props_lie_further():
    markers = with_markers(person(speed=0, stride=0), MARKER_SETS["plug-in gait"])
    upper = {name: place for name, place in markers.items() if name[1:] in ("SHO", "ELB", "WRA", "ASI", "PSI")}
    upper["BOX"] = upper["LWRA"] + 1.5 * FORWARD
    assert np.allclose(from_array(1000 * stacked(upper), RATE, list(upper)).positions, stacked(upper), atol=1e-5)


@pytest.mark.parametrize("flip", [[1, 1, 1], [1, -1, -1]])
def test_a_body_without_names_has_its_head_up(flip):
    assert same_heights(from_array((walker() @ Y_UP + [0, 1.5, 3]) * flip, RATE), walker())


@pytest.mark.parametrize("about", [LEFT, FORWARD, [0.6, -0.8, 0]])
@pytest.mark.parametrize("degrees", [15, -30])
def test_a_tilted_floor_is_levelled(degrees, about):
    assert same_heights(from_array(tilted(walker(), degrees, about) @ Y_UP, RATE, LIMB_ROLES), walker(), 0.02)


@pytest.mark.parametrize(
    "positions",
    [walker(), walker(lean=0.7), walker(slope=0.6), walker(slope=-0.2), tilted(waver(), 25), tilted(walker(), 4)],
    ids=["level", "stooping", "stairs", "ramp", "leaning on a wall", "nearly level"],
)
def test_what_is_no_tilted_camera_is_left_untouched(positions):
    assert np.array_equal(from_array(positions, RATE, LIMB_ROLES).positions, positions.astype(np.float32))


def test_files_that_show_no_floor_take_their_cameras_tilt(tmp_path):
    truth = {"walk": walker(), "wave": waver(), "bridge": lying(waver())}
    lab = read(tmp_path, {name: tilted(positions, 20) for name, positions in truth.items()})
    assert all(same_heights(lab[name], truth[name], 0.02) for name in truth)
    alone = read(tmp_path, {"wave": tilted(waver(), 20), "level": waver()}, remembered(lab))
    assert np.array_equal(alone["wave"].positions, lab["wave"].positions) and same_heights(alone["level"], waver())
    save_settings(tmp_path, ImportSettings(types={".npz": TypeSettings(level=False)}))
    assert same_heights(read(tmp_path, {"walk": tilted(walker(), 20)})["walk"], tilted(walker(), 20))


@pytest.mark.parametrize("along", "xy")
def test_a_floor_exercise_read_alone_stays_lying(tmp_path, along):
    bridge = lying(waver(), along)
    lab = read(tmp_path, {"P1/walk": walker(), "P1/bridge_1": bridge, "P1/bridge_2": bridge, "P2/bridge": bridge})
    assert same_heights(lab["P2/bridge"], bridge)
    for like in (remembered(lab), [lab["P1/walk"].reading]):
        assert same_heights(read(tmp_path, {"new": bridge}, like)["new"], bridge)
        assert same_heights(from_array(bridge, RATE, LIMB_ROLES, like=like), bridge)


def test_a_like_file_follows_the_remembered_units_rate_and_handedness(tmp_path):
    axes = Y_UP * [1, 1, -1] / 0.0254
    save_settings(tmp_path / "lab", ImportSettings(types={".npz": TypeSettings("in", rate=100, mirrored=True)}))
    lab = read(tmp_path / "lab", {"walk": walker() @ axes}, rate=None)
    new = read(tmp_path, {"wave": waver() @ axes}, remembered(lab), rate=None)["wave"]
    assert (new.rate, new.reading.mirrored) == (100, True) and same_heights(new, waver())
    assert read(tmp_path, {"wave": waver() @ axes}, remembered(lab), rate=60)["wave"].rate == 60


def test_a_like_array_gets_the_remembered_names(tmp_path):
    save_settings(tmp_path / "lab", ImportSettings(types={".npz": TypeSettings(joints=LIMB_ROLES)}))
    like = remembered(read(tmp_path / "lab", {"walk": walker()}, names=None))
    assert read(tmp_path, {"a": waver()}, like, names=None)["a"].skeleton.names == LIMB_ROLES
    shuffled = walker()[:, np.random.default_rng(0).permutation(12)]
    assert not read(tmp_path, {"a": shuffled}, like, names=None)["a"].skeleton.is_named


@pytest.mark.parametrize("positions", [walker(), walker(speed=0), waver()], ids=["walk", "treadmill", "wave"])
def test_clear_evidence_overrules_what_is_remembered(tmp_path, positions):
    like = remembered(read(tmp_path, {"walk": walker()}))
    assert same_heights(read(tmp_path, {"new": positions @ Y_UP}, like)["new"], positions)


@pytest.mark.parametrize("degrees", [-30, 30])
def test_somebody_who_moves_about_under_another_tilted_camera_is_not_laid_down(tmp_path, degrees):
    like = remembered(read(tmp_path, {"walk": walker() @ Y_UP}))
    sidling = waver() + np.linspace(1, 2.5, len(waver()))[:, None, None] * LEFT
    assert read(tmp_path, {"new": tilted(sidling, degrees, FORWARD)}, like)["new"].reading.up == "+z"


@pytest.mark.parametrize("layout", ["{person}/{action}", "{action}/{person}", "{person}_{action}_1"])
@pytest.mark.parametrize("walks", [True, False])
def test_one_persons_y_up_files_are_put_right(tmp_path, layout, walks):
    truth = {"wave": waver(), "bow": waver(lean=0.5), "bridge": lying(waver())}
    if walks:
        truth["walk"] = walker()
    axes = {"P1": np.eye(3), "P2": np.eye(3), "P3": Y_UP}
    files = {layout.format(person=who, action=what): (truth[what], axes[who]) for who in axes for what in truth}
    lab = read(tmp_path, {name: positions @ turn for name, (positions, turn) in files.items()})
    assert [name for name, (positions, _) in files.items() if not same_heights(lab[name], positions)] == []
    for name, (positions, turn) in files.items():
        assert same_heights(read(tmp_path, {"alone": positions @ turn}, remembered(lab))["alone"], positions), name


def test_somebody_who_only_does_floor_exercises_stays_lying(tmp_path):
    mat = lying(waver()) + np.array([0, 0.9, 0])
    lab = read(tmp_path, {"P1/walk": walker(), "P1/wave": waver(), "P2/bridge": mat, "P2/crunch": mat})
    assert same_heights(lab["P2/bridge"], mat)


def test_each_file_takes_the_nearest_settings(tmp_path):
    save_settings(tmp_path, ImportSettings(types={".npz": TypeSettings(rate=50)}))
    save_settings(tmp_path / "P2", ImportSettings(types={".npz": TypeSettings(rate=60, up="-z")}))
    lab = read(tmp_path, {"P1/day/wave": waver(), "P2/day/wave": waver()})
    assert [(recording.rate, recording.reading.up) for recording in lab.values()] == [(50, "+z"), (60, "-z")]


def test_older_settings_open_unchanged_and_are_saved_in_format_3(tmp_path, stored_run):
    (tmp_path / FILE_NAME).write_bytes(stored_run.with_name("format-1-import.json").read_bytes())
    types = {".npy": TypeSettings("mm", "+y", 60, False, "kinect-v2"), ".csv": TypeSettings(joints=("a", "b", "c"))}
    assert load_settings(tmp_path) == ImportSettings("{subject}/{action}_*", types)
    (tmp_path / FILE_NAME).write_text('{"format": 2, "types": {".c3d": {"roles": {"left_hip": "M1"}, "level": false}}}')
    settings = load_settings(tmp_path)
    assert settings == ImportSettings(types={".c3d": TypeSettings(roles={"left_hip": "M1"}, level=False)})
    save_settings(tmp_path, settings)
    assert json.loads((tmp_path / FILE_NAME).read_text())["format"] == 3 and load_settings(tmp_path) == settings


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"format": 4}, "newer poseda"),
        ({"types": {".npy": {"unit": "mm"}}}, "unknown field `unit`"),
        ({"types": {".npy": {"rate": "fast"}}}, "rate"),
        ({"types": {".npy": {"roles": {"tail": "M1"}}}}, "a role is 'tail'"),
        ([], "Expected `object`"),
    ],
)
def test_bad_settings_name_the_file_and_cause(tmp_path, content, cause):
    (tmp_path / FILE_NAME).write_text(json.dumps(content))
    with pytest.raises(DataError, match=f"{FILE_NAME}: .*{cause}"):
        load_settings(tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"positions": walker() * [1, 0, 1]}, "never varies"),
        ({"positions": walker()[0]}, "shape"),
        ({"positions": walker()[:0]}, "fewer than two"),
        ({"positions": [[[1, 2, 3]], []]}, "differ in length"),
        ({"positions": walker() * np.nan}, "fewer than two"),
        ({"rate": 0}, "rate must be"),
        ({"rate": None}, "its rate is None"),
        ({"joints": "smpl"}, "12 joints, but 24"),
        ({"joints": "robot"}, "use one of"),
        ({"joints": ["a"] * 12}, "used twice"),
        ({"joints": range(12)}, "list of names"),
        ({"units": "feet"}, "units is 'feet'"),
        ({"up": "up"}, "up is 'up'"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(change, cause):
    with pytest.raises(DataError, match=cause):
        from_array(**{"positions": walker(), "rate": RATE, **change})


def test_the_callers_array_is_not_changed():
    positions = (walker() @ Y_UP).astype(np.float32)
    positions[5, 2] = np.nan
    before = positions.copy()
    from_array(positions, RATE, LIMB_ROLES)
    assert np.array_equal(positions, before, equal_nan=True)


def rower():
    """On a seat, with the legs stretched out in front."""
    body = person(speed=0, stride=0, lean=-0.3)
    for side in ("left", "right"):
        body[f"{side}_knee"] = body[f"{side}_hip"] + [0.42, 0, 0.05]
        body[f"{side}_ankle"] = body[f"{side}_knee"] + [0.41, 0, -0.1]
    return stacked(body) - [0, 0, body["left_ankle"][:, 2].mean() - 0.3]


@pytest.mark.parametrize("axes", [np.eye(3), Y_UP], ids=["z up", "y up"])
def test_a_seated_athlete_over_a_floor_at_zero_stays_seated(axes):
    assert same_heights(from_array(rower() @ axes, RATE, LIMB_ROLES), rower())


def test_unknown_markers_that_crowd_at_the_feet_stand_on_a_floor_at_zero():
    feet = {part: "{s}" + str(index) for index, part in enumerate("asis knee ankle_out ankle_in heel midfoot".split())}
    markers = stacked(with_markers(person(speed=0, stride=0), feet))
    markers[:, 2:6] += 0.03 * np.abs(np.sin(np.arange(len(markers)) / 9))[:, None, None] * [0, 0, 1]
    markers[:, 8:] += 0.03 * np.abs(np.sin(np.arange(len(markers)) / 9))[:, None, None] * [0, 0, 1]
    assert from_array(1000 * markers, RATE, [f"M{joint}" for joint in range(12)], "mm").reading.up == "+z"


def test_raised_arms_alone_are_not_hung_under_the_floor():
    arms = waver()[:, [0, 1, 2, 6, 7, 8]] * [1, 1, -1] + [0, 0, 2.9]
    assert from_array(arms, RATE, LIMB_ROLES[:3] + LIMB_ROLES[6:9]).reading.up == "+z"


def test_kept_proposals_outlast_new_files_and_renaming_but_not_a_correction(tmp_path):
    def ups():
        recordings = import_files(sorted(tmp_path.glob("*.npz"))).recordings
        return {path.stem: recording.reading.up for path, (recording,) in recordings.items()}

    wave = save(tmp_path / "wave.npz", waver() @ Y_UP + 3)
    keep_proposals(tmp_path, [wave])
    for take in range(3):
        save(tmp_path / f"take{take}.npz", walker(speed=1 + take) + 3)
    wave.rename(tmp_path / "hello.npz")
    assert (ups()["hello"], ups()["take0"]) == ("+y", "+z")
    save_settings(tmp_path, ImportSettings(types={".npz": TypeSettings(up="-y")}))
    assert ups()["hello"] == "-y"
    (tmp_path / FILE_NAME).unlink()
    (tmp_path / KEPT_FILE_NAME).unlink()
    assert ups()["hello"] == "+z"


def test_a_kept_preset_outlasts_files_that_it_does_not_fit(small, tmp_path):
    positions = small.recordings[0].positions[:, H36M_TO_17]
    first = save(tmp_path / "a.npz", positions, names=None)
    others = [save(tmp_path / f"{seed}.npz", np.roll(positions, seed, axis=1), names=None) for seed in (3, 5)]
    assert not import_files([first, *others]).recordings[first][0].skeleton.is_named
    keep_proposals(tmp_path, [first])
    assert import_files([first, *others]).recordings[first][0].skeleton == H36M_17


def with_legs_stretched(positions):
    seated = positions.copy()
    for hip in (3, 9):
        seated[:, hip + 1 : hip + 3] = seated[:, hip, None] + [[0.43, 0, -0.01], [0.85, 0, -0.03]]
    return seated - [0, 0, seated[..., 2].min() - 0.3]


@pytest.mark.parametrize("up", ["+z", "+y"])
@pytest.mark.parametrize(
    ("positions", "joints", "is_named"),
    [
        (lying(waver()), range(12), True),
        (lying(waver()), [3, 4, 5, 9, 10, 11], True),
        (lying(waver(), "x") + np.array([0, 0, 0.5]), range(12), True),
        (with_legs_stretched(waver()), range(12), False),
        (with_legs_stretched(waver()), [3, 4, 5, 9, 10, 11], True),
        (waver(), [0, 1, 2, 3, 6, 7, 8, 9], False),
    ],
    ids=["lying", "lying legs", "on a bed", "unnamed rower", "rower's legs", "unnamed upper body"],
)
def test_one_file_of_somebody_who_is_not_upright_over_a_floor_at_zero(positions, joints, is_named, up):
    placed = (positions + np.array([3, 3, 0]))[:, list(joints)] @ (Y_UP if up == "+y" else np.eye(3))
    names = [LIMB_ROLES[joint] if is_named else f"M{joint}" for joint in joints]
    assert from_array(placed, RATE, names).reading.up == up
