"""Whether left and right can be treated alike."""

import numpy as np
import torch
from torch import Tensor

from poseda.learn.preprocess import Preprocess


def sides_matter(preprocess: Preprocess, rows: Tensor, labels: np.ndarray) -> bool:
    """True if one action looks like another's mirror image, as "raise left leg" and "raise right leg" do."""

    def signatures(windows: Tensor) -> Tensor:
        features = preprocess.per_window(windows).flatten(2)
        mean = features.mean(dim=1, keepdim=True)
        # `std` is several times slower along a middle axis.
        spread = ((features - mean).square_().sum(dim=1) / (features.shape[1] - 1)).sqrt()
        summary = torch.cat([mean[:, 0], spread], dim=1).cpu()
        return torch.stack([summary[torch.from_numpy(labels == label)].mean(dim=0) for label in np.unique(labels)])

    plain, mirrored = signatures(rows), signatures(preprocess.mirrored(rows))
    return bool((torch.cdist(mirrored, plain) < 0.6 * torch.cdist(plain, plain)).fill_diagonal_(False).any())
