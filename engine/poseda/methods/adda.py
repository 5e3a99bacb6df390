"""Adversarial discriminative domain adaptation (Tzeng et al. 2017): the second stage."""

import copy

import numpy as np
import torch

from poseda.losses import domain_loss
from poseda.methods.base import Losses, Method, perceptron


class Adda(Method):
    """The model's encoder becomes the target encoder; its classifier stays the source's."""

    def prepare(self) -> None:
        self.source_encoder = copy.deepcopy(self.model.encoder).requires_grad_(False)
        self.discriminator = perceptron(self.model.encoder.features, 1)

    def make_optimisers(self) -> list[torch.optim.Optimizer]:
        return [
            self.optimiser(part.parameters(), self.config.adda_rate)
            for part in (self.discriminator, self.model.encoder)
        ]

    def update(self, step: int, random: np.random.Generator) -> Losses:
        # The source encoder is frozen down to its batch-norm statistics.
        self.source_encoder.eval()
        windows, _ = self.draw_source(random)
        with self.precision():
            source = self.source_encoder(windows).float()
            target = self.model.encoder(self.task.target.draw(len(windows), random)).float()
        judging = domain_loss(self.discriminator(torch.cat([source, target.detach()])), len(source))
        self.descend(self.optimisers[0], judging)
        fooling = domain_loss(self.discriminator(target), len(target))
        self.descend(self.optimisers[1], fooling)
        return {"discriminator": judging, "encoder": fooling}
