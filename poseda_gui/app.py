"""The `poseda-gui` command."""

import argparse
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="poseda-gui", description="Open the poseda window.")
    parser.add_argument("path", nargs="?", metavar="DATA | RUN", help="data, a run, a study, or demo")
    path = parser.parse_args(arguments).path
    from poseda_gui.main_window import MainWindow

    application = QApplication.instance() or QApplication(sys.argv[:1])
    QApplication.setApplicationName("poseda")
    QApplication.setWindowIcon(QIcon(str(Path(__file__).with_name("icon.svg"))))
    window = MainWindow()
    window.show()
    signal.signal(signal.SIGINT, lambda *_: window.close())
    if path:
        QTimer.singleShot(0, lambda: window.open_path(path))
    return application.exec()
