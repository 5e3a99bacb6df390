"""Raw joint windows to network input, in torch so that it travels inside exported models.

The work has three steps. `per_frame` needs no neighbours, so training does it once for all frames. `measures` adds what
needs the frames before, and training splices its results. `standardised` gives the network's input.
A missing joint is NaN through the first two, and so is all that is measured from it.
"""

import numpy as np
import torch
from torch import Tensor, nn

from poseda.core.poses import Space
from poseda.core.skeleton import Skeleton
from poseda.learn.backbones import InputShape
from poseda.prepare.retarget import Body

# With `motion`, each frame's joints are followed by the root's place, its heading, and (scale, 0, height).
ROOT_ROW, _EXTRA_ROWS = -3, 3
# Travel and turn are measured over this many frames. From one frame to the next they are mostly the tracker's noise.
TRAVEL_FRAMES = 3
# The weight of a landmark that counts only while the better ones are missing.
_STAND_IN = 1e-6
# A 2D body is scaled so that its longest bone has about the length of a real one.
_LONGEST_BONE_METRES = 0.5
# Distances that tell, for example, one hand from two, and that a small network is slow to find for itself.
_SPANS = [
    *((f"left_{part}", f"right_{part}") for part in ("wrist", "elbow", "ankle")),
    *((f"{side}_wrist", "head") for side in ("left", "right")),
    *((f"{side}_wrist", f"{side}_{part}") for part in ("shoulder", "hip", "ankle") for side in ("left", "right")),
]


def preprocess_for(body: Body, kind: str, frames: int) -> "Preprocess":
    """`kind` is the setting `input`."""
    if kind == "paper":
        return PaperInput(body, frames)
    if body.takes_mask:
        return MotionInput(body, frames)
    return Format2MotionInput(body, frames)


class Preprocess(nn.Module):
    """What all kinds of input share.

    Attributes:
        joints: The skeleton's joints that the network sees, in the order of their rows.
        metres: The length in metres of one unit of the body's bones.
    """

    takes_mask = False
    extra_rows = 0

    root_weights: Tensor
    spine_weights: Tensor
    pairs: Tensor
    pair_weights: Tensor
    bones: Tensor
    bone_lengths: Tensor
    inputs: Tensor
    twins: Tensor
    flip: Tensor
    order: Tensor
    scale: Tensor
    shift: Tensor
    usual_pose: Tensor

    def __init__(self, body: Body, joints: list[int], shape: InputShape, scaled: tuple[int, int]) -> None:
        super().__init__()
        skeleton = body.skeleton
        self.joints, self.shape = joints, shape
        self.is_flat = body.space == Space.PIXELS
        self.metres = _LONGEST_BONE_METRES / float(body.bone_lengths.max()) if self.is_flat else 1.0
        pairs, pair_weights = _left_and_right(skeleton, self.takes_mask)
        self.has_heading = bool(pairs) and not self.is_flat
        mirror = skeleton.mirror or range(len(skeleton))
        twins = [joints.index(mirror[joint]) for joint in joints]
        constants = {
            "root_weights": _root_weights(skeleton),
            "spine_weights": _mean_of(skeleton, ("spine",), ("left_shoulder", "right_shoulder"), ("neck",)),
            "pairs": np.array(pairs, np.int64).reshape(-1, 2),
            "pair_weights": np.array(pair_weights, np.float32),
            "bones": np.array(skeleton.bones, np.int64),
            "bone_lengths": (self.metres * body.bone_lengths).astype(np.float32),
            "inputs": joints,
            "twins": [*twins, *range(len(joints), len(joints) + self.extra_rows)],
            "flip": [1.0, -1.0, 1.0],
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values), persistent=False)
        self.register_buffer("order", torch.arange(shape.joints))
        self.register_buffer("scale", torch.ones(scaled))
        self.register_buffer("shift", torch.zeros(scaled))
        self.register_buffer("usual_pose", torch.zeros(len(joints), 3))
        self.shuffled = False

    def per_frame(self, positions: Tensor) -> Tensor:
        """(..., joints, 3) to (..., rows, 3): the input joints without place, heading and size, then any extra rows."""
        raise NotImplementedError

    def pose(self, rows: Tensor) -> Tensor:
        """The joints among (batch, frames, rows, 3)."""
        return rows[:, :, : len(self.joints)]

    def measures(self, rows: Tensor) -> Tensor:
        """(batch, frames, rows, 3) to (batch, frames, the input's joints, 3)."""
        return rows

    def standardised(self, measures: Tensor) -> Tensor:
        """To (batch, frames, joints, channels)."""
        features = self._channels(measures)
        return features.index_select(2, self.order) if self.shuffled else features

    def _channels(self, measures: Tensor) -> Tensor:
        return torch.addcmul(self.shift, measures, self.scale)

    def per_window(self, rows: Tensor) -> Tensor:
        return self.standardised(self.measures(rows))

    def mirrored(self, rows: Tensor) -> Tensor:
        return rows.index_select(-2, self.twins) * self.flip

    def fit(self, rows: Tensor) -> None:
        """Take the scaling from source windows."""
        raise NotImplementedError

    def _across(self, positions: Tensor) -> Tensor:
        """The line from the body's right to its left. Without one, and in 2D, the body always faces one way."""
        if not self.has_heading:
            fixed = positions.new_tensor([-1.0, 0.0, 0.0] if self.is_flat else [0.0, 1.0, 0.0])
            return fixed.expand_as(positions[..., 0, :])
        lines = _lines(positions, self.pairs)
        return _weighted_mean(lines, self.pair_weights).nan_to_num(1.0)

    def _resize(self, positions: Tensor) -> Tensor:
        """What brings the bones in view to their usual length."""
        lengths = _length(_lines(positions, self.bones))
        return (self.bone_lengths * ~lengths.isnan()).sum(dim=-1) / lengths.nan_to_num().sum(dim=-1)

    def _posed(self, positions: Tensor, root: Tensor, axes: list[Tensor], resize: Tensor) -> Tensor:
        centred = positions.index_select(-2, self.inputs) - root[..., None, :]
        return centred @ (torch.stack(axes, dim=-1) * resize[..., None, None])


