"""How the window starts, responds, and stands being opened and closed. It needs Linux and a display, such as Xvfb.

python -m benchmarks.window [DATA]              start-up, training, an update, and fifty windows one after another
python -m benchmarks.window RUN --only explore  the longest stall in each step of exploring, and the cost of a frame
"""

import argparse
import gc
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QEvent, QEventLoop, QObject, Qt, QTimer
from PySide6.QtWidgets import QApplication, QComboBox

from poseda.figures import Plot, save_figure
from poseda.io.lab.load import load_lab
from poseda.runs.store import read_summary
from poseda_gui.main_window import MainWindow
from poseda_gui.pages.measures.state import BEFORE_AND_AFTER
from poseda_gui.state.scatters import PCA

_PROBE_MILLISECONDS = 50
_START = """
import os
from poseda_gui.main_window import MainWindow
MainWindow.paintEvent = lambda self, event: os._exit(0)
from poseda_gui.app import main
main([])
"""


class PaintCounter(QObject):
    count = 0

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        self.count += event.type() == QEvent.Type.Paint
        return False


def wait_until(condition: Callable[[], object]) -> None:
    loop, timer = QEventLoop(), QTimer(interval=50)
    timer.timeout.connect(lambda: condition() and loop.quit())
    timer.start()
    loop.exec()


def opened(location: str) -> MainWindow:
    window = MainWindow()
    window.show()
    window.resize(1366, 700)
    window.open_path(location)
    started = time.monotonic()
    wait_until(lambda: window.session.lab and not window.session.jobs.busy and time.monotonic() > started + 0.3)
    return window


def start_up() -> None:
    times = []
    for _ in range(5):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", _START], check=True)
        times.append(time.perf_counter() - started)
    print(f"launch to first paint: {np.median(times):.2f} s")


def while_training(location: str, home: Path) -> None:
    window = opened(location)
    session, target = window.session, window.sidebar.split.target
    command = ["-m", "poseda", "train", location, "--target", target, "--out", str(home / "cli")]
    subprocess.run([sys.executable, *command], check=True, capture_output=True)
    print(f"command line: {read_summary(home / 'cli').seconds} s")
    for playing in (False, True):
        window.sidebar.train.click()
        drawing = time.thread_time()
        ticks: list[float] = []
        probe, frames = QTimer(interval=_PROBE_MILLISECONDS, timerType=Qt.TimerType.PreciseTimer), PaintCounter()
        if playing:
            window.show_page(window.playback)
            window.playback.player.scene.installEventFilter(frames)
            session.clock.set_playing(True)
            probe.timeout.connect(lambda ticks=ticks: ticks.append(time.perf_counter()))
            probe.start()
        wait_until(lambda: not window.trainer.queue)
        probe.stop()
        assert session.run is not None
        print(f"window, playback {'running' if playing else 'paused'}: {session.run.summary.seconds} s")
        if playing:
            delay, rate = (
                np.percentile(np.diff(ticks) * 1000 - _PROBE_MILLISECONDS, 99),
                frames.count / (ticks[-1] - ticks[0]),
            )
            drawing = time.thread_time() - drawing
            share, each = drawing / (ticks[-1] - ticks[0]), 1000 * drawing / frames.count
            print(f"  the window's own thread: {share:.0%} of the time, {each:.1f} ms of CPU a frame")
            print(f"  event-loop delay {delay:.1f} ms at the 99th percentile; {rate:.0f} frames/s")
        wait_until(lambda: not session.jobs.busy)
    window.close()


class Stall(NamedTuple):
    """In milliseconds. While the window's thread waits for Python's lock, another of its threads works.

    So on a busy computer, `process` says what `clock` would at most be on an idle one.
    """

    thread: float
    process: float
    clock: float

    def __str__(self) -> str:
        return f"thread {self.thread:.0f} ms, process {self.process:.0f} ms, clock {self.clock:.0f} ms"


def _times() -> tuple[float, float, float]:
    return time.thread_time(), time.process_time(), time.perf_counter()


def longest_stall(window: MainWindow, step: Callable[[], object]) -> Stall:
    """The longest that the window's thread is held in one piece, by a step and all that it starts."""
    ticks = [_times()]
    probe = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
    probe.timeout.connect(lambda: ticks.append(_times()))
    probe.start()
    QTimer.singleShot(0, step)
    started = time.monotonic()
    wait_until(lambda: not window.session.jobs.busy and time.monotonic() > started + 0.6)
    probe.stop()
    return Stall(*1000 * np.diff(ticks, axis=0).max(axis=0))


