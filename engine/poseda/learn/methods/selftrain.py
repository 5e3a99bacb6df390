"""Self-training on the model's own decoded timeline: a person keeps doing one thing for a while."""

import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from poseda.core.frames import equal_runs
from poseda.core.timeline import OTHER
from poseda.learn.decode import decode
from poseda.learn.inference import evidence_with_other, timeline_classes
from poseda.learn.methods import pseudo_labels, safeguards, tempo
from poseda.learn.methods.base import Losses, Method, WeightSettings
from poseda.learn.methods.unknown import unknown_bouts
from poseda.prepare.windows import WindowShape
from poseda.settings import setting


class Course(NamedTuple):
    # Each round trains on this share of every action's labels, the surest first. A model repeats back what it is
    # trained on, so the doubtful ones wait until it has learned the person from the rest.
    rounds: tuple[float, ...]
    # As a share of source training's learning rate.
    rate_without_source: float


QUICK = Course((0.5, 0.6, 0.75, 1.0), 1 / 4)
# With no source to hold it, a sliding window learns its own mistakes unless it goes slowly.
_GRADUAL = Course((0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 1.0), 1 / 10)
_RATE_WITH_SOURCE = 1 / 2
# The last round of labels begins this far into the steps, and each round's evidence has this weight.
_LAST_ROUND, _NEWEST_WEIGHT = 0.6, 0.5
_MAX_BLEND = 0.4
# Half of the sources': the target's own posture is what is to be learned, and so is its travel.
_TARGET_POSTURE_NOISE = 0.07
# How much of the log of the classes' shares is added to the logits, and the least share that counts.
_SHARES_WITH_SOURCE, _SHARES_WITHOUT_SOURCE, _LEAST_SHARE = 0.5, 1.0, 1e-3
# Less motion than this that is like no action is passed over, and not learned as `other`.
_LEAST_OTHER_SECONDS = 10.0
# Of a usual bout.
_LONGEST_PAUSE = 0.15


class _Draws(NamedTuple):
    chances: np.ndarray  # of each window, cumulative
    shares: Tensor  # of the classes among the drawn windows
    priors: Tensor  # the log of how much commoner each class is than it was in source training


class SelfTrainingSettings(WeightSettings):
    pooling: str = setting(
        "auto",
        "Pool over time",
        "auto pools within decoded bouts. Choose recording if each recording holds one action.",
        choices=("auto", "recording", "off"),
    )
    prior: str = setting(
        "estimated",
        "Action shares",
        "How often the target does each action. uniform is right only if all are equally present.",
        choices=("estimated", "uniform", "off"),
    )
    mixup: bool = setting(True, "Mix windows", "Self-train on blends of pairs of windows.")


