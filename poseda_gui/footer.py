"""The strip under the pages: messages, what is being worked on, and how far training has come.

It always has the same height, so a message covers nothing and moves nothing.
"""

from collections.abc import Callable

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QResizeEvent
from PySide6.QtWidgets import QFrame, QProgressBar, QSizePolicy, QWidget

from poseda_gui.state.trainer import Trainer
from poseda_gui.views.widgets import IconButton, button, label, row, show_text

_NOTICE_MILLISECONDS = 15_000
_LINES = 2


class Banner(QFrame):
    """An error stays until it is dismissed. A notice goes by itself, unless it `waits` for an answer."""

    ended = Signal()
    began = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.message = label(wrap=True)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._action: Callable[[], object] = self.hide
        self.action_button = button("", self._act)
        self.more = button("Read all…", lambda: show_text(self, "poseda", self.message.text()))
        for part in (self.action_button, self.more):
            part.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        dismiss = IconButton("close", "Dismiss", self.hide)
        self.setLayout(layout := row(self.message, self.more, self.action_button, dismiss, grow=self.message))
        layout.setContentsMargins(10, 0, 4, 0)
        self._timer = QTimer(self, singleShot=True, interval=_NOTICE_MILLISECONDS)
        self._timer.timeout.connect(self.hide)
        self.hide()

    def tell(
        self,
        text: str,
        error: bool = False,
        action: tuple[str, Callable[[], object]] | None = None,
        waits: bool = False,
    ) -> None:
        """`action` is a button's text, and what it does."""
        self.message.setText(text)
        self.setProperty("error", error)
        self.style().polish(self)
        self.action_button.setVisible(action is not None)
        if action:
            self.action_button.setText(action[0])
            self._action = action[1]
        self._timer.stop()
        if not (error or waits):
            self._timer.start()
        self.began.emit()
        self.show()
        QTimer.singleShot(0, self, self._offer_more)

    def hideEvent(self, event: QHideEvent) -> None:
        if self.isHidden():
            self.ended.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._offer_more()

    def _offer_more(self) -> None:
        width = self.message.width() + (self.more.width() if self.more.isVisible() else 0)
        is_cut = self.message.heightForWidth(width) > self.message.height()
        self.more.setVisible(is_cut)
        self.message.setAlignment(Qt.AlignmentFlag.AlignTop if is_cut else Qt.AlignmentFlag.AlignVCenter)

    def _act(self) -> None:
        self.hide()
        self._action()


class Footer(QWidget):
    """While there is no message, `hint` says why the next step is the next."""

    def __init__(self, trainer: Trainer) -> None:
        super().__init__()
        self.trainer = trainer
        self.banner = Banner()
        self.hint = label(kind="muted", wrap=True)
        self.hint.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.status = label(kind="muted")
        self.training = label()
        self.bar = QProgressBar(textVisible=False)
        self.bar.setFixedWidth(120)
        self.setLayout(layout := row(self.banner, self.hint, self.status, self.training, self.bar, grow=self.hint))
        layout.setStretchFactor(self.banner, 1)
        self.setFixedHeight(_LINES * self.fontMetrics().lineSpacing() + 6)
        self.banner.began.connect(self.hint.hide)
        self.banner.ended.connect(self.hint.show)
        trainer.session.jobs.status_changed.connect(self.status.setText)
        for signal in (trainer.state_changed, trainer.progressed):
            signal.connect(self._show_training)
        self._show_training()

    def _show_training(self) -> None:
        queue = self.trainer.queue
        progress = self.trainer.monitor.latest
        self.bar.setVisible(bool(queue))
        self.bar.setValue(100 * progress.done // max(progress.total, 1))
        self.training.setText("  ·  ".join(["Training", *self.trainer.outlook]) if queue else "")
