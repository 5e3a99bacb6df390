"""What each person did, in numbers: time, repetitions, range of motion, speed and posture, by action.

A recording is summarised once, and summaries are then pooled for a file, a person or a session.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import scipy

from poseda.analysis.angles import LIMB_ANGLES, PROJECTED, TRUNK, joint_angles
from poseda.analysis.budgets import Budget, checked_budget
from poseda.analysis.repetitions import RepetitionCounter
from poseda.core.recording import Recording
from poseda.core.roles import SIDES
from poseda.core.spelling import folded, listed, natural_key
from poseda.core.timeline import OTHER, Interval, Timeline
from poseda.errors import ConfigError

BANDS = (20.0, 60.0)
# Stands in place of an action for all of the tracked time, labelled or not.
OVERALL = "(all)"
SMOOTHING_SECONDS = 0.1
# An angle's measures are given only if it was measured for this share of the action's time.
LEAST_MEASURED = 0.5
_POSTURE_ANGLES = (TRUNK, "left_arm_elevation", "right_arm_elevation")
_LONGEST_DROPOUT_IN_A_HOLD = 0.25
_SECONDS_AROUND_A_PEAK = 1.0


class Moment(NamedTuple):
    """The stretch of a recording that a number comes from, in seconds."""

    file: str
    start: float
    end: float


class Value(NamedTuple):
    number: float
    unit: str
    moment: Moment | None = None


class _AngleSummary(NamedTuple):
    """One angle during one action of one recording."""

    seconds: float  # for which it was measured
    mean: float
    lowest: Value
    highest: Value
    fastest: Value
    repetition_ranges: np.ndarray
    # For the angles of posture: the seconds in each band, and the longest hold above each limit.
    band_seconds: Sequence[float]
    holds: Sequence[Value]


class _ActionSummary(NamedTuple):
    seconds: float
    frame_seconds: float  # the same, in whole frames
    bouts: int
    longest: Value
    repetition_seconds: Sequence[float]
    angles: dict[str, _AngleSummary]


@dataclass(frozen=True, eq=False)
class MeasuredRecording:
    """A recording's summaries by action, and the repetitions of each of its bouts but those of `other`."""

    recording: Recording
    timeline: Timeline
    repetitions: dict[Interval, tuple[Interval, ...]]
    actions: dict[str, _ActionSummary]


def labelled_timeline(recording: Recording) -> Timeline:
    """What the labels alone say: the user's over the data's, and `other` where someone looked and saw no action."""
    return recording.standing_labels.with_idle_time()


def checked_bands(bands: Iterable[float | str]) -> tuple[float, ...]:
    """The limits between posture bands, as rising degrees."""
    given = list(bands)
    problem = ConfigError(
        f"Posture bands need limits between 0 and 180°, as in 20,60, not {','.join(map(str, given))}."
    )
    try:
        limits = tuple(sorted(set(map(float, given))))
    except ValueError:
        raise problem from None
    if not limits or not all(0 < limit < 180 for limit in limits):
        raise problem
    return limits


def measure_recording(recording: Recording, timeline: Timeline, bands: Sequence[float] = BANDS) -> MeasuredRecording:
    """Summarise one recording along a timeline. `bands` are the rising limits between posture bands, in degrees."""
    counter = RepetitionCounter(recording)
    repetitions = {bout: counter.repetitions(bout) for bout in timeline.bouts if bout.action != OTHER}
    bouts_by_action = {OVERALL: [Interval(0.0, recording.seconds, OVERALL)]}
    for bout in timeline.bouts:
        bouts_by_action.setdefault(bout.action, []).append(bout)

    tracked = recording.tracked
    bout_counts = _bout_counts(recording, timeline, tracked)
    actions = {}
    selections = {}
    for action, bouts in bouts_by_action.items():
        parts = [part for bout in bouts for part in repetitions.get(bout, ())]
        selections[action] = _Selection.of(recording, bouts, parts)
        longest = max(bouts, key=lambda bout: bout.seconds)
        frames = np.count_nonzero(tracked) if action == OVERALL else len(selections[action].frames)
        actions[action] = _ActionSummary(
            seconds=frames / recording.rate if action == OVERALL else sum(bout.seconds for bout in bouts),
            frame_seconds=frames / recording.rate,
            bouts=bout_counts.get(action, 0),
            longest=Value(longest.seconds, "s", Moment(recording.name, longest.start, longest.end)),
            repetition_seconds=[part.seconds for part in parts],
            angles={},
        )
    for name, degrees in joint_angles(recording.poses).items():
        if np.isnan(degrees).all():
            continue
        trace = _Trace(recording, degrees, bands if name.removesuffix(PROJECTED) in _POSTURE_ANGLES else ())
        for action, selection in selections.items():
            if summary := trace.summary(selection):
                actions[action].angles[name] = summary
    return MeasuredRecording(recording, timeline, repetitions, actions)


