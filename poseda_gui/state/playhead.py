"""Finding what lies at the playhead, in a time that does not grow with the recording."""

import numpy as np


class Nearest:
    """Of some rows, each with a time, the one nearest to a moment."""

    def __init__(self, times: np.ndarray, rows: np.ndarray | None = None) -> None:
        order = np.argsort(times, kind="stable")
        self._rows = order if rows is None else rows[order]
        ordered = times[order].astype(float)
        self._borders = (ordered[:-1] + ordered[1:]) / 2

    def at(self, seconds: float) -> int | None:
        return int(self._rows[np.searchsorted(self._borders, seconds)]) if len(self._rows) else None
