"""Menu items that are enabled only while they can be done."""

from collections.abc import Callable

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu


class MenuItems:
    """`actions` has every item by its text."""

    def __init__(self) -> None:
        self.actions: dict[str, QAction] = {}
        self._needs: dict[QAction, Callable[[], object]] = {}

    def add(
        self,
        menu: QMenu,
        text: str,
        triggered: Callable[[], object],
        keys: str = "",
        needs: Callable[[], object] = lambda: True,
    ) -> QAction:
        """`keys` are shortcuts, parted by "; ". `needs` says whether the item can be done."""
        action = self.actions[text] = menu.addAction(text)
        action.setShortcuts(QKeySequence.listFromString(keys) if keys else [])
        action.triggered.connect(lambda: triggered())
        self._needs[action] = needs
        return action

    def enable(self) -> None:
        for action, needs in self._needs.items():
            action.setEnabled(bool(needs()))
