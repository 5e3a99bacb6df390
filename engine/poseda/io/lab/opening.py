"""Opening a lab with the labels made in poseda."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from poseda.core.lab import Lab
from poseda.core.reading import Reading
from poseda.errors import DataError
from poseda.io.lab.book import LabelBook
from poseda.io.lab.catalogue import ActionTables
from poseda.io.lab.load import load_lab
from poseda.io.lab.tables import folder_of
from poseda.io.motion.motions import FileProgress


def open_lab(location: str | Path, progress: FileProgress | None = None, like: Sequence[Reading] = ()) -> Lab:
    """`load_lab`, with the labels made in poseda."""
    return with_answers(load_lab(location, progress, like))


def with_answers(lab: Lab) -> Lab:
    """The lab with its stored answers attached, and its actions under the names that the user gave them."""
    book = LabelBook(lab)
    if book.problems:
        raise DataError("\n".join(book.problems))
    return book.lab


def renames_for(location: str | Path) -> Mapping[str, str]:
    """Today's name for each action that was renamed or merged in this data. Looking up ignores case."""
    actions = ActionTables(folder_of(str(location)))
    for table in actions.tables:
        table.refresh()
        if table.problem:
            raise DataError(table.problem)
    return actions.catalogue().renames
