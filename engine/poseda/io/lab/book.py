"""A lab's answers and catalogue, in step with the tables on disk."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from poseda.core.lab import Lab
from poseda.core.recording import Recording
from poseda.core.timeline import Interval
from poseda.errors import DataError
from poseda.io.lab import places
from poseda.io.lab.action_tables import ActionTables
from poseda.io.lab.catalogue import Catalogue, Entry
from poseda.io.lab.label_tables import LabelTables


class LabelBook:
    """`lab` carries the answers. A recording stays the same object until its own labels change."""

    def __init__(self, lab: Lab) -> None:
        self._loaded = self.lab = lab
        self._labels = LabelTables(lab)
        self._actions = ActionTables(lab.location, self.files.values())
        self.catalogue = Catalogue({})
        self._current = {recording.name: recording for recording in lab.recordings}
        self._attached: dict[str, tuple[Interval, ...]] = {}
        self.refresh()

    @property
    def files(self) -> dict[str, Path]:
        """Each recording's path, by name."""
        return self._labels.files

    @property
    def problems(self) -> list[str]:
        """The damaged tables, whose labels are missing from `lab`."""
        return [*self._labels.problems, *self._actions.problems]

    @property
    def refusal(self) -> str:
        """Why edits wait in the spare folder, if they do."""
        return self._labels.refusal or self._actions.refusal

    @property
    def tables(self) -> list[Path]:
        return self._labels.in_use

    @property
    def _has_gone(self) -> bool:
        """A folder that was moved or unplugged took its tables along, and must not be made anew."""
        folder = self._labels.folder
        return folder is not None and self._loaded.location != "demo" and not folder.exists()

    def recording(self, name: str) -> Recording:
        return self._current[name]

    def stored_answers(self, name: str) -> tuple[Interval, ...]:
        """As the table spells them, before any rename."""
        return self._labels.answers(name)

    def refresh(self) -> bool:
        """Take in what other windows and spreadsheets have saved, and say whether there was anything."""
        if self._has_gone:
            return False
        changed = [self._labels.refresh(), self._actions.refresh()]
        if any(changed) and self.files:
            self._attach()
        return any(changed)

    @contextmanager
    def editing(self, names: Sequence[str]) -> Iterator[None]:
        """Within it the book is up to date, and no other window writes."""
        if not self.files:
            raise DataError(f"{self.lab.title} has no folder to keep labels in.")
        if self._has_gone:
            raise DataError(f"{self._labels.folder} is no longer there. Open the data from its new place.")
        with places.locked(self._labels.folders_to_lock(names) | self._actions.folders_to_lock()):
            self.refresh()
            yield

    def save(self, answers: Mapping[str, Sequence[Interval]], entries: Mapping[str, Entry | None]) -> None:
        """Call it while `editing`."""
        try:
            if entries or self._actions.spare.rows:
                self._actions.save(entries)
            if answers:
                self._labels.save(answers)
        finally:
            self._attach()

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {action.casefold(): action for action in self._loaded.actions}

    def _renamed(self, labels: tuple[Interval, ...]) -> tuple[Interval, ...]:
        """Under their current names, and with one spelling for "Walk" and "walk"."""
        names = {
            action: self.catalogue.name_of(self._spellings.setdefault(action.casefold(), action))
            for action in dict.fromkeys(label.action for label in labels)
        }
        if all(old == new for old, new in names.items()):
            return labels
        return tuple(label._replace(action=names[label.action]) for label in labels)

    def _attach(self) -> None:
        if (catalogue := self._actions.read()) != self.catalogue:
            self.catalogue, self._attached = catalogue, {}
        recordings = []
        for loaded, current in zip(self._loaded.recordings, self.lab.recordings, strict=True):
            stored = self.stored_answers(loaded.name) or (*loaded.answers.bouts, *loaded.checks)
            if self._attached.get(loaded.name) is not stored:
                self._attached[loaded.name] = stored
                labels = replace(loaded.labels, bouts=self._renamed(loaded.labels.bouts))
                new = replace(loaded, labels=labels).with_answers(self._renamed(stored))
                if (new.labels, new.answers, new.checks) != (current.labels, current.answers, current.checks):
                    current = new
            recordings.append(current)
        if tuple(recordings) != self.lab.recordings:
            self.lab = replace(self._loaded, recordings=tuple(recordings))
            self._current = {recording.name: recording for recording in recordings}
