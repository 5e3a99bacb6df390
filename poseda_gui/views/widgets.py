"""Small parts that every page uses."""

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise

from PySide6.QtCore import QEvent, QLineF, QObject, QSize, Qt, Signal, SignalInstance
from PySide6.QtGui import QColor, QIcon, QPainter, QPaintEvent, QPen, QPixmap
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QDialog,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMessageBox,
    QPushButton,
    QSizePolicy,
    QSplitter,
    QStackedWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

Part = QWidget | QLayout | None
# The property in which a splitter keeps its first sizes.
SHARES = "shares"
_WIDEST_CHOICE = 300
# Strokes on a grid of 12 by 12.
_ICONS = {
    "enlarge": (((7, 1), (11, 1), (11, 5)), ((11, 1), (7, 5)), ((1, 7), (1, 11), (5, 11)), ((1, 11), (5, 7))),
    "shrink": (((7, 1), (7, 5), (11, 5)), ((11, 1), (7, 5)), ((1, 7), (5, 7), (5, 11)), ((1, 11), (5, 7))),
    "side bar": (((0, 1), (12, 1), (12, 11), (0, 11), (0, 1)), ((4, 1), (4, 11))),
    "close": (((2, 2), (10, 10)), ((10, 2), (2, 10))),
}


class _WhenShown(QObject):
    # An error of NumPy's that leaves an event filter makes PySide end the process. One in a slot is only reported.
    _shown = Signal()

    def __init__(self, widget: QWidget, refresh: Callable[[], object]) -> None:
        super().__init__(widget)
        self._widget = widget
        self._refresh = refresh
        self._is_stale = True
        self._shown.connect(self.ask)
        widget.installEventFilter(self)

    def ask(self) -> None:
        self._is_stale = not self._widget.isVisible()
        if not self._is_stale:
            self._refresh()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show and self._is_stale:
            self._shown.emit()
        return False


def when_shown(widget: QWidget, refresh: Callable[[], object], *signals: SignalInstance) -> None:
    """Call `refresh` on each signal while the widget is visible, and otherwise once when it is next shown."""
    watcher = _WhenShown(widget, refresh)
    for signal in signals:
        signal.connect(watcher.ask)


def label(text: str = "", kind: str = "", wrap: bool = False) -> QLabel:
    """Always plain text: names come from users' files."""
    widget = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    widget.setProperty("kind", kind)
    return widget


class ElidedLabel(QLabel):
    """One line that gives way, and so never widens the window. It keeps its end, where names differ."""

    def __init__(self, kind: str = "", cut: Qt.TextElideMode = Qt.TextElideMode.ElideMiddle) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self._cut = cut
        self.setProperty("kind", kind)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._text = ""

    def text(self) -> str:
        return self._text

    def setText(self, text: str) -> None:
        """Qt's own would lay out the whole page again."""
        if text != self._text:
            self._text = text
            self.setAccessibleName(text)
            self.update()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip:
            self.setToolTip(tip(self.text()))
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.drawText(
                self.rect(),
                self.alignment(),
                self.fontMetrics().elidedText(self.text(), self._cut, self.width()),
            )


def swatch(*colours: str, width: int = 12) -> QIcon:
    """The colours side by side."""
    picture = QPixmap(width, 12)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        for place, colour in enumerate(colours):
            painter.fillRect(place * width // len(colours), 0, width, 12, QColor(colour))
    icon = QIcon(picture)
    icon.addPixmap(picture, QIcon.Mode.Selected)
    return icon


def tip(text: str) -> str:
    """Tool tips are read as HTML."""
    return "<p>" + html.escape(text).replace("\n", "<br>") + "</p>" if text else ""


def button(text: str, clicked: Callable[[], object], help: str = "", primary: bool = False) -> QPushButton:
    widget = QPushButton(text)
    widget.setToolTip(tip(help))
    widget.setObjectName("primary" if primary else "")
    widget.clicked.connect(lambda: clicked())
    return widget


class IconButton(QToolButton):
    """A small drawing in the theme's colour, which needs no font or icon theme."""

    def __init__(self, shape: str, name: str, clicked: Callable[[], object]) -> None:
        super().__init__(autoRaise=True)
        self.setFixedSize(26, 26)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.clicked.connect(lambda: clicked())
        self.show_as(shape, name)

    def show_as(self, shape: str, name: str) -> None:
        self.shape = shape
        self.setAccessibleName(name)
        self.setToolTip(tip(name))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.translate(7, 7)
            painter.setPen(QPen(self.palette().placeholderText(), 1.4, c=Qt.PenCapStyle.RoundCap))
            for stroke in _ICONS[self.shape]:
                painter.drawLines([QLineF(*start, *end) for start, end in pairwise(stroke)])


def combo(items: Iterable[str], changed: Callable[[], object] | None = None, help: str = "") -> QComboBox:
    widget = QComboBox()
    widget.addItems(list(items))
    widget.setToolTip(tip(help))
    if changed:
        widget.currentIndexChanged.connect(lambda _: changed())
    return widget


class Choice(QComboBox):
    """A list whose items follow the data.

    Args:
        changed: Called when the user chooses an item.
        characters: Its width, where that must not follow the items. The list that opens is as wide as they need.

    Attributes:
        wanted: What the user chose. `offer` keeps it chosen whenever it is among the items.
    """

    about_to_open = Signal()

    def __init__(self, changed: Callable[[], object], help: str = "", characters: int = 0) -> None:
        super().__init__()
        self.wanted = ""
        self.setToolTip(tip(help))
        policies = QComboBox.SizeAdjustPolicy
        self.setSizeAdjustPolicy(
            policies.AdjustToMinimumContentsLengthWithIcon if characters else policies.AdjustToContents
        )
        self.setMinimumContentsLength(characters)
        self.setMaximumWidth(_WIDEST_CHOICE)
        self.activated.connect(self._remember)
        self.activated.connect(lambda _: changed())

    def _remember(self) -> None:
        self.wanted = self.currentText()

    def show_items(self, items: Sequence[str], chosen: str) -> None:
        if list(items) != [self.itemText(place) for place in range(self.count())]:
            self.clear()
            self.addItems(list(items))
        self.setCurrentText(chosen)

    def offer(self, items: Sequence[str], default: str = "") -> None:
        self.show_items(items, self.wanted if self.wanted in items else default)

    def showPopup(self) -> None:
        self.about_to_open.emit()
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 24)
        super().showPopup()


