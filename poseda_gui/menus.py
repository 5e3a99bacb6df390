"""The menu bar and its shortcuts."""

from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtGui import QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu, QMessageBox

from poseda_gui.exporting.menu import ExportMenu
from poseda_gui.pages.explore.window_list import go_to_next_mistake, select_surest_mistakes
from poseda_gui.pages.label.exchange import import_labels
from poseda_gui.pages.label.page import PASS_ON
from poseda_gui.views import dialogs
from poseda_gui.views.menu_items import MenuItems
from poseda_gui.views.timeline import TimelineView

if TYPE_CHECKING:
    from poseda_gui.main_window import MainWindow

_CONTROLS = """\
Player: drag to orbit, scroll to zoom, double-click to reset.
After a click in it: arrows step a frame (a second with Shift), + and − set the speed, Home rewinds.

Timeline: drag to scrub, scroll to zoom, drag with the right button to pan, double-click to see it all.

Labelling: drag over a bout and press its action's key (Ctrl+L types a new one). For the next bout, click where it \
ends and press its key. Drag the edge between two labels to move it; hold Shift not to snap. F5 reviews, Enter \
accepts, F6 checks, and Ctrl+U updates. The Label menu lists every other key.

Embedding: click a point, or drag a lasso. Scroll to zoom, drag with the right button to pan, double-click to reset.

Filter: click a name in a legend or a row to see only that in every view; Ctrl adds to it, and Esc clears it.

Drop a folder, a recording, a run or a checkpoint on the window to open it."""
_ZOOM_STEP = 2.0


