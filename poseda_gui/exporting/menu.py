"""The Export menu."""

from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePath

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

from poseda_gui import dialogs
from poseda_gui.exporting.exports import Exports
from poseda_gui.pages.label import exchange
from poseda_gui.session import Session
from poseda_gui.views.scene import Camera


class ExportMenu:
    def __init__(self, menu: QMenu, session: Session, camera: Callable[[], Camera]) -> None:
        self.menu, self.session, self.exports = menu, session, Exports(session)
        self.actions: dict[str, QAction] = {}
        self._needs: dict[QAction, Callable[[], object]] = {}
        exports, has_run, has_data = self.exports, lambda: session.run, lambda: session.lab
        for title, table in (("Time budget", "budget"), ("Segments", "segments"), ("Windows", "windows")):
            self._add(title, ".csv", partial(exports.timelines, table), has_run, self._data_name)
        menu.addSeparator()
        self.checkpoint = self._add("Checkpoint", ".safetensors", exports.model, has_run, self._run_name)
        self.checkpoint.setShortcut("Ctrl+E")
        self._add("ONNX model", ".onnx", exports.model, has_run, self._run_name)
        menu.addSeparator()
        self._add("Report", ".html", exports.report, lambda: exports.shows_runs_data, self._run_name)
        for title in ("Predictions", "Embeddings"):
            write = partial(exports.run_table, title.lower())
            self._add(title, ".csv", write, lambda: exports.shows_runs_data, self._run_name)
        menu.addSeparator()
        self._add("Labels", ".csv", partial(self._at_once, exchange.export_manifest), has_data, self._data_name)
        for title, predicted in (("Labels for ELAN", False), ("Timeline for ELAN", True)):
            write = partial(self._at_once, partial(exchange.export_elan, predicted=predicted))
            self._add(title, ".eaf", write, (lambda: session.timeline) if predicted else has_data, self._recording_name)
        self._add("Playback", ".gif", lambda path: exports.gif(camera(), path), has_data, self._recording_name)
        for signal in (session.recording_changed, session.run_changed, session.timelines_changed):
            signal.connect(self._enable)
        self._enable()

    def _add(
        self,
        title: str,
        suffix: str,
        write: Callable[[Path], None],
        need: Callable[[], object],
        name: Callable[[], str],
    ) -> QAction:
        def ask() -> None:
            offered = f"{name()} {title.lower()}{suffix}" if suffix == ".csv" else name() + suffix
            if path := dialogs.ask_save_path(self.menu.parentWidget() or self.menu, offered, f"{title} (*{suffix})"):
                write(path)

        action = self.menu.addAction(f"{title} ({suffix})…")
        action.triggered.connect(ask)
        self.actions[action.text()], self._needs[action] = action, need
        return action

    def _enable(self) -> None:
        for action, need in self._needs.items():
            action.setEnabled(bool(need()))

    def _at_once(self, write: Callable[[Session, Path], str], path: Path) -> None:
        with dialogs.reporting(self.session):
            self.session.notice.emit(f"Wrote {path}: {write(self.session, path)}.")

    def _run_name(self) -> str:
        assert self.session.run is not None
        run, result = self.session.run, self.session.result
        return run.folder.name if result == run.summary.kept else f"{run.folder.name} {result}"

    def _data_name(self) -> str:
        return self.session.lab.title if self.session.lab else self._run_name()

    def _recording_name(self) -> str:
        assert self.session.recording is not None
        return PurePath(self.session.recording.name).stem
