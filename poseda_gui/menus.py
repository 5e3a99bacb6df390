"""The menu bar and its shortcuts."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QMenu, QMessageBox

from poseda_gui import dialogs, exports

if TYPE_CHECKING:
    from poseda_gui.main_window import MainWindow

_CONTROLS = """\
Player: drag to orbit, scroll to zoom, double-click to reset, drag the timeline to scrub.
After a click in it: arrows step a frame (a second with Shift), + and − set the speed, Home rewinds.

Embedding: click a point, or drag a lasso. Scroll to zoom, drag with the right button to pan, double-click to reset.

Drop a folder, a recording, a run or a checkpoint on the window to open it."""


class Menus:
    def __init__(self, window: "MainWindow") -> None:
        self.window, self.session = window, window.session
        self.actions: dict[str, QAction] = {}
        session, bar = window.session, window.menuBar()

        file = bar.addMenu("&File")
        self._add(file, "Open folder…", window.ask_folder, "Ctrl+O")
        self._add(
            file,
            "Open file…",
            lambda: window.open_path(dialogs.ask_file(window, "Open a recording, manifest or checkpoint")),
            "Ctrl+Shift+O",
        )
        self._add(file, "Open the synthetic demo", lambda: window.open_path("demo"), "Ctrl+D")
        self.recent = file.addMenu("Recent data")
        self.recent.aboutToShow.connect(self._list_recent)
        self._add(file, "Import settings…", window.review_import, "Ctrl+I")
        file.addSeparator()
        self._add(file, "Quit", window.close, "Ctrl+Q")

        run = bar.addMenu("&Run")
        self._add(run, "Train", window.sidebar.train.click, "Ctrl+T")
        self._add(run, "Pause or resume", lambda: window.trainer.set_paused(not window.trainer.paused), "Ctrl+P")
        self._add(run, "Stop and keep", window.trainer.stop_and_keep)
        self._add(run, "Cancel", window.trainer.cancel, "Ctrl+.")

        play = bar.addMenu("&Playback")
        self._add(play, "Play or pause", session.clock.toggle, "Space")
        self._add(play, "Next selected window", lambda: session.step_selection(1), "]")
        self._add(play, "Previous selected window", lambda: session.step_selection(-1), "[")
        self._add(play, "Next mistake", session.next_mistake, "M")
        self._add(play, "Most confident mistakes", session.select_confident_mistakes, "Shift+M")
        self._add(play, "Clear the selection", lambda: session.select(session.selection[:0], ""), "Esc")

        self.export = bar.addMenu("&Export")
        for title, export in exports.RUN_EXPORTS.items():
            self._add(
                self.export,
                f"{title} ({export.suffix})…",
                partial(self._export_run, title),
                "Ctrl+E" * (title == "Checkpoint"),
            )
        self._add(self.export, "Playback (.gif)…", self._export_gif)

        view = bar.addMenu("&View")
        for index in range(window.tabs.count()):
            self._add(
                view, window.tabs.tabText(index), partial(window.tabs.setCurrentIndex, index), f"Ctrl+{index + 1}"
            )
        view.addSeparator()
        themes = QActionGroup(window)
        for name in ("system", "light", "dark"):
            action = themes.addAction(self._add(view, f"{name.capitalize()} theme", partial(window.set_theme, name)))
            action.setCheckable(True)
            action.setChecked(name == window.theme_name)

        about = bar.addMenu("&Help")
        self._add(about, "Mouse and keys", lambda: QMessageBox.information(window, "Mouse and keys", _CONTROLS), "F1")
        self._add(
            about,
            "About poseda",
            lambda: QMessageBox.about(
                window, "poseda", f"poseda {version('poseda')}\nRuns are kept in {session.preferences.runs_folder}"
            ),
        )

        for signal in (
            session.dataset_changed,
            session.run_changed,
            session.recording_changed,
            window.trainer.state_changed,
        ):
            signal.connect(self._enable)
        self._enable()

    def _add(self, menu: QMenu, text: str, triggered: Callable[[], object], shortcut: str = "") -> QAction:
        action = self.actions[text] = menu.addAction(text)
        action.setShortcut(shortcut)
        action.triggered.connect(lambda: triggered())
        return action

    def _enable(self) -> None:
        dataset = self.session.dataset
        for action in self.export.actions():
            action.setEnabled(self.session.run is not None)
        self.actions["Playback (.gif)…"].setEnabled(self.session.recording is not None)
        self.actions["Import settings…"].setEnabled(dataset is not None and not dataset.synthetic)
        for text in ("Pause or resume", "Stop and keep", "Cancel"):
            self.actions[text].setEnabled(bool(self.window.trainer.queue))

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in self.session.preferences.paths("recent_data"):
            self.recent.addAction(path.replace("&", "&&"), partial(self.window.open_path, path))
        if self.recent.isEmpty():
            self.recent.addAction("Nothing yet").setEnabled(False)

    def _export_run(self, title: str) -> None:
        export, run = exports.RUN_EXPORTS[title], self.session.run
        name = run.folder.name + f" {export.table}" * (export.suffix == ".csv") if run else ""
        if path := dialogs.ask_save_path(self.window, name + export.suffix, f"{title} (*{export.suffix})"):
            exports.export_open_run(self.session, export, path)

    def _export_gif(self) -> None:
        if path := dialogs.ask_save_path(self.window, "playback.gif", "Animation (*.gif)"):
            exports.export_gif(self.session, self.window.playback.player.stage.camera, path)
