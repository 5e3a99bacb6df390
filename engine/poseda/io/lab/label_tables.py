"""The tables that hold a lab's answers: any in a folder above a recording, and the spare one over them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from poseda.core.lab import Lab
from poseda.core.timeline import Interval, Origin, painted
from poseda.errors import PosedaError
from poseda.io.lab import places
from poseda.io.lab.rows import Row, label_table, row_for, write_rows
from poseda.io.lab.stored import StoredTable
from poseda.io.paths import joined

LabelTable = StoredTable[Row]


class LabelTables:
    def __init__(self, lab: Lab) -> None:
        self.recordings = {recording.name: recording for recording in lab.recordings}
        self.folder, self.files = places.folder_of(lab.location), places.files_of(lab)
        folders = places.folders_above(self.files.values())
        self.beside = [label_table(folder / places.LABELS_FILE) for folder in folders]
        self.spare = label_table(places.spare_folder() / places.LABELS_FILE)
        # Why the last edit went to the spare table, if it did.
        self.refusal = ""
        self._names = {file: name for name, file in self.files.items()}
        self._marks: dict[str, str] = {}
        # Each table's rows by recording. Those of files that are not open are under None.
        self._rows: dict[LabelTable, dict[str | None, list[Row]]] = defaultdict(dict)
        self._filled: list[LabelTable] = []
        self._answers: dict[str, tuple[Interval, ...]] = {}

    @property
    def problems(self) -> list[str]:
        return [table.problem for table in (*self.beside, self.spare) if table.problem]

    @property
    def in_use(self) -> list[Path]:
        """The tables that have rows of these recordings."""
        return [table.path for table, rows in self._rows.items() if any(name is not None for name in rows)]

    def folders_to_lock(self, names: Sequence[str]) -> set[Path]:
        tables = [self.spare, *(table for table in self.beside if table.exists), *map(self._home_of, names)]
        return {table.path.parent for table in tables}

    def refresh(self) -> bool:
        """Read the tables that have changed, and say whether any had."""
        changed = [table for table in (*self.beside, self.spare) if table.refresh()]
        for table in changed:
            self._sort_rows(table)
        return bool(changed)

    def answers(self, name: str) -> tuple[Interval, ...]:
        if name not in self._answers:
            answers = self._answers_beside(name)
            if name in self._rows[self.spare]:
                standing = set(answers) - set(self._answers_in([self.spare], name, withdrawn=True))
                answers = _settled([*sorted(standing), *self._answers_in([self.spare], name)])
            self._answers[name] = answers
        return self._answers[name]

    def save(self, changed: Mapping[str, Sequence[Interval]]) -> None:
        """Store the answers of these recordings, and bring home any others that wait in the spare table."""
        waiting = {name: self.answers(name) for name in self._rows[self.spare] if name is not None}
        wanted = {**waiting, **changed}
        by_home: dict[LabelTable, list[str]] = defaultdict(list)
        for name in wanted:
            by_home[self._home_of(name)].append(name)
        self.refusal = ""
        spared: dict[str, list[Row]] = {name: [] for name in wanted}
        for home, names in by_home.items():
            try:
                self._write(home, {name: self._rows_for(home, name, wanted[name]) for name in names})
                for other in self._holding(names):
                    if other is not home:
                        self._write(other, {name: [] for name in names})
            except PosedaError as error:
                self.refusal = str(error)
                spared |= {name: self._difference(name, wanted[name]) for name in names}
        self._write(self.spare, spared)

    def _difference(self, name: str, wanted: Sequence[Interval]) -> list[Row]:
        """Only what the folder's tables lack, so that edits made there meanwhile still count."""
        stored = set(self._answers_beside(name))
        withdrawn = self._rows_for(self.spare, name, sorted(stored - set(wanted)))
        added = self._rows_for(self.spare, name, sorted(set(wanted) - stored))
        return [*(row._replace(withdrawn=True) for row in withdrawn), *added]

    def _answers_beside(self, name: str) -> tuple[Interval, ...]:
        return _settled(self._answers_in(self._holding([name]), name))

    def _answers_in(self, tables: Sequence[LabelTable], name: str, withdrawn: bool = False) -> list[Interval]:
        rows = [row for table in tables for row in self._rows[table].get(name, ())]
        answers = [row.answer_in(self.recordings[name]) for row in rows if row.withdrawn == withdrawn]
        return [answer for answer in answers if answer]

    def _holding(self, names: Sequence[str]) -> list[LabelTable]:
        return [table for table in self._filled if not self._rows[table].keys().isdisjoint(names)]

    def _home_of(self, name: str) -> LabelTable:
        """The nearest table above a recording that belongs to this data; else a new one in the opened folder."""
        assert self.folder is not None
        above = [table for table in reversed(self.beside) if table.path.parent in self.files[name].parents]
        for table in above:
            if table.exists and (table.path in self.in_use or table.path.is_relative_to(self.folder)):
                return table
        # A manifest may list files outside its own folder.
        return next((table for table in above if table.path.parent == self.folder), above[0])

    def _rows_for(self, table: LabelTable, name: str, answers: Sequence[Interval]) -> list[Row]:
        recording, path = self.recordings[name], self.files[name]
        file = (path if table is self.spare else path.relative_to(table.path.parent)).as_posix()
        old = [row for holder in self._holding([name]) for row in self._rows[holder][name]]
        noted = [(answer, row.notes) for row in old if row.notes and (answer := row.answer_in(recording))]
        rows, mark = [], self._mark(name)
        for answer in sorted(answers):
            row = row_for(answer, recording, file, mark)
            for earlier, notes in noted:
                if _is_edit_of(answer, earlier):
                    row = row._replace(notes=notes)
            rows.append(row)
        if table is not self.spare:
            # The recording may be cut short only for a while.
            rows += [row._replace(file=file) for row in old if row.is_beyond(recording)]
        return rows

    def _write(self, table: LabelTable, changed: Mapping[str, list[Row]]) -> None:
        old = self._rows[table]
        if any(rows != old.get(name, []) for name, rows in changed.items()):
            new = [row for name, rows in old.items() if name not in changed for row in rows]
            new += [row for rows in changed.values() for row in rows]
            write_rows(table, sorted(new, key=lambda row: row.file))
            self._sort_rows(table)

    def _sort_rows(self, table: LabelTable) -> None:
        keys = {(row.file, row.mark, row.frames) for row in table.rows}
        paths = {file: joined(table.path.parent, file) for file, _, _ in keys}
        listed = {(paths[file], mark) for file, mark, _ in keys}
        owners = {(file, mark, frames): self._owner(paths[file], mark, frames, listed) for file, mark, frames in keys}
        rows: dict[str | None, list[Row]] = {}
        for row in table.rows:
            rows.setdefault(owners[row.file, row.mark, row.frames], []).append(row)
        before, self._rows[table] = self._rows[table], rows
        self._filled = [other for other in self.beside if other.rows]
        for name in {*before, *rows}:
            if name is not None and before.get(name) != rows.get(name):
                self._answers.pop(name, None)

    def _owner(self, file: Path, mark: str, frames: int, listed: set[tuple[Path, str]]) -> str | None:
        """The recording of that name, unless its content has gone to a name that is not `listed` with it."""
        named = self._names.get(file)
        if not mark or (named and self._mark(named) == mark):
            return named
        if named is None and places.mark_of(file) == mark:
            # The file is there and is not open, so anything alike is a copy.
            return None
        alike = [
            name
            for name, path in self.files.items()
            if len(self.recordings[name]) == frames and (path, mark) not in listed and self._mark(name) == mark
        ]
        return max(alike, key=lambda name: _shared_ending(self.files[name], file), default=named)

    def _mark(self, name: str) -> str:
        if name not in self._marks:
            self._marks[name] = places.mark_of(self.files[name]) or "m" + self.recordings[name].digest
        return self._marks[name]


def _settled(answers: Sequence[Interval]) -> tuple[Interval, ...]:
    checks = {answer for answer in answers if answer.origin == Origin.CHECK}
    return tuple(sorted([*painted((), (answer for answer in answers if answer not in checks)), *checks]))


def _is_edit_of(answer: Interval, earlier: Interval) -> bool:
    overlaps = earlier.start < answer.end and answer.start < earlier.end
    return overlaps and (answer.action == earlier.action or (answer.start, answer.end) == (earlier.start, earlier.end))


def _shared_ending(one: Path, other: Path) -> int:
    pairs = zip(reversed(one.parts), reversed(other.parts), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
