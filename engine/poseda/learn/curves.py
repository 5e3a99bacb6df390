"""The curves that training draws."""

from typing import NamedTuple

SOURCE_STAGE, ADAPTATION_STAGE, CORRECTION_STAGE = "source training", "adaptation", "training with target labels"
# The stage of a method that does not start from the source-only model.
RETRAINING_STAGE = "new model on both domains"
SOURCE_VALIDATION = "source validation"
TARGET_WATCHED = "target (watched only)"


class Point(NamedTuple):
    """One value of one curve."""

    stage: str
    step: int
    name: str
    value: float
