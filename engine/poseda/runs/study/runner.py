"""Running a study's cells, in processes on this computer or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from poseda import catalog
from poseda.errors import ConfigError, DataError, Interrupted, PosedaError
from poseda.io.files import locked
from poseda.io.lab.load import open_lab
from poseda.learn.events import Monitor, Progress
from poseda.runs import store
from poseda.runs.study.design import (
    SHARED_FOLDER,
    SOURCE_RUN_ENDING,
    Cell,
    Study,
    as_scored,
    run_folder,
    save_study,
    unfinished_cells,
)

# A cell that has ended, and what went wrong, if anything.
Outcome = tuple[Cell, str | None]

_POLL_SECONDS = 0.2
_CONNECT_SECONDS = 10
_HEADCOUNT_SECONDS = 2.0
_MOST_DEFAULT_WORKERS = 4


def source_key(study: Study, cell: Cell) -> str:
    """Equal for cells that start from the same source-only model."""
    config = study.config(cell)
    return repr((config.fit.source_key(), config.evaluation.sources or cell.target))


def pending_groups(study: Study, folder: Path) -> list[list[Cell]]:
    """Unfinished cells, grouped by the source-only model that they share."""
    groups: dict[str, list[Cell]] = defaultdict(list)
    for cell in unfinished_cells(study, folder):
        groups[source_key(study, cell)].append(cell)
    return list(groups.values())


def run_study(
    study: Study,
    folder: Path,
    on_cell: Callable[[Cell, str | None], None] = lambda cell, failure: None,
    should_stop: Callable[[], bool] = lambda: False,
    workers: int = 0,
    scheduler: str = "",
    tell: Callable[[str], None] = lambda sentence: None,
) -> dict[str, str]:
    """Run what is not yet finished. Returns the failures by cell name. `tell` hears of a cluster's troubles."""
    if workers < 0:
        raise ConfigError(f"A study cannot run on {workers} workers.")
    if any(study.name_today(cell) != cell.name for cell in study.distinct_cells()):
        raise ConfigError("This study was planned with another version of poseda, or of a plug-in. Plan it again.")
    folder = folder.resolve()
    plugins = tuple(catalog.plugin_files)
    save_study(folder, study)
    groups = pending_groups(study, folder)
    failures: dict[str, str] = {}
    if not groups:
        return failures
    # A group's other cells wait for its first, which trains the source-only model for them.
    followers = {first: rest for first, *rest in groups}
    ready = deque(followers)
    pool: LocalPool | ClusterPool = (
        ClusterPool(scheduler, tell) if scheduler else LocalPool(workers or default_workers())
    )
    with closing(pool):
        while (ready or pool.running) and not should_stop():
            while ready and pool.has_room():
                pool.start(Task(study, ready.popleft(), folder, plugins))
            for cell, failure in pool.ended():
                if failure:
                    failures[cell.name] = failure
                ready.extendleft(reversed(followers.pop(cell, [])))
                on_cell(cell, failure)
    return failures


@dataclass(frozen=True)
class Task:
    """One cell, as a worker is given it."""

    study: Study
    cell: Cell
    folder: Path
    # Those that the user loaded where the study was started. They are never stored with it.
    plugin_files: tuple[Path, ...]


class _Stopping(Monitor):
    def __init__(self, is_unwanted: Callable[[], bool]) -> None:
        self.is_unwanted = is_unwanted

    def check(self) -> None:
        if self.is_unwanted():
            raise Interrupted

    def progress(self, progress: Progress) -> None:
        self.check()


