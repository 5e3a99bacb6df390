"""Human3.6M's exponential maps, back to world positions with gravity restored."""

import numpy as np

from poseda.core.kinematics import forward_kinematics, rotation_matrices, running_products, stand_up
from poseda.core.presets import H36M, H36M_OFFSETS

COLUMNS = 99
_PELVIS, _ANKLES, _NECK = 0, [3, 8], 13
# Joints that may carry the body: pelvis, knees, ankles, toes, neck, elbows and wrists.
_SUPPORTS = [0, 2, 3, 4, 7, 8, 9, 13, 18, 19, 26, 27]
_LIFT_METRES = 0.05
_LEAN_COST = 0.04


def positions_from_expmap(frames: np.ndarray) -> np.ndarray:
    positions = integrate(frames)
    positions = stand_up(positions.reshape(-1, 3), estimate_up(positions)).reshape(positions.shape)
    positions[..., 2] -= np.median(positions[..., 2].min(axis=1))
    return positions


def integrate(frames: np.ndarray) -> np.ndarray:
    """Positions in the first frame's body axes. The root's six columns are steps, not states."""
    # The files' matrices act on row vectors, hence the minus.
    rotations = rotation_matrices(-frames[:, 3:].reshape(len(frames), -1, 3))
    offsets = np.tile(H36M_OFFSETS, (len(frames), 1, 1))
    rotations[:, 0] = running_products(rotations[:, 0])
    # Each step is taken in the axes of the frame before.
    steps = frames[:, :3] / 1000
    steps[1:] = np.einsum("fij,fj->fi", rotations[:-1, 0], steps[1:])
    offsets[:, 0] = steps.cumsum(axis=0)
    return forward_kinematics(H36M.parents, offsets, rotations)


def estimate_up(positions: np.ndarray) -> np.ndarray:
    """The direction along which the body's lowest point rests on one level: the floor."""
    sample = positions[:: max(1, len(positions) // 200)]
    # Takes begin and end standing, and the trunk is upright on average: together a rough guess.
    standing = (positions[[0, -1], _NECK] - positions[[0, -1]][:, _ANKLES].mean(axis=1)).sum(axis=0)
    guess = _unit(_unit(standing) + _unit(_unit(sample[:, _NECK] - sample[:, _PELVIS]).mean(axis=0)))
    supports = sample[:, _SUPPORTS].transpose(1, 0, 2)
    grid = np.stack(np.meshgrid(*[(-1, 0, 1)] * 3), axis=-1).reshape(-1, 3)
    up = guess
    for radius in 0.4 * 0.75 ** np.arange(18):
        candidates = _unit(up + radius * grid)
        lowest = (supports @ candidates.T).min(axis=0)
        clearance = lowest - _lower_quartile(lowest)
        # A seated person may lift both feet, so being above the floor has a capped cost.
        cost = np.where(clearance > 0, _LIFT_METRES * np.tanh(clearance / _LIFT_METRES), -clearance)
        up = candidates[np.argmin(cost.mean(axis=0) + _LEAN_COST * (1 - candidates @ guess))]
    return up


def _lower_quartile(values: np.ndarray) -> np.ndarray:
    """Of each column. On arrays this small, np.quantile takes several times as long."""
    ordered = np.sort(values.T)
    below, quarters = divmod(len(values) - 1, 4)
    above = min(below + 1, len(values) - 1)
    return ordered[:, below] + (ordered[:, above] - ordered[:, below]) * quarters / 4


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
