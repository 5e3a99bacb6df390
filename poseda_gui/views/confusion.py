"""A confusion matrix whose cells select their windows."""

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPen
from PySide6.QtWidgets import QToolTip

from poseda.analysis.metrics import class_scores, confusion_matrix
from poseda.figures import Plot
from poseda.figures.by_class import Side
from poseda.figures.classes import confusion_plot
from poseda.runs.summary import SOURCE_ONLY
from poseda_gui import theme
from poseda_gui.session import Session
from poseda_gui.views.figure import Canvas, set_text_size, shortened, widest, write
from poseda_gui.widgets import tip

_RIGHT, _CENTRE = Qt.AlignmentFlag.AlignRight, Qt.AlignmentFlag.AlignHCenter
_RECALL_WIDTH, _NUMBER_WIDTH, _LEAST_ROW = 42, 18, 12
# Columns are headed by their names, aslant, if those are few and short; else by their rows' numbers.
_NAMED_HEADER, _NUMBERED_HEADER, _LONGEST_HEADING, _MOST_HEADINGS = 64, 18, 84, 15


class ConfusionView(Canvas):
    """Rows are true actions. With `difference`, cells show the result's shares less the source-only model's."""

    def __init__(self, session: Session, difference: bool = False) -> None:
        super().__init__()
        self.session, self.difference, self.in_counts = session, difference, False
        # Under the user's names, and those that the user merged as one.
        self.classes: list[str] = []
        self._places = np.zeros(0, int)
        self.counts = self.baseline_counts = np.zeros((0, 0), int)
        self.chosen: tuple[int, int] | None = None
        self._name_width, self._numbered = 0, False
        set_text_size(self, 11)
        self.setMinimumSize(260, 120)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        session.run_changed.connect(self._refresh)
        session.actions_changed.connect(self._refresh)
        session.selection_changed.connect(self._unchoose)

    def show_counts(self, in_counts: bool) -> None:
        self.in_counts = in_counts
        self.update()

    def paper_plot(self) -> Plot | None:
        before = self.baseline_counts if self.difference else None
        return confusion_plot(self.counts, self.classes, before, self.in_counts) if self.classes else None

    def _refresh(self) -> None:
        run, self.classes = self.session.run, []
        if run and Side(run, self.session.result).is_scored:
            names = [self.session.styles.name(action) for action in run.summary.classes]
            self.classes = list(dict.fromkeys(names))
            self._places = np.array([self.classes.index(name) for name in names])
            self.counts, self.baseline_counts = (
                confusion_matrix(*self._scored(result), len(self.classes))
                for result in (self.session.result, SOURCE_ONLY)
            )
        self._name_width = widest(self.classes, self.fontMetrics())
        self._numbered = self._name_width > _LONGEST_HEADING or len(self.classes) > _MOST_HEADINGS
        self.setMinimumHeight(self._header_height + _LEAST_ROW * (len(self.classes) + 1))
        self.update()

    def _scored(self, result: str) -> tuple[np.ndarray, np.ndarray]:
        """The row and the column of each scored window."""
        assert self.session.run is not None
        table = self.session.run.windows
        return self._places[table.label[table.scored]], self._places[table.predicted(result)[table.scored]]

    def _unchoose(self) -> None:
        self.chosen = None
        self.update()

    @property
    def _header_height(self) -> int:
        return _NUMBERED_HEADER if self._numbered else _NAMED_HEADER

    def cell_box(self, true: int, predicted: int) -> QRectF:
        left, count = min(max(self._name_width + 12 + _NUMBER_WIDTH, 112), 0.34 * self.width()), len(self.classes)
        width = (self.width() - left - _RECALL_WIDTH) / count
        height = (self.height() - self._header_height) / (count + (0 if self.difference else 1))
        return QRectF(left + predicted * width, self._header_height + true * height, width, height)

    def _cell_at(self, point: QPointF) -> tuple[int, int] | None:
        """A row's name counts as column -1."""
        if not self.classes:
            return None
        first = self.cell_box(0, 0)
        true, predicted = int((point.y() - first.y()) // first.height()), int((point.x() - first.x()) // first.width())
        return (true, max(predicted, -1)) if 0 <= true < len(self.classes) and predicted < len(self.classes) else None

    def draw(self, painter: QPainter) -> None:
        if not self.classes:
            return
        colours, first, last = theme.colours, self.cell_box(0, 0), len(self.classes) - 1
        set_text_size(painter, min(11, first.height() - 2))
        self._draw_names(painter)
        values = self.counts - self.baseline_counts if self.difference else self.counts
        shares = values / self.counts.sum(axis=1, keepdims=True).clip(1)
        strength = np.abs(shares) / (max(np.abs(shares).max(), 0.1) if self.difference else 1)
        set_text_size(painter, min(11, first.height() - 2, first.width() / 1.8))
        painter.fillRect(first.united(self.cell_box(last, last)), theme.faded(colours.window, 0.6))
        for true, predicted in np.argwhere(values).tolist():
            colour, box = colours.accent, self.cell_box(true, predicted)
            if self.difference:
                colour = colours.good if (values[true, predicted] > 0) == (true == predicted) else colours.bad
            painter.fillRect(box.adjusted(0.5, 0.5, -0.5, -0.5), theme.faded(colour, strength[true, predicted] ** 0.6))
            number = int(values[true, predicted]) if self.in_counts else round(100 * shares[true, predicted])
            text = f"{number:+d}" if self.difference else str(number)
            if number and painter.fontMetrics().horizontalAdvance(text) <= box.width() + 1:
                ink = colours.card if strength[true, predicted] > 0.55 else colours.text
                write(painter, box.adjusted(-6, 0, 6, 0), text, ink, _CENTRE)
        if not self.difference:
            self._draw_scores(painter)
        elif not values.any():
            set_text_size(painter, 12)
            write(painter, first.united(self.cell_box(min(2, last), last)), "No change", colours.muted, _CENTRE)
        if self.chosen:
            painter.setPen(QPen(QColor(colours.text), 2))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(self.cell_box(*self.chosen))

    def _draw_names(self, painter: QPainter) -> None:
        colours, first, top = theme.colours, self.cell_box(0, 0), self._header_height
        write(painter, QRectF(0, top - 16, first.x() - 4, 14), "true ↓  predicted →", colours.muted, _RIGHT)
        room = first.x() - 9 - (_NUMBER_WIDTH if self._numbered else 0)
        # In narrow columns, there is room for only every other number.
        stride = 1 + int(painter.fontMetrics().horizontalAdvance(f"{len(self.classes)}") // (first.width() - 2))
        for index, name in enumerate(shortened(self.classes, painter.fontMetrics(), room)):
            box, colour = self.cell_box(index, index), self.session.styles.colour(self.classes[index])
            write(painter, QRectF(0, box.y(), room, box.height()), name, colours.text, _RIGHT)
            painter.fillRect(QRectF(first.x() - 5, box.y() + 1, 3, box.height() - 2), QColor(colour))
            if self._numbered:
                write(
                    painter, QRectF(room, box.y(), _NUMBER_WIDTH, box.height()), f"{index + 1}", colours.muted, _RIGHT
                )
                if index % stride == 0:
                    heading = QRectF(box.x() - 8, top - 16, box.width() + 16, 14)
                    write(painter, heading, f"{index + 1}", colours.muted, _CENTRE)
                continue
            painter.save()
            painter.translate(box.center().x(), top - 4)
            painter.rotate(-40)
            length = min(_LONGEST_HEADING, 1.3 * (self.width() - box.center().x()))
            write(painter, QRectF(0, -7, length, 14), self.classes[index], colours.text)
            painter.restore()

    def _draw_scores(self, painter: QPainter) -> None:
        scores, count, muted = class_scores(self.counts), len(self.classes), theme.colours.muted
        corner = self.cell_box(count, count)
        for index, precision in enumerate(scores.precision):
            write(painter, self.cell_box(count, index).adjusted(-6, 0, 6, 0), _percent(precision), muted, _CENTRE)
        set_text_size(painter, min(11, corner.height() - 2))
        for index, recall in enumerate([*map(_percent, scores.recall), "↑recall"]):
            beside = QRectF(corner.x(), self.cell_box(index, count).y(), _RECALL_WIDTH, corner.height())
            write(painter, beside, recall, muted, _CENTRE)
        name = QRectF(0, corner.y(), self.cell_box(0, 0).x() - 9, corner.height())
        write(painter, name, "precision %", muted, _RIGHT)

    def _describe(self, cell: tuple[int, int]) -> str:
        return f"{self.classes[cell[0]]} predicted as {self.classes[cell[1]]}"

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.session.run is None or (cell := self._cell_at(event.position())) is None or cell[1] < 0:
            return
        true, predicted = self._scored(self.session.result)
        inside, title = predicted == cell[1], self._describe(cell)
        if self.difference:
            inside = inside != (self._scored(SOURCE_ONLY)[1] == cell[1])
            title += " by only one of the models"
        self.session.select(self.session.run.windows.scored[inside & (true == cell[0])], title)
        self.chosen = cell

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (cell := self._cell_at(QPointF(event.pos()))):
            counts = f"{self.counts[cell]} of {self.counts[cell[0]].sum()} (source only: {self.baseline_counts[cell]})"
            text = self.classes[cell[0]] if cell[1] < 0 else f"{self._describe(cell)}\n{counts}"
            QToolTip.showText(event.globalPos(), tip(text), self)
            return True
        return super().event(event)


def _percent(share: float) -> str:
    return "–" if np.isnan(share) else f"{100 * share:.0f}"
