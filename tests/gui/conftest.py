import csv
import gc

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QApplication, QLabel, QPushButton

from poseda.core.presets import H36M
from poseda.core.roles import LIMB_ROLES
from poseda.io.demo import demo_lab
from poseda_gui.main_window import MainWindow
from poseda_gui.state import clock
from poseda_gui.state.scatters import PCA
from poseda_gui.views import dialogs
from tests.support import wide_csv, write


class User:
    """Does to a window what a person would."""

    def __init__(self, qtbot, monkeypatch):
        self.qtbot, self.monkeypatch = qtbot, monkeypatch
        self.start()

    def start(self):
        self.window = MainWindow()
        self.session = self.window.session
        # t-SNE would add seconds to every test that opens a run.
        self.window.layouts.choose(PCA)
        self.qtbot.addWidget(self.window)
        self.window.resize(1366, 700)
        self.window.show()
        # Qt remembers the last test's Ctrl as held, and selecting a row would then toggle it.
        self.qtbot.keyRelease(self.window, Qt.Key.Key_F35)

    def wait(self, condition=None):
        """By default, until the window has nothing left to do."""
        self.qtbot.waitUntil(lambda: bool(condition() if condition else self._is_idle()), timeout=120_000)

    def _is_idle(self):
        QApplication.processEvents()
        return not self.session.jobs.busy

    def open(self, path):
        self.window.open_path(str(path))
        self.wait()

    def apply(self, run_folder, data):
        """Open a run, then other data, and accept the offer to apply the model to it."""
        self.open(run_folder)
        self.open(data)
        self.click(self.window.banner.action_button)
        self.wait()

    def click(self, widget, point=None):
        assert widget.isVisible() and widget.isEnabled()
        self.qtbot.mouseClick(widget, Qt.MouseButton.LeftButton, pos=point or widget.rect().center())

    def press(self, *keys):
        """Keys such as "Ctrl+Z" go where the focus is, so shortcuts and fields compete as they really do."""
        for key in keys:
            combination = QKeySequence(key)[0]
            self.qtbot.keyClick(self._focused(), combination.key(), combination.keyboardModifiers())

    def type(self, text):
        self.qtbot.keyClicks(self._focused(), text)

    def _focused(self):
        QApplication.processEvents()
        front = QApplication.activeModalWidget() or self.window
        front.activateWindow()
        self.wait(front.isActiveWindow)
        return QApplication.focusWidget() or front

    def drag(self, widget, *points, button=Qt.MouseButton.LeftButton):
        self.qtbot.mousePress(widget, button, pos=points[0])
        for point in points[1:]:
            self.qtbot.wait(30)
            self.qtbot.mouseMove(widget, point)
        self.qtbot.mouseRelease(widget, button, pos=points[-1])

    def choose(self, combo, text):
        assert combo.findText(text) >= 0
        combo.setCurrentText(text)
        combo.activated.emit(combo.currentIndex())
        combo.textActivated.emit(text)

    def set(self, **settings):
        for name, value in settings.items():
            if name not in (form := self.window.sidebar.form).fields:
                form.more.setChecked(True)
                self.wait(lambda name=name: name in form.fields)
            field = form.fields[name]
            field.selectAll()
            self.qtbot.keyClicks(field, str(value))

    def train(self, **settings):
        self.set(**{"batch_size": 8, **settings})
        self.click(self.window.sidebar.train)

    def save_as(self, path, trigger):
        self.monkeypatch.setattr(dialogs, "ask_save_path", lambda *_: path)
        trigger()
        self.wait()
        return path

    def export(self, title, path):
        action = self.window.menus.actions[f"{title} ({path.suffix})…"]
        assert action.isEnabled()
        return self.save_as(path, action.trigger)

    def pick_file(self, menu_item, path):
        self.monkeypatch.setattr(dialogs, "ask_file", lambda *_: str(path))
        self.window.menus.actions[menu_item].trigger()
        self.wait()

    def name_it(self, action):
        """With its key, or typed if it is new."""
        if key := self.window.labelling.keys.get(action):
            self.press(key)
        else:
            self.press("Ctrl+L")
            self.type(action)
            self.press("Return")


def assert_every_page_fits(user):
    """No page scrolls, and no label or button is narrower than its text."""
    window = user.window
    for title, page in window.pages.items():
        window.show_page(page)
        user.wait()
        assert window.size().toTuple() == (1366, 700)
        assert page.visibleRegion().boundingRect() == page.rect() or not page.isVisible(), title
        for part in (*window.findChildren(QLabel), *window.findChildren(QPushButton)):
            if part.isVisible() and part is not window.banner.message:
                if part.hasHeightForWidth():
                    assert part.heightForWidth(part.width()) <= part.height(), (title, part.text())
                else:
                    assert part.fontMetrics().horizontalAdvance(part.text()) <= part.width(), (title, part.text())


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def write_shifts(folder, people=("U1", "U2"), takes=2):
    """The demo's uncut actors as files without labels. Returns the labelled recordings by the files' names."""
    truth = {}
    for person in people:
        for recording in demo_lab().of(person)[:takes]:
            truth[name := f"{recording.name}.csv"] = recording
            write(folder / name, wide_csv(recording.positions[:, H36M.joints_of(*LIMB_ROLES)]))
    return truth


@pytest.fixture
def user(qtbot, monkeypatch, tmp_path):
    monkeypatch.setenv("POSEDA_HOME", str(tmp_path / "home"))
    # Playback would otherwise take a share of the CPU for as long as a test waits.
    monkeypatch.setattr(clock, "_FRAME_MILLISECONDS", 60)
    # As in a new process, the last test's window is gone.
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    person = User(qtbot, monkeypatch)
    yield person
    gc.enable()
