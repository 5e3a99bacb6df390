"""How the time was spent: the budget with its intervals, each person's share, and the ethogram."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from poseda.analysis import Moment
from poseda.core import Interval, Share, budget_of, timestamp
from poseda.figures import Plot, budget_intervals_plot, budget_plot, ethogram_plot, stacked
from poseda.report import budget_grid
from poseda_gui.pages.measures.state import Measuring
from poseda_gui.pages.measures.strips import Strips
from poseda_gui.pages.measures.widgets import GridTable
from poseda_gui.views.figure import Panel
from poseda_gui.widgets import button, column, combo, splitter, when_shown

# Each with the fact that makes a row, and whether its length is a share.
_STACKS = {
    "shares by person": ("subject", True),
    "shares by file": ("name", True),
    "time by person": ("subject", False),
    "time by file": ("name", False),
}


class BudgetView(QWidget):
    checks_wanted = Signal()

    def __init__(self, measuring: Measuring) -> None:
        super().__init__()
        self.measuring = measuring
        self.session = session = measuring.session
        self._budgets: list[tuple[str, list[Share]]] = []
        self.table = GridTable(session.shade)
        self.table.moment_chosen.connect(measuring.play)
        self.table.name_chosen.connect(session.filter_action)
        self.check = button("Check…", self.checks_wanted.emit, "Name the action at moments drawn at random.")
        self.stacking = combo(_STACKS, self._refresh)
        self.chart = Strips(session.shade, self._describe_part)
        self.ethogram = Strips(session.shade, _describe_bout)
        self.ethogram.clicked.connect(self._play)
        caption = measuring.caption
        self.table_panel = Panel(session, "Time budget", self.table, self.check, caption=caption, plot=self._table_plot)
        self.chart_panel = Panel(session, "Stacked", self.chart, self.stacking, caption=caption, plot=self._chart_plot)
        self.ethogram_panel = Panel(session, "Ethogram", self.ethogram, caption=caption, plot=self._ethogram_plot)
        strips = splitter("measures-strips", {self.chart_panel: 1, self.ethogram_panel: 1}, vertical=True)
        self.setLayout(column(splitter("measures-budget", {self.table_panel: 6, strips: 5})))
        when_shown(self, self._refresh, measuring.changed, session.filter_changed, session.actions_changed)

    @property
    def _as_shares(self) -> bool:
        _, as_shares = _STACKS[self.stacking.currentText()]
        return as_shares

    @property
    def _colours(self) -> dict[str, str]:
        return self.session.styles.legend(line.action for line in self.measuring.budget.lines)

    def _refresh(self) -> None:
        measurements = self.measuring.measurements
        budget = self.measuring.budget
        self.table.show_grid(
            budget_grid(budget, {line.action: measurements.longest_bout(line.action) for line in budget.lines})
        )
        self.table_panel.explain(budget.status if budget.lines else "Label some bouts, or train a model.")
        self.chart_panel.explain("As in the timelines, uncorrected." if budget.checks else "")
        self.check.setVisible(not budget.is_exact)
        fact, as_shares = _STACKS[self.stacking.currentText()]
        self._budgets = [
            (name, budget_of(item.timeline.bouts for item in part.measured))
            for name, part in measurements.split(fact).items()
        ]
        order = list(self._colours)
        self.chart.show_rows([(name, stacked(shares, order, as_shares)) for name, shares in self._budgets], as_shares)
        self.ethogram.show_rows([(item.recording.name, item.timeline.bouts) for item in measurements.measured])

    def _describe_part(self, part: Interval) -> str:
        return f"{part.action}: {part.seconds:.0%}" if self._as_shares else f"{part.action}: {timestamp(part.seconds)}"

    def _play(self, place: int, seconds: float) -> None:
        item = self.measuring.measurements.measured[place]
        if bout := item.timeline.bout_at(seconds):
            self.measuring.play(Moment(item.recording.name, bout.start, bout.end))

    def _table_plot(self) -> Plot:
        return budget_intervals_plot(self.measuring.budget, self._colours)

    def _chart_plot(self) -> Plot:
        return budget_plot(self._budgets, self._colours, self._as_shares, self.stacking.currentText().split()[-1])

    def _ethogram_plot(self) -> Plot:
        return ethogram_plot(self.ethogram.rows, self.session.styles.legend(self.measuring.measurements.actions))


def _describe_bout(bout: Interval) -> str:
    return f"{bout.action}: {timestamp(bout.start, 1)} to {timestamp(bout.end, 1)}\nClick to play it."
