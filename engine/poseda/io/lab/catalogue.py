"""What the user has said about actions: which there are, their colours and keys, and their new names.

It is kept in poseda-actions.csv.
"""

import os
import re
from collections import UserDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from poseda.core.spelling import clean, name_key
from poseda.core.timeline import OTHER
from poseda.errors import DataError, PosedaError
from poseda.io.lab.stamps import file_hash
from poseda.io.lab.tables import Comments, StoredTable, spare_folder, with_parents

_COLOUR = re.compile(r"(#[0-9a-f]{6})?")


class ActionEntry(NamedTuple):
    action: str
    colour: str = ""
    key: str = ""
    renamed_to: str = ""
    comments: Comments = ()

    @property
    def is_current(self) -> bool:
        return not self.renamed_to


class Renames(UserDict[str, str]):
    """New names by old ones, in any spelling."""

    def __getitem__(self, action: str) -> str:
        return self.data[name_key(action)]

    def __contains__(self, action: object) -> bool:
        return isinstance(action, str) and name_key(action) in self.data


@dataclass(frozen=True)
class Catalogue:
    # By the `name_key` of the action.
    entries: Mapping[str, ActionEntry]

    @classmethod
    def of(cls, entries: Iterable[ActionEntry]) -> "Catalogue":
        """Later entries stand over earlier ones."""
        by_key: dict[str, ActionEntry] = {}
        for entry in entries:
            key = name_key(entry.action)
            if name_key(entry.renamed_to) == key:
                # "sit down" renamed to "sit_down" only chooses the spelling.
                by_key.setdefault(key, entry._replace(action=entry.renamed_to, renamed_to=""))
            else:
                by_key[key] = entry
        return cls(by_key)

    @property
    def actions(self) -> list[str]:
        return [entry.action for entry in self.entries.values() if entry.is_current]

    @cached_property
    def renames(self) -> Renames:
        """Also gives the spelling of each listed action."""
        found = {}
        for key, entry in self.entries.items():
            seen = {key}
            while entry.renamed_to and name_key(entry.renamed_to) not in seen:
                seen.add(name_key(entry.renamed_to))
                entry = self.entry(entry.renamed_to)
            # In a circle of renames, every action keeps its name.
            if entry.is_current:
                found[key] = entry.action
        return Renames(found)

    def lists(self, action: str) -> bool:
        return name_key(action) in self.entries

    def entry(self, action: str) -> ActionEntry:
        return self.entries.get(name_key(action), ActionEntry(action))

    def name_of(self, action: str) -> str:
        return self.renames.get(action, action)

    def with_entry(self, entry: ActionEntry) -> "Catalogue":
        """A key belongs to one action, so any other loses it."""
        others = [old._replace(key="") if old.key == entry.key else old for old in self.entries.values()]
        return Catalogue.of([*others, entry])

    def without(self, action: str) -> "Catalogue":
        return Catalogue({key: entry for key, entry in self.entries.items() if key != name_key(action)})

    def with_rename(self, old: str, new: str) -> "Catalogue":
        """Renaming to the name of another action merges the two."""
        if name_key(old) == OTHER:
            raise DataError(f"{OTHER!r} stands for none of the actions, and keeps its name.")
        if name_key(self.name_of(new)) not in (name_key(old), name_key(new)):
            raise DataError(f"{new!r} was renamed to {self.name_of(new)!r}. Use that name, or a new one.")
        source = self.entry(old)
        target = self.entry(new)
        if name_key(new) == OTHER:
            kept = target._replace(action=OTHER)
        else:
            kept = ActionEntry(new, target.colour or source.colour, target.key or source.key, comments=target.comments)
        return Catalogue.of([*self.entries.values(), ActionEntry(old, renamed_to=new, comments=source.comments), kept])


def clean_name(text: str) -> str:
    """An action's name as the user typed it, without what cannot be seen."""
    name = clean(text)
    if not name:
        raise DataError("An action needs a name.")
    return OTHER if name_key(name) == OTHER else name


