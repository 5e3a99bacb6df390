"""The published methods that Billast et al. compare, and AdaBN and CORAL beside them."""

import copy
import math

import numpy as np
import torch
from torch import Tensor, nn

from poseda.learn.backbones.layers import batch_norms
from poseda.learn.losses import coral, domain_loss, mmd_squared, reverse_gradient, thinned
from poseda.learn.methods.base import JointMethod, Losses, Method, perceptron, total
from poseda.settings import Settings, setting


class AdaBn(Method):
    """Adaptive batch normalisation (Li et al. 2016): new statistics, the same weights."""

    fine_tunes, source_free, step_share = True, True, 0.03

    def prepare(self) -> None:
        if not batch_norms(self.model):
            self.declined = "its backbone has no batch normalisation for AdaBN to change"

    def make_optimisers(self) -> list[torch.optim.Optimizer]:
        return []

    @torch.no_grad()
    def update(self, step: int, random: np.random.Generator) -> Losses:
        norms = batch_norms(self.model)
        usual = [norm.momentum for norm in norms]
        for norm in norms:
            # Makes the running statistics a plain average over the target's batches.
            norm.momentum = 1 / (step + 1)
        before = torch.cat([norm.get_buffer("running_mean") for norm in norms])
        self.model.encoder(self.draw_target(random))
        after = torch.cat([norm.get_buffer("running_mean") for norm in norms])
        for norm, momentum in zip(norms, usual, strict=True):
            norm.momentum = momentum
        return {"statistics change": (after - before).abs().mean()}


class Mmd(JointMethod):
    """Adds the maximum mean discrepancy between the domains' features: Long et al. 2015, with one Gaussian kernel."""

    def adaptation(self, windows: Tensor, features: Tensor, progress: float) -> Losses:
        return {"mmd": self.settings.adapt_weight * mmd_squared(*map(thinned, features.chunk(2)))}


class Coral(JointMethod):
    """Adds the distance between the domains' covariances (Sun and Saenko 2016)."""

    # The loss is divided by 4 d², which leaves it this much smaller than the source loss.
    SCALE = 100.0

    def adaptation(self, windows: Tensor, features: Tensor, progress: float) -> Losses:
        # On features of unit variance, shrinking them all is no way to lower the loss.
        unit = features / (features.var(dim=0).mean() + 1e-8).sqrt()
        return {"coral": self.settings.adapt_weight * self.SCALE * coral(*unit.chunk(2))}


def ramp(progress: float) -> float:
    """From 0 to nearly 1 over the whole run, so that an untrained discriminator misleads nobody."""
    return 2 / (1 + math.exp(-10 * progress)) - 1


class GradientReversal(JointMethod):
    """A domain discriminator behind a gradient reversal layer (Ganin and Lempitsky 2015)."""

    def prepare(self) -> None:
        self.discriminator = perceptron(self.model.encoder.features, 1)

    def adaptation(self, windows: Tensor, features: Tensor, progress: float) -> Losses:
        logits = self.discriminator(reverse_gradient(features, self.settings.adapt_weight * ramp(progress)))
        return {"domain": domain_loss(logits, len(features) // 2)}


class AddaSettings(Settings):
    adda_rate: float = setting(2e-5, "ADDA rate", "Learning rate of ADDA's second stage.", limits=(1e-9, 1))


class Adda(Method):
    """The second stage of adversarial discriminative domain adaptation (Tzeng et al. 2017).

    The model's encoder becomes the target encoder; its classifier stays the source's.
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


class Drcn(JointMethod):
    """Deep reconstruction-classification networks (Ghifary et al. 2016)."""

    def prepare(self) -> None:
        # A row of features stands for a window or, from a per-frame network, for a frame.
        shape = self.model.preprocess.shape
        values = math.prod(shape[1:] if self.model.encoder.per_frame else shape)
        self.decoder = perceptron(self.model.encoder.features, values)

    def reconstructed(self, rows: int) -> slice:
        return slice(rows // 2, None)

    def adaptation(self, windows: Tensor, features: Tensor, progress: float) -> Losses:
        rows = self.reconstructed(len(features))
        error = nn.functional.mse_loss(self.decoder(features[rows]), windows.reshape(len(features), -1)[rows])
        return {"reconstruction": self.settings.adapt_weight * error}


class DrcnBoth(Drcn):
    def reconstructed(self, rows: int) -> slice:
        return slice(None)
