"""The gap between people: who differs, in which actions, and how. No distance here reads a label of the target.

benchmarks/gap.py measures how well the distances predict where a model fails.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from poseda.analysis.motion_map import facing_poses, map_motion
from poseda.core.poses import Space
from poseda.core.recording import Recording
from poseda.core.roles import LIMB_ROLES, SIDES
from poseda.core.spelling import natural_key
from poseda.core.timeline import Interval
from poseda.errors import DataError

_MOST_WINDOWS = 10_000
# A person may do an action less than the sources do, so it is judged on this part of the sources' share.
_ASSUMED_SHARE = 0.5
_FEWEST_WINDOWS = 3
_POSE_SAMPLES = 2000
_STEP_SECONDS = 0.1
_FLAT = 1e-3
_BONES = (
    *((f"{side}_{upper}", f"{side}_{lower}") for side in SIDES for upper, lower in (
        ("shoulder", "elbow"), ("elbow", "wrist"), ("shoulder", "hip"), ("hip", "knee"), ("knee", "ankle"),
    )),
    ("left_shoulder", "right_shoulder"),
    ("left_hip", "right_hip"),
)  # fmt: skip

# A recording, and the bouts of one action in it.
Performance = tuple[Recording, Sequence[Interval]]


@dataclass(frozen=True, eq=False)
class PeopleGap:
    """How far each person's motion is from each other's, as `people_gap` gives it.

    Attributes:
        nearest: For each person, (their windows, people): the distance to each person's most similar window.
    """

    people: tuple[str, ...]
    nearest: tuple[np.ndarray, ...]

    @property
    def distances(self) -> np.ndarray:
        """(targets, sources). It is not symmetric: a varied person covers a steady one better than the reverse."""
        return np.array([windows.mean(axis=0) for windows in self.nearest])

    def distance(self, target: str, sources: Sequence[str]) -> float | None:
        """From several sources together. None if there are none to measure from."""
        columns = [self.people.index(name) for name in sources if name in self.people and name != target]
        if not columns or target not in self.people:
            return None
        return float(self.nearest[self.people.index(target)][:, columns].min(axis=1).mean())


def people_gap(recordings: Sequence[Recording], check_cancelled: Callable[[], None] = lambda: None) -> PeopleGap:
    """How far a second of one person's motion is, on average, from the most similar second of another's.

    It needs neither labels nor a model. Place, heading and body size do not count.

    Example:
        gap = people_gap(poseda.load("demo").recordings)
        gap.distance("S9", ["S1", "S5"])
    """
    motion = map_motion(recordings, _MOST_WINDOWS, check_cancelled)
    person_of = np.array([recording.subject for recording in recordings])[motion.recording]
    people = tuple(sorted(set(person_of.tolist()), key=natural_key))
    features = [motion.features[person_of == person] for person in people]
    nearest = []
    for target in features:
        check_cancelled()
        nearest.append(np.column_stack([_distances(target, source).min(axis=1) for source in features]))
    return PeopleGap(people, tuple(nearest))


def action_distances(sources: np.ndarray, actions: Sequence[str], target: np.ndarray) -> dict[str, float]:
    """How far the target is from the sources in each action, as one model sees them.

    A window's distance from the centre of an action's source windows is divided by its distance from the nearest
    other action's centre. The result is the mean of that over the target's windows that fit the action best. At 0 they
    lie on the sources'; at 1 even these are as near to another action. Being a ratio, it can be compared between
    models. An action that the target never does is far too.

    Args:
        sources: (windows, features) embeddings of labelled windows.
        actions: Each of those windows' action.
        target: (windows, features) embeddings by the same model.

    Returns:
        The distances by action; empty unless there are two actions and a target.
    """
    names, action_of, counts = np.unique(np.asarray(actions), return_inverse=True, return_counts=True)
    if len(names) < 2 or not len(target):
        return {}
    middle = sources.mean(axis=0, dtype=np.float32)
    directions = _unit(sources - middle)
    centres = _unit(np.array([directions[action_of == index].mean(axis=0) for index in range(len(names))]))
    apart = _distances(_unit(target - middle), centres)
    found = {}
    for index, name in enumerate(names.tolist()):
        ratios = apart[:, index] / (np.delete(apart, index, axis=1).min(axis=1) + 1e-6)
        best = max(_FEWEST_WINDOWS, round(_ASSUMED_SHARE * len(target) * counts[index] / len(sources)))
        found[name] = float(np.sort(ratios)[:best].mean())
    return found


class Manner(NamedTuple):
    """How some people do one action, on a body of the sources' size.

    Attributes:
        pose: (joints, 3) median places about the hips: +X is the person's left, +Y their back, and +Z up. A joint that
            was mostly out of view is NaN.
        tempo: Cycles a second: the frequency of a sine wave with the joints' speed and range.
        range: How far the joints usually are from their mean places.
    """

    pose: np.ndarray
    tempo: float
    range: float


@dataclass(frozen=True, eq=False)
class MannerGap:
    """The target's way of doing an action beside the sources', as `manner_gap` gives it. Lengths are in `unit`."""

    joints: tuple[str, ...]
    bones: tuple[tuple[int, int], ...]
    sources: Manner
    target: Manner
    unit: str

    def most_different(self, count: int = 3) -> list[tuple[int, float]]:
        """The joints whose usual places differ most, each with that distance."""
        offsets = np.linalg.norm(self.target.pose - self.sources.pose, axis=1)
        order = [joint for joint in np.argsort(-offsets).tolist() if not np.isnan(offsets[joint])]
        return [(joint, float(offsets[joint])) for joint in order[:count]]

    @property
    def views(self) -> dict[str, np.ndarray]:
        """(sources and target, joints, across and up) from the "front" and, if the poses have depth, the "side"."""
        left, back, up = np.moveaxis(np.stack([self.sources.pose, self.target.pose]), -1, 0)
        views = {"front": np.stack([left, up], axis=-1)}
        if np.nanmax(np.abs(back)) > _FLAT:
            views["side"] = np.stack([-back, up], axis=-1)
        return views

    @property
    def findings(self) -> dict[str, list[str]]:
        """How the target differs, in lines under their headings."""
        joints = [f"{self.joints[joint]}, {offset:.0f} {self.unit}" for joint, offset in self.most_different()]
        findings = {"Differs most": joints}
        if self.sources.tempo and self.sources.range:
            findings["Against the sources"] = [
                f"{self.target.tempo / self.sources.tempo:.2f}× the tempo",
                f"{self.target.range / self.sources.range:.2f}× the range",
            ]
        return findings


def manner_gap(sources: Sequence[Performance], target: Sequence[Performance]) -> MannerGap:
    """Compare the typical pose, tempo and range of one action. Both sides need at least one bout of it.

    Raises:
        DataError: The skeletons differ and their joints have no known names, or no bout was tracked.
    """
    skeletons = [recording.skeleton for recording, _ in (*sources, *target)]
    roles = tuple(role for role in (*LIMB_ROLES, "head") if all(role in item.roles for item in skeletons))
    bones = tuple((roles.index(one), roles.index(other)) for one, other in _BONES if {one, other} <= set(roles))
    names = tuple(role.replace("_", " ") for role in roles)
    if not bones:
        if len(set(skeletons)) > 1:
            raise DataError("These recordings have different skeletons, and too few joints with known names.")
        roles, names, bones = (), skeletons[0].names, tuple(skeletons[0].bones)
    is_metric = all(recording.poses.space == Space.METRES for recording, _ in sources)
    size = np.median([_size(_sample(recording)[:, _joints(recording, roles)], bones) for recording, _ in sources])
    size *= 100 if is_metric else 1
    manners = [_manner(side, roles, bones, float(size)) for side in (sources, target)]
    return MannerGap(names, bones, manners[0], manners[1], "cm" if is_metric else "pixels")


def _manner(
    performances: Sequence[Performance], roles: Sequence[str], bones: Sequence[tuple[int, int]], size: float
) -> Manner:
    seconds = sum(bout.seconds for _, bouts in performances for bout in bouts)
    hips = [place for place, role in enumerate(roles) if role.endswith("hip")]
    poses, deviations, velocities = [], [], []
    for recording, bouts in performances:
        step = max(1, round(_STEP_SECONDS * recording.rate))
        inside = recording.frame_mask(bouts) & recording.tracked
        starts = np.flatnonzero(inside[:-step] & inside[step:])
        if not len(starts):
            continue
        wanted = 2 + round(_POSE_SAMPLES * len(starts) / recording.rate / seconds)
        # Drawn at random, as even spacing could keep step with the movement.
        starts = np.sort(np.random.default_rng(0).permutation(starts)[:wanted])
        joints = _joints(recording, roles)
        pairs, _ = facing_poses(recording, joints, np.column_stack([starts, starts + step]))
        if pairs.shape[-1] == 2:
            pairs = np.insert(pairs, 1, 0, axis=-1)
        if hips:
            pairs = pairs - pairs[:, :, hips].mean(axis=2, keepdims=True)
        pairs = pairs * size / _size(pairs[:, 0], bones)
        pairs[:, :, recording.poses.missing[starts][:, joints].mean(axis=0) > 0.5] = np.nan
        poses.append(pairs[:, 0])
        deviations.append(pairs[:, 0] - pairs[:, 0].mean(axis=0))
        velocities.append((pairs[:, 1] - pairs[:, 0]) * recording.rate / step)
    if not poses:
        raise DataError("Too little of this action was tracked to show it.")
    pose = np.ma.median(np.ma.masked_invalid(np.concatenate(poses)), axis=0).filled(np.nan)
    spread, speed = (np.sqrt(3 * np.nanmean(np.concatenate(parts) ** 2)) for parts in (deviations, velocities))
    return Manner(pose, float(speed / (2 * np.pi * spread + 1e-9)), float(spread))


def _joints(recording: Recording, roles: Sequence[str]) -> list[int]:
    return recording.skeleton.joints_of(*roles) if roles else list(range(len(recording.skeleton)))


def _sample(recording: Recording) -> np.ndarray:
    return recording.positions[:: len(recording) // 50 + 1]


def _size(poses: np.ndarray, bones: Sequence[tuple[int, int]]) -> float:
    """The bones' summed length in (frames, joints, 3)."""
    one, other = np.array(bones).T
    return float(np.median(np.linalg.norm(poses[:, one] - poses[:, other], axis=-1).sum(axis=1))) + 1e-9


def _distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    squared = np.square(points).sum(axis=1)[:, None] + np.square(others).sum(axis=1) - 2 * points @ others.T
    return np.sqrt(squared.clip(0))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)
