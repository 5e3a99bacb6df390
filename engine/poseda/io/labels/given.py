"""Labels as Python programs hold them."""

from collections.abc import Iterable
from itertools import groupby, pairwise
from typing import Any

from poseda.core.recording import FrameSpan
from poseda.core.spelling import action_spellings
from poseda.errors import DataError


def segments_from(labels: str | Iterable[Any], frames: int, rate: float) -> tuple[FrameSpan, ...]:
    """From one action, an action or None for each frame, or spans of (start, end, action) in seconds."""
    given = [labels] * frames if isinstance(labels, str) else list(labels)
    if all(isinstance(item, tuple | list) for item in given):
        segments = _from_spans(given, frames, rate)
    else:
        segments = _from_frames(given, frames)
    spelled = action_spellings(action for _, _, action in segments)
    return tuple((start, end, spelled[action]) for start, end, action in segments)


def _from_frames(labels: list[Any], frames: int) -> list[FrameSpan]:
    if len(labels) != frames:
        raise DataError(f"it has {frames} frames, but {len(labels)} labels")
    segments = []
    start = 0
    for action, run in groupby(map(_action_in, labels)):
        end = start + len(list(run))
        if action:
            segments.append((start, end, action))
        start = end
    return segments


def _from_spans(spans: list[Any], frames: int, rate: float) -> list[FrameSpan]:
    segments = []
    for span in spans:
        if len(span) < 3 or not 0 <= span[0] * rate < min(span[1] * rate, frames) or span[1] * rate > frames + rate:
            raise DataError(f"the label {tuple(span)} is not (start, end, action) within its {frames / rate:.1f} s")
        if action := _action_in(span[2]):
            segments.append((round(span[0] * rate), min(round(span[1] * rate), frames), action))
    for (_, end, earlier), (start, _, later) in pairwise(sorted(segments)):
        if start < end:
            raise DataError(f"its labels {earlier} and {later} overlap at {start / rate:.1f} s")
    return sorted((start, end, action) for start, end, action in segments if start < end)


def _action_in(label: Any) -> str:
    """Empty for a missing value: None, NaN, NA, or the "nan" that NumPy makes of NaN in an array of texts."""
    if isinstance(label, str):
        return "" if label == "nan" else str(label).strip()
    if label is None:
        return ""
    import pandas as pd

    if pd.isna(label):
        return ""
    # A column of class numbers holds floats as soon as one of them is missing.
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)
