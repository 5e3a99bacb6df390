import tarfile

import numpy as np
import pytest
from scipy.interpolate import make_interp_spline
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, filtfilt
from scipy.spatial.transform import Rotation

from poseda.core.roles import LIMB_ROLES
from poseda.core.skeleton import Skeleton, numbered_names
from poseda.errors import RunError
from poseda.io.demo import demo_lab
from poseda.io.lab.load import load_lab
from poseda.prepare.copies import Overlap, copy_notes, find_overlaps, seen_frames, seen_frames_of_each, sketch
from tests.support import with_motion


def take(name):
    return next(recording for recording in demo_lab().recordings if recording.name == name)


def changed(recording, positions, **changes):
    return with_motion(recording, positions, **{"name": "copy", **changes})


def jittered(recording, metres=0.005, seed=0):
    noise = np.random.default_rng(seed).normal(0, metres, recording.positions.shape)
    return changed(recording, recording.positions + noise)


def resampled(recording, rate):
    frames = np.arange(0, len(recording) - 1, recording.rate / rate)
    return changed(recording, make_interp_spline(range(len(recording)), recording.positions, 1)(frames), rate=rate)


def with_joints(recording, joints, names):
    skeleton = Skeleton(tuple(names), (-1, *[0] * (len(names) - 1)))
    return changed(recording, recording.positions[:, joints], skeleton=skeleton)


def with_roles(recording, roles):
    return with_joints(recording, recording.skeleton.joints_of(*roles), roles)


ALTERATIONS = {
    "butterworth": lambda r: changed(r, filtfilt(*butter(2, 6, fs=r.rate), r.positions, axis=0)),
    "moving average": lambda r: changed(r, uniform_filter1d(r.positions, 5, axis=0)),
    "rounded": lambda r: changed(r, r.positions.round(2)),
    "jittered": jittered,
    "turned, in inches": lambda r: changed(r, 39.37 * r.positions @ Rotation.from_rotvec([1, 2, 3]).as_matrix() + 5),
    "a little larger": lambda r: changed(r, 1.05 * r.positions),
    "resampled": lambda r: resampled(r, 60.0),
    "given the wrong rate": lambda r: changed(r, r.positions + 1, rate=60.0),
    "limbs in another order": lambda r: with_roles(r, LIMB_ROLES[::-1]),
}
FEWER_NAMES = {
    "arms alone": lambda r: with_roles(r, LIMB_ROLES[:3] + LIMB_ROLES[6:9]),
    "legs alone": lambda r: with_roles(r, LIMB_ROLES[3:6] + LIMB_ROLES[9:]),
    "unnamed in another order": lambda r: with_joints(r, list(range(31, -1, -1)), numbered_names(32)),
}


@pytest.mark.parametrize("alteration", [*ALTERATIONS, *FEWER_NAMES])
def test_an_altered_copy_is_found_and_the_second_take_is_not(alteration):
    original = take("S1/walking_1")
    copy = (ALTERATIONS | FEWER_NAMES)[alteration](original)
    assert find_overlaps([original, take("S1/walking_2"), copy]) == [Overlap(0, (0, 400), 2, (0, len(copy)))]


@pytest.mark.parametrize("start", [37, 38, 39, 40, 41])
def test_a_short_clip_is_placed_to_the_frame(start):
    whole = take("S5/lifting_1")
    clip = jittered(changed(whole, whole.positions[start : start + 50]), 0.001)
    (overlap,) = find_overlaps([clip, whole])
    assert overlap[:3] == (0, (0, 50), 1)
    assert overlap.second_frames == pytest.approx((start, start + 50), abs=1)


def test_each_shared_stretch_of_a_pair_is_found():
    one, filler = take("S1/squatting_1"), take("S1/waving_1").positions
    parts = [filler[:103], one.positions[250:350], filler[103:200], one.positions[50:170], filler[200:]]
    found = [(*item.first_frames, *item.second_frames) for item in find_overlaps([one, changed(one, np.vstack(parts))])]
    assert np.array(found) == pytest.approx(np.array([(50, 170, 300, 420), (250, 350, 103, 203)]), abs=8)


def test_the_demo_has_no_copies():
    assert copy_notes(demo_lab().recordings) == []


def test_two_sizes_of_body_moving_in_step_are_two_people():
    walk = take("S1/walking_1")
    assert find_overlaps([jittered(walk), jittered(changed(walk, 0.95 * walk.positions), seed=1)]) == []


def test_stillness_is_a_copy_only_if_it_is_exact():
    walk = take("S1/walking_1")
    still = changed(walk, walk.positions[[0] * 200])
    recordings = [still, jittered(still), jittered(still, seed=1), changed(still, still.positions[:150]), still]
    assert find_overlaps(recordings) == [Overlap(0, (0, 200), 4, (0, 200))]
    assert seen_frames_of_each(sketch([still]), recordings[:2]) == [[(0, 200)], []]


def test_every_twin_shares_what_one_of_them_shares():
    walk = take("S1/walking_1")
    pairs = [(item.first, item.second) for item in find_overlaps([walk, jittered(walk), walk])]
    assert pairs == [(0, 1), (0, 2), (1, 2)]


def test_nothing_and_next_to_nothing_have_no_overlaps():
    walk = take("S1/walking_1")
    tiny = [changed(walk, walk.positions[:frames]) for frames in (1, 2, 12)]
    assert find_overlaps([]) == find_overlaps(tiny) == find_overlaps([changed(walk, 0 * walk.positions), walk]) == []
    assert seen_frames(sketch([]), walk) == seen_frames(sketch(tiny), walk) == []


def test_notes_are_few_and_begin_with_a_copy_under_another_person():
    walk = take("S1/walking_1")
    misfiled = changed(walk, walk.positions[100:300], subject="S5", name="clip")
    notes = copy_notes([walk, *(jittered(walk, seed=seed) for seed in range(3)), misfiled])
    assert notes[0] == "clip is a copy of part of S1/walking_1, yet one is filed under S1 and the other under S5."
    assert len(notes) == 4 and notes[-1].startswith("In all, 10 pairs")


@pytest.mark.parametrize("alteration", ALTERATIONS)
def test_joined_sketches_know_an_altered_copy(alteration):
    joined = np.concatenate([sketch([take("S1/walking_1")]), sketch([take("S5/waving_1"), take("S6/lifting_1")])])
    for name in ("S1/walking_1", "S6/lifting_1"):
        copy = ALTERATIONS[alteration](take(name))
        assert seen_frames(joined, copy) == [(0, len(copy))]
    assert seen_frames(joined, ALTERATIONS[alteration](take("S1/walking_2"))) == []


def test_a_sketch_finds_its_clip_in_a_longer_recording():
    whole = take("S1/jogging_1")
    clip = sketch([changed(whole, whole.positions[101:222])])
    assert seen_frames(clip, whole) == [pytest.approx((101, 222), abs=3)]
    with pytest.raises(RunError, match="damaged"):
        seen_frames(clip[:-5], whole)


def test_real_kinect_recordings_match_their_filtered_clips_and_nothing_else(packed, tmp_path):
    with tarfile.open(packed / "uncut.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    real = load_lab(next(tmp_path.rglob("utkinect"))).recordings
    smooth = [ALTERATIONS["butterworth"](recording) for recording in real]
    clips = [changed(recording, recording.positions[200:500]) for recording in smooth]
    found = find_overlaps([*real, *clips])
    assert [(item.first, item.second) for item in found] == [(index, index + 20) for index in range(20)]
    assert all(item.first_frames == pytest.approx((200, 500), abs=3) for item in found)
