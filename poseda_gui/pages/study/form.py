"""The choices that make a study."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QFormLayout, QLineEdit, QListWidget, QListWidgetItem, QSpinBox, QWidget

from poseda.catalog import BACKBONES, METHODS
from poseda.config import AUTO, COMMON_SETTINGS
from poseda.errors import ConfigError
from poseda.runs import READY_STUDIES, Study, default_workers, design_study, typed_grid
from poseda_gui.state.session import Session
from poseda_gui.views.widgets import combo, label, tip

_OWN_GRID = "My own grid"
_FEWEST_LINES = 3


class TickList(QListWidget):
    def __init__(self, ticked: str) -> None:
        super().__init__()
        self._first_ticked = [ticked]

    def ticked(self) -> list[str]:
        items = map(self.item, range(self.count()))
        return [item.data(Qt.ItemDataRole.UserRole) for item in items if item.checkState() == Qt.CheckState.Checked]

    def offer(self, names: Iterable[str], title_of: Callable[[str], str]) -> None:
        """Ticks stay as they are."""
        ticked = self.ticked() if self.count() else self._first_ticked
        self.clear()
        for name in names:
            item = QListWidgetItem(title_of(name), self)
            item.setData(Qt.ItemDataRole.UserRole, name)
            item.setToolTip(tip(f"Tables and commands call it {name}."))
            item.setCheckState(Qt.CheckState.Checked if name in ticked else Qt.CheckState.Unchecked)
        self.setMinimumHeight(_FEWEST_LINES * self.sizeHintForRow(0) + 4)
        self.setMaximumHeight(self.count() * self.sizeHintForRow(0) + 4)


class StudyForm(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.kind = combo([_OWN_GRID, *READY_STUDIES], self._show_grid)
        self.methods = TickList(COMMON_SETTINGS["method"].default)
        self.backbones = TickList(COMMON_SETTINGS["backbone"].default)
        self.vary = QLineEdit(placeholderText="contrastive=false,true …")
        self.vary.setToolTip(tip("Any settings, a plug-in's too, each as NAME=A,B. Every combination is a row."))
        self.source_free = QCheckBox("Without the source data")
        self.targets = QLineEdit(placeholderText="each in turn")
        self.seeds = QLineEdit("0")
        self.sources = QLineEdit(placeholderText="all the others")
        self.steps = QSpinBox(maximum=10**7, singleStep=100)
        self.steps.setSpecialValueText("as the preset says")
        self.workers = QSpinBox(minimum=1, maximum=256, value=default_workers())
        self.scheduler = QLineEdit(placeholderText="none: this computer")
        self.hint = label("Other settings come from the side bar (F9).", "muted", wrap=True)
        self.hint.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.rows = QFormLayout(self)
        self.rows.setContentsMargins(0, 0, 0, 0)
        self.rows.setVerticalSpacing(4)
        fields = {
            "Study": self.kind,
            "Methods": self.methods,
            "Backbones": self.backbones,
            "Vary": self.vary,
            "Adapt": self.source_free,
            "Targets": self.targets,
            "Sources": self.sources,
            "Seeds": self.seeds,
            "Steps": self.steps,
            "Workers": self.workers,
            "Dask": self.scheduler,
        }
        for title, field in fields.items():
            self.rows.addRow(title, field)
        self.rows.addRow(self.hint)
        session.plugins_changed.connect(self._offer)
        self._offer()

    def _offer(self) -> None:
        self.methods.offer(METHODS, METHODS.title)
        self.backbones.offer([AUTO, *BACKBONES], BACKBONES.title)

    def _show_grid(self) -> None:
        for part in (self.methods, self.backbones, self.vary, self.source_free, self.hint):
            self.rows.setRowVisible(part, self.kind.currentText() == _OWN_GRID)

    def designer(self) -> Callable[[], Study]:
        """The fields are read now. The study is made by a job, as that imports torch."""
        if (lab := self.session.lab) is None:
            raise ConfigError("Open some data first.")
        ready = READY_STUDIES.get(self.kind.currentText())
        methods = self.methods.ticked()
        backbones = self.backbones.ticked()
        if not (ready or (methods and backbones)):
            raise ConfigError("Tick at least one method and one backbone.")
        varied = [f"method={','.join(methods)}"]
        settings = {} if ready else {**self.session.settings, "backbone": AUTO}
        if backbones != [AUTO]:
            varied.append(f"backbone={','.join(backbones)}")
        varied += self.vary.text().replace(", ", ",").split()
        settings["sources"] = COMMON_SETTINGS["sources"].parsed(self.sources.text())
        if self.steps.value():
            settings["steps"] = self.steps.value()
        targets = self.targets.text()
        seeds = self.seeds.text()
        source_free = self.source_free.isChecked()
        return lambda: design_study(lab, ready or typed_grid(varied, settings, source_free), targets, seeds, settings)
