"""Writing what is on screen to a file, in the background. The dialog has asked before any file is replaced."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from poseda.catalog import plugin_files
from poseda.core import Timeline, counted
from poseda.errors import PosedaError
from poseda.io import check_output, write_bytes, write_text
from poseda.report import export_run, save_model_as, tables
from poseda.runs import Run
from poseda_gui.exporting.gif import Clip
from poseda_gui.state.heavy_imports import import_engine
from poseda_gui.state.jobs import Job
from poseda_gui.state.session import Session
from poseda_gui.views.scene import Camera

if TYPE_CHECKING:
    from poseda.learn import Recogniser


class Exports(QObject):
    """Each waits until the timelines have caught up with the answers."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.session = session
        self._start = partial(write_in_background, session)
        self._waiting: list[tuple[Path, Callable[[], None]]] = []
        session.predictions.changed.connect(self._go_on)
        for signal in (session.dataset_changed, session.run_changed):
            signal.connect(self._give_up)

    @property
    def shows_runs_data(self) -> bool:
        """Whether the run's own tables and report are about the data on screen, if there is any."""
        run = self.session.run
        return run is not None and (self.session.lab is None or any(map(self.session.recording_at, run.targets)))

    def timelines(self, table: str, path: Path) -> None:
        """The run is first applied to all of the open data, if the open recording is not its target's."""
        session = self.session
        if session.recording is None:
            self.run_table("predictions" if table == "windows" else table, path)
            return
        if session.recording.name not in session.predictions.covered:
            session.apply_run()

        def write() -> None:
            if not (found := session.timelines()):
                cause = session.predictions.unusable or min(session.predictions.failures.values(), default="")
                session.jobs.failed.emit(f"{path.name} was not written: there are no timelines. {cause}")
                return
            people = ", ".join(dict.fromkeys(recording.subject for recording, _ in found))
            held = f"{counted(len(found), 'recording')} of {people}"
            if failures := session.predictions.failures:
                held += f". Left out, as the model cannot take them: {', '.join(failures)}"
            self._start(path, lambda job: tables.write_table(path, tables.TABLES[table](found), confirmed=True), held)

        self._when_ready(path, write)

    def run_table(self, table: str, path: Path) -> None:
        assert self.session.run is not None
        run, result = self.session.run, self.session.result
        self._start(
            path,
            lambda job: export_run(run.folder, path, table, True, result=result, person=run.summary.target),
            f"the {result} model's",
        )

    def model(self, path: Path) -> None:
        """With its actions under the names that they have now."""

        assert self.session.run is not None
        run = self.session.run
        result = self.session.result
        renames = self.session.styles.catalogue.renames

        def work(job: Job) -> None:
            import_engine()
            model = run.model(result)
            model.set_classes(renames=renames)
            _save_model(model, path)

        whose = f"{run.summary.target}'s" if run.summary.target else "everyone's shared"
        self._start(path, work, f"{whose} {result} model")

    def report(self, path: Path) -> None:
        def work(run: Run, job: Job) -> None:
            from poseda.report import run_report

            check_output(path, confirmed=True)
            write_text(path, run_report.render(run))

        self._when_ready(path, lambda: self._start(path, partial(work, self._run_as_shown()), "the run's report"))

    def gif(self, camera: Camera, path: Path) -> None:
        self._start(path, partial(Clip(self.session, camera).write, path), "the playback")

    def _run_as_shown(self) -> Run:
        """With the answers and names given since it ended."""
        run = self.session.run
        session = self.session
        assert run is not None
        renames = session.styles.catalogue.renames
        bouts = {
            result: {index: Timeline(layer).renamed(renames).bouts for index, layer in layers.items()}
            for result, layers in run.bouts.items()
        }
        for index in run.targets:
            if (recording := session.recording_at(index)) and (shown := session.predictions.shown(recording)):
                bouts[session.result][index] = shown.bouts
        classes = tuple(map(session.styles.name, run.summary.classes))
        # Merged actions were scored apart, so their scores keep the old names.
        summary = replace(run.summary, classes=classes) if len(set(classes)) == len(classes) else run.summary
        return replace(run, summary=summary, bouts=bouts)

    def _when_ready(self, path: Path, write: Callable[[], None]) -> None:
        self._waiting.append((path, write))
        self._go_on()

    def _go_on(self) -> None:
        while self._waiting and not self.session.predictions.busy:
            self._waiting.pop(0)[1]()

    def _give_up(self) -> None:
        for path, _ in self._waiting:
            self.session.jobs.failed.emit(f"{path.name} was not written, as other data or another model was opened.")
        self._waiting = []


def write_in_background(session: Session, path: Path, work: Callable[[Job], None], held: str) -> None:
    """`held` says what the file holds, once it is written."""
    session.jobs.start(
        f"export {path}", work, lambda _: session.notice.emit(f"Wrote {path}: {held}."), status=f"Writing {path.name}…"
    )


def _save_model(model: "Recogniser", path: Path) -> None:
    if path.suffix.lower() != ".onnx":
        save_model_as(model, path, confirmed=True)
        return
    check_output(path, confirmed=True)
    # The ONNX exporter changes torch's global switches, which would disturb a run in training.
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = Path(folder, "model.safetensors")
        made = Path(folder, "model.onnx")
        save_model_as(model, checkpoint)
        plugins = [word for file in plugin_files for word in ("--plugin", str(file))]
        command = [sys.executable, "-P", "-m", "poseda", *plugins, "export", str(checkpoint), "--out", str(made)]
        if (result := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
            raise PosedaError((result.stderr.strip() or "The ONNX export failed.").splitlines()[-1])
        write_bytes(path, made.read_bytes())
