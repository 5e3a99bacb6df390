"""The guide's path, by real clicks and keys: what it costs the user, and how good the timelines get.

A script that knows the truth labels the first bout of each action of one person, asks for a first model, and mends
rounds of stretches. It works on a copy of the recordings without their labels, and only the unlabelled time is scored.

python -m benchmarks.labelling DATA [--people S02 S03 ...] [--rounds 2] [--pictures FOLDER]
"""

import argparse
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import poseda
from benchmarks.window import wait_until
from poseda.core.recording import Recording
from poseda.core.timeline import Interval, within
from poseda_gui.main_window import MainWindow
from poseda_gui.views.timeline import LABELS, NAME_WIDTH

# An edge that is this near the truth is left alone.
TOLERANCE_SECONDS = 0.25
_REFOCUS_MILLISECONDS = 500
_LEFT = Qt.MouseButton.LeftButton


class Labeller:
    """Does on the Label tab what the guide says, and counts its gestures. A typed name's letters are not counted.

    Args:
        truth: The labelled recordings, by the names that the window knows them by.
    """

    def __init__(self, window: MainWindow, truth: Mapping[str, Recording]) -> None:
        self.window = window
        self.truth = truth
        self.labelling = window.labelling
        self.timeline = window.label.timeline
        self.counts = Counter[str]()

    def wait(self) -> None:
        wait_until(lambda: not self.window.session.jobs.busy)
        QApplication.processEvents()
        wait_until(lambda: not self.window.session.jobs.busy)

    def press(self, key: str, text: str = "") -> None:
        """Type the text, if any, and press the key."""
        self.counts["keys"] += 1
        QApplication.processEvents()
        front = QApplication.activeModalWidget() or self.window
        front.activateWindow()
        QTest.qWaitForWindowActive(front)
        focused = QApplication.focusWidget() or front
        QTest.keyClicks(focused, text)
        combination = QKeySequence(key)[0]  # type: ignore[index]
        QTest.keyClick(focused, combination.key(), combination.keyboardModifiers())

    def name(self, action: str) -> None:
        if key := self.labelling.keys.get(action):
            self.press(key)
        else:
            self.press("Ctrl+L")
            assert QApplication.activeModalWidget(), "the name was not asked for"
            self.press("Return", action)
            # Without a window manager, the keys come back to the window only some time after a dialog has closed.
            QTest.qWait(_REFOCUS_MILLISECONDS if QApplication.platformName() == "xcb" else 0)

    def _at(self, seconds: float) -> QPoint:
        return QPoint(round(self.timeline.x_of(seconds)), round(self.timeline.lane_box(LABELS).center().y()))

    def click(self, seconds: float) -> None:
        self.counts["clicks"] += 1
        QTest.mouseClick(self.timeline, _LEFT, pos=self._at(seconds))

    def drag(self, start: float, end: float) -> None:
        self.counts["drags"] += 1
        QTest.mousePress(self.timeline, _LEFT, pos=self._at(start))
        QTest.mouseMove(self.timeline, self._at(end))
        QTest.mouseRelease(self.timeline, _LEFT, pos=self._at(end))

    def _bring_into_view(self, bout: Interval) -> None:
        timeline = self.timeline
        if not timeline.start <= bout.start < bout.end <= timeline.end:
            self.counts["clicks"] += 1
            middle = bout.start + 0.4 * (timeline.end - timeline.start)
            share = min(middle / timeline.clock.duration, 1)
            x = NAME_WIDTH + round(share * timeline.lane_box(LABELS).width())
            QTest.mouseClick(timeline, _LEFT, pos=QPoint(x, timeline.height() - 3))

    def _true_bouts(self) -> tuple[Interval, ...]:
        return self.truth[self.labelling.recording.name].labels.with_idle_time().bouts

    def label(self, bout: Interval) -> None:
        self._bring_into_view(bout)
        mark_in = self.labelling.mark_in
        if mark_in is not None and abs(mark_in - bout.start) <= TOLERANCE_SECONDS:
            self.click(bout.end)
        else:
            self.drag(bout.start, bout.end)
        self.name(bout.action)
        self.counts["bouts"] += 1

    def label_first_bouts(self) -> None:
        firsts: dict[str, Interval] = {}
        for bout in self._true_bouts():
            firsts.setdefault(bout.action, bout)
        for bout in firsts.values():
            self.label(bout)

    def review(self, when_asked: Callable[[], None] = lambda: None) -> None:
        """One round. `when_asked` is called while its first stretch is on screen."""
        self.press("F5")
        self.wait()
        when_asked()
        while self.labelling.stretch:
            self.mend()
            self.press("Return")

    def mend(self) -> None:
        """From left to right, make the stretch in hand agree with the truth."""
        stretch = self.labelling.stretch
        assert stretch is not None
        wanted = within(self._true_bouts(), stretch.start, stretch.end)
        wanted = tuple(bout for bout in wanted if bout.seconds > TOLERANCE_SECONDS)
        self.counts["bouts"] += len(wanted)
        done_until = stretch.start
        for true, following in zip(wanted, (*wanted[1:], None), strict=False):
            if true.end - done_until > TOLERANCE_SECONDS:
                done_until = self._mend_bout(done_until, true, following)

    def _mend_bout(self, start: float, true: Interval, following: Interval | None) -> float:
        """A wrong name takes a key, a wrong end a drag, and both a new bout. Returns where the mended bout ends."""
        labelling = self.labelling
        shown = labelling.bout_after(start)
        # A neighbour of the same name joins it when the stretch is accepted.
        while shown and shown.action == true.action and shown.end < true.end:
            if (after := labelling.bout_after(shown.end)) is None or after.action != true.action:
                break
            shown = after
        ends_right = shown is not None and abs(shown.end - true.end) <= TOLERANCE_SECONDS
        if shown and shown.action == true.action:
            if ends_right:
                return shown.end
            after = labelling.bout_after(shown.end)
            if shown.end > true.end and following and (after is None or after.action != following.action):
                # The next bout is missing, and drawing it will end this one.
                return labelling.on_frame(true.end)
            self.drag(shown.end, true.end)
        elif shown and ends_right and shown.start >= start:
            if labelling.chosen != shown:
                self.click(shown.middle)
            self.name(true.action)
        else:
            self.drag(start, true.end)
            self.name(true.action)
        mended = labelling.bout_after(true.end - TOLERANCE_SECONDS)
        return mended.end if mended else true.end

    def check(self, count: int) -> None:
        self.press("F6")
        for _ in range(count):
            question = self.labelling.question
            assert question is not None
            true = self.truth[question.file].labels.with_idle_time().bout_at((question.start + question.end) / 2)
            self.name(true.action if true else "other")
        self.press("Esc")


