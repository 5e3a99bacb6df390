"""Roughly how long a run or a study will take: its number of steps, times a step timed on this computer."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from poseda.catalog import METHODS
from poseda.config import RunConfig
from poseda.core.lab import Lab
from poseda.core.text import counted, duration
from poseda.errors import PosedaError
from poseda.learn.events import Monitor, Progress
from poseda.learn.fit import fit
from poseda.learn.recogniser import Recogniser
from poseda.learn.spec import ModelSpec
from poseda.runs.plan import Plan, check_source_free, make_plan
from poseda.runs.run import SOURCE_ONLY
from poseda.runs.study.design import Study, as_scored
from poseda.runs.study.runner import available_cores, pending_groups

# Every run also prepares and scores its data.
_OVERHEAD_SECONDS = 3.0
# Steps are timed for this long, on this much of one recording. Larger batches are scaled up from this size.
_TIMING_SECONDS = 0.5
_SAMPLE_SECONDS = 60.0
_LARGEST_TIMED_BATCH = 96


class RunCost(NamedTuple):
    plan: Plan
    seconds: float
    # The part of it that trains the source-only model.
    source_seconds: float

    def describe(self) -> str:
        return f"About {roughly(self.seconds)} on this computer."


class StudyCost(NamedTuple):
    cells: int
    seconds: float
    # Why some of the runs cannot be done, each cause once.
    problems: tuple[str, ...] = ()

    def describe(self, workers: int, on_cluster: bool = False) -> str:
        if not self.cells:
            return "Runs to do: 0."
        cores = 1 if on_cluster else max(1, min(workers, self.cells, available_cores()))
        where = "of one computer like this" if on_cluster else f"with {counted(cores, 'worker')}"
        sentences = [f"Runs to do: {self.cells}. Roughly {roughly(self.seconds / cores)} {where}."]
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
    """It raises what `train` would raise at its start. It writes nothing, and may run on any thread.

    Args:
        start: A model to adapt without its sources.
        check: Called now and then. It may raise to cancel.
    """
    plan = make_plan(lab, config, start)
    steps = plan.steps()
    step_seconds = _step_seconds(plan, check)
    source = steps.pop(SOURCE_ONLY, 0) * step_seconds
    adaptation = METHODS[config.fit.model.method].load().step_cost * sum(steps.values()) * step_seconds
    return RunCost(plan, _OVERHEAD_SECONDS + source + adaptation, source)


def estimate_study(study: Study, lab: Lab, folder: Path, check: Callable[[], None] = lambda: None) -> StudyCost:
    """Of the runs that have not finished. In each row, the first target that can be run stands for all."""
    costs: dict[int, RunCost] = {}
    problems = []
    cells = 0
    seconds = 0.0
    for group in pending_groups(study, folder):
        cells += len(group)
        for cell in group:
            check()
            if cell.row not in costs:
                try:
                    if study.rows[cell.row].source_free:
                        check_source_free(study.config(cell))
                    costs[cell.row] = estimate_run(as_scored(lab, cell.target), study.config(cell), check=check)
                except PosedaError as error:
                    problems.append(str(error))
        known = [costs[cell.row] for cell in group if cell.row in costs]
        # The runs of a group share one source-only model.
        seconds += sum(cost.seconds for cost in known) - sum(cost.source_seconds for cost in known[1:])
    return StudyCost(cells, seconds, tuple(dict.fromkeys(problems)))


class _TimeIsUp(Exception):
    pass


class _Stopwatch(Monitor):
    def __init__(self, check: Callable[[], None]) -> None:
        self.check = check
        self.step_ends: list[float] = []

    def progress(self, progress: Progress) -> None:
        self.check()
        if progress.done:
            self.step_ends.append(time.perf_counter())
        if len(self.step_ends) > 1 and self.step_ends[-1] - self.step_ends[0] > _TIMING_SECONDS:
            raise _TimeIsUp


_timed_steps: dict[str, float] = {}


def _step_seconds(plan: Plan, check: Callable[[], None]) -> float:
    """Of source training. Each network is timed once."""
    spec, asked = plan.spec, plan.config.fit
    batch = min(asked.training.batch_size, _LARGEST_TIMED_BATCH)
    config = asked.changed(method="none", steps=10**6, epochs=0, seed=0, batch_size=batch)
    key = repr((config.source_key(), spec.backbone, spec.window, spec.body.skeleton.names))
    if key not in _timed_steps:
        longest = max(plan.sources or plan.targets, key=lambda recording: recording.tracked.sum())
        sample = longest.excerpt(0, min(len(longest), round(_SAMPLE_SECONDS * longest.rate))).with_poses(gaps=())
        # What it is labelled with does not change how long it takes.
        sample = sample.with_answers(()).with_segments([(0, len(sample), spec.classes[0])])
        stopwatch = _Stopwatch(check)
        with suppress(_TimeIsUp):
            fit([sample], [], Recogniser(spec), config, stopwatch)
        # The quicker steps, as the window's other work holds some of them up.
        _timed_steps[key] = float(np.quantile(np.diff(stopwatch.step_ends), 0.25))
    return _timed_steps[key] * asked.training.batch_size / batch
