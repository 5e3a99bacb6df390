import itertools
import os
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QMessageBox, QWidget

from poseda.io.lab.load import load_lab
from poseda.runs import experiment
from poseda_gui.opening.names_dialog import NamesDialog
from poseda_gui.state import loading
from poseda_gui.views.widgets import when_shown
from tests.support import write_lab


def test_a_message_moves_and_covers_nothing_and_a_long_one_can_be_read_whole(user):
    user.open("demo")
    scene, banner = user.window.playback.player.scene, user.window.banner
    before = scene.mapTo(user.window, QPoint()), scene.size()
    banner.tell("A short message.")
    user.qtbot.wait(20)
    assert banner.isVisible() and not banner.more.isVisible()
    banner.tell(long := "A long message. " * 60, error=True)
    user.qtbot.wait(20)
    assert (scene.mapTo(user.window, QPoint()), scene.size()) == before
    page = user.window.playback
    assert banner.mapTo(user.window, QPoint()).y() >= page.mapTo(user.window, page.rect().bottomLeft()).y()
    user.click(banner.more)
    assert banner.findChild(QMessageBox).text() == long


def test_a_view_that_fails_as_it_is_shown_does_not_end_the_process(qtbot):
    qtbot.addWidget(view := QWidget())
    when_shown(view, lambda: np.zeros(3)[[5]])
    with qtbot.captureExceptions() as reported:
        view.show()
    assert [kind for kind, _, _ in reported] == [IndexError]


def test_the_window_starts_without_torch(tmp_path):
    start = "import sys; from PySide6.QtWidgets import QApplication; from poseda_gui.main_window import MainWindow; "
    check = "app = QApplication([]); MainWindow().show(); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", start + check], env={**os.environ, "POSEDA_HOME": str(tmp_path)}, check=True)


def test_a_run_that_ends_leaves_other_open_data_alone(user, trained, tmp_path, monkeypatch):
    finish = threading.Event()
    monkeypatch.setattr(experiment, "train", lambda *_, **__: finish.wait(60) and trained)
    user.open("demo")
    user.train()
    user.window.open_path(str(write_lab(tmp_path / "lab")))
    user.wait(lambda: user.session.lab.title == "lab")
    finish.set()
    user.wait()
    assert user.session.lab.title == "lab" and "Runs tab" in user.window.banner.message.text()


def test_playback_gives_way_to_training(user, monkeypatch):
    clock, cpu = user.session.clock, itertools.count(step=0.004)
    monkeypatch.setattr("poseda_gui.state.clock.time.thread_time", lambda: next(cpu))
    monkeypatch.setattr("poseda_gui.state.clock._FRAME_MILLISECONDS", 16)
    clock.load(10)
    for clock.is_sparing, milliseconds in ((True, 50), (False, 16)):
        for _ in range(100):
            clock._tick()
        assert clock._timer.interval() == milliseconds


def test_queued_runs_show_on_every_tab_and_leave_the_labeller_alone(user, stored_run, monkeypatch):
    user.open(stored_run)
    window, run, finish = user.window, user.session.run, threading.Event()
    monkeypatch.setattr(experiment, "train", lambda *_, **__: finish.wait(60) and run)
    window.show_page(window.training)
    for seed in (1, 2):
        user.train(seed=seed)
    user.press("Ctrl+2", "PgDown", "I", "Shift+Right", "0")
    name = user.session.recording.name
    assert window.footer.bar.isVisible() and "1 queued" in window.footer.training.text()
    finish.set()
    user.wait()
    assert window.label.isVisible() and user.session.recording.name == name and user.session.clock.seconds == 1
    assert not window.footer.bar.isVisible()


def test_a_question_about_names_leads_to_its_dialog(user, tmp_path, monkeypatch):
    asking = replace(load_lab(write_lab(tmp_path / "lab")), questions=("Is “barn” an action?",))
    monkeypatch.setattr(loading, "load_lab", lambda *_: asking)
    user.open(tmp_path / "lab")
    assert "barn" in user.window.banner.message.text()
    user.click(user.window.banner.action_button)
    user.wait()
    assert user.window.findChild(NamesDialog).table.model().rowCount() == 12
