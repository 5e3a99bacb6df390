"""The menu bar and its shortcuts."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QMessageBox, QTabBar

from poseda_gui import dialogs
from poseda_gui.exporting.menu import ExportMenu
from poseda_gui.pages.explore.window_list import go_to_next_mistake, select_surest_mistakes
from poseda_gui.pages.label.exchange import import_labels
from poseda_gui.pages.label.state import Labelling
from poseda_gui.trainer import Trainer
from poseda_gui.views.scene import Camera
from poseda_gui.views.timeline import TimelineView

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


class WindowCommands(NamedTuple):
    """What the menus ask of the window."""

    open_path: Callable[[str], None]
    ask_folder: Callable[[], None]
    review_import: Callable[[], None]
    review_names: Callable[[], None]
    estimate_poses: Callable[[], None]
    train: Callable[[], None]
    train_everyone: Callable[[], None]
    pass_on: Callable[[], None]
    step_back: Callable[[], None]
    toggle_sidebar: Callable[[], None]
    reset_layout: Callable[[], None]
    set_theme: Callable[[str], None]
    camera: Callable[[], Camera]
    labelling: Sequence[Sequence[QAction]]


class Menus:
    def __init__(
        self, window: QMainWindow, tabs: QTabBar, trainer: Trainer, labelling: Labelling, commands: WindowCommands
    ) -> None:
        self.window = window
        self.tabs = tabs
        self.trainer = trainer
        self.labelling = labelling
        self.commands = commands
        self.session = session = trainer.session
        self.actions: dict[str, QAction] = {}
        bar = window.menuBar()
        self._fill_file(bar.addMenu("&File"))
        self._fill_label(bar.addMenu("&Label"))
        self._fill_run(bar.addMenu("&Run"))
        self._fill_playback(bar.addMenu("&Playback"))
        self.export = ExportMenu(bar.addMenu("&Export"), session, commands.camera)
        self.actions |= self.export.actions
        self._fill_view(bar.addMenu("&View"))
        self._fill_help(bar.addMenu("&Help"))
        for signal in (session.dataset_changed, session.run_changed, session.recording_changed, trainer.state_changed):
            signal.connect(self._enable)
        self._enable()

    def _fill_file(self, menu: QMenu) -> None:
        self._add(menu, "Open folder…", self.commands.ask_folder, "Ctrl+O")
        self._add(menu, "Open file…", self._open_file, "Ctrl+Shift+O")
        self._add(menu, "Open the synthetic demo", lambda: self.commands.open_path("demo"), "Ctrl+D")
        self.recent = menu.addMenu("Recent data")
        self.recent.aboutToShow.connect(self._list_recent)
        self._add(menu, "Import settings…", self.commands.review_import, "Ctrl+I")
        self._add(menu, "People and actions…", self.commands.review_names, "Ctrl+Shift+I")
        self._add(menu, "Import labels…", self._import_labels)
        self._add(menu, "Estimate poses for new videos…", self.commands.estimate_poses)
        self._add(menu, "Load plug-in…", self._load_plugin)
        menu.addSeparator()
        self._add(menu, "Quit", self.window.close, "Ctrl+Q")

    def _fill_label(self, menu: QMenu) -> None:
        stack = self.labelling.stack
        undo = stack.createUndoAction(self.window, "Undo")
        redo = stack.createRedoAction(self.window, "Redo")
        undo.setShortcut("Ctrl+Z")
        redo.setShortcuts(QKeySequence.listFromString("Ctrl+Shift+Z; Ctrl+Y"))
        menu.addActions([undo, redo])
        for group in self.commands.labelling:
            menu.addSeparator()
            menu.addActions(group)

    def _fill_run(self, menu: QMenu) -> None:
        trainer = self.trainer
        self._add(menu, "Train", self.commands.train, "Ctrl+T")
        self._add(menu, "Train for everyone", self.commands.train_everyone, "Ctrl+Shift+T")
        self._add(menu, "Pass on to everyone", self.commands.pass_on)
        menu.addSeparator()
        self._add(menu, "Pause or resume", lambda: trainer.set_paused(not trainer.paused), "Ctrl+P")
        self._add(menu, "Stop and keep", trainer.stop_and_keep)
        self._add(menu, "Cancel", trainer.cancel, "Ctrl+.")
        menu.addSeparator()
        self._add(menu, "Apply the run to all the data", self.session.apply_run)
        self._add(menu, "Close the run", lambda: self.session.show_run(None), "Ctrl+W")

    def _fill_playback(self, menu: QMenu) -> None:
        session = self.session
        self._add(menu, "Play or pause", session.clock.toggle, "Space")
        self._add(menu, "Next selected window", lambda: session.step_selection(1), "]")
        self._add(menu, "Previous selected window", lambda: session.step_selection(-1), "[")
        self._add(menu, "Next mistake", lambda: go_to_next_mistake(session), "M")
        self._add(menu, "Surest mistakes", lambda: select_surest_mistakes(session), "Shift+M")
        self._add(menu, "Stop, and clear the selection and filter", self.commands.step_back, "Esc")

    def _fill_view(self, menu: QMenu) -> None:
        for index in range(self.tabs.count()):
            self._add(menu, self.tabs.tabText(index), partial(self.tabs.setCurrentIndex, index), f"Ctrl+{index + 1}")
        menu.addSeparator()
        self._add(menu, "Show or fold the side bar", self.commands.toggle_sidebar, "F9")
        self._add(menu, "Reset the layout", self.commands.reset_layout)
        menu.addSeparator()
        self._add(menu, "Zoom the timeline in", partial(self._zoom, _ZOOM_STEP), "Ctrl+=; Ctrl++")
        self._add(menu, "Zoom the timeline out", partial(self._zoom, 1 / _ZOOM_STEP), "Ctrl+-")
        self._add(menu, "Show the whole recording", partial(self._zoom, None), "Ctrl+0")
        menu.addSeparator()
        themes = QActionGroup(self.window)
        for name in ("system", "light", "dark"):
            action = self._add(menu, f"{name.capitalize()} theme", partial(self.commands.set_theme, name))
            action.setCheckable(True)
            action.setChecked(name == self.session.preferences.value("theme", "system"))
            themes.addAction(action)

    def _fill_help(self, menu: QMenu) -> None:
        window = self.window
        self._add(menu, "Mouse and keys", lambda: QMessageBox.information(window, "Mouse and keys", _CONTROLS), "F1")
        self._add(menu, "About poseda", self._about)

    def _add(self, menu: QMenu, text: str, triggered: Callable[[], object], shortcuts: str = "") -> QAction:
        action = self.actions[text] = menu.addAction(text)
        if shortcuts:
            action.setShortcuts(QKeySequence.listFromString(shortcuts))
        action.triggered.connect(lambda: triggered())
        return action

    def _enable(self) -> None:
        lab = self.session.lab
        self.actions["Estimate poses for new videos…"].setEnabled(bool(lab and lab.videos_without_poses))
        self.actions["Import labels…"].setEnabled(lab is not None)
        self.actions["Apply the run to all the data"].setEnabled(bool(lab and self.session.run))
        self.actions["Pass on to everyone"].setEnabled(bool(lab and self.session.run))
        self.actions["Close the run"].setEnabled(self.session.run is not None)
        for text in ("Import settings…", "People and actions…"):
            self.actions[text].setEnabled(lab is not None and not lab.synthetic)
        for text in ("Pause or resume", "Stop and keep", "Cancel"):
            self.actions[text].setEnabled(bool(self.trainer.queue))

    def _open_file(self) -> None:
        self.commands.open_path(dialogs.ask_file(self.window, "Open a recording, video, manifest or checkpoint"))

    def _import_labels(self) -> None:
        filters = "Manifests, BORIS, ELAN and Audacity (*.csv *.tsv *.txt *.xlsx *.eaf);;All files (*)"
        if file := dialogs.ask_file(self.window, "Import labels", filters):
            import_labels(self.labelling, self.window, Path(file))

    def _load_plugin(self) -> None:
        if file := dialogs.ask_file(self.window, "Run a Python file that adds a backbone or method", "Python (*.py)"):
            self.session.load_plugin(file)

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in self.session.preferences.paths("recent_data"):
            self.recent.addAction(path.replace("&", "&&"), partial(self.commands.open_path, path))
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
