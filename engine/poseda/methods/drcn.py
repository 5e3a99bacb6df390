"""Deep reconstruction-classification networks (Ghifary et al. 2016)."""

import math

from torch import Tensor, nn

from poseda.methods.base import JointMethod, Losses, perceptron


class Drcn(JointMethod):
    def prepare(self) -> None:
        self.decoder = perceptron(self.model.encoder.features, math.prod(self.model.preprocess.shape))

    def reconstructed(self, rows: int) -> slice:
        return slice(rows // 2, None)

    def adaptation(self, windows: Tensor, features: Tensor, progress: float) -> Losses:
        rows = self.reconstructed(len(windows))
        error = nn.functional.mse_loss(self.decoder(features[rows]), windows[rows].flatten(1))
        return {"reconstruction": self.config.adapt_weight * error}


class DrcnBoth(Drcn):
    def reconstructed(self, rows: int) -> slice:
        return slice(None)
