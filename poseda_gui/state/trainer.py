"""The queue of runs, trained one at a time on a thread."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, QTimer, Signal

from poseda.config import RunConfig
from poseda.core import Lab, duration
from poseda.errors import Cancelled, Interrupted
from poseda.learn import Monitor, Point, Progress
from poseda.runs import Run, store
from poseda_gui.state.heavy_imports import import_engine
from poseda_gui.state.session import Session
from poseda_gui.state.watcher import Watcher

if TYPE_CHECKING:
    from poseda.learn import Recogniser


@dataclass(frozen=True, eq=False)
class Order:
    data: Lab | str
    settings: dict[str, Any]
    folder: Path
    # As `experiment.train` takes it.
    saved_model: Path | None = None
    # An update is asked for while labelling, and may take the place of an earlier one.
    is_update: bool = False
    replaces: Path | None = None
    # What to do in place of `experiment.train`.
    work: Callable[[Monitor], Run] | None = None


class LiveMonitor(Monitor):
    """Written by the training thread, and read by the GUI's timer: a step costs no signal."""

    def __init__(self, watcher: Watcher | None = None) -> None:
        self.latest = Progress("starting", 0, 1)
        self.points: list[Point] = []
        self.unpaused = threading.Event()
        self.unpaused.set()
        self.stopping = False
        self.ending: type[Exception] | None = None
        self.watcher = watcher
        self._last_step = time.monotonic()
        self._step_seconds: float | None = None

    def progress(self, progress: Progress) -> None:
        if progress.stage == self.latest.stage and progress.done == self.latest.done + 1:
            took = time.monotonic() - self._last_step
            self._step_seconds = took if self._step_seconds is None else 0.98 * self._step_seconds + 0.02 * took
        self.latest = progress
        self.unpaused.wait()
        self._last_step = time.monotonic()
        if self.ending:
            raise self.ending

    def point(self, point: Point) -> None:
        self.points.append(point)

    def watch(self, model: "Recogniser") -> dict[str, float]:
        if self.watcher:
            self.watcher.look(model)
        return {}

    def should_stop(self) -> bool:
        return self.stopping

    @property
    def seconds_left(self) -> float | None:
        return self._step_seconds and self._step_seconds * (self.latest.total - self.latest.done)


class Trainer(QObject):
    state_changed = Signal()
    progressed = Signal()
    started = Signal()
    finished = Signal(object)  # the Order, whose run is now open

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.session = session
        # The first order is the one in training.
        self.queue: list[Order] = []
        self.monitor = LiveMonitor()
        self._timer = QTimer(self, interval=400)
        self._timer.timeout.connect(self.progressed)
        self.state_changed.connect(self._spare_the_cpu)

    def _spare_the_cpu(self) -> None:
        self.session.clock.is_sparing = bool(self.queue) and not self.paused

    @property
    def paused(self) -> bool:
        return not self.monitor.unpaused.is_set()

    @property
    def outlook(self) -> list[str]:
        """The time left, and the runs that wait."""
        facts = []
        if self.paused:
            facts.append("paused")
        elif left := self.monitor.seconds_left:
            facts.append(f"about {duration(left)} left")
        if len(self.queue) > 1:
            facts.append(f"{len(self.queue) - 1} queued")
        return facts

    def submit(self, lab: Lab, settings: dict[str, Any], saved_model: Path | None = None) -> None:
        name = f"{settings['target'] or 'everyone'} {settings['method']}"
        self.enqueue(Order(lab, settings, self.new_folder(lab, name), saved_model))

    def new_folder(self, lab: Lab, name: str) -> Path:
        name = f"synthetic {name}" if lab.synthetic else name
        return self.session.preferences.new_run_folder(name, [order.folder for order in self.queue])

    def resume(self, workspace: Path) -> None:
        request = store.read_request(workspace)
        work = partial(_resume, workspace)
        self.enqueue(Order(request.data_location, request.settings, workspace.with_suffix(""), work=work))

    def withdraw(self, order: Order) -> None:
        if order in self.queue[1:]:
            self.queue.remove(order)
            self.state_changed.emit()

    def set_paused(self, paused: bool) -> None:
        (self.monitor.unpaused.clear if paused else self.monitor.unpaused.set)()
        self.state_changed.emit()

    def stop_and_keep(self) -> None:
        self.monitor.stopping = True
        self.set_paused(False)

    def cancel(self) -> None:
        self.monitor.ending = Cancelled
        self.set_paused(False)

    def interrupt(self) -> None:
        """For closing: the run stays on disk, to be resumed."""
        self.monitor.ending = self.monitor.ending or Interrupted
        self.monitor.unpaused.set()
        self._timer.stop()

    def enqueue(self, order: Order) -> None:
        self.queue.append(order)
        if len(self.queue) == 1:
            self._start()
            self.started.emit()
        self.state_changed.emit()

    def _start(self) -> None:
        order = self.queue[0]
        watcher = None
        if isinstance(order.data, Lab):
            watcher = Watcher(order.data, order.settings.get("target", ""), order.settings.get("sources", ()))
        self.monitor = monitor = LiveMonitor(watcher)

        def failed(cause: str) -> None:
            self.session.jobs.failed.emit(f"{order.folder.name}: {cause}")
            self._next(None)

        self.session.jobs.start("training", lambda job: _train(order, monitor), self._next, failed)
        self._timer.start()

    def _next(self, run: Run | None) -> None:
        order = self.queue.pop(0)
        session = self.session
        self._timer.stop()
        if run and order.replaces:
            run = _in_place_of(run, order.replaces)
        is_shown = run and session.lab and session.lab.location == run.summary.data_location
        if run and is_shown:
            session.show_run(run)
        elif run and (isinstance(order.data, str) or session.lab is None):
            session.open_run(run.folder, announce=False)
        elif run:
            session.notice.emit(f"{run.folder.name} has finished. It is in the Runs tab.")
        if self.queue:
            self._start()
        self.state_changed.emit()
        session.runs_changed.emit()
        if run and is_shown:
            self.finished.emit(order)


def _train(order: Order, monitor: Monitor) -> Run:
    import_engine()
    from poseda import load, load_model
    from poseda.runs import experiment

    if order.work:
        return order.work(monitor)
    lab = order.data
    if isinstance(lab, str):
        lab = load(lab, like=load_model(order.saved_model) if order.saved_model else None)
    return experiment.train(lab, RunConfig(**order.settings), order.folder, monitor, saved_model=order.saved_model)


def _resume(workspace: Path, monitor: Monitor) -> Run:
    from poseda.runs import experiment

    return experiment.resume(workspace, monitor)


def _in_place_of(run: Run, earlier: Path) -> Run:
    """At every moment one of the two is whole. If the earlier cannot be moved, both stay."""
    aside = earlier.with_name(f"{run.folder.name} replaced")
    try:
        earlier.rename(aside)
        run.folder.rename(earlier)
    except OSError:
        return run
    store.discard(aside)
    return replace(run, folder=earlier)
