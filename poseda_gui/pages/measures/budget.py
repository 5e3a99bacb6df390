"""How the time was spent: the budget with its intervals, each person's share, and the ethogram."""

from math import nan

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from poseda.analysis import Budget, BudgetLine, Measurements, Moment
from poseda.core import Interval, Share, budget_of, timestamp
from poseda.figures import (
    TIME_SHARE,
    Pair,
    Plot,
    budget_intervals_plot,
    budget_plot,
    comparison_plot,
    ethogram_plot,
    stacked,
)
from poseda.report import Grid, budget_grid
from poseda_gui.pages.measures.state import Measuring
from poseda_gui.pages.measures.strips import Strips
from poseda_gui.pages.measures.widgets import GridTable
from poseda_gui.views.figure import Panel
from poseda_gui.views.widgets import button, column, combo, splitter, when_shown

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
        self._stacked: list[tuple[str, Measurements]] = []
        self._files: list[tuple[str, Measurements]] = []
        self.table = GridTable(session.shade)
        self.table.moment_chosen.connect(measuring.play)
        self.table.name_chosen.connect(session.filter_action)
        self.check = button("Check…", self.checks_wanted.emit, "Name the action at moments drawn at random.")
        self.stacking = combo(_STACKS, self._refresh)
        self.chart = Strips(session.shade, self._describe_part)
        self.ethogram = Strips(session.shade, _describe_bout)
        self.ethogram.clicked.connect(self._play)
        self.chart.name_clicked.connect(lambda place: self._filter_by(self._stacked[place][1]))
        self.ethogram.name_clicked.connect(lambda place: self._filter_by(self._files[place][1]))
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
        actions = [action for side in self.measuring.sides.values() for action in side.actions]
        return self.session.styles.legend([*(line.action for line in self.measuring.budget.lines), *actions])

    def _refresh(self) -> None:
        measuring = self.measuring
        budget = measuring.budget
        if measuring.before:
            self.table.show_grid(measuring.grid(lambda side: _grid(side, _uncorrected(side))))
            self.table_panel.explain(f"{self.session.before_name} → {self.session.result}, as in the timelines.")
        else:
            self.table.show_grid(_grid(measuring.measurements, budget))
            self.table_panel.explain(budget.status if budget.lines else "Label some bouts, or train a model.")
        self.chart_panel.explain("As in the timelines, uncorrected." if budget.checks else "")
        self.check.setVisible(not budget.is_exact)
        fact, as_shares = _STACKS[self.stacking.currentText()]
        self._stacked = self._rows_by(fact)
        self._files = self._rows_by("name")
        order = list(self._colours)
        self.chart.show_rows(
            [(name, stacked(_shares(part), order, as_shares)) for name, part in self._stacked], as_shares
        )
        self.ethogram.show_rows([(name, part.measured[0].timeline.bouts) for name, part in self._files])

    def _rows_by(self, fact: str) -> list[tuple[str, Measurements]]:
        """A row for each person or recording or, if two results are compared, two."""
        sides = {title: measurements.split(fact) for title, measurements in self.measuring.sides.items()}
        names = self.measuring.measurements.split(fact)
        return [(f"{name}, {title}" if title else name, sides[title][name]) for name in names for title in sides]

    def _filter_by(self, part: Measurements) -> None:
        self.session.filter_person(part.recordings[0].subject)

    def _describe_part(self, part: Interval) -> str:
        return f"{part.action}: {part.seconds:.0%}" if self._as_shares else f"{part.action}: {timestamp(part.seconds)}"

    def _play(self, place: int, seconds: float) -> None:
        _, part = self._files[place]
        (item,) = part.measured
        if bout := item.timeline.bout_at(seconds):
            self.measuring.play(Moment(item.recording.name, bout.start, bout.end))

    def _table_plot(self) -> Plot:
        if self.measuring.before is None:
            return budget_intervals_plot(self.measuring.budget, self._colours)
        before, after = ({line.action: line.share for line in _shares(side)} for side in self.measuring.sides.values())
        pairs = [Pair(action, before.get(action, 0.0), after.get(action, 0.0)) for action in after | before]
        return comparison_plot(
            pairs, TIME_SHARE, f"before: {self.session.before_name}", f"after: {self.session.result}"
        )

    def _chart_plot(self) -> Plot:
        budgets = [(name, _shares(part)) for name, part in self._stacked]
        return budget_plot(budgets, self._colours, self._as_shares, self.stacking.currentText().split()[-1])

    def _ethogram_plot(self) -> Plot:
        return ethogram_plot(self.ethogram.rows, self._colours)


def _shares(measurements: Measurements) -> list[Share]:
    return budget_of(item.timeline.bouts for item in measurements.measured)


def _uncorrected(measurements: Measurements) -> Budget:
    """Checks would pull two results to the same shares."""
    lines = tuple(BudgetLine(line.action, line.seconds, line.share, nan, nan, nan) for line in _shares(measurements))
    return Budget(lines, 0.0, sum(line.seconds for line in lines), predicted=True)


def _grid(measurements: Measurements, budget: Budget) -> Grid:
    return budget_grid(budget, {line.action: measurements.longest_bout(line.action) for line in budget.lines})


def _describe_bout(bout: Interval) -> str:
    return f"{bout.action}: {timestamp(bout.start, 1)} to {timestamp(bout.end, 1)}\nClick to play it."
