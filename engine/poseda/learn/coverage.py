"""Whether the time between a recording's labels is `other`, or was never looked at."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from poseda.analysis.motion_map import facing_poses
from poseda.core.recording import OTHER, Recording, Segment, mask_of, runs_of
from poseda.core.roles import LIMB_ROLES
from poseda.core.text import counted

# A recording is fully labelled if the moments most like a labelled bout have a label this far above chance.
# Less is enough for a target whose sources have taught `other`.
_LEAST_LEAD, _LEAST_LEAD_IF_EXPECTED = 0.45, 0.2
# Unlabelled time under this share is slack between neighbouring labels.
_SLACK = 0.03
# Time before the first label or after the last was looked at if it is no longer than this many of the longest pause,
_EDGE_PAUSES = 2.0
# or than this share of the recording.
_EDGE_SHARE = 1 / 3
_PROBE_SECONDS, _PROBE_SAMPLES = 3.0, 7
_TICK_RATE = 10.0
_SPEED_TICKS, _SPEED_WEIGHT, _TRAVEL_WEIGHT = 7, 3.0, 10.0
_MOST_PROBES = 200


def with_other(
    recordings: Sequence[Recording], choice: str, who: str, expected: bool = False
) -> tuple[list[Recording], list[str]]:
    """The recordings with `other` between their labels where that is what the time means, and a note of it."""
    pauses = {index: found for index, item in enumerate(recordings) if (found := _pauses(item, choice == "other"))}
    if not pauses:
        return list(recordings), []
    full = set(pauses) if choice == "other" else set()
    if choice == "auto":
        full = _fully_labelled(recordings, pauses, _LEAST_LEAD_IF_EXPECTED if expected else _LEAST_LEAD)
    filled = list(recordings)
    for index in full:
        segments = (*recordings[index].segments, *(Segment(start, end, OTHER) for start, end in pauses[index]))
        filled[index] = replace(recordings[index], segments=tuple(sorted(segments)))
    notes = []
    if full:
        notes.append(
            f"In {counted(len(full), who + ' recording')}, time between labels counts as {OTHER}. "
            "If nobody looked at it, set unlabelled_time to unknown."
        )
    if sparse := len(pauses) - len(full):
        notes.append(
            f"In {counted(sparse, who + ' recording')}, time between labels counts as not looked at. "
            f"If none of the actions is done in it, set unlabelled_time to {OTHER}."
        )
    return filled, notes


def _pauses(recording: Recording, everywhere: bool) -> list[tuple[int, int]]:
    """The unlabelled spans that a labeller would have seen."""
    if not recording.segments:
        return []
    spans = runs_of(~mask_of(recording.segments, len(recording)))
    if everywhere:
        return spans
    inner = [end - start for start, end in spans if start > 0 and end < len(recording)]
    # Whoever labels `other` themselves has said what the rest is not.
    if sum(inner) <= _SLACK * len(recording) or OTHER in recording.actions:
        return []
    longest = max(_EDGE_PAUSES * max(inner), _EDGE_SHARE * len(recording))
    return [(start, end) for start, end in spans if end - start <= longest]


def _fully_labelled(
    recordings: Sequence[Recording], pauses: dict[int, list[tuple[int, int]]], least: float
) -> set[int]:
    """Sparse labels leave out repeats of the labelled actions, so look at where those repeats lie."""
    traces = {index: _trace(recordings[index]) for index in pauses}
    probes = [
        _Probe.of(index, bout, recordings[index], traces[index])
        for index in traces
        for bout in recordings[index].segments
    ]
    leads = {index: _lead(index, recordings[index], own, traces[index], probes) for index, own in pauses.items()}
    pooled = np.average([lead for lead, _ in leads.values()], weights=[error**-2 for _, error in leads.values()])
    # One labeller works one way, so a recording follows the rest unless it clearly differs.
    return {
        index for index, (lead, error) in leads.items() if (lead if abs(lead - least) > 2 * error else pooled) >= least
    }


class _Probe(NamedTuple):
    """The course of the body's shape through one labelled bout."""

    recording: int
    bout: Segment
    offsets: np.ndarray  # ticks from its middle
    shapes: np.ndarray

    @classmethod
    def of(cls, index: int, bout: Segment, recording: Recording, trace: np.ndarray) -> "_Probe":
        ticks_per_frame = _TICK_RATE / recording.rate
        half = min((bout.end - bout.start) * ticks_per_frame, _PROBE_SECONDS * _TICK_RATE) / 2
        offsets = np.rint(np.linspace(-half, half, _PROBE_SAMPLES)).astype(int)
        middle = round((bout.start + bout.end) / 2 * ticks_per_frame)
        return cls(index, bout, offsets, trace[(middle + offsets).clip(0, len(trace) - 1)])

    def distances(self, trace: np.ndarray) -> np.ndarray:
        """To the course around each tick of a trace."""
        squares = (
            np.square(trace).sum(axis=1, keepdims=True) - 2 * trace @ self.shapes.T + np.square(self.shapes).sum(axis=1)
        )
        ticks = (np.arange(len(trace))[:, None] + self.offsets).clip(0, len(trace) - 1)
        return np.take_along_axis(squares, ticks, axis=0).sum(axis=1)


