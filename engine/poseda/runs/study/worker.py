"""One cell of a study, in a process of its own or on another machine."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from poseda.catalog import load_plugin
from poseda.errors import ConfigError, DataError, Interrupted, PosedaError
from poseda.io.lab.load import open_lab
from poseda.learn.events import Monitor, Progress
from poseda.runs import store
from poseda.runs.study.design import Cell, Study, as_scored
from poseda.runs.study.folders import SHARED_FOLDER, SOURCE_RUN_ENDING, run_folder

_LOCK_POLL_SECONDS = 1.0


@dataclass(frozen=True)
class Task:
    study: Study
    cell: Cell
    folder: Path
    # Those that the user loaded where the study was started. They are never stored with it.
    plugin_files: tuple[Path, ...]


class _Stopping(Monitor):
    def __init__(self, is_unwanted: Callable[[], bool]) -> None:
        self.is_unwanted = is_unwanted

    def progress(self, progress: Progress) -> None:
        if self.is_unwanted():
            raise Interrupted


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
    try:
        with _alone_in(out, is_unwanted):
            if not store.is_run(out):
                _train(task, out, _Stopping(is_unwanted))
    except Interrupted:
        return "stopped"
    except Exception as error:
        return str(error) if isinstance(error, PosedaError) else repr(error)
    return None


@contextmanager
def _alone_in(out: Path, is_unwanted: Callable[[], bool]) -> Iterator[None]:
    """Two studies in one folder may want the same run at once. The second waits, and then finds it done."""
    from filelock import FileLock, Timeout

    lock = FileLock(out.parent / ".locks" / out.name)
    # Some clusters' file systems have no locks.
    with suppress(NotImplementedError):
        while not lock.is_locked:
            if is_unwanted():
                raise Interrupted
            with suppress(Timeout):
                lock.acquire(timeout=_LOCK_POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()


def _train(task: Task, out: Path, monitor: Monitor) -> None:
    import torch

    from poseda.runs.experiment import train

    # Sums depend on the number of threads, so one thread gives the same result on every worker.
    torch.set_num_threads(1)
    study, cell, shared, saved = task.study, task.cell, task.folder / SHARED_FOLDER, None
    # Each time, as a cluster's workers outlive a study, and the files may have changed since.
    for file in task.plugin_files:
        load_plugin(file)
    if study.name_today(cell) != cell.name:
        raise ConfigError(
            "A plug-in has changed since it was loaded, or this worker has another version of poseda. "
            "Load it again, and start the study again."
        )
    lab, config = open_lab(study.data_location), study.config(cell)
    if lab.fingerprint != study.data_fingerprint:
        raise DataError(f"{study.data_location} has changed since the study began.")
    lab = as_scored(lab, cell.target)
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
