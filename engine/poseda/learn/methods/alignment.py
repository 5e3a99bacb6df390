"""Methods that add a distance between the domains' features to the source loss."""

from torch import Tensor

from poseda.learn.losses import coral, mmd_squared, thinned
from poseda.learn.methods.base import JointMethod, Losses


class Mmd(JointMethod):
    """Long et al. 2015, with one Gaussian kernel."""

    def adaptation(self, windows: Tensor, features: Tensor, progress: float) -> Losses:
        return {"mmd": self.settings.adapt_weight * mmd_squared(*map(thinned, features.chunk(2)))}


class Coral(JointMethod):
    """Sun and Saenko 2016."""

    # The loss is divided by 4 d², which leaves it this much smaller than the source loss.
    SCALE = 100.0

    def adaptation(self, windows: Tensor, features: Tensor, progress: float) -> Losses:
        # On features of unit variance, shrinking them all is no way to lower the loss.
        unit = features / (features.var(dim=0).mean() + 1e-8).sqrt()
        return {"coral": self.settings.adapt_weight * self.SCALE * coral(*unit.chunk(2))}
