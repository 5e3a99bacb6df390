"""Adaptive batch normalisation (Li et al. 2016): new statistics, the same weights."""

import numpy as np
import torch

from poseda.learn.backbones.layers import batch_norms
from poseda.learn.methods.base import Losses, Method


class AdaBn(Method):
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
