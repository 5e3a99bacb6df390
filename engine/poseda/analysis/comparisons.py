"""Means and differences with 95% intervals over people. Each person is one observation, however long they moved."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import scipy

from poseda.analysis.measures import Measurements, Value

# Each person's value of one measure.
Points = Mapping[str, Value]


class Mean(NamedTuple):
    """The limits are NaN with fewer than two people."""

    value: float
    low: float
    high: float
    people: int


class Difference(NamedTuple):
    """The second mean less the first. When it is paired, the means are of those who are in both."""

    first_mean: float
    second_mean: float
    value: float
    low: float
    high: float
    people: int
    paired: bool


def mean_over_people(numbers: Iterable[float]) -> Mean:
    """With Student's interval."""
    sample = np.array(list(numbers), float)
    if len(sample) < 2:
        return Mean(float(sample[0]) if len(sample) else np.nan, np.nan, np.nan, len(sample))
    mean = float(sample.mean())
    half = float(scipy.special.stdtrit(len(sample) - 1, 0.975) * sample.std(ddof=1) / np.sqrt(len(sample)))
    return Mean(mean, mean - half, mean + half, len(sample))


def difference_between(first: Points, second: Points) -> Difference:
    """Paired over the people who are in both or, if those are few, between the others, with Welch's interval."""
    shared = [person for person in first if person in second]
    if shared and 2 * len(shared) >= min(len(first), len(second)):
        before, after = (np.array([points[person].number for person in shared]) for points in (first, second))
        value, low, high, people = mean_over_people(after - before)
        return Difference(float(before.mean()), float(after.mean()), value, low, high, people, paired=True)
    before, after = (
        np.array([value.number for person, value in points.items() if person not in shared])
        for points in (first, second)
    )
    first_mean, second_mean = (mean_over_people(sample).value for sample in (before, after))
    value = second_mean - first_mean
    half = _welch_half_width(before, after)
    return Difference(first_mean, second_mean, value, value - half, value + half, len(before) + len(after), False)


def _welch_half_width(first: np.ndarray, second: np.ndarray) -> float:
    sizes = np.array([len(first), len(second)])
    if sizes.min() < 2:
        return np.nan
    variances = np.array([first.var(ddof=1), second.var(ddof=1)]) / sizes
    if not variances.any():
        return 0.0
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    return float(scipy.special.stdtrit(freedom, 0.975) * np.sqrt(variances.sum()))


def points_by_measure(measurements: Measurements, action: str) -> dict[str, dict[str, Value]]:
    """For each measure of an action, the value of each person who has one."""
    points: dict[str, dict[str, Value]] = {}
    for person, recordings in measurements.split("subject").items():
        for measure, value in recordings.values(action).items():
            points.setdefault(measure, {})[person] = value
    return points
