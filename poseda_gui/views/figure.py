"""Painted figures, and the titled card from which one is saved for a paper."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QScrollArea, QWidget

from poseda.figures import Plot
from poseda_gui.exporting.figures import SaveButton
from poseda_gui.session import Session
from poseda_gui.widgets import ElidedLabel, Part, column, row

# Each with the spaces or punctuation after it.
_WORDS = re.compile(r"[^\W_]+[\W_]*|[\W_]+")
_CUTS = (Qt.TextElideMode.ElideMiddle, Qt.TextElideMode.ElideLeft, Qt.TextElideMode.ElideRight)


class Canvas(QWidget):
    """A figure drawn with QPainter."""

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self.draw(painter)

    def draw(self, painter: QPainter) -> None:
        raise NotImplementedError


def write(
    painter: QPainter, box: QRectF, text: str, colour: str, align: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft
) -> None:
    """One line, centred vertically and shortened to fit."""
    painter.setPen(QColor(colour))
    shown = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, int(box.width()) + 1)
    painter.drawText(box, align | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip, shown)


def shortened(names: Sequence[str], metrics: QFontMetrics, width: float) -> list[str]:
    """Those too wide lose first the words that most of them share, and then the part where they differ least."""
    words = {name: _WORDS.findall(name) for name in names if metrics.horizontalAdvance(name) > width}
    counts = Counter(word for own in words.values() for word in set(own))
    shared = {word for word, count in counts.items() if count > max(1, 0.8 * len(words))}
    telling = {name: _without(own, shared) for name, own in words.items()}
    ways = [
        [metrics.elidedText(texts.get(name, name), cut, int(width)) for name in names]
        for texts in (telling, {})
        for cut in _CUTS
    ]
    return max(ways, key=lambda way: len(set(way)))


def _without(words: list[str], dropped: set[str]) -> str:
    """The last word stays."""
    kept = "".join("…" if word in dropped else word for word in words[:-1])
    return re.sub(r"[\W_]*…[\W_]*", "…", kept) + "".join(words[-1:])


def widest(texts: Sequence[str], metrics: QFontMetrics) -> int:
    return max(map(metrics.horizontalAdvance, texts), default=0) + 2


def set_text_size(target: QPainter | QWidget, pixels: float) -> None:
    font = target.font()
    font.setPixelSize(max(6, round(pixels)))
    target.setFont(font)


def scrolled(figure: QWidget) -> QScrollArea:
    """For a figure whose least height grows with its rows."""
    area = QScrollArea(widgetResizable=True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(figure)
    area.setMinimumSize(figure.minimumWidth() + 20, 80)
    for part in (figure, area.viewport()):
        part.setAutoFillBackground(False)
    area.setStyleSheet("QScrollArea { background: transparent }")
    return area


class FigureCard(QFrame):
    """`plot` gives what is saved; by default, the figure's own `paper_plot`. `caption` is by default the open run's."""

    def __init__(
        self,
        session: Session,
        title: str,
        figure: QWidget,
        *controls: Part,
        caption: Callable[[], str] | None = None,
        plot: Callable[[], Plot | None] | None = None,
    ) -> None:
        super().__init__()
        self.setObjectName("card")
        self.figure, self.title = figure, ElidedLabel("title")
        self.title.setText(title)
        content = figure.widget() if isinstance(figure, QScrollArea) else figure
        plot = plot or getattr(content, "paper_plot", None)
        self.saver = SaveButton(session, plot or (lambda: None), caption)
        header = row(self.title, *controls, self.saver, grow=self.title)
        self.setLayout(layout := column(header, figure, grow=figure))
        layout.setContentsMargins(10, 6, 8, 8)
        self.saver.setVisible(plot is not None)
