from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from poseda.analysis.motion_map import map_motion
from poseda.core.skeleton import Skeleton, numbered_names


@pytest.mark.parametrize("named", [True, False])
def test_place_heading_and_size_do_not_count(small, named):
    one = small.recordings[0]
    if not named:
        one = one.with_poses(skeleton=Skeleton(numbered_names(len(one.skeleton)), one.skeleton.parents))
    turn = Rotation.from_euler("z", 70, degrees=True).as_matrix()
    found = map_motion(
        [one, replace(one.with_poses(positions=1.3 * one.positions @ turn.T + (4, -2, 0)), name="other")]
    )
    assert np.allclose(found.features[found.recording == 0], found.features[found.recording == 1], atol=2e-3)


def test_a_windows_nearest_in_another_person_shows_the_same_action(small):
    found = map_motion(small.recordings)
    actions = np.array([recording.actions[0] for recording in small.recordings])[found.recording]
    subjects = np.array([recording.subject for recording in small.recordings])[found.recording]
    ranked = [found.most_like(row, len(found)) for row in range(len(found))]
    nearest = [order[subjects[order] != subjects[row]][0] for row, order in enumerate(ranked)]
    assert (actions[nearest] == actions).mean() > 0.8


def test_windows_tile_the_tracked_time_and_long_data_is_sampled(small):
    gapped = small.recordings[0].with_poses(gaps=((100, 150),))
    found = map_motion([gapped])
    assert found.spans(np.arange(14)) == {gapped.name: [(start, start + 1) for start in (*range(4), *range(6, 16))]}
    assert len(found) == 14
    sample = map_motion([gapped], most=5)
    assert (len(sample), sample.total) == (5, 14)
