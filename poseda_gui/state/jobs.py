"""Work off the GUI thread."""

import gc
import sys
import threading
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, QThread, QTimer, Signal

from poseda.errors import Cancelled, Interrupted, PosedaError
from poseda_gui.state.heavy_imports import import_engine

# When each generation is due, much as Python's own collector has it.
_YOUNG_OBJECTS = 700
_MIDDLE_COLLECTIONS = 10
_OLD_COLLECTIONS = 3
# Painting a page takes Python's lock hundreds of times, and by default waits 5 ms for a busy job each time.
_SWITCH_SECONDS = 0.0002
# So many new modules mean that a large library is loading.
_MANY_MODULES = 50


class Job(QThread):
    """Runs `work(job)`, which calls `check` now and then, and may set `status` and `report` partial results."""

    partly_done = Signal(object)

    def __init__(
        self, work: Callable[["Job"], Any], done: Callable[[Any], None], failed: Callable[[str], None], status: str
    ) -> None:
        super().__init__()
        self.work = work
        self.done = done
        self.failed = failed
        self.status = status
        self.reported: Callable[[Any], None] = lambda result: None
        self.cancelled = threading.Event()
        self.result: Any = None
        self.error: str | None = None
        # The default on macOS is too small for torch and LAPACK.
        self.setStackSize(16 << 20)

    def check(self) -> None:
        if self.cancelled.is_set():
            raise Cancelled

    def report(self, result: Any) -> None:
        self.check()
        self.partly_done.emit(result)

    def run(self) -> None:
        try:
            self.check()
            self.result = self.work(self)
        except (Cancelled, Interrupted):
            pass
        except PosedaError as error:
            self.error = str(error)
        except MemoryError:
            self.error = "Memory ran out. Close other programs, or open less data."
        except Exception as error:
            traceback.print_exc()
            self.error = f"Something unexpected went wrong: {error!r}"


class Jobs(QObject):
    """A new job cancels the one of the same name, whose result is dropped."""

    failed = Signal(str)
    status_changed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._running: dict[Job, str] = {}
        self._waiting: dict[str, Job] = {}
        self._closed = False
        self._modules = len(sys.modules)
        # Python's collector would free widgets on whichever thread triggers it, which crashes Qt.
        gc.disable()
        sys.setswitchinterval(_SWITCH_SECONDS)
        self._timer = QTimer(self, interval=250)
        self._timer.timeout.connect(self._tick)
        self._timer.start()

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def is_running(self, name: str) -> bool:
        return any(known_as == name and not job.cancelled.is_set() for job, known_as in self._running.items())

    def start(
        self,
        name: str,
        work: Callable[[Job], Any],
        done: Callable[[Any], None] = lambda result: None,
        failed: Callable[[str], None] | None = None,
        status: str = "",
        in_turn: bool = False,
        reported: Callable[[Any], None] | None = None,
    ) -> None:
        """Run `work` on a thread. The other functions are called on the GUI's.

        Args:
            done: Takes the result.
            failed: Takes the cause of a failure; by default, the window tells it.
            status: What the window says meanwhile.
            in_turn: For work that cannot be broken off: only the newest waits for the one that is running.
            reported: Takes each partial result.
        """
        if self._closed:
            return
        self.cancel(name)
        job = Job(work, done, failed or self.failed.emit, status)
        if reported:
            job.reported = reported
        if in_turn and name in self._running.values():
            self._waiting[name] = job
        else:
            self._launch(name, job)

    def warm_up(self) -> None:
        """torch takes seconds to import, so that is done before it is needed."""
        self.start("imports", lambda job: import_engine(), lambda _: self._freeze())

    def _freeze(self) -> None:
        """A library's objects live for good, and the collector would take a tenth of a second to visit them."""
        gc.freeze()
        self._modules = len(sys.modules)

    def _launch(self, name: str, job: Job) -> None:
        self._running[job] = name
        job.finished.connect(self._collect)
        job.partly_done.connect(self._pass_on)
        # One click can start a dozen jobs, and cancel half. They would slow its own work, so they wait for that.
        QTimer.singleShot(0, self, partial(self._start_thread, job))
        self._tell_status()

    def _start_thread(self, job: Job) -> None:
        if not self._closed:
            job.start()

    def cancel(self, name: str) -> None:
        self._waiting.pop(name, None)
        for job, known_as in self._running.items():
            if known_as == name:
                job.cancelled.set()

    def shut_down(self) -> None:
        """Qt aborts the program if a thread outlives its object."""
        self._closed = True
        self._timer.stop()
        for job in self._running:
            job.cancelled.set()
        for job in self._running:
            job.wait()
        self._running.clear()

    def _pass_on(self, result: Any) -> None:
        job = self.sender()
        if isinstance(job, Job) and job in self._running and not job.cancelled.is_set():
            job.reported(result)

    def _collect(self) -> None:
        job = self.sender()
        if not isinstance(job, Job) or job not in self._running:
            return
        job.wait()
        if (name := self._running.pop(job)) in self._waiting:
            self._launch(name, self._waiting.pop(name))
        self._tell_status()
        if job.cancelled.is_set():
            return
        if job.error is None:
            job.done(job.result)
        else:
            job.failed(job.error)

    def _tell_status(self) -> None:
        self.status_changed.emit(
            "   ".join(job.status for job in self._running if job.status and not job.cancelled.is_set())
        )

    def _tick(self) -> None:
        self._tell_status()
        if len(sys.modules) > self._modules + _MANY_MODULES:
            self._freeze()
        young, middle, old = gc.get_count()
        if young <= _YOUNG_OBJECTS:
            return
        # A full collection takes long enough to be seen, so it waits for a quiet moment.
        if old > _OLD_COLLECTIONS and not self.busy:
            gc.collect(2)
        else:
            gc.collect(1 if middle > _MIDDLE_COLLECTIONS else 0)
