"""Running a study's cells in a process pool or on a Dask cluster."""

import multiprocessing
import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from poseda.data.load import load_dataset
from poseda.errors import DataError, Interrupted, PosedaError
from poseda.files import write_text
from poseda.runs import store
from poseda.study.design import Cell, Study, run_folder, save_study
from poseda.training.events import Monitor, Progress

# Workers may be on other machines, so they are told to stop through the folder they share.
_STOP_FILE = ".stop"


class _WorkerMonitor(Monitor):
    def __init__(self, folder: Path) -> None:
        self.stop_file, self.parent = folder / _STOP_FILE, multiprocessing.parent_process()

    def progress(self, progress: Progress) -> None:
        if progress.done % 10 == 0 and (self.stop_file.exists() or (self.parent and not self.parent.is_alive())):
            raise Interrupted


def run_cell(study: Study, cell: Cell, folder: Path) -> str | None:
    """Runs in a worker. Returns what went wrong, if anything."""
    import torch

    from poseda.training.experiment import train

    # Sums depend on the number of threads, so one thread gives the same result on every worker.
    torch.set_num_threads(1)
    out, monitor, saved = run_folder(folder, cell), _WorkerMonitor(folder), None
    try:
        dataset = load_dataset(study.data_location)
        if dataset.fingerprint != study.data_fingerprint:
            raise DataError(f"{study.data_location} has changed since the study began.")
        if cell.source_free:
            saved = out.with_name(out.name + "-source")
            if not store.is_run(saved):
                train(dataset, replace(cell.config, method="none"), saved, monitor, shared=folder / "shared")
        if not store.is_run(out):
            train(dataset, cell.config, out, monitor, saved_model=saved, shared=folder / "shared")
    except Interrupted:
        return "stopped"
    except Exception as error:
        return str(error) if isinstance(error, PosedaError) else repr(error)
    return None


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, 4)


def pending_groups(study: Study, folder: Path) -> list[list[Cell]]:
    """Unfinished cells, grouped by the source model that they share."""
    groups: dict[str, list[Cell]] = defaultdict(list)
    for cell in study.cells():
        if not store.is_run(run_folder(folder, cell)):
            config = cell.config
            short_windows = config.protocol == "paper"
            groups[repr((config.source_settings(), config.sources or config.target, short_windows))].append(cell)
    return list(groups.values())


def run_study(
    study: Study,
    folder: Path,
    on_cell: Callable[[Cell, str | None], None] = lambda cell, failure: None,
    should_stop: Callable[[], bool] = lambda: False,
    workers: int = 0,
    scheduler: str = "",
) -> dict[str, str]:
    """Run what is not yet finished. Returns the failures by cell name."""
    folder = folder.resolve()
    save_study(folder, study)
    (folder / _STOP_FILE).unlink(missing_ok=True)
    workers = workers or default_workers()
    groups = pending_groups(study, folder)
    # A group's other cells wait for its first, which trains the source model for them.
    ready, followers = deque(group[0] for group in groups), {group[0]: group[1:] for group in groups}
    failures: dict[str, str] = {}
    while ready and not should_stop():
        # A worker that is killed breaks a process pool; the study goes on in a new one.
        with _cluster(scheduler) if scheduler else _pool(workers) as executor:
            running: dict[Future[str | None], Cell] = {}
            broken = False
            try:
                while (running or (ready and not broken)) and not should_stop():
                    while ready and not broken and (scheduler or len(running) < workers):
                        cell = ready.popleft()
                        running[executor.submit(run_cell, study, cell, folder)] = cell
                    for future in wait(running, 0.2, FIRST_COMPLETED).done:
                        cell, crash = running.pop(future), future.exception()
                        broken |= isinstance(crash, BrokenExecutor)
                        failure = f"its worker died, perhaps out of memory: {crash}" if crash else future.result()
                        if failure:
                            failures[cell.name] = failure
                        ready.extendleft(reversed(followers.pop(cell, [])))
                        on_cell(cell, failure)
            finally:
                if running:
                    write_text(folder / _STOP_FILE, "")
    return failures


def _pool(workers: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client

        client = Client(address, timeout=10)
    except ImportError:
        raise PosedaError("A scheduler needs Dask: install poseda with its [cluster] extra.") from None
    except (OSError, ValueError) as error:
        raise PosedaError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        yield client.get_executor(pure=False)
