"""Put a table's rows on an even clock."""

import numpy as np

from poseda.data.capture import check_size
from poseda.errors import DataError


def on_even_clock(stamps: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Resample rows stamped with times or frame numbers; skipped frames become NaN.

    Returns the positions, the nearest row to each new frame, and the step between frames.
    """
    if len(stamps) < 2:
        raise DataError("it has fewer than two frames")
    order = np.argsort(stamps, kind="stable")
    stamps, positions = stamps[order], positions[order]
    steps = np.diff(stamps)
    if not np.isfinite(stamps).all():
        raise DataError("a row has no frame number or time")
    if not steps.all():
        raise DataError(f"two rows are both at {stamps[np.argmin(steps)]:g}; a file must hold one person")
    typical = np.quantile(steps, 0.5, method="lower")
    # Averaging the regular steps undoes the rounding of printed times.
    step = steps[steps < 1.5 * typical].mean()
    count = round((stamps[-1] - stamps[0]) / step) + 1
    check_size(count, positions.shape[1])
    if count == len(stamps) and steps.max() < 1.5 * typical:
        return positions, order, float(step)
    place = np.interp(stamps[0] + step * np.arange(count), stamps, np.arange(len(stamps)))
    nearest = np.rint(place).astype(int)
    frames = positions[nearest]
    frames[np.abs(stamps[nearest] - stamps[0] - step * np.arange(count)) > 0.75 * step] = np.nan
    return frames, order[nearest], float(step)
