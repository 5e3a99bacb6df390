"""Ranges of frames, and ways through recordings too long to copy."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

# Small enough for the processor's cache.
_CHUNK_FRAMES = 4096
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def chunks(frames: int) -> Iterator[slice]:
    return (slice(start, min(start + _CHUNK_FRAMES, frames)) for start in range(0, frames, _CHUNK_FRAMES))


def spread(frames: int, most: int) -> np.ndarray:
    """At most `most` frames from all over, in order, and at no regular step that could keep time with a gait."""
    if frames <= most:
        return np.arange(frames)
    return np.unique((np.arange(most) * _GOLDEN_RATIO % 1 * frames).astype(int))


def transformed(positions: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`positions @ matrix` in float32, written over `positions` if that is float32 already."""
    result = positions if positions.dtype == np.float32 else np.empty(positions.shape, np.float32)
    if result is positions and np.array_equal(matrix, np.eye(3)):
        return result
    for frames in chunks(len(positions)):
        block = positions[frames]
        result[frames] = (block.reshape(-1, 3) @ matrix).reshape(block.shape)
    return result


def runs_of(mask: np.ndarray) -> list[tuple[int, int]]:
    """The (start, end) ranges over which a boolean array is true."""
    edges = np.flatnonzero(np.diff(mask.astype(np.int8), prepend=0, append=0)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def equal_runs(values: np.ndarray) -> list[tuple[int, int]]:
    """The (start, end) ranges over which an array keeps one value."""
    if not len(values):
        return []
    return list(pairwise([0, *(np.flatnonzero(np.diff(values)) + 1).tolist(), len(values)]))


def mask_of(spans: Iterable[Sequence[Any]], frames: int) -> np.ndarray:
    """True within each span, which begins with its start and end."""
    mask = np.zeros(frames, bool)
    for start, end, *_ in spans:
        mask[start:end] = True
    return mask
