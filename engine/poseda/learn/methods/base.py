"""Supervised training, which every method builds on."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from poseda import settings
from poseda.config import TrainingSettings
from poseda.learn.losses import supervised_contrastive, thinned
from poseda.learn.recogniser import Recogniser
from poseda.learn.sampling import LabelledSampler, Sampler

Losses = dict[str, Tensor]
_CONTRASTIVE_WEIGHT = 0.2


@dataclass(frozen=True, eq=False)
class Task:
    config: TrainingSettings
    steps: int
    # None when adapting without the source data.
    source: LabelledSampler | None
    target: Sampler
    # For each target window, the class that the user gave it; -1 for none.
    answers: np.ndarray
    # How many times as often an answered window is drawn as another.
    answer_weight: float = 1.0


class WeightSettings(settings.Settings):
    adapt_weight: float = settings.setting(1.0, "Weight", "Of the method's loss (GRL's lambda).", limits=(0, 1000))


class Method(nn.Module):
    """Whatever changes while training must be a parameter or buffer, so that a run can resume."""

    Settings: ClassVar[type[settings.Settings]] = settings.Settings
    # Starts from the source-only model; otherwise it trains a new one on both domains.
    fine_tunes: ClassVar[bool] = False
    source_free: ClassVar[bool] = False
    # Its default number of steps, as a share of source training's, and at least this many unless those were set.
    step_share: ClassVar[float] = 1.0
    fewest_steps: ClassVar[int] = 0
    # Roughly how many steps of source training one of its steps costs. Most methods add a batch of the target.
    step_cost: ClassVar[float] = 2.0
    # Whether its target may be a whole lab. Otherwise, the target is taken for one domain.
    treats_people_apart: ClassVar[bool] = False

    def __init__(self, model: Recogniser, task: Task, method_settings: Any = None) -> None:
        super().__init__()
        self.model, self.task, self.config = model, task, task.config
        self.settings: Any = method_settings or self.Settings()
        # `prepare` or `finish` may give a reason here, and the model is then left as it was.
        self.declined = ""
        # Sentences for the user.
        self.notes: list[str] = []
        self.prepare()
        self.to(model.device)
        self.optimisers = self.make_optimisers()

    def prepare(self) -> None:
        """Add the method's own layers and buffers."""

    def make_optimisers(self) -> list[torch.optim.Optimizer]:
        return [self.optimiser(self.parameters(), self.config.learning_rate)]

    def update(self, step: int, random: np.random.Generator) -> Losses:
        """Take one step, and name its losses."""
        with self.precision():
            losses = self.losses(step, random)
        self.descend(self.optimisers[0], total(losses))
        return losses

    def losses(self, step: int, random: np.random.Generator) -> Losses:
        windows, labels = self.draw_source(random)
        return self.supervised(self.model.encoder(windows), labels)

    def finish(self) -> None:
        """Last changes to the model, after the last step."""

    def optimiser(self, parameters: Iterable[nn.Parameter], rate: float) -> torch.optim.Optimizer:
        kind = torch.optim.AdamW if self.config.optimiser == "adamw" else torch.optim.Adam
        fused = self.model.device.type != "mps"
        return kind(
            [{"params": list(parameters), "peak_rate": rate}], rate, weight_decay=self.config.weight_decay, fused=fused
        )

    def precision(self) -> torch.autocast:
        return torch.autocast(self.model.device.type, torch.bfloat16, enabled=self.config.precision == "mixed")

    @staticmethod
    def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    def draw_source(self, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        assert self.task.source is not None
        return self.task.source.draw(self.config.batch_size, random)

    def draw_target(self, random: np.random.Generator) -> Tensor:
        return self.task.target.draw(self.config.batch_size, random)

    def supervised(self, features: Tensor, labels: Tensor) -> Losses:
        logits, smoothing = self.model.head(features), self.config.label_smoothing
        classification = nn.functional.cross_entropy(
            logits, labels, ignore_index=-1, reduction="sum", label_smoothing=smoothing
        )
        return {
            "classification": classification / (labels >= 0).sum().clamp_min(1),
            **self.contrastive(features, labels),
        }

    def contrastive(self, features: Tensor, labels: Tensor) -> Losses:
        if not self.config.contrastive:
            return {}
        features, labels = thinned(features[labels >= 0]), thinned(labels[labels >= 0])
        return {"contrastive": _CONTRASTIVE_WEIGHT * supervised_contrastive(features.float(), labels)}


class JointMethod(Method):
    """Trains on both domains in one forward pass: separate passes would already be AdaBN."""

    Settings: ClassVar[type[settings.Settings]] = WeightSettings

    def losses(self, step: int, random: np.random.Generator) -> Losses:
        source, labels = self.draw_source(random)
        windows = torch.cat([source, self.draw_target(random)])
        features = self.model.encoder(windows)
        alignment = self.adaptation(windows, features.float(), step / self.task.steps)
        return {**self.supervised(features[: len(labels)], labels), **alignment}

    def adaptation(self, windows: Tensor, features: Tensor, progress: float) -> Losses:
        """The first half of the rows are the source's, the second half the target's."""
        raise NotImplementedError


def total(losses: Losses) -> Tensor:
    return torch.stack([loss.float() for loss in losses.values()]).sum()


def perceptron(width_in: int, width_out: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width_in, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, width_out))