class Menus(MenuItems):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__()
        self.window = window
        self.session = session = window.session
        bar = window.menuBar()
        self._fill_file(bar.addMenu("&File"))
        self._fill_label(bar.addMenu("&Label"))
        self._fill_run(bar.addMenu("&Run"))
        self._fill_playback(bar.addMenu("&Playback"))
        self.export = ExportMenu(bar.addMenu("&Export"), self, session, lambda: window.playback.player.scene.camera)
        self._fill_view(bar.addMenu("&View"))
        self._fill_help(bar.addMenu("&Help"))
        # Whatever changes the data or the run changes the timelines.
        for signal in (session.timelines_changed, session.recording_changed, window.trainer.state_changed):
            signal.connect(lambda: self.enable())
        self.enable()

    def _fill_file(self, menu: QMenu) -> None:
        window = self.window
        session = self.session
        self.add(menu, "Open folder…", window.ask_folder, "Ctrl+O")
        self.add(menu, "Open file…", self._open_file, "Ctrl+Shift+O")
        self.add(menu, "Open the synthetic demo", lambda: window.open_path("demo"), "Ctrl+D")
        self.recent = menu.addMenu("Recent data")
        self.recent.aboutToShow.connect(self._list_recent)
        self.add(menu, "Import settings…", window.review_import, "Ctrl+I", needs=self._has_files)
        self.add(menu, "People and actions…", window.review_names, "Ctrl+Shift+I", needs=self._has_files)
        self.add(menu, "Import labels…", self._import_labels, needs=lambda: session.lab)
        self.add(menu, "Estimate poses for new videos…", window.estimate_poses, needs=self._has_new_videos)
        self.add(menu, "Load plug-in…", self._load_plugin)
        menu.addSeparator()
        self.add(menu, "Quit", window.close, "Ctrl+Q")

    def _fill_label(self, menu: QMenu) -> None:
        stack = self.window.labelling.stack
        undo = stack.createUndoAction(self.window, "Undo")
        redo = stack.createRedoAction(self.window, "Redo")
        undo.setShortcut("Ctrl+Z")
        redo.setShortcuts(QKeySequence.listFromString("Ctrl+Shift+Z; Ctrl+Y"))
        menu.addActions([undo, redo])
        for group in self.window.label.command_groups:
            menu.addSeparator()
            menu.addActions(group)

    def _fill_run(self, menu: QMenu) -> None:
        window = self.window
        session = self.session
        trainer = window.trainer
        self.add(menu, "Train", window.sidebar.train.click, "Ctrl+T")
        self.add(menu, "Train for everyone", window.sidebar.train_everyone.click, "Ctrl+Shift+T")
        self.add(menu, PASS_ON, partial(window.do_on_label_page, PASS_ON), needs=self._has_run_and_data)
        menu.addSeparator()
        self.add(menu, "Pause or resume", lambda: trainer.set_paused(not trainer.paused), "Ctrl+P", self._is_training)
        self.add(menu, "Stop and keep", trainer.stop_and_keep, needs=self._is_training)
        self.add(menu, "Cancel", trainer.cancel, "Ctrl+.", self._is_training)
        menu.addSeparator()
        self.add(menu, "Apply the run to all the data", session.apply_run, needs=self._has_run_and_data)
        self.add(menu, "Close the run", lambda: session.show_run(None), "Ctrl+W", lambda: session.run)

    def _fill_playback(self, menu: QMenu) -> None:
        session = self.session
        self.add(menu, "Play or pause", session.clock.toggle, "Space")
        self.add(menu, "Next selected window", lambda: session.step_selection(1), "]")
        self.add(menu, "Previous selected window", lambda: session.step_selection(-1), "[")
        self.add(menu, "Next mistake", lambda: go_to_next_mistake(session), "M")
        self.add(menu, "Surest mistakes", lambda: select_surest_mistakes(session), "Shift+M")
        self.add(menu, "Stop, and clear the selection and filter", self.window.step_back, "Esc")

    def _fill_view(self, menu: QMenu) -> None:
        for index in range(self.window.tabs.count()):
            self.add(
                menu,
                self.window.tabs.tabText(index),
                partial(self.window.tabs.setCurrentIndex, index),
                f"Ctrl+{index + 1}",
            )
        menu.addSeparator()
        self.add(menu, "Show or fold the side bar", self.window.toggle_sidebar, "F9")
        self.add(menu, "Reset the layout", self.window.reset_layout)
        menu.addSeparator()
        self.add(menu, "Zoom the timeline in", partial(self._zoom, _ZOOM_STEP), "Ctrl+=; Ctrl++")
        self.add(menu, "Zoom the timeline out", partial(self._zoom, 1 / _ZOOM_STEP), "Ctrl+-")
        self.add(menu, "Show the whole recording", partial(self._zoom, None), "Ctrl+0")
        menu.addSeparator()
        themes = QActionGroup(self.window)
        for name in ("system", "light", "dark"):
            action = self.add(menu, f"{name.capitalize()} theme", partial(self.window.set_theme, name))
            action.setCheckable(True)
            action.setChecked(name == self.session.preferences.value("theme", "system"))
            themes.addAction(action)

    def _fill_help(self, menu: QMenu) -> None:
        window = self.window
        self.add(menu, "Mouse and keys", lambda: QMessageBox.information(window, "Mouse and keys", _CONTROLS), "F1")
        self.add(menu, "About poseda", self._about)

    def _has_files(self) -> bool:
        return self.session.lab is not None and not self.session.lab.synthetic

    def _has_new_videos(self) -> bool:
        return bool(self.session.lab and self.session.lab.videos_without_poses)

    def _has_run_and_data(self) -> bool:
        return bool(self.session.lab and self.session.run)

    def _is_training(self) -> bool:
        return bool(self.window.trainer.queue)

    def _open_file(self) -> None:
        self.window.open_path(dialogs.ask_file(self.window, "Open a recording, video, manifest or checkpoint"))

    def _import_labels(self) -> None:
        filters = "Manifests, BORIS, ELAN and Audacity (*.csv *.tsv *.txt *.xlsx *.eaf);;All files (*)"
        if file := dialogs.ask_file(self.window, "Import labels", filters):
            import_labels(self.window.labelling, self.window, Path(file))

    def _load_plugin(self) -> None:
        if file := dialogs.ask_file(self.window, "Run a Python file that adds a backbone or method", "Python (*.py)"):
            self.session.load_plugin(file)

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in self.session.preferences.paths("recent_data"):
            self.recent.addAction(path.replace("&", "&&"), partial(self.window.open_path, path))
        if self.recent.isEmpty():
            self.recent.addAction("Nothing yet").setEnabled(False)

    def _zoom(self, factor: float | None) -> None:
        for timeline in filter(TimelineView.isVisible, self.window.findChildren(TimelineView)):
            if factor is None:
                timeline.show_all()
            else:
                timeline.zoom(factor)

    def _about(self) -> None:
        text = f"poseda {version('poseda')}\nRuns are kept in {self.session.preferences.runs_folder}"
        QMessageBox.about(self.window, "poseda", text)
