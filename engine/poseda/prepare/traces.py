"""A body's shape over time, in numbers that do not depend on units, place, heading, frame rate or joint order."""

from enum import IntEnum
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from poseda.core.roles import LIMB_ROLES
from poseda.core.skeleton import Skeleton
from poseda.prepare.paging import let_go

# Checkpoints store traces, so a change to how they are made needs a new kind of sketch.
TRACE_RATE = 10.0
_CHANNELS = 16
# The width of the Gaussian blur: enough to hide jitter and most of what a user's own filter changes.
_BLUR_SECONDS = 0.1
_LEAST_BLUR_FRAMES = 0.6
_BLUR_REACH = 3
_RANKS = 12


class View(IntEnum):
    """The joints that a trace is made from, best first."""

    LIMBS = 0
    ARMS = 1
    LEGS = 2
    ALL_JOINTS = 3


class Trace(NamedTuple):
    """At TRACE_RATE, from frame 0."""

    view: View
    shape: np.ndarray  # (samples, channels): mixtures of lengths within the body, as shares of its size
    log_size: np.ndarray  # (samples,)


_ROLES = {
    View.LIMBS: LIMB_ROLES,
    View.ARMS: tuple(role for role in LIMB_ROLES if role.endswith(("shoulder", "elbow", "wrist"))),
    View.LEGS: tuple(role for role in LIMB_ROLES if role.endswith(("hip", "knee", "ankle"))),
}


def views_of(skeleton: Skeleton) -> tuple[View, ...]:
    return (*(view for view, roles in _ROLES.items() if skeleton.joints_of(*roles)), View.ALL_JOINTS)


def trace_of(positions: np.ndarray, rate: float, skeleton: Skeleton, view: View) -> Trace:
    if view is View.ALL_JOINTS:
        lengths = _ranked_radii(_blurred(positions, rate))
    else:
        points = _blurred(positions[:, skeleton.joints_of(*_ROLES[view])], rate)
        one, other = np.array(list(combinations(range(points.shape[1]), 2))).T
        lengths = _norm(points[:, one] - points[:, other])
    let_go(positions)
    size = np.fmax(lengths.mean(axis=1), 1e-12)
    return Trace(view, np.nan_to_num((lengths / size[:, None] - 1) @ _mixing(lengths.shape[1])), np.log(size))


def _blurred(positions: np.ndarray, rate: float) -> np.ndarray:
    """The positions at TRACE_RATE."""
    from scipy.sparse import csr_array

    frames, width = len(positions), max(_BLUR_SECONDS * rate, _LEAST_BLUR_FRAMES)
    centres = np.arange(0, frames - 0.5, rate / TRACE_RATE)[:, None]
    reach = int(np.ceil(_BLUR_REACH * width))
    taps = np.round(centres).astype(int) + np.arange(-reach, reach + 1)
    weights = np.exp(-0.5 * ((taps - centres) / width).astype(np.float32) ** 2)
    weights /= weights.sum(axis=1, keepdims=True)
    rows = np.arange(len(centres) + 1) * taps.shape[1]
    blur = csr_array((weights.ravel(), taps.clip(0, frames - 1).ravel(), rows), (len(centres), frames))
    return (blur @ positions.reshape(frames, -1).astype(np.float32, copy=False)).reshape(len(centres), -1, 3)


def _ranked_radii(points: np.ndarray) -> np.ndarray:
    """For joints in any order: sorted distances from their middle, and from a point drawn to the outermost ones."""
    points = points - points.mean(axis=1, keepdims=True)
    radii = _norm(points)
    pull = (radii / np.maximum(radii.max(axis=1, keepdims=True), 1e-12)) ** 4
    outer = np.einsum("tj,tjc->tc", pull, points) / np.maximum(pull.sum(axis=1, keepdims=True), 1e-12)
    ranks = np.linspace(0, points.shape[1] - 1, _RANKS).round().astype(int)
    return np.hstack([np.sort(lengths, axis=1)[:, ranks] for lengths in (radii, _norm(points - outer[:, None]))])


def _norm(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...c,...c->...", vectors, vectors))


@cache
def _mixing(lengths: int) -> np.ndarray:
    # RandomState, unlike Generator, promises the same numbers in every release of NumPy.
    signs = np.random.RandomState(0).choice([-1, 1], (lengths, _CHANNELS))
    return (signs / np.sqrt(lengths)).astype(np.float32)
