"""poseda-labels.csv: all that the user has said about the time in their recordings.

A recording's rows may lie in a table in any folder above it. While that table cannot be written, changes wait in a
spare table in the user's folder.
"""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, groupby, takewhile
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from poseda.core.recording import Recording
from poseda.core.spelling import folded
from poseda.core.timeline import Origin, painted
from poseda.errors import DataError, PosedaError
from poseda.io.lab.conversions import Conversions
from poseda.io.lab.stamps import Stamp, Stamps, file_hash
from poseda.io.lab.tables import Comments, StoredTable, spare_folder, with_parents
from poseda.io.paths import joined

# What the `origin` column may hold beside the origins of labels.
REVIEWED = "reviewed"  # the user looked through this span, so time without a label is idle
UNREVIEWED = "unreviewed"  # nobody did, whatever poseda assumes
REPETITION = "repetition"
VIDEO = "video"  # start and end are the video's times at the recording's start and end
FINISHED = "finished"  # the recording's person is
# The layer of every label that is no check. Facts cover one another only within a layer.
ANSWER = "answer"
_LAYERS: dict[str, str] = dict.fromkeys(Origin, ANSWER) | {
    Origin.CHECK: Origin.CHECK,
    REVIEWED: REVIEWED,
    UNREVIEWED: REVIEWED,
    REPETITION: REPETITION,
    VIDEO: VIDEO,
    FINISHED: FINISHED,
}
_WITHDRAWN = "withdrawn "
# Enough to give back the very frame at the highest rate.
DECIMALS = 4


class Fact(NamedTuple):
    """What one row says, in seconds from the recording's first frame."""

    start: float
    end: float
    action: str
    origin: str
    comments: Comments = ()

    @property
    def layer(self) -> str:
        return _LAYERS[self.origin]

    @property
    def without_comments(self) -> "Fact":
        return self._replace(comments=())


class Unmatched(NamedTuple):
    """The recording that some rows were made on, if it is none of the open ones."""

    path: Path
    subject: str
    stamp: Stamp


# Whose facts some are: an open recording's, by its name, or not.
Owner = str | Unmatched


def by_layer(facts: Iterable[Fact]) -> defaultdict[str, list[Fact]]:
    layers: defaultdict[str, list[Fact]] = defaultdict(list)
    for origin, neighbours in groupby(facts, attrgetter("origin")):
        layers[_LAYERS[origin]].extend(neighbours)
    return layers


def in_layer(facts: Iterable[Fact], layer: str) -> list[Fact]:
    return [fact for fact in facts if fact.layer == layer]


def settled(facts: Iterable[Fact]) -> tuple[Fact, ...]:
    """In order of time, and with later facts standing over earlier ones of their layer."""
    return tuple(sorted(chain.from_iterable(painted((), layer) for layer in by_layer(facts).values())))


class _Row(NamedTuple):
    file: str
    subject: str
    fact: Fact
    stamp: Stamp
    # In the spare table: takes back the same fact in a table that could not be written.
    withdrawn: bool = False


class _LabelTable(StoredTable[_Row]):
    FILE_NAME = "poseda-labels.csv"
    COLUMNS = ("file", "subject", "action", "start", "end", "origin", "rate", "frames", "mark")
    REQUIRED = ("file", "action", "start", "end")
    NUMERIC = ("start", "end", "rate", "frames")

    def row_from(self, cells: dict[str, Any], comments: Comments) -> _Row:
        written = cells["origin"].casefold()
        origin = written.removeprefix(_WITHDRAWN) or Origin.TYPED.value
        if not cells["file"]:
            raise DataError("has no file")
        if origin not in _LAYERS:
            raise DataError(f"has the origin {cells['origin']!r}; leave it empty, or use one of {', '.join(_LAYERS)}")
        start, end = round(cells["start"], DECIMALS), round(cells["end"], DECIMALS)
        if not -math.inf < start < end < math.inf or (start < 0 and origin != VIDEO):
            raise DataError("needs a start and a later end, in seconds")
        stamp = Stamp(mark=cells["mark"])
        if 0 < cells["rate"] < math.inf and 0 < cells["frames"] < math.inf:
            stamp = Stamp(cells["rate"], int(cells["frames"]), cells["mark"])
        fact = Fact(start, end, cells["action"], origin, comments)
        return _Row(cells["file"], cells["subject"], fact, stamp, written.startswith(_WITHDRAWN))

    def cells_of(self, row: _Row) -> tuple[Sequence[object], Comments]:
        fact = row.fact
        stamp = row.stamp
        origin = _WITHDRAWN + fact.origin if row.withdrawn else str(fact.origin)
        said = [row.file, row.subject, fact.action, fact.start, fact.end, origin]
        return [*said, stamp.rate or "", stamp.frames or "", stamp.mark], fact.comments


