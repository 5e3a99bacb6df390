"""Where cells run: in processes on this computer, or on a Dask cluster."""

import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from typing import Any

from poseda.errors import PosedaError
from poseda.runs.study.design import Cell
from poseda.runs.study.worker import Task, hold_lifeline, run_cell, run_on_cluster

# A cell that has ended, and what went wrong, if anything.
Outcome = tuple[Cell, str | None]

_POLL_SECONDS, _CONNECT_SECONDS, _HEADCOUNT_SECONDS = 0.2, 10, 2.0
_MOST_DEFAULT_WORKERS = 4


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_workers() -> int:
    return min(available_cores(), _MOST_DEFAULT_WORKERS)


class LocalPool:
    """Each worker is an executor of its own, so that one that dies takes no other's cell with it."""

    def __init__(self, workers: int) -> None:
        self.workers, self.context = workers, multiprocessing.get_context("spawn")
        self.lifeline, self.own_end = self.context.Pipe(duplex=False)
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
        self.own_end.close()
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
        self.address, self.tell = address, tell
        self.running: dict[Any, Cell] = {}
        self.had_workers, self.next_headcount = True, 0.0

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
        self.had_workers, self.next_headcount = has_workers, time.monotonic() + _HEADCOUNT_SECONDS

    def _check_connection(self) -> None:
        if self.client.status != "running":
            raise PosedaError(
                f"The Dask scheduler at {self.address} was lost. Finished runs are kept: "
                "start a scheduler, and the study again, to resume."
            )

    def close(self) -> None:
        """This cancels the cells that have not ended."""
        self.client.close()
