"""The choices that make a study."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QLineEdit, QListWidget, QListWidgetItem, QSpinBox, QWidget

from poseda.catalog import BACKBONES, METHODS
from poseda.config import RunConfig
from poseda.errors import ConfigError
from poseda.study.design import Study, design_study, grid, parse_options
from poseda.study.ready import READY_STUDIES
from poseda.study.runner import default_workers
from poseda_gui.session import Session
from poseda_gui.widgets import combo, label

_OWN_GRID = "My own grid"


def _tick_list(names: list[str], ticked: str, visible: int) -> QListWidget:
    widget = QListWidget()
    for name in names:
        item = QListWidgetItem(name, widget)
        item.setCheckState(Qt.CheckState.Checked if name == ticked else Qt.CheckState.Unchecked)
    widget.setFixedHeight(visible * widget.sizeHintForRow(0) + 4)
    return widget


def _ticked(widget: QListWidget) -> str:
    items = map(widget.item, range(widget.count()))
    return ",".join(item.text() for item in items if item.checkState() == Qt.CheckState.Checked)


class StudyForm(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.kind = combo([_OWN_GRID, *READY_STUDIES], self._show_grid)
        self.methods = _tick_list(list(METHODS), RunConfig.method, len(METHODS))
        self.backbones = _tick_list(list(BACKBONES), RunConfig.backbone, len(BACKBONES))
        self.vary = QLineEdit(placeholderText="contrastive=false,true …")
        self.targets, self.seeds = QLineEdit(placeholderText="each in turn"), QLineEdit("0")
        self.steps = QSpinBox(maximum=10**7, singleStep=100)
        self.steps.setSpecialValueText("as the preset says")
        self.workers = QSpinBox(minimum=1, maximum=256, value=default_workers())
        self.scheduler = QLineEdit(placeholderText="none: this computer")
        self.hint = label("Other settings come from the side bar.", "muted", wrap=True)
        self.rows = QFormLayout(self)
        self.rows.setContentsMargins(0, 0, 0, 0)
        for name in ("kind", "methods", "backbones", "vary", "targets", "seeds", "steps", "workers", "scheduler"):
            self.rows.addRow({"kind": "Study", "scheduler": "Dask"}.get(name, name.capitalize()), getattr(self, name))
        self.rows.addRow(self.hint)

    def _show_grid(self) -> None:
        for part in (self.methods, self.backbones, self.vary, self.hint):
            self.rows.setRowVisible(part, self.kind.currentText() == _OWN_GRID)

    def study(self) -> Study:
        if self.session.dataset is None:
            raise ConfigError("Open some data first.")
        if self.kind.currentText() == _OWN_GRID:
            if not (_ticked(self.methods) and _ticked(self.backbones)):
                raise ConfigError("Tick at least one method and one backbone.")
            options = [
                f"method={_ticked(self.methods)}",
                f"backbone={_ticked(self.backbones)}",
                *self.vary.text().replace(", ", ",").split(),
            ]
            rows = grid(parse_options(options))
            settings = {
                name: value for name, value in self.session.settings.items() if name not in ("target", "sources")
            }
        else:
            rows, settings = READY_STUDIES[self.kind.currentText()], {}
        if self.steps.value():
            settings["steps"] = self.steps.value()
        return design_study(self.session.dataset, rows, self.targets.text(), self.seeds.text(), settings)
