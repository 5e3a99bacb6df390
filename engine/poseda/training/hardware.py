"""The device that trains, and its memory."""

import ctypes
import platform

import torch

from poseda.errors import ConfigError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def choose_device(wanted: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if wanted != "auto" and not present[wanted]:
        raise ConfigError(f"This computer, or this build of torch, has no {wanted} device. Choose auto or cpu.")
    return torch.device(next(name for name, found in present.items() if found) if wanted == "auto" else wanted)


def is_out_of_memory(error: Exception) -> bool:
    """torch raises a plain RuntimeError for the CPU's and MPS's memory."""
    return isinstance(error, MemoryError) or any(
        words in str(error) for words in ("out of memory", "allocate memory", "not enough memory")
    )


def keep_freed_memory() -> None:
    """glibc returns large blocks to the kernel at once, so every step would fault its activations in anew."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 << 20)
