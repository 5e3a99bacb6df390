"""Say which joint is which, by clicking them on the skeleton."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QComboBox, QWidget

from poseda.core import LIMB_ROLES, ROLES
from poseda_gui.views.scene import Projection, Scene
from poseda_gui.views.widgets import button, row

_REACH_PIXELS = 14
_DRAG_PIXELS = 4


def role_title(role: str) -> str:
    return role.replace("_", " ")


class PickingScene(Scene):
    """One actor. A click picks the nearest joint, and a drag still orbits."""

    picked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self._pressed = QPointF()

    def spots(self) -> np.ndarray:
        """Where each joint is drawn."""
        actor, seconds = self.cast[0]
        return Projection(QRectF(self.rect()), actor, seconds, self.camera)(actor.pose(seconds))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        self._pressed = event.position()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        is_click = (event.position() - self._pressed).manhattanLength() <= _DRAG_PIXELS
        if self.cast and is_click and event.button() == Qt.MouseButton.LeftButton:
            distances = np.linalg.norm(self.spots() - (event.position().x(), event.position().y()), axis=1)
            actor, seconds = self.cast[0]
            distances[~actor.present(seconds)] = np.inf
            if distances.min() <= _REACH_PIXELS:
                self.picked.emit(int(distances.argmin()))


class JointPicker(QWidget):
    """Asks for one role after another. `roles` holds the joint's name for each answer."""

    toggled = Signal(bool)
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.roles: dict[str, str] = {}
        self.is_picking = False
        self._wanted: list[str] = []
        self.start = button("", self._toggle, "Say which joint is which, where the names do not.")
        self.role = QComboBox()
        for role in ROLES:
            self.role.addItem(f"Click the person's {role_title(role)}", role)
        self.skip = button("Skip", self._ask_next, "The recording does not have this joint.")
        self.forget = button("Forget clicks", self._forget)
        self.setLayout(row(self.start, self.role, self.skip, None, self.forget))
        self._show_state()

    def show_roles(self, roles: dict[str, str], understood: list[str]) -> None:
        self.roles = dict(roles)
        self._wanted = [role for role in LIMB_ROLES if role not in understood] or list(LIMB_ROLES)
        self._show_state()

    def answer(self, joint: str) -> None:
        self.roles = {role: name for role, name in self.roles.items() if name != joint}
        self.roles[self.role.currentData()] = joint
        self._ask_next()

    def stop(self) -> None:
        if self.is_picking:
            self._toggle()

    def _ask_next(self) -> None:
        later = [role for role in self._wanted if ROLES.index(role) > self.role.currentIndex()]
        if later:
            self.role.setCurrentIndex(ROLES.index(later[0]))
        else:
            self.stop()

    def _toggle(self) -> None:
        self.is_picking = not self.is_picking
        self.role.setCurrentIndex(ROLES.index(self._wanted[0]))
        self._show_state()
        self.toggled.emit(self.is_picking)
        if not self.is_picking:
            self.changed.emit()

    def _forget(self) -> None:
        self.roles = {}
        self.changed.emit()

    def _show_state(self) -> None:
        self.start.setText("Done" if self.is_picking else "Click the joints…")
        self.start.setEnabled(bool(self._wanted))
        self.role.setVisible(self.is_picking)
        self.skip.setVisible(self.is_picking)
        self.forget.setVisible(bool(self.roles) and not self.is_picking)
