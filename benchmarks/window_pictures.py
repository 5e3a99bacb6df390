"""Draw the pictures of the window from the synthetic demo. It needs a display, such as Xvfb.

python -m benchmarks.window_pictures [--runs FOLDER]

The runs are those that Train gives on the demo. With --runs they are kept there, and used again.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from PIL import ImageQt
from PySide6.QtWidgets import QApplication, QWidget

from benchmarks.window import wait_until
from poseda.config import RunConfig
from poseda.io.demo import demo_lab
from poseda.runs import store
from poseda.runs.experiment import train
from poseda_gui.main_window import MainWindow

_ROOT = Path(__file__).parents[1]
_PICTURES = _ROOT / "docs" / "pictures"


def save(window: MainWindow, part: QWidget, path: Path) -> None:
    started = time.monotonic()
    wait_until(lambda: not window.session.jobs.busy and time.monotonic() > started + 0.5)
    ImageQt.fromqpixmap(part.grab()).convert("RGB").quantize(256, dither=0, kmeans=2).save(path, optimize=True)


def open_run(window: MainWindow, runs: Path, target: str) -> None:
    if not store.is_run(folder := runs / target / "demo-run"):
        train(demo_lab(), RunConfig(target=target), folder)
    window.open_path(str(folder))
    wait_until(lambda: window.session.run and window.session.run.summary.target == target)
    window.session.clock.seek(3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=Path)
    options = parser.parse_args()
    application = QApplication([])
    with tempfile.TemporaryDirectory() as home:
        os.environ["POSEDA_HOME"] = home
        runs = options.runs or Path(home)
        window = MainWindow()
        window.set_theme("light")
        window.show()
        window.resize(1366, 740)
        open_run(window, runs, "S9")
        window.show_page(window.gap)
        save(window, window, _ROOT / "assets" / "screenshot.png")
        open_run(window, runs, "U2")
        save(window, window, _PICTURES / "synthetic-explore.png")
        window.show_page(window.playback)
        save(window, window.sidebar, _PICTURES / "synthetic-side-bar.png")
        window.show_page(window.label)
        window.label.review.start()
        wait_until(lambda: window.labelling.stretch)
        window.session.clock.set_playing(False)
        save(window, window, _PICTURES / "labelling.png")
        window.close()
    application.quit()


if __name__ == "__main__":
    main()