class PaperInput(Preprocess):
    """Root position and rotation removed, and each axis scaled to [-1, 1]."""

    def __init__(self, body: Body, frames: int) -> None:
        joints = list(body.skeleton.inputs)
        super().__init__(body, joints, InputShape(frames, len(joints), 3), (len(joints), 3))

    def per_frame(self, positions: Tensor) -> Tensor:
        root, across = _weighted_mean(positions, self.root_weights), _unit(self._across(positions))
        if self.has_heading:
            spine = _weighted_mean(positions, self.spine_weights) - root
        else:
            spine = positions.new_tensor([0.0, 0.0, 1.0]).expand_as(root)
        forward = _unit(torch.linalg.cross(across, spine))
        axes = [forward, across, torch.linalg.cross(forward, across)]
        return self._posed(positions, root, axes, self._resize(positions))

    def fit(self, rows: Tensor) -> None:
        self.usual_pose[:] = rows.mean(dim=(0, 1))
        low, high = rows.amin(dim=(0, 1, 2)), rows.amax(dim=(0, 1, 2))
        self.scale[:] = 1 / ((high - low) / 2 + 1e-6)
        self.shift[:] = -(low + high) / 2 * self.scale


class _UprightInput(Preprocess):
    """Size and heading removed and gravity kept, with the root's travel, turn and height."""

    extra_rows = _EXTRA_ROWS

    def per_frame(self, positions: Tensor) -> Tensor:
        root, across = _weighted_mean(positions, self.root_weights), self._across(positions)
        zero = torch.zeros_like(across[..., 0])
        forward = _unit(torch.stack([across[..., 1], -across[..., 0], zero], dim=-1))
        left = torch.stack([-forward[..., 1], forward[..., 0], zero], dim=-1)
        up = torch.stack([zero, zero, zero + 1], dim=-1)
        resize = self._resize(positions)
        height = (root[..., 2] - _lowest(positions)) * resize
        extra = torch.stack([root, forward, torch.stack([resize, zero, height], dim=-1)], dim=-2)
        return torch.cat([self._posed(positions, root, [forward, left, up], resize), extra], dim=-2)

    @staticmethod
    def _travel_and_bearing(rows: Tensor, height: Tensor, frames: int) -> Tensor:
        """Two rows: the root's step in the body's own axes, and (the size of its turn, its turn, its height)."""
        root, heading, sizes = rows[:, :, ROOT_ROW:].unbind(dim=2)
        cos, sin, _ = heading.unbind(dim=2)
        dx, dy, dz = _change(root, frames).unbind(dim=2)
        dcos, dsin, _ = _change(heading, frames).unbind(dim=2)
        travel = torch.stack([dx * cos + dy * sin, dy * cos - dx * sin, dz], dim=2) * sizes[..., :1]
        turn = cos * dsin - sin * dcos
        return torch.stack([travel, torch.stack([turn.abs(), turn, height], dim=2)], dim=2)


