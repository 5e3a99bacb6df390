"""The list of actions with their keys, and the dialogs that name and change them."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import (
    QColorDialog,
    QCompleter,
    QHeaderView,
    QInputDialog,
    QLineEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from poseda import labels
from poseda.core import OTHER, Recording, actions_of, clean, duration, name_key, within
from poseda_gui.state.labelling import ACTION_KEYS, Labelling
from poseda_gui.views.widgets import Dialog, button, combo, form, label, row, swatch, tip, when_shown

KEY, NAME, TIME = range(3)
_LIST_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_Return, Qt.Key.Key_Enter)


def _seconds_by_action(recording: Recording) -> Counter[str]:
    """As the lane shows it, with the time that was looked through as `other`."""
    labels = recording.standing_labels
    seconds = {name_key(action): seconds for action, seconds in recording.labelled_seconds.items()}
    for span in labels.reviewed:
        idle = span.seconds - sum(part.seconds for part in within(labels.bouts, span.start, span.end))
        if idle > 0.5 / recording.rate:
            seconds[OTHER] = seconds.get(OTHER, 0.0) + idle
    return Counter(seconds)


class ActionList(QTreeWidget):
    """A click on a key, a double click, or Enter labels what is marked."""

    def __init__(self, labelling: Labelling) -> None:
        super().__init__()
        self.labelling = labelling
        self.session = session = labelling.session
        self._seconds: dict[Recording, Counter[str]] = {}
        self.setHeaderLabels(["Key", "Action", "Labelled"])
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        self.header().resizeSection(KEY, 34)
        self.header().setSectionResizeMode(TIME, QHeaderView.ResizeMode.ResizeToContents)
        self.itemClicked.connect(self._clicked)
        self.itemDoubleClicked.connect(lambda item: labelling.apply(item.text(NAME)))
        when_shown(self, self._list, session.actions_changed, session.labels_changed, session.dataset_changed)

    @property
    def current(self) -> str:
        item = self.currentItem()
        return item.text(NAME) if item else ""

    def event(self, event: QEvent) -> bool:
        # While it has the focus, these keys work the list and not the timeline.
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride and event.key() in _LIST_KEYS:
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.current:
            self.labelling.apply(self.current)
        elif event.key() in _LIST_KEYS:
            super().keyPressEvent(event)
        else:
            event.ignore()

    def _clicked(self, item: QTreeWidgetItem, place: int) -> None:
        if place == KEY:
            self.labelling.apply(item.text(NAME))

    def _list(self) -> None:
        if self.session.lab is None:
            return
        known = self._seconds
        self._seconds = {item: known.get(item) or _seconds_by_action(item) for item in self.session.lab.recordings}
        total = sum(self._seconds.values(), Counter[str]())
        styles = self.session.styles
        keys = self.labelling.keys
        current = self.current
        # Items are reused, so that the list keeps its place.
        while self.topLevelItemCount() > len(styles.actions):
            self.takeTopLevelItem(self.topLevelItemCount() - 1)
        for place, action in enumerate(styles.actions):
            item = self.topLevelItem(place) or QTreeWidgetItem(self)
            item.setText(KEY, keys.get(action, ""))
            item.setText(NAME, action)
            labelled = total[name_key(action)]
            item.setText(TIME, duration(max(labelled, 1)) if labelled else "")
            item.setIcon(NAME, swatch(styles.colour(action)))
            item.setToolTip(NAME, tip("None of the actions" if action == OTHER else action))
            item.setToolTip(KEY, tip(f"Press or click the key to label what is marked as {action}"))
            if action == current:
                self.setCurrentItem(item)


class ActionDialog(Dialog):
    """Adds an action, or changes one. Giving it another's name merges the two."""

    def __init__(self, labelling: Labelling, parent: QWidget, action: str = "") -> None:
        super().__init__("Edit the action" if action else "New action", parent)
        self.labelling = labelling
        self.styles = labelling.session.styles
        self.action = action
        self.setMinimumWidth(360)
        self.name = QLineEdit(action)
        self.name.selectAll()
        self.name.setReadOnly(action == OTHER)
        self.key = combo(["", *ACTION_KEYS], help="An action that has this key gets another.")
        self.key.setCurrentText(labelling.keys.get(action, "") if action else labelling.free_key())
        self.colour_button = button("Choose…", self._ask_colour)
        self.set_colour(QColor(self.styles.colour(action) if action else self.styles.unused_colour()))
        self.remark = label(kind="muted", wrap=True)
        self.remark.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        self.save = button("Save", self._save, primary=True)
        cancel = button("Cancel", self.reject)
        self.remove = button("Remove", self._remove, "Take it off the list. No label uses it.")
        fields = form({"&Name": self.name, "&Key": self.key, "&Colour": self.colour_button})
        self.lay_out(fields, self.remark, row(self.remove, None, cancel, self.save), default=self.save)
        self.remove.setVisible(self._is_removable())
        self.name.textChanged.connect(self._advise)
        self.name.setFocus()
        self._advise()

    def _is_removable(self) -> bool:
        recordings = self.labelling.book.lab.recordings
        used = {bout.action for recording in recordings for bout in (*recording.answers.bouts, *recording.checks)}
        return self.styles.catalogue.lists(self.action) and self.action not in {OTHER, *used, *actions_of(recordings)}

    def set_colour(self, colour: QColor) -> None:
        self.colour = colour.name()
        self.colour_button.setIcon(swatch(self.colour))

    def _ask_colour(self) -> None:
        dialog = QColorDialog(QColor(self.colour), self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.colorSelected.connect(self.set_colour)
        dialog.open()

    @property
    def _typed(self) -> str:
        return clean(self.name.text())

    @property
    def _namesake(self) -> str | None:
        """The other action that the typed name stands for."""
        action = self.labelling.listed_action(self._typed)
        return None if action == self.action else action

    def _advise(self) -> None:
        namesake = self._namesake
        remark = ""
        if namesake and self.action:
            remark = f"Every label of {self.action} becomes {namesake}."
        elif namesake:
            remark = f"That is the action {namesake} already."
        elif self.action and self._typed != self.action:
            remark = "The data's labels and a model's predictions take the new name too."
        self.remark.setText(remark)
        self.save.setText("Merge" if namesake and self.action else "Save")
        self.save.setEnabled(bool(self._typed) and (bool(self.action) or not namesake))

    def _save(self) -> None:
        rename = partial(labels.rename_action, self.labelling.book, self.action)
        key = self.key.currentText()
        if namesake := self._namesake:
            steps = [rename(namesake)]
        elif self.action and self._typed != self.action:
            steps = [labels.describe_action(self.action, self.colour, key), rename(self._typed)]
        else:
            steps = [labels.describe_action(self._typed, self.colour, key)]
        self.labelling.do(*steps)
        self.accept()

    def _remove(self) -> None:
        self.labelling.do(labels.forget_action(self.action))
        self.accept()


def ask_name(labelling: Labelling, parent: QWidget, cancelled: Callable[[], None] = lambda: None) -> None:
    """Label what is marked with a typed name, new or known."""
    if not labelling.has_marks:
        labelling.told.emit("Mark a bout or draw a lasso first.")
        return
    labelling.session.clock.set_playing(False)
    dialog = QInputDialog(parent)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle("Label as")
    dialog.setLabelText("The action, new or known:")
    dialog.setOkButtonText("Label")
    dialog.setInputMode(QInputDialog.InputMode.TextInput)
    # A list of matches, since completing in line would turn a new "walk" into the known "walking".
    completer = QCompleter(labelling.session.styles.actions, dialog)
    completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
    completer.setFilterMode(Qt.MatchFlag.MatchContains)
    for field in dialog.findChildren(QLineEdit):
        field.setCompleter(completer)

    def named(text: str) -> None:
        if clean(text):
            labelling.apply(clean(text))
        else:
            cancelled()

    dialog.textValueSelected.connect(named)
    dialog.rejected.connect(cancelled)
    dialog.open()
