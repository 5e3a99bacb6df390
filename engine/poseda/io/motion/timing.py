"""Put a table's rows on an even clock."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from poseda.errors import DataError
from poseda.io.table import plain
from poseda.prepare.capture import Capture, check_size
from poseda.prepare.repair import ASSUMED_RATE

ONE_PERSON = "if it holds several people, add a 'person' column"
_TIME_WORDS = "time t timestamp timestamps elapsed elapsedtime timeelapsed relativetime unixtime capturetime".split()
_UNIT_WORDS = {
    1.0: "s sec secs second seconds",
    1e-3: "ms msec millis millisecond milliseconds",
    1e-6: "us μs usec micros microsecond microseconds",
    1e-9: "ns nsec nanos nanosecond nanoseconds",
}
_STATED_UNITS = {"seconds": 1.0, "milliseconds": 1e-3} | {
    time + link + word: seconds
    for seconds, words in _UNIT_WORDS.items()
    for time, link, word in product(_TIME_WORDS, ("", "in"), words.split())
    # "Timestamps" is a plural.
    if time + link + word not in _TIME_WORDS
}
# For a clock that names no unit. Windows, and so the Kinect, counts in ticks.
_SMALL_UNITS = {"milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9, "ticks of 100 ns": 1e-7}
_USUAL_RATES = (5, 1001)
_POSSIBLE_RATES = (0.99, 2001)
_SKIP = 1.5  # of a usual step: a longer one has skipped a frame
# A jump longer than the whole recording is a typing error if it cuts off only a row or two.
_STRAY_ROWS = 2
_SHORT_JUMP_FRAMES = 300
_BLANK_FRAMES_PER_ROW = 20
_FREE_BLANK_FRAMES = 100_000
_RATE_TOLERANCE = 0.05
# In seconds. Capture software counts from the trial's beginning, but a script may use any clock.
_LATEST_START = 600
_LATEST_MAKERS_START = 24 * 3600


@dataclass(frozen=True, eq=False)
class Clock:
    """A column of times or frame numbers."""

    heading: str
    stamps: np.ndarray


@dataclass(frozen=True, eq=False)
class Timed:
    positions: np.ndarray
    rows: np.ndarray  # the nearest row to each frame
    rate: float | None
    notes: tuple[str, ...] = ()
    # The first row's time in seconds, if the rows have times in a known unit.
    start: float | None = None
    # The first row's frame number, and how far the numbers go up from one row to the next.
    first_number: float = 0
    number_step: float = 1


def is_time_heading(heading: str) -> bool:
    return plain(heading) in _TIME_WORDS or plain(heading) in _STATED_UNITS


def on_even_clock(
    positions: np.ndarray,
    lines: np.ndarray,
    frames: Clock | None,
    times: Clock | None,
    stated_rate: float | None,
    row_word: str = "line",
) -> Timed:
    """Order and space the rows by their clocks; skipped frames become NaN. Errors number the rows by `lines`."""
    if len(positions) < 2:
        raise DataError("it has fewer than two frames")
    # Frame numbers are exact and times are rounded, but without a stated rate only times show an uneven pace.
    clocks = [clock for clock in ((frames, times) if stated_rate else (times, frames)) if clock is not None]
    if not clocks:
        return Timed(positions, np.arange(len(positions)), stated_rate)
    clock = next((clock for clock in clocks if _tells_rows_apart(clock)), clocks[0])
    positions, rows, step = _resample(clock, positions, lines, row_word)
    timed = Timed(positions, rows, stated_rate)
    time_step = step
    if clock is not times:
        timed = replace(
            timed, rate=stated_rate and stated_rate / step, first_number=clock.stamps.min(), number_step=step
        )
        time_step = step * _time_per_frame(clock, times) if times else 0.0
    unit, notes = _unit_of(times, time_step) if times else (None, ())
    if times is None or unit is None:
        return timed
    measured = round(1 / (time_step * unit), 2)
    first_time = float(times.stamps[rows[0]])
    timed = replace(timed, start=round(first_time * unit, 6) if np.isfinite(first_time) else None)
    if not timed.rate:
        return replace(timed, rate=measured, notes=notes)
    # Coarse times of a short recording say little about its rate.
    tolerance = max(_RATE_TOLERANCE, 2 / len(np.unique(times.stamps)))
    if abs(measured / timed.rate - 1) < tolerance or not _POSSIBLE_RATES[0] <= measured <= _POSSIBLE_RATES[1]:
        return timed
    note = f"the header gives {timed.rate:g} frames a second, and the times give {measured:g}, which is used"
    return replace(timed, rate=measured, notes=(*notes, note))


def with_start(capture: Capture, timed: Timed, first_frame_number: int | None) -> Capture:
    """With the start that its clocks state, unless they count from midnight, 1970 or a device's switching on.

    `first_frame_number` is what the file's maker calls a trial's first frame, or None for anybody's table.
    """
    latest = _LATEST_START if first_frame_number is None else _LATEST_MAKERS_START
    if timed.start is not None:
        return replace(capture, start=timed.start) if abs(timed.start) < latest else capture
    capture = replace(capture, frame_step=max(1, round(timed.number_step)))
    if first_frame_number is None:
        first_frame_number = 1 if timed.first_number == 1 else 0
    skipped = max(0, timed.first_number - first_frame_number) / timed.number_step
    return replace(capture, frames_before=skipped) if skipped < latest * (timed.rate or ASSUMED_RATE) else capture


def _tells_rows_apart(clock: Clock) -> bool:
    return bool(np.isfinite(clock.stamps).all() and np.diff(np.sort(clock.stamps)).all())


def _time_per_frame(frames: Clock, times: Clock) -> float:
    """Measured over half the recording, which undoes rounding, from many pairs of rows, which outvote a wrong one."""
    half = len(frames.stamps) // 2
    slopes = (times.stamps[half:] - times.stamps[:-half]) / (frames.stamps[half:] - frames.stamps[:-half])
    slopes = slopes[np.isfinite(slopes)]
    return float(np.median(slopes)) if len(slopes) else 0.0


def _unit_of(times: Clock, step: float) -> tuple[float | None, tuple[str, ...]]:
    """The seconds in one unit of a clock that goes up by `step` a frame, and a note if that is a guess."""
    unit = _STATED_UNITS.get(plain(times.heading))
    # Times that go up by one are frame numbers.
    if step <= 0 or (unit is None and step == 1):
        return None, ()
    if unit is None and step > 1:
        for lowest, highest in (_USUAL_RATES, _POSSIBLE_RATES):
            for name, seconds in _SMALL_UNITS.items():
                if lowest <= 1 / (step * seconds) <= highest:
                    return seconds, (f"the {times.heading!r} column names no unit, and is read as {name}",)
    return unit or 1.0, ()


def check_stamps(clock: Clock, lines: np.ndarray) -> None:
    if not (known := np.isfinite(clock.stamps)).all():
        raise DataError(f"line {lines[known.argmin()]} has no {clock.heading!r}")


def _resample(
    clock: Clock, positions: np.ndarray, lines: np.ndarray, row_word: str
) -> tuple[np.ndarray, np.ndarray, float]:
    """The positions, the nearest row to each new frame, and the step between frames."""
    check_stamps(clock, lines)
    order = np.argsort(clock.stamps, kind="stable")
    stamps, lines = clock.stamps[order], lines[order]
    steps = np.diff(stamps)
    if not steps.all():
        row = steps.argmin()
        raise DataError(f"{row_word}s {lines[row]} and {lines[row + 1]} are both at {stamps[row]:.12g}; {ONE_PERSON}")
    typical = np.quantile(steps, 0.5, method="lower")
    # Averaging the regular steps undoes the rounding of printed times.
    step = float(steps[steps < _SKIP * typical].mean())
    _check_jumps(Clock(clock.heading, stamps), lines, step, row_word)
    count = round((stamps[-1] - stamps[0]) / step) + 1
    check_size(count, positions.shape[1])
    if count == len(stamps) and steps.max() < _SKIP * typical:
        is_in_order = (np.diff(order) == 1).all()
        return (positions if is_in_order else positions[order]), order, step
    moments = stamps[0] + step * np.arange(count)
    nearest = np.rint(np.interp(moments, stamps, np.arange(len(stamps)))).astype(int)
    frames = positions[order[nearest]]
    frames[np.abs(stamps[nearest] - moments) > step * _SKIP / 2] = np.nan
    return frames, order[nearest], step


def _check_jumps(clock: Clock, lines: np.ndarray, step: float, row_word: str) -> None:
    """Refuse a mistyped time before making blank frames for it. A dropout has rows on both sides."""
    rows = len(lines)
    jumps = np.diff(clock.stamps) / step
    before = int(jumps.argmax())
    is_stray = min(before + 1, rows - before - 1) <= _STRAY_ROWS and jumps[before] > max(rows, _SHORT_JUMP_FRAMES)
    if is_stray or not jumps.sum() - rows <= max(_BLANK_FRAMES_PER_ROW * rows, _FREE_BLANK_FRAMES):
        odd, nearest = (before, before + 1) if before + 1 < rows / 2 else (before + 1, before)
        raise DataError(
            f"{row_word} {lines[odd]} has {clock.heading!r} {clock.stamps[odd]:.12g}, far from the nearest row's "
            f"{clock.stamps[nearest]:.12g}; correct it, or split the file there"
        )
