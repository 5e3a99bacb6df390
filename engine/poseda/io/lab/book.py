"""A lab with the user's labels and decisions on it, kept in step with the tables on disk."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from poseda.core.lab import Lab, StrayLabels
from poseda.core.recording import Recording
from poseda.core.spelling import clean, name_key
from poseda.core.text import counted
from poseda.core.timeline import OTHER, Interval, Origin, Timeline, named, painted, renamed
from poseda.errors import DataError, PosedaError
from poseda.io.lab.catalogue import ActionEntry, ActionTables, Catalogue
from poseda.io.lab.conversions import Conversions
from poseda.io.lab.doubts import doubted_by_answers, questions_with
from poseda.io.lab.store import (
    ANSWER,
    FINISHED,
    REPETITION,
    REVIEWED,
    VIDEO,
    Fact,
    LabelStore,
    Owner,
    Unmatched,
    by_layer,
    in_layer,
)
from poseda.io.lab.tables import StoredTable, folder_of, locked_folders
from poseda.io.labels.completeness import unreviewed_notes
from poseda.io.motion.settings import add_kept
from poseda.io.paths import joined


class LabelBook:
    """The door to a lab's stored labels. `poseda.labels` has the edits.

    Attributes:
        lab: With the stored labels. It is a new object after each change, but a recording stays the same object until
            something about that recording changes.
        files: Each recording's path, by name. It does not exist if the recording is one of many in a file.
        catalogue: The actions' colours, keys and new names.
    """

    def __init__(self, lab: Lab) -> None:
        self._loaded = self.lab = lab
        self._folder = lab.root or folder_of(lab.location)
        self._recordings = {recording.name: recording for recording in lab.recordings}
        self.files = {name: joined(self._folder, name) for name in self._recordings} if self._folder else {}
        self.catalogue = Catalogue({})
        self._store = LabelStore(dict(self._recordings), self.files, self._folder)
        self._actions = ActionTables(self._folder, self.files.values())
        self._spellings = {name_key(action): action for action in (*lab.actions, OTHER)}
        # The facts that each of `_recordings` was made with, and those whose names do not label them for now.
        self._attached: dict[str, tuple[Fact, ...]] = {}
        self._doubted: set[str] = set()
        self._orientations_to_store = lab.orientations
        self._conversions = Conversions()
        self.refresh()

    @property
    def problems(self) -> list[str]:
        """The damaged tables, whose labels are missing from `lab`."""
        return [table.problem for table in self._all_tables() if table.problem]

    @property
    def refusal(self) -> str:
        """Why edits wait in the spare folder, if they do."""
        return self._store.refusal or self._actions.refusal

    @property
    def tables(self) -> list[Path]:
        """The tables that hold labels of these recordings."""
        return self._store.in_use

    def recording(self, name: str) -> Recording:
        return self._recordings[name]

    def facts(self, owner: Owner) -> tuple[Fact, ...]:
        """As the table spells them, before any rename."""
        return self._store.facts(owner)

    def spelled(self, action: str) -> str:
        """The lab's current name for an action, however it is typed: "sit_down" for "Sit down"."""
        action = clean(action)
        return self.catalogue.name_of(self._spellings.get(name_key(action), action))

    def refresh(self) -> bool:
        """Take in what other windows and spreadsheets have saved, and say whether there was anything."""
        if not self.files or self._vanished_folder():
            return False
        changed = [self._store.refresh(), *(table.refresh() for table in self._actions.tables)]
        if any(changed):
            self._attach()
        return any(changed)

    def prepare_to_edit(self) -> None:
        """Optional. Among thousands of labels, it makes the first edit as quick as the later ones."""
        self._store.prepare_to_save()

    @contextmanager
    def editing(self, owners: Iterable[Owner]) -> Iterator[None]:
        """Within it the book is up to date, and no other window writes these owners' tables."""
        if self._folder is None:
            raise DataError(f"{self.lab.title} has no folder to keep labels in.")
        if vanished := self._vanished_folder():
            raise DataError(f"{vanished} is no longer there. Open the data from its new place.")
        homes = [self._store.home_of(owner).folder for owner in owners]
        existing = [table.folder for table in self._all_tables() if table.exists]
        with locked_folders([self._folder, self._store.spare.folder, *homes, *existing]):
            self.refresh()
            yield

    def save(self, facts: Mapping[Owner, Sequence[Fact]], entries: Mapping[str, ActionEntry | None]) -> None:
        """Call it while `editing`."""
        try:
            if entries or self._actions.spare.rows:
                self._actions.save(entries)
            if facts:
                self._store.save(facts)
                self._keep_orientations()
        finally:
            self._attach()

    def _keep_orientations(self) -> None:
        """Once a lab is labelled, no file that arrives later may turn the present ones."""
        if self._orientations_to_store and self._folder and not self.refusal:
            # The labels are safe without it.
            with suppress(PosedaError):
                add_kept(self._folder, self._orientations_to_store)
            self._orientations_to_store = {}

    def _all_tables(self) -> list[StoredTable[Any]]:
        return [*self._store.tables, *self._actions.tables]

    def _vanished_folder(self) -> Path | None:
        """A folder that was moved or unplugged took its tables along, and must not be made anew."""
        spare = self._store.spare.folder
        folders = [table.folder for table in self._all_tables() if table.exists and table.folder != spare]
        if self._folder and self._loaded.location != "demo":
            folders.insert(0, self._folder)
        return next((folder for folder in folders if not folder.exists()), None)

    def _attach(self) -> None:
        catalogue = self._actions.catalogue()
        if catalogue != self.catalogue:
            self.catalogue = catalogue
            self._attached = {}
        doubted = self._names_in_doubt()
        for loaded in self._loaded.recordings:
            name = loaded.name
            facts = self.facts(name)
            if self._attached.get(name) is not facts or (name in doubted) != (name in self._doubted):
                self._attached[name] = facts
                recording = loaded.without_labels() if name in doubted else loaded
                recording = self._renamed(self._with_facts(recording, facts))
                if _said_about(recording) != _said_about(self._recordings[name]):
                    self._recordings[name] = recording
        self._doubted = doubted
        strays = self._strays()
        changes: dict[str, Any] = {
            "recordings": tuple(self._recordings.values()),
            "finished": self._loaded.finished | self._finished(),
            "strays": strays,
            "problems": tuple(dict.fromkeys([*self._loaded.problems, *map(_describe, strays)])),
            "notes": tuple(dict.fromkeys([*self._loaded.notes, *unreviewed_notes(self._recordings.values())])),
            "questions": questions_with(self._loaded, self._recordings.values()),
        }
        if any(getattr(self.lab, name) != value for name, value in changes.items()):
            self.lab = replace(self._loaded, **changes)

    def _names_in_doubt(self) -> set[str]:
        in_use = [recording for recording in self._loaded.recordings if recording.proposed_action and recording.labels]
        if not in_use:
            return set()
        proposals = {recording.name: self.spelled(recording.proposed_action) for recording in in_use}
        actions = {
            name: {fact.action for fact in self.facts(name) if fact.layer in (ANSWER, Origin.CHECK)}
            for name in self._recordings
        }
        return doubted_by_answers(proposals, {name: map(self.spelled, actions[name]) for name in actions})

    def _renamed(self, recording: Recording) -> Recording:
        """With every action under its current name, and in one spelling."""

        def respelled(intervals: tuple[Interval, ...]) -> tuple[Interval, ...]:
            actions = dict.fromkeys(map(attrgetter("action"), intervals))
            for action in actions:
                self._spellings.setdefault(name_key(action), action)
            names = {action: name for action in actions if (name := self.spelled(action)) != action}
            return renamed(intervals, names) if names else intervals

        return replace(
            recording,
            labels=replace(recording.labels, bouts=respelled(recording.labels.bouts)),
            answers=replace(recording.answers, bouts=respelled(recording.answers.bouts)),
            checks=respelled(recording.checks),
            repetitions=respelled(recording.repetitions),
        )

    def _with_facts(self, recording: Recording, facts: Sequence[Fact]) -> Recording:
        layers = by_layer(facts)
        recording = _with_video_offset(recording, layers[VIDEO])
        if not facts:
            return recording
        looked_at = [
            Interval(fact.start, fact.end, OTHER if fact.origin == REVIEWED else "") for fact in layers[REVIEWED]
        ]
        labels = recording.labels
        answers = Timeline(tuple(self._conversions.map(recording.name, _interval, layers[ANSWER])))
        if labels.bouts:
            # The gaps between the data's labels are as much the truth as they are, and so no answers to learn from.
            labels = replace(labels, reviewed=named(painted(labels.reviewed, looked_at)))
        else:
            answers = replace(answers, reviewed=named(looked_at))
        return replace(
            recording,
            labels=labels,
            answers=answers,
            checks=tuple(map(_interval, layers[Origin.CHECK])),
            repetitions=tuple(Interval(fact.start, fact.end, fact.action) for fact in layers[REPETITION]),
        )

    def _finished(self) -> set[str]:
        return {
            self._recordings[name].subject
            for name, facts in self._attached.items()
            if FINISHED in map(attrgetter("origin"), facts)
        }

    def _strays(self) -> tuple[StrayLabels, ...]:
        is_one_file = len(self.files) == 1 and Path(self._loaded.location).is_file()
        strays = []
        for owner, cause in self._store.stray_causes(only_open_files=is_one_file).items():
            facts = self.facts(owner)
            if any(fact.layer not in (VIDEO, FINISHED) for fact in facts):
                labels = tuple(map(_interval, [*in_layer(facts, ANSWER), *in_layer(facts, Origin.CHECK)]))
                seconds = owner.stamp.frames / owner.stamp.rate if owner.stamp.rate else 0.0
                strays.append(StrayLabels(self._name_of(owner), owner.subject, cause, labels, seconds, owner))
        return tuple(strays)

    def _name_of(self, owner: Unmatched) -> str:
        assert self._folder is not None
        if owner.path.anchor != self._folder.anchor:
            return owner.path.as_posix()
        return Path(os.path.relpath(owner.path, self._folder)).as_posix()


def _with_video_offset(recording: Recording, offsets: Sequence[Fact]) -> Recording:
    """Labels that were made on the video move with it."""
    if recording.video is None:
        return recording
    offset = offsets[-1].start if offsets else recording.video.offset
    recording = replace(recording, video=recording.video._replace(offset=offset))
    if recording.labelled_at_offset is None or recording.labelled_at_offset == offset:
        return recording
    delay = round((offset - recording.labelled_at_offset) * recording.rate) / recording.rate
    labels = recording.labels.excerpt(delay, delay + recording.seconds)
    return replace(recording, labels=labels, labelled_at_offset=offset)


def _interval(fact: Fact) -> Interval:
    return Interval(fact.start, fact.end, fact.action, Origin(fact.origin))


def _said_about(recording: Recording) -> tuple[object, ...]:
    return recording.labels, recording.answers, recording.checks, recording.repetitions, recording.video


def _describe(stray: StrayLabels) -> str:
    what = counted(len(stray.labels), "label") if stray.labels else "the marks"
    return (
        f"{what} of {stray.file}: {stray.cause}. They are kept. Attach them to a recording in the window, "
        "or correct their rows in poseda-labels.csv and empty the mark there."
    )
