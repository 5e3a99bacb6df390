"""What the user has said about actions: which there are, their colours and keys, and their new names."""

from collections import UserDict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from poseda.core.timeline import OTHER
from poseda.errors import DataError


class Entry(NamedTuple):
    action: str
    colour: str = ""
    key: str = ""
    renamed_to: str = ""

    @property
    def is_current(self) -> bool:
        return not self.renamed_to


class Renames(UserDict[str, str]):
    """New names by old ones, in any case."""

    def __getitem__(self, action: str) -> str:
        return self.data[action.casefold()]

    def __contains__(self, action: object) -> bool:
        return isinstance(action, str) and action.casefold() in self.data


@dataclass(frozen=True)
class Catalogue:
    # By the action's name in lower case.
    entries: Mapping[str, Entry]

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> "Catalogue":
        """Later entries stand over earlier ones."""
        return cls({entry.action.casefold(): entry for entry in entries})

    @property
    def actions(self) -> list[str]:
        return [entry.action for entry in self.entries.values() if entry.is_current]

    @cached_property
    def renames(self) -> Renames:
        """Also gives each listed action's own spelling."""
        found = {}
        for folded, entry in self.entries.items():
            seen = {folded}
            while entry.renamed_to and entry.renamed_to.casefold() not in seen:
                seen.add(entry.renamed_to.casefold())
                entry = self.entry(entry.renamed_to)
            # In a circle of renames, every action keeps its name.
            if entry.is_current:
                found[folded] = entry.action
        return Renames(found)

    def entry(self, action: str) -> Entry:
        return self.entries.get(action.casefold(), Entry(action))

    def name_of(self, action: str) -> str:
        return self.renames.get(action, action)

    def with_entry(self, entry: Entry) -> "Catalogue":
        """A key belongs to one action, so any other loses it."""
        others = [old._replace(key="") if old.key == entry.key else old for old in self.entries.values()]
        return Catalogue.of([*others, entry])

    def with_rename(self, old: str, new: str) -> "Catalogue":
        """Renaming to the name of another action merges the two."""
        if old.casefold() == OTHER:
            raise DataError(f"{OTHER!r} stands for none of the actions, and keeps its name.")
        source, target = self.entry(old), self.entry(new)
        if self.name_of(new).casefold() not in (old.casefold(), new.casefold()):
            raise DataError(f"{new!r} was renamed to {self.name_of(new)!r}. Use that name, or a new one.")
        kept = Entry(new, target.colour or source.colour, target.key or source.key)
        if new.casefold() == OTHER:
            kept = target._replace(action=OTHER)
        return Catalogue.of([*self.entries.values(), Entry(old, renamed_to=new), kept])


def clean_name(text: str) -> str:
    name = " ".join(text.split())
    if not name:
        raise DataError("An action needs a name.")
    return OTHER if name.casefold() == OTHER else name