def _bout_counts(recording: Recording, timeline: Timeline, tracked: np.ndarray) -> dict[str, int]:
    """Neighbours of one action are one bout, unless tracked time lies between them."""
    counts: dict[str, int] = {}
    previous_end = 0
    previous_action = None
    for start, end, action in recording.in_frames(timeline.bouts):
        if action != previous_action or tracked[previous_end:start].any():
            counts[action] = counts.get(action, 0) + 1
        previous_end = end
        previous_action = action
    return counts


class _Selection(NamedTuple):
    """The frames of one action."""

    frames: np.ndarray
    # Among `frames`: where each stretch of neighbours begins, and the starts and ends of the repetitions in turn.
    breaks: np.ndarray
    repetition_edges: np.ndarray

    @classmethod
    def of(cls, recording: Recording, bouts: Sequence[Interval], repetitions: Sequence[Interval]) -> Self:
        frames = np.flatnonzero(recording.frame_mask(bouts))
        spans = np.searchsorted(frames, [span[:2] for span in recording.in_frames(repetitions)]).reshape(-1, 2)
        return cls(frames, np.flatnonzero(np.diff(frames) > 1) + 1, spans[spans[:, 0] < spans[:, 1]].ravel())


class _Trace:
    """One angle along a recording, without the spikes of single frames."""

    def __init__(self, recording: Recording, degrees: np.ndarray, bands: Sequence[float]) -> None:
        self.recording = recording
        self.bands = bands
        unseen = np.isnan(degrees)
        # Filters need an unbroken signal. What is bridged here is taken out again below.
        bridged = degrees.copy()
        if unseen.any():
            bridged[unseen] = np.interp(np.flatnonzero(unseen), np.flatnonzero(~unseen), degrees[~unseen])
        reach = int(SMOOTHING_SECONDS / 2 * recording.rate)
        smooth = scipy.ndimage.median_filter(bridged, 2 * reach + 1, mode="nearest")
        steps = np.arange(-max(reach, 1), max(reach, 1) + 1)
        slope = scipy.ndimage.correlate1d(smooth, steps * recording.rate / (steps @ steps), mode="nearest")
        self.degrees = np.where(unseen, np.nan, smooth)
        self.speed = np.where(unseen, np.nan, np.abs(slope))
        # A joint that is lost for a frame or two does not end a hold.
        self.held = smooth
        starts, ends = _runs(unseen)
        for start, end in zip(starts, ends, strict=True):
            if end - start > _LONGEST_DROPOUT_IN_A_HOLD * recording.rate:
                self.held[start:end] = np.nan

    def summary(self, selection: _Selection) -> _AngleSummary | None:
        """None if the angle was never measured during the action."""
        degrees = self.degrees[selection.frames]
        measured = np.flatnonzero(~np.isnan(degrees))
        if not len(measured):
            return None
        values = degrees[measured]
        frames = selection.frames[measured]
        at_least = np.array([len(values), *(np.count_nonzero(values >= limit) for limit in self.bands), 0])
        return _AngleSummary(
            seconds=len(values) / self.recording.rate,
            mean=float(values.mean(dtype=float)),
            lowest=self._peak(self.degrees, frames[values.argmin()], "deg"),
            highest=self._peak(self.degrees, frames[values.argmax()], "deg"),
            fastest=self._peak(self.speed, frames[self.speed[frames].argmax()], "deg/s"),
            repetition_ranges=_ranges(degrees, selection.repetition_edges),
            band_seconds=(-np.diff(at_least) / self.recording.rate).tolist() if self.bands else (),
            holds=[self._longest_hold(selection, limit) for limit in self.bands],
        )

    def _peak(self, values: np.ndarray, frame: int, unit: str) -> Value:
        seconds = float(frame / self.recording.rate)
        start = max(0.0, seconds - _SECONDS_AROUND_A_PEAK)
        end = min(self.recording.seconds, seconds + _SECONDS_AROUND_A_PEAK)
        return Value(float(values[frame]), unit, Moment(self.recording.name, start, end))

    def _longest_hold(self, selection: _Selection, limit: float) -> Value:
        # A hold ends with its bout, so a frame that is below every limit is put between the bouts.
        starts, ends = _runs(np.insert(self.held[selection.frames] >= limit, selection.breaks, False))
        if not len(starts):
            return Value(0.0, "s")
        longest = (ends - starts).argmax()
        inserted = np.searchsorted(selection.breaks + np.arange(len(selection.breaks)), starts[longest])
        start = float(selection.frames[starts[longest] - inserted] / self.recording.rate)
        seconds = float((ends[longest] - starts[longest]) / self.recording.rate)
        return Value(seconds, "s", Moment(self.recording.name, start, start + seconds))


