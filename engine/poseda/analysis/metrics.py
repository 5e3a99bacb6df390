"""Scores from true and predicted classes. scikit-learn's take a second to import, and are the tests' oracle."""

from typing import NamedTuple

import numpy as np

_Z_95 = 1.959964


class ClassScores(NamedTuple):
    """A value per class; NaN where it has no true, or no predicted, windows."""

    precision: np.ndarray
    recall: np.ndarray
    support: np.ndarray


def confusion_matrix(true: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Rows are true classes, columns predicted ones."""
    return np.bincount(true * classes + predicted, minlength=classes**2).reshape(classes, classes)


def class_scores(confusion: np.ndarray) -> ClassScores:
    with np.errstate(invalid="ignore"):
        hits = confusion.diagonal()
        support = confusion.sum(axis=1)
        return ClassScores(hits / confusion.sum(axis=0), hits / support, support)


def accuracy(true: np.ndarray, predicted: np.ndarray) -> float | None:
    return float(np.mean(true == predicted)) if len(true) else None


def balanced_accuracy(true: np.ndarray, predicted: np.ndarray) -> float | None:
    """The mean recall of the classes that occur."""
    if not len(true):
        return None
    return float(np.mean([np.mean(predicted[true == label] == label) for label in np.unique(true)]))


def wilson_interval(right: int, count: int) -> tuple[float, float]:
    """The 95% interval of a share, which stays honest for few trials and for none or all right."""
    middle = (right + _Z_95**2 / 2) / (count + _Z_95**2)
    half = _Z_95 * (right * (count - right) / count + _Z_95**2 / 4) ** 0.5 / (count + _Z_95**2)
    return max(0.0, middle - half), min(1.0, middle + half)