class SelfTraining(Method):
    Settings = SelfTrainingSettings
    fine_tunes, source_free, step_share = True, True, 2 / 3

    evidence: Tensor
    labels: Tensor
    trusted: Tensor

    def prepare(self) -> None:
        target = replace(self.task.target, posture_noise=_TARGET_POSTURE_NOISE, travel_dropout=0.0)
        self.task = replace(self.task, target=target)
        self.old_classes, self.idle = len(self.model.classes), self.model.spec.idle
        self.stretch = self._match_tempo()
        evidence = tempo.log_probabilities(self.model, target, self.stretch)
        self.fixed = self.task.answers.copy()
        self.outcasts = self._outcasts(evidence) & (self.fixed < 0)
        self._teach_other()
        self.register_buffer("evidence", target.store.tensor(evidence))
        self.register_buffer("labels", torch.zeros(len(target), len(self.model.classes)))
        self.register_buffer("trusted", torch.ones(len(target), dtype=torch.bool))
        self.course = self.course_for(self.model.spec.window)
        self._relabel(self.course.rounds[0])
        self.first_labels = self._actions
        self.original = copy.deepcopy(self.model).requires_grad_(False)
        self.declined = self._reason_to_decline()

    @staticmethod
    def course_for(window: WindowShape) -> Course:
        """A sliding window errs most, and so has the most to gain from labelling again."""
        return QUICK if window.per_frame or window.whole_clips else _GRADUAL

    def _match_tempo(self) -> float:
        """The first labels are read at the sources' pace, and the sources are then shown at the target's."""
        if not self.model.encoder.per_frame:
            return 1.0
        stretch, source = tempo.find_stretch(self.model, self.task.target), self.task.source
        if source is not None:
            self.task = replace(self.task, source=replace(source, feed=replace(source.feed, stretch=stretch)))
        if stretch != 1:
            self.notes.append(f"The target takes about {stretch:.1f} times as long over an action as the sources.")
        return stretch

    def _outcasts(self, logs: np.ndarray) -> np.ndarray:
        """Windows that show none of the model's actions. They are found once, before training can absorb them."""
        target, model = self.task.target, self.model
        strange = target.strangeness(model, logs.argmax(axis=1))
        evidence, bout_seconds = evidence_with_other(model, logs, strange)
        recordings = [rows for _, rows in target.windows.by_recording()]
        path = np.concatenate(decode([evidence[rows] for rows in recordings], target.tick_seconds, bout_seconds))
        outcasts = path == timeline_classes(model).index(OTHER)
        if OTHER in model.classes:
            return outcasts & strange
        # A pause far shorter than the actions is part of one.
        for start, end in equal_runs(outcasts):
            if (end - start) * target.tick_seconds < _LONGEST_PAUSE * np.median(bout_seconds):
                outcasts[start:end] = False
        bouts = self._bouts(logs, np.ones(len(logs), bool))
        return outcasts | unknown_bouts(logs, bouts, target.tick_seconds)

    def _teach_other(self) -> None:
        seconds = self.outcasts.sum() * self.task.target.tick_seconds
        if OTHER not in self.model.classes and seconds >= _LEAST_OTHER_SECONDS:
            self.model.set_classes([OTHER])
            self.notes.append(
                f"{seconds:.0f} s of the target's motion are like none of the actions, and taught {OTHER}."
            )
        if OTHER in self.model.classes:
            self.fixed[self.outcasts] = self.model.classes.index(OTHER)

    def _reason_to_decline(self) -> str:
        target, reason = self.task.target, safeguards.too_little(self._seconds_seen(), self.model.spec)
        if reason or not self.model.encoder.per_frame or len(self.model.classes) > self.old_classes:
            return reason
        # At the person's own speed, which is how the model would be used.
        logs = self.evidence.cpu().numpy() if self.stretch == 1 else target.log_probabilities(self.model)
        return safeguards.at_home(logs[target.tracked], self.config.label_smoothing)

    def _seconds_seen(self) -> np.ndarray:
        counts = np.bincount(self._actions[self._taught], minlength=self.old_classes)
        return counts[: self.old_classes] * self.task.target.tick_seconds

    @property
    def _actions(self) -> np.ndarray:
        return self.labels.argmax(dim=1).cpu().numpy()

    @property
    def _taught(self) -> np.ndarray:
        return self.task.target.tracked & (~self.outcasts | (self.fixed >= 0))

    def _bouts(self, evidence: np.ndarray, kept: np.ndarray) -> list[slice]:
        """Among the kept windows, whose evidence this is."""
        target = self.task.target
        recordings = [rows for _, rows in target.windows[kept].by_recording()]
        if self.settings.pooling == "recording":
            return recordings
        if self.settings.pooling == "off":
            return [slice(row, row + 1) for row in range(len(evidence))]
        bout_seconds = np.array(self.model.spec.bout_seconds[: self.old_classes])
        return pseudo_labels.find_bouts(
            evidence, recordings, target.tick_seconds, bout_seconds, self.task.answers[kept], self.idle
        )

    def _relabel(self, trusted_share: float) -> None:
        labels, kept = np.zeros(self.labels.shape, np.float32), ~self.outcasts
        trusted = np.ones(len(labels), bool)
        if kept.any():
            evidence = self.evidence.cpu().numpy()[kept]
            pooled = pseudo_labels.pool(evidence, self._bouts(evidence, kept))
            usual = np.array(self.model.spec.shares[: self.old_classes])
            labels[kept, : self.old_classes] = pseudo_labels.assign(pooled, self.settings.prior, usual)
            trusted[kept] = pseudo_labels.surest(pooled, labels[kept], trusted_share)
        if (idle := kept & (labels.argmax(axis=1) == self.idle)).any():
            trusted[idle] = pseudo_labels.clearly_idle(self.evidence.softmax(dim=1).cpu().numpy()[idle, self.idle])
        self.trusted[:] = torch.from_numpy(trusted | (self.fixed >= 0))
        labels[self.fixed >= 0] = np.eye(labels.shape[1])[self.fixed[self.fixed >= 0]]
        self.labels[:] = torch.from_numpy(labels * self._taught[:, None])
        self._draws: _Draws | None = None

    def make_optimisers(self) -> list[torch.optim.Optimizer]:
        if self.task.source is not None:
            return [self.optimiser(self.model.parameters(), self.config.learning_rate * _RATE_WITH_SOURCE)]
        # With no source windows to anchor it, the classifier stays as it is, unless there is a truth to learn.
        trained = self.model if (self.fixed >= 0).any() else self.model.encoder
        return [self.optimiser(trained.parameters(), self.config.learning_rate * self.course.rate_without_source)]

    def losses(self, step: int, random: np.random.Generator) -> Losses:
        task, store = self.task, self.task.target.store
        refreshes = len(self.course.rounds) - 1
        rounds, within = divmod(step, max(1, round(_LAST_ROUND * task.steps / refreshes)))
        if 0 < rounds <= refreshes and not within:
            latest = task.target.log_probabilities(self.model)[:, : self.old_classes]
            self.evidence.lerp_(store.tensor(latest), _NEWEST_WEIGHT)
            self._relabel(self.course.rounds[rounds])
        chances, shares, priors = self._draws = self._draws or self._plan_draws()
        # The source is learned already, and half a batch keeps it so. A per-frame network's long windows are costly.
        size, half = self.config.batch_size, self.config.batch_size // 2
        if self.model.encoder.per_frame and task.source is not None:
            size = half
        inputs, windows = task.target.weighted(chances, size, random)
        # A row of zeros has no label, and adds nothing to a loss.
        rows = store.tensor(windows)
        labels = self.labels[rows] * (self.trusted[rows] * store.tensor(self._row_weights(windows)))[:, None]
        count = len(windows)
        if task.source is None:
            # The normalisation stays as it is too.
            self.model.eval()
        else:
            source, source_labels = task.source.draw(half, random)
            known = nn.functional.one_hot(source_labels + 1, len(shares) + 1)[:, 1:]
            inputs, labels = torch.cat([inputs, source]), torch.cat([labels, known.float()])
        if self.settings.mixup:
            inputs, labels = self._blended(inputs, labels, random)
        features = self.model.encoder(inputs)
        logits = self.model.head(features).float()
        # Explaining rare actions by their prior keeps the model from unlearning those the target lacks.
        explained = _SHARES_WITHOUT_SOURCE if task.source is None else _SHARES_WITH_SOURCE
        pseudo = self._cross_entropy(logits[:count] + explained * priors, labels[:count], shares)
        losses = {"pseudo-label": self.settings.adapt_weight * pseudo}
        if task.source is not None:
            uniform = torch.full_like(shares, 1 / len(shares))
            losses["classification"] = self._cross_entropy(logits[count:], labels[count:], uniform)
            losses |= self.contrastive(features[count:], source_labels)
        return losses

    def _row_weights(self, windows: np.ndarray) -> np.ndarray:
        return (windows >= 0).astype(np.float32)

    def _cross_entropy(self, logits: Tensor, labels: Tensor, smoothed_toward: Tensor) -> Tensor:
        weights = labels.sum(dim=1, keepdim=True)
        smooth = labels.lerp(weights * smoothed_toward, self.config.label_smoothing)
        return nn.functional.cross_entropy(logits, smooth, reduction="sum") / weights.sum().clamp_min(1)

    def _blended(self, inputs: Tensor, labels: Tensor, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        store, by_window = self.task.target.store, labels.unflatten(0, (len(inputs), -1))
        partner = store.tensor(random.permutation(len(inputs)))
        blend = store.tensor(random.uniform(0, _MAX_BLEND, (len(inputs), 1, 1)))
        return inputs.lerp(inputs[partner], blend[..., None]), by_window.lerp(by_window[partner], blend).flatten(0, 1)

    def _plan_draws(self) -> _Draws:
        labels, store = self.labels.cpu().numpy().astype(float), self.task.target.store
        weights = self._draw_weights(labels * self.trusted.cpu().numpy()[:, None])
        shares = weights @ labels / weights.sum()
        priors = np.log(shares + _LEAST_SHARE)
        if self.model.encoder.per_frame:
            # Its long windows hold the actions in their own shares however they are drawn, and so did the sources'.
            priors = np.log((labels.sum(axis=0) / labels.sum() + _LEAST_SHARE) / self.model.spec.shares)
        return _Draws(weights.cumsum(), store.tensor(shares), store.tensor(priors))

    def _draw_weights(self, labels: np.ndarray) -> np.ndarray:
        """Halfway toward class balance."""
        return labels @ (labels.sum(axis=0) + 1) ** -0.5

    @torch.no_grad()
    def finish(self) -> None:
        """Step back toward the original model."""
        self.declined = safeguards.drifted(self.first_labels[self._taught], self._actions[self._taught])
        trust = safeguards.trust(self._seconds_seen(), self.model.spec, self.task.source is not None)
        original = self.original.state_dict()
        for name, tuned in self.model.state_dict().items():
            if tuned.is_floating_point():
                # An added class has no earlier self to step back to.
                rows = slice(self.old_classes) if name.startswith("head.") else ...
                tuned[rows] = tuned[rows].lerp(original[name][rows], 1 - trust)
