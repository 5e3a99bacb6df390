"""Who is in the data and where each one stands. A click makes one the target, and ticks choose the sources."""

from collections import Counter

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from poseda.core import Recording, duration, natural_key
from poseda.runs import Scores
from poseda_gui import theme
from poseda_gui.state.session import Session
from poseda_gui.state.split import Split
from poseda_gui.views.widgets import tip, when_shown

NAME, ROLE, LABELLED, RESULT, CHECKED, FINISHED = range(6)
_HEADINGS = {
    "Person": "Click a name to make that person the target. Unfold it to play their recordings.",
    "Source": "The next run learns from the ticked sources, and adapts to the target.",
    "Labelled": "How much of the person's time has a label.",
    "Result": "The frame accuracy of the person's timeline or, without labels to score, which model made it.",
    "Checked": "How often the timeline is right at the moments that you checked at random.",
    "Finished": "Tick a person who is finished, and no update will change their result.",
}
_CHECKS_FOR_A_SHARE = 10
_CHECK_STATE = Qt.ItemDataRole.CheckStateRole


class PeopleList(QTreeWidget):
    finished_ticked = Signal(str, bool)

    def __init__(self, session: Session, split: Split) -> None:
        super().__init__()
        self.session = session
        self.split = split
        self.rows: dict[str, QTreeWidgetItem] = {}
        # The recordings whose labels the rows show. An edit makes a new one.
        self._described: set[Recording] = set()
        self._target_shown = ""
        self.setHeaderLabels(list(_HEADINGS))
        for place, help in enumerate(_HEADINGS.values()):
            self.headerItem().setToolTip(place, tip(help))
        self.setIndentation(12)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setUniformRowHeights(True)
        self.setMinimumHeight(90)
        self.header().setObjectName("tight")
        self.header().setMinimumSectionSize(24)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        self.itemClicked.connect(self._clicked)
        self.itemChanged.connect(self._ticked)
        session.dataset_changed.connect(self._list)
        changes = (session.labels_changed, session.timelines_changed, session.filter_changed, session.theme_changed)
        when_shown(self, self._refresh, split.changed, session.dataset_changed, *changes)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and (item := self.currentItem()):
            self._clicked(item, NAME)
        else:
            super().keyPressEvent(event)

    def _list(self) -> None:
        assert self.session.lab is not None
        lab = self.session.lab
        with QSignalBlocker(self):
            self.clear()
            self.rows = {name: QTreeWidgetItem(self, [name]) for name in lab.subjects}
            for place, recording in enumerate(lab.recordings):
                child = QTreeWidgetItem(self.rows[recording.subject])
                child.setFirstColumnSpanned(True)
                child.setToolTip(NAME, tip(recording.name))
                child.setData(NAME, Qt.ItemDataRole.UserRole, place)
        self._described = set()

    def _refresh(self) -> None:
        if list(self.rows) != self.split.people or not self.rows:
            return
        for place in (RESULT, CHECKED, FINISHED):
            self.setColumnHidden(place, self.session.run is None)
        if self._target_shown != self.split.target:
            self._target_shown = self.split.target
            self.scrollToItem(self.rows[self.split.target])
        assert self.session.lab is not None
        by_person: dict[str, list[Recording]] = {person: [] for person in self.rows}
        for recording in self.session.lab.recordings:
            by_person[recording.subject].append(recording)
        sources = self.split.sources
        with QSignalBlocker(self):
            for person, item in self.rows.items():
                if not self._described.issuperset(by_person[person]):
                    _show_labels(item, by_person[person])
                self._show_role(person, item, is_source=person in sources)
                self._show_standing(person, item, by_person[person])
        self._described = set(self.session.lab.recordings)

    def _show_role(self, person: str, item: QTreeWidgetItem, is_source: bool) -> None:
        is_target = person == self.split.target
        can_teach = not is_target and person in self.split.labelled
        item.setText(ROLE, "target" if is_target else "")
        item.setData(ROLE, _CHECK_STATE, _ticked(is_source) if can_teach else None)
        item.setToolTip(NAME, tip(f"Click to make {person} the target"))
        font = self.font()
        font.setBold(is_target)
        colour = theme.colours.target if is_target else theme.colours.text
        for place in (NAME, ROLE):
            item.setFont(place, font)
            item.setForeground(place, theme.faded(colour, 1 if self.session.filter.shows_person(person) else 0.4))

    def _show_standing(self, person: str, item: QTreeWidgetItem, recordings: list[Recording]) -> None:
        assert self.session.lab is not None
        summary = self.session.summary_of(person)
        colour = theme.colours.text
        if summary and summary.final.frame_accuracy is not None and summary.baseline.frame_accuracy is not None:
            before, after = summary.baseline.frame_accuracy, summary.final.frame_accuracy
            text = f"{after:.0%}"
            colour = theme.change_colour(round(after - before, 2))
            item.setToolTip(RESULT, tip(f"Frame accuracy: source only {before:.1%}, {summary.scored} {after:.1%}"))
        else:
            text = summary.kept if summary else ""
            item.setToolTip(RESULT, "")
        item.setText(RESULT, text)
        item.setForeground(RESULT, QColor(colour))
        checks = self.session.predictions.check_scores(recordings)
        item.setText(CHECKED, _checked(checks))
        item.setToolTip(CHECKED, tip(checks.checked()))
        item.setData(FINISHED, _CHECK_STATE, _ticked(person in self.session.lab.finished) if summary else None)

    def _clicked(self, item: QTreeWidgetItem, place: int) -> None:
        assert self.session.lab is not None
        if item.parent():
            self.session.show_recording(self.session.lab.recordings[item.data(NAME, Qt.ItemDataRole.UserRole)])
            self.session.clock.set_playing(True)
            return
        self.clearSelection()
        if place not in (ROLE, FINISHED):
            self.split.choose(item.text(NAME))
            self.session.show_person(item.text(NAME))

    def _ticked(self, item: QTreeWidgetItem, place: int) -> None:
        is_ticked = item.checkState(place) == Qt.CheckState.Checked
        if place == ROLE:
            self.split.tick(item.text(NAME), is_ticked)
        elif place == FINISHED:
            self.finished_ticked.emit(item.text(NAME), is_ticked)