class Format2MotionInput(_UprightInput):
    """The input of models from formats 1 and 2, which need every joint: each row, and its change."""

    def __init__(self, body: Body, frames: int) -> None:
        joints = list(body.skeleton.inputs)
        super().__init__(body, joints, InputShape(frames, len(joints) + 2, 6), (len(joints) + 2, 6))

    def measures(self, rows: Tensor) -> Tensor:
        return torch.cat([rows[:, :, :ROOT_ROW], self._travel_and_bearing(rows, rows[:, :, -1, 2], 1)], dim=2)

    def _channels(self, measures: Tensor) -> Tensor:
        return torch.addcmul(self.shift, torch.cat([measures, _change(measures)], dim=3), self.scale)


class MotionInput(_UprightInput):
    """The joints, travel, bearing and some distances. Each row has its value, its change, and its speed.

    A missing row is all zero, with a speed of -1.
    """

    takes_mask = True
    # Changes from frame to frame are small beside the spread of the poses. Travel and turn are changes already.
    _CHANGE_WEIGHT = 3.0
    # Tracking glitches are cut off at this many standard deviations, and at these quantiles when measuring them.
    _LIMIT, _QUANTILES = 10.0, (0.002, 0.998)

    spans: Tensor
    change_weights: Tensor

    def __init__(self, body: Body, frames: int) -> None:
        skeleton = body.skeleton
        landmarks = [joint for role, joint in skeleton.roles.items() if role.endswith("_hip")]
        joints = sorted({*skeleton.inputs, *landmarks})
        spans = [pair for roles in _SPANS if (pair := skeleton.joints_of(*roles)) and set(pair) <= set(joints)]
        span_rows = -(-len(spans) // 3)
        rows = len(joints) + 2 + span_rows
        super().__init__(body, joints, InputShape(frames, rows, 7), (rows, 3))
        # Repeated to fill their last row.
        places = np.resize([[joints.index(joint) for joint in pair] for pair in spans], (3 * span_rows, 2))
        self.register_buffer("spans", torch.tensor(places, dtype=torch.int64), persistent=False)
        change_weights = torch.full((rows, 3), self._CHANGE_WEIGHT)
        change_weights[len(joints)] = change_weights[len(joints) + 1, :2] = 0
        self.register_buffer("change_weights", change_weights, persistent=False)

    def pose(self, rows: Tensor) -> Tensor:
        pose = rows[:, :, :ROOT_ROW]
        # Where the hips are missing, the joints that stand in for them are put in their usual place.
        return pose - _weighted_mean(pose - self.usual_pose, self.root_weights[self.inputs])[:, :, None]

    def measures(self, rows: Tensor) -> Tensor:
        pose = self.pose(rows)
        parts = [pose, self._travel_and_bearing(rows, -_lowest(pose), TRAVEL_FRAMES)]
        if len(self.spans):
            parts.append(_length(_lines(pose, self.spans)).unflatten(2, (-1, 3)))
        return torch.cat(parts, dim=2)

    def _channels(self, measures: Tensor) -> Tensor:
        values = torch.addcmul(self.shift, measures, self.scale).clamp(-self._LIMIT, self._LIMIT)
        change = (self.change_weights * _change(values)).nan_to_num()
        speed = _length(change).masked_fill(values[..., 2].isnan(), -1.0)
        return torch.cat([values.nan_to_num(), change, speed[..., None]], dim=3)

    def fit(self, rows: Tensor) -> None:
        pose = rows[:, :, :ROOT_ROW].flatten(0, 1)
        self.usual_pose[:] = pose.nanmean(dim=0).nan_to_num()
        values = self.measures(rows)[:, TRAVEL_FRAMES:].flatten(0, 1).cpu()
        sample = values[:: len(values) // 5000 + 1]
        values = values.clamp(*sample.nanquantile(torch.tensor(self._QUANTILES), dim=0))
        centre = values.nanmean(dim=0)
        spread = (values - centre).square().nanmean(dim=0).sqrt()
        # Scaled by its own tiny spread, a joint that hardly moves would drown the rest in noise.
        joints = spread[: len(self.joints)]
        joints += joints[joints > 0].nanmedian().nan_to_num() / 2
        self.scale[:] = 1 / (spread.nan_to_num(1.0) + 2e-3)
        self.shift[:] = -centre.nan_to_num().to(self.scale.device) * self.scale


def _mean_of(skeleton: Skeleton, *alternatives: tuple[str, ...]) -> np.ndarray:
    """Weights over joints for the first of these sets of roles that the skeleton has, or else for all its joints."""
    weights = np.zeros(len(skeleton), np.float32)
    found = (skeleton.joints_of(*roles) for roles in alternatives)
    weights[next(filter(None, found), slice(None))] = 1
    return weights


def _root_weights(skeleton: Skeleton) -> np.ndarray:
    """The hips, or without them the shoulders, or without those any joint."""
    hips = _mean_of(skeleton, ("left_hip", "right_hip"), ("pelvis",))
    return hips + _STAND_IN * (_mean_of(skeleton, ("left_shoulder", "right_shoulder")) + _STAND_IN)


def _left_and_right(skeleton: Skeleton, with_stand_ins: bool) -> tuple[list[list[int]], list[float]]:
    """The pairs of joints that give the body's heading, and their weights."""
    weights = {"hip": 1.0, "shoulder": 1.0}
    if with_stand_ins:
        weights |= {"knee": _STAND_IN, "elbow": _STAND_IN}
    pairs = {part: pair for part in weights if (pair := skeleton.joints_of(f"right_{part}", f"left_{part}"))}
    return list(pairs.values()), [weights[part] for part in pairs]


def _lines(points: Tensor, pairs: Tensor) -> Tensor:
    """From the first to the second point of each pair."""
    return points.index_select(-2, pairs[:, 1]) - points.index_select(-2, pairs[:, 0])


def _weighted_mean(points: Tensor, weights: Tensor) -> Tensor:
    """Of the points (..., points, 3) that are not missing."""
    present = (weights * ~points[..., 2].isnan())[..., None, :]
    return (present @ points.nan_to_num())[..., 0, :] / present.sum(dim=-1)


def _lowest(points: Tensor) -> Tensor:
    heights = points[..., 2]
    lowest = heights.masked_fill(heights.isnan(), torch.inf).amin(dim=-1)
    return lowest.masked_fill(lowest.isinf(), torch.nan)


def _length(vectors: Tensor) -> Tensor:
    # A sum along so short an axis is several times slower.
    x, y, z = vectors.square().unbind(dim=-1)
    return (x + y + z + 1e-12).sqrt()


def _unit(vectors: Tensor) -> Tensor:
    return vectors / _length(vectors)[..., None]


def _change(values: Tensor, frames: int = 1) -> Tensor:
    """From so many frames before, or from the first."""
    return values - torch.cat([*[values[:, :1]] * frames, values[:, :-frames]], dim=1)