class LabelStore:
    """The facts about some recordings, by their owners.

    Args:
        files: The path of each recording, by name.
        folder: Where a new table goes.

    Attributes:
        refusal: Why the last change went to the spare table, if it did.
    """

    def __init__(self, recordings: Mapping[str, Recording], files: Mapping[str, Path], folder: Path | None) -> None:
        self._recordings = recordings
        self._files = files
        self._folder = folder
        self._stamps = Stamps(recordings, files)
        self._names = {file: name for name, file in files.items()}
        self._names_in_any_spelling = {folded(file.as_posix()): name for name, file in files.items()}
        folders = [file.parent for file in files.values()]
        self.beside = [_LabelTable(above) for above in with_parents([*folders, folder] if folder else folders)]
        self.spare = _LabelTable(spare_folder())
        self.refusal = ""
        self._rows: dict[_LabelTable, dict[Owner, list[_Row]]] = {self.spare: {}}
        self._facts: dict[Owner, tuple[Fact, ...]] = {}
        # The table in which each unmatched owner's rows were found.
        self._table_of_unmatched: dict[Unmatched, _LabelTable] = {}
        self._conversions = Conversions()

    @property
    def tables(self) -> list[_LabelTable]:
        return [*self.beside, self.spare]

    @property
    def in_use(self) -> list[Path]:
        """The tables that have rows of the open recordings."""
        return [table.path for table, rows in self._rows.items() if any(isinstance(owner, str) for owner in rows)]

    def refresh(self) -> bool:
        """Read the tables that have changed, and say whether any had."""
        changed = [table for table in self.tables if table.refresh()]
        for table in changed:
            self._assign_rows(table)
        return bool(changed)

    def facts(self, owner: Owner) -> tuple[Fact, ...]:
        """It stays the same object until they change."""
        if owner not in self._facts:
            facts = self._facts_beside(owner)
            if waiting := self._rows[self.spare].get(owner):
                withdrawn = {self._fact_of(row, owner).without_comments for row in waiting if row.withdrawn}
                added = [self._fact_of(row, owner) for row in waiting if not row.withdrawn]
                facts = settled([*(fact for fact in facts if fact.without_comments not in withdrawn), *added])
            self._facts[owner] = facts
        return self._facts[owner]

    def stray_causes(self, only_open_files: bool) -> dict[Unmatched, str]:
        """The owners of rows that are meant for this data and fit none of it, each with the cause."""
        causes = {}
        for owner, table in self._table_of_unmatched.items():
            if not self.facts(owner):
                continue
            name = self._name_at(owner.path)
            if name and owner.stamp.mark and not self._stamps.still_fits(name, owner.stamp):
                causes[owner] = "the file has changed since they were made"
            elif name:
                causes[owner] = "they lie beyond the recording's end"
            elif not only_open_files and not os.path.lexists(owner.path) and self._is_inside(owner.path, table.path):
                causes[owner] = "there is no such file"
        return causes

    def home_of(self, owner: Owner) -> _LabelTable:
        """The nearest table above a recording that belongs to this data; else a new one in the opened folder."""
        if isinstance(owner, Unmatched):
            return self._table_of_unmatched[owner]
        above = [table for table in reversed(self.beside) if table.folder in self._files[owner].parents]
        for table in above:
            if table.exists and (self._is_inside(table.path) or table.path in self.in_use):
                return table
        # A manifest may list files outside its folder.
        return next((table for table in above if table.folder == self._folder), above[0])

    def prepare_to_save(self) -> None:
        """Convert what is stored now, so that the first edit is as quick as the later ones."""
        for table, rows_by_owner in self._rows.items():
            table.lines_of(table.rows)
            for owner in rows_by_owner:
                self._rows_for(table, owner, self.facts(owner))

    def save(self, changed: Mapping[Owner, Sequence[Fact]]) -> None:
        """Store these owners' facts, and bring home any others that wait in the spare table."""
        waiting = [owner for owner in self._rows[self.spare] if self.home_of(owner) is not self.spare]
        wanted = {**{owner: self.facts(owner) for owner in waiting}, **changed}
        by_home: dict[_LabelTable, list[Owner]] = defaultdict(list)
        for owner in wanted:
            by_home[self.home_of(owner)].append(owner)
        spared = {owner: self._rows_for(self.spare, owner, wanted[owner]) for owner in by_home.pop(self.spare, [])}
        self.refusal = ""
        for home, owners in by_home.items():
            try:
                self._write(home, {owner: self._rows_for(home, owner, wanted[owner]) for owner in owners})
                for table in self._tables_with(owners):
                    if table is not home:
                        self._write(table, {owner: [] for owner in owners})
                spared |= {owner: [] for owner in owners}
            except PosedaError as error:
                self.refusal = str(error)
                spared |= {owner: self._difference(owner, wanted[owner]) for owner in owners}
        self._write(self.spare, spared)

    def _is_inside(self, *paths: Path) -> bool:
        return self._folder is not None and any(path.is_relative_to(self._folder) for path in paths)

    def _tables_with(self, owners: Sequence[Owner]) -> list[_LabelTable]:
        """The tables beside the data that have rows of these owners, outermost first."""
        tables = [table for table, rows in self._rows.items() if not rows.keys().isdisjoint(owners)]
        return sorted((table for table in tables if table is not self.spare), key=lambda table: len(table.path.parts))

    def _facts_beside(self, owner: Owner) -> tuple[Fact, ...]:
        rows = [row for table in self._tables_with([owner]) for row in self._rows[table][owner] if not row.withdrawn]
        return settled(self._conversions.map(owner, partial(self._fact_of, owner=owner), rows))

    def _difference(self, owner: Owner, wanted: Sequence[Fact]) -> list[_Row]:
        """Only what the folder's tables lack, so that edits made there meanwhile still count."""
        stored = {fact.without_comments for fact in self._facts_beside(owner)}
        withdrawn = self._rows_for(self.spare, owner, stored - {fact.without_comments for fact in wanted})
        added = self._rows_for(self.spare, owner, [fact for fact in wanted if fact.without_comments not in stored])
        return [*(row._replace(withdrawn=True) for row in withdrawn), *added]

    def _fact_of(self, row: _Row, owner: Owner) -> Fact:
        """On the frames of an open recording."""
        fact = row.fact
        if isinstance(owner, Unmatched) or fact.origin == VIDEO:
            return fact
        recording = self._recordings[owner]
        rate = _rate_of(row, recording)
        first = round(fact.start * rate)
        last = min(max(round(fact.end * rate), first + 1), len(recording))
        return fact._replace(start=first / recording.rate, end=last / recording.rate)

    def _rows_for(self, table: _LabelTable, owner: Owner, facts: Iterable[Fact]) -> list[_Row]:
        if isinstance(owner, Unmatched):
            path, subject, stamp = owner
        else:
            path, subject, stamp = self._files[owner], self._recordings[owner].subject, self._stamps.of(owner)
        if table is not self.spare and path.is_relative_to(table.folder):
            path = path.relative_to(table.folder)
        file = path.as_posix()

        def row_of(fact: Fact) -> _Row:
            rounded = fact._replace(start=round(fact.start, DECIMALS), end=round(fact.end, DECIMALS))
            return _Row(file, subject, rounded, stamp)

        return self._conversions.map((table, owner), row_of, sorted(facts))

    def _write(self, table: _LabelTable, changed: Mapping[Owner, list[_Row]]) -> None:
        old = self._rows.get(table, {})
        if any(rows != old.get(owner, []) for owner, rows in changed.items()):
            table.write(sorted(chain.from_iterable({**old, **changed}.values()), key=attrgetter("file")))
            self._assign_rows(table)

    def _assign_rows(self, table: _LabelTable) -> None:
        """Give each of a table's rows to its owner."""
        groups = [
            (made_on, list(rows)) for made_on, rows in groupby(table.rows, attrgetter("file", "subject", "stamp"))
        ]
        paths = {file: joined(table.folder, file) for file in {file for (file, _, _), _ in groups}}
        listed = {(paths[file], stamp) for (file, _, stamp), _ in groups}
        names = {(path, stamp): self._recording_for(path, stamp, listed) for path, stamp in listed}
        by_owner: dict[Owner, list[_Row]] = {}
        for (file, subject, stamp), rows in groups:
            if (name := names[paths[file], stamp]) is not None:
                fitting, rows = _split_at_end(rows, self._recordings[name])
                if fitting:
                    by_owner.setdefault(name, []).extend(fitting)
            if rows:
                unmatched = Unmatched(paths[file], subject, stamp)
                by_owner.setdefault(unmatched, []).extend(rows)
                if table is not self.spare or unmatched not in self._table_of_unmatched:
                    self._table_of_unmatched[unmatched] = table
        before = self._rows.get(table, {})
        self._rows[table] = by_owner
        for owner in {*before, *by_owner}:
            if before.get(owner) != by_owner.get(owner):
                self._facts.pop(owner, None)

    def _name_at(self, path: Path) -> str | None:
        return self._names.get(path) or self._names_in_any_spelling.get(folded(path.as_posix()))

    def _recording_for(self, path: Path, stamp: Stamp, listed: set[tuple[Path, Stamp]]) -> str | None:
        """The open recording that rows with this path and stamp were made on. `listed` has those of the whole table."""
        named = self._name_at(path)
        if not stamp.mark or (named and self._stamps.still_fits(named, stamp)):
            return named
        if named is None and (unopened := file_hash(path)) and stamp.mark.startswith(unopened):
            # The file is in its place, so anything like it is a copy.
            return None
        alike = self._stamps.alike(stamp)
        if renamed := [name for name in alike if (self._files[name], stamp) not in listed]:
            return max(renamed, key=lambda name: self._closeness(name, path, stamp))
        # The stamp is another listed recording's: the user copied a row of it, and wrote this path.
        return named if alike else None

    def _closeness(self, name: str, path: Path, stamp: Stamp) -> tuple[int, int]:
        """How alike a recording is, and then how many parts at the end of its path are the same."""
        parts = zip(reversed(self._files[name].parts), reversed(path.parts), strict=False)
        return self._stamps.likeness(name, stamp), len(list(takewhile(lambda pair: pair[0] == pair[1], parts)))


def _rate_of(row: _Row, recording: Recording) -> float:
    """The same frames at another rate mean corrected import settings, so a label stays on its frames."""
    return row.stamp.rate if row.stamp.frames == len(recording) else recording.rate


def _split_at_end(rows: list[_Row], recording: Recording) -> tuple[list[_Row], list[_Row]]:
    """Rows of one stamp: those that start within the recording, and those beyond its end."""
    if round(max(row.fact.start for row in rows) * _rate_of(rows[0], recording)) < len(recording):
        return rows, []
    beyond = [row for row in rows if _lies_beyond(row, recording)]
    return [row for row in rows if not _lies_beyond(row, recording)], beyond


def _lies_beyond(row: _Row, recording: Recording) -> bool:
    return row.fact.origin != VIDEO and round(row.fact.start * _rate_of(row, recording)) >= len(recording)
