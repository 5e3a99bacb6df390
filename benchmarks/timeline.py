"""The window with a synthetic 8-hour recording, whose lanes hold 20,000 bouts each.

python -m benchmarks.timeline      (needs a display, such as xvfb-run's)
"""

import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QApplication

from benchmarks.window import longest_stall, wait_until
from poseda import labels
from poseda.analysis.motion_map import map_motion
from poseda.analysis.motion_traces import SPEED, trace_of
from poseda.config import RunConfig
from poseda.core.lab import Lab
from poseda.core.timeline import Interval, Origin, Prediction
from poseda.io.demo import demo_lab
from poseda.io.lab.book import LabelBook
from poseda.runs.experiment import train
from poseda_gui.main_window import MainWindow
from poseda_gui.state.labelling import Span
from poseda_gui.views.timeline import TimelineView

SECONDS = 8 * 3600
BOUTS = 20_000


def shift(folder: str) -> tuple[LabelBook, Prediction]:
    demo = demo_lab()
    random = np.random.default_rng(0)
    take = demo.recordings[0]
    actions = tuple(demo.actions)
    frames = round(SECONDS * take.rate)
    motion = np.concatenate([recording.positions for recording in demo.of(take.subject)])
    long = replace(
        take.with_poses(positions=np.resize(motion, (frames, *motion.shape[1:]))).without_labels(), name="shift"
    )
    lab = Lab("Synthetic shift", folder, (long,), synthetic=True)
    edges = np.linspace(0, SECONDS, BOUTS + 1).tolist()
    labels.label({"shift": [Interval(*span, str(random.choice(actions))) for span in pairwise(edges)]}).do(
        LabelBook(lab)
    )
    # As the window opens it.
    book = LabelBook(lab)
    book.prepare_to_edit()
    start = np.arange(0, SECONDS - 2, 0.5)
    predicted = (start * BOUTS / SECONDS).astype(int) % len(actions)
    times = pairwise(np.linspace(0, SECONDS, BOUTS + 1).tolist())
    bouts = tuple(Interval(*span, actions[place % len(actions)], Origin.PREDICTED) for place, span in enumerate(times))
    return book, Prediction(
        bouts, classes=actions, start=start, end=start + 2, probabilities=np.eye(len(actions))[predicted]
    )


def measure(title: str, step: Callable[[int], object], count: int = 200) -> None:
    """The GUI thread's CPU time, which other processes do not disturb, of a step and the painting that it causes."""
    started = time.thread_time()
    for index in range(count):
        step(index)
        QApplication.processEvents()
    each = (time.thread_time() - started) / count
    print(f"{title}: {1000 * each:.1f} ms, {1 / each:.0f} a second")


def measure_timeline(page: str, timeline: TimelineView) -> None:
    timeline.show_all()
    measure(f"{page}, playing", lambda index: timeline.clock.seek(index / 50))
    for seconds in (SECONDS / 2, 300, 30):
        measure(f"{page}, panning {seconds:g} s", lambda index, seconds=seconds: timeline.show_span(index, seconds))


def main() -> None:
    application = QApplication([])
    with tempfile.TemporaryDirectory() as home:
        os.environ["POSEDA_HOME"] = home
        book, predictions = shift(home)
        window = MainWindow()
        session = window.session
        labelling = window.labelling
        opened = time.monotonic()
        window.show()
        window.resize(1366, 700)
        session.show_dataset(book)
        wait_until(lambda: time.monotonic() > opened + 1 and not session.jobs.busy)
        # A run gives the lanes; no model would give so many bouts.
        session.show_run(train(demo_lab(), RunConfig("S9", steps=1, method="none"), Path(home, "run")))
        vars(session.predictions).update(shown=lambda _: predictions, before=lambda _: predictions)
        session.predictions.failures["shift"] = "It is not asked."
        session.timelines_changed.emit()
        for title, page in (("Playback", window.playback), ("Label", window.label)):
            window.show_page(page)
            wait_until(lambda: not session.jobs.busy)
            measure_timeline(title, page.findChild(TimelineView))

        def edit(index: int) -> None:
            labelling.mark(Span(4 * index, 4 * index + 2))
            labelling.apply("other")

        stalls = [longest_stall(window, partial(edit, index)) for index in range(5)]
        print(f"an edit among 20,000 labels, saved: {max(stalls)}")
        print(f"undoing it: {longest_stall(window, labelling.stack.undo)}")
        measure("a trace of speed, in the background", lambda _: trace_of(labelling.recording.poses, SPEED), 1)
        measure("the map of motion", lambda _: map_motion(book.lab.recordings), 1)
        window.close()
    application.quit()


if __name__ == "__main__":
    main()