class _ActionTable(StoredTable[ActionEntry]):
    FILE_NAME = "poseda-actions.csv"
    COLUMNS = ("action", "colour", "key", "renamed_to")
    REQUIRED = ("action", "renamed_to")

    def row_from(self, cells: dict[str, Any], comments: Comments) -> ActionEntry:
        if not cells["action"]:
            raise DataError("has no action")
        colour = cells["colour"].lower()
        if not _COLOUR.fullmatch(colour):
            raise DataError(f"has the colour {cells['colour']!r}; write it like #2f6fe4")
        return ActionEntry(cells["action"], colour, cells["key"].upper(), cells["renamed_to"], comments)

    def cells_of(self, row: ActionEntry) -> tuple[Sequence[object], Comments]:
        return (row.action, row.colour, row.key, row.renamed_to), row.comments


class ActionTables:
    """The tables that hold a lab's catalogue: any above or below its folder, and the spare one over them.

    The spare table serves every lab, so it has three more columns: the data folder that a row is for, and a file
    with its hash, by which that folder is known after a move.

    Attributes:
        refusal: Why the last change went to the spare table, if it did.
    """

    def __init__(self, folder: Path | None, files: Iterable[Path] = ()) -> None:
        self._folder = folder
        self._files = list(files)
        folders = [file.parent for file in self._files]
        if folder:
            folders += [folder, *_folders_with_tables(folder)]
        self.beside = [_ActionTable(above) for above in with_parents(folders)]
        self.spare = _ActionTable(spare_folder())
        self.refusal = ""

    @property
    def tables(self) -> list[_ActionTable]:
        return [*self.beside, self.spare]

    def catalogue(self) -> Catalogue:
        waiting = [_without_owner(entry) for entry in self._waiting()]
        return Catalogue.of([*self._entries_beside(), *waiting])

    def save(self, changed: Mapping[str, ActionEntry | None]) -> None:
        """Store entries by their keys, and bring home any that wait in the spare table. None removes one."""
        waiting = self._waiting()
        wanted = {**Catalogue.of(map(_without_owner, waiting)).entries, **changed}
        self.refusal = ""
        try:
            self._write_beside(wanted)
        except PosedaError as error:
            self.refusal = str(error)
        stored = Catalogue.of(self._entries_beside()).entries
        spared = [entry for entry in self.spare.rows if entry not in waiting]
        for key, entry in wanted.items():
            if self.refusal and entry != stored.get(key):
                entry = entry or ActionEntry(stored[key].action)
                spared.append(entry._replace(comments=self._owner()))
        if spared != self.spare.rows:
            self.spare.write(spared)

    def _entries_beside(self) -> list[ActionEntry]:
        return [entry for table in self.beside for entry in table.rows]

    def _write_beside(self, wanted: Mapping[str, ActionEntry | None]) -> None:
        """An entry changes wherever it is listed, and keeps its comments there. New ones go in the opened folder."""
        listed = Catalogue.of(self._entries_beside()).entries
        for table in self.beside:
            old = Catalogue.of(table.rows).entries
            new = dict(old)
            for key, entry in wanted.items():
                if entry is None:
                    new.pop(key, None)
                elif key in old:
                    new[key] = entry._replace(comments=old[key].comments)
                elif key not in listed and table.folder == self._folder:
                    new[key] = entry
            if new != old:
                table.write(list(new.values()))

    def _owner(self) -> Comments:
        assert self._folder is not None
        owner = {"folder": self._folder.as_posix()}
        for file in self._files:
            if file.is_relative_to(self._folder) and (mark := file_hash(file)):
                owner |= {"file": file.relative_to(self._folder).as_posix(), "mark": mark}
                break
        return tuple(owner.items())

    def _waiting(self) -> list[ActionEntry]:
        """This lab's rows of the spare table."""
        owners = {entry.comments for entry in self.spare.rows}
        here = {owner for owner in owners if self._is_here(dict(owner))}
        return [entry for entry in self.spare.rows if entry.comments in here]

    def _is_here(self, owner: dict[str, str]) -> bool:
        if self._folder is None or "folder" not in owner:
            return False
        folder = Path(owner["folder"])
        if folder.is_relative_to(self._folder) or self._folder.is_relative_to(folder):
            return True
        file, mark = owner.get("file", ""), owner.get("mark", "")
        has_moved = bool(mark) and not (folder / file).exists()
        return has_moved and any(file_hash(table.folder / file) == mark for table in self.beside)


def _without_owner(entry: ActionEntry) -> ActionEntry:
    return entry._replace(comments=())


def _folders_with_tables(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "_"))]
        if _ActionTable.FILE_NAME in names:
            yield Path(folder)