def _runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts and the ends of the true stretches, as arrays: noise around a limit makes very many."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _ranges(degrees: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The range within each repetition that was mostly measured."""
    if not len(edges):
        return np.zeros(0)
    # `reduceat` cannot start at the very end.
    padded = np.append(degrees, np.float32(np.nan))
    ranges = (np.fmax.reduceat(padded, edges) - np.fmin.reduceat(padded, edges))[::2]
    measured = np.add.reduceat(~np.isnan(padded), edges, dtype=int)[::2]
    return ranges[measured >= LEAST_MEASURED * np.diff(edges)[::2]]


def band_names(bands: Sequence[float]) -> list[str]:
    """As in "below_20", "20_to_60" and "above_60"."""
    return [f"below_{bands[0]:g}", *(f"{low:g}_to_{high:g}" for low, high in pairwise(bands)), f"above_{bands[-1]:g}"]


def measure_name(angle: str, quantity: str) -> str:
    """As in "left_knee_flexion_range"."""
    return f"{angle}_{quantity}"


def difference_name(angle: str) -> str:
    """The measure that holds the left range less the right, for a left angle. Other angles have none."""
    return measure_name(angle.removeprefix("left_"), "range_difference") if angle.startswith("left_") else ""


@dataclass(frozen=True, eq=False)
class Measurements:
    """The measures of some recordings, to be narrowed with `of` and `split`, and read with `values` and `budget`.

    Attributes:
        model: Describes the model that made the timelines; empty if they are labels alone.
    """

    measured: tuple[MeasuredRecording, ...]
    bands: tuple[float, ...] = BANDS
    model: str = ""

    @property
    def recordings(self) -> list[Recording]:
        return [item.recording for item in self.measured]

    @property
    def actions(self) -> list[str]:
        return sorted({action for item in self.measured for action in item.actions} - {OVERALL}, key=natural_key)

    @property
    def angles(self) -> list[str]:
        """Those that were measured anywhere, with each left one before its right one."""
        found = {angle for item in self.measured for angle in item.actions[OVERALL].angles}
        paired = [TRUNK, *(f"{side}_{angle}" for angle in LIMB_ANGLES for side in SIDES)]
        return [angle + ending for ending in ("", PROJECTED) for angle in paired if angle + ending in found]

    def split(self, fact: str) -> dict[str, Self]:
        """By each recording's "name", "subject", "session" or "group", in their natural order."""
        parts: dict[str, list[MeasuredRecording]] = {}
        for item in self.measured:
            parts.setdefault(getattr(item.recording, fact), []).append(item)
        return {level: replace(self, measured=tuple(parts[level])) for level in sorted(parts, key=natural_key)}

    def of(self, **facts: str) -> Self:
        """The recordings with these facts, as in `of(subject="P1", session="before")`."""
        wanted = facts.items()
        kept = (item for item in self.measured if all(getattr(item.recording, fact) == level for fact, level in wanted))
        return replace(self, measured=tuple(kept))

    def pair(self, first: str, second: str) -> tuple[Self, Self]:
        """The recordings of two sessions, or of two groups."""
        known = []
        for fact in ("session", "group"):
            levels = {folded(level): part for level, part in self.split(fact).items() if level}
            if folded(first) != folded(second) and {folded(first), folded(second)} <= levels.keys():
                return levels[folded(first)], levels[folded(second)]
            known.append(f"{fact}s: {listed(filter(None, self.split(fact)), 12) or 'none'}")
        raise ConfigError(f"{first} and {second} are not two sessions or two groups. The data has {'; '.join(known)}.")

    def budget(self, expected: Iterable[str] = ()) -> Budget:
        """`expected` actions get a line even if these people never seem to do them."""
        return checked_budget([(item.recording, item.timeline) for item in self.measured], bool(self.model), expected)

    def longest_bout(self, action: str) -> Moment | None:
        bouts = [item.actions[action].longest for item in self.measured if action in item.actions]
        return max(bouts, key=_number).moment if bouts else None

    def values(self, action: str) -> dict[str, Value]:
        """Every measure of one action, or of `OVERALL`, with all of the recordings pooled.

        An action that was not done has no time, bouts or repetitions, and no other measures.
        """
        summaries = [item.actions[action] for item in self.measured if action in item.actions]
        seconds = float(sum(summary.seconds for summary in summaries))
        moment = self.longest_bout(action)
        values = {"time": Value(seconds, "s", moment)}
        if action != OVERALL:
            total = sum(
                part.seconds for item in self.measured for name, part in item.actions.items() if name != OVERALL
            )
            if not total:
                return {}
            values["share"] = Value(100 * seconds / total, "%", moment)
            values["bouts"] = Value(sum(summary.bouts for summary in summaries), "count", moment)
        if action not in (OVERALL, OTHER):
            lengths = [length for summary in summaries for length in summary.repetition_seconds]
            values["repetitions"] = Value(len(lengths), "count", moment)
            if lengths:
                values["repetition_time"] = Value(float(np.mean(lengths)), "s", moment)
        frame_seconds = sum(summary.frame_seconds for summary in summaries)
        for angle in dict.fromkeys(angle for summary in summaries for angle in summary.angles):
            parts = [summary.angles[angle] for summary in summaries if angle in summary.angles]
            for quantity, value in self._angle_values(parts, frame_seconds, moment):
                values[measure_name(angle, quantity)] = value
        return values | _differences(values)

    def _angle_values(
        self, parts: Sequence[_AngleSummary], action_seconds: float, moment: Moment | None
    ) -> Iterator[tuple[str, Value]]:
        seconds = sum(part.seconds for part in parts)
        yield "measured", Value(100 * seconds / action_seconds, "%", moment)
        if seconds < LEAST_MEASURED * action_seconds:
            return
        lowest = min((part.lowest for part in parts), key=_number)
        highest = max((part.highest for part in parts), key=_number)
        yield "mean", Value(sum(part.mean * part.seconds for part in parts) / seconds, "deg", moment)
        yield "minimum", lowest
        yield "maximum", highest
        yield "range", highest._replace(number=highest.number - lowest.number)
        if len(ranges := np.concatenate([part.repetition_ranges for part in parts])):
            yield "repetition_range", Value(float(ranges.mean()), "deg", moment)
        yield "peak_speed", max((part.fastest for part in parts), key=_number)
        if not parts[0].holds:
            return
        holds = [max(longest, key=_number) for longest in zip(*(part.holds for part in parts), strict=True)]
        band_seconds = map(sum, zip(*(part.band_seconds for part in parts), strict=True))
        for band, time, example in zip(band_names(self.bands), band_seconds, [lowest, *holds], strict=True):
            yield f"time_{band}", Value(time, "s", example.moment)
            yield f"share_{band}", Value(100 * time / seconds, "%", example.moment)
        for limit, hold in zip(self.bands, holds, strict=True):
            yield f"longest_hold_above_{limit:g}", hold


def _differences(values: dict[str, Value]) -> dict[str, Value]:
    """The left range less the right. Its moment is the peak of the side that moves farther."""
    differences = {}
    for angle in (name + ending for name in LIMB_ANGLES for ending in ("", PROJECTED)):
        left = values.get(measure_name(f"left_{angle}", "range"))
        right = values.get(measure_name(f"right_{angle}", "range"))
        if left and right:
            farther = max(left, right, key=_number)
            differences[difference_name(f"left_{angle}")] = farther._replace(number=left.number - right.number)
    return differences


def _number(value: Value) -> float:
    return value.number


def measure_timelines(
    timelines: Iterable[tuple[Recording, Timeline]], bands: Sequence[float] = BANDS, model: str = ""
) -> Measurements:
    """Measure recordings along their timelines.

    Args:
        timelines: Each recording with a model's timeline, or with its `labelled_timeline`.
        bands: The limits between posture bands, in degrees.
        model: Describes the model; empty for labels alone.
    """
    limits = checked_bands(bands)
    measured = tuple(measure_recording(recording, timeline, limits) for recording, timeline in timelines)
    return Measurements(measured, limits, model)
