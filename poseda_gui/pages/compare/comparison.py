"""Any two runs, or two results of one, action by action."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QFormLayout, QWidget

from poseda.errors import RunError
from poseda.figures import Plot, caption_of
from poseda.figures.by_class import TIME_SHARE, Pair, Side, compare, measures_for, unlike
from poseda.figures.classes import comparison_plot
from poseda.runs import store
from poseda.runs.run import Run
from poseda.runs.summary import REFIT, SOURCE_ONLY
from poseda_gui import theme
from poseda_gui.session import Session
from poseda_gui.views.bars import Bar, Bars
from poseda_gui.views.figure import scrolled
from poseda_gui.widgets import column, combo, label, tip

_JOB = "runs to compare"


class Comparison(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.bars = session, Bars(text_width=104, least_row=15)
        self.first, self.second = combo((), help="Drawn in grey"), combo((), help="Drawn in colour")
        self.measure = combo((), help="The timeline is read at the middle of each scored window.")
        self.warning = label(kind="problem", wrap=True)
        self.sides: list[Side] = []
        self.pairs: list[Pair] = []
        # What the two lists offer, as a run's folder and a result; and the other runs that have been read.
        self._offered: list[tuple[Path, str]] = []
        self._read: dict[Path, Run] = {}
        for choice in (self.first, self.second, self.measure):
            choice.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            choice.setMinimumContentsLength(8)
            choice.view().setTextElideMode(Qt.TextElideMode.ElideMiddle)
            choice.activated.connect(self._compare)
        area = scrolled(self.bars)
        form = QFormLayout(fieldGrowthPolicy=QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for word, choice in (("From", self.first), ("To", self.second), ("By", self.measure)):
            form.addRow(label(word, "muted"), choice)
        self.setLayout(column(form, self.warning, area, grow=area))
        session.run_changed.connect(self._start_again)
        session.runs_changed.connect(self._offer)
        for signal in (session.theme_changed, session.actions_changed):
            signal.connect(self._compare)

    def showEvent(self, event: QShowEvent) -> None:
        self._offer()

    def paper_plot(self) -> Plot | None:
        if not self.pairs:
            return None
        first, second = (f"{side.run.folder.name}: {side.result}" for side in self.sides)
        return comparison_plot(self.pairs, self.measure.currentText(), first, second)

    def caption(self) -> str:
        runs = {side.run.folder: side.run for side in self.sides}.values()
        return " ".join([*(f"{run.folder.name}. {caption_of(run.summary)}" for run in runs), self.warning.text()])

    def _start_again(self) -> None:
        self._offered = []
        self.measure.clear()
        self._offer()

    def _offer(self) -> None:
        if (run := self.session.run) is None or not self.isVisible():
            return
        second = run.summary.scored if self.session.result in (REFIT, SOURCE_ONLY) else self.session.result
        defaults = [(run.folder, SOURCE_ONLY), (run.folder, second)]
        chosen = self._chosen() if self._offered else defaults
        self._offered, self._read = [(run.folder, result) for result in run.summary.results], {}
        for folder in self.session.preferences.run_folders():
            # The Runs tab says why a run cannot be read.
            with suppress(RunError):
                if folder.resolve() != run.folder and folder.suffix != store.UNFINISHED:
                    self._offered += [(folder, result) for result in store.read_summary(folder).results]
        for choice, wanted, default in zip((self.first, self.second), chosen, defaults, strict=True):
            choice.clear()
            for place, (folder, result) in enumerate(self._offered):
                choice.addItem(f"{'this run' if folder == run.folder else folder.name}: {result}")
                choice.setItemData(place, tip(f"{folder}\n{result}"), Qt.ItemDataRole.ToolTipRole)
            choice.setCurrentIndex(self._offered.index(wanted if wanted in self._offered else default))
        self._compare()

    def _chosen(self) -> list[tuple[Path, str]]:
        return [self._offered[choice.currentIndex()] for choice in (self.first, self.second)]

    def _compare(self) -> None:
        if self.session.run is None or not self._offered:
            return
        self.session.jobs.cancel(_JOB)
        runs, chosen = {**self._read, self.session.run.folder: self.session.run}, self._chosen()
        if missing := [folder for folder, _ in chosen if folder not in runs]:
            self._show([], [], "")
            keep, failed = partial(self._keep, missing[0]), partial(self._show, [], [])
            self.session.jobs.start(_JOB, lambda job: store.read_run(missing[0]), keep, failed, "Reading the run…")
            return
        first, second = (Side(runs[folder], result) for folder, result in chosen)
        measures, wanted = measures_for(first, second), self.measure.currentText()
        if len(measures) != self.measure.count():
            self.measure.clear()
            self.measure.addItems(measures)
            wanted = measures[0]
        pairs = compare(first, second, wanted, self.session.styles.name)
        self._show([first, second], pairs, unlike(first.run, second.run))

    def _keep(self, folder: Path, run: Run) -> None:
        self._read[folder] = run
        self._compare()

    def _show(self, sides: list[Side], pairs: list[Pair], warning: str) -> None:
        self.sides, self.pairs = sides, pairs
        self.warning.setText(warning)
        self.warning.setVisible(bool(warning))
        self.bars.show_bars(
            [Bar(pair.action, 0, pair.second or 0, self._colour(pair), str(pair), pair.first) for pair in pairs]
        )

    def _colour(self, pair: Pair) -> str:
        """More of an action's time is neither better nor worse."""
        if self.measure.currentText() == TIME_SHARE or not pair.change:
            return theme.colours.accent
        return theme.colours.good if pair.change > 0 else theme.colours.bad
