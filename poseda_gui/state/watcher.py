"""Looking at a model while it trains: how it sees a fixed sample of windows."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from poseda.core import Lab, Recording
from poseda.errors import DataError

if TYPE_CHECKING:
    from poseda.learn import Recogniser

# For the sources, and again for the target.
_RECORDINGS = 24
_WINDOWS = 240
# A per-frame network does this many consecutive frames sooner than a few scattered ones, each with its context.
_CONSECUTIVE_WINDOWS = 3000
# Looking takes at most this share of the training's time.
_SHARE = 0.05
_LEAST_PAUSE_SECONDS = 0.7


class Glimpse(NamedTuple):
    """The same windows each time. A source's action is its label, and the target's is predicted."""

    embeddings: np.ndarray
    actions: list[str]
    is_source: np.ndarray


class Watcher:
    """The training thread calls `look`, and the window reads `latest`. It never reads a label of the target.

    Args:
        target: Empty for everyone, whose recordings without labels then stand for the target.
        sources: Empty for everyone who has labels.
    """

    def __init__(self, lab: Lab, target: str, sources: Sequence[str]) -> None:
        # Set by the window, so that nothing is spent while nobody looks.
        self.is_wanted = False
        self.latest: Glimpse | None = None
        self._due = 0.0
        labelled = []
        others = []
        for recording in lab.recordings:
            has_labels = bool(recording.standing_labels.bouts)
            if recording.subject == target or not (target or has_labels):
                others.append(recording)
            elif has_labels and (not sources or recording.subject in sources):
                labelled.append(recording)
        self._sides = {True: _some(labelled), False: _some(others)}

    def look(self, model: "Recogniser") -> None:
        started = time.monotonic()
        if not self.is_wanted or started < self._due:
            return
        cpu = time.thread_time()
        modes = {module: module.training for module in model.modules()}
        embeddings = []
        actions = []
        is_source = []
        for are_sources, recordings in self._sides.items():
            for recording in recordings:
                try:
                    features, names = _sample(model, recording, 1 / len(recordings), are_sources)
                except DataError:
                    # The model cannot take this skeleton. If that matters to the run, the run says so.
                    continue
                embeddings.append(features)
                actions += names
                is_source += [are_sources] * len(names)
        # A method may hold some layers still, and being watched must not change what is learned.
        for module, was_training in modes.items():
            module.training = was_training
        if actions:
            self.latest = Glimpse(np.concatenate(embeddings), actions, np.array(is_source))
        self._due = started + max((time.thread_time() - cpu) / _SHARE, _LEAST_PAUSE_SECONDS)


def _some(recordings: list[Recording]) -> list[Recording]:
    return [recordings[place] for place in np.random.default_rng(0).permutation(len(recordings))[:_RECORDINGS]]


def _sample(model: "Recogniser", recording: Recording, share: float, is_source: bool) -> tuple[np.ndarray, list[str]]:
    from poseda.learn import inference
    from poseda.prepare import tile

    windows = tile([recording], model.spec.window)
    labels = recording.standing_labels.bouts if is_source else ()
    named = sorted({bout.action for bout in labels})
    classes = recording.frame_classes(labels, named)[windows.centre.astype(int)]
    rows = np.flatnonzero((classes >= 0) | (not is_source))
    if not len(rows):
        return np.zeros((0, model.encoder.features), np.float32), []
    random = np.random.default_rng(0)
    asked = None
    if model.spec.window.per_frame:
        length = round(share * _CONSECUTIVE_WINDOWS)
        first = random.choice(rows[rows <= max(rows[0], rows[-1] - length)])
        asked = np.arange(first, min(first + length, len(windows)))
        rows = np.intersect1d(rows, asked)
    rows = np.sort(random.permutation(rows)[: round(share * _WINDOWS)])
    if asked is None:
        asked = rows
    features = inference.features(model, windows[asked], inference.rows_of(model, recording))
    features = features[np.searchsorted(asked, rows)]
    if is_source:
        actions = [named[place] for place in classes[rows]]
    else:
        actions = [model.classes[place] for place in inference.log_probabilities(model, features).argmax(axis=1)]
    return features.float().cpu().numpy(), actions
