"""Adversarial discriminative domain adaptation (Tzeng et al. 2017): the second stage."""

import copy

import numpy as np
import torch

from poseda.learn.backbones.layers import batch_norms
from poseda.learn.losses import domain_loss
from poseda.learn.methods.base import Losses, Method, perceptron, total
from poseda.settings import Settings, setting


class AddaSettings(Settings):
    adda_rate: float = setting(2e-5, "ADDA rate", "Learning rate of ADDA's second stage.", limits=(1e-9, 1))


class Adda(Method):
    """The model's encoder becomes the target encoder; its classifier stays the source's.

    As in Billast et al., that encoder also keeps minimising the classifier's cross-entropy on the source.
    """

    Settings = AddaSettings
    fine_tunes, step_share = True, 0.5

    def prepare(self) -> None:
        self.source_encoder = copy.deepcopy(self.model.encoder).requires_grad_(False)
        self.discriminator = perceptron(self.model.encoder.features, 1)

    def make_optimisers(self) -> list[torch.optim.Optimizer]:
        parts = (self.discriminator, self.model.encoder)
        return [self.optimiser(part.parameters(), self.settings.adda_rate) for part in parts]

    def update(self, step: int, random: np.random.Generator) -> Losses:
        # Its batch-norm statistics are frozen too. Its dropout stays on, or that alone would tell the domains apart.
        for norm in batch_norms(self.source_encoder):
            norm.eval()
        windows, labels = self.draw_source(random)
        with self.precision():
            source = self.source_encoder(windows).float()
            # In one pass, so that both are normalised as they will be once training ends.
            labelled, target = self.model.encoder(torch.cat([windows, self.draw_target(random)])).float().chunk(2)
        judging = domain_loss(self.discriminator(torch.cat([source, target.detach()])), len(source))
        self.descend(self.optimisers[0], judging)
        losses = {"encoder": domain_loss(self.discriminator(target), len(target)), **self.supervised(labelled, labels)}
        self.descend(self.optimisers[1], total(losses))
        return {"discriminator": judging, **losses}
