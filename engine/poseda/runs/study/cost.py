"""How long a run or a study will take, from timing a few steps of its network on this machine."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from poseda.catalog import METHODS
from poseda.config import FitConfig, RunConfig
from poseda.core.frames import runs_of
from poseda.core.lab import Lab
from poseda.core.recording import Recording
from poseda.core.text import counted, duration
from poseda.errors import PosedaError
from poseda.learn import inference
from poseda.learn.batches import FrameStore
from poseda.learn.events import Monitor, Progress
from poseda.learn.fit import ADAPTATION_STRIDE, CHECKS, FEWEST_STEPS_BETWEEN_CHECKS, fit
from poseda.learn.hardware import choose_device
from poseda.learn.methods.correction import Correction
from poseda.learn.methods.selftrain import SelfTraining
from poseda.learn.recogniser import Recogniser
from poseda.learn.spec import ModelSpec
from poseda.prepare.windows import tile
from poseda.runs.plan import Plan, make_plan
from poseda.runs.study.design import Cell, Study, as_scored
from poseda.runs.study.pools import available_cores
from poseda.runs.study.runner import pending_groups
from poseda.runs.summary import CORRECTED, REFIT, SOURCE_ONLY

# The work of an adaptation step, in source steps. Most methods pass both domains through the network.
_USUAL_STEP_WORK, _STEP_WORK = 2.0, {"adabn": 0.4, "adda": 2.5, "selftrain": 1.5}
# For its curves, a stage looks at no more than this many windows, or ticks of a per-frame network.
_CHECKED_WINDOWS, _CHECKED_TICKS = 800, 8000
_SAMPLE_SECONDS, _TIMED_WINDOWS = 60.0, 96
# Steps are timed until there are this many, or they have taken this long. The first is a warm-up.
_TIMED_STEPS, _TIMING_SECONDS = 12, 0.6
# A network that takes this long for a small batch is not timed on a whole one, which might take a minute.
_SMALL_BATCH, _SLOW_STEP_SECONDS = 16, 0.2
_WORKER_START_SECONDS = 5.0
# A run shows as many source windows as it scores, within these limits.
_FEWEST_SOURCE_ROWS, _MOST_SOURCE_ROWS = 200, 1500
_BYTES_PER_NUMBER, _BYTES_PER_FEATURE = 4, 2


class RunCost(NamedTuple):
    plan: Plan
    # In this process, with the threads and the other load that it has now.
    seconds: float
    # In a study's worker, which has one thread; and the part of that which trains the source-only model.
    core_seconds: float
    source_core_seconds: float
    gigabytes: float

    def describe(self) -> str:
        return f"About {roughly(self.seconds)} on this computer."


class Cost(NamedTuple):
    cells: int
    core_seconds: float
    gigabytes: float
    # Why some of the runs cannot be done, each cause once.
    problems: tuple[str, ...] = ()

    def describe(self, workers: int, on_cluster: bool = False) -> str:
        if not self.cells:
            return "Runs to do: 0."
        cores = 1 if on_cluster else max(1, min(workers, self.cells, available_cores()))
        where = "of one core like this computer's" if on_cluster else f"on {counted(cores, 'CPU core')}"
        seconds = _WORKER_START_SECONDS + self.core_seconds / cores
        size = f"{self.gigabytes:.1f} GB" if self.gigabytes >= 1 else f"{max(1, 1000 * self.gigabytes):.0f} MB"
        sentences = [f"Runs to do: {self.cells}. Roughly {roughly(seconds)} {where}, and {size} of disk."]
        return " ".join([*sentences, *(f"Some will fail: {problem}" for problem in self.problems)])


def roughly(seconds: float) -> str:
    if seconds < 55:
        return duration(max(5, 5 * round(seconds / 5)))
    if seconds < 2 * 3600:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86400:.0f} days"


def estimate_run(
    lab: Lab, config: RunConfig, start: ModelSpec | None = None, check: Callable[[], None] = lambda: None
) -> RunCost:
    """About how long `train` will take. With `start`, that model is adapted without its sources.

    It raises what training would raise at its start. It writes nothing and may run on any thread; `check` is called
    now and then, and may raise to cancel. Each network is timed once, for a second or a few.
    """
    started = _now()
    plan = make_plan(lab, config, start)
    planning, speed, steps = _now() - started, _speed_of(plan, check), plan.steps()
    shape, models = plan.spec.window, len({SOURCE_ONLY, *steps})
    windows = len(tile(plan.targets, shape))
    source_rows = np.clip(windows // shape.ticks, _FEWEST_SOURCE_ROWS, _MOST_SOURCE_ROWS) if plan.sources else 0
    stages = {result: _stage_time(plan, result, speed) for result in steps}
    scoring = sum(map(len, plan.targets)) * speed.labelling + source_rows * speed.window
    total = planning + sum(stages.values()) + models * (scoring + sum(map(len, plan.sources)) * speed.preparing)
    row_bytes = _BYTES_PER_FEATURE * speed.features + _BYTES_PER_NUMBER * len(plan.spec.classes)
    size = speed.model_bytes * max(2, models) + models * int(windows // shape.ticks + source_rows) * row_bytes
    source = stages.get(SOURCE_ONLY, np.zeros(2))
    # A worker cannot share a step among threads, nor escape the other load.
    return RunCost(plan, float(total[0]), float(total.max()), float(source[total.argmax()]), size / 1e9)


def estimate(study: Study, lab: Lab, folder: Path, check: Callable[[], None] = lambda: None) -> Cost:
    """Of the runs that have not finished. One target stands for all in each row."""
    by_row: dict[int, RunCost | str] = {}
    cells, seconds, gigabytes = 0, 0.0, 0.0
    for group in pending_groups(study, folder):
        has_source = False
        for cell in group:
            cells += 1
            if not isinstance(by_row.get(cell.row), RunCost):
                by_row[cell.row] = _cell_cost(study, cell, lab, check)
            if isinstance(cost := by_row[cell.row], RunCost):
                seconds += cost.core_seconds - (cost.source_core_seconds if has_source else 0)
                # The first of a group also keeps its source-only model for the others.
                gigabytes += cost.gigabytes if has_source else 1.5 * cost.gigabytes
                has_source = True
    problems = [cost for cost in by_row.values() if isinstance(cost, str)]
    return Cost(cells, seconds, gigabytes, tuple(dict.fromkeys(problems)))


def _cell_cost(study: Study, cell: Cell, lab: Lab, check: Callable[[], None]) -> RunCost | str:
    """Or why it will fail."""
    check()
    lab, config = as_scored(lab, cell.target), study.config(cell)
    try:
        if not study.rows[cell.row].source_free:
            return estimate_run(lab, config, check=check)
        source = estimate_run(lab, config.changed(method="none", target_labels=0.0), check=check)
        own = estimate_run(lab, config, source.plan.spec, check)
    except PosedaError as error:
        return str(error)
    return source._replace(core_seconds=source.core_seconds + own.core_seconds, gigabytes=2 * own.gigabytes)


class _Speed(NamedTuple):
    """Each time is a pair: seconds on the clock, and seconds of CPU."""

    step: np.ndarray
    # For a window among many to pass through the network.
    window: np.ndarray
    # For each frame of a recording: to make it ready to train on, and to make its timeline.
    preparing: np.ndarray
    labelling: np.ndarray
    model_bytes: int
    features: int


def _now() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


def _stage_time(plan: Plan, result: str, speed: _Speed) -> np.ndarray:
    config, shape, steps = plan.config.fit, plan.spec.window, plan.steps()[result]
    method = "selftrain" if result == CORRECTED else config.model.method
    work, frames = 1.0, sum(map(len, plan.sources))
    checks = min(CHECKS, 1 + steps // FEWEST_STEPS_BETWEEN_CHECKS)
    if config.training.epochs and not config.training.steps:
        checks = config.training.epochs * steps // plan.source_steps
    windows = checks * min(len(tile(plan.targets, shape)), _CHECKED_TICKS if shape.per_frame else _CHECKED_WINDOWS)
    if result != SOURCE_ONLY:
        seen = plan.targets if result == REFIT else plan.adaptation
        work, frames = _STEP_WORK.get(method, _USUAL_STEP_WORK), frames + sum(map(len, seen))
        # These draw one batch in all.
        if (plan.source_free and method != "adabn") or (shape.per_frame and method == "selftrain"):
            work = 1.0
        kind = Correction if result == CORRECTED else METHODS[method].load()
        if issubclass(kind, SelfTraining):
            windows += len(kind.course_for(shape).rounds) * len(tile(seen, shape, ADAPTATION_STRIDE * shape.seconds))
    return steps * work * speed.step + windows * speed.window + frames * speed.preparing


_speeds: dict[str, _Speed] = {}


def _speed_of(plan: Plan, check: Callable[[], None]) -> _Speed:
    spec, config = plan.spec, plan.config.fit.changed(method="none", steps=10**6, epochs=0, seed=0)
    key = repr((config.source_key(), spec.backbone, spec.window, spec.body.skeleton.names, torch.get_num_threads()))
    if key not in _speeds:
        _speeds[key] = _measure(spec, config, _sample(plan), check)
    return _speeds[key]


def _sample(plan: Plan) -> Recording:
    """A recording of the usual length. What it is labelled with does not change how long it takes."""
    recordings = sorted((item for item in plan.sources or plan.targets if item.tracked.any()), key=len)
    usual = recordings[len(recordings) // 2]
    start = runs_of(usual.tracked)[0][0]
    sample = usual.excerpt(start, min(len(usual), start + round(_SAMPLE_SECONDS * usual.rate)))
    return sample.with_poses(gaps=()).with_answers(()).with_segments([(0, len(sample), plan.spec.classes[0])])


def _measure(spec: ModelSpec, config: FitConfig, sample: Recording, check: Callable[[], None]) -> _Speed:
    model, batch = Recogniser(spec).to(choose_device(config.training.device)), config.training.batch_size
    small = min(batch, _SMALL_BATCH)
    step = _step_time(model, config.changed(batch_size=small), sample, check, steps=3)
    if step[0] < _SLOW_STEP_SECONDS or batch <= 2 * small:
        step = _step_time(model, config, sample, check, _TIMED_STEPS)
    else:
        larger = _step_time(model, config.changed(batch_size=3 * small), sample, check, steps=2)
        # Noise must not make a window's cost vanish.
        step = larger + (batch - 3 * small) * np.maximum(larger - step, larger / 4) / (2 * small)
    windows = tile([sample], spec.window)
    if not spec.window.per_frame:
        windows = windows[np.arange(_TIMED_WINDOWS) % len(windows)]
    started = _now()
    frames = FrameStore(model, [spec.body.adopt(sample)])
    prepared = _now()
    inference.predict(model, sample, check)
    labelled = _now()
    inference.features(model, windows, frames.sample, check)
    return _Speed(
        step,
        (_now() - labelled) / len(windows),
        (prepared - started) / len(sample),
        (labelled - prepared) / len(sample),
        sum(tensor.nbytes for tensor in model.state_dict().values()),
        model.encoder.features,
    )


class _Enough(Exception):
    pass


class _Stopwatch(Monitor):
    def __init__(self, steps: int, check: Callable[[], None]) -> None:
        self.steps, self.check = steps, check
        self.times: list[np.ndarray] = []

    def progress(self, progress: Progress) -> None:
        self.check()
        if progress.done:
            self.times.append(_now())
        if len(self.times) > self.steps or (len(self.times) > 1 and (_now() - self.times[0])[0] > _TIMING_SECONDS):
            raise _Enough


def _step_time(
    model: Recogniser, config: FitConfig, sample: Recording, check: Callable[[], None], steps: int
) -> np.ndarray:
    stopwatch = _Stopwatch(steps, check)
    with suppress(_Enough):
        fit([sample], [], model, config, stopwatch)
    return np.diff(stopwatch.times, axis=0).mean(axis=0)