def frame_cost(window: MainWindow, step: Callable[[int], object], frames: int = 100) -> float:
    """The CPU time, in milliseconds, of the window's thread for each step and its drawing."""
    started = time.thread_time()
    for frame in range(frames):
        step(frame)
        for _ in range(3):
            QApplication.processEvents()
    return 1000 * (time.thread_time() - started) / frames


def choose(choice: QComboBox, text: str) -> None:
    choice.setCurrentText(text)
    choice.activated.emit(choice.currentIndex())


def save(plot: Plot) -> None:
    save_figure(Path(os.environ["POSEDA_HOME"], "figure.pdf"), plot)


def explore(run: str) -> None:
    window = MainWindow()
    window.show()
    window.resize(1366, 700)
    session, page = window.session, window.explore
    print(f"load PyTorch: {longest_stall(window, lambda: None)}")
    steps: dict[str, Callable[[], object]] = {
        "open the run, with its t-SNE": lambda: window.open_path(run),
        "select the mistakes": page.list.confident.click,
        "filter by an action": lambda: session.filter_action(session.styles.actions[0]),
        "Esc": window.step_back,
        "judge single windows": lambda: session.judge_by_timeline(False),
        "fill the window": page.embedding_panel.toggle_filling,
        "come back": page.embedding_panel.toggle_filling,
        **{f"turn to {title}": partial(window.show_page, shown) for title, shown in window.pages.items()},
        "turn to Measures again": partial(window.show_page, window.measures),
        "measure before and after": partial(choose, window.measures.source, BEFORE_AND_AFTER),
        "save a figure": partial(window.session.jobs.start, "figure", lambda job: save(window.gap.people.saver.plot())),
        "change the theme": partial(window.set_theme, "dark"),
        "train for 200 steps": lambda: window.trainer.submit(session.lab, window.sidebar.settings() | {"steps": 200}),
    }
    for title, step in steps.items():
        print(f"{title}: {longest_stall(window, step)}", flush=True)
    for title in ("Playback", "Label", "Explore", "Gap"):
        longest_stall(window, partial(window.show_page, window.pages[title]))
        print(
            f"a frame of playback in {title}: {frame_cost(window, lambda frame: session.clock.seek(frame / 50)):.1f} ms"
        )
    print(f"a frame of the embedding's move: {frame_cost(window, window.gap.embedding.slider.setValue):.1f} ms")
    started, cpu = time.perf_counter(), time.process_time()
    window.layouts.choose(PCA)
    wait_until(lambda: window.layouts.placement)
    print(f"a first layout: {time.perf_counter() - started:.2f} s, {time.process_time() - cpu:.2f} s of CPU")
    window.close()


def update() -> None:
    """Three of the stretches that poseda asks about are agreed with, and learned from."""
    window = opened("demo")
    session, page = window.session, window.label
    window.sidebar.train.click()
    wait_until(lambda: not session.jobs.busy)
    window.show_page(page)
    page.commands["Review stretches"].trigger()
    wait_until(lambda: window.labelling.question)
    for _ in range(3):
        page.commands["Accept"].trigger()
    wait_until(lambda: not session.jobs.busy)
    started, cpu = time.perf_counter(), time.process_time()
    page.commands["Update the model"].trigger()
    wait_until(lambda: not session.jobs.busy)
    print(f"update: {time.perf_counter() - started:.1f} s, {time.process_time() - cpu:.1f} s of CPU")
    window.close()


def start_cancel_close() -> None:
    window = opened("demo")
    assert window.session.lab is not None
    window.trainer.submit(window.session.lab, window.sidebar.settings())
    wait_until(lambda: window.trainer.monitor.latest.done > 3)
    window.trainer.cancel()
    window.close()
    window.deleteLater()


def endurance() -> None:
    for round_number in range(1, 51):
        start_cancel_close()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()
        if round_number % 10 == 0:
            resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
            print(f"after {round_number} rounds of start, cancel and close: {resident / 1e6:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="demo")
    parser.add_argument("--only", choices=("explore", "timing", "update", "endurance"))
    options = parser.parse_args()
    application = QApplication([])
    application.setQuitOnLastWindowClosed(False)
    with tempfile.TemporaryDirectory() as home:
        os.environ["POSEDA_HOME"] = home
        if options.only == "explore":
            explore(options.data)
        if options.only in (None, "timing"):
            print(load_lab(options.data).title)
            start_up()
            while_training(options.data, Path(home))
        if options.only in (None, "update"):
            update()
        if options.only in (None, "endurance"):
            endurance()


if __name__ == "__main__":
    main()
