"""The stages that a run goes through."""

from dataclasses import dataclass

from poseda.catalog import METHODS
from poseda.training.plan import Plan

SOURCE_STAGE, SUPERVISED_STAGE, ADAPTATION_STAGE = "source training", "training with target labels", "adaptation"


@dataclass(frozen=True)
class Stage:
    name: str
    steps: int
    # Steps in the earlier stages, and in all.
    before: int
    total: int
    check_every: int


def plan_stages(plan: Plan) -> dict[str, Stage]:
    """Source training always comes first, unless there is no source: it is every run's baseline."""
    config = plan.config
    lengths = {SOURCE_STAGE: plan.steps} if plan.source_count else {}
    if config.target_labels and (config.method == "none" or METHODS[config.method].fine_tunes):
        lengths[SUPERVISED_STAGE] = plan.steps
    if config.method != "none":
        lengths[ADAPTATION_STAGE] = plan.adapt_steps
    stages, before = {}, 0
    for name, steps in lengths.items():
        every = plan.steps_per_epoch if config.epochs and not config.steps else max(25, steps // 14)
        stages[name] = Stage(name, steps, before, sum(lengths.values()), every)
        before += steps
    return stages