def accuracies(window: MainWindow, truth: Mapping[str, Recording]) -> tuple[float, float]:
    """The share of frames that are right: of the labels made, and of the timelines in the time that has no label."""
    session = window.session
    assert session.lab is not None
    session.apply_run()
    wait_until(lambda: not session.jobs.busy)
    classes = [*session.styles.actions]
    labelled, predicted = [], []
    for recording, timeline in session.timelines():
        true = recording.frame_classes(truth[recording.name].labels.with_idle_time().bouts, classes, unknown=-2)
        is_right = recording.frame_classes(timeline.bouts, classes) == true
        has_label = recording.frame_mask(recording.training_answers)
        labelled.append(is_right[has_label])
        predicted.append(is_right[~has_label & (true != -1)])
    return float(np.concatenate(labelled).mean()), float(np.concatenate(predicted).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--people", nargs="+", default=["S02", "S03", "S04", "S05", "S06"])
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--pictures", type=Path, help="a folder for a picture of the window at each step")
    arguments = parser.parse_args()
    truth = {recording.name: recording for recording in poseda.load(arguments.data).of(*arguments.people)}
    application = QApplication([])
    with tempfile.TemporaryDirectory() as home:
        os.environ["POSEDA_HOME"] = home
        for name in truth:
            (copy := Path(home, "lab", name)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(arguments.data / name, copy)
        window = MainWindow()
        window.show()
        window.resize(1366, 700)
        labeller = Labeller(window, truth)
        window.open_path(str(Path(home, "lab")))
        labeller.wait()
        window.show_page(window.label)
        labeller.wait()

        def picture(step: str) -> None:
            if arguments.pictures:
                window.grab().save(str(arguments.pictures / f"{step}.png"))

        def learn(step: str, key: str) -> None:
            picture(step)
            labeller.press(key)
            labeller.wait()
            labelled, predicted = accuracies(window, truth)
            gestures = ", ".join(f"{labeller.counts[kind]} {kind}" for kind in ("bouts", "drags", "clicks", "keys"))
            print(f"{step}: {gestures}; labels {labelled:.2f} right, other frames {predicted:.2f}", flush=True)
            labeller.counts.clear()
            picture(f"{step} learned")

        picture("opened")
        labeller.label_first_bouts()
        learn("first bouts", "Ctrl+U")
        for number in range(1, arguments.rounds + 1):
            labeller.review(partial(picture, f"round {number} asked"))
            learn(f"round {number}", "Ctrl+Shift+U")
        window.close()
    application.quit()


if __name__ == "__main__":
    main()
