"""The Label tab: the recording plays above a timeline that takes marks and keys."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QHideEvent, QKeyEvent, QKeySequence, QShowEvent
from PySide6.QtWidgets import QMenu, QPushButton, QTabWidget, QWidget

from poseda.core import timestamp
from poseda_gui.pages.label.actions import ActionDialog, ActionList, ask_name
from poseda_gui.pages.label.editor import LabelTimeline, LaneKey
from poseda_gui.pages.label.learning import FirstRun, LearningBar
from poseda_gui.pages.label.motion_map import MotionMapView
from poseda_gui.pages.label.review import RandomChecks, ReviewQueue
from poseda_gui.pages.label.stage import Stage
from poseda_gui.state.labelling import Labelling, Span
from poseda_gui.state.trainer import Trainer
from poseda_gui.views.figure import Panel
from poseda_gui.views.player import Transport
from poseda_gui.views.timeline import describe
from poseda_gui.views.widgets import ElidedLabel, button, card, column, holder, label, row, splitter, tip, when_shown

# The commands that other parts of the window ask for.
REVIEW, CHECK, UPDATE, PASS_ON = "Review stretches", "Check random moments", "Update the model", "Pass on to everyone"
_LOOK_THROUGH = "Mark as looked through, or take that back"
_BUTTONS = {
    "Label as…": "Label as…",
    "Split": "Split at the playhead",
    "Merge": "Merge",
    "Delete": "Delete",
    "Accept": "Accept",
    "Looked through": _LOOK_THROUGH,
    "New…": "New action…",
    "Edit…": "Edit the action…",
}


class LabelPage(QWidget):
    """The player and the questions over the timeline, beside the list of actions.

    Attributes:
        command_groups: The Label menu's groups. Their keys work only while the focus is in this page.
        commands: The same commands, by title.
    """

    def __init__(self, labelling: Labelling, trainer: Trainer, first_run: FirstRun) -> None:
        super().__init__()
        self.labelling = labelling
        self.session = session = labelling.session
        self.stage = Stage(labelling)
        self.timeline = LabelTimeline(labelling)
        self.transport = Transport(session)
        self.review = ReviewQueue(labelling)
        self.checks = RandomChecks(labelling)
        self.map = MotionMapView(labelling)
        self.learning = LearningBar(labelling, trainer, first_run)
        self.action_list = ActionList(labelling)
        self.status = ElidedLabel()
        self.saved = label(kind="muted")
        self.key = LaneKey(labelling)
        self._described = ""

        self.command_groups = self._make_commands()
        self.commands = {command.text(): command for group in self.command_groups for command in group}
        self.buttons = {text: self._button(text, self.commands[title]) for text, title in _BUTTONS.items()}
        self._lay_out()
        self.setFocusProxy(self.timeline)
        self._enable()

        when_shown(self, self._describe, session.labels_changed, session.timelines_changed, session.recording_changed)
        labelling.marks_changed.connect(self._describe_marks)
        labelling.told.connect(self.status.setText)
        labelling.question_changed.connect(self._show_question)
        when_shown(self, self.timeline.setFocus, session.recording_changed)
        self.timeline.edge_held.connect(self.stage.hold_edge)
        self.stage.offset.editingFinished.connect(self.timeline.setFocus)

    def _lay_out(self) -> None:
        buttons = self.buttons
        self.panels = QTabWidget()
        for panel, title in ((self.review, "Review"), (self.checks, "Checks"), (self.map, "Map")):
            self.panels.addTab(panel, title)
        self.panels.tabBar().setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.panels.setCornerWidget(self.saved)
        self.questions = questions = Panel(self.session, "", self.panels, self.learning)
        questions.title.hide()
        top = splitter("label-top", {Panel(self.session, "Motion", self.stage): 6, questions: 5})

        self.trace_menu = QMenu(self)
        self.trace_menu.aboutToShow.connect(lambda: self.timeline.traces.fill_menu(self.trace_menu))
        traces = QPushButton("Traces   ")
        traces.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        traces.setMenu(self.trace_menu)
        buttons["Looked through"].setCheckable(True)
        edits = [buttons[text] for text in ("Label as…", "Split", "Merge", "Delete", "Accept", "Looked through")]
        toolbar = row(self.transport, *edits, traces, grow=self.transport)
        bottom = card(column(toolbar, self.timeline, row(self.status, self.key, grow=self.status)))

        actions = card(column(self.action_list, row(buttons["New…"], buttons["Edit…"])))
        actions.setMinimumWidth(220)
        whole = splitter("label-sides", {holder(column(top, bottom, grow=top)): 17, actions: 5})
        self.setLayout(column(whole))

    def _make_commands(self) -> list[list[QAction]]:
        labelling = self.labelling
        timeline = self.timeline
        do = timeline.commands
        groups: list[list[tuple[str, str, Callable[[], object]]]] = [
            [
                ("Mark in", "I", labelling.set_in),
                ("Mark out", "O", labelling.set_out),
                ("Mark similar motion", "Ctrl+G", self._mark_similar),
                ("Label as…", "Ctrl+L", lambda: ask_name(labelling, self)),
                ("Loop what is marked", "Ctrl+R", do.loop),
                (_LOOK_THROUGH, "Ctrl+Return; Ctrl+Enter", self._look_through),
            ],
            [
                ("Accept", "Return; Enter", do.accept),
                ("Accept all in view", "Shift+Return; Shift+Enter", self._accept_in_view),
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
                ("Next label", "Down", partial(do.step_label, 1)),
                ("Previous label", "Up", partial(do.step_label, -1)),
                ("Next predicted bout", "Shift+Down", partial(do.step_predicted, 1)),
                ("Previous predicted bout", "Shift+Up", partial(do.step_predicted, -1)),
                ("Next recording or question", "PgDown", partial(do.turn_page, 1)),
                ("Previous recording or question", "PgUp", partial(do.turn_page, -1)),
            ],
            [
                (REVIEW, "F5", partial(self._start, self.review)),
                (CHECK, "F6", partial(self._start, self.checks)),
                (UPDATE, "Ctrl+U", self.learning.update_model),
                (PASS_ON, "Ctrl+Shift+U", self.learning.pass_on),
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
        self.timeline.setFocus()

    def hideEvent(self, event: QHideEvent) -> None:
        self._enable()

    def _enable(self) -> None:
        self.session.keeps_recording = self.isVisible()
        for command in self.commands.values():
            command.setEnabled(self.isVisible())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """An action's key is known by the character typed, so that digits work where they need Shift."""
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

    def _look_through(self) -> None:
        # A click has toggled the button, but it shows what is stored.
        self._describe()
        self.timeline.commands.toggle_looked_through()

    def _accept_in_view(self) -> None:
        self.timeline.commands.accept_between(self.timeline.start, self.timeline.end)

    def _start(self, panel: ReviewQueue | RandomChecks) -> None:
        self.panels.setCurrentWidget(panel)
        panel.start()

    def _show_question(self) -> None:
        if question := self.labelling.question:
            self.panels.setCurrentWidget(self.checks if question.is_check else self.review)
            self.timeline.setFocus()

    def _new_action(self) -> None:
        ActionDialog(self.labelling, self).open()

    def _edit_action(self) -> None:
        """The one chosen in the list, or else the label's in hand."""
        if action := self.action_list.current:
            ActionDialog(self.labelling, self, action).open()
        elif bout := self.timeline.commands.label_in_hand():
            ActionDialog(self.labelling, self, bout.action).open()
        else:
            self.status.setText("Choose an action in the list first.")

    def _describe_marks(self) -> None:
        self._described = ""
        self._describe()

    def _describe(self) -> None:
        if self.session.recording is None or not self.isVisible():
            return
        # A message stays until there is something new to say.
        if (words := self._marks_in_words()) != self._described:
            self._described = words
            self.status.setText(words)
        self.buttons["Accept"].setEnabled(self.session.timeline is not None)
        looked_through = self.buttons["Looked through"]
        looked_through.setText("Looked through this" if self.labelling.marked else "Looked through all")
        looked_through.setChecked(self.timeline.commands.is_looked_through)
        looked_through.setEnabled(self.labelling.question is None)
        tables = self.labelling.book.tables
        self.saved.setText("Saved ✓" if tables else "")
        self.saved.setToolTip(tip("\n".join(["Every edit is saved at once, in", *map(str, tables)])))

    def _marks_in_words(self) -> str:
        labelling = self.labelling
        marked = labelling.marked
        if (question := labelling.question) and question.is_check:
            return f"What is done at {timestamp(question.start, 2)}? Press the action's key. Esc stops."
        if labelling.stretch and labelling.chosen:
            return (
                f"{labelling.chosen.action}? A key renames it. Drag any edge that is wrong. Enter accepts the stretch."
            )
        if labelling.chosen:
            return describe(labelling.chosen)
        if marked and marked.predicted:
            return f"{marked.predicted}?  {_times(marked)}. Enter accepts; a key corrects."
        if marked:
            return f"{_times(marked)}. Press an action's key, or Ctrl+L to type one."
        if labelling.stretch:
            return "Click a bout and press a key to rename it. Drag any edge that is wrong. Enter accepts the stretch."
        if labelling.mark_in is not None:
            return (
                f"From {timestamp(labelling.mark_in, 2)}. Click or play on to where the bout ends, and press its key."
            )
        if labelling.windows:
            return "Press an action's key, or Ctrl+L, to label the marked windows."
        return "Drag along the labels to mark a bout, or press I where it starts."


def _times(span: Span) -> str:
    return f"{timestamp(span.start, 2)} to {timestamp(span.end, 2)}"
