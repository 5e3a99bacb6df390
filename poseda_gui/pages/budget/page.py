"""How the time of the open data is spent: as a table, a stacked chart and an ethogram."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHeaderView, QTableView, QWidget

from poseda.core.recording import Recording
from poseda.core.text import counted, duration, timestamp
from poseda.core.timeline import Share, Timeline
from poseda.figures import Plot
from poseda.figures.bouts import budget_plot, ethogram_plot, stacked
from poseda.report.tables import budget_rows, budgets_by_person, person_budget_rows, write_table
from poseda_gui import dialogs
from poseda_gui.exporting.figures import data_caption
from poseda_gui.pages.budget.strips import Strips
from poseda_gui.pages.budget.table import BudgetRows
from poseda_gui.session import Session
from poseda_gui.views.bars import Legend
from poseda_gui.views.figure import Panel, shortened
from poseda_gui.views.lanes import Bout
from poseda_gui.widgets import ElidedLabel, as_row_list, button, card, column, combo, label, row, splitter

_BY_FILE, _BY_PERSON, _SHARES, _TIME = "by file", "by person", "shares", "time"
_ROWS_MEASURED, _SWATCH_ROOM = 50, 30


class BudgetPage(QWidget):
    moment_chosen = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, colour_of = session, session.styles.colour
        self.timelines: list[tuple[Recording, Timeline]] = []
        self.budgets: list[tuple[str, list[Share]]] = []
        self.apply = button("Apply to all recordings", session.apply_run, "Label all of the open data", primary=True)
        self.status, self.legend = ElidedLabel("muted"), Legend(most_lines=4)
        self.grouping, self.scale = combo((_BY_FILE, _BY_PERSON), self._refresh), combo((_SHARES, _TIME), self._refresh)
        self.export = button("Export…", self._export, "Write this table as CSV")
        self.rows, self.table = BudgetRows(next(budget_rows([])), colour_of), QTableView()
        self._set_up_table()
        self.chart, self.ethogram = Strips(colour_of, self._describe_part), Strips(colour_of, _describe_bout)
        self.ethogram.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.ethogram.clicked.connect(self._go_to)
        self.chart_card = Panel(
            session, "Stacked", self.chart, self.scale, caption=self._caption, plot=self._chart_plot
        )
        self.ethogram_card = Panel(
            session, "Ethogram: click to go to a moment", self.ethogram, caption=self._caption, plot=self._ethogram_plot
        )
        table = card(column(row(label("Time budget", "title"), None, self.grouping, self.export), self.table))
        views = splitter(
            "budget", {splitter("budget-top", {table: 6, self.chart_card: 5}): 1, self.ethogram_card: 1}, vertical=True
        )
        self.setLayout(column(row(self.apply, self.status, grow=self.status), views, self.legend, grow=views))
        for signal in (session.timelines_changed, session.actions_changed):
            signal.connect(self._refresh)

    def _set_up_table(self) -> None:
        self.table.setModel(self.rows)
        as_row_list(self.table)
        header = self.table.horizontalHeader()
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.table.setSortingEnabled(True)
        header.setStretchLastSection(False)
        header.sectionResized.connect(self._shorten_actions)
        header.setResizeContentsPrecision(_ROWS_MEASURED)
        for heading in ("file", "action"):
            header.setSectionResizeMode(self.rows.header.index(heading), QHeaderView.ResizeMode.Stretch)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    @property
    def _by_person(self) -> bool:
        return self.grouping.currentText() == _BY_PERSON

    @property
    def _as_shares(self) -> bool:
        return self.scale.currentText() == _SHARES

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        styles, self.timelines = self.session.styles, self.session.timelines()
        if self._by_person:
            self.budgets = list(budgets_by_person(self.timelines).items())
        else:
            self.budgets = [(recording.name, timeline.budget()) for recording, timeline in self.timelines]
        _, *rows = person_budget_rows(self.timelines) if self._by_person else budget_rows(self.timelines)
        self.rows.show_rows(rows)
        self._fit_columns()
        present = {share.action for _, shares in self.budgets for share in shares}
        order = [action for action in styles.actions if action in present] + sorted(present - set(styles.actions))
        self.legend.show_entries({action: styles.colour(action) for action in order})
        self._shorten_actions()
        parts = [(name, stacked(shares, order, self._as_shares)) for name, shares in self.budgets]
        self.chart.show_rows(parts, self._as_shares)
        self.ethogram.show_rows([(recording.name, timeline.bouts) for recording, timeline in self.timelines])
        self._show_status()

    def _fit_columns(self) -> None:
        self.table.setColumnHidden(self.rows.header.index("file"), self._by_person)
        for heading in ("subject", "seconds", "share", "bouts"):
            place = self.rows.header.index(heading)
            # Qt's own fit leaves room for a sort arrow in every column.
            least = self.fontMetrics().horizontalAdvance(heading) + 16
            self.table.setColumnWidth(place, min(max(least, self.table.sizeHintForColumn(place)), 2 * least))

    def _shorten_actions(self) -> None:
        place, actions = self.rows.header.index("action"), list(self.legend.entries)
        short = shortened(actions, self.fontMetrics(), self.table.columnWidth(place) - _SWATCH_ROOM)
        self.rows.short_actions = dict(zip(actions, short, strict=True))

    def _show_status(self) -> None:
        predictions, lab = self.session.predictions, self.session.lab
        seconds = sum(share.seconds for _, shares in self.budgets for share in shares)
        recordings = counted(len(lab.recordings) if lab else 0, "recording")
        facts = [f"{len(self.timelines):,} of {recordings}, with {duration(seconds)} of tracked time"]
        waiting = predictions.covered - {recording.name for recording, _ in self.timelines} - set(predictions.failures)
        if working := bool(waiting) and not predictions.unusable:
            facts.append(f"working on {len(waiting):,} more…")
        if failed := sorted(predictions.covered & set(predictions.failures)):
            facts.append(f"left out: {', '.join(failed)}")
        self.status.setText("  ·  ".join([*facts, f"model: {self.session.result}"]))
        self.apply.setEnabled(lab is not None and not predictions.covers_all)
        # A table of only some of the recordings that were asked for would pass for the whole.
        for control in (self.export, self.chart_card.saver, self.ethogram_card.saver):
            control.setEnabled(bool(self.timelines) and not working)

    def _describe_part(self, part: Bout) -> str:
        length = part.end - part.start
        return f"{part.action}: {length:.1%}" if self._as_shares else f"{part.action}: {timestamp(length, 1)}"

    def _go_to(self, place: int, seconds: float) -> None:
        self.session.show_recording(self.timelines[place][0])
        self.session.clock.seek(seconds)
        self.moment_chosen.emit()

    def _export(self) -> None:
        rows = [self.rows.header, *self.rows.rows]
        if path := dialogs.ask_save_path(self, "budget.csv", "Table (*.csv)"):
            with dialogs.reporting(self.session):
                write_table(path, rows, confirmed=True)
                self.session.notice.emit(f"Wrote {path}")

    def _caption(self) -> str:
        return data_caption(self.session)

    def _chart_plot(self) -> Plot:
        return budget_plot(self.budgets, self.legend.entries, self._as_shares, "person" if self._by_person else "file")

    def _ethogram_plot(self) -> Plot:
        return ethogram_plot(self.ethogram.rows, self.legend.entries)


def _describe_bout(bout: Bout) -> str:
    return f"{bout.action}: {timestamp(bout.start, 1)} to {timestamp(bout.end, 1)}"
