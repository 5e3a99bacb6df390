"""Learning-rate schedules, as factors of the peak rate."""

import math
from collections.abc import Sequence

_WARM_UP = 0.15
PATIENCE, CUT = 10, 0.2


def one_cycle(step: int, steps: int) -> float:
    progress = (step + 0.5) / steps
    if progress < _WARM_UP:
        return 0.04 + 0.96 * (1 - math.cos(math.pi * progress / _WARM_UP)) / 2
    return (1 + math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP))) / 2


def plateau(validation_losses: Sequence[float]) -> float:
    """Cut whenever more than PATIENCE checks in a row fail to beat the best loss."""
    factor, best, waited = 1.0, math.inf, 0
    for loss in validation_losses:
        best, waited = (loss, 0) if loss < best else (best, waited + 1)
        if waited > PATIENCE:
            factor, waited = factor * CUT, 0
    return factor
