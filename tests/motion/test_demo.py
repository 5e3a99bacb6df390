from itertools import pairwise

import numpy as np
import pytest

from poseda.core.timeline import OTHER
from poseda.io.demo import SUBJECTS, UNCUT_SUBJECTS, demo_lab


def test_the_actors_that_stored_runs_point_at_keep_their_motion():
    first, *_, last = demo_lab().of(*SUBJECTS)
    sums = [take.positions[200, 19].sum() for take in (first, last)]
    assert sums == pytest.approx([-4.215087, 2.026025], abs=1e-5)


def test_uncut_actors_do_every_action_and_are_labelled_throughout():
    demo = demo_lab()
    shifts = demo.of(*UNCUT_SUBJECTS)
    assert [shift.name for shift in shifts] == ["U1/shift_1", "U1/shift_2", "U2/shift_1", "U2/shift_2"]
    for shift in shifts:
        assert 75 < shift.seconds < 90 and list(shift.actions) == demo.actions and OTHER in shift.actions
        bouts = shift.labels.bouts
        assert (bouts[0].start, bouts[-1].end) == (0, shift.seconds)
        assert all(one.end == other.start and one.action != other.action for one, other in pairwise(bouts))
        assert all(3 <= (end - start) / shift.rate <= 10 for start, end, action in shift.segments if action != OTHER)


def test_uncut_actors_never_jump_and_stay_in_place_when_idle():
    def sharpest(recordings):
        return max(np.abs(np.diff(recording.positions, 2, axis=0)).max() for recording in recordings)

    shifts = demo_lab().of(*UNCUT_SUBJECTS)
    assert sharpest(shifts) < sharpest(demo_lab().of(*SUBJECTS))
    for shift in shifts:
        for start, end, action in shift.segments:
            if action == OTHER:
                idle = shift.positions[start + 10 : end - 10]
                assert np.ptp(idle[:, 0], axis=0).max() < 0.02 < np.ptp(idle, axis=0).max()