def hold_lifeline(lifeline: Connection) -> None:
    """End this process once the other end closes, as it does when its owner dies. A run resumes from its snapshot."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    # Ctrl+C reaches the whole process group, and is the parent's to answer.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def run_on_cluster(task: Task) -> str | None:
    """Dask only marks a running task when its client cancels it or dies, so the task must look."""
    from distributed import get_worker

    worker = get_worker()
    state = worker.state.tasks[worker.get_current_task()]
    return run_cell(task, lambda: state.state == "cancelled" or worker.status.name in ("closing", "closed"))


def run_cell(task: Task, is_unwanted: Callable[[], bool] = lambda: False) -> str | None:
    """Returns what went wrong, if anything."""
    out = run_folder(task.folder, task.cell)
    monitor = _Stopping(is_unwanted)
    try:
        # Two studies in one folder may want the same run at once. The second waits, and then finds it done.
        with locked(out.parent / ".locks" / out.name, between=monitor.check):
            if not store.is_run(out):
                _train(task, out, monitor)
    except Interrupted:
        return "stopped"
    except MemoryError:
        return "memory ran out. Try fewer workers."
    except Exception as error:
        return str(error) if isinstance(error, PosedaError) else repr(error)
    return None


def _train(task: Task, out: Path, monitor: Monitor) -> None:
    import torch

    from poseda.runs.experiment import train

    # Sums depend on the number of threads, so one thread gives the same result on every worker.
    torch.set_num_threads(1)
    study, cell = task.study, task.cell
    # Each time, as a cluster's workers outlive a study, and the files may have changed since.
    for file in task.plugin_files:
        catalog.load_plugin(file)
    if study.name_today(cell) != cell.name:
        raise ConfigError(
            "A plug-in has changed since it was loaded, or this worker has another version of poseda. "
            "Load it again, and start the study again."
        )
    lab = open_lab(study.data_location)
    if lab.fingerprint != study.data_fingerprint:
        raise DataError(f"{study.data_location} has changed since the study began.")
    lab = as_scored(lab, cell.target)
    config = study.config(cell)
    shared = task.folder / SHARED_FOLDER
    saved = None
    if study.rows[cell.row].source_free:
        saved = out.with_name(out.name + SOURCE_RUN_ENDING)
        if not store.is_run(saved):
            _clear_false_start(saved)
            train(lab, config.changed(method="none", target_labels=0.0), saved, monitor, shared=shared)
    _clear_false_start(out)
    train(lab, config, out, monitor, saved_model=saved, shared=shared)


def _clear_false_start(out: Path) -> None:
    """A worker that was ended while it wrote its request leaves a workspace that nothing could resume."""
    if not (store.workspace_of(out) / store.REQUEST_FILE).exists():
        store.discard(store.workspace_of(out))


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_workers() -> int:
    return min(available_cores(), _MOST_DEFAULT_WORKERS)


class LocalPool:
    """Each worker is a separate executor, so that one that dies takes no other's cell with it."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.context = multiprocessing.get_context("spawn")
        self.lifeline, self.parent_end = self.context.Pipe(duplex=False)
        self.idle: list[ProcessPoolExecutor] = []
        self.running: dict[Future[str | None], tuple[Cell, ProcessPoolExecutor]] = {}

    def has_room(self) -> bool:
        return len(self.running) < self.workers

    def start(self, task: Task) -> None:
        worker = self.idle.pop() if self.idle else ProcessPoolExecutor(1, self.context, hold_lifeline, (self.lifeline,))
        try:
            self.running[worker.submit(run_cell, task)] = task.cell, worker
        except BrokenExecutor:
            # It died while it was idle.
            self.start(task)

    def ended(self) -> list[Outcome]:
        outcomes: list[Outcome] = []
        for future in wait(self.running, _POLL_SECONDS, FIRST_COMPLETED).done:
            cell, worker = self.running.pop(future)
            if future.exception():
                worker.shutdown()
                outcomes.append((cell, "its worker died, perhaps out of memory. Try fewer workers."))
            else:
                self.idle.append(worker)
                outcomes.append((cell, future.result()))
        return outcomes

    def close(self) -> None:
        self.parent_end.close()
        for worker in (*self.idle, *(worker for _, worker in self.running.values())):
            worker.shutdown()
        self.lifeline.close()


class ClusterPool:
    def __init__(self, address: str, tell: Callable[[str], None]) -> None:
        try:
            from distributed import Client

            self.client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except ImportError:
            raise PosedaError("A scheduler needs Dask: install poseda with its [cluster] extra.") from None
        except (OSError, ValueError) as error:
            raise PosedaError(f"No Dask scheduler answers at {address}: {error}") from error
        self.address = address
        self.tell = tell
        self.running: dict[Any, Cell] = {}
        self.had_workers = True
        self.next_headcount = 0.0

    def has_room(self) -> bool:
        return True

    def start(self, task: Task) -> None:
        self._check_connection()
        self.running[self.client.submit(run_on_cluster, task, pure=False)] = task.cell

    def ended(self) -> list[Outcome]:
        time.sleep(_POLL_SECONDS)
        self._check_connection()
        done = [future for future in self.running if future.done()]
        try:
            self._count_workers()
            return [(self.running.pop(future), self._failure(future)) for future in done]
        except Exception:
            # A call that the loss cuts short fails in many ways, a moment before the client knows of it.
            time.sleep(_HEADCOUNT_SECONDS)
            self._check_connection()
            raise

    def _failure(self, future: Any) -> str | None:
        from distributed import KilledWorker

        if future.cancelled():
            raise PosedaError(f"The Dask scheduler at {self.address} cancelled a run. Start the study again to resume.")
        crash = future.exception()
        if isinstance(crash, KilledWorker):
            return "every worker that took it died, perhaps out of memory or of time."
        return f"its worker could not start it: {crash!r}" if crash else future.result()

    def _count_workers(self) -> None:
        if time.monotonic() < self.next_headcount:
            return
        has_workers = bool(self.client.nthreads())
        if has_workers and not self.had_workers:
            self.tell("A worker has joined, and the study goes on.")
        elif self.had_workers and not has_workers:
            self.tell(f"The Dask scheduler at {self.address} has no workers. The study waits until one joins.")
        self.had_workers = has_workers
        self.next_headcount = time.monotonic() + _HEADCOUNT_SECONDS

    def _check_connection(self) -> None:
        if self.client.status != "running":
            raise PosedaError(
                f"The Dask scheduler at {self.address} was lost. Finished runs are kept: "
                "start a scheduler, and the study again, to resume."
            )

    def close(self) -> None:
        """This cancels the cells that have not ended."""
        self.client.close()
