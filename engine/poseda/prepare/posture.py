"""What a body says about the axes that it was recorded in."""

from functools import cached_property

import numpy as np

from poseda.core.frames import mask_of, spread
from poseda.core.joint_names import Place
from poseda.core.presets import MEDIAPIPE
from poseda.core.reading import axis_vector, nearest_axis
from poseda.core.roles import SIDES
from poseda.core.skeleton import Skeleton
from poseda.prepare.paging import let_go
from poseda.prepare.proportions import LIMB_METRES
from poseda.prepare.repair import Repaired

SHOULDER_HEIGHT_METRES = 1.4
# Lines that point up in an upright person, best first.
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
_SAMPLE_FRAMES, _FEWEST_POSES = 240, 10
# In metres: how far each foot of a walker passes in front of and behind the feet's usual place.
_STEP = 0.1
# A walker's trunk is this near to the line of the legs, and their feet correlate less than this.
_STOOP_DEGREES, _ALTERNATING = 25, -0.5
# In metres: no floor rises and falls by this much under somebody who lies on it, and surely not by this much.
_UNSTEADY_FLOOR, _HEAVING_FLOOR = 0.3, 0.5
_STEADIER, _FAR_STEADIER = 1.5, 3
_CENTRED_METRES, _AT_ZERO = 0.02, 0.1
# How far above the middle, as a share of the height, the median joint must be.
_TOP_HEAVY = 0.03
# MediaPipe's Y is vertical, but its depth is a loose guess that can tilt a body past 45 degrees.
_MEDIAPIPE_LEAST_Y = 0.32


def part_joints(skeleton: Skeleton, part: str) -> list[int]:
    return [skeleton.roles[role] for role in (part, f"left_{part}", f"right_{part}") if role in skeleton.roles]


def _upward_lines(poses: np.ndarray, skeleton: Skeleton) -> np.ndarray | None:
    for lower, upper in _UPWARD:
        bottom, top = part_joints(skeleton, lower), part_joints(skeleton, upper)
        if bottom and top:
            return poses[:, top].mean(axis=1) - poses[:, bottom].mean(axis=1)
    return None


def shoulder_heights(motion: Repaired) -> np.ndarray:
    """In the file's units, over a few frames: measured, else judged from the limbs, else from the whole extent."""
    poses, skeleton = motion.positions[:: max(1, len(motion.positions) // 20)].copy(), motion.skeleton
    let_go(motion.positions)
    top, bottom = part_joints(skeleton, "shoulder"), part_joints(skeleton, "ankle")
    if top and bottom:
        return np.linalg.norm(poses[:, top].mean(axis=1) - poses[:, bottom].mean(axis=1), axis=1)
    heights = [
        np.linalg.norm(poses[:, bone[0]] - poses[:, bone[1]], axis=1) * SHOULDER_HEIGHT_METRES / metres
        for side in SIDES
        for (first, second), metres in LIMB_METRES.items()
        if (bone := skeleton.joints_of(f"{side}_{first}", f"{side}_{second}"))
    ]
    return np.median(heights, axis=0) if heights else np.linalg.norm(np.ptp(poses, axis=1), axis=1)


def _range(values: np.ndarray) -> float:
    low, high = np.quantile(values, [0.1, 0.9])
    return float(high - low)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


class Posture:
    """A sample of one recording's tracked poses, in metres and the file's own axes."""

    def __init__(self, motion: Repaired, metres_per_unit: float) -> None:
        frames = np.flatnonzero(~mask_of(motion.gaps, len(motion.positions)))
        self.poses = motion.positions[frames[spread(len(frames), _SAMPLE_FRAMES)]].astype(float) * metres_per_unit
        let_go(motion.positions)
        self.skeleton = motion.skeleton
        self.extent = np.ptp(self.poses, axis=1).mean(axis=0)
        lines = _upward_lines(self.poses, self.skeleton)
        self.is_known = lines is not None
        # Named joints alone, which leaves out markers on boxes and chairs.
        self.body = self.poses[:, list(self.skeleton.roles.values())] if self.is_known else self.poses
        # From feet to head, or without names the extent, which has no sign.
        self.line = self.extent if lines is None else lines.mean(axis=0)
        if self.skeleton.names == MEDIAPIPE.names and abs(unit_rows(self.line)[1]) > _MEDIAPIPE_LEAST_Y:
            self.line = self.line * (0, 1, 0)

    @cached_property
    def axis(self) -> str:
        """The axis that would be up if the person were upright."""
        axis = nearest_axis(self.line)
        return axis if self.is_known or self.head_votes(axis) >= 0 else "-" + axis[1]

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
        hips = part_joints(self.skeleton, "hip")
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
        down = unit_rows(reach.mean(axis=(0, 1)))
        forward = unit_rows(np.cross(down, hips[:, 0] - hips[:, 1]))
        left, right = np.einsum("fsc,fc->sf", reach, forward)
        swings = all(np.quantile(foot, 0.1) < -_STEP and np.quantile(foot, 0.9) > _STEP for foot in (left, right))
        in_line = unit_rows(self.line) @ -down > np.cos(np.radians(_STOOP_DEGREES))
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
        forward = unit_rows(np.cross(poses[:, hips[0]] - poses[:, hips[1]], self.line))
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
