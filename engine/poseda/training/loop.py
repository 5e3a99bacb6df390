"""The one training loop, which every method and stage goes through."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from poseda.backbones.layers import Dropout
from poseda.errors import TrainingError
from poseda.methods.base import Method
from poseda.model.recogniser import Recogniser
from poseda.runs.run import Point
from poseda.training import schedule, snapshot
from poseda.training.events import Monitor, Progress
from poseda.training.stages import Stage

SNAPSHOT_SECONDS = 10.0
# A large model is slow to write, so it is written less often: this many write times apart.
_SNAPSHOT_SPACING = 50
_CURVE_POINTS = 100

# Looks at a model, and returns the source validation loss (if any) and accuracies by curve name.
Check = Callable[[Recogniser], tuple[float | None, dict[str, float]]]


@dataclass
class StageState:
    step: int = 0
    validation_losses: list[float] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)


def train_stage(method: Method, stage: Stage, check: Check, monitor: Monitor, snapshot_file: Path) -> StageState:
    """Train until the stage ends or the monitor stops it, resuming from `snapshot_file` if that exists."""
    state = StageState()
    if snapshot_file.exists():
        stored = snapshot.restore(method, snapshot_file)
        state = StageState(stored["step"], stored["validation_losses"], [Point(*point) for point in stored["points"]])
        for point in state.points:
            monitor.point(point)
    dropouts = [layer for layer in method.modules() if isinstance(layer, Dropout)]
    recent: dict[str, list[float]] = defaultdict(list)
    next_snapshot = time.monotonic() + SNAPSHOT_SECONDS

    def record(values: dict[str, float]) -> None:
        for name, value in values.items():
            state.points.append(Point(stage.name, stage.before + state.step, name, value))
            monitor.point(state.points[-1])

    while state.step < stage.steps and not monitor.should_stop():
        # Each step has its own generator, so a resumed run needs no random state.
        random = np.random.default_rng([method.config.seed, stage.before, state.step])
        for dropout in dropouts:
            dropout.random = random
        _set_rate(method, stage, state)
        method.train()
        for name, loss in method.update(state.step, random).items():
            recent[name].append(_finite(name, loss.item(), stage, state.step))
        state.step += 1
        if state.step % max(1, stage.steps // _CURVE_POINTS) == 0:
            record({name: float(np.mean(recent.pop(name))) for name in list(recent)})
        if state.step == stage.steps:
            method.finish()
        if state.step % stage.check_every == 0 or state.step == stage.steps:
            validation_loss, accuracies = check(method.model)
            state.validation_losses += [] if validation_loss is None else [validation_loss]
            record(accuracies)
        if (started := time.monotonic()) >= next_snapshot:
            snapshot.take(method, vars(state), snapshot_file)
            next_snapshot = time.monotonic() + max(SNAPSHOT_SECONDS, _SNAPSHOT_SPACING * (time.monotonic() - started))
        monitor.progress(Progress(stage.name, stage.before + state.step, stage.total))
    if 0 < state.step < stage.steps:
        method.finish()
    return state


def _set_rate(method: Method, stage: Stage, state: StageState) -> None:
    on_plateau = method.config.schedule == "plateau"
    factor = schedule.plateau(state.validation_losses) if on_plateau else schedule.one_cycle(state.step, stage.steps)
    for optimiser in method.optimisers:
        for group in optimiser.param_groups:
            group["lr"] = factor * group["peak_rate"]


def _finite(name: str, value: float, stage: Stage, step: int) -> float:
    if not math.isfinite(value):
        raise TrainingError(
            f"The {name} loss became {value} at step {step + 1} of {stage.name}. "
            "Lower the learning rate, or the adaptation weight, and train again."
        )
    return value
