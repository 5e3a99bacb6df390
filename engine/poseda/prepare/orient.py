"""Propose how 3D motion comes to metres, Z up and a level floor, asking the body where the file is silent."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import numpy as np

from poseda.core.frames import spread
from poseda.core.joint_names import Place
from poseda.core.kinematics import stand_up
from poseda.core.poses import Poses
from poseda.core.presets import MEDIAPIPE
from poseda.core.reading import METRES_PER_UNIT, Orientation, Reading, Vector, axes_matrix, axis_vector, nearest_axis
from poseda.core.roles import LIMB_ROLES, SIDES
from poseda.core.skeleton import Skeleton
from poseda.prepare.capture import FileCapture
from poseda.prepare.naming import LIMB_METRES

_SAMPLE_FRAMES = 240
_SIZING_FRAMES = 20
_FEWEST_POSES = 10
_VERTICAL = np.array([0.0, 0.0, 1.0])

# Size. Shoulder heights in metres: an adult's, those that could be a person's, and those at which a header is believed.
_SHOULDER_HEIGHT = 1.4
_SIZE_QUANTILE = 0.9
_HUMAN = (0.5, 2.8)
_CONCEIVABLE = (0.2, 7.0)

# Handedness. In metres of `Posture.forwardness`: enough to mirror a file, and to overrule what a model remembers.
_BACKWARDS = 0.04
_CLEARLY = 0.2

# The up axis. Lines that point up in an upright person, best first.
_UPWARD = (
    ("ankle", "shoulder"),
    ("hip", "shoulder"),
    ("pelvis", "shoulder"),
    ("hip", "neck"),
    ("ankle", "hip"),
    ("knee", "hip"),
    ("ankle", "knee"),
    ("elbow", "head"),
    ("elbow", "shoulder"),
)
# In metres: how far each foot of a walker passes in front of and behind the feet's usual place.
_STEP = 0.1
# A walker's trunk is this near to the line of the legs, and their feet correlate less than this.
_STOOP_DEGREES = 25
_ALTERNATING = -0.5
# In metres: no floor rises and falls by this much under somebody who lies on it, and surely not by this much.
_UNSTEADY_FLOOR = 0.3
_HEAVING_FLOOR = 0.5
_STEADIER = 1.5
_FAR_STEADIER = 3
_CENTRED_METRES = 0.02
_AT_ZERO = 0.1
# In metres above a floor at zero: the lowest marker of somebody who stands on it, and of somebody on a seat.
_STANDING_ON_ZERO = (-0.06, 0.15)
_SITTING_OVER_ZERO = (-0.06, 0.7)
# A seated person's height, as a share of their length with the legs stretched out.
_SEATED_HEIGHT = 0.6
_LAB_AXES = ("+z", "+y")
_VERTICAL_AXES = (*_LAB_AXES, "-z", "-y")
# In metres: the greatest height of half a body, and that of an upper body's lowest point over the floor.
_HALF_BODY_METRES = 1.0
_TRUNK_OVER_ZERO = (0.0, 1.3)
_CAMERA_METRES = 1.2
# In metres: the height of somebody who lies, and that of their lowest joint over the floor.
_LYING_HEIGHT = 0.5
_LYING_ON_ZERO = (0.0, 0.2)
_RECLINING_OVER_ZERO = (0.0, 0.7)
_UPWARD_WHEN_SEATED = (("hip", "shoulder"), ("pelvis", "shoulder"), ("hip", "neck"), ("ankle", "knee"))
# The cosine within which a seated person's trunk or shins are upright.
_RECLINING = 0.75
# How far above the middle, as a share of the height, the median joint must be.
_TOP_HEAVY = 0.03
# MediaPipe's Y is vertical, but its depth is a loose guess that can tilt a body past 45 degrees.
_MEDIAPIPE_LEAST_Y = 0.32
# In metres: joints of somebody on the floor are this near to its height.
_ON_FLOOR = 0.15
# Shares of a set of files.
_MOST = 0.6
_MANY = 0.25
_PERSON = re.compile(r"(p|s|sub|subj|subject|participant|person|patient|actor)[ _-]?\d+")
_WORD = re.compile(rf"(?<![a-z]){_PERSON.pattern}|[^\W_]+")

# The floor's tilt, in degrees. Where other files agree that the camera is level, one needs more to say that it is not.
_TILTED = 9.0
_TILTED_AMONG_LEVEL = 15.0
_TILTED_AMONG_TILTED = 3.0
_STEEPEST = 55.0
_FLOOR_AND_LEGS_AGREE = 15.0
_FILES_AGREE = 7.0
# In metres: the feet must cover this much ground to show its slope, and keep this near to it.
_LEAST_GROUND = 0.4
_ROUGHEST_FLOOR = 0.05
# Of the legs' full length.
_STRAIGHT = 0.85


class Sample(NamedTuple):
    """As much of a recording as it takes to orient it, in the file's units and axes."""

    skeleton: Skeleton
    poses: np.ndarray
    shoulder_heights: np.ndarray