def _show_labels(item: QTreeWidgetItem, recordings: list[Recording]) -> None:
    total = Counter[str]()
    for place, recording in enumerate(recordings):
        total.update(recording.labelled_seconds)
        actions = ", ".join(sorted(recording.labelled_seconds, key=natural_key)) or "unlabelled"
        facts = [recording.name.rpartition("/")[2], duration(recording.seconds), actions]
        if child := item.child(place):
            child.setText(NAME, "  ·  ".join(facts))
    labelled = _briefly(sum(total.values())) if total else "none"
    item.setText(LABELLED, labelled)
    lines = [f"{labelled} of {duration(sum(recording.seconds for recording in recordings))}"]
    lines += [f"{action}: {duration(seconds)}" for action, seconds in total.items()]
    item.setToolTip(LABELLED, tip("\n".join(lines)))


def _briefly(seconds: float) -> str:
    """In one unit, for a narrow column."""
    if seconds >= 2 * 3600:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 60:.0f} min" if seconds >= 120 else f"{seconds:.0f} s"


def _checked(scores: Scores) -> str:
    """A share of a few checks would claim too much."""
    if scores.checks >= _CHECKS_FOR_A_SHARE:
        return f"{scores.checks_right / scores.checks:.0%}"
    return f"{scores.checks_right} of {scores.checks}" if scores.checks else ""


def _ticked(is_ticked: bool) -> Qt.CheckState:
    return Qt.CheckState.Checked if is_ticked else Qt.CheckState.Unchecked
