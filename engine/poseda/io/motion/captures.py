"""Reading many files."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from poseda.errors import DataError
from poseda.io.motion.readers import read_captures
from poseda.prepare.capture import Capture

# Threads, because processes cannot start from a script without a __main__ guard or from some study workers.
# Parsing holds the interpreter's lock and NumPy's arithmetic does not, so more than two gain nothing.
_THREADS = 2
_FILES_AHEAD = 4
# A larger file is read by the caller when its turn comes: one at a time in memory, and none left running on a cancel.
_AHEAD_BYTES = 32 << 20


def read_files(files: Sequence[Path]) -> Iterator[list[Capture] | DataError]:
    """Each file's captures in order, or why it cannot be read. Reading stops when the caller stops asking."""
    pool = ThreadPoolExecutor(min(_THREADS, os.cpu_count() or 1), "poseda-read")
    ahead: dict[int, Future[list[Capture] | DataError]] = {}
    # The first file of a type imports its libraries, which is not safe in two threads at once.
    known_types = set()
    try:
        for index, file in enumerate(files):
            outcome = ahead.pop(index).result() if index in ahead else _read(file)
            known_types.add(file.suffix)
            for later in range(index + 1, min(index + 1 + _FILES_AHEAD, len(files))):
                if later not in ahead and files[later].suffix in known_types and _is_small(files[later]):
                    ahead[later] = pool.submit(_read, files[later])
            yield outcome
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _read(file: Path) -> list[Capture] | DataError:
    try:
        return read_captures(file)
    except DataError as error:
        # A new error: the caught one's traceback would keep all that was read in memory.
        return DataError(str(error))


def _is_small(file: Path) -> bool:
    try:
        return file.stat().st_size <= _AHEAD_BYTES
    except OSError:
        return False
