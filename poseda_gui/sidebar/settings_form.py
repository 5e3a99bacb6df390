"""A field for every setting, built from the settings' own descriptions."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLineEdit, QToolButton, QWidget

from poseda.catalog import BACKBONES, METHODS
from poseda.config import AUTO, COMMON_SETTINGS, PRESETS, PROTOCOLS, SETTING_GROUPS, chosen_settings
from poseda.settings import Setting, format_setting
from poseda_gui.state.heavy_imports import import_engine
from poseda_gui.state.jobs import Job
from poseda_gui.state.session import Session
from poseda_gui.views.widgets import column, holder, label, tip

Field = QComboBox | QCheckBox | QLineEdit
_CATALOGS = {"backbone": BACKBONES, "method": METHODS}
_ALWAYS_SHOWN = ("preset", "backbone", "method", "protocol")
# Chosen in the list of people.
_ELSEWHERE = ("target", "sources")
# Zero leaves these to poseda, so their fields are then empty, and show what it comes to.
_AUTOMATIC = ("window_seconds", "window_frames", "steps", "adapt_steps", "correct_steps")


class SettingsForm(QWidget):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.fields: dict[str, Field] = {}
        # The chosen backbone's and method's settings, and the values given for any such.
        self._extras: dict[str, Setting] = {}
        self._extra_values: dict[str, Any] = {}
        self.main = QFormLayout()
        self._extra_rows = QFormLayout()
        rest = QFormLayout()
        for name in _ALWAYS_SHOWN:
            self._add(self.main, COMMON_SETTINGS[name])
        for title, group in SETTING_GROUPS.items():
            if names := [name for name in group.described() if name not in (*_ALWAYS_SHOWN, *_ELSEWHERE)]:
                rest.addRow(label(title, "title"))
            for name in names:
                self._add(rest, COMMON_SETTINGS[name])
        self.main.setVerticalSpacing(4)
        self.help = label(kind="note", wrap=True)
        self.rest = holder(column(self._extra_rows, rest))
        self.more = QToolButton(autoRaise=True, toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.more.setText("More settings")
        self.more.setCheckable(True)
        self.more.toggled.connect(self._unfold)
        self.setLayout(column(self.main, self.help, self.more, self.rest, None))
        self._unfold(False)
        self.show_settings({})
        self.show_outcome({})
        session.plugins_changed.connect(lambda: self.show_settings(self._chosen_names(), keep_others=True))

    def _add(self, rows: QFormLayout, about: Setting) -> None:
        field: Field
        if about.choices or about.name in _CATALOGS:
            field = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            field.activated.connect(lambda _: self._picked(about.name))
        elif isinstance(about.default, bool):
            field = QCheckBox()
            field.clicked.connect(self._edited)
        else:
            field = QLineEdit()
            field.textEdited.connect(self._edited)
        self.fields[about.name] = field
        title = label(about.label)
        for part in (title, field):
            part.setToolTip(tip(about.help))
        rows.addRow(title, field)

    def _show(self, about: Setting, value: Any) -> None:
        field = self.fields[about.name]
        if isinstance(field, QComboBox):
            field.clear()
            choices = _choices(about)
            # A plug-in that is not loaded keeps its place, so that nothing else is trained in its name.
            for name, (title, summary) in (choices | {value: choices.get(value, (value, ""))}).items():
                field.addItem(title, name)
                field.setItemData(field.count() - 1, tip(summary), Qt.ItemDataRole.ToolTipRole)
            field.setCurrentIndex(field.findData(value))
        elif isinstance(field, QCheckBox):
            field.setChecked(bool(value))
        else:
            field.setText("" if about.name in _AUTOMATIC and not value else format_setting(value))

    def _value(self, about: Setting) -> Any:
        field = self.fields[about.name]
        if isinstance(field, QLineEdit):
            return about.parsed(field.text().strip()) if field.text().strip() else about.default
        return field.currentData() if isinstance(field, QComboBox) else field.isChecked()

    def settings(self) -> dict[str, Any]:
        """Raises ConfigError for a field that does not hold a valid value."""
        described = COMMON_SETTINGS | self._extras
        return self._extra_values | {name: self._value(described[name]) for name in self.fields}

    def show_settings(self, given: Mapping[str, Any], keep_others: bool = False) -> None:
        """Those not given take the preset's values, unless `keep_others`."""
        values = dict(given) if keep_others else {**PRESETS[given.get("preset", "fast")], **given}
        for name, about in COMMON_SETTINGS.items():
            if name in values.keys() - _ELSEWHERE or not (keep_others or name in _ELSEWHERE):
                self._show(about, values.get(name, about.default))
        if not keep_others:
            self._drop_extras()
            self._extra_values = {name: value for name, value in values.items() if name not in COMMON_SETTINGS}
        if given:
            self._ask_for_extras()
        self._edited()

    def show_outcome(self, used: Mapping[str, Any]) -> None:
        """What the settings left to poseda come to."""
        for name in _AUTOMATIC:
            field = self.fields[name]
            assert isinstance(field, QLineEdit)
            field.setPlaceholderText(f"{AUTO}: {used[name]:g}" if used.get(name) else AUTO)
        backbone = self.fields["backbone"]
        assert isinstance(backbone, QComboBox)
        known = "backbone" in used and backbone.currentData() == AUTO
        backbone.setItemText(0, f"{AUTO}: {BACKBONES.title(used['backbone'])}" if known else AUTO)

    def _chosen_names(self) -> dict[str, str]:
        return {name: self._value(COMMON_SETTINGS[name]) for name in _CATALOGS}

    def _picked(self, name: str) -> None:
        if name == "preset":
            self.show_settings({"preset": self._value(COMMON_SETTINGS[name])})
            return
        if name in _CATALOGS:
            self._ask_for_extras()
        self._edited()

    def _ask_for_extras(self) -> None:
        """Their descriptions live beside their code, which needs torch."""
        chosen = self._chosen_names()

        def work(job: Job) -> dict[str, Setting]:
            import_engine()
            return chosen_settings(**chosen)

        # The plan fails for the same cause, and says so beside Train.
        self.session.jobs.start("extra settings", work, self._show_extras, lambda cause: None)

    def _show_extras(self, extras: dict[str, Setting]) -> None:
        if extras and extras == self._extras:
            return
        typed = {name: field.text() for name in self._extras if isinstance(field := self.fields[name], QLineEdit)}
        kept = {
            name: typed.get(name, self._extras[name].default)
            for name in extras
            if extras[name] == self._extras.get(name)
        }
        kept |= {name: self._value(extras[name]) for name in kept.keys() - typed.keys()}
        preset = PRESETS[self._value(COMMON_SETTINGS["preset"])]
        values = preset | self._extra_values | kept
        self._extra_values = {}
        self._drop_extras()
        self._extras = extras
        if extras:
            self._extra_rows.addRow(label("This backbone and method", "title"))
        for name, about in extras.items():
            self._add(self._extra_rows, about)
            self._show(about, values.get(name, about.default))
        self._edited()

    def _drop_extras(self) -> None:
        for name in self._extras:
            del self.fields[name]
        self._extras = {}
        while self._extra_rows.rowCount():
            self._extra_rows.removeRow(0)

    def _edited(self) -> None:
        method = self._value(COMMON_SETTINGS["method"])
        self.help.setText(METHODS[method].summary if method in METHODS else "")
        self.fields["protocol"].setToolTip(tip(PROTOCOLS[self._value(COMMON_SETTINGS["protocol"])]))
        self.changed.emit()

    def _unfold(self, shown: bool) -> None:
        self.rest.setVisible(shown)
        self.more.setArrowType(Qt.ArrowType.DownArrow if shown else Qt.ArrowType.RightArrow)
        if shown:
            self._ask_for_extras()


def _choices(about: Setting) -> dict[str, tuple[str, str]]:
    """A title and a summary for each value."""
    if catalog := _CATALOGS.get(about.name):
        automatic = {AUTO: (AUTO, about.help)} if about.default == AUTO else {}
        return automatic | {name: (catalog[name].title, catalog[name].summary) for name in catalog}
    summaries = PROTOCOLS if about.name == "protocol" else {}
    return {value: (value, summaries.get(value, "")) for value in about.choices}
