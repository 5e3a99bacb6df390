"""Deep reconstruction-classification networks (Ghifary et al. 2016)."""

import math

from torch import Tensor, nn

from poseda.learn.methods.base import JointMethod, Losses, perceptron


class Drcn(JointMethod):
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
