"""The tables that hold a lab's catalogue of actions: any above or below its folder, and the spare one."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from poseda.errors import DataError, PosedaError
from poseda.io.lab import places
from poseda.io.lab.catalogue import Catalogue, Entry
from poseda.io.lab.stored import StoredTable, texts_of
from poseda.io.table import Table

_COLUMNS = ("action", "colour", "key", "renamed_to")
_COLOUR = re.compile(r"(#[0-9a-f]{6})?")


class _Owner(NamedTuple):
    """In the spare table, whose row it is: a data folder, and a file that tells that folder after a move."""

    folder: str = ""
    file: str = ""
    mark: str = ""


class _Row(NamedTuple):
    entry: Entry
    owner: _Owner


class ActionTables:
    def __init__(self, location: str, files: Iterable[Path] = ()) -> None:
        self.folder, self._files = places.folder_of(location), list(files)
        folders = set(places.folders_above(self._files))
        if self.folder:
            folders |= {self.folder, *self.folder.parents}
            if Path(location).is_dir():
                folders |= set(_folders_with_tables(self.folder))
        self.beside = [_table(folder) for folder in places.outermost_first(folders)]
        self.spare = _table(places.spare_folder())
        self.refusal = ""

    @property
    def problems(self) -> list[str]:
        return [table.problem for table in (*self.beside, self.spare) if table.problem]

    def folders_to_lock(self) -> set[Path]:
        return {table.path.parent for table in self.beside if table.exists or table.path.parent == self.folder}

    def refresh(self) -> bool:
        changed = [table for table in (*self.beside, self.spare) if table.refresh()]
        return bool(changed)

    def read(self) -> Catalogue:
        self.refresh()
        rows = [*(row for table in self.beside for row in table.rows), *self._own_spare_rows()]
        return Catalogue.of(row.entry for row in rows)

    def save(self, changed: Mapping[str, Entry | None]) -> None:
        """Store entries, by their names in lower case. None removes one."""
        assert self.folder is not None
        waiting = self._own_spare_rows()
        wanted = {**Catalogue.of(row.entry for row in waiting).entries, **changed}
        self.refusal = ""
        try:
            self._write_beside(wanted)
        except PosedaError as error:
            self.refusal = str(error)
        stored = Catalogue.of(row.entry for table in self.beside for row in table.rows).entries
        rows = [row for row in self.spare.rows if row not in waiting]
        for name, entry in wanted.items():
            if entry != stored.get(name):
                rows.append(_Row(entry or Entry(stored[name].action), self._owner()))
        if rows != self.spare.rows:
            self.spare.write(rows, [_COLUMNS + _Owner._fields, *(row.entry + row.owner for row in rows)])

    def _write_beside(self, wanted: Mapping[str, Entry | None]) -> None:
        """An entry changes wherever it is listed. New ones go in the opened folder."""
        listed = {row.entry.action.casefold() for table in self.beside for row in table.rows}
        for table in self.beside:
            old = Catalogue.of(row.entry for row in table.rows).entries
            new = {name: wanted.get(name, entry) for name, entry in old.items()}
            if table.path.parent == self.folder:
                new |= {name: entry for name, entry in wanted.items() if entry and name not in listed}
            if new != old:
                entries = [entry for entry in new.values() if entry]
                table.write([_Row(entry, _Owner()) for entry in entries], [_COLUMNS, *entries])

    def _owner(self) -> _Owner:
        assert self.folder is not None
        for file in self._files:
            if file.is_relative_to(self.folder) and (mark := places.mark_of(file)):
                return _Owner(self.folder.as_posix(), file.relative_to(self.folder).as_posix(), mark)
        return _Owner(self.folder.as_posix())

    def _own_spare_rows(self) -> list[_Row]:
        own = set(filter(self._is_here, {row.owner for row in self.spare.rows}))
        return [row for row in self.spare.rows if row.owner in own]

    def _is_here(self, owner: _Owner) -> bool:
        if self.folder is None or not owner.folder:
            return False
        folder = Path(owner.folder)
        if folder.is_relative_to(self.folder) or self.folder.is_relative_to(folder):
            return True
        if not owner.mark or (folder / owner.file).exists():
            return False
        return any(places.mark_of(table.path.parent / owner.file) == owner.mark for table in self.beside)


def _folders_with_tables(root: Path) -> Iterable[Path]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "_"))]
        if places.ACTIONS_FILE in names:
            yield Path(folder)


def _table(folder: Path) -> StoredTable[_Row]:
    return StoredTable(folder / places.ACTIONS_FILE, ("action", "renamedto"), _parse)


def _parse(table: Table) -> list[_Row]:
    columns = [texts_of(table, heading) for heading in ("action", "colour", "key", "renamedto", *_Owner._fields)]
    rows = []
    for line, action, colour, key, renamed_to, *owner in zip(table.line_numbers, *columns, strict=True):
        if not action:
            raise DataError(f"line {line} has no action")
        if not _COLOUR.fullmatch(colour.lower()):
            raise DataError(f"line {line} has the colour {colour!r}; write it like #2f6fe4")
        rows.append(_Row(Entry(action, colour.lower(), key.upper(), renamed_to), _Owner(*owner)))
    return rows
