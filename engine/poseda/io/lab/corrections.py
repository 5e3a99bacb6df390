"""poseda-names.csv: the user's word on who and what files show."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from poseda.core.spelling import folded
from poseda.errors import DataError
from poseda.io.lab.names import Identity
from poseda.io.lab.tables import Comments, StoredTable

FILE_NAME = "poseda-names.csv"
# UNLABELLED takes a name's action away. AS_NAMED confirms the action, or the person, that the path gives.
UNLABELLED, AS_NAMED = "unlabelled", "as named"
# As a session or group: takes the proposed one away.
NONE = "none"
YES, NO = "yes", "no"


class Correction(NamedTuple):
    """One row. An empty field changes nothing.

    Attributes:
        file: Relative to the table. * stands for any text.
        tier: Which of a label file's tiers, categories or subjects to read.
        complete: YES if the time between the data's labels is idle, NO if it is unknown.
    """

    file: str
    subject: str = ""
    action: str = ""
    tier: str = ""
    session: str = ""
    group: str = ""
    complete: str = ""
    comments: Comments = ()

    def over(self, earlier: "Correction") -> "Correction":
        return Correction._make(new or old for new, old in zip(self, earlier, strict=True))

    def applied_to(self, identity: Identity) -> Identity:
        if self.subject:
            subject = identity.subject if folded(self.subject) == AS_NAMED else self.subject
            identity = identity._replace(subject=subject, rival="")
        if self.session:
            identity = identity._replace(session="" if folded(self.session) == NONE else self.session)
        if self.group:
            identity = identity._replace(group="" if folded(self.group) == NONE else self.group)
        if self.action:
            meanings = {UNLABELLED: None, AS_NAMED: identity.action or identity.suggestion or None}
            action = meanings.get(self.action, self.action)
            identity = identity._replace(action=action, is_confirmed=True, suggestion="", numbered="")
        return identity


class CorrectionTable(StoredTable[Correction]):
    FILE_NAME = FILE_NAME
    COLUMNS = ("file", "subject", "action", "tier", "session", "group", "complete")
    REQUIRED = ("file",)
    SYNONYMS = (("person", "subject"),)

    def row_from(self, cells: dict[str, Any], comments: Comments) -> Correction:
        row = Correction(**cells, comments=comments)._replace(complete=folded(cells["complete"]))
        if not row.file:
            raise DataError("has no file")
        if row.complete not in ("", YES, NO):
            raise DataError(f"has {cells['complete']!r} under complete; write {YES} or {NO}")
        keywords = {UNLABELLED: UNLABELLED, "unlabeled": UNLABELLED, AS_NAMED: AS_NAMED}
        return row._replace(action=keywords.get(folded(row.action), row.action))

    def cells_of(self, row: Correction) -> tuple[Sequence[object], Comments]:
        return [getattr(row, column) for column in self.COLUMNS], row.comments

    def apply(self, files: Iterable[Path], corrected: dict[Path, Correction]) -> list[str]:
        """Lay the rows over `corrected`. Returns the rows' paths that fit none of `files`."""
        by_name: dict[str, list[Path]] = {}
        for file in files:
            if file.is_relative_to(self.folder):
                by_name.setdefault(folded(file.relative_to(self.folder).as_posix()), []).append(file)
        unused = []
        for row in self.rows:
            wanted = folded(row.file).removeprefix("./")
            fitting = by_name.get(wanted, [])
            if "*" in wanted:
                expression = re.compile(".*".join(map(re.escape, wanted.split("*"))))
                fitting = [file for name in filter(expression.fullmatch, by_name) for file in by_name[name]]
            if not fitting:
                unused.append(row.file)
            for file in fitting:
                corrected[file] = row.over(corrected.get(file, row))
        return unused


def save_corrections(folder: Path, corrections: Iterable[Correction]) -> None:
    """Add to the folder's table, over its rows for the same files."""
    table = CorrectionTable(folder)
    table.refresh()
    rows: dict[str, Correction] = {}
    for correction in (*table.rows, *corrections):
        # Later rows win, so a changed row moves to the end.
        key = folded(correction.file)
        rows[key] = correction.over(rows.pop(key, correction))
    table.write(list(rows.values()))
