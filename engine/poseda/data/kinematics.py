"""Rotations and forward kinematics, with column vectors."""

from collections.abc import Sequence

import numpy as np


def rotation_matrices(vectors: np.ndarray) -> np.ndarray:
    """Rodrigues' formula: rotation vectors (..., 3) to matrices (..., 3, 3)."""
    angle = np.linalg.norm(vectors, axis=-1, keepdims=True)
    cross = np.cross(np.eye(3), (vectors / np.maximum(angle, 1e-12))[..., None, :])
    angle = angle[..., None]
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * (cross @ cross)


def forward_kinematics(parents: Sequence[int], offsets: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """World positions from local offsets (frames, joints, 3) and rotations (frames, joints, 3, 3).

    Parents come before their children, and a root's offset is its world position.
    """
    positions, world = np.array(offsets), np.array(rotations)
    for joint, parent in enumerate(parents):
        if parent >= 0:
            positions[:, joint] = positions[:, parent] + (world[:, parent] @ offsets[:, joint, :, None])[..., 0]
            world[:, joint] = world[:, parent] @ rotations[:, joint]
    return positions


def stand_up(positions: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Rotate, never mirror, so that the unit vector `up` becomes +Z."""
    axis = np.cross(up, (0.0, 0.0, 1.0))
    sine = float(np.linalg.norm(axis))
    axis = axis / sine if sine > 1e-9 else np.array([1.0, 0.0, 0.0])
    return positions @ rotation_matrices(axis * np.arctan2(sine, up[2])).T
