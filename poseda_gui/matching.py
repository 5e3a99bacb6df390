"""Which of the open recordings a run was made from."""

import math
from collections.abc import Sequence

from poseda.core.lab import Lab
from poseda.core.recording import Recording
from poseda.runs.run import Run


def match_recordings(run: Run, lab: Lab | None) -> list[Recording | None]:
    """By name and content; failing that by either, as files are renamed and parsing can differ in the last bit."""
    loaded = lab.recordings if lab else ()
    by_name = {(item.subject, item.name): item for item in loaded}
    by_digest = {item.digest: item for item in loaded}
    same_place = lab is not None and lab.location == run.summary.data_location
    found = []
    for wanted in run.recordings:
        named = by_name.get((wanted.subject, wanted.name))
        trusted = named is not None and (same_place or named.digest == wanted.digest)
        found.append(named if trusted else by_digest.get(wanted.digest))
    return found


def unchanged_targets(run: Run, matched: Sequence[Recording | None]) -> dict[str, int]:
    """The run's index of each open recording for which its stored timeline still holds."""
    found = {index: item for index in run.targets if (item := matched[index])}
    if len(found) == len(run.targets) and run.summary.target_seconds:
        # A corrected rate changes no digest.
        seconds = sum(item.tracked.sum() / item.rate for item in found.values())
        if not math.isclose(seconds, run.summary.target_seconds):
            return {}
    return {item.name: index for index, item in found.items() if item.digest == run.recordings[index].digest}
