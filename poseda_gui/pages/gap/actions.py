"""Action by action: the target's distance from the sources, and a score, each from one result to the other."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen

from poseda.analysis import action_distances
from poseda.core import OTHER
from poseda.figures import (
    TIME_SHARE,
    TIMELINE_RECALL,
    WINDOW_PRECISION,
    WINDOW_RECALL,
    Pair,
    Plot,
    Side,
    action_gap_plot,
    compare,
    comparison_plot,
    measures_for,
)
from poseda.runs import Role
from poseda_gui import theme
from poseda_gui.state.session import Session
from poseda_gui.views.figure import Canvas, Panel, scrolled, set_text_size, shortened, widest, write
from poseda_gui.views.saving import pair_caption
from poseda_gui.views.widgets import Choice, when_shown

_SHORT_NAMES = {TIMELINE_RECALL: "recall", WINDOW_RECALL: "recall", WINDOW_PRECISION: "precision", TIME_SHARE: "share"}
_HEADER = 20
_LEAST_ROW = 17
_TALLEST_ROW = 52
_NUMBERS_WIDTH = 58
_LEAST_TRACK = 36
# Smaller changes are drawn grey, as neither gain nor loss.
_NOTICEABLE = 0.05
_DISTANCE_HELP = (
    "Distance needs no labels. At 0 the target's windows lie on the sources' of this action; "
    "at 1 even the best of them are as near to another action."
)


class ActionGap(NamedTuple):
    action: str
    distance: Pair
    score: Pair


def distances_of(side: Side, name_of: Callable[[str], str] = str) -> dict[str, float]:
    """Empty for a run without source windows."""
    table = side.run.windows
    embeddings = side.run.windows.embeddings[side.result]
    sources = np.flatnonzero((table.role == Role.SOURCE) & (table.label >= 0))
    actions = np.array([name_of(action) for action in side.run.summary.classes])[table.label[sources]]
    return action_distances(embeddings[sources], actions.tolist(), embeddings[table.role == Role.SCORED])


def gaps_of(before: Side, after: Side, measure: str, name_of: Callable[[str], str]) -> list[ActionGap]:
    """The farthest before comes first."""
    first, second = (distances_of(side, name_of) for side in (before, after))
    scores = {pair.action: pair for pair in compare(before, after, measure, name_of)}
    gaps = [
        ActionGap(name, Pair(name, first.get(name), second.get(name)), scores.get(name, Pair(name, None, None)))
        for name in dict.fromkeys([*scores, *second])
        # Idle time is no one action, and many people have none.
        if name != OTHER or name in scores
    ]
    return sorted(gaps, key=lambda gap: -(gap.distance.first or gap.distance.second or 0))


class ActionRows(Canvas):
    """A ring marks the value before, and a dot the value after."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.gaps: list[ActionGap] = []
        self.measure = ""
        set_text_size(self, 11)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setMinimumWidth(2 * (_NUMBERS_WIDTH + _LEAST_TRACK) + 90)
        session.filter_changed.connect(self.update)

    def show_gaps(self, gaps: list[ActionGap], measure: str) -> None:
        self.gaps = gaps
        self.measure = measure
        self.setMinimumHeight(_HEADER + _LEAST_ROW * len(gaps))
        self.update()

    def paper_plot(self) -> Plot | None:
        if not self.gaps:
            return None
        scores = [gap.score for gap in self.gaps]
        distances = [gap.distance for gap in self.gaps]
        results = self.session.before_name, self.session.result
        if all(distance.second is None for distance in distances):
            return comparison_plot(scores, self.measure, *results)
        return action_gap_plot(distances, scores, self.measure, *results)

    def row_box(self, place: int) -> QRectF:
        height = min(_TALLEST_ROW, (self.height() - _HEADER) / len(self.gaps))
        return QRectF(0, _HEADER + place * height, self.width(), height)

    def _gap_at(self, point: QPointF) -> ActionGap | None:
        return next((gap for place, gap in enumerate(self.gaps) if self.row_box(place).contains(point)), None)

    def draw(self, painter: QPainter) -> None:
        if not self.gaps:
            return
        colours = theme.colours
        names = [gap.action for gap in self.gaps]
        room = min(widest(names, painter.fontMetrics()), self.width() - 2 * (_NUMBERS_WIDTH + _LEAST_TRACK) - 16)
        left = room + 16
        width = (self.width() - left) / 2
        write(painter, QRectF(left, 0, width, _HEADER), "distance", colours.muted)
        write(painter, QRectF(left + width + 8, 0, width, _HEADER), f"{_SHORT_NAMES[self.measure]}, %", colours.muted)
        distances = [value for gap in self.gaps for value in (gap.distance.first, gap.distance.second) if value]
        scores = [value for gap in self.gaps for value in (gap.score.first, gap.score.second) if value]
        # More of an action's time is neither better nor worse.
        better, top = (0, max(scores, default=1)) if self.measure == TIME_SHARE else (1, 1.0)
        for place, name in enumerate(shortened(names, painter.fontMetrics(), room)):
            gap = self.gaps[place]
            box = self.row_box(place)
            painter.setOpacity(1 if self.session.shows_scores_of(gap.action) else theme.DIMMED)
            swatch = QRectF(0, box.center().y() - 5, 3, 10)
            painter.fillRect(swatch, QColor(self.session.styles.colour(gap.action)))
            write(painter, QRectF(7, box.y(), room, box.height()), name, colours.text)
            cell = QRectF(left, box.y(), width - 8, box.height())
            _draw_change(painter, cell, gap.distance, max([1.0, *distances]), -1, _as_distance)
            _draw_change(painter, cell.translated(width + 8, 0), gap.score, top, better, _as_percent)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if gap := self._gap_at(event.position()):
            self.session.filter_action(gap.action)

    def tip_at(self, point: QPointF) -> str:
        gap = self._gap_at(point)
        return f"{gap.action}\n{self.measure}: {gap.score}\n{_DISTANCE_HELP}" if gap else ""


