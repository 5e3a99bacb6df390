"""One measure across people, sessions, groups or two results, with each person's point."""

from collections.abc import Iterator, Mapping

import numpy as np
from PySide6.QtCore import QPointF, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter
from PySide6.QtWidgets import QWidget

from poseda.analysis import Mean, Measurements, Points, Value, difference_between, mean_over_people, points_by_measure
from poseda.figures import MEAN_OFFSET, Plot, in_words, people_plot, person_offsets, unit_sign
from poseda.report import Cell, Grid, difference_cells, heading, mean_cell, number_text, unit_of
from poseda_gui import theme
from poseda_gui.pages.measures.state import Measuring
from poseda_gui.pages.measures.widgets import Chart, GridTable
from poseda_gui.views.figure import Panel
from poseda_gui.views.widgets import Choice, column, label, row, splitter, when_shown

_BY_PERSON = "person"
_BY_RESULT = "result"
_EVERYONE = "everyone"
_PICK_PIXELS = 10


class PeopleChart(Chart):
    moment_chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.levels: Mapping[str, Points] = {}
        self._means: list[Mean] = []

    def show_levels(self, levels: Mapping[str, Points]) -> None:
        self.levels = levels
        self._means = [mean_over_people(value.number for value in points.values()) for points in levels.values()]
        self.x_limits = (-0.5, max(len(levels), 1) - 0.5)
        numbers = [value.number for _, _, value in self._points()]
        self.fit_height(np.array(numbers + [limit for mean in self._means for limit in (mean.low, mean.high)]))
        self.update()

    def _points(self) -> Iterator[tuple[str, float, Value]]:
        """Each with its person and its place across the chart."""
        offsets = person_offsets(self.levels)
        for place, points in enumerate(self.levels.values()):
            yield from ((person, place + offsets[person], value) for person, value in points.items())

    def draw(self, painter: QPainter) -> None:
        if not self.levels:
            return
        self.draw_axes(painter, dict(enumerate(self.levels)))
        for person, offset in person_offsets(self.levels).items():
            numbers = [points[person].number if person in points else np.nan for points in self.levels.values()]
            self.line(
                painter, np.arange(len(numbers)) + offset, np.array(numbers), theme.faded(theme.colours.accent, 0.4)
            )
        for _, x, value in self._points():
            self.dot(painter, x, value.number, theme.faded(theme.colours.accent, 0.8), 4)
        ink = QColor(theme.colours.text)
        for place, mean in enumerate(self._means):
            self.line(painter, np.full(2, place + MEAN_OFFSET), np.array([mean.low, mean.high]), ink, 2)
            if mean.people:
                self.dot(painter, place + MEAN_OFFSET, mean.value, ink, 4)

    def _point_near(self, position: QPointF) -> tuple[str, Value] | None:
        distances = {
            (person, value): (self.place(x, value.number) - position).manhattanLength()
            for person, x, value in self._points()
        }
        near = [point for point, distance in distances.items() if distance <= _PICK_PIXELS]
        return min(near, key=distances.__getitem__, default=None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if found := self._point_near(event.position()):
            _, value = found
            if value.moment:
                self.moment_chosen.emit(value.moment)

    def tip_at(self, point: QPointF) -> str:
        if (found := self._point_near(point)) is None:
            return ""
        person, value = found
        return f"{person}: {number_text(value.number, value.unit)}"


class ComparisonView(QWidget):
    def __init__(self, measuring: Measuring) -> None:
        super().__init__()
        self.measuring = measuring
        self.measure = Choice(self._refresh)
        self.fact = Choice(self._refresh, "Sessions and groups are set in File > People and actions, or in a manifest.")
        self.within = Choice(self._refresh)
        self.first = Choice(self._refresh)
        self.second = Choice(self._refresh)
        self.pair_labels = [label("from", "muted"), label("to", "muted")]
        self.chart = PeopleChart()
        self.table = GridTable()
        for view in (self.chart, self.table):
            view.moment_chosen.connect(measuring.play)
        self.table.name_chosen.connect(self._filter_by)
        self._measure_name = ""
        # The recordings of the session or group that the comparison is narrowed to.
        self.narrowed = measuring.measurements
        self.chart_panel = Panel(measuring.session, "", self.chart, caption=self._caption, plot=self._plot)
        views = splitter(
            "measures-comparison", {self.chart_panel: 3, Panel(measuring.session, "People", self.table): 2}
        )
        from_label, to_label = self.pair_labels
        choices = self.measure, label("by", "muted"), self.fact, self.within, from_label, self.first, to_label
        self.setLayout(column(row(*choices, self.second, None), views, grow=views))
        when_shown(self, self._refresh, measuring.changed, measuring.action_changed)

    @property
    def compared(self) -> tuple[str, str] | None:
        """The two sessions, groups or results that are chosen."""
        first, second = self.first.currentText(), self.second.currentText()
        return (first, second) if first and second and first != second else None

    @property
    def exported(self) -> tuple[str, str] | None:
        """The two sessions or groups that are in view. Tables and reports are of one result."""
        return self.compared if self.isVisible() and self.measuring.before is None else None

    def _refresh(self) -> None:
        parts = self._parts()
        by_level = {level: points_by_measure(part, self.measuring.action) for level, part in parts.items()}
        measures = {in_words(measure): measure for points in by_level.values() for measure in points}
        self.measure.offer(list(measures), "share")
        self._measure_name = measure = measures.get(self.measure.currentText(), "")
        named = list(parts) if len(parts) > 1 else []
        self.first.offer(named)
        self.second.offer([level for level in named if level != self.first.currentText()])
        for part in (self.first, self.second, *self.pair_labels):
            part.setVisible(bool(named))

        order = [*(self.compared or ()), *parts]
        levels = {level: by_level[level][measure] for level in dict.fromkeys(order) if measure in by_level[level]}
        self.chart.show_levels(levels)
        self.table.show_grid(_people_grid(levels))
        self.chart_panel.title.setText(heading(measure, next(iter(levels.values()))) if levels else "")
        self.chart_panel.explain(self._finding(levels))

    def _parts(self) -> dict[str, Measurements]:
        """By the chosen fact. Sessions can be compared within one group, and groups within one session."""
        measurements = self.measuring.measurements
        if self.measuring.before:
            self.fact.offer([_BY_RESULT])
            self.within.hide()
            return self.measuring.sides
        levels = {fact: [level for level in measurements.split(fact) if level] for fact in ("session", "group")}
        self.fact.offer([*(fact for fact, found in levels.items() if len(found) > 1), _BY_PERSON])
        fact = self.fact.currentText()
        other = "group" if fact == "session" else "session"
        narrowings: dict[str, dict[str, str]] = {f"in all {other}s": {}}
        narrowings |= {f"in {level}": {other: level} for level in levels[other]}
        self.within.offer(list(narrowings))
        self.within.setVisible(len(levels[other]) > 1)
        self.narrowed = measurements = measurements.of(**narrowings[self.within.currentText()])
        if fact == _BY_PERSON:
            return {_EVERYONE: measurements}
        return {level: part for level, part in measurements.split(fact).items() if level}

    def _finding(self, levels: Mapping[str, Points]) -> str:
        if not levels:
            return "Nothing was measured."
        if self.compared is None or not levels.keys() >= set(self.compared):
            return "Each point is a person. Beside them is their mean, with its 95% interval."
        first, second = self.compared
        found = difference_between(levels[first], levels[second])
        unit = unit_of(levels[first])
        _, _, difference, _ = difference_cells(found, unit)
        amount = difference.text if unit == "count" else f"{difference.text} {unit_sign(unit)}".replace(" °", "°")
        if np.isnan(found.low):
            return f"{second} − {first}: {amount}. There are too few people for an interval."
        interval = difference.interval or "of no width"
        kind = "paired" if found.paired else "in two groups"
        return f"{second} − {first}: {amount}, 95% interval {interval}, over {found.people} people, {kind}."

    def _filter_by(self, name: str) -> None:
        if name in self.measuring.measurements.split("subject"):
            self.measuring.session.filter_person(name)

    def _caption(self) -> str:
        return f"{self.chart_panel.note.text()} {self.measuring.caption()}"

    def _plot(self) -> Plot | None:
        return people_plot(self.chart.levels, self._measure_name, self.measuring.action) if self.chart.levels else None


def _people_grid(levels: Mapping[str, Points]) -> Grid:
    people = list(person_offsets(levels))
    rows = [
        [
            Cell(person),
            *(mean_cell({person: points[person]} if person in points else None) for points in levels.values()),
        ]
        for person in people
    ]
    means = [[Cell("mean"), *map(mean_cell, levels.values())]] if len(people) > 1 else []
    return Grid(["person", *levels], means + rows)
