"""A confusion matrix whose cells select their windows."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from poseda.analysis import class_scores
from poseda.figures import Plot, confusion_plot
from poseda_gui import theme
from poseda_gui.state.session import Session
from poseda_gui.state.verdicts import Verdicts
from poseda_gui.views.figure import set_text_size, write
from poseda_gui.views.matrix import CENTRE, NAME, Matrix

SHOWINGS = AFTER, BEFORE, CHANGE = ("after", "before", "change")
# The change in a share that is drawn at full strength, unless a larger one is in view.
_STRONG_CHANGE = 0.1


class ConfusionView(Matrix):
    """Rows are true actions. It shows one of the session's two results, or the change from one to the other."""

    def __init__(self, session: Session) -> None:
        super().__init__(("true", "predicted"), ("recall", "precision"))
        self.session = session
        self.showing = AFTER
        self.in_counts = False
        self.after = np.zeros((0, 0), int)
        self.before = np.zeros((0, 0), int)
        self.chosen: tuple[int, int] | None = None
        session.selection_changed.connect(self._unchoose)
        session.filter_changed.connect(self.update)

    @property
    def counts(self) -> np.ndarray:
        return self.before if self.showing == BEFORE else self.after

    def refresh(self, showing: str, in_counts: bool) -> None:
        self.showing = showing
        self.in_counts = in_counts
        session = self.session
        names = []
        if session.before and session.after:
            before, after = session.verdicts(session.before), session.verdicts(session.after)
            names = list(dict.fromkeys([*after.actions, *before.actions]))
            both = before.confusion(names) + after.confusion(names)
            names = [name for place, name in enumerate(names) if both[place].any() or both[:, place].any()]
            self.before = before.confusion(names)
            self.after = after.confusion(names)
        self.show_names(names)

    def paper_plot(self) -> Plot | None:
        if not self.names:
            return None
        plot = confusion_plot(self.counts, self.names, self.before if self.showing == CHANGE else None, self.in_counts)
        judged = "the timeline" if self.session.by_timeline else "windows"
        if self.showing == CHANGE:
            return plot._replace(title=f"Change in confusion of {judged}, from {self.session.before_name}")
        return plot._replace(title=f"Confusion of {judged}")

    def name_colour(self, index: int, is_row: bool) -> str:
        is_hidden = is_row and not self.session.shows_scores_of(self.names[index])
        return theme.washed_out(theme.colours.text) if is_hidden else theme.colours.text

    def draw_cells(self, painter: QPainter) -> None:
        colours = theme.colours
        is_change = self.showing == CHANGE
        shares = _shares(self.counts)
        counts = self.counts
        if is_change:
            shares = shares - _shares(self.before)
            counts = counts - self.before
        strength = (np.abs(shares) / (max(np.abs(shares).max(), _STRONG_CHANGE) if is_change else 1)) ** 0.6
        numbers = counts if self.in_counts else np.round(100 * shares).astype(int)
        for true, predicted, box in self.cells_in_view():
            if not shares[true, predicted]:
                continue
            colour = colours.accent
            number = numbers[true, predicted]
            if is_change:
                colour = colours.good if (shares[true, predicted] > 0) == (true == predicted) else colours.bad
            painter.setOpacity(1 if self.session.shows_scores_of(self.names[true]) else theme.DIMMED)
            text = f"{number:+d}" if is_change else str(number)
            if painter.fontMetrics().horizontalAdvance(text) > box.width():
                # The colour still tells a gain from a loss.
                text = str(abs(number))
            self.fill_cell(painter, box, colour, strength[true, predicted], text if number else "")
        painter.setOpacity(1)
        self._draw_scores(painter)
        if self.chosen:
            painter.setPen(QPen(QColor(colours.text), 2))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(self.cell_box(*self.chosen))

    def _draw_scores(self, painter: QPainter) -> None:
        scores = class_scores(self.counts)
        earlier = class_scores(self.before)
        count = len(self.names)
        set_text_size(painter, self.name_pixels)
        for index, action in enumerate(self.names):
            self._draw_score(painter, self.cell_box(index, count), scores.recall[index], earlier.recall[index])
            self._draw_score(
                painter, self.cell_box(index, count + 1), scores.precision[index], earlier.precision[index]
            )
            first = self.cell_box(index, 0)
            swatch = QRectF(first.x() - 5, first.y() + 1, 3, first.height() - 2)
            painter.fillRect(swatch, QColor(self.session.shade(action)))

    def _draw_score(self, painter: QPainter, box: QRectF, score: float, earlier: float) -> None:
        value = score - earlier if self.showing == CHANGE else score
        if np.isnan(value):
            write(painter, box, "–", theme.colours.muted, CENTRE)
        elif self.showing == CHANGE:
            points = round(100 * value)
            write(painter, box, f"{points:+d}" if points else "0", theme.change_colour(points), CENTRE)
        else:
            write(painter, box, f"{100 * value:.0f}", theme.colours.muted, CENTRE)

    def describe(self, row: int, column: int) -> str:
        lines = [f"{self.names[row]} predicted as {self.names[column]}"]
        for result, counts in ((self.session.before_name, self.before), (self.session.result, self.after)):
            lines.append(f"{result}: {counts[row, column]} of {counts[row].sum()}")
        return "\n".join(lines)

    def clicked(self, row: int, column: int) -> None:
        session = self.session
        if NAME in (row, column):
            session.filter_action(self.names[max(row, column)])
            return
        assert session.before is not None and session.after is not None
        title = f"{self.names[row]} predicted as {self.names[column]}"
        rows = self._rows_in(session.verdicts(session.after), row, column)
        if self.showing != AFTER:
            earlier = self._rows_in(session.verdicts(session.before), row, column)
            earlier = np.flatnonzero(np.isin(session.rows_before, earlier))
            if self.showing == BEFORE:
                rows = earlier
                title = f"{title} before"
            else:
                rows = np.setxor1d(rows, earlier)
                title = f"{title} by only one result"
        session.select(rows, title)
        self.chosen = row, column

    def _rows_in(self, verdicts: Verdicts, row: int, column: int) -> np.ndarray:
        names = np.array([*verdicts.actions, ""])
        true, predicted = names[verdicts.true[verdicts.scored]], names[verdicts.predicted[verdicts.scored]]
        return verdicts.scored[(true == self.names[row]) & (predicted == self.names[column])]

    def _unchoose(self) -> None:
        self.chosen = None
        self.update()


def _shares(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(axis=1, keepdims=True).clip(1)
