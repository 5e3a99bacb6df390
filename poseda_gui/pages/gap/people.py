"""People by people: how far apart they move. A click sets the sources and the target."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPen

from poseda.analysis import PeopleGap, people_gap
from poseda.figures import Plot, people_gap_plot
from poseda_gui import theme
from poseda_gui.state.session import Session, is_adding
from poseda_gui.state.split import Split
from poseda_gui.views.figure import Panel, scrolled, set_text_size, write
from poseda_gui.views.matrix import CENTRE, NAME, Matrix
from poseda_gui.views.widgets import when_shown

_NOTE = "Bluer is farther. Click to choose target and sources."
_MEANING = "The mean distance from a second of the target's motion to the most similar second of the source's."
_NUMBERED_CELL = 20


class PeopleMatrix(Matrix):
    """Rows are targets. The margin has each one's distance from all the ticked sources together."""

    def __init__(self, split: Split) -> None:
        super().__init__(("target", "source"), ["all sources"])
        self.split = split
        self.gap: PeopleGap | None = None
        self.distances = np.zeros((0, 0))
        self._from_sources: list[float | None] = []
        when_shown(self, self._follow_split, split.changed)
        split.session.filter_changed.connect(self.update)

    def show_gap(self, gap: PeopleGap | None) -> None:
        self.gap = gap
        self.distances = gap.distances if gap else np.zeros((0, 0))
        self.show_names(gap.people if gap else ())
        self._follow_split()

    def paper_plot(self) -> Plot | None:
        return people_gap_plot(self.gap) if self.gap else None

    def _follow_split(self) -> None:
        sources = self.split.sources
        self._from_sources = [self.gap.distance(person, sources) for person in self.names] if self.gap else []
        self.update()

    def name_colour(self, index: int, is_row: bool) -> str:
        if is_row:
            return theme.colours.target if self.names[index] == self.split.target else theme.colours.text
        return theme.colours.text if self.names[index] in self.split.sources else theme.colours.muted

    def draw_cells(self, painter: QPainter) -> None:
        colours = theme.colours
        count = len(self.names)
        shows = self.split.session.filter.shows_person
        between = self.distances[~np.eye(count, dtype=bool)]
        strength = 0.06 + 0.84 * (self.distances - between.min()) / (np.ptp(between) + 1e-9)
        set_text_size(painter, min(12, self.cell_box(0, 0).height() - 2, self.cell_box(0, 0).width() / 2))
        for target, source, box in self.cells_in_view():
            if target != source:
                is_shown = shows(self.names[target]) or shows(self.names[source])
                painter.setOpacity(1 if is_shown else theme.DIMMED)
                text = _short(self.distances[target, source]) if box.width() >= _NUMBERED_CELL else ""
                self.fill_cell(painter, box, colours.accent, strength[target, source], text)
        painter.setOpacity(1)
        set_text_size(painter, self.name_pixels)
        for place, distance in enumerate(self._from_sources):
            text = "–" if distance is None else _short(distance)
            write(painter, self.cell_box(place, count), text, self.name_colour(place, True), CENTRE)
        if self.split.target in self.names:
            painter.setPen(QPen(QColor(colours.target), 2))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            for person in set(self.split.sources) & set(self.names):
                box = self.cell_box(self.names.index(self.split.target), self.names.index(person))
                painter.drawRect(box.adjusted(1, 1, -1, -1))

    def describe(self, row: int, column: int) -> str:
        target = self.names[row]
        source = self.names[column]
        return (
            f"A second of {target}'s motion is {self.distances[row, column]:.2f} from the most similar of {source}'s.\n"
            f"Click to adapt from {source} to {target}. With Ctrl, {source} is added to the sources."
        )

    def clicked(self, row: int, column: int) -> None:
        split = self.split
        if column in (NAME, row):
            split.choose(self.names[row], ())
            split.session.show_person(self.names[row])
        elif row == NAME or is_adding():
            split.choose(split.target if row == NAME else self.names[row])
            split.tick(self.names[column], self.names[column] not in split.sources)
        else:
            split.choose(self.names[row], (self.names[column],))


def _short(distance: float) -> str:
    return f"{distance:.2f}".removeprefix("0")


class PeoplePanel(Panel):
    def __init__(self, session: Session, split: Split) -> None:
        self.session = session
        self.matrix = PeopleMatrix(split)
        super().__init__(session, "Who differs", scrolled(self.matrix), caption=self._caption)
        when_shown(self, self._measure, session.dataset_changed)

    def _caption(self) -> str:
        assert self.session.lab is not None
        return f"{_MEANING} Recordings: {self.session.lab.title}."

    def _measure(self) -> None:
        self.session.jobs.cancel("people gap")
        self.matrix.show_gap(None)
        if (lab := self.session.lab) is None:
            self.explain("Open the run's data to compare its people.")
            return
        self.explain("Comparing the people…")
        self.session.jobs.start(
            "people gap", lambda job: people_gap(lab.recordings, job.check), self._show, self.explain
        )

    def _show(self, gap: PeopleGap) -> None:
        if len(gap.people) < 2:
            self.explain("It takes two people to compare.")
        else:
            self.explain(_NOTE)
            self.matrix.show_gap(gap)
