"""Self-training on pseudo-labels pooled over time: a person keeps doing one thing for a while."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from poseda.methods import pseudo_labels
from poseda.methods.base import Losses, Method
from poseda.model.batches import weighted_choice
from poseda.windows import SCORING_STRIDE_SECONDS

# Labels are refreshed this often, until the model would only repeat them back.
_REFRESH_SHARE, _LAST_REFRESH = 0.2, 0.7
_MAX_BLEND = 0.4
# This much of an action is enough to learn it anew from the target alone.
_AMPLE_SECONDS, _AMPLE_CLIPS, _MOST_TRUST = 40.0, 3, 0.9


class SelfTraining(Method):
    evidence: Tensor
    persistence: Tensor
    labels: Tensor

    def prepare(self) -> None:
        self.grid = pseudo_labels.TimeGrid(self.task.stretch, self.task.seconds, SCORING_STRIDE_SECONDS)
        shape = len(self.task.target), len(self.model.classes)
        self.register_buffer("evidence", torch.zeros(shape))
        self.register_buffer("labels", torch.zeros(shape))
        self.register_buffer("persistence", torch.ones(self.grid.longest))
        self.original = copy.deepcopy(self.model).requires_grad_(False)
        self._chances: np.ndarray | None = None

    def make_optimisers(self) -> list[torch.optim.Optimizer]:
        if self.task.source is None:
            # With no source windows to anchor them, the classifier and the normalisation stay as they are.
            return [self.optimiser(self.model.encoder.parameters(), self.config.learning_rate / 4)]
        return [self.optimiser(self.model.parameters(), self.config.learning_rate / 2)]

    def losses(self, step: int, random: np.random.Generator) -> Losses:
        if step % max(1, round(_REFRESH_SHARE * self.task.steps)) == 0 and step < _LAST_REFRESH * self.task.steps:
            self._refresh(first=step == 0)
        count, classes = self.config.batch_size, len(self.model.classes)
        windows, labels, shares = self._draw_target(count, random)
        if self.task.source is None:
            self.model.eval()
        else:
            source, source_labels = self.draw_source(random)
            windows = torch.cat([windows, source])
            labels = torch.cat([labels, nn.functional.one_hot(source_labels, classes).float()])
        if self.config.mixup:
            partner = self.task.target.store.tensor(random.permutation(len(windows)))
            blend = self.task.target.store.tensor(random.uniform(0, _MAX_BLEND, (len(windows), 1)))
            windows, labels = (
                windows.lerp(windows[partner], blend[..., None, None]),
                labels.lerp(labels[partner], blend),
            )
        features = self.model.encoder(windows)
        logits, smoothing = self.model.head(features).float(), self.config.label_smoothing
        # Explaining rare actions by their prior keeps the model from unlearning those the target lacks.
        adjusted = logits[:count] + (1.0 if self.task.source is None else 0.5) * (shares + 1e-3).log()
        pseudo = nn.functional.cross_entropy(adjusted, labels[:count].lerp(shares, smoothing))
        losses = {"pseudo-label": self.config.adapt_weight * pseudo}
        if self.task.source is not None:
            losses["classification"] = nn.functional.cross_entropy(
                logits[count:], labels[count:], label_smoothing=smoothing
            )
            losses |= self.contrastive(features[count:], source_labels)
        return losses

    def _refresh(self, first: bool) -> None:
        latest = self.task.target.store.tensor(self.task.target.log_probabilities(self.model))
        self.evidence = latest if first else self.evidence.lerp(latest, 0.5)
        evidence = self.evidence.cpu().numpy()
        if first and self.config.pooling == "auto":
            self.persistence[:] = torch.from_numpy(self.grid.persistence(evidence).astype(np.float32))
        if self.config.pooling != "off":
            evidence = self.grid.pool(evidence, self.persistence.cpu().numpy())
        self.labels[:] = torch.from_numpy(pseudo_labels.assign(evidence, self.config.prior).astype(np.float32))
        self._chances = None

    def _draw_target(self, count: int, random: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """Windows drawn halfway toward class balance, their pseudo-labels, and the class shares of such draws."""
        if self._chances is None:
            with torch.autocast(self.model.device.type, enabled=False):
                weights = self.labels @ (self.labels.sum(dim=0) + 1).rsqrt()
                self._shares = weights @ self.labels / weights.sum()
            self._chances = weights.cpu().numpy().astype(float).cumsum()
        chosen = weighted_choice(self._chances, count, random)
        return self.task.target.batch(chosen, random), self.labels[self.task.target.store.tensor(chosen)], self._shares

    @torch.no_grad()
    def finish(self) -> None:
        """Step back toward the original model: the further, the less was seen of each action."""
        window = self.model.spec.window
        ample = _AMPLE_CLIPS if window.whole_clips else _AMPLE_SECONDS / window.adaptation_stride
        seen = float((self.labels.sum(dim=0) / ample).clamp(max=1).mean())
        # Training beside the source forgets less, and so is trusted more.
        trust = _MOST_TRUST * seen if self.task.source is None else min(1.0, 0.5 + seen)
        for tuned, original in zip(self.model.state_dict().values(), self.original.state_dict().values(), strict=True):
            if tuned.is_floating_point():
                tuned.lerp_(original, 1 - trust)
