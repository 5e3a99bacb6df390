"""Who is the target, and who are the sources."""

from collections.abc import Sequence

from PySide6.QtCore import QObject, Signal

from poseda_gui.state.session import Session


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
