"""What is measured of labelled motion, and not trained: scaling, symmetry, and what is familiar."""

from dataclasses import replace

import numpy as np
import torch

from poseda.learn.batches import LabelledFeed
from poseda.learn.inference import glimpses_around, spans_around
from poseda.learn.recogniser import Recogniser
from poseda.learn.symmetry import sides_matter
from poseda.prepare.windows import Windows

_SCALING_WINDOWS, _FAMILIAR_WINDOWS = 1500, 3000
# Of a per-frame network's window, only this many frames around the middle show what it is labelled with.
_LABELLED_FRAMES = 15


def _sample(labelled: LabelledFeed, most: int) -> tuple[Windows, np.ndarray]:
    rows = np.flatnonzero(labelled.labels >= 0)
    rows = rows[labelled.feed.windows[rows].thinned(most)]
    return labelled.feed.windows[rows], labelled.labels[rows]


def fit_input(model: Recogniser, source: LabelledFeed, decide_mirror: bool) -> None:
    """Scaling and symmetry, from the source alone."""
    store, (windows, labels) = source.feed.store, _sample(source, _SCALING_WINDOWS)
    times = windows.times
    if model.spec.window.per_frame:
        times = times[:, max(0, (windows.frames - _LABELLED_FRAMES) // 2) :][:, :_LABELLED_FRAMES]
    rows = store.sample(windows.recording, times)
    if model.spec.mirror:
        model.preprocess.fit(torch.cat([rows[::2], model.preprocess.mirrored(rows[::2])]), store.jitter)
        if decide_mirror and sides_matter(model.preprocess, rows, labels):
            model.spec = replace(model.spec, mirror=False)
    if not model.spec.mirror:
        model.preprocess.fit(rows, store.jitter)


@torch.no_grad()
def fit_familiarity(model: Recogniser, labelled: LabelledFeed, people: np.ndarray | None = None) -> None:
    """`people` numbers the person of each recording. Without it, this motion only joins what is known."""
    store, familiarity, (windows, labels) = labelled.feed.store, model.familiarity, _sample(labelled, _FAMILIAR_WINDOWS)
    spans = spans_around(windows, store.sample, store.rates)
    before = familiarity.least_movement.clone()
    familiarity.fit_stillness(glimpses_around(model, windows, store.sample, store.rates), labels)
    if people is None:
        familiarity.least_movement.clamp_(max=before)
    else:
        familiarity.fit_radius(spans, people[windows.recording])
    familiarity.remember(torch.cat([spans, model.preprocess.mirrored(spans)]) if model.spec.mirror else spans)
