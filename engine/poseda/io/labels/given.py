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
        return _from_spans(given, frames, rate)
    if len(given) != frames:
        raise DataError(f"it has {frames} frames, but {len(given)} labels")
    segments, start = [], 0
    for action, run in groupby(action if _is_action(action) else None for action in given):
        end = start + len(list(run))
        if action is not None:
            segments.append((start, end, _spelled(action)))
        start = end
    return tuple(segments)


def _from_spans(spans: list[Any], frames: int, rate: float) -> tuple[FrameSpan, ...]:
    segments = []
    for span in spans:
        if len(span) < 3 or not 0 <= span[0] * rate < min(span[1] * rate, frames) or span[1] * rate > frames + rate:
            raise DataError(f"the label {tuple(span)} is not (start, end, action) within its {frames / rate:.1f} s")
        if _is_action(span[2]):
            segments.append((round(span[0] * rate), min(round(span[1] * rate), frames), _spelled(span[2])))
    for (_, end, earlier), (start, _, later) in pairwise(sorted(segments)):
        if start < end:
            raise DataError(f"its labels {earlier} and {later} overlap at {start / rate:.1f} s")
    return tuple(sorted((start, end, action) for start, end, action in segments if start < end))


def _is_action(label: object) -> bool:
    """NumPy and pandas mark a missing value with NaN or NA."""
    if label is None or isinstance(label, str):
        return bool(label and label.strip())
    import pandas as pd

    return not pd.isna(label)  # type: ignore[call-overload]


def _spelled(action: object) -> str:
    # A column of class numbers holds floats as soon as one of them is missing.
    name = str(int(action)) if isinstance(action, float) and action.is_integer() else str(action)
    return action_spellings([name])[name]
