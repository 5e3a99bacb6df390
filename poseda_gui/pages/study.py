"""A study's table as it fills."""

import threading
from pathlib import Path

import pyqtgraph as pg
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QProgressBar, QTableWidget, QTableWidgetItem, QWidget

from poseda.runs import store
from poseda.study import runner
from poseda.study.design import Cell, Study, read_study, run_folder
from poseda.study.results import Results
from poseda_gui import dialogs, theme
from poseda_gui.jobs import Job
from poseda_gui.panels.study_form import StudyForm
from poseda_gui.session import Session
from poseda_gui.views.curves import style_plot
from poseda_gui.views.figure import FigureCard
from poseda_gui.widgets import Placeholder, as_row_list, button, card, column, holder, label, row, tip

_HINT = "Double-click a score to open its run."


class StudyPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.form = session, StudyForm(session)
        self.folder = session.preferences.studies_folder
        self.results: Results | None = None
        self.failures: dict[str, str] = {}
        self.running = False
        self._stopping = threading.Event()
        # Written by the study's thread, and read by the timer.
        self._ended_cells: list[tuple[str, str | None]] = []
        self._timer = QTimer(self, interval=500)
        self._timer.timeout.connect(self._poll)
        self.plan = button("Work out the cost", self._plan, primary=True)
        self.start = button(
            "Start", self._start_or_stop, "Finished runs are reused, so starting again resumes.", primary=True
        )
        self.export = button("Export…", self._export, "As CSV, Markdown or LaTeX")
        self.cost, self.caption, self.bar = (
            label(wrap=True),
            label(kind="muted", wrap=True),
            QProgressBar(textVisible=False),
        )
        self.table = QTableWidget()
        as_row_list(self.table)
        self.table.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectItems)
        self.table.cellActivated.connect(self._open_cell)
        self.curve = pg.PlotWidget(labels={"bottom": "share of target labels", "left": "per-class accuracy"})
        self.curve_card = FigureCard(session, "", self.curve, caption=self.caption.text)
        report = card(
            column(
                row(self.cost, self.start, self.export, grow=self.cost),
                self.bar,
                self.table,
                self.caption,
                grow=self.table,
            )
        )
        self.content = Placeholder(
            holder(column(report, self.curve_card)),
            "No study yet",
            "Choose a ready study or a grid, and work out its cost. Nothing runs until you start it.",
        )
        side = card(column(self.form, None, self.plan))
        side.setFixedWidth(270)
        self.setLayout(row(side, self.content, grow=self.content))
        session.theme_changed.connect(self._draw_curve)

    def open_folder(self, folder: Path) -> None:
        if not self.running:
            with dialogs.reporting(self.session):
                self._show(read_study(folder), folder)

    def _plan(self) -> None:
        with dialogs.reporting(self.session):
            study = self.form.study()
            self._show(study, self.session.preferences.studies_folder / study.data_fingerprint)

    def _show(self, study: Study, folder: Path) -> None:
        self.folder, self.failures, workers = folder, {}, self.form.workers.value()
        self._fill(Results.read(study, folder))
        self.content.show_content(True)
        self.cost.setText("Working out the cost…")
        self.start.setEnabled(False)

        def work(job: Job) -> str:
            from poseda.data.load import load_dataset
            from poseda.study.cost import estimate

            cost = estimate(study, load_dataset(study.data_location), folder)
            return cost.describe(workers) if cost.cells else ""

        def done(cost: str) -> None:
            self.cost.setText(cost or f"Every run has finished. {_HINT}")
            self.start.setEnabled(bool(cost))

        self.session.jobs.start("cost", work, done, self.cost.setText)

    def _start_or_stop(self) -> None:
        if self.running or self.results is None:
            self._stopping.set()
            return
        study, folder, workers, scheduler = (
            self.results.study,
            self.folder,
            self.form.workers.value(),
            self.form.scheduler.text().strip(),
        )
        self._stopping.clear()
        self.failures = {}
        self._set_running(True)

        def ended(cell: Cell, failure: str | None) -> None:
            self._ended_cells.append((cell.name, failure))

        def work(job: Job) -> None:
            runner.run_study(
                study, folder, ended, lambda: self._stopping.is_set() or job.cancelled.is_set(), workers, scheduler
            )

        def failed(cause: str) -> None:
            self._set_running(False)
            self.session.jobs.failed.emit(cause)

        self.session.jobs.start("study", work, lambda _: self._set_running(False), failed, "Study running…")

    def _set_running(self, running: bool) -> None:
        self.running = running
        self._timer.start() if running else self._timer.stop()
        self.start.setText("Stop" if running else "Start")
        self.plan.setEnabled(not running)
        self._poll()
        if not running:
            self.start.setEnabled(self.bar.value() < self.bar.maximum())
            failed = f" {len(self.failures)} failed: point at one to see why." * bool(self.failures)
            self.cost.setText(f"{self.bar.value()} of {self.bar.maximum()} runs have finished.{failed} {_HINT}")

    def _poll(self) -> None:
        if self._ended_cells and self.results:
            while self._ended_cells:
                name, failure = self._ended_cells.pop()
                self.failures |= {name: failure} if failure else {}
            self._fill(Results.read(self.results.study, self.folder))

    def _cells_at(self, row_index: int, column_index: int) -> list[Cell]:
        assert self.results is not None
        study = self.results.study
        targets = study.targets[column_index - 1 : column_index] if column_index else ()
        return [study.cell(study.rows[row_index], target, seed) for target in targets for seed in study.seeds]

    def _fill(self, results: Results) -> None:
        self.results = results
        header, *rows = results.cells()
        self.table.setColumnCount(len(header))
        self.table.setRowCount(len(rows))
        self.table.setHorizontalHeaderLabels(header)
        for row_index, texts in enumerate(rows):
            for column_index, text in enumerate(texts):
                cells = self._cells_at(row_index, column_index) if self.failures else []
                causes = [self.failures[cell.name] for cell in cells if cell.name in self.failures]
                item = QTableWidgetItem(text or "failed" * bool(causes))
                item.setToolTip(tip("\n".join(causes)))
                self.table.setItem(row_index, column_index, item)
        self.table.resizeColumnsToContents()
        self.caption.setText(results.caption)
        cells = results.study.cells()
        self.bar.setRange(0, len(cells))
        self.bar.setValue(sum(store.is_run(run_folder(self.folder, cell)) for cell in cells))
        self._draw_curve()

    def _draw_curve(self) -> None:
        curve = self.results.label_curve() if self.results else None
        self.curve_card.setVisible(curve is not None)
        if self.results and curve:
            shares, scores, adapted = curve
            self.curve_card.title.setText(self.results.label_worth())
            self.curve.setBackground(theme.colours.card)
            self.curve.clear()
            style_plot(self.curve.getPlotItem(), "solid: trained with target labels; dashed: adapted without any")
            self.curve.plot(
                shares, scores, pen=pg.mkPen(theme.colours.left, width=2), symbol="o", symbolSize=7, antialias=True
            )
            self.curve.plot(
                [0, shares[-1]], [adapted] * 2, pen=pg.mkPen(theme.colours.right, width=2, style=Qt.PenStyle.DashLine)
            )

    def _open_cell(self, row_index: int, column_index: int) -> None:
        folders = [run_folder(self.folder, cell) for cell in self._cells_at(row_index, column_index)]
        if finished := next(filter(store.is_run, folders), None):
            self.session.open_run(finished)

    def _export(self) -> None:
        if self.results and (
            path := dialogs.ask_save_path(self, "table.csv", "CSV (*.csv);;Markdown (*.md);;LaTeX (*.tex)")
        ):
            with dialogs.reporting(self.session):
                self.results.save(path)
