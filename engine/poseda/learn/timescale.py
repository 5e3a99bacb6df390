"""How long the sources' actions last, and the network and window that suit them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from poseda.catalog import BACKBONES
from poseda.config import AUTO, FitConfig
from poseda.core.recording import Interval, Recording
from poseda.core.timeline import OTHER
from poseda.prepare.windows import TABLE_STRIDE_SECONDS, WindowShape

_SHORT_CLIP_SECONDS, _CLIP_FRAMES = 5.0, 32
_WINDOW_SECONDS, _WINDOW_RATE, _MOST_WINDOW_FRAMES = 2.0, 25, 25
# Actions are brief if a quarter of them usually last less than this.
_BRIEF_SECONDS = 4.0
# Brief actions get a tick every 0.1 s, and those under half a second one every 0.05 s.
_BRIEF_TICKS, _FLEETING_SECONDS, _FLEETING_TICKS = 5, 0.5, 10
# A per-frame network needs changes of action to learn from: without them it learns never to change its mind.
_LEAST_CHANGES = 12
# Ticks of context to each side. With few bouts of each action, a long context would only be learned by heart.
_LONG_REACH, _SHORT_REACH, _AMPLE_BOUTS = 64, 16, 4
# Labels less than this far apart are neighbours.
_NEIGHBOUR_SECONDS = 0.3


def bout_lengths(recordings: Sequence[Recording]) -> dict[str, list[float]]:
    """Seconds, by action in lower case."""
    lengths = defaultdict(list)
    for recording in recordings:
        for bout in _bouts(recording):
            lengths[bout.action.casefold()].append(bout.seconds)
    return lengths


def _bouts(recording: Recording) -> Iterator[Interval]:
    """Its labels, with neighbours of one action made one."""
    current = None
    for segment in recording.labels.bouts:
        if current and current.action == segment.action and _touch(current, segment):
            current = current._replace(end=segment.end)
            continue
        if current:
            yield current
        current = segment
    if current:
        yield current


def _touch(earlier: Interval, later: Interval) -> bool:
    return later.start - earlier.end < _NEIGHBOUR_SECONDS


def _shows_changes(recordings: Sequence[Recording]) -> bool:
    """Whether most labelled bouts have another right beside them."""
    bouts = changes = 0
    for recording in recordings:
        own = list(_bouts(recording))
        bouts += len(own)
        changes += sum(_touch(earlier, later) for earlier, later in pairwise(own))
    return changes >= max(_LEAST_CHANGES, bouts / 2)


def choose_network(config: FitConfig, sources: Sequence[Recording]) -> tuple[str, WindowShape]:
    """The backbone and its window. Settings that the user gave stand."""
    lengths = [own for action, own in bout_lengths(sources).items() if action != OTHER]
    brief_seconds = float(np.quantile([np.median(own) for own in lengths], 0.25))
    typical = float(np.median([recording.seconds for recording in sources]))
    brief, ticks = (
        brief_seconds < _BRIEF_SECONDS,
        _FLEETING_TICKS if brief_seconds < _FLEETING_SECONDS else _BRIEF_TICKS,
    )
    backbone, seconds, frames = config.model.backbone, config.input.window_seconds, config.input.window_frames
    if backbone == AUTO:
        backbone = "dilated" if brief and _shows_changes(sources) else "temporal"
    if BACKBONES[backbone].load().per_frame:
        tick = TABLE_STRIDE_SECONDS / ticks
        ample = np.median([len(own) for own in lengths]) >= _AMPLE_BOUTS and _shows_changes(sources)
        reach = max(2, round(seconds / tick) // 2 or frames // 2 or (_LONG_REACH if ample else _SHORT_REACH))
        return backbone, WindowShape(2 * reach + 1, round((2 * reach + 1) * tick, 3), per_frame=True, ticks=ticks)
    if not seconds and typical < _SHORT_CLIP_SECONDS:
        return backbone, WindowShape(frames or _CLIP_FRAMES, round(typical, 2), whole_clips=True)
    seconds = seconds or _WINDOW_SECONDS
    frames = frames or int(np.clip(round(_WINDOW_RATE * seconds), 4, _MOST_WINDOW_FRAMES))
    return backbone, WindowShape(frames, seconds, ticks=ticks if brief else 1)
