"""What is measured of labelled motion, and not trained: scaling, symmetry, and what is familiar."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from poseda.learn.inference import moments_around
from poseda.learn.preprocess import Preprocess
from poseda.learn.recogniser import Recogniser
from poseda.learn.sampling import LabelledSampler, Sampler
from poseda.prepare.windows import Windows

_SCALING_WINDOWS, _FAMILIAR_WINDOWS = 1500, 3000
# Of a per-frame network's window, only this many frames around the middle show what it is labelled with.
_LABELLED_FRAMES = 15
# One action is another's mirror image if mirroring it leaves less than this share of the distance between them.
_MIRROR_LIKENESS = 0.6


def _sample(sampler: Sampler, labels: np.ndarray, most: int) -> tuple[Windows, np.ndarray]:
    rows = np.flatnonzero(labels >= 0)
    rows = rows[sampler.windows[rows].thinned(most)]
    return sampler.windows[rows], labels[rows]


def fit_input(model: Recogniser, source: LabelledSampler, decide_mirror: bool) -> None:
    """Scaling and symmetry, from the source alone."""
    windows, labels = _sample(source.sampler, source.labels, _SCALING_WINDOWS)
    times = windows.times
    if model.spec.window.per_frame:
        times = times[:, max(0, (windows.frames - _LABELLED_FRAMES) // 2) :][:, :_LABELLED_FRAMES]
    rows = source.sampler.store.sample(windows.recording, times)
    if model.spec.mirror:
        model.preprocess.fit(torch.cat([rows[::2], model.preprocess.mirrored(rows[::2])]))
        if decide_mirror and sides_matter(model.preprocess, rows, labels):
            model.spec = replace(model.spec, mirror=False)
    if not model.spec.mirror:
        model.preprocess.fit(rows)


def sides_matter(preprocess: Preprocess, rows: Tensor, labels: np.ndarray) -> bool:
    """True if one action looks like another's mirror image, as "raise left leg" and "raise right leg" do."""

    def signatures(windows: Tensor) -> Tensor:
        features = preprocess.per_window(windows).flatten(2)
        mean = features.mean(dim=1, keepdim=True)
        # `std` is several times slower along a middle axis.
        spread = ((features - mean).square_().sum(dim=1) / (features.shape[1] - 1)).sqrt()
        summary = torch.cat([mean[:, 0], spread], dim=1).cpu()
        return torch.stack([summary[torch.from_numpy(labels == label)].mean(dim=0) for label in np.unique(labels)])

    plain, mirrored = signatures(rows), signatures(preprocess.mirrored(rows))
    alike = torch.cdist(mirrored, plain) < _MIRROR_LIKENESS * torch.cdist(plain, plain)
    return bool(alike.fill_diagonal_(False).any())


@torch.no_grad()
def fit_familiarity(model: Recogniser, sampler: Sampler, labels: np.ndarray) -> None:
    """Make the labelled windows familiar. A model's first labels also say how far from them is novel."""
    store, familiarity = sampler.store, model.familiarity
    windows, labels = _sample(sampler, labels, _FAMILIAR_WINDOWS)
    moments = moments_around(model, windows, store.sample, store.rates)
    before = familiarity.least_movement.clone()
    familiarity.fit_stillness(moments, labels)
    if len(familiarity.known):
        familiarity.least_movement.clamp_(max=before)
    else:
        familiarity.fit_radius(moments, store.people[windows.recording])
    poses = [moments.poses]
    if model.spec.mirror:
        poses.append(moments_around(model, windows, store.sample, store.rates, mirrored=True).poses)
    familiarity.remember(torch.cat(poses))
