"""The one training loop, which every method and stage goes through, with its schedules and its snapshots."""

import json
import math
import time
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from poseda.analysis.metrics import balanced_accuracy
from poseda.errors import RunError, TrainingError
from poseda.io.files import write_bytes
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
_WARM_UP = 0.15
PATIENCE, CUT = 10, 0.2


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
        stored = _restore_snapshot(method, stage.snapshot_file)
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
            _save_snapshot(method, vars(state), stage.snapshot_file)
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
    factor = one_cycle(state.step, method.task.steps)
    if method.config.schedule == "plateau":
        factor = plateau(state.validation_losses)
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


def one_cycle(step: int, steps: int) -> float:
    """The learning rate as a share of its peak: a warm-up, and then a cosine."""
    progress = (step + 0.5) / steps
    if progress < _WARM_UP:
        return 0.04 + 0.96 * (1 - math.cos(math.pi * progress / _WARM_UP)) / 2
    return (1 + math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP))) / 2


def plateau(validation_losses: Sequence[float]) -> float:
    """The same share, cut whenever more than PATIENCE checks in a row fail to beat the best loss."""
    factor, best, waited = 1.0, math.inf, 0
    for loss in validation_losses:
        best, waited = (loss, 0) if loss < best else (best, waited + 1)
        if waited > PATIENCE:
            factor, waited = factor * CUT, 0
    return factor


def _save_snapshot(method: Method, progress: dict[str, Any], path: Path) -> None:
    tensors = dict(method.state_dict())
    for number, optimiser in enumerate(method.optimisers):
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": moment for name, moment in moments.items()}
    write_bytes(
        path,
        save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, {"progress": json.dumps(progress)}),
    )


def _restore_snapshot(method: Method, path: Path) -> dict[str, Any]:
    """Returns the `progress` that was stored."""
    try:
        with safe_open(path, "pt") as file:
            progress = json.loads(file.metadata()["progress"])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        method.load_state_dict({name: tensor for name, tensor in tensors.items() if "/" not in name})
    except (SafetensorError, KeyError, RuntimeError) as error:
        raise RunError(f"{path} is damaged: {error}. Remove it to repeat that stage.") from error
    for number, optimiser in enumerate(method.optimisers):
        moments: dict[int, dict[str, Any]] = defaultdict(dict)
        for name, tensor in tensors.items():
            if name.startswith(f"{number}/"):
                _, index, kind = name.split("/")
                moments[int(index)][kind] = tensor
        optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})
    return progress
