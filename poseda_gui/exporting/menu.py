"""The Export menu."""

from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePath

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

from poseda.core import Space
from poseda_gui.exporting.exports import Exports
from poseda_gui.opening.pose_estimation import export_video
from poseda_gui.pages.label import exchange
from poseda_gui.state.session import Session
from poseda_gui.views import dialogs
from poseda_gui.views.menu_items import MenuItems
from poseda_gui.views.scene import Camera


class ExportMenu:
    def __init__(self, menu: QMenu, items: MenuItems, session: Session, camera: Callable[[], Camera]) -> None:
        self.menu = menu
        self.session = session
        self.exports = Exports(session)
        self.items = items
        exports = self.exports
        for title, table in (("Time budget", "budget"), ("Segments", "segments"), ("Windows", "windows")):
            self._add(title, ".csv", partial(exports.timelines, table), self._has_run, self._data_name)
        menu.addSeparator()
        self.checkpoint = self._add("Checkpoint", ".safetensors", exports.model, self._has_run, self._run_name)
        self.checkpoint.setShortcut("Ctrl+E")
        self._add("ONNX model", ".onnx", exports.model, self._has_run, self._run_name)
        menu.addSeparator()
        self._add("Report", ".html", exports.report, lambda: exports.shows_runs_data, self._run_name)
        for title in ("Predictions", "Embeddings"):
            write = partial(exports.run_table, title.lower())
            self._add(title, ".csv", write, lambda: exports.shows_runs_data, self._run_name)
        menu.addSeparator()
        self._add("Labels", ".csv", partial(self._at_once, exchange.export_manifest), self._has_data, self._data_name)
        for title, predicted in (("Labels for ELAN", False), ("Timeline for ELAN", True)):
            write = partial(self._at_once, partial(exchange.export_elan, predicted=predicted))
            self._add(
                title, ".eaf", write, (lambda: session.timeline) if predicted else self._has_data, self._recording_name
            )
        self._add("Playback", ".gif", lambda path: exports.gif(camera(), path), self._has_data, self._recording_name)
        items.add(menu, "Video with skeleton and actions (.mp4)…", partial(self._video, False), needs=self._has_video)
        items.add(menu, "Skeleton alone (.mp4)…", partial(self._video, True), needs=self._has_picture_points)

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

        return self.items.add(self.menu, f"{title} ({suffix})…", ask, needs=need)

    def _has_run(self) -> bool:
        return self.session.run is not None

    def _has_data(self) -> bool:
        return self.session.lab is not None

    def _has_video(self) -> bool:
        return bool(self.session.recording and self.session.recording.video)

    def _has_picture_points(self) -> bool:
        recording = self.session.recording
        return recording is not None and bool(recording.source_id or recording.poses.space == Space.PIXELS)

    def _video(self, skeleton_only: bool) -> None:
        session = self.session
        assert session.recording is not None
        colours = session.styles.legend(session.styles.actions)
        export_video(
            self.menu.parentWidget() or self.menu, session, session.recording, session.timeline, colours, skeleton_only
        )

    def _at_once(self, write: Callable[[Session, Path], str], path: Path) -> None:
        with dialogs.reporting(self.session):
            self.session.notice.emit(f"Wrote {path}: {write(self.session, path)}.")

    def _run_name(self) -> str:
        assert self.session.run is not None
        run, result = self.session.run, self.session.result
        words = [run.folder.name]
        if len(self.session.people_with_results) > 1 and run.summary.target:
            words.append(run.summary.target)
        if result != run.summary.kept:
            words.append(result)
        return " ".join(words)

    def _data_name(self) -> str:
        return self.session.lab.title if self.session.lab else self._run_name()

    def _recording_name(self) -> str:
        assert self.session.recording is not None
        return PurePath(self.session.recording.name).stem
