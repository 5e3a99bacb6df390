"""Labelling: the recording plays above a timeline that takes marks and keys."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QHideEvent, QKeyEvent, QKeySequence, QShowEvent
from PySide6.QtWidgets import QPushButton, QTabWidget, QWidget

from poseda.core.text import timestamp
from poseda.core.timeline import OTHER, interval_at
from poseda.errors import ConfigError
from poseda_gui.pages.label.actions import ActionDialog, ActionList, ask_name
from poseda_gui.pages.label.checks import RandomChecks
from poseda_gui.pages.label.editor import LabelTimeline
from poseda_gui.pages.label.motion_map import MotionMapView
from poseda_gui.pages.label.review import ReviewQueue
from poseda_gui.pages.label.state import Labelling
from poseda_gui.pages.label.video import VideoView
from poseda_gui.trainer import Order, Trainer
from poseda_gui.updating import FirstRun, update
from poseda_gui.views.scene import Actor, Scene
from poseda_gui.views.timeline import LABELS, PREDICTED, describe
from poseda_gui.views.transport import Transport
from poseda_gui.widgets import ElidedLabel, button, card, column, label, row, splitter, tip

_HINT = "Drag along the labels, or press I and O; then press an action's key."
_ORIGINS = "Solid: typed  ·  Hatched: accepted  ·  Narrow: imported"
_BUTTONS = {
    "Mark in": "In",
    "Mark out": "Out",
    "Split at the playhead": "Split",
    "Merge": "Merge",
    "Delete": "Delete",
    "Accept the predicted bout": "Accept",
    "Accept all in view": "Accept all",
}


class LabelPage(QWidget):
    def __init__(self, labelling: Labelling, trainer: Trainer, first_run: FirstRun) -> None:
        super().__init__()
        self.labelling, self.session, self.trainer, self.first_run = labelling, labelling.session, trainer, first_run
        self.review, self.checks = ReviewQueue(labelling), RandomChecks(labelling)
        self.scene, self.video = Scene(), VideoView(self.session)
        self.timeline, self.transport = LabelTimeline(labelling), Transport(self.session)
        self.action_list, self.map = ActionList(labelling), MotionMapView(labelling)
        self.status, self.saved = ElidedLabel(), label(kind="muted")
        self._actor: Actor | None = None
        self._still: Actor | None = None
        self._words = ""
        # The Label menu's groups. Their keys work only while the focus is in this page.
        self.command_groups = self._make_commands()
        self.commands = {command.text(): command for group in self.command_groups for command in group}
        self.buttons = {text: self._button(text, self.commands[title]) for title, text in _BUTTONS.items()}
        self.update_button = self._button("Update", self.commands["Update the model"])
        self.update_button.setObjectName("primary")
        self.update_button.setMinimumWidth(92)
        self.toolbar = row(self.transport, *self.buttons.values(), self.update_button, grow=self.transport)
        self.panels = QTabWidget()
        for panel, title in ((self.map, "Map"), (self.review, "Review"), (self.checks, "Checks")):
            self.panels.addTab(panel, title)
        self.panels.tabBar().setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._lay_out()
        self.setFocusProxy(self.timeline)
        session = self.session
        for signal in (session.labels_changed, session.timelines_changed):
            signal.connect(self._describe)
        labelling.marks_changed.connect(lambda: self._describe(anew=True))
        labelling.told.connect(self.status.setText)
        session.recording_changed.connect(self._recording_changed)
        session.clock.moved.connect(self._pose)
        labelling.question_changed.connect(self._show_question)
        for signal in (trainer.state_changed, session.run_changed):
            signal.connect(self._name_update)
        trainer.finished.connect(self._updated)
        self._enable()
        self._name_update()

    def _lay_out(self) -> None:
        for text, title in (("New…", "New action…"), ("Edit…", "Edit the action…")):
            self.buttons[text] = self._button(text, self.commands[title])
        actions = card(column(self.action_list, row(self.buttons["New…"], self.buttons["Edit…"])))
        actions.setMinimumWidth(220)
        players = card(column(splitter("label-players", {self.video: 1, self.scene: 1}, vertical=True)))
        top = splitter("label", {players: 8, card(column(self.panels)): 7, actions: 5})
        footer = row(self.status, label(_ORIGINS, "muted"), grow=self.status)
        self.panels.setCornerWidget(self.saved)
        self.setLayout(column(top, card(column(self.toolbar, self.timeline, footer)), grow=top))

    def _make_commands(self) -> list[list[QAction]]:
        labelling, do = self.labelling, self.timeline.commands
        groups: list[list[tuple[str, str, Callable[[], object]]]] = [
            [
                ("Mark in", "I", labelling.set_in),
                ("Mark out", "O", labelling.set_out),
                ("Mark similar motion", "Ctrl+G", self._mark_similar),
                ("Label as…", "Ctrl+L", lambda: ask_name(labelling, self)),
                ("Loop what is marked", "Ctrl+R", do.loop),
            ],
            [
                ("Accept the predicted bout", "Return; Enter", do.accept),
                ("Accept all in view", "Shift+Return; Shift+Enter", do.accept_in_view),
                ("Split at the playhead", "Ctrl+K", do.split),
                ("Merge", "Ctrl+J", do.merge),
                ("Delete", "Del; Backspace", do.delete),
                ("Restore the data's labels", "Shift+Del; Shift+Backspace", do.restore),
            ],
            [
                ("Start at the playhead", "Shift+I", do.start_here),
                ("End at the playhead", "Shift+O", do.end_here),
                ("Start a frame earlier", "Alt+Left", partial(do.nudge, -1, 0)),
                ("Start a frame later", "Alt+Right", partial(do.nudge, 1, 0)),
                ("End a frame earlier", "Alt+Shift+Left", partial(do.nudge, 0, -1)),
                ("End a frame later", "Alt+Shift+Right", partial(do.nudge, 0, 1)),
            ],
            [
                ("Next label", "Down", partial(do.step, LABELS, 1)),
                ("Previous label", "Up", partial(do.step, LABELS, -1)),
                ("Next predicted bout", "Shift+Down", partial(do.step, PREDICTED, 1)),
                ("Previous predicted bout", "Shift+Up", partial(do.step, PREDICTED, -1)),
                ("Next recording", "PgDown", partial(do.step_recording, 1)),
                ("Previous recording", "PgUp", partial(do.step_recording, -1)),
            ],
            [
                ("Review the least sure bouts", "F5", partial(self._start, self.review)),
                ("Check random moments", "F6", partial(self._start, self.checks)),
                ("Update the model", "Ctrl+U", self._update),
            ],
            [("New action…", "Ctrl+N", self._new_action), ("Edit the action…", "F2", self._edit_action)],
        ]
        return [[self._command(*entry) for entry in group] for group in groups]

    def _command(self, title: str, keys: str, work: Callable[[], object]) -> QAction:
        command = QAction(title, self)
        command.setShortcuts(QKeySequence.listFromString(keys))
        command.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        command.triggered.connect(lambda: self.timeline.commands.run(work))
        self.addAction(command)
        return command

    def _button(self, text: str, command: QAction) -> QPushButton:
        keys = command.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        widget = button(text, command.trigger, f"{command.text().rstrip('…')} ({keys})")
        widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        return widget

    def showEvent(self, event: QShowEvent) -> None:
        self._enable()
        self._recording_changed()

    def hideEvent(self, event: QHideEvent) -> None:
        self._enable()

    def _enable(self) -> None:
        self.session.keeps_recording = self.isVisible()
        for command in self.commands.values():
            command.setEnabled(self.isVisible())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """By the character typed, so that digits work where they need Shift."""
        held = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier | Qt.KeyboardModifier.MetaModifier
        actions = {key: action for action, key in self.labelling.keys.items()}
        if event.text().upper() in actions and not event.modifiers() & held:
            if not event.isAutoRepeat():
                self.labelling.apply(actions[event.text().upper()])
        elif not self.transport.take_key(event):
            super().keyPressEvent(event)

    def _mark_similar(self) -> None:
        self.panels.setCurrentWidget(self.map)
        self.map.select_similar()

    def _start(self, panel: ReviewQueue | RandomChecks) -> None:
        self.panels.setCurrentWidget(panel)
        panel.start()

    def _show_question(self) -> None:
        if question := self.labelling.question:
            self.panels.setCurrentWidget(self.checks if question.is_check else self.review)
            self.timeline.setFocus()
            if self._actor:
                self._actor = Actor(self._actor.recording, self.session.clock.seconds, self._actor.caption)
                self._still = replace(self._actor, caption="The moment to name")
        self._pose()

    def _update(self) -> None:
        try:
            update(self.trainer, self.first_run)
        except ConfigError as error:
            self.session.notice.emit(str(error))

    def _name_update(self) -> None:
        busy = any(order.is_update for order in self.trainer.queue)
        self.update_button.setEnabled(not busy)
        self.update_button.setText("Learning…" if busy else "Update" if self.session.run else "First model")

    def _updated(self, order: Order) -> None:
        if order.is_update:
            self.status.setText("The model has learned from your labels. F5 reviews what it is least sure of.")

    def _new_action(self) -> None:
        ActionDialog(self.labelling, self).open()

    def _edit_action(self) -> None:
        """The one chosen in the list, or else the marked label's."""
        bout = self.labelling.bout or interval_at(self.labelling.bouts, self.labelling.now)
        if action := self.action_list.current or (bout and bout.action):
            is_listed = action.casefold() in self.session.styles.catalogue.entries
            removable = is_listed and action != OTHER and not self.action_list.is_used(action)
            ActionDialog(self.labelling, self, action, removable).open()
        else:
            self.status.setText("Choose an action in the list first.")

    def _recording_changed(self) -> None:
        recording, lab = self.session.recording, self.session.lab
        if not self.isVisible() or recording is None or lab is None:
            return
        caption = f"{recording.name} (synthetic)" if lab.synthetic else recording.name
        self._actor = Actor(recording, caption=caption)
        self.timeline.setFocus()
        self._pose()
        self._describe()

    def _pose(self) -> None:
        if not self.isVisible() or self._actor is None:
            return
        cast, question = [(self._actor, self.session.clock.seconds)], self.labelling.question
        if self._still and question and question.is_check:
            cast += [(self._still, question.span.start)]
        self.scene.show_cast(cast)

    def _describe(self, anew: bool = False) -> None:
        if self.session.recording is None or self.session.book is None:
            return
        # A message stays until there is something new to say.
        if (words := self._marks_in_words()) != self._words or anew:
            self._words = words
            self.status.setText(words)
        for text in ("Accept", "Accept all"):
            self.buttons[text].setEnabled(self.session.timeline is not None)
        tables = self.session.book.tables
        self.saved.setText("Saved ✓" if tables else "")
        self.saved.setToolTip(tip("\n".join(["Every edit is saved at once, in", *map(str, tables)])))

    def _marks_in_words(self) -> str:
        labelling, marked = self.labelling, self.labelling.marked
        if marked and labelling.question and labelling.question.is_check:
            return f"What is done at {timestamp(marked.start, 2)}? Press the action's key. Esc stops."
        if bout := labelling.bout:
            return describe(bout)
        if marked:
            times = f"{timestamp(marked.start, 2)} to {timestamp(marked.end, 2)}"
            if marked.predicted:
                return f"{marked.predicted}?  {times}. Enter accepts; a key corrects."
            return f"{times}. Press an action's key, or Ctrl+L to type one."
        if labelling.mark_in is not None:
            return f"From {timestamp(labelling.mark_in, 2)}. Press O or an action's key where it ends."
        if labelling.windows:
            return "Press an action's key, or Ctrl+L, to label the marked windows."
        return _HINT
