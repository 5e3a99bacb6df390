"""The demo's own kinematics.

Stored runs know its recordings by their digests, so every bit of this arithmetic must stay as it is,
however the readers' kinematics are tuned.
"""

from collections.abc import Sequence

import numpy as np


def rotation_matrices(vectors: np.ndarray) -> np.ndarray:
    """Rodrigues' formula: rotation vectors (..., 3) to matrices (..., 3, 3)."""
    angle = np.linalg.norm(vectors, axis=-1, keepdims=True)
    cross = np.cross(np.eye(3), (vectors / np.maximum(angle, 1e-12))[..., None, :])
    angle = angle[..., None]
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * (cross @ cross)


def forward_kinematics(parents: Sequence[int], offsets: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    positions, world = np.array(offsets), np.array(rotations)
    for joint, parent in enumerate(parents):
        if parent >= 0:
            positions[:, joint] = positions[:, parent] + (world[:, parent] @ offsets[:, joint, :, None])[..., 0]
            world[:, joint] = world[:, parent] @ rotations[:, joint]
    return positions


def y_up_to_z_up(positions: np.ndarray) -> np.ndarray:
    return positions @ rotation_matrices(np.array([np.pi / 2, 0.0, 0.0])).T
