"""Asking for a figure's format, size and caption, and drawing it afresh in the background."""

import re
from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import (
    QCheckBox,
    QDialogButtonBox,
    QDoubleSpinBox,
    QFormLayout,
    QPlainTextEdit,
    QPushButton,
    QSpinBox,
    QWidget,
)

from poseda.figures import FORMATS, UNITS, USUAL_WIDTH_CM, Page, Plot, Side, caption_of, save_figure, unlike
from poseda_gui.state.session import Session
from poseda_gui.views import dialogs
from poseda_gui.views.widgets import Dialog, combo, label, row, tip

_FILTERS = {"pdf": "PDF (*.pdf)", "svg": "SVG drawing (*.svg)", "png": "PNG image (*.png)"}
_REMEMBERED = "figure_format"


def run_caption(session: Session, side: Side | None = None) -> str:
    """The conditions of a result; by default, the one shown."""
    side = side or session.after
    return caption_of(side.run.summary, side.result) if side else ""


def pair_caption(session: Session) -> str:
    before, after = session.before, session.after
    if before is None or after is None or before.run is after.run:
        return run_caption(session)
    sentences = [f"{side.run.folder.name}. {run_caption(session, side)}" for side in (before, after)]
    return " ".join([*sentences, unlike(before.run, after.run)])


def data_caption(session: Session) -> str:
    """For timelines of the open data, which need not be the data that the run was made from."""
    if session.lab is None:
        return ""
    sentences = [f"Recordings: {session.lab.title}."]
    if session.run:
        sentences.append(run_caption(session).replace("Data:", "The run's data:", 1))
        if any(recording.answers for recording in session.lab.recordings):
            sentences.append("Where the user gave a label, it replaces the prediction.")
    return " ".join(sentences)


class SaveButton(QPushButton):
    def __init__(
        self,
        session: Session,
        plot: Callable[[], Plot | None],
        caption: Callable[[], str] | None = None,
        text: str = "Save…",
    ) -> None:
        super().__init__(text)
        self.session = session
        self.plot = plot
        self.caption = caption or (lambda: run_caption(session))
        self.setToolTip(tip("Draw this figure for a paper, as PDF, SVG or PNG"))
        self.clicked.connect(self._ask)

    def _ask(self) -> None:
        if plot := self.plot():
            FigureDialog(self.session, plot, self.caption(), self).open()
        else:
            self.session.notice.emit("There is nothing in this figure yet.")


class FigureDialog(Dialog):
    def __init__(self, session: Session, plot: Plot, caption: str, parent: QWidget) -> None:
        super().__init__("Save figure", parent)
        self.session = session
        self.plot = plot
        self.kind = combo(kind.upper() for kind in FORMATS)
        self.unit = combo(UNITS)
        self.kind.setCurrentText(str(session.preferences.value(_REMEMBERED, "")))
        self.sides = [QDoubleSpinBox(decimals=2, minimum=0.5, maximum=500) for _ in range(2)]
        self.sides[0].setValue(USUAL_WIDTH_CM)
        self.sides[1].setValue(round(plot.height_cm + 1))
        self._unit_shown = self.unit.currentText()
        self.dpi = QSpinBox(minimum=50, maximum=1200, singleStep=50, suffix=" dpi")
        self.dpi.setValue(Page.dpi)
        self.captioned = QCheckBox("Print under the figure")
        self.caption = QPlainTextEdit(f"{plot.title}. {caption}")
        self.captioned.setChecked(True)
        self.caption.setTabChangesFocus(True)
        self.caption.setMinimumWidth(380)
        self.caption.setFixedHeight(6 * self.fontMetrics().height())
        self.status = label(kind="problem", wrap=True)
        self.buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Save | QDialogButtonBox.StandardButton.Cancel)
        form = QFormLayout(self)
        form.addRow("Format", row(self.kind, self.dpi, None))
        form.addRow("Width and height", row(self.sides[0], label("×"), self.sides[1], self.unit, None))
        form.addRow("Caption", self.captioned)
        form.addRow("", self.caption)
        form.addRow(self.status)
        form.addRow(self.buttons)
        self.kind.currentIndexChanged.connect(self._follow_format)
        self.unit.currentTextChanged.connect(self._convert)
        self.captioned.toggled.connect(self.caption.setEnabled)
        self.buttons.accepted.connect(self._save)
        self.buttons.rejected.connect(self.reject)
        self._follow_format()

    def _follow_format(self) -> None:
        self.dpi.setEnabled(self.kind.currentText() == "PNG")

    def _convert(self, unit: str) -> None:
        for side in self.sides:
            side.setValue(side.value() * UNITS[self._unit_shown] / UNITS[unit])
        self._unit_shown = unit

    def _save(self) -> None:
        kind = self.kind.currentText().lower()
        name = re.split(r"[.:,]", self.plot.title)[0].lower()
        if path := dialogs.ask_save_path(self, f"{name}.{kind}", _FILTERS[kind]):
            self.session.preferences.setValue(_REMEMBERED, self.kind.currentText())
            self._write(path)

    def _write(self, path: Path) -> None:
        """The dialog stays open meanwhile, so that a size that proves too small can be changed."""
        size = self.sides[0].value(), self.sides[1].value(), self.unit.currentText(), self.dpi.value()
        # The caption that was offered begins with the title.
        plot = self.plot._replace(title="")
        caption = self.caption.toPlainText() if self.captioned.isChecked() else ""

        def done(_: None) -> None:
            self.session.notice.emit(f"Wrote {path}")
            self.accept()

        def failed(cause: str) -> None:
            self.buttons.setEnabled(True)
            self.status.setText(cause)

        self.buttons.setEnabled(False)
        self.status.clear()
        self.session.jobs.start(
            "figure",
            lambda job: save_figure(path, plot, Page(*size), caption.strip(), confirmed=True),
            done,
            failed,
            f"Drawing {path.name}…",
        )

    def reject(self) -> None:
        # A job's result must not reach a dialog that has been deleted.
        self.session.jobs.cancel("figure")
        super().reject()
