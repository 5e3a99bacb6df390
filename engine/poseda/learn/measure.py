"""What is measured of labelled motion, and not trained: scaling, symmetry, what is familiar, and what needs legs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from poseda.core.frames import spread
from poseda.core.recording import Recording
from poseda.learn.inference import features, log_probabilities, moments_around
from poseda.learn.preprocess import Preprocess
from poseda.learn.recogniser import Recogniser
from poseda.learn.sampling import LabelledSampler, Sampler, half_bodies
from poseda.prepare.windows import Windows

_SCALING_WINDOWS, _FAMILIAR_WINDOWS = 1500, 3000
# Of a per-frame network's window, only this many frames around the middle show what it is labelled with.
_LABELLED_FRAMES = 15
# One action is another's mirror image if mirroring it leaves less than this share of the distance between them.
_MIRROR_LIKENESS = 0.6
# Two actions are confused if, of so many windows of one, this share more are taken for the other.
_CONFUSION_WINDOWS, _CONFUSED_SHARE = 16, 0.2
# A half of the body is out of view if its joints are missing for this share of a recording.
_OUT_OF_VIEW, _FRAMES_LOOKED_AT = 0.8, 1000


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


def fit_confusions(model: Recogniser, source: LabelledSampler) -> None:
    """Find the actions that the trained model can no longer tell apart with half of the body out of view."""
    if not model.preprocess.takes_mask:
        return
    by_class = [np.flatnonzero(source.labels == label) for label in range(len(model.classes))]
    chosen = np.sort(np.concatenate([rows[spread(len(rows), _CONFUSION_WINDOWS)] for rows in by_class]))
    windows, labels = source.sampler.windows[chosen], source.labels[chosen]

    def confusion(hidden: np.ndarray) -> np.ndarray:
        def rows(recordings: np.ndarray, times: np.ndarray) -> Tensor:
            sampled = source.sampler.store.sample(recordings, times)
            sampled[:, :, np.flatnonzero(hidden)] = torch.nan
            return sampled

        counts = np.zeros((len(by_class), len(by_class)))
        np.add.at(counts, (labels, log_probabilities(model, features(model, windows, rows)).argmax(axis=1)), 1)
        return counts / counts.sum(axis=1, keepdims=True).clip(1)

    whole, confusions = confusion(np.zeros(0, bool)), {}
    for name, joints in half_bodies(model).items():
        added = confusion(joints) - whole
        pairs = np.argwhere(np.triu(np.maximum(added, added.T), 1) >= _CONFUSED_SHARE)
        confusions[name] = tuple((model.classes[first], model.classes[second]) for first, second in pairs)
    model.spec = replace(model.spec, confusions=confusions)


def half_body_notes(model: Recogniser, recordings: Sequence[Recording]) -> list[str]:
    """A sentence for each half of the body that some of the recordings lack, with the actions that this confuses."""
    halves = {name: joints for name, joints in half_bodies(model).items() if name in model.spec.confusions}
    lacking: Counter[str] = Counter()
    for recording in recordings if halves else ():
        frames = spread(len(recording), _FRAMES_LOOKED_AT)
        missing = model.spec.body.missing(recording)[frames][:, model.preprocess.joints].mean(axis=0)
        # "Hips and legs" comes before "legs", and stands for both.
        lost = [name for name, joints in halves.items() if (missing[joints] >= _OUT_OF_VIEW).all()]
        lacking.update(lost[:1])
    notes = []
    for name, count in lacking.items():
        pairs = "; ".join(f"{first} and {second}" for first, second in model.spec.confusions[name])
        effect = f"The model may then confuse {pairs}." if pairs else "No action seems to depend on that."
        notes.append(f"Recordings without the {name} in view: {count}. {effect}")
    return notes
