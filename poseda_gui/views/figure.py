"""Painted figures, and the panel that holds a view."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from PySide6.QtCore import QByteArray, QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetrics, QHelpEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QScrollArea, QSplitter, QSplitterHandle, QToolTip, QWidget

from poseda.figures import Plot
from poseda_gui.state.session import Session
from poseda_gui.views.saving import SaveButton
from poseda_gui.views.widgets import IconButton, Part, column, label, row, tip

# The name of the widget that a panel can fill.
WORKSPACE = "workspace"
_ENLARGE = "Fill the window"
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

    def tip_at(self, point: QPointF) -> str:
        """The tool tip, as plain text."""
        return ""

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (text := self.tip_at(QPointF(event.pos()))):
            QToolTip.showText(event.globalPos(), tip(text), self)
            return True
        return super().event(event)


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
    counts = Counter(word for parts in words.values() for word in set(parts))
    shared = {word for word, count in counts.items() if count > max(1, 0.8 * len(words))}
    telling = {name: _without(parts, shared) for name, parts in words.items()}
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


def scrolled(figure: QWidget, least_width: int = 0) -> QScrollArea:
    """For a figure whose least size grows with its rows."""
    area = QScrollArea(widgetResizable=True)
    area.setWidget(figure)
    area.setMinimumSize(least_width or figure.minimumWidth() + 20, 80)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    for part in (figure, area.viewport()):
        part.setAutoFillBackground(False)
    return area


class Panel(QFrame):
    """A titled view that can fill the window and come back, and from which a figure is saved for a paper.

    Args:
        figure: The view.
        controls: They stand beside the title.
        caption: Gives the saved figure's caption; by default, the open run's conditions.
        plot: Gives what is saved; by default, the view's `paper_plot`. Without either there is no Save button.
    """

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
        self.figure = figure
        self.title = label(title, "title", wrap=True)
        self.note = label(kind="note", wrap=True)
        content = figure.widget() if isinstance(figure, QScrollArea) else figure
        plot = plot or getattr(content, "paper_plot", None)
        self.saver = SaveButton(session, plot or (lambda: None), caption)
        self.enlarger = IconButton("enlarge", _ENLARGE, self.toggle_filling)
        self.is_filling = False
        self._covered: list[QWidget] = []
        self._dividers: dict[QSplitter, QByteArray] = {}
        header = row(self.title, *controls, self.saver, self.enlarger, grow=self.title)
        self.setLayout(layout := column(header, self.note, figure, grow=figure))
        layout.setContentsMargins(10, 6, 8, 8)
        layout.setSpacing(4)
        self.saver.setVisible(plot is not None)
        self.note.hide()

    def explain(self, text: str) -> None:
        """Say under the title what the view shows."""
        self.note.setText(text)
        self.note.setVisible(bool(text))

    def toggle_filling(self) -> None:
        if self.is_filling:
            self.come_back()
        else:
            self.fill_window()

    def fill_window(self) -> None:
        """Hide everything beside the panel. It keeps its parents, so its page's keys still work."""
        part: QWidget = self
        while part.objectName() != WORKSPACE and (parent := part.parentWidget()):
            if isinstance(parent, QSplitter):
                self._dividers[parent] = parent.saveState()
            for other in parent.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly):
                if other is not part and other.isVisible() and not isinstance(other, QSplitterHandle):
                    self._covered.append(other)
            part = parent
        for other in self._covered:
            other.hide()
        self.is_filling = True
        self.enlarger.show_as("shrink", "Come back (Esc)")

    def come_back(self) -> None:
        for other in self._covered:
            other.show()
        for divider, state in self._dividers.items():
            divider.restoreState(state)
        self._covered = []
        self._dividers = {}
        self.is_filling = False
        self.enlarger.show_as("enlarge", _ENLARGE)
