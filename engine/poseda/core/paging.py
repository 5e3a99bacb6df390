"""Large datasets are mapped from files, and need not all stay in memory."""

import math
import mmap
import tempfile
from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

import numpy as np

_HELD_BYTES = 128 << 20
_SLAB_BYTES = 128 << 20


class _HasPositions(Protocol):
    @property
    def positions(self) -> np.ndarray: ...


Motion = TypeVar("Motion", bound=_HasPositions)


def paged(motions: Iterable[Motion]) -> Iterator[Motion]:
    """Go through recordings with only one of them in memory at a time, if they are mapped from a file."""
    for motion in motions:
        yield motion
        release(motion.positions)


def release(positions: np.ndarray) -> None:
    """Give back the pages of the file that these are mapped from, if any. They are read again when next needed."""
    owner: object = positions
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)


class Spill:
    """While a folder is read, arrays after the first few move to temporary files, which vanish with them."""

    def __init__(self) -> None:
        self._held_bytes = 0
        # The unused end of the newest file. One holds many arrays, as each mapping keeps a file open.
        self._free = np.zeros(0, np.uint8)

    def keep(self, array: np.ndarray) -> np.ndarray:
        """The same values, writable."""
        if self._held_bytes < _HELD_BYTES:
            self._held_bytes += array.nbytes
            return array
        size = math.ceil(array.nbytes / mmap.PAGESIZE) * mmap.PAGESIZE
        if len(self._free) < size:
            try:
                self._free = _slab(max(size, _SLAB_BYTES))
            except OSError:
                # Hold some more, so that a full disk is not tried again for every array.
                self._held_bytes = 0
                return array
        kept = np.ndarray(array.shape, array.dtype, self._free)
        self._free = self._free[size:]
        kept[:] = array
        release(kept)
        return kept


def _slab(size: int) -> np.ndarray:
    with tempfile.TemporaryFile() as file:
        # Written out, so that a full disk is an error here and not a crash when a page is first used.
        file.write(bytes(size))
        file.flush()
        return np.asarray(np.memmap(file, np.uint8, "r+"))
