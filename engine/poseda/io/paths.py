"""Paths that come from users and their tables."""

import os
from pathlib import Path


def absolute(location: str | Path) -> Path:
    return Path(os.path.normpath(Path(location).expanduser().absolute()))


def joined(folder: Path, name: str) -> Path:
    """`name` may have been written on Windows."""
    return Path(os.path.normpath(folder / name.replace("\\", "/")))


def is_file(path: Path) -> bool:
    """Unlike Path.is_file, false for a name that is too long, or in a folder that may not be entered."""
    return os.path.isfile(path)  # noqa: PTH113
