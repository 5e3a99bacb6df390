"""Rotations and forward kinematics, with column vectors."""

from collections.abc import Sequence

import numpy as np


def rotation_matrices(vectors: np.ndarray) -> np.ndarray:
    """Rotation vectors (..., 3) to matrices (..., 3, 3)."""
    from scipy.spatial.transform import Rotation

    return Rotation.from_rotvec(np.array(vectors, float).reshape(-1, 3)).as_matrix().reshape(*np.shape(vectors), 3)


def forward_kinematics(parents: Sequence[int], offsets: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """World positions from local offsets (frames, joints, 3) and rotations (frames, joints, 3, 3).

    Parents come before their children, and a root's offset is its world position.
    """
    # With frames last, each product runs over long rows: quicker than stacks of 3 x 3 matrices.
    positions = np.array(offsets.transpose(1, 2, 0), order="C")
    world: dict[int, np.ndarray] = {}
    for joint, parent in enumerate(parents):
        if parent >= 0:
            positions[joint] = positions[parent] + np.einsum("ijf,jf->if", world[parent], positions[joint])
        if joint in parents:
            local = np.ascontiguousarray(rotations[:, joint].transpose(1, 2, 0))
            world[joint] = local if parent < 0 else np.einsum("ijf,jkf->ikf", world[parent], local)
    return np.ascontiguousarray(positions.transpose(2, 0, 1))


def running_products(matrices: np.ndarray) -> np.ndarray:
    """Entry i is matrices[0] @ ... @ matrices[i]. Each pass doubles the stretch that an entry covers."""
    products = np.array(matrices)
    covered = 1
    while covered < len(products):
        products[covered:] = products[:-covered] @ products[covered:]
        covered *= 2
    return products


def stand_up(positions: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Rotate, never mirror, so that the unit vector `up` becomes +Z."""
    axis = np.cross(up, (0.0, 0.0, 1.0))
    sine = float(np.linalg.norm(axis))
    axis = axis / sine if sine > 1e-9 else np.array([1.0, 0.0, 0.0])
    return positions @ rotation_matrices(axis * np.arctan2(sine, up[2])).T