def _lead(
    index: int, recording: Recording, pauses: list[tuple[int, int]], trace: np.ndarray, probes: list[_Probe]
) -> tuple[float, float]:
    """How often the probes' best matches in a recording are labelled (0 by chance, 1 always), with standard error."""
    frames = np.minimum((np.arange(len(trace)) * recording.rate / _TICK_RATE).astype(int), len(recording) - 1)
    labelled = mask_of(recording.segments, len(recording))[frames]
    seen = (labelled | mask_of(pauses, len(recording))[frames]) & recording.tracked[frames]
    probes = [probe for probe in probes if probe.shapes.shape[1] == trace.shape[1]]
    # A recording's own bouts serve only if no other recording has its actions.
    if any(probe.recording != index and probe.bout.action in recording.actions for probe in probes):
        probes = [probe for probe in probes if probe.recording != index]
    found = []
    for probe in probes[:: len(probes) // _MOST_PROBES + 1]:
        itself = (probe.recording == index) & (probe.bout.start <= frames) & (frames < probe.bout.end)
        distances = np.where(seen & ~itself, probe.distances(trace), np.inf)
        found.append((labelled[distances.argmin()], probe.bout.action in recording.actions, distances.min()))
    hit, is_own_action, distance = map(np.array, zip(*found, strict=True))
    if not is_own_action.any() or labelled[seen].all():
        return 0.0, 1.0
    # An action with no label here may not have been done at all, so only a close match of it counts: twice, since
    # only half of the true matches are that close.
    weights = np.where(is_own_action, 1, 2 * (distance < np.median(distance[is_own_action])))
    chance = labelled[seen].mean()
    error = 0.5 / (1 - chance) / len(recording.segments) ** 0.5
    return float((np.average(hit, weights=weights) - chance) / (1 - chance)), float(error)


def _trace(recording: Recording) -> np.ndarray:
    """The pose at each tick, less the person's usual one; how fast it changes; and how fast the body travels."""
    joints = recording.skeleton.joints_of(*LIMB_ROLES) or list(recording.skeleton.inputs)
    frames = np.arange(0, len(recording), recording.rate / _TICK_RATE).astype(int)
    poses, centres = (uniform_filter1d(own[0], 3, axis=0) for own in facing_poses(recording, joints, frames[None]))
    poses = poses.reshape(len(frames), -1)
    speeds = np.abs(np.diff(poses, axis=0, prepend=poses[:1]))
    travel = np.linalg.norm(np.diff(centres, axis=0, prepend=centres[:1]), axis=2)
    moving = uniform_filter1d(np.column_stack([_SPEED_WEIGHT * speeds, _TRAVEL_WEIGHT * travel]), _SPEED_TICKS, axis=0)
    trace = np.column_stack([poses - np.median(poses, axis=0), moving])
    # The root keeps one badly tracked joint from deciding a match.
    return np.sign(trace) * np.sqrt(np.abs(trace))
