"""Who is in the data and where each one stands. A click makes one the target, and ticks choose the sources."""

from collections import Counter
from collections.abc import Sequence

from PySide6.QtCore import QObject, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from poseda.core import Recording, duration, natural_key
from poseda.runs import Scores
from poseda_gui import theme
from poseda_gui.session import Session
from poseda_gui.widgets import tip, when_shown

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


class Split(QObject):
    """The target and the sources of the next run."""

    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.session = session
        self.target = ""
        # The people who have labels.
        self.labelled: set[str] = set()
        self._unticked: set[str] = set()
        session.dataset_changed.connect(self._start_again)
        session.labels_changed.connect(self._relabel)
        session.run_changed.connect(self._follow_person)

    @property
    def people(self) -> list[str]:
        return self.session.lab.subjects if self.session.lab else []

    @property
    def sources(self) -> tuple[str, ...]:
        ticked = self.labelled - self._unticked - {self.target}
        return tuple(name for name in self.people if name in ticked)

    @property
    def has_sources(self) -> bool:
        """Whether anyone but the target has labels."""
        return bool(self.labelled - {self.target})

    def choose(self, target: str, sources: Sequence[str] | None = None) -> None:
        """No `sources` keeps the ticks, and an empty tuple ticks everyone."""
        if target in self.people:
            self.target = target
        if sources is not None:
            self._unticked = set(self.people) - {*sources, self.target} if sources else set()
        self.changed.emit()

    def tick(self, person: str, is_source: bool) -> None:
        if is_source:
            self._unticked.discard(person)
        else:
            self._unticked.add(person)
        self.changed.emit()

    def _with_labels(self) -> set[str]:
        assert self.session.lab is not None
        return {recording.subject for recording in self.session.lab.recordings if recording.labelled_seconds}

    def _start_again(self) -> None:
        self.labelled = self._with_labels()
        self.choose(next((name for name in self.people if name not in self.labelled), self.people[-1]), ())

    def _follow_person(self) -> None:
        """In a run for everyone, the person whose result is shown is the target in every view."""
        run = self.session.run
        if run and len(self.session.people_with_results) > 1 and run.summary.target not in ("", self.target):
            self.choose(run.summary.target)

    def _relabel(self) -> None:
        if (labelled := self._with_labels()) != self.labelled:
            self.labelled = labelled
            self.changed.emit()


class PeopleList(QTreeWidget):
    finished_ticked = Signal(str, bool)

    def __init__(self, session: Session, split: Split) -> None:
        super().__init__()
        self.session = session
        self.split = split
        self.rows: dict[str, QTreeWidgetItem] = {}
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
        with QSignalBlocker(self):
            self._show_labels()
            for person, item in self.rows.items():
                self._show_role(person, item)
                self._show_standing(person, item)

    def _show_labels(self) -> None:
        """Rewrites only the rows of the people whose recordings are new or were edited."""
        assert self.session.lab is not None
        lab = self.session.lab
        edited = {recording.subject for recording in lab.recordings if recording not in self._described}
        self._described = set(lab.recordings)
        for person in edited:
            item = self.rows[person]
            recordings = lab.of(person)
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

    def _show_role(self, person: str, item: QTreeWidgetItem) -> None:
        is_target = person == self.split.target
        can_teach = not is_target and person in self.split.labelled
        item.setText(ROLE, "target" if is_target else "")
        item.setData(ROLE, _CHECK_STATE, _ticked(person in self.split.sources) if can_teach else None)
        item.setToolTip(NAME, tip(f"Click to make {person} the target"))
        font = self.font()
        font.setBold(is_target)
        colour = theme.colours.target if is_target else theme.colours.text
        for place in (NAME, ROLE):
            item.setFont(place, font)
            item.setForeground(place, theme.faded(colour, 1 if self.session.filter.shows_person(person) else 0.4))

    def _show_standing(self, person: str, item: QTreeWidgetItem) -> None:
        assert self.session.lab is not None
        summary = self.session.summary_of(person)
        text = ""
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
        checks = self.session.predictions.check_scores(self.session.lab.of(person))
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
