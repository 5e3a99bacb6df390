"""Raw joint windows to network input, in torch so that it travels inside exported models.

The work is split in two, so that training does the per-frame half once for all frames.
"""

import numpy as np
import torch
from torch import Tensor, nn

from poseda.core.skeleton import Skeleton
from poseda.learn.backbones import InputShape
from poseda.prepare.retarget import Body

# Differences between frames are noisier than poses, and are given less weight.
_CHANGE_WEIGHT = 0.7
# With `motion`, each frame's joints are followed by the root's place, its heading, and (scale, 0, height).
ROOT_ROW, _EXTRA_ROWS = -3, 3


class Preprocess(nn.Module):
    """`motion`: size and heading removed, gravity kept, with root travel, turn, height and all their changes.

    `paper`: root position and rotation removed, each axis scaled to [-1, 1].
    """

    anchors: Tensor
    bones: Tensor
    inputs: Tensor
    twins: Tensor
    flip: Tensor
    order: Tensor
    scale: Tensor
    shift: Tensor
    usual_pose: Tensor

    def __init__(self, body: Body, kind: str, frames: int) -> None:
        super().__init__()
        skeleton, inputs = body.skeleton, list(body.skeleton.inputs)
        self.keeps_motion = kind == "motion"
        self.shape = InputShape(frames, len(inputs) + 2, 6) if self.keeps_motion else InputShape(frames, len(inputs), 3)
        self.usual_size = float(body.bone_lengths.sum())
        self.has_heading = bool(_anchors(skeleton)[1].any())
        mirror = skeleton.mirror or range(len(skeleton))
        twins = [inputs.index(mirror[joint]) for joint in inputs]
        if self.keeps_motion:
            twins += range(len(inputs), len(inputs) + _EXTRA_ROWS)
        parents, children = np.array(skeleton.bones).T
        constants = {
            "anchors": _anchors(skeleton),
            "bones": (np.eye(len(skeleton))[children] - np.eye(len(skeleton))[parents]).astype(np.float32),
            "inputs": inputs,
            "twins": twins,
            "flip": [1.0, -1.0, 1.0],
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values), persistent=False)
        self.register_buffer("order", torch.arange(self.shape.joints))
        self.register_buffer("scale", torch.ones(self.shape[1:]))
        self.register_buffer("shift", torch.zeros(self.shape[1:]))
        self.register_buffer("usual_pose", torch.zeros(len(inputs), 3))
        self.shuffled = False

    def per_frame(self, positions: Tensor) -> Tensor:
        """(..., joints, 3) to (..., rows, 3): the input joints, then for `motion` the extra rows."""
        root, lateral, spine = _combine(self.anchors, positions).unbind(dim=-2)
        zero = torch.zeros_like(root[..., 0])
        vertical = torch.stack([zero, zero, zero + 1], dim=-1)
        if not self.has_heading:
            lateral, spine = torch.stack([zero, zero + 1, zero], dim=-1), vertical
        if self.keeps_motion:
            forward = _unit(torch.stack([lateral[..., 1], -lateral[..., 0], zero], dim=-1))
            axes = [forward, torch.stack([-forward[..., 1], forward[..., 0], zero], dim=-1), vertical]
        else:
            forward = _unit(torch.linalg.cross(lateral, spine))
            axes = [forward, _unit(lateral), torch.linalg.cross(forward, _unit(lateral))]
        resize = self.usual_size / (_combine(self.bones, positions).square().sum(dim=-1) + 1e-12).sqrt().sum(dim=-1)
        centred = positions.index_select(-2, self.inputs) - root[..., None, :]
        pose = centred @ (torch.stack(axes, dim=-1) * resize[..., None, None])
        if not self.keeps_motion:
            return pose
        height = (root[..., 2] - positions[..., 2].amin(dim=-1)) * resize
        rows = [root, forward, torch.stack([resize, zero, height], dim=-1)]
        return torch.cat([pose, torch.stack(rows, dim=-2)], dim=-2)

    def mirrored(self, rows: Tensor) -> Tensor:
        return rows.index_select(-2, self.twins) * self.flip

    def per_window(self, rows: Tensor) -> Tensor:
        """(batch, frames, rows, 3) to standardised (batch, frames, joints, channels)."""
        features = torch.addcmul(self.shift, self._unscaled(rows), self.scale)
        return features.index_select(2, self.order) if self.shuffled else features

    def _unscaled(self, rows: Tensor) -> Tensor:
        if not self.keeps_motion:
            return rows
        root, heading, measures = rows[:, :, ROOT_ROW:].unbind(dim=2)
        (cos, sin, _), (resize, _, height) = heading.unbind(dim=2), measures.unbind(dim=2)
        (dx, dy, dz), (dcos, dsin, _) = _change(root).unbind(dim=2), _change(heading).unbind(dim=2)
        travel = torch.stack([dx * cos + dy * sin, dy * cos - dx * sin, dz], dim=2) * resize[..., None]
        turn = cos * dsin - sin * dcos
        bearing = torch.stack([turn.abs(), turn, height], dim=2)
        pose = torch.cat([rows[:, :, :ROOT_ROW], torch.stack([travel, bearing], dim=2)], dim=2)
        return torch.cat([pose, _change(pose)], dim=3)

    def fit(self, rows: Tensor, jitter: Tensor | None = None) -> None:
        """Take the scaling from source windows. `jitter` is how far augmentation moves each input joint."""
        self.usual_pose[:] = rows.mean(dim=(0, 1))[: len(self.inputs)]
        values = self._unscaled(rows).flatten(0, 1)
        if not self.keeps_motion:
            low, high = values.amin(dim=(0, 1)), values.amax(dim=(0, 1))
            centre, spread = (low + high) / 2, (high - low) / 2 + 1e-6
        else:
            # Tracking glitches must not set the scale.
            sample = values[:: len(values) // 5000 + 1]
            values = values.clamp(*sample.quantile(torch.tensor([0.002, 0.998], device=values.device), dim=0))
            centre, spread = values.mean(dim=0), values.std(dim=0)
            spread += 0.02 * spread.median(dim=0).values + 1e-5
            if jitter is not None:
                # Scaled by its own tiny spread, a joint that never moves would drown the rest in that jitter.
                spread[: len(jitter), :3].clamp_(min=jitter[:, None] / 3)
            spread[:, 3:] /= _CHANGE_WEIGHT
        self.scale[:] = 1 / spread
        self.shift[:] = -centre / spread


def _anchors(skeleton: Skeleton) -> np.ndarray:
    """Weights over joints that give the root, the right-to-left line and the line up the spine."""

    def mean_of(*alternatives: tuple[str, ...]) -> np.ndarray:
        weights = np.zeros(len(skeleton), np.float32)
        joints = next(filter(None, (skeleton.joints_of(*roles) for roles in alternatives)), list(range(len(skeleton))))
        weights[joints] = 1 / len(joints)
        return weights

    root = mean_of(("left_hip", "right_hip"), ("pelvis",))
    lateral = np.zeros_like(root)
    for part in ("hip", "shoulder"):
        if pair := skeleton.joints_of(f"left_{part}", f"right_{part}"):
            lateral[pair] = 1, -1
    return np.stack([root, lateral, mean_of(("spine",), ("left_shoulder", "right_shoulder"), ("neck",)) - root])


def _combine(weights: Tensor, positions: Tensor) -> Tensor:
    """`weights @ positions` as one product over all frames, where torch would do one for each."""
    return (positions.transpose(-1, -2).contiguous() @ weights.T).transpose(-1, -2).contiguous()


def _unit(vectors: Tensor) -> Tensor:
    return vectors / (vectors.square().sum(dim=-1, keepdim=True) + 1e-12).sqrt()


def _change(values: Tensor) -> Tensor:
    """From the frame before; the first frame has none."""
    return values - torch.cat([values[:, :1], values[:, :-1]], dim=1)