def set_shown(widget: QWidget, is_shown: bool) -> None:
    """Like `setVisible`, but asking again does not bring back what a panel that fills the window has hidden."""
    if widget.property("is shown") != is_shown:
        widget.setProperty("is shown", is_shown)
        widget.setVisible(is_shown)


def set_kind(widget: QLabel, kind: str) -> None:
    """Restyle a label that is already shown."""
    if widget.property("kind") != kind:
        widget.setProperty("kind", kind)
        widget.style().polish(widget)


def show_text(parent: QWidget, title: str, text: str, details: str = "") -> None:
    """Plain text in a box that blocks nothing."""
    box = QMessageBox(QMessageBox.Icon.NoIcon, title, text, QMessageBox.StandardButton.Close, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDetailedText(details)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def _fill(layout: QBoxLayout, parts: Iterable[Part], grow: Part) -> None:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(6)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part, int(part is grow))
        else:
            layout.addWidget(part, int(part is grow))


def row(*parts: Part, grow: Part = None) -> QHBoxLayout:
    """None stands for stretchable space."""
    _fill(layout := QHBoxLayout(), parts, grow)
    return layout


def column(*parts: Part, grow: Part = None) -> QVBoxLayout:
    _fill(layout := QVBoxLayout(), parts, grow)
    return layout


def form(fields: Mapping[str, QWidget]) -> QFormLayout:
    layout = QFormLayout()
    for title, field in fields.items():
        layout.addRow(title, field)
    return layout


def holder(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def card(layout: QLayout) -> QFrame:
    frame = QFrame()
    frame.setObjectName("card")
    layout.setContentsMargins(10, 8, 10, 8)
    frame.setLayout(layout)
    return frame


def splitter(name: str, parts: dict[QWidget, int], vertical: bool = False) -> QSplitter:
    """Parts with their shares of the room. The window remembers the sizes under `name`."""
    widget = QSplitter(
        Qt.Orientation.Vertical if vertical else Qt.Orientation.Horizontal, childrenCollapsible=False, handleWidth=8
    )
    widget.setObjectName(name)
    for part in parts:
        widget.addWidget(part)
    widget.setProperty(SHARES, [1000 * share for share in parts.values()])
    widget.setSizes(widget.property(SHARES))
    return widget


class Dialog(QDialog):
    """It is freed when it closes."""

    def __init__(self, title: str, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

    def lay_out(self, *parts: Part, grow: Part = None, default: QPushButton | None = None) -> None:
        """In a column. Enter presses the `default` button, and without one, none."""
        self.setLayout(layout := column(*parts, grow=grow))
        layout.setContentsMargins(12, 12, 12, 12)
        for control in self.findChildren(QPushButton):
            control.setAutoDefault(default is not None)
            control.setDefault(control is default)


class Placeholder(QStackedWidget):
    """Shows its content, or what to do to get some."""

    def __init__(self, content: QWidget, headline: str, advice: str, *buttons: QWidget) -> None:
        super().__init__()
        self.headline = label(headline, "headline", wrap=True)
        self.advice = label(advice, "muted", wrap=True)
        texts = [self.headline, self.advice]
        for text in texts:
            text.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.addWidget(card(column(None, *texts, row(None, *buttons, None), None)))
        self.addWidget(content)

    def show_content(self, shown: bool) -> None:
        self.setCurrentIndex(int(shown))
        self.updateGeometry()

    def minimumSizeHint(self) -> QSize:
        shown = self.currentWidget()
        return shown.minimumSizeHint() if shown else QSize()

    def hasHeightForWidth(self) -> bool:
        return False
