"""Light and dark colours."""

from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication, QWidget


@dataclass(frozen=True)
class Colours:
    window: str
    card: str
    line: str
    text: str
    muted: str
    accent: str
    good: str
    bad: str
    source: str
    target: str
    left: str = "#3d8bfd"
    right: str = "#f58a1f"


LIGHT = Colours(
    "#f1f3f7", "#ffffff", "#d9dde5", "#1d2330", "#636c7c", "#2563d9", "#17823b", "#cc2936", "#6f7f99", "#9334d6"
)
DARK = Colours(
    "#15181e", "#1f232b", "#363c48", "#e6e9ef", "#9aa3b2", "#4c8dff", "#4cc777", "#ff6b73", "#8f9db5", "#c489ff"
)
colours = LIGHT
# The opacity of whatever the filter hides.
DIMMED = 0.3

_SHEET = """
QFrame#card {{ background: {card}; border: 1px solid {line}; border-radius: 8px; }}
QFrame#banner {{ background: {card}; border: 1px solid {accent}; border-radius: 6px; }}
QFrame#banner[error="true"] {{ border-color: {bad}; }}
QLabel[kind="title"] {{ font-weight: 600; }}
QLabel[kind="headline"] {{ font-size: 15pt; font-weight: 600; }}
QLabel[kind="figure"] {{ font-size: 11pt; font-weight: 600; }}
QLabel[kind="muted"] {{ color: {muted}; }}
QLabel[kind="note"] {{ color: {muted}; font-size: 11px; }}
QLabel[kind="problem"] {{ color: {bad}; }}
QLabel[kind="gain"] {{ color: {good}; font-weight: 600; }}
QLabel[kind="loss"] {{ color: {bad}; font-weight: 600; }}
QPushButton {{ background: {card}; border: 1px solid {line}; border-radius: 5px; padding: 4px 10px; }}
QPushButton:hover, QPushButton:focus {{ border-color: {accent}; }}
QPushButton:checked {{ background: {line}; }}
QPushButton:disabled {{ color: {muted}; background: {window}; }}
QPushButton#primary:enabled {{ background: {accent}; border-color: {accent}; color: white; font-weight: 600; }}
QPushButton#next {{ border-color: {accent}; color: {accent}; font-weight: 600; }}
QPushButton#filter {{ border-color: {target}; border-radius: 11px; color: {target}; }}
QPushButton#warning {{ border-color: {bad}; color: {bad}; }}
QTabWidget::pane {{ border: none; }}
QTabBar::tab {{ padding: 6px 12px; margin-bottom: 2px; color: {muted}; border-bottom: 2px solid transparent; }}
QTabBar::tab:selected {{ color: {text}; border-bottom-color: {accent}; }}
QTreeView, QTableView, QListView, QScrollArea {{ border: none; }}
QScrollArea {{ background: transparent; }}
QHeaderView::section {{
    background: {card}; color: {muted}; border: none; border-bottom: 1px solid {line}; padding: 3px 5px;
}}
QHeaderView#tight::section {{ padding: 3px 1px; font-size: 11px; }}
QTableView::item {{ padding: 0 4px; }}
QTreeView::item {{ padding: 3px 0; }}
QCheckBox::indicator:unchecked, QAbstractItemView::indicator:unchecked {{
    border: 1px solid {muted}; border-radius: 2px; width: 11px; height: 11px;
}}
QHeaderView {{ background: {card}; }}
QProgressBar {{ background: {line}; border: none; border-radius: 3px; max-height: 6px; }}
QProgressBar::chunk {{ background: {accent}; border-radius: 3px; }}
QScrollBar {{ background: transparent; }}
QScrollBar:vertical {{ width: 10px; }}
QScrollBar:horizontal {{ height: 10px; }}
QScrollBar::handle {{ background: {line}; border-radius: 4px; margin: 1px; }}
QScrollBar::handle:vertical {{ min-height: 24px; }}
QScrollBar::handle:horizontal {{ min-width: 24px; }}
QScrollBar::handle:hover {{ background: {muted}; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QSplitter::handle {{ background: transparent; }}
QSplitter::handle:hover {{ background: {line}; border-radius: 3px; }}
"""


def choose(name: str) -> None:
    """`name` is light, dark or system."""
    global colours
    system_is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    colours = DARK if name == "dark" or (name == "system" and system_is_dark) else LIGHT
    palette = QPalette(QColor(colours.card), QColor(colours.window))
    role = QPalette.ColorRole
    for colour, roles in (
        (colours.card, (role.Base, role.Button, role.ToolTipBase)),
        (colours.window, (role.Window, role.AlternateBase)),
        (colours.text, (role.Text, role.WindowText, role.ButtonText, role.ToolTipText)),
        (colours.muted, (role.PlaceholderText,)),
        (colours.accent, (role.Highlight, role.Link, role.Accent)),
        ("#ffffff", (role.HighlightedText,)),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(colours.muted))
    if QApplication.style().name() != "fusion":
        QApplication.setStyle("Fusion")
    QApplication.setPalette(palette)


def style_widgets(window: QWidget) -> None:
    """In the chosen colours. Call it once they are built, which is twice as fast without a style sheet.

    Qt takes five times as long to change the whole application's.
    """
    window.setStyleSheet(_SHEET.format(**vars(colours)))


def change_colour(gain: float) -> str:
    if gain > 0:
        return colours.good
    return colours.bad if gain < 0 else colours.muted


def washed_out(colour: str) -> str:
    """As it looks when dimmed on a card."""
    ink = QColor(colour)
    card = QColor(colours.card)
    channels = ((ink.red(), card.red()), (ink.green(), card.green()), (ink.blue(), card.blue()))
    return "#" + "".join(f"{round(under + 0.6 * DIMMED * (over - under)):02x}" for over, under in channels)


def faded(colour: str, opacity: float) -> QColor:
    result = QColor(colour)
    result.setAlphaF(min(1.0, max(0.0, opacity)))
    return result
