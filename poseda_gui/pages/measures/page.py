"""The Measures tab: which timelines, people and action are measured, the four views, and the exports."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QPushButton, QTabWidget, QWidget

from poseda.analysis import OVERALL
from poseda.core import OTHER, counted, duration
from poseda.io import check_output, write_text
from poseda.report import GROUPINGS, measure_report, measure_rows, write_table
from poseda_gui.exporting.exports import write_in_background
from poseda_gui.pages.measures.angles import AnglesView
from poseda_gui.pages.measures.budget import BudgetView
from poseda_gui.pages.measures.comparison import ComparisonView
from poseda_gui.pages.measures.repetitions import RepetitionsView
from poseda_gui.pages.measures.state import LABELS, SOURCES, Measuring
from poseda_gui.state.labelling import Labelling
from poseda_gui.state.session import Filter
from poseda_gui.views import dialogs
from poseda_gui.views.figure import Panel
from poseda_gui.views.player import Player
from poseda_gui.views.widgets import Choice, ElidedLabel, button, column, row, splitter, when_shown

_SOURCE_HELP = (
    "Measures are of the timeline, with your labels standing over it. "
    "Before and after compares the two results that are chosen above; exports are of the one after."
)
_EVERYONE = "Everyone"
_ALL_THE_TIME = "All of the time"


class MeasuresPage(QWidget):
    # The user wants to check random moments of the people on screen.
    checks_wanted = Signal()

    def __init__(self, labelling: Labelling) -> None:
        super().__init__()
        self.session = session = labelling.session
        self.measuring = measuring = Measuring(session)
        self.source = Choice(self._choose_source, _SOURCE_HELP)
        self.person = Choice(self._choose_person)
        self.action = Choice(self._choose_action)
        self.apply = button("Apply to all recordings", session.apply_run, "Label all of the open data.", primary=True)
        self.status = ElidedLabel("muted")
        self.table_button = QPushButton("Table…")
        self.table_button.setMenu(menu := QMenu(self))
        self.table_actions = {by: menu.addAction(f"By {by}…", partial(self._export_table, by)) for by in GROUPINGS}
        self.table_actions["overall"] = menu.addAction(
            "All of the time, by person…", partial(self._export_table, "person", overall=True)
        )
        self.table_actions["compared"] = menu.addAction("The comparison…", self._export_comparison)
        menu.aboutToShow.connect(self._offer_comparison)
        self.report_button = button("Report…", self._export_report, "One HTML file, of the people on screen.")

        self.budget = BudgetView(measuring)
        self.budget.checks_wanted.connect(self.checks_wanted)
        self.angles = AnglesView(measuring)
        self.repetitions = RepetitionsView(measuring, labelling)
        self.comparison = ComparisonView(measuring)
        self.views = QTabWidget()
        self.views.addTab(self.budget, "Time budget")
        self.views.addTab(self.angles, "Angles and posture")
        self.views.addTab(self.repetitions, "Repetitions")
        self.views.addTab(self.comparison, "Compare")
        self.views.currentChanged.connect(lambda _: self.action.setEnabled(not self.budget.isVisible()))
        self.action.setEnabled(False)
        self.player = Player(session, compact=True, explains=False)
        player_panel = Panel(session, "Click a number to play it", self.player)

        choices = self.source, self.person, self.action, self.apply, self.status
        body = splitter("measures", {self.views: 3, player_panel: 1})
        self.setLayout(column(row(*choices, self.table_button, self.report_button, grow=self.status), body, grow=body))
        changes = session.dataset_changed, session.labels_changed, session.timelines_changed, session.filter_changed
        when_shown(self, self._measure, session.run_changed, session.actions_changed, *changes)
        measuring.changed.connect(self._measured)
        session.filter_changed.connect(self._follow_filter)

    def _measure(self) -> None:
        session = self.session
        self.source.offer(SOURCES if session.run else [LABELS], self.measuring.source)
        people = session.lab.subjects if session.lab else []
        chosen = [person for person in people if person in session.filter.people]
        several = [f"{len(chosen)} people"] if len(chosen) > 1 else []
        self.person.show_items([_EVERYONE, *people, *several], [_EVERYONE, *chosen, *several][-1])
        self.measuring.refresh()
        self._show_status()

    def _follow_filter(self) -> None:
        if len(actions := self.session.filter.actions) == 1:
            (self.action.wanted,) = actions

    def _measured(self) -> None:
        actions = self.measuring.measurements.actions
        longest = [
            line.action for line in self.measuring.budget.lines if line.action in actions and line.action != OTHER
        ]
        self.action.offer([_ALL_THE_TIME, *actions], longest[0] if longest else "")
        self._choose_action()
        self._show_status()

    def _choose_source(self) -> None:
        if self.session.run:
            self.measuring.source = self.source.currentText()
            self._measure()

    def _choose_person(self) -> None:
        people = self.session.lab.subjects if self.session.lab else []
        if (place := self.person.currentIndex()) <= len(people):
            chosen = frozenset([people[place - 1]] if place else [])
            self.session.set_filter(Filter(self.session.filter.actions, chosen))

    def _choose_action(self) -> None:
        self.measuring.set_action(self.action.currentText() if self.action.currentIndex() > 0 else OVERALL)

    def _show_status(self) -> None:
        session = self.session
        measured = self.measuring.measurements.recordings
        recordings = session.lab.recordings if session.lab else ()
        wanted = {recording.name for recording in recordings if session.filter.shows_person(recording.subject)}
        seconds = sum(recording.seconds for recording in measured)
        facts = [f"{len(measured):,} of {counted(len(wanted), 'recording')}, {duration(seconds)}"]
        is_working = self.measuring.is_busy
        if self.measuring.uses_model:
            predictions = session.predictions
            is_working |= predictions.busy
            if failed := sorted(wanted & set(predictions.failures)):
                facts.append(f"left out: {', '.join(failed)}")
        self.status.setText("  ·  ".join([*facts, "working…"] if is_working else facts))
        self.apply.setVisible(self.measuring.uses_model and not wanted <= session.predictions.covered)
        # A table of only some of the recordings that were asked for would pass for the whole.
        for control in (self.table_button, self.report_button):
            control.setEnabled(bool(measured) and not is_working)

    def _export_table(self, by: str, overall: bool = False, compared: tuple[str, str] | None = None) -> None:
        measurements = self.comparison.narrowed if compared else self.measuring.measurements
        if path := dialogs.ask_save_path(self, "measures.csv", "Table (*.csv)"):
            self._write(
                path, lambda: write_table(path, measure_rows(measurements, by, compared, overall), confirmed=True)
            )

    def _offer_comparison(self) -> None:
        self.table_actions["compared"].setEnabled(self.comparison.exported is not None)

    def _export_comparison(self) -> None:
        self._export_table("lab", self.measuring.action == OVERALL, self.comparison.exported)

    def _export_report(self) -> None:
        assert self.session.lab is not None
        measurements = self.measuring.measurements
        colours = self.session.styles.legend(measurements.actions)
        render = partial(measure_report.render, measurements, self.session.lab.title, self.comparison.exported, colours)

        def write(path: Path) -> None:
            check_output(path, confirmed=True)
            write_text(path, render())

        if path := dialogs.ask_save_path(self, "measures.html", "Report (*.html)"):
            self._write(path, partial(write, path))

    def _write(self, path: Path, write: Callable[[], None]) -> None:
        held = counted(len(self.measuring.measurements.measured), "recording")
        write_in_background(self.session, path, lambda job: write(), f"the measures of {held}")
