"""A field for every setting, built from the config's own descriptions."""

from dataclasses import asdict
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLineEdit, QToolButton, QWidget

from poseda.catalog import BACKBONES, METHODS, PROTOCOLS, Entry
from poseda.config import SETTINGS, RunConfig, format_setting, parse_setting
from poseda_gui.widgets import column, holder, label, tip

_ENTRIES: dict[str, dict[str, Entry]] = {"backbone": BACKBONES, "method": dict(METHODS)}


class SettingsForm(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[str, QComboBox | QCheckBox | QLineEdit] = {}
        self.main, rest, group = QFormLayout(), QFormLayout(), ""
        for name, setting in SETTINGS.items():
            about = setting.metadata
            if about["group"] == "Subjects":
                continue
            if about["group"] not in ("Model", group):
                rest.addRow(label(group := about["group"], "title"))
            self.fields[name], title = self._field(name), label(about["label"])
            for part in (title, self.fields[name]):
                part.setToolTip(tip(about["help"]))
            (self.main if about["group"] == "Model" else rest).addRow(title, self.fields[name])
        rest.setContentsMargins(0, 0, 0, 0)
        self.help, self.rest = label(kind="muted", wrap=True), holder(rest)
        self.more = QToolButton(autoRaise=True, toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.more.setText("More settings")
        self.more.setCheckable(True)
        self.more.toggled.connect(self._unfold)
        self.setLayout(column(self.main, self.help, self.more, self.rest, None))
        self._unfold(False)
        self.show_config(RunConfig())

    def _field(self, name: str) -> QComboBox | QCheckBox | QLineEdit:
        if choices := SETTINGS[name].metadata["choices"]:
            choice = QComboBox()
            for value in choices:
                entry = _ENTRIES.get(name, {}).get(value)
                choice.addItem(entry.title if entry else value, value)
                choice.setItemData(
                    choice.count() - 1,
                    tip(entry.summary if entry else PROTOCOLS.get(value, "") * (name == "protocol")),
                    Qt.ItemDataRole.ToolTipRole,
                )
            choice.activated.connect(self._apply_preset if name == "preset" else self._edited)
            return choice
        if isinstance(SETTINGS[name].default, bool):
            box = QCheckBox()
            box.clicked.connect(self._edited)
            return box
        line = QLineEdit()
        line.textEdited.connect(self._edited)
        return line

    def settings(self) -> dict[str, Any]:
        """Raises ConfigError for a field that does not hold a valid value."""
        values: dict[str, Any] = {}
        for name, field in self.fields.items():
            if isinstance(field, QLineEdit):
                values[name] = parse_setting(name, field.text().strip())
            else:
                values[name] = field.currentData() if isinstance(field, QComboBox) else field.isChecked()
        return values

    def show_config(self, config: RunConfig) -> None:
        for name, value in asdict(config).items():
            field = self.fields.get(name)
            if isinstance(field, QComboBox):
                field.setCurrentIndex(field.findData(value))
            elif isinstance(field, QCheckBox):
                field.setChecked(value)
            elif field:
                field.setText(format_setting(value))
        self._edited()

    def _chosen(self, name: str) -> str:
        field = self.fields[name]
        assert isinstance(field, QComboBox)
        return field.currentData()

    def _apply_preset(self) -> None:
        self.show_config(RunConfig.create(preset=self._chosen("preset")))

    def _edited(self) -> None:
        self.help.setText(f"{METHODS[self._chosen('method')].summary} {PROTOCOLS[self._chosen('protocol')]}")
        self.changed.emit()

    def _unfold(self, shown: bool) -> None:
        self.rest.setVisible(shown)
        self.more.setArrowType(Qt.ArrowType.DownArrow if shown else Qt.ArrowType.RightArrow)
