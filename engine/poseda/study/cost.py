"""How long a study will take, from timing a few steps of each network here."""

import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch

from poseda.backbones import InputShape
from poseda.catalog import BACKBONES
from poseda.data.recording import Dataset
from poseda.errors import PosedaError
from poseda.model.recogniser import seeded
from poseda.study.design import Study
from poseda.study.runner import pending_groups
from poseda.training.plan import Plan, make_plan

# The work of an adaptation step, in source steps. Most methods pass both domains through the network.
_STEP_WORK = {"none": 0.0, "adabn": 0.3, "adda": 1.4}
_SCORING_STEPS = 60


class Cost(NamedTuple):
    cells: int
    core_seconds: float
    gigabytes: float

    def describe(self, workers: int) -> str:
        minutes = self.core_seconds / max(1, min(workers, self.cells)) / 60
        duration = f"{minutes / 60:.1f} h" if minutes > 120 else f"{max(1, round(minutes))} min"
        return f"Runs to do: {self.cells}. Roughly {duration} on {workers} CPU cores, and {self.gigabytes:.1f} GB."


def estimate(study: Study, dataset: Dataset, folder: Path) -> Cost:
    cells, seconds, size = 0, 0.0, 0.0
    plans: dict[str, Plan] = {}
    for group in pending_groups(study, folder):
        for index, cell in enumerate(group):
            config = cell.config
            cells += 1
            kind = repr({**config.changes(), "target": "", "seed": 0})
            try:
                plan = plans[kind] = plans.get(kind) or make_plan(dataset, config)
            except PosedaError:
                continue
            joints = len(plan.vocabulary.body.skeleton.inputs)
            shape = InputShape(
                plan.vocabulary.shape.frames, *((joints + 2, 6) if config.input == "motion" else (joints, 3))
            )
            step, weights, features = _measure(config.backbone, shape, config.graph_layers, config.batch_size)
            from_scratch = (index == 0) + bool(config.target_labels)
            seconds += step * (
                from_scratch * plan.steps + _STEP_WORK.get(config.method, 2.0) * plan.adapt_steps + _SCORING_STEPS
            )
            size += 4 * weights * (2 + (index == 0)) + 4 * features * 3 * len(plan.scored)
    return Cost(cells, seconds, size / 1e9)


@cache
def _measure(backbone: str, shape: InputShape, graph_layers: int, batch: int) -> tuple[float, int, int]:
    """Seconds of one core for a step; the numbers of weights and of features."""
    with seeded(0):
        network, windows = BACKBONES[backbone].load()(shape, graph_layers), torch.randn(batch, *shape)
    times = []
    for _ in range(3):
        started = time.perf_counter()
        network(windows).sum().backward()
        times.append(time.perf_counter() - started)
    return (
        1.3 * min(times) * min(torch.get_num_threads(), 4) ** 0.7,
        sum(map(torch.numel, network.parameters())),
        network.features,
    )
