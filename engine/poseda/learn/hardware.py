"""The device that trains, and its memory."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from poseda.errors import ConfigError, TrainingError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_OUT_OF_MEMORY = ("out of memory", "allocate memory", "not enough memory")


def _present_devices() -> list[str]:
    """The fastest first."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    return [name for name, found in present.items() if found]


def has_device(wanted: str) -> bool:
    return wanted == "auto" or wanted in _present_devices()


def choose_device(wanted: str) -> torch.device:
    if not has_device(wanted):
        raise ConfigError(f"This computer, or this build of torch, has no {wanted} device. Choose auto or cpu.")
    return torch.device(_present_devices()[0] if wanted == "auto" else wanted)


@contextmanager
def advising_on_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # torch raises a plain RuntimeError for the CPU's and MPS's memory.
        if isinstance(error, RuntimeError) and not any(words in str(error) for words in _OUT_OF_MEMORY):
            raise
        raise TrainingError(
            "Memory ran out. Lower the batch size, or choose a smaller backbone or fewer sources."
        ) from error


@contextmanager
def at_most_threads(most: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    # A thread that began under another's limit must not put that limit back as everyone's.
    if most is None or before <= most:
        yield
        return
    torch.set_num_threads(most)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def keep_freed_memory() -> None:
    """glibc returns large blocks to the kernel at once, so every step would fault its activations in anew."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 << 20)
