"""A domain discriminator behind a gradient reversal layer (Ganin and Lempitsky 2015)."""

import math

from torch import Tensor

from poseda.learn.losses import domain_loss, reverse_gradient
from poseda.learn.methods.base import JointMethod, Losses, perceptron


def ramp(progress: float) -> float:
    """From 0 to nearly 1 over the whole run, so that an untrained discriminator misleads nobody."""
    return 2 / (1 + math.exp(-10 * progress)) - 1


class GradientReversal(JointMethod):
    def prepare(self) -> None:
        self.discriminator = perceptron(self.model.encoder.features, 1)

    def adaptation(self, windows: Tensor, features: Tensor, progress: float) -> Losses:
        logits = self.discriminator(reverse_gradient(features, self.settings.adapt_weight * ramp(progress)))
        return {"domain": domain_loss(logits, len(features) // 2)}