def sample_of(poses: Poses) -> Sample:
    """From the frames in which all limbs are in view or, if those are too few, from the limbs that usually are."""
    is_used = ~poses.never_seen
    frames = np.flatnonzero(poses.tracked)
    sizing_frames = np.arange(0, len(poses), max(1, len(poses) // _SIZING_FRAMES))
    if poses.states is not None:
        is_missing = poses.missing
        is_limb = np.isin(np.arange(len(is_used)), poses.skeleton.limb_joints or np.flatnonzero(is_used))
        is_usual = is_missing[frames[spread(len(frames), _SAMPLE_FRAMES)]].mean(axis=0) < 0.5
        for joints in (is_used, is_used & (is_usual | ~is_limb)):
            whole = np.flatnonzero(poses.tracked & ~is_missing[:, joints & is_limb].any(axis=1))
            if len(whole) >= _FEWEST_POSES and (joints & is_limb).sum() > 1:
                is_used, frames = joints, whole
                break
        # A limb that was left behind by the body stretches it. The size is a high quantile, which bears a few such.
        missing_share = is_missing[sizing_frames][:, is_used & is_limb].mean(axis=1)
        if np.mean((missing_share > 0) & (missing_share < 1)) > 1 - _SIZE_QUANTILE:
            sizing_frames = frames[spread(len(frames), _SIZING_FRAMES)]
    used = np.flatnonzero(is_used).tolist()
    skeleton = poses.skeleton if is_used.all() else poses.skeleton.with_joints(used)
    sampled = poses.positions[frames[spread(len(frames), _SAMPLE_FRAMES)]].take(used, axis=1)
    return Sample(skeleton, sampled, _shoulder_heights(poses.positions[sizing_frames].take(used, axis=1), skeleton))


def likely_scale(file: FileCapture, sample: Sample) -> float | None:
    """Metres per unit: as set, stated or remembered, or what makes the body human. None if no unit does."""
    if file.settings.units:
        return METRES_PER_UNIT[file.settings.units]
    size = _size([sample])
    if stated := METRES_PER_UNIT.get(file.capture.units or ""):
        is_whole_body = bool(sample.skeleton.joints_of(*LIMB_ROLES))
        if not is_whole_body or _is_within(size * stated, _CONCEIVABLE):
            return stated
    remembered = [scale for scale, _ in Counter(reading.metres_per_unit for reading in file.like).most_common()]
    scales = [*remembered, *(METRES_PER_UNIT[name] for name in ("m", "cm", "mm"))]
    return next((scale for scale in scales if _is_within(size * scale, _HUMAN)), None)


def adult_scale(samples: Sequence[Sample]) -> float:
    """The metres per unit that give these bodies an adult's size."""
    return _SHOULDER_HEIGHT / _size(samples)


def propose_orientations(
    files: Sequence[FileCapture], postures: Sequence["Posture"], scale: float
) -> list[Orientation]:
    """For files of one type, system and settings, whose unit is `scale` metres."""
    settings = files[0].settings
    stated_up = files[0].capture.up
    like = files[0].like
    if not any(reading.lying or reading.metres_per_unit == scale for reading in like):
        # Other units mean another system, whose bodies can speak for themselves if nobody lies down.
        like = ()
    if settings.up:
        ups = [settings.up] * len(files)
    else:
        ups = _choose_up(postures, [file.path for file in files], stated_up, like)
    mirrored = dict.fromkeys(ups, bool(settings.mirrored))
    # Formats that fix their axes also fix their handedness.
    if settings.mirrored is None and stated_up is None:
        for up in mirrored:
            sharing = [posture for posture, its_up in zip(postures, ups, strict=True) if its_up == up]
            mirrored[up] = _is_mirrored(sharing, [reading for reading in like if reading.up == up])
    tilts: list[Vector | None] = [None] * len(files)
    if settings.level:
        axes = {up: axes_matrix(up, mirrored[up]) for up in mirrored}
        tilts = _find_tilts(postures, [axes[up] for up in ups], [reading for reading in like if reading.up in axes])
    return [Orientation(scale, up, mirrored[up], tilt) for up, tilt in zip(ups, tilts, strict=True)]


def _size(samples: Sequence[Sample]) -> float:
    heights = np.concatenate([sample.shoulder_heights for sample in samples[:: max(1, len(samples) // 200)]])
    return float(np.quantile(heights, _SIZE_QUANTILE)) or 1.0


def _shoulder_heights(poses: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """Measured, else judged from the limbs, else from the whole extent."""
    top, bottom = _part_joints(skeleton, "shoulder"), _part_joints(skeleton, "ankle")
    if top and bottom:
        return np.linalg.norm(poses[:, top].mean(axis=1) - poses[:, bottom].mean(axis=1), axis=1)
    heights = [
        np.linalg.norm(poses[:, bone[0]] - poses[:, bone[1]], axis=1) * _SHOULDER_HEIGHT / metres
        for side in SIDES
        for (first, second), metres in LIMB_METRES.items()
        if (bone := skeleton.joints_of(f"{side}_{first}", f"{side}_{second}"))
    ]
    return np.median(heights, axis=0) if heights else np.linalg.norm(np.ptp(poses, axis=1), axis=1)


def _is_mirrored(postures: Sequence["Posture"], like: Sequence[Reading]) -> bool:
    """In left-handed axes, knees and feet point against the forward that left and up imply."""
    measured = np.concatenate([posture.forwardness() for posture in postures[:: max(1, len(postures) // 200)]])
    forwardness = float(np.median(measured)) if len(measured) else 0.0
    enough = _BACKWARDS if any(posture.walks for posture in postures) else _CLEARLY
    if like and abs(forwardness) < enough:
        return mode(reading.mirrored for reading in like)
    return forwardness < -_BACKWARDS


def _part_joints(skeleton: Skeleton, part: str) -> list[int]:
    return [skeleton.roles[role] for role in (part, f"left_{part}", f"right_{part}") if role in skeleton.roles]


def _upward_lines(poses: np.ndarray, skeleton: Skeleton) -> dict[tuple[str, str], np.ndarray]:
    """The mean of each of `_UPWARD` that the skeleton has, best first."""
    pose = poses.mean(axis=0)
    lines = {}
    for lower, upper in _UPWARD:
        bottom, top = _part_joints(skeleton, lower), _part_joints(skeleton, upper)
        if bottom and top:
            lines[lower, upper] = pose[top].mean(axis=0) - pose[bottom].mean(axis=0)
    return lines


def _is_within(value: float, limits: tuple[float, float]) -> bool:
    low, high = limits
    return low < value < high


def _range(values: np.ndarray) -> float:
    low, high = np.quantile(values, [0.1, 0.9])
    return float(high - low)


def _unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


class Posture:
    """What one recording's body says about the axes that it was recorded in. All is in metres and those axes."""

    def __init__(self, sample: Sample, metres_per_unit: float) -> None:
        self.poses = sample.poses.astype(float) * metres_per_unit
        self.skeleton = sample.skeleton
        self.extent = np.ptp(self.poses, axis=1).mean(axis=0)
        self._lines = _upward_lines(self.poses, self.skeleton)
        self.is_known = bool(self._lines)
        # Named joints alone, which leaves out markers on boxes and chairs.
        self.body = self.poses[:, list(self.skeleton.roles.values())] if self.is_known else self.poses
        # From feet to head, or without names the extent, which has no sign.
        self.line = next(iter(self._lines.values()), self.extent)
        if self.skeleton.names == MEDIAPIPE.names and abs(_unit_rows(self.line)[1]) > _MEDIAPIPE_LEAST_Y:
            self.line = self.line * (0, 1, 0)

    @cached_property
    def axis(self) -> str:
        """The axis that would be up if the person were upright: standing, or sitting on a floor at zero."""
        return self.axis_over_zero or self._long_axis

    @cached_property
    def _long_axis(self) -> str:
        axis = nearest_axis(self.line)
        return axis if self.is_known or self.head_votes(axis) >= 0 else "-" + axis[1]

    @cached_property
    def axis_over_zero(self) -> str | None:
        """The axis that has the floor at its zero, if the body's length misleads: it is seated, or half marked."""
        axis = self._long_axis
        stands_on_zero = axis in _LAB_AXES and _is_within(self._lowest_point(axis), _STANDING_ON_ZERO)
        if stands_on_zero or self.is_centred or self.walks:
            return None
        return self._named_over_zero() if self.is_known else self._unnamed_over_zero()

    def _named_over_zero(self) -> str | None:
        trunk = next((self._lines[parts] for parts in _UPWARD_WHEN_SEATED if parts in self._lines), None)
        if trunk is None:
            # Only arms or thighs are named, and they point anywhere. No lab has the whole body under its floor.
            return "+z" if self._long_axis == "-z" and self._lowest_point("+z") > 0 else None
        upright = [up for up in _VERTICAL_AXES if _unit_rows(trunk) @ axis_vector(up) > _RECLINING]
        return next((up for up in upright if _is_within(self._lowest_point(up), _SITTING_OVER_ZERO)), None)

    def _unnamed_over_zero(self) -> str | None:
        for up in _LAB_AXES:
            # A standing body is thin, and its back may be at zero by chance.
            is_tall = self.extent @ axis_vector(up) > _SEATED_HEIGHT * self.extent.max()
            if is_tall and _is_within(self._lowest_point(up), _STANDING_ON_ZERO) and not self._hangs_from_zero(up):
                return up
        # An upper body has no end with more joints or less motion, but it is where a trunk is over the floor.
        up = "+" + self._long_axis[1]
        lowest, height = self._lowest_point(up), self.extent.max()
        # Along Y, shares of a picture count down to 1, and so do the legs under a camera.
        is_camera = up == "+y" and lowest + height < _CAMERA_METRES
        return up if height < _HALF_BODY_METRES and _is_within(lowest, _TRUNK_OVER_ZERO) and not is_camera else None

    @cached_property
    def axis_lying_on_zero(self) -> str | None:
        """+Z or +Y, if the body lies or reclines over its zero, and would have no floor at zero if it were upright."""
        has_feet = bool(_part_joints(self.skeleton, "ankle"))
        if _is_within(self._lowest_point(self.axis), _SITTING_OVER_ZERO if has_feet else _TRUNK_OVER_ZERO):
            return None
        if self.axis[1] == "x":
            # Hardly any system has X up, so a bed or a boat is likelier.
            found = [up for up in _LAB_AXES if _is_within(self._lowest_point(up), _RECLINING_OVER_ZERO)]
        elif self.is_known:
            flat = [up for up in _LAB_AXES if up[1] != self.axis[1] and self.extent @ axis_vector(up) < _LYING_HEIGHT]
            found = [up for up in flat if _is_within(self._lowest_point(up), _LYING_ON_ZERO)]
        else:
            return None
        return found[0] if found and not (self.is_centred or self.walks) else None

    def _lowest_point(self, up: str) -> float:
        return float(np.median((self.poses @ axis_vector(up)).min(axis=1)))

    def _hangs_from_zero(self, up: str) -> bool:
        """A camera at the height of the head puts the head at zero, but the feet are the steadier end."""
        heights = self.poses @ axis_vector(up)
        return up == "+y" and _range(heights.min(axis=1)) > _STEADIER * _range(heights.max(axis=1))

    def is_upright(self, up: str) -> bool:
        return self.axis == up if self.is_known else self.axis[1] == up[1]

    def head_votes(self, axis: str) -> int:
        """Above zero if a body without names has its head toward `axis`, and below zero if its feet."""
        heights = self.poses @ axis_vector(axis)
        low, high = heights.min(axis=1), heights.max(axis=1)
        # Most skeletons have more joints above the waist than below.
        balance = np.mean((np.median(heights, axis=1) - low) / (high - low + 1e-9)) - 0.5
        votes = int(balance > _TOP_HEAVY) - int(balance < -_TOP_HEAVY)
        # The floor is steadier than the head, and often at zero.
        votes += int(_range(high) > _STEADIER * _range(low)) - int(_range(low) > _STEADIER * _range(high))
        return votes + int(abs(np.median(low)) < _AT_ZERO) - int(abs(np.median(high)) < _AT_ZERO)

    def _lowest(self, up: str) -> np.ndarray:
        return (self.body @ axis_vector(up)).min(axis=1)

    def floor(self, up: str) -> float:
        return float(np.median(self._lowest(up)))

    @cached_property
    def is_centred(self) -> bool:
        """Whether the hips are pinned to the origin, so that the floor moves."""
        hips = _part_joints(self.skeleton, "hip")
        points = self.poses[:, hips].mean(axis=1, keepdims=True) if hips else self.poses
        return bool(np.abs(points).max(axis=(0, 2)).min() < _CENTRED_METRES)

    @cached_property
    def walks(self) -> bool:
        """Whether the legs swing against each other, to both sides of the body, as no floor would let them."""
        legs = self.skeleton.joints_of("left_hip", "right_hip", "left_ankle", "right_ankle")
        if not legs or len(self.poses) < _FEWEST_POSES:
            return False
        hips, ankles = self.poses[:, legs[:2]], self.poses[:, legs[2:]]
        reach = ankles - hips.mean(axis=1, keepdims=True)
        down = _unit_rows(reach.mean(axis=(0, 1)))
        forward = _unit_rows(np.cross(down, hips[:, 0] - hips[:, 1]))
        left, right = np.einsum("fsc,fc->sf", reach, forward)
        swings = all(np.quantile(foot, 0.1) < -_STEP and np.quantile(foot, 0.9) > _STEP for foot in (left, right))
        in_line = _unit_rows(self.line) @ -down > np.cos(np.radians(_STOOP_DEGREES))
        return bool(swings and in_line and np.corrcoef(left, right)[0, 1] < _ALTERNATING)

    def contradicts(self, up: str) -> bool:
        """Whether the motion shows that the person is on their feet, and not lying with `up` above them."""
        if self.is_upright(up):
            return False
        if self.walks:
            return True
        wobble, under_feet = _range(self._lowest(up)), _range(self._lowest(self.axis))
        # Under a tilted camera the true floor rises and falls too, so a large wobble need not be as many times larger.
        allowed = min(_FAR_STEADIER * under_feet, max(_HEAVING_FLOOR, under_feet))
        return not self.is_centred and wobble > max(_UNSTEADY_FLOOR, allowed)

    def forwardness(self) -> np.ndarray:
        """For each pose, how far in metres the body points the way that its left and head imply if right-handed."""
        skeleton, poses = self.skeleton, self.poses
        legs = [skeleton.joints_of(f"{side}_hip", f"{side}_knee", f"{side}_ankle") for side in SIDES]
        hips = skeleton.joints_of("left_hip", "right_hip")
        if not hips:
            return np.zeros(0)
        forward = _unit_rows(np.cross(poses[:, hips[0]] - poses[:, hips[1]], self.line))
        if skeleton.anatomy.pelvis_back:
            lean = poses[:, hips].mean(axis=1) - poses[:, list(skeleton.anatomy.pelvis_back)].mean(axis=1)
        elif all(legs) and all(landmark.place != Place.WAIST for landmark in skeleton.anatomy.landmarks):
            lean = np.zeros_like(forward)
            for hip, knee, ankle in legs:
                lean += poses[:, knee] - (poses[:, hip] + poses[:, ankle]) / 2
                if foot := [joint for joint, parent in enumerate(skeleton.parents) if parent == ankle]:
                    lean += poses[:, foot].mean(axis=1) - poses[:, ankle]
        else:
            return np.zeros(0)
        return (lean * forward).sum(axis=1)


def _choose_up(
    postures: Sequence[Posture], paths: Sequence[Path], stated: str | None, like: Sequence[Reading]
) -> list[str]:
    """One axis for all, or the file's or the remembered one, except where the motion shows another."""
    if like and not stated:
        expected = [_remembered(posture, like) for posture in postures]
    else:
        expected = [stated or _usual(postures)] * len(postures)
    if all(posture.is_upright(up) for posture, up in zip(postures, expected, strict=True)):
        return expected
    proven = [posture.contradicts(up) for posture, up in zip(postures, expected, strict=True)]
    floors = [posture.floor(up) for posture, up in zip(postures, expected, strict=True) if posture.is_upright(up)]
    floors += [reading.floor for reading in like if reading.floor is not None]
    chosen = {index: postures[index].axis for index in np.flatnonzero(proven).tolist()}
    # Somebody who waves while standing looks like somebody lying, so ask the files that belong with theirs.
    for is_person, members in _related_files(paths):
        [(axis, count)] = Counter(postures[index].axis for index in members).most_common(1)
        if count < _MOST * len(members):
            continue
        tipped = [index for index in members if not postures[index].is_upright(expected[index])]
        if len(tipped) < count:
            if is_person:
                chosen = {index: expected[index] for index in members} | chosen
            continue
        if any(postures[index].walks and postures[index].axis != axis for index in members):
            continue
        if any(proven[index] for index in tipped):
            chosen = dict.fromkeys(members if is_person else tipped, axis) | chosen
        elif is_person and floors:
            floor = float(np.median(floors))
            standing = [_feet_on_floor(postures[index], expected[index], floor) for index in tipped]
            if np.mean(standing) >= 0.5:
                chosen = dict.fromkeys(members, axis) | chosen
    return [chosen.get(index, up) for index, up in enumerate(expected)]


def _usual(postures: Sequence[Posture]) -> str:
    if walking := [posture.axis for posture in postures if posture.walks]:
        return mode(walking)
    over_zero = [axis for posture in postures if (axis := posture.axis_over_zero or posture.axis_lying_on_zero)]
    if len(over_zero) > len(postures) / 2:
        return mode(over_zero)
    axis = nearest_axis(np.mean([posture.line for posture in postures], axis=0))
    if not any(posture.is_known for posture in postures):
        return axis if sum(posture.head_votes(axis) for posture in postures) >= 0 else "-" + axis[1]
    # Where many lie, the true floor is the one that the standing and the lying share.
    counts = Counter(posture.axis for posture in postures)
    common = [up for up, count in counts.items() if count >= _MANY * len(postures)] or [axis]
    return max(common, key=lambda up: (_supported(postures, up), up == axis))


def _supported(postures: Sequence[Posture], up: str) -> int:
    """How many would be upright, or lying on the floor of those who are."""
    standing = [posture.floor(up) for posture in postures if posture.is_upright(up)]
    if not standing:
        return 0
    floor = np.median(standing)
    lying = [posture.floor(up) for posture in postures if not posture.is_upright(up)]
    return len(standing) + sum(bool(abs(height - floor) < _ON_FLOOR) for height in lying)


def _remembered(posture: Posture, like: Sequence[Reading]) -> str:
    """Of the axes that a model's training files had, the one that puts this body on their floor."""
    counts = Counter(reading.up for reading in like)
    heights = {up: posture.floor(up) for up in counts}
    on_floor = {
        reading.up
        for reading in like
        if reading.floor is not None and abs(heights[reading.up] - reading.floor) < _ON_FLOOR
    }
    up = max(counts, key=lambda up: (up in on_floor, posture.is_upright(up), counts[up]))
    if posture.is_upright(up) or up in on_floor or any(reading.lying for reading in like):
        return up
    floors = {0.0} | {reading.floor for reading in like if reading.floor is not None}
    return posture.axis if any(_feet_on_floor(posture, up, floor) for floor in floors) else up


def _feet_on_floor(posture: Posture, up: str, floor: float) -> bool:
    """Whether the floor is under the feet, and not under the back. No system has X up."""
    under_feet = abs(posture.floor(posture.axis) - floor) < _ON_FLOOR
    return posture.axis[1] != "x" and under_feet and abs(posture.floor(up) - floor) > _ON_FLOOR


def _related_files(paths: Sequence[Path]) -> list[tuple[bool, list[int]]]:
    """Sets of files that share a folder or a word, and whether each looks like one person's. People come first."""
    by_word: dict[str, list[int]] = defaultdict(list)
    by_folder: dict[Path, list[int]] = defaultdict(list)
    for index, path in enumerate(paths):
        for word in {match.group() for match in _WORD.finditer(path.with_suffix("").as_posix().casefold())}:
            by_word[word].append(index)
        by_folder[path.parent].append(index)
    sets = [(bool(_PERSON.fullmatch(word)), members) for word, members in sorted(by_word.items())]
    for members in by_folder.values():
        stems = [paths[index].stem.casefold() for index in members]
        has_many_actions = len({re.sub(r"[\W\d_]", "", stem) for stem in stems}) > 1
        names_people = any(_PERSON.fullmatch(match.group()) for stem in stems for match in _WORD.finditer(stem))
        sets.append((len(by_folder) > 1 and has_many_actions and not names_people, members))
    return sorted(sets, key=lambda found: (not found[0], len(found[1])))


def _find_tilts(
    postures: Sequence[Posture], axes: Sequence[np.ndarray], like: Sequence[Reading]
) -> list[Vector | None]:
    """The floor's normal for each recording of one system, once `axes` have turned it; None to leave it be.

    A camera tilts the floor and the people alike. Stairs tilt only one, and leaning the other.
    """
    stances = [_stances(posture, turn) for posture, turn in zip(postures, axes, strict=True)]
    shown = [_floor_normal(stance, posture.walks) for stance, posture in zip(stances, postures, strict=True)]
    known = [normal for normal in shown if normal is not None]
    if like:
        known = [_VERTICAL if reading.tilt is None else np.array(reading.tilt) for reading in like]
    elif not known and (pooled := _floor_normal(np.concatenate(stances), walks=False)) is not None:
        known = [pooled]
    if not known:
        return [None] * len(postures)
    usual = _unit_rows(np.median(known, axis=0))
    is_tilted = _degrees(usual, _VERTICAL) >= _TILTED
    least = _TILTED_AMONG_TILTED if is_tilted else _TILTED_AMONG_LEVEL
    one_camera = is_tilted and np.median(_degrees(np.array(known), usual)) < _FILES_AGREE
    tilts: list[Vector | None] = []
    for normal, stance in zip(shown, stances, strict=True):
        if normal is None:
            shares_camera = not _stands_straighter_as_it_is(stance, usual)
        else:
            shares_camera = bool(_degrees(normal, usual) < _FILES_AGREE)
        if one_camera and shares_camera:
            normal = usual
        if normal is None or _degrees(normal, _VERTICAL) < least:
            tilts.append(None)
        else:
            x, y, z = normal.round(3).tolist()
            tilts.append((x, y, z))
    return tilts


def _degrees(directions: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.degrees(np.arccos(np.clip(_unit_rows(directions) @ other, -1, 1)))


def _stances(posture: Posture, axes: np.ndarray) -> np.ndarray:
    """(poses, 3, 3): the two ankles, and the line from them to the hips, wherever the person is on straight legs."""
    joints = posture.skeleton.joints_of("left_ankle", "right_ankle", "left_hip", "right_hip")
    if not joints:
        return np.zeros((0, 3, 3))
    points = posture.poses[:, joints] @ axes
    legs = points[:, 2:].mean(axis=1) - points[:, :2].mean(axis=1)
    full = np.quantile(np.linalg.norm(points[:, 2:] - points[:, :2], axis=2), 0.95)
    if knees := posture.skeleton.joints_of("left_knee", "right_knee"):
        bends = posture.poses[:, knees] @ axes
        full = np.median(np.linalg.norm(points[:, 2:] - bends, axis=2) + np.linalg.norm(points[:, :2] - bends, axis=2))
    standing = (np.linalg.norm(legs, axis=1) > _STRAIGHT * full) & (_degrees(legs, _VERTICAL) < _STEEPEST)
    return np.concatenate([points[:, :2], legs[:, None]], axis=1)[standing]


def _legs(stances: np.ndarray) -> np.ndarray:
    return _unit_rows(np.median(_unit_rows(stances[:, 2]), axis=0))


def _stands_straighter_as_it_is(stances: np.ndarray, normal: np.ndarray) -> bool:
    return len(stances) > 0 and bool(_degrees(_legs(stances), _VERTICAL) < _degrees(_legs(stances), normal))


def _floor_normal(stances: np.ndarray, walks: bool) -> np.ndarray | None:
    """None unless the feet show a floor, and the legs stand square on it."""
    if len(stances) < _FEWEST_POSES:
        return None
    legs = _legs(stances)
    turn = stand_up(np.eye(3), legs)
    normal = _VERTICAL
    ankles = stances[:, :2] @ turn
    for _ in range(2):
        feet = ankles[np.arange(len(ankles)), (ankles @ normal).argmin(axis=1)]
        feet = feet - np.median(feet, axis=0)
        bearings = np.linalg.svd(feet[:, :2], full_matrices=False).Vh
        low, high = np.quantile(feet[:, :2] @ bearings.T, [0.05, 0.95], axis=0)
        bearings = bearings[high - low > _LEAST_GROUND]
        # A straight walk shows the slope along it, and the walker's balance the slope across.
        if len(bearings) < (1 if walks else 2):
            return None
        slopes, roughness = _fit_plane(feet[:, :2] @ bearings.T, feet[:, 2])
        normal = _unit_rows(np.append(-slopes @ bearings, 1))
    normal = normal @ turn.T
    if roughness > _ROUGHEST_FLOOR or _degrees(normal, legs) > _FLOOR_AND_LEGS_AGREE:
        return None
    # On a ramp the floor is tilted, and the legs are nearer to the vertical than to its normal.
    if _degrees(normal, _VERTICAL) > _TILTED and _degrees(legs, _VERTICAL) < _degrees(legs, normal):
        return None
    return normal


def _fit_plane(places: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, float]:
    """The slopes and the median distance from the plane, leaving out raised feet."""
    design = np.column_stack([places, np.ones(len(places))])
    kept = np.ones(len(places), bool)
    for _ in range(3):
        fitted, *_ = np.linalg.lstsq(design[kept], heights[kept])
        errors = np.abs(heights - design @ fitted)
        kept = errors <= np.quantile(errors, 0.8)
    return fitted[:-1], float(np.median(errors))