def _as_distance(value: float) -> str:
    return f"{value:.2f}".removeprefix("0")[:3]


def _as_percent(value: float) -> str:
    return f"{100 * value:.0f}"


def _draw_change(
    painter: QPainter, cell: QRectF, pair: Pair, top: float, better: int, in_words: Callable[[float], str]
) -> None:
    """The track runs from 0 to `top`. `better` is the sign of a gain."""
    if pair.first is None and pair.second is None:
        return
    colours = theme.colours
    y = cell.center().y()
    change = pair.change or 0
    start = cell.x() + 4
    length = cell.width() - _NUMBERS_WIDTH - 8
    colour = theme.change_colour(better * change if abs(change) >= _NOTICEABLE else 0) if better else colours.accent
    painter.setPen(QPen(QColor(colours.line), 1))
    painter.drawLine(QLineF(start, y, start + length, y))
    before, after = (None if value is None else QPointF(start + length * value / top, y) for value in pair[1:])
    if before is not None and after is not None:
        painter.setPen(QPen(QColor(colour), 3))
        painter.drawLine(before, after)
    if before is not None:
        painter.setPen(QPen(QColor(colours.muted), 1.2))
        painter.setBrush(QColor(colours.card))
        painter.drawEllipse(before, 3.2, 3.2)
    if after is not None:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colour))
        painter.drawEllipse(after, 4, 4)
    text = "→".join("–" if value is None else in_words(value) for value in pair[1:])
    numbers = QRectF(cell.right() - _NUMBERS_WIDTH, cell.y(), _NUMBERS_WIDTH, cell.height())
    write(painter, numbers, text, colour, Qt.AlignmentFlag.AlignRight)


class ActionsPanel(Panel):
    measured = Signal()

    def __init__(self, session: Session) -> None:
        self.session = session
        self.rows = ActionRows(session)
        self.measure = Choice(self._measure, "What stands beside the distance")
        super().__init__(session, "By action", scrolled(self.rows), self.measure, caption=lambda: pair_caption(session))
        when_shown(self, self._measure, session.pair_changed, session.actions_changed)

    @property
    def farthest(self) -> str:
        """The action in which the target differs most; empty until that is known."""
        return next((gap.action for gap in self.rows.gaps if gap.action != OTHER), "")

    def _measure(self) -> None:
        session = self.session
        before = self.session.before
        after = self.session.after
        session.jobs.cancel("action gap")
        if before is None or after is None:
            self._show([], "")
            return
        unwanted = (WINDOW_RECALL, WINDOW_PRECISION) if session.by_timeline else (TIMELINE_RECALL,)
        measures = {
            _SHORT_NAMES[measure]: measure for measure in measures_for(before, after) if measure not in unwanted
        }
        self.measure.offer(list(measures))
        measure = measures[self.measure.currentText()]
        name_of = session.styles.catalogue.name_of
        session.jobs.start(
            "action gap", lambda job: gaps_of(before, after, measure, name_of), lambda gaps: self._show(gaps, measure)
        )

    def _show(self, gaps: list[ActionGap], measure: str) -> None:
        self.rows.show_gaps(gaps, measure)
        if any(gap.distance.second is not None for gap in gaps):
            content = f"Distance from the sources, which needs no labels, and {measure}."
        else:
            content = f"{measure.capitalize()}. Without source windows there is no distance."
        self.explain(f"{content} ○\u00a0before, ●\u00a0after; green is a gain.")
        self.measured.emit()
