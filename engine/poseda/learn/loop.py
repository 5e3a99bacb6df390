"""The one training loop, which every method and stage goes through."""

import math
import time
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from poseda.analysis.metrics import balanced_accuracy
from poseda.errors import TrainingError
from poseda.learn import schedule, snapshot
from poseda.learn.backbones.layers import Dropout
from poseda.learn.curves import SOURCE_VALIDATION, Point
from poseda.learn.events import Monitor, Progress
from poseda.learn.methods.base import Method
from poseda.learn.recogniser import seeded
from poseda.learn.sampling import LabelledSampler

SNAPSHOT_SECONDS = 10.0
# A large model is slow to write, so it is written less often: this many write times apart.
_SNAPSHOT_SPACING = 50
_CURVE_POINTS = 100


@dataclass(frozen=True, eq=False)
class Stage:
    name: str
    check_every: int
    validation: LabelledSampler | None
    # Where its state is kept to resume from, if anywhere.
    snapshot_file: Path | None


@dataclass
class _State:
    step: int = 0
    validation_losses: list[float] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)


def train_stage(method: Method, stage: Stage, monitor: Monitor) -> int:
    """Train until the stage ends or the monitor stops it. Returns the steps taken."""
    state, steps = _State(), method.task.steps
    if stage.snapshot_file and stage.snapshot_file.exists():
        stored = snapshot.restore(method, stage.snapshot_file)
        state = _State(stored["step"], stored["validation_losses"], [Point(*point) for point in stored["points"]])
        for point in state.points:
            monitor.point(point)
    dropouts = [layer for layer in method.modules() if isinstance(layer, Dropout)]
    recent: dict[str, list[float]] = defaultdict(list)
    next_snapshot = time.monotonic() + SNAPSHOT_SECONDS

    def record(values: dict[str, float]) -> None:
        for name, value in values.items():
            state.points.append(Point(stage.name, state.step, name, value))
            monitor.point(state.points[-1])

    while state.step < steps and not monitor.should_stop():
        # Each step has its own generators, so a resumed run needs no random state.
        random = np.random.default_rng([method.config.seed, zlib.crc32(stage.name.encode()), state.step])
        for dropout in dropouts:
            dropout.random = random
        _set_rate(method, state)
        if not (method.training and method.model.training):
            method.train()
        with seeded(int(random.integers(2**31))):
            losses = method.update(state.step, random)
        for name, loss in losses.items():
            recent[name].append(_finite(name, loss.item(), stage, state.step))
        state.step += 1
        if state.step % max(1, steps // _CURVE_POINTS) == 0:
            record({name: float(np.mean(recent.pop(name))) for name in list(recent)})
        if state.step % stage.check_every == 0 and state.step < steps:
            record(_validate(method, stage, state) | monitor.watch(method.model))
        if stage.snapshot_file and (started := time.monotonic()) >= next_snapshot:
            snapshot.take(method, vars(state), stage.snapshot_file)
            next_snapshot = time.monotonic() + max(SNAPSHOT_SECONDS, _SNAPSHOT_SPACING * (time.monotonic() - started))
        monitor.progress(Progress(stage.name, state.step, steps))
    if state.step:
        method.finish()
        record(_validate(method, stage, state) | monitor.watch(method.model))
    return state.step


def _validate(method: Method, stage: Stage, state: _State) -> dict[str, float]:
    if stage.validation is None:
        return {}
    labelled = stage.validation.labels >= 0
    logs = stage.validation.sampler.log_probabilities(method.model)[labelled]
    labels = stage.validation.labels[labelled]
    state.validation_losses.append(-float(logs[np.arange(len(labels)), labels].mean()))
    return {SOURCE_VALIDATION: balanced_accuracy(labels, logs.argmax(axis=1)) or 0.0}


def _set_rate(method: Method, state: _State) -> None:
    factor = schedule.one_cycle(state.step, method.task.steps)
    if method.config.schedule == "plateau":
        factor = schedule.plateau(state.validation_losses)
    for optimiser in method.optimisers:
        for group in optimiser.param_groups:
            group["lr"] = factor * group.setdefault("peak_rate", group["lr"])


def _finite(name: str, value: float, stage: Stage, step: int) -> float:
    if not math.isfinite(value):
        raise TrainingError(
            f"The {name} loss became {value} at step {step + 1} of {stage.name}. "
            "Lower the learning rate, or the adaptation weight, and train again."
        )
    return value
