"""A study's tables and figures as they fill."""

import re
import threading
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from PySide6.QtCore import QTimer, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QProgressBar, QWidget

from poseda.io import open_lab
from poseda.report import Table, all_tables, gains_caption, save_table, write_report
from poseda.runs import (
    MEASURES_BY_NAME,
    Cell,
    Results,
    Study,
    label_curve,
    read_study,
    run_study,
    runs_folder,
    up_to_date,
)
from poseda_gui.pages.study.form import StudyForm
from poseda_gui.pages.study.plots import GainsChart, LabelCurveChart
from poseda_gui.pages.study.table import StudyTable
from poseda_gui.state.heavy_imports import import_engine
from poseda_gui.state.jobs import Job
from poseda_gui.state.session import Session
from poseda_gui.views import dialogs
from poseda_gui.views.figure import Panel, scrolled
from poseda_gui.views.widgets import Choice, Placeholder, button, card, column, holder, label, row, splitter

_HINT = "Double-click a score to open its run."
_OF_RELEASE_1 = "These scores are of poseda 0.1. Start trains the study anew, and keeps them in its folder."
_OUTDATED = "The data, a plug-in or poseda has changed since these scores. Start trains the study anew."


class _Reading(NamedTuple):
    """Made by a job, as it reads every run."""

    results: Results
    tables: dict[str, Table]

    @classmethod
    def of(cls, study: Study, folder: Path, failures: dict[str, str] | None = None) -> "_Reading":
        results = Results.read(study, folder, failures)
        return cls(results, all_tables(results))


class StudyPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.form = StudyForm(session)
        self.results: Results | None = None
        self.tables: dict[str, Table] = {}
        self.running = False
        self._stopping = threading.Event()
        # From the study's thread, for the timer: new results, and sentences for the user.
        self._news: SimpleQueue[_Reading | str] = SimpleQueue()
        self._timer = QTimer(self, interval=500)
        self._timer.timeout.connect(self._take_news)
        self.plan = button("Work out the cost", self._plan, primary=True)
        self.start = button(
            "Start", self._start_or_stop, "Finished runs are reused, so starting again resumes.", primary=True
        )
        self.export = button("Export…", self._export, "The table that is shown, as CSV, Markdown or LaTeX")
        self.show_folder = button("Folder", self._show_folder, "Show the study's tables, figures and runs")
        self.view = Choice(self._draw, "Which table and gains to show")
        self.cost = label(wrap=True)
        self.caption = label(kind="muted", wrap=True)
        self.bar = QProgressBar(textVisible=False)
        self.table = StudyTable()
        self.table.run_chosen.connect(session.open_run)
        self.gains = GainsChart()
        self.curve = LabelCurveChart()
        self.gains_card = Panel(session, "Gains by person", scrolled(self.gains), caption=self._gains_caption)
        self.curve_card = Panel(session, "Label curve", self.curve, caption=self._curve_caption)
        report = column(
            row(self.cost, self.start, grow=self.cost),
            self.bar,
            self.table,
            self.caption,
            grow=self.table,
        )
        self.figures = splitter("study figures", {self.gains_card: 1, self.curve_card: 1})
        self.content = Placeholder(
            splitter(
                "study",
                {
                    Panel(session, "Scores", holder(report), self.view, self.export, self.show_folder): 3,
                    self.figures: 2,
                },
                vertical=True,
            ),
            "No study yet",
            "Choose a ready study or a grid, and work out its cost. Nothing runs until you start it.",
        )
        side = card(column(self.form, self.plan, grow=self.form))
        self.setLayout(column(splitter("study-form", {side: 2, self.content: 7})))
        session.theme_changed.connect(self._draw)
        session.plugins_changed.connect(self._work_out_cost)

    def open_folder(self, folder: Path) -> None:
        if self.running:
            self.session.notice.emit("A study is running. Stop it before you open another.")
        else:
            self._open(lambda: _Reading.of(read_study(folder), folder))

    def _plan(self) -> None:
        with dialogs.reporting(self.session):
            design = self.form.designer()
            lab = self.session.lab
            assert lab is not None
            name = re.sub(r"[^\w-]+", " ", lab.title)[:40].strip()
            folder = self.session.preferences.studies_folder / f"{name} {lab.fingerprint[:8]}".strip()

            def read() -> _Reading:
                import_engine()
                return _Reading.of(design(), folder)

            self._open(read)

    def _open(self, read: Callable[[], _Reading]) -> None:
        def done(reading: _Reading) -> None:
            self._show(reading)
            self._work_out_cost()

        def failed(cause: str) -> None:
            self.session.jobs.failed.emit(cause)
            self._work_out_cost()

        self.start.setEnabled(False)
        self.session.jobs.start("study plan", lambda job: read(), done, failed, "Reading the study…", in_turn=True)

    def _work_out_cost(self) -> None:
        if self.results is None or self.running:
            return
        shown = self.results.study
        folder = runs_folder(self.results.folder).parent
        workers = self.form.workers.value()
        on_cluster = bool(self.form.scheduler.text().strip())
        self.cost.setText("Working out the cost…")
        self.start.setEnabled(False)

        def work(job: Job) -> str:
            import_engine()
            from poseda.runs import estimate_study as estimate

            lab = open_lab(shown.data_location, lambda done, total: job.check())
            study = up_to_date(shown, lab)
            cost = estimate(study, lab, folder, job.check)
            if study.cells != shown.cells:
                return f"{_OF_RELEASE_1 if shown.format == 1 else _OUTDATED} {cost.describe(workers, on_cluster)}"
            if cost.cells:
                return cost.describe(workers, on_cluster)
            return f"Every run has finished. Start writes the tables and figures again. {_HINT}"

        def done(cost: str) -> None:
            self.cost.setText(cost)
            self.start.setEnabled(True)

        self.session.jobs.start("study plan", work, done, self.cost.setText, in_turn=True)

    def _start_or_stop(self) -> None:
        if self.running or self.results is None:
            self._stopping.set()
            return
        shown = self.results.study
        folder = runs_folder(self.results.folder).parent
        workers = self.form.workers.value()
        scheduler = self.form.scheduler.text().strip()
        failures: dict[str, str] = {}

        def work(job: Job) -> list[str]:
            def ended(cell: Cell, failure: str | None) -> None:
                if failure:
                    failures[cell.name] = failure
                self._news.put(reading := _Reading.of(study, folder, failures))
                write_report(reading.results, figures=False)

            def should_stop() -> bool:
                return self._stopping.is_set() or job.cancelled.is_set()

            # Labels may have been edited since the cost was worked out.
            study = up_to_date(shown, open_lab(shown.data_location))
            self._news.put(_Reading.of(study, folder))
            run_study(study, folder, ended, should_stop, workers, scheduler, self._news.put)
            return write_report(Results.read(study, folder, failures), figures=not job.cancelled.is_set())

        def done(problems: list[str]) -> None:
            self._set_running(False)
            if problems:
                self.session.notice.emit(f"{problems[0]} No result is lost: Start writes it, without training again.")

        def failed(cause: str) -> None:
            self._set_running(False)
            self.session.jobs.failed.emit(cause)

        self._stopping.clear()
        self._set_running(True)
        self.session.jobs.start("study", work, done, failed, "Study running…")

    def _set_running(self, running: bool) -> None:
        self.running = running
        self.start.setText("Stop" if running else "Start")
        self.plan.setEnabled(not running)
        if running:
            self._timer.start()
        else:
            self._timer.stop()
            self._take_news()
            self._tell_progress()

    def _take_news(self) -> None:
        while not self._news.empty():
            if isinstance(news := self._news.get(), str):
                self.cost.setText(news)
            else:
                self._show(news)
                self._tell_progress()
                self.session.runs_changed.emit()

    def _tell_progress(self) -> None:
        assert self.results is not None
        sentences = [f"{self.bar.value()} of {self.bar.maximum()} runs have finished."]
        if causes := list(self.results.failures.values()):
            sentences.append(f"{len(causes)} failed, the first because: {causes[0]}")
        self.cost.setText(" ".join([*sentences, _HINT]))

    def _show(self, reading: _Reading) -> None:
        self.results, self.tables = reading
        self.view.offer(list(self.tables))
        self.bar.setRange(0, len(self.results.study.distinct_cells()))
        self.bar.setValue(len(self.results.finished))
        self.show_folder.setEnabled(self.results.folder.is_dir())
        self.content.show_content(True)
        self._draw()

    def _draw(self) -> None:
        if self.results is None:
            return
        table = self.tables[self.view.currentText()]
        self.table.show_table(self.results, table)
        self.caption.setText(table.caption)
        self.gains.show_gains(self.results, table.measure)
        self.gains_card.title.setText(f"Gains by person: {MEASURES_BY_NAME[table.measure].title}")
        if curve := label_curve(self.results):
            self.curve.show_curve(curve)
        self.curve_card.setVisible(curve is not None)
        self.figures.setVisible(bool(self.gains.marks))

    def _gains_caption(self) -> str:
        return gains_caption(self.results) if self.results else ""

    def _curve_caption(self) -> str:
        return self.results.captioned(self.curve.curve.sentence()) if self.results and self.curve.curve else ""

    def _show_folder(self) -> None:
        if self.results:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.results.folder)))

    def _export(self) -> None:
        if path := dialogs.ask_save_path(self, "table.csv", "CSV (*.csv);;Markdown (*.md);;LaTeX (*.tex)"):
            with dialogs.reporting(self.session):
                save_table(path, self.tables[self.view.currentText()], confirmed=True)
